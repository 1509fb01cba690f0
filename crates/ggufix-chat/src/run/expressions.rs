//! Works out the value of an expression.

use std::rc::Rc;

use super::{Run, STEP_COST};
use crate::failure::Result;
use crate::syntax::{Action, Expr, Name, Node, Operation, Step};
use crate::value::{Function, Value};
use crate::{Failure, Form};

impl Run<'_> {
    pub(crate) fn evaluate(&mut self, expr: &Expr) -> Result<Value> {
        self.nested(|run| run.node(&expr.node)).map_err(|failure| failure.at(expr.offset))
    }

    fn node(&mut self, node: &Node) -> Result<Value> {
        match node {
            Node::Literal(value) => Ok(value.clone()),
            Node::Name(name) => self.named(name),
            Node::List(items) => self.evaluate_all(items).and_then(|items| self.list(items)),
            Node::Tuple(items) => self.evaluate_all(items).and_then(|items| self.tuple(items)),
            Node::Dict(entries) => self.dict_literal(entries),
            Node::Not(operand) => self.evaluate(operand).map(|value| Value::Bool(!value.is_true())),
            Node::Sign(sign, operand) => self.evaluate(operand).and_then(|value| self.signed(sign, value)),
            Node::Operations(first, operations) => self.operations(first, operations),
            Node::Steps(subject, steps) => self.steps(subject, steps),
            Node::Conditional { value, condition, otherwise } => self.choose(condition, value, otherwise.as_deref()),
            Node::Captured(body) => self.render(body).and_then(|text| self.string(&text)),
            Node::Invalid(message) => Err(Failure::error(&**message)),
        }
    }

    fn named(&self, name: &Name) -> Result<Value> {
        let value = self.variable(name)?;
        if value.is_undefined() && self.engine.has_function(name) {
            return Ok(Value::Function(Rc::new(Function::Global(name.clone()))));
        }
        self.notice(&value);
        Ok(value)
    }

    fn evaluate_all(&mut self, exprs: &[Expr]) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for expr in exprs {
            values.push(self.evaluate(expr)?);
        }
        Ok(values)
    }

    fn dict_literal(&mut self, entries: &[(Expr, Expr)]) -> Result<Value> {
        let mut pairs = Vec::new();
        for (key, value) in entries {
            pairs.push((self.evaluate(key)?, self.evaluate(value)?));
        }
        self.dict(pairs)
    }

    fn choose(&mut self, condition: &Expr, value: &Expr, otherwise: Option<&Expr>) -> Result<Value> {
        if self.evaluate(condition)?.is_true() {
            return self.evaluate(value);
        }
        otherwise.map_or(Ok(Value::Undefined), |otherwise| self.evaluate(otherwise))
    }

    fn operations(&mut self, first: &Expr, operations: &[Operation]) -> Result<Value> {
        let mut result = self.evaluate(first)?;
        let mut last_operand = Value::Undefined;
        for Operation { offset, operator, operand, is_chained } in operations {
            self.spend(1)?;
            let is_settled = match *operator {
                "or" => result.is_true(),
                "and" => !result.is_true(),
                _ => *is_chained && !result.is_true(),
            };
            if is_settled {
                continue;
            }
            let right = self.evaluate(operand)?;
            let left = if *is_chained { &last_operand } else { &result };
            result = self.operate(operator, left, &right).map_err(|failure| failure.at(*offset))?;
            last_operand = right;
        }
        Ok(result)
    }

    pub(super) fn steps(&mut self, subject: &Expr, steps: &[Step]) -> Result<Value> {
        let mut value = self.evaluate(subject)?;
        if let (Value::Undefined, Node::Name(name), Some(Action::Call(_))) =
            (&value, &subject.node, steps.first().map(|step| &step.action))
        {
            return Err(Failure::error(format!("there is no function or macro {name}()")));
        }
        for step in steps {
            self.spend(STEP_COST)?;
            value = self.step(&value, &step.action).map_err(|failure| failure.at(step.offset))?;
        }
        Ok(value)
    }

    fn step(&mut self, subject: &Value, action: &Action) -> Result<Value> {
        match action {
            Action::Attribute(name) => self.attribute(subject, name),
            Action::Index(key) => self.evaluate(key).and_then(|key| self.index(subject, &key)),
            Action::Slice(bounds) => self.slice(subject, bounds),
            Action::Call(arguments) => self.arguments(arguments).and_then(|arguments| self.call(subject, arguments)),
            Action::Builtin(Form::Method, name, arguments) => self.call_method(subject, name, arguments),
            Action::Builtin(form, name, arguments) => {
                self.arguments(arguments).and_then(|arguments| self.builtin(*form, name, subject, &arguments))
            }
            Action::Negate => Ok(Value::Bool(!subject.is_true())),
            Action::Invalid(message) => Err(Failure::error(&**message)),
        }
    }
}
