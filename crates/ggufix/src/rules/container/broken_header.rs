use ggufix_format::{Section, Stop, StopReason};

use super::name_of;
use crate::Finding;
use crate::model::Part;
use crate::rules::{Context, Found, NOTHING};
use crate::words::{bytes, number};

rule! {
    /// The header cannot be read to its end.
    ///
    /// The file ends inside it, or it holds a version, type or count that cannot be right, or only zeros follow
    /// some point, or it counts fewer tensors than it lists. `ggufix show` lists everything that could be read.
    ///
    /// Repair: none. Without the whole header, nothing says where the weights are.
    name: "broken-header",
    family: Container,
    messages: [
        "failed to read header",
        "failed to read key-value pairs",
        "failed to read tensor info",
        "exceeds remaining file size",
        "this software only supports up to version",
        "bad GGUF version",
    ],
    check: check,
}

const COMPARE_CHECKSUM: &str =
    "compare the file's checksum with the published one, and download it again if they differ";

fn check(cx: &Context) -> Found {
    for part in &cx.model.files.parts {
        let file = name_of(cx.model, part);
        let finding = if let Some(stop) = &part.parsed.stop {
            breaks_off(part, &file, stop)
        } else if let Some(finding) = runs_into_zeros(part, &file) {
            finding
        } else if let Some(name) = cx.read(part.uncounted_tensor())? {
            Finding::error(format!("the header of {file} is damaged: it counts too few tensors"))
                .evidence(format!(
                    "after the {} that it counts, there is an entry for {name}",
                    number(part.entries().len())
                ))
                .advice(COMPARE_CHECKSUM)
        } else {
            continue;
        };
        return Ok(vec![finding.hides_everything()]);
    }
    NOTHING
}

/// Zeros parse as nameless entries without dimensions, so the reader does not stop at them.
fn runs_into_zeros(part: &Part, file: &str) -> Option<Finding> {
    let entries = part.entries();
    let blank = entries.iter().rev().take_while(|entry| entry.name.is_empty() && entry.dims.is_empty()).count();
    if blank == 0 {
        return None;
    }
    let finding = Finding::error(format!("{file} is incomplete: its header runs into zeros")).evidence(format!(
        "the last {} of its {} tensor entries are blank",
        number(blank),
        number(entries.len())
    ));
    Some(finding.advice("a download that reserved space did not finish; download it again"))
}

fn breaks_off(part: &Part, file: &str, stop: &Stop) -> Finding {
    let mut finding = match stop.reason {
        StopReason::EndOfFile => {
            Finding::error(format!("{file} is cut short inside its header, after {}", bytes(part.file.len())))
                .advice("the download is incomplete: resume it, or download the file again")
        }
        StopReason::UnknownVersion(version) => {
            Finding::error(format!("{file} claims GGUF version {version}, which does not exist"))
                .advice("look for a newer ggufix; if there is none, the file is damaged, so download it again")
        }
        _ => {
            Finding::error(format!("the header of {file} is damaged, or past ggufix's limits")).advice(COMPARE_CHECKSUM)
        }
    };
    let entry = stop.entry.as_ref().map(|name| format!(", in the entry of {name}")).unwrap_or_default();
    finding = finding.evidence(format!("at byte {}{entry}: {}", number(stop.at), stop.reason));
    if stop.section != Section::Preamble {
        finding = finding.evidence(format!(
            "{} of {} keys and {} of {} tensor entries could be read",
            number(part.parsed.header.keys.len()),
            number(part.parsed.declared_keys),
            number(part.entries().len()),
            number(part.parsed.declared_tensors)
        ));
    }
    finding.llama_says(match stop.section {
        Section::Preamble => "failed to read header",
        Section::Keys => "failed to read key-value pairs",
        Section::Tensors => "failed to read tensor info",
    })
}
