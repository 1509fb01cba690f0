//! Dialects: each is a file in `data/dialects` with the edits that translate it into llama.cpp's names.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::{Edit, Model, Result};

const FILES: &[&str] = &[include_str!("../data/dialects/dflash-draft.toml")];

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Dialect {
    pub(crate) name: String,
    /// Completes "the file is ...".
    pub(crate) description: String,
    /// The values of `general.architecture` that the dialect's files may have.
    architectures: Vec<String>,
    /// The translated keys without which llama.cpp refuses the file.
    pub(crate) required_keys: Vec<String>,
    /// Those that match nothing are passed over, so a file may be translated in part already.
    edit: Vec<Edit>,
}

fn all() -> &'static [Dialect] {
    static ALL: LazyLock<Vec<Dialect>> =
        LazyLock::new(|| FILES.iter().filter_map(|text| toml::from_str(text).ok()).collect());
    &ALL
}

/// The dialects that `model` may be in.
pub(crate) fn candidates(model: &Model) -> impl Iterator<Item = &'static Dialect> {
    all().iter().filter(|dialect| dialect.architectures.iter().any(|name| model.architecture() == Some(name)))
}

impl Dialect {
    /// The translated model, and the edits that changed anything.
    pub(crate) fn translate(&self, model: &Model) -> Result<(Model, Vec<Edit>)> {
        let (mut translated, mut used) = (model.clone(), Vec::new());
        translated.changes.clear();
        for edit in &self.edit {
            if translated.apply_if_matching(edit)? {
                used.push(edit.clone());
            }
        }
        Ok((translated, used))
    }
}

#[test]
fn every_dialect_parses() {
    for text in FILES {
        assert!(!toml::from_str::<Dialect>(text).unwrap().edit.is_empty());
    }
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/data/dialects")).unwrap();
    assert_eq!(folder.count(), FILES.len(), "a file in data/dialects is not listed in FILES");
}
