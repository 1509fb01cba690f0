use ggufix_format::Escaped;

use crate::model::keys::{MERGES, TOKENIZER_MODEL};
use crate::rules::{Context, Found, NOTHING};
use crate::sources::Offer;
use crate::tokenizer::{Vocabulary, merges};
use crate::words::{count, list, number};
use crate::{Edit, Finding, Runtime};

rule! {
    /// The merges are cut short, so that text is never encoded to some of the tokens.
    ///
    /// The model loads, but it is given text in smaller pieces than it was trained on, and answers worse. The usual
    /// cause is a `merges.txt` whose download stopped early. A few tokens added by hand are no fault: this is
    /// reported where the order of the tokens continues the merges, or where more than a twentieth are out of reach.
    ///
    /// Repair, exact, with a `--source` that has more merges: they are taken from it. Otherwise a guess: the merges
    /// are completed from the order of the tokens.
    name: "unreachable-tokens",
    messages: ["Entry malformed, ignoring"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let known = cx.model.get_strings(MERGES).filter(|_| cx.model.get_str(TOKENIZER_MODEL) == Some("gpt2"));
    let (Some(known), Some(vocabulary)) = (known, known.and_then(|_| Vocabulary::of(cx.model))) else { return NOTHING };
    let completion = merges::complete(&vocabulary, known);
    let unreachable = completion.unreachable.len();
    if !completion.is_convincing() && unreachable * 20 <= completion.needed {
        return NOTHING;
    }
    let examples = completion.unreachable.iter().filter_map(|&id| vocabulary.tokens.get(id as usize));
    let finding = Finding::warning(format!("the merges are cut short: {} unreachable", count(unreachable, "token")))
        .evidence(format!(
            "there are {} for {} tokens that need one",
            count(known.len(), "merge"),
            number(completion.needed)
        ))
        .evidence(format!("no merge makes {}", list(examples.map(|text| format!("\"{}\"", Escaped(text))))))
        .only_for(Runtime::LLAMA);

    if let Some(Offer::Merges { merges, remarks }) = cx.source.map(|source| source.merges_for(&vocabulary))
        && merges::complete(&vocabulary, &merges).unreachable.len() < unreachable
    {
        let summary = format!("take {} from the source", count(merges.len(), "merge"));
        return Ok(vec![finding.evidence_of(remarks).exact(summary, [Edit::set_key(MERGES, merges)])]);
    }
    let finding = finding.advice("give --source a complete tokenizer.json or merges.txt of the model");
    if !completion.is_convincing() {
        return Ok(vec![finding]);
    }
    let summary = format!("add {} from the order of the tokens", count(completion.added.len(), "merge"));
    Ok(vec![finding.guess(summary, [Edit::AppendItems { name: MERGES.into(), items: completion.added.into() }])])
}
