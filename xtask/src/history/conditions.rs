//! Finds the simplest condition that tells a model which a build refuses from all that it runs.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use anyhow::Result;
use ggufix_format::ValueType;
use ggufix_profile::{Architecture, Formula};

use super::variants::{Variant, Variants};
use crate::profile::sample::split_name;

/// The keys whose value names a choice, so that a build may lack one value and have the others.
const CHOICES: [&str; 3] = [".pooling_type", ".expert_gating_func", ".block_count"];

/// Conditions that only old builds care about, beside those of the guide.
const OF_OLD_BUILDS: [&str; 9] = [
    "(!q_rank && kv_rank && !lite)",
    "(blocks != 32 && blocks != 40)",
    "(blocks != 26 && blocks != 42 && blocks != 46)",
    "(blocks != 30 && blocks != 35)",
    "(!given(.attention.sliding_window) && blocks != 32 && blocks != 40)",
    "(given(.attention.sliding_window) && !.attention.sliding_window)",
    "(.vocab_size && .vocab_size != vocab)",
    "rotary != width / heads@0",
    "i < trunk && ff == 0",
];

/// What a candidate speaks of. A complaint tells which kind is the likeliest cause.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Sizes,
    KeyPresence,
    TensorPresent,
    TensorAbsent,
    KeyValue,
}

struct Candidate {
    text: String,
    kind: Kind,
    /// The key or tensor that it is about.
    subject: String,
    formula: Formula,
    /// Whether it holds, for each variant.
    holds: Vec<OnceCell<bool>>,
}

/// Candidates that must all hold, by their positions.
#[derive(Clone, PartialEq)]
pub struct Condition(Vec<usize>);

pub struct Conditions<'a> {
    architecture: &'a Architecture,
    variants: &'a [Variant],
    candidates: Vec<Candidate>,
}

impl<'a> Conditions<'a> {
    pub fn new(architecture: &'a Architecture, variants: &'a Variants) -> Result<Self> {
        let guide = &variants.grower.guide;
        let mut texts: Vec<(Kind, String, String)> = Vec::new();
        let mut sizes = |text: String| texts.push((Kind::Sizes, String::new(), text));
        OF_OLD_BUILDS.iter().for_each(|text| sizes((*text).into()));
        guide.requirements.iter().for_each(|text| sizes(negated(text)));
        guide.conditions.iter().for_each(|text| sizes(bracketed(text)));

        let mut about_parts = BTreeSet::new();
        for variant in &variants.all {
            for tensor in &variant.model.tensors {
                let (stem, _) = split_name(&tensor.name.to_string_lossy());
                let absent =
                    if stem.contains(".N.") { format!("!count(has({stem}))") } else { format!("!has({stem})") };
                about_parts.insert((Kind::TensorPresent, stem.clone(), format!("has({stem})")));
                about_parts.insert((Kind::TensorAbsent, stem, absent));
            }
            for key in &variant.model.keys {
                let full_name = key.name.to_string_lossy();
                let name = full_name.strip_prefix(architecture.name()).unwrap_or(&full_name);
                let mut add = |kind, text: String| about_parts.insert((kind, name.to_owned(), text));
                add(Kind::KeyPresence, format!("!given({name})"));
                match key.value.ty() {
                    ValueType::Array => add(Kind::KeyPresence, format!("len({name})")),
                    ValueType::String => add(Kind::KeyValue, format!("{name} == {}", key.value)),
                    _ if CHOICES.contains(&name) => add(Kind::KeyValue, format!("{name} == {}", key.value)),
                    _ => add(Kind::KeyValue, format!("{name} > 0")) | add(Kind::KeyValue, format!("{name} == 0")),
                };
            }
        }
        texts.extend(about_parts);
        let mut candidates = Vec::new();
        for (kind, subject, text) in texts {
            let holds = vec![OnceCell::new(); variants.all.len()];
            candidates.push(Candidate { formula: guide.terms.parse(&text)?, text, kind, subject, holds });
        }
        Ok(Self { architecture, variants: &variants.all, candidates })
    }

    pub fn holds(&self, condition: &Condition, variant: usize) -> bool {
        condition.0.iter().all(|&at| self.candidate_holds(at, variant))
    }

    fn candidate_holds(&self, at: usize, variant: usize) -> bool {
        let Candidate { formula, holds, .. } = &self.candidates[at];
        *holds[variant].get_or_init(|| self.architecture.holds_in_any_block(formula, &self.variants[variant].facts))
    }

    pub fn text(&self, condition: &Condition) -> String {
        if condition.0.is_empty() {
            return "1".into();
        }
        condition.0.iter().map(|&at| self.candidates[at].text.as_str()).collect::<Vec<_>>().join(" && ")
    }

    /// A condition that holds for the variant `failing`, against which the build `said` this, and for none of `running`.
    pub fn explain(&self, failing: usize, said: &str, running: &[usize]) -> Option<Condition> {
        let mut holding: Vec<usize> =
            (0..self.candidates.len()).filter(|&at| self.candidate_holds(at, failing)).collect();
        holding.sort_by_key(|&at| self.candidates[at].rank(said));
        let separates = |condition: &Condition| !running.iter().any(|&other| self.holds(condition, other));
        // If the build runs no model, anything would separate. Only what its complaint names is known to matter.
        if running.is_empty() {
            let named = holding.first().filter(|&&at| self.candidates[at].is_named_in(said));
            return Some(Condition(named.into_iter().copied().collect()));
        }
        // The cause is among the respects in which the variant differs from one that runs.
        let parent = self.variants[failing].parent;
        let nearest = if running.contains(&parent) { parent } else { running[0] };
        let changed: Vec<usize> = holding.iter().copied().filter(|&at| !self.candidate_holds(at, nearest)).collect();
        let alone = changed.iter().map(|&at| Condition(vec![at]));
        let pairs = changed.iter().flat_map(|&first| holding.iter().map(move |&second| Condition(vec![first, second])));
        alone.chain(pairs).find(separates)
    }
}

impl Candidate {
    fn is_named_in(&self, said: &str) -> bool {
        match self.kind {
            Kind::TensorAbsent => {
                !said.contains("shape") && said.split('\'').any(|word| split_name(word).0 == self.subject)
            }
            Kind::KeyPresence => said.split(' ').any(|word| word.ends_with(&self.subject)),
            _ => false,
        }
    }

    /// The likelier causes of this complaint are less.
    fn rank(&self, said: &str) -> (bool, bool, Kind) {
        let is_unread_tensor = self.kind == Kind::TensorPresent && said.contains("wrong number of tensors");
        (!self.is_named_in(said), !is_unread_tensor, self.kind)
    }
}

fn bracketed(text: &str) -> String {
    if text.contains("||") || text.contains("&&") { format!("({text})") } else { text.to_owned() }
}

fn negated(text: &str) -> String {
    let is_comparison = !text.contains("||") && !text.contains("&&") && text.matches(" == ").count() == 1;
    if is_comparison { text.replace(" == ", " != ") } else { format!("!({text})") }
}
