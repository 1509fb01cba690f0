//! `check`, `explain`, `memory` and `diff`. Each returns the command's JSON and the command's text.

use std::path::PathBuf;

use ggufix::memory::{MemoryOptions, estimate, parse_bytes, parse_cache_type, parse_tokens};
use ggufix::{CheckOptions, Explanation, Rule, Runtime, Side, Source, json};
use ggufix_cli::text;
use pyo3::prelude::*;

use crate::errors::Result;
use crate::job::Job;
use crate::model::Model;

/// The choices that `check` and `fix` share.
#[pyclass(frozen, module = "ggufix._native")]
pub struct Judging {
    runtimes: Vec<Runtime>,
    source: Option<PathBuf>,
    base: Option<Py<Model>>,
    is_deep: bool,
    ignore: Vec<&'static Rule>,
}

#[pymethods]
impl Judging {
    #[new]
    fn new(
        runtimes: Vec<String>,
        source: Option<PathBuf>,
        base: Option<Py<Model>>,
        deep: bool,
        ignore: Vec<String>,
    ) -> Result<Self> {
        Ok(Self { runtimes: parse_runtimes(&runtimes)?, source, base, is_deep: deep, ignore: parse_rules(&ignore)? })
    }
}

impl Judging {
    /// This opens the source, which may have to wait for a server.
    pub fn options(&self, job: &Job) -> Result<CheckOptions> {
        let mut options = CheckOptions::default();
        options.runtimes.clone_from(&self.runtimes);
        options.source = self.source.as_ref().map(Source::open).transpose()?;
        if let Some(base) = &self.base {
            options.base = Some(base.get().state()?.preview()?);
        }
        options.deep = self.is_deep;
        options.ignore.clone_from(&self.ignore);
        options.progress = Some(job.progress());
        Ok(options)
    }
}

pub fn parse_runtimes(names: &[String]) -> ggufix::Result<Vec<Runtime>> {
    names.iter().map(|name| name.parse()).collect()
}

pub fn parse_rules(names: &[String]) -> ggufix::Result<Vec<&'static Rule>> {
    names.iter().map(|name| Rule::named(name)).collect()
}

#[pyfunction]
pub fn check(py: Python<'_>, model: &Model, judging: &Judging, job: &Job) -> Result<(String, String)> {
    let state = model.state()?;
    job.run(py, || {
        let report = ggufix::check(&state.preview()?, &judging.options(job)?)?;
        Ok((json::report(state.original.path(), &report).to_string(), text::report(&report)))
    })
}

/// The name of a rule or a message, or else a log file.
#[derive(FromPyObject)]
pub enum Question {
    Text(Vec<u8>),
    File(PathBuf),
}

#[pyfunction]
pub fn explain(py: Python<'_>, question: Question, model: Option<&Model>, job: &Job) -> Result<(String, String)> {
    let state = model.map(Model::state).transpose()?;
    job.run(py, || {
        let (log, as_rule) = match question {
            Question::Text(text) => {
                let word = String::from_utf8_lossy(&text);
                let is_one_word = !word.is_empty() && !word.contains(char::is_whitespace);
                let as_rule = if is_one_word { Some(Rule::named(&word)) } else { None };
                (text, as_rule)
            }
            Question::File(path) => (ggufix::read_log(&path)?, None),
        };
        if let Some(Ok(rule)) = as_rule {
            return Ok((json::explanation(&Explanation::of_rule(rule)).to_string(), text::rule(rule)));
        }
        let mut explanation = ggufix::explain(log);
        if let Some(state) = &state {
            let report = ggufix::check(&state.preview()?, &explanation.check_options())?;
            explanation.decide_by(&report);
        }
        // One unknown word is a mistyped rule.
        if let Some(Err(unknown_rule)) = as_rule
            && explanation.answer.is_none()
        {
            return Err(unknown_rule.into());
        }
        let path = state.as_ref().map(|state| state.original.path());
        Ok((json::explanation(&explanation).to_string(), text::explanation(&explanation, path)))
    })
}

/// The choices of `memory`, from a `dict`. Sizes are spelled as on the command line.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Running {
    context: Option<String>,
    cache_type: Option<String>,
    gpu: Option<String>,
    margin: Option<String>,
    parallel: Option<u32>,
    batch: Option<u32>,
    flash_attention: bool,
    companions: Vec<Py<Model>>,
    runtime: Option<String>,
}

impl Running {
    fn options(&self) -> Result<MemoryOptions> {
        let mut options = MemoryOptions::default();
        options.context = self.context.as_deref().map(parse_tokens).transpose()?;
        options.gpu = self.gpu.as_deref().map(parse_bytes).transpose()?;
        options.sequences = self.parallel.unwrap_or(options.sequences);
        options.batch = self.batch.unwrap_or(options.batch);
        options.flash_attention = self.flash_attention;
        if let Some(name) = &self.cache_type {
            options.cache_type = parse_cache_type(name)?;
        }
        if let Some(size) = &self.margin {
            options.margin = parse_bytes(size)?;
        }
        if let Some(name) = &self.runtime {
            options.runtime = name.parse()?;
        }
        for companion in &self.companions {
            options.companions.push(companion.get().state()?.preview()?);
        }
        Ok(options)
    }
}

#[pyfunction]
pub fn memory(py: Python<'_>, model: &Model, choices: Running, job: &Job) -> Result<(String, String)> {
    let state = model.state()?;
    job.run(py, || {
        let estimate = estimate(&state.preview()?, &choices.options()?)?;
        let table = json::memory_table(std::slice::from_ref(&estimate));
        Ok((table[0].to_string(), text::memory(&estimate)))
    })
}

/// A model with its edits so far, or the path of a model or an original.
#[derive(FromPyObject)]
pub enum Compared {
    Model(Py<Model>),
    Path(PathBuf),
}

impl Compared {
    fn open(&self) -> Result<(PathBuf, Side)> {
        match self {
            Self::Model(model) => {
                let state = model.get().state()?;
                Ok((state.original.path().into(), Side::Model(Box::new(state.preview()?))))
            }
            Self::Path(path) => Ok((path.clone(), Side::open(path)?)),
        }
    }
}

#[pyfunction]
pub fn diff(py: Python<'_>, a: Compared, b: Compared, job: &Job) -> Result<(String, String)> {
    job.run(py, || {
        let (a_path, a) = a.open()?;
        let (b_path, b) = b.open()?;
        let comparison = a.compare(&b, &*job.progress())?;
        Ok((json::comparison([&a_path, &b_path], &comparison, None).to_string(), text::comparison(&comparison, &a, &b)))
    })
}
