use super::{for_llama, repairs};
use crate::model::keys::TOKEN_TYPES;
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{label, spelling, token_type};
use crate::words::{count, list};
use crate::{Finding, Runtime};

rule! {
    /// SentencePiece's byte tokens are typed NORMAL, so answers show `<0x0A>` in place of a line break.
    ///
    /// The tokens `<0x00>` to `<0xFF>` spell line breaks and rare characters, and only the type BYTE makes llama.cpp
    /// print the byte. Converters have left it out when they read `tokenizer.json`. In a file without types, every
    /// token is NORMAL.
    ///
    /// Repair, exact: they get the type BYTE. A file without types also gets the others from `--source`.
    name: "normal-byte-tokens",
    family: Tokenizer,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer().filter(|it| it.label == label::SENTENCEPIECE) else { return NOTHING };
    let vocabulary = &loaded.vocabulary;
    let bytes = (0..=u8::MAX).filter_map(|byte| vocabulary.id(spelling::byte_token(byte)));
    let mistyped: Vec<u32> = bytes.filter(|&id| vocabulary.is_normal(id)).collect();
    if mistyped.is_empty() {
        return NOTHING;
    }
    let has_no_types = cx.model.get(TOKEN_TYPES).is_none();
    let original = if has_no_types { cx.original(&loaded) } else { None };
    let theirs = original.into_iter().flat_map(|original| &original.tokens);
    let theirs = theirs.filter(|entry| *entry.text == *vocabulary.text(entry.id)).map(|entry| (entry.id, entry.ty));
    let types: Vec<_> = theirs.chain(mistyped.iter().map(|&id| (id, token_type::BYTE))).collect();
    let mut finding =
        Finding::warning(format!("the vocabulary has {} typed as ordinary text", count(mistyped.len(), "byte token")))
            .evidence(list(mistyped.iter().map(|&id| vocabulary.describe(id))))
            .symptom(Runtime::LLAMA_CPP, "prints their names, such as <0x0A> for a line break");
    if has_no_types {
        finding = finding.evidence(format!("{TOKEN_TYPES} is missing"));
    }
    for_llama([finding.exact("make them BYTE", repairs::set_types(&loaded, &types))])
}
