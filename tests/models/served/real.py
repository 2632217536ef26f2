"""Real servers on loopback, each with SmolLM2-135M-Instruct in fp32."""

import http.client
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONVERTER = Path(__file__).parents[3] / "examples" / "smollm2_to_gguf.py"

needs_llama = pytest.mark.skipif(
    shutil.which("llama-server") is None,
    reason="llama-server is not on PATH: install conda-forge's llama.cpp",
)


@contextmanager
def llama_server(folder):
    """Yield llama.cpp's address and model name. The converted model is kept in `folder`, and used again."""
    weights = Path(folder) / "smollm2.gguf"
    if not weights.exists():
        weights.parent.mkdir(parents=True, exist_ok=True)
        partial = weights.with_suffix(".partial")
        subprocess.run([sys.executable, CONVERTER, partial], check=True)
        partial.rename(weights)
    command = ["llama-server", "-m", weights, "--alias", "smollm2", "-c", "8192", "-np", "2"]  # 4,096 a slot
    # By default the keys and values are kept in fp16, and flash attention rounds to it.
    with _running([*command, "-ctk", "f32", "-ctv", "f32", "-fa", "off"]) as url:
        yield url, "smollm2"


@contextmanager
def transformers_serve():
    """Yield the address and model name of `transformers serve`."""
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", MODEL]
    with _running([*command, "--device", "cpu", "--dtype", "float32"]) as url:
        yield url, MODEL


@contextmanager
def _running(command, patience=300):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + patience
            while not _ready(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(
                        f"{command} did not start:\n{log.read().decode(errors='replace')[-4000:]}"
                    )
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _ready(port):
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
