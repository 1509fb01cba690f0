//! The rules about the files of a release together.

use ggufix::format::TensorType;
use ggufix::{Batch, CheckOptions, Finding, Rule};
use ggufix_testkit::{Gguf, assert_finding_snapshot};
use tempfile::TempDir;

const TEMPLATE: &str = "{% for m in messages %}{{ m.content }}{% endfor %}";

fn published(ty: TensorType, file_type: u32) -> Gguf {
    Gguf::sound_as("llama", ty)
        .key("general.file_type", file_type)
        .key("general.license", "mit")
        .key("general.base_model.0.name", "Base")
        .key("tokenizer.chat_template", TEMPLATE)
}

fn q4() -> Gguf {
    published(TensorType::Q4_0, 2)
}

/// A folder with an F16 and a Q8_0 of one model, and more files.
struct Release(TempDir);

impl Release {
    fn with(files: &[(&str, Gguf)]) -> Self {
        let release = Self(tempfile::tempdir().unwrap());
        let sound = [("m-F16.gguf", published(TensorType::F16, 1)), ("m-Q8_0.gguf", published(TensorType::Q8_0, 7))];
        for (name, model) in sound.iter().chain(files) {
            std::fs::write(release.0.path().join(name), model.bytes()).unwrap();
        }
        release
    }

    /// Each finding for the files or folders with these `names`, with the names of the files that it is about.
    fn check(&self, names: &[&str], options: &CheckOptions) -> Vec<(Finding, String)> {
        let batch = Batch::find(names.iter().map(|name| self.0.path().join(name)));
        let mut findings = Vec::new();
        for found in batch.check_release(options, |checked| checked.report.map(drop)).unwrap() {
            let names: Vec<_> = found.paths.iter().map(|path| path.file_name().unwrap().to_string_lossy()).collect();
            findings.push((found.finding, names.join(" ")));
        }
        findings
    }

    fn rules(&self, names: &[&str]) -> Vec<&'static str> {
        self.check(names, &CheckOptions::default()).iter().map(|(finding, _)| finding.rule).collect()
    }

    /// Asserts that the folder has just this finding, about these files.
    #[track_caller]
    fn finds(&self, rule: &str, files: &str) -> Finding {
        let mut findings = self.check(&[""], &CheckOptions::default());
        let found: Vec<_> = findings.iter().map(|(finding, files)| (finding.rule, files.as_str())).collect();
        assert_eq!(found, [(rule, files)]);
        findings.remove(0).0
    }

    #[track_caller]
    fn pins(&self, rule: &str, files: &str) {
        let finding = self.finds(rule, files);
        // On Windows, the paths in the advice have backslashes and quotes.
        if cfg!(unix) {
            assert_finding_snapshot(&finding, self.0.path());
        }
    }
}

#[test]
fn quantizations_that_agree_are_quiet() {
    let newer_converter = q4().key("llama.vocab_size", 272u32).key("llama.block_count", 2u64);
    let other_model = Gguf::sound_as("qwen2", TensorType::Q4_0).key("general.license", "mit");
    let release = Release::with(&[
        ("m-Q4_0.gguf", newer_converter),
        ("m-Q4_K_M.gguf", published(TensorType::Q5_0, 15)),
        ("m-Q4_K_L.gguf", published(TensorType::Q5_0, 15)),
        ("m-128K-Q4_0.gguf", q4().key("llama.context_length", 131_072u32)),
        ("other-Q4_0.gguf", other_model.key("general.source.url", "x")),
        ("mmproj-m-Q4_0.gguf", Gguf::default().key("general.architecture", "clip")),
    ]);
    assert_eq!(release.rules(&[""]), [""; 0]);
}

#[test]
fn the_file_that_differs_from_the_others_is_named() {
    let with = |model| Release::with(&[("m-Q4_0.gguf", model)]);
    with(q4().key("tokenizer.ggml.eos_token_id", 5u32)).pins("mixed-tokenizers", "m-Q4_0.gguf");
    with(q4().edit_items(ggufix_testkit::MERGES, |merges| merges.swap(0, 1))).finds("mixed-tokenizers", "m-Q4_0.gguf");
    with(q4().key("tokenizer.chat_template", TEMPLATE.replace("{{ m.content }}", "{{m.content}}: ").as_str()))
        .pins("mixed-templates", "m-Q4_0.gguf");
    with(q4().without("tokenizer.chat_template")).finds("mixed-templates", "m-Q4_0.gguf");
    with(q4().key("llama.context_length", 64u32)).pins("mixed-sizes", "m-Q4_0.gguf");
    with(q4().without("output.weight")).finds("mixed-sizes", "m-Q4_0.gguf");
}

#[test]
fn without_a_majority_all_are_named_and_an_error_is_not_repeated() {
    let release = Release::with(&[("m-Q8_0.gguf", published(TensorType::Q8_0, 7).key("llama.context_length", 64u32))]);
    release.finds("mixed-sizes", "m-F16.gguf m-Q8_0.gguf");
    assert_eq!(release.rules(&["m-F16.gguf", "m-Q8_0.gguf"]), ["mixed-sizes"]);
    let mut options = CheckOptions::default();
    options.ignore.push(Rule::named("mixed-sizes").unwrap());
    assert!(release.check(&[""], &options).is_empty());

    assert_eq!(Release::with(&[("m-Q4_0.gguf", q4().without("blk.1.ffn_up.weight"))]).rules(&[""]), [""; 0]);
}

#[test]
fn a_name_or_a_key_that_belies_the_tensors_is_found() {
    Release::with(&[("m-Q5_0.gguf", q4())]).pins("wrong-quantization-name", "m-Q5_0.gguf");
    Release::with(&[("m-BF16.gguf", published(TensorType::F16, 1))]).finds("wrong-quantization-name", "m-BF16.gguf");
    let other_mix = published(TensorType::Q5_0, 14);
    Release::with(&[("m-Q4_K_M.gguf", other_mix)]).finds("wrong-quantization-name", "m-Q4_K_M.gguf");
    Release::with(&[("m-Q4_0.gguf", q4().key("general.file_type", 1u32))]).pins("wrong-file-type", "m-Q4_0.gguf");
}

#[test]
fn licence_and_base_model_are_missed_only_in_a_release() {
    Release::with(&[("m-Q4_0.gguf", q4().without("general.base_model.0.name"))])
        .pins("missing-base-model", "m-Q4_0.gguf");
    let release = Release::with(&[("m-Q4_0.gguf", q4().without("general.license")), ("other.gguf", q4())]);
    release.pins("missing-license", "m-Q4_0.gguf");
    assert_eq!(release.rules(&["m-Q4_0.gguf"]), [""; 0]);
    assert_eq!(release.rules(&["m-Q4_0.gguf", "other.gguf"]), [""; 0]);
    assert_eq!(release.rules(&["m-Q4_0.gguf", "m-F16.gguf"]), ["missing-license"]);
}
