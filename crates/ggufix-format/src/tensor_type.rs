//! The type id of a tensor.

use std::fmt;

use crate::type_table::{Block, TypeInfo, TypeStatus, table};

/// A tensor's type id. Any number is one: the table in `data/tensor-types.txt` says what is known about it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TensorType(pub u32);

macro_rules! ids {
    ($($name:ident = $id:literal),* $(,)?) => {
        #[allow(missing_docs)]
        impl TensorType {
            $(pub const $name: Self = Self($id);)*
        }

        #[test]
        fn constants_agree_with_the_table() {
            let named = [$((TensorType::$name, stringify!($name))),*];
            assert!(named.iter().all(|&(ty, name)| TensorType::from_name(name) == Some(ty)));
            assert_eq!(named.len(), TensorType::current().count());
        }
    };
}

ids! {
    F32 = 0, F16 = 1, Q4_0 = 2, Q4_1 = 3, Q5_0 = 6, Q5_1 = 7, Q8_0 = 8, Q8_1 = 9,
    Q2_K = 10, Q3_K = 11, Q4_K = 12, Q5_K = 13, Q6_K = 14, Q8_K = 15,
    IQ2_XXS = 16, IQ2_XS = 17, IQ3_XXS = 18, IQ1_S = 19, IQ4_NL = 20, IQ3_S = 21, IQ2_S = 22, IQ4_XS = 23,
    I8 = 24, I16 = 25, I32 = 26, I64 = 27, F64 = 28, IQ1_M = 29, BF16 = 30, TQ1_0 = 34, TQ2_0 = 35,
    MXFP4 = 39, NVFP4 = 40, Q1_0 = 41, Q2_0 = 42, F8_E4M3 = 43,
}

impl TensorType {
    /// The types of today's ggml, by id.
    pub fn current() -> impl Iterator<Item = Self> {
        table().iter().filter(|info| info.status == TypeStatus::Current).map(|info| info.id)
    }

    /// The type that displays as `name`, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        let named = table().iter().find(|info| info.name.eq_ignore_ascii_case(name))?;
        (named.id.info()?.name == named.name).then_some(named.id)
    }

    /// Every known meaning of this id, ggml's first. Forks have reused some ids.
    pub fn meanings(self) -> impl Iterator<Item = &'static TypeInfo> {
        let first = table().partition_point(|info| info.id < self);
        table()[first..].iter().take_while(move |info| info.id == self)
    }

    /// The first of the [`meanings`](Self::meanings).
    pub fn info(self) -> Option<&'static TypeInfo> {
        self.meanings().next()
    }

    /// Whether today's ggml has this type.
    pub fn is_current(self) -> bool {
        self.info().is_some_and(|info| info.status == TypeStatus::Current)
    }

    /// The size of a block, where it is known.
    pub fn block(self) -> Option<Block> {
        self.info()?.block
    }

    /// Whether weights are stored in blocks of several.
    pub fn is_quantized(self) -> bool {
        self.block().is_some_and(|block| block.weights > 1)
    }

    /// The bytes of a tensor of this shape: see [`TypeInfo::size_of`].
    pub fn size_of(self, dims: &[u64]) -> Option<u64> {
        self.info()?.size_of(dims)
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.info() {
            Some(info) => f.pad(info.name),
            None => f.pad(&format!("type {}", self.0)),
        }
    }
}

impl fmt::Debug for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
