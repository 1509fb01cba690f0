//! What computing asks of each tensor: that it is there, and in which types.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result};
use ggufix_format::{Header, TensorType};

use super::compute::{MAX_WEIGHTS, Run, Trials};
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
            taken.extend((takes(grower.probe, &model, &|name| name == tensor, ty)? == Some(true)).then_some(ty));
        }
        Ok((name, taken))
    };
    COMMON_USES.into_iter().map(measure).collect()
}

/// Whether `model` computes with the chosen tensors in this type; `None` if their rows do not fit it.
fn takes(probe: &mut Probe, model: &Header, chosen: &dyn Fn(&str) -> bool, ty: TensorType) -> Result<Option<bool>> {
    let mut model = model.clone();
    for tensor in model.tensors.iter_mut().filter(|tensor| chosen(&tensor.name.to_string_lossy())) {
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
pub fn clauses(grower: &mut Grower, trials: &Trials, table: &Table) -> Result<HashMap<String, Vec<String>>> {
    let mut clauses = HashMap::new();
    let ran = table.select(|at, _| at < trials.runs.len());
    for column in columns(table) {
        let stem = column.stem;
        // A router decides most about the tensors beside it, and a bias least.
        let rank =
            |other: &str| if other.contains("ffn_gate_inp") { 0 } else { 1 + usize::from(other.ends_with(".bias")) };
        let literals = table.conditions(|other| (other != stem).then(|| rank(other)));
        let condition = |yes: &_, no: &_| separate(&literals, yes, no, 3).unwrap_or(UNKNOWN.into());
        let absent = column.select(|request| !request.present);
        let withheld = table.select(|at, block| {
            let Some(crash) = at.checked_sub(trials.runs.len()).map(|at| &trials.crashes[at]) else { return false };
            let had_it = || crash.parent.requests.iter().any(|r| r.present && r.block == block && r.stem == stem);
            // A crash without the tensor in any block does not tell which block needed it.
            let is_telling = |blocks: u64| blocks != EVERY_BLOCK || !stem.contains(".N.");
            matches!(&crash.change, Change::Withhold(other, blocks) if other == stem && is_telling(*blocks)) && had_it()
        });
        let loaded = &column.select(|request| request.present && !request.skipped) & &ran;
        let used = table.select(|at, block| {
            trials.runs.get(at).is_some_and(|run| run.uses.contains_key(&name_in_block(stem, block)))
        });
        let found = [
            types(grower, trials, table, &column, &(&used & &loaded))?.map(|types| format!("as {types}")),
            flag("needed", &condition(&(&withheld & &absent), &(&absent & &ran))),
            flag("unused", &condition(&(&loaded - &used), &(&loaded & &used))),
        ];
        clauses.insert(stem.to_owned(), found.into_iter().flatten().collect());
    }
    Ok(clauses)
}

fn types(grower: &mut Grower, trials: &Trials, table: &Table, column: &Column, used: &Rows) -> Result<Option<String>> {
    let places =
        || used.iter().map(|row| (&trials.runs[table.rows[row].0], name_in_block(column.stem, table.rows[row].1)));
    let operations: BTreeSet<&str> = places().flat_map(|(run, name)| &run.uses[&name]).map(String::as_str).collect();
    let common = |operation: &str| COMMON_USES.iter().find(|(.., uses)| uses.contains(&operation)).map(|entry| entry.0);
    let kinds: Option<BTreeSet<&str>> = operations.iter().map(|operation| common(operation)).collect();
    let own_type = grower.guide.types.iter().find(|(stem, _)| *stem == column.stem).map(|entry| entry.1);
    if let Some(kinds) = kinds.filter(|_| own_type.is_none()) {
        return Ok((!kinds.is_empty()).then(|| Vec::from_iter(kinds).join(" ")));
    }

    // In one model for each way in which it is used, and a claim only where they all agree.
    let mut ways = BTreeSet::new();
    let roomy = |(run, name): &(&Run, String)| {
        run.sample.requests.iter().any(|r| r.dims.first().is_some_and(|row| row % 32 == 0) && r.name() == *name)
    };
    let witnesses: Vec<_> =
        places().filter(roomy).chain(places()).filter(|(run, name)| ways.insert(&run.uses[name])).take(3).collect();
    let mut words = Vec::new();
    for ty in own_type.into_iter().chain(SAMPLE_TYPES) {
        let mut answers = BTreeSet::new();
        for (run, name) in &witnesses {
            let model = run.sample.model(&grower.guide, MAX_WEIGHTS).context("a model that ran is too large")?;
            answers.extend(takes(grower.probe, &model, &|other| other == name, ty)?);
        }
        if let [taken] = Vec::from_iter(answers)[..] {
            words.push(format!("{}{ty}", if taken { "" } else { "!" }));
        }
    }
    let words = words.join(" ");
    Ok(Some(if words.starts_with("F32 !F16 !BF16") { "vector".into() } else { words })
        .filter(|words| !words.is_empty()))
}
