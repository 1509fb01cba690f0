//! The ways in which the converter moves weights. Which tensor takes which is measured, and stands in `data/`.

use crate::Settings;
use crate::view::View;
use crate::weights::Weights;

pub(crate) type Arrange = fn(View, Settings) -> Option<Weights>;

/// Each under the name that the data uses. The measurement takes the first that fits.
pub(crate) const ARRANGEMENTS: &[(&str, Arrange)] = &[
    ("pair-query-rows", |view, settings| pair_rows(view, heads(settings)?)),
    ("pair-key-rows", |view, settings| pair_rows(view, settings("num_key_value_heads").or(heads(settings))?)),
    ("transpose", |view, _| Some(transpose(view)?.into())),
    ("first-half", |view, _| half_of_rows(view, 0)),
    ("second-half", |view, _| half_of_rows(view, 1)),
    ("transposed-first-half", |view, _| half_of_rows(transpose(view)?, 0)),
    ("transposed-second-half", |view, _| half_of_rows(transpose(view)?, 1)),
    ("even-columns", |view, _| every_second(view, 0, 0)),
    ("odd-columns", |view, _| every_second(view, 0, 1)),
    ("even-rows", |view, _| every_second(view, 1, 0)),
    ("odd-rows", |view, _| every_second(view, 1, 1)),
    ("transposed-even-rows", |view, _| every_second(transpose(view)?, 1, 0)),
    ("transposed-odd-rows", |view, _| every_second(transpose(view)?, 1, 1)),
    ("ungroup-heads", |view, settings| ungroup_heads(view, heads(settings)?, heads(settings)?)),
    ("ungroup-shared-heads", ungroup_shared_heads),
    ("latent-keys", latent_keys),
    ("latent-values", latent_values),
    ("linear-qkv", linear_qkv),
    ("linear-gate", linear_gate),
    ("tile-value-rows", |view, settings| tile_value_heads(view, 0, settings)),
    ("tile-value-columns", |view, settings| tile_value_heads(view, 1, settings)),
    ("tile-last-value-rows", tile_last_value_rows),
    ("skip-padding-positions", skip_padding_positions),
];

fn heads(settings: Settings) -> Option<u64> {
    settings("num_attention_heads").or(settings("n_head")).or(settings("n_heads"))
}

/// The weights of `view` with `shape`, but with as many indices along `axis` as they fill.
fn shaped_like(view: View, mut shape: Vec<u64>, axis: usize) -> Option<Weights> {
    *shape.get_mut(axis)? = 1;
    shape[axis] = view.len() / shape.iter().product::<u64>();
    Weights::from(view).reshaped(shape)
}

/// RoPE turns the two halves of a head against each other in transformers, and neighbouring rows in llama.cpp.
fn pair_rows(view: View, heads: u64) -> Option<Weights> {
    let shape = view.shape();
    shaped_like(view.split(0, heads)?.split(1, 2)?.swap(1)?, shape, 0)
}

fn transpose(view: View) -> Option<View> {
    let rows = view.axis_from_end(1)?;
    view.swap(rows)
}

/// The gate and the up projection are often the two halves of one matrix.
fn half_of_rows(view: View, half: u64) -> Option<Weights> {
    let rows = view.axis_from_end(1)?;
    let shape = view.shape();
    shaped_like(view.split(rows, 2)?.narrow(rows, half, 1)?, shape, rows)
}

/// In gpt-oss, the gate and the up projection take turns.
fn every_second(view: View, axis_from_end: usize, start: u64) -> Option<Weights> {
    let axis = view.axis_from_end(axis_from_end)?;
    let shape = view.shape();
    let pairs = view.len_of(axis)? / 2;
    shaped_like(view.split(axis, pairs)?.narrow(axis + 1, start, 1)?, shape, axis)
}

/// The rows fall into `groups`, each with parts of these `sizes`. Gives one tensor for each part.
fn ungroup(view: &View, groups: u64, sizes: &[u64]) -> Option<Vec<Weights>> {
    let grouped = view.clone().split(0, groups)?;
    let mut parts = Vec::new();
    let mut start = 0;
    for &size in sizes {
        parts.push(shaped_like(grouped.clone().narrow(1, start, size)?, view.shape(), 0)?);
        start += size;
    }
    if start == grouped.len_of(1)? { Some(parts) } else { None }
}

/// Each group has its queries, one key and one value. llama.cpp wants all queries, then all keys, then all values.
fn ungroup_heads(view: View, heads: u64, groups: u64) -> Option<Weights> {
    let head_size = view.len_of(0)?.checked_div(groups.checked_mul(2)?.checked_add(heads)?)?;
    let queries = heads.checked_div(groups)? * head_size;
    Weights::join(&ungroup(&view, groups, &[queries, head_size, head_size])?, 0)
}

fn ungroup_shared_heads(view: View, settings: Settings) -> Option<Weights> {
    ungroup_heads(view, heads(settings)?, settings("num_kv_heads").or(settings("n_head_kv")).unwrap_or(1))
}

/// DeepSeek's one matrix has the keys and then the values of each head.
fn latent_keys(view: View, settings: Settings) -> Option<Weights> {
    Some(view.split(0, heads(settings)?)?.narrow(1, 0, settings("qk_nope_head_dim")?)?.swap(1)?.into())
}

fn latent_values(view: View, settings: Settings) -> Option<Weights> {
    Some(view.split(0, heads(settings)?)?.narrow(1, settings("qk_nope_head_dim")?, settings("v_head_dim")?)?.into())
}

/// The rows of all value heads in Qwen's linear attention.
fn value_rows(settings: Settings) -> Option<u64> {
    settings("linear_num_value_heads")?.checked_mul(settings("linear_value_head_dim")?)
}

/// Qwen3-Next has a query, a key, values and gates for each key head.
fn linear_parts(view: &View, settings: Settings) -> Option<Vec<Weights>> {
    let groups = settings("linear_num_key_heads")?;
    let key = settings("linear_key_head_dim")?;
    let values = value_rows(settings)?.checked_div(groups)?;
    ungroup(view, groups, &[key, key, values, values])
}

fn linear_qkv(view: View, settings: Settings) -> Option<Weights> {
    Weights::join(linear_parts(&view, settings)?.get(..3)?, 0)
}

fn linear_gate(view: View, settings: Settings) -> Option<Weights> {
    linear_parts(&view, settings)?.pop()
}

/// Qwen3.5 keeps the value heads of one key head together. llama.cpp wants the first of each, then the second.
fn tile_value_heads(view: View, axis: usize, settings: Settings) -> Option<Weights> {
    let key_heads = settings("linear_num_key_heads")?;
    let values_per_key = settings("linear_num_value_heads")?.checked_div(key_heads)?;
    let shape = view.shape();
    shaped_like(view.split(axis, key_heads)?.split(axis + 1, values_per_key)?.swap(axis)?, shape, axis)
}

/// The same, for a tensor whose queries and keys come first.
fn tile_last_value_rows(view: View, settings: Settings) -> Option<Weights> {
    let values = value_rows(settings)?;
    let others = view.len_of(0)?.checked_sub(values)?;
    let tiled = tile_value_heads(view.clone().narrow(0, others, values)?, 0, settings)?;
    Weights::join(&[view.narrow(0, 0, others)?.into(), tiled], 0)
}

/// RoBERTa counts positions from the id after that of its padding token.
fn skip_padding_positions(view: View, settings: Settings) -> Option<Weights> {
    let skipped = settings("pad_token_id")?.checked_add(1)?;
    let kept = view.len_of(0)?.checked_sub(skipped)?;
    Some(view.narrow(0, skipped, kept)?.into())
}

pub(crate) type Reshape = fn(&[u64], Settings) -> Option<Vec<u64>>;

/// Other shapes for weights that stay in their order.
pub(crate) const RESHAPES: &[(&str, Reshape)] = &[
    ("squeeze", |shape, _| Some(shape.iter().copied().filter(|&len| len > 1).collect())),
    ("as-column", |shape, _| Some([shape, &[1]].concat())),
    ("as-groups", |shape, settings| {
        let groups = settings("n_groups").or(settings("mamba_n_groups")).unwrap_or(1);
        Some(vec![groups, shape.first()?.checked_div(groups)?])
    }),
];
