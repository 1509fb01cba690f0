//! The two pages of the manual that come from the rules themselves.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::shell;

const GENERATED: &str = "<!-- Written by `cargo xtask docs`. -->";

#[derive(clap::Args)]
pub struct Args {
    /// Fail if a page is out of date, and write nothing
    #[arg(long)]
    check: bool,
}

/// What `ggufix explain NAME` prints.
struct Rule {
    name: String,
    family: String,
    page: String,
    messages: Vec<String>,
}

/// An entry of `data/causes`.
#[derive(Deserialize)]
struct OtherCause {
    summary: String,
    advice: String,
    messages: BTreeMap<String, Vec<String>>,
}

pub fn run(args: &Args) -> Result<()> {
    let rules = rules()?;
    for (name, text) in [("docs/rules.md", rules_page(&rules)?), ("docs/errors.md", errors_page(&rules)?)] {
        let path = shell::root().join(name);
        if args.check {
            ensure!(std::fs::read_to_string(path)? == text, "{name} is out of date; run cargo xtask docs");
        } else {
            std::fs::write(path, text)?;
        }
    }
    Ok(())
}

fn rules() -> Result<Vec<Rule>> {
    let ggufix = shell::ggufix()?;
    let explain = |args: &[&str]| shell::output(Command::new(&ggufix).arg("explain").args(args));
    let rule = |name: &str| {
        let text = explain(&[name])?;
        let (title, text) = text.split_once("\n\n").context("a page has no title")?;
        let (page, messages) = text.split_once("\nRuntimes say:\n").unwrap_or((text, ""));
        let family = title[name.len()..].trim_matches([' ', '(', ')']).into();
        let messages = messages.lines().map(|line| line.trim().into()).collect();
        Ok(Rule { name: name.into(), family, page: page.into(), messages })
    };
    explain(&[])?.lines().filter_map(|line| line.split(' ').next()).map(rule).collect()
}

fn link(rule: &Rule, page: &str) -> String {
    format!("[{0}]({page}#{0})", rule.name)
}

fn rules_page(rules: &[Rule]) -> Result<String> {
    let mut families: BTreeMap<&str, Vec<&Rule>> = BTreeMap::new();
    rules.iter().for_each(|rule| families.entry(&rule.family).or_default().push(rule));
    let mut page = format!(
        "{GENERATED}\n# Rules\n\n`ggufix explain RULE` prints the same text.\n\n| Family | Rules |\n|---|---|\n"
    );
    for (family, rules) in &families {
        writeln!(page, "| {family} | {} |", rules.iter().map(|rule| link(rule, "")).collect::<Vec<_>>().join(", "))?;
    }
    for (family, rules) in &families {
        writeln!(page, "\n## Family: {family}")?;
        rules.iter().try_for_each(|rule| write!(page, "\n### {}\n\n{}", rule.name, rule.page))?;
    }
    Ok(page)
}

fn errors_page(rules: &[Rule]) -> Result<String> {
    let mut others: Vec<OtherCause> = Vec::new();
    for blame in ["runtime", "memory", "usage", "machine", "file", "unknown"] {
        let text = std::fs::read_to_string(shell::root().join(format!("crates/ggufix/data/causes/{blame}.toml")))?;
        others.extend(toml::from_str::<BTreeMap<String, Vec<_>>>(&text)?.remove("cause").context("no cause")?);
    }
    let of_rules =
        rules.iter().flat_map(|rule| rule.messages.iter().map(|text| (text.clone(), link(rule, "rules.md"))));
    let anchor = |summary: &str| summary.replace([',', '.', ';', ':', '\''], "").replace(' ', "-").to_lowercase();
    let of_others = others.iter().flat_map(|other| {
        let link = format!("[{}](#{})", other.summary.trim_end_matches('.'), anchor(&other.summary));
        other
            .messages
            .values()
            .flatten()
            .map(move |text| (text.trim_start_matches('^').replace('*', "…"), link.clone()))
    });
    let mut causes: BTreeMap<(String, String), Vec<String>> = BTreeMap::new();
    of_rules
        .chain(of_others)
        .for_each(|(text, link)| causes.entry((text.to_lowercase(), text)).or_default().push(link));

    let mut page = format!(
        "{GENERATED}\n# From an error message to its cure\n\n\
        Most messages have several causes. `ggufix check MODEL` tells which one it is, and prints the command that \
        repairs it.\n`ggufix explain 'MESSAGE'` looks a message up, and `ggufix explain LOG` [a whole log](logs.md).\n\n\
        | The runtime says | Causes and cures |\n|---|---|\n"
    );
    for ((_, text), links) in causes {
        writeln!(page, "| `` {} `` | {} |", text.replace('|', "\\|"), links.join(", "))?;
    }
    writeln!(page, "\n## Causes that no rule finds")?;
    for other in others {
        writeln!(page, "\n### {}\n\n{}", other.summary.trim_end_matches('.'), other.advice)?;
    }
    Ok(page)
}
