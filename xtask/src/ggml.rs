//! ggml's own decoders and encoders, called in the `libggml-base` of an installed llama.cpp.

use std::ffi::{CStr, c_char, c_int};

use anyhow::{Context, Result};
use ggufix_format::{Block, TensorType};
use libloading::Library;

use crate::llama::Build;

type ToFloat = unsafe extern "C" fn(*const u8, *mut f32, i64);
type FromFloat = unsafe extern "C" fn(*const f32, *mut u8, i64);

/// `struct ggml_type_traits` of ggml.h.
#[repr(C)]
#[derive(Clone, Copy)]
struct Traits {
    name: *const c_char,
    weights: i64,
    interleave: i64,
    bytes: usize,
    is_quantized: bool,
    to_float: Option<ToFloat>,
    from_float_ref: Option<FromFloat>,
}

/// One build's library.
pub struct Ggml {
    /// The runtime as `--for` spells it.
    pub runtime: String,
    /// Every type that the build has, retired ones aside.
    pub types: Vec<Type>,
}

/// What a build knows about a type.
pub struct Type {
    pub id: TensorType,
    pub name: String,
    pub block: Block,
    to_float: Option<ToFloat>,
    from_float: Option<FromFloat>,
}

impl Ggml {
    /// Build 9222, then the newest.
    pub fn both() -> Result<[Self; 2]> {
        Ok([Self::load(Build::b9222()?)?, Self::load(Build::newest()?)?])
    }

    fn load(build: Build) -> Result<Self> {
        // The library does not check an id, so the number of types has to come from its header.
        let header = std::fs::read_to_string(build.include.join("ggml.h"))?;
        let count = header.lines().find_map(|line| line.trim().strip_prefix("GGML_TYPE_COUNT"));
        let count: c_int = count.context("ggml.h has no GGML_TYPE_COUNT")?.trim_matches([' ', '=', ',']).parse()?;

        let mut types = Vec::new();
        // SAFETY: the signatures are those of ggml.h and ggml-quants.h, ids are below the count, and the library is
        // never unloaded, so its functions and names stay valid.
        unsafe {
            let path = build.lib.join(libloading::library_filename("ggml-base"));
            let library = Box::leak(Box::new(Library::new(path)?));
            let traits_of = library.get::<unsafe extern "C" fn(c_int) -> *const Traits>(b"ggml_get_type_traits")?;
            for id in 0..count {
                let (mut traits, id) = (*traits_of(id), TensorType(id as u32));
                if id == TensorType::Q8_K {
                    // ggml has this decoder but leaves it out of its table.
                    traits.to_float = Some(*library.get(b"dequantize_row_q8_K")?);
                }
                if traits.weights > 0 {
                    types.push(Type {
                        id,
                        name: CStr::from_ptr(traits.name).to_str()?.into(),
                        block: Block { weights: traits.weights as usize, bytes: traits.bytes },
                        to_float: traits.to_float,
                        from_float: traits.from_float_ref,
                    });
                }
            }
        }
        Ok(Self { runtime: build.runtime, types })
    }

    pub fn get(&self, id: TensorType) -> Option<&Type> {
        self.types.iter().find(|ty| ty.id == id)
    }
}

impl Type {
    pub fn decodes(&self) -> bool {
        self.to_float.is_some()
    }

    pub fn encodes(&self) -> bool {
        self.from_float.is_some()
    }

    /// The bytes that hold so many weights.
    pub fn bytes_of(&self, weights: usize) -> usize {
        weights / self.block.weights * self.block.bytes
    }

    pub fn decode(&self, blocks: &[u8], out: &mut [f32]) {
        self.check(blocks, out);
        // SAFETY: the lengths agree, and the blocks are aligned.
        unsafe { self.to_float.expect("ggml has a decoder")(blocks.as_ptr(), out.as_mut_ptr(), out.len() as i64) }
    }

    pub fn encode(&self, values: &[f32], out: &mut [u8]) {
        self.check(out, values);
        // SAFETY: the lengths agree, and the blocks are aligned.
        unsafe { self.from_float.expect("ggml has an encoder")(values.as_ptr(), out.as_mut_ptr(), values.len() as i64) }
    }

    fn check(&self, blocks: &[u8], values: &[f32]) {
        assert!(values.len().is_multiple_of(self.block.weights) && blocks.len() == self.bytes_of(values.len()));
        assert!(blocks.as_ptr().cast::<f32>().is_aligned());
    }
}

/// An endless seeded stream (SplitMix64).
pub fn noise(seed: u64) -> impl Iterator<Item = u64> {
    (1..).map(move |step: u64| {
        let state = seed.wrapping_add(step.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    })
}

/// Seeded bytes, of which any are valid blocks of any type.
pub fn random_bytes(seed: u64, len: usize) -> Vec<u8> {
    noise(seed).flat_map(u64::to_le_bytes).take(len).collect()
}

/// Seeded values in a bell around zero, as trained weights are.
pub fn random_weights(seed: u64) -> impl Iterator<Item = f32> {
    noise(seed).map(|word| (0..4).map(|part| f32::from((word >> (16 * part)) as i16)).sum::<f32>() / 1e6)
}
