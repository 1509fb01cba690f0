//! Measures what a template engine accepts, and writes its description into `crates/ggufix-chat/data`.

pub mod catalog;
pub mod real;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use anyhow::Result;
use ggufix_chat::{Conversation, Feature, Form, Kind};

use self::catalog::{Builtin, Parameter, probe, sample, statement_probe};
use self::real::{Outcome, RealEngine};
use crate::shell;

const FUNCTIONS: [&str; 9] =
    ["cycler", "dict", "joiner", "lipsum", "namespace", "raise_exception", "range", "strftime_now", "tojson"];
/// The other comparisons behave as `<` does.
const OPERATORS: [&str; 11] = ["+", "-", "*", "/", "//", "%", "**", "~", "<", "in", "[]"];

#[derive(clap::Args)]
pub struct Args {
    /// `jinja2`, or a build of llama.cpp as `--for` spells it
    runtime: String,
}

/// The kinds that are accepted, for each line of the description.
type Lines = BTreeMap<String, BTreeSet<Kind>>;

/// A template that shows whether `kind` belongs on `line`.
struct Probe {
    line: String,
    kind: Kind,
    template: String,
}

pub fn run(args: &Args) -> Result<()> {
    let engine = RealEngine::of(&args.runtime)?;
    let path = shell::root().join(format!("crates/ggufix-chat/data/{}.txt", args.runtime));
    let old = std::fs::read_to_string(&path).unwrap_or_default();
    let is_by_hand = |line: &&str| line.starts_with("runtimes:") || line.starts_with("start-needs:");
    let by_hand: Vec<&str> = old.lines().filter(is_by_hand).collect();

    let mut text =
        String::from("# Measured by `cargo xtask engine`. Only `runtimes` and `start-needs` are set by hand.\n");
    writeln!(text, "{}", if by_hand.is_empty() { format!("runtimes: {}", args.runtime) } else { by_hand.join("\n") })?;
    for names in features(&engine)?.chunks(6) {
        writeln!(text, "features: {}", names.join(" "))?;
    }
    writeln!(text, "functions: {}", functions(&engine)?.join(" "))?;

    let builtins = catalog::builtins();
    let mut lines = measure(&engine, operator_probes())?;
    lines.extend(measure(&engine, builtins.iter().flat_map(subject_probes).collect())?);
    lines.retain(|_, kinds| !kinds.is_empty());
    let details = measure(&engine, builtins.iter().flat_map(|builtin| detail_probes(builtin, &lines)).collect())?;
    for (line, kinds) in &details {
        if *kinds != implied_kinds(line, &lines, &details) {
            lines.insert(line.clone(), kinds.clone());
        }
    }
    for (line, kinds) in lines {
        let names: Vec<_> = kinds.iter().map(|kind| kind.name()).collect();
        let names = if names.len() == Kind::ALL.len() { "all".into() } else { names.join(" ") };
        writeln!(text, "{}", format!("{line}: {names}").trim_end())?;
    }
    std::fs::write(&path, text)?;
    println!("wrote {}", path.display());
    Ok(())
}

fn outcomes(engine: &RealEngine, templates: &[String]) -> Result<Vec<Outcome>> {
    Ok(engine.apply(templates, &[Conversation::Plain.request()])?.concat())
}

/// The names of the features that the engine has.
pub fn features(engine: &RealEngine) -> Result<Vec<&'static str>> {
    let templates: Vec<String> = Feature::ALL.iter().map(|feature| feature.probe().0.into()).collect();
    let results = Feature::ALL.iter().zip(outcomes(engine, &templates)?);
    let present = results.filter(|(feature, outcome)| outcome.as_deref() == Ok(feature.probe().1));
    Ok(present.map(|(feature, _)| feature.name()).collect())
}

fn functions(engine: &RealEngine) -> Result<Vec<&'static str>> {
    let templates = FUNCTIONS.map(|name| format!("{{{{ {name} is defined }}}}"));
    let results = FUNCTIONS.into_iter().zip(outcomes(engine, &templates)?);
    Ok(results.filter(|(_, outcome)| outcome.as_deref() == Ok("True")).map(|(name, _)| name).collect())
}

fn measure(engine: &RealEngine, probes: Vec<Probe>) -> Result<Lines> {
    println!("{} probes", probes.len());
    let templates: Vec<String> = probes.iter().map(|probe| probe.template.clone()).collect();
    let mut lines = Lines::new();
    for (probe, outcome) in probes.into_iter().zip(outcomes(engine, &templates)?) {
        let kinds = lines.entry(probe.line).or_default();
        if outcome.is_ok() {
            kinds.insert(probe.kind);
        }
    }
    Ok(lines)
}

fn for_each_kind(line: String, template: impl Fn(Kind) -> String) -> [Probe; Kind::ALL.len()] {
    Kind::ALL.map(|kind| Probe { line: line.clone(), kind, template: template(kind) })
}

fn operator_probes() -> Vec<Probe> {
    let mut probes = Vec::new();
    for (line, statement) in [
        ("operand for", "{% for item in x %}{% endfor %}"),
        ("operand .", "{% set result = x.a %}"),
        ("operand [:]", "{% set result = x[1:] %}"),
    ] {
        probes.extend(for_each_kind(line.into(), |kind| statement_probe(sample(kind), statement)));
    }
    // Some engines only take a sign before a number.
    probes.extend(for_each_kind("operand -".into(), |kind| probe("none", &format!("-{}", sample(kind)))));
    for operator in OPERATORS {
        for left in Kind::ALL {
            probes.extend(for_each_kind(format!("operator {operator} {}", left.name()), |right| {
                match (operator, left, right) {
                    ("[]", ..) => probe(sample(left), &format!("x[{}]", sample(right))),
                    ("%", Kind::Str, Kind::Tuple) => probe("'%s %s'", "x % (2, 1)"),
                    ("%", Kind::Str, _) => probe("'%s'", &format!("x % {}", sample(right))),
                    _ => probe(sample(left), &format!("x {operator} {}", sample(right))),
                }
            }));
        }
    }
    probes
}

/// Which kinds of value have the builtin at all.
fn subject_probes(builtin: &Builtin) -> Vec<Probe> {
    let mut probes = Vec::new();
    for &form in builtin.forms() {
        let line = format!("{} {}", form.line_names()[0], builtin.name);
        probes.extend(for_each_kind(line, |kind| builtin.probe(form, kind, &builtin.required())));
    }
    if !builtin.is_test {
        let check = format!("{{% if x.{} is undefined %}}{{{{ nothing() }}}}{{% endif %}}", builtin.name);
        probes
            .extend(for_each_kind(format!("attribute {}", builtin.name), |kind| statement_probe(sample(kind), &check)));
    }
    probes
}

/// Which arguments the builtin takes, where the engine has it.
fn detail_probes(builtin: &Builtin, lines: &Lines) -> Vec<Probe> {
    let mut probes = Vec::new();
    for &form in builtin.forms() {
        let [function_line, count_line, argument_line] =
            form.line_names().map(|word| format!("{word} {}", builtin.name));
        let Some(subjects) = lines.get(&function_line) else { continue };
        if builtin.is_free_form {
            continue;
        }
        let surplus = Parameter { name: "surplus", value: "1", is_optional: true, is_by_keyword: false };
        let all = [builtin.parameters.as_slice(), &[surplus]].concat();
        for count in (0..=all.len()).filter(|&count| all[..count].iter().all(|parameter| !parameter.is_by_keyword)) {
            for &kind in subjects {
                let template = builtin.probe(form, kind, &all[..count]);
                probes.push(Probe { line: format!("{count_line} {count}"), kind, template });
            }
        }
        if subjects.contains(&builtin.usual_subject) {
            probes.extend(argument_probes(builtin, form, &argument_line, &all));
        }
    }
    probes
}

/// Tries each kind of value in each of `parameters`, by position and by keyword. The last is one too many.
fn argument_probes(builtin: &Builtin, form: Form, line: &str, parameters: &[Parameter]) -> Vec<Probe> {
    let mut probes = Vec::new();
    for (position, parameter) in parameters.iter().enumerate() {
        let is_surplus = position + 1 == parameters.len();
        let template = |kind: Kind, is_by_keyword: bool| {
            let mut arguments = Vec::new();
            for (index, mut argument) in parameters.iter().copied().enumerate() {
                if index == position && kind != kind_of(argument.value) {
                    argument.value = match (kind_of(argument.value), kind) {
                        (Kind::Str, Kind::Tuple) => "('b', 'a')",
                        _ => sample(kind),
                    };
                }
                argument.is_by_keyword |= is_by_keyword && index >= position;
                if index == position || !argument.is_optional || (index < position && !is_by_keyword) {
                    arguments.push(argument);
                }
            }
            builtin.probe(form, builtin.usual_subject, &arguments)
        };
        let keyword = if is_surplus { "*" } else { parameter.name };
        probes.extend(for_each_kind(format!("{line} {keyword}"), |kind| template(kind, true)));
        if !is_surplus && !parameter.is_by_keyword {
            probes.extend(for_each_kind(format!("{line} {}", position + 1), |kind| template(kind, false)));
        }
    }
    probes
}

/// The kind of a literal in the catalog, where it is one whose value matters.
fn kind_of(literal: &str) -> Kind {
    match literal.as_bytes()[0] {
        b'\'' => Kind::Str,
        b'(' => Kind::Tuple,
        b'[' => Kind::List,
        b'{' => Kind::Dict,
        b't' => Kind::True,
        b'f' => Kind::False,
        _ if literal.contains('.') => Kind::Float,
        _ => Kind::Int,
    }
}

/// What the interpreter assumes where a line about arguments is left out.
fn implied_kinds(line: &str, lines: &Lines, details: &Lines) -> BTreeSet<Kind> {
    let (subject, detail) = line.rsplit_once(' ').unwrap_or_default();
    let implied = if subject.contains("-count ") {
        lines.get(&subject.replace("-count ", " "))
    } else if detail.starts_with(char::is_alphabetic) {
        details.get(&format!("{subject} *"))
    } else {
        None
    };
    implied.cloned().unwrap_or_else(|| Kind::ALL.into())
}
