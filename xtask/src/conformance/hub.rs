//! The real Hub as a source, and a real model on the tests' stand-in for the Hub, which huggingface_hub must accept.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use ggufix_testkit::hub::{Hub, commit_id, sha256};
use ggufix_testkit::{Gguf, MERGES};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{models, shell};

const SMOLLM2: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
const MODEL: &str = "hf://owner/repo/m.gguf";
const MB: usize = 1_000_000;

pub fn run() -> Result<()> {
    let smollm2 = models::smollm2()?;
    let sound = Gguf::parse(&fs::read(smollm2.join("q4_0.gguf"))?);
    real_source(&sound, &smollm2.join("source"))?;
    stand_in_and_cache(&sound)?;
    bytes_moved(&sound)
}

/// Someone without a token, with an empty folder and an empty cache.
struct User {
    folder: TempDir,
    ggufix: PathBuf,
    variables: Vec<(&'static str, String)>,
}

impl User {
    fn of_the_real_hub() -> Result<Self> {
        let variables = vec![("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1".into())];
        Ok(Self { folder: tempfile::tempdir()?, ggufix: shell::ggufix()?, variables })
    }

    fn of(hub: &Hub) -> Result<Self> {
        let mut user = Self::of_the_real_hub()?;
        let to_the_stand_in = ["HF_ENDPOINT", "http_proxy", "https_proxy"].map(|name| (name, hub.server.url("")));
        user.variables.extend(to_the_stand_in.into_iter().chain([("no_proxy", "127.0.0.1".into())]));
        Ok(user)
    }

    fn command(&self, program: &Path) -> Command {
        let (mut command, home) = (Command::new(program), self.path("hf"));
        command.current_dir(&self.folder).env("HF_HUB_CACHE", home.join("hub")).env("HF_HOME", home);
        command.envs(self.variables.iter().cloned());
        command
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn ggufix(&self, args: &[&str]) -> Result<String> {
        shell::output(self.command(&self.ggufix).args(args))
    }

    /// What `args` writes to `-o`.
    fn written_by(&self, args: &[&str]) -> Result<Vec<u8>> {
        self.ggufix(&[args, &["-o", "out.gguf", "--force"]].concat())?;
        Ok(fs::read(self.path("out.gguf"))?)
    }

    /// Downloads with huggingface_hub.
    fn download(&self, repository: &str, file: &str, revision: &str) -> Result<Value> {
        let mut python = self.command(&shell::python("gguf-0.19.0", &["gguf==0.19.0", "huggingface_hub"])?);
        python.arg(shell::root().join("xtask/python/hub_download.py")).args([repository, file, revision]);
        Ok(serde_json::from_str(&shell::output(&mut python)?)?)
    }

    fn go_offline(&mut self) {
        self.variables.push(("HF_HUB_OFFLINE", "1".into()));
    }
}

/// The repository must give the same repair and the same findings as its download.
fn real_source(sound: &Gguf, download: &Path) -> Result<()> {
    let mut user = User::of_the_real_hub()?;
    fs::write(user.path("bare.gguf"), sound.clone().without(MERGES).bytes())?;
    let (download, repository) = (download.to_string_lossy(), format!("hf://{SMOLLM2}"));
    let repaired = |user: &User, source: &str| user.written_by(&["fix", "bare.gguf", "--source", source]);
    let expected = repaired(&user, &download)?;
    ensure!(Gguf::parse(&expected).header.get(MERGES) == sound.header.get(MERGES), "the merges are not restored");

    let page = format!("https://huggingface.co/{SMOLLM2}");
    for source in [&repository, &page, &format!("{page}/blob/main/tokenizer.json")] {
        ensure!(repaired(&user, source)? == expected, "{source} gives another repair than its download");
        println!("--source {source}: the same repair as from its download");
    }
    let report = |source: &str| user.ggufix(&["check", "out.gguf", "--json", "--source", source]);
    ensure!(report(&repository)? == report(&download)?, "{repository} gives other findings than its download");

    let commit = user.download(SMOLLM2, "tokenizer.json", "main")?["commit"].take();
    user.go_offline();
    for source in [repository.clone(), format!("{repository}@{}", commit.as_str().unwrap_or_default())] {
        ensure!(repaired(&user, &source)? == expected, "offline, {source} gives another repair");
        println!("--source {source}: the same offline, from huggingface_hub's cache");
    }
    Ok(())
}

/// The tests are worth only as much as their stand-in is like the Hub.
fn stand_in_and_cache(sound: &Gguf) -> Result<()> {
    let (bytes, others) = (sound.bytes(), ["README.md", "a/b.txt", "config.json"]);
    let hub = Hub::with(others.map(|name| (name, b"{}".to_vec())).into_iter().chain([("m.gguf", bytes.clone())]));
    let mut user = User::of(&hub)?;
    let files = [&others[..], &["m.gguf"]].concat();
    let expected = json!({ "commit": commit_id(0), "etag": sha256(&bytes), "size": bytes.len(), "files": files });
    let learnt = user.download("owner/repo", "m.gguf", "main")?;
    ensure!(learnt == expected, "huggingface_hub reads the stand-in as {learnt}");
    // Without a token the answer is a bare 401, which huggingface_hub interprets only for https addresses.
    user.variables.extend([("HF_HUB_DISABLE_IMPLICIT_TOKEN", "0".into()), ("HF_TOKEN", "hf_made_up".into())]);
    for (repository, file, revision, error) in [
        ("owner/typo", "m.gguf", "main", "RepositoryNotFoundError"),
        ("owner/repo", "m.gguf", "typo", "RevisionNotFoundError"),
        ("owner/repo", "typo.gguf", "main", "RemoteEntryNotFoundError"),
    ] {
        let learnt = user.download(repository, file, revision)?;
        ensure!(learnt["error"] == error, "huggingface_hub takes the stand-in's {error} for {learnt}");
    }
    println!("huggingface_hub lists, downloads and is refused by the stand-in as by the Hub");

    bucket(&user, &files, &bytes)?;

    hub.take_sent();
    user.ggufix(&["check", MODEL])?;
    ensure!(hub.take_sent() < 1000, "the download in the cache was not used");
    user.go_offline();
    fs::write(user.path("cut.gguf"), &bytes[..50 * MB])?;
    let said = user.ggufix(&["update", "cut.gguf", "--from", MODEL, "--in-place"])?;
    ensure!(fs::read(user.path("cut.gguf"))? == bytes && hub.take_sent() == 0, "offline: {said}");
    println!("its download serves check, and offline a proven update");
    Ok(())
}

/// huggingface_hub and ggufix must find a bucket's files at the same addresses.
fn bucket(user: &User, files: &[&str], model: &[u8]) -> Result<()> {
    let mut python = user.command(&shell::python("gguf-0.19.0", &["gguf==0.19.0", "huggingface_hub"])?);
    python.arg("-c").arg(
        "import json, huggingface_hub as hub\n\
         files = [file.path for file in hub.list_bucket_tree('owner/bucket', recursive=True)]\n\
         print(json.dumps([files, hub.get_bucket_file_metadata('owner/bucket', 'm.gguf').size]))",
    );
    let learnt: Value = serde_json::from_str(&shell::output(&mut python)?)?;
    ensure!(learnt == json!([files, model.len()]), "huggingface_hub reads the stand-in's bucket as {learnt}");
    let shown: Value = serde_json::from_str(&user.ggufix(&["show", "hf://buckets/owner/bucket", "--json"])?)?;
    ensure!(shown["bytes"] == model.len(), "ggufix reads the bucket as {shown}");
    println!("huggingface_hub and ggufix list the stand-in's bucket alike");
    Ok(())
}

fn bytes_moved(sound: &Gguf) -> Result<()> {
    let corrected = sound.clone().key("tokenizer.chat_template", "{% for m in messages %}{{ m.content }}{% endfor %}");
    let (old, new, header) = (sound.bytes(), corrected.bytes(), sound.header.to_bytes()?.len());
    let hub = Hub::with([("m.gguf", old.clone())]);
    let user = User::of(&hub)?;
    let within = |what: &str, most: usize| {
        let (requests, sent) = (hub.server.take_requests().len() + hub.storage.take_requests().len(), hub.take_sent());
        println!("{what}: {:.2} MB in {requests} requests (at most {:.2} MB)", sent as f64 / 1e6, most as f64 / 1e6);
        ensure!(sent <= most, "{what} moved too much");
        Ok(())
    };
    user.ggufix(&["check", MODEL])?;
    within(&format!("check, a header of {header} bytes in a file of {}", old.len()), 2 * header + 2 * MB)?;

    let with_change = |tensor: &str, change: fn(&mut Vec<u8>)| {
        let mut model = corrected.clone();
        model.position(tensor).into_iter().for_each(|at| change(&mut model.data[at]));
        model.bytes()
    };
    let one_byte = |data: &mut Vec<u8>| {
        let at = data.len() / 3;
        data[at] ^= 1;
    };
    for (what, local, published, most) in [
        ("a changed header", &old[..], new.clone(), 12 * MB),
        ("and a changed tensor", &old, with_change("blk.7.ffn_down.weight", |data| data.reverse()), 12 * MB),
        ("and one byte of a norm", &old, with_change("blk.7.ffn_norm.weight", |data| data[1100] ^= 1), 12 * MB),
        ("and one byte of a matrix", &old, with_change("blk.7.ffn_down.weight", one_byte), old.len()),
        ("a download cut at 80 MB", &old[..80 * MB], old.clone(), old.len() - 80 * MB + 2 * header + 2 * MB),
    ] {
        hub.commit([("m.gguf", published.clone())]);
        fs::write(user.path("m.gguf"), local)?;
        ensure!(user.written_by(&["update", "m.gguf", "--from", MODEL])? == published, "{what}: other bytes");
        within(&format!("update, {what}"), most)?;
    }

    fs::write(user.path("m.gguf"), &old)?;
    let unhashed = hub.storage.url(&format!("/{}", sha256(&new)));
    let written = user.written_by(&["update", "m.gguf", "--from", &unhashed, "--unproven"])?;
    ensure!(written == new, "without a hash: other bytes");
    within("update, a changed header on a server without hashes", 12 * MB)
}
