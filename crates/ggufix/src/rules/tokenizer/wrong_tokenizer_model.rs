use super::{for_llama, repairs};
use crate::model::keys::{CHARACTER_MAP, SCORES, TOKENIZER_MODEL};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::spelling::Spelling;
use crate::tokenizer::splitting::SplittingFamily;
use crate::tokenizer::{Loaded, label};
use crate::{Edit, Family, Finding, Runtime};

rule! {
    /// `tokenizer.ggml.model` names another kind of tokenizer than the tokens belong to.
    ///
    /// Byte-level BPE (`gpt2`) writes a space as Ġ, and SentencePiece (`llama`) as ▁. Under the other's name no space
    /// is found in the vocabulary, so llama.cpp stops at the first prompt, or gives the model nonsense.
    ///
    /// Repair, exact: the key is set to the kind that the tokens have. BPE then needs merges, which `missing-merges`
    /// looks for. SentencePiece needs scores; without them the tokenizer must be rebuilt from a source.
    name: "wrong-tokenizer-model",
    family: Tokenizer,
    messages: ["byte not found in vocab", "SPM vocabulary, but newline token not found", "unordered_map::at", "_Map_base::at"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer().filter(|loaded| !loaded.is_toy()) else { return NOTHING };
    let Some(spelling) = Spelling::of(&loaded.vocabulary) else { return NOTHING };
    // Some pre-tokenizers make BPE work on SentencePiece's tokens, so an unfamiliar one may be right.
    let wants_bytes = matches!(loaded.pre, "" | "default") || SplittingFamily::named(loaded.pre).is_some();
    let symptom = match (loaded.label, spelling) {
        (label::SENTENCEPIECE, Spelling::ByteLevel | Spelling::WordPiece) => {
            "stops at the first prompt with \"unordered_map::at\"; older builds: \"byte not found in vocab\""
        }
        (label::UNIGRAM | label::WORDPIECE, Spelling::ByteLevel) => "takes every word for an unknown one",
        (label::BPE, Spelling::SentencePiece | Spelling::WordPiece) if wants_bytes => {
            "refuses the file for lack of merges, or gives the model nonsense for every space"
        }
        _ => return NOTHING,
    };
    let finding = Finding::error(format!(
        "{TOKENIZER_MODEL} is \"{}\", but the tokens are {}",
        loaded.label,
        spelling.description()
    ))
    .symptom(Runtime::LLAMA_CPP, symptom)
    .hides([Family::Tokenizer]);
    // The source's scores are added by token-arrays.
    let stated = cx.original(&loaded).and_then(|original| original.label.as_deref());
    let stated = stated
        .filter(|label| [label::SENTENCEPIECE, label::UNIGRAM].contains(label) && spelling == Spelling::SentencePiece);
    for_llama([match stated.or_else(|| label_for(&loaded, spelling)) {
        Some(label) => finding.exact(format!("set it to \"{label}\""), [Edit::set_key(TOKENIZER_MODEL, label)]),
        None => finding.evidence("the file has no scores, which SentencePiece needs").advice(repairs::REPLACE),
    }])
}

/// The label under which llama.cpp can use tokens of this spelling with the file's other keys.
pub(super) fn label_for(loaded: &Loaded, spelling: Spelling) -> Option<&'static str> {
    let has = |key| loaded.model.get(key).is_some();
    match spelling {
        Spelling::ByteLevel => Some(label::BPE),
        Spelling::WordPiece => Some(label::WORDPIECE),
        Spelling::SentencePiece if !has(SCORES) => None,
        Spelling::SentencePiece if has(CHARACTER_MAP) || loaded.vocabulary.id("<0x0A>").is_none() => {
            Some(label::UNIGRAM)
        }
        Spelling::SentencePiece if loaded.model.architecture() == Some(label::GEMMA4) => Some(label::GEMMA4),
        Spelling::SentencePiece => Some(label::SENTENCEPIECE),
    }
}
