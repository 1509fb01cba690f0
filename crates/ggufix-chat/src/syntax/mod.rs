//! From the text of a template to a tree.
//!
//! Chains of operators, filters and `elif` are lists here, so a tree is only as deep as its brackets and blocks. The
//! parser bounds that depth.

mod expressions;
mod lexer;
mod literals;
mod parser;
mod statements;
mod steps;

use std::ops::Range;
use std::rc::Rc;

pub use literals::quote;
pub(crate) use parser::{parse, parse_expression};

use crate::value::Value;
use crate::{Feature, Form};

pub(crate) type Name = Rc<str>;
/// Bytes of the template.
pub(crate) type Span = Range<usize>;

pub(crate) enum Statement {
    Text(Rc<str>),
    Print(Expr),
    Do(Expr),
    /// Each condition with its body, then the body of `else`.
    If(Vec<(Expr, Vec<Statement>)>, Vec<Statement>),
    For(Box<For>),
    Set(Expr, Box<Expr>),
    With(Vec<(Expr, Expr)>, Vec<Statement>),
    Macro(Name, Rc<Macro>),
    /// `{% call %}`: the macro, its arguments, and the body that it gets as `caller`.
    Call(Expr, Vec<Argument>, Rc<Macro>),
    Break,
    Continue,
}

pub(crate) struct For {
    pub(crate) target: Expr,
    pub(crate) items: Expr,
    pub(crate) condition: Option<Expr>,
    pub(crate) body: Vec<Statement>,
    pub(crate) otherwise: Vec<Statement>,
}

pub(crate) struct Macro {
    /// Each name with its default.
    pub(crate) parameters: Vec<(Name, Option<Expr>)>,
    pub(crate) body: Vec<Statement>,
}

pub(crate) struct Expr {
    pub(crate) offset: usize,
    pub(crate) node: Node,
}

pub(crate) enum Node {
    Literal(Value),
    Name(Name),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Dict(Vec<(Expr, Expr)>),
    Not(Box<Expr>),
    Sign(&'static str, Box<Expr>),
    /// Operators, applied from left to right.
    Operations(Box<Expr>, Vec<Operation>),
    /// Attributes, calls, filters and tests, applied from left to right.
    Steps(Box<Expr>, Vec<Step>),
    Conditional {
        value: Box<Expr>,
        condition: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    /// The text that the body of `{% set %}` or `{% filter %}` writes.
    Captured(Vec<Statement>),
    /// Something that the engine parses but cannot run, with the message for it.
    Invalid(Box<str>),
}

pub(crate) struct Operation {
    pub(crate) offset: usize,
    pub(crate) operator: &'static str,
    pub(crate) operand: Expr,
    /// It compares with the operand before it, as the second half of `a < b < c` does.
    pub(crate) is_chained: bool,
}

pub(crate) struct Step {
    pub(crate) offset: usize,
    pub(crate) action: Action,
}

pub(crate) enum Action {
    Attribute(Name),
    Index(Box<Expr>),
    Slice(Box<[Option<Expr>; 3]>),
    Call(Vec<Argument>),
    Builtin(Form, Name, Vec<Argument>),
    /// The `not` of `is not`.
    Negate,
    /// Something that the engine parses but cannot run, with the message for it.
    Invalid(Box<str>),
}

pub(crate) enum Argument {
    Positional(Expr),
    Keyword(Name, Expr),
    SpreadList(Expr),
    SpreadDict(Expr),
}

/// A place where a template uses something that an engine may lack. Rewrites are made from these.
pub(crate) struct Site {
    pub(crate) construct: Construct,
    /// The offset that a failure at this place has.
    pub(crate) offset: usize,
    /// What a rewrite replaces.
    pub(crate) span: Span,
    /// Its operands, or its subject and its arguments.
    pub(crate) parts: Vec<Span>,
}

pub(crate) enum Construct {
    Feature(Feature),
    Builtin(Form, Name),
    Operator(&'static str),
    /// A list or a tuple.
    Sequence,
    /// A string, a number or a raw block that needs a feature, with a plain spelling of it.
    Respelled(String),
    /// `{% generation %}` or its end.
    TrainingTag,
}
