//! Writes the results for many models. Whatever can be known to fail is found before the first is written.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::IoContext;
use crate::store::{folder_of, ollama};
use crate::words::quote_path;
use crate::{Destination, Error, Plan, Result, WriteOptions, Written, write};

/// The plans for the models of a [`Batch`](super::Batch), and where each goes.
pub struct BatchOutput<'a> {
    /// Without a folder, the models are changed in place.
    folder: Option<PathBuf>,
    jobs: Vec<(&'a Plan, Destination)>,
}

impl<'a> BatchOutput<'a> {
    /// For results that go into `folder`, which is made if need be, or that replace their models if it is `None`.
    pub fn new(folder: Option<&Path>) -> Result<Self> {
        if let Some(folder) = folder {
            let is_named_as_model = folder.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gguf"));
            if !folder.is_dir() && (folder.exists() || is_named_as_model || ggufix_hub::is_address(folder)) {
                let folder = quote_path(folder);
                return Err(Error::Usage(format!("for several models the output is a folder on disk, not {folder}")));
            }
            ollama::check_output(folder)?;
        }
        Ok(Self { folder: folder.map(Path::to_owned), jobs: Vec::new() })
    }

    /// Adds the plan for the model with this [`name`](super::Member::name).
    pub fn add(&mut self, plan: &'a Plan, name: &Path) {
        let destination = match &self.folder {
            Some(folder) => Destination::File(folder.join(name)),
            None => Destination::InPlace,
        };
        self.jobs.push((plan, destination));
    }

    /// Makes sure that every result may be written, and writes nothing. `notify` hears of work that may be unexpected.
    ///
    /// The last thing checked is the free space, so after [`Error::NoSpace`] all else is known to be in order.
    pub fn check(&self, options: &WriteOptions, notify: &dyn Fn(String)) -> Result<()> {
        let inputs: Vec<PathBuf> = self.jobs.iter().flat_map(|(plan, _)| plan.inputs.iter().cloned()).collect();
        let mut makers: BTreeMap<String, &Path> = BTreeMap::new();
        // The bytes that are needed beside each of these files.
        let mut needed: BTreeMap<PathBuf, u64> = BTreeMap::new();
        for (plan, destination) in &self.jobs {
            let (folder, bytes) = match destination {
                Destination::File(path) => {
                    for output in check_names(plan, path, &inputs, options)? {
                        // On Windows and macOS, names that differ only in their case are the same.
                        let name = output.to_string_lossy().to_lowercase();
                        if let Some(other) = makers.insert(name, plan.model_path()) {
                            let [a, b, output] = [other, plan.model_path(), &output].map(quote_path);
                            return Err(Error::Usage(format!("both {a} and {b} would be written to {output}")));
                        }
                    }
                    (existing_ancestor(self.folder.as_deref().unwrap_or(path)), plan.size())
                }
                Destination::InPlace => {
                    let edit = plan.in_place(options)?;
                    edit.notices().into_iter().for_each(notify);
                    (folder_of(plan.model_path()), edit.space_needed())
                }
            };
            let total = needed.entry(folder.join("model")).or_default();
            *total = total.saturating_add(bytes);
        }
        needed.into_iter().try_for_each(|(file, bytes)| write::check_space(&file, bytes))
    }

    /// Writes and verifies one result at each step, in the order in which they were added. Call
    /// [`check`](Self::check) first. After a failure, the earlier results stay and the failed model is as it was.
    pub fn write(&self, options: &WriteOptions) -> impl Iterator<Item = Result<Written>> {
        self.jobs.iter().map(move |(plan, destination)| {
            if let Destination::File(path) = destination {
                fs::create_dir_all(folder_of(path)).cannot("make the folder", folder_of(path))?;
            }
            plan.write_to(destination, options, &|_| {})
        })
    }
}

/// The files that `plan` would make, if none of them exists or is one of the `inputs` of any model.
fn check_names(plan: &Plan, path: &Path, inputs: &[PathBuf], options: &WriteOptions) -> Result<Vec<PathBuf>> {
    if !folder_of(path).exists() {
        return Ok(plan.file_names(path));
    }
    let outputs = plan.outputs(path, options)?;
    for output in &outputs {
        write::check_target(output, inputs, options)?;
    }
    Ok(outputs)
}

fn existing_ancestor(path: &Path) -> &Path {
    path.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."))
}
