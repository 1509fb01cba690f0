//! The roles of special tokens.

use crate::model::keys;

/// The purpose of a special token, such as ending a text, with the key that names the token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Role {
    /// As Hugging Face's files spell it, before `_token` or `_token_id`.
    pub(crate) name: &'static str,
    pub(crate) key: &'static str,
}

impl Role {
    pub(crate) const BOS: Self = Self { name: "bos", key: "tokenizer.ggml.bos_token_id" };
    pub(crate) const EOS: Self = Self { name: "eos", key: "tokenizer.ggml.eos_token_id" };
    pub(crate) const EOT: Self = Self { name: "eot", key: "tokenizer.ggml.eot_token_id" };
    pub(crate) const EOM: Self = Self { name: "eom", key: "tokenizer.ggml.eom_token_id" };
    pub(crate) const UNK: Self = Self { name: "unk", key: "tokenizer.ggml.unknown_token_id" };
    /// The key is misspelled in the format itself.
    pub(crate) const SEP: Self = Self { name: "sep", key: "tokenizer.ggml.seperator_token_id" };
    pub(crate) const PAD: Self = Self { name: "pad", key: "tokenizer.ggml.padding_token_id" };
    pub(crate) const MASK: Self = Self { name: "mask", key: "tokenizer.ggml.mask_token_id" };
    pub(crate) const FIM_PAD: Self = Self { name: "fim_pad", key: "tokenizer.ggml.fim_pad_token_id" };
    pub(crate) const FIM_REP: Self = Self { name: "fim_rep", key: "tokenizer.ggml.fim_rep_token_id" };
    pub(crate) const FIM_SEP: Self = Self { name: "fim_sep", key: "tokenizer.ggml.fim_sep_token_id" };

    /// Every role whose key llama.cpp reads.
    pub(crate) const ALL: [Self; 17] = [
        Self::BOS,
        Self::EOS,
        Self::EOT,
        Self::EOM,
        Self::UNK,
        Self::SEP,
        Self::PAD,
        Self::MASK,
        Self::FIM_PAD,
        Self::FIM_REP,
        Self::FIM_SEP,
        Self { name: "fim_pre", key: "tokenizer.ggml.fim_pre_token_id" },
        Self { name: "fim_suf", key: "tokenizer.ggml.fim_suf_token_id" },
        Self { name: "fim_mid", key: "tokenizer.ggml.fim_mid_token_id" },
        Self { name: "prefix", key: "tokenizer.ggml.prefix_token_id" },
        Self { name: "suffix", key: "tokenizer.ggml.suffix_token_id" },
        Self { name: "middle", key: "tokenizer.ggml.middle_token_id" },
    ];
    /// The roles whose tokens end generation.
    pub(crate) const STOPPING: [Self; 6] =
        [Self::EOS, Self::EOT, Self::EOM, Self::FIM_PAD, Self::FIM_REP, Self::FIM_SEP];
}

/// An end of a text, where the tokenizer may add a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Front,
    Back,
}

impl End {
    pub(crate) const BOTH: [Self; 2] = [Self::Front, Self::Back];

    pub(crate) fn role(self) -> Role {
        if self == Self::Front { Role::BOS } else { Role::EOS }
    }

    /// The key that says whether the token is added.
    pub(crate) fn flag(self) -> &'static str {
        if self == Self::Front { keys::ADD_BOS } else { keys::ADD_EOS }
    }

    /// `BOS` or `EOS`.
    pub(crate) fn title(self) -> String {
        self.role().name.to_uppercase()
    }
}
