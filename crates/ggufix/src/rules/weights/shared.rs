//! The one reading of the weights that all rules share.

use std::cell::RefCell;
use std::sync::Arc;

use crate::rules::Context;
use crate::runtime::Pooling;
use crate::weights::{Depth, Inspected, Inspection, Likeness, Original};
use crate::words::{count, list};
use crate::{Kind, Result};

/// The latest inspection, and the architecture that the model had then.
#[derive(Default)]
pub(crate) struct Cache(RefCell<Option<(Arc<Inspection>, Option<String>)>>);

impl Cache {
    pub(super) fn latest(&self) -> Option<Arc<Inspection>> {
        self.0.borrow().as_ref().map(|(inspection, _)| inspection.clone())
    }
}

impl Context<'_> {
    /// What the weights hold, and how they stand to the source's. After a repair, only what it changed is read again.
    pub(super) fn inspection(&self) -> Result<Arc<Inspection>> {
        if !self.options.deep && self.source.is_none() {
            return Ok(Arc::default());
        }
        let architecture = self.model.architecture().map(String::from);
        let mut earlier = match self.weights.0.take() {
            Some((inspection, then)) if then == architecture => Some(inspection),
            _ => None,
        };
        if earlier.as_ref().is_none_or(|earlier| !earlier.is_of(self.model)) {
            let mut original = earlier.as_ref().and_then(|earlier| earlier.original.clone());
            if let Some(source) = self.source
                && !matches!(original, Some(Ok(_)))
            {
                // A repair may have removed what kept the two from being compared.
                let again = Original::of(source, self.model).map(Arc::new);
                if again.is_ok() {
                    earlier = None;
                }
                original = Some(again);
            }
            let depth = Depth {
                deep: self.options.deep,
                for_writing: self.options.for_writing,
                is_remote: self.model.files.store.is_remote()
                    || self.source.is_some_and(|source| source.store.is_remote()),
            };
            let progress = self.options.progress.as_deref().unwrap_or(&());
            earlier = Some(Arc::new(Inspection::new(self.model, original, earlier.as_deref(), depth, progress)?));
        }
        let inspection = earlier.unwrap_or_default();
        self.weights.0.replace(Some((inspection.clone(), architecture)));
        Ok(inspection)
    }

    /// The same for a rule that has nothing to say without a source, and so should not be the one to start reading.
    pub(super) fn comparison(&self) -> Result<Arc<Inspection>> {
        if self.source.is_none() { Ok(Arc::default()) } else { self.inspection() }
    }

    /// How the source says that this model's token vectors become one embedding.
    pub(super) fn source_pooling(&self) -> Result<Option<Pooling>> {
        let Some(source) = self.source else { return Ok(None) };
        if !matches!(self.kind, Kind::LanguageModel | Kind::Embedder) || Original::is_another_model(source, self.model)
        {
            return Ok(None);
        }
        let pooling = match source.embedder() {
            Ok(embedder) => embedder.pooling,
            Err(why) => {
                self.skip(format!("the pooling ({why})"));
                None
            }
        };
        // A fine-tune may well have been trained for another pooling than its base.
        if pooling.is_some() && self.inspection()?.is_of_other_weights() {
            self.skip("the pooling (the source has other weights)");
            return Ok(None);
        }
        Ok(pooling)
    }
}

impl Inspection {
    /// Whether the source's weights were compared, and are not this model's.
    pub(super) fn is_of_other_weights(&self) -> bool {
        self.likeness == Likeness::Different && self.iter().any(Inspected::has_other_weights)
    }
}

/// `blk.0.attn_q.weight is` or `30 tensors are`, with the verb in the two forms given.
pub(super) fn subject(tensors: &[&Inspected], singular: &str, plural: &str) -> String {
    match tensors {
        [one] => format!("{} {singular}", one.tensor.name),
        many => format!("{} {plural}", count(many.len(), "tensor")),
    }
}

pub(super) fn names(tensors: &[&Inspected]) -> String {
    list(tensors.iter().map(|inspected| &inspected.tensor.name))
}
