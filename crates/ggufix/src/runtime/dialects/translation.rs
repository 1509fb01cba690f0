//! Following the steps of a dialect.

use super::{Dialect, Projector, Step};
use crate::{Edit, Editor, Model, Result};

pub(crate) struct Translation {
    /// The translated model, with the changes of the translation alone.
    pub(crate) editor: Editor,
    /// The edits that changed anything.
    pub(crate) edits: Vec<Edit>,
    /// What llama.cpp says of the file as it was, if it refuses it.
    pub(crate) refusal: Option<String>,
    /// What the output lacks. Each completes "leave out ...".
    pub(crate) losses: Vec<String>,
    pub(crate) split_off: Option<SplitOff>,
}

/// The encoders that a translation moves into a projector.
pub(crate) struct SplitOff {
    pub(crate) projector: Model,
    /// How many tensors leave the model.
    pub(crate) tensors: usize,
    /// Why one of the projector's steps could not be taken.
    pub(crate) failure: Option<String>,
}

impl Dialect {
    pub(crate) fn translate(&self, model: &Model) -> Result<Translation> {
        let mut translation = Translation::of(model);
        for step in &self.edit {
            translation.take(step)?;
        }
        if let Some(projector) = &self.projector {
            translation.split_off(projector, model.tensors().len())?;
        }
        Ok(translation)
    }
}

impl Translation {
    fn of(model: &Model) -> Self {
        Self {
            editor: Editor::new(model.clone()),
            edits: Vec::new(),
            refusal: None,
            losses: Vec::new(),
            split_off: None,
        }
    }

    fn take(&mut self, step: &Step) -> Result<()> {
        if step.when.iter().all(|condition| condition.holds(&self.editor.model)) && self.make(step.edit.clone())? {
            if self.refusal.is_none() {
                self.refusal.clone_from(&step.refusal);
            }
            self.losses.extend(step.loss.clone());
        }
        Ok(())
    }

    /// Makes an edit, and tells whether it changed anything.
    fn make(&mut self, edit: Edit) -> Result<bool> {
        let changed = self.editor.apply_if_matching(&edit)?;
        if changed {
            self.edits.push(edit);
        }
        Ok(changed)
    }

    /// `stored` is the number of tensors that the file has.
    fn split_off(&mut self, projector: &Projector, stored: usize) -> Result<()> {
        let mut inner = Self::of(&self.editor.model);
        inner.editor.model.tensors_mut().retain(|tensor| projector.tensors.has_tensor(tensor));
        let moved = inner.editor.model.tensors().len();
        if moved == 0 {
            return Ok(());
        }
        // An encoder that is not as expected keeps its tensors all the same, and does not cost the user the model.
        let mut failure = None;
        for step in &projector.edit {
            if let Err(error) = inner.take(step) {
                failure.get_or_insert(error.to_string());
            }
        }
        let staying = self.editor.model.tensors().len() - moved;
        self.make(Edit::SplitOffProjector { tensors: projector.tensors.clone(), edits: inner.edits })?;
        self.make(Edit::RemoveKeys(projector.keys.clone()))?;
        self.refusal.get_or_insert(format!("wrong number of tensors; expected {stored}, got {staying}"));
        self.split_off = Some(SplitOff { projector: inner.editor.model, tensors: moved, failure });
        Ok(())
    }
}
