"""What is known of each model: its model family, size and training run.

The sources are its name, its checkpoint, a study's file and harmony.toml. A later one overrides an earlier.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from fnmatch import fnmatchcase
from pathlib import Path

from harmony_assets.models.progress import first_known, step_in_name
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Model
from harmony_assets.settings.sections import StatedFacts
from harmony_assets.store import names

_UNITS = {"k": 10**3, "m": 10**6, "b": 10**9, "t": 10**12}
# After _ a digit may be a decimal (1_5b) or end a version (3_1_8b), so a size never starts there.
_SIZE = re.compile(r"(?:^|[- :]|(?<![0-9])_)([0-9]{1,2}x)?([0-9]{1,4}(?:\.[0-9]+)?)([mb])(?=$|[-_ :])", re.I)
_NOT_PARAMETERS = re.compile(r"[-_ ](tokens?|toks?|steps?|[0-9]+e)(?![a-z])", re.I)  # 17B-16E: active ones
_SIZE_WORD = re.compile(r"[-_](tiny|mini|small|medium|base|large|xl|xxl)(?=$|[-_])", re.I)
_TOKENS = re.compile(r"(?:^|[-_@/])tokens[-_]?([0-9]{1,5}(?:\.[0-9]+)?)([kmbt])(?=$|[-_])", re.I)
_FROM_THE_STEP = re.compile(
    r"(?:^|[-_./@])(?:global_)?(?:checkpoint|ckpt|step|iter)[-_]?[0-9]+(?:[-_].*)?$", re.I
)

_RECORDED = ("parameters", "step", "tokens_seen")


@dataclass(frozen=True)
class Facts:
    """What is known of one model. An unknown fact is None."""

    family: str | None = None  # models that differ in size and little else
    parameters: int | None = None
    run: str | None = None  # the training run that it is a checkpoint of
    step: int | None = None
    tokens_seen: int | None = None


def inferred(model: Model) -> Facts:
    """The facts that a model's checkpoint records, and failing that, those that its name tells.

    Its architecture does not count as a model family.
    """
    step = first_known(model.step, step_in_name(re.split("[/@]", model.name)[-1]))
    run = _FROM_THE_STEP.sub("", model.name) if step is not None else None
    run = None if run == model.name else run or None
    stem = (run or model.name).partition("@")[0].rpartition("/")[2]
    family, size = _model_family_and_size(re.sub(r"(?i)-hf$", "", stem), from_hub=model.revision is not None)
    tokens = _TOKENS.search(model.name)
    return Facts(
        family,
        first_known(model.parameters, size),
        run,
        step,
        first_known(model.tokens_seen, _count(tokens[1], tokens[2]) if tokens else None),
    )


def inferred_together(models: Iterable[Model]) -> dict[str, Facts]:
    """Each model's inferred facts, by its name.

    A model family is spelt in one way throughout, and two owners' models of one name are two model families.
    """
    facts = {model.name: inferred(model) for model in models}
    members = defaultdict(list)
    for name in sorted(facts):
        if family := facts[name].family:
            members[family.casefold()].append(name)
    for relatives in members.values():
        owners = {name: (facts[name].run or name).partition("@")[0].rpartition("/")[0] for name in relatives}
        family, several = facts[relatives[0]].family, len(set(owners.values()) - {""}) > 1
        for name, owner in owners.items():
            facts[name] = replace(facts[name], family=f"{owner}/{family}" if several and owner else family)
    return facts


def last_of_each_run(names: Iterable[str], facts: Mapping[str, Facts]) -> list[str]:
    """One model for each training run, and all that belong to none.

    `org/name` is the end of the run whose checkpoints are its revisions.
    """

    def lateness(name: str) -> tuple[bool, int, str, int, str]:
        known = facts[name]
        return known.run is None, known.tokens_seen or 0, known.run or "", known.step or 0, name

    def origin(name: str) -> str:
        return (facts[name].run or "").partition("@")[0] or name

    last = {origin(name): name for name in sorted(names, key=lateness)}
    return sorted(last.values())


def short_count(count: float) -> str:
    """A count to three figures, with a letter for its size.

    >>> short_count(134_515_008), short_count(1_500_000_000), short_count(500)
    ('135M', '1.5B', '500')
    """
    for unit, size in reversed(_UNITS.items()):
        if count >= size * 0.9995:
            return f"{count / size:.3g}{unit.upper()}"
    return f"{count:.0f}"


def _model_family_and_size(stem: str, *, from_hub: bool) -> tuple[str | None, int | None]:
    sizes = [size for size in _SIZE.finditer(stem) if not _NOT_PARAMETERS.match(stem, size.end())]
    if not sizes:
        return (_SIZE_WORD.sub("", stem, count=1) if from_hub else None), None
    first = sizes[0]
    family = (stem[: first.start()] + stem[first.end() :]).strip("-_ :") or None
    plain = len(sizes) == 1 and not first[1]  # 8x7B is not 56B, and 1B-7B is either
    return family, (_count(first[2], first[3]) or None) if plain else None


def _count(number: str, unit: str) -> int:
    return int(Decimal(number) * _UNITS[unit.lower()])


def model_facts(session: Session) -> dict[str, Facts]:
    """Every model's facts from all the sources, by its name.

    Among one source's entries, a later one wins, and a name wins over a pattern.
    """
    with session.store.reading():
        models, watched = names.models(session.store), names.watched_runs(session.store)
        from_files = names.stated_facts(session.store)
    facts = inferred_together(models.values())
    for name in watched.keys() & facts.keys():
        run, step = watched[name]
        facts[name] = replace(facts[name], run=run, step=first_known(models[name].step, step))
    own = [
        (pattern, section.model_dump(exclude_none=True))
        for pattern, section in session.config.stated_facts.items()
    ]
    for entries in (from_files, own):
        for pattern, stated in sorted(entries, key=lambda entry: "*" not in entry[0]):
            changes = {key: None if value == "" else value for key, value in stated.items()}
            for name in _matching(pattern, models.values()):
                facts[name] = replace(facts[name], **changes)
    return facts


def show_facts(session: Session) -> None:
    """Bring the `models` view up to date. What a checkpoint records itself is left to it."""
    facts = model_facts(session)
    rows = [
        {"name": name, **asdict(facts[name])}
        | {key: None for key in _RECORDED if getattr(facts[name], key) == getattr(model, key)}
        for name, model in names.models(session.store).items()
        if name in facts
    ]
    names.show_facts(session.store, rows)


def keep_stated(session: Session, file: Path, by_pattern: Mapping[str, StatedFacts]) -> None:
    """Store what a study's file says of models, so that it holds for later commands and the sensor too."""
    plain = {pattern: stated.model_dump(exclude_none=True) for pattern, stated in by_pattern.items()}
    names.state_facts(session.store, str(file.resolve()), plain)


def unmatched(session: Session, patterns: Iterable[str]) -> list[str]:
    """The patterns that match no model."""
    models = names.models(session.store).values()
    return [pattern for pattern in patterns if not _matching(pattern, models)]


def facts_settings(session: Session) -> object:
    """All that a study takes from the models' facts, for its cache key."""
    return model_facts(session), unmatched(session, session.config.stated_facts)


def _matching(pattern: str, models: Iterable[Model]) -> list[str]:
    """The models whose name, source, or name after the slash fits the pattern, in either case."""
    plain = pattern.casefold().replace("[", "[[]").replace("?", "[?]")
    return [
        model.name
        for model in models
        for spellings in [(model.name, model.source or "", model.name.rpartition("/")[2])]
        if any(text and fnmatchcase(text.casefold(), plain) for text in spellings)
    ]
