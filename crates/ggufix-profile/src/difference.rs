//! How a build without a whole profile differs from its reference, from `data/differences.txt`.

use std::ops::RangeInclusive;

use ggufix_format::Key;

use crate::facts::tensor_stem;
use crate::formula::Formula;
use crate::{Architecture, Build, Facts, Fault, Profile, SyntaxError};

const DIFFERENCES: &str = include_str!("../data/differences.txt");

/// One way in which some builds treat the models of an architecture differently from their [`Build::reference`].
#[derive(Debug)]
pub struct Difference {
    /// The builds that differ in this way.
    pub builds: RangeInclusive<Build>,
    /// What they do.
    pub effect: Effect,
    /// What they print when they refuse a model, with `ARCH` for the architecture.
    says: &'static str,
    /// A formula, the name of a key, or the label of a fault.
    subject: &'static str,
    formula: Option<Formula>,
}

/// What a build does that its reference does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It fails on the models for which a formula holds.
    Refuses,
    /// It failed on some of the models for which a formula holds, and the cause was not found.
    Doubts,
    /// It fails on the models that lack a key.
    Needs,
    /// It runs a model in spite of a fault.
    Overlooks,
    /// It runs some of the models with a fault, and not others.
    MayOverlook,
}

impl Difference {
    /// Those of the builds whose reference has this profile.
    pub(crate) fn all_of(architecture: &str, profile: &Profile) -> Result<Vec<Self>, SyntaxError> {
        let mut differences = Vec::new();
        let mut applies = false;
        for line in DIFFERENCES.lines() {
            if let Some(names) = line.strip_prefix('[') {
                applies = names.split([' ', ']']).any(|name| name == architecture);
            } else if applies && !line.is_empty() {
                let (builds, statement) = parse_builds(line).ok_or_else(|| SyntaxError::new("unknown builds", line))?;
                if builds.end().reference().runtime() == profile.runtime() {
                    differences.push(Self::parse(builds, statement, profile)?);
                }
            }
        }
        Ok(differences)
    }

    fn parse(builds: RangeInclusive<Build>, statement: &'static str, profile: &Profile) -> Result<Self, SyntaxError> {
        let (head, says) = statement.split_once("; says ").unwrap_or((statement, ""));
        let (verb, subject) = head.split_once(' ').unwrap_or((head, ""));
        let effect = match verb {
            "refuses" => Effect::Refuses,
            "doubts" => Effect::Doubts,
            "needs" => Effect::Needs,
            "overlooks" => Effect::Overlooks,
            "may-overlook" => Effect::MayOverlook,
            _ => return Err(SyntaxError::new("an unknown statement", statement)),
        };
        let formula =
            if matches!(effect, Effect::Refuses | Effect::Doubts) { Some(profile.terms.parse(subject)?) } else { None };
        Ok(Self { builds, effect, says, subject, formula })
    }

    /// What the builds print when they refuse a model.
    pub fn says(&self, architecture: &Architecture) -> String {
        self.says.replace("ARCH.", &format!("{}.", architecture.name))
    }

    /// Whether it is about this fault.
    pub fn is_about(&self, architecture: &Architecture, fault: &Fault) -> bool {
        matches!(self.effect, Effect::Overlooks | Effect::MayOverlook)
            && architecture.label_of(fault).is_some_and(|label| label == self.subject)
    }

    /// Whether the builds want the tensors of a block for multi-token prediction that a model only announces.
    pub fn is_about_absent_mtp(&self) -> bool {
        ["spare_block && !has(", ".nextn_predict_layers > 0 && !has("]
            .iter()
            .any(|start| self.subject.starts_with(start))
    }

    /// The models that the builds refuse, as the end of the sentence "It cannot run llama models ...".
    pub fn refused_models(&self, architecture: &Architecture) -> String {
        if self.effect == Effect::Needs {
            return format!("without the key {}", architecture.full_name(self.subject));
        }
        if self.is_about_absent_mtp() {
            return "that announce an MTP block and lack its tensors".into();
        }
        // A part that begins with a bracket may have `&&` inside it.
        if self.subject.split(" && ").any(|part| part.starts_with('(') || part.starts_with("!(")) {
            return format!("where {}", self.subject);
        }
        let conditions: Vec<String> = self.subject.split(" && ").map(|part| in_words(architecture, part)).collect();
        conditions.join(" and ")
    }
}

/// `b3889..b4980 REST`, where `..b4980` begins at the oldest build.
fn parse_builds(line: &str) -> Option<(RangeInclusive<Build>, &str)> {
    let (range, rest) = line.split_once(' ')?;
    let (first, last) = range.split_once("..")?;
    let first = if first.is_empty() { Build::oldest() } else { Build::named(first)? };
    Some((first..=Build::named(last)?, rest))
}

const PLAIN_CONDITIONS: [(&str, &str); 6] = [
    ("1", "of any kind"),
    ("kv_heads != heads", "with fewer KV heads than heads"),
    ("key_length != value_length", "whose keys and values differ in length"),
    ("q_width != width", "whose heads together are not as wide as the model"),
    ("longrope", "with LongRoPE scaling"),
    ("decision_block", "with decision blocks"),
];

fn in_words(architecture: &Architecture, condition: &str) -> String {
    let inside = |start: &str| condition.strip_prefix(start).map(|rest| rest.trim_end_matches(')'));
    if let Some((_, words)) = PLAIN_CONDITIONS.iter().find(|(formula, _)| *formula == condition) {
        (*words).into()
    } else if let Some(tensor) = inside("has(") {
        format!("with the tensor {tensor}")
    } else if let Some(tensor) = inside("!has(").or(inside("!count(has(")) {
        format!("without the tensor {tensor}")
    } else if let Some(key) = inside("given(") {
        format!("with the key {}", architecture.full_name(key))
    } else if let Some(key) = inside("!given(") {
        format!("without the key {}", architecture.full_name(key))
    } else if let Some(key) = inside("len(") {
        format!("with an array for {}", architecture.full_name(key))
    } else {
        format!("where {condition}")
    }
}

impl Architecture {
    /// The differences that bear on this model, in any of the builds that have this profile as their reference.
    pub fn differences(&self, keys: &[Key], facts: &Facts, faults: &[Fault]) -> Vec<&Difference> {
        let bears = |difference: &&Difference| match (&difference.formula, difference.effect) {
            (Some(formula), _) => self.holds_in_any_block(formula, facts),
            (_, Effect::Needs) => {
                let name = self.full_name(difference.subject);
                keys.iter().all(|key| key.name != *name)
            }
            _ => faults.iter().any(|fault| difference.is_about(self, fault)),
        };
        self.differences.iter().filter(bears).collect()
    }

    /// Whether the formula is known to hold in one of the blocks that the loader walks.
    pub fn holds_in_any_block(&self, formula: &Formula, facts: &Facts) -> bool {
        self.block_numbers(facts).any(|block| formula.holds(facts, block) == Some(true))
    }

    /// How a difference names a fault: by its kind and its subject, without the number of a block.
    pub fn label_of(&self, fault: &Fault) -> Option<String> {
        Some(match fault {
            Fault::MissingKey { key, .. } => format!("missing {}", self.short_name(key)),
            Fault::KeyType { key, .. } | Fault::KeyLength { key, .. } => format!("form of {}", self.short_name(key)),
            Fault::Values { condition, .. } => format!("not {condition}"),
            Fault::MissingTensor { tensor, .. } => format!("missing {}", tensor_stem(tensor)),
            Fault::Shape { tensor, .. } => format!("shape of {}", tensor_stem(tensor)),
            Fault::Unread { tensor } => format!("unread {}", tensor_stem(tensor)),
            Fault::Type { .. } => return None,
        })
    }
}
