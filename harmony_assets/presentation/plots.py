"""Figures, as PNG."""

import io
import textwrap
import warnings

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from harmony_assets.comparison.records import BenchmarkComparison
from harmony_assets.presentation.tables import number, score_name
from harmony_assets.records import Result

BLUE, VERMILION, GREY = "#0072B2", "#D55E00", "#666666"  # Okabe and Ito's, for colour-blind readers


def plot_subdomains(result: Result) -> bytes:
    """Each subdomain's score with its interval, the weakest on top, against the mean and chance."""
    parts = result.weakest_first[::-1]
    figure = Figure(figsize=(8, 1.7 + 0.28 * len(parts)), layout="constrained")
    axes = figure.subplots()
    for row, part in enumerate(parts):
        colour = VERMILION if part.weak else BLUE
        axes.hlines(row, *part.interval, color=colour)
        axes.plot(
            part.score, row, "D" if part.weak else "o", color=colour, label="weak" if part.weak else None
        )
    axes.axvline(result.metrics[result.metric], color="black", linewidth=1, label="mean")
    if result.chance is not None:
        axes.axvline(result.chance, color=GREY, linestyle=":", label="chance")
    labels = [f"{_short(part.name, 44)} ({part.size:,})" for part in parts]
    axes.set_yticks(range(len(parts)), labels, parse_math=False)  # a $ in a name stays a $
    axes.set(ylim=(-0.7, len(parts) - 0.3), xlabel=f"{score_name(result)}, with its 95% interval")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    title = f"{_short(result.model, 45)} on {_short(result.benchmark, 35)}"
    figure.suptitle(f"{title}\nHarmony {number(result.harmony)}, {result.verdict}", parse_math=False)
    handles = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    figure.legend(handles.values(), handles.keys(), loc="outside lower right", ncols=3, frameon=False)
    return png(figure)


def plot_changes(compared: BenchmarkComparison, baseline: str, candidate: str) -> bytes:
    """Each difference with its corrected interval: the whole benchmark on top, and then the worst."""
    changes = [compared.overall, *compared.worst_first][::-1]
    figure = Figure(figsize=(8, 1.7 + 0.28 * len(changes)), layout="constrained")
    axes = figure.subplots()
    styles = {"regressed": ("v", VERMILION), "improved": ("^", BLUE), "no clear change": ("o", GREY)}
    for row, change in enumerate(changes):
        marker, colour = styles[change.verdict]
        if change.corrected_interval:
            low, high = change.corrected_interval
            axes.hlines(row, 100 * low, 100 * high, color=colour)
        axes.plot(100 * change.difference, row, marker, color=colour, label=change.verdict)
    axes.axvline(0, color="black", linewidth=1)
    labels = [f"{_short(change.name, 44)} ({change.size:,})" for change in changes]
    axes.set_yticks(range(len(changes)), labels, parse_math=False)
    axes.set_ylim(-0.7, len(changes) - 0.3)
    axes.set_xlabel(f"change in {compared.metric}, in points, with its corrected interval")
    axes.spines[["top", "right"]].set_visible(False)
    title = f"{_short(candidate, 45)} on {_short(compared.benchmark, 35)}\nagainst {_short(baseline, 45)}"
    figure.suptitle(title, parse_math=False)
    handles = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    figure.legend(handles.values(), handles.keys(), loc="outside lower right", ncols=3, frameon=False)
    return png(figure)


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()


def _short(text: str, width: int) -> str:
    return text if len(text) <= width else textwrap.wrap(text, width - 1)[0] + "…"
