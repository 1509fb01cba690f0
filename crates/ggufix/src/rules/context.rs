//! What a rule is given to look at.

use std::cell::RefCell;
use std::sync::Arc;

use super::Rule;
use crate::data::Data;
use crate::error::IoContext;
use crate::runtime::llama::Assessments;
use crate::{Kind, Model, Progress, Result, Runtime, Source};

/// What to check for.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct CheckOptions {
    /// The runtimes to judge by. If there are none, the kind of file chooses.
    pub runtimes: Vec<Runtime>,
    /// What the model was published with, to compare with and to take missing parts from.
    pub source: Option<Source>,
    /// Read the weights too.
    pub deep: bool,
    /// Rules whose findings are neither reported nor repaired.
    pub ignore: Vec<&'static Rule>,
    /// The model that an adapter or projector is meant for, to see whether the two fit.
    pub base: Option<Model>,
    /// Take the whole tokenizer from the source, wherever the file's differs.
    pub replace_tokenizer: bool,
    /// Hears of the reading of weights.
    pub progress: Option<Arc<dyn Progress>>,
    /// The repairs are going to be written, so none may rest on a sample.
    pub(crate) for_writing: bool,
}

/// What a rule looks at.
pub(crate) struct Context<'a> {
    /// The model with the repairs of earlier rules.
    pub(crate) model: &'a Model,
    /// What `model` is for.
    pub(crate) kind: Kind,
    /// The runtimes that were asked about, less those for which an earlier finding hides this rule.
    pub(crate) runtimes: &'a [Runtime],
    pub(crate) source: Option<&'a Source>,
    pub(crate) options: &'a CheckOptions,
    /// Whether an earlier repair has moved encoders out of the model.
    pub(super) has_split_off_projector: bool,
    /// What the tokenizer rules share.
    pub(crate) cache: &'a crate::tokenizer::Cache,
    /// What the weights hold, once a rule has read them.
    pub(super) weights: &'a super::weights::Cache,
    /// What each build of llama.cpp makes of `model`.
    pub(crate) assessments: &'a Assessments,
    pub(super) not_checked: &'a RefCell<Vec<String>>,
}

impl Context<'_> {
    /// Lists something under `not checked` in the report, so that silence never means that a rule did not look.
    pub(super) fn skip(&self, what: impl Into<String>) {
        let (what, mut listed) = (what.into(), self.not_checked.borrow_mut());
        if !listed.contains(&what) {
            listed.push(what);
        }
    }

    /// As much of `data` as a rule may read: all of it, but only a sample in a plain check of a remote file.
    pub(super) fn readable_part(&self, data: &Data) -> Data {
        data.slice(0, self.max_readable_bytes())
    }

    pub(super) fn max_readable_bytes(&self) -> u64 {
        const SAMPLE_BYTES: u64 = 4 << 10;
        if self.reads_only_samples() { SAMPLE_BYTES } else { u64::MAX }
    }

    pub(super) fn reads_only_samples(&self) -> bool {
        self.model.files.store.is_remote() && !self.options.deep && !self.options.for_writing
    }

    /// Passes on the result of reading the model's data.
    pub(super) fn read<T>(&self, result: std::io::Result<T>) -> Result<T> {
        result.cannot("read", self.model.path())
    }
}
