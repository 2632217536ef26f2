"""A task's or a group's items as one benchmark, with the protocol and the metrics that they share."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harmony_assets.benchmarks.answers import BITS, CHOICE_METRICS, PASS_AT, measured_on
from harmony_assets.benchmarks.columns import vocabulary
from harmony_assets.benchmarks.columns.reading import Reading
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.lm_eval_tasks import library, options
from harmony_assets.benchmarks.lm_eval_tasks.asking import Asked, Asking, ask
from harmony_assets.benchmarks.lm_eval_tasks.data import Data
from harmony_assets.benchmarks.lm_eval_tasks.finding import Found, Task, find
from harmony_assets.benchmarks.lm_eval_tasks.marking import Rules
from harmony_assets.benchmarks.lm_eval_tasks.refusals import writes
from harmony_assets.benchmarks.options import NORMALISED_METRICS
from harmony_assets.benchmarks.protocols import LM_EVAL_STYLE, Protocol, changed_protocol
from harmony_assets.benchmarks.spec import LM_EVAL_PREFIX, BenchmarkSpec
from harmony_assets.errors import HarmonyError
from harmony_assets.method.samples import reported_ks
from harmony_assets.models.base import Generation
from harmony_assets.tabular.table import plain
from harmony_assets.text import some


@dataclass(frozen=True)
class Assembled:
    """All the items of the chosen tasks, and how they are asked and marked."""

    reading: Reading
    protocol: Protocol
    accuracy: str
    metric: str


def assemble(spec: BenchmarkSpec, mirror: Path | None) -> Assembled:
    source = spec.dataset.removeprefix(LM_EVAL_PREFIX)
    found, data = find(source), Data(mirror)
    tasks = options.chosen_tasks(found, spec)
    options.check_options(spec, found, tasks[0])
    protocol = _protocol(found, tasks, spec)
    asked = [ask(task, _asking(spec, protocol, options.subject(found, task)), data) for task in tasks]
    items = tuple(
        item for task, own in zip(tasks, asked, strict=True) for item in _placed(found, task, own, spec)
    )
    protocol = replace(
        protocol, shots=max(own.shots for own in asked), pmi=protocol.pmi or any(own.pmi for own in asked)
    )
    if spec.scorer:
        reading = _reading(items, spec, asked, list(_doubts(found, asked, items, spec)))
        return Assembled(reading, protocol, spec.scorer, spec.metric or spec.scorer)
    kept, left_out = _shared_metrics(found, asked, protocol)
    keyed = not protocol.generation and all(item.answer is not None or not item.choices for item in items)
    accuracy, metric = _measured(spec, found, kept, protocol, items[0], keyed=keyed)
    if protocol.generation:
        kept.sort(key=lambda name: name != accuracy)
    notes = [
        f"lm-eval {library.version()} words and marks the items. Its metrics: {', '.join(kept)}.",
        *([f"Metrics that are left out: {left_out}."] if left_out else []),
        *_doubts(found, asked, items, spec),
    ]
    protocol = replace(protocol, marker=Rules(source, found.id, kept, keyed).marker)
    return Assembled(_reading(items, spec, asked, notes), protocol, accuracy, metric)


def _protocol(found: Found, tasks: Sequence[Task], spec: BenchmarkSpec) -> Protocol:
    """The protocol, but for what only the data can tell. An item's own task says where its reply ends."""
    if not writes(tasks[0].config):
        return replace(changed_protocol(Protocol(), spec, ()), style=LM_EVAL_STYLE)
    spec = replace(spec, **options.sampling(found, tasks, spec))
    protocol = changed_protocol(Protocol(style="generate", generation=Generation()), spec, (), spec.seed or 0)
    assert protocol.generation
    stops, limits = zip(*map(options.ending, tasks), strict=True)
    generation = replace(
        protocol.generation,
        stop=spec.stop or tuple(dict.fromkeys(stop for own in stops for stop in own)),
        max_new_tokens=protocol.generation.max_new_tokens if _sets_limit(spec) else max(limits),
    )
    return replace(protocol, style=LM_EVAL_STYLE, generation=generation)


def _sets_limit(spec: BenchmarkSpec) -> bool:
    """Whether the tasks' own limit gives way. It leaves no room for reasoning."""
    return bool(spec.max_new_tokens or spec.thinking)


def _asking(spec: BenchmarkSpec, protocol: Protocol, subject: str | None) -> Asking:
    description = spec.description and spec.description.format(subject=(subject or "").replace("_", " "))
    return Asking(spec.split, spec.shots, spec.shot_seed, description, protocol.chat, protocol.system)


def _placed(found: Found, task: Task, asked: Asked, spec: BenchmarkSpec) -> Iterator[Item]:
    """A task's items as members of its group, each with the task's own end for a reply."""
    subject, (stop, limit) = options.subject(found, task), options.ending(task)
    ending: dict[str, object] = {} if spec.stop else {"stop": stop}
    ending |= {} if _sets_limit(spec) else {"max_new_tokens": limit}
    for item in asked.items:
        if writes(task.config):
            item = replace(item, details=json.dumps(json.loads(item.details) | {"ending": ending}))
        yield replace(item, id=f"{subject}/{item.id}", group=subject) if subject else item


def _shared_metrics(found: Found, asked: Sequence[Asked], protocol: Protocol) -> tuple[list[str], str]:
    """The metrics that can be used for all the tasks, the main one first, and words on the others."""
    faults = {
        name: next(filter(None, (own.metrics.get(name, "not in every task") for own in asked)), None)
        for name in dict.fromkeys(name for own in asked for name in own.metrics)
    }
    if any(own.pmi for own in asked) and faults.get("acc_mutual_info"):
        raise HarmonyError(
            f"Only some tasks of {found.name} have acc_mutual_info.\n"
            "Choose those, or the others, with --subjects."
        )
    left_out = some((f"{name} ({fault})" for name, fault in faults.items() if fault), 6)
    if not (kept := [name for name, fault in faults.items() if not fault]):
        way_out = "Choose another task" + ", or mark its responses with --scorer" * bool(protocol.generation)
        if any(None in own.metrics.values() for own in asked):
            way_out = "Choose tasks that share one with --subjects"
        raise HarmonyError(
            f"{found.name} has no metric that scores each item from 0 to 1: {left_out or 'it gives none'}.\n"
            f"{way_out}."
        )
    return sorted(kept, key=lambda name: name != found.metric), left_out


def _measured(
    spec: BenchmarkSpec, found: Found, kept: list[str], protocol: Protocol, first: Item, *, keyed: bool
) -> tuple[str, str]:
    """The metric that counts as the accuracy, and the one that Harmony is measured on."""
    added = [PASS_AT.format(k) for k in reported_ks(protocol.samples)]
    if keyed:
        added += [name for name in CHOICE_METRICS if first.choices and (protocol.pmi or name != "acc_pmi")]
        added.append(BITS)
    offered = list(dict.fromkeys([*kept, *added]))
    normalised = spec.normalise and NORMALISED_METRICS[spec.normalise]
    for name in (normalised, spec.metric):
        if name and name not in offered:
            raise HarmonyError(f"{found.name} has no {name}.\nGive --metric one of {', '.join(offered)}.")
    accuracy = normalised or (spec.metric if spec.metric and spec.metric in kept else kept[0])
    return accuracy, measured_on(spec.metric or accuracy)


def _doubts(
    found: Found, asked: Sequence[Asked], items: Sequence[Item], spec: BenchmarkSpec
) -> Iterator[str]:
    """Notes on where the figure is not lm-eval's, or not what it seems."""
    if len({len(own.items) for own in asked}) > 1 and not found.by_size:
        yield "Every item counts the same here. In lm-eval's figure for this group, every task does."
    if len(shots := {own.shots for own in asked}) > 1:
        yield f"The tasks show from {min(shots)} to {max(shots)} examples."
    if (repeats := max(own.repeats for own in asked)) > 1 and not spec.samples:
        yield f"lm-eval writes {repeats} responses to each item, and Harmony one (see --samples)."
    if leaked := sum(own.leaked for own in asked):
        yield f"Items that are among their own examples, as in lm-eval: {leaked:,}."
    if keyless := [item.id for item in items if item.choices and item.answer is None and not item.accepted]:
        if len(keyless) == len(items):
            raise HarmonyError(
                f"No item of {found.name} has a right answer among its choices.\n"
                "Give --split one whose answers are public, or correct the task's doc_to_target."
            )
        yield f"Items with no right answer among their choices, which score 0 as in lm-eval: {some(keyless)}."


def _reading(
    items: tuple[Item, ...], spec: BenchmarkSpec, asked: Sequence[Asked], notes: list[str]
) -> Reading:
    docs = [json.loads(item.details)["doc"] for item in items]
    columns = tuple(dict.fromkeys(name for doc in docs for name in doc))
    names = {name: plain(name) for name in columns}
    unused = options.idle_options(spec)
    if spec.shot_seed and any(own.shots for own in asked) and not any(own.drawn for own in asked):
        unused["shot_seed"] = "the task always shows its first examples"
    return Reading(
        items,
        notes=tuple(notes),
        cells=tuple({names[name]: cell for name, cell in doc.items()} for doc in docs),
        columns=columns,
        roles={name: "answer" for name in names.values() if name in vocabulary.ANSWER},
        unused=unused,
    )
