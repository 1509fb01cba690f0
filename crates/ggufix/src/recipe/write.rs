//! Saves a repair as a recipe.

use std::path::Path;

use serde::Serialize;
use toml::{Table, Value};

use super::{VERSION, expect, read};
use crate::data::Data;
use crate::{Editor, Error, Fix, Model, Result, WriteOptions, write};

/// An edit up to this long is written on one line.
const LONGEST_LINE: usize = 120;

impl Fix {
    /// Writes the repairs as a [`Recipe`](crate::Recipe) that expects what they rest on in `model`, the original.
    ///
    /// The recipe is read back and tried first: it must give what the repairs give.
    pub fn save_recipe(&self, model: &Model, out: impl AsRef<Path>, options: &WriteOptions) -> Result<()> {
        let plan = self.plan.as_ref().filter(|_| self.edits().next().is_some());
        let plan = plan.ok_or_else(|| Error::Usage("there is no repair to save as a recipe".into()))?;
        let rules: Vec<&str> = self.repaired.iter().map(|finding| finding.rule).collect();
        let (mut edited, mut steps) = (Editor::new(model.clone()), String::new());
        for finding in &self.repaired {
            let Some(repair) = &finding.repair else { continue };
            steps += &format!("\n# {}, {}: {}", finding.rule, repair.kind, repair.summary.replace('\n', " "));
            for edit in &repair.edits {
                steps += &step(entry(edit)?, edited.ensure_names_exist(edit).is_err())?;
                edited.apply(edit)?;
            }
        }
        let mut expected = Table::new();
        for expectation in expect::of_repair(model, &edited.model) {
            expected.extend(entry(&expectation)?);
        }
        let mut text = format!("version = {VERSION}\ndescription = \"Repairs {}\"\n", rules.join(", "));
        text += &expectations(expected);
        text += &steps;

        let recipe = read::recipe(out.as_ref(), &text)?;
        let mut again = Editor::new(model.clone());
        recipe.apply(&mut again)?;
        if again.model.keys != edited.model.keys || again.changes != edited.changes {
            return Err(unwritable("it would not read back the same"));
        }
        write::save(Data::new(text.into_bytes()), out.as_ref(), &plan.inputs, options)
    }
}

fn unwritable(why: impl std::fmt::Display) -> Error {
    Error::Edit(format!("this repair cannot be saved as a recipe: {why}"))
}

/// A variant of an enum as a table of one entry.
fn entry(variant: &impl Serialize) -> Result<Table> {
    match Value::try_from(variant).map_err(unwritable)? {
        Value::Table(table) => Ok(table),
        name => Ok(Table::from_iter([(name.as_str().unwrap_or_default().into(), Table::new().into())])),
    }
}

fn step(mut edit: Table, optional: bool) -> Result<String> {
    edit.extend(optional.then(|| ("optional".into(), true.into())));
    let lines: String = edit.iter().map(|(name, value)| format!("{name} = {value}\n")).collect();
    if lines.len() <= LONGEST_LINE {
        return Ok(format!("\n[[edit]]\n{lines}"));
    }
    let block = toml::to_string_pretty(&Table::from_iter([("edit".into(), vec![edit].into())])).map_err(unwritable)?;
    Ok(format!("\n{}", block.replace("[[edit]]\n\n[edit.", "[[edit]]\n[edit.")))
}

/// One line for each key or tensor.
fn expectations(expected: Table) -> String {
    let (mut lists, mut tables) = (String::from("\n[expect]\n"), String::new());
    for (kind, value) in expected {
        match value {
            Value::Table(table) => {
                tables += &format!("\n[expect.{kind}]\n");
                tables.extend(table.into_iter().map(|(name, value)| format!("{} = {value}\n", Value::from(name))));
            }
            Value::Array(items) => {
                lists +=
                    &format!("{kind} = [\n{}]\n", String::from_iter(items.iter().map(|item| format!("    {item},\n"))));
            }
            other => lists += &format!("{kind} = {other}\n"),
        }
    }
    lists + &tables
}
