"""Tasks on Harmony's pass against lm-eval's own `simple_evaluate`, item by item."""

import pytest

from harmony_assets.models.base import Generation, Option, Prompt
from measurements.lm_eval_tasks import MODEL, compare, first_items, scripted
from measurements.parity import models
from tests.benchmarks.lm_eval_tasks.written import CHOOSING, WRITING, group_file, load, rows, task_file
from tests.shared_data import HUB, needs_data
from tests.tiny_models import tiny_checkpoint

LETTER = [{"function": "regex", "regex_pattern": "[aeo]"}, {"function": "take_first"}]
FILTERS = [{"name": "letter", "filter": LETTER}, {"name": "whole", "filter": [{"function": "take_first"}]}]
LONGER = {"until": ["?"], "max_gen_toks": 12}
MASS = """
import math

def mark(doc, results):
    weights = [math.exp(score / 20) for score, _ in results]
    return {"mass": sum(weights[at] for at in doc["labels"]) / sum(weights)}

def shuffle(rows):
    import random
    return rows.map(lambda row: {"label": random.randrange(3)})
"""
CASES = {
    "choices": (CHOOSING, {}),
    "random examples": (CHOOSING | {"description": "On {{level}} things.\n\n"}, {"shots": 2}),
    "another draw": (CHOOSING | {"fewshot_split": "test"}, {"shots": 2, "shot_seed": 5}),
    "a sample with examples": (CHOOSING | {"num_fewshot": 1}, {"limit": 8}),
    "several right choices": (CHOOSING | {"doc_to_target": "labels"}, {}),
    "tied choices": (CHOOSING | {"doc_to_choice": ["ice", "ice", "ice"]}, {}),
    "mutual information": (CHOOSING | {"metric_list": [{"metric": "acc_mutual_info"}]}, {}),
    "choices as contexts": (CHOOSING | {"doc_to_text": "label", "doc_to_target": "question"}, {"shots": 1}),
    "its own marking": (CHOOSING | {"process_results": "!function own.mark", "metric_list": []}, {}),
    "shuffled rows": (CHOOSING | {"process_docs": "!function own.shuffle"}, {}),
    "choices in a chat": (CHOOSING, {"shots": 1, "system": "Be brief."}),
    "writing": (WRITING | {"filter_list": FILTERS, "gen_prefix": "It is"}, {"shots": 2}),
    "writing in a chat": (
        WRITING | {"filter_list": FILTERS, "generation_kwargs": LONGER},
        {"shots": 1, "chat": True},
    ),
}


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """A tiny model with a chat template, as Harmony runs it and as lm-eval does."""
    folder = tiny_checkpoint(tmp_path_factory.mktemp("chatty"), "gpt2")
    (folder / "chat_template.jinja").write_text(
        "{% for turn in messages %}[{{ turn.role }}] {{ turn.content }}</s>{% endfor %}"
        "{% if add_generation_prompt %}[assistant]:{% endif %}"
    )
    return models(str(folder))


def assert_agree(found):
    assert (found["marked_otherwise"], found["written_otherwise"]) == ([], [])
    assert found["largest_gap"] < 2e-3


@pytest.mark.parametrize("case", CASES)
def test_a_task_gets_lm_evals_outputs_and_marks(both, tmp_path, case):
    config, options = CASES[case]
    (tmp_path / "own.py").write_text(MASS)
    found = compare(load(task_file(tmp_path, config), **options), *both)
    assert_agree(found)
    assert 0 < found["score"] < 1


def test_a_group_gets_lm_evals_results_with_each_tasks_own_stops_and_examples(both, tmp_path):
    task_file(tmp_path, WRITING, "both_short", filter_list=FILTERS)
    task_file(tmp_path, WRITING, "both_long", rows(5, 20), filter_list=FILTERS, generation_kwargs=LONGER)
    benchmark = load(group_file(tmp_path, ["both_short", {"task": "both_long", "num_fewshot": 2}]))
    found = compare(benchmark, *both)
    assert_agree(found)
    assert (found["items"], found["metrics"]) == (17, ["exact_match_letter", "exact_match_whole"])
    assert (benchmark.items[-1].id, benchmark.items[-1].group) == ("long/4", "long")


@pytest.mark.parametrize("architecture", ["gpt2", "mamba", "t5"])
def test_a_continuation_is_right_if_the_model_would_write_it(tmp_path, architecture):
    scorer, peer = models(str(tiny_checkpoint(tmp_path / "model", architecture)))
    data = rows(40)
    prompts = [Prompt("", (Option(row["question"], "", ()),), generation=Generation((), 1)) for row in data]
    written = [output.response for batch in scorer.run(prompts) for output in batch.items]
    # Only a word with its space is tokenised as it was written.
    data = [
        row | {"answer": text}
        for row, text in zip(data, written, strict=True)
        if text.isascii() and text.strip()
    ]
    data = [row | {"answer": row["answer"] + " river" * (at % 2)} for at, row in enumerate(data)]
    config = {"output_type": "loglikelihood", "doc_to_text": "question", "doc_to_target": "answer"}
    benchmark = load(task_file(tmp_path, config, data=data))
    found = compare(benchmark, scorer, peer)
    assert found["marked_otherwise"] == []
    assert 0 < found["score"] < 1
    assert "perplexity (no mean over items)" in benchmark.notes[1]


@pytest.mark.slow
@needs_data
@pytest.mark.parametrize(
    ("task", "count", "options"),
    [("arc_easy", 30, {}), ("gsm8k", 8, {"shots": 1, "max_new_tokens": 24}), ("mmlu_stem", 2, {})],
)
def test_a_real_model_gets_lm_evals_results_on_its_own_tasks(task, count, options):
    assert_agree(compare(first_items(task, count, HUB, **options), *models(MODEL), HUB))


@pytest.mark.slow
@needs_data
@pytest.mark.parametrize("task", ["gsm8k", "bbh_zeroshot", "nq_open"])
def test_right_and_wrong_replies_to_its_own_tasks_get_lm_evals_marks(task):
    benchmark = first_items(task, 20, HUB)
    found = compare(benchmark, *scripted(benchmark), HUB)
    assert_agree(found)
    assert 0 < found["score"] < 1
