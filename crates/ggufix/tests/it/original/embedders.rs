//! Embedders and rerankers.

use std::collections::BTreeMap;

use ggufix::format::{Array, Strings, TensorType};
use ggufix::{Kind, Pooling, Severity, Source};
use ggufix_testkit::{Case, Gguf, MERGES, TOKENS, TYPES};
use serde_json::{Value, json};

use super::llama::{Checkpoint, encoded};

const POOLING: &str = "llama.pooling_type";

/// The model with a source that has these modules after its transformer, and these settings for its pooling.
fn with_modules(model: &Gguf, modules: &[&str], pooling: Value) -> Case {
    let mut case = Checkpoint::llama().case(model);
    let folder = case.folder.path().join("source");
    let module =
        |class: &&str| json!({"path": format!("1_{class}"), "type": format!("sentence_transformers.models.{class}")});
    std::fs::write(folder.join("modules.json"), Value::from_iter(modules.iter().map(module)).to_string()).unwrap();
    std::fs::create_dir(folder.join("1_Pooling")).unwrap();
    std::fs::write(folder.join("1_Pooling/config.json"), pooling.to_string()).unwrap();
    case.options.check.source = Some(Source::open(folder).unwrap());
    case
}

#[test]
fn the_pooling_is_taken_from_the_source() {
    let plain = Checkpoint::llama().converted(TensorType::F16);
    let last = plain.clone().key(POOLING, 3u32);
    let flags = json!({"pooling_mode_mean_tokens": false, "pooling_mode_lasttoken": true});
    with_modules(&plain, &["Pooling"], flags.clone()).pinned().repairs("missing-pooling", "the last token", &last);
    let mean = plain.clone().key(POOLING, 1u32);
    let named = json!({"pooling_mode": "lasttoken"});
    with_modules(&mean, &["Pooling", "Normalize"], named).pinned().repairs("wrong-pooling", "the mean", &last);
    Case::of(&plain).source(&[("s.gguf", last.bytes())]).repairs("missing-pooling", "the last token", &last);
    with_modules(&last, &["Pooling", "Dense"], flags.clone()).pinned().declines("missing-dense-layer", "1 dense layer");

    let two = json!({"pooling_mode_mean_tokens": true, "pooling_mode_max_tokens": true});
    let tuned = Checkpoint::llama().with_adapter().converted(TensorType::F16);
    for case in [with_modules(&plain, &["Pooling"], two), with_modules(&tuned, &["Pooling"], flags)] {
        let report = case.check();
        assert!(report.findings.iter().all(|finding| finding.repair.is_none()), "{report:#?}");
        assert!(report.not_checked.iter().any(|line| line.starts_with("the pooling")), "{report:#?}");
    }
}

/// A cross-encoder of one block, and its conversion with the pooler.
fn cross_encoder() -> (Checkpoint, Gguf) {
    let letters = ('a'..='z').map(|letter| format!("▁{letter}"));
    let tokens =
        Strings::from_iter(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"].map(String::from).into_iter().chain(letters));
    let mut model = Gguf::default()
        .key("general.architecture", "bert")
        .key("bert.attention.layer_norm_epsilon", 1e-12f32)
        .key("bert.attention.causal", false)
        .key("bert.classifier.output_labels", Strings::from_iter(["relevant"]))
        .key("tokenizer.ggml.model", "bert")
        .key("tokenizer.ggml.token_type_count", 2u32)
        .key(TOKENS, tokens)
        .key(TYPES, Array::from_iter((0..31).map(|id| if id < 5 { 3 } else { 1 })))
        .without(MERGES);
    for (role, id) in [("padding", 0u32), ("unknown", 1), ("bos", 2), ("seperator", 3), ("mask", 4)] {
        model = model.key(&format!("tokenizer.ggml.{role}_token_id"), id);
    }
    let sizes = ["context_length", "embedding_length", "feed_forward_length"].map(|key| (key, 32u32));
    for (key, size) in sizes.into_iter().chain([("block_count", 1), ("attention.head_count", 2)]) {
        model = model.key(&format!("bert.{key}"), size);
    }

    let config = json!({"architectures": ["BertForSequenceClassification"], "hidden_size": 32});
    let mut checkpoint = Checkpoint { config, tensors: BTreeMap::new() };
    let layers: [(&str, &str, &[u64]); 14] = [
        ("bert.embeddings.word_embeddings", "token_embd", &[31, 32]),
        ("bert.embeddings.token_type_embeddings", "token_types", &[2, 32]),
        ("bert.embeddings.position_embeddings", "position_embd", &[32, 32]),
        ("bert.embeddings.LayerNorm", "token_embd_norm", &[32]),
        ("bert.encoder.layer.0.attention.self.query", "blk.0.attn_q", &[32, 32]),
        ("bert.encoder.layer.0.attention.self.key", "blk.0.attn_k", &[32, 32]),
        ("bert.encoder.layer.0.attention.self.value", "blk.0.attn_v", &[32, 32]),
        ("bert.encoder.layer.0.attention.output.dense", "blk.0.attn_output", &[32, 32]),
        ("bert.encoder.layer.0.attention.output.LayerNorm", "blk.0.attn_output_norm", &[32]),
        ("bert.encoder.layer.0.intermediate.dense", "blk.0.ffn_up", &[32, 32]),
        ("bert.encoder.layer.0.output.dense", "blk.0.ffn_down", &[32, 32]),
        ("bert.encoder.layer.0.output.LayerNorm", "blk.0.layer_output_norm", &[32]),
        ("classifier", "cls.output", &[1, 32]),
        ("bert.pooler.dense", "cls", &[32, 32]),
    ];
    for (old, new, shape) in layers {
        let parts = [("weight", shape), ("bias", &shape[..1])];
        for (part, shape) in &parts[..if old.ends_with("_embeddings") { 1 } else { 2 }] {
            let name = format!("{old}.{part}");
            checkpoint = checkpoint.with(&name, shape);
            let dims: Vec<u64> = shape.iter().rev().copied().collect();
            let bytes = encoded(TensorType::F32, &checkpoint.tensors[&name].1);
            model = model.push(&format!("{new}.{part}"), &dims, TensorType::F32, bytes);
        }
    }
    (checkpoint, model)
}

#[test]
fn a_rerankers_pooler_is_restored() {
    let (mut original, sound) = cross_encoder();
    assert_eq!(super::compared(&original.case(&sound)), Some((25, 25)));
    let converted = sound.clone().without("cls.weight").without("cls.bias");
    Case::of(&converted).declines("missing-pooler", "--source");
    original.case(&converted).pinned().repairs("missing-pooler", "type 0", &sound);

    original.tensors.retain(|name, _| !name.contains("pooler"));
    assert!(original.case(&converted).faults().is_empty());
}

#[test]
fn embedders_and_rerankers_are_kinds_of_their_own() {
    let kind = |model: &Gguf| {
        let overview = Case::of(model).open().overview();
        (overview.kind, overview.pooling)
    };
    let reranker = cross_encoder().1;
    let head = ["cls.weight", "cls.bias", "cls.output.weight", "cls.output.bias", "bert.classifier.output_labels"];
    let encoder = head.into_iter().fold(reranker.clone(), Gguf::without);
    assert_eq!(kind(&reranker), (Kind::Reranker, None));
    assert_eq!(kind(&encoder), (Kind::Embedder, None));
    assert_eq!(kind(&Gguf::sound().key(POOLING, 3u32)), (Kind::Embedder, Some(Pooling::LastToken)));
    assert_eq!(kind(&Gguf::sound().key(POOLING, 4u32)), (Kind::Reranker, Some(Pooling::Rank)));
    assert_eq!(kind(&Gguf::sound().key(POOLING, 0u32)), (Kind::LanguageModel, None));
    assert_eq!(Case::of(&encoder).finds("missing-pooling", "a vector for each token").severity, Severity::Note);
}
