//! A web server, or a repository on the Hub.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ggufix_format::ReadAt;
use ggufix_hub::{OpenOptions, Published, Site, Spool};

use crate::Store;
use crate::model::file_names::ShardName;

pub(crate) fn open(site: &Site, path: &Path, may_be_cached: bool) -> io::Result<Published> {
    // Only the first shard has the keys.
    let has_small_header = ShardName::parse(path).is_some_and(|name| name.index > 0);
    site.open(path, OpenOptions { may_be_cached, has_small_header })
}

impl Store for Site {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn ReadAt>> {
        Ok(open(self, path, true)?.data())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let mut files = self.files(folder)?;
        files.retain(|file| file.parent() == Some(folder));
        Ok(files)
    }

    fn is_folder(&self, path: &Path) -> io::Result<bool> {
        Site::is_folder(self, path)
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn keep_reads_in(&self, folder: &Path) {
        // Without a spool, the bytes are fetched again.
        if let Ok(spool) = Spool::in_folder(folder) {
            self.keep_in(spool);
        }
    }
}
