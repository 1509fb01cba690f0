use super::{for_llama, repairs};
use crate::model::keys::ADD_BOS;
use crate::rules::{Context, Found, NOTHING};
use crate::source::{Certainty, Tokenizer};
use crate::tokenizer::{End, Loaded, label};
use crate::{Edit, Finding, RepairKind, Runtime, Severity};

rule! {
    /// The file adds a BOS or EOS token to every text and the original does not, or the reverse.
    ///
    /// A model that was trained with a BOS token answers much worse without it, and Gemma most of all. A template that
    /// writes the BOS token beside `add_bos_token` is no fault: llama.cpp drops the double. Where the source's own
    /// files disagree, this is only a note.
    ///
    /// Repair, exact, with `--source`: the flag is set as the source has it. For a Gemma model without a source it is
    /// a guess.
    name: "wrong-bos-flag",
    family: Tokenizer,
    messages: ["override 'tokenizer.ggml.add_bos_token' to 'true' for Gemma4", "Added a BOS token to the prompt as specified by the model"],
    check: check,
}

fn check(cx: &Context) -> Found {
    // BERT's first and last tokens are added whatever the flags say.
    let Some(loaded) = cx.working_tokenizer().filter(|loaded| loaded.label != label::WORDPIECE) else { return NOTHING };
    let original = cx.original(&loaded);
    let against_source = End::BOTH.into_iter().filter_map(|end| contradiction(&loaded, original?, end));
    let is_stated = original.is_some_and(|original| original.adds(End::Front).is_some());
    for_llama(against_source.chain(gemma(&loaded, is_stated)))
}

fn contradiction(loaded: &Loaded, original: &Tokenizer, end: End) -> Option<Finding> {
    let (theirs, certainty) = original.adds(end).filter(|(theirs, _)| *theirs != loaded.adds(end))?;
    // Where the template writes the BOS token, the original tokenizer has no need to.
    let is_in_template = end == End::Front && loaded.template_writes(end);
    let (severity, kind) = match certainty {
        _ if loaded.always_adds(end) || (is_in_template && !theirs) => return None,
        Certainty::Implied if loaded.stated_flag(end).is_none() => return None,
        Certainty::Configured if is_in_template => (Severity::Note, RepairKind::Guess),
        Certainty::Disputed => (Severity::Note, RepairKind::Guess),
        _ => (Severity::Warning, RepairKind::Exact),
    };
    let (title, flag) = (end.title(), end.flag());
    let own = loaded.stated_flag(end).map_or("missing".into(), |flag| flag.to_string());
    let effect =
        if theirs { format!("adds no {title} token") } else { format!("adds the {title} token to every text") };
    let mut finding = Finding::new(severity, format!("{flag} contradicts the source"))
        .evidence(format!("it is {own}, and the source adds {} {title} token", if theirs { "the" } else { "no" }))
        .symptom(Runtime::LLAMA_CPP, effect);
    if kind == RepairKind::Guess {
        finding = finding.evidence("but its tokenizer.json and tokenizer_config.json disagree");
    }
    Some(finding.repair(kind, format!("set it to {theirs}"), [Edit::set_key(flag, theirs)]))
}

fn gemma(loaded: &Loaded, source_knows: bool) -> Option<Finding> {
    let is_gemma = loaded.model.architecture().is_some_and(|name| name.starts_with("gemma"));
    if !is_gemma || loaded.stated_flag(End::Front) != Some(false) {
        return None;
    }
    let message = format!("{ADD_BOS} is false, but Gemma needs its BOS token");
    let edits = [Edit::set_key(ADD_BOS, true)];
    if loaded.adds(End::Front) {
        let finding = Finding::note(message).llama_says(format!("override '{ADD_BOS}' to 'true' for Gemma4"));
        return Some(finding.exact("set it to true, for older builds", edits));
    }
    if source_knows {
        return None;
    }
    let finding =
        Finding::warning(message).symptom(Runtime::LLAMA_CPP, "answers much worse to a prompt without a template");
    Some(finding.guess("set it to true", edits).advice(repairs::GIVE_SOURCE))
}
