use super::for_llama;
use crate::model::keys::CHAT_TEMPLATE;
use crate::rules::{Context, Found};
use crate::{Edit, Finding, chat};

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
    let template = cx.model.get_str(CHAT_TEMPLATE).filter(|_| cx.loads_tokenizer());
    for_llama(template.and_then(chat::without_training_tags).map(|plain| {
        Finding::note("the chat template has {% generation %} tags, which older llama-cpp-python refuses")
            .exact("turn them into comments", [Edit::set_key(CHAT_TEMPLATE, plain)])
    }))
}
