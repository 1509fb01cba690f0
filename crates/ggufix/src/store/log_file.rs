//! The logs that [`explain`](crate::explain) is given.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use ggufix_format::MAGIC;

use crate::error::IoContext;
use crate::{Error, Result};

const MAX_LOG_BYTES: u64 = 64 << 20;

/// The bytes of a log file. A model, or a log of more than 64 MiB, is refused.
pub fn read_log(path: &Path) -> Result<Vec<u8>> {
    read_log_from(File::open(path).cannot("open", path)?, path)
}

/// The same for any `input`, such as a pipe. Messages call it `name`.
pub fn read_log_from(input: impl Read, name: &Path) -> Result<Vec<u8>> {
    let mut log = Vec::new();
    input.take(MAX_LOG_BYTES + 1).read_to_end(&mut log).cannot("read", name)?;
    // A log may begin with the word GGUF, but then no zero byte follows.
    if log.starts_with(&MAGIC) && log.get(5) == Some(&0) {
        return Err(Error::Usage("this is a model, not a log; `ggufix check` looks at models".into()));
    }
    if log.len() as u64 > MAX_LOG_BYTES {
        return Err(Error::Usage("the log is over 64 MiB; pass only the run that failed".into()));
    }
    Ok(log)
}
