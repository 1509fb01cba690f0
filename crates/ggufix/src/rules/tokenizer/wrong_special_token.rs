use super::{for_llama, repairs};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{End, Loaded};
use crate::{Edit, Finding, Runtime};

rule! {
    /// The BOS or EOS token is not the source's, or is an ordinary token.
    ///
    /// Ids are copied from a `config.json` that still has its class's defaults, or from another model. An EOS token
    /// that the publisher changed to the one that ends a turn is no fault.
    ///
    /// Repair, exact, with `--source`: the source's id is written. Otherwise a guess: the token that ends a turn or has
    /// a usual name is chosen.
    name: "wrong-special-token",
    family: Tokenizer,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer().filter(|loaded| !loaded.is_toy()) else { return NOTHING };
    for_llama(End::BOTH.into_iter().filter_map(|end| judge(cx, &loaded, end)))
}

fn judge(cx: &Context, loaded: &Loaded, end: End) -> Option<Finding> {
    let (role, vocabulary) = (end.role(), &loaded.vocabulary);
    if !loaded.uses(end) {
        return None;
    }
    let own = loaded.stated_id(role)?;
    let theirs = cx.original(loaded).map(|original| original.ids(role, vocabulary)).unwrap_or_default();
    let said = format!("{} is {}", role.key, vocabulary.describe(own));
    let Some(&first) = theirs.first().filter(|&&first| !loaded.is_ordinary(first)) else {
        if !theirs.is_empty() || !loaded.is_ordinary(own) || vocabulary.text(own).is_empty() {
            return None;
        }
        let finding = Finding::warning(format!("the {} token is an ordinary token", end.title())).evidence(said);
        let finding = repairs::name_special_token(cx, loaded, role, finding);
        // Without a better candidate, the model may really have been trained this way.
        return if finding.repair.is_some() { Some(finding) } else { None };
    };
    let ends_turns = || end == End::Back && loaded.turn_end().is_some_and(|turn_end| turn_end.tokens.contains(&own));
    if own == first || (!loaded.is_ordinary(own) && (theirs.contains(&own) || ends_turns())) {
        return None;
    }
    let effect =
        if end == End::Front { "begins prompts with the wrong token" } else { "takes the wrong token for the end" };
    let finding = Finding::warning(format!("the {} token contradicts the source", end.title()))
        .evidence(format!("{said}; the source has {}", vocabulary.describe(first)))
        .symptom(Runtime::LLAMA_CPP, effect);
    Some(finding.exact(format!("set it to {first}"), [Edit::set_key(role.key, first)]))
}
