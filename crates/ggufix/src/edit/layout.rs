//! Edits of the container itself.

use ggufix_format::ByteOrder;

use super::{Change, Outcome, Refusal};
use crate::model::Storage;
use crate::words::{bytes, count};
use crate::{Editor, Tensor};

pub(super) fn set_version(editor: &mut Editor, version: u32) -> Outcome {
    if !(1..=3).contains(&version) {
        return Err(Refusal::Impossible(format!("there is no GGUF version {version}")));
    }
    let in_files = editor.model.files.parts.iter().map(|part| part.parsed.header.version);
    if let Some(old) = in_files.chain([editor.model.version]).find(|old| *old != version) {
        editor.changes.push(Change::altered("version", old, version));
    }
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
    *editor.model.tensors_mut() = turned;
    editor.model.byte_order = order;
    Ok(())
}

pub(super) fn drop_gaps(editor: &mut Editor) -> Outcome {
    editor.model.discards.gaps = true;
    repack(editor)
}

pub(super) fn drop_trailing_bytes(editor: &mut Editor) -> Outcome {
    editor.model.discards.tails = true;
    repack(editor)
}

pub(super) fn keep_last_copy(editor: &mut Editor) -> Outcome {
    let files = editor.model.files.clone();
    let skipped: u64 = files.parts.iter().filter_map(|part| part.restart).sum();
    if skipped == 0 || editor.model.discards.first_attempts {
        return Err(Refusal::NoMatch("the file holds no second copy of itself".into()));
    }
    if editor.model.tensors().iter().any(|tensor| !tensor.made_from.is_empty()) {
        return Err(Refusal::Impossible("keep-last-copy must come before any edit that converts tensors".into()));
    }
    for tensor in editor.model.tensors_mut() {
        let Some(place) = &mut tensor.place else { continue };
        let part = &files.parts[place.part];
        let Some(restart) = part.restart else { continue };
        place.start = place.start.saturating_add(restart);
        if place.is_last {
            place.room = place.room.saturating_sub(restart);
        }
        tensor.data = part.file.slice(place.start, tensor.size);
    }
    editor.model.discards.first_attempts = true;
    editor.changes.push(Change::removed("the start of a download that began again", bytes(skipped)));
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
