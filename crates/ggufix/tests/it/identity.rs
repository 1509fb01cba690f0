//! Whether a source is the model at hand, and what is compared with it.

use ggufix_testkit::{Case, Gguf, MERGES, TOKENS, assert_same};
use serde_json::{Value as Json, json};

const BASE: &str = "llama.rope.freq_base";

fn model() -> Gguf {
    Gguf::sound().key(BASE, 500_000f32)
}

/// The `config.json` of [`model`], with these fields added or changed.
fn config(changes: Json) -> Json {
    let mut config = json!({ "model_type": "llama", "hidden_size": 32, "num_hidden_layers": 1, "rope_theta": 5e5 });
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    config
}

fn against(model: &Gguf, config: Json) -> Case {
    Case::of(model).source(&[("config.json", config.to_string())])
}

fn skips(case: &Case, reason: &str) -> bool {
    case.check().not_checked.iter().any(|line| line.contains(reason))
}

#[test]
fn nothing_is_taken_from_a_model_of_other_sizes() {
    against(&model(), config(json!({ "hidden_size": 64 }))).pin("foreign-source");
    for (field, said) in [
        ("hidden_size", "width of the model"),
        ("intermediate_size", "feed-forward"),
        ("num_key_value_heads", "KV heads"),
        ("vocab_size", "vocabulary"),
    ] {
        let case = against(&model(), config(json!({ field: 4096, "head_dim": 8, "rope_theta": 1e4 })));
        case.declines("foreign-source", said);
        assert!(skips(&case, "another model"));
    }
    let wider = model().key("llama.embedding_length", 64u32).without("token_embd.weight").without("output.weight");
    let case =
        Case::of(&model().without(MERGES)).source(&[("a.gguf", wider.without("blk.0.attn_norm.weight").bytes())]);
    assert_eq!(case.faults(), ["foreign-source", "missing-merges"]);
    assert!(case.fixed(true).is_none());
}

#[test]
fn no_setting_is_taken_from_a_source_with_other_tokens() {
    let other = model().key(BASE, 1e4f32).edit_items(TOKENS, |tokens| tokens.reverse());
    let case = Case::of(&model()).source(&[("a.gguf", other.bytes())]);
    case.declines("foreign-tokenizer", "tokens differ");
    assert!(skips(&case, "other tokens"));
}

#[test]
fn the_source_is_recognized_however_its_config_is_written() {
    let plain = || config(json!({}));
    for config in [
        config(json!({ "hidden_size": 32.0, "num_hidden_layers": 1.0 })),
        config(json!({ "hidden_size": "32", "rope_theta": "5e5" })),
        config(json!({ "model_type": "mistral", "vocab_size": 320 })),
        config(json!({ "intermediate_size": 4096, "block_auto_adjust_ff_dim": true })),
        json!({ "model_type": "llava", "hidden_size": 1024, "text_config": plain() }),
        json!({ "text_config": null, "llm_config": plain(), "vision_config": { "hidden_size": 64 } }),
        json!({ "thinker_config": { "text_config": plain() } }),
    ] {
        against(&model().key(BASE, 1e4f32), config).repairs("differs-from-source", BASE, &model());
    }
}

#[test]
fn the_source_is_recognized_in_spite_of_a_wrong_key() {
    let broken = model().key(BASE, 1e4f32).key("llama.embedding_length", 64u32);
    assert_same(&against(&broken, config(json!({}))).fixed(false).unwrap(), &model());
}

#[test]
fn a_comparison_that_is_not_made_is_listed() {
    for (config, reason) in [
        (json!({ "rope_theta": 1e4 }), "does not state the width"),
        (config(json!({ "model_type": "qwen2", "rope_theta": 1e4 })), "qwen2 in the source"),
        (config(json!({ "hidden_size": 64, "talker_config": { "hidden_size": 32 } })), "one part"),
    ] {
        let case = against(&model(), config);
        assert!(case.check().is_sound() && skips(&case, reason), "{:#?}", case.check());
    }
    assert!(skips(&Case::of(&model()).source(&[("merges.txt", "h e")]), "no config.json"));
    assert!(!skips(&against(&model(), config(json!({}))), "settings"));
}
