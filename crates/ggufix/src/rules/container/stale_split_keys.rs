use ggufix_format::ValueType;

use crate::model::keys;
use crate::rules::{Context, Found, NOTHING};
use crate::words::count;
use crate::{Edit, Finding, Runtime, Select};

rule! {
    /// A whole model still has the `split.*` keys of a shard.
    ///
    /// A script that merges shards and copies the first one's keys leaves them behind, and llama.cpp then looks for
    /// the other shards. A `split.count` of 0 or 1, as `llama-gguf-split --merge` leaves it, is no fault.
    ///
    /// Repair, exact: the keys are removed.
    name: "stale-split-keys",
    family: Container,
    messages: ["invalid split file", "failed to load GGUF split from", "key split.count has wrong type"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(stated) = cx.model.get(keys::SPLIT_COUNT) else { return NOTHING };
    if !cx.model.later_shards.is_empty() {
        return NOTHING;
    }
    let says = match stated.ty() {
        ValueType::U16 if stated.as_u64() <= Some(1) => return NOTHING,
        ValueType::U16 => "invalid split file name".into(),
        other => format!("key split.count has wrong type {other} but expected type u16"),
    };
    let finding = Finding::error("the file is a whole model, but its split.* keys call it a shard")
        .evidence(format!(
            "{} is {stated}, and the file itself has {}",
            keys::SPLIT_COUNT,
            count(cx.model.tensors().len(), "tensor")
        ))
        .llama_says(says)
        .only_for(Runtime::llama_based());
    Ok(vec![finding.exact("remove the split.* keys", [Edit::RemoveKeys(Select::names(keys::SPLIT))])])
}
