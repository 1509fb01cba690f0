//! The record of what an edit did.

use std::fmt;

use ggufix_format::Value;

/// One thing that an edit changed, in words that are safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// Such as `key general.name`, `tensor output.weight` or `byte order`.
    pub subject: String,
    /// What it was; `None` if it was added.
    pub old: Option<String>,
    /// What it is; `None` if it was removed.
    pub new: Option<String>,
}

impl Change {
    pub(crate) fn altered(subject: impl ToString, old: impl ToString, new: impl ToString) -> Self {
        Self { subject: subject.to_string(), old: Some(old.to_string()), new: Some(new.to_string()) }
    }

    pub(crate) fn added(subject: impl ToString, new: impl ToString) -> Self {
        Self { subject: subject.to_string(), old: None, new: Some(new.to_string()) }
    }

    pub(crate) fn removed(subject: impl ToString, old: impl ToString) -> Self {
        Self { subject: subject.to_string(), old: Some(old.to_string()), new: None }
    }
}

/// A value with its type: `u32 7`.
pub(crate) fn typed(value: &Value) -> String {
    format!("{} {value}", value.type_name())
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (old, new) = (self.old.as_deref().unwrap_or("(absent)"), self.new.as_deref().unwrap_or("(removed)"));
        write!(f, "{}: {old} -> {new}", self.subject)
    }
}
