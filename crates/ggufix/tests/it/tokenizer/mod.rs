//! Small tokenizers of each kind, and the files that they would be published with.

mod merges;
mod sources;
mod special;
mod vocabulary;

use ggufix::Severity;
use ggufix::format::{Array, Strings, TensorType, Value};
use ggufix_testkit::*;
use serde_json::{Value as Json, json};

const LABEL: &str = "tokenizer.ggml.model";
const PRE: &str = "tokenizer.ggml.pre";
const SCORES: &str = "tokenizer.ggml.scores";
const BOS: &str = "tokenizer.ggml.bos_token_id";
const EOS: &str = "tokenizer.ggml.eos_token_id";
const EOT: &str = "tokenizer.ggml.eot_token_id";
pub const ADD_BOS: &str = "tokenizer.ggml.add_bos_token";
pub const TEMPLATE: &str = "tokenizer.chat_template";
const CONTROL: i32 = 3;

pub const CHATML: &str = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}\n\
                          {% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

fn strings(model: &Gguf, key: &str) -> Vec<String> {
    model.items(key).iter().map(|item| item.as_str().unwrap().into()).collect()
}

fn vocab(model: &Gguf) -> Json {
    strings(model, TOKENS).into_iter().zip(0..).collect()
}

fn set_token(model: Gguf, id: usize, text: impl AsRef<[u8]>) -> Gguf {
    model.edit_items(TOKENS, |tokens| tokens[id] = Value::String(text.as_ref().into()))
}

fn set_type(model: Gguf, id: usize, ty: i32) -> Gguf {
    model.edit_items(TYPES, |types| types[id] = ty.into())
}

fn append(model: Gguf, more: &[(&str, i32)]) -> Gguf {
    let model = model.edit_items(TOKENS, |tokens| tokens.extend(more.iter().map(|(text, _)| Value::from(*text))));
    model.edit_items(TYPES, |types| types.extend(more.iter().map(|(_, ty)| Value::I32(*ty))))
}

/// Gives the model a row for each token.
fn resized(model: Gguf) -> Gguf {
    let dims = [32, model.items(TOKENS).len() as u64];
    model.tensor("token_embd.weight", &dims, TensorType::Q8_0).tensor("output.weight", &dims, TensorType::Q8_0)
}

fn stripped(mut model: Gguf) -> Gguf {
    model.header.keys.retain(|key| !key.name.starts_with(b"tokenizer."));
    model
}

/// The tokenizer of `model`, as a vocabulary file for this architecture.
fn without_weights(model: Gguf, architecture: &str) -> Gguf {
    let mut vocabulary = Gguf::default().key("general.architecture", architecture);
    vocabulary.header.keys.extend(model.header.keys.into_iter().filter(|key| key.name.starts_with(b"tokenizer.")));
    vocabulary
}

/// A model with nothing of a tokenizer but its label and these tokens.
fn with_vocabulary(label: &str, tokens: &[(&str, i32)]) -> Gguf {
    let model = stripped(Gguf::sound()).key(LABEL, label).key(TOKENS, Strings::default());
    resized(append(model.key(TYPES, Array::from_iter([0i32; 0])), tokens))
}

/// Byte-level BPE with ChatML: 262 is `<|endoftext|>`, and 263 to 265 are the markers below.
pub fn chatty() -> Gguf {
    let markers = ["<|im_start|>", "<|im_end|>", "<|done|>"].map(|text| (text, CONTROL));
    resized(append(Gguf::sound(), &markers)).key(EOS, 264u32).key(TEMPLATE, CHATML)
}

/// SentencePiece's BPE: three special tokens, the bytes, four letters and three merged pieces.
fn pieces() -> Gguf {
    let bytes: Vec<String> = (0..=255).map(|byte| format!("<0x{byte:02X}>")).collect();
    let mut tokens = vec![("<unk>", 2), ("<s>", CONTROL), ("</s>", CONTROL)];
    tokens.extend(bytes.iter().map(|text| (text.as_str(), 6)));
    tokens.extend(["▁t", "he", "▁the", "▁", "t", "h", "e"].map(|text| (text, 1)));
    let scores = Array::from_iter((0..tokens.len()).map(|id| 259f32.min(id as f32) - id as f32));
    with_vocabulary("llama", &tokens).key(SCORES, scores).key(BOS, 1u32).key(EOS, 2u32)
}

/// The `tokenizer.json` of [`chatty`].
fn tokenizer_json() -> Json {
    let (sound, tokens) = (Gguf::sound(), strings(&chatty(), TOKENS));
    let added: Json = (262..266).map(|id| json!({ "id": id, "content": tokens[id], "special": true })).collect();
    let model = json!({ "type": "BPE", "vocab": vocab(&sound), "merges": strings(&sound, MERGES) });
    json!({ "added_tokens": added, "pre_tokenizer": { "type": "ByteLevel" }, "model": model })
}

/// Its `tokenizer_config.json`.
fn settings() -> Json {
    json!({ "bos_token": "<|endoftext|>", "eos_token": "<|im_end|>", "chat_template": CHATML })
}

/// `model`, with the source of [`chatty`] after `change` has had its two files.
fn against_changed_source(model: &Gguf, change: impl FnOnce(&mut Json, &mut Json)) -> Case {
    let (mut tokenizer, mut settings) = (tokenizer_json(), settings());
    change(&mut tokenizer, &mut settings);
    Case::of(model)
        .source(&[("tokenizer.json", tokenizer.to_string()), ("tokenizer_config.json", settings.to_string())])
}

pub fn against_source(model: &Gguf) -> Case {
    against_changed_source(model, |_, _| {})
}
