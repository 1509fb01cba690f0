//! Recipes: edits in a TOML file, with what the model must be like for them to be right.

mod expect;
mod read;
mod table;
mod write;

use std::path::{Path, PathBuf};

use self::expect::Expectation;
use crate::store::read_text;
use crate::words::quote_path;
use crate::{Edit, Editor, Error, Result};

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
        read::recipe(path.as_ref(), &read_text(path.as_ref())?)
    }

    /// The files that were read, which no output should replace.
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// Makes all its edits or, if the model is not as expected or one of them fails, none.
    pub fn apply(&self, editor: &mut Editor) -> Result<()> {
        let mistake =
            |line: usize, why: String| Error::Edit(format!("{}, line {line}: {why}", quote_path(&self.paths[0])));
        let keys = expect::keys_by_name(&editor.model);
        for (line, expectation) in &self.expectations {
            if let Err(why) = expectation.check(&editor.model, &keys) {
                return Err(mistake(*line, format!("the model is not as expected: {why}")));
            }
        }
        let mut edited = editor.clone();
        let mut sequence = edited.sequence();
        for Step { line, edit, optional } in &self.steps {
            // In a recipe, a name that is absent is probably a typing mistake.
            let made = if *optional { sequence.apply_if_matching(edit) } else { sequence.apply_strictly(edit) };
            made.map_err(|why| mistake(*line, why.to_string()))?;
        }
        drop(sequence);
        *editor = edited;
        Ok(())
    }
}
