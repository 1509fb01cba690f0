//! The tables of a model's keys, tensors and tokens.

use std::io::{self, Write};

use ggufix::format::Key;
use ggufix::words::{count, shape};
use ggufix::{FoundToken, Tensor, TypeNames};

use super::table::Align::{Left, Right};
use super::table::Table;

const MAX_TOKEN_WIDTH: usize = 24;

pub fn keys(out: &mut dyn Write, keys: &[&Key]) -> io::Result<()> {
    let mut table = Table::new([("key", Left), ("type", Left), ("value", Left)]);
    for key in keys {
        table.push([key.name.to_string(), key.value.type_name(), key.value.to_string()]);
    }
    table.print(out)
}

/// Numbers are exact and without separators, for `awk` and `dd`. Offsets count from the start of the file.
pub fn tensors(out: &mut dyn Write, tensors: &[&Tensor], type_names: &TypeNames, with_shards: bool) -> io::Result<()> {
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
        let mut row = vec![tensor.name().to_string(), shape(tensor.dims()), type_names.of(tensor.ty())];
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

/// `all` is the size of the vocabulary, if the model has one.
pub fn tokens(out: &mut dyn Write, tokens: &[FoundToken], all: Option<usize>) -> io::Result<()> {
    let Some(all) = all else { return writeln!(out, "the model has no tokens") };
    if tokens.is_empty() {
        return writeln!(out, "no match among {}", count(all, "token"));
    }
    let mut table = Table::new([("id", Right), ("token", Left), ("text", Left), ("type", Left), ("role", Left)]);
    table.limit_columns_to(MAX_TOKEN_WIDTH);
    for token in tokens {
        let roles: Vec<String> = token.roles.iter().map(ToString::to_string).collect();
        let text = format!("\"{}\"", token.text);
        table.push([token.id.to_string(), token.token.to_string(), text, token.type_name.into(), roles.join(", ")]);
    }
    table.print(out)
}
