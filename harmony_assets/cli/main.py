"""The entry point: which commands there are, and how an error ends one."""

import atexit
import errno
import gc
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from harmony_assets.cli import (
    agreement,
    audit,
    benchmarks,
    compare,
    deliver,
    leaderboard,
    placing,
    rebalance,
    report,
    score,
    show,
    sql,
    studies,
    sweep,
    watch,
    workspace,
)
from harmony_assets.cli.options import Command
from harmony_assets.cli.output import say
from harmony_assets.errors import HarmonyError
from harmony_assets.settings.workspace import Workspace, switch_off_telemetry
from harmony_assets.store.files import explaining_full_disk

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
_PANELS: dict[str, dict[str, Callable[..., None]]] = {
    "Get results": {
        "score": score.score,
        "import": score.import_results,
        "preview": benchmarks.preview,
        "benchmarks": benchmarks.benchmarks,
    },
    "Read them": {
        "report": report.report,
        "show": show.show,
        "compare": compare.compare,
        "leaderboard": leaderboard.leaderboard,
        "audit": audit.audit,
        "agreement": agreement.agreement,
        "sql": sql.sql,
    },
    "Act on a weak spot": {
        "place": placing.place,
        "mix": placing.mix,
        "choose": placing.choose,
        "draft": placing.draft,
        "accept": placing.accept,
    },
    "Watch a training run": {
        "init": watch.init,
        "up": watch.up,
        "watch": watch.watch,
        "status": watch.status,
        "deliver": deliver.deliver,
    },
    "Study many models": {
        "landscape": studies.landscape,
        "rebalance": rebalance.rebalance,
        "trends": studies.trends,
        "validate": studies.validate,
        "study": sweep.study,
    },
    "Keep the workspace": {
        "rename": workspace.rename,
        "freeze": workspace.freeze,
        "forget": workspace.forget,
    },
}
for panel, commands in _PANELS.items():
    for name, command in commands.items():
        kind = audit.AuditCommand if command is audit.audit else Command
        app.command(name, cls=kind, rich_help_panel=panel)(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("harmony-assets"))
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, metavar="", help="Show the version."
        ),
    ] = False,
) -> None:
    """How evenly a language model's accuracy spreads over a benchmark's subdomains, and where it is weak.

    To start: harmony score -m distilbert/distilgpt2 -b quartet, and then harmony report.

    Results and settings are kept in the workspace. `harmony status` says where; HARMONY_HOME moves it.
    """
    settings = Workspace.find().config_file
    if context.invoked_subcommand != "study" and Path(settings.name).is_file() and not settings.exists():
        say(
            f"The {settings.name} in this folder is not read. Move it to {settings.parent}, "
            "or set HARMONY_HOME to this folder.",
            "yellow",
        )


def _collect_seldom() -> None:
    """Spare the garbage collector its searches of the libraries' objects, a quarter of a short command."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> None:
    """Run a command: by default, the one on this process's command line."""
    switch_off_telemetry()
    if arguments is None:
        _collect_seldom()
    try:
        with explaining_full_disk(Workspace.find().home):
            app(arguments, prog_name="harmony")
    except HarmonyError as error:
        say(f"Error: {error}", "red")
        sys.exit(1)
    except OSError as error:
        if not (error.filename and error.errno in (errno.EACCES, errno.EROFS)):
            raise
        say(f"Error: Cannot use {error.filename}: {error.strerror}.\nCheck its permissions.", "red")
        sys.exit(1)
    except MemoryError as error:
        error.__traceback__ = error.__context__ = None  # their frames hold the memory
        say(
            "Error: There is not enough memory. What was stored is whole.\n"
            "Give fewer items or files, or allow more memory.",
            "red",
        )
        sys.exit(1)
