//! A check as Markdown, to paste into a bug report.

use super::Overview;
use super::private_paths::{PathHider, file_name};
use crate::words::{count, list, number, quote_path};
use crate::{CheckOptions, Model, Report};

const MAX_TYPES: usize = 12;

/// The model, its findings and verdicts, the builds that run it, and the version of ggufix, as Markdown.
///
/// `options` are those that gave the `report`. Files are called by their names alone, without folder or server. Text
/// from the model stands only in code blocks, where it cannot become a link, an image or a mention.
pub fn bug_report(model: &Model, report: &Report, options: &CheckOptions) -> String {
    let hider = path_hider(model, options);
    let mut markdown = format!("### Checked with ggufix {}\n\n", env!("CARGO_PKG_VERSION"));
    markdown += &code_block(&hider.hide_in(&describe(model, &model.overview())));

    markdown += "| Runtime | Verdict |\n|---|---|\n";
    for (runtime, verdict) in &report.verdicts {
        markdown += &format!("| `{runtime}` | {verdict} |\n");
    }
    markdown += "\n";

    let mut details: String = report.findings.iter().map(|finding| format!("{finding}\n")).collect();
    if report.findings.is_empty() {
        details += "no fault found\n";
    }
    if let Some(builds) = &report.builds
        && builds.from.is_some()
    {
        details += &format!("{builds}\n");
    }
    if let Some(weights) = report.weights {
        let extent = if weights.sampled { "by samples" } else { "in full" };
        let tensors = count(weights.tensors, "tensor");
        details += &format!("compared with the original: {} of {tensors}, {extent}\n", number(weights.compared));
    }
    if !report.not_checked.is_empty() {
        details += &format!("not checked: {}\n", report.not_checked.join(", "));
    }
    if !options.ignore.is_empty() {
        details += &format!("ignored: {}\n", list(options.ignore.iter().map(|rule| rule.name())));
    }
    markdown += &code_block(&hider.hide_in(&details));
    markdown.trim_end().to_owned() + "\n"
}

fn path_hider(model: &Model, options: &CheckOptions) -> PathHider {
    let mut files = Vec::new();
    let mut folders = Vec::new();
    for model in [model].into_iter().chain(&options.base) {
        files.push(model.path().to_owned());
        files.extend(model.files.store.companions(model.path()).into_iter().map(|(_, path)| path));
    }
    if let Some(source) = &options.source {
        files.extend(source.paths().first().cloned());
        if !source.paths().contains(&source.given) {
            folders.push(source.given.clone());
        }
    }
    PathHider::new(&files, &folders)
}

fn describe(model: &Model, overview: &Overview) -> String {
    let mut rows = overview.rows();
    let types = overview.types.iter().take(MAX_TYPES);
    let types: Vec<String> =
        types.map(|share| format!("{} {}", number(share.tensors), overview.type_names.of(share.ty))).collect();
    if !types.is_empty() {
        rows.push(("tensor types", types.join(", ")));
    }
    let mut text = format!("{}\n", quote_path(&file_name(model.path())));
    for (label, line) in rows {
        text += &format!("  {label:13} {line}\n");
    }
    text
}

/// The fence is longer than any run of backticks in `text`, so nothing in it can end the block.
fn code_block(text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{}\n{fence}\n\n", text.trim_end())
}
