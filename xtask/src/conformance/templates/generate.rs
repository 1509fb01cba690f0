//! Seeded templates: a sound chat template with one random piece in a random place.
//!
//! The pieces are not the probes that measured the engines. They use other values, and combine constructs.

use fastrand::Rng;

use crate::engine::catalog::{self, Builtin, Parameter};

/// Marks the start of the random piece.
const MARK: &str = "{# piece #}";

#[rustfmt::skip]
const STRINGS: &[&str] = &[
    "m.content", "m['role']", "'a, b'", "\"It's a\"", "' padded a '", "bos_token", "'Größe a'", "'line a\\nline'", "'12'",
    "messages[0].content", "m.content[:4]", "(m.role ~ ': a')", "''",
];
#[rustfmt::skip]
const LISTS: &[&str] = &[
    "[3, 1, 2]", "['b', 'a', 'b']", "messages", "messages[1:]", "[]", "('x', 'a')", "range(3)", "m.content.split(' ')",
    "[{'a': 'x'}, {'a': 'y'}]", "(messages | map(attribute='role') | list)",
];
const DICTS: &[&str] = &["m", "{'b': 2, 'a': 1}", "{}", "{'a': {'b': [1]}}", "messages[-1]"];
const NUMBERS: &[&str] = &["0", "2", "7", "2.5", "(messages | length)", "(m.role | length)", "-1"];
const OTHERS: &[&str] = &["none", "true", "false", "missing", "m.missing", "ns", "ns.count", "add_generation_prompt"];
#[rustfmt::skip]
const OPERATORS: &[&str] = &[
    "+", "-", "*", "/", "//", "%", "**", "~", "<", "<=", ">", ">=", "==", "!=", "in", "not in", "and", "or",
];

pub fn templates(seed: u64, count: usize) -> Vec<String> {
    let patterns = include_str!("pieces.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut generator =
        Generator { rng: Rng::with_seed(seed), builtins: catalog::builtins(), patterns: patterns.collect() };
    (0..count).map(|_| generator.template()).collect()
}

/// A generated template from its random piece on. Any other template is returned whole.
pub fn unusual_part(template: &str) -> &str {
    template.split_once(MARK).map_or(template, |(_, rest)| rest.split(MARK).next().unwrap_or(rest))
}

struct Generator {
    rng: Rng,
    builtins: Vec<Builtin>,
    patterns: Vec<&'static str>,
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn template(&mut self) -> String {
        let mut piece = match self.rng.u8(..10) {
            0..4 => self.pattern(),
            _ => format!("{{{{ {} }}}}", self.expression(2)),
        };
        if self.rng.u8(..12) == 0 {
            piece = self.with_typo(&piece);
        }
        let mut places = [const { String::new() }; 5];
        places[[0, 0, 0, 0, 1, 2, 3, 3, 4][self.rng.usize(..9)]] = format!("{MARK}{piece}{MARK}");
        let [always, with_system, with_call, with_tools, never] = places;
        format!(
            "{{% set ns = namespace(count=0) %}}{{% set m = messages[0] %}}{{{{ bos_token }}}}\n\
             {{% if tools %}}{with_tools}{{{{ tools | tojson }}}}{{% endif %}}\n\
             {{% for m in messages %}}<|{{{{ m.role }}}}|>{{{{ m.content }}}}{always}\n\
             {{% if m.role == 'system' %}}{with_system}{{% elif m.role == 'other' %}}{never}{{% endif %}}\n\
             {{% for call in m.tool_calls %}}{with_call}{{{{ call.function | tojson }}}}{{% endfor %}}<|end|>\n\
             {{% endfor %}}{{% if add_generation_prompt %}}<|assistant|>{{% endif %}}"
        )
    }

    /// Drops, doubles or replaces one character.
    fn with_typo(&mut self, piece: &str) -> String {
        let mut characters: Vec<char> = piece.chars().collect();
        let at = self.rng.usize(..characters.len());
        match self.rng.u8(..3) {
            0 => _ = characters.remove(at),
            1 => characters.insert(at, characters[at]),
            _ => characters[at] = self.rng.choice(" ,.'(|-x".chars().collect::<Vec<_>>()).unwrap_or(' '),
        }
        String::from_iter(characters)
    }

    fn pattern(&mut self) -> String {
        let pattern = self.patterns[self.rng.usize(..self.patterns.len())];
        let mut parts = pattern.split('$');
        let mut piece = parts.next().unwrap_or_default().replace('¶', "\n");
        for part in parts {
            let (letter, rest) = part.split_at(1);
            piece += &match letter {
                "S" => self.pick(STRINGS).into(),
                "L" => self.pick(LISTS).into(),
                "D" => self.pick(DICTS).into(),
                "N" => self.pick(NUMBERS).into(),
                _ => self.expression(1),
            };
            piece += &rest.replace('¶', "\n");
        }
        piece
    }

    fn value(&mut self) -> &'static str {
        let choices = [STRINGS, STRINGS, LISTS, DICTS, NUMBERS, OTHERS][self.rng.usize(..6)];
        self.pick(choices)
    }

    fn expression(&mut self, depth: u8) -> String {
        if depth == 0 {
            return self.value().into();
        }
        let inner_depth = self.rng.u8(..depth);
        match self.rng.u8(..10) {
            0 | 1 => format!("({} {} {})", self.expression(inner_depth), self.pick(OPERATORS), self.value()),
            2 => format!("({} if {} else {})", self.value(), self.expression(inner_depth), self.value()),
            3 => format!("({})[{}]", self.expression(inner_depth), self.pick(&["0", "-1", "'a'", "1:", ":-1", "::-1"])),
            _ => self.call(inner_depth),
        }
    }

    /// A filter, a method or a test, mostly on the kind of value that it is meant for.
    fn call(&mut self, depth: u8) -> String {
        let index = self.rng.usize(..self.builtins.len());
        let subject = match self.builtins[index].usual_subject.name() {
            _ if self.rng.u8(..4) == 0 || self.builtins[index].is_test => format!("({})", self.expression(depth)),
            "string" => self.pick(STRINGS).into(),
            "list" => self.pick(LISTS).into(),
            "dict" => self.pick(DICTS).into(),
            "loop" => "loop".into(),
            _ => format!("({})", self.value()),
        };
        let mut arguments: Vec<Parameter> = Vec::new();
        let mut is_by_keyword = false;
        for mut parameter in self.builtins[index].parameters.clone() {
            let is_left_out = parameter.is_optional && self.rng.bool();
            is_by_keyword |= is_left_out || self.rng.u8(..8) == 0;
            parameter.is_by_keyword |= is_by_keyword;
            if parameter.value == "x" || self.rng.u8(..8) == 0 {
                parameter.value = self.value();
            }
            if !is_left_out {
                arguments.push(parameter);
            }
        }
        let builtin = &self.builtins[index];
        let form = builtin.forms()[self.rng.usize(..builtin.forms().len())];
        format!("({})", builtin.expression(form, &arguments).replacen('x', &subject, 1))
    }
}
