use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ggufix::words::{list, quote_path};
use ggufix::{Batch, CheckOptions, Checked, Finding, Leftover, ReleaseFinding, Report, Severity, json};

use crate::judging::Judging;
use crate::render::style::{HEADING, WARNING, paint};
use crate::render::verdicts::Summary;
use crate::render::{findings, overview};
use crate::{Status, complain};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ggufix check model.gguf
  ggufix check model.gguf mmproj.gguf
  ggufix check quants/ --deep --source original/
  ggufix check hf://owner/repo:Q4_K_M
  ggufix check model.gguf --report

In a folder, the quantizations of a model are also compared with each other and with their names.
Exit code: 0 without errors or warnings, 1 with any or with undo files in a folder, 2 if a file could not be checked.")]
pub struct Args {
    /// A file, any shard of a set, or a folder; on disk, or at an https:// or hf:// address
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    #[command(flatten)]
    judging: Judging,
    /// Print the overview of each model first, as `ggufix MODEL` does
    #[arg(long)]
    show: bool,
    /// Print Markdown to paste into a bug report, without any folder's name
    #[arg(long, conflicts_with = "json")]
    report: bool,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let options = self.judging.options()?;
        let mut batch = Batch::find(&self.models);
        if self.show || self.report {
            batch.keep_models();
        }
        let is_single = batch.is_single();
        let leftovers = batch.leftovers().to_vec();
        let mut results = Vec::new();
        let mut lines = Vec::new();
        let each = |mut checked: Checked| -> Result<()> {
            match &checked.report {
                Ok(report) if self.judging.json => lines.push((checked.path.clone(), json_of(&checked, report))),
                Ok(report) if self.report => print_markdown(out, &checked, report, &options)?,
                Ok(report) => self.print(out, &checked, report, is_single)?,
                Err(error) => complain(error),
            }
            drop_large_parts(&mut checked);
            results.push(checked);
            Ok(out.flush()?)
        };
        // A bug report is about a model, and the findings of a release name its folders.
        let release = if self.report {
            batch.check(&options, each)?;
            Vec::new()
        } else {
            batch.check_release(&options, each)?
        };

        if self.judging.json {
            print_json(out, lines, &release)?;
        } else if !is_single && !self.report {
            print_release(out, &mut results, &release)?;
        }
        if self.judging.json || self.report {
            print_leftovers(&mut anstream::stderr(), &leftovers)?;
        } else {
            print_leftovers(out, &leftovers)?;
        }
        let has_fault = !leftovers.is_empty() || release.iter().any(|found| found.finding.severity > Severity::Note);
        let status = if has_fault { Status::Found } else { Status::Success };
        Ok(results.iter().map(status_of).fold(status, Status::max))
    }

    fn print(&self, out: &mut dyn Write, checked: &Checked, report: &Report, is_single: bool) -> Result<()> {
        if let Some(model) = &checked.model {
            overview::print(out, model, &model.overview())?;
            writeln!(out)?;
        } else if !is_single {
            writeln!(out, "{}", paint(HEADING, quote_path(&checked.path)))?;
        }
        findings::report(out, report)?;
        findings::next_step(out, report, &checked.path, None, &self.judging.flags())?;
        if !is_single {
            writeln!(out)?;
        }
        Ok(())
    }
}

fn status_of(checked: &Checked) -> Status {
    match &checked.report {
        Ok(report) if report.is_sound() => Status::Success,
        Ok(_) => Status::Found,
        Err(_) => Status::Failed,
    }
}

/// The results are kept until the end. A model has its header, and a repair may hold a whole tokenizer.
fn drop_large_parts(checked: &mut Checked) {
    checked.model = None;
    checked.base = None;
    for finding in checked.report.iter_mut().flat_map(|report| &mut report.findings) {
        finding.repair = None;
    }
}

fn json_of(checked: &Checked, report: &Report) -> json::Json {
    let mut line = json::report(&checked.path, report);
    if let Some(model) = &checked.model {
        line["model"] = json::show(model, &model.overview(), None, None);
    }
    line
}

/// The findings of the release by the paths of the models that they are about.
fn by_path(release: &[ReleaseFinding]) -> HashMap<&Path, Vec<&Finding>> {
    let mut findings: HashMap<&Path, Vec<&Finding>> = HashMap::new();
    for found in release {
        for path in &found.paths {
            findings.entry(path).or_default().push(&found.finding);
        }
    }
    findings
}

fn print_json(out: &mut dyn Write, lines: Vec<(PathBuf, json::Json)>, release: &[ReleaseFinding]) -> Result<()> {
    let mut of_release = by_path(release);
    for (path, mut line) in lines {
        if let Some(findings) = line["findings"].as_array_mut() {
            findings.extend(of_release.remove(path.as_path()).into_iter().flatten().map(json::finding));
        }
        writeln!(out, "{}", json::line(&line))?;
    }
    Ok(())
}

fn print_markdown(out: &mut dyn Write, checked: &Checked, report: &Report, options: &CheckOptions) -> Result<()> {
    let Some(model) = &checked.model else { return Ok(()) };
    let mut options = options.clone();
    options.base.clone_from(&checked.base);
    Ok(writeln!(out, "{}", ggufix::bug_report(model, report, &options))?)
}

/// Prints the findings of the release, and then a table of all models.
fn print_release(out: &mut dyn Write, results: &mut [Checked], release: &[ReleaseFinding]) -> Result<()> {
    if !release.is_empty() {
        writeln!(out, "{}", paint(HEADING, "as a release"))?;
    }
    for found in release {
        findings::finding(out, &found.finding)?;
    }
    let mut of_release = by_path(release);
    let mut summary = Summary::default();
    for checked in results {
        if let Ok(report) = &mut checked.report {
            report.findings.extend(of_release.remove(checked.path.as_path()).into_iter().flatten().cloned());
        }
        summary.add(checked);
    }
    if summary.has_verdicts() {
        summary.print(out)?;
    }
    Ok(())
}

/// Warns of the files that an upload of the folder would publish by accident.
fn print_leftovers(out: &mut dyn Write, leftovers: &[Leftover]) -> Result<()> {
    for group in leftovers.chunk_by(|a, b| a.model == b.model) {
        let warning = paint(WARNING, "warning:");
        let paths = list(group.iter().map(|leftover| quote_path(&leftover.path)));
        match &group[0].model {
            Some(model) => {
                writeln!(out, "\n{warning} undo files hold removed values and old models, so do not publish {paths}")?;
                if ggufix::is_address(model) {
                    writeln!(out, "next: delete them from the repository and from its history")?;
                } else {
                    writeln!(out, "next: ggufix undo {} --forget", quote_path(model))?;
                }
            }
            None => {
                writeln!(out, "\n{warning} ggufix did not finish writing {paths}; unless it still runs, delete that")?
            }
        }
    }
    Ok(())
}
