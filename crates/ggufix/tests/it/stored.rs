//! Files that version 1 of each format stored, which every release must still open. Never make them anew.

use std::path::{Path, PathBuf};

use ggufix::format::{Array, Key, Strings, TensorType, ValueType};
use ggufix::{Patch, Recipe};
use ggufix_testkit::{Case, Gguf, TOKENS, as_written, assert_fails, assert_same, output_of};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(name)
}

/// A set of two shards before and after an edit, which lengthens the first header and reshapes the second file.
/// The first tensor spans several of the blocks that are hashed and sampled.
fn sets() -> [Vec<Gguf>; 2] {
    let tensor = |model: Gguf, name, len: u32| {
        model.tensor_of(name, &[len.into()], TensorType::I8, (0..len).map(|at| (at * 7 + at / 251) as u8).collect())
    };
    let old = tensor(tensor(Gguf::default().key("text", ""), "large", 600_000), "small", 100);
    let new = old.clone().key("text", "x".repeat(4096)).tensor_of("small", &[40], TensorType::I8, vec![3; 40]);
    [old.shards(1), new.shards(1)]
}

#[test]
fn an_undo_file_of_version_1_restores_a_set() {
    let [old, new] = sets();
    let case = Case::of_shards(&new);
    case.put("m-00001-of-00002.gguf.undo-1", std::fs::read(sample("version-1.undo")).unwrap());
    case.put("m-00002-of-00002.gguf.undo-1.old", old[1].bytes());
    case.undo().unwrap();
    assert!(case.contents() == Case::of_shards(&old).contents());
}

#[test]
fn a_patch_of_version_1_rebuilds_a_set() {
    let [old, new] = sets();
    let case = Case::of_shards(&old);
    let plan = Patch::open(sample("version-1.patch")).unwrap().apply(&case.open()).unwrap();
    assert!(output_of(&plan) == new.iter().map(Gguf::bytes).collect::<Vec<_>>());
}

#[test]
fn a_later_version_asks_for_a_newer_release() {
    let case = Case::of_shards(&sets()[1]);
    let later = |name| {
        let mut bytes = std::fs::read(sample(name)).unwrap();
        bytes[8] = 2;
        bytes
    };
    assert_fails(Patch::open(case.put("patch", later("version-1.patch"))), "version 2, which needs a newer ggufix");
    case.put("m-00001-of-00002.gguf.undo-1", later("version-1.undo"));
    assert_fails(case.undo(), "version 2, which needs a newer ggufix");
}

#[test]
fn a_recipe_of_version_1_makes_every_kind_of_edit() {
    let tokens = Gguf::default().key(TOKENS, Strings::from_iter(["x", "y"]));
    let mut old = tokens.clone().key("general.name", "old").key("count", 7u16).key("list", Array::from_iter([1, 2, 3]));
    old.header.keys.extend([Key::new("doomed", true), Key::new("twice", 1u8), Key::new("twice", 2u8)]);
    let old = old.floats("a", &[1.0]).floats("b", &[2.0, 3.0]).floats("dropped", &[0.0]);
    let old = old.floats("e.10", &[6.0, 7.0]).floats("e.9", &[4.0, 5.0]).push("a", &[1], TensorType::I8, vec![1]);
    let theirs = Gguf::default().key("theirs", 1.5f64).floats("grafted", &[8.0]);
    let (case, source) = (Case::of(&old), Case::of(&theirs));
    let mut editor = case.editor();
    editor.take_from(source.open());
    Recipe::open(sample("version-1.toml")).unwrap().apply(&mut editor).unwrap();

    let floats = |values: &[f32]| Gguf::default().floats("t", values).data_of("t");
    let mut new = tokens
        .key("general.name", "new")
        .key("count", 8u16)
        .key("list", Array::from_iter([9, 8, 3, 4, 5, 6]))
        .key("twice", 2u8)
        .key("n.typed", Array::new(ValueType::I8, [(-1i8).into()]).unwrap())
        .key("float", 0.5f32)
        .key("n.renamed", 1u64)
        .key("file", "from a file")
        .key("n.copy", 8u16)
        .key("theirs", 1.5f64)
        .key("tokenizer.ggml.bos_token_id", 0u32)
        .key("tokenizer.ggml.eos_token_id", 1u32)
        .key("tokenizer.chat_template", "{{ 1 }}")
        .key("tokenizer.chat_template.tool_use", "{{ 2 }}")
        .key("tokenizer.chat_templates", Strings::from_iter(["tool_use"]))
        .tensor_of("b", &[1], TensorType::F16, vec![0x00, 0x3c])
        .tensor_of("a2", &[1, 2], TensorType::F32, floats(&[2.0, 3.0]))
        .tensor_of("experts", &[2, 2, 1], TensorType::F32, floats(&[4.0, 5.0, 6.0, 7.0]))
        .tensor_of("grafted", &[1], TensorType::I32, floats(&[8.0]))
        .big_endian();
    new.header.version = 2;
    assert_same(&as_written(editor.model()), &new);
}
