use std::collections::BTreeMap;

use ggufix_format::{Escaped, Value};

use super::{USE_ANOTHER_WAY, finding_for, for_transformers};
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::transformers::{Architecture, Effect, Origin, are_close, profile};
use crate::words::{count, list};
use crate::{Finding, Model, Runtime};

rule! {
    /// transformers lacks a key of the file, or does not read one that matters.
    ///
    /// It reads about ten keys of each architecture. For all other settings, and for most keys that are absent, it
    /// takes the defaults of its own class without a word. So it does not scale the rotary positions of a model with
    /// YaRN, and it builds a Qwen 3 with experts in the size of the 30B one. Where the effect of an unread key was not
    /// measured, the verdict is `unknown`.
    ///
    /// Repair: none. Some settings can be given to `from_pretrained` in a `config`.
    name: "transformers-key",
    family: Model,
    messages: [],
    check: check,
}

/// The scale of attention in the largest Gemma 2 and 3 is in no key. llama.cpp knows them by their number of blocks.
const OTHER_ATTENTION_SCALE: [(&str, u64); 2] = [("gemma2", 46), ("gemma3", 62)];

fn check(cx: &Context) -> Found {
    let Some(architecture) = cx.in_transformers() else { return NOTHING };
    let model = cx.model;
    let mut findings = Vec::from_iter(unusable(architecture, model));

    // What transformers does not take from the file, by the effect of that.
    let mut lost: BTreeMap<Option<Effect>, Vec<String>> = BTreeMap::new();
    for (key, value) in own_keys(model) {
        let assumed = architecture.assumed.get(key);
        let is_as_assumed = is_neutral(key, value, model) || assumed.is_some_and(|term| term.equals(value, model));
        let effect = architecture.effects.get(key).copied();
        if !architecture.reads_key(key) && !is_as_assumed && effect != Some(Effect::Runs) {
            let instead = assumed.map(|term| format!(", and takes {}", term.shown_for(model))).unwrap_or_default();
            let key = Escaped(key.as_bytes());
            lost.entry(effect).or_default().push(format!("it does not read that {key} is {value}{instead}"));
        }
    }
    for (key, default) in architecture.defaults.iter().filter(|(key, _)| model.get_own(key).is_none()) {
        let meant = meaning_of_absence(key, model);
        let is_as_meant = meant.zip(default.number_in(model)).is_some_and(|(meant, taken)| are_close(meant, taken));
        if !is_as_meant && key != "context_length" {
            let line = format!("the file has no {key}, and it takes {}", default.shown_for(model));
            lost.entry(meant.and(Some(Effect::Misbehaves))).or_default().push(line);
        }
    }
    let blocks = model.get_own("block_count").and_then(Value::as_u64);
    if model.architecture().zip(blocks).is_some_and(|size| OTHER_ATTENTION_SCALE.contains(&size)) {
        lost.entry(Some(Effect::Misbehaves)).or_default().push("it scales attention as in the smaller models".into());
    }

    for (effect, lines) in lost.into_iter().rev() {
        let (version, settings) = (&profile().version, count(lines.len(), "setting"));
        let finding = finding_for(effect, format!("{version} does not get {settings} of this model from the file"));
        if effect.is_none() {
            cx.skip("the effect of settings that transformers does not get");
        }
        findings.push(finding.evidence_of(lines).advice(USE_ANOTHER_WAY));
    }
    for_transformers(findings)
}

/// The keys on which transformers stops at once.
fn unusable(architecture: &Architecture, model: &Model) -> Option<Finding> {
    let missing = architecture.required.iter().filter(|key| model.get_own(key).is_none());
    let missing: Vec<String> = missing.filter_map(|key| model.own_key(key)).collect();
    if let Some(first) = missing.first() {
        let finding = Finding::error(format!("the file lacks {}, which transformers needs", list(&missing)))
            .symptom(Runtime::TRANSFORMERS, format!("\"KeyError: '{first}'\""));
        return Some(finding.advice("`ggufix fix` without --for can often restore such a key"));
    }
    let has_wrong_form = |(key, value): &(&str, &Value)| {
        let is_array = value.as_array().is_some_and(|array| array.len() != 1);
        let wants_array = architecture.arrays.iter().any(|other| other == key);
        architecture.reads_key(key) && (is_array != wants_array || value.as_text().is_some())
    };
    let (key, value) = own_keys(model).find(has_wrong_form)?;
    Some(Finding::error(format!("transformers cannot use {} as {}", model.own_key(key)?, value.type_name())))
}

/// The keys of the model's architecture, without its name.
fn own_keys(model: &Model) -> impl Iterator<Item = (&str, &Value)> {
    let architecture = model.architecture().unwrap_or_default();
    model
        .keys()
        .iter()
        .filter_map(move |key| Some((key.name.as_str()?.strip_prefix(architecture)?.strip_prefix('.')?, &key.value)))
}

/// Whether a key says no more than its absence would.
fn is_neutral(key: &str, value: &Value, model: &Model) -> bool {
    match key {
        "attention.sliding_window" => {
            value.as_u64() == Some(0) || value.as_u64() >= model.get_own("context_length").and_then(Value::as_u64)
        }
        "rope.scaling.type" => value.as_str() == Some("none"),
        "rope.scaling.factor" | "rope.scale_linear" => {
            value.as_f64().is_some_and(|factor| factor == 1.0 || factor == 0.0)
        }
        "context_length" | "rope.scaling.finetuned" => true,
        _ => value.as_f64() == Some(0.0),
    }
}

/// What the GGUF format means by leaving a key out, if it may be left out.
fn meaning_of_absence(key: &str, model: &Model) -> Option<f64> {
    match key {
        "attention.head_count_kv" => Origin::Heads.size_in(model),
        "attention.key_length" | "rope.dimension_count" => match model.get_own("attention.key_length") {
            Some(length) => length.as_f64(),
            None => Origin::HeadWidth.size_in(model),
        },
        "rope.freq_base" => Some(10_000.0),
        "vocab_size" => Origin::Tokens.size_in(model),
        _ => None,
    }
}
