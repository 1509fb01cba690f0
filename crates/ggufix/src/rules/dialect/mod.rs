//! Files that are sound for another program, which has its own names for the same keys and tensors.

mod foreign_dialect;
mod implied_value;
mod ollama_layers;
mod ollama_limit;
mod untranslated_layout;

use super::{Context, Rule};
use crate::rules::Hidden;
use crate::runtime::Runtimes;
use crate::runtime::dialects::{self, Dialect};
use crate::{Family, Runtime};

pub(super) const RULES: &[Rule] =
    &[ollama_limit::RULE, ollama_layers::RULE, untranslated_layout::RULE, foreign_dialect::RULE, implied_value::RULE];

/// The rules that would only report consequences while a dialect is not translated.
const BEHIND: [Hidden; 4] = [
    Hidden::Rule(implied_value::RULE),
    Hidden::Family(Family::Model),
    Hidden::Family(Family::Role),
    Hidden::Family(Family::Tokenizer),
];

impl Context<'_> {
    /// The dialect of the model. A projector that a repair has just split off may have taken the only signs with it.
    fn dialect(&self) -> Option<&'static Dialect> {
        let was_split = |dialect: &Dialect| self.has_split_off_projector && dialect.has_projector();
        dialects::candidates(self.model).find(|dialect| was_split(dialect) || dialect.shows_in(self.model))
    }
}

/// The runtimes that do not understand the dialect.
fn runtimes_without(dialect: &Dialect) -> Runtimes {
    if dialect.from_ollama { Runtime::plain_llama() } else { Runtime::llama_based() }
}
