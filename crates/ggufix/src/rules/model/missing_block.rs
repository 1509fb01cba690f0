use super::OF_TENSORS;
use super::blocks::{self, COUNT, EXTRA};
use super::case::{Case, judge_all};
use super::original::Original;
use crate::words::{count, number};
use crate::{Edit, Finding, RepairKind};

rule! {
    /// `block_count` announces blocks that the file does not have.
    ///
    /// Converters have counted a block for multi-token prediction (MTP) that the checkpoint lacks, and tools that
    /// prune blocks have left the count alone. The tensors of the last blocks may also have been lost. The newest
    /// llama.cpp does without an absent MTP block in most architectures, and there it is a note.
    ///
    /// Repair, a guess: the count is lowered, along with `nextn_predict_layers` and the arrays that have an item for
    /// each block. It is exact if `--source` has as many blocks as the file, and declined if it has more.
    name: "missing-block",
    family: Model,
    messages: ["missing tensor 'blk.", "tensor 'blk.* not found", "LLAMA_MAX_LAYERS"],
    check: |cx| judge_all(cx, find),
}

fn find(case: &Case) -> Option<Finding> {
    let (announced, found) = (blocks::announced(case.model, COUNT)?, blocks::found(case.model)?);
    let absent = announced.checked_sub(found).filter(|&absent| absent > 0)?;
    let extra = blocks::announced(case.model, EXTRA).filter(|&extra| extra > 0);
    let extra_left = extra.map(|extra| extra.saturating_sub(absent));
    let mut edits = vec![Edit::set_key(case.key(COUNT), found)];
    edits.extend(extra_left.map(|left| Edit::set_key(case.key(EXTRA), left)));
    edits.extend(blocks::trim_arrays(case, announced, found));
    let only_mtp_is_absent = extra.is_some_and(|extra| absent <= extra);
    let old_refusal = case.assessment.limits().find(|limit| only_mtp_is_absent && limit.is_about_absent_mtp());
    let is_harmless = only_mtp_is_absent && case.faults().is_empty() && case.assessment.doubts.is_empty();
    if is_harmless && old_refusal.is_none() && case.faults_after(&edits)?.is_empty() {
        let message = format!("{} announces {} that the file lacks", case.key(EXTRA), count(absent, "MTP block"));
        let note = Finding::note(message).evidence("older builds of llama.cpp refuse such a file");
        return Some(note.guess(format!("lower {} to {found}", case.key(COUNT)), edits));
    }
    if old_refusal.is_none() && !case.improves(&edits) {
        return None;
    }

    let finding = Finding::error(format!(
        "{} is {}, but the file has {}",
        case.key(COUNT),
        number(announced),
        count(found, "block")
    ))
    .evidence(format!("no tensor belongs to block {found} or later"))
    .evidence_of(
        extra.map(|extra| format!("{} = {extra} announces blocks for multi-token prediction", case.key(EXTRA))),
    )
    .llama_says(old_refusal.map_or_else(|| case.first_complaint(), |limit| limit.says(case.assessment.architecture)))
    .hides(OF_TENSORS);
    let trunk = u64::from(found.saturating_sub(extra_left.unwrap_or(0)));
    let kind = match case.original.as_ref().and_then(Original::trunk_blocks) {
        Some(original) if original > trunk => {
            let finding =
                finding.evidence(format!("the source has {}, so weights were lost", count(original, "block")));
            return Some(finding.advice("download or convert the model again"));
        }
        Some(original) if original == trunk => RepairKind::Exact,
        _ => RepairKind::Guess,
    };
    Some(finding.repair(kind, format!("lower it to {found}"), edits))
}
