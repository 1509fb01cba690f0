use ggufix::format::TensorType;
use ggufix::{Runtime, Severity, Verdict};
use ggufix_testkit::{Case, Gguf, build_9222, interleave, noise};

const UP: &str = "blk.0.ffn_up.weight";
const DOWN: &str = "blk.0.ffn_down.weight";

/// The sound model with a feed-forward layer of `width`, whose last matrix is of type `ty`.
fn wide(width: u64, ty: TensorType) -> Gguf {
    let model = Gguf::sound().key("llama.feed_forward_length", width as u32).tensor(DOWN, &[width, 32], ty);
    model.tensor(UP, &[32, width], TensorType::Q8_0).tensor("blk.0.ffn_gate.weight", &[32, width], TensorType::F16)
}

fn changed(mut model: Gguf, tensor: &str, change: impl FnOnce(&mut Vec<u8>)) -> Gguf {
    let at = model.position(tensor).unwrap();
    change(&mut model.data[at]);
    model
}

#[test]
fn interleaved_rows_become_q4_0_again() {
    let sound = wide(96, TensorType::Q4_0).key("general.file_type", 2u32);
    for (id, rows, run) in [(31, 4, 4), (32, 4, 8), (33, 8, 8)] {
        let bytes = interleave(&sound.data_of(DOWN), 96, rows, run);
        let retired = sound.clone().key("general.file_type", id + 2).tensor_of(DOWN, &[96, 32], TensorType(id), bytes);
        if id == 31 {
            Case::of(&retired).pin("interleaved-q4");
        }
        Case::of(&retired).repairs("interleaved-q4", "REMOVED", &sound);
    }
}

#[test]
fn a_forks_q2_0_is_told_by_its_offsets() {
    let blocks = noise("fork", &[34 * 64], TensorType::I8);
    let halves = blocks.chunks(34).flat_map(|block| [&block[..18], &block[..2], &block[18..]].concat()).collect();
    for is_last in [false, true] {
        let model = if is_last { wide(256, TensorType::F32).without(DOWN) } else { wide(256, TensorType::F32) };
        let sound = model.clone().tensor_of(DOWN, &[256, 32], TensorType::Q2_0, Vec::clone(&halves));
        let fork = model.tensor_of(DOWN, &[256, 32], TensorType::Q2_0, blocks.clone());
        if is_last {
            Case::of(&fork).pin("colliding-type");
        }
        Case::of(&fork).repairs("colliding-type", "PrismML", &sound);
        assert!(Case::of(&sound).faults().is_empty());
    }
}

#[test]
fn a_new_type_asks_for_an_update() {
    let case = Case::of(&wide(64, TensorType::Q2_0)).runtimes(&[Runtime::LLAMA_CPP, build_9222()]);
    case.pinned().declines("newer-type", "the file is sound; update llama.cpp");
    let verdicts: Vec<_> = case.check().verdicts.iter().map(|(_, verdict)| *verdict == Verdict::Fails).collect();
    assert_eq!(verdicts, [false, true]);
}

#[test]
fn the_scan_agrees_with_the_decoder_on_every_type() {
    // Two have scales so large that finite ones overflow, and Q8_1 has a sum that only the kernels read.
    let others = [TensorType::MXFP4, TensorType::Q8_K, TensorType::Q8_1];
    for ty in TensorType::current().filter(|ty| ggufix_quant::can_decode(*ty) && !others.contains(ty)) {
        let (block, dims) = (ty.block().unwrap(), [1 << 18]);
        let bytes = noise("any bits", &[ty.size_of(&dims).unwrap()], TensorType::I8);
        let mut values = vec![0.0; 1 << 18];
        ggufix_quant::decode(ty, &bytes, &mut values).unwrap();
        let bad = values.chunks(block.weights).filter(|block| block.iter().any(|value| !value.is_finite())).count();

        let findings = Case::of(&Gguf::default().tensor_of("t", &dims, ty, bytes)).deep().check().findings;
        let found = findings.iter().find(|finding| finding.rule == "non-finite-weights");
        let counted = found.map_or("0".into(), |found| found.evidence[0].split(' ').nth(1).unwrap().replace(',', ""));
        assert_eq!(counted, bad.to_string(), "{ty}");
    }
}

#[test]
fn a_nan_is_located_and_only_with_deep() {
    let nan = changed(wide(16384, TensorType::F32), UP, |bytes| bytes[34 * 9000..][..2].copy_from_slice(&[0, 0x7e]));
    assert!(Case::of(&nan).faults().is_empty());
    Case::of(&nan)
        .deep()
        .pinned()
        .declines("non-finite-weights", "ffn_up.weight: the block scale at row 9000, column 0 is NaN");

    let name = "blk.0.ffn_up_exps.weight";
    let experts = Gguf::default().tensor_of(name, &[64, 8, 4], TensorType::MXFP4, vec![100; 17 * 64]);
    let experts = changed(experts, name, |bytes| bytes[17 * (2 * (8 * 3 + 5) + 1)] = 0xff);
    assert!(format!("{:?}", Case::of(&experts).deep().check()).contains("expert 3, row 5, column 32"));
}

#[test]
fn a_zero_matrix_is_a_warning_unless_the_layer_is_idle() {
    let zero_scales =
        |bytes: &mut Vec<u8>| bytes.chunks_mut(18).for_each(|block| block[..2].copy_from_slice(&[0, 0x80]));
    let model = changed(wide(64, TensorType::Q4_0), DOWN, zero_scales);
    assert_eq!(Case::of(&model).deep().pinned().finds("zero-matrix", DOWN).severity, Severity::Warning);
    let idle = changed(model, "blk.0.attn_output.weight", |bytes| bytes.fill(0));
    assert_eq!(Case::of(&idle).deep().finds("zero-matrix", DOWN).severity, Severity::Note);
}

#[test]
fn zeros_of_a_preallocated_download_are_found() {
    let whole = wide(16384, TensorType::F32).bytes();
    for hole in [200_000..900_001, 2 << 20..(2 << 20) + 150_000, 2_000_000..whole.len(), 30_000..whole.len()] {
        let mut bytes = whole.clone();
        bytes[hole].fill(0);
        Case::of_bytes(&bytes).deep().declines("zero-stretch", "the download is incomplete");
    }
}

#[test]
fn padded_and_unused_rows_are_no_fault() {
    let model = wide(16384, TensorType::F32);
    let unused_rows = changed(model, UP, |bytes| bytes[34 * 3000..34 * 9000].fill(0));
    let padded = changed(unused_rows, DOWN, |bytes| {
        bytes.chunks_mut(4 * 16384).for_each(|row| row[4 * 10_000..].fill(0));
        bytes[4 * 16384 * 20..].fill(0);
    });
    assert_eq!(Case::of(&padded).deep().pinned().finds("zero-stretch", UP).severity, Severity::Note);
}

#[test]
fn a_norm_of_zeros_is_an_error_if_it_silences_the_model() {
    let zeroed = |name| Case::of(&changed(Gguf::sound(), name, |bytes| bytes.fill(0)));
    assert!(zeroed("output_norm.weight").faults().is_empty());
    assert_eq!(zeroed("output_norm.weight").deep().pinned().finds("zero-norm", "silences").severity, Severity::Error);
    assert_eq!(zeroed("blk.0.ffn_norm.weight").deep().finds("zero-norm", "switches off").severity, Severity::Warning);
}

#[test]
fn huge_scales_are_found_in_one_block_and_in_a_whole_tensor() {
    const SIXTY_THOUSAND: [u8; 2] = [0x53, 0x7b];
    let sound = wide(512, TensorType::Q8_0);
    let one = changed(sound.clone(), UP, |bytes| bytes[34 * 77..][..2].copy_from_slice(&SIXTY_THOUSAND));
    Case::of(&one).deep().pinned().declines("huge-scale", "ffn_up.weight: the weight at row 77");
    let all = changed(sound.clone(), DOWN, |bytes| {
        bytes.chunks_mut(34).for_each(|it| it[..2].copy_from_slice(&SIXTY_THOUSAND))
    });
    Case::of(&all).deep().declines("huge-scale", DOWN);

    // Trained models have single weights that stand far out, and rows that have all but died.
    let outlier = changed(sound.clone(), "blk.0.ffn_gate.weight", |bytes| bytes[..2].copy_from_slice(&[0xb0, 0x60]));
    let dead_rows =
        changed(sound, UP, |bytes| bytes.chunks_mut(34).skip(9).for_each(|it| it[..2].copy_from_slice(&[1, 0])));
    assert!(Case::of(&outlier).deep().faults().is_empty() && Case::of(&dead_rows).deep().faults().is_empty());
}
