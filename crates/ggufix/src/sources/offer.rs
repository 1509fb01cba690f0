//! Whether a source's merges are those of a model.

use ggufix_format::{Escaped, Strings};

use super::Source;
use crate::tokenizer::{Vocabulary, merges};
use crate::words::{count, number};

pub(crate) enum Offer {
    Merges {
        merges: Strings,
        remarks: Vec<String>,
    },
    /// The source belongs to another model, as this shows.
    Foreign(String),
    Nothing,
}

/// Fine-tunes rename a few tokens, and published merges hold a few oddities: up to one in this many.
const TOLERANCE: usize = 1000;

impl Source {
    pub(crate) fn merges_for(&self, vocabulary: &Vocabulary) -> Offer {
        let (tokens, all) = (&self.tokenizer.tokens, &self.tokenizer.merges);
        let own = |id: u32| vocabulary.tokens.get(id as usize);
        let differing: Vec<_> = tokens
            .iter()
            .filter(|(id, text)| vocabulary.is_normal(*id as usize) && own(*id).is_some_and(|own| own != &**text))
            .collect();
        if let Some((id, text)) = differing.first().filter(|_| differing.len() * TOLERANCE > tokens.len()) {
            let (theirs, ours) = (Escaped(text), Escaped(own(*id).unwrap_or_default()));
            return Offer::Foreign(format!(
                "{} of its {} differ; {id} is \"{theirs}\" there and \"{ours}\" here",
                number(differing.len()),
                count(tokens.len(), "token")
            ));
        }

        let (mut remarks, mut scratch) = (self.tokenizer.remarks.clone(), Vec::new());
        let mut unknown: Vec<_> = all
            .iter()
            .enumerate()
            .filter(|(_, merge)| merges::resolve(vocabulary, merge, &mut scratch).is_none())
            .collect();
        // A text file that breaks off inside a token still ends with something like a pair.
        let cut = unknown.pop_if(|(index, _)| self.gguf.is_none() && *index + 1 == all.len() && *index > 0);
        remarks
            .extend(cut.map(|(_, merge)| format!("skipped the last merge, \"{}\", which is cut off", Escaped(merge))));
        if let Some((_, merge)) = unknown.first().filter(|_| unknown.len() * TOLERANCE > all.len()) {
            return Offer::Foreign(format!(
                "{} of its {} name tokens that are not here, such as \"{}\"",
                number(unknown.len()),
                count(all.len(), "merge"),
                Escaped(merge)
            ));
        }
        match all.len() - usize::from(cut.is_some()) {
            0 => Offer::Nothing,
            len => Offer::Merges { merges: all.iter().take(len).collect(), remarks },
        }
    }
}
