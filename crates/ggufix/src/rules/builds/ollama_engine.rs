use ggufix_format::Escaped;

use crate::model::keys::PRE_TOKENIZER;
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::dialects;
use crate::{Family, Finding, Runtime};

rule! {
    /// An older Ollama runs this architecture with an engine of its own, so the llama.cpp inside it does not decide.
    ///
    /// Before version 0.30, Ollama ran Gemma 3, Qwen 3, gpt-oss and some others with its own code. If the llama.cpp of
    /// that version runs the file too, the verdict is llama.cpp's, and the engine is listed as not checked. If that
    /// llama.cpp is too old, or the file is in one of Ollama's own layouts, the verdict is `unknown`.
    ///
    /// Repair: none is needed.
    name: "ollama-engine",
    family: Dialect,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(architecture) = cx.model.architecture() else { return NOTHING };
    let mut undecided = Vec::new();
    for &runtime in cx.runtimes.iter().filter(|runtime| runtime.is_early_ollama()) {
        let has_engine = runtime.has_own_engine_for(architecture);
        if has_engine {
            cx.skip("Ollama's own engine");
        }
        let is_own_layout = dialects::of(cx.model).is_some_and(|dialect| dialect.from_ollama);
        if is_own_layout || (has_engine && is_too_new(cx, runtime)) {
            undecided.push(runtime);
        }
    }
    let name = Escaped(architecture.as_bytes());
    let finding = Finding::note(format!("ggufix cannot tell whether this Ollama runs this {name} model"))
        .evidence("that depends on Ollama's own engine, which ggufix has not measured")
        .advice("try the file, and update Ollama if it fails")
        .hides([Family::Model, Family::Tokenizer, Family::Weights]);
    Ok(vec![finding.only_for(&undecided).leaves_verdict_open()])
}

/// Whether the llama.cpp inside `runtime` lacks something that the model uses.
fn is_too_new(cx: &Context, runtime: Runtime) -> bool {
    let model = cx.model;
    let newest = Runtime::LLAMA_CPP;
    let is_newer = |pre| newest.knows_pre_tokenizer(pre) && !runtime.knows_pre_tokenizer(pre);
    let has_newer_type = model.tensors().iter().any(|tensor| tensor.ty.is_current() && !runtime.knows_type(tensor.ty));
    let has_newer_layout = match cx.assessments.get(runtime, model) {
        Some(_) => cx.assessments.covers(newest, model) && !cx.assessments.covers(runtime, model),
        None => true,
    };
    has_newer_type || has_newer_layout || model.get_str(PRE_TOKENIZER).is_some_and(is_newer)
}
