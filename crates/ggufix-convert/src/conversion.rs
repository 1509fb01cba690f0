//! All that the converter does for one class of checkpoint.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Checkpoint, Recipe, Settings, Weights};

const MEASURED: &str = include_str!("../data/conversions.txt");

/// Tensors that a GGUF file may hold joined or apart, with the parts of each and the axis along which they are joined.
const FUSED: [(&str, &[&str], usize); 4] = [
    (".attn_qkv_gate.", &[".attn_qkv.", ".attn_gate."], 0),
    (".ssm_beta_alpha.", &[".ssm_beta.", ".ssm_alpha."], 0),
    (".attn_qkv.", &[".attn_q.", ".attn_k.", ".attn_v."], 0),
    (".ffn_gate_up_exps.", &[".ffn_gate_exps.", ".ffn_up_exps."], 1),
];

/// All that the converter does for one class of checkpoint.
#[derive(Debug)]
pub struct Conversion {
    recipes: Vec<Recipe>,
    /// The patterns of tensors that have no recipe, though the converter knows them.
    unused: Vec<&'static str>,
}

/// The text of one conversion.
struct Section {
    architecture: &'static str,
    classes: &'static str,
    lines: &'static str,
}

fn sections() -> impl Iterator<Item = Section> {
    MEASURED.split("\n[").skip(1).filter_map(|section| {
        let (heading, lines) = section.split_once('\n')?;
        let (architecture, classes) = heading.split_once("] ")?;
        Some(Section { architecture, classes, lines })
    })
}

impl Conversion {
    /// A conversion that is being measured.
    pub fn new(recipes: Vec<Recipe>) -> Self {
        Self { recipes, unused: Vec::new() }
    }

    /// The conversion of a class, as `config.json` names it, into a GGUF architecture. Without a class, the first into
    /// that architecture.
    pub fn find(architecture: &str, class: Option<&str>) -> Option<Self> {
        let has_class =
            |section: &Section| class.is_none_or(|class| section.classes.split_whitespace().any(|it| it == class));
        let section = sections().find(|section| section.architecture == architecture && has_class(section))?;
        Some(Self {
            recipes: section.lines.lines().filter_map(Recipe::parse).collect(),
            unused: section.lines.lines().filter_map(|line| line.strip_prefix("unused ")).collect(),
        })
    }

    /// The name of a few tensors depends on the model: Granite's shared expert is the plain feed-forward layer where
    /// there are no other experts. Of such names, this keeps those whose [`Pattern`](crate::Pattern) `is_used`.
    pub fn with_names(mut self, is_used: impl Fn(&str) -> bool) -> Self {
        let all = self.recipes.clone();
        self.recipes.retain(|recipe| !all.iter().any(|other| other.is_twin_of(recipe)) || is_used(&recipe.target));
        self
    }

    /// Describes the GGUF tensors that the converter makes of `checkpoint`. No weight is read.
    pub fn convert(&self, checkpoint: &Checkpoint, settings: Settings) -> Converted {
        let mut converted = Converted::default();
        for (pattern, entries) in &checkpoint.tensors {
            let recipes: Vec<&Recipe> = self.recipes.iter().filter(|recipe| recipe.source == *pattern).collect();
            if recipes.is_empty() && !self.unused.contains(&pattern.as_str()) {
                converted.unknown.extend(entries.values().map(|entry| entry.name.clone()));
            }
            let blocks: BTreeSet<Option<u64>> = entries.keys().map(|numbers| numbers.first().copied()).collect();
            for recipe in recipes {
                for &block in &blocks {
                    let name = recipe.target.replace('#', &block.unwrap_or_default().to_string());
                    converted.tensors.entry(name).or_insert_with(|| recipe.apply(checkpoint, block, settings));
                }
            }
        }
        converted
    }
}

/// The tensors of an original, under their names in a GGUF file.
#[derive(Clone, Default)]
pub struct Converted {
    /// A tensor is `None` if the original has it in a form that cannot be read.
    pub tensors: BTreeMap<String, Option<Weights>>,
    /// The original's tensors that the conversion does not know, under their own names.
    pub unknown: Vec<String>,
}

impl Converted {
    /// The tensor with this name, which may also be one that is joined from several of [`tensors`](Self::tensors).
    pub fn weights(&self, name: &str) -> Option<Weights> {
        if let Some(weights) = self.tensors.get(name) {
            return weights.clone();
        }
        let (parts, axis) = fused_parts(name)?;
        let parts = parts.iter().map(|part| self.tensors.get(part)?.clone());
        Weights::join(&parts.collect::<Option<Vec<_>>>()?, axis)
    }

    /// Which of [`tensors`](Self::tensors) a GGUF tensor with this name holds: one, several joined, or none.
    pub fn parts_of(&self, name: &str) -> Vec<String> {
        if self.tensors.contains_key(name) {
            return vec![name.into()];
        }
        match fused_parts(name) {
            Some((parts, _)) if parts.iter().all(|part| self.tensors.contains_key(part)) => parts,
            _ => Vec::new(),
        }
    }
}

fn fused_parts(name: &str) -> Option<(Vec<String>, usize)> {
    let (fused, parts, axis) = FUSED.iter().find(|(fused, ..)| name.contains(fused))?;
    Some((parts.iter().map(|part| name.replace(fused, part)).collect(), *axis))
}

#[test]
fn every_line_of_the_data_is_understood() {
    assert!(sections().count() >= 40);
    for section in sections() {
        for line in section.lines.lines().filter(|line| !line.is_empty()) {
            let is_remark = line.starts_with("unused ") || line.starts_with("unexplained ");
            assert!(is_remark || Recipe::parse(line).is_some_and(|recipe| recipe.to_string() == line), "{line}");
        }
    }
}
