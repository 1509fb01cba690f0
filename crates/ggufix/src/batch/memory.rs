//! Estimates the memory for many models.

use super::{Batch, State, ordered};
use crate::memory::{self, Estimate, MemoryOptions};
use crate::{Error, Kind, Model, Result};

impl Batch {
    /// An estimate for each model, in the order of [`check`](Self::check).
    ///
    /// A projector, draft or adapter that was named directly is counted along with every model. Files in a folder that
    /// are not models of their own are left out.
    pub fn memory(mut self, options: &MemoryOptions) -> Vec<Result<Estimate>> {
        let mut options = options.clone();
        if let Err(error) = options.validate() {
            return vec![Err(error)];
        }
        self.take_companions(&mut options.companions);
        let first_path = self.entries.first().map(|entry| entry.path.clone()).unwrap_or_default();
        let threads = self.threads();
        let estimate = |entry: super::Entry| match entry.state.open(&entry.path) {
            Ok(model) if !entry.is_named && is_no_model(&model) => None,
            opened => Some(opened.and_then(|model| memory::estimate(&model, &options))),
        };
        let mut estimates = Vec::new();
        let Ok(()) = ordered::map_in_order(self.entries, threads, estimate, |estimate| {
            estimates.extend(estimate);
            Ok::<(), std::convert::Infallible>(())
        });
        if estimates.is_empty() {
            estimates.push(Err(Error::input(&first_path, "it does not run alone, and there is no model beside it")));
        }
        estimates
    }

    /// Takes out the companions that were named directly, unless nothing else would be left.
    fn take_companions(&mut self, companions: &mut Vec<Model>) {
        let mut position = 0;
        while self.entries.len() > 1 && position < self.entries.len() {
            let entry = &mut self.entries[position];
            if entry.is_named {
                match Model::open(&entry.path) {
                    Ok(model) if model.kind().is_companion() => {
                        companions.push(model);
                        self.entries.remove(position);
                        continue;
                    }
                    opened if position < super::MAX_KEPT_OPEN => entry.state = State::Opened(opened),
                    _ => {}
                }
            }
            position += 1;
        }
    }
}

fn is_no_model(model: &Model) -> bool {
    model.kind().is_companion() || model.kind() == Kind::Vocabulary
}
