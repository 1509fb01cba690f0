//! When llama.cpp learned each name, from `data/history.txt`.

const HISTORY: &str = include_str!("../data/history.txt");

/// A kind of name that a build knows or does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameKind {
    /// A value of `general.architecture`.
    Architecture,
    /// The name of a tensor type, such as `MXFP4`.
    TensorType,
    /// A value of `tokenizer.ggml.pre`.
    PreTokenizer,
}

/// The measured builds between which llama.cpp learned a name, each as its release is called: `b6090` or `v0.4.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    /// The last build without it; `None` if even the oldest has it.
    pub last_without: Option<&'static str>,
    /// The first build with it; `None` if only builds after the whole history can have it.
    pub first_with: Option<&'static str>,
}

impl Arrival {
    /// When `name` arrived.
    pub fn of(kind: NameKind, name: &str) -> Self {
        let list = match kind {
            NameKind::Architecture => "architectures:",
            NameKind::TensorType => "types:",
            NameKind::PreTokenizer => "pre-tokenizers:",
        };
        let mut last_without = None;
        for (build, changes) in HISTORY.split("\n[").skip(1).filter_map(|section| section.split_once(']')) {
            let mut words = changes.lines().filter_map(|line| line.strip_prefix(list)).flat_map(str::split_whitespace);
            if words.any(|word| word.strip_prefix('+') == Some(name)) {
                return Self { last_without, first_with: Some(build) };
            }
            last_without = Some(build);
        }
        Self { last_without, first_with: None }
    }
}

#[test]
fn a_name_arrives_between_two_measured_builds() {
    assert_eq!(Arrival::of(NameKind::Architecture, "llama"), Arrival { last_without: None, first_with: Some("b3889") });
    // Qwen 3 was merged as b5092.
    let number = |build: Option<&str>| build.unwrap()[1..].parse::<u32>().unwrap();
    let qwen3 = Arrival::of(NameKind::Architecture, "qwen3");
    assert!((number(qwen3.last_without)..=number(qwen3.first_with)).contains(&5092));
    assert_eq!(Arrival::of(NameKind::TensorType, "qwen3").first_with, None);
}
