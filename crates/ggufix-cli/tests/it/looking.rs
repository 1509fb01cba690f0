//! A model without a command, the report, and the closer looks of `show` and `get`.

use ggufix::format::TensorType;
use ggufix_testkit::Gguf;

use crate::support::Folder;

#[test]
fn a_model_without_a_command_is_shown_and_checked() {
    let folder = Folder::new();
    let shown = folder.run(&["show", "broken.gguf"]).stdout;
    let checked = folder.run(&["check", "broken.gguf"]).stdout;
    assert_eq!(folder.run(&["broken.gguf"]).exits(1).stdout, format!("{shown}\n{checked}"));
    folder.write("plain", folder.read("sound.gguf"));
    folder.run(&["plain", "--for", "ollama"]).exits(0).says("ollama: ");
    assert_eq!(folder.run(&["plain", "--json"]).json()["model"]["architecture"], "llama");
    folder.run(&["absent.gguf"]).exits(2).complains("cannot open absent.gguf");
    folder.run(&["chek", "sound.gguf"]).exits(2).complains("'check'");
    folder.write("show", "");
    folder.run(&["show", "sound.gguf"]).exits(0);
}

#[test]
fn the_report_names_no_folder_of_a_model_or_its_base() {
    let folder = Folder::new();
    std::fs::create_dir_all(folder.path("secret plan/secret")).unwrap();
    folder.write("secret plan/secret/base.gguf", folder.read("sound.gguf"));
    let adapter = Gguf::default().key("general.architecture", "gpt2").key("general.type", "adapter");
    folder.write("secret plan/lora.gguf", adapter.key("adapter.type", "lora").bytes());
    let absolute = folder.path("secret plan/secret/base.gguf");
    for base in ["secret plan/secret/base.gguf", absolute.to_str().unwrap()] {
        let run = folder.run(&["check", "secret plan/lora.gguf", base, "--report"]).exits(1);
        let markdown = run.says("does not fit base.gguf").says("| `llama.cpp` |").stdout;
        assert!(!markdown.contains("secret"), "{markdown}");
    }
}

#[test]
fn get_takes_an_item_of_an_array() {
    let folder = Folder::new();
    let get = |key| folder.run(&["get", "sound.gguf", key]);
    assert_eq!(get("tokenizer.ggml.tokens[262]").exits(0).stdout, "<|endoftext|>");
    assert_eq!(get("tokenizer.ggml.token_type[262]").exits(0).stdout, "3\n");
    get("tokenizer.ggml.tokens[272]").exits(1).complains("has 272 items");
    get("tokenizer.ggml.token[1]").exits(1).complains("did you mean tokenizer.ggml.tokens?");
    get("general.name[0]").exits(1).complains("not an array");
}

#[test]
fn a_long_stack_is_mapped_in_bands() {
    let mut model = Gguf::default();
    for block in 0..70 {
        let ty = [TensorType::Q4_0, TensorType::Q4_1, TensorType::Q8_0][block % 3];
        model = model.tensor(&format!("blk.{block}.up.weight"), &[32, 2], ty);
    }
    let folder = Folder::new();
    folder.write("m.gguf", model.floats("blk.65.bias", &[0.0]).bytes());
    let last_band = "blk, 70 blocks  64\nup.weight       a84a84  4=Q4_0 a=Q4_1 8=Q8_0\nbias            -.----  F32\n";
    folder.run(&["show", "m.gguf", "--blocks"]).exits(0).says(last_band);
}
