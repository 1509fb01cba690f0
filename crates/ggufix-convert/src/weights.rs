//! A tensor that is computed from stored ones as it is read.

use std::io;
use std::sync::Arc;

use ggufix_format::TensorType;
use ggufix_quant::Blocks;

use crate::stored::{Buffers, Stored};
use crate::view::View;

/// What is done to every weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Formula {
    Keep,
    Add(f32),
    /// State-space models train the logarithm of a decay, and llama.cpp wants the decay.
    NegativeExp,
}

/// A run of the weights of a view.
#[derive(Clone)]
struct Piece {
    view: View,
    first: u64,
    len: u64,
    /// Where it ends in the whole tensor.
    end: u64,
}

/// A tensor that is computed from stored ones as it is read. It has at least one weight.
#[derive(Clone)]
pub struct Weights {
    shape: Vec<u64>,
    pieces: Vec<Piece>,
    formula: Formula,
}

impl From<Stored> for Weights {
    fn from(stored: Stored) -> Self {
        View::of(Arc::new(stored)).into()
    }
}

impl From<View> for Weights {
    fn from(view: View) -> Self {
        let shape = view.shape();
        let len = view.len();
        Self { shape, pieces: vec![Piece { view: view.simplified(), first: 0, len, end: len }], formula: Formula::Keep }
    }
}

impl Weights {
    /// The weights of `stored` with the rows and columns of each matrix exchanged.
    pub fn transposed(stored: Stored) -> Option<Self> {
        let view = View::of(Arc::new(stored));
        let rows = view.axis_from_end(1)?;
        Some(view.swap(rows)?.into())
    }

    /// Its shape, with the length of a row last.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// How many weights it has.
    pub fn count(&self) -> u64 {
        self.pieces.last().map_or(0, |piece| piece.end)
    }

    /// The types in which its weights are stored, once for each part.
    pub fn stored_types(&self) -> impl Iterator<Item = TensorType> {
        self.pieces.iter().map(|piece| piece.view.stored().ty())
    }

    /// Whether it is stored by columns, so that one row costs nearly as much to read as a whole matrix.
    pub fn is_scattered(&self) -> bool {
        self.pieces.first().is_some_and(|piece| piece.view.is_scattered())
    }

    /// The stored weights with `offset` added to each.
    pub fn plus(stored: Stored, offset: f32) -> Self {
        Self::from(stored).with_formula(Formula::Add(offset))
    }

    /// Fills `out` with the weights from `first` on. A range past the end is [`io::ErrorKind::UnexpectedEof`].
    pub fn read(&self, first: u64, out: &mut [f32], buffers: &mut Buffers) -> io::Result<()> {
        if first.checked_add(out.len() as u64).is_none_or(|end| end > self.count()) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut done = 0;
        for piece in self.cut(first, out.len() as u64) {
            piece.view.read(piece.first, &mut out[done..][..piece.len as usize], buffers)?;
            done += piece.len as usize;
        }
        match self.formula {
            Formula::Keep => {}
            Formula::Add(offset) => out.iter_mut().for_each(|weight| *weight += offset),
            Formula::NegativeExp => out.iter_mut().for_each(|weight| *weight = -weight.exp()),
        }
        Ok(())
    }

    /// As [`read`](Self::read), but weights that are stored just so are left in their blocks.
    pub fn read_blocks<'a>(&self, first: u64, len: usize, buffers: &'a mut Buffers) -> io::Result<Blocks<'a>> {
        if let Some((stored, start)) = self.stored_blocks(first, len as u64) {
            let bytes = stored.read_blocks(start, len as u64, &mut buffers.bytes)?;
            return Blocks::new(stored.ty(), bytes).map_err(io::Error::other);
        }
        let mut computed = std::mem::take(&mut buffers.computed);
        computed.resize(len, 0.0);
        self.read(first, &mut computed, buffers)?;
        for weight in &mut computed {
            *weight = f32::from_bits(weight.to_bits().to_le());
        }
        buffers.computed = computed;
        Blocks::new(TensorType::F32, bytemuck::cast_slice(&buffers.computed)).map_err(io::Error::other)
    }

    /// The tensor that has `len` weights from `first` on as whole blocks, and where they begin in it.
    fn stored_blocks(&self, first: u64, len: u64) -> Option<(&Stored, u64)> {
        let piece = self.pieces.get(self.pieces.partition_point(|piece| piece.end <= first))?;
        if self.formula != Formula::Keep || len > piece.end - first {
            return None;
        }
        let skipped = first - (piece.end - piece.len);
        let start = piece.view.stored_run(piece.first + skipped, len)?;
        let stored = piece.view.stored();
        stored.is_whole_blocks(start, len).then_some((stored, start))
    }

    /// The parts of its pieces that make up `len` weights from `first` on.
    fn cut(&self, first: u64, len: u64) -> impl Iterator<Item = Piece> {
        let end = first + len;
        let later = &self.pieces[self.pieces.partition_point(|piece| piece.end <= first)..];
        later.iter().take_while(move |piece| piece.end - piece.len < end).map(move |piece| {
            let start = piece.end - piece.len;
            let skipped = first.saturating_sub(start);
            Piece { first: piece.first + skipped, len: piece.end.min(end) - start - skipped, ..piece.clone() }
        })
    }

    pub(crate) fn with_formula(self, formula: Formula) -> Self {
        Self { formula, ..self }
    }

    /// The same weights in the same order, if `shape` has as many.
    pub(crate) fn reshaped(self, shape: Vec<u64>) -> Option<Self> {
        if ggufix_format::element_count(&shape)? != self.count() {
            return None;
        }
        Some(Self { shape, ..self })
    }

    /// The parts one after another along `axis`. They must agree in every other axis.
    pub(crate) fn join(parts: &[Self], axis: usize) -> Option<Self> {
        let first = parts.first()?;
        let outer = first.shape.get(..axis)?;
        let inner = first.shape.get(axis + 1..)?;
        let mut shape = [outer, &[0], inner].concat();
        for part in parts {
            if part.shape.get(..axis)? != outer || part.shape.get(axis + 1..)? != inner || part.formula != first.formula
            {
                return None;
            }
            shape[axis] = shape[axis].checked_add(part.shape[axis])?;
        }
        ggufix_format::element_count(&shape)?;

        /// No published model has a hundredth as many experts. Each turn takes memory.
        const MAX_TURNS: u64 = 1 << 17;
        let turns: u64 = outer.iter().product();
        if turns > MAX_TURNS {
            return None;
        }
        let mut pieces = Vec::new();
        let mut end = 0;
        for turn in 0..turns {
            for part in parts {
                let len = part.count() / turns;
                for piece in part.cut(turn * len, len) {
                    end += piece.len;
                    pieces.push(Piece { end, ..piece });
                }
            }
        }
        Some(Self { shape, pieces, formula: first.formula })
    }

    /// Parts of one shape along a new, outermost axis.
    pub(crate) fn stack(parts: Vec<Self>) -> Option<Self> {
        let with_new_axis = |part: Self| Self { shape: [&[1], &part.shape[..]].concat(), ..part };
        Self::join(&parts.into_iter().map(with_new_axis).collect::<Vec<_>>(), 0)
    }
}
