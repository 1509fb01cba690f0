//! What computing asks of each tensor: that it is there, and in which types.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result};
use ggufix_format::{Header, TensorType};

use super::compute::{Computations, MAX_WEIGHTS, Run};
use super::grow::Grower;
use super::guide::Guide;
use super::loader::{Column, UNKNOWN, columns, flag};
use super::probe::{Outcome, Probe};
use super::rows::Rows;
use super::sample::{Change, EVERY_BLOCK, Plan, name_in_block};
use super::table::{Table, separate};

/// The commonest uses of a tensor, each measured once with every type, on the tensor of a llama that is named here.
const COMMON_USES: [(&str, &str, &[&str]); 3] = [
    ("matrix", "blk.0.ffn_up.weight", &["MUL_MAT.0", "MUL_MAT_ID.0"]),
    ("table", "token_embd.weight", &["GET_ROWS.0"]),
    ("vector", "blk.0.attn_norm.weight", &["MUL.1", "ADD.1", "MUL.1.view", "ADD.1.view"]),
];
/// What is tried for any other use.
const SAMPLE_TYPES: [TensorType; 4] = [TensorType::F32, TensorType::F16, TensorType::BF16, TensorType::Q8_0];

/// The types that each common use takes.
pub fn common_uses(probe: &mut Probe, types: &[TensorType]) -> Result<Vec<(&'static str, Vec<TensorType>)>> {
    // A row that holds whole blocks of every type.
    let mut grower = Grower::new("llama", Guide::with("llama", "try .embedding_length: 256")?, probe, 0);
    let llama = grower.grow(Plan::default().with(&Change::Offer("output.weight".into(), 1)))?;
    let model = llama.model(&grower.guide, u64::MAX).context("this build loads no llama")?;
    let measure = |(name, tensor, _): (&'static str, &str, _)| {
        let mut taken = Vec::new();
        for &ty in types {
            if takes(grower.probe, &model, tensor, ty)? == Some(true) {
                taken.push(ty);
            }
        }
        Ok((name, taken))
    };
    COMMON_USES.into_iter().map(measure).collect()
}

/// Whether `model` computes with the tensor `name` in this type. `None` if its rows do not fit the type.
fn takes(probe: &mut Probe, model: &Header, name: &str, ty: TensorType) -> Result<Option<bool>> {
    let mut model = model.clone();
    for tensor in model.tensors.iter_mut().filter(|tensor| tensor.name == name) {
        if ty.size_of(&tensor.dims).is_none() {
            return Ok(None);
        }
        tensor.ty = ty;
    }
    Ok(Some(probe.ask("run", &model, "")?.outcome == Outcome::Ok))
}

/// The clauses `as`, `needed` and `unused` of each tensor that a model had to compute with or without.
///
/// `table` holds the runs, and then the crashes.
pub fn clauses(
    grower: &mut Grower,
    computations: &Computations,
    table: &Table,
) -> Result<HashMap<String, Vec<String>>> {
    let mut clauses = HashMap::new();
    let ran = table.select(|at, _| at < computations.runs.len());
    for column in columns(table) {
        let stem = column.stem;
        // A router decides most about the tensors beside it, and a bias least.
        let literals = table.conditions(|other| match other {
            _ if other == stem => None,
            _ if other.contains("ffn_gate_inp") => Some(0),
            _ if other.ends_with(".bias") => Some(2),
            _ => Some(1),
        });
        let condition = |yes: &_, no: &_| separate(&literals, yes, no, 3).unwrap_or(UNKNOWN.into());
        let absent = column.select(|request| !request.present);
        let withheld = table.select(|at, block| {
            let Some(crash) = at.checked_sub(computations.runs.len()).map(|at| &computations.crashes[at]) else {
                return false;
            };
            let had_it = || crash.parent.requests.iter().any(|r| r.present && r.block == block && r.stem == stem);
            // A crash without the tensor in any block does not tell which block needed it.
            let is_telling = |blocks: u64| blocks != EVERY_BLOCK || !stem.contains(".N.");
            matches!(&crash.change, Change::Withhold(other, blocks) if other == stem && is_telling(*blocks)) && had_it()
        });
        let loaded = &column.select(|request| request.present && !request.skipped) & &ran;
        let used = table.select(|at, block| {
            computations.runs.get(at).is_some_and(|run| run.uses.contains_key(&name_in_block(stem, block)))
        });
        let found = [
            types(grower, computations, table, &column, &(&used & &loaded))?,
            flag("needed", &condition(&(&withheld & &absent), &(&absent & &ran))),
            flag("unused", &condition(&(&loaded - &used), &(&loaded & &used))),
        ];
        clauses.insert(stem.to_owned(), found.into_iter().flatten().collect());
    }
    Ok(clauses)
}

/// The `as` clause of a tensor, from the rows where a model `used` it.
fn types(
    grower: &mut Grower,
    computations: &Computations,
    table: &Table,
    column: &Column,
    used: &Rows,
) -> Result<Option<String>> {
    let places = || {
        used.iter().map(|row| (&computations.runs[table.rows[row].0], name_in_block(column.stem, table.rows[row].1)))
    };
    let operations: BTreeSet<&str> = places().flat_map(|(run, name)| &run.uses[&name]).map(String::as_str).collect();
    let common = |operation: &str| COMMON_USES.iter().find(|(.., uses)| uses.contains(&operation)).map(|entry| entry.0);
    let kinds: Option<BTreeSet<&str>> = operations.iter().map(|operation| common(operation)).collect();
    let own_type = grower.guide.type_of(column.stem);
    if let (Some(kinds), None) = (kinds, own_type) {
        return Ok(as_clause(Vec::from_iter(kinds).join(" ")));
    }

    // Each type is tried in one model for each way in which the tensor is used. It is listed only if they all agree.
    let mut ways = BTreeSet::new();
    let fits_any_type = |(run, name): &(&Run, String)| {
        run.sample.requests.iter().any(|r| r.dims.first().is_some_and(|row| row % 32 == 0) && r.name() == *name)
    };
    let examples: Vec<_> = places()
        .filter(fits_any_type)
        .chain(places())
        .filter(|(run, name)| ways.insert(&run.uses[name]))
        .take(3)
        .collect();
    let mut words = Vec::new();
    for ty in own_type.into_iter().chain(SAMPLE_TYPES) {
        let mut answers = BTreeSet::new();
        for (run, name) in &examples {
            let model = run.sample.model(&grower.guide, MAX_WEIGHTS).context("a model that ran is too large")?;
            answers.extend(takes(grower.probe, &model, name, ty)?);
        }
        if let [taken] = Vec::from_iter(answers)[..] {
            words.push(format!("{}{ty}", if taken { "" } else { "!" }));
        }
    }
    Ok(as_clause(words.join(" ")))
}

fn as_clause(types: String) -> Option<String> {
    match types.as_str() {
        "" => None,
        _ if types.starts_with("F32 !F16 !BF16") => Some("as vector".into()),
        _ => Some(format!("as {types}")),
    }
}
