"""From what a person typed to a benchmark's slug, and from that to its items."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from harmony_assets.benchmarks.catalog import CATALOG, PACKAGED
from harmony_assets.benchmarks.loading import Benchmark, load_benchmark
from harmony_assets.benchmarks.spec import BenchmarkSpec, parse_benchmark
from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.pipeline.naming import is_gone, unique_name
from harmony_assets.pipeline.session import Session
from harmony_assets.store import names


def add_benchmark(
    session: Session,
    text: str,
    *,
    private: bool | None = None,
    relative_to: Path | None = None,
    **changes: Any,
) -> str:
    """Register a benchmark, with `changes` to its spec unless they are None. Returns its slug."""
    spec = _parse(session, text, relative_to)
    spec = replace(spec, **{key: value for key, value in changes.items() if value is not None})
    spec = spec if spec.limit else replace(spec, seed=0)
    if private:
        names.set_private(session.store, spec.dataset, True)
    with session.store.lock("names"):
        name = _slug(spec, _known(session))
        if name not in session.benchmarks:
            _load(session, name, spec)
    return name


def check_benchmark(session: Session, text: str) -> None:
    """Raise what `add_benchmark` would for a name in harmony.toml, short of downloading anything."""
    if _parse(session, text, session.workspace.home).is_file or session.workspace.mirror:
        add_benchmark(session, text, relative_to=session.workspace.home)


def get_benchmark(session: Session, name: str) -> Benchmark:
    """The benchmark under a partition key, which may have been typed into Dagster's UI."""
    if name not in session.benchmarks:
        known = _known(session)
        spec = known.get(name) or parse_benchmark(name, known)
        if name not in known and name != (slug := _slug(spec, known)):
            raise HarmonyError(
                f'"{name}" cannot be a benchmark\'s partition key: its name would be {slug}.\n'
                "Launch the job `score` with it instead, which adds it under that name."
            )
        _load(session, name, spec)
    return session.benchmarks[name]


def _parse(session: Session, text: str, relative_to: Path | None) -> BenchmarkSpec:
    beside = relative_to is not None and (relative_to / text).is_file()
    return parse_benchmark(str(relative_to / text) if relative_to and beside else text, _known(session))


def _known(session: Session) -> dict[str, BenchmarkSpec]:
    """The slugs in use. A name in harmony.toml means the file that it names now."""
    defined = {name: str(Path(entry.path).resolve()) for name, entry in session.config.benchmarks.items()}
    stored = names.benchmark_specs(session.store)
    known = {
        name: replace(spec, dataset=defined.get(name.split(".")[0], spec.dataset))
        for name, spec in stored.items()
    }
    return {name: BenchmarkSpec(path) for name, path in defined.items()} | known


def _slug(spec: BenchmarkSpec, known: Mapping[str, BenchmarkSpec]) -> str:
    """Two files with one stem, or a file called like a catalog entry, get different slugs."""
    datasets = {name: name for name in (*CATALOG, *PACKAGED)}
    datasets |= {name.split(".")[0]: other.dataset for name, other in known.items()}
    stem = next((name for name, dataset in datasets.items() if dataset == spec.dataset), None)
    return unique_name((stem or unique_name(spec.stem, spec.dataset, datasets)) + spec.suffix, spec, known)


def _load(session: Session, name: str, spec: BenchmarkSpec) -> None:
    store, entry = session.store, session.config.benchmarks.get(name.split(".")[0])
    if entry and entry.private is not None:
        names.set_private(store, spec.dataset, entry.private)
    stored = names.benchmark_specs(store).get(name) == spec
    try:
        benchmark = load_benchmark(spec, session.workspace.mirror)
    except HarmonyError as error:
        if stored and (is_gone(spec.dataset) or isinstance(error, TransientError)):
            benchmark = names.stored_benchmark(store, name)
        elif names.is_private(store, spec.dataset):
            raise type(error)(re.sub(r'"[^\n]*"', '"…"', str(error))) from None
        else:
            raise
    names.save_benchmark(store, name, benchmark)
    session.benchmarks[name] = benchmark
