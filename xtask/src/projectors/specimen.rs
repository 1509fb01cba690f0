//! Builds the header of a projector from its recipe.

use anyhow::{Context, Result};
use fastrand::Rng;
use ggufix_format::{Array, Header, Key, TensorInfo, Value};
use ggufix_profile::{Facts, Medium, PROJECTOR_TYPE_KEY, Terms, stack_prefix};

use super::catalog::{Recipe, TensorRecipe};

/// The size of a dimension that is given as `square`.
const SQUARE: u64 = 25;

/// A sound projector.
#[derive(Clone)]
pub struct Specimen {
    /// The form of the recipe that it has; empty for the usual one.
    pub form: String,
    pub header: Header,
    /// For each tensor of the recipe, its positions in the header.
    pub positions: Vec<Vec<usize>>,
}

impl Specimen {
    /// Where the recipe offers several values, `random` chooses; without it, the first is taken.
    pub fn build(recipe: &Recipe, form: &str, mut random: Option<&mut Rng>) -> Result<Self> {
        let mut choose = |values: &str| {
            let values: Vec<&str> = values.split(" or ").collect();
            values[random.as_mut().map_or(0, |random| random.usize(..values.len()))].to_owned()
        };
        let mut header = Header::default();
        set_key(&mut header, &recipe.medium.switch_key(), true.into());
        set_key(&mut header, PROJECTOR_TYPE_KEY, recipe.name.as_str().into());
        for (name, values) in &recipe.keys {
            set_key(&mut header, &recipe.medium.key(name), parse_value(&choose(values))?);
        }
        set_keys(&mut header, recipe.medium, form)?;

        let mut definitions = Vec::new();
        for term in &recipe.terms {
            let in_form = assignments(form).find(|(name, _)| *name == term.name);
            let value = in_form.map_or_else(|| choose(&term.values), |(_, value)| value.to_owned());
            definitions.push(format!("{} = {value}", term.name));
        }
        let mut sizes = Sizes { terms: Terms::default(), facts: Facts::default() };
        sizes.terms.define_all(definitions.iter().map(String::as_str).collect())?;
        for key in &header.keys {
            sizes.facts.set_key(&short_key(recipe.medium, &key.name.to_string_lossy()), key.value.clone());
        }

        let mut positions = Vec::new();
        for tensor in &recipe.tensors {
            let start = header.tensors.len();
            header.tensors.extend(sizes.tensors(recipe, tensor)?);
            positions.push((start..header.tensors.len()).collect());
        }
        if let Some(companion) = &recipe.companion {
            let other = Self::build(companion, "", None)?.header;
            header.keys.retain(|key| key.name != PROJECTOR_TYPE_KEY);
            header.keys.extend(other.keys.into_iter().filter(|key| key.name.starts_with(b"clip.gen.")));
            for tensor in other.tensors {
                if header.tensors.iter().all(|own| own.name != tensor.name) {
                    header.tensors.push(tensor);
                }
            }
            for part in [recipe, companion] {
                set_key(&mut header, &part.medium.switch_key(), true.into());
                set_key(&mut header, &part.medium.key(".projector_type"), part.name.as_str().into());
            }
        }
        Ok(Self { form: form.to_owned(), header, positions })
    }
}

struct Sizes {
    terms: Terms,
    facts: Facts,
}

impl Sizes {
    fn value(&self, formula: &str, block: u64) -> Result<u64> {
        if formula == "square" {
            return Ok(SQUARE);
        }
        let value = self.terms.parse(formula)?.value(&self.facts, block as i64);
        value.and_then(|value| u64::try_from(value).ok()).with_context(|| format!("{formula} is not a size"))
    }

    fn tensors(&self, recipe: &Recipe, tensor: &TensorRecipe) -> Result<Vec<TensorInfo>> {
        let prefix = stack_prefix(&tensor.stem);
        let stack = recipe.stacks.iter().find(|stack| Some(stack.prefix.as_str()) == prefix);
        let mut tensors = Vec::new();
        for block in 0..stack.map_or(Ok(1), |stack| self.value(&stack.count, 0))? {
            if self.value(tensor.condition.as_deref().unwrap_or("1"), block)? != 0 {
                let dims: Vec<u64> = tensor.shape.iter().map(|size| self.value(size, block)).collect::<Result<_>>()?;
                let name = match tensor.stem.rsplit_once("N.") {
                    Some((before, after)) => format!("{before}{block}.{after}"),
                    None => tensor.stem.clone(),
                };
                tensors.push(TensorInfo::new(name, dims, tensor.ty, 0));
            }
        }
        Ok(tensors)
    }
}

/// `clip.vision.patch_size` is `.patch_size` in a recipe or profile for vision.
pub fn short_key(medium: Medium, key: &str) -> String {
    let ending = key.strip_prefix(&format!("clip.{}.", medium.name()));
    ending.map_or_else(|| key.to_owned(), |ending| format!(".{ending}"))
}

pub fn set_key(header: &mut Header, name: &str, value: Value) {
    match header.keys.iter_mut().find(|key| key.name == name) {
        Some(key) => key.value = value,
        None => header.keys.push(Key::new(name, value)),
    }
}

/// Sets the keys in a list such as `.patch_size = 4; fused = 1`, and passes over the sizes.
pub fn set_keys(header: &mut Header, medium: Medium, list: &str) -> Result<()> {
    for (name, value) in assignments(list).filter(|(name, _)| name.contains('.')) {
        set_key(header, &medium.key(name), parse_value(value)?);
    }
    Ok(())
}

fn assignments(list: &str) -> impl Iterator<Item = (&str, &str)> {
    list.split("; ").filter_map(|assignment| assignment.split_once(" = "))
}

/// Whole numbers are u32, or i32 after a plus sign and in an array. Other numbers are f32.
fn parse_value(text: &str) -> Result<Value> {
    if let Some(items) = text.strip_prefix('[') {
        let parse_item = |item: &str| item.parse::<i32>().map(Value::from).or_else(|_| parse_value(item));
        let items: Vec<Value> = items.trim_end_matches(']').split(' ').map(parse_item).collect::<Result<_>>()?;
        return Ok(Array::new(items[0].ty(), items).context("an array has items of two types")?.into());
    }
    Ok(if text.starts_with('"') {
        text.trim_matches('"').into()
    } else if text.starts_with('+') {
        text.parse::<i32>()?.into()
    } else if let Ok(switch) = text.parse::<bool>() {
        switch.into()
    } else if let Ok(number) = text.parse::<u32>() {
        number.into()
    } else {
        text.parse::<f32>()?.into()
    })
}
