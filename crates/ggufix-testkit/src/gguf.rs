//! A model in memory, to be damaged.

use ggufix_format::{self as format, ByteOrder, Header, Key, TensorInfo, TensorType, Value};

pub const TOKENS: &str = "tokenizer.ggml.tokens";
pub const TYPES: &str = "tokenizer.ggml.token_type";
pub const MERGES: &str = "tokenizer.ggml.merges";

/// A whole model in memory. Nothing about it is validated, so it can be broken in any way.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gguf {
    pub header: Header,
    /// The bytes of each of the header's tensors.
    pub data: Vec<Vec<u8>>,
}

impl Gguf {
    /// Reads a file whose header is whole.
    pub fn parse(bytes: &[u8]) -> Self {
        let parsed = format::read(&bytes.to_vec()).unwrap();
        assert_eq!(parsed.stop, None);
        let (start, mut header) = (parsed.data_start(), parsed.header);
        let data = header.tensors.iter_mut().map(|tensor| {
            let from = start + std::mem::take(&mut tensor.offset);
            bytes[from as usize..][..tensor.ty.size_of(&tensor.dims).unwrap() as usize].to_vec()
        });
        Self { data: data.collect(), header }
    }

    /// Sets a key in its place, or adds it.
    pub fn key(mut self, name: &str, value: impl Into<Value>) -> Self {
        match self.header.keys.iter_mut().find(|key| key.name == name) {
            Some(key) => key.value = value.into(),
            None => self.header.keys.push(Key::new(name, value)),
        }
        self
    }

    /// Sets a tensor of noise in its place, or adds it.
    pub fn tensor(self, name: &str, dims: &[u64], ty: TensorType) -> Self {
        self.tensor_of(name, dims, ty, noise(name, dims, ty))
    }

    /// Sets a tensor of these bytes in its place, or adds it.
    pub fn tensor_of(mut self, name: &str, dims: &[u64], ty: TensorType, data: Vec<u8>) -> Self {
        let Some(at) = self.position(name) else { return self.push(name, dims, ty, data) };
        (self.header.tensors[at], self.data[at]) = (TensorInfo::new(name, dims, ty, 0), data);
        self
    }

    /// Adds a tensor at the end, even if the name exists.
    pub fn push(mut self, name: &str, dims: &[u64], ty: TensorType, data: Vec<u8>) -> Self {
        self.header.tensors.push(TensorInfo::new(name, dims, ty, 0));
        self.data.push(data);
        self
    }

    /// Removes every key and tensor with this name.
    pub fn without(mut self, name: &str) -> Self {
        self.header.keys.retain(|key| key.name != name);
        while let Some(at) = self.position(name) {
            self.header.tensors.remove(at);
            self.data.remove(at);
        }
        self
    }

    /// Sets a row of F32 values.
    pub fn floats(self, name: &str, values: &[f32]) -> Self {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.tensor_of(name, &[values.len() as u64], TensorType::F32, bytes)
    }

    /// Adds `len` bytes of weights, which depend on the name.
    pub fn weights(self, name: &str, len: usize) -> Self {
        let dims = [len as u64 / 4];
        self.push(name, &dims, TensorType::F32, noise(name, &dims, TensorType::F32))
    }

    /// Changes one byte of a tensor; of the last, if several have the name.
    pub fn mended(mut self, name: &str, at: usize) -> Self {
        self.data[self.header.tensors.iter().rposition(|entry| entry.name == name).unwrap()][at] ^= 1;
        self
    }

    /// The names and bytes of a set named after `prefix`, with `each` tensors in a shard.
    pub fn set(&self, prefix: &str, each: usize) -> Vec<(String, Vec<u8>)> {
        let shards = self.shards(each);
        let named =
            |(no, shard): (u16, &Self)| (format!("{prefix}-{no:05}-of-{:05}.gguf", shards.len()), shard.bytes());
        (1..).zip(&shards).map(named).collect()
    }

    pub fn position(&self, tensor: &str) -> Option<usize> {
        self.header.tensors.iter().position(|entry| entry.name == tensor)
    }

    pub fn data_of(&self, tensor: &str) -> Vec<u8> {
        self.data[self.position(tensor).unwrap()].clone()
    }

    pub fn items(&self, key: &str) -> Vec<Value> {
        self.header.get(key).unwrap().as_array().unwrap().iter().collect()
    }

    /// Changes the items of an array.
    pub fn edit_items(self, key: &str, edit: impl FnOnce(&mut Vec<Value>)) -> Self {
        let (ty, mut items) = (self.header.get(key).unwrap().as_array().unwrap().item_type(), self.items(key));
        edit(&mut items);
        self.key(key, format::Array::new(ty, items).unwrap())
    }

    pub fn big_endian(mut self) -> Self {
        self.header.byte_order = ByteOrder::Big;
        for (tensor, data) in self.header.tensors.iter().zip(&mut self.data) {
            tensor.ty.info().unwrap().swap_bytes(data);
        }
        self
    }

    /// The file, laid out as ggml does.
    pub fn bytes(&self) -> Vec<u8> {
        self.bytes_with(|_| {})
    }

    /// The file, with a header that `lie` has changed after the data was laid out.
    pub fn bytes_with(&self, lie: impl FnOnce(&mut Header)) -> Vec<u8> {
        let (mut header, alignment) = (self.header.clone(), self.header.alignment() as usize);
        header.pack(self.data.iter().map(|data| data.len() as u64)).unwrap();
        lie(&mut header);
        let mut bytes = Vec::new();
        for piece in [&header.to_bytes().unwrap()].into_iter().chain(&self.data) {
            bytes.extend(piece);
            bytes.resize(bytes.len().next_multiple_of(alignment), 0);
        }
        bytes
    }

    /// The model as `llama-gguf-split` cuts it, with `each` tensors in a shard.
    pub fn shards(&self, each: usize) -> Vec<Self> {
        let pieces = self.header.tensors.chunks(each).zip(self.data.chunks(each));
        let count = pieces.len() as u16;
        let shard = |(no, (tensors, data)): (u16, (&[TensorInfo], &[Vec<u8>]))| {
            let keys = if no == 0 { self.header.keys.clone() } else { Vec::new() };
            let shard =
                Self { header: Header { keys, tensors: tensors.into(), ..self.header.clone() }, data: data.into() };
            shard.key("split.no", no).key("split.count", count).key("split.tensors.count", self.data.len() as i32)
        };
        (0..).zip(pieces).map(shard).collect()
    }
}

/// Seeded bytes for a tensor: small weights where the type can be encoded, and otherwise any bytes.
pub fn noise(seed: &str, dims: &[u64], ty: TensorType) -> Vec<u8> {
    let mut state = seed.bytes().fold(1u64, |state, byte| state.wrapping_mul(131).wrapping_add(byte.into()));
    let mut next = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 40) as u32
    };
    let mut bytes: Vec<u8> = (0..ty.size_of(dims).unwrap()).map(|_| next() as u8).collect();
    if ggufix_quant::can_encode(ty) {
        let weights: Vec<f32> = (0..dims.iter().product()).map(|_| next() as f32 / (1 << 24) as f32 - 0.5).collect();
        ggufix_quant::encode(ty, &weights, &mut bytes).unwrap();
    }
    bytes
}

/// Q4_0 rows of `columns` weights as the retired Arm types store them: `rows` at a time, in turns of `run` bytes.
pub fn interleave(q4_0: &[u8], columns: usize, rows: usize, run: usize) -> Vec<u8> {
    let (row_bytes, mut out) = (columns / 32 * 18, Vec::new());
    for group in q4_0.chunks(rows * row_bytes) {
        for start in (0..row_bytes).step_by(18) {
            let blocks = || group.chunks(row_bytes).map(move |row| &row[start..][..18]);
            out.extend(blocks().flat_map(|block| &block[..2]));
            for turn in (2..18).step_by(run) {
                out.extend(blocks().flat_map(|block| &block[turn..][..run]).map(|byte| byte ^ 0x88));
            }
        }
    }
    out
}
