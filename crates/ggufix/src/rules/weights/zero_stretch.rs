use std::io;
use std::ops::Range;

use super::{zero_matrix, zero_norm};
use crate::rules::{Context, Found, NOTHING};
use crate::weights::PIECE_BYTES;
use crate::words::{bytes, count, number};
use crate::{Finding, Runtime, Tensor};

rule! {
    /// A long stretch of the weights is zero bytes, as an unfinished download leaves. Found with `--deep`.
    ///
    /// Download managers and torrent clients give the file its full size first, so it loads and computes garbage.
    /// Sound models have zeros too, in padded or unused rows. A stretch of 64 KiB or more is an error only if it
    /// begins or ends in the middle of a row, runs on into the next tensor, or wipes out a norm. Whole rows in the
    /// middle of a matrix are a note.
    ///
    /// Repair: none without the original. Let the download finish, or download the file again. With `--source`, the
    /// rule `zeroed-weights` restores what is lost.
    name: "zero-stretch",
    family: Weights,
    messages: [],
    check: check,
}

const SHORTEST: u64 = 64 << 10;
/// Fewer zero bytes than this at the end of a row may be weights.
const CHANCE_BYTES: u64 = 32;

/// Zero bytes in one tensor.
type Run<'a> = (&'a Tensor, Range<u64>);

fn check(cx: &Context) -> Found {
    let inspection = cx.inspection()?;
    let mut runs: Vec<(usize, Run)> = Vec::new();
    for (index, (inspected, scanned)) in inspection.scanned().enumerate() {
        // Zeros that the original has too were not lost.
        if !inspected.agrees() {
            runs.extend(scanned.zero_runs.iter().map(|range| (index, (&inspected.tensor, range.clone()))));
        }
    }
    let touch = |(a, (before, end)): &(usize, Run), (b, (_, start)): &(usize, Run)| {
        a + 1 == *b && end.end == before.size && start.start == 0
    };

    let (mut evidence, mut lost, mut whole_rows) = (Vec::new(), 0u64, Vec::new());
    for stretch in runs.chunk_by(touch) {
        let stretch: Vec<&Run> = stretch.iter().map(|(_, run)| run).collect();
        let len: u64 = stretch.iter().map(|(_, range)| range.end - range.start).sum();
        if len < SHORTEST {
            continue;
        }
        if cx.read(is_damage(&stretch, len))? {
            lost = lost.saturating_add(len);
            evidence.push(describe(&stretch, len));
        } else if matches!(stretch[..], [(tensor, range)] if range.end < tensor.size) {
            whole_rows.push(describe(&stretch, len));
        }
    }
    if evidence.is_empty() {
        if whole_rows.is_empty() {
            return NOTHING;
        }
        return Ok(vec![
            Finding::note("a run of whole rows is zero: unused, pruned or, if the checksum differs, lost")
                .evidence_of(whole_rows),
        ]);
    }
    let finding = Finding::error(format!("the download is incomplete: {} of weights are zeros", bytes(lost)))
        .evidence_of(evidence)
        .symptom(Runtime::LLAMA_CPP, "loads the file, and computes garbage")
        .advice("let the download finish, or download the file again; the published checksum tells for sure");
    Ok(vec![finding.hides([zero_matrix::RULE, zero_norm::RULE])])
}

fn is_damage(stretch: &[&Run], len: u64) -> io::Result<bool> {
    let (Some((first, start)), Some((last, end))) = (stretch.first(), stretch.last()) else { return Ok(false) };
    let is_wiped_norm = |(tensor, range): &&Run| *range == (0..tensor.size) && tensor.name.ends_with(b"norm.weight");
    let ignores_tensor_edges = start.start > 0 || end.end < last.size || last.place.is_some_and(|place| place.is_last);
    if stretch.iter().any(is_wiped_norm) || (stretch.len() > 1 && ignores_tensor_edges) {
        return Ok(true);
    }
    // The scan knows a run to the piece; here its edges are found to the byte.
    let before =
        first.data.read_up_to(start.start.saturating_sub(PIECE_BYTES), start.start.min(PIECE_BYTES) as usize)?;
    let after = last.data.read_up_to(end.end, PIECE_BYTES as usize)?;
    let from = start.start - before.iter().rev().take_while(|byte| **byte == 0).count() as u64;
    let to = end.end + after.iter().take_while(|byte| **byte == 0).count() as u64;

    // Padded columns make zeros begin inside a row too, but then they do so in the row before as well.
    let starts_inside_a_row = match row_bytes(first, len) {
        Some(row) if from.next_multiple_of(row) - from >= CHANCE_BYTES => {
            from < row || !first.data.slice(from - row, from.next_multiple_of(row) - from).is_zero()?
        }
        _ => false,
    };
    Ok(starts_inside_a_row || row_bytes(last, len).is_some_and(|row| to % row >= CHANCE_BYTES))
}

/// The size of a row of weights, if a stretch of `len` bytes is long enough for rows to mean anything.
fn row_bytes(tensor: &Tensor, len: u64) -> Option<u64> {
    let row = tensor.ty.size_of(tensor.dims.get(..1)?)?;
    if ggufix_quant::can_decode(tensor.ty) && (1..=len / 2).contains(&row) { Some(row) } else { None }
}

fn describe(stretch: &[&Run], len: u64) -> String {
    let (first, range) = stretch[0];
    let position = first.offset().map(|start| format!(" from about byte {}", number(start + range.start)));
    let others = (stretch.len() > 1).then(|| format!(" and the next {}", count(stretch.len() - 1, "tensor")));
    format!("{}{}, in {}{}", bytes(len), position.unwrap_or_default(), first.name, others.unwrap_or_default())
}
