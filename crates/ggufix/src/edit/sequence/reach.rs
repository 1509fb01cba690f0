//! Which keys and tensors an edit can read or change.

use ggufix_format::Text;

use super::slots::Names;
use crate::edit::{Edit, Select};
use crate::model::keys::SHAPE_KEY;

/// All that an edit reads or changes. It has the same effect on a model that holds nothing else.
#[derive(Default)]
pub(super) struct Reach {
    pub(super) keys: Names,
    pub(super) tensors: Names,
}

impl Reach {
    /// `None` for an edit that looks at the whole model, as a pattern does. That is always a correct answer.
    pub(super) fn of(edit: &Edit, has_tensor: impl Fn(&Text) -> bool) -> Option<Self> {
        let mut reach = Self::default();
        match edit {
            Edit::Set(values) => keep(&mut reach.keys, values.keys()),
            Edit::SetKey { name, .. } => keep(&mut reach.keys, [name]),
            Edit::CopyKey { from, to } => keep(&mut reach.keys, [from, to]),
            Edit::RemoveKeys(select) | Edit::CopyKeys(select) => keep(&mut reach.keys, &exact_names(select)?),
            Edit::RenameKeys(table) => rename(&mut reach.keys, table.iter()),
            Edit::Reshape { name, .. } => keep(&mut reach.tensors, [name]),
            Edit::Cast { tensors, .. } | Edit::Relabel { tensors, .. } | Edit::Graft(tensors) => {
                keep(&mut reach.tensors, &exact_names(tensors)?);
            }
            Edit::DropTensors(select) => {
                let names = exact_names(select)?;
                keep(&mut reach.tensors, &names);
                keep(&mut reach.keys, &names.iter().map(shape_key).collect::<Vec<_>>());
            }
            Edit::RenameTensors(table) => {
                rename(&mut reach.tensors, table.iter());
                // The key of a tensor's shape follows the tensor.
                let renamed = table.iter().filter(|(old, _)| has_tensor(old));
                let keys: Vec<_> = renamed.map(|(old, new)| (shape_key(old), shape_key(new))).collect();
                rename(&mut reach.keys, keys.iter().map(|(old, new)| (old, new)));
            }
            Edit::Stack { parts, into } => rename(&mut reach.tensors, parts.iter().map(|part| (part, into))),
            _ => return None,
        }
        Some(reach)
    }
}

fn keep<'a>(names: &mut Names, kept: impl IntoIterator<Item = &'a Text>) {
    names.extend(kept.into_iter().map(|name| (name.clone(), name.clone())));
}

/// The new names are within reach too, because they may be taken.
fn rename<'a>(names: &mut Names, pairs: impl Iterator<Item = (&'a Text, &'a Text)> + Clone) {
    keep(names, pairs.clone().map(|(_, new)| new));
    names.extend(pairs.map(|(old, new)| (old.clone(), new.clone())));
}

fn shape_key(tensor: &Text) -> Text {
    [SHAPE_KEY.as_bytes(), tensor].concat().into()
}

/// The only names that `select` can choose: its list, or its glob if that has no wildcard.
pub(crate) fn exact_names(select: &Select) -> Option<Vec<Text>> {
    if let Some(names) = &select.names {
        return Some(names.iter().cloned().collect());
    }
    let glob = String::from(select.glob.clone()?);
    // The last of these matches any byte that is not UTF-8.
    if glob.contains(['*', '?', '[', '{', '\\', char::REPLACEMENT_CHARACTER]) { None } else { Some(vec![glob.into()]) }
}
