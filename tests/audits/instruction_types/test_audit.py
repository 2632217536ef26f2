import pytest

from tests.benchmarks.hub_rows import ifeval_row, mirror_with
from tests.quizzes import write_jsonl

COMMA, QUOTES, TITLE = "punctuation:no_comma", "startend:quotation", "detectable_format:title"
ASKED = {1: [COMMA], 2: [COMMA, QUOTES, TITLE], 3: [QUOTES], 4: [COMMA]}
RESPONSES = {1: "Fine.", 2: "No commas", 3: 'Sure:\n"Quoted"', 4: ""}


@pytest.fixture(autouse=True)
def _mirror(tmp_path, monkeypatch):
    rows = [ifeval_row(key, [(kind, {}) for kind in kinds]) for key, kinds in ASKED.items()]
    monkeypatch.setenv("HARMONY_DATA", str(mirror_with(tmp_path / "mirror", "ifeval", rows)))


def test_every_instruction_has_the_same_weight(cli, sql, tmp_path):
    table = write_jsonl(
        tmp_path / "r.jsonl", [{"id": key, "response": text} for key, text in RESPONSES.items()]
    )
    (result,) = cli("import", table, "-m", "m", "-b", "catalog:ifeval", "--mark", "--json").json
    assert result["accuracy"] == 1 / 4
    rows = sql("SELECT instruction, instructions, strict, loose FROM instruction_types")
    assert {tuple(row.values()) for row in rows} == {
        ("all", 6, 2 / 6, 3 / 6),
        (COMMA, 3, 2 / 3, 2 / 3),
        (QUOTES, 2, 0, 1 / 2),
        (TITLE, 1, 0, 0),
    }


@pytest.mark.slow
def test_scores_without_responses_give_no_table(cli, sql, tmp_path):
    table = write_jsonl(tmp_path / "r.jsonl", [{"id": key, "score": key % 2} for key in ASKED])
    assert cli("import", table, "-m", "m", "-b", "catalog:ifeval").code == 0
    assert not sql("FROM instruction_types")


def test_a_scored_pair_gets_the_table_unasked(cli, sql, tiny):
    (result,) = cli("score", "-m", tiny, "-b", "ifeval", "--max-new-tokens", 4, "--json").json
    assert result["accuracy_metric"] == "prompt_level_strict_acc"
    assert sql("SELECT instructions FROM instruction_types WHERE instruction = 'all'") == [
        {"instructions": 6}
    ]
