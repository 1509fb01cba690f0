//! The rows of the tables of keys, tensors and tokens, a few at a time.

use ggufix::words::{bytes, shape};
use ggufix::{FoundToken, Model};
use serde_json::{Value as Json, json};

use crate::Result;
use crate::inputs::Inputs;
use crate::request::{Search, Table};

/// The last search, and what it found.
#[derive(Default)]
pub struct Tables(Option<(Search, Found)>);

enum Found {
    Rows(Vec<Vec<String>>),
    /// There are so many that only those in view are turned into rows.
    Tokens(Vec<FoundToken>),
}

impl Tables {
    pub fn rows(&mut self, inputs: &mut Inputs, search: Search, start: usize, count: usize) -> Result<Json> {
        let found = match self.0.take() {
            Some((last, found)) if last == search => found,
            _ => find(&inputs.model(&search.model)?, &search),
        };
        let (total, rows): (usize, Vec<Vec<String>>) = match &found {
            Found::Rows(rows) => (rows.len(), rows.iter().skip(start).take(count).cloned().collect()),
            Found::Tokens(tokens) => (tokens.len(), tokens.iter().skip(start).take(count).map(token_row).collect()),
        };
        self.0 = Some((search, found));
        Ok(json!({ "total": total, "start": start, "rows": rows }))
    }
}

fn find(model: &Model, search: &Search) -> Found {
    let mut rows: Vec<Vec<String>> = Vec::new();
    match search.table {
        Table::Tokens => return Found::Tokens(model.find_tokens(&search.text)),
        Table::Keys => {
            for key in model.keys() {
                rows.push(vec![key.name.to_string(), key.value.type_name(), key.value.to_string()]);
            }
        }
        Table::Tensors => {
            let type_names = model.type_names();
            for tensor in model.tensors() {
                let ty = type_names.of(tensor.ty()).to_string();
                rows.push(vec![tensor.name().to_string(), shape(tensor.dims()), ty, bytes(tensor.size())]);
            }
        }
    }
    let wanted = search.text.to_lowercase();
    rows.retain(|row| {
        let text = row.join(" ").to_lowercase();
        wanted.split_whitespace().all(|word| text.contains(word))
    });
    Found::Rows(rows)
}

fn token_row(token: &FoundToken) -> Vec<String> {
    let roles: Vec<String> = token.roles.iter().map(ToString::to_string).collect();
    let text = format!("\"{}\"", token.text);
    vec![token.id.to_string(), token.token.to_string(), text, token.type_name.to_lowercase(), roles.join(", ")]
}
