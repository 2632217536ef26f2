import json
import math
import shutil
import subprocess
import sys

import pytest

from harmony_assets import compare
from harmony_assets.pipeline.session import Session
from harmony_assets.store.names import set_private
from tests.planted import BEFORE, SHIFTED, exam, plant
from tests.quizzes import quiz_rows

# 20 flips of one sign can come up in `lower` or `upper`. Of all 43, it takes 37 to be as rare.
LOWER_P = 2 / 2**20 + sum(math.comb(43, heads) for heads in range(37, 44)) / 2**43


@pytest.fixture(scope="module")
def _planted_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    session, file = Session(folder / "home"), exam(folder)
    for model, scores in (("old", BEFORE), ("new", SHIFTED), ("twin", BEFORE)):
        plant(session, model, file, scores)
    return folder


@pytest.fixture
def session(_planted_once, tmp_path):
    shutil.copytree(_planted_once / "home", tmp_path / "home")
    return Session()


@pytest.fixture
def file(_planted_once):
    return _planted_once / "exam.jsonl"


def test_a_subdomain_that_fell_is_named_though_the_average_rose(session, cli):
    comparison = compare("old", "new")
    (compared,) = comparison.benchmarks
    assert compared.overall.difference == pytest.approx(0.01)
    assert [(c.name, c.lost, c.gained, c.verdict) for c in compared.worst_first] == [
        ("lower", 20, 0, "regressed"),
        ("other", 0, 3, "no clear change"),
        ("upper", 0, 20, "improved"),
    ]
    assert [(c.kind, c.name) for c in compared.regressions] == [("group", "lower")]
    assert compared.worst_first[0].p_value == pytest.approx(LOWER_P)
    assert [flip.item_id for flip in compared.flips if flip.lost] == [f"q{n}" for n in range(120, 180, 3)]
    assert cli("compare", "old", "new", "--json").json == json.loads(json.dumps(comparison.to_dict()))
    shown = cli("compare", "old", "new").out
    assert '"lower" of exam fell 20.0 points (60.0% to 40.0%)' in shown
    assert quiz_rows(300)[120]["question"] in shown


def test_a_weak_spot_of_the_baseline_that_fell_further_is_named_unless_it_is_private(cli, tmp_path):
    session, rows = Session(), quiz_rows(300)
    for row in rows[::5]:
        row["question"] = "Which deed conveys the land? " + row["question"]
    file = exam(tmp_path, rows=rows)
    plant(session, "old", file, [at % 5 > 0 or at % 20 == 0 for at in range(300)])
    plant(session, "new", file, [at % 5 > 0 for at in range(300)])
    comparison = compare("old", "new")
    spot = comparison.benchmarks[0].parts[0]
    assert (spot.kind, spot.candidate, "deed" in spot.name.lower()) == ("weak spot", 0, True)
    assert 0 < spot.rebound < 0.05
    assert comparison.summary.startswith(
        f'Regressed against old: the weak spot "{spot.name}" of exam fell 25.0'
    )
    assert sum(spot.number in flip.weak_spots for flip in comparison.benchmarks[0].flips) == spot.lost
    set_private(session.store, str(file), True)
    for form in ([], ["--json"]):
        gate = cli("compare", "old", "new", "--fail-on-regression", *form)
        assert (gate.code, "weak spot 0" in gate.out, "deed" in gate.out.lower()) == (3, True, False)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["old", "new"], 3),
        (["old", "new", "--min-drop", "0.25"], 0),
        (["old", "twin"], 0),
        (["old", "unscored"], 4),
        (["old", "twin", "-b", "arc_easy"], 4),
        (["old", "new", "--min-drop", "5"], 1),
        (["old", "new", "--subdomains", "none"], 1),
        (["old"], 2),
    ],
)
def test_the_gate_has_a_code_for_each_outcome(session, cli, arguments, code):
    assert cli("compare", *arguments, "--fail-on-regression").code == code


def test_a_benchmark_that_one_model_lacks_never_passes_the_gate(session, cli, file):
    plant(session, "old", file, BEFORE[:50], limit=50)
    for models in (("old", "twin"), ("twin", "old")):
        ran = cli("compare", *models, "--fail-on-regression")
        assert (ran.code, "no result of twin on exam.n50" in ran.err) == (4, True)
    assert cli("compare", "old", "twin").code == 0
    assert cli("compare", "old", "twin", "-b", "exam", "--fail-on-regression").code == 0
    assert compare("old", "new").benchmarks[0].worst_first[0].p_value == pytest.approx(2 * LOWER_P)


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("passes", "fingerprint = 'edited'", "different protocols"),
        ("passes", "precision = 'bf16'", "different precisions (unknown and bf16)"),
        ("passes", """settings = '{"max_length": 9}'""", "different values of max_length"),
        ("results", "metric = 'acc_norm'", "different metrics (acc and acc_norm)"),
    ],
)
def test_results_that_were_made_differently_are_not_compared(session, cli, table, change, message):
    column = {"passes": "pass_id", "results": "result_id"}[table]
    with session.store.write() as db:
        twins = f"SELECT {column} FROM internal.current WHERE model = 'twin'"
        db.execute(f"UPDATE internal.{table} SET {change} WHERE id IN ({twins})")
    ran = cli("compare", "old", "twin")
    assert (ran.code, message in ran.err) == (4, True)


def test_results_on_other_items_are_not_compared(cli, tmp_path):
    for seed, model in enumerate(("old", "new")):
        plant(Session(), model, exam(tmp_path, rows=quiz_rows(300, seed)), BEFORE)
    ran = cli("compare", "old", "new")
    assert (ran.code, "no item of exam in common" in ran.err) == (4, True)


def test_comparing_imports_neither_torch_nor_dagster_nor_mlflow(session):
    code = (
        "import sys, harmony_assets.cli.main, harmony_assets as h; print(h.compare('old', 'new').outcome,"
        "*sorted({'torch', 'dagster', 'mlflow'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["regressed"]


def test_a_frozen_set_is_replaced_only_when_asked(session, cli, sql, file, tmp_path):
    plant(session, "old", file, BEFORE[:50], limit=50)
    assert [cli("freeze", "v1", "-m", "old").code for _ in range(2)] == [0, 0]
    listed = "SELECT benchmark, n, k FROM frozen_sets ORDER BY 1"
    assert [tuple(row.values()) for row in sql(listed)] == [("exam", 300, 3), ("exam.n50", 50, 3)]
    with session.store.write() as db:
        db.execute("UPDATE internal.memberships SET subdomain = position // 100 WHERE position < 300")
    refused = cli("freeze", "v1", "-m", "new")
    assert (refused.code, "--replace" in refused.err) == (1, True)
    assert compare("old", "new", "exam", subdomains="v1").benchmarks[0].subdomains[0].lost == 20
    assert cli("freeze", "v1", "-m", "new", "--replace").code == 0
    assert compare("old", "new", "exam", subdomains="v1").benchmarks[0].subdomains[0].lost == 0
    assert len(sql(listed)) == 2
    assert "as in my-set" in cli("freeze", "My Set", "-m", "old").err
    assert "watched runs" in cli("freeze", "run-mine-123abc", "-m", "old").err
    assert "Name one with -m" in cli("freeze", "v1").err
    assert "not a file" in cli("freeze", "v1", "--out", tmp_path).err


def test_a_set_does_not_fit_mostly_other_items(session, cli, file, tmp_path):
    rows = quiz_rows(300)[:149] + quiz_rows(300, seed=1)[149:]
    for model in ("old", "twin"):
        plant(session, model, exam(tmp_path, "edited", rows), BEFORE)
    cli("freeze", "v1", "-m", "old", "-b", "exam")
    ran = cli("compare", "old", "twin", "--subdomains", "v1", "--fail-on-regression")
    assert (ran.code, "does not fit edited: 151 of the 300 items" in ran.err) == (4, True)
    ran = cli("score", "-m", "old", "-b", "edited", "--subdomains", "v1")
    assert (ran.code, "does not fit edited" in ran.err) == (1, True)


def test_a_private_benchmarks_words_are_in_no_file_and_no_gates_log(session, cli, file, tmp_path):
    def shown():
        assert cli("freeze", "v1", "--out", tmp_path / "v1.json").code == 0
        return (tmp_path / "v1.json").read_text(), cli("compare", "old", "new", "--fail-on-regression").out

    cli("freeze", "v1", "-m", "old")
    exported, log = shown()
    assert "upper" in exported
    assert "q120" in log
    assert not any(row["question"] in exported for row in quiz_rows(300))
    set_private(session.store, str(file), True)
    exported, log = shown()
    assert not any(word in exported + log for word in ("upper", "lower"))
    assert "q120" not in log


def test_an_exported_set_serves_a_sample_in_another_workspace(
    home, cli, sql, other, quiz, tmp_path, monkeypatch
):
    placed = "SELECT item_id, subdomain_name FROM item_results"
    original = sql(placed)
    cli("freeze", "v1", "-m", "tiny", "-o", tmp_path / "v1.json")
    monkeypatch.setenv("HARMONY_HOME", str(tmp_path / "elsewhere"))
    arguments = "-m", other, "-b", quiz, "--limit", 40, "--subdomains", tmp_path / "v1.json", "--json"
    (result,) = cli("score", *arguments).json
    assert (result["benchmark"], result["subdomain_source"]) == ("quiz.n40.on-v1", "frozen:v1")
    assert result["by_group"]["k"] == 3
    assert [row in original for row in sql(placed)] == [True] * 40
    assert sql("FROM affinities") == []
    assert cli("score", "-m", other, "-b", "quiz.n40.on-v1", "--json").json == [result]
