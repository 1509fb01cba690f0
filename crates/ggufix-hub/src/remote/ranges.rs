//! Range requests for one file. Each answer must have the bytes that were asked for, from the same version of it.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use ureq::http::Method;

use super::client::{Answer, Client};
use super::retry::{Failure, retry};
use super::{lock, refusal};

const CHANGED: &str = "the file changed on the server while it was being read; run the command again";
const NO_CONTENT_RANGE: &str = "the server does not say which range it sends, or how long the file is";
const NO_RANGES: &str = "the server does not support range requests; download the file, and use the copy";

/// The hash that the Hub publishes for a large file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Sha256(pub [u8; 32]);

impl Sha256 {
    /// Reads 64 hexadecimal digits, in either case.
    pub fn from_hex(text: &str) -> Option<Self> {
        if text.len() != 64 || !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return None;
        }
        let mut bytes = [0; 32];
        for (index, byte) in bytes.iter_mut().enumerate() {
            *byte = u8::from_str_radix(&text[2 * index..][..2], 16).ok()?;
        }
        Some(Self(bytes))
    }

    /// The hash in one of the Hub's entity tags. The tag of a small file holds git's shorter hash instead.
    pub(super) fn in_tag(tag: &str) -> Option<Self> {
        Self::from_hex(tag.trim_start_matches("W/").trim_matches('"'))
    }

    /// The 64 digits, in lower case.
    pub fn to_hex(self) -> String {
        self.0.map(|byte| format!("{byte:02x}")).concat()
    }
}

/// What is known of a file before its first byte is asked for.
#[derive(Default)]
pub(super) struct Link {
    pub(super) url: String,
    /// What it lies in on the Hub: a `repository` or a `bucket`.
    pub(super) on_hub: Option<&'static str>,
    /// The tags of a bucket's files look like a SHA-256, but are another kind of hash.
    pub(super) has_other_hash: bool,
    /// Where `url` redirects to.
    pub(super) target: Option<String>,
    pub(super) len: Option<u64>,
    pub(super) sha256: Option<Sha256>,
}

pub(super) struct Ranges {
    client: Arc<Client>,
    url: String,
    on_hub: Option<&'static str>,
    has_other_hash: bool,
    /// Where `url` redirects to. Asking there directly saves a request each time, and the Hub limits their number.
    target: Mutex<Option<String>>,
    len: OnceLock<u64>,
    sha256: OnceLock<Sha256>,
    /// The `ETag`, or else the date, that the first bytes came with.
    version: OnceLock<String>,
}

impl Ranges {
    pub(super) fn new(client: Arc<Client>, link: Link) -> Self {
        let Link { url, on_hub, has_other_hash, target, len, sha256 } = link;
        let len = len.map(OnceLock::from).unwrap_or_default();
        let sha256 = sha256.map(OnceLock::from).unwrap_or_default();
        Self { client, url, on_hub, has_other_hash, target: Mutex::new(target), len, sha256, version: OnceLock::new() }
    }

    /// The length of the file, once anything has told it.
    pub(super) fn len(&self) -> Option<u64> {
        self.len.get().copied()
    }

    pub(super) fn sha256(&self) -> Option<&Sha256> {
        if self.has_other_hash { None } else { self.sha256.get() }
    }

    /// Fills `buffer` from `offset`, as far as the file goes, and returns how far that is.
    pub(super) fn fetch(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let mut done = 0;
        while done < buffer.len() && self.len().is_none_or(|len| offset + (done as u64) < len) {
            done += retry(|| self.fetch_some(offset + done as u64, &mut buffer[done..]))?;
        }
        Ok(done)
    }

    /// One request. A body that breaks off is not a failure if it brought any bytes.
    fn fetch_some(&self, offset: u64, buffer: &mut [u8]) -> Result<usize, Failure> {
        let range = offset..self.len().unwrap_or(u64::MAX).min(offset + buffer.len() as u64);
        let mut answer = self.ask(&range)?;
        let count = self.accept(&answer, &range)? as usize;
        let mut body = answer.response.body_mut().as_reader();
        let mut done = 0;
        while done < count {
            match body.read(&mut buffer[done..count]) {
                Ok(0) | Err(_) if done > 0 => break,
                Ok(0) => return Err(Failure::temporary("the server sends an empty answer")),
                Ok(more) => done += more,
                Err(error) => return Err(self.client.failure(error.into(), "the connection broke")),
            }
        }
        if done == count {
            // Seeing the end of the body frees the connection for the next request.
            let _ = body.read(&mut [0]);
        }
        self.client.count_received(done);
        Ok(done)
    }

    fn ask(&self, range: &Range<u64>) -> Result<Answer, Failure> {
        let target = lock(&self.target).clone();
        if let Some(target) = target {
            let answer = self.client.send_redirected(&Method::GET, &self.url, &target, Some(range))?;
            // A signed address expires, and the file's own address then gives a new one.
            if !matches!(answer.status(), 300..=410) {
                return Ok(answer);
            }
        }
        let answer = self.client.send(&Method::GET, &self.url, Some(range))?;
        let was_redirected = !answer.redirects.is_empty();
        *lock(&self.target) = if was_redirected { Some(answer.url.clone()) } else { None };
        Ok(answer)
    }

    /// How many bytes from the start of `range` the body of `answer` holds.
    fn accept(&self, answer: &Answer, range: &Range<u64>) -> Result<u64, Failure> {
        let (sent, len) = match (answer.status(), answer.response.body().content_length()) {
            (206, _) => match answer.header("content-range").and_then(content_range) {
                Some(stated) => stated,
                None => return Err(Failure::refusal(NO_CONTENT_RANGE)),
            },
            (200, Some(len)) => (0..len, len),
            (200, None) => return Err(without_ranges(answer)),
            (416, _) if range.start == 0 => (0..0, 0),
            (404 | 410 | 412 | 416, _) if self.version.get().is_some() => return Err(Failure::refusal(CHANGED)),
            _ => return Err(refusal::explain(answer, &self.client, self.on_hub)),
        };
        if answer.header("content-encoding").is_some_and(|encoding| !encoding.eq_ignore_ascii_case("identity")) {
            return Err(Failure::refusal("the server sends the file compressed, so it cannot be read in ranges"));
        }
        let version = answer.header("etag").or(answer.header("last-modified")).unwrap_or_default();
        let version = version.trim_start_matches("W/").to_owned();
        let same_hash = answer
            .first_header("x-linked-etag")
            .and_then(Sha256::in_tag)
            .is_none_or(|hash| equals_first(&self.sha256, hash));
        if !(same_hash && equals_first(&self.len, len) && equals_first(&self.version, version)) {
            return Err(Failure::refusal(CHANGED));
        }
        if sent.start == range.start && sent.end <= range.end {
            Ok(sent.end - sent.start)
        } else if answer.status() == 200 {
            Err(without_ranges(answer))
        } else {
            Err(Failure::refusal("the server sends another range than the one asked for"))
        }
    }
}

/// Whether `value` equals the first one that was seen. If there was none, it becomes the first.
fn equals_first<T: Clone + PartialEq>(first: &OnceLock<T>, value: T) -> bool {
    *first.get_or_init(|| value.clone()) == value
}

fn without_ranges(answer: &Answer) -> Failure {
    Failure::refusal(match answer.response.body().mime_type() {
        Some("text/html") => "it is a web page, not a file; use the address of its download link",
        _ => NO_RANGES,
    })
}

/// The range and the file's length in `bytes 0-9/100`.
fn content_range(header: &str) -> Option<(Range<u64>, u64)> {
    let (range, len) = header.strip_prefix("bytes ")?.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    // No file is longer than the largest i64, so sums of two such numbers cannot overflow.
    let number = |text: &str| u64::try_from(text.trim().parse::<i64>().ok()?).ok();
    let first = number(first)?;
    let last = number(last)?;
    let len = number(len)?;
    if first <= last && last < len { Some((first..last + 1, len)) } else { None }
}
