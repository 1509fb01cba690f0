use std::path::PathBuf;
use std::sync::Arc;

use ggufix::format::TensorType;
use ggufix::{Edit, Error, Plan, Progress, Select, Stage, WriteOptions, Written};
use ggufix_testkit::{Case, Gguf};

fn write(case: &Case, edit: Edit, out: &str, options: &WriteOptions) -> ggufix::Result<Written> {
    let mut model = case.open();
    model.apply(&edit)?;
    Plan::new(&model)?.write(case.folder.path().join(out), options)
}

fn rename() -> Edit {
    Edit::set_key("general.name", "renamed")
}

fn options(overwrite: bool, progress: impl Progress + 'static) -> WriteOptions {
    let mut options = WriteOptions::default();
    options.overwrite = overwrite;
    options.progress = Some(Arc::new(progress));
    options
}

fn file_count(case: &Case) -> usize {
    case.folder.path().read_dir().unwrap().count()
}

#[test]
fn a_cast_changes_only_what_it_names_whatever_else_is_in_the_file() {
    let model =
        Gguf::default().tensor_of("fork", &[7], TensorType(9999), vec![5; 64]).tensor("q", &[64], TensorType::Q4_1);
    let case = Case::of(&model.clone().tensor("kept", &[3], TensorType::F16));
    let cast = Edit::Cast { tensors: Select::names(["q"]), to: TensorType::F32 };
    let written = write(&case, cast, "out.gguf", &WriteOptions::default()).unwrap();
    assert_eq!((written.identical, written.converted), (2, 1));

    let mut values = [0.0; 64];
    ggufix_quant::decode(TensorType::Q4_1, &model.data_of("q"), &mut values).unwrap();
    let expected = model.tensor_of("q", &[64], TensorType::F32, values.map(f32::to_le_bytes).concat());
    assert_eq!(std::fs::read(&written.paths[0]).unwrap(), expected.tensor("kept", &[3], TensorType::F16).bytes());
}

#[test]
fn an_output_is_replaced_only_if_asked_and_an_input_never() {
    let case = Case::of_files(&[("model.gguf", Gguf::sound().bytes()), ("out.gguf", b"old".into())]);
    std::fs::hard_link(&case.path, case.folder.path().join("link.gguf")).unwrap();
    assert!(matches!(write(&case, rename(), "out.gguf", &options(false, ())), Err(Error::OutputExists(_))));
    for input in ["model.gguf", "./model.gguf", "link.gguf"] {
        assert!(matches!(write(&case, rename(), input, &options(true, ())), Err(Error::OutputIsInput(_))));
    }
    let written = write(&case, rename(), "out.gguf", &options(true, ())).unwrap();
    assert_eq!(std::fs::read(&written.paths[0]).unwrap(), Gguf::sound().key("general.name", "renamed").bytes());
    assert_eq!(std::fs::read(&case.path).unwrap(), Gguf::sound().bytes());
}

#[test]
fn a_cancelled_write_leaves_nothing() {
    struct Cancel;
    impl Progress for Cancel {
        fn cancelled(&self) -> bool {
            true
        }
    }
    let case = Case::of(&Gguf::sound());
    assert!(matches!(write(&case, rename(), "out.gguf", &options(false, Cancel)), Err(Error::Cancelled)));
    assert_eq!(file_count(&case), 1);
}

#[test]
fn verification_notices_bytes_that_differ_from_the_inputs() {
    struct FlipBeforeVerifying(PathBuf);
    impl Progress for FlipBeforeVerifying {
        fn begin(&self, stage: Stage, _: u64) {
            if stage == Stage::Verifying {
                let mut bytes = std::fs::read(&self.0).unwrap();
                *bytes.iter_mut().nth_back(100).unwrap() ^= 1;
                std::fs::write(&self.0, bytes).unwrap();
            }
        }
    }
    let case = Case::of(&Gguf::sound());
    let error =
        write(&case, rename(), "out.gguf", &options(false, FlipBeforeVerifying(case.path.clone()))).unwrap_err();
    assert!(matches!(&error, Error::Verification(why) if why.contains("output.weight")), "{error}");
    assert_eq!(file_count(&case), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn an_output_that_cannot_fit_is_refused_before_writing() {
    const WEIGHTS: u64 = 1 << 45;
    let case = Case::of(&Gguf::default().tensor_of("t", &[WEIGHTS], TensorType::Q1_0, Vec::new()));
    std::fs::File::options().write(true).open(&case.path).unwrap().set_len(64 + WEIGHTS / 128 * 18).unwrap();
    let cast = Edit::Cast { tensors: Select::names(["t"]), to: TensorType::F32 };
    assert!(matches!(write(&case, cast, "out.gguf", &WriteOptions::default()), Err(Error::NoSpace { .. })));
}
