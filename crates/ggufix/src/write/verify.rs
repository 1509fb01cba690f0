//! Verifies temporary files before they get their names.

use std::path::Path;

use super::temp::Temp;
use crate::plan::{Origin, PlannedFile, ReadBack};
use crate::{Error, Progress, Result, Stage};

/// Verifies each of `temps` against its file, whose bytes come from the file `input`.
pub(super) fn verify(files: &[&PlannedFile], temps: &[Temp], input: &Path, progress: &dyn Progress) -> Result<()> {
    let mut read_back = ReadBack::default();
    let mut summed = Vec::new();
    for (temp, planned) in temps.iter().zip(files) {
        let found = temp.contents()?;
        if let Origin::Exact(Some((checksum, doubt))) = &planned.origin {
            planned.ensure_length_of(&found)?;
            summed.push((temp, found, checksum, doubt));
        } else {
            read_back.add(planned, &temp.target, found)?;
        }
    }

    let summed_bytes: u64 = summed.iter().map(|(_, found, ..)| found.len()).sum();
    progress.begin(Stage::Verifying, read_back.bytes() + summed_bytes);
    for (temp, found, checksum, doubt) in summed {
        if !checksum.fits(&found, &temp.target, progress)? {
            return Err(Error::Verification(doubt.clone()));
        }
    }
    read_back.compare(input, progress)
}
