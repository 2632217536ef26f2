"""Prompts for the tests, and a slow, obvious pass that shares no code with the real one."""

import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoTokenizer

from harmony_assets.models.base import Generation, ModelSettings, Option, Prompt
from harmony_assets.models.hf.checkpoints import locate
from harmony_assets.models.hf.scorer import load_scorer

EXAMPLES = "Question: What melts ice?\nAnswer: Heat from the sun.\n\nQuestion: Кто?\nAnswer: 水\n\n" * 2
OTHER_EXAMPLES = "Question: Who wrote that book?\nAnswer: maybe a cell\n\n" * 4


def ask_openly(question, item_id="item", examples="", **generation):
    (option,) = ask(question, [""], examples=examples).options
    return Prompt(item_id, (Option(option.context, "", option.own[:1]),), generation=Generation(**generation))


def ask(question, choices, item_id="item", examples=""):
    context = f"{examples}Question: {question}\nAnswer:"
    asked = (len(f"{examples}Question: "), len(f"{examples}Question: {question}"))
    start = len(context) + 1
    options = (Option(context, f" {choice}", (asked, (start, start + len(choice)))) for choice in choices)
    return Prompt(item_id, tuple(options))


PROMPTS = [
    ask("What melts ice?", ["heat", "the sun", "the river", "cold air"]),
    ask("What melts ice in the river when there is more light from the sun?", ["heat", "water and air"]),
    ask("Who?", ["A", "B", "C"]),
    ask("水は何度で凍る？", ["零度", "сто градусов 🔥"]),
    ask("Which is the smallest unit of life?", ["a cell", "a cell wall", "a book", "a cell"]),
    Prompt(  # the contexts differ, and the continuation is shared
        "blank",
        tuple(
            Option(f"The price of {word}", " rises", ((0, 19 + len(word)),)) for word in ("water", "light")
        ),
    ),
    ask("Yes or no?", ["yes", "no", "maybe"]),
]


def scorer_for(folder, **options):
    options = ModelSettings(**{"device": "cpu"} | options)
    return load_scorer(locate(str(folder), options, folder.parent / "digests"), options)


def collect(scorer, prompts):
    batches = list(scorer.run(prompts))
    return [item for batch in batches for item in batch.items], np.vstack([b.distributions for b in batches])


class Reference:
    def __init__(self, folder):
        kind = getattr(transformers, AutoConfig.from_pretrained(folder).architectures[0])
        self.model = kind.from_pretrained(folder, attn_implementation="eager").eval()
        self.tokenizer = AutoTokenizer.from_pretrained(folder)

    def log_probabilities(self, tokens):
        with torch.no_grad():
            return self.model(torch.tensor([tokens])).logits[0].double().log_softmax(-1).numpy()

    def score(self, tokens, count):
        """The log-likelihood of the last `count` tokens."""
        table = self.log_probabilities(tokens[:-1])
        return sum(table[at - 1, tokens[at]] for at in range(len(tokens) - count, len(tokens)))

    def write(self, tokens, generation, ends=(1,)):
        """Greedy, running the whole sequence again for each token."""
        new = []
        while len(new) < generation.max_new_tokens:
            token = int(self.log_probabilities(tokens + new)[-1].argmax())
            if token in ends:
                break
            new.append(token)
        text = self.tokenizer.decode(new, skip_special_tokens=True)
        return text[: min((text.index(stop) for stop in generation.stop if stop in text), default=None)]

    def run(self, prompt):
        contexts = [self.tokenizer.encode(option.context) for option in prompt.options]
        scores, distributions = [], []
        for index, (option, context) in enumerate(zip(prompt.options, contexts, strict=True)):
            encoded = self.tokenizer(option.context + option.continuation, return_offsets_mapping=True)
            tokens = encoded["input_ids"]
            scores.append(self.score(tokens, len(tokens) - len(context)))
            table = self.log_probabilities(tokens)
            own = {character for span in option.own for character in range(*span)}
            for at, offsets in enumerate(encoded["offset_mapping"]):
                common = all(other[: at + 1] == tokens[: at + 1] for other in contexts)
                if own & set(range(*offsets)) and (index == 0 or not common):
                    distributions.append(np.exp(table[at]))
        return scores, np.mean(distributions, axis=0)


def assert_matches_reference(folder, scorers, prompts=PROMPTS):
    reference = Reference(folder)
    scores, expected = zip(*map(reference.run, prompts), strict=True)
    for one in scorers:
        items, distributions = collect(one, prompts)
        for item, values in zip(items, scores, strict=True):
            assert item.log_likelihoods == pytest.approx(values, abs=2e-4)
        np.testing.assert_allclose(distributions, expected, rtol=2e-4)


def assert_resumes(make_scorer, prompts):
    """A fresh scorer, started at any batch, gives the bits of one that ran all along."""
    whole = list(make_scorer().run(prompts))
    assert len(whole) > 3
    done = 0
    for index, batch in enumerate(whole):
        resumed = list(make_scorer().run(prompts[done:]))
        assert [(b.items, b.distributions.tobytes()) for b in resumed] == [
            (b.items, b.distributions.tobytes()) for b in whole[index:]
        ]
        done += len(batch.items)
    assert done == len(prompts)


def edit_weights(source, folder, change):
    shutil.copytree(source, folder)
    weights = load_file(source / "model.safetensors")
    weights = {name: tensor.clone() for name, tensor in weights.items()}
    change(weights)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder
