"""Prompts for the tests, and a slow, obvious pass that shares no code with the real one."""

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from harmony_assets.inference.checkpoints import locate
from harmony_assets.inference.options import LoadOptions
from harmony_assets.inference.scorer import load_scorer
from harmony_assets.prompts import Option, Prompt


def ask(question, choices, item_id="item"):
    context = f"Question: {question}\nAnswer:"
    asked = (len("Question: "), len("Question: ") + len(question))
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
    options = LoadOptions(**{"device": "cpu"} | options)
    return load_scorer(locate(str(folder), options, folder.parent / "digests"), options)


def collect(scorer, prompts):
    batches = list(scorer.run(prompts))
    return [item for batch in batches for item in batch.items], np.vstack([b.distributions for b in batches])


class Reference:
    def __init__(self, folder):
        self.model = AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager").eval()
        self.tokenizer = AutoTokenizer.from_pretrained(folder)

    def log_probabilities(self, tokens):
        with torch.no_grad():
            return self.model(torch.tensor([tokens])).logits[0].double().log_softmax(-1).numpy()

    def score(self, tokens, count):
        """The log-likelihood of the last `count` tokens."""
        table = self.log_probabilities(tokens[:-1])
        return sum(table[at - 1, tokens[at]] for at in range(len(tokens) - count, len(tokens)))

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
