//! A profile file: its lists, and its sections, which are read only when asked for.

use std::collections::HashMap;
use std::sync::OnceLock;

use ggufix_format::TensorType;

use crate::formula::Terms;
use crate::{Architecture, SyntaxError};

macro_rules! shipped {
    ($($runtime:literal),* $(,)?) => {
        &[$(($runtime, include_str!(concat!("../data/", $runtime, ".txt")))),*]
    };
}

/// Each measured build as `--for` spells it, with its file in `data/`. The newest comes first.
const SHIPPED: &[(&str, &str)] = shipped!["llama.cpp", "llama.cpp@9222"];

/// A way in which a build reads a file differently from the newest.
///
/// The history has those that a small file shows. A profile lists the others under `quirks`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    /// It takes token types that are stored as `u32`.
    TakesUnsignedTokenTypes,
    /// It reads the bits of integer scores as if they were floats.
    MisreadsIntegerScores,
    /// It never reads the `prism.hadamard` keys, and so computes with rotated weights as if they were plain.
    IgnoresHadamardKeys,
    /// It takes a key without a name.
    TakesNamelessKeys,
    /// It takes the first of two keys with one name.
    TakesRepeatedKeys,
    /// It takes tensors with gaps between them, and in any order.
    TakesAnyOffsets,
    /// It computes with Q4_0_4_4, Q4_0_4_8 and Q4_0_8_8.
    ReadsInterleavedQ4,
    /// It reads a tensor for each expert, as early Mixtral files have them.
    ReadsUnstackedExperts,
}

impl Quirk {
    /// Its name in the data.
    pub fn word(self) -> &'static str {
        match self {
            Self::TakesUnsignedTokenTypes => "takes-unsigned-token-types",
            Self::MisreadsIntegerScores => "misreads-integer-scores",
            Self::IgnoresHadamardKeys => "ignores-hadamard-keys",
            Self::TakesNamelessKeys => "takes-nameless-keys",
            Self::TakesRepeatedKeys => "takes-repeated-keys",
            Self::TakesAnyOffsets => "takes-any-offsets",
            Self::ReadsInterleavedQ4 => "reads-interleaved-q4",
            Self::ReadsUnstackedExperts => "reads-unstacked-experts",
        }
    }
}

/// What one build of llama.cpp accepts.
#[derive(Debug)]
pub struct Profile<'a> {
    /// The words of each list in the preamble, such as `pre-tokenizers`.
    lists: HashMap<&'a str, Vec<&'a str>>,
    pub(crate) terms: Terms,
    sections: HashMap<&'a str, Section<'a>>,
}

#[derive(Debug)]
struct Section<'a> {
    like: Option<&'a str>,
    body: &'a str,
    parsed: OnceLock<Result<Architecture, SyntaxError>>,
}

impl Profile<'static> {
    /// The profile that plain `llama.cpp` means.
    pub fn newest() -> &'static Self {
        Self::shipped(0)
    }

    /// Every shipped profile, the newest first. Each is read when the iterator reaches it.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        (0..SHIPPED.len()).map(Self::shipped)
    }

    /// The runtime of every shipped profile as `--for` spells it, the newest first.
    pub fn names() -> impl Iterator<Item = &'static str> {
        SHIPPED.iter().map(|(name, _)| *name)
    }

    /// The shipped profile of a runtime as `--for` spells it, such as `llama.cpp@9222`.
    pub fn named(runtime: &str) -> Option<&'static Self> {
        Self::names().position(|name| name == runtime).map(Self::shipped)
    }

    #[allow(clippy::expect_used, reason = "a test reads every shipped profile")]
    fn shipped(index: usize) -> &'static Self {
        static PROFILES: [OnceLock<Profile>; SHIPPED.len()] = [const { OnceLock::new() }; SHIPPED.len()];
        PROFILES[index].get_or_init(|| Profile::parse(SHIPPED[index].1).expect("a shipped profile is well formed"))
    }
}

impl<'a> Profile<'a> {
    /// Reads the preamble of a profile, and finds its sections.
    pub fn parse(text: &'a str) -> Result<Self, SyntaxError> {
        let mut profile = Self { lists: HashMap::new(), terms: Terms::default(), sections: HashMap::new() };
        let mut parts = text.split("\n[");
        for line in statements(parts.next().unwrap_or_default()) {
            if let Some(definition) = line.strip_prefix("let ") {
                profile.terms.define(definition)?;
            } else {
                let (name, words) = line.split_once(':').ok_or_else(|| SyntaxError::new("no colon", line))?;
                profile.lists.entry(name).or_default().extend(words.split_whitespace());
            }
        }
        if profile.list("format") != ["1"] {
            return Err(SyntaxError::new("a format other than 1", "format"));
        }
        for part in parts {
            let (title, body) = part.split_once(']').ok_or_else(|| SyntaxError::new("a title without `]`", part))?;
            let (name, like) = match title.split_once(" like ") {
                Some((name, like)) => (name, Some(like)),
                None => (title, None),
            };
            if profile.sections.contains_key(name) {
                return Err(SyntaxError::new("a repeated section", title));
            }
            if like.is_some_and(|like| !profile.sections.contains_key(like)) {
                return Err(SyntaxError::new("an unknown section after `like`", title));
            }
            profile.sections.insert(name, Section { like, body, parsed: OnceLock::new() });
        }
        Ok(profile)
    }

    /// The runtime as `--for` spells it.
    pub fn runtime(&self) -> &'a str {
        self.list("runtime").first().unwrap_or(&"")
    }

    /// The values of `general.architecture` that the build knows.
    pub fn architectures(&self) -> &[&'a str] {
        self.list("architectures")
    }

    /// The values of `tokenizer.ggml.model` that the build knows.
    pub fn tokenizer_models(&self) -> &[&'a str] {
        self.list("tokenizer-models")
    }

    /// The values of `tokenizer.ggml.pre` that the build accepts with a BPE tokenizer.
    pub fn pre_tokenizers(&self) -> &[&'a str] {
        self.list("pre-tokenizers")
    }

    /// Whether the build has this quirk.
    pub fn has_quirk(&self, quirk: Quirk) -> bool {
        self.list("quirks").contains(&quirk.word())
    }

    /// The texts of tokens at which the newest build ends generation by their text alone, and this build does not.
    pub fn unknown_stops(&self) -> &[&'a str] {
        self.list("unknown-stops")
    }

    /// Whether the build reads files with tensors of this type.
    pub fn knows_type(&self, ty: TensorType) -> bool {
        ty.is_current() && self.types("types").any(|known| known == ty)
    }

    /// What the build asks of this architecture, if it knows it.
    pub fn architecture(&self, name: &str) -> Option<&Architecture> {
        self.try_architecture(name)?.ok()
    }

    /// Like [`Self::architecture`], but it returns the error of a section that cannot be read.
    pub fn try_architecture(&self, name: &str) -> Option<Result<&Architecture, &SyntaxError>> {
        // A section such as `common` only exists for others to inherit from.
        if !self.architectures().contains(&name) {
            return None;
        }
        let section = self.sections.get(name)?;
        Some(section.parsed.get_or_init(|| Architecture::parse(name, &self.statements(name), self)).as_ref())
    }

    /// The statements of a section, with those that it inherits. A statement replaces one with the same subject.
    pub fn statements(&self, name: &str) -> Vec<&'a str> {
        let mut ancestors = Vec::new();
        let mut next = self.sections.get(name);
        while let Some(section) = next {
            ancestors.push(section);
            next = section.like.and_then(|like| self.sections.get(like));
        }
        // Each subject keeps the place where it first stood. A removed statement leaves its place empty.
        let mut places: Vec<Option<&str>> = Vec::new();
        let mut place_of_subject = HashMap::new();
        for line in ancestors.iter().rev().flat_map(|section| statements(section.body)) {
            let (subject, statement) = match line.strip_prefix("no ") {
                Some(subject) => (subject, None),
                None => (line.split(';').next().unwrap_or(line), Some(line)),
            };
            match place_of_subject.get(subject) {
                Some(&place) => places[place] = statement,
                None => {
                    place_of_subject.insert(subject, places.len());
                    places.push(statement);
                }
            }
        }
        places.into_iter().flatten().collect()
    }

    pub(crate) fn types(&self, list: &str) -> impl Iterator<Item = TensorType> {
        self.list(list).iter().filter_map(|name| TensorType::from_name(name))
    }

    /// The words of one list of the preamble; none if the profile lacks it.
    pub fn list(&self, name: &str) -> &[&'a str] {
        self.lists.get(name).map_or(&[], Vec::as_slice)
    }
}

fn statements(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}
