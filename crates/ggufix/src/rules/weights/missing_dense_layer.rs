use crate::rules::{Context, Found, NOTHING};
use crate::words::count;
use crate::{Finding, Runtime};

rule! {
    /// The original embedder has dense layers after its pooling, and the file has none. Found with `--source`.
    ///
    /// Some sentence-transformers models, such as EmbeddingGemma and LaBSE, project the pooled vector once or twice
    /// more. The converter leaves these layers out unless it is asked for them. The file's embeddings then match no
    /// index that was built with the original, and may have another length.
    ///
    /// Repair: none. Convert the model again with `--sentence-transformers-dense-modules`, which llama.cpp supports for
    /// a few architectures, or apply the layers to the embeddings yourself.
    name: "missing-dense-layer",
    family: Weights,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let layers = cx.source.and_then(|source| source.embedder().ok()).map_or(0, |embedder| embedder.dense_layers);
    let has_any = cx.model.tensors().iter().any(|tensor| tensor.name.starts_with(b"dense_"));
    if layers == 0 || has_any || cx.source_pooling()?.is_none() {
        return NOTHING;
    }
    let finding =
        Finding::warning(format!("the file lacks the original's {} after the pooling", count(layers, "dense layer")))
            .evidence("modules.json of the source lists them, and the file has no dense_2.weight")
            .symptom(Runtime::LLAMA_CPP, "gives other embeddings than the original does")
            .advice("convert the model again with --sentence-transformers-dense-modules, if its architecture has that");
    Ok(vec![finding])
}
