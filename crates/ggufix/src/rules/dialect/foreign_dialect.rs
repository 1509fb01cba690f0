use super::{BEHIND, strangers};
use crate::dialects::{self, Dialect, Translation};
use crate::model::keys::ARCHITECTURE;
use crate::rules::{Context, Found, NOTHING};
use crate::words::count;
use crate::{Finding, Model, Runtime, Severity};

rule! {
    /// The file uses another program's names or layout for its architecture, keys or tensors.
    ///
    /// Ollama and forks of llama.cpp often support a model first, and llama.cpp then settles on other names. Ollama also
    /// keeps the vision and audio encoders inside the model. The weights are the same. ggufix knows Ollama's `gemma3`,
    /// `gemma4`, `gptoss`, `lfm2`, `mistral3`, `qwen35` and `qwen35moe`, and the `dflash-draft` of DFlash and DSpark
    /// draft models, also where some names were changed by hand already. It is a warning where llama.cpp loads the file
    /// but overlooks something, and a note for Ollama, which runs its own layouts.
    ///
    /// Repair, exact: everything is translated, and encoders go to `mmproj-OUT.gguf` beside the output. The repair names
    /// whatever it leaves out. It is declined where an old and a new name both exist and disagree.
    name: "foreign-dialect",
    messages: [
        "unknown model architecture: 'dflash-draft'",
        "unknown model architecture: 'gptoss'",
        "DFlash model requires 'target_layers'",
        "rope.dimension_sections has wrong array length; expected 4, got 3",
        "wrong number of tensors",
        "missing tensor 'token_embd_norm.weight'",
        "missing tensor 'blk.0.ssm_dt.bias'",
        "rope_scaling_type_train != LLAMA_ROPE_SCALING_TYPE_UNSPECIFIED",
    ],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(dialect) = dialects::of(cx.model) else { return NOTHING };
    let message = format!("the file is {}", dialect.description);
    let finding = match dialect.translate(cx.model) {
        Ok(translation) if translation.edits.is_empty() => return NOTHING,
        _ if !strangers(dialect).iter().any(|runtime| cx.runtimes.contains(runtime)) => {
            let note = Finding::note(message).advice("Ollama runs it as it is; `fix --for llama.cpp` translates it");
            return Ok(vec![note.only_for(&[Runtime::Ollama]).hides(BEHIND)]);
        }
        Ok(translation) => translatable(dialect, cx.model, message, translation),
        Err(conflict) => Finding::error(message)
            .evidence(format!("it cannot be translated: {conflict}"))
            .advice("remove or correct what is wrong with `ggufix edit`, then fix again"),
    };
    Ok(vec![finding.only_for(strangers(dialect)).hides(BEHIND)])
}

fn translatable(dialect: &Dialect, model: &Model, message: String, translation: Translation) -> Finding {
    let refusal = translation.refusal.or_else(|| refusal(dialect, model, &translation.model));
    let changes = &translation.model.changes;
    let mut finding = Finding::new(if refusal.is_some() { Severity::Error } else { Severity::Warning }, message)
        .evidence_of(changes.iter().map(ToString::to_string));
    if let Some(refusal) = refusal {
        finding = finding.llama_says(refusal);
    }
    let summary = format!("translate from {}: {}", dialect.name, count(changes.len(), "change"));
    finding.exact([&[summary], &translation.remarks[..]].concat().join("; "), translation.edits)
}

/// What llama.cpp says of a name that it misses in the file.
fn refusal(dialect: &Dialect, model: &Model, translated: &Model) -> Option<String> {
    let old = model.get(ARCHITECTURE)?.as_text().filter(|_| translated.architecture() != model.architecture());
    let key = dialect.required_keys.iter().find(|key| model.get(key).is_none() && translated.get(key).is_some());
    let tensor = translated.tensors().iter().find(|tensor| model.tensor(&tensor.name).is_none());
    (old.map(|old| format!("unknown model architecture: '{old}'")))
        .or(key.map(|key| format!("key not found in model: {key}")))
        .or(tensor.map(|tensor| format!("missing tensor '{}'", tensor.name)))
}
