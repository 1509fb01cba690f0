//! Pre-tokenizers: the families of splitting rules, and the fingerprints of vocabularies, from `data/tokenizers`.

use ggufix_format::Strings;
use serde::Deserialize;
use sha2::{Digest, Sha256};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Rules {
    adding_bos: Vec<String>,
    without_bos: Vec<String>,
    taking_pieces: Vec<String>,
    synonyms: Vec<Vec<String>>,
    family: Vec<SplittingFamily>,
}

/// Pre-tokenizers that split text alike.
#[derive(Deserialize, PartialEq)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct SplittingFamily {
    pub(crate) title: String,
    names: Vec<String>,
    ignoring_merges: Option<String>,
    steps: Vec<String>,
}

fn rules() -> &'static Rules {
    embedded!("tokenizers/splitting.toml", Rules)
}

/// Whether llama.cpp adds a BOS token for this pre-tokenizer, unless the file says otherwise.
pub(crate) fn adds_bos(pre: &str) -> bool {
    rules().adding_bos.iter().any(|name| name == pre)
}

/// Whether llama.cpp has no default BOS token for this pre-tokenizer.
pub(super) fn has_no_bos(pre: &str) -> bool {
    rules().without_bos.iter().any(|name| name == pre)
}

/// Whether this pre-tokenizer is for tokens that are spelled as SentencePiece spells them.
pub(crate) fn takes_pieces(pre: &str) -> bool {
    rules().taking_pieces.iter().any(|name| name == pre)
}

/// The names that mean exactly what this one does, the oldest first.
pub(crate) fn synonyms(pre: &str) -> impl Iterator<Item = &'static str> {
    let group = rules().synonyms.iter().find(|names| names.iter().any(|name| name == pre));
    group.into_iter().flatten().map(String::as_str)
}

impl SplittingFamily {
    pub(crate) fn named(pre: &str) -> Option<&'static Self> {
        rules().family.iter().find(|family| family.names.iter().any(|name| name == pre))
    }

    pub(crate) fn with_steps(steps: &[String]) -> Option<&'static Self> {
        let fits = |(known, step): (&String, &String)| match known.strip_suffix('…') {
            Some(start) => step.starts_with(start),
            None => known == step,
        };
        let families = rules().family.iter();
        families
            .filter(|family| family.steps.len() == steps.len())
            .find(|family| family.steps.iter().zip(steps).all(fits))
    }

    /// The name that llama.cpp's converter gives to this vocabulary, if known, and otherwise any of the family's.
    pub(crate) fn name_for(&'static self, tokens: &Strings, ignores_merges: bool) -> Option<&'static str> {
        let published = Fingerprint::of(tokens).map(|known| &known.name).filter(|name| self.names.contains(name));
        let ignoring_merges = if ignores_merges { self.ignoring_merges.as_ref() } else { None };
        published.or(ignoring_merges).or(self.names.first()).map(String::as_str)
    }
}

/// A published vocabulary.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fingerprint {
    pub(crate) title: String,
    /// The pre-tokenizer that it was published with.
    pub(crate) name: String,
    below: usize,
    sha256: String,
}

#[derive(Default, Deserialize)]
struct Fingerprints {
    vocabularies: Vec<Fingerprint>,
}

fn fingerprints() -> &'static [Fingerprint] {
    &embedded!("tokenizers/fingerprints.toml", Fingerprints).vocabularies
}

impl Fingerprint {
    pub(crate) fn of(tokens: &Strings) -> Option<&'static Self> {
        fingerprints().iter().find(|known| known.matches(tokens))
    }

    fn matches(&self, tokens: &Strings) -> bool {
        let sample = (1000..self.below).step_by(97).filter_map(|id| tokens.get(id));
        let digest = || sample.fold(Sha256::new(), |digest, text| digest.chain_update(text).chain_update("\n"));
        self.below <= tokens.len() && format!("{:x}", digest().finalize()).starts_with(&self.sha256)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Runtime;

    #[test]
    fn every_name_in_the_data_is_one_of_llama_cpp() {
        let rules = rules();
        assert!(rules.family.len() > 10 && fingerprints().len() > 10);
        for name in rules.family.iter().flat_map(|family| &family.names).chain(&rules.adding_bos) {
            assert!(Runtime::LLAMA_CPP.knows_pre_tokenizer(name), "{name}");
        }
        assert!(fingerprints().iter().all(|known| SplittingFamily::named(&known.name).is_some()));
    }

    #[test]
    fn a_fingerprint_is_the_digest_of_a_sample() {
        // printf '1000\n1097\n' | sha256sum
        let known =
            Fingerprint { title: String::new(), name: String::new(), below: 1100, sha256: "f24e94e49807b86a".into() };
        let numbers = |from: usize, to: usize| Strings::from_iter((from..to).map(|id| id.to_string()));
        assert!(known.matches(&numbers(0, 1200)));
        assert!(!known.matches(&numbers(1, 1200)) && !known.matches(&numbers(0, 1099)));
    }
}
