//! A tensor's weights as numbers: their statistics, and how far they are from another's.

use std::{fmt, io};

use ggufix_format::{ByteOrder, TensorType};

use crate::Tensor;
use crate::data::Data;
use crate::words::count;

/// Weights that are decoded at once: few enough to stay in the cache.
pub(super) const STEP: usize = 16 << 10;

/// Reads weights of any type that has a decoder, and plain integers and doubles.
struct Numbers {
    data: Data,
    ty: TensorType,
    width: usize,
    bytes: Vec<u8>,
    values: Vec<f64>,
}

impl Numbers {
    fn of(tensor: &Tensor) -> Option<Self> {
        use TensorType as T;
        let (ty, data) = match tensor.ty {
            T::I8 | T::I16 | T::I32 | T::I64 | T::F64 => (tensor.ty, tensor.in_byte_order(ByteOrder::Little)?.data),
            _ => (T::F32, tensor.data_as(T::F32)?),
        };
        Some(Self { data, ty, width: ty.block()?.bytes, bytes: Vec::new(), values: Vec::new() })
    }

    fn len(&self) -> u64 {
        self.data.len() / self.width as u64
    }

    /// Up to `most` weights from `first` on.
    fn read(&mut self, first: u64, most: usize) -> io::Result<&[f64]> {
        fn widen<const N: usize>(bytes: &[u8], values: &mut Vec<f64>, value: impl Fn([u8; N]) -> f64) {
            values.extend(bytes.as_chunks().0.iter().map(|bytes| value(*bytes)));
        }
        self.values.clear();
        self.bytes.resize(self.len().saturating_sub(first).min(most as u64) as usize * self.width, 0);
        if !self.bytes.is_empty() {
            self.data.read_at(first * self.width as u64, &mut self.bytes)?;
        }
        let (bytes, values) = (&self.bytes, &mut self.values);
        match self.ty {
            TensorType::I8 => widen(bytes, values, |bytes| i8::from_le_bytes(bytes).into()),
            TensorType::I16 => widen(bytes, values, |bytes| i16::from_le_bytes(bytes).into()),
            TensorType::I32 => widen(bytes, values, |bytes| i32::from_le_bytes(bytes).into()),
            TensorType::I64 => widen(bytes, values, |bytes| i64::from_le_bytes(bytes) as f64),
            TensorType::F64 => widen(bytes, values, f64::from_le_bytes),
            _ => widen(bytes, values, |bytes| f32::from_le_bytes(bytes).into()),
        }
        Ok(&self.values)
    }
}

/// A summary of a tensor's weights. The figures are those of the finite ones, and NaN if there are none.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Statistics {
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    /// The standard deviation.
    pub deviation: f64,
    pub zeros: u64,
    pub nans: u64,
    pub infinities: u64,
}

impl Tensor {
    fn numbers(&self) -> io::Result<Numbers> {
        let why = || format!("{} ({}) cannot be decoded", self.name, self.describe());
        if !self.is_whole() {
            return Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                format!("the file ends before {} does", self.name),
            ));
        }
        Numbers::of(self).ok_or_else(|| io::Error::new(io::ErrorKind::Unsupported, why()))
    }

    /// Up to `most` weights from weight `first` on. Unlike [`read_values`](Self::read_values), it reads integers too.
    pub fn read_numbers(&self, first: u64, most: usize) -> io::Result<Vec<f64>> {
        self.numbers()?.read(first, most).map(Vec::from)
    }

    /// Reads all its weights.
    pub fn statistics(&self) -> io::Result<Statistics> {
        let mut numbers = self.numbers()?;
        let mut found =
            Statistics { min: f64::NAN, max: f64::NAN, mean: 0.0, deviation: 0.0, zeros: 0, nans: 0, infinities: 0 };
        // Sums are taken around the first weight, so that a small spread around a large mean keeps its digits.
        let mut origin = None;
        let mut sum = 0.0;
        let mut squares = 0.0;
        for first in (0..numbers.len()).step_by(STEP) {
            for &value in numbers.read(first, STEP)? {
                if value.is_finite() {
                    let offset = value - *origin.get_or_insert(value);
                    sum += offset;
                    squares += offset * offset;
                    found.min = found.min.min(value);
                    found.max = found.max.max(value);
                    found.zeros += u64::from(value == 0.0);
                } else if value.is_nan() {
                    found.nans += 1;
                } else {
                    found.infinities += 1;
                }
            }
        }
        let finite = (numbers.len() - found.nans - found.infinities) as f64;
        found.mean = origin.unwrap_or(0.0) + sum / finite;
        found.deviation = (squares / finite - (sum / finite).powi(2)).abs().sqrt();
        Ok(found)
    }
}

/// How far the weights of one tensor are from those of another.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct NumericError {
    /// The root of the mean squared difference.
    pub rms: f64,
    /// That, divided by the root mean square of the first tensor.
    pub relative: f64,
    /// The largest difference.
    pub max: f64,
    /// The places at which the two differ and one is NaN or infinite. They are left out of the other figures.
    pub not_finite: u64,
}

/// `None` if either cannot be decoded, or they have not equally many weights.
pub(super) fn error_between(old: &Tensor, new: &Tensor) -> io::Result<Option<NumericError>> {
    match (Numbers::of(old), Numbers::of(new)) {
        (Some(first), Some(second)) if first.len() == second.len() => error_in_first(first.len(), old, new, STEP),
        _ => Ok(None),
    }
}

/// The error in the first `count` weights, of which `step` are read at once. `None` if either cannot be decoded.
pub(super) fn error_in_first(count: u64, old: &Tensor, new: &Tensor, step: usize) -> io::Result<Option<NumericError>> {
    let (Some(mut old), Some(mut new)) = (Numbers::of(old), Numbers::of(new)) else { return Ok(None) };
    let mut found = NumericError::default();
    let mut squared_errors = 0.0;
    let mut squared_weights = 0.0;
    let mut finite = count;
    for first in (0..count).step_by(step) {
        let len = (count - first).min(step as u64) as usize;
        for (&a, &b) in old.read(first, len)?.iter().zip(new.read(first, len)?) {
            let error = (a - b).abs();
            if error.is_finite() {
                squared_errors += error * error;
                squared_weights += a * a;
                if error > found.max {
                    found.max = error;
                }
            } else {
                finite -= 1;
                found.not_finite += u64::from(a != b && !(a.is_nan() && b.is_nan()));
            }
        }
    }
    if squared_errors > 0.0 {
        found.rms = (squared_errors / finite as f64).sqrt();
        found.relative = (squared_errors / squared_weights).sqrt();
    }
    Ok(Some(found))
}

impl fmt::Display for NumericError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rms, relative, max, not_finite } = *self;
        match (max == 0.0, not_finite) {
            (true, 0) => return f.write_str("the values are equal"),
            (true, _) => f.write_str("the finite values are equal")?,
            _ => write!(f, "RMS error {rms:.3e} ({:.3}% of the first's RMS), largest {max:.3e}", relative * 100.0)?,
        }
        if not_finite > 0 {
            write!(f, "; NaN or infinity in one only at {}", count(not_finite, "place"))
        } else {
            Ok(())
        }
    }
}
