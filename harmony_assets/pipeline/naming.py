"""From what a person typed to a model or benchmark with a unique, readable name."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from harmony_assets.benchmarks.catalog import CATALOG, PACKAGED
from harmony_assets.benchmarks.loading import Benchmark, load_benchmark
from harmony_assets.benchmarks.spec import BenchmarkSpec, parse_benchmark
from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.ids import content_id
from harmony_assets.inference.checkpoints import Checkpoint, locate
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Model
from harmony_assets.store import names

# Folder names that mean nothing without their parent's.
_GENERIC = re.compile(
    r"(checkpoint|ckpt|step|global_step|epoch|iter)[-_]?\d*|final|best|last|latest|model|hf"
)


def add_model(session: Session, text: str) -> str:
    """Register a folder or a hub id, or find a model by its name. Returns the name."""
    known = names.models(session.store)
    if text in known and not (Path(text).is_dir() and known[text].source):
        return get_model(session, text).name
    source = _source(text)
    by_source = {model.source: name for name, model in known.items()}
    if source in by_source:
        return get_model(session, by_source[source]).name
    checkpoint = find_checkpoint(session, source)
    with session.store.lock("names"):
        taken = {name: model.source for name, model in names.models(session.store).items()}
        return _remember(session, _unique(_readable(source), source, taken), source, checkpoint).name


def get_model(session: Session, name: str) -> Model:
    """The model under a partition key. A key that was typed into Dagster's UI is its own source."""
    if name not in session.models:
        stored = names.models(session.store).get(name)
        source = stored.source if stored else _source(name)
        if stored and (source is None or _is_gone(source)):
            session.models[name] = stored
        elif source is not None:
            try:
                _remember(session, name, source, find_checkpoint(session, source))
            except TransientError:
                if stored is None:
                    raise
                session.models[name] = stored  # its stored passes need no network
    return session.models[name]


def find_checkpoint(session: Session, source: str) -> Checkpoint:
    if source not in session.checkpoints:
        digests = session.store.arrays.folder / "digests"
        session.checkpoints[source] = locate(source, session.config.model, digests)
    return session.checkpoints[source]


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


def _source(text: str) -> str:
    path = Path(text).expanduser() if text.startswith("~/") else Path(text)
    return str(path.resolve()) if text and path.is_dir() else text


def _is_gone(source: str) -> bool:
    return Path(source).is_absolute() and not Path(source).exists()


def _readable(source: str) -> str:
    path = Path(source)
    if path.is_absolute():
        source = f"{path.parent.name}/{path.name}" if _GENERIC.fullmatch(path.name.lower()) else path.name
    return safe_name(source)


def safe_name(text: str) -> str:
    """Without the characters that Dagster gives a meaning in partition keys."""
    return re.sub(r"[|,\[\]\x00-\x20\x7f]+|\.{3,}", "-", text.strip()) or "model"


def _unique(name: str, identity: object, taken: Mapping[str, object]) -> str:
    return name if taken.get(name, identity) == identity else f"{name}-{content_id(identity)[:6]}"


def _remember(session: Session, name: str, source: str, checkpoint: Checkpoint) -> Model:
    model = Model(name, source, checkpoint.id, checkpoint.family, checkpoint.parameters, checkpoint.revision)
    if names.models(session.store).get(name) != model:
        names.save_model(session.store, model)
    session.models[name] = model
    return model


def _slug(spec: BenchmarkSpec, known: Mapping[str, BenchmarkSpec]) -> str:
    """Two files with one stem, or a file called like a catalog entry, get different slugs."""
    datasets = {name: name for name in (*CATALOG, *PACKAGED)}
    datasets |= {name.split(".")[0]: other.dataset for name, other in known.items()}
    return _unique(_unique(spec.stem, spec.dataset, datasets) + spec.suffix, spec, known)


def _load(session: Session, name: str, spec: BenchmarkSpec, *, stored: bool) -> None:
    if stored and _is_gone(spec.dataset):
        session.benchmarks[name] = names.stored_benchmark(session.store, name)
        return
    try:
        session.benchmarks[name] = load_benchmark(spec, session.workspace.mirror)
    except TransientError:
        if not stored:
            raise
        session.benchmarks[name] = names.stored_benchmark(session.store, name)
    names.save_benchmark(session.store, name, session.benchmarks[name])
