use crate::dialects::{self, Dialect};
use crate::rules::{Context, Found};
use crate::words::count;
use crate::{Finding, Model, Runtime, Severity};

rule! {
    /// The file uses another program's names for its architecture, keys or tensors.
    ///
    /// Forks often support a model before llama.cpp does, and llama.cpp then settles on other names. The weights are
    /// the same. ggufix knows `dflash-draft`, the DFlash and DSpark draft models, also where some names were changed
    /// by hand already. It is a warning where llama.cpp loads the file but overlooks a key.
    ///
    /// Repair, exact: everything is renamed. It is declined where an old and a new name both exist and disagree.
    name: "foreign-dialect",
    messages: ["unknown model architecture: 'dflash-draft'", "DFlash model requires 'target_layers'"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let finding = dialects::candidates(cx.model).find_map(|dialect| judge(dialect, cx.model));
    Ok(finding
        .map(|finding| finding.only_for(Runtime::LLAMA).hides(&["model", "role", "tokenizer"]))
        .into_iter()
        .collect())
}

fn judge(dialect: &Dialect, model: &Model) -> Option<Finding> {
    let message = format!("the file is {}", dialect.description);
    let (translated, edits) = match dialect.translate(model) {
        Ok((_, edits)) if edits.is_empty() => return None,
        Ok(translation) => translation,
        Err(conflict) => {
            let finding = Finding::error(message).evidence(conflict.to_string());
            return Some(finding.advice("remove the wrong one of the two with `ggufix edit`, then fix again"));
        }
    };
    let new_key = dialect.required_keys.iter().find(|key| model.get(key).is_none() && translated.get(key).is_some());
    let new_tensor = translated.tensors().iter().find(|tensor| model.tensor(&tensor.name).is_none());
    let refusal = match model.get(crate::model::keys::ARCHITECTURE).and_then(|value| value.as_text()) {
        Some(old) if translated.architecture() != model.architecture() => {
            Some(format!("unknown model architecture: '{old}'"))
        }
        _ => new_key
            .map(|key| format!("key not found in model: {key}"))
            .or(new_tensor.map(|tensor| format!("tensor '{}' not found", tensor.name))),
    };
    let mut finding = Finding::new(if refusal.is_some() { Severity::Error } else { Severity::Warning }, message)
        .evidence_of(translated.changes.iter().map(ToString::to_string));
    if let Some(refusal) = refusal {
        finding = finding.llama_says(refusal);
    }
    Some(
        finding.exact(format!("translate from {}: {}", dialect.name, count(translated.changes.len(), "change")), edits),
    )
}
