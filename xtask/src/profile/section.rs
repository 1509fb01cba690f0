//! Measures one architecture.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use ggufix_profile::{Fault, Profile, Stage};

use super::compute::{Computations, MAX_WEIGHTS};
use super::explore::{Walk, first_model};
use super::grow::{Grower, NO_SUCH_FILE};
use super::guide::Guide;
use super::limits::{Failures, expected, explain, gist};
use super::loader::{self, Tensor, flag, only_if};
use super::probe::{Outcome, Probe};
use super::sample::Change;
use super::table::Table;
use super::{draft, kernels, keys};

const FIRST_STEPS: usize = 350;
/// The walk goes on in rounds of this many steps, until one changes no statement.
const STEPS_PER_ROUND: usize = 150;
const MAX_ROUNDS: usize = 5;
const COMPUTING_STEPS: usize = 80;

#[derive(Default)]
pub struct Section {
    pub statements: Vec<String>,
    /// What the measurement could not settle, for the person who runs it.
    pub remarks: Vec<String>,
}

pub fn measure(architecture: &str, probe: &mut Probe) -> Result<Section> {
    let grower = &mut Grower::new(architecture, Guide::of(architecture)?, probe, 1);
    let mut section = Section::default();
    let first = first_model(grower)?;
    if let Some(said) = &first.refusal {
        if said.contains("unsupported model architecture") || said.contains("cannot be used as main model") {
            section.statements.push("support refused".into());
        } else {
            section.statements.push("support unmeasured".into());
            section.remarks.push(format!("no model loads: {said}"));
        }
        return Ok(section);
    }
    let mut walk = Walk::start(grower, first.clone())?;
    walk.go(grower, FIRST_STEPS)?;
    Walk::visit_rare_tensors(grower)?;

    let is_draft = grower.guide.is_draft();
    let mut computations = if is_draft { Computations::default() } else { Computations::start(grower, &first)? };
    computations.explore(grower, COMPUTING_STEPS)?;
    if computations.runs.is_empty() && !is_draft {
        section.statements.push("support loads".into());
        let why = computations.first_complaint.as_deref().unwrap_or("none is small enough");
        section.remarks.push(format!("no model computes: {why}"));
    }
    let reads = |key: &str| grower.knobs.iter().any(|knob| knob.name == key);
    section.statements.extend(grower.guide.statements(reads).map(String::from));

    let (blocks, tensors) = settle(grower, &mut walk, &mut section)?;
    section.statements.push(format!("blocks {blocks}"));
    if ignores_skipped_shapes(grower)? {
        section.statements.push("ignores skipped shapes".into());
    }
    section.statements.extend(draft::statement(grower)?);
    let everything = Table::new(grower, grower.samples.clone())?;
    section.statements.extend(keys::statements(grower, &everything)?);
    refusals(grower, &everything, &mut section)?;

    let computed =
        computations.runs.iter().map(|run| &run.sample).chain(computations.crashes.iter().map(|crash| &crash.sample));
    let computed = Table::new(grower, computed.cloned().collect())?;
    let mut clauses = kernels::clauses(grower, &computations, &computed)?;
    if is_draft {
        clauses = tensors.iter().map(|tensor| (tensor.stem.clone(), vec!["unused".into()])).collect();
    }
    let tensors: Vec<String> = tensors.iter().map(|tensor| statement(tensor, &clauses)).collect();
    crashes(grower, &computations, &computed, &tensors, &mut section)?;
    section.statements.extend(tensors);
    section.remarks.extend(section.statements.iter().filter(|line| line.contains(" unknown")).cloned());
    Ok(section)
}

/// Walks on until more models no longer change what is learned of the blocks and the tensors.
fn settle(grower: &mut Grower, walk: &mut Walk, section: &mut Section) -> Result<(String, Vec<Tensor>)> {
    let learn = |grower: &Grower| {
        let loading = grower.samples.iter().filter(|sample| sample.loads()).cloned().collect();
        loader::tensors(grower, &Table::new(grower, loading)?)
    };
    let mut learned = learn(grower)?;
    for _ in 0..MAX_ROUNDS {
        walk.go(grower, STEPS_PER_ROUND)?;
        let before = learned;
        learned = learn(grower)?;
        if learned == before {
            return Ok(learned);
        }
    }
    section.remarks.push("the tensors did not settle".into());
    Ok(learned)
}

fn statement(tensor: &Tensor, computing: &HashMap<String, Vec<String>>) -> String {
    let mut clauses = vec![format!("tensor {}", tensor.stem), format!("shape {}", tensor.shape.join(" x "))];
    if tensor.reshaped {
        clauses.push("reshaped".into());
    }
    clauses.extend(only_if(&tensor.asked));
    clauses.extend(flag("optional", &tensor.optional));
    clauses.extend(flag("skipped", &tensor.skipped));
    clauses.extend(computing.get(&tensor.stem).into_iter().flatten().cloned());
    clauses.extend(tensor.scales.as_ref().map(|shape| format!("scales {shape}")));
    clauses.join("; ")
}

fn ignores_skipped_shapes(grower: &mut Grower) -> Result<bool> {
    let with_a_skipped_tensor = grower.samples.iter().find_map(|sample| {
        let skipped = sample.requests.iter().find(|request| request.present && request.skipped)?.name();
        let mut model = sample.model(&grower.guide, MAX_WEIGHTS)?;
        model.tensors.iter_mut().find(|tensor| tensor.name == *skipped)?.dims.push(2);
        Some(model)
    });
    let Some(model) = with_a_skipped_tensor else { return Ok(false) };
    Ok(grower.probe.ask("load", &model, "")?.outcome == Outcome::Ok)
}

/// Explains the refusals that no `key` statement does.
fn refusals(grower: &Grower, table: &Table, section: &mut Section) -> Result<()> {
    let sound = table.select(|at, _| table.samples[at].loads());
    let (statements, ruled_out) = expected(grower, table, &sound)?;
    section.statements.extend(statements);
    let mut groups: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (at, sample) in table.samples.iter().enumerate().filter(|(at, _)| !ruled_out[*at]) {
        let Some(said) = &sample.refusal else { continue };
        let stated =
            said.contains("not found in model") || said.contains("cannot find tokenizer") || said == NO_SUCH_FILE;
        if !stated && !grower.knobs.iter().any(|knob| grower.was_missed(knob, sample)) {
            groups.entry(gist(said)).or_default().push(at);
        }
    }
    let groups = groups.into_iter().map(|(said, samples)| Failures { said, samples }).collect();
    let (statements, unexplained) = explain(grower, table, &sound, groups, Stage::Load)?;
    section.statements.extend(statements);
    section.remarks.extend(
        unexplained.iter().map(|group| format!("{} refusals unexplained: {}", group.samples.len(), group.said)),
    );
    Ok(())
}

/// Explains the crashes that the statements so far do not.
fn crashes(
    grower: &Grower,
    computations: &Computations,
    table: &Table,
    tensors: &[String],
    section: &mut Section,
) -> Result<()> {
    let text = super::write::alone(grower.architecture, &[&section.statements, tensors].concat());
    let profile = Profile::parse(&text)?;
    let Some(architecture) = profile.try_architecture(grower.architecture) else { return Ok(()) };
    let architecture = architecture.map_err(Clone::clone)?;
    let mut groups: BTreeMap<(Change, String), Vec<usize>> = BTreeMap::new();
    for (at, crash) in computations.crashes.iter().enumerate() {
        let faults = architecture.judge(&crash.sample.facts).faults;
        if faults.iter().all(|fault| matches!(fault, Fault::Type { .. })) {
            groups.entry((crash.change.clone(), gist(&crash.said))).or_default().push(computations.runs.len() + at);
        }
    }
    let groups = groups.into_iter().map(|((_, said), samples)| Failures { said, samples }).collect();
    let ran = table.select(|at, _| at < computations.runs.len());
    let (statements, unexplained) = explain(grower, table, &ran, groups, Stage::Compute)?;
    let fresh = |line: &String| !section.statements.iter().any(|old| old.split(';').next() == line.split(';').next());
    let statements: Vec<String> = statements.into_iter().filter(fresh).collect();
    section.statements.extend(statements);
    for group in unexplained.iter().filter(|group| group.samples.len() > 1) {
        let change = &computations.crashes[group.samples[0] - computations.runs.len()].change;
        section.remarks.push(format!("{} crashes unexplained, after {change:?}: {}", group.samples.len(), group.said));
    }
    Ok(())
}
