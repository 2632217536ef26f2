"""From lists of what a person named to pairs, to be scored or looked up."""

import difflib
from collections.abc import Mapping, Sequence
from pathlib import Path

from harmony_assets.errors import HarmonyError
from harmony_assets.pipeline.benchmarks import add_benchmark
from harmony_assets.pipeline.models import add_model
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.store import names
from harmony_assets.store.database import Store


def register(
    session: Session,
    models: Sequence[str],
    benchmarks: Sequence[str],
    subdomains_from: str | None = None,
    **changes: object,
) -> list[Pair]:
    """Every name is checked before any work starts. The pairs go model by model."""
    if not models or not benchmarks:
        raise HarmonyError("There is nothing to score.\nName at least one model and one benchmark.")
    donor = add_model(session, subdomains_from) if subdomains_from else None
    session.report(Progress("reading the benchmarks"))
    slugs = [add_benchmark(session, text, subdomains_from=donor, **changes) for text in benchmarks]
    session.report(Progress("getting the models"))
    named = [add_model(session, text) for text in models]
    return list(dict.fromkeys(Pair(model, slug) for model in named for slug in slugs))


def known_model(store: Store, text: str) -> str:
    """A stored model's name, from that name, its source, or the part of its name after the slash."""
    return _known("model", text, {name: model.source for name, model in names.models(store).items()})


def known_benchmark(store: Store, text: str) -> str:
    """A stored benchmark's slug, from that slug or its file. Failing those, its only sample."""
    specs = names.benchmark_specs(store)
    whole = {spec.dataset for spec in specs.values() if not spec.suffix}
    sources = {
        name: None if spec.suffix and spec.dataset in whole else spec.dataset for name, spec in specs.items()
    }
    return _known("benchmark", text, sources)


def _known(kind: str, text: str, sources: Mapping[str, str | None]) -> str:
    if text in sources:
        return text
    spellings = text, str(Path(text).absolute().resolve())
    matches = [name for name, source in sources.items() if source in spellings or name.endswith(f"/{text}")]
    if len(matches) == 1:
        return matches[0]
    close = matches or difflib.get_close_matches(text, sources, n=3)
    hint = f"Did you mean {' or '.join(close)}?" if close else "`harmony show` lists what has been scored."
    raise HarmonyError(f'This workspace has no {kind} called "{text}".\n{hint}')
