//! Renaming by regular expression.

use ggufix_format::Text;
use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::Refusal;
use crate::words::{quote, suggestion};
use crate::{Error, Result};

/// A regular expression for whole names, and the name that a match gets, with `$1` or `${name}` for its groups.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Spelled", into = "Spelled")]
pub struct Renaming {
    spelled: Spelled,
    regex: Regex,
    /// `to`, with every group in braces: the regex crate would read `$1_exps` as a group named `1_exps`.
    template: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Spelled {
    from: String,
    to: String,
}

impl Renaming {
    /// Refuses a `from` that is no regular expression, and a `to` that names a group which `from` lacks.
    pub fn new(from: &str, to: &str) -> Result<Self> {
        // Parsed alone first, so that a stray bracket cannot close the group that anchors it.
        let regex = compile(from).and_then(|_| compile(&format!("^(?:{from})$"))).map_err(|error| {
            let reason = error.to_string();
            let reason = reason.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::Usage(format!("{} is no regular expression: {reason}", quote(from)))
        })?;
        let template = template(to, &regex)
            .ok_or_else(|| Error::Usage(format!("{} names a group that {} lacks", quote(to), quote(from))))?;
        Ok(Self { spelled: Spelled { from: from.into(), to: to.into() }, regex, template })
    }

    /// The new name for `name`, if it matches.
    pub(crate) fn apply(&self, name: &[u8]) -> Option<Text> {
        let mut new = Vec::new();
        self.regex.captures(name)?.expand(self.template.as_bytes(), &mut new);
        Some(new.into())
    }

    /// The refusal of an edit that matched none of `names`, which are those of a `noun`.
    pub(super) fn no_match<'a>(&self, noun: &str, names: impl Iterator<Item = &'a Text>) -> Refusal {
        let from = &self.spelled.from;
        let nearest = suggestion(&from.replace(['\\', '(', ')', '^', '$'], ""), names);
        Refusal::NoMatch(format!("no whole {noun} name matches {}{nearest}", quote(from)))
    }
}

fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(pattern).unicode(false).build()
}

/// `to` in the regex crate's spelling, unless it names a group that `regex` lacks.
fn template(to: &str, regex: &Regex) -> Option<String> {
    let mut pieces = to.split(['$', '\\']);
    let mut template = pieces.next()?.to_owned();
    for piece in pieces {
        let (group, rest) = match piece.strip_prefix('{') {
            Some(braced) => braced.split_once('}')?,
            None => piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count()),
        };
        let numbered = group.parse().is_ok_and(|number: usize| number < regex.captures_len());
        if !numbered && !regex.capture_names().flatten().any(|name| name == group) {
            return None;
        }
        template += &format!("${{{group}}}{rest}");
    }
    Some(template)
}

impl TryFrom<Spelled> for Renaming {
    type Error = Error;

    fn try_from(Spelled { from, to }: Spelled) -> Result<Self> {
        Self::new(&from, &to)
    }
}

impl From<Renaming> for Spelled {
    fn from(renaming: Renaming) -> Self {
        renaming.spelled
    }
}

impl PartialEq for Renaming {
    fn eq(&self, other: &Self) -> bool {
        self.spelled == other.spelled
    }
}
