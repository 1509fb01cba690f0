//! Tells a template that is no valid Jinja from one that minijinja merely cannot read.

use ggufix_format::Escaped;
use minijinja::{Environment, ErrorKind};

use super::Failure;
use super::lexer::{self, Kind, Rewriter, Tag, line_at, syntax_error};

/// minijinja compiles by recursion, so this bounds the operators in a tag, and the blocks and branches around it.
const MAX_DEPTH: usize = 1000;
const BLOCKS: [&str; 10] = ["if", "for", "macro", "set", "filter", "call", "with", "block", "autoescape", "trans"];
/// Statements of Jinja and its usual extensions that minijinja may lack.
const RARE_STATEMENTS: [&str; 5] = ["do", "print", "trans", "debug", "pluralize"];

/// Checks that blocks nest. Returns the length of the longest text that a block keeps in memory.
pub(super) fn check_blocks(source: &str, tags: &[Tag]) -> Result<usize, Failure> {
    let mut open: Vec<(&str, usize)> = Vec::new();
    let (mut longest_kept, mut text_start) = (0, 0);
    for tag in tags {
        if open.iter().any(|(name, _)| !matches!(*name, "if" | "elif" | "for")) {
            longest_kept = longest_kept.max(tag.start - text_start);
        }
        text_start = tag.end;
        let operators =
            tag.tokens.iter().filter(|token| token.kind != Kind::Literal && !matches!(token.text, "," | ":"));
        if open.len().max(operators.count()) > MAX_DEPTH {
            return Err(Failure::NotChecked(format!("line {} is nested too deeply", line_at(source, tag.start))));
        }
        let Some(name) = tag.statement() else { continue };
        if let Some(closed) = name.strip_prefix("end").filter(|closed| BLOCKS.contains(closed)) {
            while open.pop_if(|(name, _)| *name == "elif").is_some() {}
            match open.pop() {
                Some((block, _)) if block == closed => {}
                Some((block, start)) => {
                    let line = line_at(source, start);
                    let what = format!("{{% {name} %}} stands where the {{% {block} %}} of line {line} must end");
                    return Err(syntax_error(source, tag.start, what));
                }
                None => return Err(syntax_error(source, tag.start, format!("{{% {name} %}} closes nothing"))),
            }
        } else if name == "elif" || (BLOCKS.contains(&name) && !is_assignment(tag)) {
            open.push((name, tag.start));
        }
    }
    match open.iter().rfind(|(name, _)| *name != "elif") {
        Some((name, start)) => Err(syntax_error(source, *start, format!("{{% {name} %}} has no {{% end{name} %}}"))),
        None => Ok(longest_kept),
    }
}

/// Whether it is `{% set x = ... %}`, which has no body.
fn is_assignment(tag: &Tag) -> bool {
    let mut before_filters = tag.tokens.iter().take_while(|token| token.text != "|");
    tag.statement() == Some("set") && before_filters.any(|token| token.text == "=")
}

/// The syntax error of a template, if it certainly has one.
pub(super) fn find_error(source: &str, tags: &[Tag]) -> Option<Failure> {
    // Compiling works out constants, and a product of them can fill the memory.
    let mut harmless = Rewriter::new(source);
    let pairs = tags.iter().flat_map(|tag| tag.tokens.windows(2));
    for pair in pairs.filter(|pair| pair[1].text == "*" && !matches!(pair[0].text, "(" | ",")) {
        harmless.replace(pair[1].start, pair[1].end(), "/");
    }
    let error = Environment::empty().template_from_str(&harmless.finish()).err()?;
    let what = error.detail().filter(|_| error.kind() == ErrorKind::SyntaxError)?;
    let is_certain = match what.strip_prefix("unknown statement ") {
        Some(name) => !RARE_STATEMENTS.contains(&name),
        // Jinja also has names beyond ASCII, tuples without brackets, a colon after a block's head, and a plus sign.
        None if what == "unexpected character" => {
            tags.iter().flat_map(|tag| &tag.tokens).all(|token| token.kind != Kind::Name || token.text.is_ascii())
        }
        None => {
            let token = what.strip_prefix("unexpected ");
            token.is_some_and(|token| !["`,`", "`:`", "`+`"].iter().any(|lacking| token.starts_with(lacking)))
        }
    };
    is_certain.then(|| Failure::Syntax { line: error.line().unwrap_or(1), what: Escaped(what.as_bytes()).to_string() })
}

/// The template with comments in the place of `{% generation %}` and its end, if it has them.
///
/// They only mark the answers for training. A comment trims the space around it just as they do.
pub(crate) fn without_training_tags(source: &str) -> Option<String> {
    let tags = source.contains("endgeneration").then(|| lexer::tags(source).ok())??;
    let is_for_training =
        |tag: &&Tag| matches!(tag.statement(), Some("generation" | "endgeneration")) && tag.tokens.len() == 1;
    let mut rewriter = Rewriter::new(source);
    for tag in tags.iter().filter(is_for_training) {
        rewriter.replace(tag.start, tag.start + 2, "{#");
        rewriter.replace(tag.end - 2, tag.end, "#}");
    }
    Some(rewriter.finish()).filter(|rewritten| rewritten != source)
}
