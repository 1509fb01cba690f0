//! Small models, and the harness for rules: damage a sound model, and name the rule.

use std::path::{Path, PathBuf};

use ggufix::format::{self, ByteOrder, Header, Key, TensorInfo, TensorType, Value};
use ggufix::{Finding, FixOptions, Model, RepairKind, Report, Runtime, Severity, Source, WriteOptions};
use tempfile::TempDir;

pub const TOKENS: &str = "tokenizer.ggml.tokens";
pub const TYPES: &str = "tokenizer.ggml.token_type";
pub const MERGES: &str = "tokenizer.ggml.merges";

/// A whole model in memory. Nothing about it is validated, so it can be broken in any way.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gguf {
    pub header: Header,
    /// The bytes of each of the header's tensors.
    pub data: Vec<Vec<u8>>,
}

impl Gguf {
    /// A sound one-layer Llama model, 32 wide, with a BPE vocabulary of 263 tokens.
    pub fn sound() -> Self {
        let mut model = Self::parse(&ggufix::broken_sample().unwrap()).without("output.weight");
        let tokens = model.items(TOKENS).len() as u64;
        for name in ["token_embd.weight", "output.weight"] {
            model = model.tensor(name, &[32, tokens], TensorType::Q8_0);
        }
        model
    }

    /// Reads a file whose header is whole.
    pub fn parse(bytes: &[u8]) -> Self {
        let parsed = format::read(&bytes.to_vec()).unwrap();
        assert_eq!(parsed.stop, None);
        let (start, mut header) = (parsed.data_start(), parsed.header);
        let data = header.tensors.iter_mut().map(|tensor| {
            let from = start + std::mem::take(&mut tensor.offset);
            bytes[from as usize..][..tensor.ty.size_of(&tensor.dims).unwrap() as usize].to_vec()
        });
        Self { data: data.collect(), header }
    }

    /// Sets a key in its place, or adds it.
    pub fn key(mut self, name: &str, value: impl Into<Value>) -> Self {
        match self.header.keys.iter_mut().find(|key| key.name == name) {
            Some(key) => key.value = value.into(),
            None => self.header.keys.push(Key::new(name, value)),
        }
        self
    }

    /// Sets a tensor of noise in its place, or adds it.
    pub fn tensor(self, name: &str, dims: &[u64], ty: TensorType) -> Self {
        self.tensor_of(name, dims, ty, noise(name, dims, ty))
    }

    /// Sets a tensor of these bytes in its place, or adds it.
    pub fn tensor_of(mut self, name: &str, dims: &[u64], ty: TensorType, data: Vec<u8>) -> Self {
        let Some(at) = self.position(name) else { return self.push(name, dims, ty, data) };
        (self.header.tensors[at], self.data[at]) = (TensorInfo::new(name, dims, ty, 0), data);
        self
    }

    /// Adds a tensor at the end, even if the name exists.
    pub fn push(mut self, name: &str, dims: &[u64], ty: TensorType, data: Vec<u8>) -> Self {
        self.header.tensors.push(TensorInfo::new(name, dims, ty, 0));
        self.data.push(data);
        self
    }

    /// Removes every key and tensor with this name.
    pub fn without(mut self, name: &str) -> Self {
        self.header.keys.retain(|key| key.name != name);
        while let Some(at) = self.position(name) {
            self.header.tensors.remove(at);
            self.data.remove(at);
        }
        self
    }

    pub fn position(&self, tensor: &str) -> Option<usize> {
        self.header.tensors.iter().position(|entry| entry.name == tensor)
    }

    pub fn data_of(&self, tensor: &str) -> Vec<u8> {
        self.data[self.position(tensor).unwrap()].clone()
    }

    pub fn items(&self, key: &str) -> Vec<Value> {
        self.header.get(key).unwrap().as_array().unwrap().iter().collect()
    }

    /// Changes the items of an array.
    pub fn edit_items(self, key: &str, edit: impl FnOnce(&mut Vec<Value>)) -> Self {
        let (ty, mut items) = (self.header.get(key).unwrap().as_array().unwrap().item_type(), self.items(key));
        edit(&mut items);
        self.key(key, format::Array::new(ty, items).unwrap())
    }

    pub fn big_endian(mut self) -> Self {
        self.header.byte_order = ByteOrder::Big;
        for (tensor, data) in self.header.tensors.iter().zip(&mut self.data) {
            tensor.ty.info().unwrap().swap_bytes(data);
        }
        self
    }

    /// The file, laid out as ggml does.
    pub fn bytes(&self) -> Vec<u8> {
        self.bytes_with(|_| {})
    }

    /// The file, with a header that `lie` has changed after the data was laid out.
    pub fn bytes_with(&self, lie: impl FnOnce(&mut Header)) -> Vec<u8> {
        let (mut header, alignment) = (self.header.clone(), self.header.alignment() as usize);
        header.pack(self.data.iter().map(|data| data.len() as u64)).unwrap();
        lie(&mut header);
        let mut bytes = Vec::new();
        for piece in [&header.to_bytes().unwrap()].into_iter().chain(&self.data) {
            bytes.extend(piece);
            bytes.resize(bytes.len().next_multiple_of(alignment), 0);
        }
        bytes
    }

    /// The model as `llama-gguf-split` cuts it, with `each` tensors in a shard.
    pub fn shards(&self, each: usize) -> Vec<Self> {
        let pieces = self.header.tensors.chunks(each).zip(self.data.chunks(each));
        let count = pieces.len() as u16;
        let shard = |(no, (tensors, data)): (u16, (&[TensorInfo], &[Vec<u8>]))| {
            let keys = if no == 0 { self.header.keys.clone() } else { Vec::new() };
            let shard =
                Self { header: Header { keys, tensors: tensors.into(), ..self.header.clone() }, data: data.into() };
            shard.key("split.no", no).key("split.count", count).key("split.tensors.count", self.data.len() as i32)
        };
        (0..).zip(pieces).map(shard).collect()
    }
}

/// Seeded bytes for a tensor: small weights where the type can be encoded, and otherwise any bytes.
pub fn noise(seed: &str, dims: &[u64], ty: TensorType) -> Vec<u8> {
    let mut state = seed.bytes().fold(1u64, |state, byte| state.wrapping_mul(131).wrapping_add(byte.into()));
    let mut next = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 40) as u32
    };
    let mut bytes: Vec<u8> = (0..ty.size_of(dims).unwrap()).map(|_| next() as u8).collect();
    if ggufix_quant::can_encode(ty) {
        let weights: Vec<f32> = (0..dims.iter().product()).map(|_| next() as f32 / (1 << 24) as f32 - 0.5).collect();
        ggufix_quant::encode(ty, &weights, &mut bytes).unwrap();
    }
    bytes
}

/// A model in a folder of its own, with the options to judge it by.
pub struct Case {
    pub folder: TempDir,
    pub path: PathBuf,
    pub options: FixOptions,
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
        Self { path: folder.path().join(&files[0].0), folder, options: FixOptions::default() }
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
