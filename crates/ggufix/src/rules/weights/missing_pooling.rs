use crate::rules::{Context, Found, NOTHING};
use crate::runtime::POOLING_KEY;
use crate::{Edit, Finding, Kind, Runtime};

rule! {
    /// An embedder does not say how the vectors of its tokens become one embedding.
    ///
    /// A sentence-transformers model keeps its pooling in `modules.json` and `1_Pooling/config.json`, and converters
    /// that do not find these write no `pooling_type`. llama-server then answers `/v1/embeddings` with error 400, and
    /// Ollama does not take the file for an embedder. Without a source that names a pooling it is only a note, and only
    /// for encoders, since some are meant to give a vector for each token.
    ///
    /// Repair, exact with `--source`: the key is set.
    name: "missing-pooling",
    family: Weights,
    messages: ["Pooling type 'none' is not OAI compatible"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(key) = cx.model.own_key(POOLING_KEY) else { return NOTHING };
    if cx.model.get(&key).is_some() {
        return NOTHING;
    }
    let says = "\"Pooling type 'none' is not OAI compatible\", unless it is started with --pooling";
    Ok(match cx.source_pooling()? {
        Some(pooling) => vec![
            Finding::warning(format!("{key} is missing, and the source pools by {pooling}"))
                .symptom(Runtime::LLAMA_CPP, says)
                .exact(format!("set it to {}", pooling.id()), [Edit::set_key(key, pooling.id())]),
        ],
        None if cx.kind == Kind::Embedder => vec![
            Finding::note(format!("{key} is missing, so the model gives a vector for each token"))
                .symptom(Runtime::LLAMA_CPP, says)
                .advice("if it is meant to embed whole texts, give its sentence-transformers folder with --source"),
        ],
        None => Vec::new(),
    })
}
