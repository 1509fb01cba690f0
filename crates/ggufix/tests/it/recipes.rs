//! Recipes and rename tables as files: their mistakes, their expectations, and those that are saved or shipped.

use std::path::Path;

use ggufix::format::{Array, TensorType};
use ggufix::{Recipe, Runtime, Severity, WriteOptions};
use ggufix_testkit::{Case, Gguf, MERGES, TOKENS, as_written, assert_fails, assert_same, output_of};

fn follow(model: &Gguf, text: impl AsRef<[u8]>) -> ggufix::Result<Gguf> {
    let case = Case::of(model);
    let mut editor = case.editor();
    Recipe::open(case.put("r.toml", text))?.apply(&mut editor).map(|()| as_written(editor.model()))
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    for (text, line, why) in [
        ("[[edit]]\nrepack = {}", 1, "a recipe begins with: version = 1"),
        ("\nversion = 2", 2, "a newer ggufix"),
        ("version = 1\n[[edits]]", 2, "edits does not belong here"),
        ("version = 1\n[[edit]]\nset = { a = 'open }", 3, "unclosed"),
        ("version = 1\n[[edit]]\n\nremove-key = 'a'", 4, "did you mean remove-keys?"),
        ("version = 1\n[[edit]]\n[edit.cast]\ntensors = '*'\nto = 'F33'", 5, "not a known tensor type"),
        ("version = 1\n[[edit]]\ncast = { tensors = '*' }", 3, "missing field `to`"),
        ("version = 1\n[[edit]]\ndrop-tensors = { rnak = 1 }", 3, "rnak"),
        ("version = 1\n[[edit]]\noptional = 'yes'", 3, "boolean"),
        ("version = 1\n[[edit]]\n[edit.set]\na = 1\nb = { u8 = 256 }", 5, "a value with its type"),
        ("version = 1\n[[edit]]\n[edit.set]\na = 1\n\nllama.block_count = 'x'", 6, "does not fit the type u32"),
        ("version = 1\n[[edit]]\nrepack = {}\n[[edit]]\ndrop-tensors = 'absent'", 5, "no tensor matches absent"),
        ("version = 1\n[expect]\ntensor = ['a']", 3, "did you mean tensors?"),
    ] {
        for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            assert_fails(follow(&Gguf::sound(), &text), &format!("line {line}: "));
            assert_fails(follow(&Gguf::sound(), &text), why);
        }
    }
    assert_fails(follow(&Gguf::sound(), "version = 1"), "it has no [[edit]]");
    assert_fails(follow(&Gguf::sound(), b"version = 1 # caf\xe9"), "save it as UTF-8");
}

#[test]
fn a_model_that_is_not_as_expected_is_refused() {
    for (expectation, why) in [
        ("keys = { general.architecture = 'gpt2' }", "general.architecture is str \"llama\", not str \"gpt2\""),
        ("keys = { llama.block_count = { u64 = 1 } }", "not u64 1"),
        ("keys = { absent = 1 }", "absent is absent"),
        ("key-digests = { tokenizer.ggml.tokens = '00' }", "has another value"),
        ("absent-keys = 'general.n*'", "it has the key general.name"),
        ("tensors = ['output.weight', { names = ['output.weight'], type = 'F32' }]", "no tensor matches"),
        ("absent-tensors = '*:Q8_0'", "it has the tensor token_embd.weight"),
    ] {
        let text = format!("version = 1\n[expect]\n{expectation}\n[[edit]]\nrepack = {{}}");
        assert_fails(follow(&Gguf::sound(), &text), "line 3: the model is not as expected");
        assert_fails(follow(&Gguf::sound(), &text), why);
    }
}

#[test]
fn a_recipe_reads_only_visible_files_in_its_own_folder() {
    let case = Case::of(&Gguf::default());
    std::fs::create_dir(case.beside("in")).unwrap();
    let [outside, ..] = ["outside", "in/.hidden", "in/value"].map(|name| case.put(name, "text"));
    #[cfg(unix)]
    std::os::unix::fs::symlink(&outside, case.beside("in/link")).unwrap();
    let open =
        |file: &str| Recipe::open(case.put("in/r.toml", format!("version = 1\n[edit.set-from-file]\nk = '{file}'")));
    assert_eq!(open("value").unwrap().paths().len(), 2);
    for file in ["../outside", outside.to_str().unwrap(), ".hidden", "link", "absent"] {
        assert_fails(open(file), "not a visible file in the recipe's folder");
    }
}

#[test]
fn a_rename_table_is_read_however_its_columns_are_parted() {
    let case = Case::of(&Gguf::default().floats("a", &[1.0]).floats("b", &[2.0]));
    let renamed = |text: &str| {
        let mut editor = case.editor();
        Recipe::from_rename_table(case.put("table", text))?.apply(&mut editor).map(|()| as_written(editor.model()))
    };
    for text in ["a b\nb a", "# old, new\n\n\"a\",\"b\"\r\nb;a;\r\n,,\r\n", "a -> b # swapped\rb\t=\ta\na b"] {
        assert_eq!(renamed(text).unwrap(), Gguf::default().floats("b", &[1.0]).floats("a", &[2.0]));
    }
    assert_fails(renamed("a x\nb"), "line 2: expected two names");
    assert_fails(renamed("a x\n\nbb y"), "line 3: the model is not as expected: no tensor matches bb");
    assert_fails(renamed("a x\na y"), "line 2: a has another new name");
}

#[test]
fn a_saved_repair_gives_the_same_bytes_and_only_on_a_file_with_the_fault() {
    let sound = Gguf::sound();
    let wide_norm = sound.clone().tensor("output_norm.weight", &[32], TensorType::F16);
    let stale = sound.clone().key("split.no", 0u16).key("split.count", 2u16).key("split.tensors.count", 12i32);
    let sample = Gguf::parse(&ggufix::broken_sample().unwrap());
    for broken in [sample, sound.clone().without(MERGES), wide_norm, stale, sound.clone().big_endian()] {
        let mut case = Case::of(&broken);
        case.options.guess = true;
        let fix = ggufix::fix(&case.open(), &case.options).unwrap();
        fix.save_recipe(&case.open(), case.beside("r.toml"), &WriteOptions::default()).unwrap();
        let (text, fixed) = (&case.contents()["r.toml"], output_of(fix.plan.as_ref().unwrap()));
        assert!(follow(&broken, text).unwrap().bytes() == fixed[0]);
        let other = if broken.header.byte_order == sound.header.byte_order { sound.clone() } else { Gguf::default() };
        assert_fails(follow(&other, text), "not as expected");
    }
}

fn example(name: &str) -> Recipe {
    Recipe::open(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name)).unwrap()
}

#[test]
fn the_example_for_quantized_norms_does_what_fix_does() {
    let model = Gguf::default().tensor("img_in.weight", &[64, 32], TensorType::Q8_0);
    let model = model.tensor("transformer_blocks.0.attn.norm_q.weight", &[128], TensorType::Q8_0);
    let case = Case::of(&model.tensor("img_in.bias", &[32], TensorType::BF16)).runtimes(&[Runtime::DIFFUSERS]);
    let (mut editor, recipe, mut options) = (case.editor(), example("quantized-norms.toml"), case.options.clone());
    recipe.apply(&mut editor).unwrap();
    options.only = vec![ggufix::Rule::named("quantized-norm").unwrap()];
    let fix = ggufix::fix(&case.open(), &options).unwrap();
    assert_eq!(editor.changes().len(), 2);
    assert_same(&as_written(editor.model()), &Gguf::parse(&output_of(&fix.plan.unwrap())[0]));
    assert_fails(recipe.apply(&mut editor), "not as expected");
}

#[test]
fn the_example_for_draft_models_gives_a_sound_one() {
    let draft = |architecture: &str, [layers, mask, fc, norm]: [&str; 4]| {
        let mut draft = Gguf::default().key("general.architecture", architecture);
        for key in Gguf::sound().header.keys {
            let Some(name) = key.name.as_str().unwrap().strip_prefix("llama") else { continue };
            draft = draft.key(&[architecture, name].concat(), key.value);
        }
        draft = draft.key(layers, Array::from_iter([0, 1])).key(mask, 5u32);
        let matrices = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"];
        let norms = ["attn_norm", "attn_q_norm", "attn_k_norm", "ffn_norm"];
        for (name, dims) in
            matrices.map(|name| (name, &[32, 32][..])).into_iter().chain(norms.map(|name| (name, &[32][..])))
        {
            draft = draft.tensor(&format!("blk.0.{name}.weight"), dims, TensorType::F32);
        }
        let draft = draft.floats("output_norm.weight", &[1.0; 32]).floats(norm, &[1.0; 32]);
        draft.tensor_of(fc, &[64, 32], TensorType::F32, vec![1; 64 * 32 * 4])
    };
    let [layers, mask] = ["target_layer_ids", "mask_token_id"].map(|name| format!("dflash-draft.dflash.{name}"));
    let case = Case::of(&draft("dflash-draft", [&layers, &mask, "dflash.fc.weight", "dflash.hidden_norm.weight"]));
    let (mut editor, target) = (case.editor(), Case::of(&Gguf::sound()));
    editor.take_from(target.open());
    example("draft-model.toml").apply(&mut editor).unwrap();

    let mut expected =
        draft("dflash", ["dflash.target_layers", "dflash.mask_token_id", "fc.weight", "enc.output_norm.weight"]);
    expected.header.keys.extend(Gguf::sound().header.keys.into_iter().filter(|key| key.name.starts_with(b"tokenizer")));
    let fixed = as_written(editor.model());
    assert_same(&fixed, &expected.key("tokenizer.ggml.mask_token_id", 5u32));
    let report = Case::of(&fixed).check();
    assert!(fixed.header.get(TOKENS).is_some() && report.worst() < Some(Severity::Error), "{:#?}", report.findings);
}

#[test]
fn a_saved_recipe_is_laid_out_for_reading() {
    let case = Case::of_bytes(&ggufix::broken_sample().unwrap());
    let fix = ggufix::fix(&case.open(), &case.options).unwrap();
    fix.save_recipe(&case.open(), case.beside("r.toml"), &WriteOptions::default()).unwrap();
    let text = std::fs::read_to_string(case.beside("r.toml")).unwrap();
    assert!(text.starts_with("version = 1\n") && text.contains("\n# duplicate-tensor, exact: "), "{text}");
    assert!(text.lines().all(|line| line.len() <= 120 || line.starts_with('#')), "{text}");
}
