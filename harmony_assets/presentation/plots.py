"""Plot one pair's subdomains, its weak spots, and its changes against a baseline, each as a PNG."""

import textwrap
import warnings
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from harmony_assets.comparison_records import BenchmarkComparison
from harmony_assets.presentation.style import BLUE, DPI, GREY, VERMILION, png
from harmony_assets.presentation.tables import number, score_name, verdict_words
from harmony_assets.records import Result, SubdomainResult

_LABEL_PIXELS = 22
_MOST_CHANGES = 30
_MOST_PARTS = 100  # the figure grows by a row for each


def plot_subdomains(result: Result) -> bytes:
    """Each subdomain's score with its interval, the weakest on top, against the mean and chance."""
    parts = result.weakest_first
    cut = f"; the weakest {_MOST_PARTS} of {len(parts):,}" if len(parts) > _MOST_PARTS else ""
    return _plot_subdomains(
        tuple(parts[:_MOST_PARTS][::-1]),
        f"{_short(result.model, 45)} on {_short(result.benchmark, 35)}\n"
        f"Harmony {number(result.harmony)}{cut}",
        score_name(result),
        result.metrics[result.metric],
        result.chance,
    )


def plot_spots(result: Result) -> bytes:
    """The weak spots, drawn as subdomains are."""
    parts = [
        SubdomainResult(spot.number, spot.name, spot.size, spot.score, (spot.low, spot.high), True, (), ())
        for spot in result.weak_spots
    ]
    return _plot_subdomains(
        tuple(parts[::-1]),
        f"{_short(result.model, 45)} on {_short(result.benchmark, 35)}\nWeak spots",
        f"{score_name(result)} to expect on new items",
        result.metrics[result.metric],
        result.chance,
    )


@lru_cache(maxsize=128)  # MLflow gets the figures that Dagster got, some pairs later
def _plot_subdomains(
    parts: tuple[SubdomainResult, ...], title: str, score: str, mean: float, chance: float | None
) -> bytes:
    # Margins are set by hand, and labels are not ticks: a layout engine would take most of an import's time.
    width, height = 8, 1.7 + 0.24 * len(parts)
    labels = [_lettered(f"{_short(part.name, 60)} ({part.size:,})".replace("\n", " ")) for part in parts]
    figure = Figure(figsize=(width, height), dpi=DPI)
    left = min(0.6, (max(label.shape[1] for label in labels) / DPI + 0.2) / width)
    axes = figure.add_axes((left, 0.95 / height, 0.97 - left, 1 - 1.6 / height))
    for weak, colour, marker in ((False, BLUE, "o"), (True, VERMILION, "D")):
        if rows := [row for row, part in enumerate(parts) if part.weak == weak]:
            lows, highs = zip(*(parts[row].interval for row in rows), strict=True)
            axes.hlines(rows, lows, highs, color=colour)
            scores = [parts[row].score for row in rows]
            axes.plot(scores, rows, marker, color=colour, label="weak" if weak else None)
    axes.axvline(mean, color="black", linewidth=1, label="mean")
    if chance is not None:
        axes.axvline(chance, color=GREY, linestyle=":", label="chance")
    axes.hlines(
        range(len(parts)), 0, 1, "#EEEEEE", transform=axes.get_yaxis_transform(), linewidth=0.8, zorder=0
    )
    axes.set(ylim=(-0.7, len(parts) - 0.3), yticks=[], xlabel=f"{score}, with its 95% interval")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(title, y=1 - 0.1 / height, parse_math=False)
    figure.legend(loc="lower right", ncols=3, frameon=False)
    _write_labels(figure, axes, labels)
    return png(figure)


@lru_cache(maxsize=512)
def _lettered(label: str) -> NDArray[np.uint8]:
    """Draw a label as pixels. Every model on a benchmark has the same labels, and setting text is slow."""
    font = FontProperties()
    with warnings.catch_warnings(action="ignore"):  # of glyphs that the font lacks
        width, _, _ = RendererAgg(1, 1, DPI).get_text_width_height_descent(label, font, ismath=False)
        renderer = RendererAgg(int(width) + 4, _LABEL_PIXELS, DPI)
        renderer.draw_text(renderer.new_gc(), 1, _LABEL_PIXELS - 6, label, font, 0)  # a $ stays a $
    return np.array(renderer.buffer_rgba())


def _write_labels(figure: Figure, axes: Axes, labels: Sequence[NDArray[np.uint8]]) -> None:
    """Paste the labels' pixels left of the axes, one for each row."""
    height, right = int(figure.bbox.height), int(axes.bbox.x0) - 6
    strip = np.zeros((height, right, 4), np.uint8)
    for row, label in enumerate(labels):
        top = height - round(axes.transData.transform((0, row))[1]) - _LABEL_PIXELS // 2
        strip[top : top + _LABEL_PIXELS, -min(right, label.shape[1]) :] = label[:, -right:]
    figure.figimage(strip, origin="upper")


def plot_changes(compared: BenchmarkComparison, baseline: str, candidate: str) -> bytes:
    """Each difference with its corrected interval: the whole benchmark on top, and then the worst."""
    parts = compared.parts
    changes = [compared.overall, *parts[:_MOST_CHANGES]][::-1]
    figure = Figure(figsize=(8, 1.7 + 0.28 * len(changes)), layout="constrained")
    axes = figure.subplots()
    styles = {"regressed": ("v", VERMILION), "improved": ("^", BLUE), "no clear change": ("o", GREY)}
    for row, change in enumerate(changes):
        marker, colour = styles[change.verdict]
        if change.corrected_interval:
            low, high = change.corrected_interval
            axes.hlines(row, 100 * low, 100 * high, color=colour)
        face, label = "white" if change.incidental else colour, verdict_words(change)
        axes.plot(100 * change.difference, row, marker, color=colour, markerfacecolor=face, label=label)
    axes.axvline(0, color="black", linewidth=1)
    kinds = ["" if change.kind == "overall" else f"{change.kind} of " for change in changes]
    labels = [
        f"{_short(change.name, 36)} ({kind}{change.size:,})"
        for change, kind in zip(changes, kinds, strict=True)
    ]
    axes.set_yticks(range(len(changes)), labels, parse_math=False)
    axes.set_ylim(-0.7, len(changes) - 0.3)
    axes.set_xlabel(f"change in {compared.metric}, in points, with its corrected interval")
    axes.spines[["top", "right"]].set_visible(False)
    title = f"{_short(candidate, 45)} on {_short(compared.benchmark, 35)}\nagainst {_short(baseline, 45)}"
    if len(parts) > _MOST_CHANGES:
        title += f": the worst {_MOST_CHANGES} of {len(parts):,} parts"
    figure.suptitle(title, parse_math=False)
    handles = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    figure.legend(handles.values(), handles.keys(), loc="outside lower right", ncols=3, frameon=False)
    return png(figure)


def _short(text: str, width: int) -> str:
    return text if len(text) <= width else textwrap.wrap(text, width - 1)[0] + "…"
