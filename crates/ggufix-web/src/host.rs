//! What the worker does for the core. `page/worker/host.ts` is the other side.
//!
//! A file is known by a key: its URL, or the number of its group, a colon and its path.

use std::io;
use std::sync::Mutex;

use ggufix::format::ReadAt;
use ggufix::{Progress, Stage};
use wasm_bindgen::prelude::*;

// Sizes and offsets are `f64`, which holds every whole number up to 9 petabytes.
#[wasm_bindgen(js_namespace = ggufixHost)]
extern "C" {
    /// The paths of the files in a group.
    pub fn paths(group: u32) -> Vec<String>;

    /// The size of a file, or nothing if there is no such file.
    #[wasm_bindgen(catch)]
    fn size(key: &str) -> Result<Option<f64>, JsValue>;

    #[wasm_bindgen(catch)]
    fn read(key: &str, offset: f64, buffer: &mut [u8]) -> Result<(), JsValue>;

    #[wasm_bindgen(catch, js_name = fetchText)]
    fn fetch_text(url: &str) -> Result<String, JsValue>;

    /// Adds bytes to those that go with the answer.
    #[wasm_bindgen(js_name = appendBytes)]
    pub fn append_bytes(bytes: &[u8]);

    /// Adds a slice of a file in a group to them, without reading it.
    #[wasm_bindgen(js_name = appendSlice)]
    pub fn append_slice(key: &str, start: f64, end: f64);

    fn progress(stage: &str, done: f64, total: f64);
}

#[wasm_bindgen]
extern "C" {
    /// What the worker throws: a JavaScript `Error`.
    type Thrown;

    #[wasm_bindgen(method, getter)]
    fn message(this: &Thrown) -> String;
}

fn io_error(thrown: JsValue) -> io::Error {
    io::Error::other(thrown.unchecked_into::<Thrown>().message())
}

/// The body of the answer to a request for `url`.
pub fn text_at(url: &str) -> io::Result<String> {
    fetch_text(url).map_err(io_error)
}

/// A file that the worker reads.
pub struct HostFile {
    pub key: String,
    len: u64,
}

impl HostFile {
    pub fn open(key: String) -> io::Result<Self> {
        match size(&key).map_err(io_error)? {
            Some(len) => Ok(Self { key, len: len as u64 }),
            None => Err(io::Error::new(io::ErrorKind::NotFound, "it is not there")),
        }
    }

    pub fn in_group(group: u32, path: &str) -> io::Result<Self> {
        Self::open(format!("{group}:{path}"))
    }
}

impl ReadAt for HostFile {
    fn len(&self) -> u64 {
        self.len
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        if offset.checked_add(buffer.len() as u64).is_none_or(|end| end > self.len) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        read(&self.key, offset as f64, buffer).map_err(io_error)
    }
}

/// Passes the progress of long work on to the page.
#[derive(Default)]
pub struct HostProgress(Mutex<Pass>);

#[derive(Default)]
struct Pass {
    stage: &'static str,
    done: u64,
    total: u64,
}

impl Progress for HostProgress {
    fn begin(&self, stage: Stage, total: u64) {
        if let Ok(mut pass) = self.0.lock() {
            *pass = Pass { stage: if stage == Stage::Verifying { "verifying" } else { "reading" }, done: 0, total };
        }
        self.advance(0);
    }

    fn advance(&self, bytes: u64) {
        if let Ok(mut pass) = self.0.lock() {
            pass.done = pass.done.saturating_add(bytes);
            progress(pass.stage, pass.done as f64, pass.total as f64);
        }
    }
}
