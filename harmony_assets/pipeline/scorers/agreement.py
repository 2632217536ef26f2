"""How well a scorer agrees with a user's own labels, on a table of responses."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harmony_assets.benchmarks.columns import vocabulary
from harmony_assets.benchmarks.columns.cells import TRUTHS, folded
from harmony_assets.benchmarks.items import Item
from harmony_assets.errors import HarmonyError
from harmony_assets.method.arrays import Floats
from harmony_assets.pipeline.scorers.base import Case, Scorer
from harmony_assets.records import Interval
from harmony_assets.tabular.formats import read_table
from harmony_assets.tabular.numbers import parse_number
from harmony_assets.tabular.scales import Scale
from harmony_assets.tabular.table import BadRow, Row, is_blank, plain, quoted, text

_RESPONSE, _LABEL, _REFERENCE = "response", "label", ("answer", "reference")
_RESAMPLES = 2000


@dataclass(frozen=True)
class Agreement:
    """A scorer's scores against the labels, on one metric. An undefined figure is None."""

    metric: str
    n: int  # responses that have both
    failed: int  # labelled responses that the scorer could not mark
    same: float | None  # the share on which both give the same whole point of the labels' scale
    kappa: float | None  # Cohen's, on those points, with quadratic weights
    kappa_interval: Interval | None  # 95%, by the bootstrap
    lean: float | None  # the scorer's mean less the labels', on their scale


def measure_agreement(scorer: Scorer, path: Path, scale: Scale | None) -> list[Agreement]:
    """Have the scorer mark the file's responses. `scale` is the labels', by default the scorer's own."""
    scale = scale or scorer.settings.ends
    rows = _rows(path)
    cases = [_case(path, row, str(number)) for number, row in enumerate(rows)]
    read = {column for row in rows for column in row.cells}
    wanted = scorer.metrics or [scorer.name]
    labels = {
        metric: [_label(path, row, column, scale) for row in rows]
        for metric in wanted
        if (column := _label_column(scorer, metric, read))
    }
    if not labels:
        names = [_LABEL, *(metric.removeprefix(f"{scorer.name}_") for metric in wanted[1:])]
        raise HarmonyError(f"{path} has no labels.\nPut them in a column called {' or '.join(names)}.")
    labelled = [at for at in range(len(rows)) if any(own[at] is not None for own in labels.values())]
    graded = dict(zip(labelled, scorer.mark([cases[at] for at in labelled]), strict=True))
    agreements = []
    for metric, own in labels.items():
        given = [(label, graded[at]) for at, label in enumerate(own) if label is not None]
        pairs = [(label, one.marks[metric].value) for label, one in given if not one.failure]
        agreements.append(_agreement(metric, np.array(pairs).reshape(-1, 2), len(given) - len(pairs), scale))
    return agreements


def weighted_kappa(first: Floats, second: Floats) -> Floats:
    """Cohen's kappa with quadratic weights, along the last axis. NaN where neither ever varies.

    It is 1 − the mean squared difference, over what that would be if the two were unrelated.
    """
    unrelated = first.var(axis=-1) + second.var(axis=-1) + (first - second).mean(axis=-1) ** 2
    return np.asarray(1 - ((first - second) ** 2).mean(axis=-1) / np.where(unrelated > 0, unrelated, np.nan))


def _agreement(metric: str, shares: Floats, failed: int, scale: Scale) -> Agreement:
    if not len(shares):
        return Agreement(metric, 0, failed, None, None, None, None)
    points = scale.worst + shares * (scale.best - scale.worst)
    labels, scores = np.floor(points.T + 0.5)
    kappa = float(weighted_kappa(labels, scores))
    draws = np.random.default_rng(0)
    picks = (draws.integers(len(labels), size=len(labels)) for _ in range(_RESAMPLES))
    again = np.array([weighted_kappa(labels[picked], scores[picked]) for picked in picks])
    defined = not np.isnan(kappa)
    low, high = np.nanquantile(again, [0.025, 0.975]).tolist() if defined else (0, 0)
    return Agreement(
        metric,
        len(labels),
        failed,
        same=float((labels == scores).mean()),
        kappa=kappa if defined else None,
        kappa_interval=(low, high) if low < high else None,
        lean=float(np.diff(points).mean()),
    )


def _rows(path: Path) -> list[Row]:
    table = read_table(path, lambda cells: _RESPONSE in map(plain, cells))
    rows = [
        Row(row.place, {plain(name): cell for name, cell in row.cells.items()}, row.problem)
        for row in table.rows
    ]
    columns = {column for row in rows for column in row.cells}
    if _RESPONSE not in columns or columns.isdisjoint((*vocabulary.QUESTION, *vocabulary.QUESTION_IF_ALONE)):
        raise HarmonyError(
            f"{path} lacks questions or responses.\nGive it the columns question, response and {_LABEL}."
        )
    return rows


def _case(path: Path, row: Row, position: str) -> Case:
    def cell(*names: str) -> str:
        return next(filter(None, (text(row.cells.get(name), quoted(name)) for name in names)), "")

    try:
        if row.problem or not (question := cell(*vocabulary.QUESTION, *vocabulary.QUESTION_IF_ALONE)):
            raise BadRow(row.problem or "it has no question")
        accepted = tuple(filter(None, [cell(*_REFERENCE)]))
        item = Item(cell("id", "itemid") or position, question, (), None, cell("passage"), accepted=accepted)
        return item, cell(_RESPONSE)
    except BadRow as error:
        raise HarmonyError(f"{path}, {row.place}: {error}.\nFix the row, or remove it.") from None


def _label_column(scorer: Scorer, metric: str, columns: set[str]) -> str | None:
    names: Sequence[str] = (_LABEL,) if metric == scorer.name else (metric.removeprefix(f"{scorer.name}_"),)
    return next((plain(name) for name in (*names, metric) if plain(name) in columns), None)


def _label(path: Path, row: Row, column: str, scale: Scale) -> float | None:
    """A label as a share of its scale. None if the row has none."""
    if is_blank(cell := row.cells.get(column)) or plain(str(cell)) in ("na", "nan"):
        return None
    truth = {"yes": 1.0, "no": 0.0}.get(TRUTHS.get(folded(str(cell)), ""))
    value = number.value if truth is None and (number := parse_number(cell)) else truth
    is_fit = truth is None or {scale.worst, scale.best} == {0, 1}
    if value is None or not (is_fit and 0 <= scale.share(value) <= 1):
        raise HarmonyError(
            f"{path}, {row.place}: the label {quoted(cell)} is no number from {scale}.\n"
            "Fix it, or give the labels' scale, such as --scale 0-1 for yes and no."
        )
    return scale.share(value)
