//! Jinja2 compiles a template before it renders it, and then refuses a filter or test that it does not have.
//!
//! It waits with that until the place is reached if the nearest thing around it is an `if`, and not a loop or a macro.

use crate::syntax::{Action, Argument, Expr, Macro, Node, Statement};
use crate::{Engine, Failure, Form};

type Result = std::result::Result<(), Box<Failure>>;

/// A place in a template.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    engine: &'a Engine,
    is_conditional: bool,
}

impl<'a> Scope<'a> {
    pub(crate) fn top(engine: &'a Engine) -> Self {
        Self { engine, is_conditional: false }
    }

    fn inner(self) -> Self {
        Self { is_conditional: false, ..self }
    }

    fn conditional(self) -> Self {
        Self { is_conditional: true, ..self }
    }

    pub(crate) fn compile(self, body: &[Statement]) -> Result {
        body.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(self, statement: &Statement) -> Result {
        match statement {
            Statement::Text(_) | Statement::Break | Statement::Continue => Ok(()),
            Statement::Print(value) | Statement::Do(value) => self.expression(value),
            Statement::Set(_, value) => self.expression(value),
            Statement::If(branches, otherwise) => {
                for (_, body) in branches {
                    self.conditional().compile(body)?;
                }
                self.conditional().compile(otherwise)
            }
            Statement::For(each) => {
                self.expression(&each.items)?;
                self.inner().expressions(&each.condition)?;
                self.inner().compile(&each.body)?;
                self.inner().compile(&each.otherwise)
            }
            Statement::With(assignments, body) => {
                self.expressions(assignments.iter().map(|(_, value)| value))?;
                self.inner().compile(body)
            }
            Statement::Macro(_, definition) => self.definition(definition),
            Statement::Call(_, arguments, caller) => {
                self.arguments(arguments)?;
                self.definition(caller)
            }
        }
    }

    fn definition(self, definition: &Macro) -> Result {
        self.inner().expressions(definition.parameters.iter().filter_map(|(_, default)| default.as_ref()))?;
        self.inner().compile(&definition.body)
    }

    fn expressions<'e>(self, all: impl IntoIterator<Item = &'e Expr>) -> Result {
        all.into_iter().try_for_each(|expression| self.expression(expression))
    }

    fn arguments(self, arguments: &[Argument]) -> Result {
        self.expressions(arguments.iter().map(|argument| match argument {
            Argument::Positional(value) | Argument::Keyword(_, value) => value,
            Argument::SpreadList(value) | Argument::SpreadDict(value) => value,
        }))
    }

    fn expression(self, expression: &Expr) -> Result {
        match &expression.node {
            Node::Literal(_) | Node::Name(_) | Node::Invalid(_) | Node::Conditional { .. } => Ok(()),
            Node::List(items) | Node::Tuple(items) => self.expressions(items),
            Node::Dict(entries) => self.expressions(entries.iter().flat_map(|(key, value)| [key, value])),
            Node::Not(operand) | Node::Sign(_, operand) => self.expression(operand),
            Node::Captured(body) => self.inner().compile(body),
            Node::Operations(first, operations) => {
                self.expression(first)?;
                // Jinja2 works out `false and …` beforehand, and never compiles the rest.
                let may_be_skipped = |operator| matches!((&first.node, operator), (Node::Literal(_), "and" | "or"));
                let compiled = operations.iter().filter(|operation| !may_be_skipped(operation.operator));
                self.expressions(compiled.map(|operation| &operation.operand))
            }
            Node::Steps(subject, steps) => {
                self.expression(subject)?;
                steps.iter().try_for_each(|step| self.action(&step.action, step.offset))
            }
        }
    }

    fn action(self, action: &Action, offset: usize) -> Result {
        match action {
            Action::Attribute(_) | Action::Negate | Action::Invalid(_) => Ok(()),
            Action::Index(index) => self.expression(index),
            Action::Slice(bounds) => self.expressions(bounds.iter().flatten()),
            Action::Call(arguments) | Action::Builtin(Form::Method, _, arguments) => self.arguments(arguments),
            Action::Builtin(form, name, arguments) => {
                if !self.is_conditional && !self.engine.has_builtin(*form, name) {
                    return Err(Failure::syntax(offset, format!("Jinja2 has no {}", form.describe(name))));
                }
                self.arguments(arguments)
            }
        }
    }
}
