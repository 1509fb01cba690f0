//! Conditions that only published models meet: telling names, forks' types, rotated weights and split-off drafts.

use ggufix::format::{Array, Strings, TensorType};
use ggufix::{Runtime, Severity, Verdict};
use ggufix_testkit::{Case, Gguf, TOKENS, build_9222, noise};

use crate::ollama::{lfm2, qwen35, respelled};

const NAME: &str = "general.name";
const DOWN: &str = "blk.0.ffn_down.weight";
const F32: TensorType = TensorType::F32;

fn verdicts(model: &Gguf) -> Vec<Verdict> {
    let report = Case::of(model).runtimes(&[Runtime::LLAMA_CPP, build_9222()]).check();
    report.verdicts.into_iter().map(|(_, verdict)| verdict).collect()
}

#[test]
fn a_name_with_phi_3_asks_for_its_tokens() {
    let named = |name: &str| Gguf::sound().key(NAME, name);
    let distilled = Case::of(&named("Distilled-from-Phi-3"));
    distilled.pinned().guesses("misleading-name", "unordered_map::at", &named("Distilled-from-Phi 3"));
    Case::of(&named("PHI3 and phi-3.5")).guesses("misleading-name", "<unk>", &named("PHI 3 and phi 3.5"));
    assert_eq!(verdicts(&named("Phi-4 and Phi 3")), [Verdict::Runs; 2]);

    let with_the_tokens = named("Phi-3").edit_items(TOKENS, |tokens| {
        for (token, text) in tokens.iter_mut().zip(["</s>", "<unk>", "<s>", "<|endoftext|>"]) {
            *token = text.into();
        }
    });
    assert!(!Case::of(&with_the_tokens).faults().contains(&"misleading-name"));
}

fn folded() -> Gguf {
    Gguf::sound()
        .key("prism.hadamard.version", 1u32)
        .key("prism.hadamard.block_size", 16u32)
        .key("prism.hadamard.transform", "normalized-sylvester-walsh-hadamard")
        .key("prism.hadamard.axis", "input-last-dimension")
        .key("prism.hadamard.sign_mode", "explicit")
        .key("prism.hadamard.sign_widths", Array::from_iter([32]))
        .key("prism.hadamard.sign_values", Array::from_iter([1, -1].repeat(16)))
        .key("prism.hadamard.weight_names", Strings::from_iter([DOWN]))
}

#[test]
fn folded_weights_need_a_build_that_reads_their_keys() {
    assert_eq!(verdicts(&folded()), [Verdict::Runs, Verdict::Misbehaves]);
    let old = Case::of(&folded()).runtimes(&[build_9222()]);
    assert_eq!(old.pinned().finds("folded-weights", "update llama.cpp").severity, Severity::Warning);
}

#[test]
fn the_keys_of_folded_weights_must_fit_the_tensors() {
    let names = |name: &str| Strings::from_iter([name]);
    let folded_embedding =
        folded().without("output.weight").key("prism.hadamard.inverse_weight_names", names("token_embd.weight"));
    let tied = folded_embedding.clone().key("prism.hadamard.tied_output", true).key("prism.hadamard.version", 2u32);
    assert_eq!(verdicts(&tied)[0], Verdict::Runs);
    for (model, fault) in [
        (folded().without("prism.hadamard.axis"), "axis is missing"),
        (folded().key("prism.hadamard.version", 2u32), "must be 2 with tied_output"),
        (folded().key("prism.hadamard.block_size", 24u32), "power of two"),
        (folded().key("prism.hadamard.block_size", 64u32), "multiples of 64"),
        (folded().key("prism.hadamard.sign_values", Array::from_iter([1; 31])), "31 items"),
        (folded().key("prism.hadamard.sign_values", Array::from_iter([2; 32])), "may only have 1 and -1"),
        (folded().key("prism.hadamard.weight_names", names("blk.0.attn_norm.weight")), "cannot unfold"),
        (folded().key("prism.hadamard.weight_names", names("blk.1.ffn_up.weight")), "which the file lacks"),
        (folded_embedding, "tied_output must be set"),
    ] {
        Case::of(&model).declines("folded-weights", fault);
    }
}

/// A model whose last matrix has rows of 1,024 weights, which no two meanings of an id store in the same room.
fn with_long_rows(ty: TensorType, data: Vec<u8>) -> Gguf {
    Gguf::sound()
        .key("llama.feed_forward_length", 1024u32)
        .tensor("blk.0.ffn_gate.weight", &[32, 1024], F32)
        .tensor("blk.0.ffn_up.weight", &[32, 1024], F32)
        .tensor_of(DOWN, &[1024, 32], ty, data)
}

#[test]
fn the_offsets_tell_whose_type_an_id_is() {
    let typed = |id, row_bytes: usize| Case::of(&with_long_rows(TensorType(id), vec![1; 32 * row_bytes]));
    typed(142, 4 * 64 + 4).declines("unknown-type", "IQ2_TN of ik_llama.cpp");
    typed(143, 4 * 52 + 2).declines("unknown-type", "IQ1_TN of ik_llama.cpp");
    typed(143, 8 * 28).declines("unknown-type", "PTQ1_0 of PrismML");
    for id in [36, 133, 142] {
        let finding = typed(id, 1000).finds("unknown-type", "the offsets rule out");
        assert!(finding.message.contains("ggufix does not know"), "{id}");
    }

    let blocks = noise("fork", &[34 * 8 * 32], TensorType::I8);
    let halves = blocks.chunks(34).flat_map(|block| [&block[..18], &block[..2], &block[18..]].concat()).collect();
    let repaired = with_long_rows(TensorType::Q2_0, halves);
    Case::of(&with_long_rows(TensorType(142), blocks)).repairs("colliding-type", "PQ2_0", &repaired);
}

#[test]
fn a_count_for_each_block_is_derived_from_the_tensors_of_that_block() {
    const KV_HEADS: &str = "lfm2.attention.head_count_kv";
    for wrong in [[0u32, 0], [0, 1]] {
        let case = Case::of(&lfm2().key(KV_HEADS, Array::from_iter(wrong)));
        case.repairs("contradicted-key", KV_HEADS, &lfm2());
        assert_eq!(case.faults(), ["contradicted-key"]);
    }
}

#[test]
fn a_key_whose_tensors_are_absent_too_is_not_asked_for() {
    const CACHE: &str = "lfm2.shortconv.l_cache";
    let case = Case::of(&lfm2().without(CACHE).without("blk.1.shortconv.conv.weight"));
    case.declines("missing-key", "the file also lacks blk.1.shortconv.conv.weight");
    assert!(!case.finds("missing-key", CACHE).advice.unwrap().contains("--set"));
    Case::of(&lfm2().without(CACHE)).repairs("missing-key", CACHE, &lfm2());
}

#[test]
fn a_file_with_only_the_mtp_block_is_judged_as_a_draft() {
    let mut draft = respelled(qwen35(), "blk.1.", "blk.2.")
        .key("qwen35.block_count", 3u32)
        .key("qwen35.nextn_predict_layers", 1u32)
        .tensor("blk.2.nextn.eh_proj.weight", &[64, 32], F32)
        .tensor("blk.2.nextn.enorm.weight", &[32], F32)
        .tensor("blk.2.nextn.hnorm.weight", &[32], F32);
    for tensor in qwen35().header.tensors.iter().filter(|tensor| tensor.name.starts_with(b"blk.0.")) {
        draft = draft.without(&tensor.name.to_string());
    }
    assert_eq!(verdicts(&draft)[0], Verdict::Runs);
    Case::of(&draft.clone().without("blk.2.nextn.hnorm.weight")).declines("missing-tensor", "nextn.hnorm");
    Case::of(&draft.tensor("blk.2.nextn.hnorm.weight", &[33], F32)).declines("misshapen-tensor", "nextn.hnorm");
}
