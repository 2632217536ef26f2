from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harmony_assets.benchmarks.answers import grade
from harmony_assets.benchmarks.marking.numbers import is_number

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def marks(response, *accepted, pattern=None, numeric=False):
    return {
        name: mark.value for name, mark in grade(response, accepted, pattern, numeric=numeric).marks.items()
    }


@pytest.mark.parametrize(
    ("response", "number"),
    [
        ("$29.00", "29"),
        ("72, in total", "72"),
        ("1,000", "1000"),
        ("1000.", "1,000"),
        ("It fell to -5.", "-5"),
        ("−5", "-5"),
        ("-$5", "-5"),
        ("$-5", "-5"),
        ("pages 5-7", "7"),
        ("3/4", "0.75"),
        ("1 1/2 cups", "1.5"),
        ("1½", "1.5"),
        (".5", "1/2"),
        ("1e3", "1000"),
        ("25%", "25"),
        ("1, 2, 3", "3"),
        ("₹1,00,000", "100000"),
        ("2 + 3 = 5\n#### 5\nNext, 9 apples", "5"),
        ("The answer is 12, as 3 times 4.", "12"),
        ("The answer is 3 * 4 = 12", "12"),
        (r"So \boxed{\frac{1}{4}} of 8", "0.25"),
        ("答案是７２个", "72"),
        ("温度是-5度", "-5"),
        ("الجواب ٣٫٥", "3.5"),
    ],
)
def test_a_number_is_read_as_a_person_would(response, number):
    assert marks(response, number, numeric=True)["numeric"] == 1
    assert marks(response, "8128", numeric=True)["numeric"] == 0


@pytest.mark.parametrize(("response", "number"), [("5", "-5"), ("2.9", "29"), ("1,000", "1"), ("3/4", "4")])
def test_numbers_that_look_alike_differ(response, number):
    assert marks(response, number, numeric=True)["numeric"] == 0
    assert marks(response, number)["exact_match"] == 0


@pytest.mark.parametrize(
    ("response", "pattern", "numeric"),
    [
        ("", None, False),
        (" \n", None, False),
        ("many", None, True),
        ("7", "#### (.*)", True),
        ("9" * 9000, None, True),
    ],
    ids=["empty", "blank", "no number", "no match", "stuck on a digit"],
)
def test_what_cannot_be_parsed_has_no_answer_and_scores_nothing(response, pattern, numeric):
    graded = grade(response, ["7", ""], pattern, numeric=numeric)
    assert graded.answer is None
    assert {mark.value for mark in graded.marks.values()} == {0}


@pytest.mark.parametrize(
    ("response", "alias"),
    [
        (" the Beatles.", "Beatles"),
        ("U.S.A.", "usa"),
        ("STRASSE", "Straße"),
        ("Cafe\u0301", "café"),
        ("«Москва»", "москва"),
        ("東京。", "東京"),
        ("(A)", "A"),
        ("] )", "])"),
    ],
)
def test_any_alias_matches_without_case_punctuation_or_articles(response, alias):
    assert marks(response, "something else", alias) == {"exact_match": 1, "f1": 1}


@pytest.mark.parametrize(
    ("response", "alias"),
    [
        ("the", "(A)"),
        ("> )", "> ]"),
        ("vitamin", "vitamin A"),
        ("C", "C#"),
        ("C", "C++"),
        ("काम", "कम"),
        ("!", "?"),
    ],
)
def test_what_tells_answers_apart_is_kept(response, alias):
    assert marks(response, alias)["exact_match"] == 0


def test_f1_counts_shared_words_against_the_best_alias():
    # Precision 2/4 and recall 2/3; a repeated word counts once; Han is counted by character.
    assert marks("in New York City", "Paris", "New York State")["f1"] == pytest.approx(4 / 7)
    assert marks("cat cat cat", "cat")["f1"] == pytest.approx(1 / 2)
    assert marks("北京市", "北京")["f1"] == pytest.approx(4 / 5)


def test_a_pattern_gives_its_last_match_and_the_group_that_took_part():
    assert grade("is B, or is C", ["B"], r"was (\w)|is (\w)", numeric=False).answer == "C"
    assert grade("so (C) it is", ["C"], r"\(\w\)", numeric=False).answer == "(C)"


def test_only_a_bare_number_is_a_number():
    assert all(map(is_number, ["7", "-3.5", "$1,200", "3/4", " 12% ", "٧"]))
    assert not any(map(is_number, ["", "7 apples", "1,2", "1/0", "nan", "1.2.3", "12/25/1937", "B2"]))


@quick
@given(st.integers(-(10**12), 10**12), st.sampled_from(["{}", "So it is {}.", "{}, in total", "#### {}"]))
def test_any_amount_is_read_back(cents, form):
    response = form.format(f"{'-' * (cents < 0)}${abs(cents) // 100:,}.{abs(cents) % 100:02}")
    assert marks(response, str(Fraction(cents, 100)), numeric=True)["numeric"] == 1
    assert marks(response, str(Fraction(cents + 1, 100)), numeric=True)["numeric"] == 0


@quick
@given(st.text() | st.text("0123456789-+/.,e$# \n"), st.text(), st.booleans())
def test_any_text_gets_marks_from_0_to_1(response, alias, numeric):
    found = marks(response, alias, numeric=numeric)
    assert all(0 <= value <= 1 for value in found.values())
    assert found["f1"] >= found["exact_match"]
