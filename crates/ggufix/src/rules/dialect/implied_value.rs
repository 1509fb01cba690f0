use super::runtimes_without;
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::dialects::Implied;
use crate::source::Identity;
use crate::words::count;
use crate::{Family, Finding, RepairKind, Runtime, Severity, Source};

rule! {
    /// The file leaves out numbers that Ollama assumes for the architecture, and llama.cpp does not.
    ///
    /// Ollama's Gemma 3 models with vision have no norm epsilon, without which llama.cpp refuses them, and no RoPE base
    /// or scaling, without which it computes positions wrongly.
    ///
    /// Repair: exact for what the `config.json` or GGUF file of `--source` states. For the rest the family's usual values
    /// are a guess, which is right for the published models.
    name: "implied-value",
    family: Dialect,
    messages: ["key not found in model: gemma3.attention.layer_norm_rms_epsilon"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(dialect) = cx.dialect() else { return NOTHING };
    let mut stated = Vec::new();
    let mut usual = Vec::new();
    for implied in &dialect.implied {
        match lacking_value(cx, implied) {
            Some((value, RepairKind::Exact)) => stated.push((implied, value)),
            Some((value, RepairKind::Guess)) => usual.push((implied, value)),
            None => {}
        }
    }
    let findings = [finding(RepairKind::Exact, &stated), finding(RepairKind::Guess, &usual)];
    Ok(findings.into_iter().flatten().map(|finding| finding.only_for(runtimes_without(dialect))).collect())
}

/// The value that the model lacks, and how sure it is.
fn lacking_value(cx: &Context, implied: &Implied) -> Option<(f32, RepairKind)> {
    if let Some(source) = cx.source.filter(|source| source.identify(cx.model) == Identity::Same) {
        match stated_value(source, implied) {
            Some(value) if implied.is_needed(cx.model, value) => return Some((value, RepairKind::Exact)),
            Some(_) => return None,
            None if implied.optional => return None,
            None => {}
        }
    }
    Some((implied.usual_for(cx.model)?, RepairKind::Guess))
}

fn stated_value(source: &Source, implied: &Implied) -> Option<f32> {
    if let Some(other) = &source.gguf {
        return Some(other.get(&implied.key)?.as_f64()? as f32);
    }
    let settings = source.text_config()?;
    implied.config.iter().find_map(|pointer| settings.number_at(pointer)).map(|value| value as f32)
}

fn finding(kind: RepairKind, values: &[(&Implied, f32)]) -> Option<Finding> {
    if values.is_empty() {
        return None;
    }
    let required = values.iter().find(|(implied, _)| implied.required);
    let severity = if required.is_some() { Severity::Error } else { Severity::Warning };
    let origin = if kind == RepairKind::Exact { "the source has" } else { "the usual value is" };
    let mut finding =
        Finding::new(severity, format!("the file lacks {} that Ollama assumes", count(values.len(), "key")))
            .evidence_of(values.iter().map(|(implied, value)| format!("{}: {origin} {value}", implied.key)))
            .hides([Family::Model]);
    finding = match required {
        Some((implied, _)) => finding.llama_says(format!("key not found in model: {}", implied.key)),
        None => finding.symptom(Runtime::LLAMA_CPP, "runs, with wrong positions"),
    };
    if kind == RepairKind::Guess {
        finding = finding.advice("give --source the model's config.json, to take the values that it states");
    }
    let edits = values.iter().flat_map(|(implied, value)| implied.edits(*value));
    Some(finding.repair(kind, "add them", edits))
}
