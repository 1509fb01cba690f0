//! Numbers, lists and paths as ggufix's messages spell them.

mod quoting;

use std::fmt::Display;

use ggufix_format::Escaped;
pub use quoting::{quote, quote_path};

/// `49216` as `49,216`.
pub fn number(n: impl TryInto<u128>) -> String {
    let digits = n.try_into().unwrap_or_default().to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 tensor` or `2 tensors`.
pub fn count(n: impl TryInto<u128>, noun: &str) -> String {
    let n = n.try_into().unwrap_or_default();
    format!("{} {noun}{}", number(n), if n == 1 { "" } else { "s" })
}

/// A size in decimal units, such as `144.8 MB`.
pub fn bytes(n: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.into_iter().find(|&(unit, _)| n as f64 >= unit) {
        Some((unit, name)) => format!("{:.1} {name}", n as f64 / unit),
        None => count(n, "byte"),
    }
}

/// A share as a percentage with two digits that matter, such as `0.55%` or `141%`.
pub fn percent(share: f64) -> String {
    let percent = 100.0 * share;
    match percent.abs() {
        0.0 => "0%".into(),
        size if !(1e-3..1e6).contains(&size) => format!("{percent:.1e}%"),
        size => format!("{percent:.*}%", (1.0 - size.log10().floor()).max(0.0) as usize),
    }
}

/// A shape in ggml's order, such as `[576, 49152]`.
pub fn shape(dims: &[u64]) -> String {
    format!("{dims:?}")
}

/// `a, b and c`, or `a, b, c and 4 more`.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(4).map(|item| item.to_string()).collect();
    if let (more @ 1.., Some(last)) = (items.count(), shown.last_mut()) {
        *last = format!("{} more", number(more + 1));
    }
    match shown.split_last() {
        Some((last, before @ [_, ..])) => format!("{} and {last}", before.join(", ")),
        _ => shown.concat(),
    }
}

/// `; did you mean X?` with the name nearest to `wanted`, or nothing if none is near.
pub fn suggestion<T: AsRef<[u8]>>(wanted: &str, names: impl IntoIterator<Item = T>) -> String {
    let scored = names.into_iter().filter(|name| name.as_ref().len() < 256).map(|name| {
        let name = Escaped(name.as_ref()).to_string();
        (strsim::normalized_damerau_levenshtein(wanted, &name).max(if name.contains(wanted) { 0.6 } else { 0.0 }), name)
    });
    let nearest = scored.filter(|(score, _)| *score >= 0.5).min_by(|a, b| b.0.total_cmp(&a.0));
    nearest.map(|(_, name)| format!("; did you mean {name}?")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_lists_read_well() {
        assert_eq!([number(0), number(999), number(1_049_216)], ["0", "999", "1,049,216"]);
        assert_eq!([bytes(1), bytes(144_810_720)], ["1 byte", "144.8 MB"]);
        assert_eq!(
            [list(1..2), list(1..3), list(1..5), list(1..9)],
            ["1", "1 and 2", "1, 2, 3 and 4", "1, 2, 3 and 5 more"]
        );
    }
}
