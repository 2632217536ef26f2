"""Score one watched checkpoint on all its benchmarks, and compare it with its neighbours.

It is loaded once. If it has another layout (FSDP, DeepSpeed), the user's command converts it first.
"""

import logging
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from harmony_assets.comparisons.review import stale_reviews
from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.ids import content_id
from harmony_assets.pipeline.benchmarks import add_benchmark
from harmony_assets.pipeline.models import add_model
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.request import refuse_if_imported
from harmony_assets.pipeline.served.naming import as_tagged
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.records import Membership
from harmony_assets.store.watched import Entry, load_review, outcomes, save_membership
from harmony_assets.watch.candidates import Candidate
from harmony_assets.watch.queue import claimed, record_outcomes
from harmony_assets.weak_spots.titles import give_titles

Errors = dict[str, HarmonyError | None]  # by benchmark
# Converters usually write only weights. These are taken from the checkpoint where they are missing.
_BESIDE_WEIGHTS = (
    "config.json",
    "tokenizer*",
    "vocab.*",
    "merges.txt",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "trainer_state.json",
)


class Materializer(Protocol):
    """What runs the pairs' assets. Each method returns the pairs that it ran, with their errors if any."""

    def score(self, pairs: Sequence[Pair]) -> dict[Pair, HarmonyError | None]: ...
    def review(self, pairs: Sequence[Pair]) -> dict[Pair, HarmonyError | None]: ...


@dataclass
class CheckpointOutcome:
    """What scoring one checkpoint did."""

    entries: list[Entry] = field(default_factory=list)
    scored: list[Pair] = field(default_factory=list)
    reviewed: list[Pair] = field(default_factory=list)  # also those of the checkpoint that follows it
    notes: list[str] = field(default_factory=list)


def score_checkpoint(session: Session, candidate: Candidate, runner: Materializer) -> CheckpointOutcome:
    """Claim a checkpoint, score it, and record the outcome in the queue.

    Whatever goes wrong becomes this checkpoint's reason, and holds up no other.
    """
    outcome = CheckpointOutcome()
    with claimed(session, candidate) as benchmarks:
        errors: Errors = {}
        try:
            if benchmarks:
                _score(session, candidate, benchmarks, runner, errors, outcome)
        except HarmonyError as error:
            errors = {name: errors.get(name) or error for name in benchmarks}
        except Exception as error:
            logging.getLogger(__name__).exception("Scoring %s failed unexpectedly", candidate.source)
            errors = dict.fromkeys(benchmarks, TransientError(f"{type(error).__name__}: {error}"))
        outcome.entries = record_outcomes(session, candidate, errors)
    return outcome


def _score(
    session: Session,
    candidate: Candidate,
    benchmarks: list[str],
    runner: Materializer,
    errors: Errors,
    outcome: CheckpointOutcome,
) -> None:
    """Score the checkpoint and its baseline, and renew the run's reviews. Fills `errors` and `outcome`."""
    slugs = {}
    for name in benchmarks:
        try:
            slugs[name] = add_benchmark(session, name, relative_to=session.workspace.home)
        except HarmonyError as error:
            errors[name] = error
    if not slugs:
        return
    baseline = _add_baseline(session, candidate, outcome.notes)
    before = outcomes(session.store, candidate.series)
    with converted(session, candidate) as files:
        step = candidate.step if candidate.has_step else None
        model = add_model(session, as_tagged(session, candidate.source), step=step, files=files)
        place = candidate.series, candidate.rank, candidate.step
        save_membership(
            session.store,
            Membership(model, *place, baseline, candidate.subdomains, len(candidate.benchmarks)),
        )
        ended = _score_own(session, [Pair(model, slug) for slug in slugs.values()], runner)
    errors |= {name: ended[Pair(model, slug)] for name, slug in slugs.items()}
    outcome.scored = [pair for pair, error in ended.items() if error is None]
    others = [Pair(baseline, pair.benchmark) for pair in outcome.scored if baseline and baseline != model]
    ended = _bring_up_to_date(session, others, runner)
    give_titles(session, outcome.scored)
    outcome.reviewed = stale_reviews(session, candidate.series)
    ended |= runner.review(outcome.reviewed)
    outcome.notes += _changed_verdicts(session, candidate.series, before)
    outcome.notes += [f"{pair}: {error}" for pair, error in ended.items() if error]


def _changed_verdicts(session: Session, series: str, before: dict[tuple[str, str], str]) -> list[str]:
    """A note for each of the run's pairs that had passed or regressed, and now has another outcome."""
    return [
        f'{Pair(*key)} was "{before[key]}", and is now "{now}". {review.shareable().summary}'
        for key, now in outcomes(session.store, series).items()
        if before.get(key) not in (None, "not compared", now) and (review := load_review(session.store, *key))
    ]


def _add_baseline(session: Session, candidate: Candidate, notes: list[str]) -> str | None:
    """Add the checkpoint's baseline and return its name. One that is not there yet is only a note."""
    if candidate.baseline is None:
        return None
    try:
        return add_model(session, as_tagged(session, candidate.baseline))
    except TransientError:
        raise
    except HarmonyError as error:
        notes.append(f"{candidate.source} is not compared with its baseline: {error}")
        return None


def _score_own(session: Session, pairs: list[Pair], runner: Materializer) -> dict[Pair, HarmonyError | None]:
    """Score the checkpoint's own pairs, except those whose results were imported."""
    refused: dict[Pair, HarmonyError | None] = {}
    for pair in pairs:
        try:
            refuse_if_imported(session, pair)
        except HarmonyError as error:
            refused[pair] = error
    return refused | _bring_up_to_date(session, [pair for pair in pairs if pair not in refused], runner)


def _bring_up_to_date(
    session: Session, pairs: list[Pair], runner: Materializer
) -> dict[Pair, HarmonyError | None]:
    return dict.fromkeys(pairs) | runner.score(pairs)


@contextmanager
def converted(session: Session, candidate: Candidate) -> Iterator[Path | None]:
    """Yield a temporary copy of the checkpoint in Hugging Face's layout, or None if no command is set."""
    if not candidate.convert:
        yield None
        return
    output = session.store.arrays.folder / "converted" / content_id(candidate.source)
    shutil.rmtree(output, ignore_errors=True)  # what a killed run left
    try:
        output.mkdir(parents=True)
        session.report(Progress("converting"))
        _run_converter(session, candidate, output)
        for path in (path for pattern in _BESIDE_WEIGHTS for path in Path(candidate.source).glob(pattern)):
            if path.is_file() and not (output / path.name).exists():
                shutil.copy(path, output)
        yield output
    finally:
        shutil.rmtree(output, ignore_errors=True)


def _run_converter(session: Session, candidate: Candidate, output: Path) -> None:
    values = {"checkpoint": candidate.source, "output": str(output), "step": str(candidate.step)}
    command = [
        re.sub(r"\{(checkpoint|output|step)\}", lambda match: values[match[1]], word)
        for word in candidate.convert
    ]
    try:
        ran = subprocess.run(
            command,
            cwd=session.workspace.home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise HarmonyError(f"The convert command cannot be run: {error}.\nFix it in harmony.toml.") from error
    if ran.returncode:
        last = ((ran.stderr or ran.stdout).strip().splitlines() or ["no output"])[-1]
        raise TransientError(f"The convert command ended with code {ran.returncode}: {last[:300]}")
