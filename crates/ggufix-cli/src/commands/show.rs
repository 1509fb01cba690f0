use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use ggufix::format::Key;
use ggufix::words::quote_path;
use ggufix::{Batch, ChatSample, FoundToken, Glob, Kind, Model, Overview, Runtime, Tensor, json};

use crate::render::overview::ModelList;
use crate::render::style::{HEADING, WARNING, paint};
use crate::render::{blocks, chat, lists, overview};
use crate::{Status, complain};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ggufix show model.gguf
  ggufix show model.gguf --keys 'tokenizer.*' --tensors 'blk.0.*'
  ggufix show model.gguf --tokens im_end
  ggufix show hf://owner/repo:Q4_K_M --blocks
  ggufix show quants/

A damaged file is shown as far as it can be read. Several models get a line each, unless a flag asks for more.
Exit code 1: a file is not GGUF, --tokens finds nothing, or --chat can give no sample.")]
pub struct Args {
    /// A file, any shard of a set, or a folder; on disk, or at an https:// or hf:// address
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    /// List the keys, or those that GLOB matches
    #[arg(long, value_name = "GLOB", num_args = 0..=1)]
    keys: Option<Option<Glob>>,
    /// List the tensors, or those that GLOB matches
    #[arg(long, value_name = "GLOB", num_args = 0..=1)]
    tensors: Option<Option<Glob>>,
    /// Map the types of the tensors by block and by kind
    #[arg(long)]
    blocks: bool,
    /// List the tokens, or those with an id such as 198 or 0-9, or those that contain a text
    #[arg(long, value_name = "TEXT|ID", num_args = 0..=1, default_missing_value = "")]
    tokens: Option<String>,
    /// Print a sample conversation as the model would receive it, with special tokens marked
    #[arg(long)]
    chat: bool,
    /// The runtime whose template engine --chat follows
    #[arg(long = "for", value_name = "RUNTIME", default_value = "llama.cpp", requires = "chat")]
    runtime: Runtime,
    /// Print one line of JSON for each model, with values in full
    #[arg(long)]
    json: bool,
}

/// What the flags ask to see of one model.
struct View<'a> {
    model: &'a Model,
    overview: Overview,
    keys: Option<Vec<&'a Key>>,
    tensors: Option<Vec<&'a Tensor>>,
    has_blocks: bool,
    tokens: Option<Vec<FoundToken>>,
    chat: Option<ChatSample>,
}

/// The `items` that a flag asks for: `None` without the flag, and all without a pattern.
fn chosen<'a, T>(flag: &Option<Option<Glob>>, items: &'a [T], name: fn(&T) -> &[u8]) -> Option<Vec<&'a T>> {
    let glob = flag.as_ref()?;
    Some(items.iter().filter(|item| glob.as_ref().is_none_or(|glob| glob.matches(name(item)))).collect())
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let batch = Batch::find(&self.models);
        let is_single = batch.is_single();
        let mut list = ModelList::default();
        let mut status = Status::Success;
        batch.for_each(|member| -> Result<()> {
            let model = match member.model {
                Ok(model) => model,
                Err(error) => {
                    complain(&error);
                    status = Status::Failed;
                    return Ok(());
                }
            };
            let view = self.view_of(&model);
            status = status.max(view.status());
            if self.json {
                writeln!(out, "{}", json::line(&view.json()))?;
            } else if is_single {
                view.print(out)?;
            } else if self.asks_for_details() {
                writeln!(out, "{}", paint(HEADING, quote_path(&member.path)))?;
                view.print(out)?;
                writeln!(out)?;
            } else {
                list.add(&member.path, &model, &view.overview);
            }
            Ok(out.flush()?)
        })?;
        list.print(out)?;
        Ok(status)
    }

    fn asks_for_details(&self) -> bool {
        self.keys.is_some() || self.tensors.is_some() || self.blocks || self.tokens.is_some() || self.chat
    }

    fn view_of<'a>(&self, model: &'a Model) -> View<'a> {
        View {
            model,
            overview: model.overview(),
            keys: chosen(&self.keys, model.keys(), |key| &key.name),
            tensors: chosen(&self.tensors, model.tensors(), |tensor| tensor.name()),
            has_blocks: self.blocks,
            tokens: self.tokens.as_ref().map(|query| model.find_tokens(query)),
            chat: if self.chat { Some(model.chat_sample_for(self.runtime)) } else { None },
        }
    }
}

impl View<'_> {
    fn status(&self) -> Status {
        let has_no_sample = self.chat.as_ref().is_some_and(|sample| sample.problem.is_some());
        let has_no_token = self.tokens.as_ref().is_some_and(Vec::is_empty);
        if self.overview.kind == Kind::NotGguf || has_no_sample || has_no_token {
            Status::Found
        } else {
            Status::Success
        }
    }

    fn json(&self) -> json::Json {
        let mut shown = json::show(self.model, &self.overview, self.keys.as_deref(), self.tensors.as_deref());
        if self.has_blocks {
            shown["blocks"] = json::blocks(&self.model.block_map(), &self.overview.type_names);
        }
        if let Some(tokens) = &self.tokens {
            shown["found_tokens"] = json::tokens(tokens);
        }
        if let Some(sample) = &self.chat {
            shown["chat"] = json::chat(sample);
        }
        shown
    }

    fn print(&self, out: &mut dyn Write) -> Result<()> {
        let type_names = &self.overview.type_names;
        let mut sections = 0;
        let mut begin_section = |out: &mut dyn Write| {
            sections += 1;
            if sections > 1 { writeln!(out) } else { Ok(()) }
        };
        if let Some(keys) = &self.keys {
            begin_section(out)?;
            lists::keys(out, keys)?;
        }
        if let Some(tensors) = &self.tensors {
            begin_section(out)?;
            lists::tensors(out, tensors, type_names, self.overview.shards > 1)?;
        }
        if self.has_blocks {
            begin_section(out)?;
            blocks::print(out, &self.model.block_map(), type_names)?;
        }
        if let Some(tokens) = &self.tokens {
            begin_section(out)?;
            lists::tokens(out, tokens, self.overview.tokens)?;
        }
        if let Some(sample) = &self.chat {
            begin_section(out)?;
            chat::print(out, sample)?;
        }
        if sections == 0 {
            overview::print(out, self.model, &self.overview)?;
        }
        if let Some(gap) = self.model.incompleteness() {
            let path = quote_path(self.model.path());
            writeln!(out, "\n{} {gap}\nnext: ggufix check {path}", paint(WARNING, "damaged:"))?;
        }
        Ok(())
    }
}
