use ggufix_profile::Fault;

use super::OF_TENSORS;
use super::blocks::{self, COUNT, EXTRA};
use super::case::{Case, explain_faults};
use super::original::Original;
use crate::words::{count, number};
use crate::{Edit, Finding};

rule! {
    /// The file has whole blocks beyond its `block_count`.
    ///
    /// Merges that add blocks have kept the old count. llama.cpp never asks for the further blocks, and then
    /// refuses the file for the tensors that are left over.
    ///
    /// Repair, exact: the count is raised, and `nextn_predict_layers` set where the last blocks are for multi-token
    /// prediction. If `--source` agrees with the lower count, the blocks are reported as `unread-tensor`.
    name: "unannounced-block",
    family: Model,
    messages: ["wrong number of tensors"],
    check: |cx| explain_faults(cx, find),
}

fn find(case: &Case) -> Option<Finding> {
    let (announced, found) = (blocks::announced(case.model, COUNT)?, blocks::found(case.model)?);
    let further = found.checked_sub(announced).filter(|&further| further > 0)?;
    let is_further = |name: &str| blocks::number_in(name).is_some_and(|block| block >= announced);
    let mut edits = vec![Edit::set_key(case.key(COUNT), found)];
    let mut extra = blocks::announced(case.model, EXTRA).unwrap_or(0);
    if extra == 0 && case.unread().any(|name| is_further(name) && name.contains(".nextn.")) {
        extra = further;
        edits.push(Edit::set_key(case.key(EXTRA), extra));
    }
    let trunk = u64::from(found.saturating_sub(extra));
    if case.original.as_ref().and_then(Original::trunk_blocks).is_some_and(|original| original != trunk) {
        return None;
    }
    let is_due_to_further_blocks = |fault: &Fault| match fault {
        Fault::MissingTensor { tensor, .. } | Fault::Shape { tensor, .. } => is_further(tensor),
        Fault::KeyLength { .. } | Fault::Values { .. } => !case.faults().contains(fault),
        _ => false,
    };
    let faults_left = case.faults_after(&edits)?;
    if faults_left.len() >= case.faults().len() || faults_left.iter().any(is_due_to_further_blocks) {
        return None;
    }
    let finding = Finding::error(format!(
        "{} is {}, but the file has {}",
        case.key(COUNT),
        number(announced),
        count(found, "block")
    ))
    .evidence(format!(
        "{} of block {announced} or later would be left over",
        count(case.unread().filter(|name| is_further(name)).count(), "tensor")
    ))
    .llama_says(case.first_complaint());
    Some(finding.exact(format!("raise it to {found}"), edits).hides(OF_TENSORS))
}
