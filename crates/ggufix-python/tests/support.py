"""What the tests share."""

from __future__ import annotations

import contextlib
import json
import subprocess
import sysconfig
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Callable

import gguf
import numpy as np
from numpy.typing import NDArray

#: The command that the wheel has installed.
COMMAND = str(Path(sysconfig.get_path("scripts")) / "ggufix")


def command(*arguments: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, encoding="utf-8", check=False)


def json_of(*arguments: object) -> Any:
    return json.loads(command(*arguments, "--json").stdout)


def message_of(*arguments: object) -> str:
    """What the command says as it fails."""
    return command(*arguments).stderr.removeprefix("ggufix: ").rstrip("\n")


def noise(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def tensors_in(path: Path | str) -> dict[str, gguf.ReaderTensor]:
    """The tensors as gguf-py reads them."""
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


def keys_in(path: Path | str) -> dict[str, Any]:
    """The keys as gguf-py reads them."""
    fields = gguf.GGUFReader(path).fields
    return {name: field.contents() for name, field in fields.items() if not name.startswith("GGUF.")}


class Server(ThreadingHTTPServer):
    """Serves ranges of the files in the working folder, on this machine. It needs the GIL to answer."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.bytes_sent = 0
        #: If it is set, every request is told to come back after so many seconds.
        self.retry_after: int | None = None
        #: It is called with the first byte of each request, before the answer.
        self.before_answer: Callable[[int], object] = lambda start: None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def url(self, path: Path | str) -> str:
        return f"http://127.0.0.1:{self.server_port}/{path}"

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        path = Path(self.path.partition("?")[0].rpartition("/")[2])
        if not path.is_file():
            self.send_error(404)
            return
        if self.server.retry_after is not None:
            self.send_response(429)
            self.send_header("Retry-After", str(self.server.retry_after))
            self.send_header("Content-Length", "0")
            self.send_header("Connection", "close")
            self.end_headers()
            return
        size = path.stat().st_size
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        start, end = int(first), min(int(last or size) + 1, size)
        with path.open("rb") as file:
            file.seek(start)
            body = file.read(end - start)
        self.server.before_answer(start)
        self.server.bytes_sent += len(body)
        # A client that was interrupted has gone.
        with contextlib.suppress(ConnectionError):
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{size}")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def write_large(path: str) -> None:
    """A file of 32 MiB, which takes several requests to read."""
    writer = gguf.GGUFWriter(path, "test")
    writer.add_tensor("large", noise(8192, 1024))
    finish(writer)


def write_draft(path: str) -> None:
    """A DFlash draft of one block, in the dialect of the fork that introduced them."""
    writer = gguf.GGUFWriter(path, "dflash-draft")
    sizes = {"context_length": 256, "embedding_length": 32, "feed_forward_length": 64, "block_count": 1}
    sizes |= {"attention.head_count": 1, "attention.head_count_kv": 1}
    for name, size in (sizes | {"dflash.block_size": 4, "dflash.mask_token_id": 5}).items():
        writer.add_uint32(f"dflash-draft.{name}", size)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_array("dflash-draft.dflash.target_layer_ids", [2, 20])
    shapes = {
        (32,): "dflash.hidden_norm output_norm blk.0.attn_norm blk.0.attn_q_norm blk.0.attn_k_norm blk.0.ffn_norm",
        (32, 32): "blk.0.attn_q blk.0.attn_k blk.0.attn_v blk.0.attn_output",
        (64, 32): "blk.0.ffn_gate blk.0.ffn_up",
        (32, 64): "dflash.fc blk.0.ffn_down",
    }
    for shape, names in shapes.items():
        for name in names.split():
            writer.add_tensor(f"{name}.weight", noise(*shape))
    finish(writer)
