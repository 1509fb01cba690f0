//! What the traces say of the loader: when it asks for each tensor, and in which shape.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::grow::Grower;
use super::rows::Rows;
use super::sample::{Request, is_scale};
use super::sizes::Sizes;
use super::table::{Table, separate};

const MAX_LITERALS: usize = 6;
pub const UNKNOWN: &str = "unknown";

/// The parts of a `tensor` statement. A condition is `1` for always and `0` for never.
#[derive(Clone, PartialEq)]
pub struct Tensor {
    pub stem: String,
    pub shape: Vec<String>,
    pub reshaped: bool,
    pub asked: String,
    pub optional: String,
    pub skipped: String,
    /// The shape of the factors that may go with it.
    pub scales: Option<String>,
}

/// The requests for one tensor, by row.
pub struct Column<'a> {
    pub stem: &'a str,
    requests: Vec<Option<Request>>,
    /// The rows where the question arises: only block 0, unless the loader asks in others too.
    pub rows: Rows,
    /// Whether it is ever optional, other than where it would be skipped.
    is_free: bool,
}

impl Column<'_> {
    pub fn select(&self, test: impl Fn(&Request) -> bool) -> Rows {
        Rows::of(self.requests.len(), |row| self.requests[row].as_ref().is_some_and(&test))
    }

    /// The size of one dimension in each row, or 0 where the tensor is not asked for.
    fn sizes_along(&self, axis: usize) -> Vec<i64> {
        let size = |request: &Request| request.dims.get(axis).copied().unwrap_or(1);
        self.requests.iter().map(|cell| cell.as_ref().map_or(0, size)).collect()
    }
}

/// A column for each tensor, in the order in which the loader asks.
pub fn columns(table: &Table) -> Vec<Column<'_>> {
    let mut asks_twice = HashSet::new();
    for pair in table.samples.iter().flat_map(|sample| sample.requests.windows(2)) {
        if pair[0].stem == pair[1].stem && pair[0].block == pair[1].block && !pair[0].present && !pair[1].optional {
            asks_twice.insert(pair[0].stem.as_str());
        }
    }
    let mut order: Vec<&str> = Vec::new();
    let mut cells: HashMap<&str, Vec<Option<Request>>> = HashMap::new();
    for (sample, start) in table.samples.iter().zip(&table.starts) {
        for (at, request) in sample.requests.iter().enumerate() {
            let column = cells.entry(&request.stem).or_insert_with(|| {
                let before =
                    at.checked_sub(1).and_then(|at| order.iter().position(|stem| *stem == sample.requests[at].stem));
                order.insert(before.map_or(0, |before| before + 1), &request.stem);
                vec![None; table.rows.len()]
            });
            // A tied head is a second request for the embedding.
            let cell = column[start + request.block as usize]
                .get_or_insert_with(|| Request { stem: String::new(), ..request.clone() });
            cell.optional &= request.optional;
            // Some loaders ask for a tensor as optional and, failing that, as required: the second request decides.
            cell.optional &= request.skipped || !asks_twice.contains(request.stem.as_str());
            cell.present |= request.present;
        }
    }
    let column = |stem| {
        let requests = cells.remove(stem).unwrap_or_default();
        let repeats = str::contains(stem, ".N.")
            || requests.iter().zip(&table.rows).any(|(cell, row)| cell.is_some() && row.1 > 0);
        let is_free = requests.iter().flatten().any(|request| request.optional && !request.skipped);
        Column { stem, requests, is_free, rows: table.select(|_, block| repeats || block == 0) }
    };
    order.into_iter().map(column).collect()
}

/// The number of blocks that the loader walks, and its tensors.
pub fn tensors(grower: &Grower, table: &Table) -> Result<(String, Vec<Tensor>)> {
    let mut columns = columns(table);
    let scales = take_scales(&mut columns);
    let mut sizes = Sizes::new(grower, table)?;
    let mut tensors = Vec::new();
    for (at, column) in columns.iter().enumerate() {
        let mut tensor = describe(grower, table, &columns[..at], column)?;
        if scales.contains_key(column.stem) {
            tensor.scales = Some(String::new());
        }
        tensors.push(tensor);
    }

    // Simple formulas are tried first, so that a fused tensor can later be stated as the sum of its parts.
    let all_conditions = table.conditions(|_| Some(0));
    let mut known: HashMap<(Vec<i64>, Rows), Option<String>> = HashMap::new();
    for effort in 0..4 {
        known.clear();
        for (tensor, column) in tensors.iter_mut().zip(&columns) {
            let scale = scales.get(column.stem).zip(tensor.scales.as_mut());
            let axes = tensor.shape.iter_mut().enumerate().map(|(axis, text)| (column, axis, text));
            let axes = axes.chain(scale.map(|(column, text)| (column, 0, text)));
            // An axis has an empty text until a formula is found for it.
            for (column, axis, text) in axes.filter(|(_, _, text)| text.is_empty()) {
                let question = (column.sizes_along(axis), column.select(|_| true));
                let found = known.entry(question).or_insert_with_key(|(wanted, rows)| match effort {
                    0 => sizes.whole(wanted, rows, 2),
                    1 => sizes.piecewise(table, wanted, rows, &all_conditions, 3),
                    2 => sizes
                        .whole(wanted, rows, 3)
                        .or_else(|| sizes.piecewise(table, wanted, rows, &all_conditions, 3)),
                    _ => sizes.whole(wanted, rows, 3).or(Some(UNKNOWN.into())),
                });
                *text = found.clone().unwrap_or_default();
            }
        }
        for text in tensors.iter().flat_map(|tensor| &tensor.shape).filter(|text| !text.is_empty()) {
            sizes.add(table, text)?;
        }
    }

    let counts: Vec<i64> = (0..table.rows.len())
        .map(|row| table.rows[row..].iter().take_while(|other| other.0 == table.rows[row].0).count() as i64)
        .collect();
    let blocks = sizes.piecewise(table, &counts, &table.select(|_, block| block == 0), &all_conditions, 2);
    Ok((blocks.unwrap_or(UNKNOWN.into()), tensors))
}

/// Takes out each pair of scales that is asked for exactly where its weight is loaded. Returns one of each pair, by
/// the stem of the weight.
fn take_scales<'a>(columns: &mut Vec<Column<'a>>) -> HashMap<&'a str, Column<'a>> {
    let weights: Vec<(&str, Rows)> = columns.iter().map(|c| (c.stem, c.select(|r| r.present && !r.skipped))).collect();
    let mut scales = HashMap::new();
    for (stem, loaded) in weights {
        let Some(base) = stem.strip_suffix("weight") else { continue };
        let goes_with = |column: &Column| {
            matches!(column.stem.strip_prefix(base), Some("scale" | "input_scale"))
                && column.select(|_| true) == loaded
                && column.select(|request| !request.optional || request.dims.len() != 1).is_empty()
        };
        if columns.iter().filter(|column| goes_with(column)).count() == 2 {
            scales.extend(columns.extract_if(.., |column| goes_with(column)).map(|column| (stem, column)));
        }
    }
    scales
}

/// Everything about a tensor except its shape.
fn describe(grower: &Grower, table: &Table, earlier: &[Column], column: &Column) -> Result<Tensor> {
    let base = |stem: &str| stem.rsplit_once('.').map(|(base, _)| base.to_owned());
    let weight = base(column.stem).map(|base| base + ".weight").filter(|weight| weight != column.stem);
    let own_weight = match weight {
        Some(weight) if is_scale(column.stem) => Some(table.literals(&format!("has({weight})"))?),
        _ => None,
    };
    // The loader can only go by a tensor that it peeks at, or has asked for before and could have done without.
    let free = |stem: &str| earlier.iter().position(|other| other.stem == stem && other.is_free);
    let mut likely = table.conditions(|stem| grower.rank_if_peeked(stem).or(free(stem)));
    likely.splice(..0, own_weight.iter().flatten());
    let any = table.conditions(|stem| if stem == column.stem { None } else { Some(0) });
    let condition = |yes: Rows, among: &Rows| {
        let no = among - &yes;
        [&likely, &any]
            .iter()
            .find_map(|literals| separate(literals, &yes, &no, MAX_LITERALS))
            .unwrap_or(UNKNOWN.into())
    };
    let asked = column.select(|_| true);
    let rank = column.requests.iter().flatten().map(|request| request.dims.len()).fold(1, usize::max);
    Ok(Tensor {
        stem: column.stem.to_owned(),
        shape: vec![String::new(); rank],
        reshaped: !column.select(|request| request.reshaped).is_empty(),
        optional: condition(column.select(|request| request.optional), &asked),
        skipped: condition(column.select(|request| request.skipped), &asked),
        asked: condition(asked, &column.rows),
        scales: None,
    })
}

/// `word`, `word if CONDITION`, or nothing.
pub fn flag(word: &str, condition: &str) -> Option<String> {
    match condition {
        "0" => None,
        "1" => Some(word.to_owned()),
        _ => Some(format!("{word} if {condition}")),
    }
}

pub fn only_if(condition: &str) -> Option<String> {
    if condition == "1" { None } else { Some(format!("if {condition}")) }
}
