//! Choosing keys and tensors.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use ggufix_format::{TensorType, Text};
use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

use super::Refusal;
use crate::{Error, Tensor, words};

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
    pub fn as_str(&self) -> &str {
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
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
    }

    pub(crate) fn has_name(&self, name: &Text) -> bool {
        self.names.as_ref().is_none_or(|names| names.contains(name))
            && self.glob.as_ref().is_none_or(|glob| glob.matches(name))
    }

    /// The refusal of an edit that chose none of `names`, which are those of a `noun`.
    pub(super) fn no_match<'a>(&self, noun: &str, names: impl Iterator<Item = &'a Text>) -> Refusal {
        let named = self.names.iter().flatten().next().map(Text::to_string_lossy);
        let wanted = named.as_deref().or(self.glob.as_ref().map(Glob::as_str));
        let nearest = wanted.map(|wanted| words::suggestion(wanted, names)).unwrap_or_default();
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
        ];
        f.write_str(&conditions.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}
