use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ggufix::words::{count, number, quote_path};
use ggufix::{Batch, Fix, FixOptions, Plan, RepairKind, Rule, Written, json};

use crate::Status;
use crate::judging::Judging;
use crate::many::{self, Opened};
use crate::output::{self, Output};
use crate::render::style::{ERROR, GOOD, paint};
use crate::render::{changes, findings};

const MORE: &str = "\
With a folder or several models, nothing is written unless all can be repaired.
Exit code: 0 if the output is written and no error remains, 1 if an error would remain or nothing could be repaired,
2 if the tool could not do its job.

Examples:
  ggufix fix model.gguf -o model.fixed.gguf
  ggufix fix model.gguf --in-place --source original/
  ggufix fix quants/ -o fixed/
  ggufix fix model.gguf --dry-run --recipe-out repair.toml";

#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Args {
    /// A file, any shard of a set, or a folder
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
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
        let batch = Batch::find(&self.models);
        if !batch.is_single() {
            ensure!(self.recipe_out.is_none(), "--recipe-out saves the repair of one model");
            return self.run_on_many(out, &many::open(batch, &self.output)?);
        }
        let model = batch.open_single()?;
        model.ensure_settled()?;
        let fix = ggufix::fix(&model, &self.options()?)?;

        let plan = self.plan_to_write(&fix);
        let written = match plan {
            Some(plan) => self.output.write(plan)?,
            None => None,
        };
        let has_repairs = plan.is_some() && !fix.repaired.is_empty();
        let recipe = if has_repairs { self.recipe_out.as_ref() } else { None };
        if let Some(path) = recipe {
            fix.save_recipe(&model, path, &output::options(self.output.force)?)?;
        }
        // An address is shown as it was typed, unless it is one of several names for the same set.
        let path = if let [typed] = &self.models[..] { typed } else { model.path() };
        if self.judging.json {
            writeln!(out, "{}", json::line(&json::fix(path, &fix, written.as_ref())))?;
            if let Some(hint) = unrepaired_notes(&fix) {
                output::notice(&hint);
            }
        } else {
            self.print(out, &fix, plan, written.as_ref())?;
            if plan.is_none() {
                writeln!(out, "{} {}", paint(ERROR, "nothing written:"), fix.why_not_written(self.guess))?;
                findings::next_step(out, &fix.remaining, path, self.output.flags(), &self.judging.flags())?;
            }
            match recipe {
                Some(path) => writeln!(out, "{} the recipe {}", paint(GOOD, "wrote"), quote_path(path))?,
                None if self.recipe_out.is_some() => writeln!(out, "no recipe written: there is no repair to save")?,
                None => {}
            }
        }
        Ok(if fix.succeeded() { Status::Success } else { Status::Found })
    }

    fn options(&self) -> Result<FixOptions> {
        let mut options = FixOptions::default();
        options.check = self.judging.options()?;
        options.guess = self.guess;
        options.guess_for.clone_from(&self.guess_for);
        options.only.clone_from(&self.only);
        options.check.replace_tokenizer = self.replace_tokenizer;
        Ok(options)
    }

    fn plan_to_write<'a>(&self, fix: &'a Fix) -> Option<&'a Plan> {
        if fix.succeeded() || self.partial { fix.plan.as_ref() } else { None }
    }

    fn run_on_many(&self, out: &mut dyn Write, models: &[Opened]) -> Result<Status> {
        let options = self.options()?;
        let mut fixes = Vec::new();
        for opened in models {
            let failed = || format!("nothing written: {}", quote_path(&opened.path));
            fixes.push(ggufix::fix(&opened.model, &options).with_context(failed)?);
        }
        let failures = fixes.iter().filter(|fix| !fix.succeeded()).count();
        let is_blocked = failures > 0 && !self.partial;

        let mut plans = Vec::new();
        let mut planned_fixes = Vec::new();
        for (opened, fix) in models.iter().zip(&fixes) {
            match self.plan_to_write(fix) {
                Some(plan) if !is_blocked => {
                    plans.push((opened, plan));
                    planned_fixes.push(fix);
                }
                _ => self.print_one_of_many(out, &opened.path, fix, None, None)?,
            }
        }
        many::write(&self.output, &plans, |index, written| {
            let (opened, plan) = plans[index];
            self.print_one_of_many(out, &opened.path, planned_fixes[index], Some(plan), written)
        })?;

        if !self.judging.json {
            let all = count(models.len(), "model");
            let repaired = number(planned_fixes.iter().filter(|fix| !fix.repaired.is_empty()).count());
            if is_blocked {
                let why = format!("{} of {all} cannot be repaired; --partial writes what it can", number(failures));
                writeln!(out, "{} {why}", paint(ERROR, "nothing written:"))?;
            } else {
                let verb = if self.output.dry_run { "would get repairs" } else { "got repairs" };
                writeln!(out, "{repaired} of {all} {verb}; faults remain in {}", number(count_faulty(&fixes)))?;
            }
        }
        Ok(if failures == 0 { Status::Success } else { Status::Found })
    }

    fn print_one_of_many(
        &self,
        out: &mut dyn Write,
        path: &Path,
        fix: &Fix,
        plan: Option<&Plan>,
        written: Option<&Written>,
    ) -> Result<()> {
        if self.judging.json {
            writeln!(out, "{}", json::line(&json::fix(path, fix, written)))?;
            return Ok(out.flush()?);
        }
        many::heading(out, path)?;
        self.print(out, fix, plan, written)?;
        if plan.is_none() && !fix.succeeded() {
            writeln!(out, "{} {}", paint(ERROR, "not repaired:"), fix.why_not_written(self.guess))?;
        }
        writeln!(out)?;
        Ok(out.flush()?)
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
        Ok(findings::with_verdicts(out, &fix.remaining)?)
    }
}

fn count_faulty(fixes: &[Fix]) -> usize {
    fixes.iter().filter(|fix| !fix.remaining.is_sound()).count()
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
    if flags.is_empty() {
        return None;
    }
    Some(format!("a note is repaired only if you ask for it; add {}", flags.join(" ")))
}
