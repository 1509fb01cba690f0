//! Puts tensors that were made elsewhere into a model.

use std::collections::BTreeMap;

use foldhash::HashMap;
use ggufix_format::Text;

use super::{Change, Edit, Outcome, Refusal};
use crate::{Editor, Tensor};

/// Tensors whose bytes are computed as they are written, such as those that a repair makes from the original.
///
/// They are no data that a recipe could hold, so an edit with them cannot be saved.
#[derive(Clone, Debug)]
pub struct NewTensors(pub(super) Vec<Tensor>);

impl PartialEq for NewTensors {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len()
            && self.0.iter().zip(&other.0).all(|(a, b)| a.name == b.name && a.data.is(&b.data))
    }
}

impl Edit {
    /// Puts in these tensors, in the place of any with the same names. They may come from another model.
    pub fn put_tensors(tensors: Vec<Tensor>) -> Self {
        Self::PutTensors(NewTensors(tensors))
    }
}

/// `blk.7.` for `blk.7.attn_q.weight`, and nothing for a tensor outside the blocks.
fn block_of(name: &Text) -> Option<&[u8]> {
    let number = name.windows(4).position(|part| part == b"blk.")? + 4;
    let end = number + name[number..].iter().position(|&byte| byte == b'.')?;
    Some(&name[..=end])
}

/// Each takes the place of the tensor with its name. A new one follows the others of its block, or else comes last.
pub(super) fn apply(editor: &mut Editor, new: &NewTensors) -> Outcome {
    let old = editor.model.tensors();
    let mut positions: HashMap<&Text, usize> = HashMap::default();
    let mut block_ends: HashMap<&[u8], usize> = HashMap::default();
    for (at, tensor) in old.iter().enumerate() {
        positions.entry(&tensor.name).or_insert(at);
        block_ends.extend(block_of(&tensor.name).map(|block| (block, at + 1)));
    }

    let mut tensors = old.to_vec();
    let mut added: BTreeMap<usize, Vec<Tensor>> = BTreeMap::new();
    let mut changes = Vec::new();
    for tensor in &new.0 {
        let byte_order = editor.model.byte_order;
        let Some(mut tensor) = tensor.in_byte_order(byte_order) else {
            return Err(Refusal::Impossible(format!("{} ({}) cannot become {byte_order}", tensor.name, tensor.ty)));
        };
        tensor = tensor.detached();
        let subject = format!("tensor {}", tensor.name);
        if let Some(&at) = positions.get(&tensor.name) {
            changes.push(Change::altered(
                subject,
                old[at].describe(),
                format!("{}, with new bytes", tensor.describe()),
            ));
            tensor.shard = old[at].shard;
            tensors[at] = tensor;
        } else {
            let at = block_of(&tensor.name).and_then(|block| block_ends.get(block)).copied().unwrap_or(old.len());
            changes.push(Change::added(subject, tensor.describe()));
            tensor.shard = old[..at].last().map_or(0, |before| before.shard);
            added.entry(at).or_default().push(tensor);
        }
    }
    for (at, group) in added.into_iter().rev() {
        tensors.splice(at..at, group);
    }
    *editor.model.tensors_mut() = tensors;
    editor.changes.extend(changes);
    Ok(())
}
