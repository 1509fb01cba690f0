//! The tensors that a family has outside its blocks, from `data/diffusion-outer-tensors.toml`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Layout;
use super::stacks::place_in_stack;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Namings {
    original: OuterTensors,
    diffusers: Option<OuterTensors>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct OuterTensors {
    /// Each has a `.weight` and a `.bias`.
    layers: Vec<String>,
    tensors: Vec<String>,
    /// The beginnings of the names that only some models of the family have.
    optional: Vec<String>,
}

/// How the tensors outside the blocks compare with those of the family.
pub(crate) enum Outer {
    Complete,
    Missing(Vec<String>),
    /// Some are absent, but the file may be another kind of model that shares the family's blocks.
    Unclear,
}

fn table() -> &'static BTreeMap<String, Namings> {
    embedded!("diffusion-outer-tensors.toml", BTreeMap<String, Namings>)
}

impl Layout<'_> {
    pub(crate) fn outer_tensors(&self) -> Outer {
        let Some(namings) = self.family.and_then(|family| table().get(&family.name)) else { return Outer::Unclear };
        let listed = if self.has_diffusers_names { namings.diffusers.as_ref() } else { Some(&namings.original) };
        let Some(listed) = listed else { return Outer::Unclear };

        let mut needed = listed.tensors.clone();
        for layer in &listed.layers {
            needed.extend([format!("{layer}.weight"), format!("{layer}.bias")]);
        }
        let missing: Vec<String> = needed.iter().filter(|name| self.get(name).is_none()).cloned().collect();
        if missing.is_empty() {
            return Outer::Complete;
        }
        // A model that replaces some layers by others is a variant, and one that lacks most is something else.
        let is_explained = |name: &str| {
            needed.iter().any(|needed| needed == name)
                || listed.optional.iter().any(|start| name.starts_with(start.as_str()))
                || place_in_stack(name).is_some()
        };
        let has_other_layers = self.names().any(|name| !is_explained(name));
        if has_other_layers || 2 * missing.len() > needed.len() { Outer::Unclear } else { Outer::Missing(missing) }
    }
}

#[test]
fn every_family_has_its_outer_tensors_under_each_naming() {
    assert_eq!(table().len(), super::families().len());
    for family in super::families() {
        let namings = &table()[&family.name];
        assert_eq!(namings.diffusers.is_some(), !family.diffusers_markers.is_empty(), "{}", family.name);
    }
}
