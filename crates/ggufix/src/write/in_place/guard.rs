//! Who else has a stake in a file: another writer, another name, a cache, a running model.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;
use ggufix_format::{FileReader, if_present};
use same_file::Handle;

use crate::data::Data;
use crate::error::IoContext;
use crate::{Error, Result};

const USE_OUTPUT: &str = "write a new file with -o";

/// A file that is open for writing, and locked against other writers.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Locked(Arc<Handle>);

impl Locked {
    pub(super) fn file(&self) -> &File {
        self.0.as_file()
    }

    /// Its bytes as they are now.
    pub(super) fn contents(&self, path: &Path) -> Result<Data> {
        self.file().try_clone().and_then(FileReader::new).map(Data::new).cannot("read", path)
    }
}

/// The locks of one job. A lock belongs to the file, so it follows the file through renames.
#[derive(Default)]
pub(super) struct Locks(HashSet<Locked>);

impl Locks {
    /// The file that has this name now, if there is one.
    pub(super) fn hold(&mut self, path: &Path) -> Result<Option<Locked>> {
        let Some(metadata) = if_present(path.metadata()).cannot("open", path)? else { return Ok(None) };
        if !metadata.is_file() {
            return Err(Error::in_place(path, "it is not a regular file"));
        }
        let named = || Handle::from_path(path).map(|handle| Locked(Arc::new(handle))).cannot("open", path);
        if let Some(held) = self.0.get(&named()?) {
            return Ok(Some(held.clone()));
        }
        let locked = self.add(open_for_writing(path).cannot("write", path)?, path)?;
        // The writer that had the lock until now may have put another file in its place.
        if locked == named()? { Ok(Some(locked)) } else { Err(busy(path)) }
    }

    pub(super) fn add(&mut self, file: File, path: &Path) -> Result<Locked> {
        // A lock on Windows would bar readers too. There the sharing mode keeps writers out.
        if cfg!(unix) {
            file.try_lock().or_else(|error| match io::Error::from(error) {
                error if error.kind() == io::ErrorKind::WouldBlock => Err(busy(path)),
                error => Err(error).cannot("lock", path),
            })?;
        }
        let locked = Locked(Arc::new(Handle::from_file(file).cannot("lock", path)?));
        self.0.insert(locked.clone());
        Ok(locked)
    }
}

impl Drop for Locks {
    /// Closing is not enough: a child that another thread is just starting shares the descriptor.
    fn drop(&mut self) {
        self.0.iter().for_each(|locked| drop(locked.file().unlock()));
    }
}

fn busy(path: &Path) -> Error {
    Error::in_place(path, "another process is writing it and holds its lock")
}

fn open_for_writing(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    // FILE_SHARE_READ | FILE_SHARE_DELETE
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, 1 | 4);
    options.read(true).write(true).open(path)
}

/// Refuses a URL, an `ollama://` name, and a file in a cache that names its files by their hashes.
pub(super) fn check_place(path: &Path) -> Result<()> {
    let refuse = |why: &str| Err(Error::in_place(path, format!("{why}; {USE_OUTPUT}")));
    let Ok(real) = path.canonicalize() else {
        return if path.to_string_lossy().contains("://") { refuse("it is not a local file") } else { Ok(()) };
    };
    let names: Vec<_> = real.iter().map(|name| name.to_string_lossy()).collect();
    let is_repository = |name: &str| ["models--", "datasets--", "spaces--"].iter().any(|kind| name.starts_with(kind));
    let is_hash = |name: &str| name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let in_hub_cache = names.windows(2).any(|it| is_repository(&it[0]) && matches!(&*it[1], "blobs" | "snapshots"));
    match &names[..] {
        [.., folder, name] if folder == "blobs" && name.starts_with("sha256") => {
            refuse("it is a blob in Ollama's store, which is named by its hash")
        }
        [.., folder, name] if in_hub_cache || (folder == "blobs" && is_hash(name)) => {
            refuse("it is in Hugging Face's cache, which takes it for the published file")
        }
        _ => Ok(()),
    }
}

/// Refuses a file that is read-only, or has another name whose contents would change too.
pub(super) fn check_ownership(locked: &Locked, path: &Path) -> Result<()> {
    let metadata = locked.file().metadata().cannot("read", path)?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::nlink(&metadata) > 1 {
        return Err(Error::in_place(path, format!("it is hard-linked, so its other names share it; {USE_OUTPUT}")));
    }
    if metadata.permissions().readonly() {
        return Err(Error::in_place(path, format!("it is read-only; {USE_OUTPUT}")));
    }
    Ok(())
}

/// Refuses files that a process has mapped: its weights would move under it.
#[cfg(target_os = "linux")]
pub(super) fn check_unmapped<'a>(paths: impl Iterator<Item = &'a Path>) -> Result<()> {
    use std::os::unix::fs::MetadataExt;

    let identify = |path: &'a Path| {
        let (metadata, real) = (path.metadata().ok()?, path.canonicalize().ok()?);
        let device = format!("{:02x}:{:02x}", rustix::fs::major(metadata.dev()), rustix::fs::minor(metadata.dev()));
        Some((metadata.ino().to_string(), (path, device, real)))
    };
    let by_inode: foldhash::HashMap<String, _> = paths.filter_map(identify).collect();
    // Another user's process cannot be looked into, and one may end at any time.
    for process in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let read =
            |name| String::from_utf8_lossy(&std::fs::read(process.path().join(name)).unwrap_or_default()).into_owned();
        for line in read("maps").lines() {
            let mut fields = line.split(' ').skip(3);
            let (device, found) = (fields.next(), fields.next().and_then(|inode| by_inode.get(inode)));
            // On Btrfs and overlays the device here is not the one that `stat` gives, but the path is.
            if let Some((path, ..)) =
                found.filter(|(_, own, real)| device == Some(own) || line.ends_with(&*real.to_string_lossy()))
            {
                let (name, id) = (crate::words::quote(read("comm").trim()), process.file_name());
                let why = format!("{name} (process {}) has it mapped; stop that, or {USE_OUTPUT}", id.display());
                return Err(Error::in_place(path, why));
            }
        }
    }
    Ok(())
}

/// This system does not show what is mapped.
#[cfg(not(target_os = "linux"))]
pub(super) fn check_unmapped<'a>(_: impl Iterator<Item = &'a Path>) -> Result<()> {
    Ok(())
}
