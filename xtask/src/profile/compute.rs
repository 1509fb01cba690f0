//! Finds models that compute, and the single changes that make them crash.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::rc::Rc;

use anyhow::Result;

use super::explore::is_shallow;
use super::grow::Grower;
use super::probe::Outcome;
use super::sample::{Change, EVERY_BLOCK, Plan, Sample, block_bit, is_scale};

/// Larger models are only traced.
pub const MAX_WEIGHTS: u64 = 3_000_000;
/// A change that has crashed one model is tried on this many others.
const MAX_RETRIES: usize = 4;
/// The search for a model that computes goes on from this many that crash.
const MAX_PATHS: usize = 3;

/// A model that computed, with the operations that used each of its tensors.
pub struct Run {
    pub sample: Rc<Sample>,
    pub uses: BTreeMap<String, BTreeSet<String>>,
}

/// A model that crashed, one change away from one that computed.
pub struct Crash {
    pub sample: Rc<Sample>,
    pub parent: Rc<Sample>,
    pub change: Change,
    pub said: String,
}

/// The models that were made to compute, with what came of each.
#[derive(Default)]
pub struct Computations {
    pub runs: Vec<Run>,
    pub crashes: Vec<Crash>,
    /// What the first model that loaded and did not compute was told.
    pub first_complaint: Option<String>,
    tried: HashSet<Vec<u8>>,
}

impl Computations {
    /// Finds up to two models that compute: with the optional tensors, and without.
    pub fn start(grower: &mut Grower, first: &Rc<Sample>) -> Result<Self> {
        let offering = |wanted: fn(&str) -> bool| {
            let stems = grower.optional.iter().filter(|stem| {
                wanted(stem)
                    && !is_scale(stem)
                    && !grower.guide.shunned.contains(&stem.as_str())
                    && !grower.peeked.contains(*stem)
            });
            stems.fold(Plan { confined: true, ..first.plan.clone() }, |plan, stem| {
                plan.with(&Change::Offer(stem.clone(), EVERY_BLOCK))
            })
        };
        let plans = [
            offering(|_| true),
            offering(|stem| !stem.ends_with(".bias") && !stem.contains("cls")),
            first.plan.clone(),
        ];
        let mut computations = Self::default();
        // A change that leads to a new complaint has probably cured the old one.
        let mut paths = VecDeque::from([Vec::new()]);
        let mut complaints = HashSet::new();
        for _ in 0..MAX_PATHS {
            let Some(path) = paths.pop_front() else { break };
            for change in [None].into_iter().chain(grower.key_changes(first).into_iter().map(Some)) {
                let path: Vec<Change> = path.iter().cloned().chain(change).collect();
                for plan in &plans {
                    let crash = computations.attempt(grower, plan.with_all(&path))?;
                    let Some((sample, said)) = crash else { continue };
                    if is_shallow(&sample) && complaints.insert(said) && !path.is_empty() {
                        paths.push_back(path.clone());
                    }
                }
                if !computations.runs.is_empty() {
                    computations.fill(grower, plans[0].with_all(&path))?;
                    return Ok(computations);
                }
            }
        }
        Ok(computations)
    }

    /// Where the model with all optional tensors crashes, looks for one that lacks only one, and puts it first.
    fn fill(&mut self, grower: &mut Grower, full: Plan) -> Result<()> {
        if self.runs.iter().any(|run| run.sample.plan.offers == full.offers) {
            return Ok(());
        }
        let known = self.runs.len();
        for stem in full.offers.keys() {
            self.attempt(grower, full.with(&Change::Withhold(stem.clone(), EVERY_BLOCK)))?;
            if self.runs.len() > known {
                self.runs.rotate_right(1);
                break;
            }
        }
        Ok(())
    }

    /// Tries every change of a key, leaves out and adds each optional tensor, and wanders on from there.
    pub fn explore(&mut self, grower: &mut Grower, steps: usize) -> Result<()> {
        let Some(first) = self.runs.first().map(|run| run.sample.clone()) else { return Ok(()) };
        for change in grower.key_changes(&first).into_iter().chain([Change::Unconfine]) {
            self.change(grower, &first, change)?;
        }
        self.wander(grower, steps)?;
        self.strip(grower, &first, false)?;
        self.strip(grower, &first, true)?;
        let mut flipped = HashSet::new();
        self.flip_tensors(grower, &mut flipped)?;
        for change in self.crashes.iter().map(|crash| crash.change.clone()).collect::<BTreeSet<_>>() {
            let mut retries = 0;
            for _ in 0..MAX_RETRIES * 5 {
                let parent = self.runs[grower.random.usize(..self.runs.len())].sample.clone();
                if retries < MAX_RETRIES && is_shallow(&parent) {
                    retries += usize::from(self.change(grower, &parent, change.clone())?);
                }
            }
        }
        // Another key may cure a crash, and so refute what would have been taken for a requirement.
        for _ in 0..steps.min(self.crashes.len()) {
            let crash = self.crashes[grower.random.usize(..self.crashes.len())].sample.clone();
            if let Some(change) = guided_change(grower, &crash) {
                self.attempt(grower, crash.plan.with(&change))?;
            }
        }
        self.flip_tensors(grower, &mut flipped)
    }

    /// Changes one key at a time, going on from each model that computes.
    pub fn wander(&mut self, grower: &mut Grower, steps: usize) -> Result<()> {
        let Some(mut here) = self.runs.first().map(|run| run.sample.clone()) else { return Ok(()) };
        for _ in 0..steps {
            let Some(change) = guided_change(grower, &here) else { break };
            let known = self.runs.len();
            self.change(grower, &here, change)?;
            if let Some(run) = self.runs.get(known)
                && is_shallow(&run.sample)
            {
                here = run.sample.clone();
            }
        }
        Ok(())
    }

    /// Leaves out one optional tensor after another, for as long as the model computes.
    ///
    /// A tensor that cannot be left out alone may go once another has, as the experts do after their router.
    pub fn strip(&mut self, grower: &mut Grower, start: &Rc<Sample>, backwards: bool) -> Result<Rc<Sample>> {
        let mut here = start.clone();
        loop {
            let before = here.clone();
            let open = before.requests.iter().filter(|request| request.present && request.optional && !request.skipped);
            let mut seen = HashSet::new();
            let mut stems: Vec<&String> = open.map(|request| &request.stem).filter(|stem| seen.insert(*stem)).collect();
            if backwards {
                stems.reverse();
            }
            for stem in stems {
                let known = self.runs.len();
                self.change(grower, &here, Change::Withhold(stem.clone(), EVERY_BLOCK))?;
                let plan = here.plan.with(&Change::Withhold(stem.clone(), EVERY_BLOCK));
                let earlier = || self.runs.iter().find(|run| run.sample.plan == plan);
                here = self.runs.get(known).or_else(earlier).map_or(here, |run| run.sample.clone());
            }
            if here.plan == before.plan {
                return Ok(here);
            }
        }
    }

    /// Adds or leaves out each optional tensor, once for each kind of block that it is seen in.
    fn flip_tensors(&mut self, grower: &mut Grower, flipped: &mut HashSet<(String, bool, Vec<String>)>) -> Result<()> {
        let mut next = 0;
        while let Some(parent) = self.runs.get(next).map(|run| run.sample.clone()) {
            next += 1;
            if !is_shallow(&parent) {
                continue;
            }
            let kinds = kinds_of_blocks(&parent);
            for request in parent.requests.iter().rev() {
                let is_free = request.optional && !request.skipped && !request.dims.contains(&0);
                if !is_free || is_scale(&request.stem) || !grower.optional.contains(&request.stem) {
                    continue;
                }
                let repeats = request.stem.contains(".N.");
                let mut kind = Vec::new();
                if repeats {
                    kind = kinds.get(&request.block).cloned().unwrap_or_default();
                }
                // Later blocks may borrow a weight from the first, as in T5. That makes the first a kind of its own.
                if request.block == 0 && request.present && request.stem.contains("_rel_b") {
                    kind.push(String::new());
                }
                let stem = request.stem.clone();
                if !flipped.insert((stem.clone(), request.present, kind)) {
                    continue;
                }
                let change = match (request.present, repeats) {
                    (true, true) => Change::Withhold(stem, block_bit(request.block)),
                    (true, false) => Change::Withhold(stem, EVERY_BLOCK),
                    (false, _) => Change::Offer(stem, EVERY_BLOCK),
                };
                self.change(grower, &parent, change)?;
            }
        }
        Ok(())
    }

    /// Tries one change to a model that computes. Returns whether that made a new model that loads.
    fn change(&mut self, grower: &mut Grower, parent: &Rc<Sample>, change: Change) -> Result<bool> {
        let known = self.runs.len();
        let Some((sample, said)) = self.attempt(grower, parent.plan.with(&change))? else {
            return Ok(self.runs.len() > known);
        };
        self.crashes.push(Crash { sample, parent: parent.clone(), change, said });
        Ok(true)
    }

    /// Returns the model, and the build's complaint, if it is new and loads and crashes.
    fn attempt(&mut self, grower: &mut Grower, plan: Plan) -> Result<Option<(Rc<Sample>, String)>> {
        let sample = grower.grow(plan)?;
        let Some(model) = sample.model(&grower.guide, MAX_WEIGHTS) else { return Ok(None) };
        if !self.tried.insert(model.to_bytes()?) {
            return Ok(None);
        }
        let answer = grower.probe.ask("run", &model, "")?;
        if answer.outcome != Outcome::Ok {
            self.first_complaint.get_or_insert_with(|| answer.said.clone());
            return Ok(Some((sample, answer.said)));
        }
        let mut uses: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for (name, operation) in answer.each("use").filter_map(|line| line.split_once('\t')) {
            uses.entry(name.to_owned()).or_default().insert(operation.to_owned());
        }
        self.runs.push(Run { sample, uses });
        Ok(None)
    }
}

/// For each block, the tensors that tell what kind of block it is: the required ones, and the router of experts.
fn kinds_of_blocks(sample: &Sample) -> BTreeMap<i64, Vec<String>> {
    let mut kinds: BTreeMap<i64, Vec<String>> = BTreeMap::new();
    for request in sample.requests.iter().filter(|request| request.stem.contains(".N.")) {
        if !request.optional || (request.present && request.stem.ends_with("ffn_gate_inp.weight")) {
            kinds.entry(request.block).or_default().push(request.stem.clone());
        }
    }
    kinds
}

/// A random change to a key that the guide names, since the others seldom matter.
fn guided_change(grower: &mut Grower, sample: &Sample) -> Option<Change> {
    let is_guided = |key: &str| grower.knobs.iter().any(|knob| knob.guided && knob.name == key);
    let mut changes = grower.key_changes(sample);
    changes.retain(|change| matches!(change, Change::Pick(key, _) if is_guided(key)));
    grower.random.choice(changes)
}
