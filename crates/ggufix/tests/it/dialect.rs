//! A fork's dialect, and the edits that compute keys and tensors.

use ggufix::format::{Array, TensorType};
use ggufix::{Edit, Model, Runtime, Severity};
use ggufix_testkit::{Case, Gguf, assert_same};

const F32: TensorType = TensorType::F32;

/// The fork's name of each key after `dflash-draft.dflash.`, and llama.cpp's after `dflash.`.
const KEYS: [(&str, &str); 5] = [
    ("block_size", "block_size"),
    ("mask_token_id", "mask_token_id"),
    ("target.block_count", "target_block_count"),
    ("dspark.markov_rank", "markov_rank"),
    ("dspark.confidence_dim", "confidence_dim"),
];

fn draft(is_translated: bool) -> Gguf {
    let pick = |fork: &str, llama: &str| if is_translated { llama.to_owned() } else { fork.to_owned() };
    let (architecture, nested) = (pick("dflash-draft", "dflash"), pick("dflash-draft.dflash", "dflash"));
    let mut draft = Gguf::default().key("general.architecture", architecture.as_str());
    let sizes = [("context_length", 128u32), ("embedding_length", 32), ("block_count", 1), ("feed_forward_length", 32)];
    for (name, size) in sizes.into_iter().chain([("attention.head_count", 1), ("attention.head_count_kv", 1)]) {
        draft = draft.key(&format!("{architecture}.{name}"), size);
    }
    draft =
        KEYS.iter().fold(draft, |draft, (fork, llama)| draft.key(&format!("{nested}.{}", pick(fork, llama)), 16u32));
    for name in ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"] {
        draft = draft.tensor(&format!("blk.0.{name}.weight"), &[32, 32], F32);
    }
    for name in ["blk.0.attn_norm", "blk.0.attn_q_norm", "blk.0.attn_k_norm", "blk.0.ffn_norm", "output_norm"] {
        draft = draft.tensor(&format!("{name}.weight"), &[32], F32);
    }
    draft
        .key(&format!("{architecture}.attention.layer_norm_rms_epsilon"), 1e-5f32)
        .key(&format!("{nested}.{}", pick("target_layer_ids", "target_layers")), Array::from_iter([0, 1]))
        .tensor_of(&pick("dflash.fc.weight", "fc.weight"), &[64, 32], F32, vec![1; 8192])
        .tensor_of(&pick("dflash.hidden_norm.weight", "enc.output_norm.weight"), &[32], F32, vec![2; 128])
}

fn with_tokenizer(mut model: Gguf) -> Gguf {
    let tokenizer = Gguf::sound().header.keys.into_iter().filter(|key| key.name.starts_with(b"tokenizer."));
    model.header.keys.extend(tokenizer);
    model
}

fn translated() -> Gguf {
    with_tokenizer(draft(true)).key("tokenizer.ggml.mask_token_id", 16u32)
}

#[test]
fn a_draft_is_translated_and_takes_its_tokenizer_from_the_first_shard_of_its_target() {
    let first_shard = Gguf::sound().shards(4).remove(0).bytes();
    let case = Case::of(&draft(false)).source(&[("target-00001-of-00003.gguf", first_shard)]);
    case.pin("missing-tokenizer");
    assert_eq!(case.faults(), ["foreign-dialect", "missing-tokenizer"]);
    assert_same(&case.fixed(false).unwrap(), &translated());
    assert!(Case::of(&draft(false)).fixed(true).is_none());
}

#[test]
fn a_translation_that_was_begun_by_hand_is_finished() {
    let relabelled = with_tokenizer(draft(false)).key("general.architecture", "dflash");
    Case::of(&relabelled).pinned().repairs("foreign-dialect", "key not found", &translated());
    let both = with_tokenizer(draft(false)).key("dflash.block_size", 16u32);
    Case::of(&both).runtimes(&[Runtime::OLLAMA]).repairs("foreign-dialect", "dflash-draft", &translated());
    let overlooked = Case::of(&with_tokenizer(draft(true))).finds("foreign-dialect", "mask_token_id");
    assert_eq!(overlooked.severity, Severity::Warning);
    assert!(Case::of(&translated()).faults().is_empty());
}

#[test]
fn names_that_disagree_are_declined() {
    Case::of(&with_tokenizer(draft(false)).key("dflash.block_size", 7u32)).declines("foreign-dialect", "block_size");
}

fn counting(name: &str, dims: &[u64]) -> Gguf {
    let values = (0..dims.iter().product()).flat_map(|at: u64| (at as f32).to_le_bytes());
    Gguf::default().tensor_of(name, dims, F32, values.collect())
}

fn transformed(model: &Gguf, transform: &str) -> Result<Model, String> {
    let (mut model, edit) =
        (Case::of(model).open(), toml::from_str::<Edit>(&format!("transform.{transform}")).unwrap());
    assert_eq!(toml::from_str::<Edit>(&toml::to_string(&edit).unwrap()).unwrap(), edit);
    model.apply(&edit).map(|()| model).map_err(|error| error.to_string())
}

pub fn values(model: &Model, name: &str) -> Vec<f32> {
    let tensor = model.tensor(name).unwrap();
    let mut values = vec![0.0; tensor.elements().unwrap() as usize];
    tensor.read_values(0, &mut values).unwrap();
    values
}

#[test]
fn rows_are_dealt_out_paired_and_joined() {
    const DEAL: &str = "into = [{ from = 't', to = 'a' }, { from = 't', to = 'b' }] }";
    let rows = transformed(&counting("t", &[2, 4]), &format!("deal = {{ dim = 1, {DEAL}")).unwrap();
    assert_eq!((values(&rows, "a"), values(&rows, "b")), (vec![0., 1., 4., 5.], vec![2., 3., 6., 7.]));
    let columns = transformed(&counting("t", &[4, 2]), &format!("deal = {{ dim = 0, {DEAL}")).unwrap();
    assert_eq!(values(&columns, "b"), [1., 3., 5., 7.]);

    let paired = transformed(&counting("t", &[1, 8]).key("n", 2u32), "pair-rows = { tensors = 't', heads = 'n' }");
    assert_eq!(values(&paired.unwrap(), "t"), [0., 2., 1., 3., 4., 6., 5., 7.]);

    let parts = counting("b", &[32, 1]).tensor("a", &[32, 2], TensorType::Q8_0);
    let joined = transformed(&parts, "join = [{ from = 'a', to = 't' }, { from = 'b', to = 't' }]").unwrap();
    let before = Case::of(&parts).open();
    assert_eq!((joined.tensors().len(), joined.tensors()[0].dims()), (1, &[32, 3][..]));
    assert_eq!(values(&joined, "t"), [values(&before, "a"), values(&before, "b")].concat());
}

#[test]
fn transforms_refuse_what_does_not_fit() {
    let model = counting("t", &[3, 5]).tensor("q", &[32, 2], TensorType::Q8_0).key("n", Array::from_iter([0, 2, 2]));
    for (transform, why) in [
        ("deal = { dim = 1, into = [{ from = 't', to = 'a' }, { from = 't', to = 'b' }] }", "cannot be dealt"),
        ("deal = { dim = 0, into = [{ from = 'q', to = 'a' }, { from = 'q', to = 'b' }] }", "cannot be dealt"),
        ("deal = { dim = 7, into = [{ from = 't', to = 'a' }] }", "cannot be dealt"),
        ("deal = { dim = 1, into = [{ from = 't', to = 'q' }] }", "q exists"),
        ("join = [{ from = 't', to = 'a' }, { from = 'q', to = 'a' }]", "does not fit"),
        ("join = [{ from = 't', to = 'a' }, { from = 'absent', to = 'a' }]", "one of 2 parts"),
        ("shapes = { t = [5, 3], q = [16, 4] }", "cannot become [16, 4]"),
        ("regroup = { tensors = 't', dim = 0, size = 0 }", "groups of 0"),
        ("regroup = { tensors = 't', dim = 9, size = 1 }", "too few"),
        ("pair-rows = { tensors = 't', heads = 'n' }", "heads"),
        ("pad-items = { name = 'n', len = 99999999999 }", "cannot be padded"),
        ("collapse-layers = { name = 'n', interval = 'i', usual = 4 }", "every n-th"),
        ("add-tensor = { name = 'a', dims = [2], type = 'F32', base64 = 'AAAA' }", "wrong number of bytes"),
    ] {
        let refusal = transformed(&model, transform).unwrap_err();
        assert!(refusal.contains(why), "{transform}: {refusal}");
    }
}
