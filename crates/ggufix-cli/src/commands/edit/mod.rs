mod actions;
mod flags;

use std::io::Write;
use std::path::PathBuf;

pub use actions::tensor_type;
use anyhow::Result;
use ggufix::words::count;
use ggufix::{CheckOptions, Editor, Model, Plan, Runtime};

use crate::output::Output;
use crate::render::findings;
use crate::{Status, complain};

const MORE: &str = "\
Edits are made in the order given. TENSORS is a glob, which ':1d', ':Q8_0' or ':quantized' after it narrows.
Exit code 1: the edits would bring in an error, and --allow-errors was not given.

Examples:
  ggufix edit model.gguf --in-place --set general.name='My model' --special-token 'eos=<|im_end|>'
  ggufix edit model.gguf -o new.gguf --cast '*:1d:quantized=F32'";

#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Args {
    /// A file, or any shard of a set
    model: PathBuf,
    #[command(flatten)]
    output: Output,
    /// Write the result even if the edits bring in an error
    #[arg(long)]
    allow_errors: bool,
    /// The GGUF file that --copy-keys and --graft take from
    #[arg(long, value_name = "GGUF")]
    source: Option<PathBuf>,
    /// The runtime that the edits must not break the model for [default: by the kind of file]
    #[arg(long = "for", value_name = "RUNTIME")]
    runtimes: Vec<Runtime>,
    #[command(flatten)]
    edits: flags::Edits,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let original = Model::open(&self.model)?;
        original.ensure_readable()?;
        let mut editor = Editor::new(original.clone());
        if let Some(source) = &self.source {
            editor.take_from(Model::open(source)?);
        }
        let inputs = self.edits.apply(&mut editor)?;
        let mut plan = Plan::of(&editor)?;
        plan.protect(&inputs);

        let mut options = CheckOptions::default();
        options.runtimes = self.runtimes;
        let errors = plan.new_errors(&original, &options)?;
        errors.iter().try_for_each(|error| findings::finding(out, error))?;
        if !errors.is_empty() && !self.allow_errors {
            out.flush()?;
            let errors = count(errors.len(), "error");
            complain(&format_args!(
                "nothing written: the edits would bring in {errors}; --allow-errors writes it anyway"
            ));
            return Ok(Status::Found);
        }
        self.output.finish(out, &plan)
    }
}
