use crate::model::Storage;
use crate::rules::{Context, Found, NOTHING};
use crate::words::quote_path;
use crate::{Finding, Runtime};

rule! {
    /// The path is that of a later shard; llama.cpp must be given the first.
    ///
    /// ggufix takes any shard for the whole set, and its verdict is on the set.
    ///
    /// Repair: none is needed.
    name: "later-shard",
    family: Container,
    messages: ["model must be loaded with the first split"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let files = &cx.model.files;
    if files.storage != Storage::Shards || files.first().path == files.path {
        return NOTHING;
    }
    let finding =
        Finding::note("this is not the first shard of its set").llama_says("model must be loaded with the first split");
    Ok(vec![
        finding
            .advice(format!("give the runtime {}", quote_path(&files.first().path)))
            .only_for(Runtime::llama_based()),
    ])
}
