//! What the targets share. Each writes its own seeds when it starts, so no corpus is kept.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ggufix::{FixOptions, Model, Plan, WriteOptions};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

/// The bytes of the repaired sample model.
pub static SOUND: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let (folder, sample) = (Folder::default(), ggufix::broken_sample().unwrap());
    let plan = ggufix::fix(&folder.model("broken.gguf", &sample), &FixOptions::default()).unwrap().plan.unwrap();
    fs::read(&plan.write(folder.path("sound.gguf"), &WriteOptions::default()).unwrap().paths[0]).unwrap()
});

/// The files of one input, in memory where the system offers that.
pub struct Folder(TempDir);

impl Default for Folder {
    fn default() -> Self {
        Self(tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap())
    }
}

impl Folder {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> PathBuf {
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    pub fn model(&self, name: &str, bytes: &[u8]) -> Model {
        Model::open(self.write(name, bytes)).unwrap()
    }

    /// Writes a plan, if it is small. It may be refused.
    pub fn carry_out(&self, plan: ggufix::Result<Plan>) -> Option<ggufix::Result<ggufix::Written>> {
        let plan = plan.ok().filter(|plan| plan.size() < 1 << 20)?;
        Some(plan.write(self.path("out.gguf"), &WriteOptions::default()))
    }
}

pub fn seed(target: &str, seeds: impl IntoIterator<Item = Vec<u8>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).unwrap();
    seeds.into_iter().enumerate().for_each(|(at, seed)| fs::write(corpus.join(format!("seed-{at}")), seed).unwrap());
}

/// Puts `body` into the envelope of patches and undo files. No fuzzer would get past its checksum.
pub fn seal(magic: &[u8; 8], body: &[u8]) -> Vec<u8> {
    let mut file = [magic, &1u32.to_le_bytes()[..], &(body.len() as u64).to_le_bytes(), body].concat();
    file.extend(Sha256::digest(&file));
    file
}

/// The body of such an envelope, and what follows it.
pub fn unseal(file: &[u8]) -> (&[u8], &[u8]) {
    let (body, rest) = file[20..].split_at(u64::from_le_bytes(file[12..20].try_into().unwrap()) as usize);
    (body, &rest[32..])
}
