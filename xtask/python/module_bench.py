"""Does one job with ggufix or with gguf-py, and writes the seconds that it took to a file. Imports are not timed."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

TOKENS = "tokenizer.ggml.tokens"
EMBEDDING = "token_embd.weight"


def with_ggufix(job: str, path: str) -> Callable[[], object]:
    import ggufix

    if job == "tokens":
        return lambda: ggufix.open(path).keys[TOKENS]
    if job == "decode":
        tensor = ggufix.open(path).tensors[EMBEDDING]
        # This imports NumPy.
        tensor.numpy(0)
        return tensor.numpy

    def save() -> object:
        model = ggufix.open(path)
        model.keys["general.name"] = "Mine"
        return model.save("saved.gguf")

    return save


def with_gguf_py(job: str, path: str) -> Callable[[], object]:
    import gguf

    if job == "tokens":
        return lambda: gguf.GGUFReader(path).fields[TOKENS].contents()
    tensor = next(tensor for tensor in gguf.GGUFReader(path).tensors if tensor.name == EMBEDDING)
    return lambda: gguf.dequantize(tensor.data, tensor.tensor_type)


def main() -> None:
    library, job, path = sys.argv[1:]
    work = with_ggufix(job, path) if library == "ggufix" else with_gguf_py(job, path)
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    del result
    Path("seconds").write_text(str(seconds))


if __name__ == "__main__":
    main()
