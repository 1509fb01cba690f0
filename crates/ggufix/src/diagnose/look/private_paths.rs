//! Takes the folders out of a text that is going to be published. They tell the names of people and projects.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ggufix_format::Escaped;
use regex::Regex;

use crate::words::quote_path;

/// Stands for a folder.
const HIDDEN: &str = "…";

/// The folders of a path that starts at the root, in the home folder, on a drive or on a server. A folder's name may
/// have single spaces in it.
static FOLDERS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let start = r"(?:~?/|[A-Za-z]:[/\\]+|\\\\+|[a-z]+://)";
    let folder = r#"[^\s/\\"<>|,;]+(?: [^\s/\\"<>|,;:~]+){0,2}[/\\]+"#;
    Regex::new(&format!(r#"(^|[\s"'`(=]){start}(?:{folder})+"#)).ok()
});

/// Hides the folders of some known files and folders, and of anything else that looks like a full path.
pub(super) struct PathHider {
    /// Each text with what takes its place, the longest first.
    replacements: Vec<(String, String)>,
}

impl PathHider {
    pub(super) fn new(files: &[PathBuf], folders: &[PathBuf]) -> Self {
        let mut replacements = Vec::new();
        for file in files {
            // A path that is quoted for the shell may look quite different.
            replacements.push((quote_path(file), quote_path(&file_name(file))));
        }
        for folder in files.iter().filter_map(|file| file.parent()).chain(folders.iter().map(PathBuf::as_path)) {
            let text = Escaped(folder.as_os_str().as_encoded_bytes()).to_string();
            let text = text.trim_end_matches(['/', '\\']);
            if text.is_empty() {
                continue;
            }
            replacements.push((format!("{text}/"), String::new()));
            replacements.push((format!("{text}\\"), String::new()));
            // A single name, such as `original`, may also be a word of a message.
            if text.contains(['/', '\\']) {
                replacements.push((quote_path(folder), HIDDEN.into()));
                replacements.push((text.into(), HIDDEN.into()));
            }
        }
        replacements.sort_by(|a, b| b.0.len().cmp(&a.0.len()).then_with(|| a.cmp(b)));
        replacements.dedup();
        Self { replacements }
    }

    pub(super) fn hide_in(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (private, public) in &self.replacements {
            text = replace_at_word_start(&text, private, public);
        }
        match &*FOLDERS {
            Some(folders) => folders.replace_all(&text, "$1").into_owned(),
            None => text,
        }
    }
}

/// The last name of a path or of an address.
pub(super) fn file_name(path: &Path) -> PathBuf {
    ggufix_hub::local_name(path).unwrap_or_else(|| path.file_name().unwrap_or_default().into())
}

fn replace_at_word_start(text: &str, old: &str, new: &str) -> String {
    let mut result = String::new();
    let mut copied = 0;
    for (position, _) in text.match_indices(old) {
        let before = text[..position].chars().next_back();
        if before.is_none_or(|before| before.is_whitespace() || "\"'`(=".contains(before)) {
            result += &text[copied..position];
            result += new;
            copied = position + old.len();
        }
    }
    result + &text[copied..]
}

#[test]
fn folders_are_hidden_and_other_text_stays() {
    let hider = PathHider::new(&["ann's work/a/m.gguf".into(), "a/n.gguf".into()], &["../secret/original".into()]);
    for (text, shown) in [
        ("it lacks \"ann's work/a/m.gguf\" and \"ann's work/a/m-2.gguf\"", "it lacks m.gguf and \"m-2.gguf\""),
        ("../secret/original has no a/x.json, for llama/x", "… has no x.json, for llama/x"),
        ("named /home/ann/models/tiny or ~/models/tiny", "named tiny or tiny"),
        (r#"is "C:\\Users\\Ann Lee\\tiny" and D:\ann\tiny"#, r#"is "tiny" and tiny"#),
        ("at https://host.example/ann/m.gguf", "at m.gguf"),
        ("eos \"</s>\", 1/2, // and owner/name", "eos \"</s>\", 1/2, // and owner/name"),
    ] {
        assert_eq!(hider.hide_in(text), shown);
    }
}
