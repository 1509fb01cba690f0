//! Choosing keys and tensors.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use ggufix_format::{TensorType, Text};
use globset::{GlobBuilder, GlobMatcher};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Refusal;
use crate::{Error, Model, Tensor, words};

/// A pattern for whole names, with `*`, `?`, `[0-9]` and `{a,b}`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Glob(Box<GlobMatcher>);

impl Glob {
    /// Whether `name` fits the pattern, or is the pattern letter for letter.
    pub fn matches(&self, name: &[u8]) -> bool {
        name == self.as_str().as_bytes() || self.0.is_match(&*String::from_utf8_lossy(name))
    }

    /// The pattern as it was written.
    fn as_str(&self) -> &str {
        self.0.glob().glob()
    }
}

impl FromStr for Glob {
    type Err = Error;

    fn from_str(pattern: &str) -> Result<Self, Error> {
        let glob = GlobBuilder::new(pattern).backslash_escape(true).build();
        let glob =
            glob.map_err(|error| Error::Usage(format!("{} is no pattern: {}", words::quote(pattern), error.kind())))?;
        Ok(Self(Box::new(glob.compile_matcher())))
    }
}

impl TryFrom<String> for Glob {
    type Error = Error;

    fn try_from(pattern: String) -> Result<Self, Error> {
        pattern.parse()
    }
}

impl From<Glob> for String {
    fn from(glob: Glob) -> Self {
        glob.as_str().into()
    }
}

impl PartialEq for Glob {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

/// The keys or tensors that meet all of these conditions.
///
/// In a recipe it is a glob, a list of names, or a table of the fields. As one word it is a glob followed by any of
/// `:2d`, `:Q8_0` and `:quantized`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
#[non_exhaustive]
pub struct Select {
    /// The name is one of these.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub names: Option<BTreeSet<Text>>,
    /// The name fits this pattern.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub glob: Option<Glob>,
    /// A tensor has this many dimensions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<usize>,
    /// A tensor has this type.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub ty: Option<TensorType>,
    /// A tensor is, or is not, stored in blocks of several weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantized: Option<bool>,
    /// A tensor has this shape.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dims: Option<Vec<u64>>,
}

impl Serialize for Select {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (&self.names, &self.glob) {
            (Some(names), None) if !self.asks_of_tensors() => names.serialize(serializer),
            (None, Some(glob)) if !self.asks_of_tensors() => glob.serialize(serializer),
            _ => Self::serialize(self, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Select {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Spellings)
    }
}

struct Spellings;

impl<'de> Visitor<'de> for Spellings {
    type Value = Select;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a glob, a list of names, or a table such as { glob = \"blk.*\", rank = 1 }")
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<Select, E> {
        word.parse().map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, names: A) -> Result<Select, A::Error> {
        Vec::<Text>::deserialize(SeqAccessDeserializer::new(names)).map(Select::names)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Select, A::Error> {
        Select::deserialize(MapAccessDeserializer::new(fields))
    }
}

impl FromStr for Select {
    type Err = Error;

    fn from_str(mut word: &str) -> Result<Self, Error> {
        let mut select = Self::default();
        while let Some((before, last)) = word.rsplit_once(':') {
            match (last.strip_suffix(['d', 'D']).and_then(|rank| rank.parse().ok()), TensorType::from_name(last)) {
                (rank @ Some(_), _) if select.rank.is_none() => select.rank = rank,
                (_, ty @ Some(_)) if select.ty.is_none() => select.ty = ty,
                _ if last == "quantized" => select.quantized = Some(true),
                _ => break,
            }
            word = before;
        }
        Ok(Self { glob: Some(word.parse()?), ..select })
    }
}

impl Select {
    /// Those with exactly these names.
    pub fn names<T: Into<Text>>(names: impl IntoIterator<Item = T>) -> Self {
        Self { names: Some(names.into_iter().map(Into::into).collect()), ..Self::default() }
    }

    /// Those whose names fit `glob`.
    pub fn glob(glob: Glob) -> Self {
        Self { glob: Some(glob), ..Self::default() }
    }

    /// Whether it chooses `tensor`.
    pub fn has_tensor(&self, tensor: &Tensor) -> bool {
        self.has_name(&tensor.name)
            && self.rank.is_none_or(|rank| rank == tensor.dims.len())
            && self.ty.is_none_or(|ty| ty == tensor.ty)
            && self.quantized.is_none_or(|quantized| quantized == tensor.ty.is_quantized())
            && self.dims.as_ref().is_none_or(|dims| *dims == tensor.dims)
    }

    /// The tensors of `model` that it chooses. If there are none, the error suggests the nearest name.
    pub fn tensors_of<'a>(&self, model: &'a Model) -> Result<Vec<&'a Tensor>, Error> {
        let chosen: Vec<&Tensor> = model.tensors().iter().filter(|tensor| self.has_tensor(tensor)).collect();
        if chosen.is_empty() { Err(super::tensors::no_match(model, self).into()) } else { Ok(chosen) }
    }

    /// Whether it has a condition that no key can meet.
    fn asks_of_tensors(&self) -> bool {
        self.rank.is_some() || self.ty.is_some() || self.quantized.is_some() || self.dims.is_some()
    }

    pub(crate) fn has_key(&self, name: &Text) -> bool {
        !self.asks_of_tensors() && self.has_name(name)
    }

    pub(crate) fn has_name(&self, name: &Text) -> bool {
        self.names.as_ref().is_none_or(|names| names.contains(name))
            && self.glob.as_ref().is_none_or(|glob| glob.matches(name))
    }

    /// The refusal of an edit that chose none of `names`, which are those of a `noun`.
    pub(super) fn no_match<'a>(&self, noun: &str, names: impl Iterator<Item = &'a Text>) -> Refusal {
        let named = self.names.iter().flatten().next().map(Text::to_string_lossy);
        let wanted = named.as_deref().or(self.glob.as_ref().map(Glob::as_str));
        // Where a name fits, another condition is at fault.
        let names: Vec<&Text> = names.collect();
        let nearest = match wanted {
            Some(wanted) if !names.iter().any(|name| self.has_name(name)) => words::suggestion(wanted, names),
            _ => String::new(),
        };
        Refusal::NoMatch(format!("no {noun} matches {self}{nearest}"))
    }
}

impl fmt::Display for Select {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conditions = [
            self.names.as_ref().map(words::list),
            self.glob.as_ref().map(|glob| words::quote(glob.as_str())),
            self.rank.map(|rank| format!("rank {rank}")),
            self.ty.map(|ty| format!("type {ty}")),
            self.quantized.map(|quantized| if quantized { "quantized" } else { "not quantized" }.into()),
            self.dims.as_deref().map(|dims| format!("shape {}", words::shape(dims))),
        ];
        f.write_str(&conditions.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}
