//! Strings and numbers as a template spells them.

use crate::Feature;
use crate::value::Value;

/// A literal at the start of a text.
pub(super) struct Literal {
    pub(super) value: Value,
    /// The bytes that it takes.
    pub(super) length: usize,
    /// What an engine must have to read it.
    pub(super) needs: Vec<Feature>,
}

/// Reads the string whose opening quote begins `text`.
pub(super) fn string(text: &str) -> Result<Literal, &'static str> {
    let mut chars = text.chars();
    let quote = chars.next();
    let mut value = String::new();
    let mut needs = Vec::new();
    loop {
        match chars.next() {
            None => return Err("a string has no closing quote"),
            Some('\\') => {
                let (length, need) = escape(chars.as_str(), &mut value).ok_or("a string has an incomplete escape")?;
                needs.extend(need);
                chars = chars.as_str()[length..].chars();
            }
            end if end == quote => break,
            Some(other) => value.push(other),
        }
    }
    Ok(Literal { value: Value::from(value.as_str()), length: text.len() - chars.as_str().len(), needs })
}

/// Appends what follows a backslash to `value`. Returns the bytes that it took, and the feature that it needs.
fn escape(text: &str, value: &mut String) -> Option<(usize, Option<Feature>)> {
    let code_point = |digits: Option<&str>, radix| char::from_u32(u32::from_str_radix(digits?, radix).ok()?);
    let letter = text.chars().next()?;
    let (character, length, need) = match letter {
        'n' => ('\n', 1, None),
        't' => ('\t', 1, None),
        'r' => ('\r', 1, None),
        'b' => ('\x08', 1, None),
        'f' => ('\x0c', 1, None),
        'v' => ('\x0b', 1, None),
        '\\' | '\'' | '"' => (letter, 1, None),
        'x' => (code_point(text.get(1..3), 16)?, 3, Some(Feature::HexEscape)),
        'u' => (code_point(text.get(1..5), 16)?, 5, Some(Feature::UnicodeEscape)),
        'U' => (code_point(text.get(1..9), 16)?, 9, Some(Feature::UnicodeEscape)),
        'a' => ('\x07', 1, Some(Feature::OtherEscape)),
        '0'..='7' => {
            let length = text.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
            (code_point(text.get(..length), 8)?, length, Some(Feature::OtherEscape))
        }
        '\n' => return Some((1, Some(Feature::OtherEscape))),
        // Python keeps the backslash of an escape that it does not know.
        _ => ('\\', 0, Some(Feature::OtherEscape)),
    };
    value.push(character);
    Some((length, need))
}

/// Reads the number whose first digit begins `text`. It is `None` if it is too large.
pub(super) fn number(text: &str) -> Option<Literal> {
    let bytes = text.as_bytes();
    let is_digit = |at: usize, radix: u32| bytes.get(at).is_some_and(|&byte| char::from(byte).is_digit(radix));
    let end_of_digits = |mut at: usize, radix: u32| {
        while is_digit(at, radix) || (bytes.get(at) == Some(&b'_') && is_digit(at + 1, radix)) {
            at += 1;
        }
        at
    };

    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if text.starts_with(prefix) && is_digit(2, radix) {
            let length = end_of_digits(2, radix);
            let value = i64::from_str_radix(&text[2..length].replace('_', ""), radix).ok()?;
            return Some(Literal { value: Value::Int(value), length, needs: vec![Feature::NumberForms] });
        }
    }

    let mut length = end_of_digits(0, 10);
    if bytes.get(length) == Some(&b'.') && is_digit(length + 1, 10) {
        length = end_of_digits(length + 1, 10);
    }
    if matches!(bytes.get(length), Some(b'e' | b'E')) {
        let exponent = length + 1 + usize::from(matches!(bytes.get(length + 1), Some(b'+' | b'-')));
        if is_digit(exponent, 10) {
            length = end_of_digits(exponent, 10);
        }
    }
    let needs = if text[..length].contains(['_', 'e', 'E']) { vec![Feature::NumberForms] } else { Vec::new() };
    let digits = text[..length].replace('_', "");
    let value = if digits.contains(['.', 'e', 'E']) {
        Value::Float(digits.parse().ok()?)
    } else {
        Value::Int(digits.parse().ok()?)
    };
    Some(Literal { value, length, needs })
}

/// `text` as a string that every engine reads.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from('\'');
    for character in text.chars() {
        match character {
            '\\' | '\'' => quoted.extend(['\\', character]),
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            '\t' => quoted.push_str("\\t"),
            _ => quoted.push(character),
        }
    }
    quoted.push('\'');
    quoted
}
