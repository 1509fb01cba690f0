//! The check of a model, and the meaning of a log.

use ggufix::format::ReadAt;
use ggufix::{Kind, Model, Report, Rule, Runtime};
use serde_json::{Map, Value as Json, json};

use crate::Result;
use crate::command::Command;
use crate::inputs::Inputs;
use crate::request::{Judging, Place};

const MAX_LOG_BYTES: u64 = 64 << 20;

pub fn check(inputs: &mut Inputs, judging: &Judging) -> Result<Json> {
    let model = inputs.model(&judging.model)?;
    let report = inputs.report(judging)?;
    let overview = model.overview();
    let mut pages = Map::new();
    for finding in &report.findings {
        pages.insert(finding.rule.into(), Rule::named(finding.rule)?.page().into());
    }
    let programs = Runtime::all().iter().filter(|runtime| !runtime.name().contains('@'));
    let programs = programs.map(|runtime| json!({ "name": runtime.name(), "has_versions": runtime.has_versions() }));

    let mut answer = verdict(&model, &report);
    answer["json"] = ggufix::json::line(&answer["report"]).into();
    answer["markdown"] = ggufix::bug_report(&model, &report, &inputs.options(judging)?).into();
    answer["command"] = Command::judging("check", inputs, judging)?.to_json();
    answer["kind"] = overview.kind.to_string().into();
    answer["bytes"] = overview.file_bytes.into();
    answer["is_gguf"] = (overview.kind != Kind::NotGguf).into();
    answer["has_tokenizer"] = overview.tokens.is_some().into();
    answer["lacks_files"] = (!model.missing_paths().is_empty()).into();
    answer["pages"] = pages.into();
    answer["programs"] = programs.collect();
    Ok(answer)
}

/// A report, with what the first screen says of it.
pub fn verdict(model: &Model, report: &Report) -> Json {
    json!({
        "report": ggufix::json::report(model.path(), report),
        "headline": report.headline(model),
        "verdict": report.worst_verdict().to_string(),
    })
}

pub fn explain(inputs: &mut Inputs, log: &Place, judging: Option<&Judging>) -> Result<Json> {
    let place = inputs.place(log)?;
    let file = place.local_files.first().ok_or("there is no log")?;
    if file.len() > MAX_LOG_BYTES {
        return Err("the log is over 64 MiB; pass only the run that failed".into());
    }
    let mut explanation = ggufix::explain(file.read_up_to(0, MAX_LOG_BYTES as usize)?);
    if let Some(judging) = judging {
        let report = match explanation.runtime {
            Some(_) => ggufix::check(&inputs.model(&judging.model)?, &explanation.check_options())?,
            None => inputs.report(judging)?,
        };
        explanation.decide_by(&report);
    }
    let mut answer = ggufix::json::explanation(&explanation);
    answer["quotes"] = explanation.complaints.iter().map(|complaint| complaint.text.as_str()).collect();
    answer["may_concern_the_file"] = explanation.may_concern_the_file().into();
    Ok(answer)
}
