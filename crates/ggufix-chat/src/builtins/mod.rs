//! Filters, methods, tests and global functions.
//!
//! The engine's description decides whether a call is accepted. The functions here only work out the result, so they
//! take whatever arguments they get. llama.cpp has one table for filters and methods, and so they share their code.

mod formats;
mod functions;
mod lists;
mod strings;
mod tests;
mod values;

use crate::failure::Result;
use crate::run::{Arguments, Run};
use crate::value::Value;
use crate::{Failure, Form};

/// Counts and positions of arguments, as the description of an engine spells them.
const NUMBERS: [&str; 8] = ["0", "1", "2", "3", "4", "5", "6", "7"];

/// One use of a filter or a method.
struct Call<'a> {
    run: &'a Run<'a>,
    form: Form,
    name: &'a str,
    subject: &'a Value,
    arguments: &'a Arguments,
}

impl Run<'_> {
    pub(crate) fn builtin(&self, form: Form, name: &str, subject: &Value, arguments: &Arguments) -> Result<Value> {
        if name == "selectattr" {
            self.notice_as_list(subject);
        }
        self.notice(subject);
        self.check_call(form, name, subject, arguments)?;
        if form == Form::Test {
            return self.test(name, subject, arguments).map(Value::Bool);
        }
        let call = Call { run: self, form, name, subject, arguments };
        self.spend(subject.size())?;
        for family in [values::apply, strings::apply, lists::apply] {
            if let Some(result) = family(&call) {
                return result;
            }
        }
        Err(cannot_follow(&form.describe(name)))
    }

    pub(crate) fn lacks_builtin(&self, form: Form, name: &str, subject: &Value) -> Box<Failure> {
        let builtin = form.describe(name);
        if form == Form::Method || self.engine.has_builtin(form, name) {
            return Failure::error(format!("the engine has no {builtin} for {}", subject.kind().describe()));
        }
        Failure::error(format!("the engine has no {builtin}"))
    }

    fn check_call(&self, form: Form, name: &str, subject: &Value, arguments: &Arguments) -> Result<()> {
        self.spend_on_values(1 + arguments.count())?;
        let [function_line, count_line, argument_line] = form.line_names();
        if !self.engine.accepts([function_line, name, ""], subject.kind()) {
            return Err(self.lacks_builtin(form, name, subject));
        }
        let refusal =
            |what: String| Failure::error(format!("the engine's {} does not take {what}", form.describe(name)));

        if arguments.keywords.is_empty()
            && let Some(count) = NUMBERS.get(arguments.positional.len())
            && self.engine.line([count_line, name, count]).is_some_and(|kinds| !kinds.contains(subject.kind()))
        {
            return Err(refusal(if *count == "1" { "1 argument".into() } else { format!("{count} arguments") }));
        }
        // Most functions give an empty result for these at once, whatever their arguments.
        if subject.is_undefined_or_none() {
            return Ok(());
        }
        for (position, value) in NUMBERS[1..].iter().zip(&arguments.positional) {
            if self.engine.line([argument_line, name, position]).is_some_and(|kinds| !kinds.contains(value.kind())) {
                return Err(refusal(format!("{} as argument {position}", value.kind().describe())));
            }
        }
        for (keyword, value) in &arguments.keywords {
            let kinds =
                self.engine.line([argument_line, name, keyword]).or(self.engine.line([argument_line, name, "*"]));
            if kinds.is_some_and(|kinds| !kinds.contains(value.kind())) {
                return Err(refusal(format!("{} as `{keyword}=`", value.kind().describe())));
            }
        }
        Ok(())
    }
}

impl Call<'_> {
    fn argument(&self, position: usize, keyword: &str) -> Value {
        self.arguments.get(position, keyword)
    }

    fn flag(&self, position: usize, keyword: &str) -> bool {
        self.argument(position, keyword).is_true()
    }

    /// An argument that counts something. A negative one means no limit, as a missing one does.
    fn count(&self, position: usize, keyword: &str) -> Option<usize> {
        let count = u64::try_from(self.argument(position, keyword).as_int()?).ok()?;
        Some(usize::try_from(count).unwrap_or(usize::MAX))
    }

    fn text_argument(&self, position: usize, keyword: &str) -> Result<std::rc::Rc<str>> {
        let text = self.run.text(&self.argument(position, keyword))?;
        self.run.spend(text.len())?;
        Ok(text)
    }
}

fn cannot_follow(what: &str) -> Box<Failure> {
    Failure::unchecked(format!("ggufix cannot follow the {what}"))
}
