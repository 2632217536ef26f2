"""Written answers from the command to the store, with a model whose replies are scripted."""

import pytest

from tests.parrot import OPENS, PLAIN, parrot
from tests.quizzes import write_jsonl


@pytest.fixture
def staged(tmp_path):
    """Makes a quiz from (answer, reply) pairs, and gives the options that name it and its parrot."""

    def stage(pairs, template=PLAIN, **columns):
        rows = [{"question": f"Puzzle {at}?", "answer": pair[0], **columns} for at, pair in enumerate(pairs)]
        replies = {row["question"]: reply for row, (_, reply) in zip(rows, pairs, strict=True)}
        model = parrot(tmp_path / "parrot", replies, template)
        return "-m", model, "-b", write_jsonl(tmp_path / "quiz.jsonl", rows), "--json"

    return stage


def test_a_chat_reply_runs_to_the_end_of_its_turn_and_each_item_has_a_status(cli, sql, staged):
    named = staged(
        [
            ("45", "We have 5 boxes.\nEach holds 9.\nThe answer is 45."),
            ("27", ["The answer is 27.", "<|im_end|>", " Next one: the answer is 99."]),
            ("3", "<think>\nIs it 2?\n</think>\n\nIt is 3."),
            ("4", "It is 5."),
            ("6", "I cannot say."),
            ("8", ["First", " we take 1,", " then 2,", " and so 8."]),
        ]
    )
    (result,) = cli("score", *named, "--chat", "--max-new-tokens", 3).json
    assert (result["accuracy"], result["cut_off"], result["unparsed"]) == (0.5, 1, 1)
    assert "--max-new-tokens" in result["flags"]["cut_off"]
    rows = sql("select status, response from item_results order by position")
    assert [row["status"] for row in rows] == ["right", "right", "right", "wrong", "unparsed", "cut off"]
    assert rows[1]["response"] == "The answer is 27."
    listed = cli("show", "-m", "parrot", "-b", result["benchmark"], "--items").out
    assert "(cut off) 2" in listed
    assert "(no answer read) I cannot say." in listed


def test_another_metric_or_pattern_marks_the_stored_responses(cli, sql, staged, loads):
    named = staged(
        [("red", "Colour: blue. Colour: red"), ("one half", "one half"), ("0.5", r"\boxed{\frac12}")]
    )
    accuracies = [
        cli("score", *named, *options).json[0]["accuracy"]
        for options in ((), ("--answer-pattern", r"Colour: (\w+)"), ("--metric", "math"))
    ]
    assert (accuracies, loads) == ([1 / 3, 1 / 3, 2 / 3], ["parrot"])
    right = sql(
        "select list(position order by position) as own from item_results where score = 1 group by benchmark"
    )
    assert sorted(row["own"] for row in right) == [[0], [1], [1, 2]]
    assert sql("select count(*) as n from distributions") == [{"n": 9}]
    assert cli("forget", "-b", "quiz", "--yes").code == 0
    assert len(sql("from item_results")) == len(sql("from distributions")) == 6
    assert cli("forget", "-m", "parrot", "--yes").code == 0
    assert sql("from internal.item_outputs") == []


@pytest.mark.parametrize(
    ("pairs", "metric"),
    [
        ([("12 (kites)", " 12"), ("15 (metres)", " 15")], "numeric"),
        ([("48", r"So it is \boxed{48}."), (r"\frac{2}{9}", r"\dfrac{4}{18}"), ("13", "13.0")], "math"),
    ],
)
def test_the_answers_choose_the_metric(cli, staged, pairs, metric):
    (result,) = cli("score", *staged(pairs)).json
    assert (result["accuracy"], result["accuracy_metric"]) == (1, metric)


def test_choices_are_answered_in_writing_after_thinking(cli, sql, staged):
    replies = ["The answer is A?\n</think>\nThe answer is (B).", "Hm.</think>The answer is ice.", "Is it B"]
    named = staged([("steam", reply) for reply in replies], OPENS, choices=["ice", "steam"])
    (result,) = cli("score", *named, "--style", "written", "--thinking").json
    assert (result["benchmark"], result["protocol"]) == ("quiz.written.thinking", "written.chat.thinking")
    assert (result["accuracy"], result["chance"], result["cut_off"]) == (1 / 3, 0.5, 1)
    rows = sql("select prediction, response from item_results order by position")
    assert [row["prediction"] for row in rows] == [1, 0, None]
    assert rows[2]["response"] == "<think>\nIs it B"
    audited = cli("audit", "-m", "parrot", "-b", "quiz.written.thinking", "--all")
    assert audited.code == 0, audited.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--thinking",), "give --style written"),
        (("--no-thinking", "--no-chat"), "Leave out --no-chat"),
        (("--template-arg", "low"), "as in reasoning_effort=low"),
        (("--style", "written", "--metric", "p_correct"), "Choose one of acc."),
    ],
)
def test_what_cannot_be_heeded_is_refused(cli, quiz, options, message):
    ran = cli("preview", quiz, *options)
    assert ran.code != 0
    assert message in " ".join(ran.err.split())


def test_an_imported_table_is_marked_by_the_metric(cli, sql, tmp_path):
    pairs = [
        (r"\frac12", r"\boxed{0.5}"),
        ("3", r"\boxed{-3}"),
        ("4", "<think>4"),
        ("5", "No idea, I am sorry."),
    ]
    rows = [{"id": at, "answer": answer, "response": response} for at, (answer, response) in enumerate(pairs)]
    table = write_jsonl(tmp_path / "replies.jsonl", rows)
    assert "--metric math" in " ".join(cli("import", table, "-m", "m").err.split())
    assert "is no number" in " ".join(
        cli(
            "import",
            write_jsonl(tmp_path / "words.jsonl", [rows[0] | {"answer": "red"}]),
            "-m",
            "m",
            "--metric",
            "numeric",
        ).err.split()
    )
    assert cli("import", table, "-m", "m", "--metric", "math").code == 0
    assert sql("select accuracy, accuracy_metric, cut_off from scores") == [
        {"accuracy": 0.25, "accuracy_metric": "math", "cut_off": 1}
    ]
    statuses = [row["status"] for row in sql("select status from item_results order by item_id")]
    assert statuses == ["right", "wrong", "cut off", "unparsed"]
