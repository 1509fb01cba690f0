use ggufix_format::Value;

use crate::model::Shift;
use crate::model::keys::ALIGNMENT;
use crate::rules::{Context, Found, NOTHING};
use crate::{Edit, Finding, Select};

rule! {
    /// `general.alignment` is not a power of two of type u32, or not the one that the file was written with.
    ///
    /// The alignment decides where the tensor data begins. A tool that drops or changes the key without moving the
    /// data makes every weight be read from the wrong place.
    ///
    /// Repair, exact: a valid number gets the right type, an invalid one is removed, and the data is laid out to
    /// match. The real alignment is accepted only if every offset and the length of the file agree with it.
    name: "alignment",
    family: Container,
    messages: ["alignment * is not a power of 2", "key 'general.alignment' must be of type", "has offset *, expected", "Invalid alignment"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let unstated = cx.model.files.parts.iter().find(|part| matches!(part.shift, Some(Shift::Alignment(_))));
    let actual = unstated.map(|part| {
        format!("the offsets and the length of the file are those of an alignment of {}", part.alignment())
    });
    let finding = match cx.model.get(ALIGNMENT).filter(|value| !matches!(value, Value::U32(n) if n.is_power_of_two())) {
        Some(value) => {
            let finding =
                Finding::error(format!("{ALIGNMENT} is the {} {value}, not a power of two of type u32", value.ty()));
            match value.as_u64().and_then(|n| u32::try_from(n).ok()).filter(|n| n.is_power_of_two()) {
                Some(n) => finding
                    .llama_says(format!("key '{ALIGNMENT}' must be of type u32"))
                    .exact("make it a u32", [Edit::set_key(ALIGNMENT, n)]),
                None => finding.llama_says(format!("alignment {value} is not a power of 2")).exact(
                    "remove it, and lay the data out with the usual 32",
                    [Edit::RemoveKeys(Select::names([ALIGNMENT]))],
                ),
            }
        }
        None => {
            let Some(part) = unstated else { return NOTHING };
            Finding::error(format!(
                "the data is not laid out with the alignment of {} that the header implies",
                part.parsed.header.alignment()
            ))
            .exact("lay the data out as the header says", [Edit::Repack])
        }
    };
    Ok(vec![finding.evidence_of(actual)])
}
