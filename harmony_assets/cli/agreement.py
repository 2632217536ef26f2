"""`harmony agreement`: check a judge, or any other scorer, against the user's own labels."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harmony_assets.cli import options
from harmony_assets.cli.output import line, print_json, print_table
from harmony_assets.presentation.tables import number, span


def agreement(
    file: Annotated[Path, Argument(help="A table with the columns question, response and label.")],
    scorer: Annotated[str, Option(help="A scorer of harmony.toml.")],
    scale: Annotated[
        str | None, Option(help="The labels' worst and best, as in 0-1. By default, the scorer's.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Say how well a judge, or another scorer, agrees with your own labels."""
    from harmony_assets.cli.progress import showing_progress
    from harmony_assets.pipeline.scorers import find_scorer
    from harmony_assets.pipeline.scorers.agreement import measure_agreement
    from harmony_assets.pipeline.session import Session
    from harmony_assets.tabular.scales import parse_scale

    session, ends = Session(), parse_scale(scale) if scale else None
    with showing_progress(session):
        measured = measure_agreement(find_scorer(session, scorer), file.expanduser(), ends)
    if as_json:
        print_json(list(map(asdict, measured)))
        return
    headers = ["metric", "responses", "failed", "same point", "kappa", "95% interval", "lean"]
    rows = [
        [
            one.metric,
            f"{one.n:,}",
            f"{one.failed:,}",
            number(one.same, ".0%"),
            number(one.kappa, ".2f"),
            span(one.kappa_interval),
            number(one.lean, "+.2f"),
        ]
        for one in measured
    ]
    print_table(headers, rows, right=headers[1:])
    line("\nKappa is 1 where both always agree, and 0 where they agree no more than by chance.", "dim")
    line("The lean is how much higher the scorer marks, in points of the labels' scale.", "dim")
