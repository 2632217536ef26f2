"""Names and numbers as people write them in a table of results, and what its columns tend to be called."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache

from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.numbers import WrittenNumber, normalised, parse_number
from harmony_assets.tabular.table import BadRow, Row, Table, is_blank, plain, quoted, text
from harmony_assets.text import some

MODEL = (
    *("model", "modelname", "fullname", "modelid", "models", "checkpoint", "system", "llm", "name"),
    *("evalname", "run", "runname", "method"),
)
BENCHMARK = ("benchmark", "benchmarkname", "task", "taskname", "dataset", "eval", "scenario")
SCORE = ("score", "accuracy", "acc", "value", "result", "mean", "accnorm", "exactmatch")
SUBTASK = ("subtask", "subject", "subset", "group", "category")
ITEMS = ("n", "items", "nitems", "numitems", "nsamples", "numsamples", "samples", "count", "questions")
STDERR = ("stderr", "se", "standarderror", "stderror", "sem", "accstderr")
CHANCE = ("chance", "randombaseline")
# Columns that say how a score was got, by what a difference in them is called.
CONDITIONS = {
    "protocols": ("protocol",),
    "shots": ("shots", "nshot", "nshots", "numfewshot", "fewshot"),
    "metrics": ("metric",),
    "versions": ("version", "taskversion", "benchmarkversion"),
    "precisions": ("precision", "dtype"),
    "chat templates": ("chattemplate",),
}
SETTINGS = tuple(name for names in CONDITIONS.values() for name in names)
ABOUT_A_BENCHMARK = (*SETTINGS, *ITEMS, *CHANCE, *SUBTASK, "random", "average", "avg")
# Columns that tell two rows of one model apart.
VARIANT = ("seed", "step", "revision", "checkpoint", "run")

_NO_BENCHMARK = re.compile(
    r"\b(params?|parameters?|size|flops?|tokens?|compute|year|date|released?|cost|price|co2|rank|ranking|"
    r"average|avg|mean|overall|total|steps?|epochs?|seed|likes|downloads|generation|elo|rating|votes|"
    r"latency|speed|throughput|seconds|time|context|layers|memory|vram|gb|temperature|lr|loss|ppl|"
    r"perplexity|wer|bpb|index|id|no|unnamed|stderr|se|std|sd|ci|error|shots|version|revision|bits|hub|"
    r"n|items|samples|count|harmony|tier|coverage|mt ?bench)\b"
)

# A guess at random among the choices; 0 for open-ended answers. BBH's and MUSR's depend on the subtask.
_CHANCE = {
    0.0: "gsm8k humaneval ifeval lambada lambadaopenai math math500 mathlvl5 mbpp nqopen triviaqa",
    0.1: "mmlupro",
    0.2: "commonsenseqa mathqa",
    0.25: "arcc arcchallenge arce arceasy gpqa gpqadiamond hellaswag hendryckstest logiqa medmcqa mmlu "
    "openbookqa race sciq",
    1 / 3: "siqa socialiqa",
    0.5: "boolq copa piqa winograd winogrande wsc xwinograd",
}
_KNOWN_CHANCE = {name: chance for chance, names in _CHANCE.items() for name in names.split()}
_ABSENT = re.compile(r"[-–—?./]+|#?n[./]?a\.?|nan|none|null|\\n|tbd|missing", re.IGNORECASE)
_UNSEEN = re.compile("\\u200b|\\x1b\\[[0-9;]*m")  # a space of no width, or a terminal's colour
_COUNT = re.compile(r"(\d{1,3}(?:[,. '’]\d{3})+|\d+)(?:[.,]0{1,2})?")
RAW = re.compile(r"[ _-]+\(?raw\)?$", re.IGNORECASE)
UNIT = re.compile(r"\s*(\(%\)|\[%\]|%)$")


@lru_cache(maxsize=4096)
def spelling_key(name: str) -> str:
    """What two spellings of one name share: all but case, spaces, arrows and plain punctuation.

    >>> [spelling_key(name) for name in ("MMLU-Pro ↑", "mmlu_pro", "C++", "C#", "v1.1", "v11")]
    ['mmlupro', 'mmlupro', 'c++', 'c#', 'v1.1', 'v11']
    """
    spaced = "".join(
        " " if mark in "↑↓⬆⬇\ufe0f" or (unicodedata.category(mark)[0] in "PZ" and mark not in "#*") else mark
        for mark in unicodedata.normalize("NFKC", name).casefold()
    )
    return "".join(re.sub(r"(?<=\d)\s+(?=\d)", ".", spaced).split()) or name


def benchmark_name(column: str) -> str:
    """The benchmark in a column such as "BBH Raw" or "BBH (%)"."""
    return label(UNIT.sub("", RAW.sub("", column)), column)


@lru_cache(maxsize=4096)
def is_named(benchmark: str, given: str) -> bool:
    """Whether a name that the user gave, which may be that of a column, means this benchmark."""
    return spelling_key(benchmark) in (spelling_key(given), spelling_key(benchmark_name(given)))


def is_about_the_model(column: str) -> bool:
    """Whether a column's name is that of something other than a benchmark, such as a size."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|[\W_]+", " ", column.replace("₂", "2")).lower()
    return not spaced.strip() or bool(_NO_BENCHMARK.search(spaced))


def known_chance(benchmark: str) -> float | None:
    return _KNOWN_CHANCE.get(plain(benchmark))


def is_absent(cell: object) -> bool:
    """Whether the cell is blank, or says that there is no score, as "n/a" does."""
    return is_blank(cell) or (isinstance(cell, str) and bool(_ABSENT.fullmatch(cell.strip())))


def number(cell: object, column: str) -> WrittenNumber | None:
    """The number in a cell, or None if it is absent. Anything else raises `BadRow`."""
    if is_absent(cell):
        return None
    if (written := parse_number(cell)) is None:
        raise BadRow(f"{quoted(column)} holds {quoted(text(cell, column))}, which is not a number")
    return written


def count(cell: object, column: str, least: int = 1) -> int | None:
    """The count in a cell, or None if it is absent. It may have thousands separators."""
    if is_absent(cell):
        return None
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    match = _COUNT.fullmatch(normalised(str(cell)).lstrip("'"))
    if not match or not least <= (whole := int(re.sub(r"\D", "", match[1])[:18])) < 10**12:
        raise BadRow(f"{quoted(column)} holds {quoted(cell)}, which is not a count of {least} or more")
    return whole


def label(cell: object, column: str) -> str:
    """A name, the same whichever way its accents and spaces were saved."""
    return " ".join(_UNSEEN.sub("", unicodedata.normalize("NFC", text(cell, column))).split())


def spelling_notes(models: Iterable[str]) -> list[str]:
    """A note if two models' names differ only in case or punctuation, which is often a typing slip."""
    spellings: dict[str, list[str]] = {}
    for model in sorted(set(models)):
        spellings.setdefault(spelling_key(model), []).append(model)
    twins = [" and ".join(names) for names in spellings.values() if len(names) > 1]
    note = "Names that differ only in case or punctuation count as different models"
    return [f"{note}: {some(twins, 3, '; ')}."] if twins else []


def required(row: Row, column: str) -> str:
    """The name in a row's column, which must not be empty."""
    if not (name := label(row.cells.get(column), column)):
        raise BadRow(f"{quoted(column)} is empty")
    return name


def find_column(columns: Iterable[str], names: Iterable[str]) -> str | None:
    """The column called by the earliest of `names`."""
    by_plain = {plain(column): column for column in reversed(list(columns))}
    return next((by_plain[name] for name in names if name in by_plain), None)


def columns_of(table: Table) -> list[str]:
    """The table's columns. A table with a malformed row, or with none, is refused."""
    for row in table.rows:
        if row.problem:
            raise HarmonyError(f"{table.source}, {row.place}: {row.problem}.\nFix the row.")
    if not table.rows:
        raise HarmonyError(f"{table.source} has no rows.\nExport it again.")
    return list(dict.fromkeys(name for row in table.rows for name in row.cells))


@contextmanager
def located(table: Table, row: Row) -> Iterator[str]:
    """Yields the row's place, and adds it to a `BadRow`, whose second argument may be a way out."""
    place = f"{table.source}, {row.place}"
    try:
        yield place
    except BadRow as error:
        problem, way_out, *_ = (*error.args, "Fix the row.")
        raise HarmonyError(f"{place}: {problem}.\n{way_out}") from None
