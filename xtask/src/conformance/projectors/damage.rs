//! The ways in which the suite damages a projector.

use fastrand::Rng;
use ggufix_format::{Header, Key, TensorInfo, TensorType, Value};
use ggufix_profile::PROJECTOR_TYPE_KEY;

use crate::projectors::specimen::set_key;

/// Damages the header in one way, and says how. `None` if the chosen way does not suit the chosen key or tensor.
pub fn at_random(header: &mut Header, random: &mut Rng, types: &[String]) -> Option<String> {
    let tensor = random.usize(..header.tensors.len());
    let key = random.usize(..header.keys.len());
    match random.u8(..20) {
        0..4 => Some(format!("without {}", header.tensors.remove(tensor).name)),
        4..7 => Some(format!("without {}", header.keys.remove(key).name)),
        7..10 => reshape(&mut header.tensors[tensor], random),
        10..12 => retype_tensor(&mut header.tensors[tensor], random),
        12..14 => retype_key(&mut header.keys[key]),
        14..18 => change_number(&mut header.keys[key], random),
        18 => change_many_tensors(header, random),
        _ => {
            let name = if random.bool() { random.choice(types)? } else { "future" };
            set_key(header, PROJECTOR_TYPE_KEY, name.into());
            Some(format!("called {name}"))
        }
    }
}

fn reshape(tensor: &mut TensorInfo, random: &mut Rng) -> Option<String> {
    let before = tensor.dims.clone();
    let axis = random.usize(..before.len());
    match random.u8(..3) {
        0 => tensor.dims[axis] *= 2,
        1 => tensor.dims[axis] = before[axis].div_ceil(2),
        _ => tensor.dims.reverse(),
    }
    (tensor.dims != before).then(|| format!("{} as {:?} in place of {before:?}", tensor.name, tensor.dims))
}

fn retype_tensor(tensor: &mut TensorInfo, random: &mut Rng) -> Option<String> {
    let ty = random.choice([TensorType::F32, TensorType::F16, TensorType::BF16, TensorType::Q8_0, TensorType::Q4_0])?;
    if ty == tensor.ty || ty.size_of(&tensor.dims).is_none() {
        return None;
    }
    tensor.ty = ty;
    Some(format!("{} in {ty}", tensor.name))
}

fn retype_key(key: &mut Key) -> Option<String> {
    key.value = match &key.value {
        Value::U32(number) => Value::I32(*number as i32),
        Value::I32(number) => Value::U64(*number as u64),
        Value::F32(number) => Value::F64(f64::from(*number)),
        Value::Bool(byte) => Value::U8(*byte),
        Value::Array(items) => items.get(0)?,
        _ => return None,
    };
    Some(format!("{} as {}", key.name, key.value.type_name()))
}

fn change_number(key: &mut Key, random: &mut Rng) -> Option<String> {
    let Value::U32(before) = key.value else { return None };
    let after = if key.name.ends_with(b"block_count") {
        random.choice([before + 1, before.saturating_sub(1)])?
    } else {
        random.choice([before * 2, before / 2])?
    };
    key.value = after.into();
    (after != before).then(|| format!("{} = {after} in place of {before}", key.name))
}

fn change_many_tensors(header: &mut Header, random: &mut Rng) -> Option<String> {
    let change = match random.u8(..4) {
        0 => {
            header.tensors.clear();
            "without any tensor"
        }
        1 => {
            header.tensors.retain(|tensor| !tensor.name.ends_with(b".bias"));
            "without biases"
        }
        2 => {
            header.tensors.iter_mut().for_each(|tensor| tensor.ty = TensorType::F16);
            "all in F16"
        }
        _ => {
            header.tensors.push(TensorInfo::new("unheard_of.weight", [32], TensorType::F32, 0));
            "with a tensor too many"
        }
    };
    Some(change.to_owned())
}
