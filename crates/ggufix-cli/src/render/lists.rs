//! The tables of a model's keys and tensors.

use std::io::{self, Write};

use ggufix::Tensor;
use ggufix::format::Key;
use ggufix::words::shape;

use super::table::Align::{Left, Right};
use super::table::Table;

pub fn keys(out: &mut dyn Write, keys: &[&Key]) -> io::Result<()> {
    let mut table = Table::new([("key", Left), ("type", Left), ("value", Left)]);
    for key in keys {
        table.push([key.name.to_string(), key.value.type_name(), key.value.to_string()]);
    }
    table.print(out)
}

/// Numbers are exact and without separators, for `awk` and `dd`. Offsets count from the start of the file.
pub fn tensors(out: &mut dyn Write, tensors: &[&Tensor], with_shards: bool) -> io::Result<()> {
    let mut columns = vec![
        ("tensor", Left),
        ("shape", Left),
        ("type", Left),
        ("offset", Right),
        ("elements", Right),
        ("bytes", Right),
    ];
    if with_shards {
        columns.push(("shard", Right));
    }
    let mut table = Table::new(columns);
    for tensor in tensors {
        let mut row = vec![tensor.name().to_string(), shape(tensor.dims()), tensor.ty().to_string()];
        for number in [tensor.offset(), tensor.elements(), Some(tensor.size())] {
            row.push(number.map_or("?".into(), |number| number.to_string()));
        }
        if with_shards {
            row.push((tensor.shard() + 1).to_string());
        }
        table.push(row);
    }
    table.print(out)
}
