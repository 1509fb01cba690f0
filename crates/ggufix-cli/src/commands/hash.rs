use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ggufix::format::Escaped;
use ggufix::words::count;
use ggufix::{Algorithm, Hash, HashOptions, Manifest, Model, without_secrets};

use crate::Status;
use crate::output::notice;
use crate::progress::Bar;

const MORE: &str = "\
The flags and the lines are those of llama-gguf-hash.
Exit code with --check: 0 if the manifest agrees, 1 if it does not or lacks some weights, 2 if it cannot be read.

Examples:
  ggufix hash model.gguf --sha256 > model.manifest
  ggufix hash model.gguf --check model.manifest";

#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Args {
    /// A file. Of a set, only this shard is hashed
    model: PathBuf,
    /// Use XXH64 [default]
    #[arg(long)]
    xxh64: bool,
    /// Use SHA-1
    #[arg(long)]
    sha1: bool,
    /// Use SHA-256
    #[arg(long)]
    sha256: bool,
    /// Use all three
    #[arg(long)]
    all: bool,
    /// Make a version 5 UUID of the weights
    #[arg(long)]
    uuid: bool,
    /// Leave out the hashes of single tensors
    #[arg(long, alias = "no_layer")]
    no_layer: bool,
    /// Hash all shards of the set, which gives the hashes of the merged file
    #[arg(long)]
    whole_set: bool,
    /// Compare with an earlier output of this command
    #[arg(short, long, value_name = "MANIFEST")]
    check: Option<PathBuf>,
}

/// The path as it was typed, because the lines of a manifest are found by it.
fn shown(path: &Path) -> String {
    Escaped(without_secrets(path).as_os_str().as_encoded_bytes()).to_string()
}

fn line(hash: &Hash, file: &str) -> String {
    let tensor = hash.tensor.as_ref().map(|name| format!(":{name}")).unwrap_or_default();
    format!("{:8}  {}  {file}{tensor}", hash.algorithm, hash.digest)
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let manifest = self.check.as_ref().map(Manifest::open).transpose()?;
        let model = Model::open(&self.model)?;
        let options = self.options(manifest.as_ref());
        let hashes = ggufix::hash(&model, &options)?;
        if options.skips_shards_of(&model) {
            notice(&"this covers only one shard of the model; --whole-set covers all its weights");
        }
        let file = shown(&self.model);
        let Some((manifest, name)) = manifest.zip(self.check.as_deref().map(shown)) else {
            hashes.iter().try_for_each(|hash| writeln!(out, "{}", line(hash, &file)))?;
            return Ok(Status::Success);
        };

        let algorithms: String = manifest.algorithms().iter().map(|algorithm| format!("  {algorithm}")).collect();
        writeln!(out, "manifest  {name}{algorithms}")?;
        let check = manifest.check(&file, &hashes);
        for (hash, agrees) in hashes.iter().zip(&check.agrees) {
            let result = match agrees {
                Some(true) => "Ok",
                Some(false) => "Mismatch",
                None => "Not Found",
            };
            writeln!(out, "{}  -  {result}", line(hash, &file))?;
        }
        for tensor in &check.absent {
            writeln!(out, "{file}:{}  -  Absent", Escaped(tensor.as_bytes()))?;
        }
        if !check.unlisted.is_empty() {
            notice(&format_args!(
                "the manifest has no hash of the whole model, and lacks {}",
                count(check.unlisted.len(), "tensor")
            ));
        }
        let result = match check.verdict() {
            Some(true) => "Success",
            Some(false) => "Failure",
            None => "Manifest Missing Entry",
        };
        writeln!(out, "\nVerification results for {name} - {result}")?;
        Ok(if check.verdict() == Some(true) { Status::Success } else { Status::Found })
    }

    fn options(&self, manifest: Option<&Manifest>) -> HashOptions {
        let asked = [
            (Algorithm::Xxh64, self.xxh64 || self.all),
            (Algorithm::Sha1, self.sha1 || self.all),
            (Algorithm::Sha256, self.sha256 || self.all),
            (Algorithm::Uuid, self.uuid),
        ];
        let mut options = HashOptions::default();
        options.algorithms = asked.into_iter().filter_map(|(algorithm, asked)| asked.then_some(algorithm)).collect();
        if options.algorithms.is_empty() {
            options.algorithms.extend(manifest.and_then(|manifest| manifest.algorithms().first().copied()));
        }
        options.no_layer = self.no_layer;
        options.whole_set = self.whole_set;
        options.progress = Some(Bar::new());
        options
    }
}
