"""The commands that keep the workspace: `harmony rename`, `freeze` and `forget`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer
from typer import Argument, Option

from harmony_assets.cli import options
from harmony_assets.cli.output import line, say
from harmony_assets.cli.summary import show_command
from harmony_assets.errors import HarmonyError
from harmony_assets.records import Result, SpotKind
from harmony_assets.text import counted, some

if TYPE_CHECKING:
    from harmony_assets.store.forget import Removal
    from harmony_assets.store.subdomains import NamedPart


_MOST_FOLLOWERS, _MOST_NAMED = 5, 10  # listed by `rename`, and by `forget`
_OUT_HELP = "Write the set to this JSON file, for other workspaces. It holds no item's text."


def rename(
    name: Annotated[str | None, Argument(help="The new name.")] = None,
    models: options.Models = None,
    benchmarks: options.Benchmarks = None,
    spot: Annotated[
        str | None, Option(help="The weak spot, lag or lead to rename. Give its number or name.")
    ] = None,
    subdomain: Annotated[
        str | None, Option("--subdomain", "-s", help="The subdomain to rename. Give its number or name.")
    ] = None,
    reset: Annotated[bool, Option("--reset", help="Go back to the generated name.")] = False,
) -> None:
    """Give a weak spot or a subdomain your own name. Whatever shares its name on the benchmark follows."""
    from harmony_assets.api import results
    from harmony_assets.defs.delivery import deliver
    from harmony_assets.pipeline.session import Session
    from harmony_assets.store.subdomains import named_parts
    from harmony_assets.weak_spots import renaming

    if (spot is None) == (subdomain is None):
        raise HarmonyError("Say what to rename.\nGive either --spot or --subdomain, with a number or a name.")
    if reset == (name is not None):
        raise HarmonyError("Say what to call it.\nGive either a new name, or --reset for the generated one.")
    if not (matching := results(models or (), benchmarks or ())):
        raise HarmonyError("There is no such result.\n`harmony show` lists those that there are.")
    session = Session()
    part = _find_part(matching, named_parts(session.store), spot, subdomain)
    renamed = renaming.rename(session, part, name)
    subject = f"{renaming.describe(part).capitalize()} of {part.model} on {part.benchmark}"
    if renamed.parts:
        line(f'{subject} is now "{renamed.name}". It was "{part.name}".')
    elif reset and part.name != part.generated_name:
        raise HarmonyError(
            f'"{part.name}" came with a frozen set.\nReset it on the benchmark that the set was frozen on.'
        )
    else:
        line(f'{subject} is already called "{part.name}".')
    shared = [
        f"{renaming.describe(other)} of {other.model}"
        + (f" on {other.benchmark}" if other.benchmark != part.benchmark else "")
        for other in renamed.parts
        if other != part
    ]
    if shared:
        line(f"These had the same name, and follow: {some(shared, _MOST_FOLLOWERS)}.")
    for problem in deliver(session):
        say(f"Warning: {problem}", "yellow")
    session.store.publish()


def _find_part(
    results: Sequence[Result], parts: Sequence["NamedPart"], spot: str | None, subdomain: str | None
) -> "NamedPart":
    """The spot or subdomain with this number or name.

    Several pairs may fit, if all mean the same generated name on one benchmark.
    """
    noun, wanted, lists = (
        ("subdomain", subdomain, ("main",)) if spot is None else ("spot", spot, get_args(SpotKind))
    )
    pairs = {(result.model, result.benchmark) for result in results}
    listed = [part for part in parts if (part.model, part.benchmark) in pairs and part.listed_in in lists]
    fitting = [part for part in listed if wanted in (str(part.number), part.name)] or [
        part for part in listed if wanted == part.generated_name
    ]
    if not fitting:
        raise HarmonyError(f'There is no {noun} "{wanted}".\n`{show_command(results[0])}` lists them.')
    if len({(part.benchmark, part.generated_name) for part in fitting}) > 1:
        several = len({(part.model, part.benchmark) for part in fitting}) > 1
        way_out = "Name one pair with -m and -b." if several else "Give its number."
        raise HarmonyError(f'More than one {noun} is "{wanted}".\n{way_out}')
    return fitting[0]


def freeze(
    name: Annotated[str, Argument(help="The set's name: small letters, digits, - and _.")],
    model: Annotated[
        str | None, Option("--model", "-m", help="The scored model whose subdomains are kept.")
    ] = None,
    benchmarks: Annotated[
        list[str] | None,
        Option("--benchmark", "-b", help="Repeatable. By default, all that it was scored on."),
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="Replace what the name already holds for these benchmarks.")
    ] = False,
    out: Annotated[Path | None, Option("--out", "-o", metavar="FILE", help=_OUT_HELP)] = None,
) -> None:
    """Keep a model's subdomains under a name or in a file, for the option --subdomains."""
    from harmony_assets.comparisons import frozen
    from harmony_assets.pipeline.request import stored_pairs
    from harmony_assets.pipeline.session import Session

    if model is None and (benchmarks or replace or not out):
        raise HarmonyError(
            "There is no model to take subdomains from.\n"
            "Name one with -m, or give only --out to write a set that is already frozen."
        )
    session, out = Session(), out and out.expanduser()
    if model is not None:
        pairs = stored_pairs(session, model, benchmarks or ())
        divisions = frozen.freeze(session.store, name, pairs, replace=replace)
        session.store.publish()
        for part in divisions:
            line(
                f"{name} holds the {len(part.subdomains)} subdomains of {part.model} on {part.benchmark} "
                f"({len(part.items):,} items)."
            )
    if out:
        written = frozen.export(session.store, name, out)
        line(f"Wrote {name}, for {', '.join(part.benchmark for part in written.benchmarks)}, to {out}.")


def forget(
    models: Annotated[
        list[str] | None,
        Option("--model", "-m", help="A model, with all its pairs; * matches anything. Repeatable."),
    ] = None,
    benchmarks: Annotated[
        list[str] | None,
        Option("--benchmark", "-b", help="A benchmark, with its items. With -m, only the pairs. Repeatable."),
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Remove models, benchmarks or pairs from the store, the cache and Dagster. MLflow is left alone."""
    from harmony_assets.defs.forget import clear_from_dagster, grid
    from harmony_assets.defs.runner import Runner
    from harmony_assets.pipeline import forget as forgetting
    from harmony_assets.pipeline.session import Session
    from harmony_assets.store.forget import plan_removal

    session = Session()
    with Runner(session) as runner:
        instance = runner.instance
        selection = forgetting.select(session, models or [], benchmarks or [], grid(instance))
        planned = plan_removal(session.store, selection)
        if not yes:
            _print_removal("This removes:", planned)
            _confirm()
        removal = forgetting.forget(
            session,
            selection,
            lambda removed: clear_from_dagster(instance, session.workspace, selection, removed),
        )
    if yes or removal != planned:
        _print_removal("Removed:", removal)
    else:
        line("Removed.")


def _confirm() -> None:
    if not sys.stdin.isatty():
        raise HarmonyError("Nothing was removed: there is no terminal to ask on.\nPass --yes to go ahead.")
    typer.confirm("It cannot be undone. Go ahead?", abort=True)


def _print_removal(heading: str, removal: "Removal") -> None:
    named = {
        "model": removal.models,
        "benchmark": removal.benchmarks,
        "pair": [f"{model} on {benchmark}" for model, benchmark in removal.pairs],
    }
    going = [
        f"{counted(len(names), kind)}: {some(names, _MOST_NAMED)}" for kind, names in named.items() if names
    ]
    if removal.results:
        going.append(f"{counted(removal.results, 'result')}, superseded ones included")
    if removal.items:
        going.append(f"the text of {counted(removal.items, 'item')}")
    if removal.pairs:
        going.append("the scores, cached arrays and Dagster runs that nothing else uses")
    line(heading)
    for entry in going or ["no pair: none of these has been scored"]:
        line(f"  {entry}")
    for sentence in _what_stays(removal):
        line(sentence)


def _what_stays(removal: "Removal") -> list[str]:
    sentences = [
        f"The name and subdomains of {model} stay, for {some(takers, _MOST_NAMED)}."
        for model, takers in removal.donors.items()
    ]
    if removal.frozen:
        sentences.append(
            f"Frozen sets stay, with their subdomains' keywords: {some(removal.frozen, _MOST_NAMED)}."
        )
    if removal.siblings:
        sentences.append(f"Items of the same data stay in {some(removal.siblings, _MOST_NAMED)}.")
    elif removal.kept_items:
        sentences.append(f"{counted(removal.kept_items, 'item')} stay: another benchmark has the same ones.")
    return [
        *sentences,
        "MLflow is left alone: delete its runs and logged models there, if you want them gone.",
    ]
