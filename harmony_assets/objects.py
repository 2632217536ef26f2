"""Naming what a Python caller hands over: models and benchmarks may be names, objects, or both by name."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from harmony_assets.errors import HarmonyError
from harmony_assets.pipeline.models import add_borrowed
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.request import register
from harmony_assets.pipeline.session import Session
from harmony_assets.pipeline.tables import is_table, kept_as_file


@contextmanager
def models_named(
    session: Session, models: Sequence[tuple[str | None, Any]], tokenizer: Any, **progress: Any
) -> Iterator[list[str]]:
    """The models' names. Those that are objects are borrowed until the block ends.

    `progress` is what `add_borrowed` takes of their training.
    """
    with ExitStack() as stack:
        named = []
        for name, model in models:
            if name is None and isinstance(model, str | Path):
                named.append(os.fspath(model))
            elif hasattr(model, "forward"):
                from harmony_assets.models.hf.borrowing import borrowed

                named.append(
                    add_borrowed(session, stack.enter_context(borrowed(model, tokenizer, name)), **progress)
                )
            else:
                raise HarmonyError(
                    f"A {type(model).__name__} is not a model{f' to be named {name}' * bool(name)}.\n"
                    'Give a hub id, a folder, or a model with tokenizer=. {"NAME": model} names the last.'
                )
        yield named


def pairs_of(session: Session, models: Sequence[str], benchmarks: Any, **changes: Any) -> list[Pair]:
    """`register`, for benchmarks that may be tables."""
    if type(benchmarks).__name__.endswith("DatasetDict"):
        raise HarmonyError(
            f"The data set has the splits {', '.join(benchmarks)}.\nGive one, as in data['test']."
        )
    with ExitStack() as stack:
        named = []
        for name, benchmark in members(benchmarks, alone=is_table(benchmarks)):
            if name is None and isinstance(benchmark, str | Path):
                named.append(os.fspath(benchmark))
            elif is_table(benchmark):
                named.append(stack.enter_context(kept_as_file(session, benchmark, name)))
            else:
                raise HarmonyError(
                    f"A {type(benchmark).__name__} is not a benchmark{f' to be named {name}' * bool(name)}.\n"
                    "Give a name, a file, or a table: a list of dicts, a DataFrame or a Dataset. "
                    '{"NAME": table} names a table.'
                )
        return register(session, models, named, **changes)


def members(given: Any, *, alone: bool) -> list[tuple[str | None, Any]]:
    """One thing, a list of them, or a mapping from their names, as a list of names and things."""
    if isinstance(given, Mapping):
        return [(str(name), member) for name, member in given.items()]
    several = not alone and hasattr(given, "__iter__") and not isinstance(given, str)
    return [(None, member) for member in (given if several else [given])]
