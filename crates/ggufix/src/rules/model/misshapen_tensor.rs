use ggufix_profile::Fault;

use super::case::{Case, explain_faults};
use crate::words::{count, list, shape};
use crate::{Edit, Finding, Tensor, Transform};

rule! {
    /// A tensor has another shape than follows from the keys, and no other value of a key explains it.
    ///
    /// The tensor may come from another model, or a converter may have kept a dimension of 1 or written the sizes
    /// in PyTorch's order, which is the reverse of GGUF's.
    ///
    /// Repair, exact where only dimensions of 1 differ. Where every matrix has its sizes reversed, turning them
    /// round is a guess. No byte of the data changes in either case.
    name: "misshapen-tensor",
    family: Model,
    messages: ["tensor * has wrong shape; expected"],
    check: |cx| explain_faults(cx, find),
}

fn find(case: &Case) -> Option<Finding> {
    let first = case.faults().iter().find(|fault| matches!(fault, Fault::Shape { .. }))?;
    let Fault::Shape { tensor: name, keys, .. } = first else { return None };
    let misshapen: Vec<(&Tensor, &[u64])> = (case.faults().iter())
        .filter_map(|fault| match fault {
            Fault::Shape { tensor, expected, .. } => Some((case.model.tensor(tensor)?, expected.as_slice())),
            _ => None,
        })
        .collect();
    let message = match misshapen.len() {
        1 => format!("{name} has the wrong shape"),
        many => format!("{} have the wrong shape", count(many, "tensor")),
    };
    let is_unset = |key: &&String| case.model.get(key).is_none();
    let lacks_a_key = misshapen.first()?.1.contains(&0);
    let origin = if lacks_a_key {
        format!("a size of 0 follows from an absent key, of {}", list(keys.iter().filter(is_unset)))
    } else {
        format!("the shape follows from {}", case.values_of(keys))
    };
    let finding = Finding::error(message)
        .evidence_of(
            misshapen
                .iter()
                .map(|(it, expected)| format!("{} is {}, not {}", it.name, shape(&it.dims), shape(expected))),
        )
        .evidence_of((!keys.is_empty()).then_some(origin))
        .llama_says(case.complaint(first));

    let shapes = misshapen.iter().map(|(it, expected)| (it.name.clone(), expected.to_vec())).collect();
    let edits = [Edit::Transform(Transform::shapes(shapes))];
    let beyond_one = |dims: &[u64]| dims.iter().copied().filter(|&dim| dim != 1).collect::<Vec<_>>();
    let is_reversed = |(it, expected): &(&Tensor, &[u64])| it.dims.iter().rev().eq(*expected);
    let is_oblong = |it: &&Tensor| !it.dims.iter().eq(it.dims.iter().rev());
    Some(if misshapen.iter().all(|(it, expected)| beyond_one(&it.dims) == beyond_one(expected)) {
        finding.exact("add or remove dimensions of 1", edits)
    } else if misshapen.iter().all(is_reversed)
        && case.model.tensors().iter().filter(is_oblong).count() == misshapen.len()
    {
        finding.guess("reverse the order of the sizes", edits)
    } else {
        finding
            .advice("give --source the model's config.json, in case a key is wrong; otherwise convert the model again")
    })
}
