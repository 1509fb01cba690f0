use ggufix::format::{Array, TensorType, ValueType};
use ggufix::{Kind, Model, Severity, Verdict};
use ggufix_testkit::{Case, Gguf};

use crate::projector::pixtral;

const F32: TensorType = TensorType::F32;
const A: &str = "blk.0.attn_q.weight.lora_a";
const B: &str = "blk.0.attn_q.weight.lora_b";

fn adapter() -> Gguf {
    let keys = Gguf::default().key("general.architecture", "llama").key("general.type", "adapter");
    let keys = keys.key("adapter.type", "lora").key("adapter.lora.alpha", 16f32);
    let embedding =
        keys.tensor("token_embd.weight.lora_a", &[4, 263], F32).tensor("token_embd.weight.lora_b", &[4, 32], F32);
    embedding.tensor(A, &[32, 4], F32).tensor(B, &[4, 32], F32).tensor("blk.0.attn_norm.weight", &[32], F32)
}

fn control_vector(width: u64) -> Gguf {
    Gguf::default().key("general.architecture", "controlvector").tensor("direction.1", &[width], F32)
}

fn imatrix(width: u64) -> Gguf {
    let sums = Gguf::default().key("general.type", "imatrix").tensor("blk.0.attn_q.weight.in_sum2", &[width, 1], F32);
    sums.tensor("blk.0.attn_q.weight.counts", &[1, 1], F32)
}

fn beside_its_model(file: &Gguf) -> Case {
    beside(file, &Gguf::sound())
}

pub fn beside(file: &Gguf, base: &Gguf) -> Case {
    let mut case = Case::of_files(&[("file.gguf", file.bytes()), ("base.gguf", base.bytes())]);
    case.options.check.base = Some(Model::open(case.folder.path().join("base.gguf")).unwrap());
    case
}

#[test]
fn each_kind_is_judged_as_what_it_is() {
    let mut vocabulary = Gguf::sound();
    (vocabulary.header.tensors, vocabulary.data) = Default::default();
    for (file, kind, flag, verdict) in [
        (adapter(), Kind::Adapter, "--lora", Verdict::Runs),
        (pixtral(32), Kind::Projector, "--mmproj", Verdict::Runs),
        (control_vector(32), Kind::ControlVector, "--control-vector", Verdict::Runs),
        (imatrix(32), Kind::Imatrix, "--imatrix", Verdict::Runs),
        (vocabulary, Kind::Vocabulary, "llama-tokenize", Verdict::Runs),
    ] {
        let case = Case::of(&file);
        assert_eq!(case.finds("file-role", flag).severity, Severity::Note);
        assert_eq!((case.open().kind(), case.check().verdicts[0].1), (kind, verdict));
        assert_eq!(case.fixed(true), Some(file));
    }
    Case::of(&adapter()).pin("file-role");
}

#[test]
fn an_adapter_gets_its_keys() {
    for key in ["general.type", "adapter.type"] {
        Case::of(&adapter().without(key)).repairs("adapter-keys", key, &adapter());
    }
    Case::of(&adapter().key("adapter.lora.alpha", 16u32)).pinned().repairs("adapter-keys", "not f32", &adapter());
    let nameless = adapter().without("general.architecture");
    Case::of(&nameless).declines("adapter-keys", "architecture");
    beside_its_model(&nameless).repairs("adapter-keys", "architecture", &adapter());
}

#[test]
fn only_rope_factors_leave_an_adapter_unasked() {
    Case::of(&adapter().tensor("rope_freqs.weight", &[16], F32)).pinned().repairs(
        "stray-adapter-tensor",
        "rope_freqs",
        &adapter(),
    );
    Case::of(&adapter().tensor("output.weight", &[32, 8], F32)).guesses("stray-adapter-tensor", "output", &adapter());
}

#[test]
fn broken_pairs_are_declined() {
    Case::of(&adapter().without(B)).pinned().declines("adapter-pairs", "lacks its .lora_b");
    Case::of(&adapter().tensor(A, &[4, 32], F32)).declines("adapter-pairs", "not transposed");
    Case::of(&imatrix(32).without("blk.0.attn_q.weight.counts"))
        .pinned()
        .declines("imatrix-entries", "blk.0.attn_q.weight");
}

#[test]
fn an_adapter_without_pairs_changes_nothing() {
    let mut empty = adapter();
    empty.header.tensors.clear();
    empty.data.clear();
    let case = Case::of(&empty);
    case.pinned().declines("empty-adapter", "no LoRA tensors");
    assert_eq!(case.check().verdicts[0].1, Verdict::Misbehaves);
    Case::of(&empty.tensor("blk.0.attn_norm.weight", &[32], F32)).declines("empty-adapter", "it has 1 tensor,");
}

#[test]
fn an_adapter_must_leave_a_tied_embedding_alone() {
    let tied = Gguf::sound().without("output.weight");
    beside(&adapter(), &tied).declines("base-model-fit", "also uses as its output");
    let without_embedding = adapter().without("token_embd.weight.lora_a").without("token_embd.weight.lora_b");
    beside(&without_embedding, &tied).finds("base-model-fit", " fits ");
}

/// What `base-model-fit` says of a draft, whatever else the made-up file lacks.
fn fit_of_draft(draft: &Gguf, target: &Gguf) -> String {
    let findings = beside(draft, target).check().findings;
    findings.iter().find(|finding| finding.rule == "base-model-fit").unwrap().to_string()
}

#[test]
fn a_draft_reads_states_that_its_target_has() {
    let eagle = |layers: [i32; 3], width: u32| {
        let layers = Array::new(ValueType::I32, layers.map(Into::into)).unwrap();
        let keys = Gguf::default().key("general.architecture", "eagle3").key("eagle3.target_layers", layers);
        keys.key("eagle3.target_hidden_size", width)
    };
    let target = Gguf::sound();
    assert!(fit_of_draft(&eagle([0, 0, 1], 32), &target).contains(" fits "));
    assert!(fit_of_draft(&eagle([0, 1, 2], 32), &target).contains("it reads layer 2, and the model has 1 layer"));
    assert!(fit_of_draft(&eagle([0, 0, 1], 64), &target).contains("states of 64 values, and the model's have 32"));

    let mtp = |width: u32| {
        let keys = Gguf::default().key("general.architecture", "qwen35").key("qwen35.embedding_length", width);
        let keys = keys.key("qwen35.block_count", 2u32).key("qwen35.nextn_predict_layers", 1u32);
        keys.tensor("blk.1.nextn.eh_proj.weight", &[64, 32], F32)
    };
    assert_eq!(Case::of(&mtp(32)).open().kind(), Kind::Draft);
    assert!(fit_of_draft(&mtp(32), &target).contains(" fits "));
    assert!(fit_of_draft(&mtp(64), &target).contains("MTP input row width must match"));
}

#[test]
fn an_ordinary_model_drafts_only_with_the_same_vocabulary() {
    let target = Gguf::sound();
    assert!(fit_of_draft(&target, &target).contains("the two have the same tokens"));
    let renamed = Gguf::sound().edit_items("tokenizer.ggml.tokens", |tokens| tokens[40] = "other".into());
    assert!(fit_of_draft(&renamed, &target).contains("token 40 is \"other\" in the draft"));
    let with_bos = Gguf::sound().key("tokenizer.ggml.add_bos_token", true);
    let without_bos = Gguf::sound().key("tokenizer.ggml.add_bos_token", false);
    assert!(fit_of_draft(&with_bos, &without_bos).contains("do not add the same token before a text"));
}

#[test]
fn a_control_vector_needs_f32_directions() {
    let with = |name, ty: TensorType| {
        control_vector(32).tensor_of(name, &[32], ty, vec![0; ty.size_of(&[32]).unwrap() as usize])
    };
    Case::of(&with("direction.2", TensorType::F16)).pinned().repairs(
        "control-vector",
        "not F32",
        &with("direction.2", F32),
    );
    Case::of(&with("direction.0", F32)).declines("control-vector", "direction.0");
}

#[test]
fn a_file_fits_its_model_and_no_other() {
    for file in [adapter(), pixtral(32), control_vector(32), imatrix(32)] {
        assert_eq!(beside_its_model(&file).finds("base-model-fit", " fits ").severity, Severity::Note);
    }
    let later_layer = adapter().tensor("blk.9.attn_q.weight.lora_a", &[32, 4], F32);
    for (file, text) in [
        (adapter().key("general.architecture", "qwen2"), "qwen2"),
        (adapter().tensor(A, &[64, 4], F32), "[64, 32] for the adapter and [32, 32] in the model"),
        (later_layer.tensor("blk.9.attn_q.weight.lora_b", &[4, 32], F32), "has no blk.9.attn_q.weight"),
        (pixtral(48), "(n_embd = 32) and mmproj (n_embd = 48)"),
        (control_vector(48), "48 values"),
        (imatrix(48), "needs 32 sums and has 48"),
    ] {
        beside_its_model(&file).declines("base-model-fit", text);
    }
    beside_its_model(&pixtral(48)).pin("base-model-fit");
    let unknown = pixtral(48).key("clip.projector_type", "future");
    let findings = beside_its_model(&unknown).check().findings;
    assert!(findings.iter().any(|finding| finding.rule == "base-model-fit" && finding.message.contains("not checked")));
}
