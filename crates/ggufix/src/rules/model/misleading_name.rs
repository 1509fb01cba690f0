use ggufix_format::Text;

use crate::model::keys::{TOKENIZER_MODEL, TOKENS};
use crate::rules::{Context, Found, NOTHING};
use crate::words::list;
use crate::{Edit, Finding, Model, Runtime};

rule! {
    /// `general.name` mentions Phi-3, and the vocabulary lacks Phi-3's special tokens.
    ///
    /// llama.cpp takes any model with `phi-3` or `phi3` in its name for Phi-3, and looks up four tokens by their text.
    /// If one is absent, the load ends with `unordered_map::at`. The converter takes the name from the model's folder,
    /// so this happens to models that were distilled from Phi-3 or compared with it.
    ///
    /// Repair, a guess: the name gets a space, as in `Phi 3`. The other explanation is a Phi-3 that has lost tokens.
    name: "misleading-name",
    family: Model,
    messages: ["unordered_map::at", "_Map_base::at"],
    check: check,
}

const NAME: &str = "general.name";
/// llama.cpp looks for these in the name, in lower case.
const PHI_3_SPELLINGS: [&str; 2] = ["phi-3", "phi3"];
const PHI_3_TOKENS: [&str; 4] = ["</s>", "<unk>", "<s>", "<|endoftext|>"];

fn check(cx: &Context) -> Found {
    let model = cx.model;
    let Some(name) = model.get(NAME).and_then(|value| value.as_text()) else { return NOTHING };
    let new_name = without_phi_3(name);
    if new_name == *name || !goes_by_name(model) {
        return NOTHING;
    }
    let Some(tokens) = model.get_strings(TOKENS) else { return NOTHING };
    let is_absent = |wanted: &&str| !tokens.iter().any(|token| token == wanted.as_bytes());
    let absent: Vec<&str> = PHI_3_TOKENS.into_iter().filter(is_absent).collect();
    if absent.is_empty() {
        return NOTHING;
    }
    let finding = Finding::error(format!("{NAME} makes llama.cpp look for Phi-3's tokens, which the model lacks"))
        .evidence(format!("the name is \"{name}\", and the vocabulary lacks {}", list(absent)))
        .llama_says("error loading model vocabulary: unordered_map::at")
        .guess(format!("set it to \"{new_name}\""), [Edit::set_key(NAME, new_name.clone())]);
    Ok(vec![finding.only_for(Runtime::llama_based())])
}

/// Whether llama.cpp gets as far as the name. It first knows some models by their tokenizer or architecture.
fn goes_by_name(model: &Model) -> bool {
    let pre_tokenizer = model.get_str("tokenizer.ggml.pre").unwrap_or_default();
    let has_own_pre_tokenizer = pre_tokenizer.starts_with("jina-v2-") && pre_tokenizer != "jina-v2-en";
    let has_own_architecture = matches!(model.architecture(), Some("nomic-bert-moe" | "jina-bert-v3"));
    let has_tokenizer = !matches!(model.get_str(TOKENIZER_MODEL), None | Some("no_vocab" | "none"));
    has_tokenizer && !has_own_pre_tokenizer && pre_tokenizer != "mmbert" && !has_own_architecture
}

/// The name with `Phi 3` for each `Phi-3` and `Phi3`, in whatever case it has them.
fn without_phi_3(name: &Text) -> Text {
    let mut new_name = Vec::new();
    let mut rest: &[u8] = name;
    while let Some((&byte, after)) = rest.split_first() {
        let is_next = |word: &&str| rest.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word.as_bytes()));
        if let Some(spelling) = PHI_3_SPELLINGS.into_iter().find(is_next) {
            new_name.extend_from_slice(&rest[.."phi".len()]);
            new_name.extend_from_slice(b" 3");
            rest = &rest[spelling.len()..];
        } else {
            new_name.push(byte);
            rest = after;
        }
    }
    new_name.into()
}
