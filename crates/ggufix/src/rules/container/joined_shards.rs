use crate::model::Storage;
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, list, number};
use crate::{Edit, Family, Finding};

rule! {
    /// Shards were joined with `cat`.
    ///
    /// Each shard is a GGUF file with a header of its own, so a runtime sees only the first and looks for the rest.
    ///
    /// Repair, exact: one header is written for all tensors, without the `split.*` keys.
    name: "joined-shards",
    family: Container,
    messages: ["invalid split file"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let parts = &cx.model.files.parts;
    if cx.model.files.storage != Storage::Joined {
        return NOTHING;
    }
    let finding = Finding::error(format!("the file is {} joined end to end, as cat does", count(parts.len(), "shard")))
        .evidence(format!(
            "each has its own header, with {} tensors",
            list(parts.iter().map(|part| number(part.entries().len())))
        ))
        .llama_says("invalid split file name");
    Ok(vec![finding.exact("merge them under one header", [Edit::MergeShards]).hides([Family::Model])])
}
