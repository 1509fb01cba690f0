//! The edits that change a model as a whole: dropping blocks, and setting the context.

use ggufix::format::{Array, TensorType, Value, ValueType};
use ggufix::{Edit, Model, Recipe, Result};
use ggufix_testkit::{Case, Gguf, as_written, assert_fails};

/// A model whose block N has one tensor, which holds the number N.
fn numbered(architecture: &str, blocks: u32) -> Gguf {
    let mut model = Gguf::default()
        .key("general.architecture", architecture)
        .key(&format!("{architecture}.block_count"), blocks)
        .key(&format!("{architecture}.context_length"), 4096u32);
    for block in 0..blocks {
        model = model.floats(&format!("blk.{block}.norm.weight"), &[block as f32]);
    }
    model.floats("v.blk.3.norm.weight", &[-1.0])
}

fn numbers(items: impl IntoIterator<Item = u32>) -> Value {
    Array::new(ValueType::U32, items.into_iter().map(Value::from)).unwrap().into()
}

fn edited(model: &Gguf, edit: Edit) -> Result<Gguf> {
    let mut model = Model::read("m.gguf", model.bytes())?;
    model.apply(&edit)?;
    Ok(as_written(&model))
}

fn without_blocks(model: &Gguf, blocks: &str) -> Result<Gguf> {
    edited(model, Edit::DropBlocks(blocks.parse()?))
}

fn with_context(model: &Gguf, length: u32, yarn: bool) -> Result<Gguf> {
    edited(model, Edit::SetContext { length, yarn })
}

#[test]
fn the_other_blocks_are_renumbered_and_the_keys_follow() {
    let with_keys = |model: Gguf, heads: Value, dense: u32, extra: u32| {
        let model = model.key("x.attention.head_count_kv", heads.clone()).key("xielu.beta", heads);
        let model = model.key("x.leading_dense_block_count", dense).key("x.nextn_predict_layers", extra);
        model.key("x.rope.dimension_sections", numbers(0..12))
    };
    let pruned = without_blocks(&with_keys(numbered("x", 12), numbers(100..112), 3, 1), "1,5-6,11").unwrap();

    let kept = [0, 2, 3, 4, 7, 8, 9, 10];
    let mut expected = with_keys(numbered("x", 8), numbers(kept.map(|block| 100 + block)), 2, 0);
    for (new, old) in kept.into_iter().enumerate() {
        expected = expected.floats(&format!("blk.{new}.norm.weight"), &[old as f32]);
    }
    assert!(pruned == expected, "{:?}", pruned.header);
}

#[test]
fn a_pruned_model_of_each_architecture_is_sound_also_in_shards() {
    for architecture in Gguf::ARCHITECTURES {
        let case = Case::of_set(&Gguf::sound_as(architecture, TensorType::F16), 4);
        let plan = case.planned(&[Edit::DropBlocks("0".parse().unwrap())]).unwrap();
        let report = ggufix::check(&plan.preview().unwrap(), &Default::default()).unwrap();
        assert!(report.is_sound(), "{architecture}: {:?}", report.findings);
        assert!(plan.changes().iter().any(|change| change.to_string() == "block numbers: 1 -> 0"));
    }
}

#[test]
fn blocks_stay_where_the_result_would_load_and_compute_wrongly() {
    let gemma = numbered("gemma3", 26).key("gemma3.attention.sliding_window", 512u32);
    assert_fails(without_blocks(&gemma, "10-13"), "one block in 6");
    assert_fails(without_blocks(&numbered("smollm3", 12), "2"), "one block in 4");
    assert_fails(without_blocks(&numbered("x", 12).key("x.full_attention_interval", 4u32), "2-4"), "one block in 4");
    for harmless in ["10-15", "23-25", "2-7,25"] {
        without_blocks(&gemma, harmless).unwrap();
    }
    let listed = gemma.key("gemma3.attention.sliding_window_pattern", numbers(0..26));
    assert_eq!(without_blocks(&listed, "1-24").unwrap().items("gemma3.attention.sliding_window_pattern").len(), 2);

    assert_fails(without_blocks(&numbered("gemma3", 62), "56-61"), "62 blocks");
    assert_fails(without_blocks(&numbered("x", 8).key("x.attention.shared_kv_layers", 3u32), "4"), "block 4");
    assert_fails(without_blocks(&numbered("x", 8).key("x.ple.layers", numbers([5])), "2"), "block 5");
    assert_fails(without_blocks(&numbered("x", 8).key("x.rescale_every_n_layers", 6u32), "2"), "positions");
    assert_fails(without_blocks(&numbered("x", 8), "7-8"), "no block 8");
    assert_fails(without_blocks(&numbered("x", 8), "0-7"), "at least one block");
}

#[test]
fn yarn_always_stretches_from_the_trained_length() {
    let model = numbered("llama", 1);
    let stretched = |length: u32, factor: f32| {
        let model = model.clone().key("llama.context_length", length).key("llama.rope.scaling.type", "yarn");
        model.key("llama.rope.scaling.factor", factor).key("llama.rope.scaling.original_context_length", 4096u32)
    };
    assert!(with_context(&model, 16384, true).unwrap() == stretched(16384, 4.0));
    assert!(with_context(&stretched(16384, 4.0), 8192, true).unwrap() == stretched(8192, 2.0));
    assert!(with_context(&model, 16384, false).unwrap() == model.clone().key("llama.context_length", 16384u32));
    // The old length was the trained one, and must not be forgotten.
    let implied = stretched(4096, 4.0).without("llama.rope.scaling.original_context_length");
    assert!(with_context(&implied, 2048, false).unwrap() == stretched(2048, 4.0));
}

#[test]
fn a_context_that_cannot_work_is_refused() {
    let model = numbered("llama", 1);
    assert_fails(with_context(&model, 4096, true), "only lengthen");
    assert_fails(with_context(&model, 0, false), "at least 1");
    assert_fails(with_context(&model.clone().key("llama.rope.scaling.factor", 8f32), 9000, true), "linear");
    assert_fails(with_context(&model.clone().floats("rope_factors_long.weight", &[1.0]), 9000, true), "LongRoPE");
    assert_fails(with_context(&numbered("mamba", 1), 9000, true), "does not use");
    let learned = model.tensor("position_embd.weight", &[1, 4096], TensorType::F32);
    assert_fails(with_context(&learned, 9000, false), "4,096 positions");
}

#[test]
fn a_recipe_holds_both_edits() {
    let model = numbered("llama", 4);
    let expected = with_context(&without_blocks(&model, "1-2").unwrap(), 8192, true).unwrap();
    for blocks in ["\"1-2\"", "[2, 1]"] {
        let case = Case::of(&model);
        let text =
            format!("version = 1\n[[edit]]\ndrop-blocks = {blocks}\nset-context = {{ length = 8192, yarn = true }}");
        let mut editor = case.editor();
        Recipe::open(case.put("r.toml", text)).unwrap().apply(&mut editor).unwrap();
        assert!(as_written(editor.model()) == expected);
    }
}
