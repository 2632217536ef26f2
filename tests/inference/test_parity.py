"""The pass against lm-eval's, on the same weights and text."""

import numpy as np
import pytest

from harmony_assets.benchmarks.loading import load_benchmark
from harmony_assets.benchmarks.spec import BenchmarkSpec
from harmony_assets.inference.checkpoints import locate
from harmony_assets.inference.options import LoadOptions
from harmony_assets.inference.scorer import load_scorer
from harmony_assets.prompts import Option, Prompt
from tests.inference.reference import PROMPTS, ask, collect, scorer_for
from tests.shared_data import HUB, needs_data


def lm_eval_scores(folder, prompts, **settings):
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    peer = HFLM(str(folder), dtype="float32", device="cpu", batch_size=4, **settings)
    options = [option for prompt in prompts for option in prompt.options]
    requests = [Instance("loglikelihood", {}, (option.context, option.continuation), 0) for option in options]
    values = iter(peer.loglikelihood(requests, disable_tqdm=True))
    return [[next(values)[0] for _ in prompt.options] for prompt in prompts]


def assert_same(items, expected):
    for item, scores in zip(items, expected, strict=True):
        assert item.log_likelihoods == pytest.approx(scores, abs=1e-3)


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "qwen3"])
def test_log_likelihoods_match_lm_evals(tiny, architecture):
    prompts = [
        *PROMPTS,
        ask("Is a blank a choice?", ["", "no"]),
        Prompt("trailing space", (Option("Answer: ", "yes", ()), Option("Answer:\n", "no", ()))),
        Prompt("no context", (Option("", "the sun", ()), Option("", " water", ()))),
    ]
    items, _ = collect(scorer_for(tiny(architecture)), prompts)
    assert_same(items, lm_eval_scores(tiny(architecture), prompts))


def test_without_a_bos_truncation_matches_lm_evals(tiny):
    prompts = [ask("ice " * words, ["yes", "water and air"]) for words in range(5, 25)]
    items, _ = collect(scorer_for(tiny("gpt2"), max_length=24), prompts)
    assert {item.truncated for item in items} == {True, False}
    assert_same(items, lm_eval_scores(tiny("gpt2"), prompts, max_length=24))


@pytest.mark.slow
@needs_data
@pytest.mark.parametrize("model", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"])
@pytest.mark.parametrize(("name", "limit"), [("arc_easy", 50), ("boolq", 10), ("mmlu", 10)])
def test_real_models_match_lm_eval_on_real_items(model, name, limit, tmp_path):
    benchmark = load_benchmark(BenchmarkSpec(name, limit=limit), HUB)
    prompts = [benchmark.protocol.render(item) for item in benchmark.items]
    options = LoadOptions(device="cpu")
    checkpoint = locate(model, options, tmp_path)
    scorer = load_scorer(checkpoint, options)
    items, _ = collect(scorer, prompts)
    expected = lm_eval_scores(checkpoint.folder, prompts)
    assert scorer.fallback_reason is None
    assert_same(items, expected)
    for item, ours, theirs in zip(benchmark.items, items, expected, strict=True):
        lengths = np.array([len(answer) for answer in benchmark.protocol.answers(item)])
        assert np.argmax(ours.log_likelihoods) == np.argmax(theirs)
        assert np.argmax(ours.log_likelihoods / lengths) == np.argmax(theirs / lengths)
