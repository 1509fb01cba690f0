use super::{offset_message, placed};
use crate::model::{Part, Shift};
use crate::rules::{Context, Found, NOTHING};
use crate::words::{bytes, count};
use crate::{Edit, Finding, Runtime};

rule! {
    /// Tensors have gaps between them, or lie in another order than the table lists them.
    ///
    /// The format allows that, but ggml requires each offset to follow from the sizes before it.
    /// Programs that read with gguf-py do not mind.
    ///
    /// Repair, exact: the tensors are laid out in table order, each padded to the alignment.
    name: "tensor-gaps",
    family: Container,
    messages: ["has offset *, expected"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let (model, parts) = (cx.model, &cx.model.files.parts);
    let tensors: Vec<_> = placed(model).collect();
    let gaps: Vec<_> =
        tensors.iter().filter(|(tensor, place)| !place.is_last && !place.is_filled_by(model, tensor.size)).collect();
    let behind = tensors
        .iter()
        .zip(tensors.iter().skip(1))
        .find(|((_, a), (_, b))| a.part == b.part && a.index < b.index && b.start < a.start);

    let mut evidence = Vec::new();
    if let Some((first, _)) = gaps.first() {
        let unused =
            gaps.iter().fold(0u64, |sum, (tensor, place)| sum.saturating_add(place.room.saturating_sub(tensor.size)));
        evidence.push(format!(
            "{} lie unused in {}, the first after {}",
            bytes(unused),
            count(gaps.len(), "gap"),
            first.name
        ));
    }
    evidence.extend(behind.map(|((first, _), (second, _))| {
        format!("{second_name} is listed after {} but stored before it", first.name, second_name = second.name)
    }));

    // Any edit lays the file out anew, so an odd offset that is neither gap nor disorder counts only before the first.
    let has_known_sizes = |part: &&Part| part.entries().iter().all(|entry| entry.ty.is_current());
    let aligned = parts.iter().filter(|part| !matches!(part.shift, Some(Shift::Alignment(_))));
    let says = aligned.filter(has_known_sizes).find_map(offset_message);
    if evidence.is_empty() && (says.is_none() || model.is_edited) {
        return NOTHING;
    }
    let mut finding = Finding::error("the tensors' offsets leave gaps or are out of order")
        .evidence_of(evidence)
        .only_for(Runtime::llama_based());
    if let Some(says) = says {
        finding = finding.llama_says(says);
    }
    Ok(vec![finding.exact("lay the tensors out in table order, without gaps", [Edit::Repack])])
}
