//! An open model, and its edits.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use ggufix::format::{Escaped, Header, Text};
use ggufix::words::{quote, quote_path, suggestion};
use ggufix::{Edit, Editor, Error, Kind, Plan, Recipe, Select, json};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::errors::{Failure, Result, no_such_name, usage};
use crate::job::Job;
use crate::rows::ReplacedRows;
use crate::tensor::{Tensor, row_bytes};
use crate::value::{Value, to_literal, to_str};

/// What has changed, what it was, and what it is.
type ChangeInWords = (String, Option<String>, Option<String>);

/// A model with the edits so far. Long work takes a copy of its state, so the lock is never held for long.
#[pyclass(frozen, module = "ggufix._native")]
pub struct Model {
    /// `None` once it is closed.
    state: Mutex<Option<State>>,
}

#[derive(Clone)]
pub struct State {
    /// The model as its files hold it.
    pub original: ggufix::Model,
    pub editor: Editor,
    /// Every file that the result may be made from.
    pub inputs: Arc<Vec<PathBuf>>,
    /// The tensors with replaced rows. Further rows are added to these, so that reading stays one step deep.
    replaced_rows: HashMap<Text, Arc<ReplacedRows>>,
}

impl State {
    pub fn new(model: ggufix::Model) -> Self {
        let inputs = Arc::new(model.paths().to_vec());
        Self { editor: Editor::new(model.clone()), original: model, inputs, replaced_rows: HashMap::new() }
    }

    pub fn is_edited(&self) -> bool {
        !self.editor.changes().is_empty()
    }

    /// The model that a reader of the saved result would see.
    pub fn preview(&self) -> Result<ggufix::Model> {
        self.editor.model().ensure_unchanged()?;
        if self.is_edited() { Ok(Plan::of(&self.editor)?.preview()?) } else { Ok(self.original.clone()) }
    }

    fn add_inputs(&mut self, paths: &[PathBuf]) {
        for path in paths {
            if !self.inputs.contains(path) {
                // The working folder may change before the model is saved.
                let absolute = if path.exists() { std::path::absolute(path).ok() } else { None };
                Arc::make_mut(&mut self.inputs).push(absolute.unwrap_or_else(|| path.clone()));
            }
        }
    }

    fn put(&mut self, tensor: ggufix::Tensor) -> Result<()> {
        self.replaced_rows.remove(tensor.name());
        Ok(self.editor.apply(&Edit::put_tensors(vec![tensor]))?)
    }

    fn tensor(&self, name: &[u8]) -> Result<&ggufix::Tensor> {
        let model = self.editor.model();
        model
            .tensor(name)
            .ok_or_else(|| absent(model, "tensor", name, model.tensors().iter().map(ggufix::Tensor::name)))
    }

    /// Makes the edits of `change` or, if it fails, none.
    fn edit(&mut self, source: Option<State>, change: impl FnOnce(&mut Editor) -> ggufix::Result<()>) -> Result<()> {
        let mut editor = self.editor.clone();
        if let Some(source) = source {
            editor.take_from(source.editor.model().clone());
            self.add_inputs(&source.inputs);
        }
        change(&mut editor)?;
        self.editor = editor;
        Ok(())
    }
}

fn absent<'a>(model: &ggufix::Model, noun: &str, name: &[u8], names: impl Iterator<Item = &'a Text>) -> Failure {
    let hint = match model.damage() {
        Some(damage) => format!(": {damage}"),
        None => suggestion(&Escaped(name).to_string(), names),
    };
    no_such_name(format!("{} has no {noun} {}{hint}", quote_path(model.path()), quote(name)))
}

impl Model {
    fn with<T>(&self, work: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        work(state.as_mut().ok_or_else(|| usage("the model is closed"))?)
    }

    pub fn state(&self) -> Result<State> {
        self.with(|state| Ok(state.clone()))
    }

    pub fn set_state(&self, state: Option<State>) {
        *self.state.lock().unwrap_or_else(PoisonError::into_inner) = state;
    }

    fn of(model: ggufix::Model) -> Self {
        Self { state: Mutex::new(Some(State::new(model))) }
    }
}

// No method calls Python while it holds the lock, because Python could then switch to a thread that waits for it.
#[pymethods]
impl Model {
    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf, job: &Job) -> Result<Self> {
        job.run(py, || Ok(Self::of(ggufix::Model::open(path)?)))
    }

    /// A model without keys or tensors, which no file holds.
    #[staticmethod]
    fn empty() -> Result<Self> {
        let bytes = Header::default().to_bytes().map_err(|error| usage(error.to_string()))?;
        Ok(Self::of(ggufix::Model::read("", bytes)?))
    }

    fn close(&self) {
        self.set_state(None);
    }

    fn is_closed(&self) -> bool {
        self.with(|_| Ok(())).is_err()
    }

    fn path(&self) -> Result<std::ffi::OsString> {
        self.with(|state| Ok(state.original.path().into()))
    }

    /// Fails for a file that is no GGUF at all, or whose edit in place was interrupted.
    fn ensure_gguf(&self) -> Result<()> {
        self.with(|state| {
            state.original.ensure_settled()?;
            if state.original.kind() == Kind::NotGguf {
                let path = state.original.path();
                let why = format!("it is not a GGUF file; `ggufix check {}` tells what it is", quote_path(path));
                return Err(Error::Input { path: path.into(), why }.into());
            }
            Ok(())
        })
    }

    fn damage(&self) -> Result<Option<String>> {
        self.with(|state| Ok(state.original.incompleteness()))
    }

    /// The JSON and the text of `show`.
    fn overview(&self, py: Python<'_>) -> Result<(String, String)> {
        let model = self.with(|state| Ok(state.editor.model().clone()))?;
        Job::default().run(py, || {
            Ok((json::show(&model, &model.overview(), None, None).to_string(), ggufix_cli::text::overview(&model)))
        })
    }

    fn changes(&self) -> Result<Vec<ChangeInWords>> {
        self.with(|state| Ok(state.editor.changes().iter().cloned().map(|it| (it.subject, it.old, it.new)).collect()))
    }

    fn key_names<'py>(&self, py: Python<'py>) -> Result<Vec<Bound<'py, PyAny>>> {
        let names: Vec<Text> =
            self.with(|state| Ok(state.editor.model().keys().iter().map(|key| key.name.clone()).collect()))?;
        Ok(names.iter().map(|name| to_str(py, name)).collect::<PyResult<_>>()?)
    }

    fn has_key(&self, name: &[u8]) -> Result<bool> {
        self.with(|state| Ok(state.editor.model().get(name).is_some()))
    }

    fn key(&self, name: &[u8]) -> Result<Value> {
        self.with(|state| {
            let model = state.editor.model();
            let value = model.get(name).cloned();
            value.map(Value).ok_or_else(|| absent(model, "key", name, model.keys().iter().map(|key| &key.name)))
        })
    }

    /// As `--set`.
    fn set_key(&self, name: &[u8], value: &Bound<'_, PyAny>, ty: Option<&str>) -> Result<()> {
        let mut literal = to_literal(value)?;
        if let Some(ty) = ty {
            literal = literal.with_type(ty)?;
        }
        self.with(|state| {
            if ty.is_none()
                && state.editor.model().get(name).is_none()
                && let Ok(name) = std::str::from_utf8(name)
            {
                return Ok(state.editor.sequence().assign(name, literal)?);
            }
            Ok(state.editor.apply(&Edit::Set([(name.into(), literal)].into()))?)
        })
    }

    fn remove_key(&self, name: &[u8]) -> Result<()> {
        self.key(name)?;
        self.with(|state| Ok(state.editor.apply(&Edit::RemoveKeys(Select::names([name])))?))
    }

    fn tensor_names<'py>(&self, py: Python<'py>) -> Result<Vec<Bound<'py, PyAny>>> {
        let names: Vec<Text> =
            self.with(|state| Ok(state.editor.model().tensors().iter().map(|it| it.name().clone()).collect()))?;
        Ok(names.iter().map(|name| to_str(py, name)).collect::<PyResult<_>>()?)
    }

    fn has_tensor(&self, name: &[u8]) -> Result<bool> {
        self.with(|state| Ok(state.editor.model().tensor(name).is_some()))
    }

    fn tensor(&self, name: &[u8]) -> Result<Tensor> {
        self.with(|state| Ok(Tensor::of(state, state.tensor(name)?)))
    }

    /// The tensors that a word such as `blk.*:1d` chooses.
    fn select_tensors(&self, word: &str) -> Result<Vec<Tensor>> {
        let select: Select = word.parse()?;
        self.with(|state| {
            let chosen = state.editor.model().tensors().iter().filter(|tensor| select.has_tensor(tensor));
            Ok(chosen.map(|tensor| Tensor::of(state, tensor)).collect())
        })
    }

    fn remove_tensor(&self, name: &[u8]) -> Result<()> {
        self.with(|state| {
            state.tensor(name)?;
            Ok(state.editor.apply(&Edit::DropTensors(Select::names([name])))?)
        })
    }

    /// Puts in `tensor` under this name. Nothing is read.
    fn put_tensor(&self, name: &[u8], tensor: &Tensor) -> Result<()> {
        tensor.ensure_true_type()?;
        self.with(|state| {
            state.add_inputs(&tensor.inputs);
            state.put(tensor.tensor.renamed(name.into()))
        })
    }

    /// Replaces the rows with these `numbers` by the rows in `blocks`, which have the tensor's type.
    fn put_rows(&self, name: &[u8], numbers: Vec<u64>, blocks: PyReadonlyArray1<'_, u8>) -> Result<()> {
        let blocks = blocks.as_slice().map_err(PyErr::from)?;
        self.with(|state| {
            let old = state.tensor(name)?.clone();
            Tensor::of(state, &old).ensure_true_type()?;
            let misfit = || Error::Edit(format!("these rows do not fit {old:?}"));
            let mut rows = match state.replaced_rows.get(name) {
                Some(rows) if std::ptr::addr_eq(Arc::as_ptr(rows), old.data()) => ReplacedRows::clone(rows),
                _ => ReplacedRows::new(old.blocks()?, row_bytes(&old).ok_or_else(misfit)?),
            };
            if !rows.replace(&numbers, blocks) {
                return Err(misfit().into());
            }
            let rows = Arc::new(rows);
            state.put(ggufix::Tensor::from_blocks(name.into(), old.dims().to_vec(), old.ty(), rows.clone())?)?;
            state.replaced_rows.insert(name.into(), rows);
            Ok(())
        })
    }

    /// Makes the edits in a JSON list, which are spelled as in a recipe.
    fn edit(&self, edits: &str, source: Option<&Self>) -> Result<()> {
        // Going through a value keeps positions in the JSON text, which the user never saw, out of the message.
        let edits: Vec<Edit> = serde_json::from_str(edits)
            .and_then(serde_json::from_value)
            .map_err(|error| usage(format!("this is not an edit: {error}")))?;
        let source = source.map(Self::state).transpose()?;
        self.with(|state| {
            state.edit(source, |editor| {
                let mut sequence = editor.sequence();
                edits.iter().try_for_each(|edit| sequence.apply_strictly(edit))
            })
        })
    }

    fn apply_recipe(&self, path: PathBuf, source: Option<&Self>) -> Result<()> {
        let recipe = Recipe::open(path)?;
        let source = source.map(Self::state).transpose()?;
        self.with(|state| {
            state.add_inputs(recipe.paths());
            state.edit(source, |editor| recipe.apply(editor))
        })
    }
}
