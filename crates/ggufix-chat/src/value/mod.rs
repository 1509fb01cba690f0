//! The values of a running template.

mod compare;
mod json;
mod text;

use std::cell::RefCell;
use std::rc::Rc;

pub(crate) use json::JsonStyle;

use crate::syntax::{Macro, Name};

/// Lists and dicts within each other.
const MAX_NESTING: usize = 48;

pub(crate) type Items = Rc<RefCell<Vec<Value>>>;
pub(crate) type Entries = Rc<RefCell<Vec<(Value, Value)>>>;

/// Lists and dicts are made by a `Run`, which pays for them and later takes them apart.
#[derive(Clone, Default)]
pub(crate) enum Value {
    #[default]
    Undefined,
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Rc<str>),
    List(Items),
    Tuple(Items),
    Dict(Entries),
    Namespace(Entries),
    /// The variable `loop`: all the items, and the index of this round.
    Loop(Items, usize),
    Function(Rc<Function>),
}

pub(crate) enum Function {
    Global(Name),
    Method(Value, Name),
    /// A macro, and the scope that it was defined in.
    Macro(Rc<Macro>, usize),
}

/// The kinds of value that the description of an engine tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "each is the Python type of its name")]
pub enum Kind {
    Undefined,
    None,
    False,
    True,
    Int,
    Float,
    Str,
    List,
    Tuple,
    Dict,
    Namespace,
    Loop,
    Function,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 13] = [
        Self::Undefined,
        Self::None,
        Self::False,
        Self::True,
        Self::Int,
        Self::Float,
        Self::Str,
        Self::List,
        Self::Tuple,
        Self::Dict,
        Self::Namespace,
        Self::Loop,
        Self::Function,
    ];

    /// Its name in the description of an engine.
    pub fn name(self) -> &'static str {
        self.words().0
    }

    /// Its name in a sentence.
    pub(crate) fn describe(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Undefined => ("undefined", "an undefined value"),
            Self::None => ("none", "none"),
            Self::False => ("false", "false"),
            Self::True => ("true", "true"),
            Self::Int => ("int", "an integer"),
            Self::Float => ("float", "a float"),
            Self::Str => ("string", "a string"),
            Self::List => ("list", "a list"),
            Self::Tuple => ("tuple", "a tuple"),
            Self::Dict => ("dict", "a dict"),
            Self::Namespace => ("namespace", "a namespace"),
            Self::Loop => ("loop", "the loop"),
            Self::Function => ("function", "a function"),
        }
    }
}

impl Value {
    pub(crate) fn kind(&self) -> Kind {
        match self {
            Self::Undefined => Kind::Undefined,
            Self::None => Kind::None,
            Self::Bool(false) => Kind::False,
            Self::Bool(true) => Kind::True,
            Self::Int(_) => Kind::Int,
            Self::Float(_) => Kind::Float,
            Self::Str(_) => Kind::Str,
            Self::List(_) => Kind::List,
            Self::Tuple(_) => Kind::Tuple,
            Self::Dict(_) => Kind::Dict,
            Self::Namespace(_) => Kind::Namespace,
            Self::Loop(..) => Kind::Loop,
            Self::Function(_) => Kind::Function,
        }
    }

    pub(crate) fn is_true(&self) -> bool {
        match self {
            Self::Undefined | Self::None => false,
            Self::Bool(value) => *value,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(_) | Self::List(_) | Self::Tuple(_) | Self::Dict(_) => self.size() > 0,
            Self::Namespace(_) | Self::Loop(..) | Self::Function(_) => true,
        }
    }

    pub(crate) fn is_undefined(&self) -> bool {
        matches!(self, Self::Undefined)
    }

    pub(crate) fn is_undefined_or_none(&self) -> bool {
        matches!(self, Self::Undefined | Self::None)
    }

    /// The bytes of a string, or the items of a list or a dict.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Str(text) => text.len(),
            Self::List(items) | Self::Tuple(items) | Self::Loop(items, _) => items.borrow().len(),
            Self::Dict(entries) | Self::Namespace(entries) => entries.borrow().len(),
            _ => 0,
        }
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        match self {
            Self::Str(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn as_int(&self) -> Option<i64> {
        match self {
            Self::Bool(value) => Some(i64::from(*value)),
            Self::Int(number) => Some(*number),
            Self::Float(number) => Some(*number as i64),
            _ => None,
        }
    }

    pub(crate) fn as_float(&self) -> Option<f64> {
        match self {
            Self::Float(number) => Some(*number),
            _ => self.as_int().map(|number| number as f64),
        }
    }

    pub(crate) fn as_items(&self) -> Option<&Items> {
        match self {
            Self::List(items) | Self::Tuple(items) => Some(items),
            _ => None,
        }
    }

    pub(crate) fn as_entries(&self) -> Option<&Entries> {
        match self {
            Self::Dict(entries) | Self::Namespace(entries) => Some(entries),
            _ => None,
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Str(text.into())
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Int(count as i64)
    }
}
