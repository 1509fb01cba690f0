use ggufix_format::Escaped;
use ggufix_profile::Fault;

use super::case::Case;
use crate::rules::{Context, Found};
use crate::{Finding, Runtime};

rule! {
    /// The file suits the newest llama.cpp, and not the older build that was asked about.
    ///
    /// This is the commonest report of all, and its messages are those of a broken file: an unknown architecture, a
    /// missing tensor, a wrong number of tensors. Programs that embed llama.cpp, such as LM Studio, KoboldCpp and
    /// llama-cpp-python, are often months behind it.
    ///
    /// Repair: none. The file is sound; update llama.cpp, or the program that embeds it.
    name: "runtime-too-old",
    family: Model,
    // `data/causes/runtime.toml` lists them, since they are no fault of the file.
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let older = cx.runtimes.iter().filter(|runtime| runtime.is_older_build());
    Ok(older.filter_map(|&runtime| judge(cx, runtime)).collect())
}

fn judge(cx: &Context, runtime: Runtime) -> Option<Finding> {
    let newest = cx.assessments.get(Runtime::LLAMA_CPP, cx.model)?;
    let name = newest.architecture.name();
    let (what, says) = match cx.assessments.get(runtime, cx.model) {
        None => (format!("the architecture {name}"), format!("unknown model architecture: '{name}'")),
        Some(assessment) if !assessment.faults.is_empty() && newest.faults.is_empty() => {
            let case = Case { model: cx.model, assessment, original: None };
            (format!("{name} models {}", with_fault(&assessment.faults[0])), case.first_complaint())
        }
        Some(assessment) => {
            let limit = assessment.limit()?;
            (format!("{name} models {}", limit.refused_models(assessment.architecture)), limit.says.to_owned())
        }
    };
    let is_sound = newest.faults.is_empty() && newest.doubts.is_empty() && !cx.model.is_edited;
    let finding = if is_sound {
        Finding::error("the file is sound; update llama.cpp").advice("update llama.cpp, or the program that embeds it")
    } else {
        Finding::error(format!("the file needs a newer llama.cpp than {runtime}"))
            .advice("update llama.cpp, and check the file for that")
    };
    let finding = finding.evidence(format!("{runtime} is too old: it cannot run {what}")).too_new(what);
    Some(finding.symptom(runtime, format!("\"{says}\"")).only_for(&[runtime]))
}

/// The models that an older build finds this fault in.
fn with_fault(fault: &Fault) -> String {
    match fault {
        Fault::MissingKey { key, .. } => format!("without the key {key}"),
        Fault::KeyType { key, .. } | Fault::KeyLength { key, .. } => format!("with this form of the key {key}"),
        Fault::MissingTensor { tensor, .. } => format!("without the tensor {tensor}"),
        Fault::Shape { tensor, .. } => format!("with this shape of the tensor {tensor}"),
        Fault::Unread { tensor } => format!("with the tensor {}", Escaped(tensor.as_bytes())),
        Fault::Type { tensor, .. } => format!("with this type of the tensor {tensor}"),
        _ => "with these sizes".into(),
    }
}
