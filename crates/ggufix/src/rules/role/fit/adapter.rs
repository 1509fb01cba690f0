//! Whether a LoRA adapter fits a model.

use ggufix_format::Escaped;

use super::Comparison;
use crate::rules::role::{dim, pairs};
use crate::words::{count, quote_path, shape};
use crate::{Kind, Model};

pub(super) fn compare(adapter: &Model, base: &Model, comparison: &mut Comparison) {
    if let (Some(own), Some(other)) = (adapter.architecture(), base.architecture())
        && own != other
    {
        let (own, other) = (Escaped(own.as_bytes()), Escaped(other.as_bytes()));
        let difference = format!("it is for the architecture {own}, and the model's is {other}");
        return comparison.differs(difference, "model arch and LoRA arch mismatch");
    }

    let pairs = pairs::of_adapter(adapter);
    for (&name, halves) in &pairs {
        let [Some(a), Some(b)] = halves else { continue };
        let adapted = if pairs::is_embedding(name) { [dim(b, 1), dim(a, 1)] } else { [dim(a, 0), dim(b, 1)] };
        let shown = Escaped(name);
        match base.tensor(name) {
            None => comparison.differs(
                format!("the model has no {shown}"),
                format!("LoRA tensor '{shown}' does not exist in base model"),
            ),
            Some(target) if adapted != [dim(target, 0), dim(target, 1)] => comparison.differs(
                format!("{shown} is {} for the adapter and {} in the model", shape(&adapted), shape(&target.dims)),
                format!("tensor '{shown}' has incorrect shape (hint: maybe wrong base model?)"),
            ),
            Some(_) => {}
        }
    }

    // llama.cpp finds a pair by the name of the tensor, so it also applies the embedding's pair to a tied output.
    let is_tied = base.kind() == Kind::LanguageModel && base.tensor("output.weight").is_none();
    if is_tied && comparison.differences.is_empty() && pairs.contains_key(b"token_embd.weight".as_slice()) {
        comparison.differs_with_symptom(
            "it changes token_embd.weight, which this model also uses as its output".to_owned(),
            "loads it, then aborts with \"GGML_ASSERT(ggml_can_mul_mat(a, b)) failed\"",
        );
        comparison.advice = Some(format!(
            "merge the adapter into the original model and convert the result, or give up what it learnt about the \
             embedding with: ggufix edit {} --drop 'token_embd.weight.lora_*' -o NEW.gguf",
            quote_path(adapter.path())
        ));
    }
    if !pairs.is_empty() {
        comparison
            .agrees(format!("the model has the {} that it adapts, in their shapes", count(pairs.len(), "tensor")));
    }
}
