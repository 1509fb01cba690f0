use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, quote_path};
use crate::{Finding, Runtime};

rule! {
    /// In Ollama's store the model has a projector or an adapter in a file of its own.
    ///
    /// Ollama loads those with the model. llama.cpp needs a flag for each, and a repaired copy does not contain them.
    ///
    /// Repair: none is needed. The note gives the flags.
    name: "ollama-layers",
    family: Dialect,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let companions = cx.model.files.store.companions(cx.model.path());
    if companions.is_empty() {
        return NOTHING;
    }
    let flags: Vec<String> = companions.iter().map(|(flag, path)| format!("{flag} {}", quote_path(path))).collect();
    let note = Finding::note(format!("Ollama loads this model with {}", count(flags.len(), "further file")))
        .advice(format!("run llama.cpp with {}", flags.join(" ")));
    Ok(vec![note.only_for(Runtime::plain_llama())])
}
