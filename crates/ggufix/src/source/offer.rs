//! Whether a source's merges are those of a model.

use ggufix_format::{Escaped, Strings};

use super::Source;
use super::agreement::TOLERANCE;
use crate::tokenizer::Vocabulary;
use crate::tokenizer::merges::MergeAnalysis;
use crate::words::{count, number};

pub(crate) enum Offer {
    Merges {
        merges: Strings,
        survey: MergeAnalysis,
        remarks: Vec<String>,
    },
    /// The source belongs to another model, as this shows.
    Foreign(String),
    Nothing,
}

impl Source {
    pub(crate) fn merges_for(&self, vocabulary: &Vocabulary) -> Offer {
        if let Some(why) = self.tokenizer.why_foreign(vocabulary) {
            return Offer::Foreign(why);
        }
        let (mut merges, mut remarks) = (self.tokenizer.merges.clone(), self.tokenizer.remarks.clone());
        let mut survey = MergeAnalysis::new(vocabulary, &merges);
        let text = |at: usize| Escaped(self.tokenizer.merges.get(at).unwrap_or_default());
        // A text file that breaks off inside a token still ends with something like a pair.
        if let Some(&last) = survey.broken.last().filter(|&&at| self.gguf.is_none() && at > 0 && at + 1 == merges.len())
        {
            remarks.push(format!("skipped the last merge, \"{}\", which is cut off", text(last)));
            merges = merges.iter().take(last).collect();
            survey = MergeAnalysis::new(vocabulary, &merges);
        }
        match survey.broken.first() {
            Some(&first) if survey.broken.len() * TOLERANCE > merges.len() => Offer::Foreign(format!(
                "{} of its {} name tokens that are not here, such as \"{}\"",
                number(survey.broken.len()),
                count(merges.len(), "merge"),
                text(first)
            )),
            _ if merges.is_empty() => Offer::Nothing,
            _ => Offer::Merges { merges, survey, remarks },
        }
    }
}
