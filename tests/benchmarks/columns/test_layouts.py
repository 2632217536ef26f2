"""Files whose questions, choices or answers stand inside something else, or need another column."""

import csv
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harmony_assets.benchmarks.columns.reading import read_benchmark
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.options import ReadOptions
from harmony_assets.errors import HarmonyError

quick = settings(
    derandomize=True,
    max_examples=40,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
SUMS = [
    ("A shelf holds 14 jars and 5 are taken away.", "How many jars are left?", 9),
    ("A crate has 6 rows of 7 melons in it.", "How many melons are there?", 42),
    ("A shelf holds 30 jars and 8 are taken away.", "How many jars are left?", 22),
]
STORIES = [
    ("The fox hid the key under the mat at dawn.", "Who hid it?", "fox"),
    ("The owl lost the hat in the pond at night.", "What was lost?", "hat"),
]


def rows(names, table):
    return [dict(zip(names.split(), row, strict=True)) for row in table]


def as_csv(listed):
    writer = csv.DictWriter(saved := io.StringIO(), list(listed[0]))
    writer.writeheader()
    writer.writerows(listed)
    return saved.getvalue()


def chat(*turns, ideal="yellow"):
    return {"input": [{"role": role, "content": content} for role, content in turns], "ideal": ideal}


def test_a_body_is_the_passage(read):
    items = read(rows("Body Question Answer", SUMS)).items
    assert [(item.passage, item.question, int(item.accepted[0])) for item in items] == SUMS


def test_a_hypothesis_is_asked_about_its_premise(read):
    (item,) = read([{"premise": "It rains.", "hypothesis": "It is wet.", "label": "entailment"}]).items
    assert (item.passage, item.question) == ("It rains.", "It is wet.")


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (rows("setup question answer", SUMS), "line 1 and line 3 ask the same but have different answers"),
        (
            rows("question setup answer", [("Plural?", "ox", "oxen"), ("Plural?", "cat", "cats")]),
            "ask the same",
        ),
        (rows("question answer setup", [(q, a, s) for s, q, a in SUMS[:2]]), "it has numbers"),
        (rows("setup question answer", STORIES), "right before the question"),
        (
            rows("question choices answer setup", [("Who?", [a, "me"], "A", s) for s, _, a in STORIES]),
            "the questions repeat",
        ),
    ],
)
def test_a_column_that_the_questions_need_is_not_left_out(read, content, why):
    with pytest.raises(HarmonyError, match=f'(?s){why}.*--passage-column "setup"'):
        read(content)
    assert [item.passage for item in read(content, passage_column="setup").items] == [
        row["setup"] for row in content
    ]
    assert not any(item.passage for item in read(content, ignore_columns=("setup",)).items)


@pytest.mark.parametrize("name", ["explanation", "worked_solution", "notes", "analysis", "steps", "解析"])
def test_a_solution_is_neither_shown_nor_offered_as_the_passage(read, name):
    reading = read(rows(f"{name} question answer", [(text * 4, *rest) for text, *rest in SUMS]))
    assert not any(item.passage for item in reading.items)
    assert "--passage-column" not in " ".join(reading.notes)
    assert "1 with another answer" in " ".join(reading.notes)


def test_sentences_that_may_be_needed_get_a_note_of_their_own(read):
    notes = read(rows("question answer fact", [(q, a, s) for s, q, a in STORIES])).notes
    assert any('not shown the sentences in "fact"' in note and "--passage-column" in note for note in notes)


def test_showing_a_second_passage_keeps_the_first(read):
    content = [{"context": "One.", "passage": "Two.", "question": "Q?", "answer": "x y"}]
    with pytest.raises(HarmonyError, match='--passage-column "context,passage"'):
        read(content)
    assert read(content, passage_column="context,passage").items[0].passage == "One.\nTwo."


def test_a_copy_of_the_question_is_no_passage(read):
    assert read([{"problem": "Q?", "question": "Q?", "answer": "12"}]).items[0].question == "Q?"


@pytest.mark.parametrize(
    ("solution", "answer"),
    [
        ("Use\n\\[ d = vt \\]\nso $d=\\boxed{12}$ m.", "12"),
        (r"First \boxed{3}, and so \boxed{\frac{1}{x^{2}}}.", r"\frac{1}{x^{2}}"),
        (r"The set is $\boxed{\left\{1, 2\right.}$", r"\left\{1, 2\right."),
        (r"It is $\boxed 7$.", "7"),
        (r"It is \fbox{ 7 }", "7"),
    ],
)
def test_the_answer_of_a_worked_solution_is_in_its_last_box(read, solution, answer):
    (item,) = read([{"problem": "Q?", "solution": solution}]).items
    assert (item.accepted, item.solution) == ((answer,), solution)


@pytest.mark.parametrize("solution", [r"So \boxed{}.", r"So \boxed{12", "It is twelve, as we saw. " * 3])
def test_a_solution_without_a_boxed_answer_is_a_bad_row(read, solution):
    with pytest.raises(HarmonyError, match="line 3: its solution has no answer in"):
        read([{"problem": "Q?", "solution": one} for one in (r"\boxed{1}", r"\boxed{2}", solution)])


braced = st.recursive(
    st.sampled_from(["1", "x + y", r"\{", r"\pi", r"\\"]),
    lambda inner: st.tuples(inner, inner).map(lambda pair: f"{pair[0]}^{{{pair[1]}}}"),
)


@quick
@given(braced, braced)
def test_any_balanced_answer_comes_out_of_its_box(read, answer, rest):
    solution = f"Since ${rest}$,\nit is $\\boxed{{{answer}}}$, not ${rest}$."
    assert read([{"problem": "Q?", "solution": solution}]).items[0].accepted == (answer,)


@pytest.mark.parametrize("saved", [list, as_csv])
def test_a_chat_is_asked_by_its_last_message_and_loses_none(read, saved):
    system = ("system", "Be brief.")
    content = [
        chat(system, ("user", "Colour?"), ideal=["yellow", "gold"]),
        chat(system, ("user", "Hi"), ("assistant", "Hello"), ("user", [{"type": "text", "text": "Now?"}])),
    ]
    reading = read(saved(content))
    assert reading.items == (
        Item("0", "Colour?", (), None, accepted=("yellow", "gold")),
        Item("1", "Now?", (), None, "User: Hi\nAssistant: Hello", accepted=("yellow",)),
    )
    assert reading.opening == "Be brief."


def test_system_messages_that_differ_stay_with_their_items(read):
    reading = read([chat(("system", one), ("user", "Colour?")) for one in ("In French.", "In Welsh.")])
    assert ([item.passage for item in reading.items], reading.opening) == (["In French.", "In Welsh."], "")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (chat(("user", "Colour?"), ("assistant", "yellow")), "ends with the assistant's reply"),
        (chat(("user", [{"type": "image_url", "image_url": "cat.png"}])), 'no text, "image_url"'),
        ({"input": '[{"role": "user", "content": "Cut sho', "ideal": "x"}, "no valid JSON"),
    ],
)
def test_a_chat_that_is_broken_or_holds_the_answer_or_a_picture_is_refused(read, row, message):
    with pytest.raises(HarmonyError, match=f"line 1: .*{message}"):
        read([row])


def flagged(key, yes, no):
    return {"question": "When?", "answers": [{"text": "dawn", key: no}, {"text": "noon", key: yes}]}


NESTED = {"text": "T", "items": [flagged("correct", True, False)]}


@pytest.mark.parametrize(
    ("row", "options"),
    [
        (NESTED, {}),
        (NESTED, {"question_column": "items.question", "choice_columns": ("items.answers",)}),
        (NESTED | {"demos": NESTED["items"]}, {"question_column": "items.question"}),
        ({"text": "T", "items": [flagged("correct", 1, 0)]}, {}),
        ({"passage": {"text": "T", "questions": [flagged("label", 1, 0)]}}, {}),
        ({"paragraphs": [{"context": "T", "qas": [flagged("isAnswer", True, False)]}]}, {}),
    ],
)
def test_questions_are_found_in_a_list_of_any_name_and_depth(read, row, options):
    assert read([row] * 2, **options).items == tuple(
        Item(id, "When?", ("dawn", "noon"), 1, "T") for id in "01"
    )


@pytest.mark.parametrize("saved", [list, as_csv])
def test_a_lone_passage_stays_with_its_list_of_questions(read, saved):
    assert read(saved([NESTED])).items == (Item("0", "When?", ("dawn", "noon"), 1, "T"),)


@pytest.mark.parametrize(("field", "others"), [("frage", []), ("question", ["hard"])])
def test_a_list_that_cannot_be_told_is_named_by_hand(read, field, others):
    content = [{"text": "T"} | {name: [{field: "Q?", "answer": "x y"}] for name in ("easy", *others)}] * 2
    with pytest.raises(HarmonyError, match=r"--question-column easy\."):
        read(content)
    item = read(content, question_column=f"easy.{field}").items[0]
    assert (item.passage, item.question) == ("T", "Q?")


def test_an_item_is_not_replaced_by_the_examples_that_it_holds(read):
    row = {"question": "Q?", "answer": "x y", "demos": [{"question": "R?", "answer": "z"}]}
    assert [item.question for item in read([row] * 2).items] == ["Q?"] * 2


def test_a_nested_field_does_not_hide_the_passage_of_the_same_name(read):
    content = [{"text": story, "questions": [{"text": q, "answer": a}]} for story, q, a in STORIES]
    with pytest.raises(HarmonyError, match=r'--passage-column "outer\.text"'):
        read(content)
    assert read(content, passage_column="outer.text").items[0].passage == STORIES[0][0]


def test_spans_are_accepted_answers_but_flagged_ones_are_not(read):
    spans = [{"text": "noon", "answer_start": 3}, {"text": "at noon", "answer_start": 0}]
    assert read([{"question": "When?", "answers": spans}]).items[0].accepted == ("noon", "at noon")
    with pytest.raises(HarmonyError, match="lists wrong ones too"):
        read([{"question": "When?", "answers": {"text": ["dawn", "noon"], "correct": [False, True]}}])


@pytest.mark.parametrize("answer", [["A", "C"], "AC", "A, C", "a and c", "1;3", [1, 0, 1]])
def test_several_right_choices_are_said_to_be_unsupported(read, answer):
    row = {"question": "Birds?", "A": "wren", "B": "eel", "C": "crow", "answer": answer}
    with pytest.raises(HarmonyError, match=r"(?s)several right choices are not supported.*one right choice"):
        read([row])
    with pytest.raises(HarmonyError, match=r"(?s)not supported.*\nPass --skip-invalid"):
        read([row | {"answer": "B"}, row])
    assert len(read([row | {"answer": "B"}, row], skip_invalid=True).items) == 1


def test_several_questions_in_a_row_are_said_to_be_unsupported(read, tmp_path):
    (key := tmp_path / "key.ans").write_text("A\tB\n")
    options = {"question_column": "1", "choice_columns": ("2,3",), "answers_file": str(key)}
    with pytest.raises(HarmonyError, match=r"(?s)several questions in one row.*each row one question"):
        read("Who?\tfox\towl\tWhere?\tbox\tmat\n", **options)


@pytest.mark.parametrize(
    "listed",
    [
        "\nA．石头  B．梨  C．木头  D．铁\n",
        "A．石头B．梨\nC．木头D．铁",
        "\nA. 石头\nB. 梨\nC. 木头 D. 铁",
        "（A）石头（B）梨（C）木头（D）铁",
        "\nＡ、石头\nＢ、梨\nＣ、木头\nＤ、铁",
        " a) 石头, b) 梨, c) 木头, d) 铁",
        "\nOptions:\nA. 石头\nB. 梨\nC. 木头\nD. 铁\nAnswer:",
    ],
)
def test_choices_are_found_in_the_question_however_they_are_set(read, listed):
    question = "A、B两个里，哪一个是水果？"
    assert read([{"question": question + listed, "answer": ["B"]}]).items == (
        Item("0", question, ("石头", "梨", "木头", "铁"), 1),
    )


@pytest.mark.parametrize(
    "listed", ["A．w B．x C．y D．z\nGive a letter.", "A．w B．x C．y D z", "A． B． C． D．"]
)
def test_choices_that_do_not_clearly_part_are_a_bad_row(read, listed):
    content = [{"question": f"Q? {one}", "answer": "B"} for one in [*["A．w B．x C．y D．z"] * 3, listed]]
    with pytest.raises(HarmonyError, match="line 4: its question does not end with choices"):
        read(content)


def test_a_question_that_is_answered_in_words_keeps_its_choices(read):
    (item,) = read([{"question": "Least?\nA.-2  B.0", "answer": "-2"}]).items
    assert (item.question, item.accepted) == ("Least?\nA.-2  B.0", ("-2",))


@quick
@given(
    st.lists(st.text("xyz 梨1.,$", max_size=8).map("w{}w".format), min_size=2, max_size=6),
    st.sampled_from(["{}．", "({}) ", "{}、", "{}: "]),
    st.sampled_from([" ", "\n", "\u3000", " \n\n"]),
)
def test_any_choices_come_back_out_of_their_question(read, choices, mark, gap):
    listed = "".join(gap + mark.format(letter) + one for letter, one in zip("ABCDEF", choices, strict=False))
    assert read([{"question": "Q?" + listed, "answer": "B"}]).items == (Item("0", "Q?", tuple(choices), 1),)


def asked(count, **columns):
    return [
        {"question": f"Q{at}?", "answer": "x y"} | {name: value(at) for name, value in columns.items()}
        for at in range(count)
    ]


def test_a_value_for_each_item_makes_groups_only_if_they_are_few_or_named(read):
    many = asked(300, topic="about {}".format)
    assert {item.group for item in read(many).items} == {None}
    assert "300 are too many" in " ".join(read(many).notes)
    assert len({item.group for item in read(many, group_column="topic").items}) == 300
    assert len({item.group for item in read(many[:50]).items}) == 50


def test_a_file_for_each_item_makes_no_groups(tmp_path):
    for at, row in enumerate(asked(101)):
        (tmp_path / f"{chr(97 + at // 26)}{chr(97 + at % 26)}.json").write_text(json.dumps(row))
    assert {item.group for item in read_benchmark(tmp_path, ReadOptions()).items} == {None}


@pytest.mark.parametrize("saved", [list, as_csv])
def test_a_list_is_a_group_only_if_it_is_named_and_has_one_value(read, saved):
    one, two = (saved(asked(2, topic=lambda _, held=held: held)) for held in (["law"], ["law", "art"]))
    assert [item.group for item in read(one, group_column="topic").items] == ["law"] * 2
    assert [item.group for item in read(two).items] == [None] * 2
    with pytest.raises(HarmonyError, match=r"an item has one group .*--tag-column"):
        read(two, group_column="topic")
