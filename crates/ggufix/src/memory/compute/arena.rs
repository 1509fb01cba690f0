//! Places tensors in one buffer as ggml's allocator does, to learn how large the buffer gets.

use std::cell::RefCell;

use crate::memory::context::TENSOR_ALIGNMENT;

#[derive(Default)]
pub(super) struct Arena(RefCell<Space>);

#[derive(Default)]
struct Space {
    /// The start and end of each tensor that is still needed, in order.
    taken: Vec<(u128, u128)>,
    size: u128,
}

/// The place of one tensor. Dropping it frees the place, as ggml does after the tensor's last use.
pub(super) struct Place<'a> {
    arena: &'a Arena,
    range: (u128, u128),
}

impl Arena {
    /// Takes the smallest gap that is large enough, or else the room after the last tensor.
    pub(super) fn take(&self, bytes: u128) -> Place<'_> {
        let bytes = bytes.next_multiple_of(TENSOR_ALIGNMENT);
        if bytes == 0 {
            return Place { arena: self, range: (0, 0) };
        }
        let mut space = self.0.borrow_mut();
        let mut best = None;
        let mut end_of_last = 0;
        for &(start, end) in &space.taken {
            let gap = start - end_of_last;
            if gap >= bytes && best.is_none_or(|(_, smallest)| gap <= smallest) {
                best = Some((end_of_last, gap));
            }
            end_of_last = end;
        }
        let start = best.map_or(end_of_last, |(start, _)| start);
        let range = (start, start + bytes);
        let position = space.taken.partition_point(|other| *other < range);
        space.taken.insert(position, range);
        space.size = space.size.max(range.1);
        Place { arena: self, range }
    }

    /// The furthest that any tensor has reached.
    pub(super) fn size(&self) -> u128 {
        self.0.borrow().size
    }
}

impl Place<'_> {
    /// Leaves the tensor in its place to the end of the graph.
    pub(super) fn keep(mut self) {
        self.range = (0, 0);
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.arena.0.borrow_mut().taken.retain(|range| *range != self.range);
    }
}

#[test]
fn a_gap_is_used_again_only_by_a_tensor_that_fits() {
    let arena = Arena::default();
    let first = arena.take(64);
    let _second = arena.take(32);
    drop(first);
    let _too_large = arena.take(96);
    assert_eq!(arena.size(), 192);
    let _small = arena.take(33);
    assert_eq!(arena.size(), 192);
}
