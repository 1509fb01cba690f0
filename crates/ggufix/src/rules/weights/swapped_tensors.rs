use std::collections::{BTreeMap, BTreeSet};

use ggufix_format::{Escaped, Text};

use super::lost_tensor::needed_by_llama_cpp;
use super::repairs::{owned_names, with_restoration};
use super::shared::subject;
use crate::rules::{Context, Found};
use crate::weights::{Cause, Inspected, Obstacle};
use crate::words::count;
use crate::{Edit, Finding, Runtime};

rule! {
    /// A tensor holds the weights that belong under another tensor's name. Found with `--source`.
    ///
    /// Checkpoints call the gate and the up projection `w1` and `w3` in either order, and converters mix them up. The
    /// same happens to the norms of a block, and to whole blocks. Where the shapes are the same, the model loads and
    /// talks nonsense.
    ///
    /// Repair, exact: the tensors get their right names, and their bytes stay. A tensor that is a second copy of
    /// another is made anew from the source, if the other weights agree with that.
    name: "swapped-tensors",
    family: Weights,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let inspection = cx.comparison()?;
    let mut misplaced: Vec<(&Inspected, &str)> = Vec::new();
    for inspected in inspection.iter() {
        if let Some(Cause::Holds(name)) = inspected.cause() {
            misplaced.push((inspected, name));
        }
    }
    // A name that the converter does not use may still be one that llama.cpp reads.
    let needed = needed_by_llama_cpp(cx);
    misplaced.retain(|(it, name)| !matches!(it.distance, Err(Obstacle::NoCounterpart)) || needed.contains(name));

    let renamings = renamings(cx, &misplaced);
    let (renamed, copies): (Vec<_>, Vec<_>) =
        misplaced.iter().partition(|(it, _)| renamings.contains_key(&it.tensor.name));
    let mut findings = Vec::new();
    if !renamed.is_empty() {
        let summary = format!("rename {}", count(renamed.len(), "tensor"));
        findings.push(describe(&renamed).exact(summary, [Edit::RenameTensors(renamings)]));
    }
    if !copies.is_empty() {
        let tensors: Vec<&Inspected> = copies.iter().map(|(it, _)| *it).collect();
        findings.push(with_restoration(cx, &inspection, describe(&copies), &owned_names(&tensors)));
    }
    Ok(findings)
}

/// The new names that can all be given at once: each is free, or is given up by another renaming.
fn renamings(cx: &Context, misplaced: &[(&Inspected, &str)]) -> BTreeMap<Text, Text> {
    let mut claimed = BTreeSet::new();
    let mut renamings: BTreeMap<Text, Text> = BTreeMap::new();
    for (inspected, name) in misplaced {
        if claimed.insert(name) {
            renamings.insert(inspected.tensor.name.clone(), (*name).into());
        }
    }
    let old_names: BTreeMap<Text, Text> = renamings.iter().map(|(old, new)| (new.clone(), old.clone())).collect();
    let is_kept = |new: &&Text| cx.model.tensor(new).is_some() && !renamings.contains_key(*new);
    let mut blocked: Vec<Text> = renamings.values().filter(is_kept).cloned().collect();
    // A tensor that cannot move keeps its name, which blocks the one that wanted that name in turn.
    while let Some(name) = blocked.pop() {
        if let Some(old) = old_names.get(&name)
            && renamings.remove(old).is_some()
        {
            blocked.push(old.clone());
        }
    }
    renamings
}

fn describe(misplaced: &[(&Inspected, &str)]) -> Finding {
    let tensors: Vec<&Inspected> = misplaced.iter().map(|(it, _)| *it).collect();
    let message = match misplaced {
        [(a, a_holds), (b, b_holds)] if a.tensor.name == *b_holds && b.tensor.name == *a_holds => {
            format!("{} and {} are swapped", a.tensor.name, b.tensor.name)
        }
        _ => format!("{} the weights of another tensor", subject(&tensors, "holds", "each hold")),
    };
    let lines =
        misplaced.iter().map(|(it, name)| format!("{} is the original's {}", it.tensor.name, Escaped(name.as_bytes())));
    Finding::error(message).evidence_of(lines).symptom(Runtime::LLAMA_CPP, "computes garbage, if it loads the file")
}
