//! The search for a formula that gives a dimension in every row.

use std::collections::HashSet;

use anyhow::Result;
use ggufix_format::ValueType;

use super::grow::Grower;
use super::rows::Rows;
use super::table::{Literal, Table, bracket, separate};

/// A formula with places for up to three factors, as text and as a function.
type Shape = (&'static str, fn(i64, i64, i64) -> i64);

/// How one, two or three factors may be put together, the likeliest first.
const OF_ONE: [Shape; 9] = [
    ("{a}", |a, _, _| a),
    ("2 * {a}", |a, _, _| 2 * a),
    ("3 * {a}", |a, _, _| 3 * a),
    ("4 * {a}", |a, _, _| 4 * a),
    ("5 * {a}", |a, _, _| 5 * a),
    ("{a} / 2", |a, _, _| a / 2),
    ("{a} / 4", |a, _, _| a / 4),
    ("{a} + 1", |a, _, _| a + 1),
    ("{a} - 1", |a, _, _| a - 1),
];
const OF_TWO: [Shape; 9] = [
    ("{a} * {b}", |a, b, _| a.wrapping_mul(b)),
    ("{a} + {b}", |a, b, _| a + b),
    ("{a} - {b}", |a, b, _| a - b),
    ("{a} / {b}", |a, b, _| a.checked_div(b).unwrap_or(0)),
    ("2 * {a} * {b}", |a, b, _| (2 * a).wrapping_mul(b)),
    ("3 * {a} * {b}", |a, b, _| (3 * a).wrapping_mul(b)),
    ("{a} + 2 * {b}", |a, b, _| a + 2 * b),
    ("2 * ({a} + {b})", |a, b, _| 2 * (a + b)),
    ("{a} * ({b} + 1)", |a, b, _| a.wrapping_mul(b + 1)),
];
const OF_THREE: [Shape; 5] = [
    ("{a} + {b} + {c}", |a, b, c| a + b + c),
    ("{a} * {b} * {c}", |a, b, c| a.wrapping_mul(b).wrapping_mul(c)),
    ("{a} * ({b} + {c})", |a, b, c| a.wrapping_mul(b + c)),
    ("{a} + {b} * {c}", |a, b, c| a.wrapping_add(b.wrapping_mul(c))),
    ("{a} * {b} / {c}", |a, b, c| a.wrapping_mul(b).checked_div(c).unwrap_or(0)),
];

/// The columns that dimensions are made of.
pub struct Sizes {
    factors: Vec<(String, Vec<i64>)>,
}

/// A shape, with the index of the factor for each of its places.
type Candidate = (Shape, [usize; 3]);

impl Sizes {
    pub fn new(grower: &Grower, table: &Table) -> Result<Self> {
        let mut texts: Vec<String> = grower.guide.factors.iter().map(|&text| text.into()).collect();
        for knob in &grower.knobs {
            match &knob.form {
                Some(form) if form.scalar == Some(ValueType::U32) => texts.push(knob.name.clone()),
                Some(form) if form.scalar.is_none() => texts.push(format!("len({})", knob.name)),
                _ => {}
            }
        }
        texts.extend(grower.guide.sizes.iter().map(|&text| text.to_owned()));
        let in_first_block = texts.iter().map(|text| format!("{}@0", bracket(text, &[])));
        let mut sizes = Self { factors: Vec::new() };
        for text in texts.iter().cloned().chain(in_first_block) {
            sizes.add(table, &text)?;
        }
        Ok(sizes)
    }

    /// Lets later formulas build on this one.
    pub fn add(&mut self, table: &Table, text: &str) -> Result<()> {
        if self.factors.iter().all(|(known, _)| known != text) {
            let column = table.column(text)?;
            if column.iter().any(|&n| n != column[0]) && self.factors.iter().all(|(_, known)| *known != column) {
                self.factors.push((text.to_owned(), column));
            }
        }
        Ok(())
    }

    /// Every formula of at most `arity` factors that gives `wanted` in the row `at`.
    fn candidates(&self, arity: usize, at: usize, wanted: i64) -> impl Iterator<Item = Candidate> {
        let values: Vec<i64> = self.factors.iter().map(|(_, column)| column[at]).collect();
        let mut shapes = Vec::new();
        for (group, places) in [&OF_ONE[..], &OF_TWO, &OF_THREE].into_iter().zip(1..=arity) {
            shapes.extend(group.iter().map(|&shape| (shape, places)));
        }
        // One shape at a time, since the caller stops at the first formula that fits.
        shapes.into_iter().flat_map(move |(shape, places)| {
            let factors_for = |place| if place < places { 0..values.len() } else { 0..1 };
            let (_, formula) = shape;
            let mut found = Vec::new();
            for a in factors_for(0) {
                for b in factors_for(1) {
                    let fitting = factors_for(2).filter(|&c| formula(values[a], values[b], values[c]) == wanted);
                    found.extend(fitting.map(|c| (shape, [a, b, c])));
                }
            }
            found
        })
    }

    fn value(&self, ((_, formula), parts): &Candidate, row: usize) -> i64 {
        let [a, b, c] = parts.map(|factor| self.factors[factor].1[row]);
        formula(a, b, c)
    }

    fn text(&self, ((template, _), parts): &Candidate) -> String {
        if *template == "{a}" {
            return self.factors[parts[0]].0.clone();
        }
        let is_sum = !template.contains(['-', '/', '*']);
        let loose: &[&str] = if is_sum { &["?", "||"] } else { &[] };
        let named = ["{a}", "{b}", "{c}"].into_iter().zip(parts);
        named.fold(template.to_string(), |text, (name, &part)| {
            text.replace(name, &bracket(&self.factors[part].0, loose))
        })
    }

    /// One formula of at most `arity` factors that gives `wanted` in all of `rows`.
    pub fn whole(&self, wanted: &[i64], rows: &Rows, arity: usize) -> Option<String> {
        let rows: Vec<usize> = rows.iter().collect();
        if self.factors.is_empty() {
            return None;
        }
        let first = wanted[*rows.first()?];
        if rows.iter().all(|&row| wanted[row] == first) {
            return Some(first.to_string());
        }
        let largest = *rows.iter().max_by_key(|&&row| wanted[row])?;
        // The last rows are the most varied, and so the quickest to refute a candidate.
        let fits = |candidate: &Candidate| rows.iter().rev().all(|&row| self.value(candidate, row) == wanted[row]);
        self.candidates(arity, largest, wanted[largest]).find(fits).map(|candidate| self.text(&candidate))
    }

    /// A choice between up to `pieces` formulas.
    pub fn piecewise(
        &self,
        table: &Table,
        wanted: &[i64],
        rows: &Rows,
        literals: &[&Literal],
        pieces: usize,
    ) -> Option<String> {
        if let Some(text) = self.whole(wanted, rows, 2) {
            return Some(text);
        }
        if pieces == 1 {
            return None;
        }
        let list: Vec<usize> = rows.iter().collect();
        let probes: Vec<usize> = list.iter().copied().step_by(list.len().div_ceil(24)).collect();
        let right_in =
            |value: &dyn Fn(usize) -> i64| Rows::of(wanted.len(), |row| rows.has(row) && value(row) == wanted[row]);
        let constants = probes.iter().map(|&probe| (wanted[probe].to_string(), right_in(&|_| wanted[probe])));
        let often = |candidate: &Candidate| {
            5 * probes.iter().filter(|&&row| self.value(candidate, row) == wanted[row]).count() > probes.len()
        };
        let formulas = probes
            .iter()
            .step_by(4)
            .flat_map(|&row| self.candidates(2, row, wanted[row]).filter(often).take(25))
            .map(|c| (self.text(&c), right_in(&|row| self.value(&c, row))));
        let mut seen = HashSet::new();
        let mut parts: Vec<(String, Rows)> =
            constants.chain(formulas).filter(|part| seen.insert(part.1.clone())).collect();
        // A long formula is often right in a few more rows by chance.
        parts.sort_by_key(|(text, right)| std::cmp::Reverse(right.count() * 10 / (9 + text.split(' ').count() as u32)));
        parts.iter().take(5).find_map(|(text, right)| {
            let wrong = rows - right;
            let rest = self.piecewise(table, wanted, &wrong, literals, pieces - 1)?;
            let column = table.column(&rest).ok()?;
            let rest_is_right = right_in(&|row| column[row]);
            let condition = separate(literals, &wrong, &(right - &rest_is_right), 3)?;
            if condition == "1" {
                return Some(rest);
            }
            Some(format!("{} ? {} : {text}", bracket(&condition, &["?"]), bracket(&rest, &["?"])))
        })
    }
}
