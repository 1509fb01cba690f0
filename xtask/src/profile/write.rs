//! The text of a profile, in which a section states only how it differs from an earlier one.

use std::collections::{HashMap, HashSet};

use super::guide::term_lines;

const WIDTH: usize = 120;
/// The section with the statements that most architectures share.
const COMMON: &str = "common";

pub type List = (&'static str, Vec<String>);

pub fn profile(lists: &[List], sections: &[(String, Vec<String>)]) -> String {
    let notice = "# Measured by `cargo xtask profile`; docs/profiles.md explains it. Do not edit.";
    let terms: String = term_lines().map(|line| format!("{line}\n")).collect();
    format!("{notice}\nformat: 1\n{}\n{terms}{}", self::lists(lists), self::sections(sections))
}

pub fn lists(lists: &[List]) -> String {
    let mut text = String::new();
    for (name, words) in lists {
        let mut line = format!("{name}:");
        for word in words {
            if line.len() + word.len() >= WIDTH {
                text += &(std::mem::replace(&mut line, format!("{name}:")) + "\n");
            }
            line += &format!(" {word}");
        }
        text += &(line + "\n");
    }
    text
}

pub fn sections(sections: &[(String, Vec<String>)]) -> String {
    let mut text = String::new();
    let mut counts: HashMap<&String, usize> = HashMap::new();
    let all = || sections.iter().flat_map(|(_, statements)| statements);
    all().for_each(|statement| *counts.entry(statement).or_default() += 1);
    let common = all().filter(|statement| counts.remove(statement).is_some_and(|count| 2 * count > sections.len()));
    let sections: Vec<_> =
        [(COMMON.to_owned(), common.cloned().collect())].into_iter().chain(sections.iter().cloned()).collect();
    for (at, (name, statements)) in sections.iter().enumerate() {
        let relatives = sections[..at]
            .iter()
            .map(|(other, theirs)| (format!("{name} like {other}"), difference(statements, theirs)));
        let forms = [(name.clone(), statements.clone())].into_iter().chain(relatives);
        let (title, lines) = forms.min_by_key(|(_, lines)| lines.len()).unwrap_or_default();
        text += &format!("\n[{title}]\n");
        text.extend(lines.into_iter().map(|line| line + "\n"));
    }
    text
}

/// A profile of one architecture.
pub fn alone(name: &str, statements: &[String]) -> String {
    profile(&[("architectures", vec![name.to_owned()])], &[(name.to_owned(), statements.to_vec())])
}

fn difference(ours: &[String], theirs: &[String]) -> Vec<String> {
    fn subject(statement: &str) -> &str {
        statement.split(';').next().unwrap_or_default()
    }
    let (subjects, inherited): (HashSet<_>, HashSet<_>) =
        (ours.iter().map(|line| subject(line)).collect(), theirs.iter().collect());
    let removed =
        theirs.iter().map(|line| subject(line)).filter(|old| !subjects.contains(old)).map(|old| format!("no {old}"));
    ours.iter().filter(|line| !inherited.contains(line)).cloned().chain(removed).collect()
}
