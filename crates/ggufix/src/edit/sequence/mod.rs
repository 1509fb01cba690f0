//! Many edits in a row, in a time that grows with their number and not with the size of the model.
//!
//! A single edit may search or copy a whole table, which is simple and fast enough. Thousands of them would be slow.
//! So the tables are moved out of the model and indexed, and each edit is made on a model that holds only the few
//! entries that it names.

mod reach;
mod slots;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use foldhash::HashMap;
use ggufix_format::{Key, Text, Value};
pub(crate) use reach::exact_names;

use self::reach::Reach;
use self::slots::Slots;
use super::items::{self, OpenArray};
use super::{Edit, Outcome, Refusal};
use crate::{Editor, Model, Result, Tensor};

/// Makes many edits, each with the effect of [`Editor::apply`]. The editor has the result once this is dropped.
pub struct EditSequence<'a> {
    editor: &'a mut Editor,
    /// While this is set, it holds the keys and tensors, and the editor's model does not.
    tables: Option<Tables>,
    /// The donor without its keys and tensors, and those.
    donor: Option<(Model, Tables)>,
}

struct Tables {
    keys: Slots<Key>,
    tensors: Slots<Tensor>,
    /// The arrays whose items are being changed. Their values in `keys` are out of date.
    open_arrays: HashMap<Text, OpenArray>,
}

impl Tables {
    fn take_from(model: &mut Model) -> Self {
        Self {
            keys: Slots::new(std::mem::take(&mut model.keys)),
            tensors: Slots::new(std::mem::take(model.tensors_mut())),
            open_arrays: HashMap::default(),
        }
    }

    fn give_back(mut self, model: &mut Model) {
        for name in self.open_arrays.keys().cloned().collect::<Vec<_>>() {
            self.close_array(&name);
        }
        model.keys = self.keys.into_entries();
        *model.tensors_mut() = self.tensors.into_entries();
    }

    fn close_array(&mut self, name: &[u8]) {
        if let (Some(array), Some(key)) = (self.open_arrays.remove(name), self.keys.first_mut(name)) {
            key.value = array.close();
        }
    }

    /// Gives `model` copies of what is within `reach`, and nothing else.
    fn lend(&mut self, reach: &Reach, model: &mut Model) {
        for name in reach.keys.keys() {
            self.close_array(name);
        }
        model.keys = self.keys.copies(&reach.keys);
        *model.tensors_mut() = self.tensors.copies(&reach.tensors);
    }
}

impl Editor {
    /// Begins a sequence of edits. For more than a few, that is much faster than [`apply`](Self::apply).
    pub fn sequence(&mut self) -> EditSequence<'_> {
        EditSequence { editor: self, tables: None, donor: None }
    }
}

impl EditSequence<'_> {
    /// As [`Editor::apply`].
    pub fn apply(&mut self, edit: &Edit) -> Result<()> {
        self.run(edit, |editor| editor.make(edit))
    }

    /// The same, but every name that `edit` lists must exist.
    pub fn apply_strictly(&mut self, edit: &Edit) -> Result<()> {
        self.run(edit, |editor| editor.ensure_names_exist(edit).and_then(|()| editor.make(edit)))
    }

    /// The same, but it is no error if `edit` matches nothing.
    pub(crate) fn apply_if_matching(&mut self, edit: &Edit) -> Result<()> {
        self.run(edit, |editor| match editor.make(edit) {
            Err(Refusal::NoMatch(_)) => Ok(()),
            outcome => outcome,
        })
    }

    /// The value of a key, with the edits so far.
    pub fn get(&mut self, name: impl AsRef<[u8]>) -> Option<&Value> {
        let Some(tables) = &mut self.tables else { return self.editor.model.get(name) };
        tables.close_array(name.as_ref());
        tables.keys.first(name.as_ref()).map(|key| &key.value)
    }

    /// The editor, with the edits so far.
    pub fn editor(&mut self) -> &mut Editor {
        self.restore_model();
        // The caller may name another donor.
        self.donor = None;
        self.editor
    }

    fn has_tensor(&self, name: &Text) -> bool {
        match &self.tables {
            Some(tables) => tables.tensors.first(name).is_some(),
            None => self.editor.model.tensor(name).is_some(),
        }
    }

    fn restore_model(&mut self) {
        if let Some(tables) = self.tables.take() {
            tables.give_back(&mut self.editor.model);
        }
    }

    /// Calls `make` to make `edit`, on as small a model as possible.
    fn run(&mut self, edit: &Edit, make: impl Fn(&mut Editor) -> Outcome) -> Result<()> {
        let was_made = match items::array_name(edit) {
            Some(name) => self.change_items(name, edit, &make),
            // An array takes its shape and its place from the rest of the model.
            None if matches!(edit, Edit::Graft(_)) && self.editor.arrays.is_some() => false,
            None => Reach::of(edit, |name| self.has_tensor(name)).is_some_and(|reach| self.run_within(&reach, &make)),
        };
        if was_made {
            return Ok(());
        }
        // An edit that was refused is tried on the whole model too, so that its message can suggest any name.
        self.restore_model();
        Ok(make(self.editor)?)
    }

    fn change_items(&mut self, name: &Text, edit: &Edit, make: &impl Fn(&mut Editor) -> Outcome) -> bool {
        let tables = self.tables.get_or_insert_with(|| Tables::take_from(&mut self.editor.model));
        if !tables.open_arrays.contains_key(name) {
            let Some(key) = tables.keys.first(name) else { return self.run_within(&Reach::default(), make) };
            let Ok(array) = OpenArray::new(name, &key.value) else { return false };
            tables.open_arrays.insert(name.clone(), array);
        }
        let Some(Ok(changes)) = tables.open_arrays.get_mut(name).map(|array| array.apply(edit)) else { return false };
        self.editor.model.is_edited |= !changes.is_empty();
        self.editor.changes.extend(changes);
        true
    }

    fn run_within(&mut self, reach: &Reach, make: &impl Fn(&mut Editor) -> Outcome) -> bool {
        let small_donor = self.donor_within(reach);
        let tables = self.tables.get_or_insert_with(|| Tables::take_from(&mut self.editor.model));
        // If a key is renamed onto an equal one, the names afterwards do not tell which of the two places was kept.
        let stays = |name: &Text| reach.keys.get(name) == Some(name) && tables.keys.first(name).is_some();
        if reach.keys.iter().any(|(old, new)| old != new && stays(new)) {
            return false;
        }
        tables.lend(reach, &mut self.editor.model);
        let donor = std::mem::replace(&mut self.editor.donor, small_donor);
        let outcome = make(self.editor);
        self.editor.donor = donor;
        if outcome.is_ok() {
            tables.keys.replace(&reach.keys, std::mem::take(&mut self.editor.model.keys));
            tables.tensors.replace(&reach.tensors, std::mem::take(self.editor.model.tensors_mut()));
        }
        outcome.is_ok()
    }

    /// The donor with only what is within `reach`. One that is not whole stays as it is, so that edits refuse it.
    fn donor_within(&mut self, reach: &Reach) -> Option<Arc<Model>> {
        let whole = self.editor.donor.as_ref()?;
        if self.donor.is_none() && whole.incompleteness().is_none() {
            let mut empty = Model::clone(whole);
            let tables = Tables::take_from(&mut empty);
            self.donor = Some((empty, tables));
        }
        let Some((empty, tables)) = &mut self.donor else { return Some(whole.clone()) };
        let mut small = empty.clone();
        tables.lend(reach, &mut small);
        Some(Arc::new(small))
    }
}

impl Drop for EditSequence<'_> {
    fn drop(&mut self) {
        self.restore_model();
    }
}
