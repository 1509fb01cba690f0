//! The statements about one projector type.

use ggufix_format::{TensorType, ValueType};

use super::axis::Axis;
use crate::formula::{Formula, Terms};
use crate::{KeyForm, Stage, SyntaxError};

#[derive(Debug, Default)]
pub(super) struct Section {
    pub is_measured: bool,
    /// The build loads no audio encoder from a file with this type.
    pub skips_audio: bool,
    pub width: Option<Formula>,
    pub keys: Vec<KeyRule>,
    pub stacks: Vec<Stack>,
    pub tensors: Vec<TensorRule>,
    pub requirements: Vec<Requirement>,
    /// Tensors that the build would use in a way that was not measured.
    pub doubtful_tensors: Vec<String>,
}

#[derive(Debug)]
pub(super) struct KeyRule {
    pub name: String,
    pub form: KeyForm,
    pub is_required: bool,
}

/// A row of numbered blocks, whose tensors are called `PREFIX.N.…`.
#[derive(Debug)]
pub(super) struct Stack {
    pub prefix: String,
    /// The stack ends before the first block in which this does not hold.
    pub continues: Formula,
    /// Holds in blocks that are loaded and never computed with.
    pub unused: Option<Formula>,
}

#[derive(Debug)]
pub(super) struct TensorRule {
    pub stem: String,
    /// Empty for a tensor that is never computed with.
    pub shape: Vec<Axis>,
    /// Only the number of elements has to agree.
    pub is_reshaped: bool,
    pub asked: Option<Formula>,
    /// The loader refuses a file without it.
    pub is_required: bool,
    /// Where this holds, the computation fails without it.
    pub needed: Option<Formula>,
    /// Each type that was tried, and whether the build took it.
    pub types: Vec<(TensorType, bool)>,
}

#[derive(Debug)]
pub(super) struct Requirement {
    pub text: String,
    pub condition: Formula,
    pub stage: Stage,
    pub says: String,
}

/// A statement, as in `tensor mm.0.bias; shape Hidden; required`.
struct Statement<'a> {
    subject: &'a str,
    clauses: Vec<&'a str>,
    terms: &'a Terms,
}

impl Stack {
    pub fn is_counted_by_a_key(&self) -> bool {
        !self.continues.keys().is_empty()
    }
}

impl Terms {
    /// Defines terms that may use each other, in whatever order they come.
    pub fn define_all(&mut self, mut definitions: Vec<&str>) -> Result<(), SyntaxError> {
        while let Some(&first) = definitions.first() {
            let before = definitions.len();
            definitions.retain(|definition| self.define(definition).is_err());
            if definitions.len() == before {
                return self.define(first);
            }
        }
        Ok(())
    }
}

impl Section {
    pub fn parse(lines: &[&str]) -> Result<Self, SyntaxError> {
        let definitions: Vec<String> = lines
            .iter()
            .filter_map(|line| line.strip_prefix("let "))
            .map(|rest| rest.replace("; is ", " = "))
            .collect();
        let mut terms = Terms::default();
        terms.define_all(definitions.iter().map(String::as_str).collect())?;

        let mut section = Self { is_measured: true, ..Self::default() };
        for line in lines {
            let mut parts = line.split("; ");
            let (kind, subject) = parts.next().and_then(|head| head.split_once(' ')).unwrap_or_default();
            let statement = Statement { subject, clauses: parts.collect(), terms: &terms };
            match (kind, subject) {
                ("let", _) => {}
                ("support", "unmeasured") => section.is_measured = false,
                ("skips", "audio") => section.skips_audio = true,
                ("gives", _) => section.width = Some(terms.parse(subject)?),
                ("key", _) => section.keys.push(statement.key()?),
                ("stack", _) => section.stacks.push(statement.stack()?),
                ("tensor", _) => section.tensors.push(statement.tensor()?),
                ("require", _) => section.requirements.push(statement.requirement()?),
                ("doubt", _) => section.doubtful_tensors.push(subject.to_owned()),
                _ => return Err(SyntaxError::new("an unknown statement", line)),
            }
        }
        Ok(section)
    }
}

impl<'a> Statement<'a> {
    /// The rest of the clause that begins with these words.
    fn clause(&self, words: &str) -> Option<&'a str> {
        self.clauses.iter().find_map(|clause| match clause.strip_prefix(words)? {
            "" => Some(""),
            rest => rest.strip_prefix(' '),
        })
    }

    fn formula(&self, words: &str) -> Result<Option<Formula>, SyntaxError> {
        self.clause(words).map(|text| self.terms.parse(text)).transpose()
    }

    fn key(&self) -> Result<KeyRule, SyntaxError> {
        let parse_type = |word| ValueType::from_name(word).ok_or_else(|| SyntaxError::new("an unknown type", word));
        let items = self.clause("array of").unwrap_or_default().split_whitespace().map(parse_type);
        let form =
            KeyForm { scalar: self.clause("as").map(parse_type).transpose()?, items: items.collect::<Result<_, _>>()? };
        Ok(KeyRule { name: self.subject.to_owned(), form, is_required: self.clause("required").is_some() })
    }

    fn stack(&self) -> Result<Stack, SyntaxError> {
        let continues = self.formula("while")?.ok_or_else(|| SyntaxError::new("no `while`", self.subject))?;
        Ok(Stack { prefix: self.subject.to_owned(), continues, unused: self.formula("unused if")? })
    }

    fn tensor(&self) -> Result<TensorRule, SyntaxError> {
        let axes = self.clause("shape").into_iter().flat_map(|shape| shape.split(" x "));
        let mut types = Vec::new();
        for word in self.clause("as").unwrap_or_default().split_whitespace() {
            let name = word.trim_start_matches('!');
            let ty = TensorType::from_name(name).ok_or_else(|| SyntaxError::new("an unknown type", word))?;
            types.push((ty, name == word));
        }
        let needed = match self.clause("needed") {
            Some("") => Some(Formula::number(1)),
            _ => self.formula("needed if")?,
        };
        Ok(TensorRule {
            stem: self.subject.to_owned(),
            shape: axes.map(|axis| Axis::parse(axis, self.terms)).collect::<Result<_, _>>()?,
            is_reshaped: self.clause("reshaped").is_some(),
            asked: self.formula("if")?,
            is_required: self.clause("required").is_some(),
            needed,
            types,
        })
    }

    fn requirement(&self) -> Result<Requirement, SyntaxError> {
        Ok(Requirement {
            text: self.subject.to_owned(),
            condition: self.terms.parse(self.subject)?,
            stage: if self.clause("to compute").is_some() { Stage::Compute } else { Stage::Load },
            says: self.clause("says").unwrap_or_default().to_owned(),
        })
    }
}
