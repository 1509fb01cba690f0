use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use ggufix::words::quote_path;
use ggufix::{Fix, FixOptions, Model, Plan, RepairKind, Rule, Severity, Written, json};

use crate::Status;
use crate::judging::Judging;
use crate::output::{self, Output};
use crate::render::style::{ERROR, GOOD, paint};
use crate::render::{changes, findings};

const MORE: &str = "\
Exit code: 0 if the output is written and no error remains, 1 if an error would remain or nothing could be repaired,
2 if the tool could not do its job.

Examples:
  ggufix fix model.gguf -o model.fixed.gguf
  ggufix fix model.gguf --in-place --source original/
  ggufix fix model.gguf --dry-run --recipe-out repair.toml";

#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Args {
    /// A file, or any shard of a set
    model: PathBuf,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    judging: Judging,
    /// Also make repairs that are the likeliest of several answers
    #[arg(long)]
    guess: bool,
    /// Make only this rule's repairs
    #[arg(long, value_name = "RULE", value_parser = Rule::named)]
    only: Vec<&'static Rule>,
    /// Rebuild the whole tokenizer from --source
    #[arg(long, requires = "source")]
    replace_tokenizer: bool,
    /// Write the output even if an error remains
    #[arg(long)]
    partial: bool,
    /// Save the repair as a recipe for `ggufix edit --recipe`
    #[arg(long, value_name = "FILE", requires = "dry_run")]
    recipe_out: Option<PathBuf>,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let model = Model::open(&self.model)?;
        model.ensure_settled()?;
        let mut options = FixOptions::default();
        (options.check, options.guess, options.only) = (self.judging.options()?, self.guess, self.only.clone());
        options.check.replace_tokenizer = self.replace_tokenizer;
        let fix = ggufix::fix(&model, &options)?;

        let plan = fix.plan.as_ref().filter(|_| fix.succeeded() || self.partial);
        let written = plan.map(|plan| self.output.write(plan)).transpose()?.flatten();
        let recipe = self.recipe_out.as_ref().filter(|_| plan.is_some() && !fix.repaired.is_empty());
        if let Some(path) = recipe {
            fix.save_recipe(&model, path, &output::options(self.output.force)?)?;
        }
        if self.judging.json {
            writeln!(out, "{}", json::line(&json::fix(&self.model, &fix, written.as_ref())))?;
        } else {
            self.print(out, &fix, plan, written.as_ref())?;
            match recipe {
                Some(path) => writeln!(out, "{} the recipe {}", paint(GOOD, "wrote"), quote_path(path))?,
                None if self.recipe_out.is_some() => writeln!(out, "no recipe written: there is no repair to save")?,
                None => {}
            }
        }
        Ok(if fix.succeeded() { Status::Success } else { Status::Found })
    }

    fn print(&self, out: &mut dyn Write, fix: &Fix, plan: Option<&Plan>, written: Option<&Written>) -> Result<()> {
        for finding in &fix.repaired {
            findings::repaired(out, finding, written.is_some())?;
        }
        match plan {
            Some(plan) if fix.repaired.is_empty() && fix.remaining.is_sound() => {
                writeln!(
                    out,
                    "nothing to repair{}",
                    if self.output.in_place { "" } else { ": the output is a plain copy" }
                )?;
                self.output.report(out, plan, written)?;
            }
            Some(plan) => {
                changes::print(out, &plan.changes())?;
                self.output.report(out, plan, written)?;
            }
            None => {}
        }
        if plan.is_some() && !fix.remaining.findings.is_empty() {
            writeln!(out, "\nin the output:")?;
        }
        findings::report(out, &fix.remaining)?;
        if plan.is_none() {
            writeln!(out, "{} {}", paint(ERROR, "nothing written:"), self.why_not(fix))?;
            findings::next_step(out, &fix.remaining, &self.model, self.output.flags(), &self.judging.flags())?;
        }
        Ok(())
    }

    fn why_not(&self, fix: &Fix) -> &'static str {
        let is_guess =
            |finding: &ggufix::Finding| finding.repair.as_ref().is_some_and(|repair| repair.kind == RepairKind::Guess);
        match (fix.remaining.worst(), fix.repaired.is_empty()) {
            _ if fix.plan.is_none() => "part of the model is missing",
            _ if !self.guess && fix.remaining.findings.iter().any(is_guess) => {
                "a repair is a guess, which needs --guess"
            }
            (Some(Severity::Error), false) => "an error would remain; --partial writes the other repairs anyway",
            _ => "no finding could be repaired",
        }
    }
}
