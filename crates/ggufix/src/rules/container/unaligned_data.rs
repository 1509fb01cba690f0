use super::name_of;
use crate::model::keys::ALIGNMENT;
use crate::rules::{Context, Found, NOTHING};
use crate::words::number;
use crate::{Edit, Finding, Runtime};

rule! {
    /// The tensor data begins at a position from which llama.cpp cannot map it.
    ///
    /// GGUF allows an alignment of 8 or 16, but llama.cpp aborts unless the data begins at a multiple of 32 bytes.
    /// Whether it does depends on the length of the header, so any edit can change it. With `--no-mmap` the file runs.
    ///
    /// Repair, exact: the data is laid out with an alignment of 32.
    name: "unaligned-data",
    family: Container,
    messages: ["buffer pointer must be aligned", "byte aligned, cannot mmap"],
    check: check,
}

/// ggml's `TENSOR_ALIGNMENT`.
const MAPPED_ALIGNMENT: u32 = 32;

fn check(cx: &Context) -> Found {
    let mut with_data = cx.model.files.parts.iter().filter(|part| !part.entries().is_empty() && part.shift.is_none());
    let Some(part) = with_data.find(|part| part.data_start() % u64::from(MAPPED_ALIGNMENT) != 0) else {
        return NOTHING;
    };
    // llama.cpp maps only a model that it has found no other fault with.
    let builds = cx.runtimes.iter().copied().filter(|runtime| !runtime.is_ollama());
    let mapping: Vec<Runtime> = builds.filter(|&build| cx.assessments.covers(build, cx.model)).collect();
    let (name, start) = (name_of(cx.model, part), number(part.data_start()));
    let finding = Finding::error(format!("the tensor data does not begin at a multiple of {MAPPED_ALIGNMENT} bytes"))
        .evidence(format!("in {name} it begins at byte {start}, with an alignment of {}", part.alignment()))
        .llama_says("buffer pointer must be aligned")
        .exact(format!("set {ALIGNMENT} to {MAPPED_ALIGNMENT}"), [Edit::set_key(ALIGNMENT, MAPPED_ALIGNMENT)]);
    Ok(vec![finding.only_for(&mapping)])
}
