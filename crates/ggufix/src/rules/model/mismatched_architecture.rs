use ggufix_format::Escaped;

use super::architecture_of_keys;
use crate::model::keys::ARCHITECTURE;
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::llama::Assessment;
use crate::{Edit, Family, Finding, Kind, Model, Runtime};

rule! {
    /// `general.architecture` is misspelt, or names another architecture than the keys do.
    ///
    /// llama.cpp looks for keys that begin with the architecture's name, exactly as it is spelt. A file that says
    /// `Llama` and has `llama.block_count` loads nowhere. It comes of editing one name and not the others.
    ///
    /// Repair, exact for a misspelling: the architecture becomes what the keys say. Where both names are real
    /// architectures, the one that the tensors fit is kept, and it is a guess if they fit both. A name that is like
    /// no known one is left alone: see `unknown-architecture`.
    name: "mismatched-architecture",
    family: Model,
    messages: ["unknown model architecture", "key not found in model: *.context_length"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let model = cx.model;
    let (Some(name), Some(prefix)) = (model.architecture(), architecture_of_keys(model)) else { return NOTHING };
    let knows = |name| Runtime::LLAMA_CPP.knows_architecture(name);
    let is_model = matches!(model.kind(), Kind::LanguageModel | Kind::Embedder | Kind::Reranker | Kind::Draft);
    if name == prefix || !is_model || !cx.runtimes.iter().any(|runtime| runtime.is_llama()) {
        return NOTHING;
    }
    let (shown, shown_prefix) = (Escaped(name.as_bytes()), Escaped(prefix.as_bytes()));
    let finding = Finding::error(format!("{ARCHITECTURE} is \"{shown}\", but the keys begin with {shown_prefix}."))
        .only_for(Runtime::llama_based())
        .hides([Family::Model]);
    let relabel = Edit::set_key(ARCHITECTURE, prefix);
    let relabel_summary = format!("set the architecture to {shown_prefix}");
    if !knows(name) {
        if !knows(prefix) || !is_misspelling(name, prefix) {
            return NOTHING;
        }
        let finding = finding.llama_says(format!("unknown model architecture: '{shown}'"));
        return Ok(vec![finding.exact(relabel_summary, [relabel])]);
    }
    let rename = Edit::RenameKeyPrefix { from: format!("{prefix}.").into(), to: format!("{name}.").into() };
    let finding = finding.llama_says(format!("key not found in model: {name}.context_length"));
    Ok(vec![match (fits(model, &relabel), fits(model, &rename)) {
        (true, true) => finding.evidence("the tensors fit both").guess(relabel_summary, [relabel]),
        (true, false) => finding.exact(relabel_summary, [relabel]),
        (false, true) => finding.exact(format!("make the keys begin with {name}."), [rename]),
        (false, false) => finding.evidence("the tensors fit neither as they are").advice("convert the model again"),
    }])
}

/// Whether `name` differs only in capitals, in punctuation, in the ending of the Python class, or in one letter.
/// A name with other digits is that of another model.
fn is_misspelling(name: &str, right: &str) -> bool {
    let plain = |text: &str| text.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase();
    let digits = |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>();
    let (name, right) = (plain(name), plain(right));
    let name = name.trim_end_matches("forcausallm").trim_end_matches("lmheadmodel");
    name.len() < 64 && digits(name) == digits(&right) && strsim::damerau_levenshtein(name, &right) <= 1
}

/// Whether the newest llama.cpp finds no fault after `edit`.
fn fits(model: &Model, edit: &Edit) -> bool {
    let mut edited = model.clone();
    edited.apply(edit).is_ok()
        && Assessment::of(Runtime::LLAMA_CPP, &edited).is_some_and(|assessment| assessment.faults.is_empty())
}
