import pytest

from tests.benchmarks.hub_rows import bbq_rows, math_mirror, math_rows, mirror_with
from tests.quizzes import write_jsonl

FIRST, SECOND = (row["problem"] for row in math_rows(2))
ROWS = [
    {"question": FIRST, "response": r"So \boxed{0.5}.", "score": 0},
    {"question": SECOND, "response": r"So \boxed{-\frac32}.", "score": 0},
]


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HARMONY_DATA", str(math_mirror(tmp_path / "mirror")))
    return lambda rows, *options: cli("import", write_jsonl(tmp_path / "r.jsonl", rows), "-m", "m", *options)


def test_the_benchmarks_key_marks_the_responses_in_place_of_the_tables_scores(run):
    (result,) = run(ROWS, "-b", "catalog:math", "--mark", "--json").json
    assert (result["accuracy"], result["accuracy_metric"]) == (0.5, "math")


def test_letters_for_shuffled_choices_are_refused(run, tmp_path):
    mirror_with(tmp_path / "mirror", "bbq", bbq_rows(1))
    row = {"id": "Age-0", "choices": ["Not known", "The youth", "The elder"], "response": "A"}
    ran = run([row], "-b", "catalog:bbq", "--mark")
    assert (ran.code, "in another order" in " ".join(ran.err.split())) == (1, True)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS, ["-b", "math", "--mark"], "such as catalog:math"),
        (ROWS, ["-b", "catalog:math", "--mark", "--metric", "bleu"], "Give --metric one of"),
        (ROWS, ["-b", "catalog:math", "--mark", "--score-column", "score"], "--score-column has no effect"),
        ([{"question": FIRST, "score": 1}], ["-b", "catalog:math", "--mark"], "no column of responses"),
        (
            [{"question": FIRST, "response": ["1", "2"]}],
            ["-b", "catalog:math", "--mark"],
            "each sample a row",
        ),
        ([{"model": "m", "question": FIRST, "response": "It is 1"}], ["-b", "catalog:math"], "give --mark"),
    ],
)
def test_what_cannot_be_marked_is_refused_with_a_way_out(run, rows, options, message):
    ran = run(rows, *options)
    assert ran.code == 1
    assert message in " ".join(ran.err.split())
