"""From logs to pairs that are ready to be materialized. All is checked before anything is stored."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

from harmony_assets.benchmarks.catalog import DATASETS
from harmony_assets.benchmarks.loading import Benchmark
from harmony_assets.benchmarks.spec import BenchmarkSpec
from harmony_assets.errors import HarmonyError
from harmony_assets.importers.joining import Joiner, benchmark_from_logs
from harmony_assets.importers.logged_tags import LogsTags, logs_tags, store_logs_tags
from harmony_assets.importers.logs import Log
from harmony_assets.importers.marking import marked_log, nothing_to_mark_by
from harmony_assets.importers.naming import by_benchmark, check_named_after_file
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.runs import distinct_runs, with_models
from harmony_assets.importers.storing import PendingImport, keeps_existing, prepare_import, store_import
from harmony_assets.pipeline import mlflow_models
from harmony_assets.pipeline.benchmarks import (
    normalised,
    read_checked,
    slug_of,
    whole_items,
)
from harmony_assets.pipeline.given_sets import GROUPS, find_set, keep_set, lay_over, required_groups
from harmony_assets.pipeline.models import add_model, get_model
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.records import Model
from harmony_assets.store import names
from harmony_assets.store.frozen import FrozenSet
from harmony_assets.store.names import tags_hash
from harmony_assets.store.passes import imported_models


@dataclass(frozen=True, kw_only=True)
class ImportRequest:
    """What a person says beside the logs' path."""

    models: Sequence[str] = ()
    benchmark: str | None = None
    subdomains_from: str | None = None
    subdomains: str | None = None
    private: bool = False
    limit: int | None = None
    seed: int | None = None
    subjects: tuple[str, ...] | None = None
    options: LogOptions = field(default_factory=LogOptions)  # how the logs were read


@dataclass(frozen=True)
class Imported:
    """The outcome of an import: the pairs to materialize, and what to tell the user."""

    pairs: list[Pair]
    affected: list[Pair]  # earlier imports, whose benchmark now has more items or other tags
    readings: list[str]  # how the logs were understood
    notes: list[str]  # what was decided on the person's behalf


@dataclass(frozen=True)
class _Batch:
    """One benchmark's part of an import, checked but not yet stored."""

    benchmark: Benchmark
    imports: list[PendingImport]
    readings: list[str]
    tags: LogsTags


def import_logs(session: Session, logs: Sequence[Log], request: ImportRequest) -> Imported:
    """Store the logs' scores. Their pairs are then materialized like any other."""
    notes: list[str] = []
    logs, models = with_models(session, logs, request.models)
    named = request.subdomains
    frozen = find_set(session.store, named) if named and named != GROUPS else None
    request = replace(request, subdomains=frozen.name if frozen else named)
    session.report(Progress("joining the logs to their items"))
    with session.store.lock("imports"):
        specs = by_benchmark(session, logs, request.benchmark, notes)
        if request.subdomains_from:
            request = replace(request, subdomains_from=_stand_in(session, request.subdomains_from))
        batches = {}
        for spec, its_logs in specs.items():
            spec = _requested_spec(session, spec, request)
            slug = slug_of(session, spec)
            runs = distinct_runs(session, slug, its_logs, models, notes)
            private = request.private or _is_private(session, spec)
            batches[slug] = (
                _from_logs(session, slug, spec, runs, private)
                if spec.is_logged
                else _joined(session, slug, spec, runs, private, notes, request.options.metric)
            )
            for pending in batches[slug].imports if request.benchmark is None else ():
                check_named_after_file(session, slug, pending)
            _check_subdomains(slug, batches[slug], frozen, session.config.graph.similarity)
        pairs = [
            Pair(pending.model.name, slug) for slug, batch in batches.items() for pending in batch.imports
        ]
        given = {name: value for name, value in asdict(request.options).items() if value is not None}
        with session.store.reading():
            new = {
                slug: [
                    replace(pending, options=given)
                    for pending in batch.imports
                    if not keeps_existing(session, slug, pending, notes)
                ]
                for slug, batch in batches.items()
            }
        session.report(Progress("storing the scores"))
        if frozen:
            keep_set(session.store, frozen)
        retagged = {
            slug: _store(session, slug, batch, new[slug], private=request.private)
            for slug, batch in batches.items()
        }
    others = [
        Pair(model, slug)
        for slug, batch in batches.items()
        if batch.benchmark.spec.is_logged or retagged[slug]
        for model in imported_models(session.store, slug)
    ]
    several = len(batches) > 1
    readings = [
        f"{slug}: {note}" if several else note
        for slug, batch in batches.items()
        for note in dict.fromkeys(batch.readings)
    ]
    return Imported(pairs, [pair for pair in others if pair not in pairs], readings, notes)


def _stand_in(session: Session, text: str) -> str:
    """The name of the model whose predictions give the subdomains. It must have weights."""
    model = get_model(session, add_model(session, text))
    if model.source is None:
        raise HarmonyError(
            f"{model.name} has stored scores but no weights, so it cannot stand in.\n"
            "Give --subdomains-from a small model's folder or hub id."
        )
    return model.name


def _requested_spec(session: Session, spec: BenchmarkSpec, request: ImportRequest) -> BenchmarkSpec:
    """The benchmark with the request's sample and subdomains."""
    fields = ("subdomains_from", "subdomains", "limit", "seed", "subjects")
    changed = replace(
        spec, **{name: value for name in fields if (value := getattr(request, name)) is not None}
    )
    if spec.is_logged and changed.given():
        listed = DATASETS.get(spec.stem)
        raise HarmonyError(
            f"The items of {spec.stem} come from the logs, so there is no sample or protocol to choose.\n"
            f"Leave that out, or name a known benchmark with -b{f' {listed}' if listed else ''}."
        )
    return normalised(session, changed)


def _is_private(session: Session, spec: BenchmarkSpec) -> bool:
    entry = session.config.benchmarks.get(spec.dataset)
    return (
        entry.private
        if entry and entry.private is not None
        else names.is_private(session.store, spec.dataset)
    )


def _joined(
    session: Session,
    slug: str,
    spec: BenchmarkSpec,
    runs: list[tuple[Model, Log]],
    private: bool,
    notes: list[str],
    metric: str | None,
) -> _Batch:
    """Prepare logs of a known benchmark, by joining their rows to its items."""
    benchmark = read_checked(session, slug, spec, private=private)
    whole = whole_items(session, benchmark)
    joiner, imports = Joiner(spec.stem, whole, private=private), []
    readings = _readings(runs, private)
    for model, log in runs:
        join, flags = joiner.join(log), {}
        if join.checked:
            readings.append(
                f"Joined to {spec.stem} by {join.by}; checked against its {' and '.join(join.checked)}."
            )
        else:
            flags["unchecked_join"] = (
                "The log was joined by id alone: it has no text, answer key or groups to check that by."
            )
        if join.left_out:
            notes.append(f"{model.name}: {join.left_out}")
        scored, rows = marked_log(log, benchmark, join.rows, metric) if log.unmarked else (log, join.rows)
        imports.append(prepare_import(model, scored, benchmark, rows, flags))
    return _Batch(benchmark, imports, readings, logs_tags(imports, whole, private=private))


def _from_logs(
    session: Session, slug: str, spec: BenchmarkSpec, runs: list[tuple[Model, Log]], private: bool
) -> _Batch:
    """Prepare logs of a benchmark whose items come from the logs themselves."""
    if any(log.unmarked for _, log in runs):
        raise nothing_to_mark_by(spec.stem)
    # Items that only these models have are read anew, so that a corrected log replaces them.
    shared = set(imported_models(session.store, slug)) - {model.name for model, _ in runs}
    stored = names.stored_benchmark(session.store, slug).items if shared else ()
    benchmark, rows = benchmark_from_logs(spec, stored, [log for _, log in runs], private=private)
    imports = [
        prepare_import(*run, benchmark, its_rows, {}) for run, its_rows in zip(runs, rows, strict=True)
    ]
    tags = logs_tags(imports, benchmark.items, private=private)
    return _Batch(benchmark, imports, _readings(runs, private), tags)


def _readings(runs: list[tuple[Model, Log]], private: bool) -> list[str]:
    """The logs' notes. They may quote items, so a private benchmark has none."""
    return [] if private else [note for _, log in runs for note in log.notes]


def _check_subdomains(slug: str, batch: _Batch, frozen: FrozenSet | None, similarity: str) -> None:
    """Refuse an import whose subdomains could not be worked out afterwards."""
    benchmark = batch.benchmark
    if benchmark.spec.subdomains == GROUPS:
        required_groups(benchmark.spec.stem, benchmark.items, benchmark.item_set_id)
    if frozen:
        for pending in {pending.record.item_set_id: pending for pending in batch.imports}.values():
            lay_over(frozen, slug, pending.items, pending.record.item_set_id)
    reader = "A stand-in" if benchmark.spec.subdomains_from else f'The similarity "{similarity}"'
    if (
        benchmark.spec.is_logged
        and (benchmark.spec.subdomains_from or (similarity != "predictive" and not benchmark.spec.subdomains))
        and (bare := sum(not item.question for item in benchmark.items))
    ):
        raise HarmonyError(
            f"{reader} reads the items, and {bare:,} of those of {benchmark.spec.stem} have no text.\n"
            "Join them to a known benchmark with -b, or name the questions with --question-column."
        )


def _store(session: Session, slug: str, batch: _Batch, new: list[PendingImport], *, private: bool) -> bool:
    """Store the benchmark, its tags and the `new` imports. Returns whether its tags changed."""
    spec = batch.benchmark.spec
    with session.store.transaction():
        before = tags_hash(session.store, slug)
        if private := private or _is_private(session, spec):
            names.set_private(session.store, spec.dataset, True)
        names.save_benchmark(session.store, slug, batch.benchmark)
        session.benchmarks[slug] = batch.benchmark
        notes = store_logs_tags(session.store, slug, batch.tags, batch.benchmark)
        batch.readings.extend([] if private else notes)
        for pending in new:
            mlflow_models.remember(session, pending.model)
            store_import(session, slug, pending)
        return tags_hash(session.store, slug) != before
