//! How much of a model was held to its original.

use std::collections::BTreeMap;

use super::Cache;
use super::shared::names;
use crate::CheckOptions;
use crate::weights::{Inspected, Obstacle};
use crate::words::count;

/// How much of a model was compared with the weights of its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ComparedWeights {
    /// The tensors that were compared.
    pub compared: usize,
    /// All tensors of the model.
    pub tensors: usize,
    /// Whether only some rows of each were read.
    pub sampled: bool,
}

impl Cache {
    /// What was compared, once all rules have run. What was not is added to `not_checked`.
    pub(crate) fn coverage(&self, options: &CheckOptions, not_checked: &mut Vec<String>) -> Option<ComparedWeights> {
        options.source.as_ref()?;
        let inspection = self.latest().unwrap_or_default();
        match &inspection.original {
            Some(Ok(_)) => {}
            Some(Err(why)) => {
                not_checked.push(format!("weights against the original ({why})"));
                return None;
            }
            None => {
                not_checked.push("weights against the original (other faults come first)".into());
                return None;
            }
        }
        let mut passed_over: BTreeMap<Obstacle, Vec<&Inspected>> = BTreeMap::new();
        for inspected in inspection.iter() {
            if let Err(obstacle) = inspected.distance {
                passed_over.entry(obstacle).or_default().push(inspected);
            }
        }
        for (obstacle, tensors) in &passed_over {
            let which = match tensors[..] {
                [first, _, _, ..] => format!("{} such as {}", count(tensors.len(), "tensor"), first.tensor.name),
                _ => names(tensors),
            };
            not_checked.push(format!("{which} against the original ({})", obstacle.reason()));
        }
        let compared = inspection.iter().filter(|inspected| inspected.distance.is_ok()).count();
        Some(ComparedWeights { compared, tensors: inspection.tensors.len(), sampled: !options.deep })
    }
}
