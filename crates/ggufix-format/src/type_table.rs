//! What is known about each tensor type, read from `data/tensor-types.txt`.

use std::sync::LazyLock;

use crate::{TensorType, element_count};

const TABLE: &str = include_str!("../data/tensor-types.txt");

/// Who can read a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TypeStatus {
    /// Today's ggml.
    Current,
    /// Only older versions of ggml.
    Retired,
    /// Only the fork that [`TypeInfo::origin`] names.
    Fork,
}

/// The unit in which a type stores weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    /// Weights in one block; 1 for plain numbers.
    pub weights: usize,
    /// Bytes in one block.
    pub bytes: usize,
}

/// The kind of a multi-byte number in a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum FieldKind {
    F16,
    BF16,
    F32,
    F64,
    U16,
    U32,
    U64,
}

impl FieldKind {
    /// The bytes that it takes.
    pub fn width(self) -> usize {
        match self {
            Self::F16 | Self::BF16 | Self::U16 => 2,
            Self::F32 | Self::U32 => 4,
            Self::F64 | Self::U64 => 8,
        }
    }
}

/// A multi-byte number in a block: a scale, or packed bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// What it holds.
    pub kind: FieldKind,
    /// Where it begins in the block.
    pub offset: usize,
}

/// One meaning of a type id.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TypeInfo {
    /// The id that files store.
    pub id: TensorType,
    /// Such as `Q4_K`.
    pub name: &'static str,
    /// Who can read it.
    pub status: TypeStatus,
    /// The project that defined it.
    pub origin: &'static str,
    /// The size of a block, where one describes the type.
    pub block: Option<Block>,
    /// Extra bytes at the start of each row.
    pub row_bytes: u64,
    /// The fields of a block that change with the byte order, where they are known.
    pub fields: Option<Vec<Field>>,
}

impl TypeInfo {
    /// The bytes of a tensor of this shape. `None` if the block size is unknown, a row does not divide into blocks,
    /// or the size overflows.
    pub fn size_of(&self, dims: &[u64]) -> Option<u64> {
        let block = self.block?;
        let (&row, outer) = dims.split_first().unwrap_or((&1, &[]));
        if !row.is_multiple_of(block.weights as u64) {
            return None;
        }
        let row_bytes = (row / block.weights as u64).checked_mul(block.bytes as u64)?.checked_add(self.row_bytes)?;
        row_bytes.checked_mul(element_count(outer)?)
    }

    /// Turns whole `blocks` into the other byte order. Does nothing where [`fields`](Self::fields) is unknown.
    pub fn swap_bytes(&self, blocks: &mut [u8]) {
        let (Some(block), Some(fields)) = (self.block, &self.fields) else { return };
        for bytes in blocks.chunks_exact_mut(block.bytes) {
            for field in fields {
                bytes[field.offset..][..field.kind.width()].reverse();
            }
        }
    }
}

/// Sorted by id.
pub(crate) fn table() -> &'static [TypeInfo] {
    static ROWS: LazyLock<Vec<TypeInfo>> = LazyLock::new(|| lines().filter_map(row).collect());
    &ROWS
}

fn lines() -> impl Iterator<Item = &'static str> {
    TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn row(line: &'static str) -> Option<TypeInfo> {
    let columns: Vec<&str> = line.split_whitespace().collect();
    let [id, name, status, weights, bytes, row_bytes, fields, origin] = columns[..] else { return None };
    Some(TypeInfo {
        id: TensorType(id.parse().ok()?),
        name,
        status: match status {
            "current" => TypeStatus::Current,
            "retired" => TypeStatus::Retired,
            "fork" => TypeStatus::Fork,
            _ => return None,
        },
        origin,
        block: match weights {
            "-" => None,
            _ => Some(Block { weights: weights.parse().ok()?, bytes: bytes.parse().ok()? }),
        },
        row_bytes: row_bytes.parse().ok()?,
        fields: match fields {
            "-" => None,
            "none" => Some(Vec::new()),
            _ => Some(fields.split(',').map(run_of_fields).collect::<Option<Vec<_>>>()?.concat()),
        },
    })
}

fn run_of_fields(text: &str) -> Option<Vec<Field>> {
    let (kind, place) = text.split_once('@')?;
    let (offset, count) = place.split_once('x').unwrap_or((place, "1"));
    let (offset, count): (usize, usize) = (offset.parse().ok()?, count.parse().ok()?);
    let kind = match kind {
        "f16" => FieldKind::F16,
        "bf16" => FieldKind::BF16,
        "f32" => FieldKind::F32,
        "f64" => FieldKind::F64,
        "u16" => FieldKind::U16,
        "u32" => FieldKind::U32,
        "u64" => FieldKind::U64,
        _ => return None,
    };
    Some((0..count).map(|index| Field { kind, offset: offset + index * kind.width() }).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_a_consistent_row() {
        for line in lines() {
            let info = row(line).expect(line);
            assert!(info.block.is_none_or(|block| block.weights > 0 && block.bytes > 0), "{line}");
            for field in info.fields.iter().flatten() {
                assert!(field.offset + field.kind.width() <= info.block.unwrap().bytes, "{line}");
            }
        }
        assert!(table().is_sorted_by_key(|info| info.id));
        assert!((0..=43).all(|id| TensorType(id).block().is_some()));
    }

    #[test]
    fn sizes_follow_blocks_and_rows() {
        assert_eq!(TensorType::Q8_0.size_of(&[128]), Some(136));
        assert_eq!(TensorType::F32.size_of(&[]), Some(4));
        assert_eq!(TensorType::Q4_K.size_of(&[896, 2]), None);
        assert_eq!(TensorType::F32.size_of(&[u64::MAX, 2]), None);
        assert_eq!(TensorType(156).size_of(&[1536, 576]), Some(576 * (2 + 6 * 102)));
        assert_eq!(TensorType(9999).size_of(&[32]), None);
    }

    #[test]
    fn swapping_turns_each_field_and_nothing_else() {
        let mut block: Vec<u8> = (0..22).collect();
        TensorType::Q5_0.info().unwrap().swap_bytes(&mut block);
        assert_eq!(block[..8], [1, 0, 5, 4, 3, 2, 6, 7]);
    }
}
