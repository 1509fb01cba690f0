//! Saves a repair as a recipe.

use std::path::Path;

use serde::Serialize;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, Value};

use super::{VERSION, expect, read};
use crate::data::Data;
use crate::{Editor, Error, Fix, Model, Result, WriteOptions, write};

/// A table or list that is longer than this on one line gets a line for each entry.
const MAX_LINE_BYTES: usize = 100;

impl Fix {
    /// Writes the repairs as a [`Recipe`](crate::Recipe) that expects what they depend on in `model`, the original.
    ///
    /// The recipe is read back and tried first: it must give what the repairs give.
    pub fn save_recipe(&self, model: &Model, out: impl AsRef<Path>, options: &WriteOptions) -> Result<()> {
        let (Some(plan), Some(_)) = (&self.plan, self.edits().next()) else {
            return Err(Error::Usage("there is no repair to save as a recipe".into()));
        };
        let mut edited = Editor::new(model.clone());
        let steps = self.steps(&mut edited)?;
        let mut expected = Table::new();
        for expectation in expect::of_repair(model, &edited.model) {
            insert_variant(&mut expected, &expectation)?;
        }
        let rules: Vec<&str> = self.repaired.iter().map(|finding| finding.rule).collect();

        let mut document = DocumentMut::new();
        document.insert("version", VERSION.into());
        document.insert("description", format!("Repairs {}", rules.join(", ")).into());
        document.insert("expect", expected.into());
        document.insert("edit", steps.into());
        let text = document.to_string();

        let mut again = Editor::new(model.clone());
        read::recipe(out.as_ref(), &text)?.apply(&mut again)?;
        if again.model.keys != edited.model.keys || again.changes != edited.changes {
            return Err(cannot_save("it would not read back the same"));
        }
        write::save(Data::new(text.into_bytes()), out.as_ref(), &plan.inputs, options)
    }

    /// An `[[edit]]` table for each edit, with a comment above each repair. The edits are also made in `editor`.
    fn steps(&self, editor: &mut Editor) -> Result<ArrayOfTables> {
        let mut steps = ArrayOfTables::new();
        let mut sequence = editor.sequence();
        for finding in &self.repaired {
            let Some(repair) = &finding.repair else { continue };
            for (index, edit) in repair.edits.iter().enumerate() {
                let mut step = Table::new();
                insert_variant(&mut step, edit)?;
                // A repair may list a name that this model lacks, which a recipe allows only if it says so.
                if sequence.apply_strictly(edit).is_err() {
                    sequence.apply(edit)?;
                    step.insert("optional", true.into());
                }
                if index == 0 {
                    let summary = repair.summary.replace(char::is_control, " ");
                    step.decor_mut().set_prefix(format!("\n# {}, {}: {summary}\n", finding.rule, repair.kind));
                }
                steps.push(step);
            }
        }
        Ok(steps)
    }
}

fn cannot_save(why: impl std::fmt::Display) -> Error {
    Error::Edit(format!("this repair cannot be saved as a recipe: {why}"))
}

/// Adds a variant of an enum to `table`, under the name of the variant.
fn insert_variant(table: &mut Table, variant: &impl Serialize) -> Result<()> {
    // toml spells every kind of variant as the reader expects it. toml_edit lays the text out.
    match toml::Value::try_from(variant).map_err(cannot_save)? {
        toml::Value::Table(entries) => {
            for (name, fields) in entries {
                let value = fields.serialize(toml_edit::ser::ValueSerializer::new()).map_err(cannot_save)?;
                table.insert(&name, laid_out(value));
            }
        }
        name => {
            table.insert(name.as_str().unwrap_or_default(), toml_edit::InlineTable::new().into());
        }
    }
    Ok(())
}

/// `value` on one line if it is short, and otherwise with a line for each of its entries.
fn laid_out(value: Value) -> Item {
    if value.to_string().len() <= MAX_LINE_BYTES {
        return value.into();
    }
    match value {
        Value::InlineTable(entries) => {
            let mut table = Table::new();
            for (name, value) in entries {
                table.insert(&name, laid_out(value));
            }
            table.into()
        }
        Value::Array(mut items) => {
            for item in items.iter_mut() {
                item.decor_mut().set_prefix("\n    ");
            }
            items.set_trailing_comma(true);
            items.set_trailing("\n");
            items.into()
        }
        other => other.into(),
    }
}
