"""Protocols and users' own entries, from the command down to DuckDB and MLflow."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from mlflow import MlflowClient

from harmony_assets import HarmonyError, results, score
from tests.quizzes import quiz_rows, write_jsonl


def test_protocols_stand_side_by_side_and_a_changed_shot_seed_is_scored_anew(home, tiny, cli, sql, loads):
    common = ["score", "-m", tiny, "-b", "quiz.n12", "--json"]
    (first,), (second,) = (cli(*common, "--shots", 2, "--shot-seed", seed).json for seed in (0, 1))
    assert cli("score", "-m", tiny, "-b", "quiz.2shot.draw1.n12", "--json").json == [second]
    assert loads == ["tiny", "tiny"]
    assert (first["benchmark"], first["protocol"], second["protocol"]) == (
        "quiz.2shot.n12",
        "cloze.2shot",
        "cloze.2shot",
    )
    rows = sql(
        "SELECT fingerprint, log_likelihoods[1] AS first "
        "FROM item_results JOIN scores USING (model, benchmark) WHERE item_id = "
        "(SELECT max(item_id) FROM item_results WHERE benchmark = 'quiz.2shot.n12')"
    )
    assert len({row["fingerprint"] for row in rows}) == len({row["first"] for row in rows}) == 3
    client = MlflowClient(f"sqlite:///{home}/mlflow/mlflow.db")
    (run,) = client.search_runs([client.get_experiment_by_name("harmony").experiment_id])
    assert run.data.tags["fingerprint/quiz.2shot.draw1.n12"] == second["fingerprint"]


def test_pmi_becomes_the_accuracy_and_leaves_the_subdomains_alone(home, tiny, quiz):
    (plain,), (pmi,) = results(), score(tiny, quiz, normalise="pmi")
    assert (pmi.benchmark, pmi.accuracy_metric, pmi.accuracy) == (
        "quiz.pmi",
        "acc_pmi",
        pmi.metrics["acc_pmi"],
    )
    assert pmi.metrics["acc"] == plain.accuracy
    assert [(part.name, part.size) for part in pmi.subdomains] == [
        (part.name, part.size) for part in plain.subdomains
    ]


def test_open_ended_items_are_generated_marked_and_shown(home, tiny, tmp_path, cli, sql):
    rows = [{"id": row["id"], "question": row["question"], "answer": "unknown"} for row in quiz_rows(36)]
    file, options = (
        write_jsonl(tmp_path / "open.jsonl", rows),
        {"max_new_tokens": 4, "answer_pattern": "[a-z]{2,}"},
    )
    (wrong,) = score(tiny, file, **options)
    written = {row["item_id"]: row for row in sql(f"FROM item_results WHERE benchmark = '{wrong.benchmark}'")}
    unparsed = [name for name, row in written.items() if row["parsed"] is None]
    assert 0 < wrong.unparsed == len(unparsed) < 36
    assert (wrong.accuracy, wrong.chance, "unparsed" in wrong.flags) == (0, None, True)
    assert "(cut off)" in cli("show", "-b", wrong.benchmark, "--item", unparsed[0]).out

    # With what it wrote as the key it is right wherever it was understood, on the same subdomains.
    write_jsonl(file, [row | {"answer": written[row["id"]]["parsed"] or "unknown"} for row in rows])
    (right,) = score(tiny, file, **options)
    assert right.accuracy == pytest.approx(1 - len(unparsed) / 36)
    assert [part.size for part in right.subdomains] == [part.size for part in wrong.subdomains]
    assert right.harmony is not None


@pytest.mark.slow
def test_an_entry_in_harmony_toml_names_a_hub_data_set_and_follows_its_edits(
    home, tiny, tmp_path, monkeypatch, cli
):
    folder = tmp_path / "mirror" / "us" / "exam" / "default"
    folder.mkdir(parents=True)
    for split, seed in (("validation", 0), ("train", 1)):
        pq.write_table(pa.Table.from_pylist(quiz_rows(12, seed)), folder / f"{split}.parquet")
    monkeypatch.setenv("HARMONY_DATA", str(tmp_path / "mirror"))
    entry = '[benchmarks.exam]\nhub = "us/exam"\nsplit = "validation"\nshots = 1\nexamples_split = "train"\n'
    (home / "harmony.toml").write_text(entry + 'style = "lettered"\nsubjects = "upper"')
    (before,) = score(tiny, "exam")
    (home / "harmony.toml").write_text(entry)
    (after,) = score(tiny, "exam", shots=1)
    assert [(r.benchmark, r.protocol, r.n) for r in (before, after)] == [
        ("exam", "lettered.1shot", 4),
        ("exam", "cloze.1shot", 12),
    ]
    assert any(row["question"] in cli("preview", "exam", "--prompts", 1).out for row in quiz_rows(12, 1))
    assert "us/exam" in cli("benchmarks").out


def test_a_misspelt_keyword_gets_a_suggestion(tiny, quiz):
    with pytest.raises(HarmonyError, match="Did you mean shots"):
        score(tiny, quiz, shot=5)
