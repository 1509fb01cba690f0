use super::{endless_turn, for_llama, missing_special_token, repairs};
use crate::Finding;
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{Loaded, Role};
use crate::words::{count, number};

rule! {
    /// A key names a token that the vocabulary does not have.
    ///
    /// The id usually belongs to another model. llama.cpp warns and uses its default instead, which for BPE is token 11,
    /// often a comma. The id 4,294,967,295 is -1, which means that there is no such token, and is only a note.
    ///
    /// Repair, exact, with `--source`: the source's id is written. Otherwise a guess: the token that ends a turn or has
    /// a usual name is chosen, or else the key is removed.
    name: "token-id-range",
    family: Tokenizer,
    messages: ["bad special token: '", "using default id"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer() else { return NOTHING };
    for_llama(Role::ALL.into_iter().filter_map(|role| judge(cx, &loaded, role)))
}

fn judge(cx: &Context, loaded: &Loaded, role: Role) -> Option<Finding> {
    let id = cx.model.get_u64(role.key)?;
    if loaded.stated_id(role).is_some() {
        return None;
    }
    let says = format!("bad special token: '{}' = {id}", role.key);
    // This has the effect of a missing key, and `missing-special-token` finds the cases in which that does harm.
    if id == u64::from(u32::MAX) {
        return Some(Finding::note(format!("{} is -1, which means no token", role.key)).llama_says(says));
    }
    let vocabulary = &loaded.vocabulary;
    let message =
        format!("{} is {}, but the vocabulary has {}", role.key, number(id), count(vocabulary.len(), "token"));
    let finding = Finding::warning(message)
        .evidence_of(loaded.id(role).map(|default| format!("llama.cpp uses {} instead", vocabulary.describe(default))))
        .llama_says(says)
        .hides([missing_special_token::RULE, endless_turn::RULE]);
    let finding = repairs::name_special_token(cx, loaded, role, finding);
    let is_needed = role == Role::BOS || role == Role::EOS;
    if finding.repair.is_some() || is_needed {
        return Some(finding);
    }
    Some(finding.guess("remove the key", [repairs::remove_key(role.key)]))
}
