//! What each build of llama.cpp asks of a projector ("mmproj").
//!
//! llama.cpp loads projectors with a loader of their own, which differs from that of text models in two ways. It
//! passes over tensors that it does not know. And it checks almost no shape: a wrong one aborts the first computation
//! that meets it, or is silently accepted. `docs/contributing/projectors.md` describes the format of these profiles.

mod axis;
mod judge;
mod section;

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use ggufix_format::{Key, TensorInfo, Value};

use self::section::Section;
use crate::{Fault, Judgement, Profile, SyntaxError};

/// The newest comes first.
const SHIPPED: [&str; 2] =
    [include_str!("../../data/projectors/llama.cpp.txt"), include_str!("../../data/projectors/llama.cpp@9222.txt")];

/// The key that names the type of all encoders in a file at once.
pub const PROJECTOR_TYPE_KEY: &str = "clip.projector_type";

/// What one build of llama.cpp accepts as a projector.
#[derive(Debug)]
pub struct ProjectorProfile<'a> {
    text: Profile<'a>,
    /// By title, such as `vision/gemma3`. Each is read when a file first needs it.
    sections: HashMap<&'a str, OnceLock<Result<Section, SyntaxError>>>,
}

/// What one part of a projector works on. A file may have a part for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    /// It encodes images.
    Vision,
    /// It encodes sound.
    Audio,
    /// It turns the output of the model into sound.
    Speech,
}

/// One part of a projector, and all that a build would hold against it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Encoder {
    /// What it works on.
    pub medium: Medium,
    /// Its type, if the file states one.
    pub projector_type: Option<String>,
    /// Whether the build knows this type. If not, it refuses the file, and nothing else was judged.
    pub is_known: bool,
    /// What stops the build, and what the profile cannot vouch for.
    pub judgement: Judgement,
    /// Missing and misshapen tensors that the build accepts, although the output will be wrong.
    pub silent_faults: Vec<Fault>,
    /// The number of values in each embedding that it exchanges with the model.
    pub width: Option<u64>,
}

impl Medium {
    /// Every medium, in the order in which llama.cpp loads them.
    pub const ALL: [Self; 3] = [Self::Vision, Self::Audio, Self::Speech];

    /// The word that follows `clip.` in the keys of this medium.
    pub fn name(self) -> &'static str {
        match self {
            Self::Vision => "vision",
            Self::Audio => "audio",
            Self::Speech => "gen.audio",
        }
    }

    /// What the names of its ordinary tensors begin with.
    pub fn tensor_prefix(self) -> &'static str {
        match self {
            Self::Vision => "v",
            Self::Audio => "a",
            Self::Speech => "a.gen.code",
        }
    }

    /// The key that says whether the file has a part for this medium.
    pub fn switch_key(self) -> String {
        format!("clip.has_{}_encoder", self.name().replace('.', "_"))
    }

    /// The full name of a key as a profile spells it: `.patch_size` is `clip.vision.patch_size`.
    pub fn key(self, name: &str) -> String {
        if name.starts_with('.') { format!("clip.{}{name}", self.name()) } else { name.to_owned() }
    }
}

impl ProjectorProfile<'static> {
    /// Every shipped profile, the newest first.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        #[allow(clippy::expect_used, reason = "a test reads every shipped profile")]
        static PROFILES: LazyLock<[ProjectorProfile; SHIPPED.len()]> = LazyLock::new(|| {
            SHIPPED.map(|text| ProjectorProfile::parse(text).expect("a shipped profile is well formed"))
        });
        PROFILES.iter()
    }

    /// The shipped profile of a runtime as `--for` spells it, such as `llama.cpp@9222`.
    pub fn named(runtime: &str) -> Option<&'static Self> {
        Self::all().find(|profile| profile.runtime() == runtime)
    }
}

impl<'a> ProjectorProfile<'a> {
    /// Reads the preamble of a profile, and finds its sections.
    pub fn parse(text: &'a str) -> Result<Self, SyntaxError> {
        let text = Profile::parse(text)?;
        let sections = text.architectures().iter().map(|&title| (title, OnceLock::new())).collect();
        Ok(Self { text, sections })
    }

    /// The runtime as `--for` spells it.
    pub fn runtime(&self) -> &'a str {
        self.text.runtime()
    }

    /// Whether the build knows this projector type, for any medium.
    pub fn knows_type(&self, name: &str) -> bool {
        self.sections.keys().any(|title| title.split_once('/').is_some_and(|(_, known)| known == name))
    }

    /// The projector types that the build has for this medium.
    pub fn types(&self, medium: Medium) -> impl Iterator<Item = &'a str> {
        self.text.architectures().iter().filter_map(move |title| title.strip_prefix(medium.name())?.strip_prefix('/'))
    }

    /// Reads every section, and returns the first mistake in any of them.
    pub fn validate(&self) -> Result<(), SyntaxError> {
        self.sections.keys().try_for_each(|title| Section::parse(&self.text.statements(title)).map(drop))
    }

    /// Judges each part of a projector that the build would load. A file with no such part is refused.
    pub fn judge(&self, keys: &[Key], tensors: &[TensorInfo]) -> Vec<Encoder> {
        let mut encoders = Vec::new();
        let mut skips_audio = false;
        for medium in Medium::ALL {
            if !is_switched_on(keys, medium) || (medium == Medium::Audio && skips_audio) {
                continue;
            }
            let projector_type = stated_type(keys, medium);
            let mut encoder = Encoder {
                medium,
                projector_type: projector_type.map(String::from),
                is_known: projector_type
                    .is_some_and(|name| self.knows_type(name) && !self.is_for_other_media(name, medium)),
                judgement: Judgement::default(),
                silent_faults: Vec::new(),
                width: None,
            };
            if let Some(name) = projector_type
                && encoder.is_known
            {
                match self.section(medium, name) {
                    Some(section) if section.is_measured => {
                        skips_audio |= section.skips_audio;
                        judge::judge(section, keys, tensors, &mut encoder);
                    }
                    _ => encoder.judgement.doubts.push(format!("{} projectors of the type {name}", medium.name())),
                }
            }
            encoders.push(encoder);
        }
        encoders
    }

    fn is_for_other_media(&self, name: &str, medium: Medium) -> bool {
        let is_measured_for = |other| self.section(other, name).is_some_and(|section| section.is_measured);
        self.section(medium, name).is_none() && Medium::ALL.into_iter().any(is_measured_for)
    }

    fn section(&self, medium: Medium, name: &str) -> Option<&Section> {
        let title = format!("{}/{name}", medium.name());
        self.sections.get(title.as_str())?.get_or_init(|| Section::parse(&self.text.statements(&title))).as_ref().ok()
    }
}

/// What comes before the number of the block in a tensor's stem: `v.blk` in `v.blk.N.ln1.bias`. A few stacks have no
/// dot before the number, and one is itself called `N`.
pub fn stack_prefix(stem: &str) -> Option<&str> {
    let (before, _) = stem.rsplit_once("N.")?;
    Some(before.trim_end_matches('.'))
}

fn value_of<'a>(keys: &'a [Key], name: &str) -> Option<&'a Value> {
    keys.iter().find(|key| key.name == name).map(|key| &key.value)
}

/// A switch of the wrong type counts as what it means, so that its type is reported along with everything else.
fn is_switched_on(keys: &[Key], medium: Medium) -> bool {
    value_of(keys, &medium.switch_key())
        .is_some_and(|value| value.as_bool() != Some(false) && value.as_integer() != Some(0))
}

fn stated_type(keys: &[Key], medium: Medium) -> Option<&str> {
    let stated = |key: &str| value_of(keys, key)?.as_str().filter(|name| !name.is_empty());
    stated(PROJECTOR_TYPE_KEY).or_else(|| stated(&medium.key(".projector_type")))
}
