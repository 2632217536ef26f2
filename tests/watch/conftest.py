import json
import shutil

import pytest


@pytest.fixture
def configure(tmp_path, quiz):
    """Writes harmony.toml, with `quiz` as the watched benchmark unless told otherwise."""

    def write(text="", benchmarks=(quiz,)):
        (tmp_path / "home").mkdir(exist_ok=True)
        listed = json.dumps([str(name) for name in benchmarks])
        (tmp_path / "home" / "harmony.toml").write_text(f"[watch]\nbenchmarks = {listed}\n{text}\n")

    return write


@pytest.fixture
def save(tmp_path, tiny):
    """Saves a checkpoint under the workspace's runs/, as the Trainer would."""

    def write(step, weights=tiny, run="run", name="checkpoint-{}"):
        folder = shutil.copytree(weights, tmp_path / "home" / "runs" / run / name.format(step))
        (folder / "trainer_state.json").write_text(json.dumps({"global_step": step}))
        return folder

    return write
