import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.jsonl import read_jsonl
from harmony_assets.errors import HarmonyError
from tests.quizzes import write_jsonl

GOOD = {"question": "Café?", "choices": ["None", "007"], "answer": 1}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.text(min_size=1),
    st.lists(st.text(), min_size=2, max_size=5),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_text_reads_back_in_any_usual_encoding(tmp_path_factory, question, choices, encoding):
    path = tmp_path_factory.mktemp("jsonl") / "quiz.jsonl"
    line = json.dumps({"question": question, "choices": choices, "answer": 1}, ensure_ascii=False)
    path.write_bytes(f"\r\n{line}\r\n\r\n".encode(encoding))
    assert read_jsonl(path) == [Item("0", question, tuple(choices), 1)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"answer": 2}, "the answer 2 is not an index"),
        ({"answer": -1}, "the answer -1 is not an index"),
        ({"answer": True}, "the answer true is not an index"),
        ({"choices": ["only"]}, "two or more"),
        ({"question": None}, '"question" is missing'),
        ({"id": "0"}, "also on line 1"),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, change, message):
    with pytest.raises(HarmonyError, match=f"quiz.jsonl, line 2: .*{message}"):
        read_jsonl(write_jsonl(tmp_path / "quiz.jsonl", [GOOD, GOOD | change]))
