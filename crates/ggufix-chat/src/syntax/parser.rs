//! The parser's place among the tokens.

use super::lexer::{Lexer, Token, TokenKind};
use super::{Construct, Expr, Name, Site, Span, Statement};
use crate::failure::Result;
use crate::{Engine, Failure, Feature};

/// Blocks, brackets and operators within each other. Published templates stay below 30.
const MAX_DEPTH: usize = 80;

pub(super) struct Parser<'a> {
    pub(super) source: &'a str,
    pub(super) engine: &'a Engine,
    tokens: Vec<Token>,
    next: usize,
    depth: usize,
    sites: Vec<Site>,
}

/// Parses a template whose lines end with line feeds.
pub(crate) fn parse(source: &str, engine: &Engine) -> Result<(Vec<Statement>, Vec<Site>)> {
    let mut lexer = Lexer::new(source, engine);
    lexer.read_template()?;
    let mut parser = Parser::new(source, engine, lexer);
    let body = parser.statements(&[])?;
    Ok((body, parser.sites))
}

/// Parses an expression that stands in no tag, such as a text in JSON.
pub(crate) fn parse_expression(source: &str, engine: &Engine) -> Result<Expr> {
    let mut lexer = Lexer::new(source, engine);
    lexer.read_expression()?;
    Parser::new(source, engine, lexer).expression()
}

impl<'a> Parser<'a> {
    fn new(source: &'a str, engine: &'a Engine, lexer: Lexer) -> Self {
        Self { source, engine, tokens: lexer.tokens, next: 0, depth: 0, sites: lexer.sites }
    }

    pub(super) fn peek(&self) -> Option<&TokenKind> {
        self.tokens.get(self.next).map(|token| &token.kind)
    }

    /// The symbol or the name that stands so many tokens ahead. Other tokens give an empty text.
    pub(super) fn word_ahead(&self, distance: usize) -> &'a str {
        match self.tokens.get(self.next + distance) {
            Some(Token { kind: TokenKind::Symbol(symbol), .. }) => symbol,
            Some(Token { kind: TokenKind::Name, span }) => &self.source[span.clone()],
            _ => "",
        }
    }

    pub(super) fn word(&self) -> &'a str {
        self.word_ahead(0)
    }

    pub(super) fn follows_name(&self) -> bool {
        self.tokens[..self.next].last().is_some_and(|token| matches!(token.kind, TokenKind::Name))
    }

    /// Where the next token starts.
    pub(super) fn offset(&self) -> usize {
        self.tokens.get(self.next).map_or(self.source.len(), |token| token.span.start)
    }

    /// From `start` to the end of the last token that was taken.
    pub(super) fn span_from(&self, start: usize) -> Span {
        start..self.tokens[..self.next].last().map_or(start, |token| token.span.end.max(start))
    }

    pub(super) fn advance(&mut self) {
        self.next = self.tokens.len().min(self.next + 1);
    }

    /// Takes the next token if it is `word`.
    pub(super) fn eat(&mut self, word: &str) -> bool {
        let is_next = self.word() == word;
        if is_next {
            self.advance();
        }
        is_next
    }

    pub(super) fn expect(&mut self, word: &str) -> Result<()> {
        if self.eat(word) { Ok(()) } else { Err(self.unexpected(&format!("`{word}`"))) }
    }

    pub(super) fn name(&mut self) -> Result<Name> {
        if !matches!(self.peek(), Some(TokenKind::Name)) {
            return Err(self.unexpected("a name"));
        }
        let name = self.word().into();
        self.advance();
        Ok(name)
    }

    /// Takes the comma after an item of a list that ends with `closing`.
    pub(super) fn separator(&mut self, closing: &str) -> Result<()> {
        if self.eat(",") || self.word() == closing || self.engine.has(Feature::OptionalCommas) {
            return Ok(());
        }
        Err(self.unexpected(&format!("`,` or `{closing}`")))
    }

    pub(super) fn unexpected(&self, wanted: &str) -> Box<Failure> {
        let found = match self.tokens.get(self.next) {
            Some(token) => format!("`{}`", String::from_iter(self.source[token.span.clone()].chars().take(30))),
            None => "the end of the template".into(),
        };
        Failure::syntax(self.offset(), format!("expected {wanted}, but found {found}"))
    }

    pub(super) fn require(&self, feature: Feature, offset: usize) -> Result<()> {
        if self.engine.has(feature) { Ok(()) } else { Err(Failure::syntax(offset, feature.lacking())) }
    }

    pub(super) fn note(&mut self, construct: Construct, offset: usize, span: Span, parts: Vec<Span>) {
        self.sites.push(Site { construct, offset, span, parts });
    }

    /// Runs `parse` one level deeper.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(Failure::too_deep().at(self.offset()));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }
}
