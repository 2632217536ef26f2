import csv
import random

import numpy as np
import pandas as pd
import pytest

from harmony_assets import HarmonyError, import_results, place
from tests.placing.exams import TOPICS, exam_rows, sentence
from tests.quizzes import write_jsonl
from tests.shared_data import DATA, needs_data

FRESH = [{key: row[key] for key in ("id", "question", "choices")} for row in exam_rows(100, seed=1)]
IS_LAW = np.arange(100) % 5 == 1


@pytest.fixture
def placed(session, cli, tmp_path):
    def run(rows, *more, benchmark="exam"):
        file = rows if not isinstance(rows, list) else write_jsonl(tmp_path / "new.jsonl", rows)
        return cli("place", file, "-m", "model", "-b", benchmark, "--json", *more).json

    return run


def test_items_without_answers_get_their_subdomain_spot_and_expected_score(placed):
    rows = pd.DataFrame(placed(FRESH))
    assert rows.id.tolist() == [row["id"] for row in FRESH]
    known = ~rows.unfamiliar
    assert known.mean() > 0.9
    assert (rows.subdomain_name == np.resize(TOPICS, 100))[known].all()
    assert (rows.subdomain == [sorted(TOPICS).index(TOPICS[at % 5]) for at in range(100)])[known].all()
    assert ((rows.weak_spot == "law") == IS_LAW)[known].mean() > 0.95
    assert 0.2 < rows.expected_score[IS_LAW].mean() < 0.4  # the regression shrinks towards the mean of 0.76
    assert rows.expected_score[~IS_LAW].mean() == pytest.approx(0.9, abs=0.06)


def test_a_spot_that_no_column_names_is_found_by_words_even_without_subdomains(placed):
    rows = pd.DataFrame(placed(FRESH, benchmark="bare"))
    assert rows.subdomain.isna().all()
    assert (rows.weak_spot.notna() == IS_LAW).mean() > 0.9


def test_answers_make_no_difference(placed):
    assert placed([row | {"answer": 1} for row in FRESH]) == placed(FRESH)


def test_an_items_own_group_says_more_than_its_words(placed):
    (row,) = placed([{"question": "Whisk eggs", "Subject": "LAW"}])
    assert (row["subdomain_name"], row["weak_spot"], row["spot"]) == ("law", "law", 0)
    assert placed([FRESH[0] | {"subject": "unheard of"}]) == placed(FRESH[:1])


def test_a_tag_that_is_a_spot_places_the_items_that_have_it(session, cli, tmp_path):
    from tests.planted import plant

    rows = [row | {"level": 1 + at // 5 % 4} for at, row in enumerate(exam_rows())]
    plant(session, "model", write_jsonl(tmp_path / "levels.jsonl", rows), [row["level"] < 4 for row in rows])
    new = place([FRESH[0] | {"level": 4}, FRESH[0] | {"id": "easy", "level": 1}], "model", "levels")
    assert new.weak_spot.fillna("").tolist() == ["level: 4", ""]
    assert new.expected_score[0] < 0.3 < 0.8 < new.expected_score[1]


def test_text_unlike_the_benchmark_is_said_to_be_so_and_placed_nowhere(placed, cli, tmp_path):
    rows = [
        {"text": "Whisk the eggs with sugar, then fold in the flour."},
        {"text": "今日は雨です"},
        {"text": "?"},
    ]
    for row in placed(rows):
        assert (row["unfamiliar"], row["subdomain"], row["weak_spot"], row["expected_score"]) == (
            True,
            None,
            None,
            None,
        )
    shown = cli("place", tmp_path / "new.jsonl", "-m", "model", "-b", "exam").out
    assert "Unlike anything in the benchmark, and so not placed: 3." in shown


def test_an_item_of_the_benchmark_keeps_its_stored_place_and_never_sees_its_own_score(placed, sql):
    stored = sql("FROM item_results WHERE model = 'model' AND benchmark = 'exam' ORDER BY position LIMIT 20")
    rows = placed([row | {"id": f"copy{at}"} for at, row in enumerate(exam_rows(20))])
    assert [(row["same_as"], row["subdomain"]) for row in rows] == [
        (one["item_id"], one["subdomain"]) for one in stored
    ]
    assert [row["expected_score"] for row in rows] == pytest.approx(
        [one["expected_score"] for one in stored], abs=1e-4
    )


def test_documents_are_placed_from_any_usual_form(placed, tmp_path):
    draw = random.Random(3)
    documents = [" ".join(sentence(topic, draw) for _ in range(60)) for topic in ("law", "stars")]
    (lines := tmp_path / "documents.txt").write_text("\r\n\r\n".join(documents), "utf-8-sig")
    with (sheet := tmp_path / "documents.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["url", "content"], *(["x", text] for text in documents)])
    chats = [
        {"messages": [{"role": "user", "content": text}, {"role": "assistant", "content": "So it is."}]}
        for text in documents
    ]
    for form in (lines, sheet, chats, [{"text": text} for text in documents]):
        assert [(row["subdomain_name"], row["weak_spot"]) for row in placed(form)] == [
            ("law", "law"),
            ("stars", None),
        ]
    assert [row["id"] for row in placed(lines)] == ["1", "3"]


def test_python_places_a_file_a_table_or_texts_alike(placed, tmp_path):
    printed = [row["expected_score"] for row in placed(FRESH)]
    texts = ["\n".join([row["question"], *row["choices"]]) for row in FRESH]
    for given in (tmp_path / "new.jsonl", FRESH, pd.DataFrame(FRESH), texts, pd.Series(texts)):
        np.testing.assert_array_equal(place(given, "model", "exam").expected_score, np.array(printed, float))


@pytest.mark.parametrize(
    ("rows", "message"),
    [([{"remark": "x"}], "--question-column"), ([FRESH[0], FRESH[1] | {"question": ""}], "line 2")],
)
def test_a_file_that_cannot_be_read_gets_one_message(session, cli, tmp_path, rows, message):
    ran = cli("place", write_jsonl(tmp_path / "new.jsonl", rows), "-m", "model", "-b", "exam")
    assert (ran.code, message in ran.err, ran.out) == (1, True, "")


def test_results_without_text_cannot_place(tmp_path):
    (file := tmp_path / "ids.csv").write_text(
        "model,id,correct\n" + "".join(f"m,{at},{at % 2}\n" for at in range(40))
    )
    import_results(file)
    with pytest.raises(HarmonyError, match="40 items of ids have none"):
        place(["Why?"], "m", "ids")


@needs_data
def test_fresh_mmlu_items_that_are_placed_in_a_spot_are_much_harder():
    from measurements.placing import fresh, helm

    figures = fresh(DATA, helm(DATA)[:3], 3000, subjects=True)
    assert figures["gap"] >= 15
    assert figures["unfamiliar, %"] < 4
