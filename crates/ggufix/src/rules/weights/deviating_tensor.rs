use super::repairs::{owned_names, with_restoration};
use super::shared::subject;
use crate::rules::{Context, Found, NOTHING};
use crate::weights::{Distance, Inspected, Inspection, Likeness};
use crate::words::{number, percent};
use crate::{Finding, RepairKind};

rule! {
    /// A few tensors are further from the original than their types explain. Found with `--source`.
    ///
    /// No known cause fits. They may be damaged, or have been quantized twice. Somebody may also have changed them on
    /// purpose, for example to add tokens or to remove a behaviour.
    ///
    /// Repair, a guess: they are made anew from the source, which undoes whatever was meant.
    name: "deviating-tensor",
    family: Weights,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let inspection = cx.comparison()?;
    let deviating = worst_first(&inspection);
    if deviating.is_empty() || inspection.likeness != Likeness::Nearly {
        return NOTHING;
    }
    let tensors: Vec<&Inspected> = deviating.iter().map(|(inspected, _)| *inspected).collect();
    let finding = Finding::warning(format!(
        "{} further from the original than {}",
        subject(&tensors, "is", "are"),
        if tensors.len() == 1 { "its type explains" } else { "their types explain" }
    ))
    .evidence_of(deviating.iter().map(|(inspected, distance)| describe(inspected, distance)));

    // The reasons to doubt a restoration are of no interest here, since this one is always a guess.
    let repair = with_restoration(cx, &inspection, finding.clone(), &owned_names(&tensors)).repair;
    Ok(vec![match repair {
        Some(repair) => finding.repair(RepairKind::Guess, repair.summary, repair.edits),
        None => finding,
    }])
}

/// The tensors that differ for no known cause. Those with the largest error come first.
pub(super) fn worst_first(inspection: &Inspection) -> Vec<(&Inspected, &Distance)> {
    let mut deviating: Vec<_> = inspection.iter().filter_map(|it| Some((it, it.deviation()?))).collect();
    deviating.sort_by(|(_, a), (_, b)| b.relative().total_cmp(&a.relative()));
    deviating
}

pub(super) fn describe(inspected: &Inspected, distance: &Distance) -> String {
    let tensor = &inspected.tensor;
    let limit = distance.tolerance.relative;
    let error = match distance.worst_run {
        Some((first, error)) if distance.relative() <= limit => {
            let row = first / tensor.dims.first().map_or(1, |&columns| columns.max(1));
            format!("{} near row {}", percent(error), number(row))
        }
        _ => percent(distance.relative()),
    };
    format!("{} is off by {error}, and {} explains {}", tensor.name, tensor.ty, percent(limit))
}
