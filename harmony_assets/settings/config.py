"""Read harmony.toml, or a study's own file, into a typed `Config`, and explain what is wrong with it."""

import difflib
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, cast, get_args

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, create_model, field_validator

from harmony_assets.benchmarks.answers import METRICS, P_BYTE, is_of_samples
from harmony_assets.benchmarks.catalog import CATALOG_PREFIX, DATASETS, RESERVED
from harmony_assets.benchmarks.options import BenchmarkOptions, Options, with_absolute_paths
from harmony_assets.benchmarks.spec import HUB_PREFIX, LM_EVAL_PREFIX, BenchmarkSpec, anchored_task, slugify
from harmony_assets.errors import HarmonyError
from harmony_assets.method.settings import ClusterSettings, GraphSettings, StatisticsSettings
from harmony_assets.models.base import ModelSettings
from harmony_assets.settings.scorers import NAME, ScorerSettings
from harmony_assets.settings.sections import (
    AuditSettings,
    CacheSettings,
    DaskSettings,
    DraftSettings,
    LeaderboardSettings,
    MlflowSettings,
    RebalanceSettings,
    RegressionSettings,
    Section,
    StatedFacts,
    StudySettings,
    TitleSettings,
    ValidationSettings,
    WatchSettings,
    listed,
)
from harmony_assets.settings.servers import ModelEntry, ServerSettings
from harmony_assets.settings.toml_text import parse_toml

_SEVERAL = {field.name for field in fields(BenchmarkOptions) if tuple[str, ...] in get_args(field.type)}


def with_lists(options: Any) -> Any:
    """Wrap a single value in a list, for each benchmark option that takes several."""
    if not isinstance(options, dict):
        return options
    return {name: listed(value) if name in _SEVERAL else value for name, value in options.items()}


@dataclass(frozen=True, kw_only=True)
class BenchmarkEntry(BenchmarkOptions):
    """A `[benchmarks.NAME]` table: a benchmark of the user's own."""

    path: str | None = None
    hub: str | None = None
    config: str = "default"
    base: str | None = None  # a name from the catalog, or lm-eval:TASK
    private: bool | None = None  # None: as it was last marked
    licence: str = ""
    credit: str = ""

    def __post_init__(self) -> None:
        if sum(bool(source) for source in (self.path, self.hub, self.base)) != 1:
            raise ValueError("Give it exactly one of path, hub and base")
        if self.base and not self._from_catalog and not self.base.startswith(LM_EVAL_PREFIX):
            raise ValueError(f'Its base "{self.base}" is not a name that `harmony benchmarks` lists')

    @property
    def _from_catalog(self) -> str | None:
        return DATASETS.get((self.base or "").removeprefix(CATALOG_PREFIX))

    def spec(self, home: Path) -> BenchmarkSpec:
        """The benchmark that this table describes. Relative paths start at `home`."""
        on_disk = self.path and str((home / Path(self.path).expanduser()).resolve())
        base = self._from_catalog or (self.base and anchored_task(self.base, home))
        dataset = on_disk or base or f"{HUB_PREFIX}{self.hub}/{self.config}"
        return with_absolute_paths(BenchmarkSpec(dataset, **self.given()), home)


class Config(Section):
    """All the settings, with one attribute for each table of harmony.toml."""

    model: ModelSettings = ModelSettings()
    graph: GraphSettings = GraphSettings()
    clustering: ClusterSettings = ClusterSettings()
    statistics: StatisticsSettings = StatisticsSettings()
    mlflow: MlflowSettings = MlflowSettings()
    cache: CacheSettings = CacheSettings()
    dask: DaskSettings = DaskSettings()
    regression: RegressionSettings = RegressionSettings()
    watch: WatchSettings = WatchSettings()
    leaderboard: LeaderboardSettings = LeaderboardSettings()
    rebalancing: RebalanceSettings = RebalanceSettings()
    validation: ValidationSettings = ValidationSettings()
    study: StudySettings = StudySettings()
    audit: AuditSettings = AuditSettings()
    titles: TitleSettings = TitleSettings()
    drafts: DraftSettings = DraftSettings()
    server: ServerSettings = ServerSettings()
    models: dict[str, ModelEntry] = Field(default_factory=dict)
    scorers: dict[str, ScorerSettings] = Field(default_factory=dict)
    benchmarks: dict[str, Annotated[BenchmarkEntry, BeforeValidator(with_lists)]] = Field(
        default_factory=dict
    )

    @property
    def stated_facts(self) -> dict[str, StatedFacts]:
        """What is said of models, by a pattern of their names. A served one's table need say nothing."""
        stated = {pattern: (entry.facts, entry.base_url) for pattern, entry in self.models.items()}
        return {
            pattern: facts for pattern, (facts, url) in stated.items() if facts.model_fields_set or not url
        }

    @field_validator("models")
    @classmethod
    def _served_names(cls, entries: dict[str, ModelEntry]) -> dict[str, ModelEntry]:
        for name, entry in entries.items():
            if entry.base_url and not re.fullmatch(r"\w[\w./:-]*", name):
                raise ValueError(f'The served model "{name}" needs a name of letters, digits and _ . / : -')
        return entries

    @field_validator("benchmarks")
    @classmethod
    def _slugs(cls, entries: dict[str, BenchmarkEntry]) -> dict[str, BenchmarkEntry]:
        for name in entries:
            if name != slugify(name) or name in RESERVED:
                raise ValueError(
                    f'"{name}" needs another name: of small letters, digits, _ and -, and not in the catalog'
                )
        return entries

    @field_validator("scorers")
    @classmethod
    def _metric_names(cls, scorers: dict[str, ScorerSettings]) -> dict[str, ScorerSettings]:
        for name in scorers:
            if not NAME.fullmatch(name) or name in (*METRICS, P_BYTE) or is_of_samples(name):
                raise ValueError(
                    f'"{name}" needs another name: of small letters, digits and _, and not that of a metric'
                )
        return scorers


Bound = tuple[Callable[[float], bool], str]
_POSITIVE: Bound = (lambda value: 0 < value < math.inf, "above 0")
_SHARE: Bound = (lambda value: 0 <= value < 1, "from 0 to under 1")


def _at_least(least: int) -> Bound:
    return lambda value: value >= least, f"{least} or more"


_BOUNDS: dict[str, Bound] = {
    "model.batch_tokens": _at_least(1),
    "model.max_length": _at_least(2),
    "graph.neighbours": _at_least(1),
    "graph.duplicate_threshold": _SHARE,
    "graph.tau": _POSITIVE,
    "graph.exact_items": _at_least(100),
    "graph.damping": (lambda value: 0 <= value <= 1e9, "from 0 to 1e9"),
    "clustering.min_k": _at_least(2),
    "clustering.max_k": _at_least(2),
    "clustering.items_per_subdomain": _at_least(1),
    "clustering.refits": _at_least(0),
    "clustering.seed": _at_least(0),
    "statistics.bandwidth": _POSITIVE,
    "statistics.material_spread": (lambda value: 0 < value < 1, "between 0 and 1"),
    "statistics.permutations": _at_least(199),
    "statistics.seed": _at_least(0),
    "cache.gigabytes": _at_least(0),
    "regression.min_drop": _SHARE,
    "regression.alpha": (lambda value: 0 < value < 1, "between 0 and 1"),
}


_MAY_HOLD_A_KEY = ("base_url", "api_key_env")
DEFAULT = ...  # as an override, it sets the file's value aside


def load_config(path: Path, overrides: Mapping[str, object] | None = None) -> Config:
    """Read and check a settings file. A missing file gives the defaults.

    `overrides` has dotted keys, such as `statistics.bandwidth`. They win over the file, unless None.
    """
    tables = _read(path)
    config = _validate(tables, path.parent, f"{path}: ")
    given = {key: value for key, value in (overrides or {}).items() if value is not None}
    for key, value in given.items():
        table, name = key.split(".")
        tables.setdefault(table, {})[name] = value
        if value is DEFAULT and f"{table}.{name}" in _keys(Config):
            del tables[table][name]
    return _validate(tables, path.parent, "") if given else config


def benchmark_options(given: Mapping[str, object]) -> BenchmarkOptions:
    return checked_options(BenchmarkOptions, given)


def checked_options(kind: type[Options], given: Mapping[str, object]) -> Options:
    """Check a command's options that were given in Python, as those in harmony.toml are checked."""
    several = {own.name for own in fields(kind) if tuple[str, ...] in get_args(own.type)}
    plain = {name: str(value) if isinstance(value, Path) else value for name, value in given.items()}
    plain = {name: listed(value) if name in several else value for name, value in plain.items()}
    section: Any = create_model("_Given", __base__=Section, option=(kind, ...))
    try:
        return cast(Options, section.model_validate({"option": plain}).option)
    except ValidationError as error:
        raise HarmonyError(_explain(error.errors()[0], section).replace("option.", "")) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        return parse_toml(path.read_bytes(), path)
    except (FileNotFoundError, NotADirectoryError):
        # Notepad adds .txt, and Windows hides it. Settings that are silently not applied mislead.
        for other in path.parent.glob("[Hh]*"):
            if other.name.lower() in (path.name, f"{path.name}.txt") and other.is_file():
                raise HarmonyError(f"{other} is not read under that name.\nRename it {path.name}.") from None
        return {}
    except OSError as error:
        raise HarmonyError(f"{path} cannot be read: {error.strerror}.\nCheck its permissions.") from error


def _validate(tables: dict[str, Any], home: Path, where: str) -> Config:
    try:
        config = Config.model_validate(tables, context={"home": home})
    except ValidationError as error:
        if _lower_keywords(tables, error):
            return _validate(tables, home, where)
        # A misspelt key also makes the right one missing, and is the better thing to name.
        first = min(error.errors(), key=lambda problem: problem["type"] == "missing")
        raise HarmonyError(where + _explain(first)) from None
    for key, (holds, allowed) in _BOUNDS.items():
        table, name = key.split(".")
        value = getattr(getattr(config, table), name)
        if value is not None and not holds(value):
            raise HarmonyError(f"{where}{key} is {value}.\nGive a number that is {allowed}.")
    if (config.clustering.min_k or 0) > config.clustering.max_k:
        raise HarmonyError(
            f"{where}clustering.min_k is above clustering.max_k.\nLower one or raise the other."
        )
    return config


def _lower_keywords(tables: dict[str, Any], error: ValidationError) -> bool:
    """Put the keywords that `error` refused into lower case, so that "BF16" means "bf16".

    Returns whether any was changed.
    """
    changed = False
    for problem in error.errors():
        value, (*path, key) = problem["input"], problem["loc"] or ("",)
        if problem["type"] == "literal_error" and isinstance(value, str) and value != value.lower():
            with suppress(LookupError, TypeError):
                table: Any = tables
                for step in path:
                    table = table[step]
                if table[key] == value:
                    table[key], changed = value.lower(), True
    return changed


def _explain(error: Mapping[str, Any], root: type[Section] = Config) -> str:
    """Turn one of pydantic's errors into a message that names the setting and a way out."""
    names = [part for part in error["loc"] if isinstance(part, str)]
    key = ".".join(names)
    if error["type"] == "missing":
        return f"{key} is missing.\nAdd it."
    if error["type"] not in ("extra_forbidden", "unexpected_keyword_argument"):
        hidden = isinstance(error["input"], dict) or names[-1] in _MAY_HOLD_A_KEY
        value = "as it is" if hidden else repr(error["input"])
        return f"{key} cannot be {value}.\n{error['msg'].removeprefix('Value error, ').rstrip('.')}."
    known = _keys(root)
    if names[0] in ("benchmarks", "scorers"):
        known = [name.replace(f"{names[0]}.", f"{names[0]}.{names[1]}.") for name in known]
    if names[0] == "models" and len(names) > 2:
        keys = ", ".join((*StatedFacts.model_fields, "and for a served one model, base_url, api_key_env"))
        message = f"there is no setting {key}.\nA model's keys are {keys}."
        if isinstance(error["input"], dict):
            message += '\nA name with a dot stands in quotes: [models."Qwen1.5-7B"].'
        return message
    siblings = [name for name in known if name.split(".")[:-1] == names[:-1]]
    elsewhere = [name for name in known if name.split(".")[-1] == names[-1]]
    last = {name.split(".")[-1]: name for name in siblings}
    close = [last[name] for name in difflib.get_close_matches(names[-1].lower(), last, n=1)] or elsewhere
    hint = f"Did you mean {close[0]}?" if close else f"The keys there are {', '.join(siblings)}."
    return f"there is no setting {key}.\n{hint}"


def _keys(kind: Any) -> list[str]:
    """Every dotted key under a section's type."""
    if is_dataclass(kind):
        return [field.name for field in fields(kind)]
    if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return [key for inner in get_args(kind) for key in _keys(inner)]
    return [
        key
        for name, field in kind.model_fields.items()
        for key in (name, *(f"{name}.{inner}" for inner in _keys(field.annotation)))
    ]


_STUDY_TABLES = ("study", "models", "model")


@dataclass(frozen=True)
class StudyFile:
    """A study described in a TOML file of its own."""

    path: Path
    study: StudySettings
    models: dict[str, StatedFacts]
    overrides: dict[str, object]  # its [model] table, by dotted keys


def read_study_file(path: Path) -> StudyFile:
    path = path.expanduser().absolute()
    if not path.is_file():
        raise HarmonyError(f"There is no file {path}.\nName a TOML file with a [study] table.")
    config = load_config(path)
    if others := sorted(config.model_fields_set - set(_STUDY_TABLES)):
        raise HarmonyError(
            f"{path} has [{others[0]}], and a study's file holds only [study], [models] and [model].\n"
            "Move that table to the workspace's harmony.toml."
        )
    given = parse_toml(path.read_bytes(), path).get("model", {})
    overrides = {f"model.{key}": getattr(config.model, key) for key in given}
    if served := [name for name, entry in config.models.items() if entry.base_url]:
        raise HarmonyError(
            f"{path} gives {served[0]} a base_url, and only the workspace's harmony.toml may name a server.\n"
            "Move that table there."
        )
    return StudyFile(path, config.study, config.stated_facts, overrides)
