//! Rewrites a template so that an engine can run it, and proves by rendering that its prompts stay the same.

use crate::failure::line_at;
use crate::syntax::{Construct, Site, Span};
use crate::{Cause, Conversation, Engine, Failure, Feature, Form, Server, Template, Tokens};

/// Each one costs a parse and some renderings.
const MAX_CHANGES: usize = 100;

/// Filters, methods and tests, with their count of arguments, and how to say the same without them.
///
/// `{0}` is the subject, and `{1}` and so on are the arguments. A test is replaced from its name on.
const BUILTINS: &[(Form, &str, usize, &str)] = &[
    (Form::Method, "find", 1, "(({0}.split({1})[0] | length) if {1} in {0} else (0 - 1))"),
    (Form::Method, "rfind", 1, "(({0}.rsplit({1}, 1)[0] | length) if {1} in {0} else (0 - 1))"),
    (Form::Method, "count", 1, "(({0}.split({1}) | length) - 1)"),
    (Form::Method, "join", 1, "({1} | join({0}))"),
    (Form::Method, "removeprefix", 1, "({0}[{1} | length:] if {0}.startswith({1}) else {0})"),
    (Form::Method, "removesuffix", 1, "({0}[:({0} | length) - ({1} | length)] if {0}.endswith({1}) else {0})"),
    (Form::Method, "isspace", 0, "({0} != '' and {0}.strip() == '')"),
    (Form::Method, "replace", 3, "({0}.split({1}, {3}) | join({2}))"),
    (Form::Filter, "replace", 3, "({0}.split({1}, {3}) | join({2}))"),
    (Form::Filter, "count", 0, "({0} | length)"),
    (Form::Filter, "d", 1, "({0} if {0} is defined else {1})"),
    (Form::Filter, "default", 1, "({0} if {0} is defined else {1})"),
    (Form::Filter, "default", 0, "({0} if {0} is defined else '')"),
    (Form::Filter, "d", 0, "({0} if {0} is defined else '')"),
    (Form::Filter, "min", 0, "({0} | sort | first)"),
    (Form::Filter, "max", 0, "({0} | sort(reverse=true) | first)"),
    (Form::Test, "sameas", 1, "{1}"),
];

/// A template that gives the same prompts as another.
#[derive(Clone, Debug)]
pub struct Rewrite {
    /// The new text.
    pub source: String,
    /// The lines that were changed.
    pub lines: Vec<usize>,
}

/// Replaces what `engines` lack with equivalents.
///
/// The result is given only with a proof: on every sample conversation, Jinja2 renders it as it renders `source`, and
/// so does each engine wherever it renders at all. No engine loses a conversation that it could render before.
pub fn rewrite(source: &str, engines: &[&Engine], tokens: Tokens) -> Option<Rewrite> {
    let original = Template::parse(source, Engine::reference()).ok()?;
    let mut rewrite = Rewrite { source: original.source.clone(), lines: Vec::new() };
    for _ in 0..MAX_CHANGES {
        let template = Template::parse(&rewrite.source, Engine::reference()).ok()?;
        let mut failures = engines.iter().flat_map(|engine| failures(&rewrite.source, engine, tokens));
        let Some((span, replacement)) = failures.find_map(|failure| change_for(&template, &failure)) else { break };
        rewrite.lines.push(line_at(&rewrite.source, span.start));
        rewrite.source.replace_range(span, &replacement);
    }
    rewrite.lines.sort_unstable();
    rewrite.lines.dedup();
    let is_proven = !rewrite.lines.is_empty()
        && engines.iter().all(|engine| is_equivalent(&original, &rewrite.source, engine, tokens));
    is_proven.then_some(rewrite)
}

fn failures(source: &str, engine: &Engine, tokens: Tokens) -> Vec<Failure> {
    let server = match Server::new(source, engine, tokens) {
        Ok(server) => server,
        Err(failure) => return vec![failure],
    };
    let mut failures = Vec::new();
    for conversation in Conversation::ALL {
        match server.prompt(&conversation.request()) {
            Err(failure) if failure.cause == Cause::Error => failures.push(failure),
            Err(failure) if failure.cause == Cause::Unchecked => break,
            _ => {}
        }
    }
    failures
}

fn is_equivalent(original: &Template, rewritten: &str, engine: &Engine, tokens: Tokens) -> bool {
    let (Ok(server), Ok(in_jinja)) =
        (Server::new(rewritten, engine, tokens), Template::parse(rewritten, Engine::reference()))
    else {
        return false;
    };
    let before = Server::new(&original.source, engine, tokens).ok();
    Conversation::ALL.into_iter().all(|conversation| {
        let request = conversation.request();
        let variables = server.variables(&request, request.add_generation_prompt);
        let wanted = original.render(&variables);
        let is_unchecked = wanted.as_ref().is_err_and(|failure| failure.cause == Cause::Unchecked);
        let wanted = wanted.ok();
        let is_same_in_engine = match server.prompt(&request) {
            Ok(prompt) => Some(prompt) == wanted,
            Err(_) => before.as_ref().is_none_or(|before| before.prompt(&request).is_err()),
        };
        !is_unchecked && is_same_in_engine && in_jinja.render(&variables).ok() == wanted
    })
}

/// What to put in which place, to get past `failure`.
fn change_for(template: &Template, failure: &Failure) -> Option<(Span, String)> {
    let mut sites = template.sites.iter().filter(|site| Some(site.offset) == failure.offset);
    sites.find_map(|site| Some((site.span.clone(), replacement(template, site, failure)?)))
}

fn replacement(template: &Template, site: &Site, failure: &Failure) -> Option<String> {
    let parts: Vec<&str> = site.parts.iter().map(|part| &template.source[part.clone()]).collect();
    match &site.construct {
        Construct::Respelled(plain) => Some(plain.clone()),
        Construct::Feature(feature) if failure.message == feature.lacking() => match feature {
            Feature::WithBlock => without_with(template, site, &parts),
            Feature::ShortTuple if parts.len() < 2 => Some(format!("[{}]", parts.concat())),
            Feature::ShortTuple => Some(parts.join(", ")),
            Feature::Sign => Some(format!("(0 {} {})", parts.first()?.get(..1)?, parts.first()?.get(1..)?)),
            _ => Some(format!("({})", parts.concat())),
        },
        Construct::Operator("//") if failure.cause == Cause::Syntax => {
            fill("((({0} - ({0} % {1} + {1}) % {1}) / {1}) | int)", &parts)
        }
        Construct::Operator("~") if !parts.iter().any(|part| part.ends_with("| string)")) => {
            fill("({0} | string) ~ ({1} | string)", &parts)
        }
        Construct::Builtin(Form::Method, name) if matches!(&**name, "startswith" | "endswith") => {
            one_end_at_a_time(template, site, name)
        }
        Construct::Builtin(form, name) => {
            let is_in_block_tag = *form == Form::Filter && parts.first()?.is_empty();
            // `is sameas true` becomes `is true`, which only works for these three.
            let is_other_test =
                *form == Form::Test && !["true", "false", "none"].contains(&&*parts.last()?.to_lowercase());
            if is_in_block_tag || is_other_test {
                return None;
            }
            let entry = BUILTINS.iter().find(|entry| (entry.0, entry.1, entry.2 + 1) == (*form, name, parts.len()))?;
            let filled = fill(entry.3, &parts)?;
            Some(if *form == Form::Test { filled.to_lowercase() } else { filled })
        }
        _ => None,
    }
}

/// Puts `parts` into the fields of `pattern`, in brackets unless they are plain names or strings.
fn fill(pattern: &str, parts: &[&str]) -> Option<String> {
    let mut pieces = pattern.split('{');
    let mut filled = pieces.next()?.to_owned();
    for piece in pieces {
        let (index, rest) = piece.split_once('}')?;
        let part = parts.get(index.parse::<usize>().ok()?)?;
        let is_name = part.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
        let is_string = part.starts_with('\'') && part.ends_with('\'') && part.matches('\'').count() == 2;
        filled += &if is_name || is_string { format!("{part}{rest}") } else { format!("({part}){rest}") };
    }
    Some(filled)
}

/// `text.startswith(('a', 'b'))` as two calls.
fn one_end_at_a_time(template: &Template, site: &Site, method: &str) -> Option<String> {
    let [subject, argument] = site.parts.as_slice() else { return None };
    let bare = |span: &Span| template.source[span.clone()].trim_matches(['(', ')', ' ']);
    let choices = template.sites.iter().find(|other| {
        matches!(other.construct, Construct::Sequence)
            && argument.contains(&other.span.start)
            && bare(&other.span) == bare(argument)
    })?;
    let subject = &template.source[subject.clone()];
    let calls: Vec<String> = choices
        .parts
        .iter()
        .map(|choice| format!("{subject}.{method}({})", &template.source[choice.clone()]))
        .collect();
    Some(format!("({})", calls.join(" or ")))
}

/// `{% with %}` as plain assignments, if nothing outside could see them, or else as a loop of one round.
fn without_with(template: &Template, site: &Site, parts: &[&str]) -> Option<String> {
    let (body, assignments) = parts.split_last()?;
    let names: Vec<&str> = assignments.iter().copied().step_by(2).collect();
    let values: Vec<&str> = assignments.iter().copied().skip(1).step_by(2).collect();
    let mentions = |text: &str, wanted: &[&str]| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| wanted.contains(&word))
    };
    let (names_text, values_text) = match names.len() {
        0 => ("_".to_owned(), "none".to_owned()),
        1 => (names.concat(), values.concat()),
        _ => (names.join(", "), format!("({})", values.join(", "))),
    };
    let outside = [&template.source[..site.span.start], &template.source[site.span.end..], &values_text];
    if !outside.iter().any(|text| mentions(text, &names)) && !mentions(body, &["set", "macro"]) {
        return Some(format!("if true %}}{{% set {names_text} = {values_text} {body}endif"));
    }
    if mentions(body, &["loop", "break", "continue"]) {
        return None;
    }
    Some(format!("for {names_text} in [{values_text}] {body}endfor"))
}

/// The template with comments in the place of `{% generation %}` and its end, if it has them.
///
/// They only mark the answers for training. A comment trims the space around it just as they do.
pub fn without_training_tags(source: &str) -> Option<String> {
    if !source.contains("endgeneration") {
        return None;
    }
    let parsed = Template::parse(source, Engine::reference()).or_else(|_| Template::parse(source, Engine::newest()));
    let Template { mut source, sites, .. } = parsed.ok()?;
    let mut has_any = false;
    for site in sites.iter().filter(|site| matches!(site.construct, Construct::TrainingTag)) {
        source.replace_range(site.span.start..site.span.start + 2, "{#");
        source.replace_range(site.span.end - 2..site.span.end, "#}");
        has_any = true;
    }
    has_any.then_some(source)
}
