"""Decodes the one-dimensional tensors of a diffusion model to F32, which changes no value.

ComfyUI and diffusers take the bytes of a quantized norm or bias for numbers, and fail with
"got weight of shape [136] and normalized_shape = [128]". diffusers misreads BF16 in the same way.

    python quantized_norms.py model.gguf model.fixed.gguf
"""

import sys

import ggufix

broken, fixed = sys.argv[1:]

model = ggufix.open(broken)
for name, tensor in model.tensors.items():
    if tensor.ndim == 1 and (tensor.is_quantized or tensor.type == "BF16"):
        model.tensors[name] = tensor.numpy()

print(model.save(fixed))
print(ggufix.check(fixed))
