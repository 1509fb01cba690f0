//! Tensors made of the rows of others. Whole blocks are moved, so no weight changes value.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use ggufix_format::{TensorType, Text, element_count};

use super::{key_named, tensor_named};
use crate::data::Data;
use crate::edit::{Change, Outcome, Refusal, Renaming, Select, tensors};
use crate::model::keys::TOKENS;
use crate::words::{list, shape};
use crate::{Editor, Tensor};

/// What is rearranged at once is held in memory. A head of a published model has well under a megabyte.
const MAX_UNIT_BYTES: u64 = 64 << 20;

fn impossible(tensor: &Tensor, why: &str) -> Refusal {
    Refusal::Impossible(format!("{} ({}) {why}", tensor.name, tensor.describe()))
}

/// Whether it has exactly the bytes that its type and shape call for.
fn is_regular(tensor: &Tensor) -> bool {
    tensor.is_whole() && tensor.ty.size_of(&tensor.dims) == Some(tensor.size)
}

fn derived(from: &Tensor, name: Text, dims: Vec<u64>, data: Data) -> Tensor {
    let mut tensor = Tensor { name, dims, ..from.clone() };
    tensor.set_data(from.ty, data);
    tensor
}

/// Puts the tensors of each entry in the place of the one at its index, unless that would repeat a name.
fn substitute(editor: &mut Editor, mut new: HashMap<usize, Vec<Tensor>>, changes: Vec<Change>) -> Outcome {
    if new.is_empty() {
        return Err(Refusal::NoMatch("no tensor matches the patterns".into()));
    }
    let staying = editor.model.tensors().iter().enumerate().filter(|(at, _)| !new.contains_key(at));
    let mut names: HashSet<&Text> = staying.map(|(_, tensor)| &tensor.name).collect();
    if let Some(tensor) = new.values().flatten().find(|tensor| !names.insert(&tensor.name)) {
        return Err(Refusal::Impossible(format!("{} exists", tensor.name)));
    }
    let old = std::mem::take(editor.model.tensors_mut()).into_iter().enumerate();
    *editor.model.tensors_mut() =
        old.flat_map(|(at, tensor)| new.remove(&at).unwrap_or_else(|| vec![tensor])).collect();
    editor.changes.extend(changes);
    Ok(())
}

pub(super) fn join(editor: &mut Editor, patterns: &[Renaming]) -> Outcome {
    let mut groups: BTreeMap<Text, Vec<(usize, &Tensor)>> = BTreeMap::new();
    for pattern in patterns {
        for (at, tensor) in editor.model.tensors().iter().enumerate() {
            if let Some(name) = pattern.apply(&tensor.name) {
                groups.entry(name).or_default().push((at, tensor));
            }
        }
    }
    let mut new = HashMap::default();
    let mut changes = Vec::new();
    for (name, group) in groups {
        let (places, parts): (Vec<usize>, Vec<&Tensor>) = group.into_iter().unzip();
        if parts.len() != patterns.len() {
            return Err(impossible(parts[0], &format!("is not one of {} parts of {name}", patterns.len())));
        }
        let mut whole = joined(name, &parts)?;
        whole.made_from = parts.iter().flat_map(|part| part.claims()).collect();
        let old = list(parts.iter().map(|part| &part.name));
        changes.push(Change::altered(format!("tensor {}", whole.name), old, whole.describe()));
        new.extend(places.iter().map(|&at| (at, Vec::new())));
        new.insert(places[0], vec![whole]);
    }
    substitute(editor, new, changes)
}

/// Parts of different types, as a quantizer leaves them, are all decoded.
fn joined(name: Text, parts: &[&Tensor]) -> Result<Tensor, Refusal> {
    let first = parts[0];
    let inner = |tensor: &'_ Tensor| tensor.dims.split_last().map(|(_, inner)| inner.to_vec());
    let is_uniform = parts.iter().all(|part| (part.ty, part.byte_order) == (first.ty, first.byte_order));
    let ty = if is_uniform { first.ty } else { TensorType::F32 };
    let mut pieces = Vec::new();
    let mut outer = 0u64;
    for part in parts {
        let data = if is_uniform { Some(part.data.clone()) } else { part.data_as(ty) };
        let fits = is_regular(part) && inner(part) == inner(first);
        let (true, Some(data), Some(rows)) = (fits, data, part.dims.last()) else {
            return Err(impossible(part, "does not fit"));
        };
        pieces.push(data);
        outer = outer.saturating_add(*rows);
    }
    let dims = [inner(first).unwrap_or_default(), vec![outer]].concat();
    if is_uniform {
        return Ok(derived(first, name, dims, Data::chain(pieces)));
    }
    let decoded = Tensor { shard: first.shard, ..Tensor::new(name, dims, ty, Data::chain(pieces)) };
    decoded.in_byte_order(first.byte_order).ok_or_else(|| impossible(first, "cannot be decoded"))
}

pub(super) fn deal(editor: &mut Editor, dim: usize, patterns: &[Renaming]) -> Outcome {
    let mut new = HashMap::default();
    let mut changes = Vec::new();
    for (at, tensor) in editor.model.tensors().iter().enumerate() {
        let names: Option<Vec<Text>> = patterns.iter().map(|pattern| pattern.apply(&tensor.name)).collect();
        let Some(names) = names.filter(|names| !names.is_empty()) else { continue };
        let hands = names.len();
        let slice = slice_bytes(tensor, dim, hands as u64).ok_or_else(|| impossible(tensor, "cannot be dealt out"))?;
        let mut dims = tensor.dims.clone();
        dims[dim] /= hands as u64;
        changes.push(Change::altered(format!("tensor {}", tensor.name), tensor.describe(), list(&names)));
        let dealt = names.into_iter().enumerate().map(|(hand, name)| {
            let data = tensor.data.convert(hands * slice, slice, move |from, to| {
                let own = from.chunks(slice).skip(hand).step_by(hands);
                own.zip(to.chunks_mut(slice)).for_each(|(from, to)| to.copy_from_slice(from));
                Ok(())
            });
            derived(tensor, name, dims.clone(), data)
        });
        new.insert(at, dealt.collect());
    }
    substitute(editor, new, changes)
}

/// The bytes of one step along `dim`, if that dimension divides into groups of `group` steps that fit in memory.
fn slice_bytes(tensor: &Tensor, dim: usize, group: u64) -> Option<usize> {
    let divides = is_regular(tensor) && group > 0 && tensor.dims.get(dim)?.is_multiple_of(group);
    let bytes = tensor.ty.size_of(&[&tensor.dims[..dim.min(tensor.dims.len())], &[1]].concat())?;
    if divides && (1..=MAX_UNIT_BYTES / group).contains(&bytes) { Some(bytes as usize) } else { None }
}

pub(super) fn regroup(editor: &mut Editor, select: &Select, dim: usize, size: u64) -> Outcome {
    tensors::replace(editor, select, |tensor| {
        let mut dims = tensor.dims.clone();
        let Some([inner, outer, ..]) = dims.get_mut(dim..) else { return Err("has too few dimensions".into()) };
        let both = inner.checked_mul(*outer).filter(|both| size > 0 && both % size == 0);
        *outer = both.ok_or_else(|| format!("does not divide into groups of {size}"))? / size;
        *inner = size;
        with_dims(tensor, &dims)
    })
}

pub(super) fn reshape(editor: &mut Editor, shapes: &BTreeMap<Text, Vec<u64>>) -> Outcome {
    tensors::replace(editor, &Select::names(shapes.keys()), |tensor| match shapes.get(&tensor.name) {
        Some(dims) => with_dims(tensor, dims),
        None => Ok(tensor),
    })
}

fn with_dims(tensor: Tensor, dims: &[u64]) -> Result<Tensor, String> {
    if element_count(dims) != tensor.elements() || tensor.ty.size_of(dims) != tensor.ty.size_of(&tensor.dims) {
        return Err(format!("cannot become {}", shape(dims)));
    }
    Ok(Tensor { dims: dims.into(), ..tensor })
}

/// Hugging Face rotates row i of a head with row i + half; llama.cpp rotates neighbours.
pub(super) fn pair_rows(editor: &mut Editor, select: &Select, heads: &Text) -> Outcome {
    let count = key_named(&editor.model, heads)?.as_u64().filter(|&count| count > 0);
    tensors::replace(editor, select, |mut tensor| {
        let outermost = tensor.dims.len().saturating_sub(1);
        let per_head = tensor.dims.last().zip(count).filter(|(rows, count)| rows.is_multiple_of(*count));
        let per_head = per_head.map(|(rows, count)| rows / count).filter(|rows| rows % 2 == 0);
        let sizes = per_head.and_then(|rows| Some((rows as usize, slice_bytes(&tensor, outermost, rows)?)));
        let (rows, row) = sizes.ok_or_else(|| format!("does not divide into the heads of {heads}"))?;
        let data = tensor.data.convert(rows * row, rows * row, move |from, to| {
            for (at, to) in to.chunks_mut(row).enumerate() {
                let (head, within) = (at - at % rows, at % rows);
                to.copy_from_slice(&from[(head + within % 2 * (rows / 2) + within / 2) * row..][..row]);
            }
            Ok(())
        });
        tensor.set_data(tensor.ty, data);
        Ok(tensor)
    })
}

pub(super) fn pad_rows(editor: &mut Editor, name: &Text) -> Outcome {
    let embedding = tensor_named(&editor.model, name)?;
    let tokens = editor.model.get_strings(TOKENS).map_or(0, |tokens| tokens.len() as u64);
    let &[width, rows] = &embedding.dims[..] else { return Err(impossible(embedding, "is not a matrix")) };
    if rows >= tokens {
        return Ok(());
    }
    if !is_regular(embedding) || tokens - rows > rows {
        return Err(impossible(embedding, "lacks too many rows"));
    }
    let zeros = Data::zeros(embedding.size / rows * (tokens - rows));
    let padded = derived(embedding, name.clone(), vec![width, tokens], Data::chain([embedding.data.clone(), zeros]));
    let change = Change::altered(format!("tensor {name}"), embedding.describe(), padded.describe());
    let places = editor.model.tensors().iter().position(|tensor| tensor.name == *name);
    substitute(editor, places.into_iter().map(|at| (at, vec![padded.clone()])).collect(), vec![change])
}

pub(super) fn token_row(editor: &mut Editor, token: &Text, from: &Text, into: &Text) -> Outcome {
    let embedding = tensor_named(&editor.model, from)?;
    let id =
        editor.model.get_strings(TOKENS).and_then(|tokens| tokens.iter().position(|text| text == token.as_bytes()));
    let id = id.ok_or_else(|| Refusal::NoMatch(format!("there is no token {token}")))? as u64;
    let floats = embedding.data_as(TensorType::F32);
    match (floats, &embedding.dims[..]) {
        (Some(floats), &[width, rows]) if id < rows && is_regular(embedding) => {
            let bytes = floats.len() / rows;
            add(editor, into, &[width], TensorType::F32, floats.slice(id * bytes, bytes))
        }
        _ => Err(impossible(embedding, &format!("has no readable row for {token}"))),
    }
}

pub(super) fn add(editor: &mut Editor, name: &Text, dims: &[u64], ty: TensorType, data: Data) -> Outcome {
    let tensor = Tensor { shard: editor.model.later_shards.len(), ..Tensor::new(name, dims.into(), ty, data) };
    if editor.model.tensor(name).is_some() {
        return Err(Refusal::Impossible(format!("{name} exists")));
    }
    let turned = tensor.in_byte_order(editor.model.byte_order).filter(is_regular);
    let turned = turned.ok_or_else(|| impossible(&tensor, "is given the wrong number of bytes"))?;
    editor.changes.push(Change::added(format!("tensor {name}"), turned.describe()));
    editor.model.tensors_mut().push(turned);
    Ok(())
}
