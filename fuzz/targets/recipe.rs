//! The input is a recipe. If it can be applied, the result must be written and verified.
#![no_main]

use ggufix::{Editor, Error, Plan, Recipe};
use ggufix_fuzz::{Folder, SOUND, seed};

const EDITS: [&str; 16] = [
    "set = { 'general.name' = 'x', 'a.b' = { u8 = 3 }, list = [1.5, 2.0], 'general.alignment' = 64 }",
    "remove-keys = { glob = 'llama.*' }",
    "rename-key-pattern = { from = 'llama[.](.*)', to = 'x.$1' }",
    "rename-keys = { 'general.name' = 'general.title' }",
    "set-item = { name = 'tokenizer.ggml.tokens', index = 3, value = 'x' }",
    "append = { name = 'tokenizer.ggml.token_type', value = [1, 5] }",
    "trim-items = { name = 'tokenizer.ggml.merges', len = 2 }",
    "special-tokens = { eos = '<|endoftext|>', bos = 4 }",
    "cast = { tensors = { rank = 2, type = 'F32' }, to = 'Q8_0' }",
    "reshape = { name = 'output_norm.weight', dims = [4, 8] }",
    "relabel = { tensors = { names = ['output.weight'] }, to = 'I32' }",
    "stack = { parts = ['blk.0.attn_q.weight', 'blk.0.attn_k.weight'], into = 'qk' }",
    "recode = { tensors = { glob = '*attn_v*' }, from = 'Q4_0_4_4' }",
    "drop-tensors = { glob = 'blk.0.ffn_{up,down}.*' }\noptional = true",
    "set-byte-order = 'big'\n[[edit]]\nset-version = 1",
    "copy-key = { from = 'general.name', to = 'b' }\n[expect]\ntensors = [{ rank = 1 }]",
];

fn seeds() -> [Vec<u8>; 16] {
    EDITS.map(|edit| format!("version = 1\n[[edit]]\n{edit}\n").into())
}

libfuzzer_sys::fuzz_target!(init: seed("recipe", seeds()), |input: &[u8]| {
    let folder = Folder::default();
    let Ok(recipe) = Recipe::open(folder.write("recipe.toml", input)) else { return };
    let mut editor = Editor::new(folder.model("model.gguf", &SOUND));
    if recipe.apply(&mut editor).is_ok() {
        let written = folder.carry_out(Plan::of(&editor));
        assert!(!matches!(written, Some(Err(Error::Verification(_)))), "{written:?}");
    }
});
