//! Which types and lengths the loader takes for a key.

use anyhow::Result;
use ggufix_format::{Header, Key, Value, ValueType};

use super::guide::array;
use super::probe::Probe;

const ITEM_TYPES: [ValueType; 6] =
    [ValueType::I32, ValueType::U32, ValueType::Bool, ValueType::F32, ValueType::U64, ValueType::String];
const COMPLAINTS: [&str; 5] = ["wrong type", "wrong array", "array key not found", "expected scalar", " is not a "];

#[derive(Clone, Debug, Default)]
pub struct Form {
    pub scalar: Option<ValueType>,
    pub items: Vec<ValueType>,
    pub ignores_scalars: bool,
    pub ignores_arrays: bool,
    /// The one length that an array could have in the model that was tried.
    pub length: Option<i64>,
}

impl Form {
    /// Gives `key` odd values in `header`, and reads the complaints.
    pub fn measure(probe: &mut Probe, header: &Header, key: &str) -> Result<Self> {
        let mut form = Self::default();
        match complaint(probe, header, key, Some(1u8.into()))? {
            None => form.ignores_scalars = true,
            Some(said) => {
                let expected = said.split_once("expected type ").and_then(|(_, name)| ValueType::from_name(name));
                form.scalar = expected.filter(|&ty| ty != ValueType::Array);
            }
        }
        // Some loaders count the items before they look at them.
        let blocks =
            header.keys.iter().find(|key| key.name.ends_with(b".block_count")).and_then(|key| key.value.as_u64());
        let blocks = blocks.unwrap_or(1) as usize;
        let Some(said) = complaint(probe, header, key, array(ValueType::U8, vec![1; blocks]))? else {
            return Ok(Self { ignores_arrays: true, ..form });
        };
        if said.contains("wrong type arr") || said.contains("expected scalar") {
            return Ok(form);
        }
        form.length = required_length(probe, header, key)?;
        let held = header.get(key).and_then(Value::as_array);
        let mut numbers: Vec<i64> =
            held.iter().flat_map(|items| items.iter()).map(|item| item.as_u64().map_or(1, |n| n as i64)).collect();
        match form.length {
            Some(length) => numbers.resize(length as usize, 1),
            None if numbers.is_empty() => numbers.resize(blocks, 1),
            None => {}
        }
        for ty in ITEM_TYPES {
            if complaint(probe, header, key, array(ty, numbers.iter().map(|n| n % (1 << 24))))?.is_none() {
                form.items.push(ty);
            }
        }
        Ok(form)
    }

    pub fn clauses(&self) -> Vec<String> {
        let mut clauses = Vec::new();
        if let Some(ty) = self.scalar {
            clauses.push(format!("as {ty}"));
        }
        if self.ignores_scalars {
            clauses.push("ignores scalars".into());
        }
        if self.ignores_arrays {
            clauses.push("ignores arrays".into());
        }
        if !self.items.is_empty() {
            let names: Vec<&str> = self.items.iter().map(|ty| ty.name()).collect();
            clauses.push(format!("array of {}", names.join(" ")));
        }
        clauses
    }
}

pub fn required_length(probe: &mut Probe, header: &Header, key: &str) -> Result<Option<i64>> {
    let said = complaint(probe, header, key, array(ValueType::U8, [1; 333]))?;
    Ok(said.as_deref().and_then(expected_length))
}

pub fn expected_length(said: &str) -> Option<i64> {
    said.split_once("wrong array length; expected ")?.1.split(',').next()?.parse().ok()
}

/// What the loader says about the form of `key` when it holds `value`.
fn complaint(probe: &mut Probe, header: &Header, key: &str, value: Option<Value>) -> Result<Option<String>> {
    let mut header = header.clone();
    header.keys.retain(|other| other.name != key);
    header.keys.extend(value.map(|value| Key::new(key, value)));
    let said = probe.ask("trace", &header, "")?.said;
    let about_key = said.split(' ').any(|word| word == key) && COMPLAINTS.iter().any(|words| said.contains(words));
    // Older builds assert the type of an array's items.
    if about_key || said.contains("std::is_same") { Ok(Some(said)) } else { Ok(None) }
}
