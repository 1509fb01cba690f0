//! Measures which keys the loader reads, in which types, and which it cannot do without.

use std::collections::BTreeSet;

use anyhow::Result;
use ggufix_format::{Array, Value, ValueType};
use ggufix_profile::{Medium, PROJECTOR_TYPE_KEY};

use super::specimen::{Specimen, set_key, set_keys, short_key};
use super::trials::Trials;
use crate::profile::probe::Outcome;

const ITEM_TYPES: [ValueType; 5] = [ValueType::I32, ValueType::U32, ValueType::F32, ValueType::I64, ValueType::F64];

pub fn measure(trials: &mut Trials, specimens: &[Specimen]) -> Result<Vec<String>> {
    let medium = trials.recipe.medium;
    let mut statements = Vec::new();
    let mut seen = BTreeSet::new();
    for specimen in specimens {
        let answer = trials.ask("trace", &specimen.header)?;
        for key in answer.each("key").filter(|key| key.starts_with("clip.") || key.starts_with("general.")) {
            let is_companions = trials.recipe.companion.is_some() && key.starts_with("clip.gen.");
            if key == "general.alignment" || is_companions || !seen.insert(key.to_owned()) {
                continue;
            }
            let holder = specimens.iter().find(|other| other.header.get(key).is_some()).unwrap_or(specimen);
            let Some(form) = form_of(trials, holder, key)? else { continue };
            let mut statement = format!("key {}; {form}", short_key(medium, key));
            if is_required(trials, holder, key)? {
                statement += "; required";
            }
            try_other_values(trials, holder, key)?;
            statements.push(statement);
        }
    }
    statements.sort();

    let usual = &specimens[0];
    for list in &trials.recipe.tries {
        let mut changed = usual.header.clone();
        set_keys(&mut changed, medium, list)?;
        trials.run(usual, list.clone(), |header| *header = changed)?;
    }
    if medium == Medium::Vision {
        let mut with_audio = usual.header.clone();
        set_key(&mut with_audio, &Medium::Audio.switch_key(), true.into());
        if trials.ask("trace", &with_audio)?.outcome == Outcome::Ok {
            statements.push("skips audio".to_owned());
        }
    }
    Ok(statements)
}

/// The clause that says which values the loader takes, unless it takes any.
fn form_of(trials: &mut Trials, specimen: &Specimen, key: &str) -> Result<Option<String>> {
    // The loader reads no key as a u8, so it stops here, and the probe tells what it wanted.
    let mut header = specimen.header.clone();
    set_key(&mut header, key, 0u8.into());
    let answer = trials.ask("trace", &header)?;
    if answer.outcome == Outcome::Ok {
        return Ok(None);
    }
    if let Some(ty) = answer.each("reads").find_map(|line| line.strip_prefix(key)?.strip_prefix('\t')) {
        return Ok(Some(format!("as {ty}")));
    }

    let own_items = specimen.header.get(key).and_then(Value::as_array);
    let numbers: Vec<f64> = own_items.map_or(vec![0.0; 2], |items| items.iter().filter_map(|v| v.as_f64()).collect());
    let mut accepted = Vec::new();
    for ty in ITEM_TYPES {
        let convert = |&number: &f64| match ty {
            ValueType::F32 => Some(Value::from(number as f32)),
            ValueType::F64 => Some(Value::from(number)),
            ValueType::U32 => Some(Value::from(number as i32 as u32)),
            _ => Value::from_integer(ty, number as i128),
        };
        let Some(array) = Array::new(ty, numbers.iter().filter_map(convert)) else { continue };
        set_key(&mut header, key, array.into());
        let answer = trials.ask(trials.verb_to_run(), &header)?;
        // Made-up numbers may fail for their values, so then only a complaint about the type counts.
        if answer.outcome == Outcome::Ok || (own_items.is_none() && !answer.said.contains("has type")) {
            accepted.push(ty.name());
        }
    }
    Ok(Some(format!("array of {}", accepted.join(" "))))
}

fn is_required(trials: &mut Trials, specimen: &Specimen, key: &str) -> Result<bool> {
    // Without these two the file has no type, so no section of the profile applies to it.
    let chooses_the_section = key == PROJECTOR_TYPE_KEY
        || key == trials.recipe.medium.key(".projector_type")
        || key == trials.recipe.medium.switch_key();
    if chooses_the_section || specimen.header.get(key).is_none() {
        return Ok(false);
    }
    let trial = trials.run(specimen, format!("without {key}"), |header| header.keys.retain(|old| old.name != key))?;
    let ending = key.rsplit('.').next().unwrap_or(key);
    // An assertion about a default value may name the key too. That is a requirement, and the key is optional.
    let is_about_a_value = trial.said.contains("GGML_ASSERT") && !trial.said.contains("not found");
    Ok(!trial.runs() && trial.said.contains(ending) && !is_about_a_value)
}

/// These trials decide nothing by themselves. They show which requirements hold, and test the shapes' formulas.
fn try_other_values(trials: &mut Trials, specimen: &Specimen, key: &str) -> Result<()> {
    let values: Vec<Value> = match specimen.header.get(key) {
        Some(&Value::U32(number)) => {
            let others = BTreeSet::from([0, number / 2, number * 2]);
            others.into_iter().filter(|&other| other != number).map(Value::from).collect()
        }
        // A build that does not check the length reads past the end, which may or may not crash.
        Some(Value::Array(array)) if array.item_type() == ValueType::I32 => {
            let longer = Array::new(ValueType::I32, [Value::from(0i32)].into_iter().chain(array.iter()));
            longer.into_iter().map(Value::from).collect()
        }
        _ => Vec::new(),
    };
    for value in values {
        trials.run(specimen, format!("{key} = {value}"), |header| set_key(header, key, value.clone()))?;
    }
    Ok(())
}
