//! How an embedder makes one vector of those of its tokens.

use std::fmt;

use crate::Model;

/// The ending of the key, after the architecture.
pub(crate) const POOLING_KEY: &str = "pooling_type";

/// How an embedder makes one vector of those of its tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pooling {
    /// The mean of all.
    Mean = 1,
    /// That of the first token, which BERT calls `[CLS]`.
    FirstToken = 2,
    /// That of the last token.
    LastToken = 3,
    /// A classifier turns them into scores, as in a reranker.
    Rank = 4,
}

impl Pooling {
    /// Its number in llama.cpp's `enum llama_pooling_type`.
    pub(crate) fn id(self) -> u32 {
        self as u32
    }

    pub(crate) fn from_id(id: u64) -> Option<Self> {
        [Self::Mean, Self::FirstToken, Self::LastToken, Self::Rank].into_iter().find(|it| u64::from(it.id()) == id)
    }

    /// Its name as llama.cpp's `--pooling` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::FirstToken => "cls",
            Self::LastToken => "last",
            Self::Rank => "rank",
        }
    }
}

impl Model {
    pub(crate) fn pooling(&self) -> Option<Pooling> {
        Pooling::from_id(self.get_own(POOLING_KEY)?.as_u64()?)
    }
}

impl fmt::Display for Pooling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Mean => "the mean",
            Self::FirstToken => "the first token",
            Self::LastToken => "the last token",
            Self::Rank => "a classifier",
        })
    }
}
