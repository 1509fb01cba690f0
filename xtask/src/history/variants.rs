//! Small models of one architecture that differ from one another in one respect each.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::rc::Rc;

use anyhow::Result;
use ggufix_format::{Header, Key, Value};
use ggufix_profile::{Architecture, Facts};

use super::outcomes::Column;
use crate::profile::compute::{Computations, MAX_WEIGHTS};
use crate::profile::explore::{first_model, is_shallow};
use crate::profile::grow::Grower;
use crate::profile::probe::{Outcome, Probe};
use crate::profile::sample::{Change, EVERY_BLOCK, Sample, is_scale, split_name};

/// How many complaints of an old build are met, on the way to a model that it runs.
const MAX_ADAPTATIONS: usize = 24;

/// A model, and what the whole profile says of it.
pub struct Variant {
    pub model: Header,
    pub facts: Facts,
    /// The label of its one fault. Without one, the reference runs it.
    pub fault: Option<String>,
    /// The reference crashes on it, although the profile finds no fault.
    pub is_unsound: bool,
    /// The position of the variant that it was made from.
    pub parent: usize,
}

/// Makes variants, and keeps those of which the profile is sure.
pub struct Variants<'a> {
    pub all: Vec<Variant>,
    /// Keys that an old build needs and that the reference never reads. Every variant has them.
    pub retired_keys: Vec<Key>,
    pub grower: Grower<'a>,
    architecture: &'a Architecture,
    seen: HashSet<Vec<u8>>,
}

impl<'a> Variants<'a> {
    pub fn new(architecture: &'a Architecture, grower: Grower<'a>) -> Self {
        Self { all: Vec::new(), retired_keys: Vec::new(), grower, architecture, seen: HashSet::new() }
    }

    /// What the probe is asked to do with them. A draft cannot compute without its target.
    pub fn verb(&self) -> &'static str {
        if self.grower.guide.is_draft() { "load" } else { "judge" }
    }

    /// A model that the reference runs, with as few optional tensors as will do.
    pub fn plainest(&mut self) -> Result<Option<Rc<Sample>>> {
        let first = first_model(&mut self.grower)?;
        if !first.loads() {
            return Ok(None);
        }
        if self.grower.guide.is_draft() {
            return Ok(Some(first));
        }
        let mut computations = Computations::start(&mut self.grower, &first)?;
        match computations.runs.last().map(|run| run.sample.clone()) {
            Some(running) => computations.strip(&mut self.grower, &running, false).map(Some),
            None => Ok(None),
        }
    }

    /// Changes `start` until the old build runs it too, if a few changes will do.
    pub fn adapt(&mut self, start: &Rc<Sample>, old: &mut Probe) -> Result<Option<Rc<Sample>>> {
        let mut queue = VecDeque::from([start.clone()]);
        let mut complaints = HashSet::new();
        for _ in 0..MAX_ADAPTATIONS {
            let Some(here) = queue.pop_front() else { break };
            let Some(said) = self.complaint(&here, old)? else { return Ok(Some(here)) };
            complaints.insert(without_numbers(&said));
            if self.supply_retired_key(&said) {
                queue.push_front(here);
                continue;
            }
            // A change that leads to a new complaint has probably cured the old one, above all if that names it.
            let mut changes = self.changes(&here);
            changes.sort_by_key(|change| (!is_named(change, &said), matches!(change, Change::Pick(..))));
            for change in changes {
                let child = self.grower.grow(here.plan.with(&change))?;
                if !is_shallow(&child) || self.variant_of(&child, 0).is_none_or(|variant| variant.fault.is_some()) {
                    continue;
                }
                let Some(complaint) = self.complaint(&child, old)? else { return Ok(Some(child)) };
                if !complaints.insert(without_numbers(&complaint)) {
                    continue;
                }
                if is_named(&change, &said) {
                    queue.push_front(child);
                    break;
                }
                queue.push_back(child);
            }
        }
        Ok(None)
    }

    /// Takes the variants out of account that the reference crashes on too, although its profile finds no fault.
    pub fn drop_unsound(&mut self, columns: &[Column]) -> Result<()> {
        let verb = self.verb();
        let Some(newest) = columns.last() else { return Ok(()) };
        for (variant, complaint) in self.all.iter_mut().zip(&newest.complaints) {
            let is_suspect = variant.fault.is_none() && complaint.is_some();
            variant.is_unsound = is_suspect && self.grower.probe.ask(verb, &variant.model, "")?.outcome != Outcome::Ok;
        }
        Ok(())
    }

    /// What the old build says against the model, if it does not run it.
    pub fn complaint(&self, sample: &Sample, old: &mut Probe) -> Result<Option<String>> {
        let Some(model) = self.model_of(sample) else { return Ok(Some(String::new())) };
        let answer = old.ask(self.verb(), &model, "")?;
        Ok(if answer.outcome == Outcome::Ok { None } else { Some(answer.said) })
    }

    /// Adds a key that the reference never reads, or gives it the type that the complaint asks for.
    fn supply_retired_key(&mut self, said: &str) -> bool {
        if let Some(key) =
            self.retired_keys.iter_mut().find(|key| said.contains(&format!("key {} has wrong", key.name)))
        {
            key.value = if said.ends_with("f32") { Value::F32(1.0) } else { Value::from(true) };
            return true;
        }
        let Some((_, name)) = said.split_once("key not found in model: ") else { return false };
        if self.architecture.key_form(name).is_some() || self.retired_keys.iter().any(|key| key.name == name) {
            return false;
        }
        self.retired_keys.push(Key::new(name, 1u32));
        true
    }

    /// Adds `base`, which comes first, and every model that is one change away from it.
    ///
    /// A change such as that to experts brings in further keys and tensors. Those are varied in their turn.
    pub fn surround(&mut self, base: &Rc<Sample>) -> Result<()> {
        if self.add(base, 0).is_none() {
            return Ok(());
        }
        let mut tried: BTreeSet<Change> = self.changes(base).into_iter().collect();
        for change in tried.clone() {
            let child = self.grower.grow(base.plan.with(&change))?;
            if !self.is_worth_a_run(&change, base, &child) {
                continue;
            }
            let Some(position) = self.add(&child, 0) else { continue };
            if self.all[position].fault.is_some() || !is_shallow(&child) {
                continue;
            }
            let is_new_kind = stems(&child).difference(&stems(base)).count() > 2;
            for further in self.changes(&child) {
                if tried.insert(further.clone()) && (is_new_kind || !matches!(further, Change::Pick(..))) {
                    let grandchild = self.grower.grow(child.plan.with(&further))?;
                    if self.is_worth_a_run(&further, &child, &grandchild) {
                        self.add(&grandchild, position);
                    }
                }
            }
        }
        self.add_losses();
        self.add_announced_mtp_block();
        Ok(())
    }

    /// Running is what takes the time, so the variants that seldom show anything are left out.
    fn is_worth_a_run(&self, change: &Change, parent: &Sample, child: &Sample) -> bool {
        let changes_tensors = stems(parent) != stems(child);
        match change {
            // The scales of all matrices arrived together.
            Change::Offer(stem, _) if is_scale(stem) && stem.contains(".N.") => {
                stem.contains("ffn_down") || !(stem.ends_with(".scale") || stem.ends_with(".input_scale"))
            }
            Change::Pick(key, _) if !self.is_guided(key) => {
                changes_tensors || parent.header.get(&self.grower.full_name(key)).is_some()
            }
            _ => changes_tensors || is_shallow(child),
        }
    }

    fn is_guided(&self, key: &str) -> bool {
        self.grower.knobs.iter().any(|knob| knob.guided && knob.name == key)
    }

    /// The single changes of a key or of an optional tensor. A key that the guide does not name gets one value.
    fn changes(&self, sample: &Sample) -> Vec<Change> {
        let mut changes = self.grower.key_changes(sample);
        changes.retain(|change| matches!(change, Change::Pick(key, pick) if *pick <= 1 || self.is_guided(key)));
        let mut flips = BTreeSet::new();
        for request in sample.requests.iter().filter(|request| request.optional && !request.dims.contains(&0)) {
            let flip = if request.present { Change::Withhold } else { Change::Offer };
            flips.insert(flip(request.stem.clone(), EVERY_BLOCK));
        }
        changes.extend(flips);
        changes
    }

    /// Adds the first variant without each of its keys, and without each of its kinds of tensor.
    fn add_losses(&mut self) {
        let base = self.all[0].model.clone();
        let mut models = Vec::new();
        for key in base.keys.iter().filter(|key| key.name.starts_with(self.architecture.name().as_bytes())) {
            let mut model = base.clone();
            model.keys.retain(|other| other.name != key.name);
            models.push(model);
        }
        let stem_of = |tensor: &ggufix_format::TensorInfo| split_name(&tensor.name.to_string_lossy()).0;
        for stem in base.tensors.iter().map(stem_of).collect::<BTreeSet<_>>() {
            let mut model = base.clone();
            model.tensors.retain(|tensor| stem_of(tensor) != stem);
            models.push(model);
        }
        for model in models {
            let variant = self.judge(model, 0);
            self.keep(variant);
        }
    }

    /// Adds the first variant with one more block in its count, for multi-token prediction, and no tensors for that.
    fn add_announced_mtp_block(&mut self) {
        let (count, extra) = (self.grower.full_name(".block_count"), self.grower.full_name(".nextn_predict_layers"));
        let mut model = self.all[0].model.clone();
        let Some(blocks) = model.get(&count).and_then(Value::as_u64) else { return };
        model.keys.retain(|key| key.name != *count && key.name != *extra);
        model.keys.extend([Key::new(&*count, blocks as u32 + 1), Key::new(&*extra, 1u32)]);
        let variant = self.judge(model, 0).filter(|variant| variant.fault.is_none());
        self.keep(variant);
    }

    /// The position of the new variant; `None` if it is not new, or the profile is not sure of it.
    pub fn add(&mut self, sample: &Sample, parent: usize) -> Option<usize> {
        self.keep(self.variant_of(sample, parent))
    }

    fn keep(&mut self, variant: Option<Variant>) -> Option<usize> {
        let variant = variant?;
        if !self.seen.insert(variant.model.to_bytes().ok()?) {
            return None;
        }
        self.all.push(variant);
        Some(self.all.len() - 1)
    }

    fn model_of(&self, sample: &Sample) -> Option<Header> {
        let mut model = sample.model(&self.grower.guide, MAX_WEIGHTS)?;
        model.keys.extend(self.retired_keys.iter().cloned());
        Some(model)
    }

    fn variant_of(&self, sample: &Sample, parent: usize) -> Option<Variant> {
        self.judge(self.model_of(sample)?, parent)
    }

    fn judge(&self, model: Header, parent: usize) -> Option<Variant> {
        let mut facts = self.architecture.facts(&model.keys);
        for tensor in &model.tensors {
            facts.add_tensor(&tensor.name.to_string_lossy(), &tensor.dims, tensor.ty);
        }
        let judgement = self.architecture.judge(&facts);
        let labels: BTreeSet<Option<String>> =
            judgement.faults.iter().map(|fault| self.architecture.label_of(fault)).collect();
        if !judgement.doubts.is_empty() || labels.len() > 1 || labels.contains(&None) {
            return None;
        }
        Some(Variant { model, facts, fault: labels.into_iter().flatten().next(), is_unsound: false, parent })
    }
}

fn stems(sample: &Sample) -> BTreeSet<&str> {
    sample.requests.iter().filter(|request| request.present).map(|request| request.stem.as_str()).collect()
}

/// Whether a complaint names the key or tensor that the change is about.
fn is_named(change: &Change, said: &str) -> bool {
    match change {
        Change::Pick(key, _) => said.split(' ').any(|word| word.ends_with(key.as_str())),
        Change::Offer(stem, _) => said.split('\'').any(|word| split_name(word).0 == *stem),
        _ => false,
    }
}

/// A complaint with `N` for each number that stands alone, so that it is the same for models of other sizes.
pub fn without_numbers(said: &str) -> String {
    let general = |word: &str| match word.trim_end_matches([',', ';']) {
        digits if digits.parse::<i64>().is_ok() => word.replace(digits, "N"),
        _ => word.to_owned(),
    };
    said.split_whitespace().map(general).collect::<Vec<_>>().join(" ")
}
