use std::collections::BTreeSet;

use ggufix_format::{Escaped, Strings, Value, ValueType};
use ggufix_profile::Quirk;

use crate::rules::{Context, Found, NOTHING};
use crate::{Finding, Model, Runtime};

rule! {
    /// The weights are Hadamard-folded, and llama.cpp cannot unfold them.
    ///
    /// PrismML's ternary models store rotated weights, and describe the rotation in the `prism.hadamard` keys. The newest
    /// llama.cpp refuses the file unless those keys fit one another and the tensors. Older builds never read the keys:
    /// they load the file and write nonsense.
    ///
    /// Repair: none, since only the publisher knows the rotation.
    name: "folded-weights",
    family: Model,
    messages: ["prism.hadamard"],
    check: check,
}

const PREFIX: &str = "prism.hadamard.";
const EMBEDDING: &str = "token_embd.weight";
const OUTPUT: &str = "output.weight";
/// The architectures and the tensors of a block for which llama.cpp undoes the rotation.
const ARCHITECTURES: [&str; 6] = ["llama", "qwen3", "qwen3moe", "qwen35", "qwen35moe", "qwen3next"];
const FOLDABLE: &str = "attn_q attn_k attn_v attn_qkv attn_gate attn_output ffn_gate ffn_up ffn_down ffn_gate_exps \
                        ffn_up_exps ffn_down_exps ffn_gate_up_exps ffn_gate_shexp ffn_up_shexp ffn_down_shexp ssm_out";

/// The error is what is wrong, in words.
type Checked<T = ()> = Result<T, String>;

fn check(cx: &Context) -> Found {
    if value(cx.model, "version").is_err() || cx.model.tensors().is_empty() {
        return NOTHING;
    }
    let (older, newer): (Vec<Runtime>, Vec<Runtime>) = cx
        .runtimes
        .iter()
        .filter(|runtime| runtime.is_llama())
        .partition(|runtime| runtime.has_quirk(Quirk::IgnoresHadamardKeys));
    let too_old = Finding::warning("the weights are Hadamard-folded, which this llama.cpp does not notice")
        .evidence("it loads the file, and computes with the rotated weights as if they were plain")
        .advice("update llama.cpp, or the program that embeds it");
    let mut findings = vec![too_old.only_for(&older)];
    if let Err(fault) = check_rotation(cx.model) {
        let finding = Finding::error("the keys that describe the Hadamard-folded weights are wrong")
            .evidence(fault)
            .advice("download the model again, or run it with the fork that its publisher names");
        findings.push(finding.only_for(&newer));
    }
    Ok(findings)
}

fn check_rotation(model: &Model) -> Checked {
    let architecture = model.architecture().unwrap_or_default();
    if !ARCHITECTURES.contains(&architecture) {
        return Err(format!("llama.cpp does not unfold {} models", Escaped(architecture.as_bytes())));
    }
    one_of(model, "transform", &["normalized-sylvester-walsh-hadamard"])?;
    one_of(model, "axis", &["input-last-dimension"])?;
    flag(model, "gdn_v_grouped")?;
    let block_size = number(model, "block_size")?;
    if !block_size.is_power_of_two() {
        return Err(format!("{PREFIX}block_size is {block_size}, which is not a power of two"));
    }
    let sign_widths = match one_of(model, "sign_mode", &["identity", "explicit"])? {
        "explicit" => Some(sign_widths(model, block_size)?),
        _ => None,
    };
    let mut names = folded_matrices(model)?;
    if has_folded_embedding(model)? {
        names.insert(EMBEDDING.as_bytes());
    }
    for tensor in model.tensors() {
        if !names.remove(tensor.name.as_bytes()) {
            continue;
        }
        let width = tensor.dims.first().copied().unwrap_or(1);
        if width % block_size != 0 {
            return Err(format!("the rows of {} do not divide into blocks of {block_size}", tensor.name));
        }
        if sign_widths.as_ref().is_some_and(|widths| !widths.contains(&width)) {
            return Err(format!("{PREFIX}sign_widths lacks {width}, the width of {}", tensor.name));
        }
    }
    match names.first() {
        Some(name) => Err(format!("the keys name {}, which the file lacks", Escaped(name))),
        None => Ok(()),
    }
}

fn folded_matrices(model: &Model) -> Checked<BTreeSet<&[u8]>> {
    let mut names = BTreeSet::new();
    for name in strings(model, "weight_names")?.iter() {
        if !is_foldable(name) {
            return Err(format!("llama.cpp cannot unfold {}", Escaped(name)));
        }
        if !names.insert(name) {
            return Err(format!("{PREFIX}weight_names has {} twice", Escaped(name)));
        }
    }
    if names.is_empty() { Err(format!("{PREFIX}weight_names is empty")) } else { Ok(names) }
}

fn is_foldable(name: &[u8]) -> bool {
    match Vec::from_iter(str::from_utf8(name).unwrap_or_default().split('.'))[..] {
        ["output", "weight"] => true,
        ["blk", _, kind, "weight"] => FOLDABLE.split(' ').any(|foldable| foldable == kind),
        _ => false,
    }
}

/// Version 2 is for a model whose output shares the folded embedding, and version 1 for every other.
fn has_folded_embedding(model: &Model) -> Checked<bool> {
    let is_tied = flag(model, "tied_output")?;
    let version = number(model, "version")?;
    if version != if is_tied { 2 } else { 1 } {
        return Err(format!("{PREFIX}version is {version}, and must be 2 with tied_output and 1 without"));
    }
    let mut names = Vec::new();
    if value(model, "inverse_weight_names").is_ok() {
        names.extend(strings(model, "inverse_weight_names")?.iter());
    }
    let is_folded = names == [EMBEDDING.as_bytes()];
    if !is_folded && !names.is_empty() {
        return Err(format!("{PREFIX}inverse_weight_names may only name {EMBEDDING}"));
    }
    if is_tied != (is_folded && model.tensor(OUTPUT).is_none()) {
        return Err(format!("{PREFIX}tied_output must be set exactly if a folded {EMBEDDING} stands in for {OUTPUT}"));
    }
    Ok(is_folded)
}

/// The lengths of the vectors of signs, which `sign_values` holds one after another.
fn sign_widths(model: &Model, block_size: u64) -> Checked<BTreeSet<u64>> {
    let mut widths = BTreeSet::new();
    for width in integers(model, "sign_widths")? {
        let width = u64::try_from(width).unwrap_or(0);
        if width == 0 || width % block_size != 0 || !widths.insert(width) {
            return Err(format!("{PREFIX}sign_widths must be different multiples of {block_size}"));
        }
    }
    let mut count = 0;
    for sign in integers(model, "sign_values")? {
        if sign.abs() != 1 {
            return Err(format!("{PREFIX}sign_values has {sign}, and may only have 1 and -1"));
        }
        count += 1;
    }
    let wanted: u64 = widths.iter().sum();
    if count == wanted { Ok(widths) } else { Err(format!("{PREFIX}sign_values has {count} items, not {wanted}")) }
}

fn value<'a>(model: &'a Model, ending: &str) -> Checked<&'a Value> {
    model.get(format!("{PREFIX}{ending}")).ok_or_else(|| format!("{PREFIX}{ending} is missing"))
}

fn number(model: &Model, ending: &str) -> Checked<u64> {
    match value(model, ending)? {
        Value::U32(number) => Ok((*number).into()),
        _ => Err(format!("{PREFIX}{ending} is not a u32")),
    }
}

/// An absent flag is false.
fn flag(model: &Model, ending: &str) -> Checked<bool> {
    let Ok(value) = value(model, ending) else { return Ok(false) };
    value.as_bool().ok_or_else(|| format!("{PREFIX}{ending} is not a bool"))
}

fn one_of<'a>(model: &'a Model, ending: &str, known: &[&str]) -> Checked<&'a str> {
    let value = value(model, ending)?;
    let text = value.as_str().filter(|text| known.contains(text));
    text.ok_or_else(|| format!("{PREFIX}{ending} is {value}, and llama.cpp only takes {}", known.join(" or ")))
}

fn strings<'a>(model: &'a Model, ending: &str) -> Checked<&'a Strings> {
    let strings = value(model, ending)?.as_array().and_then(|array| array.as_strings());
    strings.ok_or_else(|| format!("{PREFIX}{ending} is not an array of strings"))
}

fn integers<'a>(model: &'a Model, ending: &str) -> Checked<impl Iterator<Item = i128> + 'a> {
    match value(model, ending)?.as_array() {
        Some(array) if matches!(array.item_type(), ValueType::I32 | ValueType::U32) => {
            Ok(array.iter().filter_map(|item| item.as_integer()))
        }
        _ => Err(format!("{PREFIX}{ending} is not an array of i32")),
    }
}
