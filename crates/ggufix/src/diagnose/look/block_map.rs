//! The tensors of a model, arranged by block and by kind.

use std::collections::BTreeSet;

use foldhash::HashMap;
use ggufix_format::Text;

use crate::model::BlockName;
use crate::{Model, Tensor};

/// Every tensor of a model, in a grid that shows at a glance which blocks differ in their types.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BlockMap<'a> {
    /// Most models have one stack of blocks. An encoder with a decoder has two.
    pub stacks: Vec<BlockStack<'a>>,
    /// The tensors that belong to no block, such as the embedding.
    pub others: Vec<&'a Tensor>,
}

/// The blocks whose names begin alike.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BlockStack<'a> {
    /// What stands before a block's number, such as `blk`.
    pub name: Text,
    /// The numbers of the blocks that have a tensor, from the lowest up.
    pub blocks: Vec<u32>,
    /// One for each kind of tensor, in the order of the file.
    pub rows: Vec<BlockRow<'a>>,
}

/// The tensors that have the same job in each block.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BlockRow<'a> {
    /// What follows a block's number, such as `attn_q.weight`.
    pub kind: Text,
    /// Each tensor with the number of its block, from the lowest up. A block without this kind is left out.
    pub tensors: Vec<(u32, &'a Tensor)>,
}

impl Model {
    /// Its tensors by block and by kind.
    pub fn block_map(&self) -> BlockMap<'_> {
        let mut map = BlockMap::default();
        let mut stack_positions = HashMap::default();
        let mut row_positions = HashMap::default();
        for tensor in self.tensors() {
            let Some(name) = BlockName::parse(&tensor.name) else {
                map.others.push(tensor);
                continue;
            };
            let position = *stack_positions.entry(name.stack).or_insert(map.stacks.len());
            if position == map.stacks.len() {
                map.stacks.push(BlockStack { name: name.stack.into(), blocks: Vec::new(), rows: Vec::new() });
            }
            let rows = &mut map.stacks[position].rows;
            let position = *row_positions.entry((name.stack, name.kind)).or_insert(rows.len());
            if position == rows.len() {
                rows.push(BlockRow { kind: name.kind.into(), tensors: Vec::new() });
            }
            rows[position].tensors.push((name.number, tensor));
        }
        for stack in &mut map.stacks {
            let mut blocks = BTreeSet::new();
            for row in &mut stack.rows {
                row.tensors.sort_by_key(|(block, _)| *block);
                blocks.extend(row.tensors.iter().map(|(block, _)| *block));
            }
            stack.blocks = blocks.into_iter().collect();
        }
        map
    }
}
