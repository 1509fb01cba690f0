use std::collections::BTreeSet;

use ggufix_format::TensorType;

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
    let used: BTreeSet<TensorType> = cx.model.tensors().iter().map(|tensor| tensor.ty).collect();
    let older = cx.runtimes.iter().filter(|runtime| runtime.is_older_build());
    Ok(older.filter_map(|&old| judge(cx, old, &used)).collect())
}

fn judge(cx: &Context, old: Runtime, used: &BTreeSet<TensorType>) -> Option<Finding> {
    let types: Vec<_> = used.iter().copied().filter(|&ty| ty.is_current() && !old.knows_type(ty)).collect();
    if types.is_empty() {
        return None;
    }
    let newer = || cx.model.tensors().iter().filter(|tensor| types.contains(&tensor.ty));
    let first = newer().next()?;
    let finding = Finding::error(format!("{old} is too old for {}", list(&types)))
        .evidence(list(newer().map(|tensor| &tensor.name)))
        .symptom(old, format!("\"tensor '{}' has invalid ggml type {}\"", first.name, first.ty.0))
        .advice("the file is sound; update llama.cpp")
        .too_new(format!("tensors in {}", list(&types)));
    Some(finding.only_for(&[old]))
}
