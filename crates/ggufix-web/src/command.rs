//! The command that does what the page does.

use std::path::{Path, PathBuf};

use ggufix::format::Escaped;
use ggufix::words::{quote, quote_path};
use serde_json::{Value as Json, json};

use crate::Result;
use crate::inputs::Inputs;
use crate::request::Judging;

/// A command for a POSIX shell, and the text files that it reads.
pub struct Command {
    line: String,
    files: Vec<Json>,
}

impl Command {
    pub fn new(name: &str, model: &Path) -> Self {
        Self { line: format!("ggufix {name} {}", quote_path(model)), files: Vec::new() }
    }

    /// `check` or `fix`, with the flags that they share.
    pub fn judging(name: &str, inputs: &mut Inputs, judging: &Judging) -> Result<Self> {
        let mut command = Self::new(name, &judging.model.path);
        if let Some(runtime) = &judging.runtime {
            command.option("--for", runtime);
        }
        if let Some(source) = &judging.source {
            let path = inputs.source_path(source)?;
            let is_unknown_folder = path.as_os_str().is_empty();
            command.path("--source", &if is_unknown_folder { PathBuf::from("ORIGINAL_FOLDER") } else { path });
        }
        if let Some(base) = inputs.base_of(&judging.model)? {
            command.path("--base", &base.path);
        }
        if judging.deep {
            command.flag("--deep");
        }
        Ok(command)
    }

    pub fn argument(&mut self, path: &Path) {
        self.line += &format!(" {}", quote_path(path));
    }

    pub fn flag(&mut self, flag: &str) {
        self.line += &format!(" {flag}");
    }

    pub fn option(&mut self, flag: &str, value: &str) {
        self.line += &format!(" {flag} {}", quote(value));
    }

    pub fn path(&mut self, flag: &str, path: &Path) {
        self.line += &format!(" {flag} {}", quote_path(path));
    }

    pub fn add_file(&mut self, name: &str, text: &str) {
        self.files.push(json!({ "name": name, "text": text }));
    }

    pub fn to_json(&self) -> Json {
        json!({ "line": self.line, "files": self.files })
    }
}

/// Whether `text` is the same after it has been made safe to print.
pub fn is_plain(text: &str) -> bool {
    Escaped(text.as_bytes()).to_string() == text
}
