use std::collections::{BTreeMap, BTreeSet};

use ggufix_format::Text;
use ggufix_profile::Quirk;

use super::case::{Case, explain_faults};
use super::{OF_TENSORS, blocks};
use crate::words::{count, number};
use crate::{Edit, Finding, Renaming};

rule! {
    /// Each expert has tensors of its own, as in files from before April 2024.
    ///
    /// llama.cpp now keeps all experts of a block in one tensor, such as `blk.0.ffn_up_exps.weight`, and since build
    /// 3990 it no longer reads `blk.0.ffn_up.0.weight` and its siblings. Early Mixtral files are like this.
    ///
    /// Repair, exact: the experts are stacked, byte for byte. It is declined where one is missing, or where those of
    /// one stack differ in type or shape.
    name: "unstacked-experts",
    family: Model,
    messages: ["missing tensor *_exps.weight", "tensor *_exps.weight' not found"],
    check: |cx| explain_faults(cx, find),
}

fn find(case: &Case) -> Option<Finding> {
    let mut stacks: BTreeMap<String, BTreeMap<u32, &str>> = BTreeMap::new();
    for (name, (into, expert)) in case.unread().filter_map(|name| Some((name, place_of(name)?))) {
        stacks.entry(into).or_default().insert(expert, name);
    }
    stacks.retain(|into, _| case.assessment.architecture.knows_tensor(into));
    let (into, first) = stacks.first_key_value()?;
    let numbered = stacks.values().filter_map(|experts| experts.keys().next_back()).max()?.saturating_add(1);
    let experts = blocks::announced(case.model, "expert_count").unwrap_or(0).max(numbered);
    let finding = Finding::error("each expert has tensors of its own, and llama.cpp reads only stacked ones")
        .evidence(format!(
            "{} and {} more",
            Text::from(first.values().next()?),
            number(stacks.values().map(BTreeMap::len).sum::<usize>() - 1)
        ))
        .llama_says(format!("missing tensor '{}'", case.missing().next().map_or(into.as_str(), |(name, _)| name)))
        .hides(OF_TENSORS);
    if let Some((into, parts)) = stacks.iter().find(|(_, parts)| parts.len() != experts as usize) {
        let evidence = format!("{into} needs {}, and the file has {}", count(experts, "expert"), number(parts.len()));
        return Some(finding.evidence(evidence).advice("download or convert the model again"));
    }
    let summary = format!("stack them into {} of {}", count(stacks.len(), "tensor"), count(experts, "expert"));
    // One edit for all stacks, since each edit goes through all tensors.
    let matrices: BTreeSet<&str> =
        stacks.keys().filter_map(|into| into.strip_suffix("_exps.weight")?.rsplit('.').next()).collect();
    let matrices: Vec<String> = matrices.into_iter().map(regex::escape).collect();
    let pattern =
        Renaming::new(&format!(r"(blk\.\d+\.(?:{}))\.\d+\.weight", matrices.join("|")), "${1}_exps.weight").ok()?;
    let finding = finding.exact(summary, [Edit::StackPattern(pattern)]);
    // Only these two architectures are old enough to have had such files.
    let was_once_read = matches!(case.architecture(), "llama" | "grok");
    Some(if was_once_read { finding.tolerated_by(Quirk::ReadsUnstackedExperts) } else { finding })
}

/// `blk.0.ffn_up.3.weight` is expert 3 of `blk.0.ffn_up_exps.weight`.
fn place_of(name: &str) -> Option<(String, u32)> {
    let (matrix, expert) = name.strip_suffix(".weight")?.rsplit_once('.')?;
    Some((format!("{matrix}_exps.weight"), expert.parse().ok()?))
}
