use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use ggufix::words::quote_path;
use ggufix::{Fix, FixOptions, Model, Plan, RepairKind, Rule, Written, json};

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
    /// The same, but only for this rule
    #[arg(long, value_name = "RULE", value_parser = Rule::named)]
    guess_for: Vec<&'static Rule>,
    /// Make only this rule's repairs. A note is repaired only if this names it, or along with other repairs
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
        options.check = self.judging.options()?;
        options.guess = self.guess;
        options.guess_for.clone_from(&self.guess_for);
        options.only.clone_from(&self.only);
        options.check.replace_tokenizer = self.replace_tokenizer;
        let fix = ggufix::fix(&model, &options)?;

        let plan = if fix.succeeded() || self.partial { fix.plan.as_ref() } else { None };
        let written = match plan {
            Some(plan) => self.output.write(plan)?,
            None => None,
        };
        let has_repairs = plan.is_some() && !fix.repaired.is_empty();
        let recipe = if has_repairs { self.recipe_out.as_ref() } else { None };
        if let Some(path) = recipe {
            fix.save_recipe(&model, path, &output::options(self.output.force)?)?;
        }
        if self.judging.json {
            writeln!(out, "{}", json::line(&json::fix(&self.model, &fix, written.as_ref())))?;
            if let Some(hint) = unrepaired_notes(&fix) {
                output::notice(&hint);
            }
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
                let copy = if self.output.in_place { "" } else { ": the output is a plain copy" };
                match unrepaired_notes(fix) {
                    Some(hint) => writeln!(out, "nothing was repaired{copy}\n{hint}")?,
                    None => writeln!(out, "nothing to repair{copy}")?,
                }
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
        findings::with_verdicts(out, &fix.remaining)?;
        if plan.is_none() {
            writeln!(out, "{} {}", paint(ERROR, "nothing written:"), fix.why_not_written(self.guess))?;
            findings::next_step(out, &fix.remaining, &self.model, self.output.flags(), &self.judging.flags())?;
        }
        Ok(())
    }
}

/// If nothing was repaired although some notes could be, a sentence with the flags that repair them.
fn unrepaired_notes(fix: &Fix) -> Option<String> {
    if !fix.repaired.is_empty() || !fix.remaining.is_sound() {
        return None;
    }
    let mut flags = Vec::new();
    for finding in &fix.remaining.findings {
        let Some(repair) = &finding.repair else { continue };
        let mut needed = vec![format!("--only {}", finding.rule)];
        if repair.kind == RepairKind::Guess {
            needed.push("--guess".into());
        }
        needed.retain(|flag| !flags.contains(flag));
        flags.extend(needed);
    }
    (!flags.is_empty()).then(|| format!("a note is repaired only if you ask for it; add {}", flags.join(" ")))
}
