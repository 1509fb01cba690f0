use super::{name_of, tensor_gaps};
use crate::rules::{Context, Found, NOTHING};
use crate::words::{bytes, count, list, number};
use crate::{Family, Finding};

rule! {
    /// The file ends before its tensors do.
    ///
    /// Nearly always a download or copy that stopped early, or a disk that filled up.
    ///
    /// Repair, exact with `--source`: the lost tensors are made from the original, if the others agree with it. Without
    /// one, `ggufix update MODEL --from URL` fetches what is missing.
    name: "truncated",
    family: Container,
    messages: ["data is not within the file bounds", "cannot reshape array of size", "failed to seek to beginning of data section", "unexpectedly reached end of file"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let mut cut: Vec<_> = cx
        .model
        .tensors()
        .iter()
        .filter(|tensor| !tensor.is_whole())
        .filter_map(|tensor| Some((tensor, tensor.place?)))
        .collect();
    cut.sort_by_key(|(_, place)| (place.part, place.start));
    let Some((first, _)) = cut.first() else { return NOTHING };

    let (mut evidence, mut missing) = (Vec::new(), 0u64);
    for in_part in cut.chunk_by(|(_, a), (_, b)| a.part == b.part) {
        let part = &cx.model.files.parts[in_part[0].1.part];
        let needed = in_part.iter().map(|(tensor, place)| place.start.saturating_add(tensor.size)).max().unwrap_or(0);
        let lacking = needed.saturating_sub(part.file.len());
        missing = missing.saturating_add(lacking);
        evidence.push(format!(
            "{} has {} bytes and needs {}: {} are missing",
            name_of(cx.model, part),
            number(part.file.len()),
            number(needed),
            number(lacking)
        ));
    }
    let lost = format!(
        "{} of {} lost: {}",
        number(cut.len()),
        count(cx.model.tensors().len(), "tensor"),
        list(cut.iter().map(|(tensor, _)| &tensor.name))
    );
    let finding = Finding::error(format!("the file is truncated: it is cut short by {}", bytes(missing)))
        .evidence_of(evidence)
        .evidence(lost)
        .llama_says(format!(
            "tensor '{}' data is not within the file bounds, model is corrupted or incomplete",
            first.name
        ))
        .advice("the download is incomplete: resume it (curl -C -, wget -c, ggufix update --from URL), or download it again");
    let finding = crate::rules::weights::restore_cut_tensors(cx, finding)?;
    Ok(vec![finding.hides([tensor_gaps::RULE]).hides([Family::Weights])])
}
