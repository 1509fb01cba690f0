//! Whether a draft fits its target, the model whose tokens it proposes.
//!
//! An ordinary small model only has to share the vocabulary. The others also read the target's hidden states.

use ggufix_format::{Escaped, Value};

use super::{Comparison, own_number};
use crate::model::keys::{TOKENIZER_MODEL, TOKENS};
use crate::rules::role::dim;
use crate::tokenizer::{Cache, End, Loaded};
use crate::words::{count, number};
use crate::{Kind, Model};

/// llama.cpp's limits: how far the sizes of two vocabularies may differ, and the first token that it compares.
const MAX_SIZE_DIFFERENCE: usize = 128;
const FIRST_COMPARED_TOKEN: usize = 5;

const WRONG_VOCABULARY: &str = "the target and draft vocabs are not compatible";
const ABORTS: &str = "aborts as soon as the draft is used";

pub(super) fn compare(draft: &Model, target: &Model, comparison: &mut Comparison) {
    if draft.kind() != Kind::Draft {
        compare_tokens(draft, target, &format!("\"{WRONG_VOCABULARY}\""), comparison);
        return compare_tokenizers(draft, target, comparison);
    }
    if draft.get_own("target_layers").is_some() {
        compare_tapped_layers(draft, target, comparison);
    } else {
        compare_last_state(draft, target, comparison);
    }
    if draft.architecture() == Some("gemma4-assistant") {
        compare_shared_cache(draft, target, comparison);
    }
    compare_tokens(
        draft,
        target,
        "does not notice, and gains no speed, since the draft's guesses are wrong",
        comparison,
    );
}

/// EAGLE-3 and DFlash read the inputs of some of the target's layers.
fn compare_tapped_layers(draft: &Model, target: &Model, comparison: &mut Comparison) {
    let Some(tapped) = draft.get_own("target_layers").and_then(Value::as_array) else { return };
    let Some(width) = own_number(target, "embedding_length") else { return };
    let Some(blocks) = own_number(target, "block_count") else { return };
    let layers = blocks.saturating_sub(own_number(target, "nextn_predict_layers").unwrap_or(0));

    // The output of the last layer counts as the input of one more.
    match tapped.iter().filter_map(|layer| layer.as_u64()).max() {
        Some(last) if last > layers => comparison.differs_with_symptom(
            format!("it reads layer {last}, and the model has {}", count(layers, "layer")),
            ABORTS,
        ),
        _ => comparison.agrees(format!("the model has the {} that it reads", count(tapped.len(), "layer"))),
    }
    let from_tensor = draft.tensor("fc.weight").and_then(|joined| dim(joined, 0).checked_div(tapped.len() as u64));
    let Some(own_width) = own_number(draft, "target_hidden_size").or(from_tensor) else { return };
    compare_widths(own_width, width, ABORTS, comparison);
}

/// Blocks for multi-token prediction (MTP), and Gemma's assistant, go on from the target's last state.
fn compare_last_state(draft: &Model, target: &Model, comparison: &mut Comparison) {
    let output_width =
        |model| own_number(model, "embedding_length_out").or_else(|| own_number(model, "embedding_length"));
    if let (Some(own_width), Some(width)) = (output_width(draft), output_width(target)) {
        let symptom = "\"MTP input row width must match the target h_nextn width\"";
        compare_widths(own_width, width, symptom, comparison);
    }
}

fn compare_widths(own_width: u64, width: u64, symptom: &str, comparison: &mut Comparison) {
    let widths = format!("it reads states of {} values, and the model's have {}", number(own_width), number(width));
    if own_width == width { comparison.agrees(widths) } else { comparison.differs_with_symptom(widths, symptom) }
}

/// Gemma's assistant has no keys and values of its own, and attends to those in the target's cache.
fn compare_shared_cache(draft: &Model, target: &Model, comparison: &mut Comparison) {
    if target.architecture() != Some("gemma4") {
        let difference = "it reads the cache of a gemma4 model, and the model has another architecture";
        return comparison.differs_with_symptom(difference.to_owned(), ABORTS);
    }
    for key in ["attention.key_length", "attention.key_length_swa"] {
        if let (Some(own), Some(other)) = (own_number(draft, key), own_number(target, key))
            && own != other
        {
            comparison.differs_with_symptom(format!("its {key} is {own}, and the model's is {other}"), ABORTS);
        }
    }
}

fn compare_tokens(draft: &Model, target: &Model, symptom: &str, comparison: &mut Comparison) {
    let (Some(own), Some(other)) = (draft.get_strings(TOKENS), target.get_strings(TOKENS)) else { return };
    let sizes = format!("it has {}, and the model has {}", count(own.len(), "token"), number(other.len()));
    // Only an ordinary model is refused for its size. The other drafts are often padded differently.
    if draft.kind() != Kind::Draft && own.len().abs_diff(other.len()) > MAX_SIZE_DIFFERENCE {
        return comparison.differs_with_symptom(sizes, symptom);
    }
    let pairs = own.iter().zip(other.iter()).enumerate().skip(FIRST_COMPARED_TOKEN);
    let mut different = pairs.filter(|(_, (own, other))| own != other);
    let Some((id, (own_text, other_text))) = different.next() else {
        return comparison.agrees("the two have the same tokens".to_owned());
    };
    let all = different.count() + 1;
    // A few renamed tokens do no harm where llama.cpp does not compare them.
    if draft.kind() != Kind::Draft || all > own.len() / 2 {
        let (own_text, other_text) = (Escaped(own_text), Escaped(other_text));
        let example = format!("token {id} is \"{own_text}\" in the draft and \"{other_text}\" in the model");
        comparison
            .differs_with_symptom(format!("the vocabularies differ in {}: {example}", count(all, "token")), symptom);
    }
}

fn compare_tokenizers(draft: &Model, target: &Model, comparison: &mut Comparison) {
    let (own_cache, other_cache) = (Cache::default(), Cache::default());
    let (Some(own), Some(other)) = (Loaded::of(draft, &own_cache), Loaded::of(target, &other_cache)) else { return };
    if draft.get(TOKENIZER_MODEL) != target.get(TOKENIZER_MODEL) {
        comparison.differs(format!("the two differ in {TOKENIZER_MODEL}"), WRONG_VOCABULARY);
    }
    for end in End::BOTH {
        let added = |tokenizer: &Loaded| if tokenizer.adds(end) { tokenizer.id(end.role()) } else { None };
        if added(&own) != added(&other) {
            let place = if end == End::Front { "before" } else { "after" };
            comparison.differs(format!("the two do not add the same token {place} a text"), WRONG_VOCABULARY);
        }
    }
}
