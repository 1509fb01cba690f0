//! The hashes of `llama-gguf-hash`: of each tensor's bytes, and of all tensors in table order. Keys are not hashed.

use std::fmt;
use std::sync::Arc;

use ggufix_format::Text;
use rayon::prelude::*;
use sha1::Sha1;
use sha2::{Digest, Sha256};
use xxhash_rust::xxh64::Xxh64;

use crate::data::Data;
use crate::model::Storage;
use crate::write::checksum::in_order;
use crate::{Error, Model, Progress, Result, Stage, Tensor};

/// The namespace of llama.cpp's version 5 UUIDs.
const UUID_NAMESPACE: u128 = 0xef001206_dadc_5f6d_a15f_3359e577d4e5;

/// A kind of hash. They are ordered as `llama-gguf-hash` prints them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Algorithm {
    Xxh64,
    Sha1,
    Sha256,
    /// A name for the model as a whole, made from SHA-1. Single tensors have none.
    Uuid,
}

impl Algorithm {
    pub(super) const STRONGEST_FIRST: [Self; 4] = [Self::Sha256, Self::Sha1, Self::Xxh64, Self::Uuid];
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Xxh64 => "xxh64",
            Self::Sha1 => "sha1",
            Self::Sha256 => "sha256",
            Self::Uuid => "uuid",
        })
    }
}

/// What to hash.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct HashOptions {
    /// If there are none, XXH64.
    pub algorithms: Vec<Algorithm>,
    /// Leave out the hashes of single tensors.
    pub no_layer: bool,
    /// Hash all shards of a set, as if they were merged, and not only the one that was named.
    pub whole_set: bool,
    /// Receives the progress of the reading.
    pub progress: Option<Arc<dyn Progress>>,
}

/// The hash of one tensor, or of all.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hash {
    /// How it was computed.
    pub algorithm: Algorithm,
    /// `None` for all tensors together.
    pub tensor: Option<Text>,
    /// In lower-case hexadecimal.
    pub digest: String,
}

enum Hasher {
    Xxh64(Xxh64),
    Sha1(Sha1),
    Sha256(Sha256),
    Uuid(Sha1),
}

impl Hasher {
    fn new(algorithm: Algorithm) -> Self {
        match algorithm {
            Algorithm::Xxh64 => Self::Xxh64(Xxh64::new(0)),
            Algorithm::Sha1 => Self::Sha1(Sha1::new()),
            Algorithm::Sha256 => Self::Sha256(Sha256::new()),
            Algorithm::Uuid => Self::Uuid(Sha1::new_with_prefix(UUID_NAMESPACE.to_be_bytes())),
        }
    }

    fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Xxh64(hasher) => hasher.update(bytes),
            Self::Sha1(hasher) | Self::Uuid(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
        }
    }

    fn finish(self, tensor: Option<&Text>) -> Hash {
        let (algorithm, digest) = match self {
            Self::Xxh64(hasher) => (Algorithm::Xxh64, format!("{:016x}", hasher.digest())),
            Self::Sha1(hasher) => (Algorithm::Sha1, format!("{:x}", hasher.finalize())),
            Self::Sha256(hasher) => (Algorithm::Sha256, format!("{:x}", hasher.finalize())),
            Self::Uuid(hasher) => {
                // RFC 9562 puts the version in one nibble, and the variant in two bits of another.
                let mut bytes = hasher.finalize();
                bytes[6] = bytes[6] & 0x0f | 0x50;
                bytes[8] = bytes[8] & 0x3f | 0x80;
                let hex = format!("{bytes:x}");
                (Algorithm::Uuid, [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..32]].join("-"))
            }
        };
        Hash { algorithm, tensor: tensor.cloned(), digest }
    }
}

/// Hashes each tensor and then all together, in one pass.
pub fn hash(model: &Model, options: &HashOptions) -> Result<Vec<Hash>> {
    let tensors = tensors_to_hash(model, options.whole_set)?;
    let mut algorithms =
        if options.algorithms.is_empty() { vec![Algorithm::Xxh64] } else { options.algorithms.clone() };
    algorithms.sort_unstable();
    algorithms.dedup();
    let per_tensor = || algorithms.iter().copied().filter(|it| !options.no_layer && *it != Algorithm::Uuid);
    // The hashers of the whole model come first, and those of the current tensor follow.
    let mut hashers: Vec<Hasher> = algorithms.iter().copied().chain(per_tensor()).map(Hasher::new).collect();

    let mut hashes = Vec::new();
    let mut rest = tensors.iter().peekable();
    let mut hashed_bytes = 0;
    let mut consume = |mut chunk: &[u8]| {
        while let Some(tensor) = rest.peek() {
            let (now, later) = chunk.split_at((tensor.size - hashed_bytes).min(chunk.len() as u64) as usize);
            hashers.par_iter_mut().for_each(|hasher| hasher.update(now));
            chunk = later;
            hashed_bytes += now.len() as u64;
            if hashed_bytes < tensor.size {
                break;
            }
            hashes.extend(hashers.drain(algorithms.len()..).map(|hasher| hasher.finish(Some(&tensor.name))));
            hashers.extend(per_tensor().map(Hasher::new));
            rest.next();
            hashed_bytes = 0;
        }
    };
    let data = Data::chain(tensors.iter().map(|tensor| tensor.data.clone()));
    let progress = options.progress.as_deref().unwrap_or(&());
    progress.begin(Stage::Reading, data.len());
    in_order(&data, model.path(), progress, &mut consume)?;
    // Without any bytes there was no chunk, but there may be empty tensors.
    consume(&[]);
    hashes.extend(hashers.into_iter().take(algorithms.len()).map(|hasher| hasher.finish(None)));
    Ok(hashes)
}

fn tensors_to_hash(model: &Model, whole_set: bool) -> Result<Vec<&Tensor>> {
    model.ensure_settled()?;
    let files = &model.files;
    let named = files.parts.iter().position(|part| part.path.file_name() == model.path().file_name());
    let mut tensors: Vec<&Tensor> = model.tensors().iter().collect();
    if let Some(shard) = named
        && files.storage == Storage::Shards
        && !whole_set
    {
        tensors.retain(|tensor| tensor.shard == shard);
        // One whole shard can be hashed, whatever is wrong with the others.
        if files.parts[shard].parsed.stop.is_none() && tensors.iter().all(|tensor| tensor.is_whole()) {
            return Ok(tensors);
        }
    }
    match model.incompleteness() {
        Some(why) => Err(Error::input(model.path(), why)),
        None => Ok(tensors),
    }
}

impl HashOptions {
    /// Whether hashing `model` with these options leaves out other shards of its set.
    pub fn skips_shards_of(&self, model: &Model) -> bool {
        !self.whole_set && model.files.storage == Storage::Shards
    }
}
