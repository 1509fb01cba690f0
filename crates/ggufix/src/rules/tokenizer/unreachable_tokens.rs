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
    let Some((known, survey)) = loaded.merges().filter(|(_, survey)| !survey.unreachable.is_empty()) else {
        return NOTHING;
    };
    let (vocabulary, unreachable) = (&loaded.vocabulary, survey.unreachable.len());
    let examples = survey.unreachable.iter().map(|&id| format!("\"{}\"", Escaped(vocabulary.text(id))));
    let finding = Finding::warning(format!("the merges are cut short: {} unreachable", count(unreachable, "token")))
        .evidence(format!(
            "there are {} for {} tokens that need one",
            count(known.len(), "merge"),
            number(survey.needed)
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
    let completion = survey.looks_cut().then(|| Completion::new(vocabulary, known, &survey));
    for_llama(match completion.filter(Completion::is_convincing) {
        Some(Completion { merges, added, .. }) => {
            let summary = format!("add {} from the order of the tokens", count(added, "merge"));
            Some(finding.guess(summary, [Edit::set_key(MERGES, merges)]))
        }
        None => (unreachable * 20 > survey.needed && !loaded.is_toy()).then_some(finding),
    })
}
