use std::collections::BTreeSet;

use super::{for_llama, repairs};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{Loaded, Role, label};
use crate::words::list;
use crate::{Edit, Finding, RepairKind, Runtime};

rule! {
    /// The token that ends a turn does not stop generation.
    ///
    /// The model finishes its answer and then goes on, often by playing both sides. llama.cpp stops at the EOS, EOT and
    /// EOM tokens, and at some that it knows by their text, such as `<|im_end|>`. A further stop token in the source's
    /// `generation_config.json` is only a note.
    ///
    /// Repair: the token is named as EOT, or as EOM if there is an EOT already, and EOS stays. That is exact where the
    /// template or `--source` leaves one token to choose, and otherwise a guess.
    name: "endless-turn",
    family: Tokenizer,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    // BERT generates nothing.
    let Some(loaded) = cx.working_tokenizer().filter(|loaded| loaded.label != label::WORDPIECE) else { return NOTHING };
    let stated = cx.original(&loaded).map(|original| original.ids(Role::EOS, &loaded.vocabulary)).unwrap_or_default();
    for_llama(at_turn_end(cx, &loaded, &stated).or_else(|| in_source(&loaded, &stated)))
}

fn at_turn_end(cx: &Context, loaded: &Loaded, stated: &[u32]) -> Option<Finding> {
    let (turn_end, vocabulary) = (loaded.turn_end()?, &loaded.vocabulary);
    let builds = cx.builds_where(|build| !turn_end.tokens.iter().any(|&id| loaded.stops_at(id, build)));
    if builds.is_empty() {
        return None;
    }
    let certain = turn_end.tokens.iter().copied().find(|id| stated.contains(id)).or(turn_end.certain);
    let id = certain.or(turn_end.likely)?;
    let role = free_roles(loaded).next().unwrap_or(Role::EOS);
    let kind = if certain.is_some() && role != Role::EOS { RepairKind::Exact } else { RepairKind::Guess };
    let eos = loaded.id(Role::EOS).map(|eos| format!("the EOS token is {}", vocabulary.describe(eos)));
    let finding =
        Finding::warning(format!("a turn ends with {}, which does not stop generation", vocabulary.describe(id)))
            .evidence_of(eos)
            .symptom(Runtime::LLAMA_CPP, "goes on after the answer until the context is full")
            .repair(kind, format!("set {} to {id}", role.key), [Edit::set_key(role.key, id)])
            .only_for(&builds);
    Some(if kind == RepairKind::Guess { finding.advice(repairs::GIVE_SOURCE) } else { finding })
}

fn in_source(loaded: &Loaded, stated: &[u32]) -> Option<Finding> {
    let runs_on = |id: &u32| !loaded.stops_at(*id, Runtime::LLAMA_CPP) && !loaded.is_ordinary(*id);
    let ids: BTreeSet<u32> = stated.iter().copied().filter(runs_on).collect();
    if ids.is_empty() {
        return None;
    }
    let tokens = list(ids.iter().map(|&id| loaded.vocabulary.describe(id)));
    let finding = Finding::note(format!("the source also stops at {tokens}, and llama.cpp does not"));
    let (roles, edits): (Vec<_>, Vec<_>) =
        free_roles(loaded).zip(ids).map(|(role, id)| (role.key, Edit::set_key(role.key, id))).unzip();
    Some(if edits.is_empty() {
        finding
    } else {
        let advice = "if answers do not end, `ggufix fix` with --guess --only endless-turn makes them stop";
        finding.guess(format!("set {}", list(roles)), edits).advice(advice)
    })
}

/// The roles beside EOS that can still be given to a stop token.
fn free_roles(loaded: &Loaded) -> impl Iterator<Item = Role> {
    [Role::EOT, Role::EOM].into_iter().filter(|role| loaded.stated_id(*role).is_none())
}
