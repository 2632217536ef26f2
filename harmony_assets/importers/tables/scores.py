"""The scores in a table's columns: their scale, the metrics that they make, and which is the accuracy."""

import shlex
from collections.abc import Sequence
from functools import partial
from statistics import fmean

from harmony_assets.errors import HarmonyError
from harmony_assets.importers import cells
from harmony_assets.importers.logs import choose_accuracy, metric_name
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.tables.columns import Columns
from harmony_assets.importers.tables.roles import METRICS, SCORES, leaf
from harmony_assets.tabular.scales import Scale, parse_scale
from harmony_assets.tabular.table import plain

Scores = dict[str, list[float | None]]  # by metric


def scale_of(options: LogOptions) -> Scale | None:
    """The scale that --scale or --score-max gives."""
    if options.score_max is None:
        return parse_scale(options.scale) if options.scale else None
    if options.scale:
        raise HarmonyError("--scale and --score-max both give the scale.\nLeave one out.")
    if not 0 < options.score_max < float("inf"):
        raise HarmonyError(f"--score-max is {options.score_max}.\nGive a number above 0, such as 100.")
    return Scale(0, options.score_max)


def read_scores(
    columns: Columns, name: str, scale: Scale | None, advice: str = ""
) -> tuple[list[float | None], list[str]]:
    """A column's scores from 0 to 1, and notes."""
    scores, notes = columns.read(name, partial(cells.score, scale=scale), advice), []
    lists = [own for cell in columns.cells[name] if (own := cells.samples(cell))]
    if lists:
        notes.append(
            f'"{name}" holds lists of up to {max(map(len, lists)):,} scores. An item gets their mean.'
        )
    if scale:
        values = (*columns.cells[name], *(value for own in lists for value in own))
        if sentinels := sum(cells.is_sentinel(value, scale) for value in values):
            notes.append(f'Cells of "{name}" with -1, which is taken for no score: {sentinels:,}.')
        lowest = min((score for score in scores if score is not None), default=0) * scale.best
        if scale.worst == 0 and 1 < scale.best <= 10 and lowest > 0.999:
            notes.append(f"No score is under 1. If 1 is the worst, give --scale 1-{scale.best:g}.")
    return scores, notes


def read_metrics(columns: Columns, metrics: dict[str, str], options: LogOptions) -> tuple[Scores, list[str]]:
    """Each metric's scores, and notes.

    A column that is not on the scale refuses the table, unless it was guessed at and another can be read.
    """
    scale, scores, notes, faults = scale_of(options), {}, [], []
    shares = [
        name for name in metrics.values() if scale and len(metrics) > 1 and _holds_shares(columns, name)
    ]
    unscaled = shares if len(shares) < len(metrics) else []  # a verdict beside a mark out of 10
    mains = sum(plain(leaf(name)) in SCORES for name in metrics.values())
    for metric, name in metrics.items():
        try:
            scores[metric], own = read_scores(columns, name, None if name in unscaled else scale)
        except HarmonyError as fault:
            guessed = mains > 1 if plain(leaf(name)) in SCORES else name in columns.fields
            if options.score_column or not guessed or metric == metric_name(options.metric or "?"):
                raise
            faults.append((name, fault))
        else:
            notes += own
    if faults:
        if not scores or (mains and not any(plain(leaf(metrics[metric])) in SCORES for metric in scores)):
            raise faults[0][1]
        dropped = ", ".join(name for name, _ in faults)
        notes.append(
            f"Not read, as not every cell is a score from {scale or '0 to 1'} (see --scale): {dropped}."
        )
    if scale:
        scaled = ", ".join(metrics[metric] for metric in scores if metrics[metric] not in unscaled)
        notes.append(f"On the scale from {scale}, where {scale.worst:g} counts as 0: {scaled}.")
    return scores, notes


def _holds_shares(columns: Columns, name: str) -> bool:
    try:
        read_scores(columns, name, None)
    except HarmonyError:
        return False
    return True


def accuracy_of(
    source: str, scores: Scores, metrics: dict[str, str], places: Sequence[int], options: LogOptions
) -> tuple[str, list[str]]:
    """The metric that counts as accuracy in these rows, and notes. Rivals that disagree are refused."""
    if asked := options.metric:
        own = [name for name in scores if plain(asked) in (plain(metrics[name]), plain(leaf(metrics[name])))]
        if metric_name(asked) not in scores and len(own) == 1:
            return own[0], []
        return choose_accuracy(source, list(scores), asked)
    filled = [name for name, own in scores.items() if any(own[at] is not None for at in places)] or list(
        scores
    )
    if options.score_column:
        return choose_accuracy(source, filled, None, filled[0])
    rivals = [name for name in filled if plain(leaf(metrics[name])) in SCORES or name == "acc"]
    if not rivals and not any(plain(name) in METRICS or "acc" in name.split("_") for name in filled):
        rivals = filled
    first = rivals[0] if rivals else None
    if first and any(scores[name][at] != scores[first][at] for name in rivals[1:] for at in places):
        means = (fmean(one for at in places if (one := scores[name][at]) is not None) for name in rivals)
        listed = ", ".join(f"{name} ({mean:.1%})" for name, mean in zip(rivals, means, strict=True))
        nested = ",".join(metrics[name] for name in rivals if "." in metrics[name])
        models = nested and f", or --model-columns {shlex.quote(nested)} if they are models"
        raise HarmonyError(
            f"{source} has several scores, which differ: {listed}.\nChoose the accuracy with --metric, "
            f"which keeps the others as metrics. Or give --score-column for one alone{models}."
        )
    return choose_accuracy(source, filled, None, first)
