use std::collections::BTreeSet;

use ggufix_format::Value;
use ggufix_profile::Fault;

use super::{CONVERT_AGAIN, Case, for_each_build, shape, symptom_of};
use crate::words::{self, count, list};
use crate::{Edit, Finding, RepairKind, Runtime};

rule! {
    /// A key of a projector has a value that its tensors contradict, or that llama.cpp cannot work with.
    ///
    /// llama.cpp takes the sizes of a projector from its keys and does not compare them with the tensors, so a wrong
    /// one ends in an assertion of ggml that names neither. A key that is missing counts with its default. A block
    /// count that is too small is a warning: llama.cpp leaves out the last blocks without a word.
    ///
    /// Repair: if one value of one key makes every tensor fit, it is set. That is exact if the key was missing, and
    /// a guess if it had another value, since the tensors could be at fault instead.
    name: "projector-values",
    family: Role,
    messages: [
        "both use_gelu and use_silu are set to true",
        "image_max_pixels (*) is less than image_min_pixels",
        "spatial_merge_size (*) must be 2",
        "hparams do not match the tensor shapes",
        "GGML_ASSERT(scale_factor > 1) failed",
    ],
    check: |cx| for_each_build(cx, find),
}

fn find(case: &Case) -> Vec<Finding> {
    if let Some(finding) = contradicted_key(case) {
        return vec![finding];
    }
    let mut findings: Vec<Finding> = case.faults().filter_map(|fault| impossible_values(case, fault)).collect();
    findings.extend(unused_blocks(case));
    findings
}

/// The one key whose change alone makes everything agree, if there is one.
fn contradicted_key(case: &Case) -> Option<Finding> {
    let is_about_sizes = |fault: &&Fault| matches!(fault, Fault::Shape { .. } | Fault::Values { .. });
    let faults: Vec<&Fault> = case.faults().filter(is_about_sizes).collect();
    let first = faults.first()?;
    let mut suspects = BTreeSet::new();
    for fault in &faults {
        if let Fault::Shape { keys, .. } | Fault::Values { keys, .. } = fault {
            suspects.extend(keys.iter().filter(|key| matches!(case.model.get(key), None | Some(Value::U32(_)))));
        }
    }
    let mut cures = suspects.into_iter().filter_map(|key| Some((key, case.only_fitting_value(key)?)));
    let (key, value) = cures.next()?;
    if cures.next().is_some() {
        return None;
    }

    let (message, kind) = match case.model.get(key) {
        Some(stated) => (format!("{key} is {stated}, but the tensors are made for {value}"), RepairKind::Guess),
        None => (format!("the projector lacks {key}, and its tensors do not suit the default"), RepairKind::Exact),
    };
    let shapes = faults.iter().filter_map(|fault| match fault {
        Fault::Shape { tensor, expected, .. } => {
            let found = words::shape(&case.model.tensor(tensor)?.dims);
            Some(format!("{tensor} is {found}, and the keys call for {}", words::shape(expected)))
        }
        _ => None,
    });
    let finding = Finding::error(message).evidence_of(shapes).symptom(Runtime::LLAMA_CPP, symptom_of(first));
    Some(finding.repair(kind, format!("set it to {value}"), [Edit::set_key(key, value)]).hides([shape::RULE]))
}

fn impossible_values(case: &Case, fault: &Fault) -> Option<Finding> {
    let Fault::Values { condition, keys, .. } = fault else { return None };
    let stated: Vec<String> = keys.iter().filter_map(|key| Some(format!("{key} = {}", case.model.get(key)?))).collect();
    let message = if !stated.is_empty() {
        format!("llama.cpp cannot run this type of projector with {}", list(stated))
    } else if !keys.is_empty() {
        format!("llama.cpp cannot run this type of projector without {}", list(keys))
    } else {
        "llama.cpp cannot run this type of projector with these tensors".to_owned()
    };
    let finding = Finding::error(message).evidence(format!("its profile requires: {condition}"));
    Some(finding.symptom(Runtime::LLAMA_CPP, symptom_of(fault)).advice(CONVERT_AGAIN))
}

fn unused_blocks(case: &Case) -> Option<Finding> {
    const KEY: &str = "clip.vision.block_count";
    // The converters for these three leave out blocks on purpose.
    let families = ["llava", "minicpmv", "glm"];
    if families.iter().any(|name| case.model.get(format!("clip.has_{name}_projector")).is_some()) {
        return None;
    }
    let stated = case.model.get_u64(KEY)?;
    let has_block = |block: &u64| case.model.tensor(format!("v.blk.{block}.ffn_up.weight")).is_some();
    let present = u32::try_from((stated..u64::MAX).take_while(has_block).last()? + 1).ok()?;
    let finding = Finding::warning(format!("{KEY} is {stated}, but the projector has {}", count(present, "block")))
        .symptom(Runtime::LLAMA_CPP, "leaves out the last blocks, and gives the model wrong embeddings");
    Some(finding.guess(format!("set it to {present}"), [Edit::set_key(KEY, present)]))
}
