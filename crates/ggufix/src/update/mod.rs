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
use ggufix_hub::{PARALLEL_REQUESTS, Published, Site, Spool, is_address};
use rebuild::{Means, Rebuild};

use crate::data::Data;
use crate::error::IoContext;
use crate::model::{Files, Storage};
use crate::plan::PlannedFile;
use crate::store::{Location, folder_of, remote};
use crate::write::check_space;
use crate::{Change, Error, Model, Plan, Result, WriteOptions};

const SAMPLE_BYTES: u64 = 1 << 10;

/// The way from a local model to the one that is published at an address.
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
}

/// An [`Update`] that needs the network no more.
#[non_exhaustive]
pub struct Fetched {
    /// Writes the publisher's files. Where there is a published hash, it holds what it has written to that.
    pub plan: Plan,
    /// Whether every file has the SHA-256 that the Hub publishes. If not, kept tensors were only sampled.
    pub proven: bool,
    /// The tensors that were fetched, whole or in part, because the local model has other bytes or none.
    pub tensors: Vec<Text>,
    /// The bytes of the published files that came over the network.
    pub received: u64,
}

impl Update {
    /// Reads the header at the address `from`, which may be any shard of a set. `local` may be cut short.
    pub fn new(local: &Model, from: impl AsRef<Path>) -> Result<Self> {
        let location = Location::of(from.as_ref())?;
        let not_remote = || Error::input(&location.path, "an update comes from an https://, http:// or hf:// address");
        let site = location.site.clone().ok_or_else(not_remote)?;
        check_local(local)?;
        let (published, files) = open_published(&site, &location.path)?;
        let outline = crate::compare::exact_plan(
            local,
            files.iter().map(|file| PlannedFile::exact(file.data().into())).collect(),
        )?;

        let counterparts = on_many_connections(|| counterparts::find(local, &published, &files))?;
        let mut by_shard = vec![Vec::new(); files.len()];
        for (tensor, counterpart) in published.tensors().iter().zip(counterparts) {
            by_shard[tensor.shard].push((tensor, counterpart));
        }
        let shards = published.files.parts.iter().zip(files).zip(by_shard);
        let files = shards.map(|((part, file), tensors)| Rebuild {
            path: part.path.clone(),
            file,
            blocks: blocks::cut(part, tensors),
        });
        Ok(Self { files: files.collect(), local: local.clone(), published, site, outline })
    }

    /// How the published header differs from the local one.
    pub fn changes(&self) -> Vec<Change> {
        self.outline.changes()
    }

    /// Whether a SHA-256 is published for every file.
    pub fn is_provable(&self) -> bool {
        self.files.iter().all(|file| file.file.sha256().is_some())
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
            "no SHA-256 is published for the new file, so the result would be unproven"
        } else if self.files.len() != self.local.paths().len() {
            "the published model is another number of files"
        } else {
            return Ok(());
        };
        Err(Error::in_place(self.local.path(), format!("{why}; write it with -o")))
    }

    /// Fetches what is needed into a nameless file in the folder of `out`, the file that is going to be written.
    pub fn fetch(mut self, out: impl AsRef<Path>, options: &WriteOptions) -> Result<Fetched> {
        let scratch = folder_of(out.as_ref());
        // What the local model lacks is on the disk twice for a moment: as fetched, and in the result.
        check_space(out.as_ref(), self.least_bytes().saturating_mul(2))?;
        let spool = Spool::in_folder(scratch).cannot("write in", scratch)?;
        let means = Means { local: self.local.path(), scratch, spool, progress: options.progress() };
        on_many_connections(|| self.files.iter_mut().try_for_each(|file| file.complete(&means)))?;

        let was_fetched = |tensor: &&crate::Tensor| {
            tensor.place.is_some_and(|place| self.files[place.part].has_fetched(place.start..place.start + tensor.size))
        };
        Ok(Fetched {
            plan: crate::compare::exact_plan(&self.local, self.files.iter().map(Rebuild::planned).collect())?,
            proven: self.is_provable(),
            tensors: self.published.tensors().iter().filter(was_fetched).map(|tensor| tensor.name.clone()).collect(),
            received: self.site.received(),
        })
    }
}

/// A download may be cut anywhere, but a file that was never a model is more likely a slip of the hand.
fn check_local(local: &Model) -> Result<()> {
    if is_address(local.path()) {
        return Err(Error::input(local.path(), "the model to update is a local file; the address goes after --from"));
    }
    let start = local.files.first().file.read_up_to(0, MAGIC.len()).cannot("read", local.path())?;
    if MAGIC.starts_with(&start) {
        Ok(())
    } else {
        Err(Error::input(local.path(), "it is no GGUF file, so there is nothing to keep"))
    }
}

/// The model at `path`, and the file of each shard. The Hub's cache is passed over, since it may hold the very file
/// that is damaged.
fn open_published(site: &Arc<Site>, path: &Path) -> Result<(Model, Vec<Published>)> {
    let opened = RefCell::new(HashMap::default());
    let open = |path: &Path| -> io::Result<Data> {
        let file = remote::open(site, path, false)?;
        Ok(opened.borrow_mut().entry(path.to_owned()).or_insert(file).data().into())
    };
    let model = Model::new(Files::open_with(site.clone(), path, &open)?)?;
    if let Some(why) = model.incompleteness() {
        return Err(Error::input(path, format!("it is no whole model itself: {why}")));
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
