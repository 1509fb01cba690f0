//! What one engine accepts, as `cargo xtask engine` measured it.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use crate::{Conversation, Feature, Kind};

/// Jinja2, then the builds of llama.cpp and the releases of llama-cpp-python, the newest first.
const SHIPPED: &[&str] = &[
    include_str!("../data/jinja2.txt"),
    include_str!("../data/llama.cpp.txt"),
    include_str!("../data/llama.cpp@9222.txt"),
    include_str!("../data/llama-cpp-python.txt"),
    include_str!("../data/llama-cpp-python@0.3.23.txt"),
    include_str!("../data/llama-cpp-python@0.3.14.txt"),
];

/// The description of a template engine.
///
/// Each line is `words: words`. `runtimes`, `features` and `functions` list names, and `start-needs` the conversations
/// that llama-server renders as it starts. Every other line lists the kinds of value that the engine accepts in one
/// place, or says `all`:
///
/// | Line | Lists the kinds that |
/// |---|---|
/// | `filter join`, `method split`, `test odd` | it can be applied to. Without a line, the engine lacks it |
/// | `filter-count join 2` | it can be applied to with two arguments, where those differ |
/// | `filter-argument join 1`, `filter-argument join d` | this argument may have. `*` is every other keyword |
/// | `attribute items` | have this attribute |
/// | `operator + string` | may stand right of the operator, with a string on its left |
/// | `operand for` | can be looped over. `.`, `[:]` and `-` are the other uses of a single value |
///
/// After `runtimes`, a description may say `like: NAME`, and then only how it differs from that one. `without` lists
/// tags and functions that it lacks, and `variables` those that are `none` unless the request has them.
#[derive(Clone, Debug, Default)]
pub struct Engine {
    runtimes: Vec<&'static str>,
    start_needs: Vec<&'static str>,
    features: Vec<bool>,
    functions: Vec<&'static str>,
    without: Vec<&'static str>,
    variables: Option<&'static str>,
    accepted: BTreeMap<[&'static str; 3], Kinds>,
}

/// A way to apply a built-in function to a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// `value | name`
    Filter,
    /// `value.name()`
    Method,
    /// `value is name`
    Test,
}

impl Form {
    /// The first words of its three kinds of line: for the function, for a count of arguments, and for one argument.
    pub fn line_names(self) -> [&'static str; 3] {
        match self {
            Self::Filter => ["filter", "filter-count", "filter-argument"],
            Self::Method => ["method", "method-count", "method-argument"],
            Self::Test => ["test", "test-count", "test-argument"],
        }
    }

    /// Such as "filter `join`".
    pub(crate) fn describe(self, name: &str) -> String {
        match self {
            Self::Filter => format!("filter `{name}`"),
            Self::Method => format!("method {name}()"),
            Self::Test => format!("test `{name}`"),
        }
    }
}

/// A set of kinds, one bit for each.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kinds(u16);

impl Kinds {
    fn parse(words: &str) -> Self {
        let mut bits = 0;
        for word in words.split_whitespace() {
            for kind in Kind::ALL {
                if word == "all" || word == kind.name() {
                    bits |= 1 << kind as u16;
                }
            }
        }
        Self(bits)
    }

    pub(crate) fn contains(self, kind: Kind) -> bool {
        self.0 & (1 << kind as u16) != 0
    }
}

impl Engine {
    /// Jinja2 as transformers sets it up, for which templates are written.
    pub fn reference() -> &'static Self {
        Self::shipped(0)
    }

    /// The engine of the newest llama.cpp.
    pub fn newest() -> &'static Self {
        Self::shipped(1)
    }

    /// The engines that stand for a runtime, which is spelled as `--for` takes it.
    ///
    /// A measured build has one. A runtime whose own build was not measured has those of the builds before and after
    /// it, and only what they agree on is known.
    pub fn of_runtime(runtime: &str) -> Vec<&'static Self> {
        let mut engines = Vec::new();
        for (index, text) in SHIPPED.iter().enumerate() {
            let names = text.lines().find_map(|line| line.strip_prefix("runtimes:")).unwrap_or_default();
            if names.split_whitespace().any(|name| name == runtime) {
                engines.push(Self::shipped(index));
            }
        }
        engines
    }

    /// Every shipped engine.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        (0..SHIPPED.len()).map(Self::shipped)
    }

    fn shipped(index: usize) -> &'static Self {
        static ENGINES: [OnceLock<Engine>; SHIPPED.len()] = [const { OnceLock::new() }; SHIPPED.len()];
        ENGINES[index].get_or_init(|| Self::parse(SHIPPED[index]))
    }

    fn parse(text: &'static str) -> Self {
        let mut engine = Self { features: vec![false; Feature::ALL.len()], ..Self::default() };
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let Some((subject, words)) = line.rsplit_once(':') else { continue };
            match subject {
                "runtimes" => engine.runtimes.extend(words.split_whitespace()),
                "like" => {
                    if let Some(&other) = Self::of_runtime(words.trim()).first() {
                        engine = Self { runtimes: engine.runtimes, ..other.clone() };
                    }
                }
                "without" => engine.without.extend(words.split_whitespace()),
                "variables" => engine.variables = Some(words),
                "start-needs" => engine.start_needs.extend(words.split_whitespace()),
                "functions" => engine.functions.extend(words.split_whitespace()),
                "features" => {
                    for word in words.split_whitespace() {
                        if let Some(feature) = Feature::ALL.iter().find(|feature| feature.name() == word) {
                            engine.features[*feature as usize] = true;
                        }
                    }
                }
                _ => {
                    let mut parts = subject.split(' ');
                    let key = std::array::from_fn(|_| parts.next().unwrap_or_default());
                    engine.accepted.insert(key, Kinds::parse(words));
                }
            }
        }
        engine
    }

    /// The runtime in which the engine was measured.
    pub fn name(&self) -> &'static str {
        self.runtimes.first().copied().unwrap_or_default()
    }

    /// Whether the engine has `feature`.
    pub fn has(&self, feature: Feature) -> bool {
        self.features[feature as usize]
    }

    /// Whether llama-server refuses to start with a template that cannot render `conversation`.
    pub fn needs_to_start(&self, conversation: Conversation) -> bool {
        conversation == Conversation::Plain || self.start_needs.contains(&format!("{conversation:?}").as_str())
    }

    pub(crate) fn has_function(&self, name: &str) -> bool {
        self.functions.contains(&name) && !self.lacks(name)
    }

    /// Whether it lacks a tag or a function that the engine which it is like has.
    pub(crate) fn lacks(&self, name: &str) -> bool {
        self.without.contains(&name)
    }

    /// The variables that Jinja2 gets as `none` unless the request has them. The default is that of transformers.
    pub(crate) fn variables(&self) -> impl Iterator<Item = &'static str> {
        self.variables.unwrap_or("tools documents").split_whitespace()
    }

    /// Whether the engine has this filter, method or test for any kind of value.
    pub(crate) fn has_builtin(&self, form: Form, name: &str) -> bool {
        self.line([form.line_names()[0], name, ""]).is_some()
    }

    /// The kinds on the line that begins with these words.
    pub(crate) fn line(&self, words: [&str; 3]) -> Option<Kinds> {
        let accepted: &BTreeMap<[&str; 3], Kinds> = &self.accepted;
        accepted.get(&words).copied()
    }

    /// Whether there is such a line, and it lists `kind`.
    pub(crate) fn accepts(&self, words: [&str; 3], kind: Kind) -> bool {
        self.line(words).is_some_and(|kinds| kinds.contains(kind))
    }
}
