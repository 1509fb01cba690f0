//! What several rules ask about one tokenizer, worked out once.

/// Lives for one pass over the rules.
#[derive(Default)]
pub(crate) struct Cache {}
