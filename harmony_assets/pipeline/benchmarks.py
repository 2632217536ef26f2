"""From what a person typed to a benchmark's slug, and from that to its items."""

from collections.abc import Mapping
from dataclasses import replace

from harmony_assets.benchmarks.catalog import CATALOG, PACKAGED
from harmony_assets.benchmarks.loading import Benchmark, load_benchmark
from harmony_assets.benchmarks.spec import BenchmarkSpec, parse_benchmark
from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.pipeline.naming import is_gone, unique_name
from harmony_assets.pipeline.session import Session
from harmony_assets.store import names


def add_benchmark(session: Session, text: str, **changes: object) -> str:
    """Register a benchmark, with `changes` to its spec unless they are None. Returns its slug."""
    spec = parse_benchmark(text, names.benchmark_specs(session.store))
    spec = replace(spec, **{key: value for key, value in changes.items() if value is not None})  # type: ignore[arg-type]
    spec = spec if spec.limit else replace(spec, seed=0)
    with session.store.lock("names"):
        known = names.benchmark_specs(session.store)
        name = _slug(spec, known)
        if name not in session.benchmarks:
            _load(session, name, spec, stored=name in known)
    return name


def get_benchmark(session: Session, name: str) -> Benchmark:
    """The benchmark under a partition key, which may have been typed into Dagster's UI."""
    if name not in session.benchmarks:
        known = names.benchmark_specs(session.store)
        spec = known.get(name) or parse_benchmark(name, known)
        if name not in known and name != (slug := _slug(spec, known)):
            raise HarmonyError(
                f'"{name}" cannot be a benchmark\'s partition key: its name would be {slug}.\n'
                "Launch the job `score` with it instead, which adds it under that name."
            )
        _load(session, name, spec, stored=name in known)
    return session.benchmarks[name]


def _slug(spec: BenchmarkSpec, known: Mapping[str, BenchmarkSpec]) -> str:
    """Two files with one stem, or a file called like a catalog entry, get different slugs."""
    datasets = {name: name for name in (*CATALOG, *PACKAGED)}
    datasets |= {name.split(".")[0]: other.dataset for name, other in known.items()}
    return unique_name(unique_name(spec.stem, spec.dataset, datasets) + spec.suffix, spec, known)


def _load(session: Session, name: str, spec: BenchmarkSpec, *, stored: bool) -> None:
    if stored and is_gone(spec.dataset):
        session.benchmarks[name] = names.stored_benchmark(session.store, name)
        return
    try:
        session.benchmarks[name] = load_benchmark(spec, session.workspace.mirror)
    except TransientError:
        if not stored:
            raise
        session.benchmarks[name] = names.stored_benchmark(session.store, name)
    names.save_benchmark(session.store, name, session.benchmarks[name])
