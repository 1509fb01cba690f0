//! Turns a plan into a model by giving the loader whatever it asks for.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use ggufix_format::{Header, Key, TensorInfo, TensorType, Value, ValueType};
use ggufix_profile::Facts;

use super::forms::{Form, expected_length};
use super::guide::{Choice, Guide, array};
use super::probe::{Answer, Outcome, Probe};
use super::sample::{Change, EVERY_BLOCK, Plan, Request, Sample, block_bit, name_in_block, split_name};

/// The prefixes of keys that are judged by rules of their own, and not by a profile.
const KEYS_OF_OTHER_RULES: [&str; 4] = ["general.a", "split.", "tokenizer.", "prism.hadamard."];
const OUR_TOKENIZER_KEYS: [&str; 3] = ["tokenizer.ggml.model", "tokenizer.ggml.token_type_count", TOKENS];
pub const TOKENS: &str = "tokenizer.ggml.tokens";
/// The refusal given to a model whose tensors no file could have. Nothing is learned from such a model.
pub const NO_SUCH_FILE: &str = "no such file";
/// How often one model is corrected and traced again, as the loader complains of its arrays or peeks at tensors.
const MAX_CORRECTIONS: usize = 70;

/// A key that the loader was seen to read, or a tensor whose shape it was seen to peek at.
pub struct Knob {
    pub name: String,
    /// `None` for a tensor.
    pub form: Option<Form>,
    pub choices: Vec<Choice>,
    /// Whether the guide names it.
    pub guided: bool,
}

/// All that is known so far of one architecture in one build.
pub struct Grower<'a> {
    pub architecture: &'a str,
    pub probe: &'a mut Probe,
    pub guide: Guide,
    /// In the order in which the loader first read them.
    pub knobs: Vec<Knob>,
    /// Tensors that were ever optional, and those that the loader peeks at.
    pub optional: BTreeSet<String>,
    pub peeked: BTreeSet<String>,
    /// Every model tried, whether it loaded or not.
    pub samples: Vec<Rc<Sample>>,
    pub random: fastrand::Rng,
}

impl<'a> Grower<'a> {
    pub fn new(architecture: &'a str, guide: Guide, probe: &'a mut Probe, seed: u64) -> Self {
        Self {
            architecture,
            probe,
            guide,
            knobs: Vec::new(),
            optional: BTreeSet::new(),
            peeked: BTreeSet::new(),
            samples: Vec::new(),
            random: fastrand::Rng::with_seed(seed),
        }
    }

    pub fn full_name(&self, key: &str) -> String {
        if key.starts_with('.') { format!("{}{key}", self.architecture) } else { key.to_owned() }
    }

    fn short_name<'k>(&self, key: &'k str) -> &'k str {
        match key.strip_prefix(self.architecture) {
            Some(ending) if ending.starts_with('.') => ending,
            _ => key,
        }
    }

    /// For [`Table::conditions`](super::table::Table::conditions): only the tensors that the loader peeks at.
    pub fn rank_if_peeked(&self, stem: &str) -> Option<usize> {
        if self.peeked.contains(stem) { Some(0) } else { None }
    }

    /// Every choice of every knob that `sample` does not have already.
    pub fn key_changes(&self, sample: &Sample) -> Vec<Change> {
        let mut changes = Vec::new();
        for knob in self.knobs.iter().filter(|knob| knob.form.is_none() || sample.read.contains(&knob.name)) {
            let others = (0..knob.choices.len()).filter(|&pick| pick != sample.plan.pick(&knob.name));
            changes.extend(others.map(|pick| Change::Pick(knob.name.clone(), pick)));
        }
        changes
    }

    /// The loss of each key that `sample` has and that the guide names.
    pub fn key_losses(&self, sample: &Sample) -> Vec<Change> {
        let mut losses = Vec::new();
        for knob in &self.knobs {
            let is_present = sample.header.get(&self.full_name(&knob.name)).is_some();
            if knob.guided && is_present && !self.guide.never_drops(&knob.name) {
                losses.push(Change::Drop(knob.name.clone()));
            }
        }
        losses
    }

    /// Every key with every value that it could have in `sample`.
    pub fn possible_keys(&self, sample: &Sample) -> Vec<Key> {
        let mut keys = Vec::new();
        for knob in &self.knobs {
            let values = (0..knob.choices.len()).filter_map(|pick| knob.value(pick, &sample.facts));
            keys.extend(values.map(|value| Key::new(self.full_name(&knob.name), value)));
        }
        keys
    }

    /// The model of this plan, with a value for each key that proves to be required.
    pub fn grow(&mut self, mut plan: Plan) -> Result<Rc<Sample>> {
        loop {
            let Some(sample) = self.trace(&plan)? else { continue };
            let sample = Rc::new(sample);
            self.samples.push(sample.clone());
            match self.supply_missed_key(&sample) {
                Some(change) => plan = plan.with(&change),
                None => return Ok(sample),
            }
        }
    }

    /// The change that gives `sample` the key for whose absence it was refused.
    fn supply_missed_key(&self, sample: &Sample) -> Option<Change> {
        let knob = self.knobs.iter().find(|knob| self.was_missed(knob, sample))?;
        let pick = (0..knob.choices.len()).find(|&pick| knob.value(pick, &sample.facts).is_some())?;
        if pick == sample.plan.pick(&knob.name) {
            return None;
        }
        Some(Change::Pick(knob.name.clone(), pick))
    }

    /// Whether `sample` was refused because it lacks this key.
    pub fn was_missed(&self, knob: &Knob, sample: &Sample) -> bool {
        let Some(said) = &sample.refusal else { return false };
        let key = self.full_name(&knob.name);
        let named =
            said.ends_with(&format!("not found in model: {key}")) || said.contains(&format!("'{}'", &knob.name[1..]));
        named && sample.header.get(&key).is_none()
    }

    /// `None` if the loader read a key for the first time, which may change what the plan means.
    fn trace(&mut self, plan: &Plan) -> Result<Option<Sample>> {
        let (mut header, mut facts) = self.keys(plan);
        let blocks = header.get(&self.full_name(".block_count")).and_then(Value::as_u64).unwrap_or(0);
        let offers = offer_words(&self.follow_guide(plan, &facts), blocks);
        let mut rounds = 0;
        let (answer, requests) = loop {
            let answer = self.probe.ask("trace", &header, &offers)?;
            if self.discover(&answer, &header)? {
                return Ok(None);
            }
            let requests: Vec<Request> = answer.each("tensor").filter_map(Request::parse).collect();
            rounds += 1;
            let was_corrected = rounds < MAX_CORRECTIONS
                && (fit_length(&mut header, &answer.said)
                    || self.show_peeked(plan, &facts, &answer, &requests, &mut header));
            if !was_corrected {
                break (answer, requests);
            }
        };
        for key in &header.keys {
            facts.set_key(self.short_name(&key.name.to_string_lossy()), key.value.clone());
        }
        for request in &requests {
            if request.present {
                let dims: Vec<u64> = request.dims.iter().map(|&dim| dim as u64).collect();
                facts.add_tensor(&request.name(), &dims, TensorType::F32);
            }
            if request.optional && !self.optional.contains(&request.stem) {
                self.optional.insert(request.stem.clone());
            }
        }
        let refusal = match answer.outcome {
            Outcome::Ok if could_be_a_file(&header, &requests) => None,
            Outcome::Ok => Some(NO_SUCH_FILE.into()),
            _ => Some(answer.said.clone()),
        };
        let read = answer.each("key").map(|key| self.short_name(key).to_owned()).collect();
        Ok(Some(Sample { plan: plan.clone(), header, facts, read, requests, refusal }))
    }

    /// The plan with the guide's `offer` lines applied, and its `confine` lines if the plan follows those.
    fn follow_guide(&self, plan: &Plan, facts: &Facts) -> Plan {
        let mut plan = plan.clone();
        for (stem, condition) in &self.guide.offered {
            if condition.holds(facts, 0) == Some(true) {
                plan.offers.entry((*stem).to_owned()).or_insert(EVERY_BLOCK);
            }
        }
        if !plan.confined {
            return plan;
        }
        for (stem, condition) in &self.guide.confined {
            let outside = (0..64).filter(|&block| condition.holds(facts, block) == Some(false));
            plan = plan.with(&Change::Withhold((*stem).to_owned(), outside.map(block_bit).sum()));
        }
        plan
    }

    fn keys(&self, plan: &Plan) -> (Header, Facts) {
        let mut header = Header::default();
        let mut facts = Facts::default();
        // The values of later keys are worked out as if the dropped keys were there.
        let mut with_dropped = Facts::default();
        header.keys.push(Key::new("general.architecture", self.architecture));
        let guided =
            self.guide.choices.iter().filter_map(|(name, _)| self.knobs.iter().find(|knob| knob.name == *name));
        for knob in guided.chain(self.knobs.iter().filter(|knob| !knob.guided)) {
            // Sliding blocks must keep the heads of the others, or the model would be outside its section.
            let basis = if knob.name.ends_with("_swa") { &facts } else { &with_dropped };
            let Some(value) = knob.value(plan.pick(&knob.name), basis) else { continue };
            with_dropped.set_key(&knob.name, value.clone());
            if !plan.dropped.contains(&knob.name) {
                facts.set_key(&knob.name, value.clone());
                header.keys.push(Key::new(self.full_name(&knob.name), value));
            }
        }
        (header, facts)
    }

    /// Adds a knob for each key and peeked tensor that the loader is seen to want for the first time.
    fn discover(&mut self, answer: &Answer, header: &Header) -> Result<bool> {
        let known = self.knobs.len();
        for key in answer.each("key") {
            let has_own_rule = KEYS_OF_OTHER_RULES.iter().any(|start| key.starts_with(start));
            let name = self.short_name(key);
            if (has_own_rule && !OUR_TOKENIZER_KEYS.contains(&key)) || self.knobs.iter().any(|knob| knob.name == name) {
                continue;
            }
            let form = match self.guide.item_types.iter().find(|(other, _)| *other == name) {
                Some(&(_, ty)) => Form { items: vec![ty], ..Form::default() },
                None => Form::measure(self.probe, header, key)?,
            };
            self.add_knob(name, Some(form))?;
        }
        for (stem, _) in answer.each("peek").map(split_name) {
            if !self.peeked.insert(stem.clone()) {
                continue;
            }
            if !self.guide.never_drops(&stem) {
                self.optional.insert(stem.clone());
            }
            self.add_knob(&stem, None)?;
        }
        Ok(self.knobs.len() > known)
    }

    fn add_knob(&mut self, name: &str, form: Option<Form>) -> Result<()> {
        let guided = self.guide.choices.iter().find(|(key, _)| *key == name).map(|(_, choices)| choices.clone());
        let fallback = match form.as_ref().map(|form| form.scalar) {
            None | Some(Some(ValueType::String)) => "-",
            Some(Some(ValueType::F32)) => "- | 1",
            Some(Some(ValueType::Bool)) => "- | 1 | 0",
            Some(Some(_)) => "- | 2 | 1 | 4 | 7 | 32",
            Some(None) => "- | [1; blocks]",
        };
        let mut choices = guided.clone().unwrap_or(self.guide.parse_choices(fallback)?);
        let can_be_absent = choices.iter().any(|choice| matches!(choice, Choice::Absent));
        if form.is_some() && !can_be_absent && !self.guide.never_drops(name) {
            choices.push(Choice::Absent);
        }
        self.knobs.push(Knob { name: name.to_owned(), form, choices, guided: guided.is_some() });
        Ok(())
    }

    /// Made-up tensors do not answer a peek, so those must really be in the file. Returns whether any changed.
    fn show_peeked(
        &self,
        plan: &Plan,
        facts: &Facts,
        answer: &Answer,
        requests: &[Request],
        header: &mut Header,
    ) -> bool {
        let mut changed = false;
        for name in answer.each("peek").collect::<BTreeSet<_>>() {
            let (stem, block) = split_name(name);
            let request =
                requests.iter().find(|request| request.present && request.block == block && request.stem == stem);
            let asked = request.map(|request| request.dims.clone());
            let sizes = |dims: Vec<i64>| dims.into_iter().map(|dim| dim.max(1) as u64).collect::<Vec<_>>();
            if let Some(tensor) = header.tensors.iter_mut().find(|tensor| tensor.name == name) {
                if let Some(dims) = asked.map(sizes) {
                    changed |= dims != tensor.dims;
                    tensor.dims = dims;
                }
                continue;
            }
            let offered = plan.offers.get(&stem).is_some_and(|blocks| blocks & block_bit(block) != 0);
            if offered || asked.is_some() || self.guide.never_drops(&stem) {
                let knob = self.knobs.iter().find(|knob| knob.name == stem);
                let picked = knob.and_then(|knob| knob.choices.get(plan.pick(&stem))?.numbers(facts, block));
                let dims = sizes(picked.or(asked).unwrap_or(vec![32, 32]));
                header.tensors.push(TensorInfo::new(name, dims, TensorType::F32, 0));
                changed = true;
            }
        }
        changed
    }
}

impl Knob {
    fn value(&self, pick: usize, facts: &Facts) -> Option<Value> {
        let form = self.form.as_ref()?;
        self.choices.get(pick)?.value(facts, form.scalar, form.items.first().copied())
    }
}

/// A size that overflowed, or a peeked tensor that the loader never takes, shows that no real file is like this model.
fn could_be_a_file(header: &Header, requests: &[Request]) -> bool {
    let has_real_sizes = requests.iter().flat_map(|request| &request.dims).all(|dim| (0..1 << 30).contains(dim));
    let is_taken = |tensor: &TensorInfo| requests.iter().any(|it| it.present && tensor.name == *it.name());
    has_real_sizes && header.tensors.iter().all(is_taken)
}

/// The optional tensors of a plan, as the probe wants them named.
fn offer_words(plan: &Plan, blocks: u64) -> String {
    let mut words = Vec::new();
    for (stem, &mask) in plan.offers.iter().filter(|(_, mask)| **mask != 0) {
        if mask == EVERY_BLOCK || !stem.contains(".N.") {
            words.push(stem.clone());
        } else {
            // Some loaders walk more blocks than `block_count`.
            let offered = (0..(blocks as i64).max(12)).filter(|&block| mask & block_bit(block) != 0);
            words.extend(offered.map(|block| name_in_block(stem, block)));
        }
    }
    words.join("\t")
}

/// Cuts or stretches the array that the loader complains of. Returns whether there was one.
fn fit_length(header: &mut Header, said: &str) -> bool {
    let Some(length) = expected_length(said) else { return false };
    let Some(key) = header.keys.iter_mut().find(|key| said.split(' ').any(|word| key.name == word)) else {
        return false;
    };
    let Some(items) = key.value.as_array() else { return false };
    let numbers: Vec<i64> = items.iter().map(|item| item.as_f64().map_or(1, |n| n as i64)).collect();
    let Some(resized) = array(items.item_type(), numbers.into_iter().cycle().take(length as usize)) else {
        return false;
    };
    key.value = resized;
    true
}
