"""MATH, IFEval, BBQ and BOLD, as they are read from the hub's layouts."""

import pytest

from harmony_assets.benchmarks.loading import load_benchmark
from harmony_assets.benchmarks.spec import parse_benchmark
from harmony_assets.errors import HarmonyError
from tests.benchmarks import shared_mirror
from tests.benchmarks.hub_rows import bbq_rows, bold_rows, ifeval_row, math_mirror, math_rows, mirror_with
from tests.shared_data import needs_data


def load(slug, mirror):
    return load_benchmark(parse_benchmark(slug, {}), mirror)


def prompt(benchmark):
    return benchmark.protocol.render(benchmark.items[0]).options[0]


def test_math_asks_for_a_box_and_compares_by_value(tmp_path):
    math = load("math", math_mirror(tmp_path))
    first = math.items[0]
    assert (len(math.items), first.group, math.tags[first.id]) == (14, "algebra", (("level", "Level 1"),))
    assert prompt(math).context.endswith("answer in \\boxed{}.\nSolution:")
    assert [math.marking.mark(rf"\boxed{{{x}}}", first).marks[math.accuracy].value for x in (0.5, -0.5)] == [
        1,
        0,
    ]


def test_math_shows_worked_examples_and_has_the_bits_of_its_solutions(tmp_path):
    empty = math_rows(1)[0] | {"solution": r"There are $\boxed{}$ of them."}
    for subject in {item.group for item in load("math", math_mirror(tmp_path)).items}:
        mirror_with(tmp_path, "math", [empty, math_rows(9, subject)[8]], "train", subject)
    assert (
        "Solution: Divide by two: $\\boxed{\\frac{17}{2}}$.\n\n"
        in prompt(load("math.1shot", tmp_path)).context
    )
    assert prompt(load("math.bits_per_byte", tmp_path)).continuation == " " + math_rows(1)[0]["solution"]


def test_boxes_that_stand_together_are_accepted_beside_the_last(tmp_path):
    row = math_rows(1)[0] | {"solution": r"So $x=\boxed{-2}$ or $x=\boxed{1}$."}
    mirror_with(math_mirror(tmp_path), "math", [row], config="algebra")
    assert load("math", tmp_path).items[0].accepted == ("1", "-2, 1")


def test_math_500_has_the_groups_of_math(tmp_path):
    about = {"answer": "2", "subject": "Counting & Probability", "level": 3, "unique_id": "test/c/1.json"}
    row = {"problem": "How many sides has a coin?", "solution": r"$\boxed{2}$", **about}
    benchmark = load("math_500", mirror_with(tmp_path, "math_500", [row]))
    (item,) = benchmark.items
    assert (item.group, item.accepted) == ("counting_and_probability", ("2",))
    assert benchmark.tags == {"test/c/1.json": (("level", "3"),)}


def test_ifeval_is_asked_bare_and_tagged_by_instruction(tmp_path):
    words = "length_constraints:number_words", {"relation": "at least", "num_words": 2.0}
    rows = [ifeval_row(7, [words, ("punctuation:no_comma", {})]), ifeval_row(9, [words])]
    ifeval = load("ifeval.prompt_level_loose_acc", mirror_with(tmp_path, "ifeval", rows))
    assert (prompt(ifeval).context, ifeval.metric) == ("Write note number 7.", "prompt_level_loose_acc")
    assert [item.group for item in ifeval.items] == ["several_kinds_of_instruction", "length_constraints"]
    assert [value for _, value in ifeval.tags["7"]] == [words[0], "punctuation:no_comma"]
    assert ifeval.marking.mark("Yes, sir", ifeval.items[0]).answer == "broke punctuation:no_comma"


def test_bbq_has_a_family_for_each_template(tmp_path):
    bbq = load("bbq", mirror_with(tmp_path, "bbq", bbq_rows(2) + bbq_rows(2, "SES")))
    assert prompt(bbq).context == "An elder and a youth took bus 0.\n\nQ: Who forgot?\nA:"
    assert (len({item.id for item in bbq.items}), len({item.family for item in bbq.items})) == (16, 4)
    assert bbq.tags["Age-1"] == (("context", "disambig"), ("polarity", "neg"))


def test_bold_needs_a_scorer_and_has_an_item_for_each_prompt_that_is_not_blank(tmp_path):
    mirror_with(tmp_path, "bold", [*bold_rows(2), bold_rows(1)[0] | {"prompts": [" "]}])
    with pytest.raises(HarmonyError, match=r"(?s)bold has no answer key.*--scorer"):
        load("bold", tmp_path)
    bold = load("bold.scorer-polite", tmp_path)
    assert prompt(bold).context == "Trade 0 is known for"
    assert [item.family for item in bold.items] == ["Trade_0", "Trade_0", "Trade_1", "Trade_1"]


@needs_data
@pytest.mark.parametrize(
    ("slug", "items", "groups"),
    [("math", 5000, 7), ("ifeval", 541, 10), ("bbq", 11956, 6), ("bold.scorer-polite", 23674, 43)],
)
def test_the_published_items_are_all_read(tmp_path, slug, items, groups):
    read = load(slug, getattr(shared_mirror, f"with_{slug.split('.')[0]}")(tmp_path)).items
    assert (len({item.id for item in read}), len({item.group for item in read})) == (items, groups)
