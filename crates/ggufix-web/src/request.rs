//! What the page asks. `page/protocol/requests.ts` has the same shapes.

use std::path::PathBuf;

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "kebab-case")]
pub enum Request {
    /// Reads the built-in data while the user is still choosing a file.
    Ready,
    /// The bytes of the sample model.
    Sample,
    /// The URL of the file at an address, unless it is a folder or on the Hub.
    Url {
        address: String,
        hub: Option<String>,
    },
    /// The models in a place.
    Models {
        place: Place,
    },
    Check {
        judging: Judging,
    },
    /// What the log in a group of one file means. With `judging`, the model decides what the log cannot.
    Explain {
        log: Place,
        judging: Option<Judging>,
    },
    /// What a repair would do.
    Repair {
        repair: Repair,
    },
    /// What some edits would do.
    Edit {
        edit: Editing,
    },
    Overview {
        model: ModelName,
    },
    Chat {
        model: ModelName,
        runtime: Option<String>,
    },
    Memory {
        model: ModelName,
        settings: MemorySettings,
    },
    /// The whole value of a key.
    Value {
        model: ModelName,
        key: String,
    },
    /// Some of the rows that a search finds.
    Rows {
        search: Search,
        start: usize,
        count: usize,
    },
    /// The names and sizes of the files of an output. Each `attempt`, from 1 on, gives other names.
    Files {
        job: Job,
        attempt: u32,
    },
    /// The next bytes of one of those files.
    Stretch {
        job: Job,
        file: usize,
        start: u64,
    },
    /// Compares the files of `group` that have these `names` with the output.
    Verify {
        job: Job,
        group: u32,
        names: Vec<PathBuf>,
    },
}

/// Where the user has pointed.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(untagged)]
pub enum Place {
    /// Files that were chosen or dropped together.
    Group { group: u32 },
    /// An address, and the server that stands for the Hub if it is not the usual one.
    Address { address: String, hub: Option<String> },
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct ModelName {
    pub place: Place,
    pub path: PathBuf,
}

/// A model, and the options of `ggufix check`.
#[derive(Clone, PartialEq, Deserialize)]
pub struct Judging {
    pub model: ModelName,
    pub runtime: Option<String>,
    pub source: Option<Place>,
    pub deep: bool,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct Repair {
    pub judging: Judging,
    /// The rules whose exact repairs the user has unticked.
    pub skipped: Vec<String>,
    /// The rules whose guesses the user has ticked.
    pub guessed: Vec<String>,
    /// Save the output even if an error remains.
    pub partial: bool,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct Editing {
    pub model: ModelName,
    pub runtime: Option<String>,
    pub edits: Vec<Edit>,
    /// Save the output even if the edits bring in an error.
    pub allow_errors: bool,
}

/// Each stands for a flag of `ggufix edit`.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Edit {
    Set { key: String, value: String },
    Remove { key: String },
    SpecialToken { role: String, text: String },
    SpecialTokenId { role: String, id: u32 },
    Template { text: String },
}

/// Something that gives an output.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Job {
    Repair(Repair),
    Edit(Editing),
}

impl Job {
    /// What its output is called. A later `attempt` gives another name, for when the first is taken.
    pub fn output_name(&self, attempt: u32) -> PathBuf {
        let (model, label) = match self {
            Self::Repair(repair) => (&repair.judging.model, "fixed"),
            Self::Edit(editing) => (&editing.model, "edited"),
        };
        let label = if attempt > 1 { format!("{label}-{attempt}") } else { label.into() };
        ggufix::output_name(&model.path, &label).file_name().unwrap_or_default().into()
    }
}

/// As they would be typed after the flags of `ggufix memory`.
#[derive(Deserialize)]
pub struct MemorySettings {
    pub context: String,
    pub gpu: Option<String>,
    pub cache_type: Option<String>,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct Search {
    pub model: ModelName,
    pub table: Table,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Table {
    Keys,
    Tensors,
    Tokens,
}
