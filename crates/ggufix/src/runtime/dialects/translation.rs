//! Translates a model by the steps of its dialect.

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
            translation.take_step(step)?;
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

    fn take_step(&mut self, step: &Step) -> Result<()> {
        if !step.when.iter().all(|condition| condition.holds(&self.editor.model)) {
            return Ok(());
        }
        if self.make_edit(step.edit.clone())? {
            // llama.cpp stops at the first thing that it refuses.
            if self.refusal.is_none() {
                self.refusal.clone_from(&step.refusal);
            }
            self.losses.extend(step.loss.clone());
        }
        Ok(())
    }

    /// Makes an edit, and tells whether it changed anything.
    fn make_edit(&mut self, edit: Edit) -> Result<bool> {
        let changed = self.editor.apply_if_matching(&edit)?;
        if changed {
            self.edits.push(edit);
        }
        Ok(changed)
    }

    /// `stored` is the number of tensors that the file has.
    fn split_off(&mut self, projector: &Projector, stored: usize) -> Result<()> {
        let mut encoder = Self::of(&self.editor.model);
        encoder.editor.model.tensors_mut().retain(|tensor| projector.tensors.has_tensor(tensor));
        let moved = encoder.editor.model.tensors().len();
        if moved == 0 {
            return Ok(());
        }
        // If the encoder is not as expected, its tensors are still kept, and the model is still translated.
        let mut failure = None;
        for step in &projector.edit {
            if let Err(error) = encoder.take_step(step) {
                failure.get_or_insert(error.to_string());
            }
        }
        let staying = self.editor.model.tensors().len() - moved;
        self.make_edit(Edit::SplitOffProjector { tensors: projector.tensors.clone(), edits: encoder.edits })?;
        self.make_edit(Edit::RemoveKeys(projector.keys.clone()))?;
        self.refusal.get_or_insert(format!("wrong number of tensors; expected {stored}, got {staying}"));
        self.split_off = Some(SplitOff { projector: encoder.editor.model, tensors: moved, failure });
        Ok(())
    }
}
