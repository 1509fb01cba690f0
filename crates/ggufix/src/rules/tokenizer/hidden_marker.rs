use super::{for_llama, repairs};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{markers, token_type};
use crate::words::list;
use crate::{Finding, Runtime, Severity};

rule! {
    /// Markers that must show in an answer are typed CONTROL, so llama.cpp does not print them.
    ///
    /// Gemma 4 writes its reasoning and its tool calls between markers, and quotes arguments with `<|"|>`. llama.cpp's
    /// converter types these seven tokens USER_DEFINED, so that a program can read them in the answer. Unless
    /// `--source` confirms it, this is only a note.
    ///
    /// Repair, exact: they become USER_DEFINED.
    name: "hidden-marker",
    family: Tokenizer,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer() else { return NOTHING };
    let vocabulary = &loaded.vocabulary;
    let printed = markers::known().printed.iter().filter_map(|text| vocabulary.id(text));
    let hidden: Vec<u32> = printed.filter(|&id| vocabulary.ty(id) == token_type::CONTROL).collect();
    let Some(&first) = hidden.first() else { return NOTHING };

    let in_source = cx.original(&loaded).and_then(|original| original.entry(first));
    let is_confirmed = in_source.is_some_and(|entry| entry.ty == token_type::USER_DEFINED);
    let severity = if is_confirmed { Severity::Warning } else { Severity::Note };
    let types: Vec<_> = hidden.iter().map(|&id| (id, token_type::USER_DEFINED)).collect();
    let finding = Finding::new(severity, "markers for reasoning and tool calls are typed CONTROL")
        .evidence(list(hidden.iter().map(|&id| vocabulary.describe(id))))
        .symptom(Runtime::LLAMA_CPP, "leaves them out of the answer, so tool calls lose their quotes")
        .exact("make them USER_DEFINED", repairs::set_types(&loaded, &types));
    for_llama([finding])
}
