use crate::Finding;
use crate::rules::{Context, Found, NOTHING};
use crate::words::quote_path;

rule! {
    /// An edit in place has begun and not ended.
    ///
    /// ggufix was killed, or the machine went down, while it changed the file or undid a change. The header may be
    /// half written, so nothing else is judged. `MODEL.undo-pending` holds all that is needed to go back.
    ///
    /// Repair: `ggufix undo MODEL` restores the bytes from before the edit.
    name: "interrupted-edit",
    family: Container,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    if !cx.model.files.is_being_edited {
        return NOTHING;
    }
    let finding = Finding::error("an edit in place was interrupted, or is still under way")
        .advice(format!("restore the model with: ggufix undo {}", quote_path(cx.model.path())));
    Ok(vec![finding.hides_everything()])
}
