"""What a person asked for when naming a benchmark, and the slug that stands for it."""

import difflib
import re
from dataclasses import dataclass, replace
from pathlib import Path

from harmony_assets.benchmarks.catalog import CATALOG, PACKAGED
from harmony_assets.benchmarks.metrics import METRICS
from harmony_assets.errors import HarmonyError


@dataclass(frozen=True)
class BenchmarkSpec:
    """The data, the sample, the score and the source of the subdomains."""

    dataset: str  # a name in the catalog, or a file's absolute path
    limit: int | None = None
    seed: int = 0
    metric: str | None = None  # None: the benchmark's accuracy
    subdomains_from: str | None = None  # a model's name; None: each model's own
    subdomains: str | None = None  # a frozen set's name

    def __post_init__(self) -> None:
        if self.limit is not None and self.limit < 1:
            raise HarmonyError(f"The limit is {self.limit}.\nGive a number of items, 1 or more.")
        if self.seed < 0:
            raise HarmonyError(f"The seed is {self.seed}.\nGive 0 or more.")
        if self.metric not in (None, *METRICS):
            raise HarmonyError(f'There is no metric "{self.metric}".\nChoose one of {", ".join(METRICS)}.')
        if self.subdomains and self.subdomains_from:
            raise HarmonyError(
                f"The subdomains cannot be those of both {self.subdomains_from} and {self.subdomains}.\n"
                "Give --subdomains or --subdomains-from."
            )

    @property
    def is_file(self) -> bool:
        return Path(self.dataset).is_absolute()

    @property
    def stem(self) -> str:
        return slugify(Path(self.dataset).stem) if self.is_file else self.dataset

    @property
    def suffix(self) -> str:
        """What follows the stem in the slug. Defaults are left out."""
        parts = (
            self.limit and f"n{self.limit}",
            self.limit and self.seed and f"seed{self.seed}",
            self.metric,
            self.subdomains_from and f"by-{slugify(self.subdomains_from)}",
            self.subdomains and f"on-{self.subdomains}",
        )
        return "".join(f".{part}" for part in parts if part)


def slugify(text: str) -> str:
    """Safe as a partition key, an MLflow key and a file name. It has no dot, which parts a slug."""
    return re.sub(r"[^a-z0-9_-]+", "-", text.lower()).strip("-")[:60] or "benchmark"


def parse_benchmark(text: str, known: dict[str, BenchmarkSpec]) -> BenchmarkSpec:
    """From a slug (`arc_easy`, `quiz.n200`) or a file's path. `known` has the slugs in use."""
    stem, *parts = text.split(".")
    named = stem in CATALOG or stem in PACKAGED
    path = Path(text).expanduser()
    if path.is_file() and not (named and not parts):
        return BenchmarkSpec(str(path.resolve()))
    if text in known:
        return known[text]
    datasets = {slug.split(".")[0]: spec.dataset for slug, spec in known.items()}
    if named or stem in datasets:
        spec = BenchmarkSpec(stem if named else datasets[stem])
        for part in parts:
            spec = _with_part(spec, part, text)
        return spec
    names = sorted({*CATALOG, *PACKAGED, *datasets})
    close = difflib.get_close_matches(stem.lower(), names, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"Give a file's path, or one of {', '.join(names)}."
    raise HarmonyError(f'"{text}" is neither a benchmark\'s name nor a file.\n{hint}')


def _with_part(spec: BenchmarkSpec, part: str, text: str) -> BenchmarkSpec:
    if match := re.fullmatch(r"n([0-9]+)", part):
        return replace(spec, limit=int(match[1]))
    if match := re.fullmatch(r"seed([0-9]+)", part):
        return replace(spec, seed=int(match[1]))
    if match := re.fullmatch(r"on-([a-z0-9_-]+)", part):
        return replace(spec, subdomains=match[1])
    if part in METRICS:
        return replace(spec, metric=part)
    raise HarmonyError(
        f'"{text}" is not a file, and ".{part}" is not part of a benchmark\'s name.\n'
        f"Check the path, or write a name such as {spec.stem}.n200 for a sample of 200."
    )
