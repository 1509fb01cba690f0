mod actions;
mod flags;

use std::io::Write;
use std::path::PathBuf;

pub use actions::tensor_type;
use anyhow::{Result, bail};
use ggufix::words::{count, number, quote_path};
use ggufix::{Batch, CheckOptions, Donor, Editor, Finding, Kind, Model, Plan, Runtime};

use crate::many::{self, Opened};
use crate::output::{Output, notice};
use crate::render::{changes, findings};
use crate::{Status, complain};

const MORE: &str = "\
Edits are made in the order given. TENSORS is a glob, which ':1d', ':Q8_0' or ':quantized' after it narrows.
With a folder or several models, all are checked before any is written.
Exit code 1: the edits would bring in an error, and --allow-errors was not given.

Examples:
  ggufix edit model.gguf --in-place --set general.name='My model' --special-token 'eos=<|im_end|>'
  ggufix edit model.gguf -o new.gguf --cast '*:1d:quantized=F32'
  ggufix edit model.gguf -o pruned.gguf --drop-blocks 20-23
  ggufix edit quants/ --in-place --chat-template-file chat_template.jinja";

#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Args {
    /// A file, any shard of a set, or a folder
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
    /// Write the result even if the edits bring in an error
    #[arg(long)]
    allow_errors: bool,
    /// The GGUF file that --copy-keys and --graft take from; for --graft also a .npy or .safetensors file
    #[arg(long, value_name = "FILE")]
    source: Option<PathBuf>,
    /// The runtime that the edits must not break the model for [default: by the kind of file]
    #[arg(long = "for", value_name = "RUNTIME")]
    runtimes: Vec<Runtime>,
    #[command(flatten)]
    edits: flags::Edits,
    /// With --context, stretch RoPE from the trained length to the new one by YaRN
    #[arg(long, requires = "context", help_heading = "The whole model")]
    yarn: bool,
}

/// The edits of one model, made in memory.
struct Edited {
    plan: Plan,
    /// The errors that they would bring in.
    errors: Vec<Finding>,
    /// The files that were read for them.
    inputs: Vec<PathBuf>,
    /// Something that the user should know.
    remark: Option<String>,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        self.edits.check_forms()?;
        let donor = self.source.as_ref().map(Donor::open).transpose()?;
        let batch = Batch::find(&self.models);
        if !batch.is_single() {
            return self.run_on_many(out, many::open(batch, &self.output)?, donor.as_ref());
        }
        let edited = self.edit(&batch.open_single()?, donor.as_ref())?;
        edited.errors.iter().try_for_each(|error| findings::finding(out, error))?;
        if !edited.errors.is_empty() && !self.allow_errors {
            return refuse(out, edited.errors.len());
        }
        edited.remark.iter().for_each(|remark| notice(remark));
        self.output.finish(out, &edited.plan)
    }

    fn run_on_many(&self, out: &mut dyn Write, models: Vec<Opened>, donor: Option<&Donor>) -> Result<Status> {
        let models = without_companions(models);
        let all_edited = self.edit_all(&models, donor)?;
        let mut errors = 0;
        for (opened, edited) in models.iter().zip(&all_edited) {
            if !edited.errors.is_empty() {
                many::heading(out, &opened.path)?;
                edited.errors.iter().try_for_each(|error| findings::finding(out, error))?;
                errors += edited.errors.len();
            }
        }
        if errors > 0 && !self.allow_errors {
            return refuse(out, errors);
        }
        all_edited.iter().find_map(|edited| edited.remark.as_ref()).iter().for_each(|remark| notice(remark));

        let plans: Vec<(&Opened, &Plan)> = models.iter().zip(all_edited.iter().map(|edited| &edited.plan)).collect();
        many::write(&self.output, &plans, |index, written| {
            let (opened, plan) = plans[index];
            many::heading(out, &opened.path)?;
            changes::print(out, &plan.changes())?;
            self.output.report(out, plan, written)?;
            writeln!(out)?;
            Ok(out.flush()?)
        })?;
        let changed = plans.iter().filter(|(_, plan)| !plan.changes().is_empty()).count();
        let verb = if self.output.dry_run { "would change" } else { "changed" };
        writeln!(out, "the edits {verb} {} of {}", number(changed), count(plans.len(), "model"))?;
        Ok(Status::Success)
    }

    /// Fails after it has named each model that the edits cannot be made on.
    fn edit_all(&self, models: &[Opened], donor: Option<&Donor>) -> Result<Vec<Edited>> {
        let mut all_edited = Vec::new();
        for opened in models {
            match self.edit(&opened.model, donor) {
                Ok(edited) => {
                    // A pipe would be empty when it is read for the second model.
                    if let Some(pipe) = edited.inputs.iter().find(|input| input.exists() && !input.is_file()) {
                        bail!("{} is read once for each model, so it must be a regular file", quote_path(pipe));
                    }
                    all_edited.push(edited);
                }
                Err(error) => complain(&format_args!("{}: {error:#}", quote_path(&opened.path))),
            }
        }
        if all_edited.len() < models.len() {
            let failures = number(models.len() - all_edited.len());
            bail!("nothing written: the edits cannot be made on {failures} of {}", count(models.len(), "model"));
        }
        Ok(all_edited)
    }

    fn edit(&self, original: &Model, donor: Option<&Donor>) -> Result<Edited> {
        original.ensure_readable()?;
        let mut editor = Editor::new(original.clone());
        if let Some(donor) = donor {
            editor.take_from(donor.clone());
        }
        let inputs = self.edits.apply(&mut editor, self.yarn)?;
        let mut plan = Plan::of(&editor)?;
        plan.protect(&inputs);
        let mut options = CheckOptions::default();
        options.runtimes.clone_from(&self.runtimes);
        let errors = plan.new_errors(original, &options)?;
        Ok(Edited { plan, errors, inputs, remark: self.remark_on_context(original, editor.model()) })
    }

    fn remark_on_context(&self, original: &Model, edited: &Model) -> Option<String> {
        if !self.edits.has("context") || self.yarn {
            return None;
        }
        let old_length = original.overview().context_length?;
        if edited.overview().context_length? <= old_length {
            return None;
        }
        let old_length = count(old_length, "token");
        Some(format!("a model that was made for {old_length} usually fails beyond them; --yarn stretches its RoPE"))
    }
}

fn refuse(out: &mut dyn Write, errors: usize) -> Result<Status> {
    out.flush()?;
    let errors = count(errors, "error");
    complain(&format_args!("nothing written: the edits would bring in {errors}; --allow-errors writes it anyway"));
    Ok(Status::Found)
}

/// A folder stands for its models, not for the projector or the importance matrix that lies beside them.
fn without_companions(mut models: Vec<Opened>) -> Vec<Opened> {
    let is_model = |opened: &Opened| opened.model.kind().reads_text() || opened.model.kind() == Kind::Diffusion;
    if !models.iter().any(is_model) {
        return models;
    }
    models.retain(|opened| {
        let kind = opened.model.kind();
        let stays = opened.is_named || is_model(opened) || matches!(kind, Kind::NotGguf | Kind::Unknown);
        if !stays {
            notice(&format_args!("{} ({kind}) is left out; name it to edit it too", quote_path(&opened.path)));
        }
        stays
    });
    models
}
