//! The harness for rules: damage a sound model, and name the rule.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use ggufix::format::TensorType;
use ggufix::{Finding, FixOptions, Model, RepairKind, Report, Runtime, Severity, Source, WriteOptions};
use tempfile::TempDir;

use crate::gguf::Gguf;
use crate::snapshot::assert_finding_snapshot;

impl Gguf {
    /// A sound one-layer Llama model, 32 wide, with a BPE vocabulary of 263 tokens.
    pub fn sound() -> Self {
        Self::mended_sample(&ggufix::broken_sample().unwrap())
    }

    /// The same as another of [`Gguf::ARCHITECTURES`], with two blocks and with matrices of type `ty`.
    pub fn sound_as(architecture: &str, ty: TensorType) -> Self {
        Self::sound().rebuilt_as(architecture, ty)
    }
}

/// llama.cpp build 9222.
pub fn build_9222() -> Runtime {
    "llama.cpp@9222".parse().unwrap()
}

/// A model in a folder of its own, with the options to judge it by.
pub struct Case {
    pub folder: TempDir,
    pub path: PathBuf,
    pub options: FixOptions,
    is_pinned: Cell<bool>,
}

impl Case {
    pub fn of(model: &Gguf) -> Self {
        Self::of_bytes(&model.bytes())
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self::of_files(&[("model.gguf", bytes)])
    }

    /// The first file is the one that is opened.
    pub fn of_files(files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
        Self {
            path: folder.path().join(&files[0].0),
            folder,
            options: FixOptions::default(),
            is_pinned: Cell::new(false),
        }
    }

    pub fn runtimes(mut self, runtimes: &[Runtime]) -> Self {
        self.options.check.runtimes = runtimes.into();
        self
    }

    pub fn deep(mut self) -> Self {
        self.options.check.deep = true;
        self
    }

    /// Gives it a source made of `files`: their folder, or the first of them if that is a GGUF file.
    pub fn source(mut self, files: &[(&str, impl AsRef<[u8]>)]) -> Self {
        let folder = self.folder.path().join("source");
        std::fs::create_dir(&folder).unwrap();
        files.iter().for_each(|(name, bytes)| std::fs::write(folder.join(name), bytes).unwrap());
        let path = if files[0].0.ends_with(".gguf") { folder.join(files[0].0) } else { folder };
        self.options.check.source = Some(Source::open(path).unwrap());
        self
    }

    /// Makes the next finding that is asserted the snapshot of its rule. Each rule has exactly one such test.
    pub fn pinned(&self) -> &Self {
        self.is_pinned.set(true);
        self
    }

    /// Asserts the snapshot of `rule` at once, for a model in which other rules may find faults too.
    #[track_caller]
    pub fn pin(&self, rule: &str) {
        let findings = self.check().findings;
        let found = findings.iter().find(|finding| finding.rule == rule);
        assert_finding_snapshot(found.unwrap_or_else(|| panic!("no {rule} in {findings:#?}")), self.folder.path());
    }

    pub fn open(&self) -> Model {
        Model::open(&self.path).unwrap()
    }

    pub fn check(&self) -> Report {
        ggufix::check(&self.open(), &self.options.check).unwrap()
    }

    /// The rules that report an error or a warning.
    pub fn faults(&self) -> Vec<&'static str> {
        self.check()
            .findings
            .iter()
            .filter(|finding| finding.severity > Severity::Note)
            .map(|finding| finding.rule)
            .collect()
    }

    /// Asserts that `rule` finds something, that no other rule finds a fault, and that the finding mentions `text`.
    #[track_caller]
    pub fn finds(&self, rule: &str, text: &str) -> Finding {
        let findings = self.check().findings;
        assert!(
            findings.iter().all(|finding| finding.rule == rule || finding.severity == Severity::Note),
            "{findings:#?}"
        );
        let found = findings
            .iter()
            .find(|finding| finding.rule == rule)
            .unwrap_or_else(|| panic!("no {rule} in {findings:#?}"));
        let symptoms = found.symptoms.iter().map(|(_, symptom)| symptom);
        let mut said = [&found.message].into_iter().chain(&found.evidence).chain(symptoms).chain(&found.advice);
        assert!(said.any(|line| line.contains(text)), "{text:?} is not in {found:#?}");
        if self.is_pinned.take() {
            assert_finding_snapshot(found, self.folder.path());
        }
        found.clone()
    }

    /// What `fix` writes, unless it declines. A second `fix` must find nothing to repair in it.
    #[track_caller]
    pub fn fixed(&self, guess: bool) -> Option<Gguf> {
        let mut options = self.options.clone();
        options.guess = guess;
        let fix = ggufix::fix(&self.open(), &options).unwrap();
        let out = self.folder.path().join("fixed.gguf");
        fix.plan.as_ref().filter(|_| fix.succeeded())?.write(&out, &WriteOptions::default()).unwrap();
        let again = ggufix::fix(&Model::open(&out).unwrap(), &options).unwrap();
        assert!(again.repaired.is_empty(), "the second fix repairs {:#?}", again.repaired);

        let bytes = std::fs::read(&out).unwrap();
        std::fs::remove_file(out).unwrap();
        let model = Gguf::parse(&bytes);
        assert!(fix.repaired.is_empty() || model.bytes() == bytes, "the output is not laid out as ggml does it");
        Some(model)
    }

    /// Asserts that `rule` alone finds a fault that mentions `text`, and that its exact repair gives `expected`.
    #[track_caller]
    pub fn repairs(&self, rule: &str, text: &str, expected: &Gguf) {
        assert_eq!(self.finds(rule, text).repair.map(|repair| repair.kind), Some(RepairKind::Exact));
        assert_same(&self.fixed(false).expect("fix declined"), expected);
    }

    /// The same for a repair that is made only with `--guess`.
    #[track_caller]
    pub fn guesses(&self, rule: &str, text: &str, expected: &Gguf) {
        assert_eq!(self.finds(rule, text).repair.map(|repair| repair.kind), Some(RepairKind::Guess));
        assert!(self.fixed(false).is_none(), "fix guessed unasked");
        assert_same(&self.fixed(true).expect("fix declined"), expected);
    }

    /// The same for a fault that `fix` declines, even with `--guess`.
    #[track_caller]
    pub fn declines(&self, rule: &str, text: &str) {
        assert!(self.finds(rule, text).repair.is_none() && self.fixed(true).is_none(), "fix did not decline");
    }
}

/// Asserts the same keys in any order, and the same tensors in the same order.
#[track_caller]
pub fn assert_same(found: &Gguf, expected: &Gguf) {
    let sorted = |model: &Gguf| {
        let mut header = model.header.clone();
        header.keys.sort_by(|a, b| a.name.cmp(&b.name));
        header
    };
    let (a, b) = (sorted(found), sorted(expected));
    a.keys
        .iter()
        .zip(&b.keys)
        .for_each(|(a, b)| assert!(a == b, "{} is {}, expected {} = {}", a.name, a.value, b.name, b.value));
    assert_eq!(
        (a.version, a.byte_order, a.keys.len(), &a.tensors),
        (b.version, b.byte_order, b.keys.len(), &b.tensors)
    );
    let differing = found.data.iter().zip(&expected.data).position(|(a, b)| a != b);
    assert_eq!(differing.map(|at| &a.tensors[at].name), None, "this tensor's bytes differ");
}
