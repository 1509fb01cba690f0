use ggufix::format::{Array, Strings, TensorType};
use ggufix::{Runtime, Severity, Verdict};
use ggufix_testkit::{Case, Gguf};

use crate::tokenizer::{CHATML, TEMPLATE};

fn llama() -> Gguf {
    Gguf::sound_as("llama", TensorType::Q8_0)
}

fn case(model: &Gguf) -> Case {
    Case::of(model).runtimes(&[Runtime::TRANSFORMERS])
}

fn verdict(model: &Gguf) -> Verdict {
    case(model).check().verdicts[0].1
}

#[test]
fn a_sound_model_runs_also_with_what_only_llama_cpp_minds() {
    assert_eq!(case(&llama()).check().findings.len(), 0);
    assert_eq!(verdict(&llama()), Verdict::Runs);
    assert_eq!(verdict(&llama().key("llama.block_count", 2i64)), Verdict::Runs);
    assert_eq!(verdict(&llama().key(TEMPLATE, format!("{{% raw %}}a{{% endraw %}}{CHATML}"))), Verdict::Runs);
}

#[test]
fn an_architecture_is_refused_or_unmeasured() {
    let gemma = Gguf::sound_as("gemma", TensorType::Q8_0);
    case(&gemma).pinned().declines("transformers-architecture", "architecture gemma is not supported yet");
    case(&llama().without("general.architecture")).finds("transformers-architecture", "does not name");
    assert_eq!(verdict(&llama().key("general.architecture", "gemma4")), Verdict::Unknown);
}

#[test]
fn a_type_without_a_decoder_is_refused() {
    let dims = llama().header.tensors.iter().find(|it| it.name == "blk.0.ffn_up.weight").unwrap().dims.clone();
    let model = llama().tensor("blk.0.ffn_up.weight", &dims, TensorType::I8);
    case(&model).pinned().declines("transformers-type", "cannot decode I8");
}

#[test]
fn a_key_that_is_not_read_changes_the_model() {
    let scaled = llama().key("llama.rope.scaling.type", "yarn").key("llama.rope.scaling.factor", 4f32);
    let finding = case(&scaled).pinned().finds("transformers-key", "rope.scaling.factor is 4");
    assert_eq!(finding.severity, Severity::Warning);
    assert_eq!(verdict(&llama().key("llama.rope.scaling.type", "none")), Verdict::Runs);
    assert_eq!(verdict(&llama().key("llama.never_measured", 3u32)), Verdict::Unknown);
    // transformers gives every Qwen 3 heads of 128.
    assert!(case(&Gguf::sound_as("qwen3", TensorType::Q8_0)).faults().contains(&"transformers-key"));
    assert_eq!(verdict(&llama().key("llama.block_count", "2")), Verdict::Fails);
}

#[test]
fn tensors_are_held_to_the_model_that_transformers_builds() {
    case(&llama().without("blk.1.attn_k.weight")).pinned().declines("transformers-tensor", "blk.N.attn_k.weight");
    case(&llama().without("llama.feed_forward_length")).finds("transformers-tensor", "11008");
    let with_factors = llama().tensor("rope_freqs.weight", &[8], TensorType::F32);
    case(&with_factors).finds("transformers-tensor", "computes without rope_freqs.weight");
    assert_eq!(verdict(&with_factors), Verdict::Misbehaves);
}

#[test]
fn a_repair_for_llama_cpp_hides_nothing_from_transformers() {
    let case = Case::of(&llama().without("llama.block_count")).runtimes(&[Runtime::LLAMA_CPP, Runtime::TRANSFORMERS]);
    assert_eq!(case.check().verdicts[1].1, Verdict::Fails);
}

#[test]
fn the_tokenizer_must_be_one_that_it_builds() {
    case(&llama().key("tokenizer.ggml.model", "rwkv")).pinned().declines("transformers-tokenizer", "the kind rwkv");
    case(&llama().key("tokenizer.ggml.eos_token_id", 9000u32)).finds("transformers-tokenizer", "9,000");
    let merges = Array::from(Strings::from_iter(["no such"]));
    case(&llama().key("tokenizer.ggml.merges", merges)).finds("transformers-tokenizer", "no such");
    assert_eq!(verdict(&llama().key("tokenizer.ggml.pre", "smollm")), Verdict::Misbehaves);
    assert_eq!(verdict(&llama().key("tokenizer.ggml.pre", "qwen2")), Verdict::Runs);
}

#[test]
fn the_template_must_run_in_jinja2() {
    case(&llama().key(TEMPLATE, "{% if a %}")).pinned().declines("transformers-template", "endif");
}

#[test]
fn shards_are_not_read() {
    let case = Case::of_files(&llama().set("model", 8)).runtimes(&[Runtime::TRANSFORMERS]);
    case.finds("unread-shards", "only one");
}
