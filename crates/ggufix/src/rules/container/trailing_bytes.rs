use super::name_of;
use crate::model::Layout;
use crate::rules::{Context, Found, NOTHING};
use crate::words::bytes;
use crate::{Edit, Finding};

rule! {
    /// Bytes follow the last tensor and its padding.
    ///
    /// Runtimes do not read them. A download that was resumed from the wrong place leaves such bytes, and then the
    /// weights before them are wrong too, so compare the checksum with the published one.
    ///
    /// Repair: none is needed. Dropping them is a guess, so `fix` otherwise keeps all but zeros. `edit`, `split` and
    /// `merge` leave them out, and say so.
    name: "trailing-bytes",
    family: Container,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let layout = Layout::of(cx.model);
    let Some(tail) = layout.gaps.iter().find(|gap| gap.is_tail() && gap.surplus_len() > 0) else { return NOTHING };
    let file = name_of(cx.model, tail.part);
    let finding = Finding::note(format!("{file} has {} after its last tensor", bytes(tail.surplus_len())));
    Ok(vec![finding.guess("drop them", [Edit::DropTrailingBytes])])
}
