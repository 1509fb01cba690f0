//! The parser of formulas.

use crate::formula::{Formula, KeyFunction, Node, Operator, Terms, string_number};

/// A line of a profile that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem} in `{text}`")]
pub struct SyntaxError {
    problem: &'static str,
    text: String,
}

impl SyntaxError {
    pub(crate) fn new(problem: &'static str, text: &str) -> Self {
        Self { problem, text: text.to_owned() }
    }
}

/// From the loosest to the tightest. Dividing by zero gives zero, so that every formula has a value on any file.
const OPERATORS: [&[(&str, Operator)]; 3] = [
    &[
        ("==", |a, b| (a == b).into()),
        ("!=", |a, b| (a != b).into()),
        ("<=", |a, b| (a <= b).into()),
        (">=", |a, b| (a >= b).into()),
        ("<", |a, b| (a < b).into()),
        (">", |a, b| (a > b).into()),
    ],
    &[("+", i64::saturating_add), ("-", i64::saturating_sub)],
    &[
        ("*", i64::saturating_mul),
        ("/", |a, b| a.checked_div(b).unwrap_or(0)),
        ("%", |a, b| a.checked_rem(b).unwrap_or(0)),
    ],
];
const MAX_DEPTH: usize = 64;

type Parsed<T = Formula> = Result<T, &'static str>;

pub(crate) fn formula(text: &str, terms: &Terms) -> Result<Formula, SyntaxError> {
    let mut parser = Parser { rest: text, terms, depth: 0 };
    let formula = parser.choice().map_err(|problem| SyntaxError::new(problem, text))?;
    if !parser.rest.trim().is_empty() {
        return Err(SyntaxError::new("text after the formula", text));
    }
    Ok(formula)
}

/// Each method reads one level of precedence, from `choice`, the loosest, down to `atom`.
struct Parser<'a> {
    rest: &'a str,
    terms: &'a Terms,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// Skips `token` if it comes next, and tells whether it did.
    fn eat(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err("a missing bracket, comma or colon") }
    }

    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.').unwrap_or(text.len());
        self.rest = &text[end..];
        &text[..end]
    }

    fn choice(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err("too many nested brackets");
        }
        let mut formula = self.either()?;
        if self.eat("?") {
            let then = self.choice()?;
            self.expect(":")?;
            formula = Node::Choice(formula, then, self.choice()?).into();
        }
        self.depth -= 1;
        Ok(formula)
    }

    fn either(&mut self) -> Parsed {
        let mut formula = self.both()?;
        while self.eat("||") {
            formula = Node::Either(formula, self.both()?).into();
        }
        Ok(formula)
    }

    fn both(&mut self) -> Parsed {
        let mut formula = self.binary(0)?;
        while self.eat("&&") {
            formula = Node::Choice(formula, self.binary(0)?, Formula::number(0)).into();
        }
        Ok(formula)
    }

    fn binary(&mut self, level: usize) -> Parsed {
        let Some(operators) = OPERATORS.get(level) else { return self.unary() };
        let mut formula = self.binary(level + 1)?;
        while let Some((_, operator)) = operators.iter().find(|(token, _)| self.eat(token)) {
            formula = Node::Binary(*operator, formula, self.binary(level + 1)?).into();
        }
        Ok(formula)
    }

    fn unary(&mut self) -> Parsed {
        let negated = self.eat("!");
        let mut formula = self.atom()?;
        if self.eat("@") {
            formula = Node::At(formula, self.atom()?).into();
        }
        Ok(if negated { Node::Choice(formula, Formula::number(0), Formula::number(1)).into() } else { formula })
    }

    fn atom(&mut self) -> Parsed {
        if self.eat("(") {
            let inner = self.choice()?;
            self.expect(")")?;
            return Ok(inner);
        }
        if self.eat("\"") {
            let (text, rest) = self.rest.split_once('"').ok_or("a string without its closing quote")?;
            self.rest = rest;
            return Ok(Formula::number(string_number(text.as_bytes())));
        }
        let sign = if self.eat("-") { -1 } else { 1 };
        let word = self.word();
        if let Ok(n) = word.parse::<i64>() {
            return Ok(Formula::number(sign * n));
        }
        if sign < 0 {
            return Err("a minus before a name");
        }
        if self.eat("(") {
            let call = self.call(word)?;
            self.expect(")")?;
            return Ok(call.into());
        }
        Ok(match word {
            "i" => Node::Block.into(),
            "unknown" => Node::Unknown.into(),
            _ if word.contains('.') => Formula::key(word),
            _ => self.terms.0.get(word).ok_or("an undefined term")?.clone(),
        })
    }

    fn call(&mut self, function: &str) -> Parsed<Node> {
        if function == "count" {
            return Ok(Node::Count(self.choice()?));
        }
        if function == "max" {
            let first = self.choice()?;
            self.expect(",")?;
            return Ok(Node::Binary(i64::max, first, self.choice()?));
        }
        let name = self.word().to_owned();
        Ok(match function {
            "given" => Node::OfKey(KeyFunction::Given, name),
            "len" => Node::OfKey(KeyFunction::Len, name),
            "sum" => Node::OfKey(KeyFunction::Sum, name),
            "lists" => Node::OfKey(KeyFunction::Lists, name),
            "has" => Node::Has(name),
            "dim" => {
                self.expect(",")?;
                Node::Dim(name, self.word().parse().map_err(|_| "an axis that is not a number")?)
            }
            _ => return Err("an unknown function"),
        })
    }
}

#[cfg(test)]
mod tests {
    use ggufix_format::{Array, TensorType, ValueType};

    use crate::Facts;
    use crate::formula::Terms;

    #[test]
    fn formulas_mean_what_the_manual_says() {
        let mut facts = Facts::default();
        let heads = Array::new(ValueType::I32, [4, 0, 2].map(Into::into)).unwrap();
        facts.keys.extend([(".width".into(), 64u32.into()), (".heads".into(), heads.into())]);
        facts.keys.extend([(".kind".into(), "yarn".into()), (".epsilon".into(), 1e-5f32.into())]);
        facts.add_tensor("blk.2.up", &[64, 96], TensorType::F32);
        let mut terms = Terms::default();
        terms.define("head = .length || .width / .heads@0").unwrap();
        for (text, expected) in [
            ("1 + 2 * 3 - -4", Some(11)),
            ("head * .heads", Some(32)),
            (".width / .heads@1", Some(0)),
            (".kind == \"yarn\" && .epsilon > 0", Some(1)),
            ("has(blk.N.up) ? dim(blk.N.up, 1) : unknown", Some(96)),
            ("!has(blk.N.up)@(i - 1) ? unknown : 1", None),
            ("max(len(.heads), sum(.heads)) + lists(.heads) + given(.length)", Some(7)),
        ] {
            assert_eq!(terms.parse(text).unwrap().value(&facts, 2), expected, "{text}");
        }
        for text in ["", "1 +", "(1", "1 ? 2", "nobody", "odd(.width)", "1 2", &"(".repeat(10_000)] {
            assert!(terms.parse(text).is_err(), "{text}");
        }
    }
}
