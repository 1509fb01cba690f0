//! One file for each command.

mod check;
mod diff;
mod edit;
pub mod explain;
mod export;
mod fix;
mod generate;
mod get;
mod hash;
mod memory;
mod merge;
mod patch;
mod sample;
mod show;
mod split;
mod undo;
mod update;

use std::io::Write;

use anyhow::Result;

use crate::Status;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show an overview of a model, or list its keys or tensors
    Show(show::Args),
    /// Print the value of one key, raw, or a tensor's values and statistics
    Get(get::Args),
    /// Report every fault, and a verdict for each runtime
    Check(check::Args),
    /// Repair a model, verify the result, and check it again
    Fix(fix::Args),
    /// Tell what may have caused a runtime's error, or show a rule's page
    Explain(explain::Args),
    /// Tell how much memory a model needs, and what fits on a GPU
    Memory(memory::Args),
    /// Change keys or tensors by hand
    Edit(edit::Args),
    /// Write tensors to a .npy or .safetensors file
    Export(export::Args),
    /// Take back the last change made in place
    Undo(undo::Args),
    /// Compare two models, or make a patch from one to the other
    Diff(diff::Args),
    /// Apply a patch that diff made
    Patch(patch::Args),
    /// Cut a model into shards
    Split(split::Args),
    /// Make one file of a set of shards
    Merge(merge::Args),
    /// Hash the tensors, as llama-gguf-hash does
    Hash(hash::Args),
    /// Take a publisher's corrected file without downloading the weights again
    Update(update::Args),
    /// Write a small broken model to try ggufix on
    Sample(sample::Args),
    /// Print a completion script for a shell
    Completions(generate::Completions),
    /// Print the man page
    Man(generate::Man),
}

impl Command {
    /// Whether standard output is data that must pass byte for byte.
    pub fn prints_raw(&self) -> bool {
        matches!(self, Self::Get(_))
    }

    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        match self {
            Self::Show(args) => args.run(out),
            Self::Get(args) => args.run(out),
            Self::Check(args) => args.run(out),
            Self::Fix(args) => args.run(out),
            Self::Explain(args) => args.run(out),
            Self::Memory(args) => args.run(out),
            Self::Edit(args) => args.run(out),
            Self::Export(args) => args.run(out),
            Self::Undo(args) => args.run(out),
            Self::Diff(args) => args.run(out),
            Self::Patch(args) => args.run(out),
            Self::Split(args) => args.run(out),
            Self::Merge(args) => args.run(out),
            Self::Hash(args) => args.run(out),
            Self::Update(args) => args.run(out),
            Self::Sample(args) => args.run(out),
            Self::Completions(args) => args.run(out),
            Self::Man(args) => args.run(out),
        }
    }
}
