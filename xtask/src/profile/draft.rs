//! The `draft` statement: whether the loader takes a file with only a model's blocks for multi-token prediction (MTP).

use anyhow::Result;
use ggufix_format::{Header, TensorInfo, Value};

use super::compute::MAX_WEIGHTS;
use super::grow::Grower;
use super::probe::{Outcome, Probe};
use super::sample::split_name;

/// The key that says how many of the last blocks are for MTP.
pub const MTP_BLOCKS: &str = ".nextn_predict_layers";
/// The tensor by which the loader knows that the file has those blocks.
pub const MTP_MARK: &str = "blk.N.nextn.eh_proj.weight";
/// A random model may be refused for another reason, so several are tried.
const MAX_ATTEMPTS: usize = 20;

/// `None` if no model has MTP blocks, or if the loader refuses them without the other blocks.
pub fn statement(grower: &mut Grower) -> Result<Option<String>> {
    let models = grower.samples.iter().filter_map(|sample| sample.model(&grower.guide, MAX_WEIGHTS));
    let drafts: Vec<Header> =
        models.filter_map(|model| only_mtp_blocks(grower.architecture, model)).take(MAX_ATTEMPTS).collect();
    for draft in &drafts {
        if grower.probe.ask("load", draft, "")?.outcome == Outcome::Ok {
            return describe(grower.probe, draft).map(Some);
        }
    }
    Ok(None)
}

fn describe(probe: &mut Probe, draft: &Header) -> Result<String> {
    let mut may_lack = Vec::new();
    for tensor in draft.tensors.iter().filter(|tensor| block_of(tensor).is_none()) {
        let mut smaller = draft.clone();
        smaller.tensors.retain(|other| other.name != tensor.name);
        if probe.ask("load", &smaller, "")?.outcome == Outcome::Ok {
            may_lack.push(tensor.name.to_string());
        }
    }
    let mut statement = "draft only_mtp_blocks; from trunk".to_owned();
    if !may_lack.is_empty() {
        statement += &format!("; without {}", may_lack.join(" "));
    }
    Ok(statement)
}

/// What the converter's `--mtp` would write of this model. `None` unless it has both MTP blocks and others.
pub fn only_mtp_blocks(architecture: &str, mut model: Header) -> Option<Header> {
    let number = |ending: &str| model.get(&format!("{architecture}{ending}")).and_then(Value::as_u64);
    let trunk = number(".block_count")?.checked_sub(number(MTP_BLOCKS)?)? as i64;
    let is_mark = |tensor: &TensorInfo| split_name(&tensor.name.to_string_lossy()) == (MTP_MARK.to_owned(), trunk);
    if trunk == 0 || !model.tensors.iter().any(is_mark) {
        return None;
    }
    model.tensors.retain(|tensor| block_of(tensor).is_none_or(|block| block >= trunk));
    Some(model)
}

fn block_of(tensor: &TensorInfo) -> Option<i64> {
    let (stem, block) = split_name(&tensor.name.to_string_lossy());
    if stem.contains(".N.") { Some(block) } else { None }
}
