//! Recipes: edits in a TOML file, with what the model must hold for them to be right.

mod expect;
mod read;
mod table;
mod write;

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use ggufix_format::Text;

use self::expect::Expectation;
use super::{Edit, Refusal, Select, keys, tensors};
use crate::words::quote_path;
use crate::{Error, Model, Result};

/// The version that is written, and the newest that is read.
const VERSION: i64 = 1;

/// A list of edits that can be stored and shared. `docs/editing.md` describes the file.
#[derive(Clone, Debug)]
pub struct Recipe {
    /// The recipe's own file, then those that it takes values from.
    paths: Vec<PathBuf>,
    /// Each with its line.
    expectations: Vec<(usize, Expectation)>,
    steps: Vec<Step>,
}

#[derive(Clone, Debug)]
struct Step {
    line: usize,
    edit: Edit,
    /// Whatever it names may be absent.
    optional: bool,
}

impl Recipe {
    /// Reads a recipe. A mistake in it is reported with its line.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        read::recipe(path.as_ref(), &super::read_text(path.as_ref())?)
    }

    /// The files that were read, which no output should replace.
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// Makes all its edits or, if the model is not as expected or one of them fails, none.
    pub fn apply(&self, model: &mut Model) -> Result<()> {
        let at = |line: usize, why: String| Error::Edit(format!("{}, line {line}: {why}", quote_path(&self.paths[0])));
        for (line, expectation) in &self.expectations {
            expectation.check(model).map_err(|why| at(*line, format!("the model is not as expected: {why}")))?;
        }
        let mut edited = model.clone();
        for Step { line, edit, optional } in &self.steps {
            let made = match absent_name(&edited, edit) {
                _ if *optional => edited.apply_if_matching(edit).map(drop),
                Some(refusal) => Err(refusal.into()),
                None => edited.apply(edit),
            };
            made.map_err(|why| at(*line, why.to_string()))?;
        }
        *model = edited;
        Ok(())
    }
}

/// An edit is content if one of the names that it lists is there. In a recipe, any other is likely a typing mistake.
fn absent_name(model: &Model, edit: &Edit) -> Option<Refusal> {
    let absent_key = |names: &mut dyn Iterator<Item = &Text>| {
        let present: HashSet<&Text> = model.keys.iter().map(|key| &key.name).collect();
        names.filter(|name| !present.contains(name)).map(|name| keys::no_match(model, &Select::names([name]))).next()
    };
    let absent_tensor = |names: &mut dyn Iterator<Item = &Text>| {
        let absent = names.filter(|name| model.tensor(name).is_none());
        absent.map(|name| tensors::no_match(model, &Select::names([name]))).next()
    };
    match edit {
        Edit::RenameKeys(table) => absent_key(&mut table.keys()),
        Edit::RemoveKeys(select) => absent_key(&mut select.names.iter().flatten()),
        Edit::RenameTensors(table) => absent_tensor(&mut table.keys()),
        Edit::DropTensors(tensors) | Edit::Cast { tensors, .. } | Edit::Relabel { tensors, .. } => {
            absent_tensor(&mut tensors.names.iter().flatten())
        }
        Edit::CopyKeys(select) => absent_name(model.source.as_ref()?, &Edit::RemoveKeys(select.clone())),
        Edit::Graft(select) => absent_name(model.source.as_ref()?, &Edit::DropTensors(select.clone())),
        _ => None,
    }
}
