"""From lists of what a person named to pairs, to be scored or looked up."""

import difflib
import shlex
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Any

from harmony_assets.benchmarks.catalog import CATALOG_PREFIX, DATASETS
from harmony_assets.benchmarks.spec import BenchmarkSpec, slugify
from harmony_assets.errors import HarmonyError
from harmony_assets.pipeline.benchmarks import add_benchmarks, get_benchmark
from harmony_assets.pipeline.given_sets import GROUPS, find_set, keep_set, lay_over
from harmony_assets.pipeline.models import add_model, known_name
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.store import names
from harmony_assets.store.database import Store
from harmony_assets.store.passes import find_import
from harmony_assets.store.results import ScoredPair, scored_pairs


class NotScoredError(HarmonyError):
    """A result was asked for that the workspace does not have."""


def register(
    session: Session,
    models: Sequence[str],
    benchmarks: Sequence[str],
    subdomains_from: str | None = None,
    subdomains: str | None = None,
    **changes: Any,
) -> list[Pair]:
    """Store the named models and benchmarks, and return their pairs, model by model.

    Every name is checked before any model is run.
    """
    if not models or not benchmarks:
        raise HarmonyError("There is nothing to score.\nName at least one model and one benchmark.")
    frozen = find_set(session.store, subdomains) if subdomains and subdomains != GROUPS else None
    changes["subdomains"] = frozen.name if frozen else subdomains
    donor = add_model(session, subdomains_from) if subdomains_from else None
    session.report(Progress("reading the benchmarks"))
    slugs = add_benchmarks(session, benchmarks, subdomains_from=donor, **changes)
    if frozen:
        for slug in slugs:
            benchmark = get_benchmark(session, slug)
            lay_over(frozen, slug, benchmark.items, benchmark.item_set_id)
        keep_set(session.store, frozen)
    for text, slug in product(models, slugs):  # before weights are fetched for a model that a log named
        refuse_if_imported(session, Pair(text, slug))
    session.report(Progress("getting the models"))
    named = [add_model(session, text) for text in models]
    pairs = list(dict.fromkeys(Pair(model, slug) for model in named for slug in slugs))
    for pair in pairs:
        refuse_if_imported(session, pair)
    return pairs


def check_similarity(similarity: object, named: str | None) -> None:
    """Refuse --similarity beside `named`, a stand-in or a frozen set, which would silently win over it."""
    if named and str(similarity).lower() in ("ngrams", "embeddings"):
        raise HarmonyError(
            f"The subdomains cannot be both those of {named} and found from {similarity}.\n"
            "Give only one of --similarity, --subdomains and --subdomains-from."
        )


def refuse_if_imported(session: Session, pair: Pair) -> None:
    """Refuse to score a pair that holds imported results, which would be handed back as if run here."""
    if imported := find_import(session.store, pair.model, pair.benchmark):
        forget = shlex.join(["harmony", "forget", "-m", pair.model, "-b", pair.benchmark])
        raise HarmonyError(
            f"{pair} holds imported results ({imported.record.protocol}), so it is not scored.\n"
            f"See them with `harmony show`, or make room with `{forget}`."
        )


def known_model(where: Session | Store, text: str) -> str:
    """A stored model's name, from that name, its source, or the part of its name after the slash.

    Given a session, it also asks MLflow what a URI or an alias stands for.
    """
    store = where.store if isinstance(where, Session) else where
    sources = {name: model.source for name, model in names.models(store).items()}
    if text not in sources and isinstance(where, Session):
        text = known_name(where, text) or text
    return _match_name("model", text, sources)


def known_benchmark(store: Store, text: str) -> str:
    """A stored benchmark's slug, from that slug, its file or its name in a log, or else its only sample."""
    specs = names.benchmark_specs(store)
    text = _as_stored(text, specs)
    whole = {spec.dataset for spec in specs.values() if not spec.suffix}
    sources = {
        name: None if spec.suffix and spec.dataset in whole else spec.dataset for name, spec in specs.items()
    }
    if text in DATASETS and text not in specs and _stem_of(DATASETS[text], specs) == text:
        text = DATASETS[text]
    as_logged = text not in specs and (spec := specs.get(slugify(text))) and spec.is_logged
    return _match_name("benchmark", slugify(text) if as_logged else text, sources)


def _as_stored(text: str, specs: Mapping[str, BenchmarkSpec]) -> str:
    """The text with catalog:NAME replaced by what this workspace calls that entry."""
    stem, dot, options = text.partition(".")
    dataset = stem.startswith(CATALOG_PREFIX) and DATASETS.get(stem.removeprefix(CATALOG_PREFIX))
    return stored + dot + options if dataset and (stored := _stem_of(dataset, specs)) else text


def _stem_of(dataset: str, specs: Mapping[str, BenchmarkSpec]) -> str | None:
    return next((slug.split(".")[0] for slug, spec in specs.items() if spec.dataset == dataset), None)


def known_models(session: Session, text: str) -> list[str]:
    """The stored models that a pattern fits, or else the one that `text` names."""
    known = names.models(session.store)
    fitting = [name for name in known if text not in known and fnmatchcase(name, text)]
    return fitting or [known_model(session, text)]


def known_benchmarks(store: Store, text: str) -> list[str]:
    """The stored benchmark that `text` names, or else the variants of a bare name."""
    slugs = names.benchmark_specs(store)
    text = _as_stored(text, slugs)
    variants = [slug for slug in slugs if slug.split(".")[0] == text and text not in slugs]
    return variants or [known_benchmark(store, text)]


def stored_pairs(session: Session, model: str, benchmarks: Sequence[str]) -> list[ScoredPair]:
    """A model's results on these benchmarks, or on all that it has been scored on."""
    name = known_model(session, model)
    scored = {pair.benchmark: pair for pair in scored_pairs(session.store, [name])}
    slugs = dict.fromkeys(known_benchmark(session.store, text) for text in benchmarks) or scored
    if not slugs or (absent := [slug for slug in slugs if slug not in scored]):
        where = f" on {', '.join(absent)}" if slugs else ""
        raise NotScoredError(f"There is no result of {name}{where}.\nRun `harmony score` first.")
    return [scored[slug] for slug in slugs]


def _match_name(kind: str, text: str, sources: Mapping[str, str | None]) -> str:
    """The name that `text` is, or is the source or the end of. The error suggests close ones."""
    if text in sources:
        return text
    spellings = text, str(Path(text).absolute().resolve())
    matches = [name for name, source in sources.items() if source in spellings or name.endswith(f"/{text}")]
    if len(matches) == 1:
        return matches[0]
    close = matches or difflib.get_close_matches(text, sources, n=3)
    hint = f"Did you mean {' or '.join(close)}?" if close else "`harmony show` lists what has been scored."
    raise NotScoredError(f'This workspace has no {kind} called "{text}".\n{hint}')
