//! The merges that a source has for a model.

use ggufix_format::{Escaped, Strings};

use super::Source;
use super::agreement::TOLERANCE;
use crate::Model;
use crate::tokenizer::Vocabulary;
use crate::tokenizer::merges::MergeAnalysis;
use crate::words::{count, number};

pub(crate) enum Offer {
    Merges {
        merges: Strings,
        analysis: MergeAnalysis,
        /// What was skipped in the source's files.
        remarks: Vec<String>,
    },
    /// The source or its merges belong to another model, as this line shows.
    Foreign(String),
    Nothing,
}

impl Source {
    /// The source's merges, if they fit `model`, which has this `vocabulary`.
    pub(crate) fn merges_for(&self, model: &Model, vocabulary: &Vocabulary) -> Offer {
        match self.identify(model).why_other() {
            Some(why) => Offer::Foreign(why.into()),
            None => self.match_merges(vocabulary),
        }
    }

    /// What shows that the merges are for other tokens. That identifies a source that has no tokens of its own.
    pub(super) fn why_other_merges(&self, vocabulary: &Vocabulary) -> Option<String> {
        match self.match_merges(vocabulary) {
            Offer::Foreign(why) => Some(why),
            Offer::Merges { .. } | Offer::Nothing => None,
        }
    }

    fn match_merges(&self, vocabulary: &Vocabulary) -> Offer {
        let mut merges = self.tokenizer.merges.clone();
        if merges.is_empty() {
            return Offer::Nothing;
        }
        let mut remarks = self.tokenizer.remarks.clone();
        let mut analysis = MergeAnalysis::new(vocabulary, &merges);
        let text = |at: usize| Escaped(self.tokenizer.merges.get(at).unwrap_or_default());

        // A text file that was cut off inside a token still ends with something that looks like a pair.
        let last = merges.len() - 1;
        if self.gguf.is_none() && last > 0 && analysis.broken.last() == Some(&last) {
            remarks.push(format!("skipped the last merge, \"{}\", which is cut off", text(last)));
            merges = merges.iter().take(last).collect();
            analysis = MergeAnalysis::new(vocabulary, &merges);
        }
        if let Some(&first) = analysis.broken.first()
            && analysis.broken.len() * TOLERANCE > merges.len()
        {
            return Offer::Foreign(format!(
                "{} of its {} name tokens that are not here, such as \"{}\"",
                number(analysis.broken.len()),
                count(merges.len(), "merge"),
                text(first)
            ));
        }
        Offer::Merges { merges, analysis, remarks }
    }
}
