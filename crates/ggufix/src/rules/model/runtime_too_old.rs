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
    // `other-causes.toml` lists them, since they are no fault of the file.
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
    let (evidence, says) = match cx.assessments.get(runtime, cx.model) {
        None => (format!("it cannot load {name} models"), format!("unknown model architecture: '{name}'")),
        Some(assessment) if !assessment.faults.is_empty() && newest.faults.is_empty() => {
            let case = Case { model: cx.model, assessment, original: None };
            (format!("it reads {name} models differently"), case.first_complaint())
        }
        Some(_) => return None,
    };
    let is_sound = newest.faults.is_empty() && newest.doubts.is_empty() && !cx.model.is_edited;
    let finding = if is_sound {
        Finding::error("the file is sound; update llama.cpp").advice("update llama.cpp, or the program that embeds it")
    } else {
        Finding::error(format!("the file needs a newer llama.cpp than {runtime}"))
            .advice("update llama.cpp, and check the file for that")
    };
    let finding = finding.evidence(format!("{runtime} is too old: {evidence}"));
    Some(finding.symptom(runtime, format!("\"{says}\"")).only_for(&[runtime]))
}
