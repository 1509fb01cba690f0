//! Cuts a template into text and the tokens of its tags. All engines run with `trim_blocks` and `lstrip_blocks`.

use std::rc::Rc;

use super::literals::{self, Literal, quote};
use super::{Construct, Site, Span};
use crate::failure::Result;
use crate::value::Value;
use crate::{Engine, Failure, Feature};

/// The longer of two that begin alike comes first.
const SYMBOLS: [&str; 25] = [
    "<=", ">=", "==", "!=", "**", "//", "(", ")", "[", "]", "{", "}", ",", ".", ":", "|", "<", ">", "+", "-", "~", "*",
    "/", "%", "=",
];

pub(super) struct Token {
    pub(super) kind: TokenKind,
    pub(super) span: Span,
}

pub(super) enum TokenKind {
    Text(Rc<str>),
    /// Punctuation, an operator, or the edge of a tag.
    Symbol(&'static str),
    Name,
    Literal(Value),
}

/// What the end of a tag removes from the text after it.
#[derive(Clone, Copy)]
enum Trim {
    Nothing,
    Newline,
    Space,
}

pub(super) struct Lexer<'a> {
    source: &'a str,
    engine: &'a Engine,
    position: usize,
    pub(super) tokens: Vec<Token>,
    pub(super) sites: Vec<Site>,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(source: &'a str, engine: &'a Engine) -> Self {
        // Engines drop one line feed at the end.
        let source = source.strip_suffix('\n').unwrap_or(source);
        Self { source, engine, position: 0, tokens: Vec::new(), sites: Vec::new() }
    }

    fn rest(&self) -> &'a str {
        &self.source[self.position..]
    }

    pub(super) fn read_template(&mut self) -> Result<()> {
        let mut trim = Trim::Nothing;
        loop {
            let rest = self.rest();
            let is_tag = |at: &usize| matches!(rest.as_bytes().get(at + 1), Some(b'{' | b'%' | b'#'));
            let length = rest.match_indices('{').map(|(at, _)| at).find(is_tag).unwrap_or(rest.len());
            let text = self.trimmed_text(length, trim);
            self.push_text(text, length);
            if self.rest().is_empty() {
                return Ok(());
            }
            trim = if self.rest().starts_with("{#") { self.read_comment()? } else { self.read_tag()? };
        }
    }

    /// The next `length` bytes, less the space that the tags around them remove.
    fn trimmed_text(&self, length: usize, trim: Trim) -> &'a str {
        let (mut text, tag) = self.rest().split_at(length);
        let sign = tag.as_bytes().get(2);
        let keeps_space = sign == Some(&b'+') && self.engine.has(Feature::PlusInTag);
        if (tag.starts_with("{%") || tag.starts_with("{#")) && !keeps_space {
            let before = text.trim_end_matches([' ', '\t']);
            let loses_first = before.len() == 1 && !self.engine.has(Feature::FirstCharacter);
            if self.position == 0 && (before.is_empty() || loses_first) {
                text = "";
            } else if before.ends_with('\n') {
                text = before;
            }
        }
        if sign == Some(&b'-') {
            text = text.trim_ascii_end();
        }
        match trim {
            Trim::Nothing => text,
            Trim::Newline => text.strip_prefix('\n').unwrap_or(text),
            Trim::Space => text.trim_ascii_start(),
        }
    }

    fn push_text(&mut self, text: &str, length: usize) {
        if text.is_empty() {
            self.position += length;
        } else {
            self.push(TokenKind::Text(text.into()), length);
        }
    }

    fn push(&mut self, kind: TokenKind, length: usize) {
        self.tokens.push(Token { kind, span: self.position..self.position + length });
        self.position += length;
    }

    /// Fails unless the engine has `feature`, and notes how `span` could be spelled without it.
    fn require(&mut self, feature: Feature, span: Span, plain: String) -> Result<()> {
        if !self.engine.has(feature) {
            return Err(Failure::syntax(span.start, feature.lacking()));
        }
        self.sites.push(Site { construct: Construct::Respelled(plain), offset: span.start, span, parts: Vec::new() });
        Ok(())
    }

    fn read_comment(&mut self) -> Result<Trim> {
        let Some((comment, _)) = self.rest()[2..].split_once("#}") else {
            return Err(Failure::syntax(self.position, "a comment has no closing #}"));
        };
        self.position += comment.len() + 4;
        Ok(match comment.as_bytes().last() {
            Some(b'-') => Trim::Space,
            Some(b'+') if self.engine.has(Feature::PlusInTag) => Trim::Nothing,
            _ => Trim::Newline,
        })
    }

    fn read_tag(&mut self) -> Result<Trim> {
        let start = self.position;
        let (opening, closing) = if self.rest().starts_with("{%") { ("{%", "%}") } else { ("{{", "}}") };
        let mut length = 2;
        match self.rest().as_bytes().get(2) {
            Some(b'-') => length = 3,
            Some(b'+') if opening == "{%" => {
                self.require(Feature::PlusInTag, start..start + 3, "{{ '' }}{%".into())?;
                length = 3;
            }
            Some(b'+') if self.engine.has(Feature::PlusInTag) => length = 3,
            _ => {}
        }
        if opening == "{%"
            && let Some(tag) = single_word_tag(self.rest(), "raw")
        {
            return self.read_raw(length, tag);
        }
        self.push(TokenKind::Symbol(opening), length);

        let mut open_braces = 0usize;
        loop {
            self.position = self.source.len() - self.rest().trim_ascii_start().len();
            if self.rest().is_empty() {
                return Err(Failure::syntax(start, format!("{opening} has no closing {closing}")));
            }
            if (open_braces == 0 || closing == "%}")
                && let Some(trim) = self.read_closing(closing)?
            {
                return Ok(trim);
            }
            match self.rest().as_bytes()[0] {
                b'{' => open_braces += 1,
                b'}' => open_braces = open_braces.saturating_sub(1),
                _ => {}
            }
            self.read_token()?;
        }
    }

    fn read_closing(&mut self, closing: &'static str) -> Result<Option<Trim>> {
        let rest = self.rest();
        let (trim, length) = if rest.starts_with(closing) {
            (if closing == "%}" { Trim::Newline } else { Trim::Nothing }, 2)
        } else if rest.starts_with('-') && rest[1..].starts_with(closing) {
            (Trim::Space, 3)
        } else if rest.starts_with("+%}") && closing == "%}" {
            self.require(Feature::PlusInTag, self.position..self.position + 3, "%}{{ '' }}".into())?;
            (Trim::Nothing, 3)
        } else {
            return Ok(None);
        };
        self.push(TokenKind::Symbol(closing), length);
        Ok(Some(trim))
    }

    /// Reads from `{% raw %}`, which is `tag`, to its end.
    fn read_raw(&mut self, opening_length: usize, tag: &str) -> Result<Trim> {
        let start = self.position + opening_length;
        if !self.engine.has(Feature::RawBlock) {
            return Err(Failure::syntax(start, Feature::RawBlock.lacking()));
        }
        self.position += tag.len();
        let rest = self.rest();
        let end = rest.match_indices("{%").find_map(|(at, _)| Some((at, single_word_tag(&rest[at..], "endraw")?)));
        let (length, end_tag) = end.ok_or_else(|| Failure::syntax(start, "{% raw %} has no {% endraw %}"))?;
        let text = self.trimmed_text(length, if tag.ends_with("-%}") { Trim::Space } else { Trim::Nothing });
        self.push_text(text, length);
        self.position += end_tag.len();

        let (trim, closing_length) = match end_tag.as_bytes()[end_tag.len() - 3] {
            b'-' => (Trim::Space, 3),
            b'+' => (Trim::Nothing, 3),
            _ => (Trim::Newline, 2),
        };
        let plain = format!(" if true %}}{{{{ {} }}}}{{% endif ", quote(text));
        self.require(Feature::RawBlock, start..self.position - closing_length, plain)?;
        Ok(trim)
    }

    /// Reads an expression that stands in no tag.
    pub(super) fn read_expression(&mut self) -> Result<()> {
        loop {
            self.position = self.source.len() - self.rest().trim_ascii_start().len();
            if self.rest().is_empty() {
                return Ok(());
            }
            self.read_token()?;
        }
    }

    fn read_token(&mut self) -> Result<()> {
        let (rest, start) = (self.rest(), self.position);
        let first = rest.chars().next().unwrap_or_default();
        if first == '\'' || first == '"' {
            let literal = literals::string(rest).map_err(|message| Failure::syntax(start, message))?;
            self.push_literal(literal)
        } else if first.is_ascii_digit() {
            let literal = literals::number(rest).ok_or_else(|| Failure::syntax(start, "a number is too large"))?;
            self.push_literal(literal)
        } else if first == '_' || first.is_alphabetic() {
            let length = rest.find(|c: char| c != '_' && !c.is_alphanumeric()).unwrap_or(rest.len());
            if !rest[..length].is_ascii() && !self.engine.has(Feature::UnicodeNames) {
                return Err(Failure::syntax(start, Feature::UnicodeNames.lacking()));
            }
            self.push(TokenKind::Name, length);
            Ok(())
        } else if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
            self.push(TokenKind::Symbol(symbol), symbol.len());
            Ok(())
        } else {
            Err(Failure::syntax(start, format!("the character {first:?} cannot stand in a tag")))
        }
    }

    fn push_literal(&mut self, mut literal: Literal) -> Result<()> {
        // One site is enough, so a feature that the engine lacks goes first.
        literal.needs.sort_by_key(|feature| self.engine.has(*feature));
        if let Some(&feature) = literal.needs.first() {
            let plain = match &literal.value {
                Value::Str(text) => quote(text),
                Value::Float(number) if number.fract() == 0.0 => format!("{number:.1}"),
                Value::Float(number) => number.to_string(),
                other => other.as_int().unwrap_or_default().to_string(),
            };
            self.require(feature, self.position..self.position + literal.length, plain)?;
        }
        self.push(TokenKind::Literal(literal.value), literal.length);
        Ok(())
    }
}

/// The tag that begins `text`, if it holds nothing but `word`.
fn single_word_tag<'t>(text: &'t str, word: &str) -> Option<&'t str> {
    let without_sign = |text: &'t str| text.strip_prefix(['-', '+']).unwrap_or(text);
    let inside = without_sign(text.strip_prefix("{%")?).trim_ascii_start();
    let after = without_sign(inside.strip_prefix(word)?.trim_ascii_start()).strip_prefix("%}")?;
    Some(&text[..text.len() - after.len()])
}
