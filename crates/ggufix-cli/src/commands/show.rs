use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use ggufix::format::Key;
use ggufix::words::quote_path;
use ggufix::{Glob, Kind, Model, Runtime, Tensor, json};

use crate::Status;
use crate::render::style::{WARNING, paint};
use crate::render::{chat, lists, overview};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ggufix show model.gguf
  ggufix show model.gguf --keys 'tokenizer.*' --tensors 'blk.0.*'
  ggufix show hf://owner/repo/model.gguf --chat

A damaged file is shown as far as it can be read.
Exit code 1: the file is no GGUF at all, or --chat can give no sample.")]
pub struct Args {
    /// A file, or any shard of a set
    model: PathBuf,
    /// List the keys, or those that GLOB matches
    #[arg(long, value_name = "GLOB", num_args = 0..=1)]
    keys: Option<Option<Glob>>,
    /// List the tensors, or those that GLOB matches
    #[arg(long, value_name = "GLOB", num_args = 0..=1)]
    tensors: Option<Option<Glob>>,
    /// Print a sample conversation as the model would receive it, with special tokens marked
    #[arg(long)]
    chat: bool,
    /// The runtime whose template engine --chat follows
    #[arg(long = "for", value_name = "RUNTIME", default_value = "llama.cpp", requires = "chat")]
    runtime: Runtime,
    /// Print one line of JSON, with values in full
    #[arg(long)]
    json: bool,
}

/// The `items` that a flag asks for: `None` without the flag, and all without a pattern.
fn chosen<'a, T>(flag: &Option<Option<Glob>>, items: &'a [T], name: fn(&T) -> &[u8]) -> Option<Vec<&'a T>> {
    flag.as_ref()
        .map(|glob| items.iter().filter(|item| glob.as_ref().is_none_or(|glob| glob.matches(name(item)))).collect())
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let model = Model::open(&self.model)?;
        let overview = model.overview();
        let keys = chosen(&self.keys, model.keys(), |key: &Key| &key.name);
        let tensors = chosen(&self.tensors, model.tensors(), |tensor: &Tensor| tensor.name());
        let sample = self.chat.then(|| model.chat_sample_for(self.runtime));
        let has_no_sample = sample.as_ref().is_some_and(|sample| sample.problem.is_some());
        let status = if overview.kind == Kind::NotGguf || has_no_sample { Status::Found } else { Status::Success };
        if self.json {
            let mut shown = json::show(&model, &overview, keys.as_deref(), tensors.as_deref());
            if let Some(sample) = &sample {
                shown["chat"] = json::chat(sample);
            }
            writeln!(out, "{}", json::line(&shown))?;
            return Ok(status);
        }

        if keys.is_none() && tensors.is_none() && sample.is_none() {
            overview::print(out, &model, &overview)?;
        }
        if let Some(keys) = &keys {
            lists::keys(out, keys)?;
        }
        if let Some(tensors) = &tensors {
            write!(out, "{}", if keys.is_some() { "\n" } else { "" })?;
            lists::tensors(out, tensors, overview.shards > 1)?;
        }
        if let Some(sample) = &sample {
            write!(out, "{}", if keys.is_some() || tensors.is_some() { "\n" } else { "" })?;
            chat::print(out, sample)?;
        }
        if let Some(gap) = model.incompleteness() {
            writeln!(out, "\n{} {gap}\nnext: ggufix check {}", paint(WARNING, "damaged:"), quote_path(&self.model))?;
        }
        Ok(status)
    }
}
