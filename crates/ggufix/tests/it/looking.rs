//! The overview, the map of blocks, the search for tokens and the Markdown report.

use ggufix::format::{Array, TensorType, Value, ValueType};
use ggufix::{CheckOptions, Model, bug_report, check, json};
use ggufix_testkit::{Gguf, TOKENS, TYPES};

fn open(model: &Gguf) -> Model {
    Model::read("m.gguf", model.bytes()).unwrap()
}

fn row(model: &Gguf, label: &str) -> String {
    open(model).overview().rows().into_iter().find(|row| row.0 == label).unwrap_or_default().1
}

fn array<T: Into<Value>>(ty: ValueType, items: impl IntoIterator<Item = T>) -> Value {
    Value::Array(Array::new(ty, items.into_iter().map(Into::into)).unwrap())
}

#[test]
fn the_overview_tells_heads_experts_rope_and_licence() {
    let model = Gguf::sound_as("qwen3moe", TensorType::Q8_0)
        .key("general.license", "other")
        .key("general.license.name", "qwen")
        .key("general.base_model.0.name", "Base")
        .key("qwen3moe.attention.head_count_kv", array(ValueType::U32, [2u32, 0, 4]))
        .key("qwen3moe.expert_used_count", 2u32)
        .key("qwen3moe.rope.freq_base", 1e6f32)
        .key("qwen3moe.rope.scaling.type", "yarn")
        .key("qwen3moe.rope.scaling.factor", 1.1f32)
        .key("qwen3moe.rope.scaling.original_context_length", 4096u32);
    assert_eq!(row(&model, "architecture"), "qwen3moe, 2 blocks, 64 wide, 3 experts (2 for each token)");
    assert_eq!(row(&model, "attention"), "4 heads, 2 to 4 KV heads");
    assert_eq!(row(&model, "RoPE"), "base 1,000,000, yarn scaling by 1.1 from 4,096 tokens");
    assert_eq!([row(&model, "licence"), row(&model, "based on")], ["qwen", "Base"]);

    let opened = open(&model);
    let json = json::show(&opened, &opened.overview(), None, None);
    assert_eq!(json["head_count_kv"], 4);
    assert_eq!(json["rope"]["factor"], 1.1);
}

#[test]
fn the_stated_quantization_is_doubted_only_where_the_tensors_disagree() {
    let labelled = |ty, id: u32| row(&Gguf::sound_as("llama", ty).key("general.file_type", id), "quantization");
    assert_eq!(labelled(TensorType::Q8_0, 7), "Q8_0");
    // Rows of 64 weights are too short for Q4_K, so llama-quantize makes Q5_0 of them.
    assert_eq!(labelled(TensorType::Q5_0, 15), "Q4_K_M");
    assert!(labelled(TensorType::Q4_0, 7).contains("do not agree"));
    assert!(labelled(TensorType::Q8_0, 1).contains("do not agree"));
    assert_eq!(labelled(TensorType::Q8_0, 9999), "");
}

#[test]
fn a_type_id_of_several_forks_is_named_by_its_size() {
    let name = |id, row: u64, row_bytes: usize| {
        let model = Gguf::sound().tensor_of("a", &[row, 8], TensorType(id), vec![1; row_bytes * 8]);
        open(&model).type_names().of(TensorType(id))
    };
    assert_eq!(name(142, 512, 4 + 2 * 64), "IQ2_TN");
    assert_eq!(name(142, 512, 4 * 34), "PQ2_0");
    assert_eq!(name(142, 256, 68), "IQ2_TN or PQ2_0");
    assert_eq!(name(142, 512, 200), "type 142");
    assert_eq!(name(42, 512, 4 * 34), "Q2_0_G128");
    assert_eq!(name(42, 512, 8 * 18), "Q2_0");
    assert_eq!(name(36, 512, 132), "I2_S");
    assert_eq!(name(8, 512, 100), "Q8_0");
}

#[test]
fn the_block_map_has_every_tensor_once() {
    let model = Gguf::sound_as("llama", TensorType::Q8_0)
        .tensor("blk.1.attn_q.weight", &[64, 64], TensorType::Q4_0)
        .without("blk.0.ffn_up.weight")
        .floats("v.blk.5.ln.bias", &[1.0]);
    let model = open(&model);
    let map = model.block_map();
    let in_blocks: usize = map.stacks.iter().flat_map(|stack| &stack.rows).map(|row| row.tensors.len()).sum();
    assert_eq!(in_blocks + map.others.len(), model.tensors().len());
    assert_eq!([&map.stacks[0].blocks[..], &map.stacks[1].blocks], [&[0, 1][..], &[5]]);

    let json = json::blocks(&map, &model.type_names());
    let rows = json["stacks"][0]["rows"].as_array().unwrap();
    let cells = |kind: &str| rows.iter().find(|row| row["kind"] == kind).unwrap()["tensors"].clone();
    assert_eq!([&cells("attn_q.weight")[0]["type"], &cells("attn_q.weight")[1]["type"]], ["Q8_0", "Q4_0"]);
    assert_eq!(cells("ffn_up.weight")[0]["block"], 1);
}

#[test]
fn tokens_are_found_by_id_by_spelling_and_by_meaning() {
    let with = |label: &str, tokens: [&str; 6]| {
        let model = Gguf::sound().key("tokenizer.ggml.model", label).key(TOKENS, array(ValueType::String, tokens));
        open(&model.key(TYPES, array(ValueType::I32, [1, 1, 1, 1, 1, 3])).key("tokenizer.ggml.eos_token_id", 5u32))
    };
    let bpe = with("gpt2", ["ĠThere", "Ġthe", "Ċ", "1", "Ã©", "<|Ġend|>"]);
    let pieces = with("llama", ["▁There", "▁the", "<0x0A>", "1", "é", "<|▁end|>"]);
    for model in [bpe, pieces] {
        let ids = |query| model.find_tokens(query).iter().map(|token| token.id).collect::<Vec<_>>();
        assert_eq!(ids(" the"), [1, 0]);
        assert_eq!([ids("\n"), ids("é"), ids("1"), ids("4-99")], [vec![2], vec![4], vec![1, 3], vec![4, 5]]);
        assert_eq!(ids(r"\n"), [2]);
        assert_eq!(ids(""), [0, 1, 2, 3, 4, 5]);
        assert_eq!([ids(" end"), ids("77")], [[0; 0]; 2]);
        let end = &json::tokens(&model.find_tokens("end"))[0];
        assert_eq!(end["type"], "CONTROL");
        assert!(end["roles"].as_array().unwrap().contains(&"eos".into()));
    }
}

#[test]
fn the_report_has_no_private_path_and_no_markup_from_the_model() {
    let model = Gguf::sound().key("general.name", "/home/ann/runs/tiny ``` @someone");
    let (_, first_shard) = model.set("m", 4).swap_remove(0);
    for folder in ["/home/ann/new models", "ann's/models", "../ann"] {
        let shards = model.shards(4).len();
        let model = Model::read(format!("{folder}/m-00001-of-{shards:05}.gguf"), first_shard.clone()).unwrap();
        let options = CheckOptions::default();
        let markdown = bug_report(&model, &check(&model, &options).unwrap(), &options);
        assert!(!markdown.contains("ann") && !markdown.contains("models/"), "{markdown}");
        for part in ["ggufix 0.", "m-00002-of-", "error[missing-shard]", "| `llama.cpp` | fails |", "````text\n"] {
            assert!(markdown.contains(part), "{part} is not in {markdown}");
        }
    }
}
