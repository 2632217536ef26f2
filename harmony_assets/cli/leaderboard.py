"""`harmony leaderboard`: what to rank, and in which format it goes where."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from harmony_assets.cli import options
from harmony_assets.cli.output import console, line, print_table, say
from harmony_assets.errors import HarmonyError
from harmony_assets.findings import Findings
from harmony_assets.store.files import atomic_write
from harmony_assets.tabular.writing import one_line

if TYPE_CHECKING:
    from harmony_assets.studies.leaderboard.aggregates.scales import Scales

_WHAT, _HOW, _OUT = "What to rank", "How to rank (also in harmony.toml)", "Output"
_RULES = "mean, normalised, weighted, mean_rank, win_rate or bradley_terry."
_POLICIES = (
    "complete: rank the models that have every benchmark. common: count the benchmarks that every model has. "
    "available: rank each on what it has. chance: count a missing result as chance."
)
_TABLE = "Aggregate scores instead of the store: a wide or long table, or lm-eval's results. Repeatable."
_SCALE = (
    "What a table's scores are: fraction, percent, or the worst and the best, as in mt_bench=1-10. "
    "For votes, the numbers for a win of model_a and of model_b. Repeatable."
)
_VOTES = "Votes or a judge's preferences instead of the store: model_a, model_b, winner. Repeatable."
_VOTE_COLUMNS = "Which column is model_a, model_b, winner, count, weight or prompt. Or none, for no column."
Many = list[str] | None
Format = Literal["table", "json", "csv", "markdown", "latex"]
_SUFFIXES = {".json": "json", ".csv": "csv", ".md": "markdown", ".tex": "latex", ".png": "png"}
_TERMINAL_ROWS = 30


def _option(panel: str, words: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, help=words, metavar=metavar, rich_help_panel=panel, show_default=False)


def leaderboard(
    models: Annotated[Many, _option(_WHAT, options.MODELS_HELP, "--model", "-m")] = None,
    benchmarks: Annotated[Many, _option(_WHAT, options.BENCHMARKS_HELP, "--benchmark", "-b")] = None,
    tables: Annotated[list[Path] | None, _option(_WHAT, _TABLE, "--table", metavar="FILE")] = None,
    scale: Annotated[Many, _option(_WHAT, _SCALE, metavar="[BENCHMARK=]SCALE")] = None,
    votes: Annotated[list[Path] | None, _option(_WHAT, _VOTES, metavar="FILE")] = None,
    vote_columns: Annotated[Many, _option(_WHAT, _VOTE_COLUMNS, metavar="ROLE=COLUMN")] = None,
    rule: Annotated[str | None, _option(_HOW, f"The rule that orders the board: {_RULES}")] = None,
    weights: Annotated[Many, _option(_HOW, "Others weigh 1.", "--weights", metavar="BENCHMARK=W")] = None,
    replicates: Annotated[
        Many, _option(_HOW, "Rank these models as one, such as base=seed-*.", metavar="NAME=MODEL,…")
    ] = None,
    missing: Annotated[str | None, _option(_HOW, _POLICIES)] = None,
    common_items: Annotated[
        bool, _option(_HOW, "Rank results on different items by those that they share.", "--common-items")
    ] = False,
    allow_mismatch: Annotated[
        bool, _option(_HOW, "Rank results of different protocols or precisions together.", "--allow-mismatch")
    ] = False,
    chance: Annotated[Many, _option(_HOW, "A guess's score, such as 0.25.", metavar="BENCHMARK=P")] = None,
    item_counts: Annotated[Many, _option(_HOW, "A table's item counts.", metavar="BENCHMARK=N")] = None,
    subtasks: Annotated[
        Many, _option(_HOW, "Normalise each of its groups apart, as for bbh.", metavar="BENCHMARK")
    ] = None,
    gap: Annotated[
        float | None, _option(_HOW, "Count the items needed for this gap: 0.01 is 1 point.")
    ] = None,
    form: Annotated[
        Format | None,
        _option(_OUT, "table, json, csv, markdown or latex. By default, as --out's suffix says.", "--format"),
    ] = None,
    out: Annotated[
        Path | None,
        _option(_OUT, "Write to this file. A .png gets the figure.", "--out", "-o", metavar="FILE"),
    ] = None,
    top: Annotated[
        int | None,
        Option(
            min=0,
            metavar="N",
            help="Only the best so many; 0 for all. 30 in the terminal.",
            rich_help_panel=_OUT,
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Rank models, with intervals and tiers, under several rules, and say how fragile the order is."""
    given = {
        "rule": rule,
        "missing": missing,
        "common_items": common_items or None,
        "allow_mismatch": allow_mismatch or None,
        "gap": gap,
        "subtasks": subtasks or None,
        "weights": _by_name("--weights", weights),
        "chance": _by_name("--chance", chance),
        "item_counts": _by_name("--item-counts", item_counts),
        "replicates": _groups(replicates),
    }
    given = {key: value for key, value in given.items() if value is not None}
    out = out and out.expanduser()
    if as_json and form not in (None, "json"):
        raise HarmonyError(f"--json and --format {form} disagree.\nGive one of them.")
    chosen = chosen_format("json" if as_json else form, out, [*(tables or ()), *(votes or ())])
    if votes and (given or tables or models or benchmarks):
        raise HarmonyError(
            "--votes has its own models and one rule.\n"
            "Give it only --vote-columns, --scale and options for the output."
        )
    if vote_columns and not votes:
        raise HarmonyError("--vote-columns describes a file of votes.\nGive --votes too, or leave it out.")
    if not (tables or votes) and (scale or item_counts):
        raise HarmonyError(
            "--scale and --item-counts describe a table.\nGive --table too, or leave them out."
        )
    if tables and (common_items or subtasks):
        raise HarmonyError(
            "--common-items and --subtasks need items, and a table has none.\n"
            "Leave them out. A long table gives subtasks in its column subtask."
        )
    if votes:
        findings = _of_votes(votes, _by_name("--vote-columns", vote_columns), _scales(scale))
    elif tables:
        findings = _of_tables(tables, _scales(scale), models or [], benchmarks or [], given)
    else:
        findings = _of_store(models or [], benchmarks or [], given)
    emit(findings, chosen, out, top)


def _split(flag: str, text: str, *, last: bool = False) -> tuple[str, str]:
    """A name and a value, parted at the first = or at the `last`."""
    name, _, value = text.rpartition("=") if last else text.partition("=")
    if not (name.strip() and value.strip()):
        raise HarmonyError(f'{flag} cannot be "{text}".\nGive a name, = and a value.')
    return name.strip(), value.strip()


def _by_name(flag: str, texts: Many) -> dict[str, str] | None:
    """NAME=VALUE arguments, repeated or with commas, by name. Whoever uses the values checks them."""
    values: dict[str, str] = {}
    for name, value in (_split(flag, part, last=True) for text in texts or () for part in text.split(",")):
        if values.setdefault(name, value) != value:
            raise HarmonyError(f"{flag} gives {name} both {values[name]} and {value}.\nKeep one.")
    return values or None


def _scales(texts: Many) -> "Scales":
    from harmony_assets.studies.leaderboard.aggregates.scales import Scales
    from harmony_assets.tabular.scales import parse_scale

    parts = [part for text in texts or () for part in text.split(",")]
    named = _by_name("--scale", [part for part in parts if "=" in part]) or {}
    others = {parse_scale(part) for part in parts if "=" not in part}
    if len(others) > 1:
        raise HarmonyError("--scale gives two scales for all scores.\nKeep one, or give them as NAME=1-10.")
    return Scales(next(iter(others), None), {name: parse_scale(ends) for name, ends in named.items()})


def _groups(texts: Many) -> dict[str, list[str]] | None:
    groups: dict[str, list[str]] = {}
    for name, members in (_split("--replicates", text) for text in texts or ()):
        groups.setdefault(name, []).extend(member.strip() for member in members.split(","))
    return groups or None


def _overrides(given: dict[str, Any]) -> dict[str, object]:
    return {f"leaderboard.{key}": value for key, value in given.items()}


def _of_votes(paths: list[Path], columns: dict[str, str] | None, scales: "Scales") -> Findings:
    from harmony_assets.studies.leaderboard.aggregates.votes import read_votes
    from harmony_assets.studies.leaderboard.compute import rank_votes

    if scales.by_name:
        raise HarmonyError("Votes have no benchmarks.\nGive --scale two numbers alone, as in --scale 1-2.")
    return rank_votes(read_votes(paths, columns, scales.others))


def _of_tables(
    paths: list[Path], scales: "Scales", models: list[str], benchmarks: list[str], given: dict[str, Any]
) -> Findings:
    from harmony_assets.settings.config import load_config
    from harmony_assets.settings.workspace import Workspace
    from harmony_assets.studies.leaderboard.aggregates.tables import read_scores
    from harmony_assets.studies.leaderboard.compute import rank_entries
    from harmony_assets.studies.leaderboard.entries import table_entries

    settings = load_config(Workspace.find().config_file, _overrides(given)).leaderboard
    return rank_entries(
        table_entries(read_scores(paths, benchmarks, scales), settings, models), settings, given
    )


def _of_store(models: list[str], benchmarks: list[str], given: dict[str, Any]) -> Findings:
    """The board of stored results. Without options it is the asset's; any other is only printed."""
    from harmony_assets.defs.runner import refresh_study
    from harmony_assets.pipeline.session import Session
    from harmony_assets.studies.leaderboard import LEADERBOARD
    from harmony_assets.studies.leaderboard.compute import rank_stored

    session = Session(overrides=_overrides(given))
    if not (models or benchmarks or given) and (findings := refresh_study(session, LEADERBOARD)).tables:
        return findings
    return rank_stored(session, models, benchmarks, given)


def chosen_format(asked: str | None, out: Path | None, inputs: Sequence[Path]) -> str:
    """The format that was asked for, or that `out`'s suffix names. Refused before any work is done."""
    if out is None:
        return asked or "table"
    if any(out.resolve() == path.resolve() for path in inputs):
        raise HarmonyError(f"{out} is being read, and would be overwritten.\nGive --out another name.")
    form = asked or _SUFFIXES.get(out.suffix.lower(), "table")
    if form == "table":
        raise HarmonyError(f"{out} needs a format for files.\nEnd its name in {', '.join(_SUFFIXES)}.")
    return form


def emit(findings: Findings, form: str, out: Path | None, top: int | None) -> None:
    """Print the board, or write it to `out`."""
    from harmony_assets.studies.leaderboard.tables import WRITERS, top_models

    findings = top_models(findings, _TERMINAL_ROWS if top is None and form == "table" else top)
    if form == "table":
        _print(findings)
    elif out:
        _write(out, _figure(findings) if form == "png" else WRITERS[form](findings).encode())
    else:
        sys.stdout.buffer.write(WRITERS[form](findings).encode())
        sys.stdout.flush()
    if form in ("csv", "png"):  # they have no room for the sentences
        for sentence in findings.sentences:
            say(one_line(sentence))
    if out:
        say(f"Wrote {out}")


def _print(findings: Findings) -> None:
    from harmony_assets.studies.leaderboard.tables import sections

    conclusion, *notes = map(one_line, findings.sentences)
    line(conclusion, "bold")
    for section in sections(findings):
        for part in section.within(console().width):
            line()
            if part.title:
                line(part.title, "bold")
            print_table(part.headers, part.rows, right=part.numeric)
    line()
    for note in notes:
        line(f"• {note}")


def _figure(findings: Findings) -> bytes:
    from harmony_assets.studies.leaderboard.plot import plot_leaderboard

    return plot_leaderboard(findings)["leaderboard"]


def _write(out: Path, content: bytes) -> None:
    try:
        with atomic_write(out) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise HarmonyError(f"{out} cannot be written: {error.strerror}.\nGive --out another path.") from error
