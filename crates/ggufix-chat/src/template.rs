//! A parsed template.

use std::rc::Rc;

use crate::compile::Scope;
use crate::failure::Result;
use crate::run::{Run, Usage};
use crate::syntax::{self, Construct, Site, Statement};
use crate::value::Value;
use crate::{Engine, Failure, Form};

/// The longest published template has about 150 kB.
const MAX_TEMPLATE_BYTES: usize = 1 << 20;

/// A template that an engine has parsed.
pub struct Template<'a> {
    /// The text, with a line feed for every kind of line end.
    pub(crate) source: String,
    pub(crate) engine: &'a Engine,
    pub(crate) sites: Vec<Site>,
    body: Vec<Statement>,
}

impl<'a> Template<'a> {
    /// Parses `source` as `engine` does.
    pub fn parse(source: &str, engine: &'a Engine) -> std::result::Result<Self, Failure> {
        if source.len() > MAX_TEMPLATE_BYTES {
            return Err(*Failure::unchecked("it is longer than 1 MiB"));
        }
        let source = source.replace("\r\n", "\n").replace('\r', "\n");
        let (body, sites) = syntax::parse(&source, engine).map_err(|failure| failure.within(&source))?;
        Ok(Self { source, engine, sites, body })
    }

    /// Renders the template. `variables` is a dict as a template would write it, such as `{'name': none}`.
    pub fn render(&self, variables: &str) -> std::result::Result<String, Failure> {
        self.render_watching(variables, None).0
    }

    /// Also tells what the template did with the string among the variables that equals `watched`.
    pub(crate) fn render_watching(
        &self,
        variables: &str,
        watched: Option<&str>,
    ) -> (std::result::Result<String, Failure>, Usage) {
        let mut run = Run::new(self.engine);
        let prompt = define(&mut run, variables, watched).and_then(|()| run.render(&self.body));
        (prompt.map_err(|failure| failure.within(&self.source)), run.usage.get())
    }

    /// What Jinja2 refuses as it compiles the template, before anything is rendered.
    pub fn compile_failure(&self) -> Option<Failure> {
        Scope::top(self.engine).compile(&self.body).err().map(|failure| failure.within(&self.source))
    }

    /// The first filter, method or test that the template names and the engine lacks, whether or not it is reached.
    pub fn first_missing_builtin(&self) -> Option<Failure> {
        self.sites.iter().find_map(|site| {
            let Construct::Builtin(form, name) = &site.construct else { return None };
            // Any other name after a dot may be a macro that a namespace holds.
            let is_builtin = *form != Form::Method || Engine::reference().has_builtin(*form, name);
            if !is_builtin || self.engine.has_builtin(*form, name) {
                return None;
            }
            let failure = Failure::error(format!("the engine has no {}", form.describe(name)));
            Some(failure.at(site.offset).within(&self.source))
        })
    }
}

fn define(run: &mut Run, variables: &str, watched: Option<&str>) -> Result<()> {
    let dict = run.evaluate(&syntax::parse_expression(variables, run.engine)?)?;
    for (name, value) in run.entries(&dict)? {
        run.set_variable(&run.text(&name)?, value)?;
    }
    run.watched = watched.and_then(|text| find_string(&dict, text));
    Ok(())
}

fn find_string(value: &Value, wanted: &str) -> Option<Rc<str>> {
    match value {
        Value::Str(text) if **text == *wanted => Some(text.clone()),
        Value::List(items) => items.borrow().iter().find_map(|item| find_string(item, wanted)),
        Value::Dict(entries) => entries.borrow().iter().find_map(|(_, item)| find_string(item, wanted)),
        _ => None,
    }
}
