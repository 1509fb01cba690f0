//! BPE merges: which tokens they reach, and how the order of the tokens gives them back.
//!
//! Training adds one token with each merge, so in most vocabularies the ids are in the order of the merges. Encoding
//! a token's own text with the merges before it then leaves exactly two pieces, and those are its merge.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use ggufix_format::Strings;

use super::Vocabulary;

/// The two halves of a merge. As in llama.cpp, the first byte is never the separator.
pub(crate) fn halves(merge: &[u8]) -> Option<(&[u8], &[u8])> {
    let space = 1 + merge.get(1..)?.iter().position(|&byte| byte == b' ')?;
    Some((&merge[..space], &merge[space + 1..]))
}

/// The ids of a merge's halves and of the token that it makes, if the vocabulary has all three.
pub(crate) fn resolve(vocabulary: &Vocabulary, merge: &[u8], scratch: &mut Vec<u8>) -> Option<[u32; 3]> {
    let (left, right) = halves(merge)?;
    scratch.clear();
    scratch.extend_from_slice(left);
    scratch.extend_from_slice(right);
    Some([vocabulary.id(left)?, vocabulary.id(right)?, vocabulary.id(scratch)?])
}

/// Whether text is encoded to this token by merges, unlike a single character or a marker such as `<|end|>`.
fn needs_a_merge(vocabulary: &Vocabulary, id: usize, text: &str) -> bool {
    // Pre-tokenizers split letters from punctuation, so no merge can have made a word in brackets.
    let bracketed =
        [('<', '>'), ('[', ']')].iter().any(|&(open, close)| text.starts_with(open) && text.ends_with(close));
    let is_marker = bracketed && text.contains(|c: char| c.is_ascii_alphanumeric());
    text.chars().nth(1).is_some()
        && !is_marker
        && vocabulary.is_normal(id)
        && vocabulary.id(text.as_bytes()) == Some(id as u32)
}

/// The merges that a vocabulary's order adds to those that are known.
pub(crate) struct Completion {
    /// The tokens that need a merge.
    pub(crate) needed: usize,
    /// Those of them that no known merge makes.
    pub(crate) unreachable: Vec<u32>,
    /// A merge for each of those that the order explains.
    pub(crate) added: Strings,
}

impl Completion {
    pub(crate) fn unexplained(&self) -> usize {
        self.unreachable.len() - self.added.len()
    }

    /// Whether the order explains the vocabulary: all but a few tokens in a thousand, which were added by hand.
    pub(crate) fn is_convincing(&self) -> bool {
        !self.added.is_empty()
            && self.unexplained() * 1000 <= self.needed
            && self.unexplained() * 10 <= self.unreachable.len()
    }
}

/// Continues `known` with the merges that the order of the remaining tokens implies.
pub(crate) fn complete(vocabulary: &Vocabulary, known: &Strings) -> Completion {
    let (mut encoder, mut scratch) = (Encoder::default(), Vec::new());
    let mut made = vec![false; vocabulary.tokens.len()];
    for [left, right, token] in known.iter().filter_map(|merge| resolve(vocabulary, merge, &mut scratch)) {
        encoder.learn(left, right, token);
        made[token as usize] = true;
    }

    let mut completion = Completion { needed: 0, unreachable: Vec::new(), added: Strings::default() };
    for (id, text) in vocabulary.tokens.iter().enumerate() {
        let Some(text) = str::from_utf8(text).ok().filter(|text| needs_a_merge(vocabulary, id, text)) else { continue };
        completion.needed += 1;
        if made[id] {
            continue;
        }
        completion.unreachable.push(id as u32);
        let characters = text.split_inclusive(|_| true).map(|character| vocabulary.id(character.as_bytes()));
        let pieces = characters.collect::<Option<_>>().map(|characters| encoder.encode(characters));
        // A merge can only use tokens that training had made by then.
        if let Some(&[left, right]) =
            pieces.as_deref().filter(|pieces| pieces.iter().all(|&piece| (piece as usize) < id))
        {
            encoder.learn(left, right, id as u32);
            let half = |id: u32| vocabulary.tokens.get(id as usize).unwrap_or_default();
            completion.added.push([half(left), b" ", half(right)].concat());
        }
    }
    completion
}

#[derive(Default)]
struct Encoder {
    /// For each pair of tokens, the rank of its merge and the token that it makes.
    merges: HashMap<(u32, u32), (usize, u32)>,
}

impl Encoder {
    fn learn(&mut self, left: u32, right: u32, token: u32) {
        let rank = self.merges.len();
        self.merges.entry((left, right)).or_insert((rank, token));
    }

    /// Merges neighbours, lowest rank and leftmost first, until no merge applies.
    fn encode(&self, tokens: Vec<u32>) -> Vec<u32> {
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
            (tokens[at], tokens[right], next[at]) = (Some(merge.1), None, next[right]);
            previous[next[at]] = Some(at);
            let neighbours = previous[at].into_iter().chain([at]);
            queue.extend(neighbours.filter_map(|at| Some(Reverse((merge_at(&tokens, &next, at)?, at)))));
        }
        tokens.into_iter().flatten().collect()
    }
}
