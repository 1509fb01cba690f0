//! Runs tags and blocks.

use std::rc::Rc;

use super::{Run, STEP_COST};
use crate::failure::Result;
use crate::syntax::{Action, Argument, Expr, For, Macro, Node, Statement, Step};
use crate::value::{Function, Value};
use crate::{Failure, Feature};

/// How a block ended.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

impl Run<'_> {
    /// The text that a whole template, a macro or a captured block writes.
    pub(crate) fn render(&mut self, body: &[Statement]) -> Result<String> {
        let mut out = String::new();
        if self.block(body, &mut out)? != Flow::Next {
            return Err(Failure::error("{% break %} or {% continue %} stands outside a loop"));
        }
        Ok(out)
    }

    fn block(&mut self, body: &[Statement], out: &mut String) -> Result<Flow> {
        self.nested(|run| {
            for statement in body {
                run.spend(STEP_COST)?;
                let flow = run.statement(statement, out)?;
                if flow != Flow::Next {
                    return Ok(flow);
                }
            }
            Ok(Flow::Next)
        })
    }

    fn statement(&mut self, statement: &Statement, out: &mut String) -> Result<Flow> {
        match statement {
            Statement::Text(text) => self.write(out, text),
            Statement::Print(expr) => self.evaluate(expr).and_then(|value| self.print(&value, out)),
            Statement::Do(expr) => self.evaluate(expr).map(drop),
            Statement::Set(target, expr) => self.evaluate(expr).and_then(|value| self.assign(target, value)),
            Statement::Macro(name, definition) => self.set_variable(name, self.closure(definition)),
            Statement::Call(callee, arguments, body) => self.call_block(callee, arguments, body, out),
            Statement::If(branches, otherwise) => return self.if_block(branches, otherwise, out),
            Statement::For(block) => return self.for_block(block, out),
            Statement::With(assignments, body) => return self.with_block(assignments, body, out),
            Statement::Break => return Ok(Flow::Break),
            Statement::Continue => return Ok(Flow::Continue),
        }?;
        Ok(Flow::Next)
    }

    fn closure(&self, definition: &Rc<Macro>) -> Value {
        Value::Function(Rc::new(Function::Macro(definition.clone(), self.scope)))
    }

    fn call_block(&mut self, callee: &Expr, arguments: &[Argument], body: &Rc<Macro>, out: &mut String) -> Result<()> {
        let function = self.evaluate(callee)?;
        let mut arguments = self.arguments(arguments)?;
        arguments.caller = Some(self.closure(body));
        let text = self.call(&function, arguments).map_err(|failure| failure.at(callee.offset))?;
        self.print(&text, out)
    }

    fn if_block(
        &mut self,
        branches: &[(Expr, Vec<Statement>)],
        otherwise: &[Statement],
        out: &mut String,
    ) -> Result<Flow> {
        let mut chosen = otherwise;
        for (condition, body) in branches {
            if self.evaluate(condition)?.is_true() {
                chosen = body;
                break;
            }
        }
        let length_before = out.len();
        let flow = self.block(chosen, out)?;
        if flow != Flow::Next && !self.has(Feature::TextBeforeBreak) {
            out.truncate(length_before);
        }
        Ok(flow)
    }

    fn with_block(&mut self, assignments: &[(Expr, Expr)], body: &[Statement], out: &mut String) -> Result<Flow> {
        let scope = self.new_scope(self.scope)?;
        for (target, expr) in assignments {
            let value = self.evaluate(expr)?;
            self.in_scope(scope, |run| run.assign(target, value))?;
        }
        self.in_scope(scope, |run| run.block(body, out))
    }

    fn for_block(&mut self, block: &For, out: &mut String) -> Result<Flow> {
        let items = self.loop_items(block).map_err(|failure| failure.at(block.items.offset))?;
        let all = self.list(items.clone())?.as_items().cloned().unwrap_or_default();
        let loop_name = "loop".into();
        let mut scope = self.new_scope(self.scope)?;
        let mut finished_a_round = false;
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 && self.has(Feature::ScopePerIteration) {
                scope = self.new_scope(self.scope)?;
            }
            let flow = self.in_scope(scope, |run| {
                run.set_variable(&loop_name, Value::Loop(all.clone(), index))?;
                run.assign(&block.target, item)?;
                run.block(&block.body, out)
            })?;
            match flow {
                Flow::Next => finished_a_round = true,
                Flow::Continue => {}
                Flow::Break => break,
            }
        }
        if finished_a_round { Ok(Flow::Next) } else { self.block(&block.otherwise, out) }
    }

    /// The items that a loop goes through, after its condition.
    fn loop_items(&mut self, block: &For) -> Result<Vec<Value>> {
        let value = self.evaluate(&block.items)?;
        self.notice_as_list(&value);
        if !self.engine.accepts(["operand", "for", ""], value.kind()) {
            return Err(Failure::error(format!("the engine cannot loop over {}", value.kind().describe())));
        }
        let wants_pairs = matches!(block.target.node, Node::Tuple(_)) && self.has(Feature::LoopOverPairs);
        let items = if wants_pairs && value.as_entries().is_some() { self.pairs(&value)? } else { self.items(&value)? };
        let Some(condition) = &block.condition else { return Ok(items) };

        let scope = self.new_scope(self.scope)?;
        self.in_scope(scope, |run| {
            let mut kept = Vec::new();
            for item in items {
                run.assign(&block.target, item.clone())?;
                if run.evaluate(condition)?.is_true() {
                    kept.push(item);
                }
            }
            Ok(kept)
        })
    }

    fn assign(&mut self, target: &Expr, value: Value) -> Result<()> {
        let assigned = match &target.node {
            Node::Name(name) => self.set_variable(name, value),
            Node::Tuple(targets) => self.unpack(targets, &value),
            Node::Steps(owner, steps) => self.assign_attribute(owner, steps, value),
            _ => Err(Failure::error("only a name can be given a value")),
        };
        assigned.map_err(|failure| failure.at(target.offset))
    }

    fn unpack(&mut self, targets: &[Expr], value: &Value) -> Result<()> {
        if value.as_items().is_none() || value.size() != targets.len() {
            let (kind, count) = (value.kind().describe(), targets.len());
            return Err(Failure::error(format!("{kind} cannot be unpacked into {count} names")));
        }
        for (target, item) in targets.iter().zip(self.items(value)?) {
            if !matches!(target.node, Node::Name(_)) {
                self.require(Feature::NestedUnpacking)?;
            }
            self.nested(|run| run.assign(target, item))?;
        }
        Ok(())
    }

    fn assign_attribute(&mut self, owner: &Expr, steps: &[Step], value: Value) -> Result<()> {
        let Some((Step { action: Action::Attribute(name), .. }, path)) = steps.split_last() else {
            return Err(Failure::error("only a name or an attribute can be given a value"));
        };
        match self.steps(owner, path)? {
            Value::Namespace(entries) => self.insert(&entries, Value::Str(name.clone()), value),
            Value::Dict(entries) => {
                self.require(Feature::AssignToDict)?;
                self.insert(&entries, Value::Str(name.clone()), value)
            }
            other => Err(Failure::error(format!("{} has no attribute to set", other.kind().describe()))),
        }
    }
}
