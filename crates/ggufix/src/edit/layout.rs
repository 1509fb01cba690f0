//! Edits of the container itself.

use ggufix_format::ByteOrder;

use super::{Change, Outcome, Refusal};
use crate::model::Storage;
use crate::words::count;
use crate::{Editor, Tensor};

pub(super) fn set_version(editor: &mut Editor, version: u32) -> Outcome {
    if !(1..=3).contains(&version) {
        return Err(Refusal::Impossible(format!("there is no GGUF version {version}")));
    }
    let old = editor
        .model
        .files
        .parts
        .iter()
        .map(|part| part.parsed.header.version)
        .chain([editor.model.version])
        .find(|old| *old != version);
    editor.changes.extend(old.map(|old| Change::altered("version", old, version)));
    editor.model.version = version;
    Ok(())
}

pub(super) fn set_byte_order(editor: &mut Editor, order: ByteOrder) -> Outcome {
    let turn = |tensor: &Tensor| {
        let unknown = || format!("the fields of {} blocks, as in {}, are not known", tensor.ty, tensor.name);
        tensor.in_byte_order(order).ok_or_else(|| Refusal::Impossible(unknown()))
    };
    let turned: Vec<Tensor> = editor.model.tensors().iter().map(turn).collect::<Result<_, _>>()?;
    let swapped = turned.iter().zip(editor.model.tensors()).filter(|(new, old)| !new.data.is(&old.data)).count();
    if swapped > 0 || editor.model.byte_order != order {
        let new = format!("{order}, in the header and {}", count(swapped, "tensor"));
        editor.changes.push(Change::altered("byte order", editor.model.byte_order, new));
    }
    (*editor.model.tensors_mut(), editor.model.byte_order) = (turned, order);
    Ok(())
}

pub(super) fn repack(editor: &mut Editor) -> Outcome {
    let change = match editor.model.files.storage {
        Storage::Slices => Change::altered("layout", count(editor.model.paths().len(), "slice"), "one file"),
        _ => Change::altered("layout", "as found", "tensors in table order, padded, without gaps"),
    };
    if !editor.changes.contains(&change) {
        editor.changes.push(change);
    }
    Ok(())
}
