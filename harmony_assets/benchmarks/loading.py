"""Load a benchmark: from its spec to its items, tags and protocol."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from harmony_assets.benchmarks.answers import (
    BITS,
    CHOICE_METRICS,
    MAJORITY,
    METRICS,
    OPEN_METRICS,
    P_BYTE,
    PASS_AT,
    Marking,
    is_of_samples,
    measured_on,
)
from harmony_assets.benchmarks.catalog import CATALOG, PACKAGED
from harmony_assets.benchmarks.columns.reading import Reading, read_benchmark, read_rows
from harmony_assets.benchmarks.columns.solutions import after_hashes, boxed
from harmony_assets.benchmarks.columns.tags import catalog_columns, named_columns, tag_columns
from harmony_assets.benchmarks.columns.unused import Unused
from harmony_assets.benchmarks.exported import read_exported
from harmony_assets.benchmarks.hub import catalog_rows, hub_rows
from harmony_assets.benchmarks.items import Item, sample
from harmony_assets.benchmarks.marking.maths import are_formulas
from harmony_assets.benchmarks.marking.numbers import has_number, is_number, is_quantity
from harmony_assets.benchmarks.options import NORMALISED_METRICS
from harmony_assets.benchmarks.protocols import (
    BETWEEN_EXAMPLES,
    WORKED_REPLY,
    Protocol,
    changed_protocol,
    default_protocol,
    for_reference,
    with_examples,
)
from harmony_assets.benchmarks.spec import (
    HUB_PREFIX,
    LM_EVAL_PREFIX,
    BenchmarkSpec,
    is_exported,
    protocol_file,
    slugify,
)
from harmony_assets.benchmarks.tags import Tagging, Tags, choose_tags
from harmony_assets.benchmarks.unused import unused_notes, unused_options
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import ADDED_LATER, canonical_json, content_id, list_id
from harmony_assets.method.samples import reported_ks
from harmony_assets.tabular.table import plain, quoted

if TYPE_CHECKING:
    from harmony_assets.benchmarks.lm_eval_tasks.assembling import Assembled

_LONGEST_REPLY = 8  # characters to a token, at most


@dataclass(frozen=True)
class Benchmark:
    """A benchmark that is ready to be scored."""

    spec: BenchmarkSpec
    items: tuple[Item, ...]
    protocol: Protocol
    accuracy: str  # the metric that counts as its accuracy
    metric: str  # the one that Harmony is measured on
    notes: tuple[str, ...] = ()  # how its file was understood
    skipped: tuple[str, ...] = ()  # the rows that were left out, and why
    tags: Tags = field(default_factory=dict, compare=False, repr=False, metadata={ADDED_LATER: True})
    unused: Unused = field(default_factory=dict, compare=False, metadata={ADDED_LATER: True})
    # The protocol's name and fingerprint without what changes no response, where it has any such option.
    asking: tuple[str, str] | None = field(default=None, metadata={ADDED_LATER: True})

    @property
    def marking(self) -> Marking | None:
        """How its responses are marked. None if the model writes none."""
        protocol, metrics = self.protocol, (self.accuracy, self.metric)
        if not protocol.generation:
            return None
        return Marking(
            protocol.answer_pattern,
            protocol.numeric or "numeric" in metrics,
            "math" in metrics,
            marker=protocol.marker,
            scorer=protocol.scorer,
            samples=protocol.samples,
            accuracy=self.accuracy if protocol.samples > 1 else "",
        )

    @cached_property
    def item_set_id(self) -> str:
        return content_id(self.items)

    def part_id(self, items: Sequence[Item]) -> str:
        """The id that some of its items, in its order, would have as a benchmark of their own."""
        if len(items) == len(self.items):
            return self.item_set_id
        return list_id(self._encoded[item.id] for item in items)

    @cached_property
    def _encoded(self) -> dict[str, str]:
        return {item.id: canonical_json(item) for item in self.items}


def load_benchmark(spec: BenchmarkSpec, mirror: Path | None = None) -> Benchmark:
    """Read the data, choose the items and settle the protocol. A `mirror` folder stands in for the hub."""
    if is_exported(spec):
        return _exported(spec)
    if spec.dataset.startswith(LM_EVAL_PREFIX):
        return _of_lm_eval(spec, mirror)
    entry, reading = CATALOG.get(spec.dataset), _read(spec, spec.split, mirror)
    usual, accuracy = (entry.protocol, entry.accuracy) if entry else _by_shape(reading, spec)
    protocol = changed_protocol(usual, spec, reading.items, spec.seed or 0)
    chosen = _of_subjects(reading.items, spec)
    _check_markable(spec, protocol, chosen)
    pool = _examples(spec, reading, mirror) if protocol.shots else None
    if pool:
        protocol = with_examples(protocol, pool.items, chosen, spec.shot_seed or 0)
    _check_metric(spec, protocol, chosen)
    accuracy = _accuracy(spec, accuracy)
    if spec.metric == BITS and protocol.style == "generate":
        protocol, accuracy = for_reference(protocol, spec), P_BYTE
    bare = replace(protocol, samples=1, scorer="")
    if spec.answer_pattern is not None:
        unpatterned = changed_protocol(usual, replace(spec, answer_pattern=None), reading.items)
        bare = replace(bare, answer_pattern=unpatterned.answer_pattern, custom=unpatterned.custom)
    asking = None if bare == protocol else (bare.name, bare.fingerprint)
    items = tuple(sample(chosen, spec.limit, spec.seed or 0))
    tagging = _tagging(spec, reading)
    unused = unused_options(spec, reading, pool)
    doubts = *_prompt_doubts(spec, reading, protocol, items), *_answer_doubts(spec, protocol, accuracy, items)
    notes = (*reading.notes, *tagging.notes, *doubts, *unused_notes(unused))
    metric, tags = measured_on(spec.metric or accuracy), tagging.tags(items)
    return Benchmark(spec, items, protocol, accuracy, metric, notes, reading.skipped, tags, unused, asking)


def _accuracy(spec: BenchmarkSpec, usual: str) -> str:
    if spec.scorer:
        return spec.scorer
    if spec.normalise:
        return NORMALISED_METRICS[spec.normalise]
    if spec.style == "written":
        return "acc"
    return spec.metric if spec.metric in ("numeric", "math") else usual


def _prompt_doubts(
    spec: BenchmarkSpec, reading: Reading, protocol: Protocol, items: Sequence[Item]
) -> Iterator[str]:
    """Notes on what the model is not shown under this protocol."""
    if spec.template and "{passage}" not in spec.template and any(item.passage for item in items):
        yield "The template has no {passage}, so the model is not shown the passages."
    if "{subject}" in f"{spec.template}{spec.description}" and not any(item.group for item in items):
        yield "The items have no groups, so {subject} is left empty."
    if reading.opening and spec.description is not None:
        yield "--description takes the place of the messages with which every chat starts."
    if protocol.withholds and (
        few := sum(len(protocol.examples_for(item)) < protocol.shots for item in items)
    ):
        yield f"Items with fewer than {protocol.shots} examples, as the rest give their answer away: {few:,}."


def _answer_doubts(
    spec: BenchmarkSpec, protocol: Protocol, accuracy: str, items: Sequence[Item]
) -> Iterator[str]:
    """Notes on how a file's open-ended answers are compared, and on those that the model cannot write."""
    if spec.dataset in CATALOG or protocol.style != "generate" or not (writing := protocol.generation):
        return
    if protocol.scorer:
        return
    if accuracy == "numeric" and not (protocol.numeric or spec.metric):
        yield "The answers are numbers with units, and only the numbers are compared."
    if "\n" in writing.stop and any("\n" in example.solution for example in protocol.examples):
        yield "The examples are worked in several lines, but a reply stops at its first (see --stop)."
    as_text = items if accuracy == "exact_match" else ()
    others = [item for item in as_text if not all(map(is_number, item.accepted))]
    if others and len(others) < len(items) / 2:
        yield (
            f"Most answers are numbers, but not that of item {others[0].id}, {quoted(others[0].accepted[0])}."
            " So all are compared as text, unless --metric math is given."
        )
    elif others and all(is_number(item.accepted[0].replace(",", ".")) for item in others):
        yield (
            f"Answers such as {quoted(others[0].accepted[0])} seem to have a decimal comma, and are compared "
            "as text. To compare numbers, write them with a point."
        )
    room = _LONGEST_REPLY * writing.max_new_tokens
    cut = sum(
        all(len(answer) > room or ("\n" in answer and "\n" in writing.stop) for answer in item.accepted)
        for item in items
    )
    if cut:
        yield f"Answers that are longer than the model may write (--stop, --max-new-tokens): {cut:,}."


def _tagging(spec: BenchmarkSpec, reading: Reading) -> Tagging:
    """Choose the tag columns. All the items count, so that every sample has the same columns."""
    ids, entry = [item.id for item in reading.items], CATALOG.get(spec.dataset)
    ignored = named_columns(spec.ignore_columns, reading.columns)
    if entry:
        rows = list(zip(ids, reading.cells, strict=True))
        columns = catalog_columns(spec.dataset, rows, entry.tags, spec.tag_columns, ignored)
    else:
        columns = tag_columns(
            spec.dataset,
            ids,
            reading.columns,
            lambda name: [row.get(plain(name)) for row in reading.cells],
            spec.tag_columns,
            reading.roles,
            ignored,
        )
    return choose_tags(spec.dataset, columns, reading.items)


def _exported(spec: BenchmarkSpec) -> Benchmark:
    whole, tags, asked = read_exported(spec)
    metric = measured_on(spec.metric or asked.metric)
    _check_metric(replace(spec, metric=BITS if metric == P_BYTE else metric), asked.protocol, whole)
    if metric == P_BYTE and asked.protocol.generation:
        raise HarmonyError(f"{spec.stem} is answered in writing, and has no {BITS}.\nLeave out --metric.")
    items = tuple(sample(_of_subjects(whole, spec), spec.limit, spec.seed or 0))
    note = f"It is asked as {protocol_file(Path(spec.dataset)).name} says."
    tags = {item.id: tags[item.id] for item in items if item.id in tags}
    return Benchmark(spec, items, asked.protocol, _accuracy(spec, asked.accuracy), metric, (note,), tags=tags)


def _of_lm_eval(spec: BenchmarkSpec, mirror: Path | None) -> Benchmark:
    tasks = _assembled(spec, mirror)
    reading, protocol = tasks.reading, tasks.protocol
    items, tagging = tuple(sample(reading.items, spec.limit, spec.seed or 0)), _tagging(spec, reading)
    bare = replace(protocol, samples=1, scorer="", marker="")
    return Benchmark(
        spec,
        items,
        protocol,
        tasks.accuracy,
        tasks.metric,
        notes=(*reading.notes, *tagging.notes, *unused_notes(reading.unused)),
        tags=tagging.tags(items),
        unused=reading.unused,
        asking=(bare.name, bare.fingerprint) if protocol.generation else None,
    )


def _assembled(spec: BenchmarkSpec, mirror: Path | None) -> "Assembled":
    from harmony_assets.benchmarks.lm_eval_tasks.assembling import assemble

    return assemble(spec, mirror)


def read_data(spec: BenchmarkSpec, mirror: Path | None) -> Reading:
    """Read all the items of the spec's split, each with its whole row."""
    if spec.dataset.startswith(LM_EVAL_PREFIX):
        return _assembled(spec, mirror).reading
    return _read(spec, spec.split, mirror)


def _read(spec: BenchmarkSpec, split: str | None, mirror: Path | None) -> Reading:
    if entry := CATALOG.get(spec.dataset):
        items, cells = zip(*catalog_rows(entry, split or entry.split, mirror), strict=True)
        return Reading(items, cells=cells, columns=tuple(cells[0]))
    if spec.dataset.startswith(HUB_PREFIX):
        repository, _, config = spec.dataset.removeprefix(HUB_PREFIX).rpartition("/")
        rows = hub_rows(repository, config, split or "test", mirror)
        return read_rows(rows, f"{repository} ({config}, {split or 'test'})", spec)
    if split:
        raise HarmonyError(
            f"{spec.dataset} is not on the hub, so it has no split {split}.\nName that split's file."
        )
    if not (spec.is_file or spec.dataset in PACKAGED):
        raise HarmonyError(f'There is no benchmark "{spec.dataset}".\nDefine it in harmony.toml.')
    return read_benchmark(PACKAGED.get(spec.dataset, Path(spec.dataset)), spec)


def _by_shape(reading: Reading, spec: BenchmarkSpec) -> tuple[Protocol, str]:
    """The protocol and the accuracy metric that suit a file's items."""
    items = reading.items
    protocol = default_protocol(
        "blank" if reading.blanks else "cloze" if items[0].choices else "generate", items
    )
    if opening := reading.opening.replace("{", "{{").replace("}", "}}"):
        protocol = replace(
            protocol, description=opening + ("" if spec.chat or spec.system else BETWEEN_EXAMPLES)
        )
    if items[0].choices:
        return protocol, "acc"
    if not (answers := [answer for item in items for answer in item.accepted]):
        return replace(protocol, generation=WORKED_REPLY), "exact_match"
    generation = WORKED_REPLY if _is_worked(items) else protocol.generation
    protocol = replace(protocol, numeric=all(map(is_number, answers)), generation=generation)
    if all(map(is_quantity, answers)):
        return protocol, "numeric"
    return protocol, "math" if are_formulas(answers) else "exact_match"


def _is_worked(items: Sequence[Item]) -> bool:
    """Whether most answers were taken from the box in a worked solution."""
    solutions = [item.solution for item in items if not after_hashes(item.solution)]
    return sum(bool(boxed(solution)) for solution in solutions) > len(items) / 2


def _of_subjects(items: Sequence[Item], spec: BenchmarkSpec) -> Sequence[Item]:
    """The items of the groups that --subjects names."""
    if not spec.subjects:
        return items
    groups = sorted({item.group for item in items if item.group})
    chosen: set[str] = set()
    for name in spec.subjects:
        matches = (
            [name] if name in groups else [group for group in groups if _spelling(group) == _spelling(name)]
        )
        if len(matches) != 1:
            close = matches or difflib.get_close_matches(name, groups, n=3)
            hint = (
                f"Did you mean {' or '.join(close)}?"
                if close
                else f"It has {', '.join(groups) or 'no groups'}."
            )
            raise HarmonyError(f'{spec.stem} has no subject "{name}".\n{hint}')
        chosen.update(matches)
    return [item for item in items if item.group in chosen]


def _spelling(name: str) -> str:
    return slugify(name).replace("-", "_")


def _examples(spec: BenchmarkSpec, reading: Reading, mirror: Path | None) -> Reading:
    """The pool from which few-shot examples are drawn: another split or file.

    Data that has none lends its own items, and no item is then shown as its own example.
    """
    entry = CATALOG.get(spec.dataset)
    split = spec.examples_split or (entry.examples_split if entry else None)
    if entry and split == spec.split and not spec.examples_split:
        split = entry.split if split else None
    if not entry:
        spec = replace(spec, answers_file=None)  # it has the items' answers, and not the examples'
    if spec.examples_file:
        pool = _read(replace(spec, dataset=spec.examples_file), None, mirror)
    else:
        pool = _read(spec, split, mirror) if split else reading
    if bool(pool.items[0].choices) != bool(reading.items[0].choices):
        raise HarmonyError("The examples are of another kind than the items.\nGive other examples.")
    if not all(item.choices or item.accepted for item in pool.items):
        raise HarmonyError("The examples have no answers to show.\nGive --examples-file, or --shots 0.")
    if pool.opening not in ("", reading.opening):
        raise HarmonyError(
            f"The examples' chats start with {quoted(pool.opening)}, and the items' do not.\n"
            "Give examples that start as the items do."
        )
    return pool


def _check_markable(spec: BenchmarkSpec, protocol: Protocol, items: Sequence[Item]) -> None:
    if not (protocol.marker or protocol.scorer or all(item.choices or item.accepted for item in items)):
        raise HarmonyError(
            f"{spec.stem} has no answer key, so its responses need a judge, a classifier or a function.\n"
            "Define one as [scorers.NAME] in harmony.toml, and give --scorer NAME."
        )


def _check_metric(spec: BenchmarkSpec, protocol: Protocol, items: Sequence[Item]) -> None:
    if not spec.metric or protocol.scorer:  # a scorer's metrics are checked when it is looked up
        return
    if spec.metric not in (offered := _offered(protocol, items)):
        known = spec.metric in METRICS or is_of_samples(spec.metric)
        lacks = f"{spec.stem} has no {spec.metric} under this protocol"
        raise HarmonyError(
            f"{lacks if known else f'There is no metric {quoted(spec.metric)}'}.\n"
            f"Choose one of {', '.join(offered)}."
        )


def _offered(protocol: Protocol, items: Sequence[Item]) -> list[str]:
    """The metrics that Harmony can be measured on under the protocol."""
    best_of = [PASS_AT.format(k) for k in reported_ks(protocol.samples)]
    sampled = [*best_of, MAJORITY] if best_of else []
    if protocol.marker and protocol.generation:
        return [*Marking(marker=protocol.marker).mark("", items[0]).marks, *best_of]
    if protocol.style == "generate":
        numbers = all(any(map(has_number, item.accepted)) for item in items)
        return [*(name for name in OPEN_METRICS if numbers or name != "numeric"), *(sampled or [BITS])]
    if protocol.style == "written":
        return ["acc", *sampled]
    choices = () if protocol.style == "reference" else CHOICE_METRICS
    return [*(name for name in choices if protocol.pmi or name != "acc_pmi"), BITS]
