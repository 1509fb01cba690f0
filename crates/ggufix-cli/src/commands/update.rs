use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use ggufix::words::{bytes, count, list, quote_path};
use ggufix::{Fetched, Model, Update, Written};

use crate::Status;
use crate::output::{self, Output};
use crate::render::changes;
use crate::render::style::{GOOD, WARNING, paint};

#[derive(clap::Args)]
#[command(after_help = "\
The result is proven against the SHA-256 that the Hub publishes. Other servers need --sha256 or --unproven.

Examples:
  ggufix update model.gguf --from hf://owner/repo/model.gguf --in-place
  ggufix update cut-short.gguf --from https://example.org/model.gguf --sha256 HEX -o model.gguf")]
pub struct Args {
    /// A local file, or any shard of a set; it may be a download that was cut short
    model: PathBuf,
    /// The address of the publisher's file
    #[arg(long, value_name = "URL")]
    from: PathBuf,
    /// The hash of the publisher's file, for a server that publishes none; repeat it for each shard, in order
    #[arg(long, value_name = "HEX")]
    sha256: Vec<String>,
    /// Go on without a hash, although the result may then differ from the publisher's file
    #[arg(long, conflicts_with = "sha256")]
    unproven: bool,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let model = Model::open(&self.model)?;
        let mut update = Update::new(&model, &self.from)?;
        if !self.sha256.is_empty() {
            update.expect_sha256(&self.sha256)?;
        }
        if self.unproven {
            update.allow_unproven();
        }
        let options = output::options(self.output.force)?;
        if let Some(path) = &self.output.path {
            update.outputs(path, &options)?;
        } else if self.output.in_place {
            update.ensure_replaceable()?;
        }
        changes::print(out, &update.changes())?;
        if self.output.dry_run {
            let proof = match (update.is_provable(), self.unproven) {
                (true, _) => "the result can be proven",
                (false, true) => "the result would be unproven",
                (false, false) => "the update needs --sha256 or --unproven, because the server publishes no hash",
            };
            writeln!(out, "dry run: at least {} would be fetched, and {proof}", bytes(update.least_bytes()))?;
            return Ok(Status::Success);
        }
        out.flush()?;

        let fetched = update.fetch(self.output.path.as_deref().unwrap_or(model.path()), &options)?;
        let written = self.output.write(&fetched.plan)?;
        self.print(out, &fetched, written.as_ref())?;
        Ok(Status::Success)
    }

    fn print(&self, out: &mut dyn Write, fetched: &Fetched, written: Option<&Written>) -> Result<()> {
        let size = bytes(fetched.plan.size());
        write!(out, "fetched {} of {size}", bytes(fetched.received))?;
        match &fetched.tensors[..] {
            [] => writeln!(out, "; every tensor was kept")?,
            names => writeln!(out, ", with new data for {}: {}", count(names.len(), "tensor"), list(names))?,
        }
        if fetched.proven {
            let origin = if self.sha256.is_empty() { "the Hub publishes" } else { "you gave" };
            writeln!(out, "{} the result has the SHA-256 that {origin}", paint(GOOD, "proven:"))?;
            return self.output.report(out, &fetched.plan, written);
        }
        let paths = list(written.iter().flat_map(|written| &written.paths).map(|path| quote_path(path)));
        writeln!(out, "{} {paths} ({size})", paint(GOOD, "wrote"))?;
        let why = "the server publishes no SHA-256, so the tensors that were kept are compared only by samples";
        Ok(writeln!(out, "{} {why}", paint(WARNING, "unproven:"))?)
    }
}
