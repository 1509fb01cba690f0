use super::{endless_turn, for_llama, missing_special_token, repairs};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{Loaded, Role};
use crate::words::{count, number};
use crate::{Finding, Severity};

rule! {
    /// A key names a token that the vocabulary does not have.
    ///
    /// The id usually belongs to another model. llama.cpp warns and uses its default instead, which for BPE is token 11,
    /// often a comma. For the padding token, which it hardly uses, an id that stands for -1 is only a note.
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
    let id = cx.model.get_u64(role.key).filter(|_| loaded.stated_id(role).is_none())?;
    let is_harmless = role == Role::PAD && id == u64::from(u32::MAX);
    let message =
        format!("{} is {}, but the vocabulary has {}", role.key, number(id), count(loaded.vocabulary.len(), "token"));
    let finding = Finding::new(if is_harmless { Severity::Note } else { Severity::Warning }, message)
        .evidence_of(
            loaded.id(role).map(|default| format!("llama.cpp uses {} instead", loaded.vocabulary.describe(default))),
        )
        .llama_says(format!("bad special token: '{}' = {id}", role.key));
    if is_harmless {
        return Some(finding);
    }
    let finding =
        repairs::name_special_token(cx, loaded, role, finding.hides([missing_special_token::RULE, endless_turn::RULE]));
    let is_dispensable = finding.repair.is_none() && ![Role::BOS, Role::EOS].contains(&role);
    Some(if is_dispensable { finding.guess("remove the key", [repairs::remove_key(role.key)]) } else { finding })
}
