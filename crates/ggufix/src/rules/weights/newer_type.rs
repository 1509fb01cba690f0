use std::collections::BTreeSet;

use crate::rules::{Context, Found, NOTHING};
use crate::words::list;
use crate::{Finding, Runtime};

rule! {
    /// Tensors have a type that is newer than the build of llama.cpp that was asked about.
    ///
    /// Repair: none is needed. The file is sound; update llama.cpp.
    name: "newer-type",
    messages: ["has invalid ggml type"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let old = Runtime::LlamaCpp9222;
    if !cx.runtimes.contains(&old) {
        return NOTHING;
    }
    let newer = || cx.model.tensors().iter().filter(|tensor| tensor.ty.is_current() && !old.knows_type(tensor.ty));
    let Some(first) = newer().next() else { return NOTHING };
    let types: BTreeSet<_> = newer().map(|tensor| tensor.ty).collect();
    let finding = Finding::error(format!("{old} is too old for {}", list(types)))
        .evidence(list(newer().map(|tensor| &tensor.name)))
        .symptom(old, format!("\"tensor '{}' has invalid ggml type {}\"", first.name, first.ty.0))
        .advice("the file is sound; update llama.cpp");
    Ok(vec![finding.only_for(&[old])])
}
