"""From what was asked for to the items and the protocol."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harmony_assets.benchmarks.catalog import CATALOG, PACKAGED, Entry
from harmony_assets.benchmarks.hub import hub_rows
from harmony_assets.benchmarks.items import Item, sample
from harmony_assets.benchmarks.jsonl import read_jsonl
from harmony_assets.benchmarks.protocols import PASSAGE_TEMPLATE, Protocol
from harmony_assets.benchmarks.spec import BenchmarkSpec
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id


@dataclass(frozen=True)
class Benchmark:
    """A benchmark that is ready to be scored."""

    spec: BenchmarkSpec
    items: tuple[Item, ...]
    protocol: Protocol
    accuracy: str  # the metric that counts as its accuracy

    @cached_property
    def item_set_id(self) -> str:
        return content_id(self.items)

    @property
    def metric(self) -> str:
        """The score that Harmony is measured on."""
        return self.spec.metric or self.accuracy


def load_benchmark(spec: BenchmarkSpec, mirror: Path | None = None) -> Benchmark:
    if entry := CATALOG.get(spec.dataset):
        items, protocol, accuracy = _catalog_items(entry, mirror), entry.protocol, entry.accuracy
    else:
        items, accuracy = read_jsonl(PACKAGED.get(spec.dataset, Path(spec.dataset))), "acc"
        protocol = Protocol(PASSAGE_TEMPLATE) if any(item.passage for item in items) else Protocol()
    return Benchmark(spec, tuple(sample(items, spec.limit, spec.seed)), protocol, accuracy)


def _catalog_items(entry: Entry, mirror: Path | None) -> list[Item]:
    items = []
    for position, row in enumerate(hub_rows(entry.repository, entry.config, entry.split, mirror)):
        try:
            items.append(entry.item(row, str(position)))
        except (KeyError, ValueError, TypeError, AttributeError) as error:
            raise HarmonyError(
                f"{entry.repository} ({entry.config}, {entry.split}), row {position + 1}: it does not have "
                f"the data set's usual columns ({error!r}).\nIf it came from a mirror, copy the file again."
            ) from error
    return items
