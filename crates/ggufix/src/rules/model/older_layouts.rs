//! Ways to write a model as older builds of llama.cpp read it, with the same weights and the same results.

use ggufix_format::Value;
use ggufix_profile::Fault;

use crate::data::Data;
use crate::runtime::llama::Assessment;
use crate::{Edit, Model, Select, Tensor};

const EMBEDDING: &str = "token_embd.weight";
const HEAD: &str = "output.weight";
/// For these, a single value means the same as an array that has it for every block.
const COUNTS: [&str; 5] = [
    "feed_forward_length",
    "expert_feed_forward_length",
    "expert_used_count",
    "attention.head_count",
    "attention.head_count_kv",
];

/// One such way.
pub(super) struct Rewrite {
    pub(super) summary: String,
    pub(super) edits: Vec<Edit>,
}

/// The rewrites of `model` that bear on what older builds object to. `objections` name keys and tensors.
pub(super) fn rewrites(model: &Model, newest: &Assessment, objections: &[&str]) -> Vec<Rewrite> {
    let is_named = |name: &str| objections.iter().any(|objection| objection.contains(name));
    let mut rewrites = Vec::new();
    if is_named(&format!(" {HEAD}")) {
        rewrites.extend(own_head(model));
    }
    if is_named(".attn_q") {
        rewrites.extend(separate_attention(model, newest));
    }
    if is_named(".ffn_gate_") {
        rewrites.extend(separate_experts(model));
    }
    for ending in COUNTS.into_iter().filter(|ending| is_named(ending)) {
        rewrites.extend(single_count(model, &format!("{}.{ending}", newest.architecture.name())));
    }
    rewrites
}

/// Where a model has no head, the newest build takes the embedding for it.
fn own_head(model: &Model) -> Option<Rewrite> {
    if model.tensor(HEAD).is_some() {
        return None;
    }
    let embedding = model.tensor(EMBEDDING)?;
    let head = part_of(embedding, HEAD.into(), embedding.dims.clone(), embedding.data.clone());
    Some(Rewrite {
        summary: format!("add a copy of {EMBEDDING} as {HEAD}"),
        edits: vec![Edit::put_tensors(vec![head])],
    })
}

/// The rows of a fused tensor are those of Q, then K, then V. The profile tells how many each has.
fn separate_attention(model: &Model, newest: &Assessment) -> Option<Rewrite> {
    let fused = tensors_with(model, ".attn_qkv.")?;
    let drop = Edit::DropTensors(Select::names(fused.iter().map(|tensor| &tensor.name)));
    let mut without = model.clone();
    without.apply_all(std::slice::from_ref(&drop)).ok()?;
    let faults = Assessment::as_architecture(newest.architecture, &without).faults;
    let rows_of = |name: String| {
        faults.iter().find_map(|fault| match fault {
            Fault::MissingTensor { tensor, shape, .. } if *tensor == name => shape.get(1).copied(),
            _ => None,
        })
    };
    let mut parts = Vec::new();
    for tensor in fused {
        let (block, ending) = tensor.name.as_str()?.split_once(".attn_qkv.")?;
        let (&all_rows, row) = tensor.dims.split_last()?;
        let row_size = tensor.size.checked_div(all_rows)?;
        let mut start = 0u64;
        for matrix in ["attn_q", "attn_k", "attn_v"] {
            let rows = rows_of(format!("{block}.{matrix}.weight"))?;
            let end = start.checked_add(rows).filter(|&end| end <= all_rows)?;
            let data = tensor.data.slice(start * row_size, rows * row_size);
            parts.push(part_of(tensor, format!("{block}.{matrix}.{ending}"), [row, &[rows]].concat(), data));
            start = end;
        }
        if start != all_rows || row_size * all_rows != tensor.size || (row.is_empty() && tensor.ty.is_quantized()) {
            return None;
        }
    }
    let summary = "split each attn_qkv into attn_q, attn_k and attn_v".into();
    Some(Rewrite { summary, edits: vec![Edit::put_tensors(parts), drop] })
}

/// In each expert, the first half of the rows is the gate.
fn separate_experts(model: &Model) -> Option<Rewrite> {
    const MAX_EXPERTS: u64 = 4096;
    let fused = tensors_with(model, ".ffn_gate_up_exps.")?;
    let mut parts = Vec::new();
    for tensor in &fused {
        let block = tensor.name.as_str()?.strip_suffix(".ffn_gate_up_exps.weight")?;
        let [width, rows, experts @ 1..=MAX_EXPERTS] = tensor.dims[..] else { return None };
        if rows % 2 != 0 {
            return None;
        }
        let half = tensor.size / experts / 2;
        for (matrix, skipped) in [("gate", 0), ("up", half)] {
            let data = Data::chain((0..experts).map(|expert| tensor.data.slice(expert * 2 * half + skipped, half)));
            parts.push(part_of(
                tensor,
                format!("{block}.ffn_{matrix}_exps.weight"),
                vec![width, rows / 2, experts],
                data,
            ));
        }
    }
    let drop = Edit::DropTensors(Select::names(fused.iter().map(|tensor| &tensor.name)));
    let summary = "split each ffn_gate_up_exps into ffn_gate_exps and ffn_up_exps".into();
    Some(Rewrite { summary, edits: vec![Edit::put_tensors(parts), drop] })
}

fn single_count(model: &Model, key: &str) -> Option<Rewrite> {
    let items = model.get(key)?.as_array()?;
    let first = items.get(0)?;
    let count = u32::try_from(first.as_u64()?).ok()?;
    if items.iter().any(|item| item != first) {
        return None;
    }
    let summary = format!("write {key} as the one value {count}");
    Some(Rewrite { summary, edits: vec![Edit::set_key(key, Value::U32(count))] })
}

/// The tensors whose name has this part, if there are any and all their bytes are there.
fn tensors_with<'a>(model: &'a Model, part: &str) -> Option<Vec<&'a Tensor>> {
    let has_part = |tensor: &&Tensor| tensor.name.as_str().is_some_and(|name| name.contains(part));
    let tensors: Vec<&Tensor> = model.tensors().iter().filter(has_part).collect();
    if !tensors.is_empty() && tensors.iter().all(|tensor| tensor.is_whole()) { Some(tensors) } else { None }
}

/// A new tensor with some of the bytes of `whole`.
fn part_of(whole: &Tensor, name: String, dims: Vec<u64>, data: Data) -> Tensor {
    let part = Tensor::new(name, dims, whole.ty, data);
    Tensor { byte_order: whole.byte_order, made_from: whole.claims().collect(), ..part }
}
