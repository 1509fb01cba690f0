use std::collections::BTreeMap;

use ggufix_chat::Conversation;

use super::{endless_turn, for_llama, repairs};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{Loaded, label, markers, token_type};
use crate::words::list;
use crate::{Finding, Runtime};

rule! {
    /// A marker of the chat template is typed NORMAL, so it is split into pieces like ordinary text.
    ///
    /// The model never sees the token that begins or ends a turn, and its answers are garbage. USER_DEFINED is no
    /// fault: the converter gives that type to markers that must stay visible. Where llama.cpp corrects the type by
    /// itself, this is only a note.
    ///
    /// Repair, exact: the markers get the source's type, or else CONTROL. Those for reasoning and tools become
    /// USER_DEFINED, so that they still show in an answer.
    name: "normal-marker",
    family: Tokenizer,
    messages: ["control-looking token: * was not control-type"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer() else { return NOTHING };
    let (vocabulary, original) = (&loaded.vocabulary, cx.original(&loaded));
    let mut wanted = in_template(&loaded);
    for entry in original.iter().flat_map(|original| &original.tokens).filter(|entry| token_type::is_special(entry.ty))
    {
        // For byte-level BPE, llama.cpp's converter types every special token so; for other kinds it misses some.
        let is_expected =
            loaded.label == label::BPE && entry.ty == token_type::CONTROL && vocabulary.is_normal(entry.id);
        if wanted.contains_key(&entry.id) || (is_expected && *entry.text == *vocabulary.text(entry.id)) {
            wanted.insert(entry.id, entry.ty);
        }
    }
    if wanted.is_empty() {
        return NOTHING;
    }
    let is_corrected = |id: &u32| markers::known().always_special().any(|text| text.as_bytes() == vocabulary.text(*id));
    let message = format!(
        "special tokens are typed as ordinary text: {}",
        list(wanted.keys().map(|&id| vocabulary.describe(id)))
    );
    let finding = match wanted.keys().all(is_corrected) {
        true => {
            Finding::note(message).llama_says("control-looking token was not control-type; its type will be overridden")
        }
        false => Finding::warning(message)
            .symptom(Runtime::LLAMA_CPP, "splits them into pieces, which the model never saw in their place")
            .hides([endless_turn::RULE]),
    };
    let mut names: Vec<_> = wanted.values().map(|&ty| token_type::name(ty)).collect();
    names.sort_unstable();
    names.dedup();
    let types = Vec::from_iter(wanted);
    for_llama([finding.exact(format!("make them {}", names.join(" or ")), repairs::set_types(&loaded, &types))])
}

/// The tokens in the template's prompts that llama.cpp cannot arrive at, each with the type that it should have.
fn in_template(loaded: &Loaded) -> BTreeMap<u32, i32> {
    let (vocabulary, trial) = (&loaded.vocabulary, loaded.trial());
    let mut prompts: Vec<_> = trial.iter().flat_map(|trial| trial.prompts()).collect();
    if prompts.is_empty() {
        // A template that cannot be rendered still spells its markers out.
        let written = loaded.template_markers().into_iter().filter(|marker| markers::is_fenced(marker));
        prompts.extend(written.map(|marker| (Conversation::Plain, marker)));
    }
    let mut wanted = BTreeMap::new();
    for (conversation, prompt) in prompts {
        for (marker, id) in markers::within(prompt).filter_map(|marker| Some((marker, vocabulary.id(marker)?))) {
            if !token_type::is_special(vocabulary.ty(id)) && !loaded.is_ordinary(id) {
                let must_show =
                    conversation.has_tool() || ["think", "tool", "channel"].iter().any(|word| marker.contains(word));
                wanted.entry(id).or_insert(if must_show { token_type::USER_DEFINED } else { token_type::CONTROL });
            }
        }
    }
    wanted
}
