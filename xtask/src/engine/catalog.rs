//! The filters, methods and tests to try, and the templates that try them.

use ggufix_chat::{Form, Kind};

/// A name with one valid call of it.
pub struct Builtin {
    pub name: &'static str,
    pub is_test: bool,
    /// The kind of value on which its arguments are tried.
    pub usual_subject: Kind,
    pub parameters: Vec<Parameter>,
    /// Its arguments are not tried one by one.
    pub is_free_form: bool,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: &'static str,
    pub value: &'static str,
    pub is_optional: bool,
    pub is_by_keyword: bool,
}

pub fn builtins() -> Vec<Builtin> {
    let mut builtins = Vec::new();
    let mut heading = "";
    for line in include_str!("builtins.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if line.starts_with('[') {
            heading = line.trim_matches(['[', ']']);
            continue;
        }
        let (name, call) = line.split_once(' ').unwrap_or((line, ""));
        let parameters = call.trim_start_matches('!').split(';').filter_map(|text| {
            let (marked, value) = text.trim().split_once('=')?;
            let name = marked.trim_start_matches(['?', '*']);
            Some(Parameter { name, value, is_optional: marked.contains('?'), is_by_keyword: marked.contains('*') })
        });
        builtins.push(Builtin {
            name,
            is_test: heading == "tests",
            usual_subject: Kind::ALL.into_iter().find(|kind| kind.name() == heading).unwrap_or(Kind::Int),
            parameters: parameters.collect(),
            is_free_form: call.starts_with('!'),
        });
    }
    builtins
}

impl Builtin {
    pub fn forms(&self) -> &'static [Form] {
        if self.is_test { &[Form::Test] } else { &[Form::Filter, Form::Method] }
    }

    pub fn required(&self) -> Vec<Parameter> {
        self.parameters.iter().copied().filter(|parameter| !parameter.is_optional).collect()
    }

    /// The builtin applied to `x`.
    pub fn expression(&self, form: Form, arguments: &[Parameter]) -> String {
        let written = |argument: &Parameter| {
            if argument.is_by_keyword { format!("{}={}", argument.name, argument.value) } else { argument.value.into() }
        };
        let (name, arguments) = (self.name, Vec::from_iter(arguments.iter().map(written)).join(", "));
        match form {
            Form::Method => format!("x.{name}({arguments})"),
            Form::Filter if arguments.is_empty() => format!("x | {name}"),
            Form::Filter => format!("x | {name}({arguments})"),
            // Only `select` and its like can name a test that is a symbol.
            Form::Test if !name.starts_with(char::is_alphabetic) => format!("[x] | select('{name}', {arguments})"),
            Form::Test if arguments.is_empty() => format!("x is {name}"),
            Form::Test => format!("x is {name}({arguments})"),
        }
    }

    /// A template that fails unless the engine accepts the call.
    pub fn probe(&self, form: Form, subject: Kind, arguments: &[Parameter]) -> String {
        let attribute = arguments.iter().find(|argument| argument.name == "attribute");
        let value = match (subject, attribute.map(|attribute| attribute.value)) {
            (Kind::List, Some("'a'")) => "[{'a': 2}, {'a': 1}]",
            (Kind::Tuple, Some("'a'")) => "({'a': 2}, {'a': 1})",
            (Kind::List, Some("1")) => "[(1, 2), (2, 1)]",
            _ => sample(subject),
        };
        probe(value, &self.expression(form, arguments))
    }
}

/// An expression that has a value of this kind, within a [`probe`].
pub fn sample(kind: Kind) -> &'static str {
    match kind {
        Kind::Undefined => "nothing",
        Kind::None => "none",
        Kind::False => "false",
        Kind::True => "true",
        Kind::Int => "1",
        Kind::Float => "1.5",
        Kind::Str => "'a b'",
        Kind::List => "[2, 1]",
        Kind::Tuple => "(2, 1)",
        Kind::Dict => "{'a': 1}",
        Kind::Namespace => "namespace(a=1)",
        Kind::Loop => "loop",
        Kind::Function => "range",
    }
}

/// A template that fails unless `expression` can be worked out, with `subject` as `x`.
pub fn probe(subject: &str, expression: &str) -> String {
    // Jinja2's filters are lazy, so the result is read to its end.
    let read = "{% if result is iterable and result is not string %}{% for item in result %}{% endfor %}{% endif %}";
    statement_probe(subject, &format!("{{% set result = {expression} %}}{read}"))
}

/// A template that runs `statements` with `subject` as `x`.
pub fn statement_probe(subject: &str, statements: &str) -> String {
    // llama.cpp first renders a template dozens of times to study it. Those runs have no date, and are kept short.
    let is_real_request = "date_string is defined or documents is defined";
    let body = format!("{{% for once in [1] %}}{{% set x = {subject} %}}{statements}{{% endfor %}}");
    format!("{{% if {is_real_request} %}}{body}{{% endif %}}")
}
