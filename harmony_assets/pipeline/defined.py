"""What the name of a benchmark of harmony.toml stands for now."""

from dataclasses import replace

from harmony_assets.benchmarks.spec import BenchmarkSpec
from harmony_assets.pipeline.session import Session


def definition(session: Session, dataset: str) -> BenchmarkSpec:
    entry = session.config.benchmarks.get(dataset)
    return entry.spec(session.workspace.home) if entry else BenchmarkSpec(dataset)


def defined_spec(session: Session, spec: BenchmarkSpec) -> BenchmarkSpec:
    """The spec with a name from harmony.toml replaced by its definition there."""
    return replace(definition(session, spec.dataset), **spec.given())
