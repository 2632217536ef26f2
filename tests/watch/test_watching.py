"""Watching from end to end: the commands, the sensors and their job."""

import gzip
import json
import re
import sys

import dagster as dg
import pytest

from harmony_assets import dagster_definitions, results
from harmony_assets.defs import location
from harmony_assets.defs.instance import LOCATION, clear_orphans, liveness_lock, open_instance
from harmony_assets.pipeline.session import Session
from harmony_assets.settings.config import load_config
from tests.quizzes import quiz_rows, write_jsonl

RUN = '[[watch.folders]]\npath = "runs/run"\n'


def test_init_writes_a_file_whose_every_line_is_a_valid_setting(tmp_path, cli):
    assert "harmony init" in cli("watch", "--once").err
    assert cli("init").code == 0
    path = tmp_path / "home" / "harmony.toml"
    assert load_config(path).watch.folders == ()
    path.write_text(edited := re.sub(r"(?m)^# ", "", path.read_text()))
    assert load_config(path).watch.folders[0].every == 1000
    assert (cli("init").code, path.read_text()) == (1, edited)


def test_one_tick_scores_a_run_past_a_broken_checkpoint(home, configure, save, other, quiz, cli, sql, loads):
    configure(RUN + 'baseline = "checkpoint-10"', [quiz, "quiz.n40"])
    save(10), save(20, other)
    broken = save(30)
    config = json.loads((broken / "config.json").read_text())
    (broken / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))

    assert len(cli("watch", "--dry-run", "--json").json) == 6
    assert len(results()) == 1
    ran = cli("watch", "--once")
    assert (ran.code, ran.err.count("Failed:")) == (1, 1)
    assert [name for name in loads if name != "checkpoint-30"] == ["checkpoint-20", "checkpoint-10"]
    assert sql(
        "SELECT model, step FROM models SEMI JOIN scores USING (model) WHERE model LIKE 'run/%' ORDER BY 1"
    ) == [
        {"model": "run/checkpoint-10", "step": 10},
        {"model": "run/checkpoint-20", "step": 20},
    ]
    reviews = sql("FROM regressions WHERE model = 'run/checkpoint-20'")
    assert {review["predecessor"] for review in reviews} == {"run/checkpoint-10"}

    assert re.search(r"failed +\S+checkpoint-30 .*\n.*weights", cli("status").out)
    assert cli("watch", "--once", "--json").json == []


@pytest.mark.slow
def test_another_layout_is_converted_by_the_users_command(home, configure, save, cli):
    script = "import shutil, sys; shutil.copy(sys.argv[1] + '/shard.0', sys.argv[2] + '/model.safetensors')"
    command = json.dumps([sys.executable, "-c", script, "{checkpoint}", "{output}"])
    configure(f'settle_seconds = 1\n[[watch.folders]]\npath = "runs/*"\nconvert = {command}')
    folder = save(5, run="my run; $(x)")
    (folder / "model.safetensors").rename(folder / "shard.0")
    (result,) = cli("watch", "--once", "--json").json
    assert result["checkpoint"] == results("tiny")[0].checkpoint
    assert not list((home / "cache" / "converted").iterdir())


def test_a_private_benchmarks_text_stays_out_of_mlflow_dagster_and_the_log(home, configure, save, cli):
    rows = [
        row
        | {
            "question": f"zzsecret{row['group']} {row['question']}",
            "group": f"zzsecret{row['group']}",
            "id": f"zzsecret{row['id']}",
        }
        for row in quiz_rows(60)
    ]
    configure(RUN + '[benchmarks.held_out]\npath = "data.jsonl"\nprivate = true', ["held_out"])
    save(1), save(2)
    write_jsonl(home / "data.jsonl", [rows[0] | {"answer": "zzsecret"}])
    refused = cli("watch", "--once").err
    assert "line 1" in refused
    write_jsonl(home / "data.jsonl", rows)
    ran = cli("watch", "--once")
    assert (ran.code, "zzsecret" in refused + ran.out + ran.err) == (0, False)
    shared = [
        path for name in ("mlflow", "dagster_home") for path in (home / name).rglob("*") if path.is_file()
    ]
    assert any(b"held_out" in path.read_bytes() for path in shared)
    assert [path for path in shared if b"zzsecret" in path.read_bytes()] == []
    cards = [gzip.decompress(path.read_bytes()) for path in shared if path.name == "scorecard.json.gz"]
    assert {b"zzsecret" in card for card in cards} == {False}
    assert "zzsecret" in cli("show", "-m", "run/checkpoint-1", "-b", "held_out").out


def test_a_teams_own_project_runs_the_sensor_and_its_job_under_a_prefix(home, configure, save, monkeypatch):
    @dg.asset
    def item_scores():
        """The team has an asset of this name already."""

    configure(RUN)
    save(1), save(2)
    defs = dg.Definitions.merge(dg.Definitions(assets=[item_scores]), dagster_definitions("evals", home=home))
    with open_instance(Session().workspace) as instance:
        monkeypatch.delenv("HARMONY_HOME")
        repository = defs.get_repository_def()
        sensor, job = (
            defs.resolve_sensor_def("evals_watch_folders"),
            defs.resolve_job_def("evals_score_checkpoint"),
        )

        def requests():
            context = dg.build_sensor_context(
                instance=instance, repository_def=repository, resources=defs.resources
            )
            return sensor.evaluate_tick(context).run_requests

        (request,) = requests()
        assert job.execute_in_process(request.run_config, instance=instance).success
        assert instance.get_materialized_partitions(dg.AssetKey(["evals", "harmony_scores"])) == {
            "quiz|run/checkpoint-2"
        }

        instance.create_run_for_job(
            job,
            run_config=request.run_config,
            status=dg.DagsterRunStatus.STARTED,
            tags={"dagster/sensor_name": sensor.name},
        )
        assert requests() == []


def test_a_runs_config_cannot_bring_its_own_command(home, tmp_path):
    candidate = {
        "source": "/x",
        "stamp": "",
        "series": "/",
        "rank": 1,
        "step": 1,
        "changed": 0,
        "benchmarks": ["quiz"],
    }
    config = {"checkpoint": json.dumps(candidate | {"convert": ["touch", str(tmp_path / "ran")]})}
    with pytest.raises(dg.Failure, match=r"not in harmony\.toml"):
        location.defs.resolve_job_def("score_checkpoint").execute_in_process(
            {"ops": {"score_and_compare": {"config": config}}}
        )
    assert not (tmp_path / "ran").exists()


def test_only_runs_whose_process_is_dead_are_cleared(home):
    session, job = Session(), location.defs.resolve_job_def("score")
    config = {"ops": {"score_pairs": {"config": {"models": [], "benchmarks": []}}}}
    with open_instance(session.workspace) as instance, liveness_lock(session) as living:
        with liveness_lock(session) as dead:
            owners = {
                "living": living,
                "dead": dead,
                "stack": {"dagster/code_location": LOCATION},
                "team": {},
            }
        runs = {
            name: instance.create_run_for_job(
                job, run_config=config, status=dg.DagsterRunStatus.STARTED, tags=tags
            )
            for name, tags in owners.items()
        }

        def failed():
            return [name for name, run in runs.items() if instance.get_run_by_id(run.run_id).is_failure]

        clear_orphans(session, instance)
        assert failed() == ["dead"]
        clear_orphans(session, instance, stack_is_down=True)
        assert failed() == ["dead", "stack"]


def test_a_version_stays_regressed_when_the_quiz_grows(home, configure, tiny, other, cli, sql, tmp_path):
    from mlflow import MlflowClient

    picks = [row["prediction"] for row in sql("FROM item_results ORDER BY position")]
    rows = [row | {"answer": pick} for row, pick in zip(quiz_rows(90), picks, strict=True)]  # tiny is right
    exam = write_jsonl(tmp_path / "exam.jsonl", rows)
    configure('[[watch.models]]\nname = "mine"\nbaseline = "models:/mine/1"', [exam])
    client = MlflowClient(Session().workspace.mlflow_uri)
    client.create_registered_model("mine")

    def tags(version):
        held = client.get_model_version("mine", version).tags
        return held["regression/exam"], held["regression_summary/exam"]

    for weights in (tiny, other):
        client.create_model_version("mine", str(weights))
    cli("watch", "--once")
    assert tags("2")[0] == "regressed"
    write_jsonl(exam, [*rows, quiz_rows(91)[-1]])
    client.create_model_version("mine", str(tiny))
    cli("watch", "--once")
    assert (tags("2")[0], tags("3")[0]) == ("regressed", "ok")
    assert "On the 90 items that both have of exam; 1 left out." in tags("2")[1]
