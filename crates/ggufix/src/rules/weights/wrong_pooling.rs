use crate::rules::{Context, Found, NOTHING};
use crate::runtime::{POOLING_KEY, Pooling};
use crate::{Edit, Finding, Runtime};

rule! {
    /// An embedder pools its token vectors otherwise than the original does. Found with `--source`.
    ///
    /// A model is trained for one pooling: the mean of all tokens, the first token, or the last. With another, it still
    /// gives embeddings of the right size, but they find the right texts less often and match no existing index.
    ///
    /// Repair, exact: `pooling_type` gets the source's value.
    name: "wrong-pooling",
    family: Weights,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(key) = cx.model.own_key(POOLING_KEY) else { return NOTHING };
    let Some(own_id) = cx.model.get_u64(&key) else { return NOTHING };
    let Some(pooling) = cx.source_pooling()? else { return NOTHING };
    let own = Pooling::from_id(own_id);
    if own == Some(pooling) {
        return NOTHING;
    }
    let meaning = own.map_or("which is no pooling".into(), |own| format!("which pools by {own}"));
    let finding = Finding::warning(format!("{key} is {own_id}, {meaning}, but the source pools by {pooling}"))
        .symptom(Runtime::LLAMA_CPP, "gives other embeddings than the original does")
        .exact(format!("set it to {}", pooling.id()), [Edit::set_key(key, pooling.id())]);
    Ok(vec![finding])
}
