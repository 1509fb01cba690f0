//! Takes a publisher's corrected file, and fetches only the bytes that the local model does not have.

mod blocks;
mod counterparts;
mod rebuild;

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use ggufix_format::{MAGIC, Text};
use ggufix_hub::{PARALLEL_REQUESTS, Published, Sha256, Site, Spool, is_address};
use rebuild::{Rebuild, Workspace};

use crate::data::Data;
use crate::error::IoContext;
use crate::model::{Files, Storage};
use crate::plan::PlannedFile;
use crate::store::{Location, folder_of, remote};
use crate::words::{count, quote, quote_path};
use crate::write::check_space;
use crate::{Change, Error, Model, Plan, Result, WriteOptions};

/// How many bytes are compared to tell whether a local block is probably the published one.
const SAMPLE_BYTES: u64 = 1 << 10;

/// Turns a local model into the one that is published at an address.
///
/// ```no_run
/// use ggufix::{Model, Update, WriteOptions};
///
/// let update = Update::new(&Model::open("model.gguf")?, "hf://owner/repo/model.gguf")?;
/// let fetched = update.fetch("new.gguf", &WriteOptions::default())?;
/// fetched.plan.write("new.gguf", &WriteOptions::default())?;
/// # Ok::<(), ggufix::Error>(())
/// ```
pub struct Update {
    local: Model,
    published: Model,
    site: Arc<Site>,
    files: Vec<Rebuild>,
    /// A plan to download everything, which has the names, sizes and headers of the result.
    outline: Plan,
    allows_unproven: bool,
}

/// An [`Update`] that has all its bytes, and no longer needs the network.
#[non_exhaustive]
pub struct Fetched {
    /// Writes the publisher's files. If their hashes are known, it verifies what it has written against them.
    pub plan: Plan,
    /// Whether every file has its SHA-256, as published or as given. If not, the kept tensors were only sampled.
    pub proven: bool,
    /// The tensors that were fetched, whole or in part, because the local model has other bytes or none.
    pub tensors: Vec<Text>,
    /// The bytes of the published files that came over the network.
    pub received: u64,
}

impl Update {
    /// Reads the header at the address `from`, which may be any shard of a set. `local` may be cut short.
    ///
    /// A published model that shares no tensor with `local` is refused, because the address is probably a mistake.
    pub fn new(local: &Model, from: impl AsRef<Path>) -> Result<Self> {
        let location = Location::of(from.as_ref())?;
        let Some(site) = location.site.clone() else {
            return Err(Error::input(&location.path, "an update comes from an https://, http:// or hf:// address"));
        };
        check_local(local)?;
        let (published, files) = open_published(&site, &location.path)?;
        let downloads = files.iter().map(|file| PlannedFile::exact(file.data().into())).collect();
        let outline = crate::compare::exact_plan(local, downloads)?;

        let counterparts = on_many_connections(|| counterparts::find(local, &published, &files))?;
        on_many_connections(|| counterparts::ensure_related(local, &published, &files, &counterparts))?;
        let mut tensors_by_shard = vec![Vec::new(); files.len()];
        for (tensor, counterpart) in published.tensors().iter().zip(counterparts) {
            tensors_by_shard[tensor.shard].push((tensor, counterpart));
        }
        let mut rebuilds = Vec::new();
        for ((part, file), tensors) in published.files.parts.iter().zip(files).zip(tensors_by_shard) {
            let sha256 = file.sha256().copied();
            rebuilds.push(Rebuild { path: part.path.clone(), file, sha256, blocks: blocks::cut(part, tensors) });
        }
        Ok(Self { local: local.clone(), published, site, files: rebuilds, outline, allows_unproven: false })
    }

    /// Gives the SHA-256 that the result must have, in hexadecimal: one for each published file, in shard order.
    ///
    /// A hash that contradicts the one that the server publishes is refused.
    pub fn expect_sha256(&mut self, hashes: &[impl AsRef<str>]) -> Result<()> {
        if hashes.len() != self.files.len() {
            let files = count(self.files.len(), "file");
            return Err(Error::Usage(format!("the published model has {files}; give one SHA-256 for each, in order")));
        }
        for (file, text) in self.files.iter_mut().zip(hashes) {
            let text = text.as_ref().trim();
            let Some(given) = Sha256::from_hex(text.strip_prefix("sha256:").unwrap_or(text)) else {
                return Err(Error::Usage(format!("{} is not a SHA-256, which has 64 hexadecimal digits", quote(text))));
            };
            if let Some(published) = file.file.sha256()
                && *published != given
            {
                let why = format!("its published SHA-256 is {}, not {}", published.to_hex(), given.to_hex());
                return Err(Error::input(&file.path, why));
            }
            file.sha256 = Some(given);
        }
        Ok(())
    }

    /// Lets [`fetch`](Self::fetch) work without a SHA-256. A change between two samples then goes unnoticed.
    pub fn allow_unproven(&mut self) {
        self.allows_unproven = true;
    }

    /// How the published header differs from the local one.
    pub fn changes(&self) -> Vec<Change> {
        self.outline.changes()
    }

    /// Whether the SHA-256 of every file is known.
    pub fn is_provable(&self) -> bool {
        self.files.iter().all(|file| file.sha256.is_some())
    }

    /// The bytes that have to be fetched even if no tensor has changed: the header, and what the local model lacks.
    pub fn least_bytes(&self) -> u64 {
        self.files.iter().map(Rebuild::missing_bytes).fold(0, u64::saturating_add)
    }

    /// As [`Plan::outputs`], but before anything is fetched.
    pub fn outputs(&self, out: impl AsRef<Path>, options: &WriteOptions) -> Result<Vec<PathBuf>> {
        self.outline.outputs(out, options)
    }

    /// Refuses a result that must not take the place of the local model, before anything is fetched.
    pub fn ensure_replaceable(&self) -> Result<()> {
        let why = if !self.is_provable() {
            "without --sha256 the result would be unproven, because the server publishes no SHA-256"
        } else if self.files.len() != self.local.paths().len() {
            "the published model has a different number of files"
        } else {
            return Ok(());
        };
        Err(Error::in_place(self.local.path(), format!("{why}; write it with -o")))
    }

    /// Fetches what is needed into a nameless file in the folder of `out`, the file that is going to be written.
    pub fn fetch(mut self, out: impl AsRef<Path>, options: &WriteOptions) -> Result<Fetched> {
        if !self.is_provable() && !self.allows_unproven {
            return Err(Error::Usage(format!(
                "the server publishes no SHA-256 for {}, so the result could be wrong; \
                 give the hash with --sha256, or accept that risk with --unproven",
                quote_path(self.published.path())
            )));
        }
        // What the local model lacks is on the disk twice for a moment: as fetched, and in the result.
        let result_bytes = if out.as_ref() == self.local.path() { self.least_bytes() } else { self.outline.size() };
        check_space(out.as_ref(), self.least_bytes().saturating_add(result_bytes))?;
        let folder = folder_of(out.as_ref());
        let spool = Spool::in_folder(folder).cannot("write in", folder)?;
        let workspace = Workspace { local: self.local.path(), folder, spool, progress: options.progress() };
        on_many_connections(|| self.files.iter_mut().try_for_each(|file| file.complete(&workspace)))?;

        let mut tensors = Vec::new();
        for tensor in self.published.tensors() {
            if let Some(place) = tensor.place
                && self.files[place.part].has_fetched(place.start..place.start + tensor.size)
            {
                tensors.push(tensor.name.clone());
            }
        }
        let plan = crate::compare::exact_plan(&self.local, self.files.iter().map(Rebuild::planned).collect())?;
        Ok(Fetched { plan, proven: self.is_provable(), tensors, received: self.site.received() })
    }
}

/// A download may be cut anywhere, but a file that was never a model was probably named by mistake.
fn check_local(local: &Model) -> Result<()> {
    if is_address(local.path()) {
        return Err(Error::input(local.path(), "the model to update is a local file; the address goes after --from"));
    }
    let start = local.files.first().file.read_up_to(0, MAGIC.len()).cannot("read", local.path())?;
    if MAGIC.starts_with(&start) {
        Ok(())
    } else {
        Err(Error::input(local.path(), "it is not a GGUF file, so there is nothing to keep"))
    }
}

/// The model at `path`, and the file of each shard. The Hub's cache is not used, since it may hold the very file
/// that is damaged.
fn open_published(site: &Arc<Site>, path: &Path) -> Result<(Model, Vec<Published>)> {
    let opened = RefCell::new(HashMap::default());
    let open = |path: &Path| -> io::Result<Data> {
        let file = remote::open(site, path, false)?;
        Ok(opened.borrow_mut().entry(path.to_owned()).or_insert(file).data().into())
    };
    let model = Model::new(Files::open_with(site.clone(), path, &open)?)?;
    if let Some(why) = model.incompleteness() {
        return Err(Error::input(path, format!("it is not a whole model itself: {why}")));
    }
    if !matches!(model.files.storage, Storage::Single | Storage::Shards) {
        return Err(Error::input(path, "it is cut into byte slices or joined from shards; download it instead"));
    }
    let mut opened = opened.into_inner();
    let files = model.files.parts.iter().map(|part| opened.remove(&part.path)).collect::<Option<_>>();
    Ok((model, files.ok_or_else(|| Error::input(path, "its shards are not named alike"))?))
}

/// Runs `work` with a thread for each request that may be under way, however few cores there are.
fn on_many_connections<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    match rayon::ThreadPoolBuilder::new().num_threads(PARALLEL_REQUESTS).build() {
        Ok(pool) => pool.install(work),
        Err(_) => work(),
    }
}
