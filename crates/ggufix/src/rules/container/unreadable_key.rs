use ggufix_format::{Key, ValueType};
use ggufix_profile::Quirk;

use crate::rules::{Context, Found};
use crate::words::list;
use crate::{Edit, Finding, Runtime, Select};

rule! {
    /// A key has a form that ggml's reader refuses: an array of arrays, or no name.
    ///
    /// The GGUF specification allows nested arrays, and gguf-py reads and writes them, but llama.cpp refuses the
    /// whole file. Newer builds refuse a key with an empty name too.
    ///
    /// Repair, a guess: the key is removed. llama.cpp has no use for it, but another program may.
    name: "unreadable-key",
    family: Container,
    messages: ["has invalid GGUF type 9", "key * is empty"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let is_nested = |key: &&Key| key.value.as_array().is_some_and(|array| array.item_type() == ValueType::Array);
    let nested: Vec<_> = cx.model.keys().iter().filter(is_nested).map(|key| &key.name).collect();
    let nested = nested.first().map(|first| {
        Finding::error(format!("nested arrays, which llama.cpp cannot read, are in {}", list(&nested)))
            .llama_says(format!("key '{first}' has invalid GGUF type 9"))
            .guess("remove those keys", [Edit::RemoveKeys(Select::names(nested.iter().copied()))])
            .only_for(Runtime::llama_based())
    });
    let nameless = cx.model.keys().iter().position(|key| key.name.is_empty() && !is_nested(&key)).map(|index| {
        Finding::error("a key has no name")
            .llama_says(format!("key {index} is empty"))
            .guess("remove it", [Edit::RemoveKeys(Select::names([""]))])
            .only_for(Runtime::llama_based())
            .tolerated_by(Quirk::TakesNamelessKeys)
    });
    Ok(nested.into_iter().chain(nameless).collect())
}
