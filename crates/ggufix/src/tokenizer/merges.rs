//! BPE merges: which tokens they reach, and how the order of the tokens gives them back.
//!
//! Training adds one token with each merge, so in most vocabularies the ids are in the order of the merges. Encoding
//! a token's own text with the merges before it then leaves exactly two pieces, and those are its merge.

use ggufix_format::Strings;

use super::encoder::Encoder;
use super::index::{BATCH, Probe};
use super::{Vocabulary, markers};

/// The two halves of a merge. As in llama.cpp, the first byte is never the separator.
#[inline]
pub(crate) fn halves(merge: &[u8]) -> Option<(&[u8], &[u8])> {
    let space = 1 + merge.get(1..)?.iter().position(|&byte| byte == b' ')?;
    Some((&merge[..space], &merge[space + 1..]))
}

/// Looks merges up in a vocabulary, fastest in their own order.
struct Resolver<'a> {
    vocabulary: &'a Vocabulary<'a>,
    last_made: u32,
    joined: Vec<u8>,
}

impl<'a> Resolver<'a> {
    fn new(vocabulary: &'a Vocabulary<'a>) -> Self {
        Self { vocabulary, last_made: 0, joined: Vec::new() }
    }

    /// The ids of a merge's halves and of the token that it makes, if the vocabulary has all three.
    fn resolve(&mut self, merge: &[u8]) -> Option<[u32; 3]> {
        let (left, right) = halves(merge)?;
        Some([self.vocabulary.id(left)?, self.vocabulary.id(right)?, self.join(left, right)?])
    }

    /// Fills `made` with the token of each merge from `first` on, or `BROKEN`.
    fn resolve_all(&mut self, merges: &Strings, first: usize, made: &mut [u32]) {
        let (index, mut probes) = (&*self.vocabulary.index, Vec::<[Probe; 2]>::new());
        for (first, batch) in (first..).step_by(BATCH).zip(made.chunks_mut(BATCH)) {
            probes.clear();
            for (at, token) in (first..).zip(batch.iter_mut()) {
                let pair = merges.get(at).and_then(halves);
                *token = pair.and_then(|(left, right)| self.join(left, right)).unwrap_or(BROKEN);
                let (left, right) = pair.unwrap_or_default();
                probes.push([index.probe(left), index.probe(right)]);
            }
            index.prepare(probes.as_flattened());
            for (token, &[left, right]) in batch.iter_mut().zip(&probes) {
                if !(index.seems_present(left) && index.seems_present(right)) {
                    *token = BROKEN;
                }
            }
        }
    }

    /// The token that two halves make.
    #[inline]
    fn join(&mut self, left: &[u8], right: &[u8]) -> Option<u32> {
        let is_made = |id: &u32| {
            let text = self.vocabulary.text(*id);
            text.len() == left.len() + right.len() && text.split_at(left.len()) == (left, right)
        };
        // Nearly every merge makes the token after its predecessor's, or the same one, which spares a search.
        self.last_made = [self.last_made + 1, self.last_made].into_iter().find(is_made).or_else(|| {
            self.joined.clear();
            self.joined.extend_from_slice(left);
            self.joined.extend_from_slice(right);
            self.vocabulary.id(&self.joined)
        })?;
        Some(self.last_made)
    }
}

/// Which tokens of a vocabulary a list of merges makes, and which merges are broken.
pub(crate) struct MergeAnalysis {
    /// The token that each merge makes, or `BROKEN`.
    made: Vec<u32>,
    /// The positions of the merges that are not a pair, or name a token that the vocabulary lacks.
    pub(crate) broken: Vec<usize>,
    /// The tokens that need a merge and have none, in order.
    pub(crate) unreachable: Vec<u32>,
    /// The tokens without a merge that are spelled like markers. Training may have learned them: Qwen has `<s>`.
    tags: Vec<u32>,
    /// How many tokens need a merge.
    pub(crate) needed: usize,
}

const BROKEN: u32 = u32::MAX;

impl MergeAnalysis {
    pub(crate) fn new(vocabulary: &Vocabulary, merges: &Strings) -> Self {
        const AT_A_TIME: usize = 8192;
        let mut made = vec![0; merges.len()];
        crate::parallel::each(made.chunks_mut(AT_A_TIME).enumerate(), |(number, chunk)| {
            Resolver::new(vocabulary).resolve_all(merges, number * AT_A_TIME, chunk);
        });

        let (mut reached, mut broken) = (vec![false; vocabulary.tokens.len()], Vec::new());
        for (at, &token) in made.iter().enumerate() {
            match reached.get_mut(token as usize) {
                Some(reached) => *reached = true,
                None => broken.push(at),
            }
        }
        let unreached = (0..).zip(&reached).filter(|(_, reached)| !**reached).map(|(id, _)| id);
        let (tags, unreachable): (Vec<u32>, Vec<u32>) = unreached
            .filter(|&id| is_mergeable(vocabulary, id))
            .partition(|&id| markers::is_marker(vocabulary.text(id)));
        let needed = unreachable.len() + reached.into_iter().filter(|&reached| reached).count();
        Self { made, broken, unreachable, tags, needed }
    }

    /// The token that the merge at this position makes.
    pub(crate) fn made_by(&self, at: usize) -> Option<u32> {
        self.made.get(at).copied().filter(|&token| token != BROKEN)
    }

    /// The `merges` that were analyzed, without the broken ones.
    pub(crate) fn sound(&self, merges: &Strings) -> Strings {
        merges.iter().zip(&self.made).filter(|(_, token)| **token != BROKEN).map(|(merge, _)| merge).collect()
    }

    /// Whether the tokens out of reach could be more than a few that were added by hand.
    pub(crate) fn looks_cut(&self) -> bool {
        let last_made = || self.made.iter().filter(|&&token| token != BROKEN).max();
        !self.unreachable.is_empty()
            && (self.unreachable.len() * 1000 > self.needed || self.unreachable.last() > last_made())
    }
}

/// Whether merges can encode text to this token, unlike a single character or a special token.
fn is_mergeable(vocabulary: &Vocabulary, id: u32) -> bool {
    let text = vocabulary.text(id);
    vocabulary.is_normal(id)
        && str::from_utf8(text).is_ok_and(|text| text.chars().nth(1).is_some())
        && vocabulary.id(text) == Some(id)
}

/// Merges, with those that a vocabulary's order adds.
pub(crate) struct Completion {
    /// The sound merges that were known, and each new one in the place of its token.
    pub(crate) merges: Strings,
    pub(crate) added: usize,
    /// The tokens that are still out of reach.
    pub(crate) unexplained: usize,
    pub(crate) needed: usize,
}

impl Completion {
    /// Adds to `known`, whose `analysis` is given, the merges that the order of the unreachable tokens implies.
    pub(crate) fn new(vocabulary: &Vocabulary, known: &Strings, analysis: &MergeAnalysis) -> Self {
        let mut encoder = Encoder::default();
        let mut resolver = Resolver::new(vocabulary);
        let mut known = known.iter().filter_map(|merge| Some((merge, resolver.resolve(merge)?))).peekable();
        let mut merges = Strings::default();
        let mut added = 0;
        let mut unexplained = 0;
        // Markers are added before or after the learned tokens. A tag that lies between those was learned too.
        let learned = analysis.unreachable.first()..analysis.unreachable.last();
        let tags = analysis.tags.iter().filter(|&id| learned.contains(&Some(id)));
        let mut wanted: Vec<u32> = analysis.unreachable.iter().chain(tags).copied().collect();
        wanted.sort();
        for id in wanted {
            while let Some((merge, [left, right, token])) = known.next_if(|(_, [.., token])| *token < id) {
                encoder.learn(left, right, token);
                merges.push(merge);
            }
            let text = str::from_utf8(vocabulary.text(id)).unwrap_or_default();
            let characters = text.split_inclusive(|_| true).map(|character| vocabulary.id(character));
            let pieces = characters.collect::<Option<_>>().map(|characters| encoder.encode(characters));
            // A merge can only use tokens that training had made by then.
            if let Some(&[left, right]) = pieces.as_deref().filter(|pieces| pieces.iter().all(|&piece| piece < id)) {
                encoder.learn(left, right, id);
                merges.push([vocabulary.text(left), b" ", vocabulary.text(right)].concat());
                added += 1;
            } else if analysis.tags.binary_search(&id).is_err() {
                unexplained += 1;
            }
        }
        merges.extend(known.map(|(merge, _)| merge));
        Self { merges, added, unexplained, needed: analysis.needed }
    }

    /// All the merges, from the order alone.
    pub(crate) fn from_order(vocabulary: &Vocabulary) -> Self {
        let none = Strings::default();
        Self::new(vocabulary, &none, &MergeAnalysis::new(vocabulary, &none))
    }

    /// Whether the order explains the vocabulary: all but a few tokens in a thousand, which were added by hand.
    pub(crate) fn is_convincing(&self) -> bool {
        self.added > 0 && self.unexplained * 1000 <= self.needed && self.unexplained * 9 <= self.added
    }
}

/// Every way to join two tokens into a third, in the order of the tokens made. These merges act as tiktoken's ranks
/// do, which join any neighbours that make a token. `None` if there are far more than in any real vocabulary.
pub(crate) fn every_split(vocabulary: &Vocabulary) -> Option<Strings> {
    const MAX_TOKEN_BYTES: usize = 512;
    let max_bytes = 16 * vocabulary.tokens.iter().map(<[u8]>::len).sum::<usize>();
    let (mut merges, mut bytes) = (Strings::default(), 0);
    for text in vocabulary.tokens.iter().filter(|text| text.len() <= MAX_TOKEN_BYTES) {
        let split = |at| Some((vocabulary.id(&text[..at])?, vocabulary.id(&text[at..])?));
        let mut splits: Vec<(u32, u32)> = (1..text.len()).filter_map(split).collect();
        splits.sort_unstable();
        bytes += splits.len() * text.len();
        if bytes > max_bytes {
            return None;
        }
        merges.extend(
            splits.into_iter().map(|(left, right)| [vocabulary.text(left), vocabulary.text(right)].join(&b' ')),
        );
    }
    Some(merges)
}
