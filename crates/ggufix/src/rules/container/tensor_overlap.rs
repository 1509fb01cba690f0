use super::{hiding_what_needs_data, offset_message};
use crate::Finding;
use crate::model::{Layout, Overlap};
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, number, shape};

rule! {
    /// Tensors claim the same bytes.
    ///
    /// One has less room than its type and shape need, or two have the same offset. The writer computed a size
    /// wrongly, or the header is damaged. llama.cpp refuses the file; readers that do not compare offsets load
    /// garbage.
    ///
    /// Repair: none. The missing weights are not in the file, or nothing says where.
    name: "tensor-overlap",
    family: Container,
    messages: ["has offset *, expected"],
    check: check,
}

const ADVICE: &str = "compare the checksum with the published one: if it differs, download again, and if not, the model must be quantized again";

fn check(cx: &Context) -> Found {
    let overlaps = Layout::of(cx.model).overlaps;
    let Some(first) = overlaps.first() else { return NOTHING };
    let mut finding = Finding::error(format!("tensors overlap in {}", count(overlaps.len(), "place")))
        .evidence_of(overlaps.iter().map(describe))
        .advice(ADVICE);
    if let Some(says) = offset_message(first.part) {
        finding = finding.llama_says(says);
    }
    Ok(vec![hiding_what_needs_data(finding)])
}

fn describe(Overlap { first, second, .. }: &Overlap) -> String {
    format!(
        "{} ({} {}) needs {} bytes, but {} begins after {}",
        first.entry.name,
        first.entry.ty,
        shape(&first.entry.dims),
        number(first.len),
        second.entry.name,
        number(second.start - first.start)
    )
}
