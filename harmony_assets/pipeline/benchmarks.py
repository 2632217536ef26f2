"""From what a person typed to a benchmark's slug, and from that to its items."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from harmony_assets.benchmarks.catalog import CATALOG, PACKAGED
from harmony_assets.benchmarks.loading import Benchmark, load_benchmark
from harmony_assets.benchmarks.options import with_absolute_paths
from harmony_assets.benchmarks.parsing import parse_benchmark, without_defaults
from harmony_assets.benchmarks.spec import BenchmarkSpec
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
    spec = find_spec(session, text, relative_to, **changes)
    if private:
        names.set_private(session.store, spec.dataset, True)
    with session.store.lock("names"):
        name = _slug(spec, _known(session))
        if name not in session.benchmarks:
            _load(session, name, spec)
    return name


def find_spec(session: Session, text: str, relative_to: Path | None = None, **changes: Any) -> BenchmarkSpec:
    """What a name or a path, with `changes`, asks for. Nothing is read or stored."""
    known, start = _known(session), relative_to or Path.cwd()
    beside = relative_to and text not in (*known, *CATALOG, *PACKAGED) and (start / text).exists()
    spec = parse_benchmark(str(start / text) if beside else text, known)
    spec = replace(spec, **{key: value for key, value in changes.items() if value is not None})
    for name, entry in session.config.benchmarks.items():
        if entry.private and entry.path and entry.spec(session.workspace.home).dataset == spec.dataset:
            spec = replace(spec, dataset=name)  # so that its path is no way round its being private
    return without_defaults(with_absolute_paths(spec, start), _definition(session, spec.dataset))


def read_benchmark(session: Session, spec: BenchmarkSpec) -> Benchmark:
    """A name from harmony.toml means what the file says now."""
    benchmark = load_benchmark(
        replace(_definition(session, spec.dataset), **spec.given()), session.workspace.mirror
    )
    return replace(benchmark, spec=spec)


def check_benchmark(session: Session, text: str) -> None:
    """Raise what `add_benchmark` would for a name in harmony.toml, short of downloading anything."""
    spec = find_spec(session, text, session.workspace.home)
    if _definition(session, spec.dataset).is_file or session.workspace.mirror:
        add_benchmark(session, text, relative_to=session.workspace.home)


def get_benchmark(session: Session, name: str) -> Benchmark:
    """The benchmark under a partition key, which may have been typed into Dagster's UI."""
    if name not in session.benchmarks:
        known = _known(session)
        spec = known.get(name) or find_spec(session, name)
        if name not in known and name != (slug := _slug(spec, known)):
            raise HarmonyError(
                f'"{name}" cannot be a benchmark\'s partition key: its name would be {slug}.\n'
                "Launch the job `score` with it instead, which adds it under that name."
            )
        _load(session, name, spec)
    return session.benchmarks[name]


def _definition(session: Session, dataset: str) -> BenchmarkSpec:
    entry = session.config.benchmarks.get(dataset)
    return entry.spec(session.workspace.home) if entry else BenchmarkSpec(dataset)


def _known(session: Session) -> dict[str, BenchmarkSpec]:
    """The slugs in use. A name in harmony.toml takes over those that start with it."""
    defined = {name: BenchmarkSpec(name) for name in session.config.benchmarks}
    return defined | {
        slug: replace(spec.identity, dataset=stem)
        if (stem := slug.split(".")[0]) in defined and stem != spec.dataset
        else spec
        for slug, spec in names.benchmark_specs(session.store).items()
    }


def _slug(spec: BenchmarkSpec, known: Mapping[str, BenchmarkSpec]) -> str:
    """Two files with one stem, or a file called like a catalog entry, get different slugs."""
    datasets = {name: name for name in (*CATALOG, *PACKAGED)}
    datasets |= {name.split(".")[0]: other.dataset for name, other in known.items()}
    identities = {name: other.identity for name, other in known.items()}
    return unique_name(
        unique_name(spec.stem, spec.dataset, datasets) + spec.suffix, spec.identity, identities
    )


def _load(session: Session, name: str, spec: BenchmarkSpec) -> None:
    store, entry = session.store, session.config.benchmarks.get(spec.dataset)
    if entry and entry.private is not None:
        names.set_private(store, spec.dataset, entry.private)
    try:
        benchmark = read_benchmark(session, spec)
    except HarmonyError as error:
        unreachable = is_gone(_definition(session, spec.dataset).dataset) or isinstance(error, TransientError)
        if unreachable and names.benchmark_specs(store).get(name) == spec:
            benchmark = names.stored_benchmark(store, name)
        elif names.is_private(store, spec.dataset):
            raise type(error)(_without_content(str(error), name)) from None
        else:
            raise
    names.save_benchmark(store, name, benchmark)
    session.benchmarks[name] = benchmark


def _without_content(message: str, name: str) -> str:
    """A message about a row quotes it, and this one may end in a log."""
    place = re.search(r"\b(line|row|item) [0-9,]*[0-9]", message)
    where = f" at {place[0]}" if place else ""
    return f"The private benchmark {name} cannot be read{where}.\n`harmony preview` says why."
