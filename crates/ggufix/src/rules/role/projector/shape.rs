use ggufix_profile::Fault;

use super::{CONVERT_AGAIN, Case, for_each_build, symptom_of};
use crate::rules::role::fit;
use crate::words::{count, list, number, shape};
use crate::{Finding, Runtime};

rule! {
    /// A tensor of a projector has a shape that does not go with its keys or its other tensors.
    ///
    /// llama.cpp does not check these shapes as it loads a projector. Most wrong ones end in an assertion of ggml. A
    /// norm or bias that is too short is repeated to fill the row, which runs and is a warning. The encoders for images
    /// and for sound in one file must also give embeddings of the same size.
    ///
    /// Repair: none. Where two tensors disagree, either can be the wrong one.
    name: "projector-shape",
    family: Role,
    messages: ["mismatch between vision and audio mmproj"],
    check: |cx| for_each_build(cx, find),
}

fn find(case: &Case) -> Vec<Finding> {
    let is_shape = |fault: &&Fault| matches!(fault, Fault::Shape { .. });
    let fatal: Vec<&Fault> = case.faults().filter(is_shape).collect();
    let silent: Vec<&Fault> = case.silent_faults().filter(is_shape).collect();

    let finding = if let Some(first) = fatal.first() {
        Finding::error(message(&fatal))
            .evidence_of(evidence(case, &fatal))
            .symptom(Runtime::LLAMA_CPP, symptom_of(first))
    } else if let Some(parts) = case.assessment.different_widths() {
        let widths = parts.map(|part| format!("{} for {}", number(part.width.unwrap_or(0)), part.medium.name()));
        Finding::error("the parts of the projector are made for models of different widths")
            .evidence(format!("the size of an embedding is {}", list(widths)))
            .llama_says("mismatch between vision and audio mmproj")
            .hides([fit::RULE])
    } else if !silent.is_empty() {
        Finding::warning(message(&silent))
            .evidence_of(evidence(case, &silent))
            .symptom(Runtime::LLAMA_CPP, "repeats the values to fill each row, and gives the model wrong embeddings")
    } else {
        return Vec::new();
    };
    vec![finding.advice(CONVERT_AGAIN)]
}

fn message(faults: &[&Fault]) -> String {
    match faults {
        [Fault::Shape { tensor, .. }] => format!("the shape of {tensor} does not go with the rest of the projector"),
        _ => format!("the shapes of {} do not go with the rest of the projector", count(faults.len(), "tensor")),
    }
}

fn evidence(case: &Case, faults: &[&Fault]) -> Vec<String> {
    let mut lines = Vec::new();
    for fault in faults {
        let Fault::Shape { tensor, expected, keys } = fault else { continue };
        let Some(found) = case.model.tensor(tensor) else { continue };
        let mut line = format!("{tensor} is {}", shape(&found.dims));
        if *expected == found.dims {
            line += ", and its number of positions must be a square";
        } else {
            line += &format!(", and must be {}", shape(expected));
        }
        let stated: Vec<String> =
            keys.iter().filter_map(|key| Some(format!("{key} = {}", case.model.get(key)?))).collect();
        if !stated.is_empty() {
            line += &format!(" for {}", list(stated));
        }
        lines.push(line);
    }
    lines
}
