//! Narrows the measured refusals to what the build's own complaint bears out.
//!
//! A condition has only been held against a few hundred small models. One that is too wide would be a false alarm for
//! a real model, which is worse than a refusal that is not foreseen.

use std::collections::{BTreeMap, BTreeSet};

use crate::profile::sample::split_name;

/// If it takes more conditions than this to explain one missing tensor, none of them is the cause.
const MAX_CONDITIONS: usize = 6;

/// If this many architectures stop working at once and with the same words, the small size of the models is not why.
const MIN_ARCHITECTURES_OF_A_REGRESSION: usize = 3;

/// The line as it is written for this many architectures.
pub fn shared_by(line: String, architectures: usize) -> String {
    let ran_before = !line.starts_with("..");
    if ran_before && architectures >= MIN_ARCHITECTURES_OF_A_REGRESSION {
        return line.replace(" doubts 1;", " refuses 1;");
    }
    line
}

/// The lines to keep for one architecture. Given its own result, it changes nothing.
pub fn narrow(lines: &BTreeSet<String>) -> BTreeSet<String> {
    let mut conditions_for: BTreeMap<&str, usize> = BTreeMap::new();
    for refusal in lines.iter().filter_map(|line| Refusal::parse(line)) {
        *conditions_for.entry(refusal.says).or_default() += 1;
    }
    let narrow_one = |line: &String| match Refusal::parse(line) {
        Some(refusal) => refusal.narrowed(conditions_for[refusal.says] > MAX_CONDITIONS),
        None => Some(line.clone()),
    };
    lines.iter().filter_map(narrow_one).collect()
}

struct Refusal<'a> {
    builds: &'a str,
    condition: &'a str,
    says: &'a str,
}

impl<'a> Refusal<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (builds, rest) = line.split_once(" refuses ")?;
        let (condition, says) = rest.split_once("; says ")?;
        Some(Self { builds, condition, says })
    }

    fn narrowed(&self, is_one_of_many: bool) -> Option<String> {
        let Self { builds, condition, says } = *self;
        let line = |verb: &str, condition: &str| Some(format!("{builds} {verb} {condition}; says {says}"));
        if let Some((name, absence)) = self.missed() {
            if is_one_of_many {
                return line("doubts", &absence);
            }
            if condition == "1" {
                return line("refuses", &absence);
            }
            let is_narrow = condition.contains(&format!("({name})"));
            return if is_narrow {
                line("refuses", condition)
            } else {
                line("refuses", &format!("{condition} && {absence}"))
            };
        }
        if condition == "1" && !self.is_crash() {
            return line("doubts", condition);
        }
        let is_about_a_tensor = condition.starts_with("has(");
        if is_about_a_tensor && says.contains("wrong shape") {
            return line("doubts", condition);
        }
        // A tensor that was added or left out alone may only have crashed the build for want of those that go with it.
        if (is_about_a_tensor || condition.starts_with("!count(has("))
            && self.is_crash()
            && !condition.contains("attn_qkv")
        {
            return None;
        }
        line("refuses", condition)
    }

    fn is_crash(&self) -> bool {
        self.says.starts_with("GGML_ASSERT") || self.says.starts_with("Segmentation")
    }

    /// The key or tensor that the build misses, and the formula for its absence.
    fn missed(&self) -> Option<(String, String)> {
        if let Some((_, key)) = self.says.split_once("key not found in model: ") {
            let key = key.trim_start_matches("ARCH");
            return Some((key.into(), format!("!given({key})")));
        }
        // With `%d` in its name, the build asks for a tensor that it has no name for, and no file can have that.
        let is_missing = self.says.starts_with("missing tensor") || self.says.ends_with("' not found");
        if !is_missing || self.says.contains('%') {
            return None;
        }
        let (stem, _) = split_name(self.says.split('\'').nth(1)?);
        let absence = format!("!has({stem})");
        Some((stem, absence))
    }
}

#[test]
fn a_refusal_is_kept_only_as_far_as_its_complaint_bears_it_out() {
    let lines = |texts: &[&str]| texts.iter().map(ToString::to_string).collect::<BTreeSet<_>>();
    let measured = lines(&[
        "..b1 refuses .window > 0; says key not found in model: ARCH.pattern",
        "..b1 refuses has(blk.N.ffn_gate.weight); says GGML_ASSERT(ggml_are_same_shape(a, b)) failed",
        "..b1 refuses has(output.bias); says wrong number of tensors",
    ]);
    let expected = lines(&[
        "..b1 refuses .window > 0 && !given(.pattern); says key not found in model: ARCH.pattern",
        "..b1 refuses has(output.bias); says wrong number of tensors",
    ]);
    assert_eq!(narrow(&measured), expected);
    assert_eq!(narrow(&expected), expected);
}
