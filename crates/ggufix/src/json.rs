//! Results as JSON, the same for every face of ggufix. Fields may be added; none is ever removed or given another meaning.

mod look;
mod memory;

use std::fmt::Write;
use std::path::Path;

use ggufix_format::{Text, Value};
pub use look::{blocks, show, tokens};
pub use memory::{memory, memory_table};
/// A JSON value.
pub use serde_json::Value as Json;
use serde_json::{Map, json};

use crate::{Build, Builds, Cause, ChatSample, Explanation, Finding, Report, Rule, Runtime, without_secrets};
#[cfg(feature = "fs")]
use crate::{Comparison, Difference, Fix, Written};

const SCHEMA: u32 = 1;

/// One line. JSON leaves DEL and the C1 controls unescaped, and a terminal would obey them.
pub fn line(json: &Json) -> String {
    let plain = json.to_string();
    let mut line = String::with_capacity(plain.len());
    for c in plain.chars() {
        if c.is_control() {
            let _ = write!(line, "\\u{:04x}", u32::from(c));
        } else {
            line.push(c);
        }
    }
    line
}

/// One finding.
pub fn finding(finding: &Finding) -> Json {
    json!({
        "rule": finding.rule,
        "severity": finding.severity.to_string(),
        "message": finding.message,
        "repair": finding.repair.as_ref().map(|repair| repair.kind.to_string()),
        "repair_summary": finding.repair.as_ref().map(|repair| &repair.summary),
        "evidence": finding.evidence,
        "symptoms": finding.symptoms.iter().map(symptom).collect::<Json>(),
        "advice": finding.advice,
        "runtimes": finding.runtimes.iter().map(|runtime| runtime.name()).collect::<Json>(),
    })
}

fn symptom((runtime, text): &(Runtime, String)) -> Json {
    json!({ "runtime": runtime.name(), "text": text })
}

/// Whose fault a runtime's error is, and its causes, the likeliest first.
pub fn explanation(explanation: &Explanation) -> Json {
    let cause =
        |cause: &Cause| json!({ "rule": cause.rule.map(Rule::name), "summary": cause.summary, "advice": cause.advice });
    let causes: Json = explanation.causes().into_iter().map(cause).collect();
    json!({ "schema": SCHEMA, "blame": explanation.blame().to_string(), "causes": causes })
}

/// The findings and verdicts for the model at `path`.
pub fn report(path: &Path, report: &Report) -> Json {
    let verdicts: Map<_, _> =
        report.verdicts.iter().map(|(runtime, verdict)| (runtime.to_string(), verdict.to_string().into())).collect();
    let findings: Json = report.findings.iter().map(finding).collect();
    let weights =
        report.weights.map(|it| json!({ "compared": it.compared, "tensors": it.tensors, "sampled": it.sampled }));
    json!({
        "schema": SCHEMA,
        "path": without_secrets(path).to_string_lossy(),
        "verdicts": verdicts,
        "builds": builds(report.builds.as_ref()),
        "findings": findings,
        "not_checked": report.not_checked,
        "weights": weights,
    })
}

/// The range of builds. Both ends are null if no measured build is known to run the file.
fn builds(builds: Option<&Builds>) -> Json {
    json!({
        "from": builds.and_then(|it| it.from).map(Build::name),
        "to": builds.and_then(|it| it.to).map(Build::name),
        "except": builds.iter().flat_map(|it| &it.except).map(|build| build.name()).collect::<Json>(),
        "needs": builds.iter().flat_map(|it| it.needs.clone()).collect::<Json>(),
        "summary": builds.map(ToString::to_string),
    })
}

/// The report on the result, with what led to it.
#[cfg(feature = "fs")]
pub fn fix(path: &Path, fix: &Fix, written: Option<&Written>) -> Json {
    let mut json = report(path, &fix.remaining);
    let changes = fix.plan.iter().flat_map(|plan| plan.changes());
    json["repaired"] = fix.repaired.iter().map(finding).collect();
    json["changes"] =
        changes.map(|change| json!({ "subject": change.subject, "old": change.old, "new": change.new })).collect();
    json["written"] = json!(written.map(|written| json!({
        "paths": written.paths.iter().map(|path| path.to_string_lossy()).collect::<Json>(),
        "identical_tensors": written.identical,
        "not_rewritten_tensors": written.not_rewritten,
        "converted_tensors": written.converted,
    })));
    json
}

fn text(text: Option<&Text>) -> Json {
    json!(text.map(Text::to_string_lossy))
}

/// A value in full. Invalid UTF-8 becomes U+FFFD, and a float that is not finite becomes null.
pub fn value(value: &Value) -> Json {
    match value {
        Value::String(string) => text(Some(string)),
        Value::Array(array) => array.iter().map(|item| self::value(&item)).collect(),
        Value::Bool(_) => json!(value.as_bool()),
        // Through its shortest spelling, so that 1e-5 does not become 9.999999747378752e-6.
        Value::F32(number) => json!(number.to_string().parse::<f64>().ok()),
        Value::F64(number) => json!(number),
        integer => json!(integer.as_integer()),
    }
}

/// A sample conversation as the model receives it.
pub fn chat(sample: &ChatSample) -> Json {
    let pieces =
        sample.pieces.iter().map(|piece| json!({ "text": piece.text, "token": piece.token, "stops": piece.stops }));
    let refusals =
        sample.refusals.iter().map(|refusal| json!({ "conversation": refusal.conversation, "reason": refusal.reason }));
    json!({
        "pieces": pieces.collect::<Json>(),
        "fallback": sample.is_fallback,
        "notes": sample.notes,
        "refusals": refusals.collect::<Json>(),
        "problem": sample.problem,
    })
}

/// How the models at two paths differ.
#[cfg(feature = "fs")]
pub fn comparison([a, b]: [&Path; 2], comparison: &Comparison, patch_bytes: Option<u64>) -> Json {
    let difference = |Difference { change, details, error, .. }: &Difference| {
        let error = error
            .map(|it| json!({ "rms": it.rms, "relative": it.relative, "max": it.max, "not_finite": it.not_finite }));
        json!({ "subject": change.subject, "old": change.old, "new": change.new, "details": details, "error": error })
    };
    let kind = |it: &crate::KindSummary| {
        let types: Json = it.types.iter().map(ToString::to_string).collect();
        json!({
            "kind": it.kind, "tensors": it.tensors, "types": types,
            "median": it.median, "max": it.max, "unexplained": it.unexplained,
        })
    };
    let worst = |it: &crate::TensorError| {
        json!({
            "name": text(Some(&it.name)), "type": it.ty.to_string(),
            "relative": it.relative, "limit": it.limit, "explained": it.is_explained,
        })
    };
    json!({
        "schema": SCHEMA,
        "paths": [without_secrets(a).to_string_lossy(), without_secrets(b).to_string_lossy()],
        "differences": comparison.differences.iter().map(difference).collect::<Vec<_>>(),
        "identical_tensors": comparison.identical,
        "kinds": comparison.summary.kinds.iter().map(kind).collect::<Json>(),
        "worst": comparison.summary.worst.iter().map(worst).collect::<Json>(),
        "patch_bytes": patch_bytes,
    })
}
