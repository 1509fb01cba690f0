//! Reasons why blocks cannot be dropped. In each case llama.cpp would load the result, and compute it wrongly.

use ggufix_format::Value;

use super::{BlockKeys, Removal};
use crate::Model;

const WINDOW_PATTERN: &str = "attention.sliding_window_pattern";

pub(super) fn check(model: &Model, removal: &Removal) -> Result<(), String> {
    check_count(model, removal)?;
    check_positions(model, removal)?;
    check_shared_cache(model, removal)?;
    for period in periods(model) {
        let mut shifts = removal.kept_blocks().map(|(old, new)| u64::from(old - new));
        if shifts.any(|shift| !shift.is_multiple_of(period)) {
            return Err(format!(
                "llama.cpp treats one block in {period} of this model differently, and finds it by its number; drop \
                 {period} neighbouring blocks, a multiple of that, or the last blocks"
            ));
        }
    }
    Ok(())
}

fn check_count(model: &Model, removal: &Removal) -> Result<(), String> {
    let architecture = model.architecture().unwrap_or_default();
    let telling = BlockKeys::get().telling_counts.get(architecture);
    for count in [removal.old_count, removal.new_count()] {
        if telling.is_some_and(|counts| counts.contains(&count)) {
            return Err(format!(
                "llama.cpp computes a {architecture} model with {count} blocks differently from others, so the \
                 remaining blocks would not work as they were trained"
            ));
        }
    }
    Ok(())
}

fn check_positions(model: &Model, removal: &Removal) -> Result<(), String> {
    let known = BlockKeys::get();
    for suffix in &known.fixed_positions {
        if model.get_own(suffix).and_then(Value::as_u64).is_some_and(|value| value > 0) {
            return Err(format!("the weights of a model with the key {suffix} depend on the positions of its blocks"));
        }
    }
    let first_dropped = removal.dropped.first().map_or(u64::MAX, |&block| u64::from(block));
    for suffix in &known.block_numbers {
        let Some(value) = model.get_own(suffix) else { continue };
        let highest = match value.as_array() {
            Some(items) => items.iter().filter_map(|item| item.as_u64()).max(),
            None => value.as_u64(),
        };
        if let Some(highest) = highest.filter(|&highest| highest >= first_dropped) {
            return Err(format!("the key {suffix} refers to block {highest}, so only later blocks can be dropped"));
        }
    }
    Ok(())
}

/// The last blocks of some models use the keys and values of the two blocks before them.
fn check_shared_cache(model: &Model, removal: &Removal) -> Result<(), String> {
    let sharing = model.get_own("attention.shared_kv_layers").and_then(Value::as_u64).unwrap_or(0);
    if sharing == 0 {
        return Ok(());
    }
    let first_sharing = u64::from(removal.old_count).saturating_sub(sharing);
    let providers = first_sharing.saturating_sub(2)..first_sharing;
    match removal.dropped.iter().find(|&&block| providers.contains(&u64::from(block))) {
        Some(block) => Err(format!("later blocks use the keys and values of block {block}")),
        None => Ok(()),
    }
}

/// Each N for which every Nth block is special.
fn periods(model: &Model) -> Vec<u64> {
    let known = BlockKeys::get();
    let architecture = model.architecture().unwrap_or_default();
    let mut periods: Vec<u64> = known.periods.iter().filter_map(|suffix| model.get_own(suffix)?.as_u64()).collect();
    periods.extend(known.fixed_periods.get(architecture));
    // Gemma 2 has a window even if no key says so.
    let window = model.get_own("attention.sliding_window").and_then(Value::as_u64);
    let has_window = window.is_some_and(|tokens| tokens > 0) || architecture == "gemma2";
    if has_window && model.get_own(WINDOW_PATTERN).is_none() {
        periods.extend(known.window_periods.get(architecture));
    }
    periods.retain(|&period| period > 1);
    periods
}
