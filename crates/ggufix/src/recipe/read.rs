//! Reads a recipe entry by entry, so that each keeps its line and its place in the order.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use ggufix_format::{Escaped, ValueType};
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue, ValueDeserializer};

use super::{Recipe, Step, VERSION};
use crate::edit::{Edit, Literal};
use crate::words::{quote, quote_path, suggestion};
use crate::{Error, Result};

type Entry<'i> = (Spanned<DeString<'i>>, Spanned<DeValue<'i>>);

/// In these tables each entry is an edit or an expectation by itself, with its own line.
const ONE_BY_ONE: &[&str] = &["set", "set-from-file", "keys", "key-digests"];
/// In these tables all entries take effect at once, so that two names may swap.
const AT_ONCE: &[&str] = &["rename-keys", "rename-tensors"];

struct Reader<'a> {
    path: &'a Path,
    /// Where each line ends.
    newlines: Vec<usize>,
    recipe: Recipe,
}

pub(super) fn recipe(path: &Path, text: &str) -> Result<Recipe> {
    let recipe = Recipe { paths: vec![path.into()], expectations: Vec::new(), steps: Vec::new() };
    let mut reader = Reader { path, newlines: text.match_indices('\n').map(|(at, _)| at).collect(), recipe };
    let mut document = DeTable::parse(text).map_err(|error| reader.toml_mistake(&error, 0))?.into_inner();
    reader.version(document.remove("version"))?;
    for (name, value) in in_order(document) {
        match &**name.get_ref() {
            "description" => {
                reader.parse::<String>(value)?;
            }
            "expect" => reader.expectations(value)?,
            "edit" => match value.get_ref() {
                DeValue::Array(edits) => {
                    for edit in edits.iter() {
                        reader.steps(edit.clone())?;
                    }
                }
                _ => reader.steps(value)?,
            },
            other => {
                let why = format!(
                    "{} does not belong here: a recipe has version, description, [expect] and [[edit]]",
                    quote(other)
                );
                return Err(reader.mistake(name.span().start, &why));
            }
        }
    }
    if reader.recipe.steps.is_empty() {
        return Err(Error::input(path, "it has no [[edit]]"));
    }
    Ok(reader.recipe)
}

/// The entries of `table` in the order of the file.
fn in_order(table: DeTable) -> Vec<Entry> {
    let mut entries: Vec<Entry> = table.into_iter().collect();
    entries.sort_by_key(|(name, _)| name.span().start);
    entries
}

/// A table of these entries, which stands where `name` does.
fn table_at<'i>(name: &Spanned<DeString>, entries: impl IntoIterator<Item = Entry<'i>>) -> Spanned<DeValue<'i>> {
    Spanned::new(name.span(), DeValue::Table(entries.into_iter().collect()))
}

/// To TOML, an unquoted `general.name` is a table `general` with a key `name`. Here it is one name.
fn join_dotted<'i>((name, value): Entry<'i>, joined: &mut Vec<Entry<'i>>) {
    let states_type = |table: &DeTable| {
        table.len() == 1
            && table.keys().all(|key| ValueType::from_name(key.get_ref()).is_some() || key.get_ref() == "bytes")
    };
    match value.get_ref() {
        DeValue::Table(table) if !table.is_empty() && !states_type(table) => {
            for (inner, value) in table.clone() {
                let whole = format!("{}.{}", name.get_ref(), inner.get_ref());
                join_dotted((Spanned::new(inner.span(), whole.into()), value), joined);
            }
        }
        _ => joined.push((name, value)),
    }
}

impl Reader<'_> {
    fn line(&self, at: usize) -> usize {
        self.newlines.partition_point(|&newline| newline < at) + 1
    }

    fn mistake(&self, at: usize, why: &str) -> Error {
        Error::input(self.path, format!("line {}: {}", self.line(at), Escaped(why.as_bytes())))
    }

    fn toml_mistake(&self, error: &toml::de::Error, fallback_position: usize) -> Error {
        let at = error.span().map_or(fallback_position, |span| span.start);
        // serde lists every name that it knows, each between backticks, after the one that it met.
        let names: Vec<&str> = error.message().split('`').skip(1).step_by(2).collect();
        match &names[..] {
            [met, known @ ..] if error.message().starts_with("unknown variant") => {
                self.mistake(at, &format!("{} is not known here{}", quote(met), suggestion(met, known)))
            }
            _ => self.mistake(at, error.message().trim_end()),
        }
    }

    fn parse<T: DeserializeOwned>(&self, value: Spanned<DeValue>) -> Result<T> {
        let at = value.span().start;
        T::deserialize(ValueDeserializer::from(value)).map_err(|error| self.toml_mistake(&error, at))
    }

    fn table<'i>(&self, value: Spanned<DeValue<'i>>) -> Result<DeTable<'i>> {
        let at = value.span().start;
        match value.into_inner() {
            DeValue::Table(table) => Ok(table),
            other => Err(self.mistake(at, &format!("expected a table, found {}", other.type_str()))),
        }
    }

    fn version(&self, value: Option<Spanned<DeValue>>) -> Result<()> {
        let Some(value) = value else {
            return Err(self.mistake(0, &format!("a recipe begins with: version = {VERSION}")));
        };
        let at = value.span().start;
        let version: i64 = self.parse(value)?;
        if version != VERSION {
            return Err(self.mistake(at, &format!("version {version} is not known; a newer ggufix may read it")));
        }
        Ok(())
    }

    /// The entries of `table`, each with its position. A table of keys becomes one entry for each key.
    fn entries<'i>(&self, table: DeTable<'i>) -> Result<Vec<(usize, Entry<'i>)>> {
        let mut entries = Vec::new();
        for (kind, value) in in_order(table) {
            let kind_name: &str = kind.get_ref();
            if !ONE_BY_ONE.contains(&kind_name) && !AT_ONCE.contains(&kind_name) {
                entries.push((kind.span().start, (kind, value)));
                continue;
            }
            let mut named = Vec::new();
            for entry in self.table(value)? {
                join_dotted(entry, &mut named);
            }
            named.sort_by_key(|(name, _)| name.span().start);
            if AT_ONCE.contains(&kind_name) {
                entries.push((kind.span().start, (kind.clone(), table_at(&kind, named))));
                continue;
            }
            for (name, value) in named {
                let at = name.span().start;
                entries.push((at, (kind.clone(), table_at(&kind, [(name, value)]))));
            }
        }
        Ok(entries)
    }

    fn expectations(&mut self, value: Spanned<DeValue>) -> Result<()> {
        for (at, (kind, value)) in self.entries(self.table(value)?)? {
            let expectation = self.parse_variant(kind, value)?;
            self.recipe.expectations.push((self.line(at), expectation));
        }
        Ok(())
    }

    fn steps(&mut self, value: Spanned<DeValue>) -> Result<()> {
        let mut table = self.table(value)?;
        let optional = match table.remove("optional") {
            Some(flag) => self.parse(flag)?,
            None => false,
        };
        for (at, (kind, value)) in self.entries(table)? {
            let edit = if kind.get_ref() == "set-from-file" {
                self.set_from_file(at, value)?
            } else {
                self.parse_variant(kind, value)?
            };
            self.recipe.steps.push(Step { line: self.line(at), edit, optional });
        }
        Ok(())
    }

    /// Reads `kind = value` as the variant of an enum that is named `kind`.
    fn parse_variant<'i, T: DeserializeOwned>(
        &self,
        kind: Spanned<DeString<'i>>,
        value: Spanned<DeValue<'i>>,
    ) -> Result<T> {
        self.parse(table_at(&kind, [(kind.clone(), value)]))
    }

    fn set_from_file(&mut self, at: usize, value: Spanned<DeValue>) -> Result<Edit> {
        let files: BTreeMap<String, PathBuf> = self.parse(value)?;
        let mut values = BTreeMap::new();
        for (key, file) in files {
            values.insert(key.into(), self.value_file(at, &file)?);
        }
        Ok(Edit::Set(values))
    }

    /// A recipe may come from a stranger, so it must not read files outside its own folder, or hidden ones.
    fn value_file(&mut self, at: usize, name: &Path) -> Result<Literal> {
        let path = self.path.with_file_name("").join(name);
        let is_plain = |part: Component| match part {
            Component::Normal(name) => !name.as_encoded_bytes().starts_with(b"."),
            other => other == Component::CurDir,
        };
        let folder = self.path.with_file_name(".").canonicalize().ok();
        let is_inside = path.canonicalize().is_ok_and(|real| folder.is_some_and(|folder| real.starts_with(folder)));
        if !name.components().all(is_plain) || !is_inside || !path.is_file() {
            return Err(self.mistake(at, &format!("{} is not a visible file in the recipe's folder", quote_path(name))));
        }
        let value = Literal::from_file(&path).map_err(|error| self.mistake(at, &error.to_string()))?;
        self.recipe.paths.push(path);
        Ok(value)
    }
}
