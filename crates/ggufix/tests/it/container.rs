use ggufix::format::{Array, Header, Key, TensorType, Value, ValueType};
use ggufix::{Severity, Verdict};
use ggufix_testkit::{Case, Gguf, noise};

const OUTPUT: &str = "output.weight";
const QUERY: &str = "blk.0.attn_q.weight";

fn with_header(change: impl FnOnce(&mut Header)) -> Gguf {
    let mut model = Gguf::sound();
    change(&mut model.header);
    model
}

#[test]
fn a_sound_file_has_no_fault_and_is_copied() {
    for model in
        [Gguf::sound(), Gguf::sound().key("general.alignment", 256u32), with_header(|header| header.version = 2)]
    {
        let case = Case::of(&model).deep();
        assert!(case.check().is_sound(), "{:#?}", case.check());
        assert_eq!(case.fixed(true), Some(model));
    }
}

#[test]
fn other_files_are_named() {
    let safetensors = [&10u64.to_le_bytes()[..], b"{\"w\": {} }"].concat();
    let files: [(&[u8], &str); 11] = [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\r\noid sha256:ab\r\nsize 144810720\r\n", "144.8 MB"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html><html>", "web page"),
        (&safetensors, "safetensors"),
        (b"PK\x03\x04\0\0", "zip"),
        (b"\x80\x02\x8a\x0a", "pickle"),
        (b"tjgg\x03\0\0\0", "GGJT"),
        (b"\x1f\x8b\x08\0", "compressed"),
        (b"{\"error\": \"Access denied\"}", "error message"),
        (&[0; 4096], "zeros"),
        (b"GG", "cut short"),
    ];
    Case::of_bytes(files[0].0).pin("not-gguf");
    for (bytes, text) in files {
        Case::of_bytes(bytes).declines("not-gguf", text);
    }
}

#[test]
fn a_cut_download_is_named_wherever_it_ends() {
    let bytes = Gguf::sound().bytes();
    Case::of_bytes(&bytes[..bytes.len() - 10_000]).pinned().declines("truncated", "2 of 12 tensors lost");
    Case::of_bytes(&bytes[..1000]).pinned().declines("broken-header", "cut short inside its header");
    for len in (4..bytes.len() - 32).step_by(499) {
        let case = Case::of_bytes(&bytes[..len]);
        assert!(matches!(case.faults()[..], ["truncated" | "broken-header"]), "{len}: {:?}", case.faults());
        assert_eq!(case.check().verdicts[0].1, Verdict::Fails);
    }
}

#[test]
fn an_absurd_count_is_refused_without_reading_on() {
    let mut bytes = Gguf::sound().bytes();
    bytes[8..16].fill(0xff);
    Case::of_bytes(&bytes).declines("broken-header", "damaged");
}

#[test]
fn version_1_and_big_endian_are_rewritten() {
    Case::of(&with_header(|header| header.version = 1)).pinned().repairs("version-1", "version 1", &Gguf::sound());
    Case::of(&Gguf::sound().big_endian()).pinned().repairs("big-endian", "big-endian", &Gguf::sound());
}

#[test]
fn blocks_that_a_converter_left_unswapped_are_not_swapped() {
    let sound = Gguf::sound();
    let mut half_swapped = sound.clone().big_endian();
    for name in ["token_embd.weight", OUTPUT] {
        half_swapped.data[sound.position(name).unwrap()] = sound.data_of(name);
    }
    Case::of(&half_swapped).repairs("big-endian", "Q8_0 tensors are little-endian already", &sound);
}

#[test]
fn gaps_and_disorder_are_closed() {
    let mut spaced = Gguf::sound();
    spaced.data.iter_mut().for_each(|data| data.extend([0; 64]));
    Case::of(&spaced).pinned().repairs("tensor-gaps", "unused", &Gguf::sound());

    let listed = Gguf::sound().bytes_with(|header| header.tensors.swap(1, 2));
    let mut expected = with_header(|header| header.tensors.swap(1, 2));
    expected.data.swap(1, 2);
    Case::of_bytes(&listed).repairs("tensor-gaps", "stored before it", &expected);
}

#[test]
fn missing_padding_is_no_cut_download() {
    let model = Gguf::sound();
    let (mut bytes, end) = (model.bytes(), model.header.to_bytes().unwrap().len());
    assert!(!bytes.drain(end..end.next_multiple_of(32)).as_slice().is_empty());
    Case::of_bytes(&bytes).pinned().repairs("missing-padding", "padding", &model);
}

#[test]
fn the_alignment_is_made_to_agree_with_the_data() {
    let aligned = |value: Value| Gguf::sound().key("general.alignment", value);
    Case::of(&aligned(64u64.into())).pinned().repairs("alignment", "u64", &aligned(64u32.into()));
    Case::of(&aligned(48u32.into())).repairs("alignment", "48", &Gguf::sound());
    let unstated = aligned(1024u32.into()).bytes_with(|header| drop(header.keys.pop()));
    Case::of_bytes(&unstated).repairs("alignment", "1024", &Gguf::sound());
}

#[test]
fn a_small_alignment_is_a_fault_only_where_the_data_cannot_be_mapped() {
    let mut sound = 0;
    let mut unaligned = None;
    for name_len in [0, 8, 16, 24] {
        let aligned = |to: u32| Gguf::sound().key("general.alignment", to).key("general.name", "x".repeat(name_len));
        let case = Case::of(&aligned(8));
        if case.open().tensors()[0].offset().unwrap().is_multiple_of(32) {
            sound += usize::from(case.check().is_sound());
        } else {
            case.repairs("unaligned-data", "multiple of 32", &aligned(32));
            unaligned = Some(case);
        }
    }
    unaligned.unwrap().pin("unaligned-data");
    assert_eq!(sound, 1);
}

#[test]
fn a_repeated_key_is_exact_only_if_the_copies_agree() {
    let repeated = |name: &str| with_header(|header| header.keys.push(Key::new("general.name", name)));
    Case::of(&repeated("ggufix sample")).pinned().repairs("duplicate-key", "general.name", &Gguf::sound());
    Case::of(&repeated("new")).guesses("duplicate-key", "\"new\"", &Gguf::sound().key("general.name", "new"));
}

#[test]
fn nested_arrays_are_read_and_removed_as_a_guess() {
    let nested = Array::new(ValueType::Array, [Array::from_iter([1u32, 2]).into()]).unwrap();
    Case::of(&Gguf::sound().key("x.nested", nested)).pinned().guesses("unreadable-key", "x.nested", &Gguf::sound());
}

#[test]
fn a_repeated_tensor_goes_only_if_the_copies_agree() {
    let sound = Gguf::sound();
    let twice = |ty, data| sound.clone().push(OUTPUT, &[32, 263], ty, data);
    Case::of(&twice(TensorType::Q8_0, sound.data_of(OUTPUT))).pinned().repairs(
        "duplicate-tensor",
        "expected 13, got 12",
        &sound,
    );
    Case::of(&twice(TensorType::F16, sound.data_of(OUTPUT))).repairs("duplicate-tensor", "labelled F16", &sound);

    let mut other = sound.data_of(OUTPUT);
    other[5000] ^= 1;
    Case::of(&twice(TensorType::Q8_0, other)).declines("duplicate-tensor", "from byte 5,000");
    Case::of(&twice(TensorType::F16, noise("", &[32, 263], TensorType::F16)))
        .declines("duplicate-tensor", "differ in type");
}

#[test]
fn a_mislabelled_copy_in_the_middle_does_not_shift_the_rest() {
    let sound = Gguf::sound();
    let norm = sound.data_of("output_norm.weight");
    let model = sound.clone().without("output_norm.weight");
    let written = model.clone().push(OUTPUT, &[32, 263], TensorType::F16, sound.data_of(OUTPUT));
    let written = written.push("output_norm.weight", &[32], TensorType::F32, norm.clone());
    let bytes = written.bytes_with(|header| {
        let sizes: Vec<u64> = header.tensors.iter().map(|tensor| tensor.ty.size_of(&tensor.dims).unwrap()).collect();
        header.pack(sizes);
    });
    let expected = model.push("output_norm.weight", &[32], TensorType::F32, norm);
    Case::of_bytes(&bytes).repairs("duplicate-tensor", OUTPUT, &expected);
}

#[test]
fn tensors_without_their_bytes_are_declined() {
    let at = Gguf::sound().position(QUERY).unwrap();
    Case::of_bytes(&Gguf::sound().bytes_with(|header| header.tensors[at].offset += 64))
        .pinned()
        .declines("tensor-overlap", QUERY);
    Case::of(&with_header(|header| header.tensors[at].ty = TensorType::Q4_K))
        .pinned()
        .declines("partial-block", "rows of 32");
    Case::of(&with_header(|header| header.tensors[at].dims = vec![1 << 40; 2]))
        .pinned()
        .declines("tensor-shape", "impossible");
}

#[test]
fn a_type_label_that_contradicts_the_offsets_is_no_gap() {
    let at = Gguf::sound().position(QUERY).unwrap();
    let mislabelled = with_header(|header| header.tensors[at].ty = TensorType::F16);
    Case::of(&mislabelled).pinned().guesses("wrong-type-label", "those of F32", &Gguf::sound());
}

#[test]
fn unknown_types_are_named() {
    let typed = |id, len| Gguf::sound().tensor_of(QUERY, &[32, 32], TensorType(id), vec![1; len]);
    Case::of(&typed(133, 32 * 26)).pinned().declines("unknown-type", "Q6_0 of ik_llama.cpp");
    Case::of(&typed(36, 288)).declines("unknown-type", "I2_S of bitnet.cpp");
    Case::of(&typed(36, 32 * 18)).declines("unknown-type", "retired");
    Case::of(&typed(9999, 100)).declines("unknown-type", "does not know");
}

#[test]
fn what_ggml_has_no_room_for_is_declined() {
    Case::of(&Gguf::sound().tensor(&"n".repeat(64), &[4], TensorType::F32))
        .pinned()
        .declines("long-tensor-name", "64 >= 64");
    Case::of(&Gguf::sound().tensor("deep", &[2; 5], TensorType::F32)).declines("tensor-shape", "5 > 4");
}

#[test]
fn trailing_bytes_are_a_note() {
    let bytes = [Gguf::sound().bytes(), vec![7; 100]].concat();
    assert_eq!(Case::of_bytes(&bytes).pinned().finds("trailing-bytes", "100 bytes").severity, Severity::Note);
}
