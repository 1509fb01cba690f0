use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ggufix::format::TensorType;
use ggufix::words::quote;
use ggufix::{Edit, Model, Plan, Select};

use crate::Status;
use crate::output::Output;
use crate::render::changes;

#[derive(clap::Args)]
pub struct Args {
    /// A file, or any shard of a set
    model: PathBuf,
    #[command(flatten)]
    output: Output,
    /// Convert the tensors that GLOB matches to F32, F16, BF16 or Q8_0
    #[arg(long, value_name = "GLOB=TYPE", required = true, value_parser = cast)]
    cast: Vec<Edit>,
}

fn cast(text: &str) -> Result<Edit> {
    let (glob, ty) = text.rsplit_once('=').context("expected GLOB=TYPE, such as '*_norm.weight=F32'")?;
    let to = TensorType::from_name(ty).with_context(|| format!("{} is no tensor type", quote(ty)))?;
    Ok(Edit::Cast { tensors: Select::glob(glob.parse()?), to })
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let mut model = Model::open(&self.model)?;
        if let Some(damage) = model.damage() {
            return Err(ggufix::Error::Incomplete(damage).into());
        }
        model.apply_all(&self.cast)?;
        let plan = Plan::new(&model)?;
        let written = self.output.write(&plan)?;
        changes::print(out, &plan.changes())?;
        self.output.report(out, &plan, written.as_ref())?;
        Ok(Status::Success)
    }
}
