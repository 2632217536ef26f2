"""How a user's file is asked, and what becomes of each option."""

import json
from dataclasses import fields

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.loading import load_benchmark
from harmony_assets.benchmarks.options import ReadOptions
from harmony_assets.benchmarks.protocols import Protocol, with_examples
from harmony_assets.benchmarks.spec import BenchmarkSpec
from harmony_assets.errors import HarmonyError
from harmony_assets.models.base import Turn
from harmony_assets.pipeline.benchmarks import add_benchmark, get_benchmark
from harmony_assets.pipeline.session import Session
from harmony_assets.store import names

QUIZ = [
    {"question": "After 10?", "choices": ["15", "13", "11"], "answer": 2},
    {"question": "After 10?", "choices": ["11", "17", "19"], "answer": 0},
    {"question": "After 21?", "choices": ["22", "24", "26"], "answer": 0},
]
CHATS = [
    {
        "input": [{"role": "system", "content": "One {word}."}, {"role": "user", "content": one}],
        "ideal": "red",
    }
    for one in ("Rose?", "Blood?")
]
MARKED = [{"question": "Q?", "target_scores": {"w": 0, "x": 1}, "key": "A"}]
WRONG = [{"question": "Q?", "correct": "w", "distractor1": "x", "extra": ""}]


@pytest.fixture
def write(tmp_path):
    def run(rows, name="quiz.jsonl"):
        (tmp_path / name).write_text(rows if isinstance(rows, str) else "\n".join(map(json.dumps, rows)))
        return str(tmp_path / name)

    return run


@pytest.fixture
def load(write):
    return lambda rows, **options: load_benchmark(BenchmarkSpec(write(rows), **options))


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Stands in for the hub's ARC-Easy."""
    row = {
        "id": "a",
        "question": "Q?",
        "choices": {"text": ["w", "x"], "label": ["A", "B"]},
        "answerKey": "A",
    }
    (folder := tmp_path / "hub/allenai/ai2_arc/ARC-Easy").mkdir(parents=True)
    pq.write_table(pa.Table.from_pylist([row]), folder / "test.parquet")
    monkeypatch.setenv("HARMONY_DATA", str(tmp_path / "hub"))


def prompts(benchmark):
    return [benchmark.protocol.render(item).options[0].context for item in benchmark.items]


def test_a_shared_system_message_opens_the_prompt_or_is_the_system_turn(load):
    assert prompts(load(CHATS))[0] == "One {word}.\n\nQuestion: Rose?\nAnswer:"
    chat = load(CHATS, chat=True)
    assert chat.protocol.render(chat.items[0]).chat == (Turn("system", "One {word}."),)
    assert "takes the place of the messages" in " ".join(load(CHATS, description="Hm.").notes)


def test_examples_whose_system_message_would_be_lost_are_refused(load, write):
    examples = write(json.dumps(CHATS).replace("One", "Two"), "examples.json")
    with pytest.raises(HarmonyError, match='chats start with "Two'):
        load(CHATS, examples_file=examples, shots=1)


def test_worked_examples_that_a_reply_cannot_follow_are_told_of(load):
    rows = [{"question": f"{at}+1?", "answer": f"One more.\n#### {at + 1}"} for at in range(3)]
    assert "a reply stops at its first" in " ".join(load(rows, shots=1).notes)
    assert "a reply stops" not in " ".join(load(rows, shots=1, stop=("Question:",)).notes)


def test_a_boxed_answer_leaves_room_for_a_worked_reply(load):
    benchmark = load([{"problem": "Q?", "solution": "Multiply:\n$2 \\cdot 9=\\boxed{18}$ l."}])
    writing = benchmark.protocol.generation
    assert (benchmark.accuracy, writing.stop, writing.max_new_tokens) == ("numeric", ("Question:",), 512)


@pytest.mark.parametrize(
    ("row", "options", "note"),
    [
        ({"solution": "First this.\nThen that."}, {}, "longer than the model may write"),
        ({"passage": "T", "answer": "x y"}, {"template": "{question}"}, "not shown the passages"),
        ({"answer": "x y"}, {"description": "On {subject}."}, "{subject} is left empty"),
    ],
)
def test_what_a_model_cannot_see_or_write_is_told(load, row, options, note):
    assert note in " ".join(load([{"question": "Q?"} | row], **options).notes)


def test_an_odd_row_that_changes_how_the_file_is_asked_is_told(load):
    rows = [{"passage": "T", "question": "Q?", "answer": "12"}] * 2 + [
        {"question": "R?", "answer": "#DIV/0!"}
    ]
    notes = " ".join(load(rows).notes)
    assert 'not that of item 2, "#DIV/0!"' in notes
    assert "no passage, where others have one: 1" in notes


def test_an_example_with_other_wrong_choices_does_not_give_the_answer_away(load):
    benchmark = load(QUIZ, shots=2)
    assert prompts(benchmark)[0] == "Question: After 21?\nAnswer: 22\n\nQuestion: After 10?\nAnswer:"
    assert "fewer than 2 examples" in " ".join(benchmark.notes)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(1, 6), st.integers(0, 99))
def test_an_example_that_gives_the_answer_away_is_replaced(shots, seed):
    items = [Item(str(at), f"Q{at % 3}?", (f"right {at % 3}", f"wrong {at}"), 0) for at in range(24)]
    protocol = with_examples(Protocol(shots=shots), items, items, seed)
    for item in items:
        prompt = protocol.render(item).options[0].context
        assert (prompt.count("Answer: right"), prompt.count(item.question)) == (shots, 1)


def test_one_wording_with_other_answers_still_serves_as_an_example():
    items = [Item(str(at), "Which is true?", (f"right {at}", "wrong"), 0) for at in range(9)]
    protocol = with_examples(Protocol(shots=2), items, items, 0)
    assert protocol.render(items[0]).options[0].context.count("Answer: right") == 2
    assert protocol.fingerprint == "e401285028583ff485ae"  # as released


def test_examples_do_not_take_the_items_answers(load, write):
    unanswered = [{"question": "Q?", "choices": ["w", "x"]}]
    examples = write([{"question": "R?", "choices": ["y", "z"], "answer": "A"}], "examples.jsonl")
    benchmark = load(unanswered, answers_file=write("B", "key.lst"), examples_file=examples, shots=1)
    assert prompts(benchmark) == ["Question: R?\nAnswer: y\n\nQuestion: Q?\nAnswer:"]


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (QUIZ, "--sheet one"),
        (QUIZ, "--choice-separator |"),
        (QUIZ, "--answers open --choice-columns choices"),
        (QUIZ, "--answer-column answer --answers-file KEY"),
        (QUIZ, "--examples-file KEY"),
        (QUIZ, "--examples-split dev --examples-file FILE --shots 1"),
        (MARKED, "--answer-column key"),
        (MARKED, "--answers index1"),
        (WRONG, "--answers label"),
        (WRONG, "--choice-columns extra --wrong-columns distractor1"),
        (WRONG, "--group-column extra"),
        ("question,A,B,answer\nQ?,w,x,A", "--sheet one"),
    ],
)
def test_an_option_with_no_effect_on_a_file_is_refused(cli, write, rows, options):
    path = write(rows, "quiz.data")
    files = {"KEY": write("C\nA\nA", "key.lst"), "FILE": path}
    ran = cli("preview", path, *(files.get(word, word) for word in options.split()))
    assert ran.code == 1
    assert f"{options.split()[0]} has no effect" in ran.err


@pytest.mark.parametrize("options", ["--separator ;", "--header", "--shot-seed 1", "--seed 1"])
def test_an_option_that_could_change_nothing_is_pointed_out_and_stops_no_script(cli, write, options, caplog):
    ran = cli("preview", write(QUIZ), *options.split())
    assert ran.code == 0
    assert f"{options.split()[0]} has no effect" in " ".join((ran.out + caplog.text).split())


def test_answers_with_decimal_commas_are_not_silently_compared_as_text(load):
    loaded = load([{"question": f"Half of {2 * n + 1}?", "answer": f"{n},5"} for n in range(4)])
    assert "decimal comma" in " ".join(loaded.notes)


def test_a_column_is_not_both_used_and_ignored(load):
    with pytest.raises(HarmonyError, match="both as the answer and ignored"):
        load(QUIZ, answer_column="answer", ignore_columns=("answer",))


@pytest.mark.parametrize(
    "option", [one for one in fields(ReadOptions) if one.name != "tag_columns"], ids=lambda one: one.name
)
def test_no_reading_option_is_ignored_by_the_catalog(cli, mirror, option):
    flag = "--" + option.name.replace("_", "-")
    ran = cli("preview", "arc_easy", flag, *([] if option.type == bool | None else ["text"]))
    assert f"{flag} has no effect" in " ".join((ran.err + ran.out).split())


def test_an_option_for_several_benchmarks_needs_an_effect_on_one(cli, mirror, write):
    from harmony_assets.pipeline.benchmarks import add_benchmarks

    session, quiz = Session(), write([row | {"area": "sums"} for row in QUIZ])
    with pytest.raises(HarmonyError, match="--group-column has no effect on arc_easy"):
        add_benchmark(session, "arc_easy", group_column="area")
    assert not names.benchmark_specs(session.store)
    assert add_benchmarks(session, ["arc_easy", quiz], group_column="area") == ["arc_easy", "quiz"]
    assert get_benchmark(session, "quiz").items[0].group == "sums"
    assert names.benchmark_specs(session.store)["arc_easy"] == BenchmarkSpec("arc_easy")
    with pytest.raises(HarmonyError, match="--sheet has no effect"):
        add_benchmarks(Session(), ["arc_easy", quiz], sheet="one")


def test_a_stored_option_with_no_effect_is_noted_and_stops_nothing(cli, write):
    session = Session()
    names.save_benchmark(session.store, "quiz", load_benchmark(BenchmarkSpec(write(QUIZ), sheet="one")))
    assert "--sheet has no effect" in " ".join(get_benchmark(session, add_benchmark(session, "quiz")).notes)
