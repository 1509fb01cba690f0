//! The envelope of the binary files that ggufix stores: patches and undo files.

use std::path::Path;

use sha2::{Digest, Sha256};

use crate::data::Data;
use crate::error::IoContext;
use crate::{Error, Result};

/// A stored format: eight bytes of magic, a u32 version, a u64 length, that many bytes, and the SHA-256 of all these.
pub(crate) struct Envelope {
    pub(crate) magic: [u8; 8],
    pub(crate) version: u32,
    /// Such as `patch`.
    pub(crate) noun: &'static str,
}

impl Envelope {
    const PREAMBLE_BYTES: usize = 20;
    const DIGEST_BYTES: usize = 32;
    pub(crate) const MAX_BODY_BYTES: u64 = 1 << 30;

    /// The bytes of a file with this `body`.
    pub(crate) fn seal(&self, body: &[u8]) -> Result<Vec<u8>> {
        let len = body.len() as u64;
        if len > Self::MAX_BODY_BYTES {
            return Err(Error::Usage(format!("the headers are too large for one {}", self.noun)));
        }
        let mut bytes = [&self.magic[..], &self.version.to_le_bytes(), &len.to_le_bytes(), body].concat();
        bytes.extend(Sha256::digest(&bytes));
        Ok(bytes)
    }

    /// The body of `file`, and whatever follows the envelope.
    pub(crate) fn open(&self, file: &Data, path: &Path) -> Result<(Vec<u8>, Data)> {
        let preamble = file.read_up_to(0, Self::PREAMBLE_BYTES).cannot("read", path)?;
        let rest = preamble.strip_prefix(&self.magic);
        let rest = rest.ok_or_else(|| Error::input(path, format!("it is not a ggufix {}", self.noun)))?;
        let (version, len) = rest.split_first_chunk().ok_or_else(|| self.damaged(path))?;
        let version = u32::from_le_bytes(*version);
        if version != self.version {
            return Err(Error::input(path, format!("it has version {version}, which needs a newer ggufix")));
        }
        let len = u64::from_le_bytes(len.try_into().map_err(|_| self.damaged(path))?);
        let end = len.saturating_add((Self::PREAMBLE_BYTES + Self::DIGEST_BYTES) as u64);
        if len > Self::MAX_BODY_BYTES || end > file.len() {
            return Err(self.damaged(path));
        }

        let mut bytes = file.read_up_to(0, end as usize).cannot("read", path)?;
        let digest = bytes.split_off(bytes.len() - Self::DIGEST_BYTES);
        if Sha256::digest(&bytes)[..] != digest {
            return Err(self.damaged(path));
        }
        bytes.drain(..Self::PREAMBLE_BYTES);
        Ok((bytes, file.slice(end, u64::MAX)))
    }

    pub(crate) fn damaged(&self, path: &Path) -> Error {
        Error::input(path, format!("the {} is damaged or cut short", self.noun))
    }
}
