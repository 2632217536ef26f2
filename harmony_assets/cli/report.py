"""`harmony report`: the HTML report, or cards in Markdown."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from harmony_assets.cli import options
from harmony_assets.cli.output import line, say
from harmony_assets.errors import HarmonyError
from harmony_assets.tracking.refusals import explain

if TYPE_CHECKING:
    from harmony_assets.pipeline.session import Session

_DEFAULT_FILE = Path("harmony-report.html")


class Card(StrEnum):
    MODEL = "model"
    BENCHMARK = "benchmark"


def report(
    models: options.Models = None,
    benchmarks: options.Benchmarks = None,
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="FILE", help=f"By default {_DEFAULT_FILE}, or stdout for a card."),
    ] = None,
    no_text: Annotated[
        bool, Option("--no-text", help="Leave out the items' text and the models' responses.")
    ] = False,
    card: Annotated[
        Card | None, Option(help="Write Markdown instead: a card for each model, or for each benchmark.")
    ] = None,
    title: Annotated[str | None, Option(help="The page's heading.")] = None,
    note: Annotated[str | None, Option(help="A few words of your own, under the heading.")] = None,
) -> None:
    """Write one HTML file: which model to pick, where it is weak, and what changed. It works offline."""
    from harmony_assets.cli.progress import showing_progress
    from harmony_assets.pipeline.session import Session
    from harmony_assets.store.files import write_files

    if card and (title or note):
        raise HarmonyError("A card takes no --title or --note.\nLeave them out, and edit the Markdown.")
    file = out or (None if card else _DEFAULT_FILE)
    if file:
        _check_suffix(file, ".md" if card else ".html")
    session = Session()
    with showing_progress(session):
        document = _render(
            session, models or (), benchmarks or (), card, text=not no_text, title=title, note=note
        )
    if file is None:
        print(document.decode(), end="")
        return
    write_files(file.parent, {file.name: document})
    line(
        f"Wrote {file.expanduser().resolve()} ({len(document) / 1e6:.1f} MB)."
        if not card
        else f"Wrote {file}."
    )


def _check_suffix(file: Path, suffix: str) -> None:
    """Refuse a file of another kind before the work, so that a slip cannot replace it."""
    fitting = {".html": (".html", ".htm"), ".md": (".md", ".markdown", ".txt")}[suffix]
    if file.suffix.lower() not in fitting or file.expanduser().is_dir():
        kind = "a card is Markdown" if suffix == ".md" else "the report is HTML (--card gives Markdown)"
        raise HarmonyError(f"Cannot write {file}: {kind}.\nGive --out a file whose name ends in {suffix}.")


def _render(
    session: "Session",
    models: Sequence[str],
    benchmarks: Sequence[str],
    card: Card | None,
    *,
    text: bool,
    title: str | None,
    note: str | None,
) -> bytes:
    """The report or the cards. Only the whole report is also kept in the workspace and in MLflow."""
    from harmony_assets.defs.runner import refresh_report

    if text and not (models or benchmarks or card or title or note or session.store.read_only):
        page, logged = refresh_report(session)
        if not logged:
            say(
                "Warning: MLflow could not be reached. The next `harmony report` logs the report there.",
                "yellow",
            )
        for message in explain(session.refused):
            say(f"Warning: {message}", "yellow")
        return page

    from harmony_assets.report.cards import render_cards
    from harmony_assets.report.gathering import gather
    from harmony_assets.report.page import render
    from harmony_assets.weak_spots.stage import refresh_all_spots

    refresh_all_spots(session)
    content = gather(session, models, benchmarks, text=text, title=title, note=note)
    session.store.publish()
    return "\n".join(render_cards(content, card).values()).encode() if card else render(content)
