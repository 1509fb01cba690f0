use ggufix::format::TensorType;
use ggufix::{Kind, Model, Severity, Verdict};
use ggufix_testkit::{Case, Gguf};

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

fn projector(width: u64) -> Gguf {
    let mut model = Gguf::default().key("general.architecture", "clip").key("clip.has_vision_encoder", true);
    for key in
        "embedding_length attention.head_count feed_forward_length block_count projection_dim image_size patch_size"
            .split(' ')
    {
        model = model.key(&format!("clip.vision.{key}"), 8u32);
    }
    let model = model.key("clip.vision.attention.layer_norm_epsilon", 1e-6f32).key("clip.projector_type", "mlp");
    model.key("clip.has_llava_projector", true).tensor("mm.0.weight", &[8, 8], F32).tensor(
        "mm.2.weight",
        &[8, width],
        F32,
    )
}

fn control_vector(width: u64) -> Gguf {
    Gguf::default().key("general.architecture", "controlvector").tensor("direction.1", &[width], F32)
}

fn imatrix(width: u64) -> Gguf {
    let sums = Gguf::default().key("general.type", "imatrix").tensor("blk.0.attn_q.weight.in_sum2", &[width, 1], F32);
    sums.tensor("blk.0.attn_q.weight.counts", &[1, 1], F32)
}

fn beside_its_model(file: &Gguf) -> Case {
    let mut case = Case::of_files(&[("file.gguf", file.bytes()), ("base.gguf", Gguf::sound().bytes())]);
    case.options.check.base = Some(Model::open(case.folder.path().join("base.gguf")).unwrap());
    case
}

#[test]
fn each_kind_is_judged_as_what_it_is() {
    let mut vocabulary = Gguf::sound();
    (vocabulary.header.tensors, vocabulary.data) = Default::default();
    for (file, kind, flag, verdict) in [
        (adapter(), Kind::Adapter, "--lora", Verdict::Runs),
        (projector(32), Kind::Projector, "--mmproj", Verdict::Unknown),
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
fn a_projector_needs_its_keys() {
    Case::of(&projector(32).without("clip.projector_type")).pinned().repairs(
        "projector-keys",
        "projector_type",
        &projector(32),
    );
    Case::of(&projector(32).without("clip.vision.patch_size")).declines("projector-keys", "patch_size");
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
    for file in [adapter(), projector(32), control_vector(32), imatrix(32)] {
        assert_eq!(beside_its_model(&file).finds("base-model-fit", " fits ").severity, Severity::Note);
    }
    let later_layer = adapter().tensor("blk.9.attn_q.weight.lora_a", &[32, 4], F32);
    for (file, text) in [
        (adapter().key("general.architecture", "qwen2"), "qwen2"),
        (adapter().tensor(A, &[64, 4], F32), "[64, 32] for the adapter and [32, 32] in the model"),
        (later_layer.tensor("blk.9.attn_q.weight.lora_b", &[4, 32], F32), "has no blk.9.attn_q.weight"),
        (projector(48), "(n_embd = 32) and mmproj (n_embd = 48)"),
        (projector(32).tensor("v.deepstack.3.fc1.weight", &[8, 8], F32), "embeddings of 64"),
        (control_vector(48), "48 values"),
        (imatrix(48), "needs 32 sums and has 48"),
    ] {
        beside_its_model(&file).declines("base-model-fit", text);
    }
    beside_its_model(&projector(48).key("clip.projector_type", "new")).pinned().finds("base-model-fit", "not checked");
}
