use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ggufix::words::quote_path;
use ggufix::{Cause, Explanation, Model, Rule, json};

use crate::Status;
use crate::render::style::{HEADING, LABEL, paint};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ggufix explain duplicate-tensor
  ggufix explain 'wrong number of tensors; expected 150, got 149'
  ggufix explain server.log --model model.gguf
  llama-cli -m model.gguf 2>&1 | ggufix explain

Without any input, the rules are listed. Exit code 1: no message was recognised.")]
pub struct Args {
    /// The name in a finding's brackets, a runtime's error, or a log file; - or nothing reads standard input
    #[arg(value_name = "RULE | MESSAGE | FILE")]
    words: Vec<String>,
    /// The model that would not load. It is checked, and decides what the log cannot
    #[arg(long)]
    model: Option<PathBuf>,
    /// Print the blame and the causes as one line of JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let text = self.words.join(" ");
        let explanation = match Rule::named(&text) {
            Ok(rule) if self.json => Explanation::of_rule(rule),
            Ok(rule) => return page(out, rule),
            Err(unknown_rule) => {
                let log = read_log(&text)?;
                if log.is_none() && text.is_empty() || log.as_ref().is_some_and(Vec::is_empty) && !self.json {
                    Rule::all().try_for_each(|rule| writeln!(out, "{:28} {}", rule.name(), rule.summary()))?;
                    return Ok(Status::Success);
                }
                let explanation = self.explain(log.as_deref().unwrap_or(text.as_bytes()))?;
                // One unknown word is a mistyped rule.
                if explanation.answer.is_none() && log.is_none() && !text.contains(char::is_whitespace) {
                    return Err(unknown_rule.into());
                }
                explanation
            }
        };
        if self.json {
            writeln!(out, "{}", json::line(&json::explanation(&explanation)))?;
        } else {
            print(out, &explanation, self.model.as_deref())?;
        }
        Ok(if explanation.answer.is_some() { Status::Success } else { Status::Found })
    }

    fn explain(&self, log: &[u8]) -> Result<Explanation> {
        let mut explanation = ggufix::explain(log);
        if let Some(model) = &self.model {
            let report = ggufix::check(&Model::open(model)?, &explanation.check_options())?;
            explanation.decide_by(&report);
        }
        Ok(explanation)
    }
}

/// The log that `text` stands for: a file or standard input. `None` if the text is the message itself.
fn read_log(text: &str) -> Result<Option<Vec<u8>>> {
    let path = Path::new(text);
    if text == "-" || (text.is_empty() && !io::stdin().is_terminal()) {
        Ok(Some(ggufix::read_log_from(io::stdin(), Path::new("-"))?))
    } else if path.is_file() {
        let log = ggufix::read_log(path)?;
        ensure!(!log.is_empty(), "{} is empty; runtimes log to standard error, so save that with 2>", quote_path(path));
        Ok(Some(log))
    } else {
        Ok(None)
    }
}

pub fn page(out: &mut dyn Write, rule: &Rule) -> Result<Status> {
    write!(out, "{} ({})\n\n{}", paint(HEADING, rule.name()), rule.family(), rule.page())?;
    if !rule.messages().is_empty() {
        writeln!(out, "\nRuntimes say:")?;
    }
    rule.messages().iter().try_for_each(|message| writeln!(out, "  {}", message.replace('*', "…")))?;
    Ok(Status::Success)
}

fn summary(cause: &Cause) -> String {
    match cause.rule {
        Some(rule) => format!("{} [{}]", cause.summary, rule.name()),
        None => cause.summary.clone(),
    }
}

pub fn print(out: &mut dyn Write, explanation: &Explanation, model: Option<&Path>) -> Result<()> {
    let Some(answer) = &explanation.answer else {
        return Ok(writeln!(out, "no known error message found\n{}", next_step(explanation, model))?);
    };
    writeln!(out, "{} {}", paint(LABEL, format!("blame: {}.", answer.blame)), paint(HEADING, summary(answer)))?;
    answer.advice.iter().try_for_each(|advice| writeln!(out, "{advice}"))?;
    for complaint in &explanation.complaints {
        writeln!(out, "\n{} {}", paint(LABEL, "the log says:"), complaint.text)?;
        for cause in complaint.causes.iter().filter(|cause| cause.summary != answer.summary) {
            writeln!(out, "  {} {}", paint(LABEL, "it can also mean:"), summary(cause))?;
        }
    }
    if explanation.may_concern_the_file() {
        writeln!(out, "\n{}", next_step(explanation, model))?;
    }
    Ok(())
}

fn next_step(explanation: &Explanation, model: Option<&Path>) -> String {
    let model = model.or(explanation.model.as_deref()).map_or("MODEL.gguf".into(), quote_path);
    let needs_weights = |cause: &&Cause| cause.rule.is_some_and(|rule| rule.page().contains("Found with `--deep`"));
    let runtime = explanation.runtime.map(|runtime| format!(" --for {runtime}")).unwrap_or_default();
    let deep = if explanation.causes().iter().any(needs_weights) { " --deep" } else { "" };
    format!("next: ggufix check {model}{runtime}{deep}")
}
