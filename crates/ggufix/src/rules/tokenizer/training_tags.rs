use super::for_llama;
use crate::model::keys::CHAT_TEMPLATE;
use crate::rules::{Context, Found, NOTHING};
use crate::{Edit, Finding};

rule! {
    /// The chat template has `{% generation %}` tags, which only transformers needs.
    ///
    /// They mark the answers for training. llama.cpp ignores them, but older releases of llama-cpp-python refuse to
    /// load the file, even with another chat format.
    ///
    /// Repair, exact: the tags become comments, which leaves every prompt as it was. `fix --only training-tags` makes it.
    name: "training-tags",
    family: Tokenizer,
    messages: ["Encountered unknown tag 'generation'"],
    check: check,
}

fn check(cx: &Context) -> Found {
    if !cx.loads_tokenizer() {
        return NOTHING;
    }
    let Some(plain) = cx.model.get_str(CHAT_TEMPLATE).and_then(ggufix_chat::without_training_tags) else {
        return NOTHING;
    };
    let finding = Finding::note("the chat template has {% generation %} tags, which older llama-cpp-python refuses");
    for_llama([finding.exact("turn them into comments", [Edit::set_key(CHAT_TEMPLATE, plain)])])
}
