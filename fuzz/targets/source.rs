//! The input is the files of a source, each after `SEPARATOR` and a byte that picks its name.
#![no_main]

use ggufix::format::{self, Value};
use ggufix::{FixOptions, Source};
use ggufix_fuzz::{Folder, SOUND, seed};
use serde_json::json;

const SEPARATOR: u8 = 0xfe;
const NAMES: [&str; 14] = [
    "tokenizer.json",
    "vocab.json",
    "merges.txt",
    "vocab.txt",
    "tokenizer.model",
    "qwen.tiktoken",
    "added_tokens.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "generation_config.json",
    "config.json",
    "chat_template.jinja",
    "chat_template.json",
    "model.safetensors",
];

fn seeds() -> Vec<Vec<u8>> {
    let header = format::read(&*SOUND).unwrap().header;
    let strings = |key: &str| -> Vec<String> {
        let items = header.get(key).and_then(Value::as_array).unwrap().iter();
        items.map(|item| item.as_str().unwrap().into()).collect()
    };
    let (tokens, merges) = (strings("tokenizer.ggml.tokens"), strings("tokenizer.ggml.merges"));
    let vocab: serde_json::Map<_, _> = (0..263).map(|id| (tokens[id].clone(), id.into())).collect();
    let template = "{% for m in messages %}{{ m.role }}: {{ m.content | trim }}{{ eos_token }}{% endfor %}";
    let table = json!({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).to_string();
    let text = |json: serde_json::Value| json.to_string().into_bytes();
    let files = [
        text(json!({
            "added_tokens": [{"id": 262, "content": "<|endoftext|>", "special": true}],
            "pre_tokenizer": {"type": "ByteLevel", "use_regex": true},
            "model": {"type": "BPE", "vocab": vocab, "merges": merges},
        })),
        text(json!(vocab)),
        merges.join("\n").into(),
        b"[PAD]\n[UNK]\n[CLS]\n[SEP]\nthe\n##ing\n".into(),
        b"\x0a\x09\x0a\x05<unk>\x18\x02\x0a\x08\x0a\x01a\x15\0\0\x80\xbf\x0a\x0a\x0a\x06<0x41>\x18\x06\x12\x02\x18\x02"
            .into(),
        b"YQ== 0\nYg== 1\nYWI= 2\n".into(),
        text(json!({"<x>": 263})),
        text(json!({"eos_token": {"content": "<|endoftext|>"}, "add_bos_token": true, "chat_template": template})),
        text(json!({"bos_token": "<|endoftext|>"})),
        text(json!({"eos_token_id": [262, 5]})),
        text(
            json!({"model_type": "llama", "hidden_size": 32, "rope_theta": 5e5, "rope_scaling": {"type": "linear", "factor": 2}}),
        ),
        template.into(),
        text(json!({"chat_template": [{"name": "default", "template": template}]})),
        [&(table.len() as u64).to_le_bytes(), table.as_bytes(), &[0; 4]].concat(),
    ];
    let sets: [&[u8]; 7] = [&[0, 7, 9], &[1, 2, 6, 8], &[3], &[4, 7], &[5, 10], &[10, 11], &[12, 13]];
    let joined =
        |set: &[u8]| set.iter().flat_map(|&name| [&[SEPARATOR, name], &files[name as usize][..]].concat()).collect();
    sets.map(joined).into()
}

libfuzzer_sys::fuzz_target!(init: seed("source", seeds()), |input: &[u8]| {
    let (folder, mut first) = (Folder::default(), None);
    for (name, bytes) in input.split(|byte| *byte == SEPARATOR).filter_map(<[u8]>::split_first) {
        first.get_or_insert(folder.write(NAMES[*name as usize % NAMES.len()], bytes));
    }
    let Some(Ok(source)) = first.map(Source::open) else { return };
    let mut options = FixOptions::default();
    (options.guess, options.check.source, options.check.replace_tokenizer) = (true, Some(source), input.len().is_multiple_of(2));
    let _ = ggufix::fix(&folder.model("model.gguf", &SOUND), &options);
});
