//! What templates expect of Python and transformers, and the filters that must pay before they make a value.

use minijinja::value::{Kwargs, Rest, ValueKind};
use minijinja::{Environment, Error, ErrorKind, State, Value, filters};
use minijinja_contrib::pycompat;

use super::budget::{self, paid, size, spend};
use super::guard;

/// `raise_exception` fails with this kind, which nothing else here does.
pub(super) const RAISED: ErrorKind = ErrorKind::BadInclude;

/// Jinja as transformers sets it up.
pub(super) fn environment() -> Environment<'static> {
    let mut jinja = Environment::new();
    jinja.set_trim_blocks(true);
    jinja.set_lstrip_blocks(true);
    jinja.set_debug(false);
    jinja.set_unknown_method_callback(method);
    jinja.set_formatter(|out, state, value| Ok(out.write_str(&string(state, value)?)?));
    jinja.add_function("raise_exception", |message: Value| Err::<(), _>(Error::new(RAISED, message.to_string())));
    jinja.add_function("strftime_now", strftime_now);
    jinja.add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
    jinja.add_test("sequence", |value: &Value| value.as_str().is_some() || value.as_object().is_some());
    jinja.add_filter("length", |value: &Value| if value.is_undefined() { Ok(0) } else { filters::length(value) });
    jinja.add_filter("string", string);
    jinja.add_filter("tojson", tojson);
    jinja.add_filter(guard::PAID, paid);
    jinja.add_filter(guard::TIMES, times);

    // These can make a value far larger than their arguments.
    jinja.remove_global("debug");
    ["batch", "slice", "format", "chain", "zip"].into_iter().for_each(|name| jinja.remove_filter(name));
    for (name, filter) in [
        ("indent", Value::from_function(filters::indent)),
        ("join", Value::from_function(filters::join)),
        ("trim", Value::from_function(filters::trim)),
    ] {
        jinja.add_filter(name, move |state: &State, args: Rest<Value>| {
            prepay(state, name, args.first().unwrap_or(&Value::UNDEFINED), args.get(1..).unwrap_or_default())?;
            filter.call(state, &args)
        });
    }
    jinja.add_filter("replace", |state: &State, text: String, args: Rest<Value>| {
        method(state, &text.into(), "replace", &args)
    });
    jinja
}

fn method(state: &State, value: &Value, name: &str, args: &[Value]) -> Result<Value, Error> {
    prepay(state, name, value, args)?;
    // pycompat's own never ends for an empty text.
    if let ("count", Some(text), [part]) = (name, value.as_str(), args)
        && let Some(part) = part.as_str()
    {
        return Ok(text.matches(part).count().into());
    }
    paid(state, pycompat::unknown_method_callback(state, value, name, args)?)
}

/// Pays for the most that a filter or method can make of `value`, or for the steps that it can take.
fn prepay(state: &State, name: &str, value: &Value, args: &[Value]) -> Result<(), Error> {
    let text = value.as_str().unwrap_or_default();
    let mut arguments = args.iter().map(size).sum::<Result<usize, _>>()?;
    let times = match name {
        "replace" => text.matches(args.first().and_then(Value::as_str).unwrap_or_default()).count(),
        // As a method it belongs to the separator.
        "join" if value.kind() == ValueKind::String => text.len(),
        "join" => value.try_iter()?.count(),
        "strip" | "lstrip" | "rstrip" | "trim" => text.len() / 16,
        "format" if !text.contains(':') => text.matches('{').count(),
        "format" => return Err(Error::new(ErrorKind::UnknownMethod, "format with a colon")),
        "indent" => {
            let width = args
                .first()
                .map(|width| width.get_attr("width").ok().filter(Value::is_number).unwrap_or(width.clone()));
            let named = args.last().and_then(|named| named.get_attr("width").ok());
            arguments = width.into_iter().chain(named).filter_map(|width| width.as_usize()).max().unwrap_or(4);
            value.to_string().lines().count() + 1
        }
        _ => 0,
    };
    spend(state, times.saturating_mul(arguments))
}

fn times(state: &State, left: Value, right: Value) -> Result<Value, Error> {
    let (value, factor) = if right.is_number() { (left, right) } else { (right, left) };
    let repeats = factor.as_i64().map(|repeats| usize::try_from(repeats).unwrap_or(0));
    let invalid = || Error::new(ErrorKind::InvalidOperation, "these values cannot be multiplied");
    if value.is_number() {
        let whole = value.as_i64().zip(factor.as_i64()).filter(|_| value.is_integer() && factor.is_integer());
        return match whole {
            Some((a, b)) => a.checked_mul(b).map(Value::from).ok_or_else(invalid),
            None => Ok((f64::try_from(value)? * f64::try_from(factor)?).into()),
        };
    }
    let repeats = repeats.ok_or_else(invalid)?;
    spend(state, size(&value)?.max(1).saturating_mul(repeats))?;
    match value.as_str() {
        Some(text) => Ok(text.repeat(repeats).into()),
        None => Ok(std::iter::repeat_n(Vec::from_iter(value.try_iter()?), repeats).flatten().collect()),
    }
}

/// A fixed day, so that two renderings can be compared.
fn strftime_now(format: &str) -> String {
    let fields = [
        ("%Y", "2024"),
        ("%y", "24"),
        ("%m", "07"),
        ("%b", "Jul"),
        ("%B", "July"),
        ("%d", "26"),
        ("%a", "Fri"),
        ("%A", "Friday"),
        ("%H", "12"),
        ("%M", "00"),
        ("%S", "00"),
    ];
    fields.into_iter().fold(format.into(), |date, (field, text)| date.replace(field, text))
}

/// Python's `str`.
fn string(state: &State, value: &Value) -> Result<String, Error> {
    spend(state, size(value)?)?;
    match value.as_str() {
        Some(text) => Ok(text.into()),
        None if value.is_undefined() => Ok(String::new()),
        None => Notation { is_json: false, ..Notation::default() }.write(value, 0),
    }
}

/// Python's `json.dumps`, with the defaults that transformers gives it.
fn tojson(state: &State, value: &Value, options: Kwargs) -> Result<Value, Error> {
    let notation = Notation {
        is_json: true,
        indent: options.get::<Option<usize>>("indent")?.map(|indent| indent.min(16)),
        separators: options.get::<Option<Vec<String>>>("separators")?.and_then(|pair| pair.try_into().ok()),
        sorted: options.get::<Option<bool>>("sort_keys")?.unwrap_or(false),
    };
    let separators = notation.separators.iter().flatten().map(String::len).sum::<usize>();
    spend(state, size(value)?.saturating_mul(1 + separators / 16))?;
    budget::paid(state, notation.write(value, 0)?.into())
}

/// How Python writes nested values, as JSON or as its own literals.
#[derive(Default)]
struct Notation {
    is_json: bool,
    indent: Option<usize>,
    separators: Option<[String; 2]>,
    sorted: bool,
}

impl Notation {
    fn write(&self, value: &Value, depth: usize) -> Result<String, Error> {
        let (open, close) = match (value.kind(), self.is_json) {
            (ValueKind::Map, _) => ('{', '}'),
            (ValueKind::Seq | ValueKind::Iterable, _) => ('[', ']'),
            (_, true) => return Ok(serde_json::json!(value).to_string()),
            (ValueKind::String, _) => return Ok(format!("'{}'", value.to_string().replace('\n', "\\n"))),
            (ValueKind::Bool, _) => return Ok(if value.is_true() { "True" } else { "False" }.into()),
            (ValueKind::None, _) => return Ok("None".into()),
            _ => return Ok(value.to_string()),
        };
        let [comma, colon] = match &self.separators {
            Some([comma, colon]) => [comma.as_str(), colon],
            None => [if self.indent.is_some() { "," } else { ", " }, ": "],
        };
        let mut items: Vec<Value> = value.try_iter()?.collect();
        if self.sorted && open == '{' {
            items.sort();
        }
        let line = |depth: usize| {
            let indent = self.indent.filter(|_| !items.is_empty());
            indent.map(|indent| format!("\n{:1$}", "", indent * depth)).unwrap_or_default()
        };
        let entries = items.iter().map(|item| {
            let member = (open == '{').then(|| self.write(&value.get_item(item)?, depth + 1)).transpose()?;
            let member = member.map(|member| format!("{colon}{member}")).unwrap_or_default();
            Ok(line(depth + 1) + &self.write(item, depth + 1)? + &member)
        });
        Ok(format!("{open}{}{}{close}", entries.collect::<Result<Vec<_>, Error>>()?.join(comma), line(depth)))
    }
}
