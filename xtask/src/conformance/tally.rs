//! Counts how often the verdict of `check` is what a real llama.cpp does.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::profile::probe::{Answer, Outcome};
use crate::shell;

/// The results for the files of one architecture or one type of projector.
#[derive(Default)]
pub struct Tally {
    pub files: usize,
    /// How many of them the runtime runs.
    running: usize,
    repairs: usize,
    /// `runs` or `unknown` of a file that fails, and `unknown` of one that runs.
    misses: Vec<String>,
    false_alarms: Vec<String>,
    bad_repairs: Vec<String>,
}

/// A file to ask both about.
pub struct Question<'a> {
    pub path: &'a Path,
    /// What the file is, and what was done to it.
    pub description: String,
}

/// The `ggufix` under test, and the runtime that it is asked about.
#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub ggufix: &'a Path,
    pub runtime: &'a str,
}

/// A line of `check --json`.
#[derive(Deserialize)]
struct Report {
    verdicts: HashMap<String, String>,
    findings: Vec<Finding>,
}

#[derive(Deserialize)]
struct Finding {
    severity: String,
    message: String,
    repair: Option<String>,
    evidence: Vec<String>,
}

impl Judge<'_> {
    /// `ask` runs a file in the real build, in the way that suits the question with this index. Up to `max_repairs`
    /// exact repairs are run too.
    pub fn tally(
        self,
        questions: &[Question],
        max_repairs: usize,
        mut ask: impl FnMut(usize, &Path) -> Result<Answer>,
    ) -> Result<Tally> {
        let mut tally = Tally { files: questions.len(), ..Tally::default() };
        for (index, (question, report)) in questions.iter().zip(self.check(questions)?).enumerate() {
            let answer = ask(index, question.path)?;
            let runs = answer.outcome == Outcome::Ok;
            let verdict = report.verdicts.get(self.runtime).context("a report has no verdict")?.as_str();
            let truth = if runs { "runs" } else { answer.said.rsplit('/').next().unwrap_or_default() };
            let story = format!("{}: {verdict} ({}); llama.cpp: {truth}", question.description, report.gist());
            tally.running += usize::from(runs);
            match (verdict, runs) {
                ("fails", true) => tally.false_alarms.push(story),
                ("fails", false) if report.has_exact_repair() && tally.repairs < max_repairs => {
                    tally.repairs += 1;
                    let fixed = question.path.with_file_name("fixed.gguf");
                    if let Err(error) = self.fix(question.path, &fixed) {
                        tally.bad_repairs.push(format!("{story}; then: {error}"));
                        continue;
                    }
                    let answer = ask(index, &fixed)?;
                    if answer.outcome != Outcome::Ok {
                        tally.bad_repairs.push(format!("{story}; then: {}", answer.said));
                    }
                }
                ("fails", false) | ("runs" | "misbehaves", true) => {}
                _ => tally.misses.push(story),
            }
        }
        Ok(tally)
    }

    fn check(self, questions: &[Question]) -> Result<Vec<Report>> {
        let mut check = Command::new(self.ggufix);
        check.args(["check", "--json", "--for", self.runtime]).args(questions.iter().map(|question| question.path));
        let done = check.output()?;
        let lines = String::from_utf8(done.stdout)?;
        ensure!(lines.lines().count() == questions.len(), "check failed: {}", String::from_utf8_lossy(&done.stderr));
        lines.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
    }

    fn fix(self, broken: &Path, fixed: &Path) -> Result<String> {
        let mut fix = Command::new(self.ggufix);
        shell::output(fix.args(["fix", "--force", "--for", self.runtime, "-o"]).arg(fixed).arg(broken))
    }
}

/// Prints each disagreement and the sums, and returns the share of verdicts that agree. A false alarm or a bad repair
/// is an error.
pub fn sum_up(runtime: &str, kinds: &str, tallies: &[Tally]) -> Result<f64> {
    let sum = |count: fn(&Tally) -> usize| tallies.iter().map(count).sum::<usize>();
    let show = |label: &str, lines: fn(&Tally) -> &Vec<String>| {
        tallies.iter().flat_map(lines).inspect(|line| println!("{runtime}: {label}: {line}")).count()
    };
    let misses = show("miss", |tally| &tally.misses);
    let false_alarms = show("FALSE ALARM", |tally| &tally.false_alarms);
    let bad_repairs = show("BAD REPAIR", |tally| &tally.bad_repairs);
    let files = sum(|tally| tally.files);
    let repairs = sum(|tally| tally.repairs);
    let agreed = files - misses - false_alarms;
    let agreement = agreed as f64 / files as f64;
    println!(
        "{runtime}: {agreed} of {files} verdicts agree ({:.2}%) over {} kinds of {kinds}; {} of the files run; \
         {false_alarms} false alarms; {} of {repairs} exact repairs run",
        agreement * 100.0,
        sum(|tally| usize::from(tally.files > 0)),
        sum(|tally| tally.running),
        repairs - bad_repairs,
    );
    ensure!(false_alarms == 0, "{runtime} runs a file of which check says that it fails");
    ensure!(bad_repairs == 0, "{runtime} does not run the result of an exact repair");
    Ok(agreement)
}

impl Report {
    fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == "error")
    }

    fn has_exact_repair(&self) -> bool {
        self.errors().all(|finding| finding.repair.as_deref() == Some("exact"))
    }

    /// The first error, or else the note that says why the verdict is open.
    fn gist(&self) -> String {
        let Some(finding) = self.errors().next().or(self.findings.last()) else { return String::new() };
        format!("{}: {}", finding.message, finding.evidence.first().map_or("", String::as_str))
    }
}
