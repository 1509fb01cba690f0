//! Edits of the container itself.

use ggufix_format::ByteOrder;

use super::{Change, Outcome, Refusal};
use crate::model::Storage;
use crate::words::count;
use crate::{Model, Tensor};

pub(super) fn set_version(model: &mut Model, version: u32) -> Outcome {
    if !(1..=3).contains(&version) {
        return Err(Refusal::Impossible(format!("there is no GGUF version {version}")));
    }
    let old = model
        .files
        .parts
        .iter()
        .map(|part| part.parsed.header.version)
        .chain([model.version])
        .find(|old| *old != version);
    model.changes.extend(old.map(|old| Change::altered("version", old, version)));
    model.version = version;
    Ok(())
}

pub(super) fn set_byte_order(model: &mut Model, order: ByteOrder) -> Outcome {
    let turn = |tensor: &Tensor| {
        let unknown = || format!("the fields of {} blocks, as in {}, are not known", tensor.ty, tensor.name);
        tensor.in_byte_order(order).ok_or_else(|| Refusal::Impossible(unknown()))
    };
    let turned: Vec<Tensor> = model.tensors().iter().map(turn).collect::<Result<_, _>>()?;
    let swapped = turned.iter().zip(model.tensors()).filter(|(new, old)| !new.data.is(&old.data)).count();
    if swapped > 0 || model.byte_order != order {
        let new = format!("{order}, in the header and {}", count(swapped, "tensor"));
        model.changes.push(Change::altered("byte order", model.byte_order, new));
    }
    (*model.tensors_mut(), model.byte_order) = (turned, order);
    Ok(())
}

pub(super) fn repack(model: &mut Model) -> Outcome {
    let change = match model.files.storage {
        Storage::Slices => Change::altered("layout", count(model.paths().len(), "slice"), "one file"),
        _ => Change::altered("layout", "as found", "tensors in table order, padded, without gaps"),
    };
    if !model.changes.contains(&change) {
        model.changes.push(change);
    }
    Ok(())
}
