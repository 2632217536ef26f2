"""Options that were given but have no effect on a benchmark: finding them, and refusing them.

Loading only notes them, so that a spec that was stored with one still loads. A request for one is refused,
unless heeding it could not have changed the items or the prompts: that only gets a warning.
"""

import logging
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from harmony_assets.benchmarks.catalog import CATALOG
from harmony_assets.benchmarks.columns.reading import Reading
from harmony_assets.benchmarks.columns.unused import Unused
from harmony_assets.benchmarks.options import HARMLESS, ReadOptions
from harmony_assets.benchmarks.protocols import Protocol
from harmony_assets.benchmarks.spec import BenchmarkSpec
from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.table import plain

_NO_EXAMPLES = "no examples are shown without --shots"


class UnusedOptionError(HarmonyError):
    """An option has no effect on this benchmark. It may have one on another that was named with it."""

    option = ""


def unused_options(spec: BenchmarkSpec, reading: Reading, pool: Reading | None) -> Unused:
    """Those of the spec's options that change nothing. `pool` is what its examples are drawn from."""
    why = dict(reading.unused)
    if entry := CATALOG.get(spec.dataset):
        why = {option.name: "the catalog says how its data is read" for option in fields(ReadOptions)}
        why["group_column"] += " (--tag-column takes any of its columns)"
        del why["tag_columns"]
        tags = {plain(name) for pair in entry.tags.items() for name in pair}
        if tags.issuperset(map(plain, ",".join(spec.ignore_columns or ()).split(","))):
            del why["ignore_columns"]
    if not pool:
        why |= dict.fromkeys(("examples_file", "examples_split"), _NO_EXAMPLES)
    elif spec.examples_file:  # that file is read with the same options
        idle = {*pool.unused, *(() if entry else ("answers_file",))}
        why = {name: reason for name, reason in why.items() if name in idle}
        why["examples_split"] = "the examples are in --examples-file"
    return {name: reason for name, reason in why.items() if getattr(spec, name) is not None}


def unused_notes(unused: Unused) -> list[str]:
    return [f"{_flag(name)} has no effect: {why}." for name, why in unused.items()]


def refuse_unused(spec: BenchmarkSpec, protocol: Protocol, unused: Unused, asked: Mapping[str, Any]) -> None:
    """Refuse an option that was `asked` for and has no effect on the benchmark, which has this spec."""
    why = dict(unused)
    if asked.get("seed") and not (spec.limit or (protocol.generation and protocol.generation.sampling)):
        why["seed"] = "it only says what --limit and --temperature draw"
    if asked.get("shot_seed") and not protocol.shots:
        why["shot_seed"] = _NO_EXAMPLES
    for name, reason in why.items():
        # --shots 0 is one of a series, whose other options stay the same.
        if asked.get(name) is None or (reason == _NO_EXAMPLES and asked.get("shots") == 0):
            continue
        message = f"{_flag(name)} has no effect on {spec.dataset}: {reason}."
        if name not in HARMLESS:
            error = UnusedOptionError(f"{message}\nLeave it out.")
            error.option = name
            raise error
        if name not in unused:  # those are among the benchmark's notes
            logging.getLogger(__name__).warning(message)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
