use crate::rules::{Context, Found, NOTHING};
use crate::words::quote_path;
use crate::{Finding, Kind, Runtime};

rule! {
    /// The file is not a model to run by itself, but an adapter, projector, draft, vocabulary or the like.
    ///
    /// Given where the model belongs, such a file fails with the messages of a broken one. ggufix judges it as what it
    /// is. To see whether it fits a model, name both: `ggufix check model.gguf mmproj.gguf`.
    ///
    /// Repair: none is needed. The note names the flag that takes the file.
    name: "file-role",
    family: Role,
    messages: [
        "CLIP cannot be used as main model",
        "unknown model architecture: 'clip'",
        "unknown model architecture: 'controlvector'",
        "key not found in model: *.context_length",
        "expect general.type to be 'adapter'",
    ],
    check: check,
}

fn check(cx: &Context) -> Found {
    let (what, command) = match cx.kind {
        Kind::Adapter => ("a LoRA adapter", "llama-cli -m MODEL --lora"),
        Kind::Projector => ("a projector for images or sound", "llama-server -m MODEL --mmproj"),
        Kind::ControlVector => ("a control vector", "llama-cli -m MODEL --control-vector"),
        Kind::Draft => ("a draft for speculative decoding", "llama-server -m MODEL --model-draft"),
        Kind::Imatrix => ("an importance matrix", "llama-quantize --imatrix"),
        Kind::Vocabulary => ("a vocabulary without weights", "llama-tokenize -m"),
        _ => return NOTHING,
    };
    let finding = Finding::note(format!("this is {what}, which does not run by itself"))
        .advice(format!("use it as in: {command} {}", quote_path(cx.model.path())));
    Ok(vec![finding.only_for(Runtime::llama_based())])
}
