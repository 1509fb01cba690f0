use ggufix_format::Escaped;

use super::{different_merges, for_llama, repairs};
use crate::model::keys::MERGES;
use crate::rules::{Context, Found, NOTHING};
use crate::source::Offer;
use crate::tokenizer::merges::Completion;
use crate::words::{count, list, number};
use crate::{Edit, Finding};

rule! {
    /// The merges are cut short, so that text is never encoded to some of the tokens.
    ///
    /// The model loads, but it is given text in smaller pieces than it was trained on, and answers worse. The usual
    /// cause is a `merges.txt` whose download stopped early. A few tokens added by hand are no fault: this is
    /// reported where the order of the tokens continues the merges, where more than a twentieth are out of reach, or
    /// where the source's merges reach more.
    ///
    /// Repair, exact, with a `--source` that has more merges: they are taken from it. Otherwise a guess: the merges
    /// are completed from the order of the tokens.
    name: "unreachable-tokens",
    family: Tokenizer,
    messages: ["Entry malformed, ignoring"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer().filter(|loaded| loaded.pre != "kimi-k2") else { return NOTHING };
    let Some((known, analysis)) = loaded.merges().filter(|(_, analysis)| !analysis.unreachable.is_empty()) else {
        return NOTHING;
    };
    let (vocabulary, unreachable) = (&loaded.vocabulary, analysis.unreachable.len());
    let examples = analysis.unreachable.iter().map(|&id| format!("\"{}\"", Escaped(vocabulary.text(id))));
    let finding = Finding::warning(format!("the merges are cut short: {} unreachable", count(unreachable, "token")))
        .evidence(format!(
            "there are {} for {} tokens that need one",
            count(known.len(), "merge"),
            number(analysis.needed)
        ))
        .evidence(format!("no merge makes {}", list(examples)))
        .hides([different_merges::RULE]);

    if let Some(Offer::Merges { merges, analysis: theirs, remarks }) =
        cx.source.map(|source| source.merges_for(cx.model, vocabulary))
        && theirs.unreachable.len() < unreachable
    {
        return for_llama([repairs::take_merges(finding, merges, remarks)]);
    }
    let finding = finding.advice("give --source a complete tokenizer.json or merges.txt of the model");
    if analysis.looks_cut() {
        let completion = Completion::new(vocabulary, known, &analysis);
        if completion.is_convincing() {
            let summary = format!("add {} from the order of the tokens", count(completion.added, "merge"));
            return for_llama([finding.guess(summary, [Edit::set_key(MERGES, completion.merges)])]);
        }
    }
    let are_many = unreachable * 20 > analysis.needed;
    if are_many && !loaded.is_toy() { for_llama([finding]) } else { NOTHING }
}
