//! The one vocabulary of changes. Repairs, flags and dialects are all lists of [`Edit`]s.

pub(crate) mod arrays;
mod blocks;
mod change;
mod context;
mod donor;
mod editor;
mod items;
mod keys;
mod layout;
mod literal;
mod pattern;
mod put;
mod recode;
mod select;
mod sequence;
mod shards;
mod stack;
mod templates;
mod tensors;
mod tokens;
mod transform;

use std::collections::BTreeMap;

pub use blocks::Blocks;
pub use change::Change;
pub(crate) use change::typed;
pub use donor::Donor;
pub use editor::Editor;
use ggufix_format::{ByteOrder, TensorType, Text, Value};
pub use literal::Literal;
pub use pattern::Renaming;
pub use put::NewTensors;
pub use recode::Encoding;
pub use select::{Glob, Select};
pub use sequence::EditSequence;
pub(crate) use sequence::exact_names;
use serde::{Deserialize, Serialize};
pub use shards::Sharding;
pub(crate) use templates::Templates;
pub use tokens::Token;
pub use transform::Transform;

use crate::{Error, Result};

/// One change to a model. What it does not name stays as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Edit {
    /// Gives keys these values. A key that exists keeps its place and, unless the value states one, its type.
    Set(BTreeMap<Text, Literal>),
    /// Gives a key this value and type, in its place, or adds it at the end.
    SetKey { name: Text, value: Value },
    /// Gives the key `to` the value of the key `from`.
    CopyKey { from: Text, to: Text },
    /// Takes keys from the [donor](Editor::take_from), in the place of any with the same names.
    CopyKeys(Select),
    /// Removes keys.
    RemoveKeys(Select),
    /// Renames keys, from old name to new. Where the new name exists with the same value, the old key goes.
    RenameKeys(BTreeMap<Text, Text>),
    /// Renames every key that begins with `from`.
    RenameKeyPrefix { from: Text, to: Text },
    /// Renames every key whose whole name matches.
    RenameKeyPattern(Renaming),
    /// Of the keys with each name, keeps only the copy with this number, counted from 0.
    KeepKeys(BTreeMap<Text, usize>),
    /// Replaces one item of an array, whose type the value takes.
    SetItem { name: Text, index: usize, value: Literal },
    /// Adds an item, or a list of them, to the end of an array, whose type they take.
    Append { name: Text, value: Literal },
    /// Replaces items of an array, each given with its index.
    SetItems { name: Text, items: Vec<(usize, Value)> },
    /// Adds the items of one array to the end of another.
    AppendItems { name: Text, items: Value },
    /// Shortens an array to `len` items.
    TrimItems { name: Text, len: usize },
    /// Chooses special tokens, by role: `bos`, `eos`, `eot`, `padding` and so on.
    SpecialTokens(BTreeMap<String, Token>),
    /// Replaces all chat templates by these. The one that runtimes use unasked is named `default`.
    ChatTemplates(BTreeMap<String, String>),
    /// Sets the length of the context. With `yarn`, RoPE is stretched from the trained length to this one.
    SetContext {
        length: u32,
        #[serde(default)]
        yarn: bool,
    },

    /// Removes whole blocks, renumbers the others, and corrects the keys that count or list blocks.
    DropBlocks(Blocks),
    /// Removes tensors.
    DropTensors(Select),
    /// Renames tensors, from old name to new.
    RenameTensors(BTreeMap<Text, Text>),
    /// Renames every tensor whose whole name matches.
    RenameTensorPattern(Renaming),
    /// Takes tensors from the [donor](Editor::take_from), in the place of any with the same names.
    Graft(Select),
    /// Puts in tensors that a repair has made, in the place of any with the same names. No recipe can hold this.
    #[serde(skip)]
    PutTensors(NewTensors),
    /// Of the tensors with each name, keeps only the copy with this number, counted from 0.
    KeepTensors(BTreeMap<Text, usize>),
    /// Decodes tensors and encodes them as F32, F16, BF16, Q8_0, Q5_1, Q5_0, Q4_1 or Q4_0.
    Cast { tensors: Select, to: TensorType },
    /// Gives a tensor another shape with as many elements. Its bytes stay.
    Reshape { name: Text, dims: Vec<u64> },
    /// Corrects the type that the header gives for tensors. Their bytes stay.
    Relabel { tensors: Select, to: TensorType },
    /// Corrects the shapes that the header gives for tensors, by name. Their bytes stay.
    RelabelShapes(BTreeMap<Text, Vec<u64>>),
    /// Replaces tensors of one shape and type by one that has them along a new, outermost dimension.
    Stack { parts: Vec<Text>, into: Text },
    /// Stacks all tensors that would get the same name, in the order of the number in which their names differ.
    StackPattern(Renaming),
    /// Turns tensors from a retired or a fork's encoding into its current twin, without loss.
    Recode { tensors: Select, from: Encoding },
    /// Computes keys or tensors from others, as translating a dialect needs.
    Transform(Transform),
    /// Moves tensors into a projector, written beside the output. It starts with the model's keys and gets `edits`.
    SplitOffProjector { tensors: Select, edits: Vec<Edit> },

    /// Writes the header as version 1, 2 or 3.
    SetVersion(u32),
    /// Turns the header and the tensor data into this byte order.
    SetByteOrder(ByteOrder),
    /// Lays the file out anew, as every other edit does too: in one piece, in table order, padded and without gaps.
    Repack,
    /// The same, and gives up whatever lies between the tensors. Without this, only zeros are left out.
    DropGaps,
    /// The same, and gives up whatever follows the last tensor.
    DropTrailingBytes,
    /// Of a download that began again and was appended, keeps only the whole copy.
    KeepLastCopy,
    /// Makes one file of all shards, without `split.*` keys.
    MergeShards,
    /// Cuts the model into shards, whatever files it is in now.
    SplitShards(Sharding),
}

impl Edit {
    /// Gives a key this value and type.
    pub fn set_key(name: impl Into<Text>, value: impl Into<Value>) -> Self {
        Self::SetKey { name: name.into(), value: value.into() }
    }
}

/// Why an edit was not made. It leaves the model as it was.
enum Refusal {
    /// The model has nothing that the edit names.
    NoMatch(String),
    /// The edit names something, but cannot be made on it.
    Impossible(String),
}

type Outcome = Result<(), Refusal>;

impl From<Refusal> for Error {
    fn from((Refusal::NoMatch(why) | Refusal::Impossible(why)): Refusal) -> Self {
        Self::Edit(why)
    }
}

/// Removes from `items` all but the chosen copy of each name in `copies`, and returns the removed with their numbers.
fn keep_copies<T>(
    items: &mut Vec<T>,
    name: fn(&T) -> &Text,
    copies: &BTreeMap<Text, usize>,
) -> Result<Vec<(usize, T)>, Refusal> {
    let mut seen: BTreeMap<&Text, usize> = copies.keys().map(|name| (name, 0)).collect();
    let numbers: Vec<Option<usize>> =
        items.iter().map(|item| seen.get_mut(name(item)).map(|n| std::mem::replace(n, *n + 1))).collect();
    if let Some((name, _)) = copies.iter().find(|(name, copy)| seen[name] <= **copy) {
        return Err(Refusal::NoMatch(format!("{name} is listed {}", crate::words::count(seen[name], "time"))));
    }
    let mut removed = Vec::new();
    for (item, number) in std::mem::take(items).into_iter().zip(numbers) {
        match number.filter(|number| *number != copies[name(&item)]) {
            Some(number) => removed.push((number, item)),
            None => items.push(item),
        }
    }
    Ok(removed)
}
