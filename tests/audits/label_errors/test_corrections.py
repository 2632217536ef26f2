import csv
import json

import numpy as np
import openpyxl
import pytest

from harmony_assets.audits.label_errors.corrections import (
    VERDICTS,
    Correction,
    is_blank_sheet,
    named_choices,
    read_corrections,
)
from harmony_assets.audits.label_errors.review import sheet_row
from harmony_assets.audits.label_errors.stats import rankable, ranks, rescored
from harmony_assets.benchmarks.items import Item
from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.review_sheets import as_csv, as_workbook

ITEMS = [
    Item("007", "=1+1", ("1", "2", "3"), 0),
    Item("-7", "Café;\n@home?", ("red", "green", "blue"), 1),
    Item("7", "Which?\x07", ("up", "down", "left"), 2),
]
MIXED = {0: Correction("rekeyed", (1,)), 1: Correction("ok"), 2: Correction("dropped")}


def sheet(*edits):
    return [sheet_row(item, 1, "why") | edit for item, edit in zip(ITEMS, edits, strict=False)]


def saved(folder, rows, encoding="utf-8", delimiter=","):
    with (path := folder / "sheet.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return path


FILLED = sheet({"verdict": "Wrong ", "right_answer": "b"}, {"verdict": "OK"}, {"verdict": "drop"})


@pytest.mark.parametrize("without", ["code", "id", "reason"])
def test_a_sheet_reads_back_in_both_formats_without_any_one_column(tmp_path, without):
    columns = [name for name in FILLED[0] if name != without]
    for content in (as_csv(columns, FILLED), as_workbook(columns, FILLED, VERDICTS, {})):
        (path := tmp_path / "sheet").write_bytes(content)
        assert read_corrections(path, ITEMS).corrections == MIXED
        assert not is_blank_sheet(path)


def test_no_cell_of_a_sheet_is_a_formula(tmp_path):
    (path := tmp_path / "sheet.xlsx").write_bytes(as_workbook(list(FILLED[0]), FILLED, VERDICTS, {}))
    cell = openpyxl.load_workbook(path).active["D2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert b",'=1+1," in as_csv(list(FILLED[0]), FILLED)


def test_an_id_that_a_spreadsheet_turned_into_another_items_still_finds_its_own(tmp_path):
    path = saved(tmp_path, [FILLED[0] | {"id": "7"}, *FILLED[1:]][::-1], "cp1252", ";")
    assert read_corrections(path, ITEMS).corrections == MIXED


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"verdict": "yes"}, 'line 2: the verdict "yes"'),
        ({"verdict": "ok", "right_answer": "B"}, "is not the key"),
        ({"verdict": "wrong", "right_answer": "A"}, "is the key"),
        ({"verdict": "ok", "id": "7", "question": "Which?"}, "different items"),
        ({"verdict": "ok", "code": "k0"}, "No reviewed row"),
        ({"verdict": "unsure", "right_answer": "B"}, "no verdict yet"),
    ],
)
def test_a_sheet_that_cannot_be_trusted_is_refused(tmp_path, edit, message):
    with pytest.raises(HarmonyError, match=message):
        read_corrections(saved(tmp_path, sheet(edit)), ITEMS)


def test_a_suggestion_is_never_taken_for_the_reviewers_answer(tmp_path):
    reading = read_corrections(saved(tmp_path, sheet({"verdict": "wrong"})), ITEMS)
    assert reading.corrections == {0: Correction("unreadable")}
    assert len(reading.unreadable) == 1


@pytest.mark.parametrize(
    ("written", "indexed", "meant"),
    [
        ("(c)", False, (2,)),
        ("A, c", False, (0, 2)),
        ("C. Green", False, (2,)),
        ("B. Green", False, ()),
        ("green", False, (2,)),
        ("2", False, ()),
        ("2", True, (2,)),
        ("(0, 2)", True, (0, 2)),
        ("0 or 1", True, (0, 1)),
        ("1", True, ()),  # the first choice's text, and the second's index
        ("4", True, ()),
        ("2.1", True, ()),
        ("probably B", True, ()),
    ],
)
def test_an_answer_is_read_only_where_it_is_sure(written, indexed, meant):
    assert named_choices(written, ("1", "red", "green"), indexed=indexed) == meant


def test_redux_rows_join_by_text_in_any_order_of_choices_and_only_with_the_same_key(tmp_path):
    columns = "question", "choices", "answer", "error_type", "correct_answer"
    rows = [
        ("=1+1", json.dumps(["1", "2", "3"]), 2, "OK", ""),
        ("café; @home?", str(["blue", "red", "green"]), 2, "Wrong Groundtruth", "0"),
        ("Which?\x07", str(["up", "down", "left"]), 2, "multiple_correct_answers", "it depends"),
    ]
    saved(tmp_path, [dict(zip(columns, row, strict=True)) for row in rows])
    reading = read_corrections(tmp_path, ITEMS)
    assert reading.corrections == {1: Correction("rekeyed", (2,)), 2: Correction("unreadable")}
    assert (len(reading.unmatched), len(reading.unreadable)) == (1, 1)


def test_a_log_without_choices_is_neither_guessed_nor_ranked():
    scores = np.array([[0.0, 1, 1, 0], [1, 1, 0, 0], [0, 1, 1, 1], [np.nan, 0, 1, 1]])
    picks = np.array([[1, 1, 2, 0], [0, 1, 0, 0], [-1] * 4, [-1, 0, 2, 1]])
    after = rescored(scores, picks, MIXED)
    np.testing.assert_equal(after[:, [0, 2]].T, [[1, 0, np.nan, np.nan], [np.nan] * 4])
    assert ranks(after, rankable(scores, picks)) == [1, 1, None, 1]
