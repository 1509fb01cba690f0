use super::name_of;
use crate::Finding;
use crate::rules::{Context, Found, NOTHING};
use crate::words::bytes;

rule! {
    /// Bytes follow the last tensor and its padding.
    ///
    /// Runtimes do not read them. A download that was resumed from the wrong place leaves such bytes, and then the
    /// weights before them are wrong too, so compare the checksum with the published one.
    ///
    /// Repair: none is needed. They are left out of any file that is written with changes, and the report says so.
    name: "trailing-bytes",
    family: Container,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(part) = cx.model.files.parts.iter().find(|part| part.trailing_bytes() > 0) else { return NOTHING };
    Ok(vec![Finding::note(format!(
        "{} has {} after its last tensor",
        name_of(cx.model, part),
        bytes(part.trailing_bytes())
    ))])
}
