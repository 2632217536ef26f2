"""From what a person typed to a benchmark's slug, and from that to its items."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harmony_assets.benchmarks.catalog import CATALOG_PREFIX, DATASETS, RESERVED
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.loading import Benchmark, load_benchmark
from harmony_assets.benchmarks.options import with_absolute_paths
from harmony_assets.benchmarks.spec import (
    BenchmarkSpec,
    anchored_task,
    parse_benchmark,
    slugify,
    without_defaults,
)
from harmony_assets.benchmarks.unused import UnusedOptionError, refuse_unused
from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.pipeline.defined import defined_spec, definition
from harmony_assets.pipeline.names import is_gone, unique_name
from harmony_assets.pipeline.scorers import with_scorer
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
            _load(session, name, spec, changes)
    return name


def add_benchmarks(session: Session, texts: Sequence[str], **changes: Any) -> list[str]:
    """Register benchmarks that were named together. An option is refused if it has an effect on none."""
    slugs: list[str] = []
    idle: Counter[str] = Counter()
    for done, text in enumerate(texts):
        own = dict(changes)
        while len(slugs) == done:
            try:
                slugs.append(add_benchmark(session, text, **own))
            except UnusedOptionError as error:
                idle[error.option] += 1
                if idle[error.option] == len(texts):
                    raise
                del own[error.option]
    return slugs


def find_spec(session: Session, text: str, relative_to: Path | None = None, **changes: Any) -> BenchmarkSpec:
    """The spec that a name or a path, with `changes`, asks for. Nothing is read or stored."""
    known, start = _known(session), relative_to or Path.cwd()
    beside = relative_to and text not in (*known, *RESERVED) and (start / text).exists()
    spec = parse_benchmark(str(start / text) if beside else anchored_task(text, start), known)
    if spec.is_file and text in DATASETS and text not in known:
        logging.getLogger(__name__).warning(
            f"{text} is read from {spec.dataset}. For the catalog's {text}, write {DATASETS[text]}."
        )
    spec = replace(spec, **{key: value for key, value in changes.items() if value is not None})
    for name, entry in session.config.benchmarks.items():
        if entry.private and entry.path and entry.spec(session.workspace.home).dataset == spec.dataset:
            spec = replace(spec, dataset=name)  # so that its path is no way round its being private
    return normalised(session, with_absolute_paths(spec, start))


def normalised(session: Session, spec: BenchmarkSpec) -> BenchmarkSpec:
    """The spec without the options that only repeat a default, so that equal requests share a slug."""
    return without_defaults(spec, definition(session, spec.dataset))


def read_benchmark(session: Session, spec: BenchmarkSpec) -> Benchmark:
    """Read the benchmark's items. A name from harmony.toml means what that file says now."""
    if spec.is_logged:
        return _logged(session, spec)
    benchmark = load_benchmark(defined_spec(session, spec), session.workspace.mirror)
    return replace(benchmark, spec=spec)


def whole_items(session: Session, benchmark: Benchmark) -> tuple[Item, ...]:
    """All the items that the benchmark's sample or subjects were chosen from."""
    spec = defined_spec(session, benchmark.spec)
    if not (spec.limit or spec.subjects):
        return benchmark.items
    whole = spec.without(("limit", "seed", "subjects", "shots"))
    return load_benchmark(whole, session.workspace.mirror).items


def slug_of(session: Session, spec: BenchmarkSpec) -> str:
    return _slug(spec, _known(session))


def benchmark_stems(session: Session) -> dict[str, BenchmarkSpec]:
    """The workspace's benchmarks and those with a reserved name, by the first part of their slugs."""
    stems = {slug.split(".")[0]: spec for slug, spec in _known(session).items()}
    return stems | {name: BenchmarkSpec(name) for name in RESERVED}


def check_benchmark(session: Session, text: str) -> None:
    """Raise what `add_benchmark` would for a name in harmony.toml, short of downloading anything."""
    spec = find_spec(session, text, session.workspace.home)
    if definition(session, spec.dataset).is_file or session.workspace.mirror:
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


def _logged(session: Session, spec: BenchmarkSpec) -> Benchmark:
    """A benchmark whose items came from imported logs, and so are only in the store."""
    for name, stored in names.benchmark_specs(session.store).items():
        if stored == spec:
            return names.stored_benchmark(session.store, name)
    raise only_imported(spec)


def only_imported(spec: BenchmarkSpec) -> HarmonyError:
    other = f"the catalog's as {DATASETS[spec.stem]}" if spec.stem in DATASETS else "the benchmark's own file"
    return HarmonyError(
        f"The items of {spec.stem} came from imported logs, so Harmony cannot score a model on them.\n"
        f"Add results to it with `harmony import`, or name {other}."
    )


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
    """The spec's slug. Two files with one stem, or a file called like a catalog entry, get different ones.

    A slug or a stem that is in use stays, whatever rule it was made by.
    """
    datasets = {name: name for name in RESERVED}
    datasets |= {name.split(".")[0]: other.dataset for name, other in known.items()}
    identities = {name: other.identity for name, other in known.items()}
    in_use = (stem for stem, dataset in datasets.items() if dataset == spec.dataset)
    yields = spec.dataset.startswith(CATALOG_PREFIX) and spec.stem in datasets
    wanted = slugify(spec.dataset) if yields else spec.stem
    stem = next(in_use, None) or unique_name(wanted, spec.dataset, datasets)
    stored = (name for name, identity in identities.items() if identity == spec.identity)
    return next(stored, None) or unique_name(stem + spec.suffix, spec.identity, identities)


def _load(session: Session, name: str, spec: BenchmarkSpec, asked: Mapping[str, Any] | None = None) -> None:
    """Read the benchmark, and keep it in the store and the session. `asked` has the options just given."""
    store, entry = session.store, session.config.benchmarks.get(spec.dataset)
    if entry and entry.private is not None:
        names.set_private(store, spec.dataset, entry.private)
    benchmark = with_scorer(session, read_checked(session, name, spec))
    refuse_unused(defined_spec(session, spec), benchmark.protocol, benchmark.unused, asked or {})
    names.save_benchmark(store, name, benchmark)
    session.benchmarks[name] = benchmark


def read_checked(session: Session, name: str, spec: BenchmarkSpec, *, private: bool = False) -> Benchmark:
    """Read the benchmark, or take the stored one if its data is out of reach.

    No error quotes a private benchmark.
    """
    store = session.store
    try:
        return read_benchmark(session, spec)
    except HarmonyError as error:
        unreachable = is_gone(definition(session, spec.dataset).dataset) or isinstance(error, TransientError)
        if unreachable and names.benchmark_specs(store).get(name) == spec:
            return names.stored_benchmark(store, name)
        if private or names.is_private(store, spec.dataset):
            raise type(error)(_without_content(str(error), name)) from None
        raise


def _without_content(message: str, name: str) -> str:
    """An error's message without the row that it quotes, since it may end in a log."""
    place = re.search(r"\b(line|row|item) [0-9,]*[0-9]", message)
    where = f" at {place[0]}" if place else ""
    return f"The private benchmark {name} cannot be read{where}.\n`harmony preview` says why."
