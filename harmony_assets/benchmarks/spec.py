"""The spec: all that the user asked for when naming a benchmark, and the slug that stands for it.

A slug is the data's name followed by the options that differ from its defaults, as in `arc_easy.5shot.n200`.
"""

import dataclasses
import difflib
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from harmony_assets.benchmarks import instructions
from harmony_assets.benchmarks.answers import METRICS, is_of_samples
from harmony_assets.benchmarks.catalog import CATALOG, CATALOG_PREFIX, DATASETS, RESERVED
from harmony_assets.benchmarks.options import (
    NORMALISED_METRICS,
    BenchmarkOptions,
    ReadOptions,
)
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id

HUB_PREFIX = "hub:"
LM_EVAL_PREFIX = "lm-eval:"  # before a task's name, or the absolute path of its file
LOG_PREFIX = "log:"  # its items came with imported results, and only the store has them

_READING = tuple(field.name for field in dataclasses.fields(ReadOptions))
# Too long to spell out in a slug, where a hash stands for them.
_WORDING = (
    "template",
    "description",
    "system",
    "examples_split",
    "examples_file",
    "stop",
    "max_new_tokens",
    "answer_pattern",
    "template_args",
)
_NUMBERED = {
    "limit": "n{}",
    "seed": "seed{}",
    "shots": "{}shot",
    "shot_seed": "draw{}",
    "samples": "{}samples",
}
_DECIMAL = {"temperature": "temp", "top_p": "top"}  # a dash stands for the point
_NAMED = {"split": "split-", "subjects": "only-", "scorer": "scorer-", "subdomains": "on-"}
_SEPARATORS = re.compile(r"""[\s.,:;/\\|()\[\]{}=@&#'"]+""")  # a dot too, since dots part a slug
_LONGEST = 60  # bytes of a name


@dataclass(frozen=True)
class BenchmarkSpec(BenchmarkOptions):
    """A benchmark as it was asked for: data, protocol, sample, metric and source of the subdomains."""

    dataset: str  # a key of CATALOG, a name from harmony.toml, a file's absolute path, or hub:org/name/config
    subdomains_from: str | None = None  # a model's name; None: each model's own
    subdomains: str | None = None  # a frozen set's name

    def __post_init__(self) -> None:
        if self.limit is not None and self.limit < 1:
            raise HarmonyError(f"The limit is {self.limit}.\nGive a number of items, 1 or more.")
        if (self.seed or 0) < 0:
            raise HarmonyError(f"The seed is {self.seed}.\nGive 0 or more.")
        if self.metric is not None and not re.fullmatch(r"[\w-]+", self.metric):  # loading checks the rest
            raise HarmonyError(f'There is no metric "{self.metric}".\nChoose one of {", ".join(METRICS)}.')
        if self.system and self.chat is False:
            raise HarmonyError("A system message needs the chat template.\nLeave out --system or --no-chat.")
        if (self.thinking is not None or self.template_args) and self.chat is False:
            raise HarmonyError("Thinking and --template-arg need the chat template.\nLeave out --no-chat.")
        if self.subdomains and self.subdomains_from:
            raise HarmonyError(
                f"The subdomains cannot be those of both {self.subdomains_from} and {self.subdomains}.\n"
                "Give --subdomains or --subdomains-from."
            )

    @property
    def is_file(self) -> bool:
        return Path(self.dataset).is_absolute()

    @property
    def is_logged(self) -> bool:
        return self.dataset.startswith(LOG_PREFIX)

    @property
    def stem(self) -> str:
        """The first part of the slug, which names the data."""
        if self.is_logged:
            return self.dataset.removeprefix(LOG_PREFIX)
        if self.dataset.startswith(LM_EVAL_PREFIX):
            task = Path(self.dataset.removeprefix(LM_EVAL_PREFIX))
            return slugify(LM_EVAL_PREFIX + (task.stem if task.is_absolute() else str(task)))
        if self.is_file:
            return slugify(Path(self.dataset.removesuffix(".gz")).stem)
        return self.dataset.removeprefix(CATALOG_PREFIX)

    @property
    def identity(self) -> Self:
        """The spec without its reading options: a file keeps its slug when it is read another way."""
        return self.without(_READING)

    def without(self, names: Iterable[str]) -> Self:
        unset: dict[str, Any] = dict.fromkeys(names)
        return replace(self, **unset)

    @property
    def suffix(self) -> str:
        """What follows the stem in the slug. Defaults are left out."""
        wording = {name: value for name in _WORDING if (value := getattr(self, name)) is not None}
        subjects = self.subjects and (
            slugify(self.subjects[0]) if len(self.subjects) == 1 else content_id(self.subjects)[:6]
        )
        parts = (
            self.split and f"split-{slugify(self.split)}",
            subjects and f"only-{subjects}",
            self.style,
            wording and f"custom-{content_id(wording)[:6]}",
            *self._numbered("shots", "shot_seed"),
            self.chat is not None and ("chat" if self.chat else "nochat"),
            self.thinking is not None and ("thinking" if self.thinking else "nothinking"),
            self.normalise and ("unnormalised" if self.normalise == "none" else self.normalise),
            *(
                f"{start}{value:g}".replace(".", "-")
                for name, start in _DECIMAL.items()
                if (value := getattr(self, name)) is not None
            ),
            *self._numbered("samples"),
            self.scorer and f"scorer-{self.scorer}",
            *self._numbered("limit", "seed"),
            self.metric,
            self.subdomains_from and f"by-{slugify(self.subdomains_from)}",
            self.subdomains and f"on-{self.subdomains}",
        )
        return "".join(f".{part}" for part in parts if part)

    def with_part(self, part: str) -> Self | None:
        """The spec with one more part of a slug applied. None if the part is unknown, or only a hash."""
        words: dict[str, dict[str, Any]] = {
            **{name: {"metric": name} for name in (*METRICS, *instructions.METRICS)},
            **{name: {"style": name} for name in ("cloze", "lettered", "written")},
            **{
                "unnormalised" if name == "none" else name: {"normalise": name} for name in NORMALISED_METRICS
            },
            "chat": {"chat": True},
            "nochat": {"chat": False},
            "thinking": {"thinking": True},
            "nothinking": {"thinking": False},
        }
        for name, form in _NUMBERED.items():
            if match := re.fullmatch(form.format("([0-9]{1,9})"), part):
                words[part] = {name: int(match[1])}
        if is_of_samples(part):
            words[part] = {"metric": part}
        for name, start in _DECIMAL.items():
            if match := re.fullmatch(start + "([0-9]{1,3}(?:-[0-9]{1,6})?)", part):
                words[part] = {name: float(match[1].replace("-", "."))}
        for name, start in _NAMED.items():
            if match := re.fullmatch(start + r"([\w-]+)", part):
                words[part] = {name: (match[1],) if name == "subjects" else match[1]}
        return replace(self, **words[part]) if part in words else None

    def _numbered(self, *names: str) -> list[str]:
        return [_NUMBERED[name].format(value) for name in names if (value := getattr(self, name)) is not None]


def slugify(text: str) -> str:
    """Make a name safe as a partition key, an MLflow key and a file name, and keep it apart from others.

    Case and the kind of separator do not count. Where anything else is lost, a hash of the name is added.

    >>> [slugify(name) for name in ("MMLU Pro", "qwen2.5-math", "C++", "C#", "数学", "x < 1")]
    ['mmlu-pro', 'qwen2-5-math', 'c-plus-plus', 'c-sharp', '数学', 'x-1-1fac52']
    """
    plain = unicodedata.normalize("NFKC", text).lower()
    spelt = re.sub(r"-?\+-?", " plus ", re.sub(r"(?<=[a-z])#(?![0-9])-?", " sharp ", plain))
    parted = _SEPARATORS.sub("-", spelt).strip("-")
    if re.fullmatch(r"[\w-]+", parted) and len(parted.encode()) <= _LONGEST:
        return parted
    kept = re.sub("-+", "-", re.sub(r"[^\w-]", "", parted)).encode()[: _LONGEST - 7].decode(errors="ignore")
    return f"{kept.strip('-') or 'benchmark'}-{content_id(plain)[:6]}"


def ascii_slug(text: str) -> str:
    """The text cut down to a-z, 0-9, _ and -. Different names can give the same one."""
    return re.sub(r"[^a-z0-9_-]+", "-", text.lower()).strip("-")[:_LONGEST] or "benchmark"


def protocol_file(items_file: Path) -> Path:
    """The file beside an exported benchmark's items that says how they are asked."""
    return items_file.with_suffix(".protocol.json")


def is_exported(spec: BenchmarkSpec) -> bool:
    """Whether the spec names a benchmark that Harmony itself wrote."""
    return spec.is_file and spec.dataset.endswith(".jsonl") and protocol_file(Path(spec.dataset)).is_file()


def anchored_task(dataset: str, start: Path) -> str:
    """`lm-eval:FILE` with the file's absolute path. Any other text stays as it is."""
    if not (dataset.startswith(LM_EVAL_PREFIX) and dataset.endswith((".yaml", ".yml"))):
        return dataset
    return LM_EVAL_PREFIX + str((start / Path(dataset.removeprefix(LM_EVAL_PREFIX)).expanduser()).resolve())


def parse_benchmark(text: str, known: Mapping[str, BenchmarkSpec]) -> BenchmarkSpec:
    """The spec for a slug (`arc_easy`, `quiz.n200`) or a path. `known` has the slugs in use."""
    if text.startswith(LM_EVAL_PREFIX):
        return BenchmarkSpec(anchored_task(text, Path.cwd()))
    stem, *parts = text.split(".")
    whole = {name: BenchmarkSpec(name) for name in RESERVED}
    whole |= {CATALOG_PREFIX + name: BenchmarkSpec(dataset) for name, dataset in DATASETS.items()}
    path = Path(text).expanduser()
    # A reserved or stored name wins over a folder that happens to be called so: ./name means the folder.
    if text.strip() and path.exists() and not (text in whole or (text in known and path.is_dir())):
        return BenchmarkSpec(str(path.resolve()))
    if text in known:
        return known[text]
    listed = {name: BenchmarkSpec(dataset) for name, dataset in DATASETS.items()}
    whole = listed | {slug.split(".")[0]: _whole(spec) for slug, spec in known.items()} | whole
    if stem not in whole:
        close = difflib.get_close_matches(stem.lower(), whole, n=1)
        hint = (
            f"Did you mean {close[0]}?"
            if close
            else "Give a file's path, or a name from `harmony benchmarks`."
        )
        if "," in stem and stem.split(",")[0] in whole:
            hint = "Name each benchmark on its own, as in -b arc_easy -b piqa."
        raise HarmonyError(f'"{text}" is neither a benchmark\'s name nor a file.\n{hint}')
    spec = whole[stem]
    for part in parts:
        if (longer := spec.with_part(part)) is None:
            raise HarmonyError(
                f'"{text}" is not a file, and ".{part}" is not part of a benchmark\'s name.\n'
                f"Check the path, or write a name such as {stem}.n200 for a sample of 200."
            )
        spec = longer
    return spec


def without_defaults(spec: BenchmarkSpec, definition: BenchmarkSpec) -> BenchmarkSpec:
    """Drop the options that ask for what the benchmark does anyway, so that it keeps its bare name.

    `definition` is the spec that the bare name stands for.
    """
    defaults: dict[str, Any] = {"seed": 0, "shots": 0, "shot_seed": 0, "chat": False}
    defaults |= {"temperature": 0, "top_p": 1, "samples": 1}
    if definition.dataset.startswith(LM_EVAL_PREFIX):  # a task has its own
        defaults = {"seed": 0, "shot_seed": 0, "chat": False, "samples": 1}
    if is_exported(definition):  # its own file says how it is asked, and an option must not vanish unheeded
        defaults = {"seed": 0}
    elif entry := CATALOG.get(definition.dataset):
        normalise = {metric: name for name, metric in NORMALISED_METRICS.items()}.get(entry.accuracy)
        defaults |= {
            "split": entry.split,
            "style": entry.protocol.style,
            "shots": entry.protocol.shots,
            "normalise": normalise,
        }
    defaults |= definition.given()
    if spec.subjects:
        subjects = {name.strip() for listed in spec.subjects for name in listed.split(",")}
        spec = replace(spec, subjects=tuple(sorted(subjects - {""})) or None)
    wanted = defaults | spec.given()
    dropped = [name for name, value in spec.given().items() if defaults.get(name) == value]
    seeded = {"seed": ("limit", "temperature"), "shot_seed": ("shots",)}
    if definition.dataset.startswith(LM_EVAL_PREFIX):  # a task may draw of its own accord
        seeded = {}
    dropped += [name for name, draws in seeded.items() if not any(map(wanted.get, draws))]
    return spec.without(dropped)


def _whole(spec: BenchmarkSpec) -> BenchmarkSpec:
    """A spec for the same data, read the same way, with no other option."""
    reading = {name: value for name, value in spec.given().items() if name not in spec.identity.given()}
    return BenchmarkSpec(spec.dataset, **reading)
