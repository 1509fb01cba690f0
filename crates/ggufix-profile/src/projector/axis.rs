//! One size in the shape of a projector's tensor, with the other sizes that llama.cpp lets pass.

use crate::SyntaxError;
use crate::formula::{Formula, Terms};

#[derive(Debug)]
pub(super) struct Axis {
    /// `None` where no one size is the right one.
    pub size: Option<Formula>,
    tolerances: Vec<Tolerance>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tolerance {
    Less,
    More,
    /// ggml repeats a short vector until it fills the row that it is added to.
    Divisor,
    /// For the size 1, this means any even size.
    Multiple,
    /// The length of a kernel that is padded on both sides.
    Odd,
    /// A table of positions that is scaled to fit the image.
    Square,
}

/// How llama.cpp takes a size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    Right,
    /// It computes with the tensor, but not what the model was trained to.
    Repeated,
    Wrong,
}

impl Axis {
    /// Reads a formula or `square`, followed by any number of alternatives such as ` or more`.
    pub fn parse(text: &str, terms: &Terms) -> Result<Self, SyntaxError> {
        let mut axis = Self { size: None, tolerances: Vec::new() };
        for word in text.split(" or ") {
            match word {
                "less" => axis.tolerances.push(Tolerance::Less),
                "more" => axis.tolerances.push(Tolerance::More),
                "divisor" => axis.tolerances.push(Tolerance::Divisor),
                "multiple" => axis.tolerances.push(Tolerance::Multiple),
                "odd" => axis.tolerances.push(Tolerance::Odd),
                "square" => axis.tolerances.push(Tolerance::Square),
                formula => axis.size = Some(terms.parse(formula)?),
            }
        }
        Ok(axis)
    }

    /// Compares the size that was `found` with the value of the formula, if it has one.
    pub fn fit(&self, expected: Option<u64>, found: u64) -> Fit {
        let allows = |tolerance| self.tolerances.contains(&tolerance);
        if allows(Tolerance::Square) {
            return if found.isqrt().pow(2) == found { Fit::Right } else { Fit::Wrong };
        }
        let Some(expected) = expected else { return Fit::Right };
        let is_right = found == expected
            || (found < expected && allows(Tolerance::Less))
            || (found > expected && allows(Tolerance::More))
            || (found.is_multiple_of(expected.max(2)) && allows(Tolerance::Multiple))
            || (found % 2 == 1 && allows(Tolerance::Odd));
        // A single number that stands for a whole row is a usual way to store a scale.
        if is_right || (found == 1 && allows(Tolerance::Divisor)) {
            Fit::Right
        } else if expected.checked_rem(found) == Some(0) && allows(Tolerance::Divisor) {
            Fit::Repeated
        } else {
            Fit::Wrong
        }
    }
}
