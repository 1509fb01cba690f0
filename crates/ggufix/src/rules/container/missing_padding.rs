use super::name_of;
use crate::model::Shift;
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, number};
use crate::{Edit, Finding};

rule! {
    /// The tensor data follows the header without the padding that must come between them.
    ///
    /// Hand-written exporters and header editors forget it. A runtime then reads every weight a few bytes late: it
    /// finds the file too short, or computes garbage. It is told from a cut download by two signs together: the file
    /// is short by exactly the padding, and where the padding should be there is data.
    ///
    /// Repair, exact: the padding is put in.
    name: "missing-padding",
    family: Container,
    messages: ["data is not within the file bounds"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(part) = cx.model.files.parts.iter().find(|part| part.shift == Some(Shift::NoPadding)) else {
        return NOTHING;
    };
    let (end, start) = (part.parsed.end, part.parsed.data_start());
    let finding =
        Finding::error(format!("{} lacks the padding between its header and its data", name_of(cx.model, part)))
            .evidence(format!("the data begins at byte {}, and runtimes look for it at {}", number(end), number(start)))
            .llama_says("data is not within the file bounds, model is corrupted or incomplete");
    Ok(vec![finding.exact(format!("insert the {} of padding", count(start - end, "byte")), [Edit::Repack])])
}
