//! Finds the tags of a Jinja template, and the tokens within them.

use super::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Name,
    /// A string or a number.
    Literal,
    Open,
    Close,
    Operator,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a str,
    pub(super) start: usize,
}

impl Token<'_> {
    pub(super) fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// `{{ ... }}` or `{% ... %}`.
pub(super) struct Tag<'a> {
    is_statement: bool,
    pub(super) tokens: Vec<Token<'a>>,
    pub(super) start: usize,
    pub(super) end: usize,
}

impl<'a> Tag<'a> {
    /// The first word of a `{% ... %}`.
    pub(super) fn statement(&self) -> Option<&'a str> {
        self.is_statement.then(|| self.tokens.first().map_or("", |token| token.text))
    }
}

pub(super) fn line_at(source: &str, at: usize) -> usize {
    1 + source.bytes().take(at).filter(|&byte| byte == b'\n').count()
}

pub(super) fn syntax_error(source: &str, at: usize, what: impl Into<String>) -> Failure {
    Failure::Syntax { line: line_at(source, at), what: what.into() }
}

pub(super) fn tags(source: &str) -> Result<Vec<Tag<'_>>, Failure> {
    let (mut tags, mut at) = (Vec::new(), 0);
    while let Some(start) = source[at..].find('{').map(|offset| at + offset) {
        at = match source.as_bytes().get(start + 1) {
            Some(b'#') => {
                let length = source[start + 2..].find("#}");
                start + 4 + length.ok_or_else(|| syntax_error(source, start, "a comment is never closed"))?
            }
            Some(b'{' | b'%') => {
                let tag = tag(source, start)?;
                if tag.statement() == Some("raw") {
                    return Err(Failure::NotChecked("ggufix does not follow {% raw %}".into()));
                }
                let end = tag.end;
                tags.push(tag);
                end
            }
            _ => start + 1,
        };
    }
    Ok(tags)
}

fn tag(source: &str, start: usize) -> Result<Tag<'_>, Failure> {
    let is_statement = source[start..].starts_with("{%");
    let closer = if is_statement { "%}" } else { "}}" };
    let (mut tokens, mut brackets) = (Vec::new(), Vec::new());
    let mut at = start + 2 + usize::from(source[start + 2..].starts_with(['-', '+']));
    loop {
        let rest = source[at..].trim_start_matches(|c: char| c.is_ascii_whitespace());
        at = source.len() - rest.len();
        let after = rest.strip_prefix(['-', '+']).unwrap_or(rest).strip_prefix(closer);
        if let Some(after) = after.filter(|_| brackets.is_empty()) {
            return Ok(Tag { is_statement, tokens, start, end: source.len() - after.len() });
        }
        if rest.is_empty() {
            return Err(syntax_error(source, start, format!("a tag is never closed with {closer}")));
        }
        let (kind, length) = token(rest).ok_or_else(|| syntax_error(source, at, "a string is never closed"))?;
        let text = &rest[..length];
        match kind {
            Kind::Open => brackets.push(text),
            Kind::Close => match (brackets.pop(), text) {
                (Some("("), ")") | (Some("["), "]") | (Some("{"), "}") => {}
                (Some(open), _) => return Err(syntax_error(source, at, format!("{open} is never closed"))),
                (None, _) => return Err(syntax_error(source, at, format!("unexpected {text}, expected {closer}"))),
            },
            _ => {}
        }
        tokens.push(Token { kind, text, start: at });
        at += length;
    }
}

/// The kind and the length of the token that `text` begins with; `None` for a string without an end.
fn token(text: &str) -> Option<(Kind, usize)> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii();
    let word = || text.find(|c| !is_word(c)).unwrap_or(text.len());
    Some(match text.as_bytes() {
        [quote @ (b'"' | b'\''), rest @ ..] => {
            let mut escaped = false;
            let is_end = |byte: &u8| {
                let ends = !escaped && byte == quote;
                escaped = !escaped && *byte == b'\\';
                ends
            };
            (Kind::Literal, 2 + rest.iter().position(is_end)?)
        }
        [b'0'..=b'9', ..] => (Kind::Literal, word()),
        [b'(' | b'[' | b'{', ..] => (Kind::Open, 1),
        [b')' | b']' | b'}', ..] => (Kind::Close, 1),
        [b'*', b'*', ..] | [b'/', b'/', ..] | [b'=' | b'!' | b'<' | b'>', b'=', ..] => (Kind::Operator, 2),
        _ if text.starts_with(is_word) => (Kind::Name, word()),
        _ => (Kind::Operator, 1),
    })
}

/// Copies a template with changes, which must come in order.
pub(super) struct Rewriter<'a> {
    source: &'a str,
    copied: usize,
    output: String,
}

impl<'a> Rewriter<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        Self { source, copied: 0, output: String::with_capacity(source.len()) }
    }

    pub(super) fn replace(&mut self, start: usize, end: usize, text: &str) {
        self.output.extend([&self.source[self.copied..start], text]);
        self.copied = end;
    }

    pub(super) fn append_to(&mut self, token: &Token, text: &str) {
        self.replace(token.end(), token.end(), text);
    }

    pub(super) fn finish(self) -> String {
        self.output + &self.source[self.copied..]
    }
}
