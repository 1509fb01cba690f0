use ggufix_format::Value;

use super::{
    different_merges, different_template, for_llama, missing_template, repairs, wrong_bos_flag, wrong_special_token,
};
use crate::rules::{Context, Found, NOTHING};
use crate::source::Entry;
use crate::tokenizer::{Loaded, markers, token_type};
use crate::words::count;
use crate::{Finding, RepairKind, Rule};

rule! {
    /// A few tokens have another text than in the source.
    ///
    /// Either the converter missed the added tokens and wrote padding in their place, or the file and the source are
    /// different fine-tunes of one model. Padding for added tokens that no template uses, such as T5's
    /// `<extra_id_0>`, is only a note.
    ///
    /// Repair: the source's tokens are written. That is exact where the file has padding, and a guess where it has a
    /// text of its own. Without that repair, the rest of the tokenizer is not compared with this source.
    name: "different-tokens",
    family: Tokenizer,
    messages: [],
    check: check,
}

/// The rules that assume that the source is this very fine-tune.
const COMPARING: [Rule; 5] = [
    different_merges::RULE,
    missing_template::RULE,
    different_template::RULE,
    wrong_bos_flag::RULE,
    wrong_special_token::RULE,
];

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer() else { return NOTHING };
    let Some(original) = cx.original(&loaded) else { return NOTHING };
    let differences = original.differences(&loaded.vocabulary);
    let (lost, renamed): (Vec<&Entry>, _) =
        differences.iter().partition(|entry| loaded.vocabulary.is_placeholder(entry.id));

    let mut in_use = loaded.template_markers();
    in_use.extend(original.templates.values().filter_map(|template| template.as_str()).flat_map(markers::within));
    let is_needed = |entry: &&Entry| {
        !token_type::is_special(entry.ty) || str::from_utf8(&entry.text).is_ok_and(|text| in_use.contains(text))
    };
    let mut findings = Vec::new();
    let message = format!("the file has padding in the place of {}", count(lost.len(), "token"));
    if lost.iter().any(is_needed) {
        findings.push(restored(&loaded, &lost, Finding::warning(message), RepairKind::Exact));
    } else if !lost.is_empty() {
        findings.push(Finding::note(message).evidence_of(evidence(&loaded, &lost[..1])).advice(repairs::REPLACE));
    }
    if !renamed.is_empty() {
        let finding = Finding::warning(format!("the source has another text for {}", count(renamed.len(), "token")));
        findings.push(restored(&loaded, &renamed, finding.hides(COMPARING), RepairKind::Guess));
    }
    for_llama(findings)
}

fn evidence(loaded: &Loaded, entries: &[&Entry]) -> Vec<String> {
    let line = |entry: &&Entry| {
        format!(
            "{} is {} in the source",
            loaded.vocabulary.describe(entry.id),
            Value::String(entry.text.to_vec().into())
        )
    };
    entries.iter().map(line).collect()
}

fn restored(loaded: &Loaded, entries: &[&Entry], finding: Finding, kind: RepairKind) -> Finding {
    finding.evidence_of(evidence(loaded, entries)).repair(
        kind,
        "take them from the source",
        repairs::restore(loaded, entries),
    )
}
