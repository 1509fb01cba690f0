//! Faults with a known cause, and their exact repairs.

use ggufix::RepairKind;
use ggufix::format::TensorType;
use ggufix_testkit::{Case, Gguf, assert_same};

use super::llama::{Checkpoint, encoded, paired, values, with_values};
use super::{GATE, NORM, QUERY, UP};

const LAST: &str = "blk.2.ffn_down.weight";

fn with_bytes(mut model: Gguf, name: &str, change: impl FnOnce(&mut Vec<u8>)) -> Gguf {
    let at = model.position(name).unwrap();
    change(&mut model.data[at]);
    model
}

fn swapped(model: &Gguf, a: &str, b: &str) -> Gguf {
    let mut swapped = model.clone();
    swapped.header.tensors[model.position(a).unwrap()].name = b.into();
    swapped.header.tensors[model.position(b).unwrap()].name = a.into();
    swapped
}

fn transposed(model: &Gguf, name: &str) -> Gguf {
    let mut turned = model.clone();
    let at = model.position(name).unwrap();
    let tensor = &mut turned.header.tensors[at];
    let [columns, rows] = [0, 1].map(|axis| tensor.dims[axis] as usize);
    let weights = values(model, name);
    let by_columns: Vec<f32> = (0..weights.len()).map(|at| weights[at % rows * columns + at / rows]).collect();
    tensor.dims.reverse();
    turned.data[at] = encoded(tensor.ty, &by_columns);
    turned
}

#[test]
fn rows_are_moved_back_whatever_their_order() {
    let original = Checkpoint::llama();
    for ty in [TensorType::Q8_0, TensorType::Q4_0, TensorType::F16] {
        let sound = original.converted(ty);
        let row = ty.size_of(&[64]).unwrap() as usize;
        let twice = with_bytes(sound.clone(), QUERY, |bytes| *bytes = paired(bytes, row, 16));
        if ty == TensorType::Q8_0 {
            original.case(&twice).pin("row-order");
        }
        let for_one_head = with_bytes(sound.clone(), QUERY, |bytes| *bytes = paired(bytes, row, 64));
        let rotated = with_bytes(sound.clone(), UP, |bytes| bytes.rotate_left(37 * row));
        let elements = with_bytes(sound.clone(), NORM, |bytes| *bytes = paired(bytes, 4, 16));
        for model in [twice, for_one_head, rotated, elements] {
            original.case(&model).repairs("row-order", "in another order", &sound);
        }
    }
}

#[test]
fn the_rows_of_a_fine_tune_are_moved_back_and_stay_its_own() {
    let base = Checkpoint::llama();
    let tuned = base.with_adapter().converted(TensorType::F16);
    let case = base.case(&with_bytes(tuned.clone(), QUERY, |bytes| *bytes = paired(bytes, 128, 16)));
    assert_eq!(case.faults(), ["row-order", "different-weights"]);
    assert_same(&case.fixed(true).unwrap(), &tuned);
}

#[test]
fn an_offset_is_taken_off() {
    let original = Checkpoint::llama();
    let sound = original.converted(TensorType::Q8_0);
    let shifted = |offset: f32| with_values(sound.clone(), NORM, |norm| norm.iter_mut().for_each(|it| *it += offset));
    original.case(&shifted(1.0)).pinned().repairs("shifted-weights", "with 1 added", &sound);
    original.case(&shifted(-0.25)).deep().repairs("shifted-weights", "with 0.25 subtracted", &sound);
}

#[test]
fn a_transposed_matrix_is_turned_back() {
    let original = Checkpoint::llama();
    original.case(&transposed(&original.converted(TensorType::F16), QUERY)).pin("transposed-tensor");
    for ty in [TensorType::F16, TensorType::Q8_0] {
        let sound = original.converted(ty);
        for name in [QUERY, UP] {
            original.case(&transposed(&sound, name)).repairs("transposed-tensor", name, &sound);
        }
    }
}

#[test]
fn swapped_tensors_get_their_names_back() {
    let original = Checkpoint::llama();
    let sound = original.converted(TensorType::Q4_0);
    original.case(&swapped(&sound, GATE, UP)).pin("swapped-tensors");
    for (a, b) in [(GATE, UP), (NORM, "blk.1.attn_norm.weight"), (UP, LAST), (QUERY, "blk.1.attn_k.weight")] {
        original.case(&swapped(&sound, a, b)).repairs("swapped-tensors", "are swapped", &sound);
    }
    let mut misnamed = sound.clone();
    misnamed.header.tensors[sound.position(UP).unwrap()].name = "blk.1.w3.weight".into();
    original.case(&misnamed).repairs("swapped-tensors", "is the original's blk.1.ffn_up.weight", &sound);
    let copied = with_bytes(sound.clone(), GATE, |bytes| *bytes = sound.data_of(UP));
    original.case(&copied).repairs("swapped-tensors", "holds the weights of another tensor", &sound);
}

#[test]
fn a_lost_tensor_is_made_in_the_type_of_its_siblings() {
    let original = Checkpoint::llama();
    original.case(&original.converted(TensorType::Q5_1).without(LAST)).pin("lost-tensor");
    for ty in [TensorType::BF16, TensorType::Q4_0] {
        let sound = original.converted(ty);
        original.case(&sound.clone().without(LAST)).repairs("lost-tensor", "missing tensor", &sound);
        let fixed = original.case(&sound.clone().without(NORM)).fixed(false).unwrap();
        assert_eq!(fixed.data_of(NORM), sound.data_of(NORM));
    }
}

#[test]
fn a_type_without_an_encoder_gives_way_to_q8_0() {
    let original = Checkpoint::llama();
    let sound = original.converted(TensorType::Q8_0);
    let mut model = sound.clone();
    let at = model.position(UP).unwrap();
    model.header.tensors[at].ty = TensorType::IQ4_NL;
    model.data[at] = vec![0; 96 * 2 * 18];
    original.case(&model).repairs("zeroed-weights", UP, &sound);
}

#[test]
fn optional_tensors_are_lost_only_if_they_matter() {
    let original = Checkpoint::llama();
    let without_head = original.converted(TensorType::F16).without("output.weight");
    assert_eq!(
        original.case(&without_head).finds("lost-tensor", "runs without it").repair.unwrap().kind,
        RepairKind::Exact
    );

    let mut tied = original.clone();
    tied.tensors.insert("lm_head.weight".into(), original.tensors["model.embed_tokens.weight"].clone());
    assert!(tied.case(&without_head).faults().is_empty());
    let with_copy = tied.converted(TensorType::Q8_0);
    tied.tensors.remove("lm_head.weight");
    assert_eq!(super::compared(&tied.case(&with_copy)), Some((30, 30)));

    let bias = "model.layers.0.self_attn.v_proj.bias";
    let mut with_bias = original.clone().with(bias, &[32]);
    with_bias.case(&original.converted(TensorType::F16)).finds("lost-tensor", "blk.0.attn_v.bias");
    with_bias.tensors.insert(bias.into(), (vec![32], vec![0.0; 32]));
    assert!(with_bias.case(&original.converted(TensorType::F16)).faults().is_empty());
}

#[test]
fn nan_and_zeros_are_made_anew() {
    let original = Checkpoint::llama_with(2, 4096);
    let sound = original.converted(TensorType::Q8_0);
    let nan = with_bytes(sound.clone(), UP, |bytes| bytes[34 * 50..][..2].fill(0xff));
    original.case(&nan).deep().repairs("non-finite-weights", "row 25, column 0", &sound);
    let hole = with_bytes(sound.clone(), UP, |bytes| bytes[1001..20_003].fill(0));
    original.case(&hole).deep().pinned().repairs("zeroed-weights", UP, &sound);

    // The samples meet only the second fault, but a repair leaves neither.
    let both = with_bytes(nan, NORM, |bytes| bytes.fill(0));
    original.case(&both).repairs("zeroed-weights", NORM, &sound);
}

#[test]
fn a_weight_that_overflowed_f16_comes_back_as_bf16() {
    let mut original = Checkpoint::llama();
    original.tensors.get_mut("model.layers.1.mlp.up_proj.weight").unwrap().1[5] = 131_072.0;
    let fixed = original.case(&original.converted(TensorType::F16)).deep().fixed(false).unwrap();
    assert_eq!(values(&fixed, UP)[5], 131_072.0);
}

#[test]
fn a_short_download_is_completed_if_enough_is_left_to_trust_the_source() {
    let original = Checkpoint::llama();
    let sound = original.converted(TensorType::Q4_0);
    let bytes = sound.bytes();
    let cut = |len: usize| original.source_of(Case::of_bytes(&bytes[..len]));
    cut(bytes.len() - 20_001).repairs("truncated", "cut short", &sound);
    let blocks: usize = sound.data[3..].iter().map(Vec::len).sum();
    cut(bytes.len() - blocks).guesses("truncated", "too little is left", &sound);
}

#[test]
fn damage_beside_a_tensor_that_differs_is_only_guessed_at() {
    let original = Checkpoint::llama();
    let changed = with_values(original.converted(TensorType::F16), QUERY, |weights| weights[..999].fill(0.1));
    let report = original.case(&changed.without(LAST)).check();
    let lost = report.findings.iter().find(|finding| finding.rule == "lost-tensor").unwrap();
    assert_eq!(lost.repair.as_ref().unwrap().kind, RepairKind::Guess);
}
