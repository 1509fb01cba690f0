//! One rendering of a template: its variables, and the budget that bounds its time and memory.

mod calls;
mod expressions;
mod members;
mod operators;
mod statements;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub(crate) use calls::Arguments;

use crate::failure::Result;
use crate::syntax::Name;
use crate::value::Value;
use crate::{Engine, Failure, Feature};

/// Each byte that is made or looked at costs 1. Published templates use less than a tenth of this.
const BUDGET: usize = 16 << 20;
/// What one expression or statement costs.
const STEP_COST: usize = 16;
/// Blocks, expressions and macro calls within each other. This many fit in a stack of 1 MB.
const MAX_DEPTH: usize = 160;

pub(crate) struct Run<'a> {
    pub(crate) engine: &'a Engine,
    budget: Cell<usize>,
    depth: usize,
    /// Every list and dict. They can hold each other in circles and long chains, which `drop` takes apart.
    containers: RefCell<Vec<Value>>,
    /// Every scope so far. They name each other by their index.
    scopes: Vec<Scope>,
    scope: usize,
    /// The string whose use is recorded.
    pub(crate) watched: Option<Rc<str>>,
    pub(crate) usage: Cell<Usage>,
}

#[derive(Default)]
struct Scope {
    parent: Option<usize>,
    variables: Vec<(Name, Value)>,
}

/// What a template did with the watched string. llama.cpp learns in this way what a template expects.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub(crate) is_used: bool,
    pub(crate) is_used_as_list: bool,
}

impl<'a> Run<'a> {
    pub(crate) fn new(engine: &'a Engine) -> Self {
        Self {
            engine,
            budget: Cell::new(BUDGET),
            depth: 0,
            containers: RefCell::default(),
            scopes: vec![Scope::default()],
            scope: 0,
            watched: None,
            usage: Cell::default(),
        }
    }

    pub(crate) fn has(&self, feature: Feature) -> bool {
        self.engine.has(feature)
    }

    pub(crate) fn require(&self, feature: Feature) -> Result<()> {
        if self.has(feature) { Ok(()) } else { Err(Failure::error(feature.lacking())) }
    }

    pub(crate) fn spend(&self, cost: usize) -> Result<()> {
        let left = self.budget.get().checked_sub(cost);
        self.budget.set(left.ok_or_else(|| Failure::unchecked("it takes more time or memory than ggufix allows"))?);
        Ok(())
    }

    /// Pays for `count` values before they are made.
    pub(crate) fn spend_on_values(&self, count: usize) -> Result<()> {
        self.spend(count.saturating_mul(size_of::<Value>()))
    }

    /// Runs `work` as one step, one level deeper.
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.spend(STEP_COST)?;
        if self.depth == MAX_DEPTH {
            return Err(Failure::too_deep());
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    pub(crate) fn write(&self, out: &mut String, text: &str) -> Result<()> {
        self.spend(1 + text.len())?;
        out.push_str(text);
        Ok(())
    }

    pub(crate) fn repeat(&self, text: &str, count: usize) -> Result<String> {
        self.spend(text.len().saturating_mul(count))?;
        Ok(text.repeat(count))
    }

    pub(crate) fn string(&self, text: &str) -> Result<Value> {
        self.spend(STEP_COST + text.len())?;
        Ok(text.into())
    }

    pub(crate) fn list(&self, items: Vec<Value>) -> Result<Value> {
        self.keep(Value::List(Rc::new(items.into())))
    }

    pub(crate) fn tuple(&self, items: Vec<Value>) -> Result<Value> {
        self.keep(Value::Tuple(Rc::new(items.into())))
    }

    pub(crate) fn dict(&self, pairs: Vec<(Value, Value)>) -> Result<Value> {
        let entries = Rc::default();
        let dict = self.keep(Value::Dict(Rc::clone(&entries)))?;
        for (key, value) in pairs {
            self.insert(&entries, key, value)?;
        }
        Ok(dict)
    }

    fn keep(&self, container: Value) -> Result<Value> {
        self.spend_on_values(container.size() + 4)?;
        self.containers.borrow_mut().push(container.clone());
        Ok(container)
    }

    /// Records that the template used `value`.
    pub(crate) fn notice(&self, value: &Value) {
        if self.is_watched(value) {
            self.usage.set(Usage { is_used: true, ..self.usage.get() });
        }
    }

    /// Records that the template took `value` for a list.
    pub(crate) fn notice_as_list(&self, value: &Value) {
        if self.is_watched(value) {
            self.usage.set(Usage { is_used: true, is_used_as_list: true });
        }
    }

    fn is_watched(&self, value: &Value) -> bool {
        matches!((value, &self.watched), (Value::Str(text), Some(watched)) if Rc::ptr_eq(text, watched))
    }

    fn new_scope(&mut self, parent: usize) -> Result<usize> {
        self.spend(2 * size_of::<Scope>())?;
        self.scopes.push(Scope { parent: Some(parent), variables: Vec::new() });
        Ok(self.scopes.len() - 1)
    }

    fn in_scope<T>(&mut self, scope: usize, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.scope, scope);
        let result = work(self);
        self.scope = outer;
        result
    }

    fn variable(&self, name: &str) -> Result<Value> {
        let mut next = Some(self.scope);
        while let Some(index) = next {
            let scope = &self.scopes[index];
            self.spend((1 + scope.variables.len()).saturating_mul(1 + name.len() / 16))?;
            if let Some((_, value)) = scope.variables.iter().find(|(candidate, _)| **candidate == *name) {
                return Ok(value.clone());
            }
            next = scope.parent;
        }
        Ok(Value::Undefined)
    }

    pub(crate) fn set_variable(&mut self, name: &Name, value: Value) -> Result<()> {
        let count = self.scopes[self.scope].variables.len();
        self.spend(size_of::<(Name, Value)>() + count.saturating_mul(1 + name.len() / 16))?;
        let variables = &mut self.scopes[self.scope].variables;
        match variables.iter_mut().find(|(candidate, _)| candidate == name) {
            Some((_, old)) => *old = value,
            None => variables.push((name.clone(), value)),
        }
        Ok(())
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        for container in self.containers.borrow().iter() {
            if let Some(items) = container.as_items() {
                items.take();
            } else if let Some(entries) = container.as_entries() {
                entries.take();
            }
        }
    }
}
