use super::{BEHIND, runtimes_without};
use crate::model::keys::ARCHITECTURE;
use crate::rules::{Context, Found, NOTHING, Pass};
use crate::runtime::dialects::{Dialect, SplitOff, Translation};
use crate::words::count;
use crate::{CheckOptions, Finding, Kind, Model, Runtime, Severity};

rule! {
    /// The file uses another program's names or layout for its architecture, keys or tensors.
    ///
    /// Ollama and forks of llama.cpp often support a model first, and llama.cpp then settles on other names. Ollama also
    /// keeps the vision and audio encoders inside the model. The weights are the same. ggufix translates
    /// Ollama's `gemma3`, `gemma4`, `glm4moelite`, `gptoss`, `lfm2`, `mistral3`, `olmo3`, `qwen25vl`, `qwen3vl`,
    /// `qwen3vlmoe`, `qwen35` and `qwen35moe`, and the drafts `dflash-draft` and `gemma4_assistant` of forks.
    /// It also does so if some names were changed by hand already. The finding is a warning if llama.cpp loads the file
    /// but overlooks something. For Ollama, which runs its own layouts, it is a note.
    ///
    /// Repair, exact: everything is translated, and encoders go to `mmproj-OUT.gguf` beside the output. The repair names
    /// whatever it leaves out. It is declined where an old and a new name both exist and disagree.
    name: "foreign-dialect",
    family: Dialect,
    messages: [
        "unknown model architecture: 'dflash-draft'",
        "unknown model architecture: 'gemma4_assistant'",
        "unknown model architecture: 'glm4moelite'",
        "unknown model architecture: 'gptoss'",
        "unknown model architecture: 'olmo3'",
        "unknown model architecture: 'qwen25vl'",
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
    let Some(dialect) = cx.dialect() else { return NOTHING };
    let message = format!("the file is {}", dialect.description);
    let is_for_ollama_alone = !cx.runtimes.iter().any(|runtime| runtimes_without(dialect).contains(runtime));
    let finding = match dialect.translate(cx.model) {
        Ok(translation) if translation.edits.is_empty() => return NOTHING,
        _ if is_for_ollama_alone => {
            let note = Finding::note(message).advice("Ollama runs it as it is; `fix --for llama.cpp` translates it");
            return Ok(vec![note.only_for(Runtime::any_ollama()).hides(BEHIND)]);
        }
        Ok(translation) => translatable(dialect, cx.model, message, translation),
        Err(conflict) => Finding::error(message)
            .evidence(format!("it cannot be translated: {conflict}"))
            .advice("remove or correct what is wrong with `ggufix edit`, then fix again"),
    };
    // Ollama translates the file itself, so what later rules would find in it is no fault for Ollama either.
    Ok(vec![finding.only_for(runtimes_without(dialect)).hides(BEHIND).also_hiding_for(Runtime::any_ollama())])
}

fn translatable(dialect: &Dialect, model: &Model, message: String, translation: Translation) -> Finding {
    let refusal = translation.refusal.or_else(|| missing_name(dialect, model, &translation.editor.model));
    let changes = translation.editor.changes();
    let severity = if refusal.is_some() { Severity::Error } else { Severity::Warning };
    let mut finding = Finding::new(severity, message).evidence_of(changes.iter().map(ToString::to_string));
    if let Some(refusal) = refusal {
        finding = finding.llama_says(refusal);
    }
    let mut summary = vec![format!("translate from {}: {}", dialect.name, count(changes.len(), "change"))];
    summary.extend(translation.losses.iter().map(|loss| format!("leave out {loss}")));
    summary.extend(translation.split_off.as_ref().map(describe_projector));
    finding.exact(summary.join("; "), translation.edits)
}

fn describe_projector(split_off: &SplitOff) -> String {
    let moving = format!("move {} to a projector beside the output", count(split_off.tensors, "tensor"));
    match split_off.failure.clone().or_else(|| first_error(&split_off.projector)) {
        Some(why) => format!("{moving}, which llama.cpp will refuse ({why})"),
        None => moving,
    }
}

fn first_error(projector: &Model) -> Option<String> {
    // Any other kind of file would be translated again.
    if projector.kind() != Kind::Projector {
        return None;
    }
    let pass = Pass::run(projector, &CheckOptions::default(), &|_, _| true).ok()?;
    pass.findings.into_iter().find(|finding| finding.severity == Severity::Error).map(|finding| finding.message)
}

/// What llama.cpp says about the first name that it looks for and the file lacks.
fn missing_name(dialect: &Dialect, model: &Model, translated: &Model) -> Option<String> {
    if translated.architecture() != model.architecture() {
        return Some(format!("unknown model architecture: '{}'", model.get(ARCHITECTURE)?.as_text()?));
    }
    let is_added = |key: &&String| model.get(key).is_none() && translated.get(key).is_some();
    if let Some(key) = dialect.required_keys.iter().find(is_added) {
        return Some(format!("key not found in model: {key}"));
    }
    let tensor = translated.tensors().iter().find(|tensor| model.tensor(&tensor.name).is_none())?;
    Some(format!("missing tensor '{}'", tensor.name))
}
