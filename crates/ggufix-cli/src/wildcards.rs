//! Turns `*.gguf` into the names of files, which the shells of Windows leave to each program.

use std::ffi::OsString;

use clap::Command;
use glob::{MatchOptions, glob_with};

/// Replaces each pattern among the `arguments` of `program` by the files that it matches.
///
/// PowerShell removes quotes, so they cannot protect a pattern for tensors. The value of a flag is never replaced.
pub fn expand(program: &Command, arguments: Vec<OsString>) -> Vec<OsString> {
    let Some(command) = arguments.get(1).and_then(|name| program.find_subcommand(name)) else { return arguments };
    let mut expanded = Vec::new();
    let mut is_value = false;
    for argument in arguments {
        let word = argument.to_str().unwrap_or_default();
        let files = if is_value { Vec::new() } else { files_matching(word) };
        is_value = takes_value(command, word);
        if files.is_empty() {
            expanded.push(argument);
        } else {
            expanded.extend(files);
        }
    }
    expanded
}

fn takes_value(command: &Command, word: &str) -> bool {
    let is_this = |flag: &&clap::Arg| {
        flag.get_long().is_some_and(|long| word == format!("--{long}"))
            || flag.get_short().is_some_and(|short| word == format!("-{short}"))
    };
    command.get_arguments().find(is_this).is_some_and(|flag| flag.get_action().takes_values())
}

fn files_matching(word: &str) -> Vec<OsString> {
    if word.starts_with('-') || !word.contains(['*', '?']) || word.contains("://") {
        return Vec::new();
    }
    // On Windows, a bracket is a part of a name like any other.
    let pattern = word.replace('[', "[[]");
    let options = MatchOptions { case_sensitive: false, require_literal_leading_dot: true, ..MatchOptions::new() };
    let Ok(paths) = glob_with(&pattern, options) else { return Vec::new() };
    // A folder that cannot be read is passed on, so that the command reports it.
    paths.map(|path| path.unwrap_or_else(|error| error.path().into()).into()).collect()
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn models_are_found_and_the_values_of_flags_stay() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path().join("[new]");
        std::fs::create_dir(&folder).unwrap();
        let inside = |name: &str| folder.join(name).into_os_string();
        for name in ["b.GGUF", "a.gguf", "._a.gguf", "notes.txt"] {
            std::fs::write(inside(name), "").unwrap();
        }
        let (all, none) = (inside("*.gguf"), inside("c?.gguf"));
        let line = |command: &str, flag: &str, models: &[OsString]| {
            [&["ggufix".into(), command.into(), flag.into(), all.clone(), "--json".into()], models].concat()
        };
        for (command, flag) in [("show", "--tensors"), ("fix", "-o")] {
            let expanded = expand(&crate::Cli::command(), line(command, flag, &[all.clone(), none.clone()]));
            assert_eq!(expanded, line(command, flag, &[inside("a.gguf"), inside("b.GGUF"), none.clone()]));
        }
    }
}
