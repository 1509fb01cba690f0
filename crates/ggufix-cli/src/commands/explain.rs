use std::io::{self, IsTerminal, Read, Write};

use anyhow::{Result, ensure};
use ggufix::words::quote_path;
use ggufix::{Explanation, Rule};

use crate::Status;
use crate::render::style::{HEADING, LABEL, paint};

const LONGEST_LOG: u64 = 64 << 20;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ggufix explain duplicate-tensor
  ggufix explain 'wrong number of tensors; expected 150, got 149'
  llama-cli -m model.gguf 2>&1 | ggufix explain

Without any input, the rules are listed. Exit code 1: no message was recognised.")]
pub struct Args {
    /// The name in a finding's brackets, or a runtime's error; - or nothing reads a log from standard input
    #[arg(value_name = "RULE | MESSAGE")]
    words: Vec<String>,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let text = self.words.join(" ");
        if let Ok(rule) = Rule::named(&text) {
            return page(out, rule);
        }
        let reads_log = text == "-" || (text.is_empty() && !io::stdin().is_terminal());
        let log = if reads_log { read_log()? } else { text.clone().into_bytes() };
        if log.is_empty() {
            Rule::all().try_for_each(|rule| writeln!(out, "{:28} {}", rule.name(), rule.summary()))?;
            return Ok(Status::Success);
        }
        let explanation = ggufix::explain(log);
        // One unknown word is a mistyped rule.
        if explanation.complaints.is_empty() && !reads_log && !text.contains(char::is_whitespace) {
            Rule::named(&text)?;
        }
        causes(out, &explanation)
    }
}

fn read_log() -> Result<Vec<u8>> {
    let mut log = Vec::new();
    io::stdin().take(LONGEST_LOG + 1).read_to_end(&mut log)?;
    ensure!(log.len() as u64 <= LONGEST_LOG, "the log is over 64 MiB; pass only the run that failed");
    Ok(log)
}

fn page(out: &mut dyn Write, rule: &Rule) -> Result<Status> {
    write!(out, "{} ({})\n\n{}", paint(HEADING, rule.name()), rule.family(), rule.page())?;
    if !rule.messages().is_empty() {
        writeln!(out, "\nRuntimes say:")?;
    }
    rule.messages().iter().try_for_each(|message| writeln!(out, "  {}", message.replace('*', "…")))?;
    Ok(Status::Success)
}

fn causes(out: &mut dyn Write, explanation: &Explanation) -> Result<Status> {
    for complaint in &explanation.complaints {
        writeln!(out, "{}", paint(HEADING, &complaint.text))?;
        writeln!(out, "  {}", paint(LABEL, if complaint.causes.len() == 1 { "cause" } else { "possible causes" }))?;
        for cause in &complaint.causes {
            let rule = cause.rule.map(|rule| format!(" [{}]", rule.name())).unwrap_or_default();
            writeln!(out, "  - {}{rule}", cause.summary)?;
            cause.advice.iter().try_for_each(|advice| writeln!(out, "    {advice}"))?;
        }
        writeln!(out)?;
    }
    if explanation.complaints.is_empty() {
        writeln!(out, "no known error message found")?;
    }
    let model = explanation.model.as_deref().map_or("MODEL.gguf".into(), quote_path);
    let mut rules =
        explanation.complaints.iter().flat_map(|complaint| &complaint.causes).filter_map(|cause| cause.rule);
    let deep = if rules.any(|rule| rule.page().contains("Found with `--deep`")) { " --deep" } else { "" };
    writeln!(out, "next: ggufix check {model}{deep}")?;
    Ok(if explanation.complaints.is_empty() { Status::Found } else { Status::Success })
}
