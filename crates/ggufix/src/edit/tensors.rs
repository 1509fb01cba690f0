//! Edits of tensors. They describe new data; none reads any.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use ggufix_format::{ByteOrder, TensorType, Text, element_count};

use super::{Change, Outcome, Refusal, Renaming, Select, keep_copies, keys};
use crate::model::Files;
use crate::model::keys::SHAPE_KEY;
use crate::words::shape;
use crate::{Editor, Model, Tensor};

pub(super) fn no_match(model: &Model, select: &Select) -> Refusal {
    select.no_match("tensor", model.tensors().iter().map(Tensor::name))
}

fn subject(tensor: &Tensor) -> String {
    format!("tensor {}", tensor.name)
}

/// Replaces each chosen tensor by what `change` makes of it, or refuses for all.
pub(super) fn replace(
    editor: &mut Editor,
    select: &Select,
    change: impl Fn(Tensor) -> Result<Tensor, String>,
) -> Outcome {
    let chosen = editor.model.tensors().iter().enumerate().filter(|(_, tensor)| select.has_tensor(tensor));
    let changed = chosen.map(|(at, tensor)| match change(tensor.clone()) {
        Ok(new) => Ok((at, new)),
        Err(why) => Err(Refusal::Impossible(format!("{} ({}) {why}", tensor.name, tensor.describe()))),
    });
    let changed: Vec<(usize, Tensor)> = changed.collect::<Result<_, _>>()?;
    if changed.is_empty() {
        return Err(no_match(&editor.model, select));
    }
    for (at, new) in changed {
        let old = std::mem::replace(&mut editor.model.tensors_mut()[at], new.clone());
        if old.ty != new.ty || old.dims != new.dims {
            editor.changes.push(Change::altered(subject(&old), old.describe(), new.describe()));
        } else if !old.data.is(&new.data) && new.place.is_none() {
            editor.changes.push(Change::altered(subject(&old), old.describe(), "the same, with new bytes"));
        }
    }
    Ok(())
}

pub(super) fn drop(editor: &mut Editor, select: &Select) -> Outcome {
    let dropped: Vec<Tensor> = editor.model.tensors_mut().extract_if(.., |tensor| select.has_tensor(tensor)).collect();
    editor.changes.extend(dropped.iter().map(|tensor| Change::removed(subject(tensor), tensor.describe())));
    keys::remove_any(
        editor,
        &Select::names(dropped.iter().map(|tensor| [SHAPE_KEY.as_bytes(), &tensor.name].concat())),
    );
    if dropped.is_empty() { Err(no_match(&editor.model, select)) } else { Ok(()) }
}

pub(super) fn rename_by_table(editor: &mut Editor, table: &BTreeMap<Text, Text>) -> Outcome {
    let renamed = rename(editor, |name| table.get(name).cloned())?;
    if renamed { Ok(()) } else { Err(no_match(&editor.model, &Select::names(table.keys()))) }
}

pub(super) fn rename_by_pattern(editor: &mut Editor, renaming: &Renaming) -> Outcome {
    let renamed = rename(editor, |name| renaming.apply(name))?;
    if renamed { Ok(()) } else { Err(renaming.no_match("tensor", editor.model.tensors().iter().map(Tensor::name))) }
}

/// Renames all at once the tensors for which `new_name` has one, and tells whether there were any.
fn rename(editor: &mut Editor, new_name: impl Fn(&Text) -> Option<Text>) -> Result<bool, Refusal> {
    let new_names: Vec<Option<Text>> = editor.model.tensors().iter().map(|tensor| new_name(&tensor.name)).collect();
    let pairs = || editor.model.tensors().iter().map(Tensor::name).zip(&new_names);
    let mut taken: HashSet<&Text> = pairs().filter(|(_, new)| new.is_none()).map(|(old, _)| old).collect();
    if let Some((old, Some(new))) = pairs().find(|(_, new)| new.as_ref().is_some_and(|new| !taken.insert(new))) {
        return Err(Refusal::Impossible(format!("{old} cannot become {new}, which exists")));
    }
    let renamed: HashMap<Text, &Text> = pairs().filter_map(|(old, new)| Some((old.clone(), new.as_ref()?))).collect();
    keys::rename(editor, |key| {
        let new = renamed.get(key.strip_prefix(SHAPE_KEY.as_bytes())?)?;
        Some([SHAPE_KEY.as_bytes(), new].concat().into())
    })?;
    for (at, new) in new_names.iter().enumerate().filter_map(|(at, new)| Some((at, new.as_ref()?))) {
        let old = std::mem::replace(&mut editor.model.tensors_mut()[at].name, new.clone());
        if old != *new {
            editor.changes.push(Change::altered("tensor name", old, new));
        }
    }
    Ok(new_names.iter().any(Option::is_some))
}

pub(super) fn keep(editor: &mut Editor, copies: &BTreeMap<Text, usize>) -> Outcome {
    for (copy, tensor) in keep_copies(editor.model.tensors_mut(), Tensor::name, copies)? {
        editor.changes.push(Change::removed(format!("{}, copy {}", subject(&tensor), copy + 1), tensor.describe()));
    }
    Ok(())
}

pub(super) fn cast(editor: &mut Editor, select: &Select, to: TensorType) -> Outcome {
    let byte_order = editor.model.byte_order;
    replace(editor, select, |tensor| with_type(tensor, to, byte_order))
}

impl Tensor {
    /// The same weights in the type `to`, as [`Edit::Cast`](crate::Edit::Cast) makes them. Nothing is read yet.
    pub fn cast(&self, to: TensorType) -> crate::Result<Self> {
        with_type(self.clone(), to, self.byte_order).map_err(|why| self.refusal(&why))
    }
}

fn with_type(mut tensor: Tensor, to: TensorType, byte_order: ByteOrder) -> Result<Tensor, String> {
    if tensor.ty == to {
        return Ok(tensor);
    }
    if !tensor.is_whole() {
        return Err("runs past the end of the file".into());
    }
    if !ggufix_quant::can_encode(to) {
        return Err(format!("cannot become {to}: only F32, F16, BF16, Q8_0, Q5_1, Q5_0, Q4_1 and Q4_0 can be encoded"));
    }
    if !ggufix_quant::can_decode(tensor.ty) {
        return Err("has a type that cannot be decoded".into());
    }
    let data =
        tensor.finite_data_as(to).ok_or_else(|| format!("cannot become {to}: its rows do not divide into blocks"))?;
    tensor.set_data(to, data);
    tensor.byte_order = ByteOrder::Little;
    tensor.in_byte_order(byte_order).ok_or_else(|| format!("cannot become {byte_order} {to}"))
}

pub(super) fn reshape(editor: &mut Editor, name: &Text, dims: &[u64]) -> Outcome {
    replace(editor, &Select::names([name]), |tensor| {
        if element_count(dims) != tensor.elements() {
            return Err(format!("has another number of elements than {}", shape(dims)));
        }
        if tensor.ty.size_of(dims) != tensor.ty.size_of(&tensor.dims) {
            return Err(format!("cannot become {}: such rows do not divide into its blocks", shape(dims)));
        }
        Ok(Tensor { dims: dims.into(), ..tensor })
    })
}

pub(super) fn relabel(editor: &mut Editor, select: &Select, to: TensorType) -> Outcome {
    let files = editor.model.files.clone();
    replace(editor, select, |tensor| {
        let dims = tensor.dims.clone();
        with_label(&files, tensor, to, dims)
    })
}

pub(super) fn relabel_shapes(editor: &mut Editor, shapes: &BTreeMap<Text, Vec<u64>>) -> Outcome {
    let files = editor.model.files.clone();
    replace(editor, &Select::names(shapes.keys()), |tensor| {
        let ty = tensor.ty;
        let dims = shapes.get(&tensor.name).unwrap_or(&tensor.dims).clone();
        with_label(&files, tensor, ty, dims)
    })
}

/// The tensor that begins at the same byte, and has this type and shape.
fn with_label(files: &Files, tensor: Tensor, ty: TensorType, dims: Vec<u64>) -> Result<Tensor, String> {
    let wanted = if dims == tensor.dims { ty.to_string() } else { shape(&dims) };
    let size = ty.size_of(&dims).ok_or_else(|| format!("has no size as {wanted}"))?;
    let data = match tensor.place {
        Some(place) if size <= place.room => files.parts[place.part].file.slice(place.start, size),
        None if size == tensor.size => tensor.data.clone(),
        _ => return Err(format!("has too few bytes to be {wanted}")),
    };
    Ok(Tensor { ty, dims, size, data, ..tensor })
}
