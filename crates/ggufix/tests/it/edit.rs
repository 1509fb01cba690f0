//! Each edit, and what it refuses. Edits are spelled as in recipes.

use ggufix::format::{Array, Key, Strings, TensorType, Value};
use ggufix::{CheckOptions, Edit, Literal, Plan, Recipe, Select, Sharding, WriteOptions};
use ggufix_testkit::{Case, Gguf, TOKENS, as_written, assert_fails, output_of};
use proptest::prelude::*;

use crate::properties::{any_file, config};

fn with_source(model: &Gguf, source: &Gguf, edit: &str) -> ggufix::Result<Gguf> {
    let (case, source) = (Case::of(model), Case::of(source));
    let mut editor = case.editor();
    editor.take_from(source.open());
    Recipe::open(case.put("recipe.toml", format!("version = 1\n[[edit]]\n{edit}")))?.apply(&mut editor)?;
    Ok(as_written(editor.model()))
}

fn edited(model: &Gguf, edit: &str) -> ggufix::Result<Gguf> {
    with_source(model, &Gguf::default(), edit)
}

/// The value that the key `name`, which holds `old`, gets from `literal`.
fn set(name: &str, old: Option<Value>, literal: Literal) -> ggufix::Result<Value> {
    let case = Case::of(&old.into_iter().fold(Gguf::default(), |model, old| model.key(name, old)));
    let mut model = case.open();
    model.apply(&Edit::Set([(name.into(), literal)].into()))?;
    Ok(model.get(name).unwrap().clone())
}

#[test]
fn a_key_keeps_its_type() {
    let bytes = |bytes: &[u8]| Value::from(Array::from_iter(bytes.iter().copied()));
    for (old, word, new) in [
        (1u16.into(), "7", 7u16.into()),
        (1u32.into(), "1e3", 1000u32.into()),
        (1u32.into(), " +007 ", 7u32.into()),
        (1u64.into(), "18446744073709551615", u64::MAX.into()),
        (1f32.into(), "10000", 10_000f32.into()),
        (1f64.into(), ".1", 0.1f64.into()),
        (false.into(), "True", true.into()),
        (true.into(), "0", false.into()),
        (Value::from("a"), " 007", Value::from(" 007")),
        (bytes(&[1]), "[2, 3]", bytes(&[2, 3])),
        (bytes(&[1]), "[]", bytes(&[])),
    ] {
        assert_eq!(set("k", Some(old), Literal::word(word)).unwrap(), new, "{word}");
    }
    for (old, word) in [(1u8.into(), "256"), (1u32.into(), "-1"), (1u32.into(), "1.5"), (1f32.into(), "1e39")] {
        assert_fails(set("k", Some(old), Literal::word(word)), "does not fit the type");
    }
    for (old, word) in [(Value::from(1f32), "1,5"), (1f32.into(), "nan"), (true.into(), "yes"), (1u8.into(), "")] {
        assert_fails(set("k", Some(old), Literal::word(word)), "cannot set k");
    }
}

#[test]
fn a_new_key_takes_a_stated_or_an_inferred_type() {
    for (name, word, new) in [
        ("k", "7", Value::from(7u32)),
        ("k", "-7", (-7i32).into()),
        ("k", "5000000000", 5_000_000_000u64.into()),
        ("k", "1e-5", 1e-5f32.into()),
        ("k", "false", false.into()),
        ("k", "007", "007".into()),
        ("k", "[1, 2]", Array::from_iter([1i32, 2]).into()),
        ("k", "[1, 2.5]", Array::from_iter([1f32, 2.5]).into()),
        ("k", r#"["a"]"#, Strings::from_iter(["a"]).into()),
        ("k", "[INST]", "[INST]".into()),
        ("general.version", "1.10", "1.10".into()),
        ("llama.rope.freq_base", "10000", 10_000f32.into()),
    ] {
        assert_eq!(set(name, None, Literal::word(word)).unwrap(), new, "{word}");
    }
    let typed = |word, ty| set("k", Some(true.into()), Literal::word(word).with_type(ty)?);
    assert_eq!([typed("7", "UINT8").unwrap(), typed("7", "str").unwrap()], [7u8.into(), "7".into()]);
    assert_eq!(typed("[7]", "[u32]").unwrap(), Array::from_iter([7u32]).into());
    assert_fails(typed("7", "number"), "is not a type");
    assert_fails(set("k", None, Literal::word("[]")), "needs a stated type");
}

#[test]
fn keys_that_no_edit_names_keep_their_order() {
    let model = Gguf::default().key("z", 1u8).key("a.x", 2u8).key("a.y", 3u8).key("m", 4u8);
    let names =
        |edit| edited(&model, edit).unwrap().header.keys.iter().map(|key| format!("{} ", key.name)).collect::<String>();
    assert_eq!(names("set = { new = 1, a.x = 5 }"), "z a.x a.y m new ");
    assert_eq!(names("remove-keys = 'a.*'"), "z m ");
    assert_eq!(names("rename-keys = { z = 'm', m = 'z' }"), "m a.x a.y z ");
    assert_eq!(names("rename-key-prefix = { from = 'a.', to = '' }"), "z x y m ");
    assert_eq!(names(r"rename-key-pattern = { from = '(a)\.(?<last>.)', to = '${last}.$1_b' }"), "z x.a_b y.a_b m ");
}

#[test]
fn an_edit_that_matches_nothing_suggests_the_nearest_name() {
    for (edit, nearest) in [
        ("remove-keys = 'general.nmae'", "general.name"),
        ("remove-keys = ['general.name', 'llama.block_cuont']", "llama.block_count"),
        ("rename-keys = { 'general.nam' = 'x' }", "general.name"),
        ("rename-key-prefix = { from = 'lamma.', to = 'x.' }", "llama."),
        ("rename-key-pattern = { from = 'general.nam', to = 'x' }", "general.name"),
        ("copy-key = { from = 'generalname', to = 'x' }", "general.name"),
        ("trim-items = { name = 'tokenizer.ggml.merge', len = 1 }", "tokenizer.ggml.merges"),
        ("special-tokens = { eos = '<|endoftxt|>' }", "<|endoftext|>"),
        ("drop-tensors = 'outptu.weight'", "output.weight"),
        ("cast = { tensors = 'blk.0.ffn_upp.*', to = 'F16' }", "blk.0.ffn_up.weight"),
        ("rename-tensors = { 'token_emb.weight' = 'x' }", "token_embd.weight"),
        ("rename-tensor-pattern = { from = 'token_embd', to = 'x' }", "token_embd.weight"),
        ("reshape = { name = 'output_norm', dims = [32] }", "output_norm.weight"),
        ("graft = 'output.wieght'", "output.weight"),
        ("copy-keys = 'general.nmae'", "general.name"),
    ] {
        assert_fails(with_source(&Gguf::sound(), &Gguf::sound(), edit), &format!("did you mean {nearest}?"));
    }
}

#[test]
fn an_impossible_edit_says_why() {
    for (edit, why) in [
        ("rename-keys = { 'general.name' = 'llama.block_count' }", "llama.block_count exists"),
        ("set-item = { name = 'tokenizer.ggml.merges', index = 6, value = 'a b' }", "has 6 items"),
        ("set-item = { name = 'general.name', index = 0, value = 'a' }", "not an array"),
        ("append = { name = 'tokenizer.ggml.token_type', value = 'a' }", "does not fit the type i32"),
        ("trim-items = { name = 'tokenizer.ggml.merges', len = 7 }", "has only 6 items"),
        ("special-tokens = { eos = 263 }", "263 tokens"),
        ("special-tokens = { end = 1 }", "no special token"),
        ("rename-tensors = { 'output.weight' = 'token_embd.weight' }", "which exists"),
        ("rename-tensor-pattern = { from = 'blk.*', to = 'one' }", "which exists"),
        ("rename-tensor-pattern = { from = 'a)|(b', to = 'x' }", "is no regular expression"),
        ("rename-tensor-pattern = { from = '(a)', to = '$2' }", "names a group"),
        ("cast = { tensors = 'output.weight', to = 'Q4_K' }", "only F32, F16, BF16, Q8_0"),
        ("reshape = { name = 'output.weight', dims = [32] }", "another number of elements"),
        ("reshape = { name = 'output.weight', dims = [263, 32] }", "do not divide into its blocks"),
        ("stack = { parts = ['output.weight', 'output_norm.weight'], into = 'x' }", "like the first"),
        ("stack = { parts = ['output.weight'], into = 'token_embd.weight' }", "token_embd.weight exists"),
        ("set-version = 4", "no GGUF version 4"),
    ] {
        assert_fails(edited(&Gguf::sound(), edit), why);
    }
    let twins = Gguf::default().key(TOKENS, Strings::from_iter(["a", "a"]));
    assert_fails(edited(&twins, "special-tokens = { eos = 'a' }"), "give an id");
    assert_fails(Case::of(&twins).planned(&[Edit::CopyKeys(Select::default())]), "--source");
}

#[test]
fn edits_are_made_all_or_not_at_all() {
    let mut editor = Case::of(&Gguf::sound()).editor();
    assert!(editor.apply_all(&[Edit::set_key("new", 1u8), Edit::DropTensors(Select::names(["absent"]))]).is_err());
    assert!(editor.model().get("new").is_none() && editor.changes().is_empty());
}

#[test]
fn tensors_are_chosen_by_glob_rank_and_type() {
    let model = Gguf::default().tensor("a.1", &[32], TensorType::Q8_0).tensor("a.2", &[32, 2], TensorType::Q4_0);
    let model = Case::of(&model.tensor("b:c", &[32], TensorType::F16)).open();
    let chosen = |word: &str| {
        let tensors = word.parse::<Select>()?.tensors_of(&model)?;
        Ok::<_, ggufix::Error>(tensors.iter().map(|tensor| tensor.name().to_string()).collect::<Vec<_>>().join(" "))
    };
    let words = ["a.*", "*:1d", "*:q4_0", "*:quantized:1d", "b:c", "{a.[2-9],b*}"];
    assert_eq!(words.map(|word| chosen(word).unwrap()), ["a.1 a.2", "a.1 b:c", "a.2", "a.1", "b:c", "a.2 b:c"]);
    assert_fails(chosen("a.*:F16"), "no tensor matches 'a.*', type F16");
}

#[test]
fn a_shape_key_follows_its_tensor() {
    let with = |name| {
        Gguf::default().key(&format!("comfy.gguf.orig_shape.{name}"), Array::from_iter([1, 1])).floats(name, &[1.0])
    };
    assert_eq!(edited(&with("a"), "rename-tensors = { a = 'b' }").unwrap(), with("b"));
    assert_eq!(edited(&with("a"), "drop-tensors = 'a'").unwrap(), Gguf::default());
}

#[test]
fn a_source_gives_keys_and_tensors_but_not_its_layout() {
    let model = Gguf::default().key("a", 1u8).floats("x", &[1.0]).floats("y", &[2.0]);
    let change = |model: Gguf| model.key("a", "theirs").key("b", 2u8).floats("x", &[3.0, 4.0]).floats("z", &[5.0]);
    let source = change(Gguf::default().key("general.alignment", 64u32).key("split.count", 1u16)).big_endian();
    assert_eq!(with_source(&model, &source, "copy-keys = '*'\ngraft = '*'").unwrap(), change(model));
}

#[test]
fn templates_come_from_jinja_or_json_and_a_list_replaces_all() {
    const KEY: &str = "tokenizer.chat_template";
    let case = Case::of(&Gguf::default().key(KEY, "old").key("tokenizer.chat_template.rag", "stale"));
    let keys = |name, text: &str| {
        let mut model = case.open();
        model.apply(&Edit::chat_template_from(case.put(name, text))?).map(|()| model.keys().to_vec())
    };
    assert_eq!(keys("t.jinja", "\u{feff}{{ a }}\r\n").unwrap()[0], Key::new(KEY, "{{ a }}\n"));
    assert_eq!(
        keys("c.json", r#"{"bos_token": "<s>", "chat_template": "{{ b }}"}"#).unwrap()[0],
        Key::new(KEY, "{{ b }}")
    );
    let named = r#"{"chat_template": [{"name": "default", "template": "c"}, {"name": "tool use", "template": "d"}]}"#;
    let expected = Gguf::default().key(KEY, "c").key("tokenizer.chat_template.tool_use", "d");
    assert_eq!(
        keys("c.json", named).unwrap(),
        expected.key("tokenizer.chat_templates", Strings::from_iter(["tool_use"])).header.keys
    );
    assert_fails(keys("c.json", r#"{"bos_token": "<s>"}"#), "expected \"chat_template\"");
    assert_fails(keys("t.jinja", "\n"), "it is empty");
}

#[test]
fn only_errors_that_an_edit_brings_in_count_against_it() {
    let new_errors = |model: &Gguf, edit: Edit| {
        let case = Case::of(model);
        case.planned(&[edit]).unwrap().new_errors(&case.open(), &CheckOptions::default()).unwrap().len()
    };
    let (rename, drop) =
        (Edit::set_key("general.name", "x"), Edit::DropTensors(Select::names(["blk.0.ffn_up.weight"])));
    let broken = Gguf::parse(&ggufix::broken_sample().unwrap());
    assert_eq!([new_errors(&Gguf::sound(), rename.clone()), new_errors(&broken, rename)], [0, 0]);
    assert_eq!([new_errors(&Gguf::sound(), drop.clone()), new_errors(&broken, drop.clone())], [1, 1]);
    assert_eq!(new_errors(&Gguf::sound().without("blk.0.ffn_down.weight"), drop), 1);
}

fn sharding(max_size: Option<u64>, max_tensors: Option<usize>, keys_alone: bool) -> Edit {
    let mut sharding = Sharding::default();
    (sharding.max_size, sharding.max_tensors, sharding.keys_alone) = (max_size, max_tensors, keys_alone);
    Edit::SplitShards(sharding)
}

#[test]
fn shards_are_those_that_llama_cpp_expects_also_when_split_again() {
    let expected: Vec<Vec<u8>> = Gguf::sound().shards(5).iter().map(Gguf::bytes).collect();
    for case in [Case::of(&Gguf::sound()), Case::of_set(&Gguf::sound(), 2)] {
        assert!(output_of(&case.planned(&[sharding(None, Some(5), false)]).unwrap()) == expected);
    }
}

#[test]
fn merging_refuses_shards_that_are_absent_or_swapped_and_a_shard_as_its_output() {
    let (mut shards, mut force) = (Gguf::sound().shards(5), WriteOptions::default());
    force.overwrite = true;
    let case = Case::of_shards(&shards);
    let (stranger, plan) = (case.put("stranger.gguf", shards[1].bytes()), Plan::merged(&case.open()).unwrap());
    for output in [case.beside("m-00002-of-00003.gguf"), case.beside("new-00001-of-00002.gguf"), stranger] {
        assert_fails(plan.write(output, &force), "is a shard");
    }
    drop(plan);
    std::fs::remove_file(case.beside("m-00003-of-00003.gguf")).unwrap();
    assert_fails(Plan::merged(&case.open()), "m-00003-of-00003.gguf");
    shards.swap(1, 2);
    assert_fails(Plan::merged(&Case::of_shards(&shards).open()), "do not belong together");
}

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn merging_what_was_split_gives_the_original_bytes(
        file in any_file(),
        max_size in prop::option::of(1u64..4000),
        max_tensors in prop::option::of(1usize..4),
        keys_alone: bool,
    ) {
        let case = Case::of(&file);
        let plan = case.planned(&[sharding(max_size, max_tensors, keys_alone)]).unwrap();
        let paths = plan.write(case.beside("set"), &WriteOptions::default()).unwrap().paths;
        for (no, path) in paths.iter().enumerate() {
            let bytes = std::fs::read(path).unwrap();
            let shard = Gguf::parse(&bytes);
            let most_tensors = if no == 0 && keys_alone { Some(0) } else { max_tensors };
            let (alignment, data_start) = (file.header.alignment(), ggufix::format::read(&bytes).unwrap().data_start());
            prop_assert_eq!(shard.header.alignment(), if no == 0 { alignment } else { alignment.max(32) });
            prop_assert!(shard.data.is_empty() || data_start.is_multiple_of(32));
            prop_assert!(most_tensors.is_none_or(|most| shard.data.len() <= most));
            prop_assert!(shard.data.len() <= 1 || max_size.is_none_or(|most| bytes.len() as u64 <= most));
        }
        let set = ggufix::Model::open(paths.last().unwrap()).unwrap();
        prop_assert!(output_of(&Plan::merged(&set).unwrap()) == [file.bytes()]);
    }
}
