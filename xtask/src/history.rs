//! Measures when llama.cpp learned each architecture, tensor type and pre-tokenizer, from prebuilt builds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ggufix_format::{Key, Strings, TensorType};
use ggufix_profile::Profile;
use ggufix_testkit::Gguf;

use crate::shell;

/// node-llama-cpp publishes a build of llama.cpp with each of its versions.
const PACKAGE: &str = "@node-llama-cpp/linux-x64";
const VERSIONS: &str = "3.1.1 3.2.0 3.3.0 3.3.1 3.3.2 3.4.0 3.4.1 3.5.0 3.6.0 3.7.0 3.9.0 3.10.0 3.12.0 3.12.1 3.12.4 \
    3.13.0 3.14.0 3.14.2 3.14.4 3.14.5 3.15.0 3.15.1 3.16.0 3.16.2 3.17.1 3.18.0 3.18.1 3.19.0 3.19.1 3.20.0 3.21.1 \
    3.22.0 3.22.1 3.22.2 3.22.3";
const LISTS: [&str; 3] = ["architectures", "types", "pre-tokenizers"];
const UNKNOWN_ARCHITECTURE: &str = "unknown model architecture";
/// No build knows this name, so asking for it shows that a refusal is recognised.
const NO_SUCH_NAME: &str = "no-such-name";

/// A file that uses one name, and how a build's words tell whether it knows that name.
struct Question {
    list: &'static str,
    name: String,
    file: Gguf,
    is_known: fn(&str) -> bool,
}

pub fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let program = scratch.path().join("load_each");
    let source = shell::root().join("xtask/c/load_each.c");
    shell::output(Command::new("cc").arg("-o").arg(&program).arg(source).arg("-ldl"))?;
    let questions = questions();
    let mut files = Vec::new();
    for (number, question) in questions.iter().enumerate() {
        files.push(scratch.path().join(format!("{number}.gguf")));
        std::fs::write(&files[number], question.file.bytes())?;
    }

    let mut text =
        String::from("# Measured by `cargo xtask history`. Each build lists what it gains and loses. Do not edit.\n");
    let (mut known_before, mut measured) = (BTreeSet::new(), BTreeSet::new());
    for version in VERSIONS.split_whitespace() {
        let (release, libraries) = install(version)?;
        if !measured.insert(release.clone()) {
            continue;
        }
        let known = ask(&program, &libraries, &questions, &files).with_context(|| format!("build {release}"))?;
        text += &format!("\n[{release}]\n{}", changes(&known_before, &known));
        println!("{release} knows {} names", known.len());
        known_before = known;
    }
    Ok(std::fs::write(shell::root().join("crates/ggufix-profile/data/history.txt"), text)?)
}

/// The name of the build in this version of the package, and the folder with its libraries.
fn install(version: &str) -> Result<(String, PathBuf)> {
    let folder = shell::cached(&format!("node-llama-cpp-{version}"), |folder| {
        std::fs::create_dir_all(folder)?;
        let archive = shell::output(
            Command::new("npm").args(["pack", "--silent", &format!("{PACKAGE}@{version}")]).current_dir(folder),
        )?;
        shell::output(Command::new("tar").args(["-xzf", archive.trim()]).current_dir(folder))?;
        Ok(std::fs::remove_file(folder.join(archive.trim()))?)
    })?;
    let libraries = folder.join("package/bins/linux-x64");
    let metadata: serde_json::Value =
        serde_json::from_slice(&std::fs::read(libraries.join("_nlcBuildMetadata.json"))?)?;
    let release = metadata["buildOptions"]["llamaCpp"]["release"].as_str().context("the package names no release")?;
    Ok((release.into(), libraries))
}

fn questions() -> Vec<Question> {
    let names = |list: &str| -> BTreeSet<&str> {
        Profile::all().flat_map(|profile| profile.list(list)).copied().chain([NO_SUCH_NAME]).collect()
    };
    let labelled = |architecture: &str| Gguf::default().key("general.architecture", architecture);
    let mut questions = Vec::new();
    for name in names("architectures") {
        let is_known = |said: &str| !said.contains(UNKNOWN_ARCHITECTURE);
        questions.push(Question { list: "architectures", name: name.into(), file: labelled(name), is_known });
    }
    for ty in names("types").into_iter().filter_map(TensorType::from_name) {
        // The architecture is looked at only once the table of tensors has been read.
        let file = labelled(NO_SUCH_NAME).tensor("t", &[256, 8], ty);
        let is_known = |said: &str| said.contains(UNKNOWN_ARCHITECTURE);
        questions.push(Question { list: "types", name: ty.to_string(), file, is_known });
    }
    for name in names("pre-tokenizers") {
        let mut file = labelled("llama")
            .key("llama.attention.layer_norm_rms_epsilon", 1e-5f32)
            .key("tokenizer.ggml.model", "gpt2")
            .key("tokenizer.ggml.pre", name)
            .key("tokenizer.ggml.merges", Strings::from_iter(["a b"]));
        let sizes = [
            "context_length",
            "embedding_length",
            "block_count",
            "feed_forward_length",
            "attention.head_count",
            "vocab_size",
        ];
        file.header.keys.extend(sizes.map(|size| Key::new(format!("llama.{size}"), 2u32)));
        // The tokens are missed right after the pre-tokenizer has been accepted.
        let is_known = |said: &str| said.contains("cannot find tokenizer vocab");
        questions.push(Question { list: "pre-tokenizers", name: name.into(), file, is_known });
    }
    questions
}

type Names = BTreeSet<(&'static str, String)>;

fn ask(program: &Path, libraries: &Path, questions: &[Question], files: &[PathBuf]) -> Result<Names> {
    // Later versions put the name of the build into that of the library.
    let is_llama =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libllama."));
    let llama =
        libraries.read_dir()?.flatten().map(|entry| entry.path()).find(is_llama).context("it has no libllama")?;
    let mut command = Command::new(program);
    let said =
        shell::output(command.arg(llama).args(files).env("LD_LIBRARY_PATH", libraries).env("GGML_NO_BACKTRACE", "1"))?;
    let answers = questions.iter().zip(said.split("\n== next file ==\n").skip(1));
    let known: Names = answers
        .filter(|(question, said)| (question.is_known)(said))
        .map(|(question, _)| (question.list, question.name.clone()))
        .collect();
    ensure!(known.iter().all(|(_, name)| name != NO_SUCH_NAME), "its refusals are not recognised");
    ensure!(
        LISTS.iter().all(|list| known.iter().any(|(other, _)| other == list)),
        "it seems to know nothing of a list"
    );
    Ok(known)
}

fn changes(before: &Names, now: &Names) -> String {
    let mut text = String::new();
    for list in LISTS {
        let gained = now.difference(before).filter(|name| name.0 == list).map(|name| format!("+{}", name.1));
        let lost = before.difference(now).filter(|name| name.0 == list).map(|name| format!("-{}", name.1));
        for line in gained.chain(lost).collect::<Vec<_>>().chunks(8) {
            text += &format!("{list}: {}\n", line.join(" "));
        }
    }
    text
}
