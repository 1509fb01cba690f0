//! The shipped profiles, and the meaning of each statement.
#![allow(clippy::unwrap_used)]

use ggufix_format::{Array, Key, TensorType};
use ggufix_profile::{Architecture, Facts, Fault, Judgement, Profile, Stage};

#[test]
fn every_shipped_section_can_be_read() {
    assert_eq!(Vec::from_iter(Profile::all().map(Profile::runtime)), ["llama.cpp", "llama.cpp@9222"]);
    for profile in Profile::all() {
        assert!(profile.architectures().len() > 100);
        for name in profile.architectures() {
            profile.try_architecture(name).unwrap().unwrap();
            // The rules take the newest profile's word for what is wrong with a file.
            assert!(Profile::newest().architecture(name).is_some(), "{name}");
        }
    }
}

#[test]
fn the_builds_differ_in_what_they_know() {
    let (newest, old) = (Profile::newest(), Profile::named("llama.cpp@9222").unwrap());
    assert!(
        newest.knows_type(TensorType::Q2_0) && !old.knows_type(TensorType::Q2_0) && old.knows_type(TensorType::Q4_K)
    );
    assert!(newest.architecture("dflash").is_some() && old.architecture("dflash").is_none());
    assert!(old.pre_tokenizers().contains(&"llama-bpe") && old.tokenizer_models().contains(&"gpt2"));
    assert!(newest.architecture("common").is_none());
}

const TOY: &str = "format: 1
architectures: toy
types: F32 F16 Q8_0
vector: F32
let width = .width

[common]
blocks .block_count
key .block_count; as u32; required
key .width; as u32; required
tensor old; shape 1

[toy like common]
key .heads; as u32; array of i32; length .block_count
require width % .heads == 0; to compute; says no
doubt width > 100
tensor blk.N.norm; shape width; as vector; unused if i == 1
tensor blk.N.up.weight; shape width x 2 * width; optional; needed if i == 0; as F32 !F16; scales 1
no tensor old
";

fn judge(keys: &[Key], tensors: &[(&str, &[u64], TensorType)]) -> Judgement {
    let profile = Profile::parse(TOY).unwrap();
    let toy = profile.architecture("toy").unwrap();
    let mut facts = toy.facts(&[keys, &[Key::new("toy.block_count", 2u32), Key::new("toy.width", 8u32)]].concat());
    let sound: [(&str, &[u64], _); 3] = [
        ("blk.0.norm", &[8], TensorType::F32),
        ("blk.1.norm", &[8, 1], TensorType::F16),
        ("blk.0.up.weight", &[8, 16], TensorType::F32),
    ];
    tensors.iter().chain(&sound).for_each(|(name, dims, ty)| facts.add_tensor(name, dims, *ty));
    toy.judge(&facts)
}

#[test]
fn statements_about_keys() {
    assert_eq!(judge(&[], &[]), Judgement::default());
    let heads = |items: &[i32]| judge(&[Key::new("toy.heads", Array::from_iter(items.to_vec()))], &[]).faults;
    assert_eq!(heads(&[2, 4]), []);
    assert_eq!(heads(&[2]), [Fault::KeyLength { key: "toy.heads".into(), expected: 2 }]);
    assert!(matches!(&heads(&[2, 3])[..], [Fault::Values { stage: Stage::Compute, keys, .. }] if keys.len() == 2));
    assert!(matches!(judge(&[Key::new("toy.heads", 2i32)], &[]).faults[..], [Fault::KeyType { .. }]));
    assert_eq!(judge(&[Key::new("toy.width", 200u32)], &[]).doubts, ["models where width > 100"]);
}

#[test]
fn statements_about_tensors() {
    let with = |name, dims, ty| judge(&[], &[(name, dims, ty)]);
    assert_eq!(with("blk.0.up.scale", &[1], TensorType::F32), Judgement::default());
    for name in ["blk.1.up.scale", "blk.2.norm", "old"] {
        assert_eq!(with(name, &[1], TensorType::F32).faults, [Fault::Unread { tensor: name.into() }]);
    }
    assert_eq!(
        with("blk.0.norm", &[8], TensorType::F16).faults,
        [Fault::Type { tensor: "blk.0.norm".into(), wanted: TensorType::F32 }]
    );
    assert_eq!(with("blk.1.up.weight", &[8, 16], TensorType::BF16).doubts, ["blk.N.up.weight in BF16"]);
    assert!(
        matches!(&with("blk.0.norm", &[9], TensorType::F32).faults[..], [Fault::Shape { expected, .. }] if expected == &[8])
    );
}

#[test]
fn a_malformed_profile_is_an_error() {
    for text in ["", "format: 2", "format: 1\nlet a = b", "format: 1\n[a like b]", "format: 1\n[a"] {
        assert!(Profile::parse(text).is_err(), "{text}");
    }
    let text = TOY.replace("; unused", "; odd");
    assert!(Profile::parse(&text).unwrap().try_architecture("toy").unwrap().is_err());
}

const HYBRID: &str = "format: 1
architectures: toy
let trunk = .block_count - .extra

[toy]
blocks .block_count
ignores skipped shapes
draft .extra && !has(blk.N.norm)@0; from trunk; without last_norm
key .block_count; as u32; required
key .extra; as u32
key .heads; as u32; array of i32 u32; length .block_count
tensor embedding; shape 8
tensor last_norm; shape 8
tensor blk.N.norm; shape 8; skipped if i >= trunk
tensor blk.N.keys; shape 8 x 4 * .heads; if .heads; skipped if i >= trunk
tensor blk.N.state; shape 8; if !.heads
";

fn facts_of(architecture: &Architecture, keys: &[Key], tensors: &[(&str, &[u64])]) -> Facts {
    let mut facts = architecture.facts(keys);
    for (name, dims) in tensors {
        facts.add_tensor(name, dims, TensorType::F32);
    }
    facts
}

#[test]
fn a_draft_has_only_the_last_blocks() {
    let profile = Profile::parse(HYBRID).unwrap();
    let toy = profile.architecture("toy").unwrap();
    let keys = [Key::new("toy.block_count", 3u32), Key::new("toy.extra", 1u32), Key::new("toy.heads", 1u32)];
    let judge = |tensors: &[(&str, &[u64])]| toy.judge(&facts_of(toy, &keys, tensors));

    let sound = judge(&[("embedding", &[8]), ("blk.2.norm", &[8]), ("blk.2.keys", &[8, 4])]);
    assert!(sound.is_draft && sound.faults.is_empty() && sound.doubts.is_empty());
    // A whole model skips its last block, but a draft computes with it.
    let faults = judge(&[("blk.2.norm", &[9])]).faults;
    assert!(matches!(faults[..], [Fault::MissingTensor { .. }, Fault::Shape { .. }, Fault::MissingTensor { .. }]));
}

#[test]
fn a_key_with_an_item_for_each_block_is_derived_from_the_tensors() {
    let profile = Profile::parse(HYBRID).unwrap();
    let toy = profile.architecture("toy").unwrap();
    let keys = [Key::new("toy.block_count", 3u32), Key::new("toy.heads", Array::from_iter([0u32, 0, 5]))];
    let derive = |last: &[u64]| {
        let tensors = [("blk.0.state", &[8][..]), ("blk.1.keys", &[8, 12]), ("blk.2.keys", last)];
        toy.items_that_fit(&facts_of(toy, &keys, &tensors), "toy.heads")
    };
    assert_eq!(derive(&[8, 4]), Some(Array::from_iter([0u32, 3, 1])));
    assert_eq!(derive(&[8, 5]), None);
}

/// The blocks in which the newest build misses `stem` in a model that has only these `u32` keys.
fn blocks_that_need(architecture: &str, sizes: &[(&str, u32)], stem: &str) -> Vec<u64> {
    let keys: Vec<Key> = sizes.iter().map(|(name, size)| Key::new(format!("{architecture}.{name}"), *size)).collect();
    let architecture = Profile::newest().architecture(architecture).unwrap();
    let faults = architecture.judge(&architecture.facts(&keys)).faults;
    let block = |fault| match fault {
        Fault::MissingTensor { tensor, block, .. } if tensor.ends_with(stem) => block,
        _ => None,
    };
    faults.into_iter().filter_map(block).collect()
}

#[test]
fn with_a_context_of_a_million_tokens_glms_blocks_share_their_indexers() {
    let with_context = |length| {
        blocks_that_need("glm-dsa", &[("block_count", 8), ("context_length", length)], "indexer.attn_k.weight")
    };
    assert_eq!(with_context(1 << 20), [0, 1, 2, 6]);
    assert_eq!(with_context((1 << 20) - 1), Vec::from_iter(0..8));
    let with_an_mtp_block = [("block_count", 3), ("nextn_predict_layers", 1)];
    assert_eq!(blocks_that_need("glm-dsa", &with_an_mtp_block, "indexer.attn_k.weight"), [0, 1]);
}
