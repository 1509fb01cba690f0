//! Calls of macros, methods and functions.

use super::Run;
use crate::failure::Result;
use crate::syntax::{Argument, Macro, Name};
use crate::value::{Function, Value};
use crate::{Failure, Feature, Form};

#[derive(Default)]
pub(crate) struct Arguments {
    pub(crate) positional: Vec<Value>,
    pub(crate) keywords: Vec<(Name, Value)>,
    /// The body of `{% call %}`.
    pub(crate) caller: Option<Value>,
}

impl Arguments {
    pub(crate) fn find(&self, position: usize, keyword: &str) -> Option<&Value> {
        self.keyword(keyword).or(self.positional.get(position))
    }

    pub(crate) fn keyword(&self, keyword: &str) -> Option<&Value> {
        self.keywords.iter().find(|(name, _)| **name == *keyword).map(|(_, value)| value)
    }

    /// The argument, or an undefined value.
    pub(crate) fn get(&self, position: usize, keyword: &str) -> Value {
        self.find(position, keyword).cloned().unwrap_or_default()
    }

    /// The same without the first `count` positional ones.
    pub(crate) fn after(&self, count: usize) -> Self {
        let positional = self.positional.iter().skip(count).cloned().collect();
        Self { positional, keywords: self.keywords.clone(), caller: None }
    }

    pub(crate) fn count(&self) -> usize {
        self.positional.len() + self.keywords.len()
    }
}

impl Run<'_> {
    pub(super) fn arguments(&mut self, written: &[Argument]) -> Result<Arguments> {
        let mut arguments = Arguments::default();
        for argument in written {
            match argument {
                Argument::Positional(expr) => arguments.positional.push(self.evaluate(expr)?),
                Argument::Keyword(name, expr) => arguments.keywords.push((name.clone(), self.evaluate(expr)?)),
                Argument::SpreadList(expr) => {
                    let list = self.evaluate(expr)?;
                    arguments.positional.extend(self.items(&list)?);
                }
                Argument::SpreadDict(expr) => {
                    let dict = self.evaluate(expr)?;
                    for (key, value) in self.entries(&dict)? {
                        arguments.keywords.push((self.text(&key)?, value));
                    }
                }
            }
        }
        Ok(arguments)
    }

    pub(super) fn call_method(&mut self, subject: &Value, name: &Name, written: &[Argument]) -> Result<Value> {
        let function = self.attribute(subject, name)?;
        if function.is_undefined() {
            return Err(self.lacks_builtin(Form::Method, name, subject));
        }
        let arguments = self.arguments(written)?;
        self.call(&function, arguments)
    }

    pub(super) fn call(&mut self, callee: &Value, arguments: Arguments) -> Result<Value> {
        match callee {
            Value::Function(function) => match &**function {
                Function::Global(name) => self.function(name, &arguments),
                Function::Method(subject, name) => self.builtin(Form::Method, name, subject, &arguments),
                Function::Macro(definition, home) => self.call_macro(definition, *home, &arguments),
            },
            Value::Loop(..) if self.has(Feature::RecursiveLoop) => {
                Err(Failure::unchecked("ggufix cannot follow a recursive loop"))
            }
            _ => Err(Failure::error(format!("{} cannot be called", callee.kind().describe()))),
        }
    }

    fn call_macro(&mut self, definition: &Macro, home: usize, arguments: &Arguments) -> Result<Value> {
        let scope = self.new_scope(if self.has(Feature::MacroSeesCaller) { self.scope } else { home })?;
        let text = self.in_scope(scope, |run| {
            run.bind(definition, arguments)?;
            run.render(&definition.body)
        })?;
        self.string(&text)
    }

    /// llama.cpp takes the first parameters as given, as many as there are arguments, and the others as left out.
    fn bind(&mut self, definition: &Macro, arguments: &Arguments) -> Result<()> {
        let is_python = self.has(Feature::PythonArguments);
        for (position, (name, default)) in definition.parameters.iter().enumerate() {
            self.spend(arguments.keywords.len().saturating_mul(name.len()))?;
            let is_given =
                if is_python { arguments.find(position, name).is_some() } else { position < arguments.count() };
            let value = match default {
                _ if is_given => arguments.get(position, name),
                Some(default) => self.evaluate(default)?,
                None => self.require(Feature::PythonArguments).map(|()| Value::Undefined)?,
            };
            self.set_variable(name, value)?;
        }
        if is_python {
            let further = arguments.after(definition.parameters.len());
            self.set_variable(&"varargs".into(), self.tuple(further.positional)?)?;
            let mut keywords = Vec::new();
            for (name, value) in further.keywords {
                if !definition.parameters.iter().any(|(parameter, _)| *parameter == name) {
                    keywords.push((Value::Str(name), value));
                }
            }
            self.set_variable(&"kwargs".into(), self.dict(keywords)?)?;
        }
        if let Some(caller) = &arguments.caller {
            self.set_variable(&"caller".into(), caller.clone())?;
        }
        Ok(())
    }
}
