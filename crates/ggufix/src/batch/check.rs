//! Checks the models of a batch, each by itself and then as a release.

use std::path::PathBuf;
use std::sync::Arc;

use ggufix_hub::without_secrets;

use super::find::{Entry, State};
use super::{Batch, MAX_KEPT_OPEN, ordered};
use crate::rules::release::{self, Facts};
use crate::{CheckOptions, Error, Kind, Model, Progress, ReleaseFinding, Report, Result, check};

/// The result for one model of a [`Batch`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Checked {
    /// As it was given, or as it was found in its folder; an address has its secrets hidden.
    pub path: PathBuf,
    /// What the file is for, if it could be opened.
    pub kind: Option<Kind>,
    /// The findings, or why the file could not be read or the folder not be listed.
    pub report: Result<Report>,
    /// The model, after [`Batch::keep_models`].
    pub model: Option<Model>,
    /// The model that it was held to as a companion, after [`Batch::keep_models`].
    pub base: Option<Model>,
}

/// What all models of one run share.
struct Run {
    options: CheckOptions,
    base: Option<Model>,
    keeps_models: bool,
    compares_models: bool,
}

impl Batch {
    /// Lets a check hand on the models with their reports. That takes more memory.
    pub fn keep_models(&mut self) {
        self.keeps_models = true;
    }

    /// Checks the models in parallel, and hands them to `each` in order: that of the paths, and by name within a
    /// folder. Only an error from `each` ends it early.
    ///
    /// If exactly one of the files named directly is a language model, it is the [`base`](CheckOptions::base) of the
    /// adapters, drafts, projectors, control vectors and importance matrices among them.
    pub fn check<E>(self, options: &CheckOptions, each: impl FnMut(Checked) -> Result<(), E>) -> Result<(), E> {
        self.run(options, false, each).map(drop)
    }

    /// The same, and then compares the quantizations of each model with each other and with their names.
    ///
    /// A single model that was named directly is not a release, and gives no such findings.
    pub fn check_release<E>(
        self,
        options: &CheckOptions,
        each: impl FnMut(Checked) -> Result<(), E>,
    ) -> Result<Vec<ReleaseFinding>, E> {
        let is_release = !self.is_single();
        Ok(release::check(&self.run(options, is_release, each)?, &options.ignore))
    }

    fn run<E>(
        mut self,
        options: &CheckOptions,
        compares_models: bool,
        mut each: impl FnMut(Checked) -> Result<(), E>,
    ) -> Result<Vec<Facts>, E> {
        let mut options = options.clone();
        if self.entries.len() > 1 {
            options.progress = options.progress.map(|progress| Arc::new(OnlyCancelling(progress)) as _);
        }
        let base = if options.base.is_none() { self.only_language_model() } else { None };
        let run = Run { options, base, keeps_models: self.keeps_models, compares_models };
        let threads = self.threads();
        let mut all_facts = Vec::new();
        let take = |(checked, facts)| {
            all_facts.extend(facts);
            each(checked)
        };
        ordered::map_in_order(self.entries, threads, |entry| run.check(entry), take)?;
        Ok(all_facts)
    }

    fn only_language_model(&mut self) -> Option<Model> {
        let named: Vec<&mut Entry> = self.entries.iter_mut().filter(|entry| entry.is_named).collect();
        if named.len() < 2 {
            return None;
        }
        let mut only = None;
        for (index, entry) in named.into_iter().enumerate() {
            let opened = Model::open(&entry.path);
            let language_model = opened.as_ref().ok().filter(|model| model.kind().reads_text()).cloned();
            if index < MAX_KEPT_OPEN {
                entry.state = State::Opened(opened);
            }
            if language_model.is_some() {
                if only.is_some() {
                    return None;
                }
                only = language_model;
            }
        }
        only
    }
}

impl Run {
    fn check(&self, entry: Entry) -> (Checked, Option<Facts>) {
        let path: PathBuf = without_secrets(&entry.path).into();
        let is_cancelled = self.options.progress.as_ref().is_some_and(|progress| progress.cancelled());
        let opened = if is_cancelled { Err(Error::Cancelled) } else { entry.state.open(&entry.path) };
        let model = match opened {
            Ok(model) => model,
            Err(error) => return (Checked { path, kind: None, report: Err(error), model: None, base: None }, None),
        };
        let kind = model.kind();
        let mut options = self.options.clone();
        if options.base.is_none() && entry.is_named && kind.is_companion() {
            options.base.clone_from(&self.base);
        }
        let mut checked = Checked { path, kind: Some(kind), report: check(&model, &options), model: None, base: None };
        let mut facts = None;
        if let Ok(report) = &checked.report
            && self.compares_models
        {
            facts = Facts::of(&model, checked.path.clone(), &report.findings, !entry.is_named);
        }
        if self.keeps_models {
            checked.model = Some(model);
            checked.base = options.base;
        }
        (checked, facts)
    }
}

/// Passes on only the wish to cancel, because several models at once would mix up one count of progress.
struct OnlyCancelling(Arc<dyn Progress>);

impl Progress for OnlyCancelling {
    fn cancelled(&self) -> bool {
        self.0.cancelled()
    }
}
