//! Finds models that load, as different from one another as the loader allows.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::Result;
use ggufix_format::ValueType;

use super::grow::Grower;
use super::sample::{Change, EVERY_BLOCK, Plan, Sample, is_scale};

/// Deeper models are tried, and not varied further: their traces are long.
const MAX_BLOCKS_OF_A_PARENT: i64 = 12;
/// A tensor that fewer models have than this is rare, and gets a visit.
const MIN_EXAMPLES: usize = 40;
const MAX_VISITS: usize = 4;
const STEPS_PER_VISIT: usize = 70;

/// A model that loads, or else the one that got furthest.
pub fn first_model(grower: &mut Grower) -> Result<Rc<Sample>> {
    let progress = |sample: &Sample| (sample.loads(), sample.read.len() + sample.requests.len());
    let mut best = grower.grow(Plan::default())?;
    while !best.loads() {
        let parent = best.clone();
        let offers =
            grower.optional.iter().filter(|stem| !is_scale(stem)).map(|stem| Change::Offer(stem.clone(), EVERY_BLOCK));
        for change in offers.chain(grower.key_changes(&parent)).collect::<Vec<_>>() {
            let child = grower.grow(parent.plan.with(&change))?;
            if !best.loads() && progress(&child) > progress(&best) && is_shallow(&child) {
                best = child;
            }
        }
        if Rc::ptr_eq(&parent, &best) {
            break;
        }
    }
    Ok(best)
}

/// Whether the model has few enough blocks to be varied further.
pub fn is_shallow(sample: &Sample) -> bool {
    sample.requests.iter().all(|request| request.block < MAX_BLOCKS_OF_A_PARENT)
}

/// A random walk among the models that load.
pub struct Walk {
    parents: Vec<Rc<Sample>>,
    record: BTreeMap<Change, Record>,
}

/// How often a change was tried, and how often it gave a small model that loads.
#[derive(Clone, Copy, Default)]
struct Record {
    tried: u32,
    useful: u32,
}

impl Walk {
    /// Starts with every single change to `first`.
    pub fn start(grower: &mut Grower, first: Rc<Sample>) -> Result<Self> {
        let mut walk = Self { parents: vec![first.clone()], record: BTreeMap::new() };
        for change in grower.key_changes(&first) {
            walk.step(grower, first.plan.with(&change), &[change], 16)?;
        }
        for change in grower.key_losses(&first) {
            grower.grow(first.plan.with(&change))?;
        }
        Ok(walk)
    }

    pub fn go(&mut self, grower: &mut Grower, steps: usize) -> Result<()> {
        for _ in 0..steps {
            let parent = self.choose_parent(grower);
            let changes = self.choose_changes(grower);
            let mut plan = parent.plan.with_all(&changes);
            if grower.random.u8(..4) > 0 {
                plan.offers = random_offers(grower);
            }
            self.step(grower, plan, &changes, 1)?;
            // A default shows only where the key is absent and those beside it are not.
            if grower.random.u8(..8) == 0 {
                let whole = &self.parents[grower.random.usize(..self.parents.len())];
                let losses = grower.key_losses(whole);
                if let Some(loss) = grower.random.choice(losses) {
                    grower.grow(whole.plan.with(&loss))?;
                }
            }
        }
        Ok(())
    }

    fn choose_parent(&self, grower: &mut Grower) -> Rc<Sample> {
        let index = if grower.random.bool() { 0 } else { grower.random.usize(..self.parents.len()) };
        // Going on from a refused model shows which other keys lift a requirement.
        let any = &grower.samples[grower.random.usize(..grower.samples.len())];
        if !any.loads() && is_shallow(any) && grower.random.bool() {
            return any.clone();
        }
        self.parents[index].clone()
    }

    /// A change is the more likely, the more often it was useful before. Floats seldom matter, so they seldom change.
    fn choose_changes(&self, grower: &mut Grower) -> Vec<Change> {
        let mut changes = Vec::new();
        for knob in &grower.knobs {
            let is_float = knob.form.as_ref().is_some_and(|form| form.scalar == Some(ValueType::F32));
            let percent = if is_float && !knob.guided { 10 } else { 45 };
            let change = Change::Pick(knob.name.clone(), grower.random.usize(..knob.choices.len()));
            let record = self.record.get(&change).copied().unwrap_or_default();
            if grower.random.u8(..100) < percent && grower.random.u32(..=record.tried) <= record.useful {
                changes.push(change);
            }
        }
        changes
    }

    /// Varies the models that have a rare tensor. Otherwise two of its sizes might be equal in all of them by chance.
    pub fn visit_rare_tensors(grower: &mut Grower) -> Result<()> {
        let mut visited = BTreeSet::new();
        while visited.len() < MAX_VISITS {
            let Some((stem, mut examples)) = rarest_tensor(grower, &visited) else { break };
            for _ in 0..STEPS_PER_VISIT {
                let mut plan = examples[grower.random.usize(..examples.len())].plan.clone();
                for knob in grower.knobs.iter().filter(|knob| knob.guided && knob.name != ".block_count") {
                    if grower.random.u8(..5) == 0 {
                        plan.picks.insert(knob.name.clone(), grower.random.usize(..knob.choices.len()));
                    }
                }
                let child = grower.grow(plan)?;
                if child.loads() && child.requests.iter().any(|request| request.stem == stem) {
                    examples.push(child);
                }
            }
            visited.insert(stem);
        }
        Ok(())
    }

    /// A change that is made alone has more `weight`, because nothing else can have caused the outcome.
    fn step(&mut self, grower: &mut Grower, plan: Plan, changes: &[Change], weight: u32) -> Result<()> {
        let child = grower.grow(plan.clone())?;
        let useful = child.loads() && is_shallow(&child);
        for change in changes {
            let kept = child.plan.with(change) == child.plan;
            let record = self.record.entry(change.clone()).or_default();
            record.tried += weight;
            if useful && kept {
                record.useful += weight;
            }
        }
        if useful {
            self.parents.push(child);
        }
        Ok(())
    }
}

/// The tensor that the fewest loading models are asked for, with those models, if they are too few.
fn rarest_tensor(grower: &Grower, except: &BTreeSet<String>) -> Option<(String, Vec<Rc<Sample>>)> {
    let mut examples: BTreeMap<&String, Vec<Rc<Sample>>> = BTreeMap::new();
    for sample in grower.samples.iter().filter(|sample| sample.loads()) {
        for stem in sample.requests.iter().map(|request| &request.stem).collect::<BTreeSet<_>>() {
            examples.entry(stem).or_default().push(sample.clone());
        }
    }
    examples.retain(|stem, samples| samples.len() < MIN_EXAMPLES && !is_scale(stem) && !except.contains(*stem));
    examples.into_iter().min_by_key(|(_, samples)| samples.len()).map(|(stem, samples)| (stem.clone(), samples))
}

fn random_offers(grower: &mut Grower) -> BTreeMap<String, u64> {
    let share = grower.random.f32() * 0.8 + 0.1;
    let uneven = grower.random.u8(..3) == 0;
    let mut offers = BTreeMap::new();
    for stem in &grower.optional {
        // Scales are many, and nothing depends on them.
        let chance = if is_scale(stem) { share / 8.0 } else { share };
        if grower.random.f32() < chance {
            let blocks = if uneven && grower.random.bool() { grower.random.u64(..) } else { EVERY_BLOCK };
            offers.insert(stem.clone(), blocks);
        }
    }
    offers
}
