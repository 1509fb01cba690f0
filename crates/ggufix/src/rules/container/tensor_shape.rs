use crate::rules::{Context, Found};
use crate::words::{count, shape};
use crate::{Family, Finding, Runtime, Tensor};

rule! {
    /// A tensor has more than four dimensions, or more elements than can be counted.
    ///
    /// ggml's tensors have at most four dimensions. Programs that read with gguf-py, such as ComfyUI and diffusers,
    /// have no such limit, and stable-diffusion.cpp folds the extra ones.
    ///
    /// Repair: none. How the dimensions should be folded depends on the model.
    name: "tensor-shape",
    family: Container,
    messages: ["has invalid number of dimensions", "has invalid number of elements", "may cause overflow errors", "total number of elements in tensor"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let describe = |tensor: &&Tensor| format!("{} is {}", tensor.name, shape(&tensor.dims));
    // The widest type takes 8 bytes for an element, and ggml counts in signed 64 bits.
    let is_absurd = |tensor: &&Tensor| {
        tensor.elements().is_none_or(|count| count >> 60 > 0) || tensor.dims.iter().any(|dim| dim >> 63 > 0)
    };
    let absurd: Vec<&Tensor> = cx.model.tensors().iter().filter(is_absurd).collect();
    if !absurd.is_empty() {
        let finding = Finding::error(format!(
            "the header is damaged: it gives {} an impossible shape",
            count(absurd.len(), "tensor")
        ));
        return Ok(vec![
            finding
                .evidence_of(absurd.iter().map(describe))
                .advice("download or convert the model again")
                .hides_everything(),
        ]);
    }
    let deep: Vec<&Tensor> = cx.model.tensors().iter().filter(|tensor| tensor.dims.len() > 4).collect();
    let finding = deep.first().map(|first| {
        Finding::error(format!("{} with more than four dimensions", count(deep.len(), "tensor")))
            .evidence_of(deep.iter().map(describe))
            .llama_says(format!("tensor '{}' has invalid number of dimensions: {} > 4", first.name, first.dims.len()))
            .advice("the file was not made for llama.cpp; convert the model with llama.cpp's own converter")
            .only_for(Runtime::llama_based())
            .hides([Family::Model])
    });
    Ok(finding.into_iter().collect())
}
