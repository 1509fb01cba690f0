use crate::Finding;
use crate::rules::{Context, Found, NOTHING};
use crate::source::Identity;

rule! {
    /// `--source` names another model.
    ///
    /// The source differs from the file in its width, its feed-forward layers, its experts, its KV heads or the size
    /// of its vocabulary. Both the keys and the tensors of the file must disagree with it, so one wrong key does not
    /// cause this. Nothing is compared with such a source, and nothing is taken from it. The verdict is
    /// `unknown`, since the file may be sound.
    ///
    /// Repair: none. Name the model that the file was converted from.
    name: "foreign-source",
    family: Model,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(source) = cx.source else { return NOTHING };
    if !cx.runtimes.iter().any(|runtime| runtime.is_llama()) {
        return NOTHING;
    }
    match source.identify(cx.model) {
        Identity::Same => {}
        Identity::Unproven(why) => cx.skip(format!("the original's settings ({why})")),
        Identity::Target => cx.skip("the original's settings (the source is the draft's target)"),
        // `foreign-tokenizer` reports this.
        Identity::OtherVocabulary(_) => cx.skip("agreement with the original (the source has other tokens)"),
        Identity::OtherModel(differences) => {
            cx.skip("agreement with the original (the source is another model)");
            let finding = Finding::warning("the source is another model, so nothing is taken from it")
                .evidence_of(differences)
                .advice("give --source the model that this file was converted from")
                .leaves_verdict_open();
            return Ok(vec![finding]);
        }
    }
    NOTHING
}
