//! The statements of one section of a profile.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use ggufix_format::{Key, TensorType, Value, ValueType};

use crate::facts::tensor_stem;
use crate::formula::{Formula, Node, Terms};
use crate::{Facts, Profile, Stage, SyntaxError};

/// What one build asks of the models of one architecture.
#[derive(Debug)]
pub struct Architecture {
    name: String,
    pub(crate) support: Support,
    /// The number of blocks that the loader walks.
    pub(crate) blocks: Formula,
    pub(crate) keys: Vec<KeyRule>,
    pub(crate) tensors: Vec<TensorRule>,
    pub(crate) requirements: Vec<Requirement>,
    /// Conditions under which a file that shows no fault may yet fail.
    pub(crate) doubts: Vec<(String, Formula)>,
    /// Conditions under which nothing in the section applies.
    pub(crate) exceptions: Vec<(String, Formula)>,
    pub(crate) checks_skipped_shapes: bool,
}

/// How far a build, and the measurement, got with an architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Support {
    /// Models load and compute.
    Runs,
    /// Models load, and compute only beside another model.
    Draft,
    /// Models load, and none was seen to compute.
    Loads,
    /// No model was seen to load.
    Unmeasured,
    /// The build knows the name and refuses every model.
    Refused,
}

/// The values that the loader takes for a key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyForm {
    /// The type of a single value, if it takes one.
    pub scalar: Option<ValueType>,
    /// The types of the items of an array, if it takes one.
    pub items: Vec<ValueType>,
}

#[derive(Debug)]
pub(crate) struct KeyRule {
    pub name: String,
    pub form: KeyForm,
    pub ignores_scalars: bool,
    pub ignores_arrays: bool,
    pub length: Option<Formula>,
    pub read: Formula,
    pub required: Formula,
}

#[derive(Clone, Debug)]
pub(crate) struct TensorRule {
    pub stem: String,
    pub shape: Vec<Formula>,
    /// Only the number of elements has to agree.
    pub reshaped: bool,
    pub asked: Formula,
    pub optional: Formula,
    /// Optional for the loader, but not for the computation.
    pub needed: Formula,
    /// Counted by the loader, and then left in the file.
    pub skipped: Formula,
    /// Loaded, and never computed with.
    pub unused: Formula,
    /// Whether the kernels take a type; a type that was not tried is not listed.
    pub types: Arc<HashMap<TensorType, bool>>,
}

#[derive(Debug)]
pub(crate) struct Requirement {
    pub text: String,
    pub condition: Formula,
    pub stage: Stage,
    pub says: String,
}

/// The parts of a statement after its subject, each known by its first words.
struct Clauses<'a> {
    rest: Vec<&'a str>,
    terms: &'a Terms,
}

impl<'a> Clauses<'a> {
    fn take(&mut self, words: &str) -> Option<&'a str> {
        let after =
            |clause: &'a str| clause.strip_prefix(words).filter(|rest| rest.is_empty() || rest.starts_with(' '));
        let at = self.rest.iter().position(|clause| after(clause).is_some())?;
        after(self.rest.remove(at)).map(str::trim_start)
    }

    fn formula(&mut self, words: &str) -> Result<Option<Formula>, SyntaxError> {
        self.take(words).map(|text| self.terms.parse(text)).transpose()
    }

    /// `word` is always so, `word if CONDITION` sometimes, and no such clause never.
    fn flag(&mut self, word: &str) -> Result<Formula, SyntaxError> {
        match self.take(word) {
            Some("") => Ok(Formula::number(1)),
            Some(text) => self.terms.parse(text.trim_start_matches("if ")),
            None => Ok(Formula::number(0)),
        }
    }

    fn shape(&mut self, word: &str) -> Result<Option<Vec<Formula>>, SyntaxError> {
        self.take(word).map(|text| text.split(" x ").map(|dim| self.terms.parse(dim)).collect()).transpose()
    }
}

impl Architecture {
    pub(crate) fn parse(name: &str, statements: &[&str], profile: &Profile) -> Result<Self, SyntaxError> {
        let terms = &profile.terms;
        let mut this = Self {
            name: name.to_owned(),
            support: Support::Runs,
            blocks: Formula::number(0),
            keys: Vec::new(),
            tensors: Vec::new(),
            requirements: Vec::new(),
            doubts: Vec::new(),
            exceptions: Vec::new(),
            checks_skipped_shapes: true,
        };
        let mut kernels = HashMap::new();
        for &line in statements {
            let mut parts = line.split("; ");
            let head = parts.next().unwrap_or_default();
            let (kind, subject) = head.split_once(' ').unwrap_or((head, ""));
            let mut clauses = Clauses { rest: parts.collect(), terms };
            match (kind, subject) {
                ("support", "draft") => this.support = Support::Draft,
                ("support", "loads") => this.support = Support::Loads,
                ("support", "unmeasured") => this.support = Support::Unmeasured,
                ("support", "refused") => this.support = Support::Refused,
                ("ignores", "skipped shapes") => this.checks_skipped_shapes = false,
                ("blocks", _) => this.blocks = terms.parse(subject)?,
                ("doubt", _) => this.doubts.push((subject.to_owned(), terms.parse(subject)?)),
                ("except", _) => this.exceptions.push((subject.to_owned(), terms.parse(subject)?)),
                ("key", _) => this.keys.push(KeyRule::parse(subject, &mut clauses)?),
                ("require", _) => this.requirements.push(Requirement {
                    text: subject.to_owned(),
                    condition: terms.parse(subject)?,
                    stage: if clauses.take("to compute").is_some() { Stage::Compute } else { Stage::Load },
                    says: clauses.take("says").unwrap_or_default().to_owned(),
                }),
                ("tensor", _) => {
                    let words = clauses.take("as").unwrap_or("F32");
                    let types = kernels.entry(words).or_insert_with(|| Arc::new(kernel_types(words, profile)));
                    let rule = TensorRule::parse(subject, types.clone(), &mut clauses)?;
                    let scales = clauses.shape("scales")?.map(|shape| rule.scales(&shape));
                    this.tensors.push(rule);
                    this.tensors.extend(scales.into_iter().flatten());
                }
                _ => return Err(SyntaxError::new("an unknown statement", line)),
            }
            if !clauses.rest.is_empty() {
                return Err(SyntaxError::new("an unknown clause", line));
            }
        }
        Ok(this)
    }

    /// The value of `general.architecture`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How far the build gets with this architecture.
    pub fn support(&self) -> Support {
        self.support
    }

    /// The values that the loader takes for this key, if it ever reads it.
    pub fn key_form(&self, key: &str) -> Option<&KeyForm> {
        self.key_rule(key).map(|rule| &rule.form)
    }

    /// Whether the loader ever asks for a tensor of this name, in any block.
    pub fn knows_tensor(&self, name: &str) -> bool {
        self.tensor_rule(name).is_some()
    }

    pub(crate) fn tensor_rule(&self, name: &str) -> Option<&TensorRule> {
        let stem = tensor_stem(name);
        self.tensors.iter().find(|rule| rule.stem == stem)
    }

    /// What the loader would see of these keys. [`Facts::add_tensor`] adds the tensors.
    pub fn facts(&self, keys: &[Key]) -> Facts {
        let mut facts = Facts::default();
        for key in keys {
            let Some(name) = key.name.as_str() else { continue };
            let counts =
                || name.starts_with("tokenizer.") || self.exceptions.iter().any(|(text, _)| text.contains(name));
            if self.key_rule(name).map_or_else(counts, |rule| !rule.ignores(&key.value)) {
                facts.keys.entry(self.short_name(name).to_owned()).or_insert_with(|| key.value.clone());
            }
        }
        facts
    }

    fn key_rule(&self, key: &str) -> Option<&KeyRule> {
        self.keys.iter().find(|rule| rule.name == self.short_name(key) && !key.starts_with('.'))
    }

    /// `llama.block_count` is `.block_count` in a profile.
    pub(crate) fn short_name<'a>(&self, key: &'a str) -> &'a str {
        key.strip_prefix(&self.name).filter(|ending| ending.starts_with('.')).unwrap_or(key)
    }

    /// The full names of the keys that these formulas may depend on, each once.
    pub(crate) fn keys_in<'f>(&self, formulas: impl IntoIterator<Item = &'f Formula>) -> Vec<String> {
        let keys: BTreeSet<&str> = formulas.into_iter().flat_map(Formula::keys).collect();
        keys.into_iter()
            .filter(|key| !key.starts_with('.') || self.keys.iter().any(|rule| rule.name == *key))
            .map(|key| self.full_name(key))
            .collect()
    }

    pub(crate) fn full_name(&self, key: &str) -> String {
        if key.starts_with('.') { format!("{}{key}", self.name) } else { key.to_owned() }
    }
}

/// Each word is a list of the preamble, which rules out every other type, or a type, or a type after `!`.
/// `Q8_0` was tried in place of all quantized types.
fn kernel_types(words: &str, profile: &Profile) -> HashMap<TensorType, bool> {
    let mut types = HashMap::new();
    for word in words.split(' ') {
        let (taken, name) = word.strip_prefix('!').map_or((true, word), |name| (false, name));
        let tried: Vec<(TensorType, bool)> = match TensorType::from_name(name) {
            Some(TensorType::Q8_0) => {
                profile.types("matrix").filter(|ty| ty.is_quantized()).map(|ty| (ty, taken)).collect()
            }
            Some(ty) => vec![(ty, taken)],
            None => {
                let listed: Vec<TensorType> = profile.types(name).collect();
                profile.types("types").map(|ty| (ty, listed.contains(&ty))).collect()
            }
        };
        tried.into_iter().for_each(|(ty, taken)| *types.entry(ty).or_insert(true) &= taken);
    }
    types
}

impl KeyRule {
    fn parse(name: &str, clauses: &mut Clauses) -> Result<Self, SyntaxError> {
        let ty = |word: &str| ValueType::from_name(word).ok_or_else(|| SyntaxError::new("an unknown type", word));
        let scalar = clauses.take("as").map(ty).transpose()?;
        let items =
            clauses.take("array of").unwrap_or_default().split_whitespace().map(ty).collect::<Result<_, _>>()?;
        Ok(Self {
            name: name.to_owned(),
            form: KeyForm { scalar, items },
            ignores_scalars: clauses.take("ignores scalars").is_some(),
            ignores_arrays: clauses.take("ignores arrays").is_some(),
            length: clauses.formula("length")?,
            read: clauses.formula("if")?.unwrap_or_else(|| Formula::number(1)),
            required: clauses.flag("required")?,
        })
    }

    fn ignores(&self, value: &Value) -> bool {
        if value.as_array().is_some() { self.ignores_arrays } else { self.ignores_scalars }
    }
}

impl TensorRule {
    fn parse(stem: &str, types: Arc<HashMap<TensorType, bool>>, clauses: &mut Clauses) -> Result<Self, SyntaxError> {
        Ok(Self {
            stem: stem.to_owned(),
            shape: clauses.shape("shape")?.ok_or_else(|| SyntaxError::new("no shape", stem))?,
            reshaped: clauses.take("reshaped").is_some(),
            asked: clauses.formula("if")?.unwrap_or_else(|| Formula::number(1)),
            optional: clauses.flag("optional")?,
            needed: clauses.flag("needed")?,
            skipped: clauses.flag("skipped")?,
            unused: clauses.flag("unused")?,
            types,
        })
    }

    /// The two optional factors that may go with a loaded weight, as in NVFP4 models.
    fn scales(&self, shape: &[Formula]) -> [Self; 2] {
        let never = Formula::number(0);
        let present = Node::Has(self.stem.clone()).into();
        let asked: Formula = Node::Choice(self.skipped.clone(), never.clone(), present).into();
        ["scale", "input_scale"].map(|ending| Self {
            stem: format!("{}{ending}", self.stem.trim_end_matches("weight")),
            shape: shape.to_vec(),
            reshaped: false,
            asked: asked.clone(),
            optional: Formula::number(1),
            needed: never.clone(),
            skipped: never.clone(),
            unused: never.clone(),
            types: Arc::new([(TensorType::F32, true)].into()),
        })
    }
}
