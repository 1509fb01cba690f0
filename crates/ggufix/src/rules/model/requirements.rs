//! The requirements of the profiles, in plain words.

/// What a condition begins with when it holds only for some blocks or models.
const GUARDS: [&str; 5] = ["i || ", "dense_block || ", "i >= trunk || ", "linear_block || ", "!mla || "];

/// The start of a condition, and what is wrong where it is broken. The first that fits is taken.
const FAULTS: &[(&str, &str)] = &[
    ("blocks <= 512", "the model has more than 512 blocks"),
    ("blocks > 0", "the model has no blocks"),
    ("trunk > 0", "the model has no blocks but those for multi-token prediction"),
    ("trunk > 1", "the model has too few blocks"),
    (".nextn_predict_layers <= blocks", "more blocks are for multi-token prediction than the model has"),
    ("known_scaling", "the kind of RoPE scaling is not none, linear, yarn or longrope"),
    ("used_experts <= experts", "more experts are to be used than the model has"),
    ("!experts || used_experts", "the model has experts, and does not say how many to use"),
    ("!experts || .expert_gating_func", "the model has experts, and does not say how to choose them"),
    ("experts < 2 || used_experts", "the model has experts, and does not say how many to use"),
    (".expert_group_count", "the groups of experts do not fit the number of experts"),
    ("heads % kv_heads == 0", "the number of heads is no multiple of the number of KV heads"),
    ("kv_heads == kv_heads@0", "the blocks differ in their number of KV heads"),
    ("heads == heads@0", "the blocks differ in their number of heads"),
    ("kv_heads == heads", "the numbers of heads and of KV heads differ"),
    ("kv_heads <= 1", "latent attention has one KV head, and the keys give more"),
    ("key_length == value_length", "the heads for keys and for values differ in size"),
    ("key_length == kv_rank + rotary", "the size of a key is not the latent rank plus the RoPE dimensions"),
    ("heads * value_length == width", "the heads together are not as wide as the embedding"),
    ("rotary == key_length", "RoPE does not cover exactly one head"),
    ("rotary <= key_length", "RoPE has more dimensions than a head"),
    ("sum(.rope.dimension_sections)", "the RoPE sections are absent or all 0"),
    ("attention_blocks < trunk", "the model is a hybrid, and the keys leave it no recurrent block"),
    ("attention_blocks", "the keys leave the model no attention block"),
    ("count(i < trunk && !linear_block)", "the keys leave the model no attention block"),
    ("ssm_width", "the sizes of the state-space blocks do not fit one another"),
    ("glm_indexer@0", "the first block has no indexer of its own, and none before it to share"),
    (".vocab_size_unpadded == vocab", "the unpadded size of the vocabulary is not the number of tokens"),
    ("len(.ple.", "the keys of the n-gram embeddings do not fit one another"),
    ("!len(.ple.layers)", "the keys of the n-gram embeddings do not fit the model"),
    ("!lists(.ple.layers)", "the n-gram embeddings belong to a block that is not recurrent"),
    ("!.decision.block_count", "the decision head lacks a key or a tensor that it needs"),
    ("tokenizer.ggml.token_type_count", "the number of token types is absent or 0"),
];

/// Terms that are required to be other than 0.
const COUNTS: &[(&str, &str)] = &[
    ("experts", "number of experts"),
    ("heads", "number of heads"),
    ("kv_heads", "number of KV heads"),
    ("vocab", "size of the vocabulary"),
    (".attention.sliding_window", "sliding window"),
];

/// What is wrong with a model that breaks this condition, unless it is one of a few architectures' own.
pub(super) fn in_words(condition: &str) -> Option<String> {
    let core = GUARDS.iter().fold(condition, |rest, guard| rest.strip_prefix(guard).unwrap_or(rest));
    if let Some((_, words)) = COUNTS.iter().find(|(term, _)| *term == core.trim_end_matches("@0")) {
        return Some(format!("the {words} is absent or 0"));
    }
    let (_, words) = FAULTS.iter().find(|(start, _)| core.starts_with(start))?;
    Some((*words).to_owned())
}
