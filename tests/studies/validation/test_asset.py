import shutil

import dagster as dg

from harmony_assets.analysis.base import is_due, stored_findings
from harmony_assets.defs.location import defs
from harmony_assets.ids import content_id
from harmony_assets.pipeline.session import Session
from harmony_assets.studies.validation import VALIDATION, compute
from tests.planted import exam, plant
from tests.quizzes import quiz_rows
from tests.tiny_encoder import tiny_encoder

SCORES = [1, 0, 1, 1, 0] * 18


def configure(home, encoder, *pairs):
    named = ", ".join(f"{{ model = '{model}', benchmark = '{benchmark}' }}" for model, benchmark in pairs)
    (home / "harmony.toml").write_text(
        f"[validation]\nmixtures = 5\n[graph]\nembedding_model = '{encoder}'\n"
        f"[study]\nvalidations = [{named}]\n"
    )


def materialize():
    """Materialize the asset alone, as the UI does. Returns what was tested, and the notes on it."""
    defs.resolve_job_def("studies").execute_in_process(asset_selection=[dg.AssetKey("validation")])
    session = Session()
    assert not is_due(VALIDATION, Session()), "the sensor would ask for it again"
    findings = stored_findings(VALIDATION, session)
    tested = [(row["model"], row["similarity"]) for row in findings.tables["validation"]]
    return tested, [sentence for sentence in findings.sentences if sentence.startswith("Validating")]


def test_the_asset_validates_the_named_pair_and_no_other(home, tiny, quiz, tmp_path, loads, monkeypatch):
    encoder = tiny_encoder(tmp_path / "bert")
    configure(home, encoder)
    plant(Session(), "unnamed", quiz, SCORES)
    shutil.rmtree(Session().store.arrays.folder)
    assert (materialize(), loads) == (([], []), [])

    configure(home, encoder, (tiny, quiz))
    names = "predictive", "direct", "ngrams", "embeddings", "bertscore"
    validated = [("tiny", name) for name in names], []
    assert (materialize(), loads) == (validated, ["tiny"])

    plant(Session(), "later", quiz, SCORES)
    monkeypatch.delattr(compute, "plan_pair")  # it would look for the weights
    assert materialize() == validated


def test_a_named_pair_waits_for_its_result_and_what_cannot_be_had_is_a_note(tmp_path):
    session = Session()
    home = session.workspace.home
    file = exam(home, rows=quiz_rows(90))
    configure(home, tmp_path / "absent", ("b", file.name), ("a", "nowhere.csv"))
    plant(Session(), "a", file, SCORES)
    tested, (unscored, unknown) = materialize()
    assert tested == []
    assert unscored.startswith("Validating b on exam.jsonl: It has no result")
    assert unknown.startswith("Validating a on nowhere.csv:")

    plant(Session(), "b", file, SCORES)
    tested, notes = materialize()
    assert tested == [("b", "ngrams")]
    assert sum("b on exam.jsonl: Left out" in note for note in notes) == 2


def test_findings_stored_by_earlier_releases_stay_current_where_no_pair_is_named():
    settings = {"mixtures": 30, "max_items": 1000, "bertscore_model": None}
    assert content_id(VALIDATION.cache_key(Session())) == content_id((settings, []))
