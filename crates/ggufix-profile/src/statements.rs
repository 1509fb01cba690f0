//! Reads the statements of one section of a profile.

use std::collections::HashMap;
use std::sync::Arc;

use ggufix_format::{TensorType, ValueType};

use crate::architecture::{Condition, DraftRule, KeyRule, Requirement, TensorRule};
use crate::formula::{Formula, Node, Terms};
use crate::{Architecture, Difference, KeyForm, Profile, Stage, Support, SyntaxError};

type KernelTypes = Arc<HashMap<TensorType, bool>>;

impl Architecture {
    pub(crate) fn parse(name: &str, statements: &[&str], profile: &Profile) -> Result<Self, SyntaxError> {
        let terms = &profile.terms;
        let mut architecture = Self {
            name: name.to_owned(),
            support: Support::Runs,
            blocks: Formula::number(0),
            keys: Vec::new(),
            tensors: Vec::new(),
            requirements: Vec::new(),
            doubts: Vec::new(),
            exceptions: Vec::new(),
            draft: None,
            checks_skipped_shapes: true,
            differences: Difference::all_of(name, profile)?,
        };
        // Most tensors have one of a few `as` clauses, and share its table.
        let mut known_types: HashMap<&str, KernelTypes> = HashMap::new();
        for &line in statements {
            let mut parts = line.split("; ");
            let head = parts.next().unwrap_or_default();
            let (kind, subject) = head.split_once(' ').unwrap_or((head, ""));
            let mut clauses = Clauses { rest: parts.collect(), terms };
            match (kind, subject) {
                ("support", "draft") => architecture.support = Support::Draft,
                ("support", "loads") => architecture.support = Support::Loads,
                ("support", "unmeasured") => architecture.support = Support::Unmeasured,
                ("support", "refused") => architecture.support = Support::Refused,
                ("ignores", "skipped shapes") => architecture.checks_skipped_shapes = false,
                ("blocks", _) => architecture.blocks = terms.parse(subject)?,
                ("doubt", _) => architecture.doubts.push(parse_condition(subject, terms)?),
                ("except", _) => architecture.exceptions.push(parse_condition(subject, terms)?),
                ("draft", _) => architecture.draft = Some(parse_draft(subject, &mut clauses)?),
                ("key", _) => architecture.keys.push(parse_key(subject, &mut clauses)?),
                ("require", _) => architecture.requirements.push(parse_requirement(subject, &mut clauses)?),
                ("tensor", _) => {
                    let words = clauses.take("as").unwrap_or("F32");
                    let types = known_types.entry(words).or_insert_with(|| kernel_types(words, profile));
                    architecture.tensors.extend(parse_tensor(subject, types.clone(), &mut clauses)?);
                }
                _ => return Err(SyntaxError::new("an unknown statement", line)),
            }
            if !clauses.rest.is_empty() {
                return Err(SyntaxError::new("an unknown clause", line));
            }
        }
        Ok(architecture)
    }
}

/// The parts of a statement after its subject. Each is known by its first words.
struct Clauses<'a> {
    /// Those that have not been taken yet.
    rest: Vec<&'a str>,
    terms: &'a Terms,
}

impl<'a> Clauses<'a> {
    /// Removes the clause that begins with `words`, and returns what follows them.
    fn take(&mut self, words: &str) -> Option<&'a str> {
        for (index, &clause) in self.rest.iter().enumerate() {
            let Some(after) = clause.strip_prefix(words) else { continue };
            if after.is_empty() || after.starts_with(' ') {
                self.rest.remove(index);
                return Some(after.trim_start());
            }
        }
        None
    }

    fn formula(&mut self, words: &str) -> Result<Option<Formula>, SyntaxError> {
        self.take(words).map(|text| self.terms.parse(text)).transpose()
    }

    /// The `if` clause. A statement without one always applies.
    fn condition(&mut self) -> Result<Formula, SyntaxError> {
        Ok(self.formula("if")?.unwrap_or_else(|| Formula::number(1)))
    }

    /// `word` alone always holds, and `word if F` holds where F does. Without the clause, it never holds.
    fn flag(&mut self, word: &str) -> Result<Formula, SyntaxError> {
        match self.take(word) {
            Some("") => Ok(Formula::number(1)),
            Some(text) => self.terms.parse(text.trim_start_matches("if ")),
            None => Ok(Formula::number(0)),
        }
    }

    fn shape(&mut self, word: &str) -> Result<Option<Vec<Formula>>, SyntaxError> {
        let Some(text) = self.take(word) else { return Ok(None) };
        text.split(" x ").map(|dim| self.terms.parse(dim)).collect::<Result<_, _>>().map(Some)
    }
}

fn parse_condition(text: &str, terms: &Terms) -> Result<Condition, SyntaxError> {
    Ok(Condition { text: text.to_owned(), formula: terms.parse(text)? })
}

fn parse_requirement(subject: &str, clauses: &mut Clauses) -> Result<Requirement, SyntaxError> {
    Ok(Requirement {
        condition: parse_condition(subject, clauses.terms)?,
        stage: if clauses.take("to compute").is_some() { Stage::Compute } else { Stage::Load },
        says: clauses.take("says").unwrap_or_default().to_owned(),
    })
}

fn parse_draft(subject: &str, clauses: &mut Clauses) -> Result<DraftRule, SyntaxError> {
    Ok(DraftRule {
        applies: clauses.terms.parse(subject)?,
        first_block: clauses.formula("from")?.ok_or_else(|| SyntaxError::new("no `from` clause", subject))?,
        may_lack: clauses.take("without").unwrap_or_default().split_whitespace().map(String::from).collect(),
    })
}

fn parse_key(name: &str, clauses: &mut Clauses) -> Result<KeyRule, SyntaxError> {
    let parse_type = |word: &str| ValueType::from_name(word).ok_or_else(|| SyntaxError::new("an unknown type", word));
    let scalar = clauses.take("as").map(parse_type).transpose()?;
    let items = clauses.take("array of").unwrap_or_default().split_whitespace();
    Ok(KeyRule {
        name: name.to_owned(),
        form: KeyForm { scalar, items: items.map(parse_type).collect::<Result<_, _>>()? },
        ignores_scalars: clauses.take("ignores scalars").is_some(),
        ignores_arrays: clauses.take("ignores arrays").is_some(),
        length: clauses.formula("length")?,
        read: clauses.condition()?,
        required: clauses.flag("required")?,
    })
}

/// The rule of the tensor, and then those of its scales.
fn parse_tensor(stem: &str, types: KernelTypes, clauses: &mut Clauses) -> Result<Vec<TensorRule>, SyntaxError> {
    let weight = TensorRule {
        stem: stem.to_owned(),
        shape: clauses.shape("shape")?.ok_or_else(|| SyntaxError::new("no `shape` clause", stem))?,
        reshaped: clauses.take("reshaped").is_some(),
        asked: clauses.condition()?,
        optional: clauses.flag("optional")?,
        needed: clauses.flag("needed")?,
        skipped: clauses.flag("skipped")?,
        unused: clauses.flag("unused")?,
        types,
    };
    let Some(shape) = clauses.shape("scales")? else { return Ok(vec![weight]) };
    let scale = scale_rule(&weight, "scale", &shape);
    let input_scale = scale_rule(&weight, "input_scale", &shape);
    Ok(vec![weight, scale, input_scale])
}

/// An optional factor that may go with a loaded weight, as in NVFP4 models.
fn scale_rule(weight: &TensorRule, ending: &str, shape: &[Formula]) -> TensorRule {
    let never = Formula::number(0);
    let weight_is_present = Node::Has(weight.stem.clone()).into();
    TensorRule {
        stem: format!("{}{ending}", weight.stem.trim_end_matches("weight")),
        shape: shape.to_vec(),
        reshaped: false,
        asked: Node::Choice(weight.skipped.clone(), never.clone(), weight_is_present).into(),
        optional: Formula::number(1),
        needed: never.clone(),
        skipped: never.clone(),
        unused: never,
        types: Arc::new([(TensorType::F32, true)].into()),
    }
}

/// Reads an `as` clause. A type is taken only if every word that speaks of it says so.
fn kernel_types(words: &str, profile: &Profile) -> KernelTypes {
    let mut types = HashMap::new();
    let mut record = |ty: TensorType, is_taken: bool| *types.entry(ty).or_insert(true) &= is_taken;
    for word in words.split(' ') {
        let is_taken = !word.starts_with('!');
        let name = word.trim_start_matches('!');
        match TensorType::from_name(name) {
            // The measurement tries Q8_0 in place of all quantized types.
            Some(TensorType::Q8_0) => {
                for ty in profile.types("matrix").filter(|ty| ty.is_quantized()) {
                    record(ty, is_taken);
                }
            }
            Some(ty) => record(ty, is_taken),
            // The name of a list, such as `matrix`, rules out every type that is not in it.
            None => {
                let listed: Vec<TensorType> = profile.types(name).collect();
                for ty in profile.types("types") {
                    record(ty, listed.contains(&ty));
                }
            }
        }
    }
    Arc::new(types)
}
