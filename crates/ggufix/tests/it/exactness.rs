//! A repair is exact only if it has no rival and brings in no error.

use ggufix::format::TensorType;
use ggufix::{Finding, RepairKind, Verdict};
use ggufix_testkit::{Case, Gguf, TOKENS, as_written, assert_same};

fn sound(architecture: &str) -> Gguf {
    Gguf::sound_as(architecture, TensorType::F16)
}

fn kind(finding: &Finding) -> Option<RepairKind> {
    finding.repair.as_ref().map(|repair| repair.kind)
}

#[test]
fn the_sound_models_run() {
    for architecture in Gguf::ARCHITECTURES {
        let report = Case::of(&sound(architecture)).check();
        assert_eq!(report.verdicts[0].1, Verdict::Runs, "{architecture}: {report:#?}");
    }
}

#[test]
fn head_counts_that_only_vouch_for_each_other_are_guessed() {
    for (ending, value) in [("head_count", 2u32), ("head_count", 8), ("head_count_kv", 4), ("head_count_kv", 5)] {
        let case = Case::of(&sound("qwen2").key(&format!("qwen2.attention.{ending}"), value));
        assert_eq!(kind(&case.finds("contradicted-key", "would fit too")), Some(RepairKind::Guess));
        assert_eq!(case.fixed(false), None);
    }
}

#[test]
fn a_head_count_is_exact_where_the_size_of_a_head_is_known() {
    for architecture in ["llama", "qwen3", "gemma"] {
        for (ending, value) in [("head_count", 2u32), ("head_count", 8), ("head_count_kv", 4), ("head_count_kv", 1)] {
            let damaged = sound(architecture).key(&format!("{architecture}.attention.{ending}"), value);
            Case::of(&damaged).repairs("contradicted-key", ending, &sound(architecture));
        }
    }
}

#[test]
fn an_absent_key_outranks_a_stated_one() {
    let key = "qwen2.attention.head_count_kv";
    Case::of(&sound("qwen2").without(key)).repairs("contradicted-key", "is missing", &sound("qwen2"));
}

#[test]
fn two_keys_that_have_nothing_to_do_with_each_other_are_no_rivals() {
    let damaged = sound("qwen3").key("qwen3.feed_forward_length", 7u32).key("qwen3.attention.head_count_kv", 4u32);
    assert_same(&Case::of(&damaged).fixed(false).unwrap(), &sound("qwen3"));
}

/// Inkling 2 wants as many tokens as `vocab_size_unpadded` says, however many rows its embedding has.
#[test]
fn no_partial_repair_pads_a_vocabulary_that_must_stay_short() {
    let tokens = Gguf::sound().items(TOKENS).len();
    let model = sound("inkling2")
        .key("inkling2.vocab_size", 288u32)
        .key("inkling2.vocab_size_unpadded", tokens as u32)
        .key("inkling2.context_length", 128i32)
        .tensor("token_embd.weight", &[64, 288], TensorType::F16)
        .tensor("output.weight", &[64, 288], TensorType::F16);
    let case = Case::of(&model);
    let is_exact_padding =
        |finding: &Finding| finding.rule == "short-vocabulary" && kind(finding) == Some(RepairKind::Exact);
    assert!(!case.check().findings.iter().any(is_exact_padding));
    let partial = ggufix::fix(&case.open(), &case.options).unwrap().plan.unwrap();
    assert_eq!(as_written(&partial.preview().unwrap()).items(TOKENS).len(), tokens);
}

#[test]
fn a_repair_that_only_uncovers_an_error_stays_exact() {
    let without_tensor = sound("llama").without("blk.1.ffn_up.weight");
    for damaged in
        [without_tensor.clone().key("llama.block_count", 2i32), without_tensor.without("general.architecture")]
    {
        let case = Case::of(&damaged);
        let fix = ggufix::fix(&case.open(), &case.options).unwrap();
        assert_eq!(fix.repaired.iter().map(kind).collect::<Vec<_>>(), [Some(RepairKind::Exact)]);
        assert_eq!(fix.remaining.findings[0].rule, "missing-tensor");
    }
}
