"""One task's items, each with the prompt that lm-eval would put to a model."""

import json
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from harmony_assets.benchmarks import hub
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.lm_eval_tasks import library, metrics
from harmony_assets.benchmarks.lm_eval_tasks.building import hub_metrics, with_data
from harmony_assets.benchmarks.lm_eval_tasks.data import Data
from harmony_assets.benchmarks.lm_eval_tasks.finding import Task
from harmony_assets.benchmarks.lm_eval_tasks.wording import own_spans
from harmony_assets.benchmarks.protocols import BLANK
from harmony_assets.errors import HarmonyError
from harmony_assets.models.base import Span

_SEED = 1234  # lm-eval's default, for the examples and for NumPy
_TRIED = 20  # items on which a task's metrics are tried


@dataclass(frozen=True)
class Asking:
    """What the user's options change in a task's prompts."""

    split: str | None
    shots: int | None
    shot_seed: int | None
    description: str | None
    chat: bool
    system: str


@dataclass(frozen=True)
class Asked:
    """A task's items, and what it says of them all."""

    items: list[Item]  # their details hold the prompt, and all that marking needs
    metrics: dict[str, str | None]  # why each cannot be used, or None if it can
    shots: int
    drawn: bool  # the examples are random
    repeats: int
    pmi: bool
    leaked: int  # items that are among their own examples


def ask(task: Task, how: Asking, data: Data) -> Asked:
    key = "items", task.name, task.id, how, str(data.mirror)
    held = library.cached(key, data.id(task), partial(_asked, task, how, data))
    items = [
        Item(**item | {"choices": tuple(item["choices"]), "accepted": tuple(item["accepted"])})
        for item in held["items"]
    ]
    return Asked(**held | {"items": items})


def _asked(task: Task, how: Asking, data: Data) -> dict[str, Any]:
    way_out = "Correct the task's file." if task.folder else "Check its data and options, or choose another."
    with (
        library.calling(f"prepare the task {task.name}", way_out),
        hub.quietly(offline=False),
        _seeded(),
        TemporaryDirectory() as scratch,
    ):
        from lm_eval.api import task as task_module
        from lm_eval.api.samplers import FirstNSampler

        built = with_data(task, _changes(task, how), data, scratch)
        if (shots := built.config.num_fewshot) > (pool := len(built.sampler.df) if shots else 0):
            raise HarmonyError(f"{task.name} has only {pool} examples, not {shots}.\nAsk for fewer --shots.")
        built.set_fewshot_seed(how.shot_seed or _SEED)
        with library.swapped(task_module, "tqdm", lambda steps, **_: steps):
            built.build_all_requests(
                system_instruction=how.system or None,
                apply_chat_template=how.chat,
                fewshot_as_multiturn=True,
                chat_template=(lambda turns, **_: turns) if how.chat else None,
            )
        requests = [list(own) for _, own in groupby(built.instances, lambda request: request.doc_id)]
        items = _items(built, requests)
        tried = list(zip(requests, items, strict=True))[:: -(-len(items) // _TRIED)]
        verdicts = metrics.usable(built, [trial for own in tried for trial in _trials(built, *own)])
        verdicts |= dict.fromkeys(metrics.voting_filters(built), "a vote among responses")
        verdicts |= dict.fromkeys(hub_metrics(task), "not one of lm-eval's own")
        main = next((name for name, fault in verdicts.items() if not fault), None)
        if built.OUTPUT_TYPE == "multiple_choice" and main:
            items = [_with_key(built, *own, main) for own in zip(requests, items, strict=True)]
    return {
        "items": [
            vars(item) | {"choices": list(item.choices), "accepted": list(item.accepted)} for item in items
        ],
        "metrics": verdicts,
        "shots": shots,
        "drawn": bool(shots) and not isinstance(built.sampler, FirstNSampler),
        "repeats": built.config.repeats,
        "pmi": "acc_mutual_info" in built._metric_fn_list,
        "leaked": sum(_is_own_example(built, own[0]) for own in requests) if shots else 0,
    }


def _changes(task: Task, how: Asking) -> dict[str, Any]:
    own = task.config.get("num_fewshot")
    if how.shots and own == 0:
        raise HarmonyError(
            f"The task {task.name} sets num_fewshot to 0, so it takes no examples.\nLeave out --shots."
        )
    if how.chat and task.config.get("gen_prefix"):
        raise HarmonyError(
            f"The task {task.name} begins the model's reply for it (gen_prefix), which Harmony cannot do in "
            "a chat.\nScore it without --chat, --system and --thinking."
        )
    changes: dict[str, Any] = {"num_fewshot": own or 0 if how.shots is None else how.shots}
    if how.split:
        changes["test_split"] = how.split
    if how.description is not None:  # lm-eval takes it for a template
        changes["description"] = how.description and f"{{% raw %}}{how.description}{{% endraw %}}"
    return changes


@contextmanager
def _seeded() -> Iterator[None]:
    """Seed the global generators as lm-eval does, for the tasks that shuffle their choices with them."""
    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(0)
    np.random.seed(_SEED)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])  # noqa: NPY002


def _items(built: Any, requests: list[list[Any]]) -> list[Item]:
    docs, chooses = [own[0].doc for own in requests], built.OUTPUT_TYPE == "multiple_choice"
    choices = [tuple(built.doc_to_choice(doc)) if chooses else () for doc in docs]
    texts = [
        own if built.multiple_input else (built.doc_to_text(doc),)
        for doc, own in zip(docs, choices, strict=True)
    ]
    spans = iter(own_spans([text for own in texts for text in own]))
    # Choices that most items share are labels, such as letters, and say nothing of an item.
    labels = len({choice for own in choices for choice in own}) <= min(len(docs), 2 * max(map(len, choices)))
    items = []
    for position, (doc, asked, options, own) in enumerate(zip(docs, requests, choices, texts, strict=True)):
        places = [next(spans) for _ in own]
        details = _prompt(asked[: len(options) or 1], own, places, scored_are_own=chooses and not labels)
        details |= {
            "task": built.task_name,
            "doc": doc,
            "several": [built.multiple_input, built.multiple_target],
        }
        item = Item(
            str(position), own[0][slice(*places[0])], options, None, details=json.dumps(details, default=str)
        )
        if built.multiple_input:
            item = replace(item, question=f"{BLANK} {built.doc_to_target(doc)}")
        items.append(item if chooses else replace(item, accepted=_accepted(built, doc)))
    return items


def _prompt(
    requests: Sequence[Any], texts: Sequence[str], places: Sequence[Span], *, scored_are_own: bool
) -> dict[str, Any]:
    """An item's requests as `Protocol.render` reads them. `places` are its own words in `texts`."""
    turns, contexts = None, []
    for request, text, (start, stop) in zip(requests, texts, places, strict=False):
        context = request.args[0]
        if isinstance(context, list):
            turns, context = (
                [[turn["role"], turn["content"]] for turn in context[:-1]],
                context[-1]["content"],
            )
        offset = context.rindex(text)
        contexts.append([context, offset + start, offset + stop])
    prompt: dict[str, Any] = {"turns": turns, "contexts": contexts}
    if requests[0].request_type == "generate_until":
        return prompt
    scored = [request.args[1] for request in requests]
    if not all(isinstance(text, str) for text in scored):
        raise TypeError("doc_to_target does not give a text")
    return prompt | {"scored": scored, "own": scored_are_own}


def _accepted(built: Any, doc: dict[str, Any]) -> tuple[str, ...]:
    target = built.doc_to_target(doc)
    if isinstance(target, int) and built.config.doc_to_choice:
        target = built.doc_to_choice(doc)[target]
    texts = (
        str(one).strip() for one in (target if isinstance(target, list) else [target]) if one is not None
    )
    return tuple(filter(None, texts))


def _trials(built: Any, requests: Sequence[Any], item: Item) -> Iterator[dict[str, metrics.Result]]:
    """An item's results for made-up outputs, good and bad."""
    if built.OUTPUT_TYPE == "generate_until":
        outputs: list[Any] = [[reply] for reply in ("", *item.accepted[:1], item.question[:200])]
    else:
        outputs = [_favouring(at, len(requests)) for at in range(max(len(item.choices), 2))]
    return (metrics.results(built, requests[0].doc, own) for own in outputs)


def _favouring(favoured: int, count: int) -> list[tuple[float, bool]]:
    """Log-likelihoods that put one choice first under any normalisation."""
    return [(-1e-6, True) if at == favoured else (-50.0, False) for at in range(count)]


def _with_key(built: Any, requests: Sequence[Any], item: Item, metric: str) -> Item:
    """The item with its right choice. If it has several, they are its accepted answers."""
    doc, places = requests[0].doc, range(len(item.choices))
    if built.config.process_results:  # its target may mean anything, so it is asked about each choice
        scores = (metrics.results(built, doc, _favouring(at, len(requests)))[metric].value for at in places)
        right = [at for at, score in enumerate(scores) if score > 0.5]
    else:
        key = built.doc_to_text(doc) if built.multiple_input else built.doc_to_target(doc)
        key = item.choices.index(key) if isinstance(key, str) and key in item.choices else key
        right = [at for at in places if at in (key if isinstance(key, list) else [key])]
    if len(right) == 1:
        return replace(item, answer=right[0])
    return replace(item, accepted=tuple(item.choices[at] for at in right))


def _is_own_example(built: Any, request: Any) -> bool:
    text, context = built.doc_to_text(request.doc), request.args[0]
    whole = "".join(turn["content"] for turn in context) if isinstance(context, list) else context
    return isinstance(text, str) and whole.count(text) > 1 and request.doc in built.sampler.df
