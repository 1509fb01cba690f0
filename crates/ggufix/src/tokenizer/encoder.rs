//! BPE over token ids.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

#[derive(Default)]
pub(super) struct Encoder {
    /// For each pair of tokens, the rank of its merge and the token that it makes.
    merges: HashMap<(u32, u32), (usize, u32)>,
}

impl Encoder {
    pub(super) fn learn(&mut self, left: u32, right: u32, token: u32) {
        let rank = self.merges.len();
        self.merges.entry((left, right)).or_insert((rank, token));
    }

    /// Merges neighbours, lowest rank and leftmost first, until no merge applies.
    pub(super) fn encode(&self, tokens: Vec<u32>) -> Vec<u32> {
        // A linked list and a queue of pairs keep a token of any length from taking quadratic time.
        let mut tokens: Vec<Option<u32>> = tokens.into_iter().map(Some).collect();
        let mut next: Vec<usize> = (1..=tokens.len()).collect();
        let mut previous: Vec<Option<usize>> = (0..=tokens.len()).map(|at| at.checked_sub(1)).collect();
        let merge_at = |tokens: &[Option<u32>], next: &[usize], at: usize| {
            self.merges.get(&(tokens[at]?, (*tokens.get(next[at])?)?)).copied()
        };
        let mut queue: BinaryHeap<_> =
            (0..tokens.len()).filter_map(|at| Some(Reverse((merge_at(&tokens, &next, at)?, at)))).collect();

        while let Some(Reverse((merge, at))) = queue.pop() {
            if merge_at(&tokens, &next, at) != Some(merge) {
                continue;
            }
            let right = next[at];
            let (_, merged) = merge;
            tokens[at] = Some(merged);
            tokens[right] = None;
            next[at] = next[right];
            previous[next[at]] = Some(at);
            let neighbours = previous[at].into_iter().chain([at]);
            queue.extend(neighbours.filter_map(|at| Some(Reverse((merge_at(&tokens, &next, at)?, at)))));
        }
        tokens.into_iter().flatten().collect()
    }
}
