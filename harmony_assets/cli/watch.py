"""The commands for watching a training run: `harmony init`, `up`, `watch` and `status`."""

import time
from collections import Counter
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from harmony_assets.cli import options
from harmony_assets.cli.output import line, print_json, print_table, say
from harmony_assets.cli.summary import print_overview
from harmony_assets.errors import HarmonyError
from harmony_assets.settings.workspace import Workspace
from harmony_assets.tracking.refusals import explain

if TYPE_CHECKING:
    from harmony_assets.defs.unattended import TickOutcome
    from harmony_assets.watch.logs import LogFolder
    from harmony_assets.watch.queue import Tick

_STATES = ("done", "running", "queued", "waiting", "failed")
_LOG_STATES = {"done": "all imported", "failed": "imported, but for these"}
_LISTED = 30


def init() -> None:
    """Write a commented harmony.toml into the workspace."""
    workspace = Workspace.find()
    workspace.require_writable()
    workspace.create()
    try:
        with workspace.config_file.open("xb") as file:
            file.write(files("harmony_assets.settings").joinpath("template.toml").read_bytes())
    except FileExistsError:
        raise HarmonyError(
            f"{workspace.config_file} exists, and was left as it is.\nEdit it, or move it away."
        ) from None
    line(f"Wrote {workspace.config_file}")
    line("Say there what to watch, check it with `harmony watch --dry-run`, and start with `harmony up`.")


def up(
    dagster_port: Annotated[
        int | None, Option(min=1, max=65535, help="By default, the first free one from 3000.")
    ] = None,
    mlflow_port: Annotated[
        int | None, Option(min=1, max=65535, help="By default, the first free one from 5000.")
    ] = None,
) -> None:
    """Start the sensors and Dagster's and MLflow's UIs, on this machine only. Ctrl-C stops them all."""
    from harmony_assets.audits.registry import check_audit_names
    from harmony_assets.defs.servers import running_stack
    from harmony_assets.pipeline.session import Session

    session = Session()
    session.workspace.require_writable()
    check_audit_names(session.config.audit)
    say(f"Starting, with the workspace {session.workspace.home} …")
    try:
        with running_stack(session, dagster_port, mlflow_port) as stack:
            for name, address in stack.addresses.items():
                print(f"{name + ':':<9}{address}", flush=True)
            say(f"Logs are in {session.workspace.logs}. Ctrl-C stops everything.")
            stack.wait()
    except KeyboardInterrupt:
        say("Stopped.")


_PAUSE_SECONDS = 10


def watch(
    once: Annotated[
        bool, Option("--once", help="Do one tick, wait for its runs, and exit. For cron and CI.")
    ] = False,
    benchmarks: Annotated[
        list[str] | None, Option("--benchmark", "-b", help="Instead of harmony.toml's. Repeatable.")
    ] = None,
    every_model: Annotated[bool, Option("--all", help="Watch every model in MLflow's registry.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the work, and do none of it.")] = False,
    retry: Annotated[bool, Option("--retry", help="Try what has failed once more.")] = False,
    as_json: options.Json = False,
) -> None:
    """Score the watched checkpoints and import the logs that are new, as the sensors of `harmony up` do."""
    from harmony_assets.audits.registry import check_audit_names
    from harmony_assets.cli.progress import showing_progress
    from harmony_assets.defs.unattended import watch_once
    from harmony_assets.pipeline.session import Session
    from harmony_assets.watch.candidates import Scope
    from harmony_assets.watch.logs import survey_logs
    from harmony_assets.watch.queue import tick

    session = Session()
    check_audit_names(session.config.audit)
    settings = session.config.watch
    if not (every_model or settings.models or settings.folders or settings.logs):
        raise HarmonyError(
            f"Nothing is watched.\nName models or folders in {session.workspace.config_file} "
            "(`harmony init` writes one), or pass --all for every model in MLflow's registry."
        )
    named = tuple(str(Path(text).resolve()) if Path(text).is_file() else text for text in benchmarks or ())
    scope = Scope(named, every_model)
    if dry_run:
        queue = tick(session, scope=scope, save=False, patient=False, retry=retry)
        _print_work(queue, survey_logs(session, retry=retry, patient=False), as_json=as_json)
        return
    session.workspace.require_writable()
    reported: set[str] = set()
    while True:
        with showing_progress(session):
            outcome = watch_once(session, scope, retry=retry, patient=not once)
        if outcome.results or once:
            _print_results(outcome, as_json=as_json)
        for message in [*outcome.notes, *outcome.failures]:
            if message not in reported:
                say(message, "red" if message in outcome.failures else "yellow")
        if once:
            raise Exit(1 if outcome.failures else 0)
        reported, retry = {*outcome.notes, *outcome.failures}, False
        time.sleep(_PAUSE_SECONDS)
        session = Session()


def _print_work(queue: "Tick", logs: list["LogFolder"], *, as_json: bool) -> None:
    """Print what a tick would do, in the order in which it would do it."""
    order = {candidate.source: place for place, candidate in enumerate(queue.due)}
    entries = [entry for entry in queue.entries if entry.state in ("queued", "waiting")]
    entries.sort(key=lambda entry: order.get(entry.source, len(order)))
    rows = [[entry.source, entry.benchmark, entry.state, entry.reason] for entry in entries]
    rows += [
        [str(folder.path), folder.settings.benchmark, folder.state, " ".join(folder.reasons) or None]
        for folder in logs
        if folder.state in ("queued", "waiting")
    ]
    headers = ["checkpoint", "benchmark", "state", "reason"]
    if as_json:
        print_json([dict(zip(headers, row, strict=True)) for row in rows])
    elif rows:
        print_table(headers, ([cell or "" for cell in row] for row in rows))
    else:
        line("Nothing to score.")
    for note in queue.notes:
        say(note, "yellow")
    if queue.problems:
        raise HarmonyError("\n".join(queue.problems))


def _print_results(outcome: "TickOutcome", *, as_json: bool) -> None:
    if as_json:
        print_json([result.to_dict() for result in outcome.results])
    elif outcome.results:
        print_overview(outcome.results)
    elif not outcome.failures:
        line("Nothing new to score.")
    for pair, summary in outcome.regressions.items():
        say(f"{pair}: {summary}", "red")


def status(as_json: options.Json = False) -> None:
    """Show what is watched, queued and failed, and why."""
    from harmony_assets.pipeline.session import Session
    from harmony_assets.store import outbox
    from harmony_assets.tracking.links import delivery_target
    from harmony_assets.watch.logs import survey_logs
    from harmony_assets.watch.queue import tick

    session = Session()
    queue, settings = tick(session, save=False), session.config.watch
    target = delivery_target(session.workspace)
    undelivered, refused = outbox.pending(session.store, target), outbox.refused(session.store, target)
    report = {
        "workspace": str(session.workspace.home),
        "up": session.store.is_locked("up"),
        "watched": [
            *(f"models:/{model.name}" for model in settings.models),
            *(folder.path for folder in settings.folders),
            *(logs.path for logs in settings.logs),
        ],
        "checkpoints": [
            {
                "run": entry.series,
                "checkpoint": entry.source,
                "benchmark": entry.benchmark,
                "state": entry.state,
                "reason": entry.reason,
            }
            for entry in queue.entries
        ],
        "logs": [
            {"folder": str(folder.path), "state": folder.state, "reasons": folder.reasons}
            for folder in survey_logs(session)
        ],
        "problems": [*queue.problems, *queue.notes],
        "undelivered": [
            *(
                {"model": delivery.model, "benchmark": delivery.benchmark, "reason": reason, "refused": []}
                for delivery, reason in undelivered.items()
            ),
            *(
                {"model": model, "benchmark": benchmark, "reason": explain(places)[0], "refused": places}
                for (model, benchmark), places in refused.items()
            ),
        ],
        "cache_gigabytes": session.store.arrays.size() / 1e9,
        "cache_budget_gigabytes": session.config.cache.gigabytes,
    }
    if as_json:
        print_json(report)
    else:
        _print_status(report)
        if session.store.read_only:
            say("The workspace is read-only: its results can be read, and none added.", "dim")


def _print_status(report: dict[str, Any]) -> None:
    waiting = [entry for entry in report["undelivered"] if not entry["refused"]]
    refused = explain(place for entry in report["undelivered"] for place in entry["refused"])
    state = "lacks what it refused to take" if refused else "has every result"
    line(f"Workspace  {report['workspace']}")
    line(f"Sensors    {'`harmony up` is running' if report['up'] else '`harmony up` is not running'}")
    line(f"Watched    {', '.join(report['watched']) or 'nothing yet: see `harmony init`'}")
    line(f"MLflow     {f'{len(waiting)} results are waiting to be logged' if waiting else state}")
    line(f"Cache      {report['cache_gigabytes']:.2f} of {report['cache_budget_gigabytes']:g} GB")
    for problem in dict.fromkeys(
        [*report["problems"], *(entry["reason"] for entry in waiting if entry["reason"]), *refused]
    ):
        line(problem, "yellow")
    for logs in report["logs"]:
        line(f"Logs       {logs['folder']}: {_LOG_STATES.get(logs['state'], logs['state'])}")
        for reason in logs["reasons"]:
            line("           " + " ".join(reason.split()), "red" if logs["state"] == "failed" else "")
    entries = report["checkpoints"]
    counts = Counter((entry["run"], entry["benchmark"], entry["state"]) for entry in entries)
    if counts:
        line()
        runs = sorted({key[:2] for key in counts})
        rows = [[*run, *(counts[*run, state] for state in _STATES)] for run in runs]
        print_table(["run", "benchmark", *_STATES], rows, right=_STATES)
    _print_unfinished(
        [
            entry
            for state in ("running", "failed", "waiting", "queued")
            for entry in entries
            if entry["state"] == state
        ]
    )


def _print_unfinished(entries: list[dict[str, Any]]) -> None:
    """List the checkpoints that are not done, with their benchmarks and the reason."""
    benchmarks: dict[tuple[str, str, str | None], list[str]] = {}
    for entry in entries:
        benchmarks.setdefault((entry["state"], entry["checkpoint"], entry["reason"]), []).append(
            entry["benchmark"]
        )
    if benchmarks:
        line()
    for (state, checkpoint, reason), names in list(benchmarks.items())[:_LISTED]:
        line(f"{state:<8} {checkpoint} on {', '.join(names)}", "red" if state == "failed" else "")
        if reason:
            line("         " + " ".join(reason.split()))
    if len(benchmarks) > _LISTED:
        line(f"… and {len(benchmarks) - _LISTED} more, in `harmony status --json`.")
    if any(entry["state"] == "failed" for entry in entries):
        line("\n`harmony watch --once --retry` tries the failed ones again.")
