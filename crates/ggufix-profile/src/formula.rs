//! Integer formulas over the keys and tensors of a model: shapes and conditions.

use std::collections::HashMap;
use std::sync::Arc;

use ggufix_format::Value;

use crate::Facts;
use crate::architecture::size_along;
use crate::syntax::{self, SyntaxError};

/// llama.cpp's own limit. No formula looks further, so a huge count or a long array costs no time.
pub(crate) const MAX_BLOCKS: i64 = 512;

/// A parsed formula. As in C, a condition is a number, and 0 is false.
#[derive(Clone, Debug)]
pub struct Formula(pub(crate) Arc<Node>);

#[derive(Debug)]
pub(crate) enum Node {
    Number(i64),
    /// What the measurement could not explain.
    Unknown,
    /// `i`, the number of the block.
    Block,
    Key(String),
    /// `given(key)`, `len(key)`, `sum(key)` or `lists(key)`.
    OfKey(KeyFunction, String),
    /// `has(tensor)`.
    Has(String),
    /// `dim(tensor, axis)`.
    Dim(String, usize),
    Binary(Operator, Formula, Formula),
    /// `a || b` is `a` unless that is 0, which is how a default is written.
    Either(Formula, Formula),
    /// `condition ? then : otherwise`, which also stands for `!` and `&&`.
    Choice(Formula, Formula, Formula),
    /// `count(condition)`, over all blocks.
    Count(Formula),
    /// `formula @ block`.
    At(Formula, Formula),
}

pub(crate) type Operator = fn(i64, i64) -> i64;

#[derive(Clone, Copy, Debug)]
pub(crate) enum KeyFunction {
    Given,
    Len,
    Sum,
    Lists,
}

/// Formulas by name, for use in other formulas.
#[derive(Clone, Debug, Default)]
pub struct Terms(pub(crate) HashMap<String, Formula>);

impl Terms {
    /// Adds the term of a line such as `heads = .attention.head_count`.
    pub fn define(&mut self, definition: &str) -> Result<(), SyntaxError> {
        let (name, text) = definition.split_once(" = ").ok_or_else(|| SyntaxError::new("no ` = `", definition))?;
        self.0.insert(name.to_owned(), self.parse(text)?);
        Ok(())
    }

    /// Reads a formula that may use these terms.
    pub fn parse(&self, text: &str) -> Result<Formula, SyntaxError> {
        syntax::formula(text, self)
    }
}

impl From<Node> for Formula {
    fn from(node: Node) -> Self {
        Self(Arc::new(node))
    }
}

impl Formula {
    pub(crate) fn number(n: i64) -> Self {
        Node::Number(n).into()
    }

    pub(crate) fn key(name: &str) -> Self {
        Node::Key(name.to_owned()).into()
    }

    /// The value in this block, or `None` where it is `unknown`. Whatever is absent counts as 0.
    pub fn value(&self, facts: &Facts, block: i64) -> Option<i64> {
        Some(match &*self.0 {
            Node::Number(n) => *n,
            Node::Unknown => return None,
            Node::Block => block,
            Node::Key(name) => facts.keys.get(name).map_or(0, |value| number_in_block(value, block)),
            Node::OfKey(function, name) => facts.keys.get(name).map_or(0, |value| function.apply(value, block)),
            Node::Has(stem) => facts.tensor(stem, block).is_some().into(),
            Node::Dim(stem, axis) => facts.tensor(stem, block).map_or(0, |it| size_along(&it.dims, *axis) as i64),
            Node::Binary(operator, left, right) => operator(left.value(facts, block)?, right.value(facts, block)?),
            Node::Either(first, second) => match first.value(facts, block)? {
                0 => second.value(facts, block)?,
                value => value,
            },
            Node::Choice(condition, then, otherwise) => {
                let chosen = if condition.holds(facts, block)? { then } else { otherwise };
                chosen.value(facts, block)?
            }
            Node::Count(condition) => {
                let blocks = facts.keys.get(".block_count").map_or(0, number).min(MAX_BLOCKS);
                let mut count = 0;
                for block in 0..blocks {
                    count += i64::from(condition.holds(facts, block)?);
                }
                count
            }
            Node::At(formula, other) => formula.value(facts, other.value(facts, block)?)?,
        })
    }

    /// Whether the value is other than 0.
    pub fn holds(&self, facts: &Facts, block: i64) -> Option<bool> {
        self.value(facts, block).map(|n| n != 0)
    }

    /// Every key that the value may depend on, each once.
    pub fn keys(&self) -> Vec<&str> {
        let parts = match &*self.0 {
            Node::Key(name) | Node::OfKey(_, name) => return vec![name],
            Node::Binary(_, a, b) | Node::Either(a, b) | Node::At(a, b) => vec![a, b],
            Node::Count(a) => vec![a],
            Node::Choice(a, b, c) => vec![a, b, c],
            _ => Vec::new(),
        };
        let mut keys: Vec<&str> = parts.into_iter().flat_map(Self::keys).collect();
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// Whether the value may depend on one of these keys.
    pub(crate) fn depends_on(&self, keys: &[&str]) -> bool {
        self.keys().iter().any(|key| keys.contains(key))
    }
}

impl KeyFunction {
    fn apply(self, value: &Value, block: i64) -> i64 {
        let items = || value.as_array().into_iter().flat_map(|array| array.iter().take(MAX_BLOCKS as usize));
        match self {
            Self::Given => 1,
            Self::Len => value.as_array().map_or(0, |array| array.len() as i64),
            Self::Sum => items().fold(0, |sum, item| sum.saturating_add(number(&item))),
            Self::Lists => items().any(|item| number(&item) == block).into(),
        }
    }
}

/// An array has an item for each block, and a single value holds for all blocks.
fn number_in_block(value: &Value, block: i64) -> i64 {
    let Value::Array(items) = value else { return number(value) };
    let Ok(index) = usize::try_from(block) else { return 0 };
    items.get(index).map_or(0, |item| number(&item))
}

/// Formulas only ask of a float whether it is zero or negative, and of a string whether it equals another.
fn number(value: &Value) -> i64 {
    match value {
        Value::String(text) => string_number(text),
        Value::Bool(byte) => (*byte != 0).into(),
        Value::F32(_) | Value::F64(_) => value.as_f64().map_or(0, |n| n.abs().ceil().copysign(n) as i64),
        _ => value.as_integer().map_or(0, |n| n as i64),
    }
}

/// FNV-1a, kept positive. The strings in a profile are short, so the first 64 bytes are enough to compare with them.
pub(crate) fn string_number(text: &[u8]) -> i64 {
    let step = |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    (text.iter().take(64).fold(0xcbf2_9ce4_8422_2325, step) >> 1) as i64
}
