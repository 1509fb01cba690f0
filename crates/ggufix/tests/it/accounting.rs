//! Every byte of the input is kept, converted or listed as dropped, and no new layout hides damage.

use ggufix::format::TensorType;
use ggufix::{Edit, Plan, Select, Severity, Sharding, WriteOptions};
use ggufix_testkit::{Case, Gguf, assert_fails, assert_same, output_of};

const UP: &str = "blk.1.ffn_up.weight";
const NORM: &str = "output_norm.weight";

fn sound() -> Gguf {
    Gguf::sound_as("qwen3", TensorType::F16)
}

fn relabelled(mut model: Gguf, name: &str, ty: TensorType, dims: &[u64]) -> Gguf {
    let at = model.position(name).unwrap();
    model.header.tensors[at].ty = ty;
    model.header.tensors[at].dims = dims.into();
    model
}

fn with_bytes(mut model: Gguf, name: &str, change: impl FnOnce(&mut Vec<u8>)) -> Gguf {
    let at = model.position(name).unwrap();
    change(&mut model.data[at]);
    model
}

fn with_repairable_key(model: Gguf) -> Gguf {
    model.key("qwen3.context_length", 128i32)
}

fn rename() -> Edit {
    Edit::set_key("general.name", "new")
}

fn split(max_tensors: usize) -> Edit {
    let mut sharding = Sharding::default();
    sharding.max_tensors = Some(max_tensors);
    Edit::SplitShards(sharding)
}

fn changes_of(plan: &Plan) -> String {
    plan.changes().iter().map(|change| format!("{change}\n")).collect()
}

#[test]
fn no_command_lays_out_a_file_whose_bytes_it_cannot_account_for() {
    let damaged = [
        (relabelled(sound(), UP, TensorType::Q4_0, &[64, 96]), "more bytes than its label says"),
        (relabelled(sound(), NORM, TensorType::F16, &[64]), "more bytes than its label says"),
        (with_bytes(sound(), UP, |bytes| bytes.truncate(4096)), "claim the same bytes"),
        (with_bytes(sound(), UP, |bytes| bytes.extend([7; 32])), "may hold weights"),
    ];
    for (model, why) in damaged {
        let case = Case::of(&with_repairable_key(model.clone()));
        let fix = ggufix::fix(&case.open(), &case.options).unwrap();
        assert!(fix.plan.is_none() && fix.obstacle.unwrap().contains(why));

        let cast = Edit::Cast { tensors: Select::names([UP, NORM]), to: TensorType::F32 };
        for edit in [rename(), split(10), Edit::Repack, cast] {
            assert_fails(case.planned(&[edit]), why);
        }
        assert_fails(case.edit_in_place(&[rename()]), why);
        assert_fails(Plan::merged(&Case::of_set(&model, 10).open()), why);
        assert_eq!(output_of(&Plan::new(&case.open()).unwrap()), [case.bytes()], "a plain copy hides nothing");
    }
}

#[test]
fn a_mislabelled_norm_is_not_cut_in_half_however_short_and_wherever_it_lies() {
    for name in ["blk.1.attn_q_norm.weight", NORM] {
        let dims = sound().header.tensors[sound().position(name).unwrap()].dims.clone();
        Case::of(&relabelled(sound(), name, TensorType::F16, &dims)).guesses("wrong-type-label", name, &sound());
    }
    let tiny = Gguf::sound().floats("blk.0.attn_q.scale", &[0.3]);
    Case::of(&relabelled(tiny.clone(), "blk.0.attn_q.scale", TensorType::F16, &[1])).guesses(
        "wrong-type-label",
        "F32",
        &tiny,
    );
}

#[test]
fn a_gap_or_tail_that_a_larger_shape_fills_is_a_wrong_shape() {
    let shrunk = Case::of(&relabelled(sound(), UP, TensorType::F16, &[64, 32]));
    shrunk.pinned().repairs("wrong-shape-label", "[64, 96]", &sound());
    for size in [0, 48] {
        Case::of(&relabelled(sound(), NORM, TensorType::F32, &[size])).repairs("wrong-shape-label", "[64]", &sound());
    }
}

#[test]
fn replacing_or_relabelling_the_damaged_tensor_settles_the_account() {
    let case = Case::of(&relabelled(sound(), UP, TensorType::Q4_0, &[64, 96]));
    let relabel = Edit::Relabel { tensors: Select::names([UP]), to: TensorType::F16 };
    assert_eq!(output_of(&case.planned(&[relabel]).unwrap()), [sound().bytes()]);

    let mut editor = case.editor();
    editor.take_from(Case::of(&sound()).open());
    editor.apply(&Edit::Graft(Select::names([UP]))).unwrap();
    let plan = Plan::of(&editor).unwrap();
    assert_eq!(output_of(&plan), [sound().bytes()]);
    assert!(changes_of(&plan).contains("data between tensors: 8.8 kB -> (removed)"));
}

#[test]
fn dropping_the_next_tensor_does_not_hide_an_overlap() {
    let case = Case::of(&with_bytes(sound(), UP, |bytes| bytes.truncate(4096)));
    assert_fails(case.planned(&[Edit::DropTensors(Select::names(["blk.1.ffn_down.weight"]))]), "claim the same bytes");
    assert!(case.planned(&[Edit::DropTensors(Select::names([UP]))]).is_ok());
}

#[test]
fn data_in_a_gap_is_dropped_only_as_a_guess() {
    let case = Case::of(&with_bytes(sound(), UP, |bytes| bytes.extend([7; 32])));
    case.guesses("tensor-gaps", "may hold weights", &sound());
    assert!(changes_of(&case.planned(&[Edit::DropGaps]).unwrap()).contains("data between tensors: 32 bytes"));
}

#[test]
fn zeros_before_the_only_unaligned_tensor_may_be_its_first_bytes() {
    let model = sound().floats("blk.0.attn_q.scale", &[1.0]);
    let bytes = model.bytes_with(|header| header.tensors.last_mut().unwrap().offset += 2);
    assert_eq!(Case::of_bytes(&bytes).fixed(false), None);
}

#[test]
fn zeros_and_odd_padding_are_listed_when_they_go() {
    let spaced = with_bytes(sound(), UP, |bytes| bytes.extend([0; 64]));
    let padded = spaced.tensor_of("blk.0.attn_q.scale", &[1], TensorType::F32, vec![1; 32]);
    let changes = changes_of(&Case::of(&padded).planned(&[rename()]).unwrap());
    assert!(changes.contains("zeros between tensors: 64 bytes") && changes.contains("was not zeros: 28 bytes"));
}

#[test]
fn fix_keeps_a_tail_unless_it_may_guess_and_edit_lists_it() {
    let mut case = Case::of_bytes(&[with_repairable_key(sound()).bytes(), vec![7; 100]].concat());
    let fix = ggufix::fix(&case.open(), &case.options).unwrap();
    assert_eq!(output_of(&fix.plan.unwrap()), [[sound().bytes(), vec![7; 100]].concat()]);
    assert_eq!(fix.remaining.findings[0].rule, "trailing-bytes");

    case.options.guess = true;
    let guessed = ggufix::fix(&case.open(), &case.options).unwrap().plan.unwrap();
    assert_eq!(output_of(&guessed), [sound().bytes()]);
    for plan in [guessed, case.planned(&[rename()]).unwrap()] {
        assert!(changes_of(&plan).contains("after the last tensor: 100 bytes -> (removed)"));
    }
}

#[test]
fn a_restarted_download_is_cut_down_to_its_whole_copy() {
    let whole = sound().bytes();
    Case::of_bytes(&[&whole[..60_000], &whole].concat()).pin("restarted-download");
    let header = sound().header.to_bytes().unwrap().len();
    let attempts: [&[usize]; 6] =
        [&[60_000], &[100], &[header - 100], &[whole.len() - 1], &[90_000, 99_000], &[200, 9000]];
    for lengths in attempts {
        let pieces: Vec<&[u8]> = lengths.iter().map(|&len| &whole[..len]).chain([&whole[..]]).collect();
        let case = Case::of_bytes(&pieces.concat());
        case.repairs("restarted-download", "began again", &sound());
        assert_fails(case.planned(&[rename()]), "the whole download again");

        let plan = ggufix::fix(&case.open(), &case.options).unwrap().plan.unwrap();
        plan.in_place(&WriteOptions::default()).unwrap().write().unwrap();
        assert_same(&Gguf::parse(&case.bytes()), &sound());
        case.undo().unwrap();
        assert!(case.bytes() == pieces.concat());
    }
    let twice = Case::of_bytes(&whole.repeat(2));
    assert_eq!(twice.finds("trailing-bytes", "after its last").severity, Severity::Note);
}

#[test]
fn a_tail_that_belongs_to_an_uncounted_tensor_is_a_damaged_header() {
    let mut bytes = Gguf::sound().bytes();
    bytes[8] -= 1;
    let case = Case::of_bytes(&bytes);
    case.declines("broken-header", "an entry for output.weight");
    assert_fails(case.planned(&[rename()]), "does not count it");
}

#[test]
fn a_later_shards_own_keys_are_kept_or_listed() {
    let mut shards = sound().shards(20);
    shards[1] =
        shards[1].clone().key("general.license", "mit").key("general.name", "other").key("qwen3.rope.freq_base", 5f32);
    let case = Case::of_shards(&shards);
    let merged = Plan::merged(&case.open()).unwrap();
    assert_same(&Gguf::parse(&output_of(&merged)[0]), &sound().key("general.license", "mit"));
    for plan in [merged, case.planned(&[split(5)]).unwrap()] {
        let changes = changes_of(&plan);
        assert!(
            changes.contains("key general.name of shard 2") && changes.contains("freq_base of shard 2"),
            "{changes}"
        );
        assert!(plan.preview().unwrap().get("general.license").is_some());
    }
}

#[test]
fn a_cast_that_would_make_a_finite_weight_infinite_is_refused() {
    let cast = |weight: f32, to| {
        let case = Case::of(&Gguf::default().floats("t", &[[weight; 32], [0.5; 32]].concat()));
        let plan = case.planned(&[Edit::Cast { tensors: Select::names(["t"]), to }]).unwrap();
        let written = plan.write(case.beside("out.gguf"), &WriteOptions::default());
        assert_eq!(written.is_ok(), case.beside("out.gguf").exists());
        written.map(|_| {
            let mut values = [0.0];
            plan.preview().unwrap().tensors()[0].read_values(0, &mut values).unwrap();
            values[0]
        })
    };
    let limits = [
        (TensorType::F16, 65519.0, -65520.0),
        (TensorType::BF16, 3.39e38, f32::MAX),
        (TensorType::Q8_0, 8.32e6, 8.33e6),
        (TensorType::Q4_0, 5.24e5, 5.25e5),
        (TensorType::Q5_0, 1.048e6, 1.049e6),
        (TensorType::Q4_1, -65519.0, -65520.0),
        (TensorType::Q5_1, -65519.0, -65520.0),
    ];
    for (ty, fits, too_large) in limits {
        assert!(cast(fits, ty).unwrap().is_finite(), "{ty}");
        assert!(cast(too_large, ty).unwrap_err().to_string().starts_with(&format!("t cannot become {ty}")));
    }
    assert_eq!(cast(f32::NEG_INFINITY, TensorType::F16).unwrap(), f32::NEG_INFINITY);
}
