use std::collections::BTreeSet;

use crate::rules::{Context, Found};
use crate::words::list;
use crate::{Finding, Runtime};

rule! {
    /// Tensors have a type that is newer than the build of llama.cpp that was asked about.
    ///
    /// Repair: none is needed. The file is sound; update llama.cpp.
    name: "newer-type",
    family: Weights,
    messages: ["has invalid ggml type"],
    check: check,
}

fn check(cx: &Context) -> Found {
    Ok(cx.runtimes.iter().filter(|runtime| runtime.is_older_build()).filter_map(|&old| judge(cx, old)).collect())
}

fn judge(cx: &Context, old: Runtime) -> Option<Finding> {
    let newer = || cx.model.tensors().iter().filter(|tensor| tensor.ty.is_current() && !old.knows_type(tensor.ty));
    let first = newer().next()?;
    let types: BTreeSet<_> = newer().map(|tensor| tensor.ty).collect();
    let finding = Finding::error(format!("{old} is too old for {}", list(types)))
        .evidence(list(newer().map(|tensor| &tensor.name)))
        .symptom(old, format!("\"tensor '{}' has invalid ggml type {}\"", first.name, first.ty.0))
        .advice("the file is sound; update llama.cpp");
    Some(finding.only_for(&[old]))
}
