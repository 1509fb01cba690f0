//! What `show` tells of a model.

use ggufix_format::Key;
use serde_json::{Value as Json, json};

use super::{SCHEMA, text, value};
use crate::{BlockMap, BlockRow, BlockStack, FoundToken, Model, Overview, Tensor, TypeNames};

fn key(key: &Key) -> Json {
    let mut json = json!({ "name": text(Some(&key.name)), "type": key.value.ty().name() });
    if let Some(array) = key.value.as_array() {
        json["item_type"] = array.item_type().name().into();
    }
    json["value"] = value(&key.value);
    json
}

fn tensor(tensor: &Tensor, type_names: &TypeNames) -> Json {
    json!({
        "name": text(Some(tensor.name())),
        "shape": tensor.dims(),
        "type": type_names.of(tensor.ty()),
        "type_id": tensor.ty().0,
        "shard": tensor.shard(),
        "offset": tensor.offset(),
        "elements": tensor.elements(),
        "bytes": tensor.size(),
    })
}

/// The overview of a model, with the keys and tensors that were asked for.
pub fn show(model: &Model, overview: &Overview, keys: Option<&[&Key]>, tensors: Option<&[&Tensor]>) -> Json {
    let special = overview
        .special_tokens
        .iter()
        .map(|token| json!({ "role": text(Some(&token.role)), "id": token.id, "text": text(token.text.as_ref()) }));
    let types = overview.types.iter().map(
        |share| json!({ "type": overview.type_names.of(share.ty), "tensors": share.tensors, "bytes": share.bytes }),
    );
    let mut json = json!({
        "schema": SCHEMA,
        "path": model.path().to_string_lossy(),
        "kind": overview.kind.to_string(),
        "name": text(overview.name.as_ref()),
        "architecture": text(overview.architecture.as_ref()),
        "version": overview.version,
        "byte_order": overview.byte_order.to_string(),
        "alignment": overview.alignment,
        "bytes": overview.file_bytes,
        "shards": overview.shards,
        "shards_found": overview.shards_found,
        "key_count": model.keys().len(),
        "tensor_count": model.tensors().len(),
        "parameters": overview.parameters,
        "bits_per_weight": overview.bits_per_weight,
        "context_length": overview.context_length,
        "pooling": overview.pooling.map(|pooling| pooling.name()),
        "tokenizer": text(overview.tokenizer.as_ref()),
        "pre_tokenizer": text(overview.pre_tokenizer.as_ref()),
        "tokens": overview.tokens,
        "merges": overview.merges,
        "special_tokens": special.collect::<Json>(),
        "types": types.collect::<Json>(),
        "damage": model.incompleteness(),
    });
    add_settings(&mut json, overview);
    json["rows"] = overview.rows().into_iter().map(|(label, line)| json!({ "label": label, "text": line })).collect();
    if let Some(keys) = keys {
        json["keys"] = keys.iter().copied().map(key).collect();
    }
    if let Some(tensors) = tensors {
        json["tensors"] = tensors.iter().map(|listed| tensor(listed, &overview.type_names)).collect();
    }
    json
}

fn add_settings(json: &mut Json, overview: &Overview) {
    json["license"] = text(overview.license.as_ref());
    json["base_models"] = overview.base_models.iter().map(|name| text(Some(name))).collect();
    json["family"] = json!(overview.family);
    json["quantization"] = json!(overview.quantization);
    json["quantization_is_wrong"] = json!(overview.is_quantization_wrong);
    json["imatrix"] = json!(overview.has_imatrix);
    json["chat_template"] = json!(overview.has_chat_template);
    json["block_count"] = json!(overview.block_count);
    json["embedding_length"] = json!(overview.embedding_length);
    // Where the blocks differ, these are the largest numbers.
    json["head_count"] = json!(overview.head_count.as_ref().map(|heads| heads.end()));
    json["head_count_kv"] = json!(overview.head_count_kv.as_ref().map(|heads| heads.end()));
    json["sliding_window"] = json!(overview.sliding_window);
    json["expert_count"] = json!(overview.expert_count);
    json["expert_used_count"] = json!(overview.expert_used_count);
    json["rope"] = json!({
        "base": overview.rope.base,
        "dimensions": overview.rope.dimensions,
        "scaling": text(overview.rope.scaling.as_ref()),
        "factor": overview.rope.factor,
        "original_context_length": overview.rope.original_context_length,
    });
}

/// The types of a model's tensors, by block and by kind.
pub fn blocks(map: &BlockMap, type_names: &TypeNames) -> Json {
    let cell = |(block, tensor): &(u32, &Tensor)| json!({ "block": block, "type": type_names.of(tensor.ty()), "bytes": tensor.size() });
    let row = |row: &BlockRow| json!({ "kind": text(Some(&row.kind)), "tensors": row.tensors.iter().map(cell).collect::<Json>() });
    let stack = |stack: &BlockStack| {
        let rows: Json = stack.rows.iter().map(row).collect();
        json!({ "name": text(Some(&stack.name)), "blocks": stack.blocks, "rows": rows })
    };
    json!({
        "stacks": map.stacks.iter().map(stack).collect::<Json>(),
        "others": map.others.iter().map(|other| tensor(other, type_names)).collect::<Json>(),
    })
}

/// The tokens that a search found.
pub fn tokens(tokens: &[FoundToken]) -> Json {
    let token = |token: &FoundToken| {
        json!({
            "id": token.id,
            "token": text(Some(&token.token)),
            "text": text(Some(&token.text)),
            "type": token.type_name,
            "roles": token.roles.iter().map(|role| text(Some(role))).collect::<Json>(),
        })
    };
    tokens.iter().map(token).collect()
}
