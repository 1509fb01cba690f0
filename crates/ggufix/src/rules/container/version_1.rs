use crate::rules::{Context, Found, NOTHING};
use crate::{Edit, Finding};

rule! {
    /// The file is GGUF version 1, which no current runtime reads.
    ///
    /// Version 1, of August 2023, stores counts and lengths in 32 bits. The tensor data is the same as today's.
    ///
    /// Repair, exact: the header is written as version 3.
    name: "version-1",
    family: Container,
    messages: ["GGUFv1 is no longer supported", "You are using an outdated GGUF"],
    check: check,
}

fn check(cx: &Context) -> Found {
    if cx.model.files.parts.iter().all(|part| part.parsed.header.version != 1) {
        return NOTHING;
    }
    let finding = Finding::error("the file is GGUF version 1").llama_says("GGUFv1 is no longer supported");
    Ok(vec![finding.exact("write the header as version 3", [Edit::SetVersion(3)])])
}
