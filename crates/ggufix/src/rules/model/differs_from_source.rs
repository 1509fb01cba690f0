use ggufix_format::Value;

use super::blocks;
use super::case::{Case, judge_running};
use super::original::Original;
use super::settings::{self, BASE, EXPERTS_IN_USE, SETTINGS, WINDOW, is_close, own_number};
use crate::rules::{Context, Found, NOTHING};
use crate::source::Identity;
use crate::words::{count, list, number};
use crate::{Edit, Finding, RepairKind, Runtime, Select};

rule! {
    /// The number of blocks, or a setting that no tensor reveals, differs from `--source`.
    ///
    /// llama.cpp runs the file with whatever RoPE base, RoPE scaling, epsilon, sliding window, soft cap, scale and
    /// choice of experts it finds. For a key that is missing it takes a default, which is compared too. With a wrong
    /// value the model starts well and falls apart on longer text, or is merely worse.
    ///
    /// Repair, exact: the keys get the source's values. It is a guess where the publisher may have meant the
    /// difference: RoPE scaling of the file's own, other RoPE settings along with another context length, another
    /// number of experts in use, and any setting of a file with another number of blocks. Lost blocks cannot be
    /// repaired.
    name: "differs-from-source",
    family: Model,
    messages: [],
    check: check,
}

const CONTEXT: &str = "context_length";
const SCALING_TYPE: &str = "rope.scaling.type";
const FACTOR: &str = "rope.scaling.factor";
/// What `FACTOR` was called in 2023. llama.cpp still reads it.
const OLD_FACTOR: &str = "rope.scale_linear";
const ORIGINAL_CONTEXT: &str = "rope.scaling.original_context_length";
const SCALING_EFFECT: &str = "stretches positions differently from how the model was trained";

/// The converters of these architectures work out the number of blocks, and do not take it from `config.json`.
const COUNTING_THEIR_OWN_BLOCKS: [&str; 3] = ["hrm_text", "metis", "graniteswitch"];

fn check(cx: &Context) -> Found {
    // `foreign-source` says why any other source is not compared.
    if cx.source.is_none_or(|source| source.identify(cx.model) != Identity::Same) {
        return NOTHING;
    }
    let loads = |build| cx.assessments.get(build, cx.model).is_some_and(|assessment| assessment.faults.is_empty());
    if !cx.runtimes.iter().filter_map(|runtime| runtime.build()).any(loads) {
        cx.skip("the original's settings (they are compared only for a model that llama.cpp loads)");
    }
    judge_running(cx, find)
}

fn find(case: &Case) -> Vec<Finding> {
    let Some(original) = &case.original else { return Vec::new() };
    let mut findings = Vec::from_iter(compare_scaling(case, original));
    for (endings, effect) in SETTINGS {
        let differing: Vec<&str> = endings.iter().copied().filter(|ending| differs(case, original, ending)).collect();
        // A higher base and a wider window are ways to give a model a longer context.
        let may_be_meant = match differing[..] {
            [ending @ (BASE | WINDOW)] => case.model.get_own(ending).is_some() && longer_context(case).is_some(),
            [EXPERTS_IN_USE] => true,
            _ => false,
        };
        findings.extend(take_values(case, &differing, effect, may_be_meant));
    }
    if let Some(finding) = compare_blocks(case, original) {
        // The file may be a pruned or merged model that was trained further, with settings of its own.
        for repair in findings.iter_mut().filter_map(|finding| finding.repair.as_mut()) {
            repair.kind = RepairKind::Guess;
        }
        findings.insert(0, finding);
    }
    findings
}

fn compare_blocks(case: &Case, original: &Original) -> Option<Finding> {
    let all = u64::from(blocks::announced(case.model, blocks::COUNT)?);
    let trunk = all.saturating_sub(blocks::announced(case.model, blocks::EXTRA).unwrap_or(0).into());
    let theirs = original.trunk_blocks()?;
    let is_counted_differently =
        original.gguf.is_none() && COUNTING_THEIR_OWN_BLOCKS.iter().any(|name| case.architecture().starts_with(name));
    // A few configurations count the blocks for multi-token prediction too.
    if theirs == trunk || theirs == all || is_counted_differently {
        return None;
    }
    let finding =
        Finding::warning(format!("the file has {}, but the source has {}", count(trunk, "block"), number(theirs)));
    Some(if trunk < theirs {
        finding
            .symptom(Runtime::LLAMA_CPP, "runs the blocks that are there, and answers much worse")
            .advice("unless the model was pruned on purpose, download or convert it again")
    } else {
        finding.advice("unless blocks were added on purpose, give --source the model that the file was converted from")
    })
}

fn differs(case: &Case, original: &Original, ending: &str) -> bool {
    let Some(own) = settings::in_effect(case, ending) else { return false };
    let stated = case.original_value(&case.key(ending));
    let Some(wanted) = stated.and_then(|value| settings::meaning(case, ending, &value)) else { return false };
    let Some(config) = original.settings else { return !is_close(own, wanted) };

    let is_another_epsilon = ending.ends_with("epsilon") && config.epsilons().any(|other| is_close(own, other));
    // With a period of 1 every block sees all of the context, and the converter leaves the window out.
    let never_slides = ending == WINDOW && config.get("sliding_window_pattern").is_some_and(|period| *period == 1);
    settings::follows_config(case, ending) && !is_close(own, wanted) && !is_another_epsilon && !never_slides
}

/// The source's context length, if the file's is longer.
fn longer_context(case: &Case) -> Option<Value> {
    let theirs = case.original_value(&case.key(CONTEXT))?;
    if own_number(case, CONTEXT)? > theirs.as_f64()? { Some(theirs) } else { None }
}

fn compare_scaling(case: &Case, original: &Original) -> Option<Finding> {
    let own_type = case.model.get_own(SCALING_TYPE).and_then(Value::as_str).unwrap_or("linear");
    let factor = |value: Option<&Value>| value.and_then(Value::as_f64).filter(|&factor| factor != 0.0).unwrap_or(1.0);
    let own_factor = factor(case.model.get_own(FACTOR).or(case.model.get_own(OLD_FACTOR)));
    let source_factor = factor(original.value(&case.key(FACTOR)).or(original.value(&case.key(OLD_FACTOR))).as_ref());
    // The converter writes `none` on purpose for some families, whatever their configuration says.
    if !matches!(own_type, "linear" | "yarn") || (own_factor == 1.0 && source_factor == 1.0) {
        return None;
    }
    if source_factor == 1.0 {
        // A configuration that says nothing leaves the scaling to the defaults of its class.
        let is_unscaled = original.settings.is_none_or(|config| config.rope_type() == Some("default"));
        return if is_unscaled { Some(added_scaling(case, own_factor)) } else { None };
    }

    let differs = |&ending: &&str| {
        let Some(wanted) = case.original_value(&case.key(ending)) else { return false };
        match ending {
            SCALING_TYPE => wanted.as_str() != Some(own_type),
            FACTOR => !is_close(own_factor, source_factor),
            _ => case.model.get_own(ending).or(case.model.get_own(CONTEXT)) != Some(&wanted),
        }
    };
    let differing: Vec<&str> = [SCALING_TYPE, FACTOR, ORIGINAL_CONTEXT].into_iter().filter(differs).collect();
    let source_context = case.original_value(&case.key(CONTEXT)).and_then(|context| context.as_f64());
    let has_other_context = source_context.is_some() && source_context != own_number(case, CONTEXT);
    let has_own_scaling = own_factor != 1.0 && differing.iter().any(|ending| case.model.get_own(ending).is_some());
    take_values(case, &differing, SCALING_EFFECT, has_own_scaling || has_other_context)
}

/// Publishers add scaling to offer a longer context, so removing it is only a guess.
fn added_scaling(case: &Case, factor: f64) -> Finding {
    let keys = [SCALING_TYPE, FACTOR, ORIGINAL_CONTEXT, OLD_FACTOR].map(|ending| case.key(ending));
    let finding = Finding::warning(format!("the file scales RoPE by {factor}, and the source does not"))
        .evidence(case.values_of(&keys))
        .symptom(Runtime::LLAMA_CPP, SCALING_EFFECT)
        .advice("publishers add scaling for a longer context; if that was meant, keep it");
    let removal = Edit::RemoveKeys(Select::names(keys));
    match longer_context(case) {
        Some(context) => finding.guess(
            format!("remove the scaling, and shorten the context to the source's {context}"),
            [removal, Edit::set_key(case.key(CONTEXT), context)],
        ),
        None => finding.guess("remove the scaling", [removal]),
    }
}

/// Reports the keys with these endings. It says nothing where the source's values do not fit the tensors, because the
/// converter then changed them for a reason.
fn take_values(case: &Case, endings: &[&str], effect: &str, may_be_meant: bool) -> Option<Finding> {
    let mut own = Vec::new();
    let mut theirs = Vec::new();
    let mut edits = Vec::new();
    for ending in endings {
        let key = case.key(ending);
        let value = case.original_value(&key)?;
        own.push(match case.model.get(&key) {
            Some(value) => format!("{key} is {value}"),
            None => format!("{key} is missing"),
        });
        theirs.push(value.to_string());
        edits.push(Edit::set_key(key, value));
    }
    if edits.is_empty() || !case.faults_after(&edits)?.is_empty() {
        return None;
    }
    let finding = Finding::warning(format!("{}, but the source has {}", list(own), list(theirs)))
        .symptom(Runtime::LLAMA_CPP, effect);
    Some(if may_be_meant {
        finding.guess("take the source's values", edits).advice("if the publisher meant this change, keep it")
    } else {
        finding.exact("take the source's values", edits)
    })
}
