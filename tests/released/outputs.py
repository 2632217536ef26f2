"""The keys that `--json` prints and the names that reach MLflow, from one workspace in which all is run.

`python -m tests.released.outputs` adds new ones to the list.
"""

import io
import json
import os
import re
import shlex
import shutil
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from harmony_assets.cli.main import main
from harmony_assets.settings.workspace import Workspace, switch_off_telemetry
from tests.models.served.stand_ins import serving
from tests.released.surface import add_to
from tests.released.workspace import unpack

LIST = Path(__file__).with_name("outputs.txt")

SETTINGS = """
[watch]
benchmarks = ["../quiz.jsonl"]
settle_seconds = 0
models = [{ name = "tuned" }]
folders = [{ path = "../run" }]

[study]
models = ["../tiny"]
benchmarks = ["../quiz.jsonl"]

[validation]
mixtures = 5

[scorers.brief]
function = "checks.py:is_brief"

[models]
small = { family = "toy", parameters = "1B" }
medium = { family = "toy", parameters = "2B" }
large = { family = "toy", parameters = "4B" }
"""
# In order. Each runs with --json, in the folder that holds the files.
COMMANDS = {
    "benchmarks": "benchmarks",
    "preview": "preview quiz.jsonl",
    "score": "score -m tiny -b quiz.jsonl",
    "score --dry-run": "score -m openai:toy --base-url URL -b quiz.jsonl --dry-run",
    "agreement": "agreement labels.csv --scorer brief",
    "import": "import scores.csv -b quiz --similarity ngrams",
    "watch --dry-run": "watch --dry-run",
    "watch": "watch --once",
    "status": "status",
    "show": "show -m small",
    "show --items": "show -m tiny -b quiz --items",
    "show --item": "show -m tiny -b quiz --item q1",
    "compare": "compare large small",
    "compare --floor": "compare large large --floor 0.5 --rule-out 0.5",
    "place": "place quiz.jsonl -m small -b quiz",
    "mix": "mix pool.txt -m small -b quiz",
    "choose": "choose pool.txt -m small -b quiz --out chosen.jsonl",
    "audit": "audit -m tiny -b quiz --all --sample 30 --gaps group --corpus quiz.jsonl",
    "validate": "validate -m tiny -b quiz --similarity predictive,ngrams",
    "study --dry-run": "study --dry-run",
    "study": "study",
    "leaderboard": "leaderboard",
    "landscape": "landscape",
    "trends": "trends",
    "rebalance": "rebalance",
    "sql": "sql 'SELECT 1 AS one'",
}


def names(folder):
    switch_off_telemetry()
    with patch.dict(os.environ, HARMONY_HOME=str(folder / "home")), chdir(folder):
        for name in ("DAGSTER_HOME", "MLFLOW_TRACKING_URI"):
            os.environ.pop(name, None)
        _lay_out(folder)
        client = _register(folder)
        with serving("vllm") as server:
            commands = {name: command.replace("URL", server.url) for name, command in COMMANDS.items()}
            printed = {name: json.loads(_run(f"{command} --json")) for name, command in commands.items()}
        _run("report")
        found = {key for name, value in printed.items() for key in _keys(value, f"json {name}")}
        return found | set(_in_mlflow(client))


def _lay_out(folder):
    """The fixed checkpoint and quiz, a run's folder, and three models' scores. `small` fails one group."""
    unpack(folder, store=False)
    shutil.copytree(folder / "tiny", folder / "run" / "checkpoint-10")
    (folder / "run" / "checkpoint-10" / "trainer_state.json").write_text('{"global_step": 10}')
    (folder / "home").mkdir()
    (folder / "home" / "harmony.toml").write_text(SETTINGS)
    (folder / "home" / "checks.py").write_text("def is_brief(reply, item): return len(reply) < 3")
    (folder / "labels.csv").write_text("question,response,label\nWhy?,So,1\nWho?,Nobody,0\n")
    rows = map(json.loads, (folder / "quiz.jsonl").read_text().splitlines())
    (folder / "pool.txt").write_text("".join(" ".join(row["choices"][1:]) + "?\n" for row in rows))
    right = {"small": lambda n: n % 3 > 0, "medium": lambda n: n % 4 > 0, "large": lambda n: n % 10 > 0}
    rows = [f"{model},q{n},{int(is_right(n))}\n" for model, is_right in right.items() for n in range(90)]
    (folder / "scores.csv").write_text("".join(["model,item,correct\n", *rows]))


def _register(folder):
    """Two versions of a registered model, from one training run."""
    from harmony_assets.tracking.client import artifact_root, connect

    workspace = Workspace.find()
    client = connect(workspace)
    experiment = client.create_experiment("training", f"{artifact_root(workspace)}/training")
    run = client.create_run(experiment, run_name="training").info.run_id
    client.create_registered_model("tuned")
    for step in (10, 20):
        client.log_artifacts(run, str(folder / "tiny"), f"weights/{step}")
        client.create_model_version("tuned", f"runs:/{run}/weights/{step}", run, tags={"step": step})
    return client


def _run(command):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)) as out:
        try:
            main(shlex.split(command))
        except SystemExit as stop:
            assert not stop.code, command  # noqa: PT017
    return out.buffer.getvalue()


def _keys(value, path):
    if isinstance(value, list):
        for member in value:
            yield from _keys(member, path)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}: {key}"
            yield from _keys(inner, f"{path} {key}")


def _in_mlflow(client):
    for experiment in client.search_experiments():
        for run in client.search_runs([experiment.experiment_id]):
            kind = _kind(experiment.name, run)
            files = _files(client.list_artifacts, run.info.run_id)
            yield from _named(
                kind, metric=run.data.metrics, tag=run.data.tags, param=run.data.params, artifact=files
            )
        for model in client.search_logged_models([experiment.experiment_id]):
            files = _files(client.list_logged_model_artifacts, model.model_id)
            metrics = [metric.key for metric in model.metrics or ()]
            yield from _named(
                "logged model", metric=metrics, tag=model.tags, param=model.params, artifact=files
            )
    for version in client.search_model_versions():
        yield from _named("model version", tag=client.get_model_version(version.name, version.version).tags)


def _kind(experiment, run):
    """Checkpoints' runs are alike. A study's is known by its name."""
    return f"{experiment} run" + f" {run.info.run_name}" * experiment.endswith("-studies")


def _files(list_artifacts, owner, path=None):
    for entry in list_artifacts(owner, path):
        yield from _files(list_artifacts, owner, entry.path) if entry.is_dir else [entry.path]


def _named(owner, **kinds):
    """Without MLflow's own names, those that were put there above, or the subdomains' numbers and names."""
    for kind, keys in kinds.items():
        for key in keys:
            if not key.startswith(("mlflow.", "weights/")) and (kind, key) != ("tag", "step"):
                yield f"mlflow {owner} {kind}: " + re.sub(r"^(subdomain/quiz/)\d+\b.*", r"\1*", key)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        add_to(LIST, names(Path(scratch)))
