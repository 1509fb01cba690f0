//! The real converter is the judge of the recipes, in the conformance run. These tests hold the evaluator to itself.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ggufix_format::{ReadAt, TensorType};

use crate::{Buffers, Checkpoint, Conversion, Recipe, Stored, Weights};

/// F32 weights that are their own index, plus a start. It counts its reads.
struct Counting {
    start: u64,
    count: u64,
    reads: Arc<AtomicUsize>,
}

impl ReadAt for Counting {
    fn len(&self) -> u64 {
        4 * self.count
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        assert!(offset + buffer.len() as u64 <= self.len());
        self.reads.fetch_add(1, Ordering::Relaxed);
        for (bytes, index) in buffer.as_chunks_mut().0.iter_mut().zip(self.start + offset / 4..) {
            *bytes = (index as f32).to_le_bytes();
        }
        Ok(())
    }
}

fn counting(shape: &[u64], start: u64, reads: &Arc<AtomicUsize>) -> Option<Stored> {
    let data = Counting { start, count: shape.iter().product(), reads: reads.clone() };
    Stored::new(TensorType::F32, shape.into(), Arc::new(data))
}

fn read(weights: &Weights, first: u64, len: u64) -> Vec<f32> {
    let mut out = vec![f32::NAN; len as usize];
    weights.read(first, &mut out, &mut Buffers::default()).unwrap();
    out
}

fn llama(tensors: &[(&str, &[u64])], heads: u64, reads: &Arc<AtomicUsize>) -> crate::Converted {
    let mut checkpoint = Checkpoint::default();
    for (at, (name, shape)) in tensors.iter().enumerate() {
        checkpoint.insert(name, counting(shape, 100 * at as u64, reads));
    }
    let settings = |name: &str| if name == "num_attention_heads" { Some(heads) } else { None };
    Conversion::find("llama", Some("LlamaForCausalLM")).unwrap().convert(&checkpoint, &settings)
}

#[test]
fn the_halves_of_each_head_are_paired() {
    let converted = llama(&[("model.layers.3.self_attn.q_proj.weight", &[8, 1])], 2, &Arc::default());
    assert_eq!(read(&converted.weights("blk.3.attn_q.weight").unwrap(), 0, 8), [0., 2., 1., 3., 4., 6., 5., 7.]);
}

#[test]
fn experts_are_stacked_by_number_and_fused_one_by_one() {
    let names =
        ["0.w1", "1.w1", "0.w3", "1.w3"].map(|end| format!("model.layers.0.block_sparse_moe.experts.{end}.weight"));
    let tensors: Vec<(&str, &[u64])> = names.iter().map(|name| (name.as_str(), &[1, 2][..])).collect();
    let fused = llama(&tensors, 1, &Arc::default()).weights("blk.0.ffn_gate_up_exps.weight").unwrap();
    assert_eq!(fused.shape(), [2, 2, 2]);
    assert_eq!(read(&fused, 0, 8), [0., 1., 200., 201., 100., 101., 300., 301.]);
    let without_the_first = llama(&tensors[1..], 1, &Arc::default());
    assert!(without_the_first.weights("blk.0.ffn_gate_exps.weight").is_none());
}

#[test]
fn a_tensor_with_two_possible_names_gets_the_one_in_use() {
    let mut checkpoint = Checkpoint::default();
    checkpoint.insert("model.layers.0.shared_mlp.output_linear.weight", counting(&[2, 2], 0, &Arc::default()));
    let granite = Conversion::find("granitehybrid", None).unwrap().with_names(|kind| kind == "blk.#.ffn_down.weight");
    assert!(granite.convert(&checkpoint, &|_| None).tensors.keys().eq(["blk.0.ffn_down.weight"]));
}

#[test]
fn a_few_rows_of_a_large_matrix_take_few_reads() {
    let reads = Arc::default();
    let converted = llama(&[("model.layers.0.self_attn.q_proj.weight", &[8192, 8192])], 64, &reads);
    read(&converted.weights("blk.0.attn_q.weight").unwrap(), 520 * 8192, 4 * 8192);
    assert_eq!(reads.swap(0, Ordering::Relaxed), 2);

    let transposed = Weights::transposed(counting(&[768, 3072], 0, &reads).unwrap()).unwrap();
    assert_eq!(read(&transposed, 5 * 768, 256)[..2], [5., 3077.]);
    assert_eq!(reads.load(Ordering::Relaxed), 1);
}

#[test]
fn every_window_of_every_recipe_is_a_part_of_the_whole() {
    let settings = |name: &str| match name {
        "num_attention_heads" | "linear_num_value_heads" => Some(4),
        "linear_key_head_dim" => Some(8),
        _ => Some(2),
    };
    let mut tried = 0;
    for shape in [&[48][..], &[48, 8], &[48, 1, 3], &[3, 6, 4]] {
        let mut checkpoint = Checkpoint::default();
        checkpoint.insert("w", counting(shape, 0, &Arc::default()));
        for recipe in Recipe::candidates("w", "w") {
            let Some(weights) = recipe.apply(&checkpoint, None, &settings) else { continue };
            let whole = read(&weights, 0, weights.count());
            for first in (0..whole.len()).step_by(7) {
                let len = (first * 5 % 61).min(whole.len() - first);
                assert_eq!(read(&weights, first as u64, len as u64), whole[first..][..len], "{recipe} of {shape:?}");
                let in_blocks = weights.read_blocks(first as u64, len, &mut Buffers::default()).unwrap().to_vec();
                assert_eq!(in_blocks, whole[first..][..len], "{recipe} of {shape:?}");
            }
            assert!(weights.read(weights.count(), &mut [0.0], &mut Buffers::default()).is_err());
            tried += 1;
        }
    }
    assert!(tried > 500, "{tried}");
}

#[test]
fn settings_that_do_not_fit_give_no_tensor() {
    let mut checkpoint = Checkpoint::default();
    checkpoint.insert("w", counting(&[48, 8], 0, &Arc::default()));
    for value in [None, Some(0), Some(7), Some(u64::MAX / 2), Some(u64::MAX)] {
        for recipe in Recipe::candidates("w", "w") {
            if let Some(weights) = recipe.apply(&checkpoint, None, &|_| value) {
                assert!(read(&weights, 0, weights.count()).len() <= 48 * 8);
            }
        }
    }
    let converted = llama(&[("model.layers.0.self_attn.q_proj.weight", &[8, 1])], 3, &Arc::default());
    assert!(converted.weights("blk.0.attn_q.weight").is_none());
}
