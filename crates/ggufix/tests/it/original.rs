//! Weights against the original's.

mod embedders;
mod llama;
mod repairs;
mod sources;

use ggufix::format::TensorType;
use ggufix::{Severity, Source};
use ggufix_testkit::Case;
use llama::{Checkpoint, values, with_values};

const QUERY: &str = "blk.1.attn_q.weight";
const GATE: &str = "blk.1.ffn_gate.weight";
const UP: &str = "blk.1.ffn_up.weight";
const NORM: &str = "blk.1.ffn_norm.weight";

fn compared(case: &Case) -> Option<(usize, usize)> {
    case.check().weights.map(|weights| (weights.compared, weights.tensors))
}

#[test]
fn a_sound_conversion_agrees_in_every_type_that_can_be_encoded() {
    let original = Checkpoint::llama();
    for ty in TensorType::current().filter(|ty| ggufix_quant::can_encode(*ty)) {
        for case in [original.case(&original.converted(ty)), original.case(&original.converted(ty)).deep()] {
            let report = case.check();
            assert!(report.is_sound(), "{ty}: {report:#?}");
            assert_eq!(compared(&case), Some((30, 30)));
            assert!(!report.not_checked.iter().any(|line| line.contains("original")), "{report:#?}");
        }
    }
    assert!(original.case(&original.converted(TensorType::F16).big_endian()).deep().faults() == ["big-endian"]);
}

#[test]
fn a_few_tensors_that_differ_are_listed_worst_first_and_only_guessed_at() {
    let original = Checkpoint::llama();
    let sound = original.converted(TensorType::Q8_0);
    let scaled = |by: f32| move |weights: &mut [f32]| weights.iter_mut().for_each(|weight| *weight *= by);
    let model = with_values(with_values(sound.clone(), QUERY, scaled(1.1)), UP, scaled(1.5));
    let case = original.case(&model);
    case.pinned().guesses("deviating-tensor", "2 tensors are further", &sound);
    assert!(case.check().findings.iter().any(|it| it.evidence.first().is_some_and(|line| line.starts_with(UP))));
}

#[test]
fn one_bad_row_in_a_large_matrix_is_found_with_deep() {
    let original = Checkpoint::llama_with(2, 4096);
    let sound = original.converted(TensorType::Q8_0);
    let model =
        with_values(sound.clone(), UP, |weights| weights[64 * 100..][..64].iter_mut().for_each(|it| *it *= 1.7));
    original.case(&model).deep().guesses("deviating-tensor", "near row 0", &sound);
}

#[test]
fn a_fine_tune_is_one_warning_and_is_never_turned_back() {
    let base = Checkpoint::llama();
    let tuned = base.with_adapter().converted(TensorType::F16);
    base.case(&tuned).pinned().declines("different-weights", "an adapter that was never merged");

    let with_nan = with_values(tuned.clone(), UP, |weights| weights[7] = f32::NAN);
    let cut = tuned.bytes();
    let broken = [with_nan.bytes(), tuned.clone().without(UP).bytes(), cut[..cut.len() - 9000].into()];
    for bytes in broken {
        let case = base.source_of(Case::of_bytes(&bytes)).deep();
        assert!(case.check().findings.iter().all(|finding| finding.repair.is_none()), "{:#?}", case.check());
        assert_eq!(case.check().worst(), Some(Severity::Error));
    }
}

#[test]
fn another_checkpoint_is_called_so() {
    let other = Checkpoint::llama().reseeded().converted(TensorType::Q4_0);
    Checkpoint::llama().case(&other).declines("different-weights", "it is another checkpoint");
}

#[test]
fn tensors_that_the_conversion_has_no_place_for_are_listed() {
    let original =
        Checkpoint::llama().with("model.vision_tower.w", &[4]).with("model.layers.0.rotary_emb.inv_freq", &[4]);
    let model = original.converted(TensorType::F16);
    assert!(original.case(&model).check().findings.iter().all(|finding| finding.rule != "unconverted-tensors"));
    let with_head = original.clone().with("score.weight", &[2, 64]);
    assert_eq!(with_head.case(&model).pinned().finds("unconverted-tensors", "score.weight").severity, Severity::Note);
    let with_adapter = original.with("model.layers.0.self_attn.q_proj.lora_A.weight", &[2, 64]);
    with_adapter.case(&model).declines("unconverted-tensors", "they are an adapter");
}

#[test]
fn diff_sums_up_by_kind_and_puts_the_worst_first() {
    let original = Checkpoint::llama();
    let sound = original.converted(TensorType::Q4_0);
    let model = with_values(sound.clone(), GATE, |weights| weights.copy_from_slice(&values(&sound, UP))).without(NORM);
    let case = original.case(&model);
    let source: &Source = case.options.check.source.as_ref().unwrap();
    let with_original = ggufix::compare_with_original(source, &case.open(), &()).unwrap();
    let with_gguf = ggufix::compare(&Case::of(&original.converted(TensorType::F32)).open(), &case.open(), &()).unwrap();
    for comparison in [with_original, with_gguf] {
        let summary = &comparison.summary;
        let first = &summary.kinds[0];
        assert_eq!((first.kind.as_str(), first.tensors, first.unexplained), ("blk.#.ffn_gate.weight", 3, 1));
        assert!(summary.kinds[1..].iter().all(|kind| kind.unexplained == 0 && kind.max < 0.1));
        assert!(summary.worst[0].name == GATE && !summary.worst[0].is_explained && summary.worst[1].is_explained);
        assert!(comparison.differences.iter().any(|it| it.change.subject.ends_with(NORM) && it.change.new.is_none()));
        assert_eq!(comparison.identical, 6);
    }
}
