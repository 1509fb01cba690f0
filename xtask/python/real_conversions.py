"""real_conversions.py LLAMA_CPP GGUFIX ANSWER FOLDER TOOLS CACHE sample | MODEL [TYPE...] | all

Published models, converted and quantized by llama.cpp's own tools, must agree with their originals. TOOLS is the folder
with llama-quantize. The sample is a few types of two small models, and a reranker that lost its pooler.
"""

import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from conversion_checkpoints import Converter
from conversions_suite import Tools
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file, save_file
from weight_faults import Model

REPOSITORIES = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "gpt2": "openai-community/gpt2",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "t5": "google-t5/t5-small",
    "reranker": "cross-encoder/ms-marco-MiniLM-L6-v2",
}
SAMPLE = {"minilm": ["Q4_K_M", "Q2_K", "Q8_0"], "t5": ["Q4_0"]}
QUESTION = "How many people live in Berlin?"
PASSAGES = [
    "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
    "Berlin is well known for its museums.",
    "New York City is famous for the Metropolitan Museum of Art.",
]


class Run:
    def __init__(self, llama_cpp: str, ggufix: str, answer: str, folder: str, llama_tools: str, cache: str) -> None:
        self.converter = Converter(Path(llama_cpp))
        self.tools = Tools(ggufix, answer)
        self.folder, self.llama_tools, self.cache = Path(folder), Path(llama_tools), Path(cache)

    def convert(self, name: str) -> tuple[Path, Path]:
        """Returns the original and its conversion to F16."""
        wanted = ["*.json", "*.txt", "spiece.model", "model.safetensors"]
        source = self.cache / name
        snapshot_download(REPOSITORIES[name], local_dir=source, allow_patterns=wanted, ignore_patterns=["onnx/*"])
        converted = self.folder / f"{name}.gguf"
        convertible = self.without_masks(source) if name == "gpt2" else source
        self.converter.convert(convertible, converted, "MOSTLY_F16", real_tokenizer=True)
        return source, converted

    def without_masks(self, source: Path) -> Path:
        """GPT-2's checkpoint holds its attention masks, at which the converter stops."""
        copy = self.folder / "without-masks"
        copy.mkdir(exist_ok=True)
        for path in [*source.glob("*.json"), *source.glob("*.txt")]:
            (copy / path.name).write_bytes(path.read_bytes())
        weights = load_file(source / "model.safetensors")
        kept = {name: weight for name, weight in weights.items() if not name.endswith(".attn.bias")}
        save_file(kept, copy / "model.safetensors")
        return copy

    def importance(self, name: str, model: Path) -> Path:
        """Measured where llama-imatrix can run the model. For the others, it is as uneven as measured ones are."""
        path = self.folder / f"{name}.imatrix.gguf"
        if name in ("smollm2", "gpt2"):
            text = Path(__file__).parents[2] / "README.md"
            args: list[str | Path] = ["-m", model, "-f", text, "-o", path, "-c", "256", "--chunks", "3", "--no-ppl"]
            subprocess.run([self.llama_tools / "llama-imatrix", *args], check=True, capture_output=True)
            return path
        writer = self.converter.gguf.GGUFWriter(path, "imatrix")
        writer.add_type("imatrix")
        writer.add_array("imatrix.datasets", ["seeded"])
        writer.add_uint32("imatrix.chunk_count", 1)
        writer.add_uint32("imatrix.chunk_size", 1)
        random = np.random.default_rng(0)
        for tensor in Model.read(model).tensors:
            if len(tensor.shape) == 2 and "blk." in tensor.name:
                writer.add_tensor(f"{tensor.name}.in_sum2", random.lognormal(0, 2, (1, tensor.shape[1])).astype("f4"))
                writer.add_tensor(f"{tensor.name}.counts", np.ones((1, 1), "f4"))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path

    def all_types(self) -> list[str]:
        usage = subprocess.run([self.llama_tools / "llama-quantize"], capture_output=True, text=True, check=False)
        return re.findall(r"^ +\d+ +or +(\w+) +: (?!alias)", usage.stdout, re.MULTILINE)

    def sweep(self, name: str, types: list[str]) -> list[str]:
        source, converted = self.convert(name)
        complaints = self.tools.complaints(converted, source)
        importance = self.importance(name, converted)
        made = 0
        for file_type in types:
            for options in [], ["--imatrix", str(importance)]:
                out = self.folder / f"{name}.{file_type}{'.imatrix' * bool(options)}.gguf"
                command: list[str | Path] = [self.llama_tools / "llama-quantize", *options, converted, out, file_type]
                # It refuses the smallest types without an importance matrix.
                if subprocess.run(command, capture_output=True, check=False).returncode == 0:
                    complaints += self.tools.complaints(out, source)
                    made += 1
                elif options:
                    print(f"llama-quantize cannot make {out.name}", flush=True)
                out.unlink(missing_ok=True)
        assert made, f"llama-quantize made nothing of {name}"
        print(f"{name}: {made} quantized files in {len(types)} types, {len(complaints)} complaints", flush=True)
        return complaints

    def restore_pooler(self) -> list[str]:
        source, converted = self.convert("reranker")
        fixed = self.folder / "reranker.fixed.gguf"
        report = self.tools.json("check", converted)
        assert "missing-pooler" in [finding["rule"] for finding in report["findings"]], report
        self.tools.json("fix", converted, "--source", source, "-o", fixed)

        tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        reference = transformers.AutoModelForSequenceClassification.from_pretrained(source)
        scores: dict[str, list[float]] = {"transformers": [], "with token type 0": [], "converted": [], "repaired": []}
        for passage in PASSAGES:
            pair: Any = tokenizer(QUESTION, passage, return_tensors="pt")
            with torch.inference_mode():
                scores["transformers"].append(float(reference(**pair).logits))
                scores["with token type 0"].append(float(reference(input_ids=pair.input_ids).logits))
            scores["converted"].append(float(self.tools.answer(converted, pair.input_ids[0].tolist())[0]))
            scores["repaired"].append(float(self.tools.answer(fixed, pair.input_ids[0].tolist())[0]))
        print("reranker:", "; ".join(f"{name} {np.round(values, 2)}" for name, values in scores.items()))
        assert np.argmax(scores["repaired"]) == np.argmax(scores["transformers"]) != np.argmax(scores["converted"])
        assert np.allclose(scores["repaired"], scores["with token type 0"], atol=0.05)
        return self.tools.complaints(fixed, source)


def main(run: Run, wanted: str, *types: str) -> int:
    if wanted == "sample":
        complaints = run.restore_pooler()
        plan = SAMPLE
    else:
        complaints = []
        names = ["minilm", "t5", "smollm2", "gpt2"] if wanted == "all" else [wanted]
        plan = {name: list(types) or run.all_types() for name in names}
    for name, its_types in plan.items():
        complaints += run.sweep(name, its_types)
    print(*(f"FAILED {complaint}\n" for complaint in complaints), sep="", end="")
    return int(bool(complaints))


if __name__ == "__main__":
    sys.exit(main(Run(*sys.argv[1:7]), *sys.argv[7:]))
