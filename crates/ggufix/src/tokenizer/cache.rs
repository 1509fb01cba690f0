//! What several rules ask about one tokenizer, worked out once.

use std::cell::RefCell;
use std::sync::Arc;

use ggufix_format::Value;

use super::index::Index;
use super::merges::MergeAnalysis;
use super::templates::Renderings;
use crate::Model;

/// Lives for one pass over the rules.
#[derive(Default)]
pub(crate) struct Cache {
    pub(super) index: Memo<Index>,
    pub(super) renderings: Renderings,
    pub(super) analysis: Memo<MergeAnalysis>,
}

/// An answer, with the values that it was worked out from.
pub(super) struct Memo<T>(RefCell<Option<(Inputs, Arc<T>)>>);

type Inputs = Vec<Option<Value>>;

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(RefCell::new(None))
    }
}

impl<T> Memo<T> {
    /// Calls `work` unless no repair has touched `keys` since the last call. An array that is shared compares at once.
    pub(super) fn get(&self, model: &Model, keys: &[&str], work: impl FnOnce() -> T) -> Arc<T> {
        let values: Inputs = keys.iter().map(|key| model.get(key).cloned()).collect();
        let kept = self.0.take().filter(|(old, _)| *old == values);
        let answer = kept.map_or_else(|| Arc::new(work()), |(_, answer)| answer);
        self.0.replace(Some((values, answer.clone())));
        answer
    }
}
