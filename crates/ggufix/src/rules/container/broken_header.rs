use ggufix_format::{Section, StopReason};

use super::name_of;
use crate::Finding;
use crate::rules::{Context, Found, NOTHING};
use crate::words::{bytes, number};

rule! {
    /// The header cannot be read to its end.
    ///
    /// The file ends inside it, or it holds a version, type or count that cannot be right, or only zeros follow
    /// some point. `ggufix show` lists everything before that point.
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

fn check(cx: &Context) -> Found {
    for part in &cx.model.files.parts {
        let (parsed, file) = (&part.parsed, name_of(cx.model, part));
        let (keys, tensors) = (parsed.header.keys.len(), parsed.header.tensors.len());
        let Some(stop) = &parsed.stop else {
            // Zeros parse as nameless entries without dimensions, so the reader does not stop at them.
            let blank =
                part.entries().iter().rev().take_while(|entry| entry.name.is_empty() && entry.dims.is_empty()).count();
            if blank == 0 {
                continue;
            }
            let finding = Finding::error(format!("{file} is incomplete: its header runs into zeros"))
                .evidence(format!("the last {} of its {} tensor entries are blank", number(blank), number(tensors)));
            return Ok(vec![
                finding.advice("a download that reserved space did not finish; download it again").hides_everything(),
            ]);
        };

        let (message, advice) = match stop.reason {
            StopReason::EndOfFile => (
                format!("{file} is cut short inside its header, after {}", bytes(part.file.len())),
                "the download is incomplete: resume it, or download the file again",
            ),
            StopReason::UnknownVersion(version) => (
                format!("{file} claims GGUF version {version}, which does not exist"),
                "look for a newer ggufix; if there is none, the file is damaged, so download it again",
            ),
            _ => (
                format!("the header of {file} is damaged, or past ggufix's limits"),
                "compare the file's checksum with the published one, and download it again if they differ",
            ),
        };
        let entry = stop.entry.as_ref().map(|name| format!(", in the entry of {name}")).unwrap_or_default();
        let mut finding =
            Finding::error(message).evidence(format!("at byte {}{entry}: {}", number(stop.at), stop.reason));
        if stop.section != Section::Preamble {
            let (all_keys, all_tensors) = (number(parsed.declared_keys), number(parsed.declared_tensors));
            finding = finding.evidence(format!(
                "{} of {all_keys} keys and {} of {all_tensors} tensor entries could be read",
                number(keys),
                number(tensors)
            ));
        }
        let says = match stop.section {
            Section::Preamble => "failed to read header",
            Section::Keys => "failed to read key-value pairs",
            Section::Tensors => "failed to read tensor info",
        };
        return Ok(vec![finding.llama_says(says).advice(advice).hides_everything()]);
    }
    NOTHING
}
