"""Gives a DFlash draft that a fork converted the names of llama.cpp, and the tokenizer of the model that it drafts for.

Without that, llama.cpp fails with "unknown model architecture: 'dflash-draft'".

    python draft_model.py draft.gguf target.gguf draft.fixed.gguf
"""

import sys

import ggufix

TENSORS = {"dflash.fc.weight": "fc.weight", "dflash.hidden_norm.weight": "enc.output_norm.weight"}
# Only a DSpark draft has these.
TENSORS |= {f"dflash.dspark.confidence.{part}": f"conf_proj.{part}" for part in ("weight", "bias")}
TENSORS |= {f"dflash.dspark.markov.{part}": f"markov_{part}.weight" for part in ("w1", "w2")}

broken, target, fixed = sys.argv[1:]

draft = ggufix.open(broken)
draft.keys["general.architecture"] = "dflash"
draft.edit(rename_key_pattern={"from": r"dflash-draft\.(?:dflash\.)?(.*)", "to": "dflash.$1"})
draft.keys.rename("dflash.target_layer_ids", "dflash.target_layers")
draft.edit(copy_keys="tokenizer.*", source=target)
draft.keys["tokenizer.ggml.mask_token_id"] = draft.keys["dflash.mask_token_id"]
for old in TENSORS.keys() & draft.tensors.keys():
    draft.tensors.rename(old, TENSORS[old])

print(draft.save(fixed))
