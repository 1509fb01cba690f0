use ggufix_profile::Quirk;

use super::{examined_gaps, offset_message};
use crate::model::{Contents, Gap, GapReader, Layout, Shift};
use crate::rules::{Context, Found, NOTHING};
use crate::words::{bytes, count};
use crate::{Edit, Finding, Model, Result, Runtime};

rule! {
    /// Tensors have gaps between them, or lie in another order than the table lists them.
    ///
    /// The format allows that, but ggml requires each offset to follow from the sizes before it.
    /// Programs that read with gguf-py do not mind.
    ///
    /// Repair, exact: the tensors are laid out in table order, each padded to the alignment. It is a guess where
    /// a gap holds anything but zeros, because those bytes may be weights.
    name: "tensor-gaps",
    family: Container,
    messages: ["has offset *, expected"],
    check: check,
}

const SUMMARY: &str = "lay the tensors out in table order, without gaps";

fn check(cx: &Context) -> Found {
    let layout = Layout::of(cx.model);
    let gaps: Vec<&Gap> = layout.gaps.iter().filter(|gap| !gap.is_tail() && gap.surplus_len() > 0).collect();
    let mut evidence = Vec::new();
    if let Some(first) = gaps.first() {
        let unused = bytes(gaps.iter().map(|gap| gap.len()).sum());
        evidence.push(format!(
            "{unused} lie unused in {}, the first after {}",
            count(gaps.len(), "gap"),
            first.follows()
        ));
    }
    evidence.extend(first_out_of_order(cx.model));

    // Any edit lays the file out anew, so an odd offset that is neither gap nor disorder counts only before the first.
    let says = llama_complaint(cx.model);
    if evidence.is_empty() && (says.is_none() || cx.model.is_edited) {
        return NOTHING;
    }
    let mut finding = Finding::error("the tensors' offsets leave gaps or are out of order")
        .evidence_of(evidence)
        .only_for(Runtime::llama_based());
    if let Some(says) = says {
        finding = finding.llama_says(says);
    }
    let Some(filled) = first_with_data(cx, &layout, &gaps)? else {
        return Ok(vec![finding.exact(SUMMARY, [Edit::Repack]).tolerated_by(Quirk::TakesAnyOffsets)]);
    };

    // Other runtimes do not mind, but their users have to learn why the file cannot be written anew.
    if !cx.runtimes.iter().any(|runtime| runtime.is_llama()) {
        finding = Finding::note("there are bytes between the tensors that belong to none");
    }
    let finding = finding
        .evidence(format!("the gap after {} may hold weights", filled.follows()))
        .advice("compare the checksum with the published one: if it differs, download the file again");
    Ok(vec![finding.guess(format!("{SUMMARY}, and drop what the gaps hold"), [Edit::DropGaps])])
}

fn first_with_data<'a>(cx: &Context, layout: &Layout, gaps: &[&'a Gap<'a>]) -> Result<Option<&'a Gap<'a>>> {
    let reader = GapReader::new(layout, cx.max_readable_bytes());
    for gap in examined_gaps(cx, gaps.iter().copied()) {
        if matches!(cx.read(reader.contents(gap))?, Contents::Unexplained) {
            return Ok(Some(gap));
        }
    }
    Ok(None)
}

fn first_out_of_order(model: &Model) -> Option<String> {
    let placed = || model.tensors().iter().filter(|it| it.size > 0).filter_map(|it| Some((&it.name, it.place?)));
    for ((first_name, first), (second_name, second)) in placed().zip(placed().skip(1)) {
        if first.part == second.part && first.index < second.index && second.start < first.start {
            return Some(format!("{second_name} is listed after {first_name} but stored before it"));
        }
    }
    None
}

/// What llama.cpp says of the offsets, unless another alignment or a type of unknown size is the cause.
fn llama_complaint(model: &Model) -> Option<String> {
    let parts = model.files.parts.iter().filter(|part| !matches!(part.shift, Some(Shift::Alignment(_))));
    parts.filter(|part| part.entries().iter().all(|entry| entry.ty.is_current())).find_map(offset_message)
}
