//! The ways to damage a model. Many leave it running, which is how false alarms come to light.

use fastrand::Rng;
use ggufix_format::{Array, Header, Key, TensorInfo, TensorType, Value, ValueType};

pub struct Site<'a> {
    pub model: Header,
    /// Keys that the architecture may have.
    pub more_keys: &'a [Key],
    pub random: &'a mut Rng,
}

/// Says what it did; `None` if the model gives it nothing to do.
type Damage = fn(&mut Site) -> Option<String>;

const ALL: [Damage; 12] = [
    drop_tensor,
    add_tensor,
    retype_tensor,
    reshape_tensor,
    drop_key,
    add_key,
    retype_key,
    reshape_key,
    change_size,
    halve_norms,
    |site| count_blocks(site, 1),
    |site| count_blocks(site, -1),
];

/// Every kind in turn, without end.
pub fn shuffled(random: &mut Rng) -> impl Iterator<Item = Damage> + use<> {
    let mut all = ALL;
    random.shuffle(&mut all);
    all.into_iter().cycle()
}

impl Site<'_> {
    fn any_tensor(&mut self) -> usize {
        self.random.usize(..self.model.tensors.len())
    }

    /// One of the architecture's own keys. The tokenizer has a suite of its own.
    fn any_key(&mut self, test: impl Fn(&Key) -> bool) -> Option<usize> {
        let is_own = |key: &Key| !key.name.starts_with(b"general.") && !key.name.starts_with(b"tokenizer.");
        let keys = &self.model.keys;
        self.random.choice((0..keys.len()).filter(|&at| is_own(&keys[at]) && test(&keys[at])).collect::<Vec<_>>())
    }

    fn set(&mut self, at: usize, value: Value) -> Option<String> {
        let key = &mut self.model.keys[at];
        let old = std::mem::replace(&mut key.value, value);
        Some(format!("{} from {old} to {} {}", key.name, key.value.type_name(), key.value)).filter(|_| old != key.value)
    }
}

fn drop_tensor(site: &mut Site) -> Option<String> {
    let at = site.any_tensor();
    Some(format!("without {}", site.model.tensors.remove(at).name))
}

fn add_tensor(site: &mut Site) -> Option<String> {
    let at = site.any_tensor();
    let TensorInfo { name, dims, .. } = &site.model.tensors[at];
    let (name, dims) = match site.random.u8(..5) {
        0 => ("blk.0.attn_rot_embd.weight".into(), vec![16]),
        1 => ("rope_freqs.weight".into(), vec![16]),
        2 => ("blk.1.attn_q_norm.weight".into(), vec![32]),
        3 => (format!("{name}_extra"), dims.clone()),
        _ => (name.to_string_lossy().replace(".weight", ".bias"), vec![*dims.last()?]),
    };
    let is_new = site.model.tensors.iter().all(|tensor| tensor.name != *name);
    site.model.tensors.push(TensorInfo::new(&name, dims, TensorType::F32, 0));
    is_new.then(|| format!("with {name}"))
}

fn retype_tensor(site: &mut Site) -> Option<String> {
    let ty = site.random.choice([TensorType::F16, TensorType::BF16, TensorType::Q8_0, TensorType::Q4_0])?;
    let at = site.any_tensor();
    let tensor = &mut site.model.tensors[at];
    ty.size_of(&tensor.dims)?;
    tensor.ty = ty;
    Some(format!("{} as {ty}", tensor.name))
}

fn reshape_tensor(site: &mut Site) -> Option<String> {
    let at = site.any_tensor();
    let TensorInfo { name, dims, .. } = &mut site.model.tensors[at];
    let axis = site.random.usize(..dims.len());
    match site.random.u8(..4) {
        0 => dims.reverse(),
        1 if dims.len() < 4 => dims.insert(axis, 1),
        2 => dims[axis] *= 2,
        _ => dims[axis] += 1,
    }
    Some(format!("{name} as {dims:?}"))
}

fn drop_key(site: &mut Site) -> Option<String> {
    let at = site.any_key(|_| true)?;
    Some(format!("without {}", site.model.keys.remove(at).name))
}

fn add_key(site: &mut Site) -> Option<String> {
    let is_new = |key: &&Key| site.model.keys.iter().all(|other| other.name != key.name);
    let key = site.random.choice(site.more_keys.iter().filter(is_new).collect::<Vec<_>>())?;
    site.model.keys.push(key.clone());
    Some(format!("with {} = {}", key.name, key.value))
}

fn retype_key(site: &mut Site) -> Option<String> {
    let at = site.any_key(|_| true)?;
    let ty = site.random.choice([ValueType::I32, ValueType::U64, ValueType::U16, ValueType::F32, ValueType::F64])?;
    let retype = |value: &Value| Value::from_integer(ty, value.as_f64().unwrap_or(1.0) as i128);
    let value = match &site.model.keys[at].value {
        Value::Array(items) => {
            Array::new(ty, items.iter().map(|item| retype(&item)).collect::<Option<Vec<_>>>()?)?.into()
        }
        value if site.random.u8(..6) == 0 => value.to_string().into(),
        value => retype(value)?,
    };
    site.set(at, value)
}

/// An array gets an item more or less, and a single value becomes an array.
fn reshape_key(site: &mut Site) -> Option<String> {
    let wants_array = site.random.bool();
    let at = site.any_key(|key| !wants_array || key.value.as_array().is_some())?;
    let array = match &site.model.keys[at].value {
        Value::Array(items) => {
            let len = if site.random.bool() { items.len() + 1 } else { items.len().checked_sub(1)? };
            Array::new(items.item_type(), items.iter().chain(items.get(0)).take(len))?
        }
        value => Array::new(value.ty(), vec![value.clone(); site.random.usize(1..=7)])?,
    };
    site.set(at, array.into())
}

fn change_size(site: &mut Site) -> Option<String> {
    let at = site.any_key(|key| key.value.ty() == ValueType::U32)?;
    let old = site.model.keys[at].value.as_u64()? as u32;
    let new = if site.random.bool() { old * 2 } else { old / 2 };
    site.set(at, new.into())
}

fn halve_norms(site: &mut Site) -> Option<String> {
    let norms = site.model.tensors.iter_mut().filter(|tensor| tensor.name.to_string_lossy().contains("norm"));
    (norms.map(|tensor| tensor.ty = TensorType::F16).count() > 0).then(|| "norms as F16".into())
}

fn count_blocks(site: &mut Site, more: i32) -> Option<String> {
    let at = site.model.keys.iter().position(|key| key.name.ends_with(b".block_count"))?;
    let count = site.model.keys[at].value.as_u64()? as u32;
    site.set(at, count.checked_add_signed(more)?.into())
}
