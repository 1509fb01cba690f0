//! The damages: a bit of the tensor table, one or two size keys, and bytes that are cut or appended.

use ggufix::format::Value;
use ggufix_testkit::Gguf;

/// Names and bytes. The first file is the one that is opened.
pub type Files = Vec<(String, Vec<u8>)>;

pub struct Damaged {
    pub files: Files,
    pub description: String,
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % limit as u64) as usize
    }
}

/// `sound` with the damage that has this seed. One in four is stored as two shards.
pub fn damage(sound: &Gguf, seed: u64) -> Damaged {
    let random = &mut Random(seed);
    let kind = random.below(10);
    let mut model = sound.clone();
    let mut description = match kind {
        0..=1 => change_keys(&mut model, 1, random),
        2..=3 => change_keys(&mut model, 2, random),
        _ => String::new(),
    };
    let (shards, mut files) = match random.below(4) {
        0 => (model.shards(16), model.set("m", 16)),
        _ => (vec![model.clone()], vec![("m.gguf".into(), model.bytes())]),
    };
    let chosen = random.below(files.len());
    let bytes = &mut files[chosen].1;
    match kind {
        4..=7 => description = flip_bit(&shards[chosen], bytes, random),
        8 => description = cut(bytes, random),
        9 => description = append(bytes, random),
        _ => {}
    }
    let architecture = sound.header.get("general.architecture").unwrap();
    Damaged { files, description: format!("{architecture} with {description}") }
}

/// A single key may also be removed. Beside a second damage it is not, since an absent key is taken to be the only
/// thing that is wrong.
fn change_keys(model: &mut Gguf, count: usize, random: &mut Random) -> String {
    let mut sizes: Vec<(String, u32)> = Vec::new();
    for key in &model.header.keys {
        let name = key.name.to_string();
        if let Value::U32(size) = key.value
            && !name.starts_with("tokenizer.")
            && !name.ends_with("context_length")
        {
            sizes.push((name, size));
        }
    }
    let mut changes = Vec::new();
    for _ in 0..count {
        let (name, size) = sizes.swap_remove(random.below(sizes.len()));
        let wrong = [size * 2, size / 2, size * 3, size * 4, size + 1, size - 1, 0];
        match wrong.get(random.below(wrong.len() + usize::from(count == 1))) {
            Some(&wrong) => {
                *model = model.clone().key(&name, wrong);
                changes.push(format!("{name} = {wrong}"));
            }
            None => {
                *model = model.clone().without(&name);
                changes.push(format!("no {name}"));
            }
        }
    }
    changes.join(" and ")
}

/// Most bits of the table are high ones, whose damage is plain. So every other flip hits the low bits of a number.
fn flip_bit(shard: &Gguf, bytes: &mut [u8], random: &mut Random) -> String {
    const COUNT_AT: usize = 8;
    let index = random.below(shard.header.tensors.len());
    let entry = &shard.header.tensors[index];
    let mut before = shard.header.clone();
    before.tensors.truncate(index);
    let entry_at = before.to_bytes().unwrap().len();
    let dims_at = entry_at + 8 + entry.name.len() + 4;
    let type_at = dims_at + 8 * entry.dims.len();
    let offset_at = type_at + 4;
    let (field, start, bits) = match random.below(20) {
        0 => ("the tensor count", COUNT_AT, 6),
        1..=3 => ("a size", dims_at + 8 * random.below(entry.dims.len()), 9),
        4..=6 => ("the type", type_at, 6),
        7..=9 => ("the offset", offset_at, 18),
        _ => ("the entry", entry_at, 8 * (offset_at + 8 - entry_at)),
    };
    let bit = random.below(bits);
    bytes[start + bit / 8] ^= 1 << (bit % 8);
    format!("bit {bit} of {field} flipped, at {}", entry.name)
}

fn cut(bytes: &mut Vec<u8>, random: &mut Random) -> String {
    let longest = [64, bytes.len()][random.below(2)];
    let len = 1 + random.below(longest);
    let start = if random.below(2) == 0 { bytes.len() - len } else { random.below(bytes.len() - len + 1) };
    bytes.drain(start..start + len);
    format!("{len} bytes cut at {start}")
}

fn append(bytes: &mut Vec<u8>, random: &mut Random) -> String {
    let len = [1 + random.below(5000), 32 << random.below(8)][random.below(2)];
    match random.below(3) {
        0 => {
            bytes.extend(vec![0; len]);
            format!("{len} zeros appended")
        }
        1 => {
            bytes.extend((0..len).map(|_| random.below(256) as u8));
            format!("{len} bytes appended")
        }
        _ => {
            let len = 1 + random.below(bytes.len() - 1);
            *bytes = [&bytes[..len], &bytes[..]].concat();
            format!("a restart after {len} bytes")
        }
    }
}
