use ggufix_format::Escaped;
use ggufix_profile::Fault;

use super::case::Case;
use super::older_layouts::{self, Rewrite};
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::llama::{Assessment, Assessments};
use crate::{Edit, Finding, Runtime};

rule! {
    /// The file suits the newest llama.cpp, and not the older build that was asked about.
    ///
    /// This is the commonest report of all, and its messages are those of a broken file: an unknown architecture, a
    /// missing tensor, a wrong number of tensors. Programs that embed llama.cpp, such as LM Studio, KoboldCpp and
    /// llama-cpp-python, are often months behind it.
    ///
    /// Repair, exact, where the build lacks only a newer way to store the same weights: a tied head gets its own copy
    /// of the embedding, fused attention or experts are split, and an array of equal counts becomes one count.
    /// Otherwise there is none. The file is sound; update llama.cpp, or the program that embeds it.
    name: "runtime-too-old",
    family: Model,
    // `data/causes/runtime.toml` lists them, since they are no fault of the file.
    messages: [],
    check: check,
}

/// Why one runtime does not run the model.
struct Objection {
    runtime: Runtime,
    /// What it cannot run, such as "the architecture qwen3". The first is where it stops.
    reasons: Vec<String>,
    says: String,
}

fn check(cx: &Context) -> Found {
    if !cx.runtimes.iter().any(|runtime| runtime.is_older_build()) {
        return NOTHING;
    }
    let Some(newest) = cx.assessments.get(Runtime::LLAMA_CPP, cx.model) else { return NOTHING };
    let older = cx.runtimes.iter().filter(|runtime| runtime.is_older_build());
    let mut objections: Vec<Objection> = older.filter_map(|&runtime| objection(cx, newest, runtime)).collect();
    let repaired = repair(cx, newest, &mut objections);
    Ok(objections.iter().map(|objection| describe(cx, newest, objection)).chain(repaired).collect())
}

fn objection(cx: &Context, newest: &Assessment, runtime: Runtime) -> Option<Objection> {
    let name = newest.architecture.name();
    let Some(assessment) = cx.assessments.get(runtime, cx.model) else {
        let says = format!("unknown model architecture: '{name}'");
        return Some(Objection { runtime, reasons: vec![format!("the architecture {name}")], says });
    };
    let mut models = Vec::new();
    let mut says = assessment.limits().next().map(|limit| limit.says(assessment.architecture));
    if !assessment.faults.is_empty() && newest.faults.is_empty() {
        // Later blocks only repeat the faults of the first.
        models.extend(assessment.faults.iter().take(16).map(with_fault));
        says = Some(Case { model: cx.model, assessment, original: None }.first_complaint());
    }
    models.extend(assessment.limits().map(|limit| limit.refused_models(assessment.architecture)));
    Some(Objection {
        runtime,
        reasons: models.iter().map(|such| format!("{name} models {such}")).collect(),
        says: says?,
    })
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

fn describe(cx: &Context, newest: &Assessment, objection: &Objection) -> Finding {
    let Objection { runtime, reasons, says } = objection;
    let is_sound = newest.faults.is_empty() && newest.doubts.is_empty() && !cx.model.is_edited;
    let finding = if is_sound {
        Finding::error("the file is sound; update llama.cpp").advice("update llama.cpp, or the program that embeds it")
    } else {
        Finding::error(format!("the file needs a newer llama.cpp than {runtime}"))
            .advice("update llama.cpp, and check the file for that")
    };
    let finding = finding.evidence(format!("{runtime} is too old: it cannot run {}", reasons[0])).too_new(&reasons[0]);
    finding.symptom(*runtime, format!("\"{says}\"")).only_for(&[*runtime])
}

/// One finding for all the runtimes that run the model once it is rewritten. It takes the place of their objections.
fn repair(cx: &Context, newest: &Assessment, objections: &mut Vec<Objection>) -> Option<Finding> {
    let reasons: Vec<&str> = objections.iter().flat_map(|it| &it.reasons).map(String::as_str).collect();
    let rewrites: Vec<Rewrite> = older_layouts::rewrites(cx.model, newest, &reasons);
    if rewrites.is_empty() || !newest.faults.is_empty() {
        return None;
    }
    let edits: Vec<Edit> = rewrites.iter().flat_map(|rewrite| rewrite.edits.clone()).collect();
    let mut rewritten = cx.model.clone();
    rewritten.apply_all(&edits).ok()?;
    let after = Assessments::new();
    if !after.covers(Runtime::LLAMA_CPP, &rewritten) {
        return None;
    }
    let cured: Vec<Objection> = objections.extract_if(.., |it| after.covers(it.runtime, &rewritten)).collect();
    let runtimes: Vec<Runtime> = cured.iter().map(|objection| objection.runtime).collect();
    let finding = describe(cx, newest, cured.iter().max_by_key(|objection| objection.runtime.measured_build())?);
    let summaries: Vec<&str> = rewrites.iter().map(|rewrite| rewrite.summary.as_str()).collect();
    Some(finding.exact(summaries.join("; "), edits).only_for(&runtimes))
}
