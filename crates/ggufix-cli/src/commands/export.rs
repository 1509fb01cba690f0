use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use ggufix::format::TensorType;
use ggufix::words::{bytes, count, quote_path};
use ggufix::{Model, Select, Tensor};

use crate::render::style::{GOOD, paint};
use crate::{Status, output};

const MORE: &str = "\
Shapes are written as NumPy and PyTorch have them, with the length of a row last.

Examples:
  ggufix export model.gguf --tensors token_embd.weight -o embedding.npy
  ggufix export model.gguf --tensors 'blk.0.*' --type F16 -o layer.safetensors";

#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Args {
    /// A file, or any shard of a set
    model: PathBuf,
    /// A .safetensors file, or a .npy file for one tensor
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    path: PathBuf,
    /// A glob, which ':1d', ':Q8_0' or ':quantized' after it narrows [default: all]
    #[arg(long, alias = "tensor", value_name = "TENSORS")]
    tensors: Vec<Select>,
    /// Convert to F32, F16 or BF16 [default: as stored, or F32 for quantized tensors]
    #[arg(long = "type", value_name = "TYPE", value_parser = super::edit::tensor_type)]
    ty: Option<TensorType>,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let model = Model::open(&self.model)?;
        model.ensure_readable()?;
        self.tensors.iter().try_for_each(|select| select.tensors_of(&model).map(drop))?;
        let is_chosen =
            |tensor: &&Tensor| self.tensors.is_empty() || self.tensors.iter().any(|it| it.has_tensor(tensor));
        let tensors: Vec<&Tensor> = model.tensors().iter().filter(is_chosen).collect();
        let size = model.export(&tensors, self.ty, &self.path, &output::options(self.force)?)?;
        let (path, tensors) = (quote_path(&self.path), count(tensors.len(), "tensor"));
        writeln!(out, "{} {path} ({}), verified: {tensors}", paint(GOOD, "wrote"), bytes(size))?;
        Ok(Status::Success)
    }
}
