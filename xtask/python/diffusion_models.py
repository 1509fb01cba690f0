"""Small diffusers models with random weights, and an input for each."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import diffusers
import torch


@dataclass
class Family:
    name: str
    model: Any
    inputs: dict[str, Any]
    # From diffusers' name of a tensor to its name in the file.
    rename: Callable[[str], str] = str


def randomised(model: Any) -> Any:
    """Fresh models have zeros and ones where a mistake would not show."""
    for name, weight in model.state_dict().items():
        weight.normal_(1.0 if weight.ndim == 1 and "norm" in name and "bias" not in name else 0.0, 0.1)
    return model.eval()


def inputs(latents: tuple[int, ...], text_width: int, **more: Any) -> dict[str, Any]:
    text = torch.randn(1, 4, text_width)
    return {"hidden_states": torch.randn(latents), "encoder_hidden_states": text, "timestep": torch.ones(1), **more}


def qwen_image() -> Family:
    model = diffusers.QwenImageTransformer2DModel(num_layers=1, num_attention_heads=1, joint_attention_dim=64)
    return Family("Qwen-Image", model, inputs((1, 4, 64), 64, img_shapes=[[(1, 2, 2)]]))


def qwen_image_21() -> Family:
    model = diffusers.QwenImage21Transformer2DModel(num_layers=1, num_attention_heads=1, context_in_dim=64)
    image_slots = torch.tensor([[False, False, False, False, True]])
    return Family("Qwen-Image 2.1", model, inputs((1, 4, 64), 64, img_shapes=[[(1, 2, 2)]], img_mask=image_slots))


WAN_NAMES = {
    r"^scale_shift_table": "head.modulation",
    r"scale_shift_table": "modulation",
    r"^proj_out": "head.head",
    r"condition_embedder\.time_proj": "time_projection.1",
    r"condition_embedder\.(\w+)_embedder\.linear_1": r"\1_embedding.0",
    r"condition_embedder\.(\w+)_embedder\.linear_2": r"\1_embedding.2",
    r"attn1": "self_attn",
    r"attn2": "cross_attn",
    r"to_out\.0": "o",
    r"\.to_": ".",
    r"net\.0\.proj": "0",
    r"net\.2": "2",
    r"norm2": "norm3",
}


def wan() -> Family:
    def original_name(name: str) -> str:
        for pattern, replacement in WAN_NAMES.items():
            name = re.sub(pattern, replacement, name)
        return name

    model = diffusers.WanTransformer3DModel(
        num_layers=1, num_attention_heads=2, attention_head_dim=32, text_dim=32, ffn_dim=64, rope_max_seq_len=8
    )
    return Family("Wan", model, inputs((1, 16, 2, 4, 4), 32), original_name)


def ltx() -> Family:
    model = diffusers.LTXVideoTransformer3DModel(
        num_layers=1, num_attention_heads=1, attention_head_dim=64, cross_attention_dim=64, caption_channels=32
    )
    more = {"encoder_attention_mask": torch.ones(1, 4), "num_frames": 1, "height": 2, "width": 2}
    return Family("LTX", model, inputs((1, 4, 128), 32, **more))


def sd3() -> Family:
    model = diffusers.SD3Transformer2DModel(
        sample_size=4,
        num_layers=2,
        num_attention_heads=1,
        joint_attention_dim=32,
        caption_projection_dim=64,
        pooled_projection_dim=32,
        pos_embed_max_size=4,
    )
    return Family("SD3", model, inputs((1, 16, 4, 4), 32, pooled_projections=torch.randn(1, 32)))


def flux() -> Family:
    model = diffusers.FluxTransformer2DModel(
        num_layers=1, num_single_layers=1, num_attention_heads=1, joint_attention_dim=32, pooled_projection_dim=32
    )
    more = {"pooled_projections": torch.randn(1, 32), "img_ids": torch.rand(4, 3), "txt_ids": torch.zeros(4, 3)}
    return Family("Flux", model, inputs((1, 4, 64), 32, **more))


def z_image() -> Family:
    model = diffusers.ZImageTransformer2DModel(
        dim=128, n_layers=1, n_refiner_layers=1, n_heads=1, n_kv_heads=1, cap_feat_dim=32
    )
    given = {"x": [torch.randn(16, 1, 4, 4)], "t": torch.ones(1), "cap_feats": [torch.randn(4, 32)]}
    return Family("Z-Image", model, given)


def hunyuan_video() -> Family:
    model = diffusers.HunyuanVideoTransformer3DModel(
        num_attention_heads=1,
        num_layers=1,
        num_single_layers=1,
        num_refiner_layers=1,
        text_embed_dim=32,
        pooled_projection_dim=32,
    )
    more = {"encoder_attention_mask": torch.ones(1, 4), "pooled_projections": torch.randn(1, 32)}
    return Family("Hunyuan Video", model, inputs((1, 16, 1, 4, 4), 32, guidance=torch.ones(1), **more))


def sdxl() -> Family:
    model = diffusers.UNet2DConditionModel(
        block_out_channels=(32, 64),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=32,
        use_linear_projection=True,
        addition_embed_type="text_time",
        addition_time_embed_dim=8,
        projection_class_embeddings_input_dim=64,
    )
    given = inputs(
        (1, 4, 8, 8), 32, added_cond_kwargs={"text_embeds": torch.randn(1, 16), "time_ids": torch.rand(1, 6)}
    )
    given["sample"] = given.pop("hidden_states")
    return Family("SDXL", model, given)


def ernie_image() -> Family:
    model = diffusers.ErnieImageTransformer2DModel(
        hidden_size=128, num_attention_heads=1, num_layers=2, ffn_hidden_size=64, text_in_dim=32
    )
    given = {"hidden_states": torch.randn(1, 128, 2, 2), "timestep": torch.ones(1), "text_bth": torch.randn(1, 4, 32)}
    return Family("ERNIE-Image", model, {**given, "text_lens": torch.tensor([4])})


def krea_2() -> Family:
    model = diffusers.Krea2Transformer2DModel(
        num_layers=2,
        num_attention_heads=1,
        num_key_value_heads=1,
        intermediate_size=64,
        text_hidden_dim=32,
        num_text_layers=2,
        text_num_attention_heads=1,
        text_num_key_value_heads=1,
        text_intermediate_size=64,
    )
    given = inputs((1, 4, 64), 32, position_ids=torch.zeros(8, 3))
    return Family("Krea 2", model, {**given, "encoder_hidden_states": torch.randn(1, 4, 2, 32)})
