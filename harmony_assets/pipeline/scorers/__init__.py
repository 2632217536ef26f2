"""Scorers: the judges, classifiers and functions of harmony.toml, which mark responses in place of a key."""

from dataclasses import replace

from harmony_assets.benchmarks.answers import PASS_AT
from harmony_assets.benchmarks.loading import Benchmark
from harmony_assets.errors import HarmonyError
from harmony_assets.method.samples import reported_ks
from harmony_assets.pipeline.scorers.base import Scorer
from harmony_assets.pipeline.scorers.classifier import Classifier
from harmony_assets.pipeline.scorers.function import Function
from harmony_assets.pipeline.scorers.judge import Judge
from harmony_assets.pipeline.session import Session


def find_scorer(session: Session, name: str) -> Scorer:
    if not (settings := session.config.scorers.get(name)):
        others = f", or choose {' or '.join(session.config.scorers)}" if session.config.scorers else ""
        raise HarmonyError(
            f'There is no scorer "{name}".\n'
            f"Define it as [scorers.{name}] in {session.workspace.config_file}{others}."
        )
    kind = Judge if settings.judge else Classifier if settings.classifier else Function
    return kind(session, name, settings)


def with_scorer(session: Session, benchmark: Benchmark) -> Benchmark:
    """The benchmark with its scorer's id in its protocol, and so in its fingerprint."""
    protocol = benchmark.protocol
    if not protocol.scorer:
        return benchmark
    scorer = find_scorer(session, protocol.scorer.partition("@")[0])
    offered = [*scorer.metrics, *map(PASS_AT.format, reported_ks(protocol.samples))]
    if scorer.metrics and benchmark.metric not in offered:
        raise HarmonyError(
            f"The scorer {scorer.name} gives no {benchmark.metric}.\n"
            f"Give --metric one of {', '.join(offered)}."
        )
    return replace(benchmark, protocol=replace(protocol, scorer=f"{scorer.name}@{scorer.id}"))


def recorded_scorer(session: Session, recorded: str) -> Scorer:
    """The scorer that a protocol names, which must be as it was then."""
    name, _, identity = recorded.partition("@")
    if (scorer := find_scorer(session, name)).id != identity:
        raise HarmonyError(f"The scorer {name} has changed while it was in use.\nScore the pair again.")
    return scorer
