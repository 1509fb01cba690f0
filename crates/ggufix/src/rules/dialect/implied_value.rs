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
    let lacking = dialect.implied.iter().filter_map(|implied| Some((implied, lacking_value(cx, implied)?)));
    let lacking: Vec<_> = lacking.collect();
    let of_kind = |kind: RepairKind| {
        let values = lacking.iter().filter(|(_, found)| found.1 == kind).map(|(implied, found)| (*implied, found.0));
        Some(finding(kind, &values.collect::<Vec<_>>())?.only_for(runtimes_without(dialect)))
    };
    Ok([RepairKind::Exact, RepairKind::Guess].into_iter().filter_map(of_kind).collect())
}

/// The value that the model lacks, and how sure it is.
fn lacking_value(cx: &Context, implied: &Implied) -> Option<(f32, RepairKind)> {
    if let Some(source) = cx.source.filter(|source| source.identify(cx.model) == Identity::Same) {
        match stated_value(source, implied) {
            Some(value) => return implied.is_needed(cx.model, value).then_some((value, RepairKind::Exact)),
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
    let required = values.iter().find(|(implied, _)| implied.required);
    let severity = if required.is_some() { Severity::Error } else { Severity::Warning };
    let whence = if kind == RepairKind::Exact { "the source has" } else { "the usual value is" };
    let mut finding =
        Finding::new(severity, format!("the file lacks {} that Ollama assumes", count(values.len(), "key")))
            .evidence_of(values.iter().map(|(implied, value)| format!("{}: {whence} {value}", implied.key)))
            .hides([Family::Model]);
    finding = match required {
        Some((implied, _)) => finding.llama_says(format!("key not found in model: {}", implied.key)),
        None => finding.symptom(Runtime::LLAMA_CPP, "runs, with wrong positions"),
    };
    if kind == RepairKind::Guess {
        finding = finding.advice("--source with the model's config.json makes exact what that file states");
    }
    let edits = values.iter().flat_map(|(implied, value)| implied.edits(*value));
    (!values.is_empty()).then(|| finding.repair(kind, "add them", edits))
}
