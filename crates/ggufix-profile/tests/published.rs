//! Profiles are measured on made-up models. These headers come from elsewhere, and must draw no fault and no doubt.
#![allow(clippy::unwrap_used)]

use ggufix_format::{Array, Key, TensorType, Value, ValueType};
use ggufix_profile::{Judgement, Profile};

#[test]
fn published_models_run_where_they_were_seen_to() {
    let models: Vec<&str> = include_str!("published.txt").split("\n[").skip(1).collect();
    assert!(models.len() > 20);
    for model in models {
        let (title, body) = model.split_once('\n').unwrap();
        let lines = |kind| body.lines().filter_map(move |line| line.strip_prefix(kind));
        let keys: Vec<Key> = lines("key ").map(key).collect();
        for profile in Profile::all() {
            let Some(architecture) = profile.architecture(keys[0].value.as_str().unwrap()) else { continue };
            let mut facts = architecture.facts(&keys);
            lines("tensor ").flat_map(tensors).for_each(|(name, dims, ty)| facts.add_tensor(&name, &dims, ty));
            let judgement = architecture.judge(&facts);
            if title.split(' ').any(|runtime| runtime == profile.runtime()) {
                assert_eq!(judgement, Judgement::default(), "[{title} in {}", profile.runtime());
            } else {
                assert_ne!(judgement.faults, [], "[{title} in {}", profile.runtime());
            }
        }
    }
}

fn key(line: &str) -> Key {
    let words: Vec<&str> = line.split(' ').collect();
    let ty = ValueType::from_name(words[1].trim_matches(['[', ']'])).unwrap();
    let value = |text: &str| match ty {
        ValueType::String => Value::from(text),
        ValueType::Bool => Value::from(text == "1"),
        ValueType::F32 => Value::F32(text.parse().unwrap()),
        _ => Value::from_integer(ty, text.parse().unwrap()).unwrap(),
    };
    if !words[1].starts_with('[') {
        return Key::new(words[0], value(words[2]));
    }
    let runs = words[2..].iter().map(|word| word.split_once('*').unwrap_or(("1", word)));
    let items = runs.flat_map(|(times, item)| vec![value(item); times.parse().unwrap()]);
    Key::new(words[0], Array::new(ty, items).unwrap())
}

fn tensors(line: &str) -> Vec<(String, Vec<u64>, TensorType)> {
    let words: Vec<&str> = line.split(' ').collect();
    let dims: Vec<u64> = words[2].split('x').map(|dim| dim.parse().unwrap()).collect();
    let blocks = |word: &&str| {
        let numbers: Vec<usize> = word.split(['-', '/']).map(|number| number.parse().unwrap()).collect();
        (numbers[0]..=*numbers.get(1).unwrap_or(&numbers[0])).step_by(*numbers.get(2).unwrap_or(&1))
    };
    let ranges = if words.len() > 3 { &words[3..] } else { &["0"] };
    let names = ranges.iter().flat_map(blocks).map(|block| words[0].replace(".N.", &format!(".{block}.")));
    names.map(|name| (name, dims.clone(), TensorType::from_name(words[1]).unwrap())).collect()
}
