import os
import shutil
from dataclasses import replace

import dagster as dg
import pytest

from harmony_assets import harmony, results
from harmony_assets.defs.definitions import dagster_definitions
from harmony_assets.errors import HarmonyError
from harmony_assets.importers.importing import ImportRequest, import_logs
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.reading import logs_and_faults, read_logs
from harmony_assets.pipeline.plan import plan_pair
from harmony_assets.pipeline.session import Session
from harmony_assets.pipeline.subdomains import find_subdomains
from harmony_assets.settings.workspace import Workspace
from harmony_assets.tracking.client import connect
from harmony_assets.weak_spots.stage import assess_pair
from tests.quizzes import quiz_rows, write_jsonl
from tests.shared_data import DATA, HUB, needs_data

ROWS = quiz_rows(90)


def right(position):
    return int(position % 3 != 0 or position < 20)


def table(path, model="closed", positions=range(90), score=right, fields=("group", "question")):
    rows = [
        {"model": model, "item": ROWS[at]["id"], "score": score(at)}
        | {name: ROWS[at][name] for name in fields}
        for at in positions
    ]
    return write_jsonl(path, rows)


def bring(path, change=lambda log: log, **request):
    """An import without Dagster or MLflow."""
    session = Session()
    imported = import_logs(
        session, list(map(change, read_logs(path, LogOptions()))), ImportRequest(**request)
    )
    for pair in (*imported.pairs, *imported.affected):
        plan = plan_pair(session, pair)
        find_subdomains(session, plan)
        assess_pair(session, plan)
    session.lease.release()
    session.store.publish()
    return imported


def test_a_partial_import_takes_a_stand_ins_subdomains_and_a_second_import_changes_nothing(
    home, tiny, quiz, cli, sql, loads, tmp_path
):
    own = [row["subdomain"] for row in sql("FROM item_results ORDER BY position")]
    file = table(tmp_path / "t.jsonl", positions=range(89, 9, -1))
    command = "import", file, "-b", quiz, "--subdomains-from", tiny, "--json"
    (result,) = cli(*command).json
    assert (result["benchmark"], result["subdomain_source"], result["n"]) == (
        "quiz.by-tiny",
        "model:tiny",
        80,
    )
    assert result["harmony"] == pytest.approx(harmony([right(at) for at in range(10, 90)], own[10:]).value)
    assert result["chance"] == pytest.approx(1 / 3)
    assert result["flags"]["partial"] == "Partial: the log has 80 of the 90 items."
    assert loads == []
    assert result.keys() == cli("score", "-m", tiny, "-b", quiz, "--json").json[0].keys()
    files = [
        home / "store" / "live.duckdb",
        home / "mlflow" / "mlflow.db",
        home / "dagster_home/history/runs.db",
    ]
    before = [path.read_bytes() for path in files]
    assert cli(*command).json == [result]
    assert [path.read_bytes() for path in files] == before


@pytest.mark.slow
def test_an_import_and_a_run_of_harmonys_own_never_hide_each_other(home, tiny, other, quiz, cli, tmp_path):
    file = table(tmp_path / "t.jsonl")
    assert "Harmony has scored tiny on quiz itself" in cli("import", file, "-b", quiz, "-m", tiny).err
    bring(file, benchmark=str(quiz), models=[str(other)])
    refused = cli("score", "-m", other, "-b", quiz)
    assert refused.code == 1
    assert "harmony forget -m other -b quiz" in refused.err


def test_only_a_later_run_under_the_same_protocol_replaces_an_import(tmp_path):
    def run(score, **facts):
        notes = bring(
            table(tmp_path / "t.jsonl", score=lambda _: score), lambda log: replace(log, **facts)
        ).notes
        return results()[0].accuracy, " ".join(notes)

    assert run(0, finished="2025-02-01") == (0, "")
    accuracy, said = run(1, finished="2025-01-01")
    assert (accuracy, "keeps its later run" in said) == (0, True)
    accuracy, said = run(1, finished="2025-03-01")
    assert (accuracy, "replace the 90" in said) == (1, True)
    with pytest.raises(HarmonyError, match="another protocol"):
        run(0, finished="2025-04-01", fingerprint="other")


def test_a_new_benchmark_grows_with_its_logs_and_outlives_them(cli, sql, tmp_path):
    bring(table(tmp_path / "a.jsonl", "a", range(80)), benchmark="exam")
    assert "partial" not in results()[0].flags
    bring(table(tmp_path / "b.jsonl", "b", range(5, 90), lambda at: right(at) * (at != 7)), benchmark="exam")
    for file in tmp_path.glob("*.jsonl"):
        file.unlink()
    assert [result.flags["partial"] for result in results()] == [
        "Partial: the log has 80 of the 90 items.",
        "Partial: the log has 85 of the 90 items.",
    ]
    (compared,) = cli("compare", "a", "b", "--json").json["benchmarks"]
    assert (compared["overall"]["size"], compared["left_out"]) == (75, 15)
    assert [flip["item_id"] for flip in compared["flips"]] == ["q7"]
    assert "On the 75 items that both have" in cli("compare", "a", "b").out
    assert ROWS[7]["question"] in cli("show", "-m", "b", "-b", "exam", "--item", "q7").out
    assert cli("forget", "-b", "exam", "--yes").code == 0
    assert sql("SELECT count(*) AS n FROM internal.items") == [{"n": 0}]


def test_a_log_that_was_cut_short_is_partial(tmp_path):
    bring(table(tmp_path / "t.jsonl"), lambda log: replace(log, expected=200, reported=0.5))
    assert results()[0].flags["partial"] == (
        "Partial: the log has only 90 of its run's 200 items. On all of them, the harness reported 50.0%."
    )


def test_a_judges_reasons_are_stored_and_shown_and_stay_out_of_mlflow_and_dagster(home, cli, sql, tmp_path):
    rows = [{"id": at, "score": at + 1, "judgment": f"Quibble {at}."} for at in range(5)]
    file = write_jsonl(tmp_path / "marks.jsonl", rows)
    (result,) = cli("import", file, "-m", "m", "--scale", "1-5", "--private", "--json").json
    assert result["accuracy"] == 0.5
    assert sql("SELECT score, rationale FROM item_results WHERE item_id = '1'") == [
        {"score": 0.25, "rationale": "Quibble 1."}
    ]
    for which in (["--item", "1"], ["--items"]):
        assert "Quibble 1." in cli("show", "-m", "m", "-b", "marks", *which).out
    files = [
        path for name in ("mlflow", "dagster_home") for path in (home / name).rglob("*") if path.is_file()
    ]
    assert files
    assert not [path for path in files if b"Quibble" in path.read_bytes()]
    write_jsonl(file, [row | {"judgment": "Mended."} for row in rows])
    import_logs(session := Session(), read_logs(file, LogOptions(scale="1-5")), ImportRequest(models=["m"]))
    with session.store.read() as db:
        assert db.sql("FROM internal.item_outputs WHERE rationale = 'Mended.'").fetchall()
    session.lease.release()


def test_a_refused_import_stores_nothing(cli, sql, quiz, tmp_path):
    rows = [{"model": "a", "item": row["id"], "score": 1, "group": row["group"]} for row in ROWS]
    rows += [row | {"model": "b", "item": ROWS[at - 1]["id"]} for at, row in enumerate(rows)]
    refused = cli("import", write_jsonl(tmp_path / "t.jsonl", rows), "-b", quiz)
    assert "90 of the 90 rows of b disagree" in refused.err
    assert sql("SELECT name FROM internal.models UNION SELECT name FROM internal.benchmarks") == []


def test_a_join_that_nothing_can_check_is_flagged_and_a_familiar_name_joins_nothing(quiz, tmp_path):
    bring(table(tmp_path / "t.jsonl", fields=()), benchmark=str(quiz), limit=30)
    (result,) = results()
    assert (result.benchmark, result.n, list(result.flags)[-1]) == ("quiz.n30", 30, "unchecked_join")
    imported = bring(table(tmp_path / "mmlu.jsonl"))
    assert imported.pairs[0].benchmark == "mmlu-imported"
    assert "pass -b mmlu" in imported.notes[0]


def test_a_stand_in_reads_the_items_of_the_logs_once_for_all_models(tiny, cli, loads, tmp_path):
    table(tmp_path / "logs" / "a.jsonl", "a")
    table(tmp_path / "logs" / "b.jsonl", "b", range(80))
    imported = cli("import", tmp_path / "logs", "-b", "exam", "--subdomains-from", tiny, "--json").json
    assert loads == ["tiny"]
    assert [(result["n"], result["subdomain_source"]) for result in imported] == [
        (90, "model:tiny"),
        (80, "model:tiny"),
    ]
    assert imported[0]["k"] >= 3
    assert "came from imported logs" in cli("score", "-m", tiny, "-b", "exam").err


@pytest.mark.slow
def test_results_attach_to_a_registered_version_without_its_files(home, other, quiz, cli, tmp_path):
    client, folder = connect(Workspace.find()), tmp_path / "weights"
    client.create_registered_model("net")
    client.create_model_version("net", str(folder))
    (result,) = cli("import", table(tmp_path / "t.jsonl"), "-b", "exam", "-m", "models:/net/1", "--json").json
    assert result["model"] == "net/v1"
    assert client.get_model_version("net", "1").tags["accuracy/exam"] == f"{67 / 90:.4f}"
    shutil.copytree(other, folder)
    (scored,) = cli("score", "-m", "models:/net/1", "-b", quiz, "--limit", "5", "--json").json
    assert (scored["model"], scored["n"]) == ("net/v1", 5)


@pytest.mark.slow
def test_a_watched_folder_gives_each_log_once_and_a_bad_one_blocks_nothing(home, cli, tmp_path):
    def requests():
        sensor = dagster_definitions("").resolve_sensor_def("watch_logs")
        with dg.instance_for_test() as instance:
            context = dg.build_sensor_context(instance=instance, resources={"harmony": Session()})
            return len(sensor.evaluate_tick(context).run_requests)

    logs = tmp_path / "logs"
    (home / "harmony.toml").write_text(f'[[watch.logs]]\npath = "{logs}"\nbenchmark = "exam"\n')
    first, bad = table(logs / "a.jsonl", "a"), table(logs / "bad.jsonl", "bad", score=lambda _: "maybe")
    assert cli("status", "--json").json["logs"][0]["state"] == "waiting"
    for file in (first, bad):
        os.utime(file, (0, 0))
    assert requests() == 1
    ran = cli("watch", "--once")
    assert (ran.code, "bad.jsonl" in ran.err) == (1, True)
    assert [result.model for result in results(benchmarks="exam")] == ["a"]
    assert requests() == 0
    os.utime(table(logs / "b.jsonl", "b"), (0, 0))
    assert [result["model"] for result in cli("watch", "--once", "--json").json] == ["b"]
    (folder,) = cli("status", "--json").json["logs"]
    assert (folder["state"], len(folder["reasons"])) == ("failed", 1)


def test_a_broken_results_file_hides_no_other_log_in_a_watched_folder(tmp_path):
    stamp, sample = "2025-01-01T00-00-00.000000", {"doc_id": 0, "doc": {}, "resps": [["a"]], "acc": 1}
    write_jsonl(tmp_path / "run" / f"samples_quiz_{stamp}.jsonl", [sample])
    (tmp_path / "run" / f"results_{stamp}.json").write_text('{"results": {"quiz": {"acc')
    table(tmp_path / "good.jsonl", "good")
    logs, faults = logs_and_faults(tmp_path, LogOptions())
    assert [log.model for log in logs] == ["good"]
    assert f"results_{stamp}.json" in str(faults[0])


@pytest.mark.slow
@needs_data
def test_llama_3_70b_on_mmlu_has_the_values_of_the_method(monkeypatch):
    monkeypatch.setenv("HARMONY_DATA", str(HUB))
    bring(
        DATA / "harness-logs/per-item/mmlu_helm_10_models.parquet",
        benchmark="mmlu",
        models=["meta_llama-3-70b"],
    )
    (result,) = results()
    assert [round(value, 4) for value in (result.harmony, result.accuracy, result.balance)] == [
        0.8860,
        0.7866,
        0.9291,
    ]
    assert (round(result.spread, 3), round(result.stderr, 5), result.k) == (0.138, 0.00346, 57)
    assert round(result.group_stderr, 5) == 0.02801
