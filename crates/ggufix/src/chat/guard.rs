//! Rewrites a template so that it pays for every value that it uses.
//!
//! `a + f(b) * 2` becomes `a|_paid + f(b|_paid)|_paid|_times(2)`. A filter binds tighter than any operator, so the
//! meaning stays, and no value can be built from more than was paid for.

use super::Failure;
use super::lexer::{Kind, Rewriter, Tag, Token, line_at};

pub(super) const PAID: &str = "_paid";
pub(super) const TIMES: &str = "_times";

/// The fuel pays for a literal up to this length.
const FREE_BYTES: usize = 256;
const KEYWORDS: [&str; 7] = ["and", "or", "not", "in", "is", "if", "else"];

pub(super) fn rewrite(source: &str, tags: &[Tag]) -> Result<String, Failure> {
    let mut rewriter = Rewriter::new(source);
    for tag in tags {
        let unsupported = |what: &str| {
            Failure::NotChecked(format!("ggufix does not follow {what} on line {}", line_at(source, tag.start)))
        };
        for expression in expressions(tag).ok_or_else(|| unsupported("the statement"))? {
            guard(expression, &mut rewriter).ok_or_else(|| unsupported("the product"))?;
        }
    }
    Ok(rewriter.finish())
}

/// The parts of a tag that are evaluated, unless it is a statement that could escape the budget.
fn expressions<'a>(tag: &'a Tag) -> Option<Vec<&'a [Token<'a>]>> {
    let tokens = &tag.tokens[..];
    let has = |text: &str| tokens.iter().any(|token| token.text == text);
    let after = |tokens: &'a [Token<'a>], text: &str| {
        tokens.iter().position(|token| token.text == text).map(|at| &tokens[at + 1..])
    };
    Some(match tag.statement() {
        None => vec![tokens],
        Some("if" | "elif") => vec![&tokens[1..]],
        Some("for") if tokens.last()?.text != "recursive" => vec![after(tokens, "in")?],
        Some("set") if tokens.iter().take_while(|token| token.text != "=").all(|token| token.text != "|") => {
            after(tokens, "=").into_iter().collect()
        }
        // The defaults of a macro's parameters may be single names or literals, or empty lists.
        Some("macro")
            if !["+", "~", "*", "|"].into_iter().any(has)
                && after(tokens, "(").and_then(|rest| after(rest, "(")).is_none() =>
        {
            vec![]
        }
        Some("filter") if tokens.len() == 2 => vec![],
        Some("else" | "break" | "continue" | "endif" | "endfor" | "endset" | "endmacro" | "endfilter") => vec![],
        Some(_) => return None,
    })
}

/// What has been seen of the current term, within one pair of brackets.
#[derive(Clone, Copy, Default)]
struct Term {
    /// A `|_times(` is open.
    multiplying: bool,
    /// It has an operator that would lose its right side to a `|_times(`.
    divided: bool,
}

fn guard(tokens: &[Token], rewriter: &mut Rewriter) -> Option<()> {
    let text = |at: Option<usize>| at.and_then(|at| tokens.get(at)).map_or("", |token| token.text);
    let (mut term, mut outer) = (Term::default(), Vec::new());
    let mut after_operand = false;
    for (at, token) in tokens.iter().enumerate() {
        let (before, next) = (text(at.checked_sub(1)), text(Some(at + 1)));
        match (token.kind, token.text) {
            (Kind::Open, _) => outer.push(std::mem::take(&mut term)),
            (Kind::Close, _) => term = outer.pop()?,
            (_, "*") if after_operand && !term.divided => {
                rewriter.replace(token.start, token.end(), &format!("|{TIMES}("));
                term.multiplying = true;
            }
            (_, "*") if after_operand => return None,
            (_, "/" | "//" | "%" | "**") => term.divided = true,
            (_, "+" | "~" | "," | "=" | "==" | "and" | "or") => term.divided = false,
            _ => {}
        }
        let is_keyword = KEYWORDS.contains(&token.text) && before != ".";
        after_operand = matches!(token.kind, Kind::Name | Kind::Literal | Kind::Close) && !is_keyword;
        if !after_operand || matches!(next, "." | "(" | "[" | "=") {
            continue;
        }
        let is_test = before == "is" || (before == "not" && text(at.checked_sub(2)) == "is");
        // Jinja joins strings that follow one another.
        let is_string = |text: &str| text.starts_with(['"', '\'']);
        let is_free = token.kind == Kind::Literal
            && (is_string(next) || (before != "." && !is_string(before) && token.text.len() <= FREE_BYTES));
        if !is_test && !is_free {
            rewriter.append_to(token, &format!("|{PAID}"));
        }
        if term.multiplying && !matches!(next, "|" | "**") {
            rewriter.append_to(token, ")");
            term.multiplying = false;
        }
    }
    Some(())
}

#[test]
fn every_value_is_paid_for() {
    let guarded =
        |source: &str| rewrite(source, &super::lexer::tags(source).unwrap()).map(|text| text.replace("|_paid", "$"));
    for (source, expected) in [
        ("{{- a + f(b, c=d.e[0]) * 2 ~ 'x' -}}", "{{- a$ + f(b$, c=d.e[0]$)$ |_times( 2) ~ 'x' -}}"),
        ("{% for k, v in x|items if v is not none %}", "{% for k, v in x$|items$ if v$ is not none %}"),
        ("{% set ns.a = [a, ' ' * (n - 1) * -m] %}", "{% set ns.a = [a$, ' ' |_times( (n$ - 1)$) |_times( -m$)]$ %}"),
    ] {
        assert_eq!(guarded(source).unwrap(), expected);
    }
    assert!(guarded("{{ a / b * c }}").is_err() && guarded("{% include 'x' %}").is_err());
}
