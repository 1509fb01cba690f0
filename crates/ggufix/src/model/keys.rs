//! The names of keys that several parts of ggufix read.

pub(crate) use ggufix_format::ALIGNMENT_KEY as ALIGNMENT;

pub(crate) const ARCHITECTURE: &str = "general.architecture";
pub(crate) const FILE_TYPE: &str = "general.file_type";
pub(crate) const NAME: &str = "general.name";
pub(crate) const TYPE: &str = "general.type";

/// Takes up the slack of an edit in place. Its value is a string of spaces.
pub(crate) const PADDING: &str = "ggufix.padding";
/// With a tensor's stored name after it, the key in which ComfyUI-GGUF keeps the true shape of that tensor.
pub(crate) const SHAPE_KEY: &str = "comfy.gguf.orig_shape.";

pub(crate) const SPLIT_NO: &str = "split.no";
pub(crate) const SPLIT_COUNT: &str = "split.count";
pub(crate) const SPLIT_TENSORS: &str = "split.tensors.count";
pub(crate) const SPLIT: [&str; 3] = [SPLIT_NO, SPLIT_COUNT, SPLIT_TENSORS];

pub(crate) const TOKENIZER_MODEL: &str = "tokenizer.ggml.model";
pub(crate) const PRE_TOKENIZER: &str = "tokenizer.ggml.pre";
pub(crate) const TOKENS: &str = "tokenizer.ggml.tokens";
pub(crate) const TOKEN_TYPES: &str = "tokenizer.ggml.token_type";
pub(crate) const SEGMENT_COUNT: &str = "tokenizer.ggml.token_type_count";
pub(crate) const SCORES: &str = "tokenizer.ggml.scores";
pub(crate) const MERGES: &str = "tokenizer.ggml.merges";
pub(crate) const CHAT_TEMPLATE: &str = "tokenizer.chat_template";
pub(crate) const CHAT_TEMPLATE_NAMES: &str = "tokenizer.chat_templates";
pub(crate) const ADD_BOS: &str = "tokenizer.ggml.add_bos_token";
pub(crate) const ADD_EOS: &str = "tokenizer.ggml.add_eos_token";
pub(crate) const ADD_SPACE_PREFIX: &str = "tokenizer.ggml.add_space_prefix";
pub(crate) const SQUEEZE_SPACES: &str = "tokenizer.ggml.remove_extra_whitespaces";
pub(crate) const CHARACTER_MAP: &str = "tokenizer.ggml.precompiled_charsmap";
pub(crate) const NFC: &str = "tokenizer.ggml.normalizer.nfc";
pub(crate) const LOWERCASE: &str = "tokenizer.ggml.normalizer.lowercase";
pub(crate) const STRIP_ACCENTS: &str = "tokenizer.ggml.normalizer.strip_accents";
