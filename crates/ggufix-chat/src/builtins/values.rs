//! Filters and methods for any value, for numbers and for dicts.

use super::Call;
use crate::failure::Result;
use crate::value::{JsonStyle, Value};
use crate::{Feature, Form};

pub(super) fn apply(call: &Call) -> Option<Result<Value>> {
    let Call { run, subject, .. } = call;
    Some(match call.name {
        "default" | "d" => Ok(default(call)),
        "length" => Ok(length(call)),
        "count" if call.form == Form::Filter => Ok(length(call)),
        "string" | "safe" => run.text(subject).and_then(|text| run.string(&text)),
        "tojson" => tojson(call),
        "int" => Ok(int(call)),
        "float" => Ok(float(call)),
        "abs" => Ok(abs(subject)),
        "round" => Ok(round(call)),
        "get" => get(call),
        "keys" => run.items(subject).and_then(|keys| run.list(keys)),
        "values" => run.entries(subject).and_then(|all| run.list(all.into_iter().map(|entry| entry.1).collect())),
        "items" => run.pairs(subject).and_then(|pairs| run.list(pairs)),
        "dictsort" => dictsort(call),
        "copy" if subject.as_entries().is_some() => run.entries(subject).and_then(|entries| run.dict(entries)),
        "cycle" => Ok(cycle(call)),
        _ => return None,
    })
}

fn default(call: &Call) -> Value {
    let is_missing = match call.subject {
        Value::Undefined => true,
        Value::None if !call.run.has(Feature::DefaultKeepsNone) => true,
        value => call.flag(1, "boolean") && !value.is_true(),
    };
    if !is_missing {
        return call.subject.clone();
    }
    call.arguments.find(0, "default_value").cloned().unwrap_or_else(|| "".into())
}

fn length(call: &Call) -> Value {
    match call.subject {
        Value::Str(text) => call.run.length(text).into(),
        other => other.size().into(),
    }
}

fn tojson(call: &Call) -> Result<Value> {
    let run = call.run;
    let mut style = JsonStyle {
        is_ascii: call.flag(0, "ensure_ascii"),
        sorts_keys: call.flag(3, "sort_keys"),
        ..Default::default()
    };
    if matches!(call.argument(1, "indent"), Value::Int(0..)) {
        style.indent = call.count(1, "indent");
        style.item_separator = ",".into();
    }
    let separators = call.argument(2, "separators");
    if separators.as_items().is_some()
        && let [between_items, after_key] = run.items(&separators)?.as_slice()
    {
        style.item_separator = run.text(between_items)?;
        style.key_separator = run.text(after_key)?;
    }
    let mut json = String::new();
    run.write_json(call.subject, &style, &mut json, 0)?;
    Ok(json.as_str().into())
}

fn number(value: &Value) -> Option<f64> {
    value.as_str().map_or(value.as_float(), |text| text.trim().parse().ok())
}

fn int(call: &Call) -> Value {
    let parsed = match (call.subject, call.argument(1, "base")) {
        (Value::Int(number), _) => Some(*number),
        (Value::Str(text), Value::Int(base @ 2..=36)) => i64::from_str_radix(text.trim(), base as u32).ok(),
        (other, _) => number(other).map(|number| number as i64),
    };
    Value::Int(parsed.or(call.argument(0, "default").as_int()).unwrap_or_default())
}

fn float(call: &Call) -> Value {
    Value::Float(number(call.subject).or(call.argument(0, "default").as_float()).unwrap_or_default())
}

fn abs(value: &Value) -> Value {
    match value {
        Value::Float(number) => Value::Float(number.abs()),
        other => Value::Int(other.as_int().unwrap_or_default().saturating_abs()),
    }
}

fn round(call: &Call) -> Value {
    let Value::Float(number) = call.subject else { return call.subject.clone() };
    let scale = 10f64.powf(call.argument(0, "precision").as_float().unwrap_or_default());
    let rounded = match call.argument(1, "method").as_str() {
        Some("ceil") => (number * scale).ceil(),
        Some("floor") => (number * scale).floor(),
        _ => (number * scale).round_ties_even(),
    };
    Value::Float(rounded / scale)
}

fn get(call: &Call) -> Result<Value> {
    let entries = call.subject.as_entries().cloned().unwrap_or_default();
    let found = call.run.look_up(&entries, &call.argument(0, "key"))?;
    Ok(found.or(call.arguments.find(1, "default").cloned()).unwrap_or(Value::None))
}

fn dictsort(call: &Call) -> Result<Value> {
    let run = call.run;
    let is_by_value = call.argument(1, "by").as_str() == Some("value");
    let mut keyed = Vec::new();
    for (key, value) in run.entries(call.subject)? {
        let sort_key = run.sort_key(if is_by_value { &value } else { &key }, call.flag(0, "case_sensitive"))?;
        keyed.push((sort_key, (key, value)));
    }
    let sorted = run.dict(super::lists::sorted(keyed, call.flag(2, "reverse")))?;
    if run.has(Feature::DictsortGivesPairs) { run.list(run.pairs(&sorted)?) } else { Ok(sorted) }
}

fn cycle(call: &Call) -> Value {
    let (Value::Loop(_, index), choices) = (call.subject, &call.arguments.positional) else { return Value::Undefined };
    index.checked_rem(choices.len()).map(|at| choices[at].clone()).unwrap_or_default()
}
