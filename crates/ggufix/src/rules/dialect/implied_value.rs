use super::strangers;
use crate::dialects::{self, Implied};
use crate::rules::{Context, Found, NOTHING};
use crate::words::count;
use crate::{Finding, RepairKind, Runtime, Severity};

rule! {
    /// The file leaves out numbers that Ollama assumes for the architecture, and llama.cpp does not.
    ///
    /// Ollama's Gemma 3 models with vision have no norm epsilon, without which llama.cpp refuses them, and no RoPE base
    /// or scaling, without which it computes positions wrongly.
    ///
    /// Repair: exact for what the `config.json` or GGUF file of `--source` states. For the rest the family's usual values
    /// are a guess, which is right for the published models.
    name: "implied-value",
    messages: ["key not found in model: gemma3.attention.layer_norm_rms_epsilon"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(dialect) = dialects::of(cx.model) else { return NOTHING };
    let lacking = dialect.implied.iter().filter_map(|implied| Some((implied, implied.lacking(cx.model, cx.source)?)));
    let lacking: Vec<_> = lacking.collect();
    let of_kind = |kind: RepairKind| {
        let values = lacking.iter().filter(|(_, found)| found.1 == kind).map(|(implied, found)| (*implied, found.0));
        Some(finding(kind, &values.collect::<Vec<_>>())?.only_for(strangers(dialect)))
    };
    Ok([RepairKind::Exact, RepairKind::Guess].into_iter().filter_map(of_kind).collect())
}

fn finding(kind: RepairKind, values: &[(&Implied, f32)]) -> Option<Finding> {
    let required = values.iter().find(|(implied, _)| implied.required);
    let severity = if required.is_some() { Severity::Error } else { Severity::Warning };
    let whence = if kind == RepairKind::Exact { "the source has" } else { "the usual value is" };
    let mut finding =
        Finding::new(severity, format!("the file lacks {} that Ollama assumes", count(values.len(), "key")))
            .evidence_of(values.iter().map(|(implied, value)| format!("{}: {whence} {value}", implied.key)))
            .hides(&["model"]);
    finding = match required {
        Some((implied, _)) => finding.llama_says(format!("key not found in model: {}", implied.key)),
        None => finding.symptom(Runtime::LlamaCpp, "runs, with wrong positions"),
    };
    if kind == RepairKind::Guess {
        finding = finding.advice("--source with the model's config.json makes exact what that file states");
    }
    let edits = values.iter().flat_map(|(implied, value)| implied.edits(*value));
    (!values.is_empty()).then(|| finding.repair(kind, "add them", edits))
}
