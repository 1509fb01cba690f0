//! A real model is edited in place, split and merged, and llama.cpp must say the same as before. `hash` and `edit`
//! must agree with the tools that they stand in for.

mod reshaping;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ggufix_testkit::Gguf;

use crate::models::{self, Generator};
use crate::{llama, shell};

/// The programs, and a folder with the sound model as `sound.gguf`.
struct Bench {
    folder: tempfile::TempDir,
    ggufix: PathBuf,
    builds: [Generator; 2],
}

pub fn run() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let bench = Bench { builds: Generator::both(folder.path())?, ggufix: shell::ggufix()?, folder };
    fs::copy(models::smollm2()?.join("q8_0.gguf"), bench.path("sound.gguf"))?;
    let said = bench.generate("sound.gguf")?;
    println!("the sound model: {}", said[0]);
    in_place(&bench, &said)?;
    shards(&bench, &said)?;
    hashes(&bench)?;
    reshaping::run(&bench, &said)?;
    python_tools(&bench)
}

fn in_place(bench: &Bench, said: &[String]) -> Result<()> {
    fs::copy(bench.path("sound.gguf"), bench.path("m.gguf"))?;
    let longer = format!("--set general.description={}", "x".repeat(10_000));
    let edits = [
        ("a longer header", &*longer),
        ("a header that reuses its padding", "--set general.name=renamed"),
        ("a shorter header", "--remove general.description"),
        ("a rewritten file", "--set general.alignment=4096"),
    ];
    for (what, flags) in edits {
        bench.ggufix(&format!("edit m.gguf --in-place {flags}"))?;
        ensure!(bench.generate("m.gguf")? == said, "after {what} the model says something else");
        println!("in place, {what}: the same text");
    }
    edits.iter().try_for_each(|_| bench.ggufix("undo m.gguf").map(drop))?;
    bench.same_bytes("m.gguf", "sound.gguf")
}

fn shards(bench: &Bench, said: &[String]) -> Result<()> {
    for (edit, limit) in [
        ("general.alignment=8", "--max-tensors 100"),
        ("general.alignment=64", "--max-tensors 100 --no-tensor-first-split"),
        ("general.alignment=4096", "--max-tensors 200"),
        ("general.name=split", "--max-size 60M"),
    ] {
        bench.ggufix(&format!("edit sound.gguf --force --allow-errors -o m.gguf --set {edit}"))?;
        let report = bench.ggufix(&format!("split m.gguf --force -o s {limit}"))?;
        let first = report.split([' ', ',']).find(|word| word.starts_with("s-00001")).context("no shard is named")?;
        bench.ggufix(&format!("merge {first} --force -o merged.gguf"))?;
        bench.same_bytes("merged.gguf", "m.gguf")?;
        ensure!(bench.generate(first)? == said, "split with {edit}, the model says something else");
        println!("split and merged with {edit}: the same text and bytes");
    }
    ensure!(bench.generate("merged.gguf")? == said, "the merged model says something else");
    let first = "s-00001-of-00003.gguf";
    bench.ggufix(&format!("edit {first} --in-place --set general.description={}", "x".repeat(10_000)))?;
    ensure!(bench.generate(first)? == said, "a set that was edited in place says something else");

    bench.tool("llama-gguf-split", &format!("--merge {first} theirs.gguf"))?;
    ensure!(bench.generate("theirs.gguf")? == said, "llama-gguf-split merges our shards into something else");
    bench.tool("llama-gguf-split", "--split-max-tensors 100 sound.gguf theirs")?;
    bench.ggufix("merge theirs-00001-of-00003.gguf --force -o merged.gguf")?;
    println!("shards are interchangeable with llama-gguf-split's");
    bench.same_bytes("merged.gguf", "sound.gguf")
}

fn hashes(bench: &Bench) -> Result<()> {
    // What both print, and whether they succeed.
    let both = |line: &str| -> Result<(String, bool)> {
        let mut ours = Command::new(&bench.ggufix);
        let [ours, theirs] = [ours.arg("hash"), &mut llama::tool("llama-gguf-hash")?].map(|command| {
            let done = command.args(line.split(' ')).current_dir(&bench.folder).output();
            done.map(|done| (String::from_utf8_lossy(&done.stdout).into_owned(), done.status.success()))
        });
        let (ours, theirs) = (ours?, theirs?);
        let differing = ours.0.lines().zip(theirs.0.lines()).find(|(ours, theirs)| ours != theirs);
        ensure!(ours == theirs, "hash {line} differs from llama-gguf-hash: {differing:?}");
        Ok(theirs)
    };
    for line in ["sound.gguf", "--xxh64 --no-layer sound.gguf", "--uuid sound.gguf", "--sha1 s-00002-of-00003.gguf"] {
        ensure!(both(line)?.1, "hash {line} fails");
    }
    fs::copy(bench.path("sound.gguf"), bench.path("m.gguf"))?;
    fs::write(bench.path("manifest"), both("--all --uuid m.gguf")?.0)?;
    ensure!(both("--check manifest m.gguf")?.1 && both("--all --no-layer --check manifest m.gguf")?.1, "no match");
    ensure!(!both("--xxh64 --check manifest sound.gguf")?.1, "the manifest vouches for a file that it lacks");
    bench.ggufix("edit m.gguf --in-place --cast blk.3.ffn_up.weight=F16")?;
    ensure!(!both("--xxh64 --check manifest m.gguf")?.1, "the manifest vouches for other weights");
    println!("hash prints the lines of llama-gguf-hash, and checks its manifests");
    Ok(())
}

/// The rows of the table in `docs/editing.md`, and NumPy's reading of an export.
fn python_tools(bench: &Bench) -> Result<()> {
    let python = shell::python("gguf-0.19.0", &["gguf==0.19.0", "huggingface_hub"])?;
    let tool = |name: &str, line: &str| bench.run(Command::new(python.with_file_name(name)), line);
    let templates = r#"[{"name":"default","template":"{{a}}"},{"name":"rag","template":"{{b}}"}]"#;
    fs::write(bench.path("config.json"), format!(r#"{{"chat_template":{templates}}}"#))?;
    fs::write(bench.path("t.jinja"), "{{ c }}\r\n")?;
    bench.ggufix("sample sample.gguf")?;
    bench.ggufix("fix sample.gguf -o small.gguf")?;
    let by_name = |name: &str| -> Result<Gguf> {
        let mut model = Gguf::parse(&fs::read(bench.path(name))?);
        model.header.keys.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(model)
    };
    let list = format!("--chat-template {templates}");
    for (theirs, ours) in [
        ("--general-name 7 --general-description 8", "--set general.name=7 --set general.description=8"),
        ("--chat-template {{d}} --pre-tokenizer qwen2", "--chat-template {{d}} --set tokenizer.ggml.pre=qwen2"),
        (&list, &list),
        ("--chat-template-config config.json", "--chat-template-file config.json"),
        (
            "--chat-template-file t.jinja --remove-metadata general.name",
            "--chat-template-file t.jinja --remove general.name",
        ),
        ("--special-token eos he --special-token-by-id mask 3", "--special-token eos=he --special-token-id mask=3"),
    ] {
        tool("gguf-new-metadata", &format!("small.gguf theirs.gguf --force {theirs}"))?;
        bench.ggufix(&format!("edit small.gguf -o ours.gguf --force --allow-errors {ours}"))?;
        ensure!(
            by_name("ours.gguf")? == by_name("theirs.gguf")?,
            "edit {ours} differs from gguf-new-metadata {theirs}"
        );
    }

    for name in ["ours.gguf", "theirs.gguf"] {
        bench.ggufix(&format!("edit small.gguf --force -o {name} --cast *attn*:2d=Q8_0 --cast *ffn*:2d=F16"))?;
    }
    tool("gguf-set-metadata", "theirs.gguf llama.context_length 64 --force")?;
    bench.ggufix("edit ours.gguf --in-place --set llama.context_length=64")?;
    bench.same_bytes("ours.gguf", "theirs.gguf")?;
    let mut convert = Command::new("sh");
    convert.args(["-c", r#"echo YES | "$0" "$@""#]).arg(python.with_file_name("gguf-convert-endian"));
    bench.run(convert, "theirs.gguf big")?;
    bench.ggufix("edit ours.gguf --in-place --allow-errors --byte-order big")?;
    bench.same_bytes("ours.gguf", "theirs.gguf")?;
    println!("edit does what gguf-new-metadata, gguf-set-metadata and gguf-convert-endian do");

    bench.ggufix("export sound.gguf --tensors blk.0.attn_k.weight -o t.npy")?;
    let mut compare = Command::new(&python);
    compare.arg("-c").arg(
        "import gguf, numpy\n\
         t = next(t for t in gguf.GGUFReader('sound.gguf').tensors if t.name == 'blk.0.attn_k.weight')\n\
         assert numpy.array_equal(numpy.load('t.npy'), gguf.dequantize(t.data, t.tensor_type))",
    );
    shell::output(compare.current_dir(&bench.folder))?;
    println!("NumPy reads an exported tensor as gguf-py decodes it");
    Ok(())
}

impl Bench {
    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs `command` in the folder, with the words of `line` as further arguments.
    fn run(&self, mut command: Command, line: &str) -> Result<String> {
        shell::output(command.args(line.split(' ')).current_dir(&self.folder))
    }

    fn ggufix(&self, line: &str) -> Result<String> {
        self.run(Command::new(&self.ggufix), line)
    }

    fn tool(&self, name: &str, line: &str) -> Result<String> {
        self.run(llama::tool(name)?, line)
    }

    fn generate(&self, model: &str) -> Result<Vec<String>> {
        self.builds.iter().map(|build| build.generate(&self.path(model)).context(build.runtime.clone())).collect()
    }

    fn same_bytes(&self, a: &str, b: &str) -> Result<()> {
        ensure!(fs::read(self.path(a))? == fs::read(self.path(b))?, "{a} has other bytes than {b}");
        Ok(())
    }
}
