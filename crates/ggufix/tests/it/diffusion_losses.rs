//! Diffusion models that lack blocks or tensors, and those of families that ggufix does not know.

use ggufix::format::TensorType;
use ggufix::{Kind, Verdict};
use ggufix_testkit::{Case, Gguf};

use crate::diffusion::with_layers;

const F32: TensorType = TensorType::F32;
const BLOCK: &str = "missing-diffusion-block";
const TENSOR: &str = "missing-diffusion-tensor";

fn flux(blocks: &[u32]) -> Gguf {
    let outer = ["img_in", "txt_in", "time_in.in_layer", "time_in.out_layer", "final_layer.adaLN_modulation.1"];
    let mut model = with_layers(Gguf::default().key("general.architecture", "flux"), &outer);
    for block in blocks {
        let layers = ["img_attn.proj", "img_mlp.0"].map(|layer| format!("double_blocks.{block}.{layer}"));
        model = with_layers(model, &[&layers[0], &layers[1]]);
        model = model.tensor(&format!("double_blocks.{block}.img_attn.norm.key_norm.scale"), &[32], F32);
    }
    with_layers(model, &["single_blocks.0.linear1", "final_layer.linear"])
}

fn verdicts(model: &Gguf) -> Vec<Verdict> {
    Case::of(model).check().verdicts.into_iter().map(|(_, verdict)| verdict).collect()
}

#[test]
fn a_gap_in_the_blocks_is_found_and_lost_last_blocks_against_the_source() {
    assert_eq!(verdicts(&flux(&[0, 1, 2])), [Verdict::Runs; 3]);
    Case::of(&flux(&[0, 1, 4])).pinned().declines(BLOCK, "double_blocks has no blocks 2 to 3");
    Case::of(&flux(&[1, 2])).declines(BLOCK, "no block 0");
    Case::of(&flux(&[0, u32::MAX])).declines(BLOCK, "4,294,967,294 blocks");
    Case::of(&flux(&[0, 1])).source(&[("whole.gguf", flux(&[0, 1, 2]).bytes())]).declines(BLOCK, "no block 2");
}

#[test]
fn a_lost_tensor_is_told_by_its_siblings_its_bias_or_its_family() {
    let without = |name| Case::of(&flux(&[0, 1, 2]).without(name));
    without("double_blocks.1.img_attn.norm.key_norm.scale").pinned().declines(TENSOR, "in 2 of the 2 other blocks");
    without("double_blocks.0.img_attn.proj.weight").declines(TENSOR, "double_blocks.0.img_attn.proj.weight");
    without("final_layer.linear.bias").declines(TENSOR, "every Flux model has it");
    Case::of(&flux(&[0]).without("double_blocks.0.img_mlp.0.weight")).declines(TENSOR, "has a bias");
}

#[test]
fn what_only_some_blocks_have_is_not_missed_in_the_others() {
    let scaled = (0..2).fold(flux(&[0, 1, 2]), |model, block| {
        model.tensor(&format!("double_blocks.{block}.img_mlp.0.weight_scale"), &[1], F32)
    });
    let adapted = with_layers(flux(&[0, 1, 2]), &["double_blocks.0.adapter"])
        .without("double_blocks.0.img_mlp.0.weight")
        .without("double_blocks.0.img_mlp.0.bias");
    assert_eq!([verdicts(&scaled), verdicts(&adapted)], [[Verdict::Runs; 3]; 2]);
}

#[test]
fn a_variant_with_other_outer_layers_is_unknown_and_says_why() {
    let variant = with_layers(flux(&[0]).without("img_in.weight").without("img_in.bias"), &["img_in_patch"]);
    assert_eq!(verdicts(&variant), [Verdict::Unknown; 3]);
    assert!(Case::of(&variant).check().not_checked.iter().any(|what| what.contains("outside the blocks")));
}

#[test]
fn a_time_step_tells_a_diffusion_model_of_an_unknown_family() {
    let model = with_layers(Gguf::default().key("general.architecture", "novel"), &["t_embedder.mlp.0", "tower.0.in"]);
    assert_eq!(Case::of(&model).open().kind(), Kind::Diffusion);
    assert_eq!(verdicts(&model), [Verdict::Unknown; 3]);
    assert_eq!(Case::of(&with_layers(model, &["blk.0.attn_q"])).open().kind(), Kind::LanguageModel);
}

#[test]
fn a_family_that_is_newer_than_comfyuis_list_keeps_its_architecture() {
    for (family, marker) in [("ERNIE-Image", "layers.0.adaLN_sa_ln.weight"), ("Krea 2", "txtfusion.projector.weight")] {
        let case = Case::of(&Gguf::default().key("general.architecture", "own").tensor(marker, &[32, 1], F32));
        assert_eq!(case.open().overview().family, Some(family));
        assert!(case.finds("diffusion-architecture", family).repair.is_none());
    }
}
