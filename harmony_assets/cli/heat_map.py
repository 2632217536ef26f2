"""A heat map at a terminal: a row for each area, and a column for each model."""

from collections.abc import Sequence

from rich.text import Text

from harmony_assets.cli.output import console, line, print_table, shortened, text
from harmony_assets.records import Result

_BRIEF_AREAS = 10
_NAME, _CELL = 36, 5  # characters
_STYLES = ((-0.2, "black on #f09a5b"), (-0.1, "black on #f8c7a2"), (-0.05, "black on #fde9d9"))


def print_heat_map(results: Sequence[Result], *, whole: bool) -> None:
    """Print several models' results on one benchmark by group, or else by weak spot or subdomain."""
    from harmony_assets.report.heat_map import heat_maps, shared_numbers
    from harmony_assets.settings.workspace import Workspace
    from harmony_assets.store.database import Store
    from harmony_assets.store.results import scored_pairs

    room = console().width - _NAME - 10
    best = sorted(results, key=lambda result: -result.metrics[result.metric])[: max(room // _CELL, 2)]
    store, by_model = Store(Workspace.find().home), {result.model: result for result in best}
    pairs = [pair for pair in scored_pairs(store, list(by_model)) if pair.benchmark == best[0].benchmark]
    if not (maps := heat_maps(store, pairs, by_model, shared_numbers(store, pairs))):
        return
    heat = maps[0]
    models, areas = heat.models, heat.areas[: None if whole else _BRIEF_AREAS]
    named = sum(max(len(model) + 1, _CELL) for model in models) <= room
    headers = models if named else [f"#{number + 1}" for number in range(len(models))]
    rows: list[list[object]] = [["all items", "", *(f"{mean:.0%}" for mean in heat.overall)]]
    for area in areas:
        cells = map(_cell, area.scores, heat.overall, area.weak)
        rows.append([shortened(area.name, _NAME), f"{area.size:,}", *cells])
    line()
    line(f"{heat.benchmark}: {heat.score_name} by {heat.kind.removesuffix('s')}", "bold")
    print_table([heat.kind, "items", *headers], rows, right=["items", *headers])
    notes = ["▼ is confirmed to be weak for that model."] if any(any(area.weak) for area in areas) else []
    if len(areas) < len(heat.areas):
        notes.append(f"These are the {len(areas)} weakest of {len(heat.areas):,}; --all has the rest.")
    if len(models) < len(results):
        notes.append(f"These are the {len(models)} best of {len(results):,} models; choose others with -m.")
    if heat.unlike:
        notes.append(f"Not scored as the others were: {', '.join(heat.unlike)}.")
    if not named:
        line(", ".join(f"{header} {model}" for header, model in zip(headers, models, strict=True)))
    if notes:
        line(" ".join(notes), "dim")


def _cell(score: float | None, mean: float, weak: bool) -> Text:
    if score is None:
        return text("–")
    style = next((style for gap, style in _STYLES if score - mean <= gap), "")
    return text(f"{'▼' if weak else ''}{score:.0%}", style)
