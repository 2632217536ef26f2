import csv
import json
import re

import pytest
from openpyxl import load_workbook

from harmony_assets import score
from harmony_assets.benchmarks.items import Item
from harmony_assets.drafting.drafts import read_draft
from harmony_assets.store.passes import ScoredItem
from tests.placing.exams import exam_rows
from tests.quizzes import write_jsonl
from tests.scripted import scripted

CHOICES, OPEN = (
    [Item("0", "Why?", ("a", "b"), 0, group="law")],
    [Item("0", "Why?", (), None, accepted=("a",))],
)
WHOLE = ("Which?", ("One", "Two"), 1)


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        ("Question: Which?\nA. One\nB. Two\nAnswer: B", WHOLE),
        ("Sure!\n\n**Question:** Which?\n\n(A) One\n(B) Two\n\n**Answer**: B) Two\nHope that helps.", WHOLE),
        (
            "<think>Question: No?\nAnswer: A</think>Question: Which?\nA. One\nB. Two\nCorrect answer: Two",
            WHOLE,
        ),
        ("Question: Lost\nQuestion: Which?\nA. One\nB. Two\nAnswer: B\n\nQuestion: Next", WHOLE),
        ("Question: Which?\nA. One\nB. Two\nAnswer: C", None),
        ("Question: Which?\nA. One\nB. Two\nAnswer: B. One", None),
        ("Question: Which?\nA. One\nB. Two\nAnswer: A or B", None),
        ("Question: Which?\nA. One\nB. One\nAnswer: A", None),
        ("Question: Which?\nA. One\nC. Two\nAnswer: A", None),
        ("Question: Which?\nAnswer: A", None),
        ("I cannot help with that.", None),
    ],
)
def test_a_draft_is_read_only_if_its_answer_is_beyond_doubt(reply, read):
    item = read_draft(ScoredItem({}, response=reply), CHOICES)
    assert (item and (item.question, item.choices, item.answer)) == read


def test_an_answer_that_was_cut_off_is_no_answer():
    assert read_draft(ScoredItem({}, response="Question: 6 × 7?\nAnswer: 4", cut_off=True), OPEN) is None
    assert read_draft(
        ScoredItem({}, response="Question: 6 × 7?\nAnswer: 42\nQ", cut_off=True), OPEN
    ).accepted == ("42",)


@pytest.fixture
def drafted(tmp_path, monkeypatch, cli):
    """The pupil says "so" to all but law. The writer's drafts take turns: hard, easy, a copy, and none."""
    rows = [
        {"question": row["question"], "answer": "so", "subject": row["subject"]} for row in exam_rows(100)
    ]
    law = [row["question"] for row in rows if row["subject"] == "law"]

    def answer(prompt):
        asked = prompt.options[0].context
        return "dunno" if "=hard" in asked or any(question in asked for question in law) else "so"

    def write(prompt):
        number = int(prompt.item_id)
        questions = f"=hard {number}; -deed?", f"Easy {number} deed?", law[0]
        return f"Question: {questions[number % 4]}\nAnswer: so" if number % 4 < 3 else "No."

    (pupil, _), (writer, asked) = (
        scripted(monkeypatch, "pupil", answer),
        scripted(monkeypatch, "writer", write),
    )
    score(pupil, write_jsonl(tmp_path / "exam.jsonl", rows))

    def run(name):
        return cli("draft", "-m", pupil, "-b", "exam", "--writer", writer, "-n", 12, "--out", tmp_path / name)

    return run, asked, law


def _reviewed(path, verdicts):
    if path.suffix == ".xlsx":
        book = load_workbook(path)
        for line, verdict in enumerate(verdicts, 2):
            book.active.cell(line, 1, verdict)
        book.save(path)
        return path
    head, *rows = csv.reader(path.read_text("utf-8-sig").splitlines())
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(
            [head, *([said, *row[1:]] for said, row in zip(verdicts, rows, strict=True))]
        )
    return path


@pytest.mark.parametrize("name", ["review.xlsx", "review.csv"])
def test_only_missed_drafts_are_reviewed_and_only_accepted_ones_join(drafted, cli, sql, tmp_path, name):
    run, asked, law = drafted
    said = run(name).out
    assert re.findall(r": (\d+)$", said, re.MULTILINE) == ["3"] * 4
    assert all(sum(question in prompt.options[0].context for question in law) == 3 for prompt in asked)
    assert sql("SELECT benchmark, n FROM scores") == [{"benchmark": "exam", "n": 100}]
    into, sheet = tmp_path / "grown.jsonl", tmp_path / name
    assert ("Without a verdict: 3." in cli("accept", sheet, "--into", into).out, into.exists()) == (
        True,
        False,
    )
    _reviewed(sheet, ["Accept", "reject", ""])
    assert "Added 1 item" in cli("accept", sheet, "--into", into, "-b", "exam").out
    assert "Already there: 1." in cli("accept", sheet, "--into", into).out
    *old, new = map(json.loads, into.read_text().splitlines())
    assert (len(old), new["question"], new["group"]) == (100, "=hard 0; -deed?", "law")
    assert new["source"] == "model-written by scripted:writer"
    assert score("scripted:pupil", into)[0].accuracy == pytest.approx(80 / 101)


def test_a_sheet_holds_no_formula_and_is_never_overwritten(drafted, tmp_path):
    run, asked, _ = drafted
    run("review.xlsx")
    assert {cell.data_type for row in load_workbook(tmp_path / "review.xlsx").active for cell in row} <= {
        "s",
        "n",
    }
    assert "may hold someone's work" in run("review.xlsx").err
    run("again.csv")
    assert (len(asked), "'=hard 0;' -deed?" in (tmp_path / "again.csv").read_text()) == (12, True)


SHEET = "verdict,question,A,B,C,answer\naccept,Which?,One,,Three,{}\n"


@pytest.mark.parametrize(
    ("sheet", "existing", "message"),
    [
        (SHEET.format("B"), None, "line 2: the answer"),
        (SHEET.format("C").replace("accept", "maybe"), None, "line 2: the verdict"),
        (SHEET.format("C"), [{"prompt": "Why?", "options": ["a", "b"], "label": "B"}], "do not fit"),
        (SHEET.format("C"), [{"question": "Why?", "answer": "So"}], "do not fit"),
        ("question,answer\nWhy?,So\n", None, "verdict"),
    ],
)
def test_a_sheet_that_cannot_join_changes_nothing(cli, tmp_path, sheet, existing, message):
    (path := tmp_path / "review.csv").write_text(sheet)
    into = write_jsonl(tmp_path / "quiz.jsonl", existing) if existing else tmp_path / "quiz.jsonl"
    before = existing and into.read_bytes()
    ran = cli("accept", path, "--into", into)
    assert (ran.code, message in ran.err) == (1, True), ran.err
    assert (into.read_bytes() if into.exists() else None) == before


def test_a_choice_that_the_reviewer_deleted_does_not_shift_the_answer(cli, tmp_path):
    (path := tmp_path / "review.csv").write_text(SHEET.format("c"))
    cli("accept", path, "--into", tmp_path / "quiz.jsonl")
    row = json.loads((tmp_path / "quiz.jsonl").read_text())
    assert (row["choices"], row["answer"], row["source"]) == (["One", "Three"], 1, "model-written")


def test_a_real_model_tries_the_drafts_as_it_would_score_them(home, cli, tiny, tmp_path, monkeypatch):
    def write(prompt):
        at = int(prompt.item_id)
        return f"Question: New {at}?\nA. ab{at}\nB. cd{at}\nAnswer: {'AB'[at % 2]}"

    writer, _ = scripted(monkeypatch, "writer", write)
    (home / "harmony.toml").write_text(f'[drafts]\nmodel = "{writer}"\n')
    ran = cli(
        "draft", "-m", "tiny", "-b", "quiz", "--subdomain", 0, "-n", 10, "--out", tmp_path / "review.csv"
    )
    assert ran.code == 0, ran.err
    rows = [
        {"question": f"New {at}?", "choices": [f"ab{at}", f"cd{at}"], "answer": at % 2} for at in range(10)
    ]
    wrong = score(tiny, rows)[0].to_pandas().query("score == 0")
    sheet = list(csv.DictReader((tmp_path / "review.csv").read_text("utf-8-sig").splitlines()))
    assert [row["question"] for row in sheet] == wrong.question.tolist()
    assert all(row["model_answer"] == row["B" if row["answer"] == "A" else "A"] for row in sheet)
