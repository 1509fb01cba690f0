//! Filters and methods for strings.

use super::{Call, cannot_follow};
use crate::failure::Result;
use crate::value::Value;
use crate::{Failure, Feature, Form};

type StringFunction = fn(&Call, &str) -> Result<Value>;

pub(super) fn apply(call: &Call) -> Option<Result<Value>> {
    let is_string_method = call.form == Form::Method && call.subject.as_str().is_some();
    let function: StringFunction = match call.name {
        "upper" | "lower" | "capitalize" | "title" => change_case,
        "strip" | "trim" | "lstrip" | "rstrip" => strip,
        "startswith" | "endswith" => has_end,
        "removeprefix" | "removesuffix" => remove_end,
        "split" | "rsplit" => split,
        "splitlines" => |call, text| strings(call, text.lines()),
        "partition" | "rpartition" => partition,
        "replace" => replace,
        "indent" => indent,
        "format" => format,
        "wordcount" => |_, text| {
            Ok(text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).count().into())
        },
        // llama.cpp has this only for an undefined value.
        "truncate" if call.subject.is_undefined() => |call, text| call.run.string(text),
        "isdigit" | "isalpha" | "isalnum" | "isspace" => has_class,
        "find" | "rfind" | "index" | "rindex" if is_string_method => find,
        "count" if is_string_method => |call, text| Ok(text.matches(&*call.text_argument(0, "sub")?).count().into()),
        "join" if is_string_method => {
            |call, text| super::lists::join(call.run, call.run.items(&call.argument(0, ""))?, text)
        }
        "reverse" if call.subject.as_str().is_some() => {
            |call, text| call.run.string(&String::from_iter(text.chars().rev()))
        }
        _ => return None,
    };
    Some(call.run.text(call.subject).and_then(|text| function(call, &text)))
}

fn strings<'t>(call: &Call, pieces: impl Iterator<Item = &'t str>) -> Result<Value> {
    call.run.list(pieces.map(|piece| call.run.string(piece)).collect::<Result<_>>()?)
}

fn change_case(call: &Call, text: &str) -> Result<Value> {
    let is_unicode = call.run.has(Feature::UnicodeStrings);
    let mut changed = String::new();
    let mut previous = None;
    for character in text.chars() {
        let is_upper = match (call.name, previous) {
            ("upper", _) | ("capitalize" | "title", None) => true,
            ("title", Some(previous)) if !is_unicode => char::is_ascii_whitespace(&previous),
            ("title", Some(previous)) if call.form == Form::Method => !previous.is_alphabetic(),
            ("title", Some(previous)) => previous.is_whitespace() || "-({[<".contains(previous),
            _ => false,
        };
        if !is_unicode && !character.is_ascii() {
            changed.push(character);
        } else if is_upper {
            changed.extend(character.to_uppercase());
        } else {
            changed.extend(character.to_lowercase());
        }
        previous = Some(character);
    }
    call.run.string(&changed)
}

fn strip(call: &Call, mut text: &str) -> Result<Value> {
    let is_unicode = call.run.has(Feature::UnicodeStrings);
    let chosen = call.argument(0, "chars");
    call.run.spend(text.len().saturating_mul(chosen.size()) / 16)?;
    let is_stripped = |character: char| match chosen.as_str() {
        Some(chosen) => chosen.contains(character),
        None => character.is_whitespace() && (is_unicode || character.is_ascii()),
    };
    if call.name != "rstrip" {
        text = text.trim_start_matches(is_stripped);
    }
    if call.name != "lstrip" {
        text = text.trim_end_matches(is_stripped);
    }
    call.run.string(text)
}

fn has_end(call: &Call, text: &str) -> Result<Value> {
    let wanted = call.argument(0, "prefix");
    let choices = if wanted.as_items().is_some() { call.run.items(&wanted)? } else { vec![wanted] };
    for choice in choices.iter().filter_map(Value::as_str) {
        call.run.spend(choice.len())?;
        let matches = if call.name == "startswith" { text.starts_with(choice) } else { text.ends_with(choice) };
        if matches {
            return Ok(Value::Bool(true));
        }
    }
    Ok(Value::Bool(false))
}

fn remove_end(call: &Call, text: &str) -> Result<Value> {
    let end = call.text_argument(0, "prefix")?;
    let rest = if call.name == "removeprefix" { text.strip_prefix(&*end) } else { text.strip_suffix(&*end) };
    call.run.string(rest.unwrap_or(text))
}

fn split(call: &Call, text: &str) -> Result<Value> {
    let max_splits = call.count(1, "maxsplit");
    let separator = match call.argument(0, "sep") {
        Value::Undefined | Value::None if call.run.has(Feature::SplitAtAnySpace) => {
            if max_splits.is_some() {
                return Err(cannot_follow("method split() with a count and no separator"));
            }
            return strings(call, text.split_whitespace());
        }
        Value::Undefined => " ".into(),
        _ => call.text_argument(0, "sep")?,
    };
    if separator.is_empty() {
        return Err(Failure::error("a string is split at an empty separator"));
    }
    let max_pieces = max_splits.map_or(usize::MAX, |count| count.saturating_add(1));
    if call.name == "split" {
        return strings(call, text.splitn(max_pieces, &*separator));
    }
    call.run.spend_on_values(text.matches(&*separator).count())?;
    let pieces: Vec<&str> = text.rsplitn(max_pieces, &*separator).collect();
    strings(call, pieces.into_iter().rev())
}

fn partition(call: &Call, text: &str) -> Result<Value> {
    let separator = call.text_argument(0, "sep")?;
    let pieces = if call.name == "partition" {
        text.split_once(&*separator).map_or([text, "", ""], |(before, after)| [before, &separator, after])
    } else {
        text.rsplit_once(&*separator).map_or(["", "", text], |(before, after)| [before, &separator, after])
    };
    call.run.tuple(pieces.into_iter().map(|piece| call.run.string(piece)).collect::<Result<_>>()?)
}

fn replace(call: &Call, text: &str) -> Result<Value> {
    if call.subject.is_undefined() {
        return Ok("".into());
    }
    let old = call.text_argument(0, "old")?;
    let new = call.text_argument(1, "new")?;
    let count = text.matches(&*old).count().min(call.count(2, "count").unwrap_or(usize::MAX));
    call.run.spend(count.saturating_mul(new.len()))?;
    call.run.string(&text.replacen(&*old, &new, count))
}

fn find(call: &Call, text: &str) -> Result<Value> {
    if call.arguments.count() > 1 {
        return Err(cannot_follow("method find() with a start"));
    }
    let wanted = call.text_argument(0, "sub")?;
    let found = if call.name.starts_with('r') { text.rfind(&*wanted) } else { text.find(&*wanted) };
    match found {
        Some(at) => Ok(call.run.length(&text[..at]).into()),
        None if call.name.ends_with("find") => Ok(Value::Int(-1)),
        None => Err(Failure::error("index() did not find the text")),
    }
}

fn has_class(call: &Call, text: &str) -> Result<Value> {
    let is_in_class = match call.name {
        "isdigit" => char::is_numeric,
        "isalpha" => char::is_alphabetic,
        "isalnum" => char::is_alphanumeric,
        _ => char::is_whitespace,
    };
    Ok(Value::Bool(!text.is_empty() && text.chars().all(is_in_class)))
}

fn indent(call: &Call, text: &str) -> Result<Value> {
    let run = call.run;
    let margin = match call.argument(0, "width") {
        Value::Str(margin) => margin.to_string(),
        _ => run.repeat(" ", call.count(0, "width").unwrap_or(4))?,
    };
    let mut indented = String::new();
    for (index, line) in text.split('\n').enumerate() {
        run.write(&mut indented, if index > 0 { "\n" } else { "" })?;
        let is_indented = if index == 0 { call.flag(1, "first") } else { !line.is_empty() || call.flag(2, "blank") };
        run.write(&mut indented, if is_indented { &margin } else { "" })?;
        run.write(&mut indented, line)?;
    }
    Ok(indented.as_str().into())
}

fn format(call: &Call, pattern: &str) -> Result<Value> {
    if call.form == Form::Filter && call.run.has(Feature::PercentFormatFilter) {
        return call.run.percent_format(pattern, &call.arguments.positional);
    }
    call.run.brace_format(pattern, call.arguments)
}
