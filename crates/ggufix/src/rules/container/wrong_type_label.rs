use std::collections::BTreeMap;

use ggufix_format::TensorType;

use super::{NEEDS_DATA, placed};
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, list, number};
use crate::{Edit, Finding, Select};

rule! {
    /// A tensor takes exactly the room of a type other than the one that it is labelled with.
    ///
    /// This looks like a gap between tensors, but the surplus bytes are not padding. Closing the gap would give a
    /// file that loads and computes garbage. Too little room is reported by `tensor-overlap`.
    ///
    /// Repair, a guess, and only where one type alone has that size: the label is changed and the bytes stay.
    name: "wrong-type-label",
    family: Container,
    messages: ["has offset *, expected"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let mut suspects = Vec::new();
    for (tensor, place) in placed(cx.model)
        .filter(|(tensor, place)| tensor.size < place.room && !place.is_filled_by(cx.model, tensor.size))
    {
        let is_plausible =
            |ty: &TensorType| ggufix_quant::can_decode(*ty) && ![TensorType::Q8_1, TensorType::Q8_K].contains(ty);
        let fits = |ty: &TensorType| ty.size_of(&tensor.dims).is_some_and(|size| place.is_filled_by(cx.model, size));
        let types: Vec<TensorType> = TensorType::current().filter(is_plausible).filter(fits).collect();
        let surplus = cx.model.files.parts[place.part]
            .file
            .slice(place.start.saturating_add(tensor.size), place.room - tensor.size);
        // A small tensor and a small gap add up to some other type's size by chance.
        if !types.is_empty()
            && tensor.elements() >= Some(256)
            && !cx.read(cx.readable_part(&surplus).is_zero())?
            && !repeats(cx, place.room - tensor.size)
        {
            suspects.push((tensor, place, types));
        }
    }
    if suspects.is_empty() {
        return NOTHING;
    }
    let evidence = suspects.iter().map(|(tensor, place, types)| {
        format!(
            "{} is labelled {}, but its {} bytes are those of {}",
            tensor.name,
            tensor.describe(),
            number(place.room),
            list(types)
        )
    });
    let finding = Finding::error(format!("the type of {} contradicts the offsets", count(suspects.len(), "tensor")))
        .evidence_of(evidence)
        .hides(NEEDS_DATA);

    let mut names: BTreeMap<TensorType, Vec<_>> = BTreeMap::new();
    for (tensor, _, types) in &suspects {
        let [only] = types[..] else {
            return Ok(vec![finding.advice("several types have that size; convert or download the model again")]);
        };
        names.entry(only).or_default().push(&tensor.name);
    }
    Ok(vec![finding.guess(
        "correct the labels",
        names.into_iter().map(|(to, names)| Edit::Relabel { tensors: Select::names(names), to }),
    )])
}

/// Whether the first few tensors are all followed by about this many bytes, as when a writer spaces them evenly.
fn repeats(cx: &Context, surplus: u64) -> bool {
    let sample: Vec<_> = placed(cx.model).take(8).collect();
    let spaced = |(tensor, place): &(&crate::Tensor, crate::model::Place)| {
        place.room.saturating_sub(tensor.size).abs_diff(surplus) < cx.model.files.first().alignment()
    };
    sample.iter().any(|(tensor, _)| tensor.size != sample[0].0.size) && sample.iter().all(spaced)
}
