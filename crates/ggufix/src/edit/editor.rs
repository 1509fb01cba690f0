//! A model that is being edited, with the record of what was done to it.

use std::sync::Arc;

use foldhash::HashSet;
use ggufix_format::Text;

use super::arrays::{self, Arrays};
use super::{
    Change, Edit, Outcome, Refusal, Select, blocks, context, donor, items, keys, layout, recode, shards, stack,
    tensors, tokens, transform,
};
use crate::{Error, Model, Result};

/// Makes edits of a model in memory, and keeps what goes with them until a [`Plan`](crate::Plan) is made.
#[derive(Clone, Debug)]
pub struct Editor {
    pub(crate) model: Model,
    pub(crate) changes: Vec<Change>,
    /// The model that edits take keys and tensors from.
    pub(crate) donor: Option<Arc<Model>>,
    /// The file of arrays that they take from, if it is that and not a model.
    pub(super) arrays: Option<Arc<Arrays>>,
    /// A projector that an edit took out of the model, to be written beside it.
    pub(crate) projector: Option<Box<Editor>>,
}

impl Editor {
    /// Begins to edit `model`.
    pub fn new(model: Model) -> Self {
        Self { model, changes: Vec::new(), donor: None, arrays: None, projector: None }
    }

    /// The model with the edits so far.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// What the edits have changed.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// Makes an edit and adds it to [`changes`](Self::changes). An edit that matches nothing is an error.
    pub fn apply(&mut self, edit: &Edit) -> Result<()> {
        Ok(self.make(edit)?)
    }

    /// Makes all the edits in order or, if one fails, none.
    pub fn apply_all(&mut self, edits: &[Edit]) -> Result<()> {
        let mut edited = self.clone();
        let mut sequence = edited.sequence();
        edits.iter().try_for_each(|edit| sequence.apply(edit))?;
        drop(sequence);
        *self = edited;
        Ok(())
    }

    /// Makes an edit unless it matches nothing, and tells whether it changed anything.
    pub(crate) fn apply_if_matching(&mut self, edit: &Edit) -> Result<bool> {
        let before = self.changes.len();
        match self.make(edit) {
            Ok(()) | Err(Refusal::NoMatch(_)) => Ok(self.changes.len() > before),
            Err(refusal) => Err(refusal.into()),
        }
    }

    /// Fails if `edit` lists a name that is absent. The edit itself needs only one of its names.
    pub(super) fn ensure_names_exist(&self, edit: &Edit) -> Outcome {
        if let (Edit::Graft(select), Some(arrays)) = (edit, &self.arrays) {
            return arrays::ensure_names_exist(arrays, select);
        }
        match (edit, self.donor.as_deref()) {
            (Edit::RenameKeys(table), _) => ensure_keys(&self.model, table.keys()),
            (Edit::RemoveKeys(select), _) => ensure_keys(&self.model, select.names.iter().flatten()),
            (Edit::CopyKeys(select), Some(donor)) => ensure_keys(donor, select.names.iter().flatten()),
            (Edit::RenameTensors(table), _) => ensure_tensors(&self.model, table.keys()),
            (Edit::DropTensors(tensors) | Edit::Cast { tensors, .. } | Edit::Relabel { tensors, .. }, _) => {
                ensure_tensors(&self.model, tensors.names.iter().flatten())
            }
            (Edit::Graft(select), Some(donor)) => ensure_tensors(donor, select.names.iter().flatten()),
            _ => Ok(()),
        }
    }

    pub(super) fn make(&mut self, edit: &Edit) -> Outcome {
        let outcome = self.dispatch(edit);
        self.model.is_edited |= !self.changes.is_empty();
        outcome
    }

    fn dispatch(&mut self, edit: &Edit) -> Outcome {
        match edit {
            Edit::Set(values) => keys::set_literals(self, values),
            Edit::CopyKeys(select) => donor::copy_keys(self, select),
            Edit::RenameKeyPattern(renaming) => keys::rename_by_pattern(self, renaming),
            Edit::SetItem { name, .. }
            | Edit::SetItems { name, .. }
            | Edit::Append { name, .. }
            | Edit::AppendItems { name, .. }
            | Edit::TrimItems { name, .. } => items::apply(self, name, edit),
            Edit::SpecialTokens(tokens) => tokens::set_special(self, tokens),
            Edit::ChatTemplates(templates) => tokens::set_templates(self, templates),
            Edit::SetKey { name, value } => keys::set(self, name, value.clone()),
            Edit::CopyKey { from, to } => keys::copy(self, from, to),
            Edit::RemoveKeys(select) => keys::remove(self, select),
            Edit::RenameKeys(table) => keys::rename_by_table(self, table),
            Edit::RenameKeyPrefix { from, to } => keys::rename_prefix(self, from, to),
            Edit::KeepKeys(copies) => keys::keep(self, copies),
            Edit::SetContext { length, yarn } => context::set(self, *length, *yarn),
            Edit::DropBlocks(dropped) => blocks::drop(self, dropped),
            Edit::DropTensors(select) => tensors::drop(self, select),
            Edit::RenameTensors(table) => tensors::rename_by_table(self, table),
            Edit::RenameTensorPattern(renaming) => tensors::rename_by_pattern(self, renaming),
            Edit::Graft(select) => donor::graft(self, select),
            Edit::PutTensors(tensors) => super::put::apply(self, tensors),
            Edit::KeepTensors(copies) => tensors::keep(self, copies),
            Edit::Cast { tensors, to } => tensors::cast(self, tensors, *to),
            Edit::Reshape { name, dims } => tensors::reshape(self, name, dims),
            Edit::Relabel { tensors, to } => tensors::relabel(self, tensors, *to),
            Edit::RelabelShapes(shapes) => tensors::relabel_shapes(self, shapes),
            Edit::Stack { parts, into } => stack::by_names(self, parts, into),
            Edit::StackPattern(renaming) => stack::by_pattern(self, renaming),
            Edit::Recode { tensors, from } => recode::apply(self, tensors, *from),
            Edit::Transform(transform) => transform::apply(self, transform),
            Edit::SplitOffProjector { tensors, edits } => transform::split_off_projector(self, tensors, edits),
            Edit::SetVersion(version) => layout::set_version(self, *version),
            Edit::SetByteOrder(order) => layout::set_byte_order(self, *order),
            Edit::Repack => layout::repack(self),
            Edit::DropGaps => layout::drop_gaps(self),
            Edit::DropTrailingBytes => layout::drop_trailing_bytes(self),
            Edit::KeepLastCopy => layout::keep_last_copy(self),
            Edit::MergeShards => shards::check_set(&self.model).and_then(|()| shards::merge(self)),
            Edit::SplitShards(sharding) => shards::check_set(&self.model).and_then(|()| shards::split(self, sharding)),
        }
    }
}

fn ensure_keys<'a>(model: &Model, mut names: impl Iterator<Item = &'a Text>) -> Outcome {
    let present: HashSet<&Text> = model.keys.iter().map(|key| &key.name).collect();
    match names.find(|name| !present.contains(name)) {
        Some(name) => Err(keys::no_match(model, &Select::names([name]))),
        None => Ok(()),
    }
}

fn ensure_tensors<'a>(model: &Model, mut names: impl Iterator<Item = &'a Text>) -> Outcome {
    match names.find(|name| model.tensor(name).is_none()) {
        Some(name) => Err(tensors::no_match(model, &Select::names([name]))),
        None => Ok(()),
    }
}

impl Model {
    /// Makes an edit in memory. An edit that matches nothing is an error.
    ///
    /// To list the changes, to take from another model or to split off a projector, use an [`Editor`].
    pub fn apply(&mut self, edit: &Edit) -> Result<()> {
        self.apply_all(std::slice::from_ref(edit))
    }

    /// Makes all the edits in order or, if one fails, none.
    pub fn apply_all(&mut self, edits: &[Edit]) -> Result<()> {
        let mut editor = Editor::new(self.clone());
        editor.apply_all(edits)?;
        if editor.projector.is_some() {
            return Err(Error::Edit("a model cannot hold the projector that this splits off; use an Editor".into()));
        }
        *self = editor.model;
        Ok(())
    }
}
