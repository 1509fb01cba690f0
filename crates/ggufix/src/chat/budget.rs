//! The memory and the time that rendering may use.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use minijinja::value::{Object, ValueKind};
use minijinja::{Error, ErrorKind, State, Value};

/// Bytes in one value, and in a prompt. The sample conversations come to a few thousand.
pub(super) const MAX_BYTES: usize = 256 << 10;
/// Bytes in all the values that are used, counted each time.
pub(super) const BUDGET: usize = 16 << 20;
/// What an item of a list or a table costs beside its text.
const ITEM_BYTES: usize = 64;
const MAX_NESTING: usize = 32;
/// Fuel counts a search through a long text as one step. Published templates take milliseconds.
const MAX_TIME: Duration = Duration::from_secs(3);

thread_local! {
    /// Each template has a thread of its own.
    static STARTED: Instant = Instant::now();
}

#[derive(Debug, Default)]
struct Spent(AtomicUsize);

impl Object for Spent {}

/// A rendering that is too large ends as one that is too long does.
fn exhausted() -> Error {
    ErrorKind::OutOfFuel.into()
}

/// Pays for a value of this many bytes, before it is made.
pub(super) fn spend(state: &State, bytes: usize) -> Result<(), Error> {
    let spent = state.get_or_set_temp_object("spent", Spent::default);
    let within = bytes <= MAX_BYTES && spent.0.fetch_add(bytes, Ordering::Relaxed) <= BUDGET;
    within.then_some(()).ok_or_else(exhausted)
}

/// Pays for a value that exists.
pub(super) fn paid(state: &State, value: Value) -> Result<Value, Error> {
    if STARTED.with(Instant::elapsed) > MAX_TIME {
        return Err(exhausted());
    }
    let bytes = size(&value)?;
    if bytes > 0 {
        spend(state, bytes)?;
    }
    // minijinja joins and slices lists lazily, so even an empty one could stand for any amount of work.
    let is_list = matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable);
    Ok(if is_list && value.downcast_object_ref::<Vec<Value>>().is_none() { value.try_iter()?.collect() } else { value })
}

/// The bytes in a value and all that it holds. A value that holds itself has too many.
pub(super) fn size(value: &Value) -> Result<usize, Error> {
    let mut bytes = 0;
    measure(value, 0, &mut bytes).map(|()| bytes)
}

fn measure(value: &Value, depth: usize, bytes: &mut usize) -> Result<(), Error> {
    *bytes += value.as_str().map_or(0, str::len);
    if *bytes > MAX_BYTES || depth > MAX_NESTING {
        return Err(exhausted());
    }
    let items = value.as_object().and_then(|_| value.try_iter().ok());
    for item in items.into_iter().flatten() {
        *bytes += ITEM_BYTES;
        measure(&item, depth + 1, bytes)?;
        if value.kind() == ValueKind::Map {
            measure(&value.get_item(&item)?, depth + 1, bytes)?;
        }
    }
    Ok(())
}

/// Collects a prompt, up to [`MAX_BYTES`].
#[derive(Default)]
pub(super) struct Prompt(pub(super) Vec<u8>);

impl std::io::Write for Prompt {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let room = bytes.len().min(MAX_BYTES - self.0.len());
        self.0.extend(&bytes[..room]);
        Ok(room)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
