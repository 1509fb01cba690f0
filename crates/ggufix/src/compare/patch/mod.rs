//! Patches: one model's files as pieces of another's, and the bytes that those lack.

mod index;
mod make;

use std::path::{Path, PathBuf};

use self::index::{Base, Index, Piece, PieceKind};
use crate::data::Data;
use crate::error::IoContext;
use crate::plan::{Checksum, PlannedFile};
use crate::words::{count, number, quote_path};
use crate::write::checksum::{fingerprint, sample};
use crate::{Error, Model, Plan, Result, store};

/// What turns one model into another, byte for byte. `docs/comparing.md` describes the file.
pub struct Patch {
    path: PathBuf,
    index: Index,
    /// What follows the index in the file.
    tail: Data,
}

impl Patch {
    /// Reads the index of a patch. New tensor data stays in the file until it is needed.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(path.as_ref(), &store::open_file(path.as_ref()).cannot("open", path.as_ref())?)
    }

    fn read(path: &Path, file: &Data) -> Result<Self> {
        let (index, tail) = Index::read(file, path)?;
        Ok(Self { path: path.into(), index, tail })
    }

    /// The plan to rebuild the other model from `base`, which is refused unless the patch was made from it.
    ///
    /// Here the headers, samples of the weights, and all that the patch replaces are compared. Writing the plan
    /// verifies the rest before it keeps anything.
    pub fn apply(&self, base: &Model) -> Result<Plan> {
        base.ensure_settled()?;
        if let Some(why) = self.why_not_base(base)? {
            let why = if self.is_result(base)? { "it has been patched already".into() } else { why };
            return Err(Error::input(
                &self.path,
                format!("it is for another file than {}: {why}", quote_path(base.path())),
            ));
        }
        let mismatch = format!(
            "the result is not the one that the patch was made for: the weights of {} are not those of its base, or the patch is damaged",
            quote_path(base.path())
        );
        let inline = Data::new(self.index.inline.clone());
        let piece = |&Piece { kind, start, len }: &Piece| match kind {
            PieceKind::Zeros => Data::zeros(len),
            PieceKind::Inline => inline.slice(start, len),
            PieceKind::Tail => self.tail.slice(start, len),
            PieceKind::Base(part) => base.files.parts[part].file.slice(start, len),
        };
        let files = self.index.targets.iter().map(|target| {
            let bytes = Data::chain(target.pieces.iter().map(piece));
            PlannedFile::checked(bytes, Checksum::Fingerprint(target.fingerprint.clone()), &mismatch)
        });
        let mut plan = crate::compare::exact_plan(base, files.collect())?;
        plan.protect(std::slice::from_ref(&self.path));
        Ok(plan)
    }

    fn why_not_base(&self, base: &Model) -> Result<Option<String>> {
        let parts = &base.files.parts;
        let expected = &self.index.bases;
        if parts.len() != expected.len() {
            return Ok(Some(format!("its base is in {}", count(expected.len(), "file"))));
        }
        for ((part, expected), used) in parts.iter().zip(expected).zip(self.index.used_ranges(parts.len())) {
            if part.file.len() != expected.len {
                return Ok(Some(format!(
                    "its base has {} bytes, not {}",
                    number(expected.len),
                    number(part.file.len())
                )));
            }
            if Base::of(&part.file, expected.head_len, used, &part.path)? != *expected {
                return Ok(Some("its base has the same size, but other contents".into()));
            }
        }
        Ok(None)
    }

    fn is_result(&self, model: &Model) -> Result<bool> {
        let pairs = || model.files.parts.iter().zip(&self.index.targets);
        let mut same = model.files.parts.len() == self.index.targets.len()
            && pairs().all(|(part, target)| target.len() == Some(part.file.len()));
        for (part, target) in pairs() {
            same = same && fingerprint(&part.file, &part.path, &())? == target.fingerprint;
        }
        Ok(same)
    }
}

impl Base {
    /// The checksum of the result covers the ranges that it `used`, so only the rest is read in full.
    fn of(file: &Data, head_len: u64, used: Vec<(u64, u64)>, path: &Path) -> Result<Self> {
        let probes = [Data::new(sample(file, path)?), file.slice(0, head_len)];
        let fingerprint = fingerprint(&Data::chain(probes.into_iter().chain(super::outside(file, used))), path, &())?;
        Ok(Self { len: file.len(), head_len, fingerprint })
    }
}
