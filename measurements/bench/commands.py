"""Run each side's whole command in a process of its own."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from measurements.bench.workloads import TASK

HARMONY = [sys.executable, "-m", "harmony_assets"]
DTYPES = {"fp32": "float32", "bf16": "bfloat16"}


@dataclass(frozen=True)
class Turn:
    command: float  # seconds
    model_pass: float  # from prompts to scores, with the model loaded
    peak: int  # bytes, of the process and its children
    device_peak: int | None
    answers: list[list]  # for each item: its choices' log-likelihoods, or its one response
    tokens: int | None = None


@dataclass(frozen=True)
class Sides:
    model: str
    device: str
    precision: str
    folder: Path

    def harmony(self, arguments: list[str], home: Path) -> tuple[Turn, float]:
        """With the seconds that the same command takes when it is repeated."""
        command = [*HARMONY, "score", "-m", self.model, *arguments, "--json"]
        command += ["--device", self.device, "--precision", self.precision]
        seconds, peak, printed = timed(command, self.environment(home), self.folder)
        repeat = timed(command, self.environment(home), self.folder)[0]
        (result,) = json.loads(printed)
        own = f"WHERE benchmark = '{result['benchmark']}'"
        (cost,) = self.select(f"SELECT seconds, tokens, peak_device_bytes FROM costs {own}", home)
        items = self.select(
            f"SELECT log_likelihoods, response FROM item_results {own} ORDER BY position", home
        )
        answers = [item["log_likelihoods"] or [item["response"]] for item in items]
        return Turn(
            seconds, cost["seconds"], peak, cost["peak_device_bytes"], answers, cost["tokens"]
        ), repeat

    def environment(self, home: Path) -> dict[str, str]:
        return {"HARMONY_HOME": str(home), "HARMONY_DATA": str(self.folder / "mirror")}

    def select(self, query: str, home: Path) -> list[dict]:
        return json.loads(timed([*HARMONY, "sql", query, "--json"], self.environment(home), self.folder)[2])

    def freeze(self, benchmark: str, home: Path) -> Path:
        """A file with the model's subdomains of a benchmark that it was scored on."""
        file = self.folder / "frozen.json"
        command = [*HARMONY, "freeze", "bench", "-m", self.model, "-b", benchmark, "--out", str(file)]
        timed(command, self.environment(home), self.folder)
        return file

    def lm_eval(self, batch_size: int) -> Turn:
        notes = self.folder / "notes.json"
        command = [
            sys.executable,
            "-P",
            str(Path(__file__).with_name("peer.py")),
            str(notes),
            "--model",
            "hf",
        ]
        command += ["--model_args", f"pretrained={self.model},dtype={DTYPES[self.precision]}"]
        command += ["--include_path", str(self.folder), "--tasks", TASK]
        command += ["--device", self.device, "--batch_size", str(batch_size)]
        environment = {"HF_DATASETS_CACHE": str(self.folder / "cache"), "HF_DATASETS_OFFLINE": "1"}
        seconds, peak, _ = timed(command, environment, self.folder)
        model_pass, device_peak, answers = json.loads(notes.read_text())
        return Turn(seconds, model_pass, peak, device_peak, answers)


def timed(command: list[str], environment: dict[str, str], folder: Path) -> tuple[float, int, str]:
    """Seconds, peak resident bytes (looked at ten times a second), and what it printed."""
    own = {name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW_", "DAGSTER_"))}
    out, log = folder / "out.txt", folder / "log.txt"
    with out.open("w") as printed, log.open("w") as logged:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=printed, stderr=logged, env=own | environment)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(member.memory_info().rss for member in (process, *process.children(True)))
                )
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(0.1)
        seconds = time.perf_counter() - start
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{log.read_text()[-3000:]}")
    return seconds, peak, out.read_text()
