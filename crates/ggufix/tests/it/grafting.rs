//! Tensors from `.npy` and safetensors files.

use ggufix::format::{Array, TensorType, Value, ValueType};
use ggufix::{Donor, Edit, Plan, Result, WriteOptions};
use ggufix_testkit::{Case, Gguf, as_written, assert_fails};

const NORM: &str = "norm.weight";

fn model() -> Gguf {
    Gguf::default().floats(NORM, &[0.0, 0.0]).tensor("matrix.weight", &[32, 2], TensorType::F16)
}

fn npy(descr: &str, order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn graft(model: &Gguf, tensors: &str, file: &str, bytes: &[u8]) -> Result<Gguf> {
    let case = Case::of(model);
    let mut editor = case.editor();
    editor.take_from(Donor::open(case.put(file, bytes))?);
    editor.apply_all(&[Edit::Graft(tensors.parse()?)])?;
    let written = Plan::of(&editor)?.write(case.beside("out.gguf"), &WriteOptions::default())?;
    Ok(Gguf::parse(&std::fs::read(&written.paths[0]).unwrap()))
}

#[test]
fn grafting_is_the_reverse_of_exporting() {
    let true_shape = Array::new(ValueType::I32, [4, 16].map(Value::I32)).unwrap();
    let sound = model().floats(NORM, &[1.0, 2.0]).key("comfy.gguf.orig_shape.matrix.weight", true_shape);
    let sound = sound.tensor("ids", &[3], TensorType::I32);
    for (file, tensors) in [("a.safetensors", "*"), ("a.npy", "matrix.*"), ("b.npy", NORM), ("c.npy", "ids")] {
        let case = Case::of(&sound);
        let opened = case.open();
        let chosen = tensors.parse::<ggufix::Select>().unwrap().tensors_of(&opened).unwrap();
        opened.export(&chosen, None, &case.beside(file), &WriteOptions::default()).unwrap();

        let mut erased = sound.clone();
        for tensor in chosen {
            let position = erased.position(tensor.name().as_str().unwrap()).unwrap();
            erased.data[position].fill(0);
        }
        let grafted = graft(&erased, tensors, file, &std::fs::read(case.beside(file)).unwrap()).unwrap();
        assert!(grafted == sound, "{file}: {:?}", grafted.header);
    }
}

#[test]
fn a_norm_becomes_f32_however_numpy_saved_it() {
    let expected = model().floats(NORM, &[1.0, -2.0]);
    for (descr, data) in [
        ("<f8", [1f64, -2.0].map(f64::to_le_bytes).concat()),
        (">f8", [1f64, -2.0].map(f64::to_be_bytes).concat()),
        (">f4", [1f32, -2.0].map(f32::to_be_bytes).concat()),
        ("<f2", [0x3c00u16, 0xc000].map(u16::to_le_bytes).concat()),
    ] {
        assert!(graft(&model(), NORM, "a.NPY", &npy(descr, "True", "2,", &data)).unwrap() == expected, "{descr}");
    }
    let added = graft(&model(), "bias", "a.npy", &npy("<f2", "False", "1,", &0x3c00u16.to_le_bytes())).unwrap();
    assert!(added == model().floats("bias", &[1.0]));
}

#[test]
fn an_array_that_cannot_be_taken_is_refused_with_the_cause() {
    let refused = |bytes: &[u8], why| assert_fails(graft(&model(), NORM, "a.npy", bytes).map(drop), why);
    refused(&npy("<f4", "True", "2, 2", &[0; 16]), "ascontiguousarray");
    refused(&npy("|u1", "False", "2,", &[0; 2]), "no type for NumPy's '|u1'");
    refused(&npy("|O", "False", "2,", &[0; 99]), "no type");
    refused(&npy("<f8", "False", "1,", &1e300f64.to_le_bytes()), "too large");
    refused(&npy("<f4", "False", "9999999999999, 9999999999999", &[]), "damaged");
    let whole = npy("<f4", "False", "2,", &[0; 8]);
    refused(&whole[..whole.len() - 1], "ends before");
    for len in 0..whole.len() - 8 {
        refused(&whole[..len], "damaged or cut off");
    }
    assert_fails(graft(&model(), "*", "a.npy", &whole).map(drop), "holds one tensor");
    assert_fails(graft(&model(), "*", "a.npz", &whole).map(drop), "only from");
}

#[test]
fn the_file_of_arrays_is_never_the_output() {
    let case = Case::of(&model());
    let file = case.put("a.npy", npy("<f4", "False", "2,", &[0; 8]));
    let mut editor = case.editor();
    editor.take_from(Donor::open(&file).unwrap());
    editor.apply(&Edit::Graft(NORM.parse().unwrap())).unwrap();
    assert!(as_written(editor.model()) == model());
    let mut options = WriteOptions::default();
    options.overwrite = true;
    assert_fails(Plan::of(&editor).unwrap().write(&file, &options), "is an input");
}
