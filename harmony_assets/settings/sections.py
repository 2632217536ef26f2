"""The tables of harmony.toml, a class for each. `config.py` reads the file and puts them together."""

import re
import shlex
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from harmony_assets.errors import HarmonyError


class Section(BaseModel):
    """A table of harmony.toml. A key that it does not declare is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def _from_home(path: str, info: ValidationInfo) -> str:
    return str((info.context or {}).get("home", Path()) / Path(path).expanduser())


def listed(value: Any) -> Any:
    """Wrap a single value in a list, so that one value may stand where a list is expected."""
    return [value] if isinstance(value, str | dict) else value


# A relative path starts at the workspace, so that it means the same from any directory.
FilePath = Annotated[str, AfterValidator(_from_home)]
Texts = Annotated[tuple[str, ...], BeforeValidator(listed)]


# With a host, always: without one, Dask looks for a route to a public address.
_ADDRESS = re.compile(r"(?:(?:tcp|tls)://)?(?:\w[\w.-]*|\[[0-9a-f:.]+\]):([0-9]{1,5})", re.ASCII)


class DaskSettings(Section):
    """The `[dask]` table: the cluster that runs the models."""

    scheduler: str | None = None  # None: the model runs in this process
    patience_seconds: float = Field(default=10, gt=0, allow_inf_nan=False)

    @field_validator("scheduler")
    @classmethod
    def _address(cls, text: str) -> str:
        address = text.strip().rstrip("/").lower()
        if not (match := _ADDRESS.fullmatch(address)) or not 0 < int(match[1]) < 2**16:
            raise ValueError('Give the address that `dask scheduler` prints, such as "tcp://10.0.0.5:8786"')
        return address


class Watched(Section):
    """The settings that watched models and watched folders have in common."""

    benchmarks: Texts = ()  # none: those of [watch]
    baseline: str | None = None
    subdomains: str | None = None
    every: int = Field(default=1, ge=1)
    since: datetime | None = None

    @field_validator("since", mode="before")
    @classmethod
    def _midnight(cls, value: Any) -> Any:
        return datetime(value.year, value.month, value.day) if type(value) is date else value

    def admits(self, step: int, created: float) -> bool:
        """Whether `every` and `since` let a checkpoint be scored."""
        return step % self.every == 0 and (self.since is None or created >= self.since.timestamp())


class WatchedModel(Watched):
    """A model in MLflow's registry, whose new versions are scored."""

    name: str = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


class WatchedFolder(Watched):
    """A trainer's output folder, whose new checkpoints are scored."""

    path: FilePath
    pattern: str = "checkpoint-{step}"
    marker: str | None = None
    convert: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @field_validator("pattern")
    @classmethod
    def _has_step(cls, pattern: str) -> str:
        if pattern.count("{step}") != 1 or pattern.startswith("/"):
            raise ValueError('Give a name with {step} in it once, such as "global_step{step}"')
        return pattern.rstrip("/")

    @field_validator("convert", mode="before")
    @classmethod
    def _words(cls, command: Any) -> Any:
        """Split the command into words before paths are put in, so that a path always stays one word."""
        words = shlex.split(command) if isinstance(command, str) else command
        if words and "{output}" not in str(words):
            raise ValueError("The command must write to {output}, and can read {checkpoint}")
        return words


class WatchedLogs(Section):
    """A harness's output folder, with the options of `harmony import`."""

    path: FilePath
    benchmark: str | None = None
    subdomains_from: str | None = None
    subdomains: str | None = None
    private: bool = False
    metric: str | None = None
    filter: str | None = None
    group_column: str | None = None
    tag_columns: Texts | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class WatchSettings(Section):
    """The `[watch]` table: which checkpoints and logs are scored unattended."""

    benchmarks: Texts = ()
    models: Annotated[tuple[WatchedModel, ...], BeforeValidator(listed)] = ()
    folders: Annotated[tuple[WatchedFolder, ...], BeforeValidator(listed)] = ()
    logs: Annotated[tuple[WatchedLogs, ...], BeforeValidator(listed)] = ()
    retries: int = Field(default=3, ge=0)
    settle_seconds: float = Field(default=10, ge=0)
    patience_seconds: float = Field(default=600, ge=0)
    max_runs: int = Field(default=1, ge=1)


class Validated(Section):
    """A pair on which a study validates the method."""

    model: str
    benchmark: str


class StudySettings(Section):
    """The `[study]` table: what `harmony study` runs."""

    models: Texts = ()
    benchmarks: Texts = ()
    logs: Annotated[tuple[WatchedLogs, ...], BeforeValidator(listed)] = ()
    validations: Annotated[tuple[Validated, ...], BeforeValidator(listed)] = ()


class AuditSettings(Section):
    """The `[audit]` table: which audits every pair gets, besides those that cost no pass of the model."""

    # `audits.registry` checks these names.
    run: Annotated[tuple[Annotated[str, StringConstraints(to_lower=True)], ...], BeforeValidator(listed)] = ()
    sample: int = Field(default=200, ge=10)  # the items that each extra pass reads
    seed: int = Field(default=0, ge=0)
    corpus: Annotated[tuple[FilePath, ...], BeforeValidator(listed)] = ()
    gaps: Texts = ()  # columns of the benchmark's data


Rule = Literal["mean", "normalised", "weighted", "mean_rank", "win_rate", "bradley_terry"]

# complete:  rank only the models that have every benchmark (if none has, HarmonyError names the others)
# common:    rank on only the benchmarks that every model has
# available: rank each model on what it has, which flatters a model that skipped a hard benchmark
# chance:    a missing result counts as the benchmark's chance score
Missing = Literal["complete", "common", "available", "chance"]


def _rule(name: object) -> object:
    return (
        name.lower().replace("-", "_").replace("normalized", "normalised") if isinstance(name, str) else name
    )


class LeaderboardSettings(Section):
    """The `[leaderboard]` table: how scores on several benchmarks become one ranking."""

    rule: Annotated[Rule | None, BeforeValidator(_rule)] = None  # None: the one that suits what is known
    missing: Missing | None = None  # None: `complete`, on benchmarks that enough models share
    common_items: bool = False
    allow_mismatch: bool = False
    gap: Annotated[float, Field(gt=0, lt=1)] = 0.01
    subtasks: Texts = ("bbh",)
    # By benchmark.
    weights: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = Field(default_factory=dict)
    chance: dict[str, Annotated[float, Field(ge=0, lt=1)]] = Field(default_factory=dict)
    item_counts: dict[str, Annotated[int, Field(ge=1)]] = Field(default_factory=dict)
    # A row's name, and its members' names or patterns.
    replicates: dict[str, Texts] = Field(default_factory=dict)


class RebalanceSettings(Section):
    """The `[rebalancing]` table: how a benchmark is pruned."""

    share: Annotated[float, Field(gt=0, le=0.5)] = 0.2  # pruned for the headline, the ranks and the export
    subdomains_from: str | None = None  # whose pruning the ranks and the export use; None: the most stable


SIMILARITIES = ("predictive", "direct", "ngrams", "embeddings", "bertscore")


class ValidationSettings(Section):
    """The `[validation]` table: how large the checks of the method are."""

    mixtures: Annotated[int, Field(ge=5)] = 30
    max_items: Annotated[int, Field(ge=100)] = 1000  # on which the similarities are compared
    bertscore_model: str | None = None  # None: graph.embedding_model


def chosen_similarities(texts: Sequence[str]) -> list[str]:
    """The similarities that `texts` name, in their usual order. A text may hold several, with commas."""
    names = {part.strip().lower().replace("-", "") for text in texts for part in text.split(",")}
    if unknown := sorted(names - set(SIMILARITIES)):
        raise HarmonyError(f'There is no similarity "{unknown[0]}".\nChoose among {", ".join(SIMILARITIES)}.')
    return [name for name in SIMILARITIES if name in names]


_COUNT = re.compile(r"([0-9]{1,3}(?:,[0-9]{3})+|[0-9]+(?:\.[0-9]+)?(?:e\+?[0-9]{1,2})?)\s*([kmbt]?)", re.I)
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "t": 10**12}


def whole_count(value: object) -> int:
    """Parse a count such as 70000000000, 7e10, "70B" or "70,000,000,000"."""
    match = _COUNT.fullmatch(str(value).strip())
    # "1,500B" is 1.5 billion to half the world.
    if match and not (match[2] and "," in match[1]):
        count = Decimal(match[1].replace(",", "")) * _UNITS[match[2].lower()]
        if count == int(count) and count < 2**63:
            return int(count)
    raise ValueError('Give a whole number, or one with K, M, B or T, such as "1.5B"')


def _parameters(value: object) -> int:
    if (count := whole_count(value)) < 1000:
        raise ValueError('No model is so small. Give the unit too, such as "70B" or "135M"')
    return count


Count = Annotated[int, BeforeValidator(whole_count)]
Name = Annotated[str, StringConstraints(strip_whitespace=True), Field(coerce_numbers_to_str=True)]


class StatedFacts(Section):
    """A `[models."name"]` table: what a person knows of a model.

    Each field is the column of that name in the `models` view. An empty family or run means none.
    """

    family: Name | None = None
    parameters: Annotated[int, BeforeValidator(_parameters)] | None = None
    run: Name | None = None
    step: Count | None = None
    tokens_seen: Count | None = None


class TitleSettings(Section):
    """The `[titles]` table: the model that gives subdomains and weak spots their titles, if any does."""

    model: Name | None = None
    chat: bool = True


class DraftSettings(Section):
    """The `[drafts]` table: the model that writes new items for `harmony draft`."""

    model: Name | None = None
    chat: bool = True
    max_new_tokens: Annotated[int, Field(ge=1)] | None = None


class MlflowSettings(Section):
    """The `[mlflow]` table."""

    experiment: str = "harmony"


class CacheSettings(Section):
    """The `[cache]` table: the size budget for distributions and divergences on disk."""

    gigabytes: float = 20.0


class RegressionSettings(Section):
    """The `[regression]` table: how large and how certain a drop must be to count as a regression."""

    min_drop: float = 0.0
    alpha: float = 0.05
