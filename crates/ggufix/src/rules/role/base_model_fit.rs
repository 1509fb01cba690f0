use ggufix_format::{Escaped, Value};

use super::{IMATRIX_HALVES, LORA_HALVES, dim, direction_layer, pairs, projector_keys};
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, quote_path, shape};
use crate::{Finding, Kind, Model, Runtime};

rule! {
    /// An adapter, projector, control vector or importance matrix was made for another model.
    ///
    /// The rule runs when `check` is given such a file together with one model. It compares architectures, names and
    /// shapes, so it cannot tell two fine-tunes of one model apart. Where they agree, a note says so.
    ///
    /// Repair: none. Get the file that was published with the model.
    name: "base-model-fit",
    family: Role,
    messages: [
        "model arch and LoRA arch mismatch",
        "does not exist in base model",
        "has incorrect shape (hint: maybe wrong base model?)",
        "mismatch between text model (n_embd = *) and mmproj",
        "mmproj embedding mismatch",
        "control vector n_embd does not match model",
        "imatrix size * is different from tensor size",
    ],
    check: check,
}

const OUTPUTS: &str = include_str!("../../../data/projector-outputs.txt");

enum Fit {
    /// What was compared.
    Fits(String),
    /// The differences, and what llama.cpp says of the first.
    Differs(Vec<String>, String),
}

fn check(cx: &Context) -> Found {
    let Some(base) = cx.options.base.as_ref().filter(|base| base.damage().is_none() && base.files.is_whole()) else {
        return NOTHING;
    };
    let kind = cx.kind;
    let fit = match kind {
        Kind::Adapter => Some(adapter(cx.model, base)),
        Kind::Projector => projector(cx.model, base),
        Kind::ControlVector => control_vector(cx.model, base),
        Kind::Imatrix => Some(imatrix(cx.model, base)),
        _ => return NOTHING,
    };
    let name = quote_path(base.path());
    let finding = match fit {
        Some(Fit::Fits(compared)) => Finding::note(format!("the {kind} fits {name}")).evidence(compared),
        Some(Fit::Differs(differences, says)) => Finding::error(format!("the {kind} does not fit {name}"))
            .evidence_of(differences)
            .llama_says(says)
            .advice(format!("use the {kind} that was made for this model")),
        None => Finding::note(format!("not checked: whether the {kind} fits {name}")),
    };
    Ok(vec![finding.only_for(Runtime::llama_based())])
}

fn own_number(model: &Model, key: &str) -> Option<u64> {
    model.get_own(key).and_then(Value::as_u64)
}

/// The fit of a file with these `differences`, each with llama.cpp's words for it.
fn judge(differences: Vec<(String, String)>, compared: String) -> Fit {
    let (differences, says): (Vec<_>, Vec<_>) = differences.into_iter().unzip();
    says.into_iter().next().map_or(Fit::Fits(compared), |says| Fit::Differs(differences, says))
}

fn adapter(adapter: &Model, base: &Model) -> Fit {
    if let Some((own, other)) = adapter.architecture().zip(base.architecture()).filter(|(own, other)| own != other) {
        let (own, other) = (Escaped(own.as_bytes()), Escaped(other.as_bytes()));
        let difference = format!("it is for the architecture {own}, and the model's is {other}");
        return Fit::Differs(vec![difference], "model arch and LoRA arch mismatch".into());
    }
    let pairs = pairs(adapter, LORA_HALVES);
    let differences = pairs.iter().filter_map(|(&name, [a, b])| {
        let (a, b) = a.zip(*b)?;
        let adapted =
            if name.ends_with(b"token_embd.weight") { [dim(b, 1), dim(a, 1)] } else { [dim(a, 0), dim(b, 1)] };
        let (target, name) = (base.tensor(name), Escaped(name));
        let Some(target) = target else {
            return Some((
                format!("the model has no {name}"),
                format!("LoRA tensor '{name}' does not exist in base model"),
            ));
        };
        (adapted != [dim(target, 0), dim(target, 1)]).then(|| {
            let shapes =
                format!("{name} is {} for the adapter and {} in the model", shape(&adapted), shape(&target.dims));
            (shapes, format!("tensor '{name}' has incorrect shape (hint: maybe wrong base model?)"))
        })
    });
    judge(
        differences.collect(),
        format!("the model has the {} that it adapts, in their shapes", count(pairs.len(), "tensor")),
    )
}

fn projector(projector: &Model, base: &Model) -> Option<Fit> {
    let output = ["vision", "audio"].into_iter().find_map(|encoder| {
        let ty = projector_keys::type_of(projector, encoder)?;
        OUTPUTS.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
            let mut words = line.split_whitespace();
            let (tensor, index) = (words.next()?, words.next()?.parse().ok()?);
            Some(dim(projector.tensor(tensor).filter(|_| words.any(|name| name == ty))?, index))
        })
    })?;
    // Qwen3-VL feeds its first layers too, so both sides are a multiple of the width.
    let is_feed = |name: &[u8]| name.starts_with(b"v.deepstack.") && name.ends_with(b".fc1.weight");
    let feeds = projector.tensors().iter().filter(|tensor| is_feed(&tensor.name)).count() as u64;
    let gives = output.checked_mul(feeds + 1)?;
    let fed = own_number(base, "n_deepstack_layers").unwrap_or(0);
    let takes = own_number(base, "embedding_length")?.checked_mul(fed.checked_add(1)?)?;
    let widths = format!("it gives embeddings of {gives} values, and the model takes {takes}");
    let says = format!("mismatch between text model (n_embd = {takes}) and mmproj (n_embd = {gives})");
    Some(if gives == takes { Fit::Fits(widths) } else { Fit::Differs(vec![widths], says) })
}

fn control_vector(vector: &Model, base: &Model) -> Option<Fit> {
    let (own, width) = (dim(vector.tensors().first()?, 0), own_number(base, "embedding_length")?);
    let last = vector.tensors().iter().filter_map(direction_layer).max()?;
    let blocks = own_number(base, "block_count")?;
    let compared =
        format!("it has {own} values up to layer {last}, and the model {width} in {}", count(blocks, "layer"));
    let says = (own != width).then_some("control vector n_embd does not match model");
    let says = says.or((last > blocks).then_some("direction tensor layer index exceeds the model layer count"));
    Some(judge(Vec::from_iter(says.map(|says| (compared.clone(), says.into()))), compared))
}

fn imatrix(imatrix: &Model, base: &Model) -> Fit {
    let entries = pairs(imatrix, IMATRIX_HALVES);
    // llama-quantize passes over entries that the model lacks, and over any mismatch of the embedding.
    let shared = entries.iter().filter(|(name, _)| !name.ends_with(b"token_embd.weight"));
    let shared: Vec<_> =
        shared.filter_map(|(name, [sums, _])| Some((base.tensor(name)?, (*sums)?.elements()?))).collect();
    let differences = shared.iter().filter_map(|&(tensor, found)| {
        let needed = dim(tensor, 0).checked_mul(dim(tensor, 2))?;
        let says = format!("imatrix size {found} is different from tensor size {needed} for {}", tensor.name);
        (found != needed).then(|| (format!("{} needs {needed} sums and has {found}", tensor.name), says))
    });
    judge(differences.collect(), format!("it has sums of the right size for {}", count(shared.len(), "tensor")))
}
