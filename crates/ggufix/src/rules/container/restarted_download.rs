use super::name_of;
use crate::rules::{Context, Found, NOTHING};
use crate::words::{bytes, number};
use crate::{Edit, Finding, Runtime};

rule! {
    /// A download began again from its first byte, and was appended to what had arrived before.
    ///
    /// That happens when a client resumes a download, and the server or a proxy sends the whole file all the same.
    /// The file is too long, and from the point of the restart on, runtimes take the wrong bytes for weights. It is
    /// recognised by a second, equal header from which the rest of the file has exactly the right length.
    ///
    /// Repair, exact: the whole copy is kept, and what comes before it is dropped.
    name: "restarted-download",
    family: Container,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let mut evidence = Vec::new();
    let mut surplus = 0;
    for part in &cx.model.files.parts {
        let Some(start) = part.restart else { continue };
        evidence.push(format!("in {} a whole copy begins at byte {}", name_of(cx.model, part), number(start)));
        surplus += start;
    }
    if evidence.is_empty() || cx.model.discards.first_attempts {
        return NOTHING;
    }
    let finding = Finding::error(format!("the download began again after {}, and was appended", bytes(surplus)))
        .evidence_of(evidence)
        .symptom(Runtime::LLAMA_CPP, "computes garbage, or refuses the header")
        .exact("keep only the whole copy", [Edit::KeepLastCopy]);
    Ok(vec![finding.hides_everything()])
}
