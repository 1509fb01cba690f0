//! Reads an output back as any reader would, and compares it with what the input and the edits say it must be.

use super::plan::{Plan, by_shard};
use super::temp::Temp;
use crate::data::{Data, each_chunk};
use crate::error::IoContext;
use crate::model::Part;
use crate::{Error, Progress, Result, Stage};

/// A stretch of the output and the bytes that belong there.
struct Pair<'a> {
    temp: &'a Temp,
    what: String,
    expected: Data,
    found: Data,
}

pub(super) fn verify(plan: &Plan, temps: &[Temp], progress: &dyn Progress) -> Result<()> {
    let mut pairs = Vec::new();
    let tensors = plan.with_projector().flat_map(|plan| by_shard(&plan.model));
    for ((temp, planned), tensors) in temps.iter().zip(plan.all_files()).zip(tensors) {
        let found = temp.contents()?;
        if plan.model.changes.is_empty() {
            pairs.push(Pair { temp, what: "the copy".into(), expected: planned.bytes.clone(), found });
            continue;
        }
        // The offsets come from the header on disk, so a mistake in the layout cannot hide itself.
        let part = Part::read(&temp.target, found).cannot("read back", &temp.target)?;
        if let Some(stop) = &part.parsed.stop {
            return Err(Error::Verification(format!("the new header cannot be read: {}", stop.reason)));
        }
        if part.parsed.header != planned.header || part.file.len() != planned.bytes.len() {
            return Err(Error::Verification("the header or the length is not the planned one".into()));
        }
        pairs.extend(tensors.iter().zip(part.entries()).map(|(tensor, entry)| {
            let found = part.file.slice(part.parsed.data_start().saturating_add(entry.offset), tensor.size);
            Pair { temp, what: format!("tensor {}", tensor.name), expected: tensor.data.clone(), found }
        }));
    }

    let differs =
        |pair: &Pair| Error::Verification(format!("{} reads back differently; did the input change?", pair.what));
    if let Some(pair) = pairs.iter().find(|pair| pair.expected.len() != pair.found.len()) {
        return Err(differs(pair));
    }
    progress.begin(Stage::Verifying, pairs.iter().map(|pair| pair.expected.len()).sum());
    each_chunk(pairs.iter().map(|pair| (pair, pair.expected.len())), progress, |pair, range, [left, right]| {
        let expected = left.read(&pair.expected, range).cannot("read", plan.model.path())?;
        let found = right.read(&pair.found, range).cannot("read back", &pair.temp.target)?;
        if expected == found { Ok(()) } else { Err(differs(pair)) }
    })
}
