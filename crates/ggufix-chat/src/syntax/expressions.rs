//! Parses operators and literals.

use super::lexer::TokenKind;
use super::parser::Parser;
use super::{Construct, Expr, Node, Operation};
use crate::Feature;
use crate::failure::Result;
use crate::value::Value;

/// How tightly `not` binds.
const NEGATION: u8 = 3;
const COMPARISON: u8 = 4;
/// Each operator with how tightly it binds.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 17] = [
    ("or", 1), ("and", 2),
    ("==", 4), ("!=", 4), ("<", 4), ("<=", 4), (">", 4), (">=", 4), ("in", 4),
    ("+", 5), ("-", 5), ("~", 6), ("*", 7), ("/", 7), ("//", 7), ("%", 7), ("**", 8),
];

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Expr> {
        let value = self.operations(0)?;
        if !self.eat("if") {
            return Ok(value);
        }
        let condition = Box::new(self.operations(0)?);
        let otherwise = if self.eat("else") { Some(Box::new(self.nested(Self::expression)?)) } else { None };
        Ok(Expr { offset: value.offset, node: Node::Conditional { value: Box::new(value), condition, otherwise } })
    }

    pub(super) fn expression_or_bare_tuple(&mut self) -> Result<Expr> {
        let start = self.offset();
        let first = self.expression()?;
        if self.word() != "," {
            return Ok(first);
        }
        self.require(Feature::BareTuple, start)?;
        let tuple = self.rest_of_tuple(start, first, Self::expression)?;
        let span = self.span_from(start);
        self.note(Construct::Feature(Feature::BareTuple), start, span.clone(), vec![span]);
        Ok(tuple)
    }

    /// One item, or a tuple of several.
    pub(super) fn sequence(&mut self, item: fn(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let start = self.offset();
        let first = item(self)?;
        if self.word() == "," { self.rest_of_tuple(start, first, item) } else { Ok(first) }
    }

    fn rest_of_tuple(&mut self, start: usize, first: Expr, item: fn(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let mut items = vec![first];
        let mut parts = vec![self.span_from(start)];
        while self.eat(",") {
            if matches!(self.word(), ")" | "%}" | "}}" | "=" | "in") {
                self.require(Feature::ShortTuple, start)?;
                self.note(Construct::Feature(Feature::ShortTuple), start, self.span_from(start), parts.clone());
                break;
            }
            let item_start = self.offset();
            items.push(item(self)?);
            parts.push(self.span_from(item_start));
        }
        self.note(Construct::Sequence, start, self.span_from(start), parts);
        Ok(Expr { offset: start, node: Node::Tuple(items) })
    }

    /// The next operator, and how tightly it binds.
    fn operator(&self) -> Option<(&'static str, u8)> {
        match self.word() {
            "not" if self.word_ahead(1) == "in" => Some(("not in", COMPARISON)),
            "~" if !self.engine.has(Feature::TightConcatenation) => Some(("~", 5)),
            word => OPERATORS.into_iter().find(|(operator, _)| *operator == word),
        }
    }

    /// Parses as far as the operators bind at least as tightly as `min_binding`.
    fn operations(&mut self, min_binding: u8) -> Result<Expr> {
        let start = self.offset();
        let first = if min_binding <= NEGATION && self.eat("not") {
            Expr { offset: start, node: Node::Not(Box::new(self.nested(|parser| parser.operations(NEGATION))?)) }
        } else {
            self.nested(Self::filtered)?
        };

        let mut operations = Vec::new();
        let mut last_binding = 0;
        while let Some((operator, binding)) = self.operator().filter(|(_, binding)| *binding >= min_binding) {
            let (offset, left) = (self.offset(), self.span_from(start));
            match operator {
                "//" => self.require(Feature::FloorDivision, offset)?,
                "**" => self.require(Feature::Power, offset)?,
                // Older engines take this for a sign.
                "+" | "-" if self.source[..left.end].ends_with('}') => self.require(Feature::Sign, offset)?,
                "not in" => self.advance(),
                _ => {}
            }
            self.advance();
            let right_start = self.offset();
            let operand = self.nested(|parser| parser.operations(binding + 1))?;
            let parts = vec![left, self.span_from(right_start)];
            self.note(Construct::Operator(operator), offset, self.span_from(start), parts);
            let is_chained =
                binding == COMPARISON && last_binding == COMPARISON && self.engine.has(Feature::ChainedComparison);
            operations.push(Operation { offset, operator, operand, is_chained });
            last_binding = binding;
        }
        if operations.is_empty() {
            return Ok(first);
        }
        Ok(Expr { offset: start, node: Node::Operations(Box::new(first), operations) })
    }

    /// A value with its sign, if it has one.
    pub(super) fn signed(&mut self) -> Result<Expr> {
        let offset = self.offset();
        let sign = match self.word() {
            "-" => "-",
            "+" => "+",
            _ => return self.primary_with_members(),
        };
        // Older engines take a sign for a part of a number, unless any word stands before it.
        if self.follows_name() || !self.source[offset + 1..].starts_with(|c: char| c.is_ascii_digit()) {
            self.require(Feature::Sign, offset)?;
        }
        self.advance();
        let operand = Box::new(self.nested(Self::signed)?);
        let span = self.span_from(offset);
        self.note(Construct::Feature(Feature::Sign), offset, span.clone(), vec![span]);
        Ok(Expr { offset, node: Node::Sign(sign, operand) })
    }

    pub(super) fn primary(&mut self) -> Result<Expr> {
        let offset = self.offset();
        let node = match self.peek() {
            Some(TokenKind::Literal(_)) => self.literal(),
            Some(TokenKind::Name) => match self.name()? {
                name if matches!(&*name, "true" | "True") => Node::Literal(Value::Bool(true)),
                name if matches!(&*name, "false" | "False") => Node::Literal(Value::Bool(false)),
                name if matches!(&*name, "none" | "None") => Node::Literal(Value::None),
                name => Node::Name(name),
            },
            Some(TokenKind::Symbol("(")) => return self.nested(Self::bracketed),
            Some(TokenKind::Symbol("[")) => self.list()?,
            Some(TokenKind::Symbol("{")) => self.dict()?,
            _ => return Err(self.unexpected("a value")),
        };
        Ok(Expr { offset, node })
    }

    /// A number, or strings that stand side by side.
    fn literal(&mut self) -> Node {
        if let Some(TokenKind::Literal(number @ (Value::Int(_) | Value::Float(_)))) = self.peek() {
            let node = Node::Literal(number.clone());
            self.advance();
            return node;
        }
        let mut text = String::new();
        while let Some(TokenKind::Literal(Value::Str(piece))) = self.peek() {
            text.push_str(piece);
            self.advance();
        }
        Node::Literal(Value::from(text.as_str()))
    }

    fn bracketed(&mut self) -> Result<Expr> {
        let offset = self.offset();
        self.advance();
        if self.eat(")") {
            self.require(Feature::ShortTuple, offset)?;
            self.note(Construct::Feature(Feature::ShortTuple), offset, self.span_from(offset), Vec::new());
            return Ok(Expr { offset, node: Node::Tuple(Vec::new()) });
        }
        let inner = self.sequence(Self::expression)?;
        self.expect(")")?;
        Ok(inner)
    }

    fn list(&mut self) -> Result<Node> {
        let start = self.offset();
        self.advance();
        let mut items = Vec::new();
        let mut parts = Vec::new();
        while !self.eat("]") {
            let item_start = self.offset();
            items.push(self.expression()?);
            parts.push(self.span_from(item_start));
            self.separator("]")?;
        }
        self.note(Construct::Sequence, start, self.span_from(start), parts);
        Ok(Node::List(items))
    }

    fn dict(&mut self) -> Result<Node> {
        self.advance();
        let mut entries = Vec::new();
        while !self.eat("}") {
            let key = self.expression()?;
            self.expect(":")?;
            entries.push((key, self.expression()?));
            self.separator("}")?;
        }
        Ok(Node::Dict(entries))
    }
}
