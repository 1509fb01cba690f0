use super::{NEEDS_DATA, offset_message, placed};
use crate::Finding;
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, number};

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

fn check(cx: &Context) -> Found {
    let mut tensors: Vec<_> = placed(cx.model).collect();
    tensors.sort_by_key(|(_, place)| (place.part, place.start));
    let overlaps = tensors
        .iter()
        .zip(tensors.iter().skip(1))
        .filter(|((tensor, place), (_, next))| place.part == next.part && next.start - place.start < tensor.size);
    let overlaps: Vec<_> = overlaps.collect();
    let Some(((_, first), _)) = overlaps.first() else { return NOTHING };

    let evidence = overlaps.iter().map(|((tensor, place), (other, next))| {
        let (size, room) = (number(tensor.size), number(next.start - place.start));
        format!("{} ({}) needs {size} bytes, but {} begins after {room}", tensor.name, tensor.describe(), other.name)
    });
    let mut finding =
        Finding::error(format!("tensors overlap in {}", count(overlaps.len(), "place"))).evidence_of(evidence);
    if let Some(says) = offset_message(&cx.model.files.parts[first.part]) {
        finding = finding.llama_says(says);
    }
    Ok(vec![finding.advice("compare the checksum with the published one: if it differs, download again, and if not, the model must be quantized again").hides(NEEDS_DATA)])
}
