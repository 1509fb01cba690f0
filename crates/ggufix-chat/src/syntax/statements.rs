//! Parses tags and blocks.

use std::rc::Rc;

use super::lexer::TokenKind;
use super::parser::Parser;
use super::{Action, Argument, Construct, Expr, For, Macro, Name, Node, Statement, Step};
use crate::failure::{Result, line_at};
use crate::{Failure, Feature};

impl Parser<'_> {
    /// Parses up to the tag that begins with one of the words `ends`, or to the end of the template.
    pub(super) fn statements(&mut self, ends: &[&str]) -> Result<Vec<Statement>> {
        let mut body = Vec::new();
        while let Some(token) = self.peek() {
            if let TokenKind::Text(text) = token {
                body.push(Statement::Text(text.clone()));
                self.advance();
            } else if self.eat("{{") {
                body.push(Statement::Print(self.expression_or_bare_tuple()?));
                self.expect("}}")?;
            } else if ends.contains(&self.word_ahead(1)) || (!ends.is_empty() && self.is_at_end_tag()) {
                break;
            } else {
                body.extend(self.nested(Self::tag)?);
            }
        }
        Ok(body)
    }

    fn is_at_end_tag(&self) -> bool {
        self.word_ahead(1).starts_with("end") && self.word_ahead(1) != "endgeneration"
    }

    fn tag(&mut self) -> Result<Option<Statement>> {
        let tag_start = self.offset();
        self.expect("{%")?;
        let start = self.offset();
        let name = self.name()?;
        let statement = match &*name {
            _ if self.engine.lacks(&name) => Err(Failure::syntax(start, format!("the engine has no {{% {name} %}}"))),
            "if" => self.if_block(start),
            "for" => self.for_block(start),
            "set" => self.set(start),
            "macro" => self.macro_block(start),
            "call" => self.call_block(start),
            "filter" => self.filter_block(start),
            "with" => self.with_block(start),
            "block" | "autoescape" => self.plain_block(&name, start),
            "do" => self.require(Feature::DoTag, start).and_then(|()| self.expression().map(Statement::Do)),
            "print" => self.require(Feature::PrintTag, start).and_then(|()| self.expression().map(Statement::Print)),
            "break" => Ok(Statement::Break),
            "continue" => Ok(Statement::Continue),
            // These only mark the answers for training.
            "generation" | "endgeneration" => {
                self.expect("%}")?;
                self.note(Construct::TrainingTag, start, self.span_from(tag_start), Vec::new());
                return Ok(None);
            }
            _ => Err(unknown_tag(&name, start)),
        }?;
        self.expect("%}")?;
        Ok(Some(statement))
    }

    /// Takes the end of an opening tag, and the body after it.
    fn body(&mut self, ends: &[&str]) -> Result<Vec<Statement>> {
        let offset = self.offset();
        if self.word() == ":" && self.word_ahead(1) == "%}" {
            self.require(Feature::ColonInTag, offset)?;
            self.advance();
            self.note(Construct::Respelled(" ".into()), offset, self.span_from(offset), Vec::new());
        }
        self.expect("%}")?;
        self.statements(ends)
    }

    /// Takes `{%` and `word`, if they come next.
    fn eat_tag(&mut self, word: &str) -> bool {
        self.word_ahead(1) == word && self.eat("{%") && self.eat(word)
    }

    /// Takes the tag that ends the block which began at `start`, all but its `%}`.
    fn end(&mut self, block: &str, start: usize) -> Result<()> {
        if self.eat_tag(&format!("end{block}")) {
            return Ok(());
        }
        if self.peek().is_none() {
            return Err(Failure::syntax(start, format!("{{% {block} %}} has no {{% end{block} %}}")));
        }
        let (found, line) = (self.word_ahead(1), line_at(self.source, start));
        let message = format!("{{% {found} %}} stands where the {{% {block} %}} of line {line} must end");
        Err(Failure::syntax(self.offset(), message))
    }

    fn body_and_end(&mut self, block: &str, start: usize) -> Result<Vec<Statement>> {
        let body = self.body(&[&format!("end{block}")])?;
        self.end(block, start)?;
        Ok(body)
    }

    fn if_block(&mut self, start: usize) -> Result<Statement> {
        let mut branches = Vec::new();
        loop {
            branches.push((self.expression_or_bare_tuple()?, self.body(&["elif", "else"])?));
            if !self.eat_tag("elif") {
                break;
            }
        }
        let otherwise = if self.eat_tag("else") { self.body(&["endif"])? } else { Vec::new() };
        self.end("if", start)?;
        Ok(Statement::If(branches, otherwise))
    }

    fn for_block(&mut self, start: usize) -> Result<Statement> {
        let target = self.sequence(Self::primary)?;
        self.expect("in")?;
        let mut items = self.expression_or_bare_tuple()?;
        let mut condition = None;
        if let Node::Conditional { value, condition: filter, otherwise: None } = items.node {
            items = *value;
            condition = Some(*filter);
        }
        if self.word() == "recursive" {
            self.require(Feature::RecursiveLoop, self.offset())?;
            self.advance();
        }
        let body = self.body(&["else"])?;
        let otherwise = if self.eat_tag("else") { self.body(&["endfor"])? } else { Vec::new() };
        self.end("for", start)?;
        Ok(Statement::For(Box::new(For { target, items, condition, body, otherwise })))
    }

    fn set(&mut self, start: usize) -> Result<Statement> {
        let target = self.sequence(Self::primary_with_members)?;
        if self.eat("=") {
            return Ok(Statement::Set(target, Box::new(self.sequence(Self::expression)?)));
        }
        let mut filters = Vec::new();
        while self.eat("|") {
            if !self.engine.has(Feature::FilterInSetBlock) {
                filters.push(Step::invalid(start, Feature::FilterInSetBlock));
            }
            self.filter(start..start, &mut filters)?;
        }
        let body = self.body_and_end("set", start)?;
        Ok(Statement::Set(target, Box::new(captured(start, body, filters))))
    }

    fn filter_block(&mut self, start: usize) -> Result<Statement> {
        let mut filters = Vec::new();
        self.filter(start..start, &mut filters)?;
        while self.word() == "|" {
            self.require(Feature::FilterChainInTag, self.offset())?;
            self.advance();
            self.filter(start..start, &mut filters)?;
        }
        let body = self.body_and_end("filter", start)?;
        Ok(Statement::Print(captured(start, body, filters)))
    }

    fn parameters(&mut self) -> Result<Vec<(Name, Option<Expr>)>> {
        self.expect("(")?;
        let mut parameters = Vec::new();
        while !self.eat(")") {
            let name = self.name()?;
            let default = if self.eat("=") { Some(self.expression()?) } else { None };
            parameters.push((name, default));
            self.separator(")")?;
        }
        Ok(parameters)
    }

    fn macro_block(&mut self, start: usize) -> Result<Statement> {
        let name = self.name()?;
        let parameters = self.parameters()?;
        let body = self.body_and_end("macro", start)?;
        Ok(Statement::Macro(name, Rc::new(Macro { parameters, body })))
    }

    fn call_block(&mut self, start: usize) -> Result<Statement> {
        let parameters = if self.word() == "(" { self.parameters()? } else { Vec::new() };
        let mut callee = Expr { offset: start, node: Node::Name(self.name()?) };
        let arguments: Vec<Argument> = self.arguments(&mut Vec::new())?;
        let body = self.body_and_end("call", start)?;
        if !self.engine.has(Feature::CallBlock) {
            callee.node = Node::Invalid(Feature::CallBlock.lacking().into());
        }
        Ok(Statement::Call(callee, arguments, Rc::new(Macro { parameters, body })))
    }

    /// Its site has each name and value as parts, and last all that lies between them and `endwith`.
    fn with_block(&mut self, start: usize) -> Result<Statement> {
        self.require(Feature::WithBlock, start)?;
        let mut assignments = Vec::new();
        let mut parts = Vec::new();
        while self.word() != "%}" {
            let target = self.primary()?;
            parts.push(self.span_from(target.offset));
            self.expect("=")?;
            let value_start = self.offset();
            assignments.push((target, self.expression()?));
            parts.push(self.span_from(value_start));
            self.separator("%}")?;
        }
        let body_start = self.offset();
        let body = self.body_and_end("with", start)?;
        let span = self.span_from(start);
        parts.push(body_start..span.end - "endwith".len());
        self.note(Construct::Feature(Feature::WithBlock), start, span, parts);
        Ok(Statement::With(assignments, body))
    }

    /// `{% block name %}` or `{% autoescape false %}`, which only make a scope.
    fn plain_block(&mut self, block: &str, start: usize) -> Result<Statement> {
        self.require(if block == "block" { Feature::NamedBlock } else { Feature::AutoescapeBlock }, start)?;
        let word = self.name()?;
        if block == "autoescape" && !word.eq_ignore_ascii_case("false") {
            return Err(Failure::unchecked("ggufix cannot follow {% autoescape %}").at(start));
        }
        let body = self.body_and_end(block, start)?;
        self.eat(&word);
        Ok(Statement::With(Vec::new(), body))
    }
}

impl Step {
    pub(super) fn invalid(offset: usize, lacking: Feature) -> Self {
        Self { offset, action: Action::Invalid(lacking.lacking().into()) }
    }
}

fn captured(offset: usize, body: Vec<Statement>, filters: Vec<Step>) -> Expr {
    Expr { offset, node: Node::Steps(Box::new(Expr { offset, node: Node::Captured(body) }), filters) }
}

fn unknown_tag(name: &str, offset: usize) -> Box<Failure> {
    let message = match name {
        "else" | "elif" => format!("{{% {name} %}} belongs to no {{% if %}}"),
        "include" | "import" | "from" | "extends" => format!("{{% {name} %}} needs another file, and there is none"),
        _ if name.starts_with("end") => format!("{{% {name} %}} closes nothing"),
        _ => format!("{{% {name} %}} is not a known tag"),
    };
    Failure::syntax(offset, message)
}
