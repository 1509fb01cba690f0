//! Sizes as people type them, and as llama.cpp prints them.

use ggufix_format::TensorType;

use crate::words::quote;
use crate::{Error, Result};

/// The types that llama.cpp's `--cache-type-k` takes.
pub(super) const CACHE_TYPES: [TensorType; 10] = [
    TensorType::F32,
    TensorType::F16,
    TensorType::BF16,
    TensorType::F8_E4M3,
    TensorType::Q8_0,
    TensorType::Q5_1,
    TensorType::Q5_0,
    TensorType::Q4_1,
    TensorType::Q4_0,
    TensorType::IQ4_NL,
];
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// Reads a length of context such as `8192`, `32,768`, `32k` or `1M`. As in the names of models, `k` is 1,024.
pub fn parse_tokens(text: &str) -> Result<u64> {
    let (number, unit) = split(text);
    let tokens = match unit.as_str() {
        "" => without_separators(&number).and_then(|digits| digits.parse().ok()),
        "k" => scaled(&number, 1 << 10),
        "m" => scaled(&number, MIB),
        _ => None,
    };
    tokens.ok_or_else(|| Error::Usage(format!("{} is not a number of tokens, such as 8192 or 32k", quote(text))))
}

/// Reads an amount of memory such as `8G`, `8GB`, `7.5GiB` or `6144M`.
///
/// All units are binary, because a card that is sold with 8 GB has 8 GiB. A number without a unit is in bytes.
pub fn parse_bytes(text: &str) -> Result<u64> {
    let (number, unit) = split(text);
    let prefix = unit.strip_suffix("ib").or(unit.strip_suffix(['b', 'i'])).unwrap_or(&unit);
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix);
    match power.and_then(|power| scaled(&number, 1 << (10 * power))) {
        Some(1..MIB) if unit.is_empty() => {
            Err(Error::Usage(format!("{number} needs a unit, as in {number}G or {number}M")))
        }
        Some(bytes) => Ok(bytes),
        None => Err(Error::Usage(format!("{} is not an amount of memory, such as 8G or 7.5GiB", quote(text)))),
    }
}

/// Reads the name of a type that llama.cpp can keep its cache in, such as `q8_0`.
pub fn parse_cache_type(text: &str) -> Result<TensorType> {
    let found = CACHE_TYPES.into_iter().find(|ty| cache_type_name(*ty).eq_ignore_ascii_case(text.trim()));
    found.ok_or_else(|| not_a_cache_type(text))
}

pub(super) fn not_a_cache_type(name: &str) -> Error {
    let known = CACHE_TYPES.map(cache_type_name).join(", ");
    Error::Usage(format!("{} is not a type of cache; choose from {known}", quote(name)))
}

/// The type as llama.cpp's flags spell it.
pub fn cache_type_name(ty: TensorType) -> String {
    ty.to_string().to_lowercase()
}

/// A size in the binary units of llama.cpp's log, such as `512.0 MiB` or `7.25 GiB`.
pub fn format_bytes(bytes: u64) -> String {
    if bytes >= GIB {
        format!("{:.2} GiB", bytes as f64 / GIB as f64)
    } else {
        format!("{:.1} MiB", bytes as f64 / MIB as f64)
    }
}

/// The number, and the unit in lower case.
fn split(text: &str) -> (String, String) {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    (number.trim().to_owned(), unit.trim().to_lowercase())
}

/// The digits of a whole number whose thousands may be set apart, as in `32,768`.
fn without_separators(number: &str) -> Option<String> {
    let groups: Vec<&str> = number.split([',', '.', '_', ' ']).collect();
    groups.iter().skip(1).all(|group| group.len() == 3).then(|| groups.concat())
}

/// A comma before three digits sets thousands apart. Any other comma is a decimal point.
fn scaled(number: &str, unit: u64) -> Option<u64> {
    let whole = if number.contains('.') { None } else { without_separators(number) };
    let value: f64 = whole.unwrap_or_else(|| number.replace(',', ".")).parse().ok()?;
    let total = (value * unit as f64).round();
    (0.0..u64::MAX as f64).contains(&total).then_some(total as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_of_context_are_read_as_people_type_them() {
        for text in ["32768", "32k", "32K", " 32 k ", "32,768", "32.768", "32_768", "0.03125M"] {
            assert_eq!(parse_tokens(text).unwrap(), 32768, "{text}");
        }
        for text in ["", "k", "-1", "-1k", "1.5", "32,76", "32kb", "1e3", "99999999999999999999"] {
            assert!(parse_tokens(text).is_err(), "{text}");
        }
    }

    #[test]
    fn amounts_of_memory_are_binary() {
        for text in ["7.5G", "7.5GB", "7.5GiB", "7,5 gb", "7680M", "7,680 MiB", "7680Mi", "8053063680"] {
            assert_eq!(parse_bytes(text).unwrap(), 15 << 29, "{text}");
        }
        assert!(parse_bytes("8").unwrap_err().to_string().contains("8G"));
        for text in ["", "G", "-8G", "8X", "8GG", "inf", "99999999999T"] {
            assert!(parse_bytes(text).is_err(), "{text}");
        }
    }
}
