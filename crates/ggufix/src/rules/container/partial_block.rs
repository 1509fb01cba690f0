use super::tensor_gaps;
use crate::rules::{Context, Found, NOTHING};
use crate::words::count;
use crate::{Family, Finding, Tensor};

rule! {
    /// The rows of a quantized tensor do not divide into blocks.
    ///
    /// A block never spans two rows, so a row of 896 weights cannot be stored in blocks of 256. llama-quantize falls
    /// back to another type; some other exporters pad the rows, or run blocks across them.
    ///
    /// Repair: none, because nothing records what the exporter did.
    name: "partial-block",
    family: Container,
    messages: ["elements per row, not a multiple of block size"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let mut uneven: Vec<(&Tensor, (u64, u64))> = Vec::new();
    for tensor in cx.model.tensors().iter().filter(|tensor| tensor.ty.is_current()) {
        let row = *tensor.dims.first().unwrap_or(&1);
        if let Some(block) = tensor.ty.block()
            && !row.is_multiple_of(block.weights as u64)
        {
            uneven.push((tensor, (row, block.weights as u64)));
        }
    }
    let Some((first, (row, block))) = uneven.first() else { return NOTHING };
    let finding = Finding::error(format!("the rows of {} do not divide into blocks", count(uneven.len(), "tensor")))
        .evidence_of(uneven.iter().map(|(tensor, (row, block))| {
            format!("{} has rows of {row}, and a {} block holds {block}", tensor.name, tensor.ty)
        }))
        .llama_says(format!(
            "tensor '{}' of type {} has {row} elements per row, not a multiple of block size ({block})",
            first.name, first.ty.0
        ))
        .advice("export the model again as F16, and quantize that with llama-quantize");
    Ok(vec![finding.hides([tensor_gaps::RULE]).hides([Family::Model, Family::Weights])])
}
