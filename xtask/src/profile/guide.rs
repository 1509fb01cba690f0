//! `guide.txt`: the values to try and the formulas to consider, from reading the loader.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use ggufix_format::{Array, TensorType, Value, ValueType};
use ggufix_profile::{Facts, Formula, Terms};

static GUIDE: LazyLock<String> = LazyLock::new(|| read("terms.txt") + &read("guide.txt"));
static FAMILIES: LazyLock<String> = LazyLock::new(|| read("families.txt"));
const IF_READ: &str = "; where the loader reads ";

/// The guide as it applies to one architecture.
#[derive(Default)]
pub struct Guide {
    pub terms: Terms,
    /// Candidates for dimensions: first the terms, then whole formulas.
    pub factors: Vec<&'static str>,
    pub sizes: Vec<&'static str>,
    pub conditions: Vec<&'static str>,
    pub requirements: Vec<&'static str>,
    /// Requirements of the loader's common part, each with its message.
    pub expected: Vec<&'static str>,
    /// Statements that go into the profile as they stand.
    statements: Vec<&'static str>,
    /// The values to try for keys, and the shapes for tensors that the loader peeks at. Later ones may use earlier ones.
    pub choices: Vec<(&'static str, Vec<Choice>)>,
    /// Tensors and keys that are never left out.
    always: Vec<&'static str>,
    /// Optional tensors that the first model does without.
    pub shunned: Vec<&'static str>,
    /// Optional tensors that the first model has only in the blocks where a condition holds.
    pub confined: Vec<(&'static str, Formula)>,
    /// Optional tensors that every model gets where a condition holds, unless its plan says otherwise.
    pub offered: Vec<(&'static str, Formula)>,
    /// The tensors that are not F32.
    types: Vec<(&'static str, TensorType)>,
    /// Arrays whose type of item the loader checks too late for the first models to show it.
    pub item_types: Vec<(&'static str, ValueType)>,
}

#[derive(Clone)]
pub enum Choice {
    Absent,
    Text(&'static str),
    Scalar(Formula),
    /// An item for each `i` below a length.
    Repeat(Formula, Formula),
    List(Vec<Formula>),
}

/// Reads from the checkout, so that a change to the guide needs no new build.
#[allow(clippy::expect_used, reason = "the files are part of this crate")]
fn read(name: &str) -> String {
    std::fs::read_to_string(crate::shell::root().join("xtask/src/profile").join(name)).expect("the guide can be read")
}

/// The lines that define terms, as they stand in a profile.
pub fn term_lines() -> impl Iterator<Item = &'static str> {
    GUIDE.lines().filter(|line| line.starts_with("let "))
}

impl Guide {
    pub fn of(architecture: &str) -> Result<Self> {
        Self::with(architecture, "")
    }

    /// Like [`Self::of`], with `more` lines. They come after those for all architectures, and before those for some.
    pub fn with(architecture: &str, more: &'static str) -> Result<Self> {
        let mut guide = Self::default();
        let mut applies = true;
        for line in [&GUIDE, more, &FAMILIES].into_iter().flat_map(str::lines) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            if let Some(names) = line.strip_prefix('[') {
                applies = names.trim_end_matches(']').split(' ').any(|name| name == architecture);
            } else if applies {
                guide.read(line).with_context(|| format!("in the guide: {line}"))?;
            }
        }
        Ok(guide)
    }

    /// The statements for a loader that `reads` some keys.
    pub fn statements(&self, reads: impl Fn(&str) -> bool) -> impl Iterator<Item = &'static str> {
        self.statements.iter().filter_map(move |&line| match line.split_once(IF_READ) {
            Some((statement, key)) if reads(key) => Some(statement),
            Some(_) => None,
            None => Some(line),
        })
    }

    /// The type that the guide gives a tensor, if it is not F32.
    pub fn type_of(&self, stem: &str) -> Option<TensorType> {
        self.types.iter().find(|(other, _)| *other == stem).map(|&(_, ty)| ty)
    }

    pub fn never_drops(&self, name: &str) -> bool {
        self.always.contains(&name)
    }

    pub fn is_draft(&self) -> bool {
        self.statements.contains(&"support draft")
    }

    fn read(&mut self, line: &'static str) -> Result<()> {
        let (kind, rest) = line.split_once(' ').context("one word")?;
        let items = rest.split(" | ");
        match kind {
            "let" => self.terms.define(rest)?,
            "factor" => self.factors.extend(items),
            "size" => self.sizes.extend(items),
            "when" => self.conditions.extend(items),
            "need" => self.requirements.extend(items),
            "expect" => self.expected.push(rest),
            "always" => self.always.extend(items),
            "shun" => self.shunned.extend(items),
            "state" => self.statements.push(rest),
            "unstate" => self.statements.retain(|statement| statement.split(IF_READ).next() != Some(rest)),
            "type" => {
                let (stems, name) = rest.split_once(": ").context("no colon")?;
                let ty = TensorType::from_name(name).context("no such type")?;
                self.types.extend(stems.split(' ').map(|stem| (stem, ty)));
            }
            "items" => {
                let (keys, name) = rest.split_once(": ").context("no colon")?;
                let ty = ValueType::from_name(name).context("no such type")?;
                self.item_types.extend(keys.split(' ').map(|key| (key, ty)));
            }
            "confine" | "offer" => {
                let (stems, condition) = rest.split_once(": ").context("no colon")?;
                let condition = self.terms.parse(condition)?;
                let list = if kind == "offer" { &mut self.offered } else { &mut self.confined };
                list.extend(stems.split(' ').map(|stem| (stem, condition.clone())));
            }
            "try" => {
                let (names, choices) = rest.split_once(": ").context("no colon")?;
                let choices = self.parse_choices(choices)?;
                for name in names.split(' ') {
                    match self.choices.iter_mut().find(|(known, _)| *known == name) {
                        Some(entry) => entry.1 = choices.clone(),
                        None => self.choices.push((name, choices.clone())),
                    }
                }
            }
            _ => bail!("an unknown kind of line"),
        }
        Ok(())
    }

    pub fn parse_choices(&self, text: &'static str) -> Result<Vec<Choice>> {
        text.split(" | ").map(|choice| self.parse_choice(choice)).collect()
    }

    fn parse_choice(&self, text: &'static str) -> Result<Choice> {
        if text == "-" {
            return Ok(Choice::Absent);
        }
        if text.starts_with('"') {
            return Ok(Choice::Text(text.trim_matches('"')));
        }
        let Some(inside) = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) else {
            return Ok(Choice::Scalar(self.terms.parse(text)?));
        };
        if let Some((item, length)) = inside.split_once("; ") {
            return Ok(Choice::Repeat(self.terms.parse(item)?, self.terms.parse(length)?));
        }
        Ok(Choice::List(inside.split(", ").map(|item| self.terms.parse(item)).collect::<Result<_, _>>()?))
    }
}

impl Choice {
    /// The value as a key of these types, unless it is to be absent or the key does not take such a value.
    pub fn value(&self, facts: &Facts, scalar: Option<ValueType>, item: Option<ValueType>) -> Option<Value> {
        match self {
            Self::Absent => None,
            Self::Text(text) => Some((*text).into()),
            Self::Scalar(formula) => typed(scalar?, formula.value(facts, 0)?),
            Self::Repeat(..) | Self::List(_) => array(item?, self.numbers(facts, 0)?),
        }
    }

    pub fn numbers(&self, facts: &Facts, block: i64) -> Option<Vec<i64>> {
        match self {
            Self::Repeat(item, length) => (0..length.value(facts, block)?).map(|i| item.value(facts, i)).collect(),
            Self::List(items) => items.iter().map(|item| item.value(facts, block)).collect(),
            _ => None,
        }
    }
}

pub fn array(ty: ValueType, numbers: impl IntoIterator<Item = i64>) -> Option<Value> {
    let items: Option<Vec<Value>> = numbers.into_iter().map(|n| typed(ty, n)).collect();
    Array::new(ty, items?).map(Value::from)
}

pub fn typed(ty: ValueType, n: i64) -> Option<Value> {
    match ty {
        ValueType::Bool => Some((n != 0).into()),
        ValueType::String => Some(format!("t{n}").into()),
        _ => Value::from_integer(ty, n.into()),
    }
}
