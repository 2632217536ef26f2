import json
import re
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

from harmony_assets import HarmonyError, compare, import_results, leaderboard, results
from tests.docs.stage import _in_hub_cache, environment
from tests.placing.exams import exam_rows, scores
from tests.tiny_models import tiny_checkpoint

ROOT = Path(__file__).parents[1]
HOSTILE = "<script>$law$</script>"


@pytest.fixture
def imported(tmp_path):
    """In a workspace that is not the default one."""

    def run(**by_model):
        rows = pd.DataFrame(exam_rows())[["id", "question", "subject"]].replace({"law": HOSTILE})
        table = pd.concat(
            rows.assign(model=model, right=list(map(int, own))) for model, own in by_model.items()
        )
        table.to_csv(file := tmp_path / "exam.csv", index=False)
        return import_results(file, "exam", score_column="right", home=tmp_path / "other")

    return run


def test_results_and_comparisons_are_short_and_give_their_tables(imported, tmp_path, cli, monkeypatch):
    by_model = {result.model: result for result in imported(old=scores(), new=scores(("law", "stars")))}
    old, changes = by_model["old"], compare("old", "new", home=tmp_path / "other")
    assert repr(old).startswith("<Result of old on exam: 76.0% of 400 items, Harmony 0.")
    for record in (old, changes):
        page = record._repr_html_()
        assert (len(repr(record)) < 200, page.count("<img"), page.count("<tr>") <= 9) == (True, 1, True)
        assert ("<script>" in page, "&lt;script&gt;" in page) == (False, True)

    items = old.to_pandas()
    assert (items.score.tolist(), items.weak_spots.map(len).sum()) == (scores(), 80)
    assert old.to_pandas("weak_spots")[["name", "size"]].values.tolist() == [[HOSTILE, 80]]
    assert old.to_pandas("subdomains").score.tolist() == pytest.approx([0.2, 0.9, 0.9, 0.9, 0.9])
    assert "name" in by_model["new"].to_pandas("leads")
    both = changes.to_pandas()
    assert (len(both), both.query("flip == 'lost'").item_group.value_counts().to_dict()) == (
        400,
        {"stars": 56},
    )
    assert changes.to_pandas("groups").set_index("name").difference["stars"] == pytest.approx(-0.7)
    assert "home" not in json.dumps([old.to_dict(), changes.to_dict()])
    with pytest.raises(HarmonyError, match="Choose one of items"):
        old.to_pandas("spots")

    board = leaderboard(rule="mean", home=tmp_path / "other")
    monkeypatch.setenv("HARMONY_HOME", str(tmp_path / "other"))
    printed = cli("leaderboard", "--rule", "mean", "--json").json
    assert (board.model.tolist(), board.attrs["conclusion"]) == (["old", "new"], printed["conclusion"])
    assert board.score.tolist() == [row["score"] for row in printed["leaderboard"]]


def test_the_items_of_a_replaced_result_are_not_passed_off_as_its_own(imported, tmp_path, cli, monkeypatch):
    imported(old=scores(), new=scores())
    monkeypatch.setenv("HARMONY_HOME", str(tmp_path / "other"))
    held = results("new")[0], compare("old", "new")
    cli("forget", "-m", "new", "--yes")
    imported(new=scores(()))
    for record in held:
        with pytest.raises(HarmonyError, match="newer result"):
            record.to_pandas()


def test_a_wrong_option_of_an_import_is_named(tmp_path):
    with pytest.raises(HarmonyError, match="Did you mean score_column"):
        import_results(tmp_path / "any.csv", scor_column="x")


def test_the_example_notebook_runs_in_a_real_kernel(tmp_path, monkeypatch):
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", 4)
    (name,) = re.findall(r'from_pretrained\("(.+?)"\)', nbformat.writes(notebook).replace('\\"', '"'))[:1]
    tiny_checkpoint(_in_hub_cache(tmp_path, name), "gpt2")
    for variable, value in environment(tmp_path).items():
        if variable != "HOME":
            monkeypatch.setenv(variable, str(value))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    (tmp_path / "basics.csv").write_bytes((ROOT / "examples" / "basics.csv").read_bytes())
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    pages = [
        out.get("data", {}).get("text/html", "") for cell in notebook.cells for out in cell.get("outputs", ())
    ]
    assert "RuntimeWarning" not in nbformat.writes(notebook)
    assert sum("data:image/png" in page for page in pages) == 2
    assert sum('class="dataframe"' in page for page in pages) >= 3
    assert [result.model for result in results(home=tmp_path / ".harmony")] == [
        "before",
        "tuned/step-0",
        "tuned/step-10",
        "tuned/step-20",
    ]
