use ggufix_format::{TensorType, Value};
use ggufix_profile::Quirk;

use super::is_stored_as;
use crate::rules::container::unknown_type;
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, list};
use crate::{Edit, Encoding, Finding, Select};

rule! {
    /// Tensors are Q4_0_4_4, Q4_0_4_8 or Q4_0_8_8, which llama.cpp no longer reads.
    ///
    /// These are Q4_0 with rows interleaved for Arm processors. Since December 2024 llama.cpp interleaves plain Q4_0
    /// as it loads, so they would bring no speed.
    ///
    /// Repair, exact: the rows are separated again. Every weight keeps its value, and the file its size.
    name: "interleaved-q4",
    family: Weights,
    messages: ["TYPE_Q4_0_* REMOVED", "not a multiple of block size (0)"],
    check: check,
}

const FILE_TYPE: &str = "general.file_type";
const MOSTLY_Q4_0: i128 = 2;
/// Each with its type id. Their values of `general.file_type` are 33 to 35.
const ENCODINGS: [(u32, Encoding); 3] = [(31, Encoding::Q4_0_4_4), (32, Encoding::Q4_0_4_8), (33, Encoding::Q4_0_8_8)];

fn check(cx: &Context) -> Found {
    let (mut names, mut types, mut edits) = (Vec::new(), Vec::new(), Vec::new());
    for (id, from) in ENCODINGS {
        let tensors: Vec<_> = cx.model.tensors().iter().filter(|tensor| tensor.ty == TensorType(id)).collect();
        if !tensors.is_empty() && tensors.iter().all(|tensor| is_stored_as(cx.model, tensor, from)) {
            names.extend(tensors.iter().map(|tensor| &tensor.name));
            types.push(TensorType(id));
            edits.push(Edit::Recode { tensors: Select { ty: Some(TensorType(id)), ..Select::default() }, from });
        }
    }
    let Some(first) = types.first() else { return NOTHING };
    let stated = cx.model.get(FILE_TYPE).filter(|value| matches!(value.as_u64(), Some(33..=35)));
    let file_type = stated.and_then(|value| Value::from_integer(value.ty(), MOSTLY_Q4_0));
    edits.extend(file_type.map(|value| Edit::set_key(FILE_TYPE, value)));

    let finding =
        Finding::error(format!("the retired type {} is used by {}", list(&types), count(names.len(), "tensor")))
            .evidence(list(names))
            .llama_says(format!("of type {}: TYPE_{first} REMOVED, use Q4_0 with runtime repacking", first.0))
            .tolerated_by(Quirk::ReadsInterleavedQ4);
    Ok(vec![finding.exact("turn them back into Q4_0, without loss", edits).hides([unknown_type::RULE])])
}
