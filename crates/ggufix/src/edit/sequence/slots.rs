//! A table of keys or tensors whose entries are found by name, and keep their places when they are put back.

use foldhash::HashMap;
use ggufix_format::{Key, Text};

use crate::Tensor;

pub(super) trait Named: Clone {
    fn name(&self) -> &Text;
}

impl Named for Key {
    fn name(&self) -> &Text {
        &self.name
    }
}

impl Named for Tensor {
    fn name(&self) -> &Text {
        &self.name
    }
}

/// The names that an edit touches. Each comes with the name that its entry has afterwards, unless the edit removes it.
pub(super) type Names = HashMap<Text, Text>;

pub(super) struct Slots<T> {
    /// In table order. A slot stays empty when its entry is removed, so that no position ever changes.
    slots: Vec<Option<T>>,
    /// A damaged file may have a name several times. The positions rise.
    positions: HashMap<Text, Vec<usize>>,
}

impl<T: Named> Slots<T> {
    pub(super) fn new(entries: Vec<T>) -> Self {
        let mut slots = Self { slots: Vec::new(), positions: HashMap::default() };
        for entry in entries {
            slots.push(entry);
        }
        slots
    }

    pub(super) fn into_entries(self) -> Vec<T> {
        self.slots.into_iter().flatten().collect()
    }

    pub(super) fn first(&self, name: &[u8]) -> Option<&T> {
        self.slots[*self.positions.get(name)?.first()?].as_ref()
    }

    pub(super) fn first_mut(&mut self, name: &[u8]) -> Option<&mut T> {
        self.slots[*self.positions.get(name)?.first()?].as_mut()
    }

    /// Copies of the entries with these names, in table order.
    pub(super) fn copies(&self, names: &Names) -> Vec<T> {
        self.positions_of(names).into_iter().filter_map(|position| self.slots[position].clone()).collect()
    }

    /// Replaces the entries with these names by `edited`, which is what an edit made of their copies.
    ///
    /// An edit keeps the order, and adds new entries at the end. So each old place goes to the next edited entry if
    /// that has the expected name, and otherwise its entry was removed.
    pub(super) fn replace(&mut self, names: &Names, edited: Vec<T>) {
        let positions = self.positions_of(names);
        for name in names.keys() {
            self.positions.remove(name);
        }
        let mut edited = edited.into_iter().peekable();
        for position in positions {
            let Some(old) = self.slots[position].take() else { continue };
            if let Some(entry) = edited.next_if(|entry| Some(entry.name()) == names.get(old.name())) {
                self.fill(position, entry);
            }
        }
        for entry in edited {
            self.push(entry);
        }
    }

    fn positions_of(&self, names: &Names) -> Vec<usize> {
        let mut positions: Vec<usize> =
            names.keys().filter_map(|name| self.positions.get(name)).flatten().copied().collect();
        positions.sort_unstable();
        positions
    }

    fn push(&mut self, entry: T) {
        self.slots.push(None);
        self.fill(self.slots.len() - 1, entry);
    }

    fn fill(&mut self, position: usize, entry: T) {
        self.positions.entry(entry.name().clone()).or_default().push(position);
        self.slots[position] = Some(entry);
    }
}
