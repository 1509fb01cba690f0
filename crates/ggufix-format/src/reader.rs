//! The tolerant reader: it stops only where the bytes can no longer be understood, and keeps all before that.

use std::sync::Arc;
use std::{fmt, io};

use crate::array::Items;
use crate::cursor::{Cursor, Halt, Step};
use crate::{
    Array, ByteOrder, Header, Key, MAGIC, ReadAt, Strings, TensorInfo, TensorType, Text, Value, ValueType, limits,
};

/// What [`read`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Parsed {
    /// Every key and tensor entry that was read whole.
    pub header: Header,
    /// The number of keys that the file announces.
    pub declared_keys: u64,
    /// The number of tensors that the file announces.
    pub declared_tensors: u64,
    /// Where each key's entry begins.
    pub key_positions: Vec<u64>,
    /// Where the last whole entry ends. In a whole header, the padding begins here.
    pub end: u64,
    /// Why the header could not be read to its end, if so.
    pub stop: Option<Stop>,
}

impl Parsed {
    /// Where the data section begins.
    pub fn data_start(&self) -> u64 {
        self.end.next_multiple_of(self.header.alignment())
    }
}

/// The place at which a header stops making sense.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stop {
    /// The position in the file.
    pub at: u64,
    /// The table being read.
    pub section: Section,
    /// The name of the entry being read, if the reader got that far.
    pub entry: Option<Text>,
    /// What stood there.
    pub reason: StopReason,
}

/// The parts of a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    /// The magic bytes, the version and the two counts.
    Preamble,
    /// The key table.
    Keys,
    /// The tensor table.
    Tensors,
}

/// Why the reader stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StopReason {
    /// The file does not begin with `GGUF`.
    NoMagic,
    /// The version is not 1, 2 or 3.
    UnknownVersion(u32),
    /// The file ends inside the header.
    EndOfFile,
    /// A value's type tag is none of the thirteen, so its length is unknown.
    UnknownValueType(u32),
    /// A count or length is past one of the [`limits`].
    OverLimit {
        /// What was counted.
        what: &'static str,
        /// The number in the file.
        found: u64,
        /// The most that is accepted.
        limit: u64,
    },
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoMagic => write!(f, "the file does not begin with \"GGUF\""),
            Self::UnknownVersion(version) => write!(f, "the version is {version}, and only 1, 2 and 3 exist"),
            Self::EndOfFile => write!(f, "the file ends"),
            Self::UnknownValueType(tag) => write!(f, "a value has type {tag}, and only 0 to 12 exist"),
            Self::OverLimit { what, found, limit } => write!(f, "it claims {found} {what}, and the limit is {limit}"),
        }
    }
}

/// Reads the header at the start of `source`. Damage is not an error: it is described in [`Parsed::stop`].
pub fn read(source: &dyn ReadAt) -> io::Result<Parsed> {
    let (cursor, parsed) = (Cursor::new(source), Parsed::default());
    let mut reader = Reader { cursor, parsed, section: Section::Preamble, entry: None, inner_arrays: 0 };
    match reader.header() {
        Ok(()) => {}
        Err(Halt::Io(error)) => return Err(error),
        Err(Halt::Stop { at, reason }) => {
            reader.parsed.stop = Some(Stop { at, section: reader.section, entry: reader.entry, reason });
        }
    }
    Ok(reader.parsed)
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    parsed: Parsed,
    section: Section,
    entry: Option<Text>,
    inner_arrays: u64,
}

impl Reader<'_> {
    fn header(&mut self) -> Step<()> {
        self.preamble()?;
        self.parsed.end = self.cursor.position();

        self.section = Section::Keys;
        for _ in 0..self.cursor.within("keys", self.parsed.declared_keys, limits::KEYS)? {
            let name = self.name()?;
            let ty = self.value_type()?;
            let value = self.value(ty)?;
            self.parsed.header.keys.push(Key { name, value });
            self.parsed.key_positions.push(self.parsed.end);
            self.finish_entry();
        }

        self.section = Section::Tensors;
        for _ in 0..self.cursor.within("tensors", self.parsed.declared_tensors, limits::TENSORS)? {
            let name = self.name()?;
            let rank = self.cursor.u32()?;
            let rank = self.cursor.within("dimensions", rank.into(), limits::RANK)?;
            let dims = (0..rank).map(|_| self.cursor.count()).collect::<Step<_>>()?;
            let (ty, offset) = (TensorType(self.cursor.u32()?), self.cursor.u64()?);
            self.parsed.header.tensors.push(TensorInfo { name, dims, ty, offset });
            self.finish_entry();
        }
        Ok(())
    }

    fn preamble(&mut self) -> Step<()> {
        match self.cursor.number() {
            Ok(MAGIC) => {}
            Err(Halt::Io(error)) => return Err(Halt::Io(error)),
            _ => return Err(Halt::Stop { at: 0, reason: StopReason::NoMagic }),
        }
        // Nothing but the version tells the byte order.
        let (version, byte_order) = match self.cursor.u32()? {
            version @ 1..=3 => (version, ByteOrder::Little),
            swapped if (1..=3).contains(&swapped.swap_bytes()) => (swapped.swap_bytes(), ByteOrder::Big),
            version => return Err(Halt::Stop { at: 4, reason: StopReason::UnknownVersion(version) }),
        };
        self.parsed.header.version = version;
        self.parsed.header.byte_order = byte_order;
        self.cursor.short_counts = version == 1;
        self.cursor.byte_order = byte_order;
        self.parsed.declared_tensors = self.cursor.count()?;
        self.parsed.declared_keys = self.cursor.count()?;
        Ok(())
    }

    fn name(&mut self) -> Step<Text> {
        let name = self.string("bytes in a name", limits::NAME_BYTES)?;
        self.entry = Some(name.clone());
        Ok(name)
    }

    fn finish_entry(&mut self) {
        self.parsed.end = self.cursor.position();
        self.entry = None;
    }

    fn string(&mut self, what: &'static str, limit: u64) -> Step<Text> {
        let (len, mut bytes) = (self.cursor.limited_count(what, limit)?, Vec::new());
        self.cursor.append(len, &mut bytes)?;
        Ok(bytes.into())
    }

    fn value_type(&mut self) -> Step<ValueType> {
        let (at, tag) = (self.cursor.position(), self.cursor.u32()?);
        ValueType::from_tag(tag).ok_or(Halt::Stop { at, reason: StopReason::UnknownValueType(tag) })
    }

    fn value(&mut self, ty: ValueType) -> Step<Value> {
        match (ty, ty.width()) {
            (_, Some(width)) => {
                let bytes = self.numbers(1, width)?;
                Value::from_le_bytes(ty, &bytes).ok_or_else(|| self.cursor.halt(StopReason::EndOfFile))
            }
            (ValueType::String, None) => self.string("bytes in a string", limits::STRING_BYTES).map(Value::String),
            (_, None) => self.array(1).map(Value::Array),
        }
    }

    /// The next `count` numbers, as little-endian bytes.
    fn numbers(&mut self, count: u64, width: usize) -> Step<Vec<u8>> {
        let mut bytes = Vec::new();
        self.cursor.append(count * width as u64, &mut bytes)?;
        if self.cursor.byte_order == ByteOrder::Big {
            bytes.chunks_exact_mut(width).for_each(<[u8]>::reverse);
        }
        Ok(bytes)
    }

    fn array(&mut self, depth: u64) -> Step<Array> {
        self.cursor.within("levels of nested arrays", depth, limits::NESTING)?;
        let ty = self.value_type()?;
        let count = self.cursor.limited_count("items in an array", limits::ARRAY_ITEMS)?;
        let items = match (ty, ty.width()) {
            (_, Some(width)) => Items::Fixed { ty, width, bytes: self.numbers(count, width)? },
            (ValueType::String, None) => Items::Strings(self.strings(count)?),
            (_, None) => {
                self.inner_arrays += count;
                self.cursor.within("arrays within arrays", self.inner_arrays, limits::INNER_ARRAYS)?;
                Items::Arrays((0..count).map(|_| self.array(depth + 1)).collect::<Step<_>>()?)
            }
        };
        Ok(Array(Arc::new(items)))
    }

    fn strings(&mut self, count: u64) -> Step<Strings> {
        self.cursor.require(count * if self.cursor.short_counts { 4 } else { 8 })?;
        let mut strings = Strings::default();
        strings.ends.try_reserve_exact(count as usize).map_err(|error| Halt::Io(error.into()))?;
        for _ in 0..count {
            let len = self.cursor.limited_count("bytes in a string", limits::STRING_BYTES)?;
            self.cursor.append(len, &mut strings.bytes)?;
            strings.ends.push(strings.bytes.len());
        }
        Ok(strings)
    }
}
