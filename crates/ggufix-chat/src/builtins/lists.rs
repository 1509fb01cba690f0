//! Filters and methods for lists.

use super::Call;
use crate::failure::Result;
use crate::run::Run;
use crate::value::Value;
use crate::{Failure, Feature, Form};

type ListFunction = fn(&Call, Vec<Value>) -> Result<Value>;

pub(super) fn apply(call: &Call) -> Option<Result<Value>> {
    let function: ListFunction = match call.name {
        "append" => return Some(append(call)),
        "pop" => return Some(pop(call)),
        "list" | "copy" => |call, items| call.run.list(items),
        "first" => |_, items| Ok(items.first().cloned().unwrap_or_default()),
        "last" => |_, items| Ok(items.last().cloned().unwrap_or_default()),
        "reverse" => |call, items| call.run.list(items.into_iter().rev().collect()),
        "join" => |call, items| join(call.run, attributes(call, &items, 1)?, &call.text_argument(0, "d")?),
        "map" => map,
        "select" | "reject" | "selectattr" | "rejectattr" => select,
        "sort" => sort,
        "min" | "max" => extreme,
        "unique" => unique,
        "sum" => sum,
        _ => return None,
    };
    Some(call.run.items(call.subject).and_then(|items| function(call, items)))
}

/// Jinja2's sandbox forbids this. llama.cpp allows it, and gives the list back.
fn append(call: &Call) -> Result<Value> {
    call.run.spend_on_values(2)?;
    if let Value::List(items) = call.subject {
        items.borrow_mut().push(call.argument(0, "object"));
    }
    Ok(call.subject.clone())
}

fn pop(call: &Call) -> Result<Value> {
    let index = call.argument(0, "index").as_int().unwrap_or(-1);
    let from_start = if index < 0 { index + call.subject.size() as i64 } else { index };
    match (call.subject, usize::try_from(from_start)) {
        (Value::List(items), Ok(at)) if at < call.subject.size() => Ok(items.borrow_mut().remove(at)),
        _ => Err(Failure::error(format!("pop() finds no item {index}"))),
    }
}

pub(super) fn join(run: &Run, items: Vec<Value>, separator: &str) -> Result<Value> {
    let mut joined = String::new();
    for (index, item) in items.iter().enumerate() {
        if !matches!(item, Value::Str(_) | Value::Int(_) | Value::Float(_)) {
            run.require(Feature::JoinOfAnything)?;
        }
        run.write(&mut joined, if index > 0 { separator } else { "" })?;
        run.write(&mut joined, &run.text(item)?)?;
    }
    Ok(joined.as_str().into())
}

/// What `attribute=` picks from an item. Without that argument, it is the item itself.
fn attribute_of(run: &Run, item: &Value, attribute: &Value) -> Result<Value> {
    run.spend(attribute.size())?;
    match attribute {
        Value::Undefined | Value::None => Ok(item.clone()),
        Value::Str(path) if run.has(Feature::DottedAttribute) => {
            let mut value = item.clone();
            for key in path.split('.') {
                value = run.item(&value, &key.parse().map_or_else(|_| key.into(), Value::Int))?;
            }
            Ok(value)
        }
        _ => run.item(item, attribute),
    }
}

/// The same for each item, where `attribute=` is the argument at `position`.
fn attributes(call: &Call, items: &[Value], position: usize) -> Result<Vec<Value>> {
    let attribute = call.argument(position, "attribute");
    items.iter().map(|item| attribute_of(call.run, item, &attribute)).collect()
}

fn map(call: &Call, items: Vec<Value>) -> Result<Value> {
    let run = call.run;
    let mut results = Vec::new();
    if let Some(filter) = call.arguments.positional.first() {
        let (filter, arguments) = (run.text(filter)?, call.arguments.after(1));
        if &*filter == "map" {
            return Err(super::cannot_follow("filter `map` within `map`"));
        }
        for item in &items {
            results.push(run.builtin(Form::Filter, &filter, item, &arguments)?);
        }
    } else {
        let default = call.arguments.keyword("default").cloned().unwrap_or_default();
        for value in attributes(call, &items, 0)? {
            results.push(if value.is_undefined() { default.clone() } else { value });
        }
    }
    run.list(results)
}

fn select(call: &Call, items: Vec<Value>) -> Result<Value> {
    let run = call.run;
    let count = call.arguments.positional.len();
    if count == 0 && call.arguments.count() > 0 && !call.subject.is_undefined_or_none() {
        return Err(Failure::error(format!("`{}` does not take its first argument by keyword", call.name)));
    }
    let mut is_by_attribute = call.name.ends_with("attr");
    // Older engines have one function for all four names, and tell its forms apart by the count of arguments.
    let goes_by_count = !run.has(Feature::SelectByTest) && !call.subject.is_undefined_or_none();
    if goes_by_count {
        let is_test = |value: &Value| value.as_str().is_some_and(|name| run.engine.has_builtin(Form::Test, name));
        is_by_attribute = count != 2;
        let has_other_items = items.iter().any(|item| item.as_entries().is_none());
        let is_accepted =
            if is_by_attribute { count % 2 == 1 && !has_other_items } else { is_test(&call.argument(0, "")) };
        if !is_accepted {
            run.require(Feature::SelectByTest)?;
        }
    }

    let skipped = usize::from(is_by_attribute);
    let tested = if is_by_attribute { attributes(call, &items, 0)? } else { items.clone() };
    let test = call.arguments.positional.get(skipped).map(|name| run.text(name)).transpose()?;
    if let Some(test) = &test
        && !call.subject.is_undefined_or_none()
        && !run.engine.has_builtin(Form::Test, test)
    {
        return Err(run.lacks_builtin(Form::Test, test, call.subject));
    }
    let arguments = call.arguments.after(skipped + 1);
    let mut kept = Vec::new();
    for (item, value) in items.into_iter().zip(&tested) {
        let passes = match &test {
            Some(test) => run.builtin(Form::Test, test, value, &arguments)?.is_true(),
            None => value.is_true(),
        };
        if passes == call.name.starts_with("select") {
            kept.push(item);
        }
    }
    run.list(kept)
}

/// The items in the order of their keys. Equal ones keep their order.
pub(super) fn sorted<K: Ord, T>(mut keyed: Vec<(K, T)>, is_reversed: bool) -> Vec<T> {
    keyed.sort_by(|left, right| if is_reversed { right.0.cmp(&left.0) } else { left.0.cmp(&right.0) });
    keyed.into_iter().map(|(_, item)| item).collect()
}

/// Sorts by the arguments `case_sensitive` and `attribute`, of which the first stands at `position`.
fn sorted_by_arguments(call: &Call, items: Vec<Value>, position: usize, is_reversed: bool) -> Result<Vec<Value>> {
    let count = items.len();
    let mut keyed = Vec::new();
    for (key, item) in attributes(call, &items, position + 1)?.iter().zip(items) {
        if key.is_undefined() && count > 1 {
            call.run.require(Feature::SortWithoutAttribute)?;
        }
        keyed.push((call.run.sort_key(key, call.flag(position, "case_sensitive"))?, item));
    }
    Ok(sorted(keyed, is_reversed))
}

fn sort(call: &Call, items: Vec<Value>) -> Result<Value> {
    call.run.list(sorted_by_arguments(call, items, 1, call.flag(0, "reverse"))?)
}

fn extreme(call: &Call, items: Vec<Value>) -> Result<Value> {
    Ok(sorted_by_arguments(call, items, 0, call.name == "max")?.into_iter().next().unwrap_or_default())
}

fn unique(call: &Call, items: Vec<Value>) -> Result<Value> {
    let mut seen = std::collections::BTreeSet::new();
    let mut kept = Vec::new();
    for (key, item) in attributes(call, &items, 1)?.iter().zip(items) {
        let key = call.run.sort_key(key, call.flag(0, "case_sensitive"))?;
        if key.is_empty() || seen.insert(key) {
            kept.push(item);
        }
    }
    call.run.list(kept)
}

fn sum(call: &Call, items: Vec<Value>) -> Result<Value> {
    let mut total = call.arguments.find(1, "start").cloned().unwrap_or(Value::Int(0));
    for value in attributes(call, &items, 0)? {
        total = call.run.arithmetic("+", &total, &value)?;
    }
    Ok(total)
}
