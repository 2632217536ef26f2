"""Marks for replies as models write them. Each right value was worked out by reading the reply."""

from fractions import Fraction

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harmony_assets.benchmarks.answers import Marking, grade
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.marking import maths
from tests.shared_data import DATA, needs_data

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def mark(metric, response, answer, pattern=None):
    graded = grade(response, [answer], pattern, numeric=metric == "numeric", math=metric == "math")
    return graded.marks[metric].value


RIGHT_NUMBERS = [
    (r"Altogether \boxed{$7{,}400}.", "7400"),
    ("**Answer:** 6.", "6"),
    ("#### -8", "-8"),
    (r"Hence \[ \boxed{64} \]", "64"),
    ("Answer: 17\nThat was off.\nAnswer: 19", "19"),
    ("#### Step 1: add\n3 + 4 = 7\n#### Step 2: double\nSo we get \\boxed{14}.", "14"),
    ("The answer is 12, because 12 + 3 = 15.", "12"),
    (r"The least value is \boxed{7}, reached at x = 2.", "7"),
    (r"\boxed{20,\!160}", "20160"),
    (r"\boxed{30\,240}", "30240"),
    (r"\boxed{2\frac{1}{2}}", "2.5"),
    (r"\boxed{\frac34}", "0.75"),
    (r"The balance is \boxed{-\$5}", "-5"),
    ("<think>Perhaps \\boxed{20}. No, I missed two.</think>\nThe answer is 22.", "22"),
    ("<think>The answer is 40? No, one more.</think>\nShe has 41 pens.", "41"),
    ("The answer is 40? No, one more.</think>\nShe has 41 pens.", "41"),
    ("<|channel|>analysis<|message|>The answer is 3.assistant<|channel|>final<|message|>It is 4.", "4"),
    ("I will use \\boxed{} for part 1.\nIt comes to 9.", "9"),
    ("Il reste 70 000 euros.", "70000"),
    ("Es sind 3,5 Liter.", "3.5"),
]
WRONG_NUMBERS = [
    ("ANSWER: 523", "23"),
    ("It is 4", "-4"),
    (r"\boxed{2\sqrt{3}}", "2"),
    (r"\boxed{3\pi}", "3"),
    (r"\boxed{5^{10}}", "5"),
    ("It is 10²", "102"),
    (r"\boxed{-\$6}", "6"),
    ("#### Step 2: finish\nSo we get \\boxed{90}.", "2"),
    ("<think>Maybe 16, or it could be 18 but", "18"),
]


@pytest.mark.parametrize("metric", ["numeric", "math"])
@pytest.mark.parametrize(("response", "answer"), RIGHT_NUMBERS)
def test_the_final_number_is_found(metric, response, answer):
    assert mark(metric, response, answer) == 1


@pytest.mark.parametrize("metric", ["numeric", "math"])
@pytest.mark.parametrize(("response", "answer"), WRONG_NUMBERS)
def test_another_number_in_the_reply_earns_nothing(metric, response, answer):
    assert mark(metric, response, answer) == 0


@pytest.mark.parametrize("metric", ["exact_match", "math"])
@pytest.mark.parametrize(
    ("response", "answer"),
    [
        (r"-\frac{1}{7}", r"\frac{1}{7}"),
        (r"-\sqrt{2}", r"\sqrt{2}"),
        (r"\frac{1}{25}", r"\frac{12}{5}"),
        ("(1,4)", "[1,4]"),
        ("(3,6)", "36"),
        ("x-y", "xy"),
    ],
)
def test_signs_brackets_and_operators_count(metric, response, answer):
    assert (mark(metric, response, answer), mark(metric, f"The answer is ${answer}$.", answer)) == (0, 1)


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        (r"So it is \boxed{\sqrt{7}}.", r"\sqrt{7}"),
        (r"\dfrac{2}{9}", r"\frac{2}{9}"),
        ("13.0", "13"),
        (r"\boxed{\frac{\sqrt{2}}{2}}", r"\frac{1}{\sqrt{2}}"),
        (r"\boxed{(x+1)^2}", "x^2+2x+1"),
        (r"So $x=\boxed{2}$ or $x=\boxed{1}$.", "1, 2"),
        (r"\boxed{0.5}", r"Half of one is $\boxed{\frac12}$."),
    ],
)
def test_math_takes_another_form_of_the_same_value(response, answer):
    assert mark("math", response, answer) == 1


@quick
@given(
    st.fractions(-50, 50, max_denominator=30), st.fractions(-50, 50, max_denominator=30), st.integers(1, 5)
)
def test_fractions_are_marked_as_python_compares_them(given_value, other, factor):
    top, bottom = abs(given_value.numerator) * factor, given_value.denominator * factor
    response = (
        f"<think>\\boxed{{{other}}}</think>\\boxed{{{'-' * (given_value < 0)}\\frac{{{top}}}{{{bottom}}}}}"
    )
    for metric in ("numeric", "math"):
        for key in (given_value, other, -given_value):
            assert mark(metric, response, str(key)) == (Fraction(key) == given_value)


@quick
@given(st.lists(st.sampled_from([*"0159-.,/ $\\{}^\n#", "\\boxed{", "\\frac", "answer is", "</think>", "½"])))
def test_any_reply_gets_a_mark(pieces):
    marks = grade("".join(pieces), ["1"], None, numeric=True).marks
    assert all(0 <= one.value <= 1 for one in marks.values())


def test_a_reply_is_never_run_as_code(tmp_path):
    code = f"__import__('pathlib').Path('{tmp_path}/ran').touch()"
    for response in (code, f"\\boxed{{{code}}}", f"The answer is ${code}$"):
        assert mark("math", response, "1") == 0
    assert not (tmp_path / "ran").exists()


def test_an_answer_that_takes_too_long_is_unparsed_and_the_next_is_marked(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(maths, "SECONDS", 1.0)
        graded = grade(r"\boxed{9^{9^{9^9}}}", ["x+1"], None, numeric=False, math=True)
    assert (graded.answer, graded.marks["math"].value) == (None, 0)
    assert mark("math", r"\boxed{1+x}", "x+1") == 1


def test_a_pattern_takes_its_last_match_outside_the_reasoning():
    pattern = r"Answer: (\w+)"
    assert mark("exact_match", "Answer: green\nOn second thought, no.\nAnswer: blue", "blue", pattern) == 1
    assert mark("exact_match", "<think>Answer: blue</think>I cannot say.", "blue", pattern) == 0


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        ("A is too cold, so the answer is (C).", "C"),
        ("<think>The answer is A.</think>**Answer:** B", "B"),
        (r"So \boxed{\text{B}}.", "B"),
        ("The answer is steam, because it is hot.", "C"),
        ("C. steam", "C"),
        ("c", "C"),
        ("The answer is A or B.", None),
        ("A cloud is not among them.", None),
        ("The answer is (D).", None),
        ("A. ice\nB. snow\nC. steam", None),
        ("<think>The answer is C.", None),
    ],
)
def test_the_choice_that_a_written_reply_names(response, letter):
    graded = Marking().mark(response, Item("1", "Which is hot?", ("ice", "snow", "steam"), 2))
    assert (graded.answer, graded.marks["acc"].value) == (letter, letter == "C")


@needs_data
@pytest.mark.parametrize(
    ("name", "published", "least"),
    [("math/qwen2.5-math_8_samples", "correct", 0.99), ("evaltree/math_responses", "exact_match_flex", 0.95)],
)
def test_math_agrees_with_published_marks(name, published, least):
    rows = pq.read_table(DATA / "results" / f"{name}.parquet").to_pylist()
    same = sum(mark("math", row["response"], row["gold"]) == row[published] for row in rows)
    assert same >= least * len(rows)
