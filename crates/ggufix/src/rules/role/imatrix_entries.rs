use ggufix_format::{Escaped, TensorType};

use super::{fit, pairs};
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, list};
use crate::{Finding, Kind, Runtime};

rule! {
    /// An importance matrix has sums without their counts, or the reverse, or has them in a type other than F32.
    ///
    /// Repair: none. Run `llama-imatrix` again.
    name: "imatrix-entries",
    family: Role,
    messages: ["mismatched sums and counts for", "sums and counts for * must be F32"],
    check: check,
}

fn check(cx: &Context) -> Found {
    if cx.kind != Kind::Imatrix {
        return NOTHING;
    }
    let mut entries = pairs::of_imatrix(cx.model);
    entries.retain(|_, halves| halves.iter().any(|half| half.is_none_or(|tensor| tensor.ty != TensorType::F32)));
    let Some(first) = entries.keys().next() else { return NOTHING };
    let finding = Finding::error(format!("the F32 sums or counts of {} are missing", count(entries.len(), "tensor")))
        .evidence(list(entries.keys().map(|name| Escaped(name))))
        .llama_says(format!("mismatched sums and counts for {}", Escaped(first)))
        .advice("run llama-imatrix again");
    Ok(vec![finding.only_for(Runtime::llama_based()).hides([fit::RULE])])
}
