use crate::rules::{Context, Found, NOTHING};
use crate::words::count;
use crate::{Family, Finding, Runtime};

rule! {
    /// A tensor's name is too long for llama.cpp, which takes at most 63 bytes.
    ///
    /// Such names are usually those of the original checkpoint, which a converter failed to translate.
    ///
    /// Repair: none, because a shortened name would not be one that llama.cpp looks for.
    name: "long-tensor-name",
    family: Container,
    messages: ["tensor name * is too long"],
    check: check,
}

/// `GGML_MAX_NAME`, which includes a closing zero byte.
const NAME_BYTES: usize = 64;

fn check(cx: &Context) -> Found {
    let long: Vec<_> =
        cx.model.tensors().iter().enumerate().filter(|(_, tensor)| tensor.name.len() >= NAME_BYTES).collect();
    let Some((index, first)) = long.first() else { return NOTHING };
    let finding = Finding::error(format!(
        "{} too long for llama.cpp, which takes {} bytes",
        count(long.len(), "tensor name"),
        NAME_BYTES - 1
    ))
    .evidence_of(long.iter().map(|(_, tensor)| format!("{} has {}", tensor.name, tensor.name.len())))
    .llama_says(format!("tensor name {index} is too long: {} >= {NAME_BYTES}", first.name.len()))
    .advice(
        "convert the model again with a current converter, or give the tensors llama.cpp's names with `ggufix edit`",
    );
    Ok(vec![finding.only_for(Runtime::llama_based()).hides([Family::Model])])
}
