//! Parses what follows a value: attributes, indexes, calls, filters and tests.

use super::lexer::TokenKind;
use super::parser::Parser;
use super::{Action, Argument, Construct, Expr, Node, Span, Step};
use crate::failure::Result;
use crate::value::Value;
use crate::{Feature, Form};

impl Parser<'_> {
    pub(super) fn primary_with_members(&mut self) -> Result<Expr> {
        let start = self.offset();
        let subject = self.primary()?;
        let mut steps = Vec::new();
        self.members(start, &mut steps)?;
        Ok(with_steps(subject, steps))
    }

    /// A value with its filters and tests.
    pub(super) fn filtered(&mut self) -> Result<Expr> {
        let start = self.offset();
        let subject = self.signed()?;
        let mut steps = Vec::new();
        let mut follows_test = false;
        loop {
            let so_far = self.span_from(start);
            if self.word() == "|" {
                if follows_test {
                    let offset = self.offset();
                    self.require(Feature::FilterAfterTest, offset)?;
                    let construct = Construct::Feature(Feature::FilterAfterTest);
                    self.note(construct, offset, so_far.clone(), vec![so_far.clone()]);
                }
                self.advance();
                self.filter(so_far, &mut steps)?;
                follows_test = false;
            } else if self.eat("is") {
                self.test(&mut steps)?;
                follows_test = true;
            } else {
                return Ok(with_steps(subject, steps));
            }
        }
    }

    fn members(&mut self, start: usize, steps: &mut Vec<Step>) -> Result<()> {
        loop {
            let (offset, subject) = (self.offset(), self.span_from(start));
            let action = match self.word() {
                "." => self.after_dot(subject)?,
                "[" => self.subscript()?,
                "(" => Action::Call(self.arguments(&mut Vec::new())?),
                _ => return Ok(()),
            };
            steps.push(Step { offset, action });
        }
    }

    fn after_dot(&mut self, subject: Span) -> Result<Action> {
        let offset = self.offset();
        self.advance();
        if let Some(&TokenKind::Literal(Value::Int(index))) = self.peek() {
            self.advance();
            self.note(Construct::Respelled(format!("[{index}]")), offset, self.span_from(offset), Vec::new());
            if !self.engine.has(Feature::NumberAfterDot) {
                return Ok(Step::invalid(offset, Feature::NumberAfterDot).action);
            }
            return Ok(Action::Index(Box::new(Expr { offset, node: Node::Literal(Value::Int(index)) })));
        }
        let name = self.name()?;
        if self.word() != "(" {
            return Ok(Action::Attribute(name));
        }
        let mut parts = vec![subject.clone()];
        let arguments = self.arguments(&mut parts)?;
        self.note(Construct::Builtin(Form::Method, name.clone()), offset, self.span_from(subject.start), parts);
        Ok(Action::Builtin(Form::Method, name, arguments))
    }

    fn subscript(&mut self) -> Result<Action> {
        let offset = self.offset();
        self.advance();
        let mut bounds = Box::new([None, None, None]);
        let mut colons = 0;
        loop {
            if !matches!(self.word(), ":" | "]") {
                bounds[colons] = Some(self.expression()?);
            }
            if colons == 2 || !self.eat(":") {
                break;
            }
            colons += 1;
        }
        self.expect("]")?;
        if colons > 0 {
            return Ok(Action::Slice(bounds));
        }
        let nothing = Expr { offset, node: Node::Literal(Value::Undefined) };
        Ok(Action::Index(Box::new(bounds[0].take().unwrap_or(nothing))))
    }

    /// Parses a filter from its name on. `subject` is empty in the tag of a block.
    pub(super) fn filter(&mut self, subject: Span, steps: &mut Vec<Step>) -> Result<()> {
        let offset = self.offset();
        let name = self.name()?;
        let mut parts = vec![subject.clone()];
        let has_brackets = self.word() == "(";
        let arguments = if has_brackets { self.arguments(&mut parts)? } else { Vec::new() };
        self.note(Construct::Builtin(Form::Filter, name.clone()), offset, self.span_from(subject.start), parts);
        steps.push(Step { offset, action: Action::Builtin(Form::Filter, name, arguments) });

        if has_brackets && matches!(self.word(), "." | "[") && self.engine.has(Feature::LateErrors) {
            let message = "an attribute or an index cannot follow a filter without brackets around it";
            steps.push(Step { offset, action: Action::Invalid(message.into()) });
            self.members(offset, steps)?;
        }
        Ok(())
    }

    /// Parses a test from after `is`. Its site begins at its name, and so has no subject.
    fn test(&mut self, steps: &mut Vec<Step>) -> Result<()> {
        let is_negated = self.eat("not");
        let offset = self.offset();
        let name = self.name()?;
        let mut parts = Vec::from([Span::default()]);
        let mut arguments = Vec::new();
        if self.word() == "(" {
            arguments = self.arguments(&mut parts)?;
        } else if self.has_bare_argument() {
            let start = self.offset();
            self.require(Feature::BareTestArgument, start)?;
            arguments.push(Argument::Positional(self.nested(Self::primary_with_members)?));
            parts.push(self.span_from(start));
            let span = self.span_from(start);
            self.note(Construct::Feature(Feature::BareTestArgument), start, span.clone(), vec![span]);
        }
        self.note(Construct::Builtin(Form::Test, name.clone()), offset, self.span_from(offset), parts);
        steps.push(Step { offset, action: Action::Builtin(Form::Test, name, arguments) });
        if is_negated {
            steps.push(Step { offset, action: Action::Negate });
        }
        Ok(())
    }

    fn has_bare_argument(&self) -> bool {
        match self.peek() {
            Some(TokenKind::Literal(_) | TokenKind::Symbol("[" | "{")) => true,
            Some(TokenKind::Name) => match self.word() {
                "and" | "or" | "else" => false,
                // An engine with bare arguments takes even these words for one.
                "if" | "in" | "not" | "is" => self.engine.has(Feature::BareTestArgument),
                _ => true,
            },
            _ => false,
        }
    }

    /// Parses arguments in brackets, and adds the span of each to `parts`.
    pub(super) fn arguments(&mut self, parts: &mut Vec<Span>) -> Result<Vec<Argument>> {
        self.expect("(")?;
        let mut arguments = Vec::new();
        while !self.eat(")") {
            let offset = self.offset();
            arguments.push(self.nested(Self::argument)?);
            parts.push(self.span_from(offset));
            self.separator(")")?;
        }
        Ok(arguments)
    }

    fn argument(&mut self) -> Result<Argument> {
        let offset = self.offset();
        if self.eat("*") {
            let mut list = self.expression()?;
            if !self.engine.has(Feature::SpreadList) {
                list.node = Node::Invalid(Feature::SpreadList.lacking().into());
            }
            Ok(Argument::SpreadList(list))
        } else if self.eat("**") {
            self.require(Feature::SpreadDict, offset)?;
            Ok(Argument::SpreadDict(self.expression()?))
        } else if self.word_ahead(1) == "=" {
            let name = self.name()?;
            self.advance();
            Ok(Argument::Keyword(name, self.expression()?))
        } else {
            Ok(Argument::Positional(self.expression()?))
        }
    }
}

fn with_steps(subject: Expr, steps: Vec<Step>) -> Expr {
    if steps.is_empty() {
        return subject;
    }
    Expr { offset: subject.offset, node: Node::Steps(Box::new(subject), steps) }
}
