//! A table of old and new tensor names, which is a recipe of one edit.

use std::collections::BTreeMap;
use std::path::Path;

use ggufix_format::Text;

use super::expect::Expectation;
use super::{Recipe, Step};
use crate::edit::{Edit, Select};
use crate::store::read_text;
use crate::{Error, Result};

impl Recipe {
    /// Reads a file with a tensor's old and new name on each line, as a recipe that renames them all at once.
    ///
    /// The names are separated by white space, `,`, `;`, `=` or `->`, and may be quoted. `#` begins a comment.
    pub fn from_rename_table(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut table: BTreeMap<Text, Text> = BTreeMap::new();
        let mut expectations = Vec::new();
        for (line, text) in (1..).zip(read_text(path)?.split(['\n', '\r'])) {
            let mistake = |why: String| Err(Error::input(path, format!("line {line}: {why}")));
            let text = text.split('#').next().unwrap_or_default().replace("->", " ");
            let words = text.split(|c: char| c.is_whitespace() || ",;=\"'".contains(c)).filter(|word| !word.is_empty());
            match &words.map(Text::from).collect::<Vec<_>>()[..] {
                [] => {}
                [old, new] if table.get(old).is_some_and(|other| other != new) => {
                    return mistake(format!("{old} has another new name on an earlier line"));
                }
                [old, new] => {
                    table.insert(old.clone(), new.clone());
                    expectations.push((line, Expectation::Tensors(vec![Select::names([old])])));
                }
                _ => return mistake("expected two names, the old and the new".into()),
            }
        }
        let &(line, _) = expectations.first().ok_or_else(|| Error::input(path, "it has no names"))?;
        let steps = vec![Step { line, edit: Edit::RenameTensors(table), optional: false }];
        Ok(Self { paths: vec![path.into()], expectations, steps })
    }
}
