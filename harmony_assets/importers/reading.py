"""From a file or a folder to the logs in it."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from harmony_assets.errors import HarmonyError
from harmony_assets.importers import helm, lighteval, lm_eval
from harmony_assets.importers.documents import STAMP, Kind, expecting_layout, kind_of, read_json
from harmony_assets.importers.inspect_logs import inspect_log
from harmony_assets.importers.logs import AggregatesOnly, FailedRun, Log, NotALog
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.promptfoo import promptfoo_logs
from harmony_assets.importers.tables.columns import Columns, UnclearResults
from harmony_assets.importers.tables.layouts import column_logs, table_logs
from harmony_assets.importers.tables.reshaping import record_paths
from harmony_assets.tabular.formats import SUFFIXES, suffix
from harmony_assets.tabular.table import MAX_FILES, Row, check_size

Reader = Callable[[], Log | list[Log]]
_HIDDEN = re.compile(r"[.~].*|__MACOSX|__pycache__|(readme|licen[cs]e)(\..*)?", re.IGNORECASE)
_HELM_SCORES = ("per_instance_stats.json", "stats.json", "run_spec.json")
_USED_BY_ALL = ("metric", "tag_columns", "group_column", "filter")  # the last is checked by its value
_USED_BY = {  # the other options are for tables alone
    "family_column": ["promptfoo", "table"],
    "question_column": ["promptfoo", "table"],
    "answer_column": ["promptfoo", "table"],
    "encoding": ["lm-eval", "inspect", "promptfoo", "table"],
}
_FOR_ITEMS = "For items, run lm-eval with --log_samples, or lighteval with --save-details."


def log_files(path: Path) -> list[Path]:
    """The files that `read_logs` may read. None is opened."""
    if not path.is_dir():
        return [path] if path.exists() else []
    files = []
    for folder, inner, names in os.walk(path):
        inner[:] = [name for name in inner if not _HIDDEN.fullmatch(name)]
        own = [Path(folder, name) for name in names if not _HIDDEN.fullmatch(name)]
        if helm.STATE in names:
            own = [file for file in own if file.name in (helm.STATE, *_HELM_SCORES)]
        files += [file for file in own if suffix(file) in (*SUFFIXES, ".eval") and file.is_file()]
        check_size(path, len(files), MAX_FILES, "files")
    return sorted(files)


def read_logs(path: Path, options: LogOptions) -> list[Log]:
    """One log for each run, model and benchmark. Files that hold no results are named in the notes."""
    if not path.exists():
        raise HarmonyError(f"There is no {path}.\nCheck the path.")
    logs: list[Log] = []
    passed_over: list[NotALog] = []
    for read in _readers(path, options):
        try:
            result = read()
        except NotALog as fault:
            passed_over.append(fault)
        else:
            logs += result if isinstance(result, list) else [result]
    if not logs:
        raise _nothing_in(path, passed_over)
    _check_used(path, logs, options)
    notes = [f"Not imported: {' '.join(str(fault).splitlines())}" for fault in passed_over[:5]]
    notes += [f"{len(passed_over) - 5:,} more are not imported."] if len(passed_over) > 5 else []
    return [replace(log, notes=(*log.notes, *notes)) for log in logs]


def _check_used(path: Path, logs: Sequence[Log], options: LogOptions) -> None:
    """Refuse an option that no reader of these logs has a use for."""
    harnesses = dict.fromkeys(log.harness for log in logs)
    own = (name for name in options.given() if name not in _USED_BY_ALL)
    idle = [name for name in own if harnesses.keys().isdisjoint(_USED_BY.get(name, ["table"]))]
    if options.filter and not any(options.filter == log.filter for log in logs):
        idle.append("filter")
    kinds = " and ".join("a table" if harness == "table" else f"{harness}'s logs" for harness in harnesses)
    options.refuse(idle, f"{path}, which is read as {kinds}")


def logs_and_faults(folder: Path, options: LogOptions) -> tuple[list[Log], list[HarmonyError]]:
    """The logs that can be read, and the errors of those that cannot.

    It is for a watched folder, where a bad log must hide no other. Files without results are passed over.
    """
    logs, faults = _tried(_readers(folder, options))
    try:
        _check_used(folder, logs, options)
    except HarmonyError as idle:
        faults += [idle] if logs else []
    if not faults:
        return logs, faults
    # These are read with other runs' files, so each is tried alone to find the ones at fault.
    shared = (file for file in log_files(folder) if kind_of(file) not in ("table", "inspect", "promptfoo"))
    bad = {file: its_faults for file in shared if (its_faults := _tried(_readers(file, options))[1])}
    if bad:
        logs, faults = _tried(_readers(folder, options, skip=bad))
    return logs, [*faults, *(fault for its_faults in bad.values() for fault in its_faults)]


def _tried(readers: Iterator[Reader]) -> tuple[list[Log], list[HarmonyError]]:
    """Run the readers, and collect their errors instead of raising them."""
    logs: list[Log] = []
    faults: list[HarmonyError] = []
    try:
        for read in readers:
            try:
                result = read()
                logs += result if isinstance(result, list) else [result]
            except HarmonyError as fault:
                faults.append(fault)
    except HarmonyError as fault:
        faults.append(fault)
    return logs, [
        fault
        for fault in faults
        if isinstance(fault, AggregatesOnly | UnclearResults | FailedRun) or not isinstance(fault, NotALog)
    ]


def _nothing_in(path: Path, faults: list[NotALog]) -> HarmonyError:
    """The most helpful error for a path that gave no log."""
    aggregates = [fault for fault in faults if isinstance(fault, AggregatesOnly)]
    if len(aggregates) > 1:
        return AggregatesOnly.at(path, _FOR_ITEMS)
    return next(
        iter(aggregates + faults),
        NotALog(
            f"{path} holds no logs.\nGive the output of lm-eval, Inspect, lighteval or HELM, or a table."
        ),
    )


def _readers(path: Path, options: LogOptions, skip: Container[Path] = ()) -> Iterator[Reader]:
    """A reader for each log under the path. Files of one run are read together."""
    files: dict[Kind, list[Path]] = defaultdict(list)
    for file in log_files(path) if path.is_dir() else _with_samples(path):
        if file not in skip and not (file.name in _HELM_SCORES and file.with_name(helm.STATE).is_file()):
            files[kind_of(file)].append(file)
    runs = lm_eval.find_runs(files["lm-eval"], options)
    for run in runs:
        yield from lm_eval.run_readers(run, options, alone=files["lm-eval"] == [path])
    yield from (partial(inspect_log, file, options) for file in files["inspect"])
    yield from lighteval.lighteval_readers(files["lighteval"], options)
    yield from helm.helm_readers(files["helm"], options)
    used = [*(run.results_file for run in runs), *map(lighteval.results_file, files["lighteval"])]
    for file in files["results"]:
        if file.absolute() not in (path_used.absolute() for path_used in used if path_used):
            yield from _results_readers(file, options)
    yield from (partial(promptfoo_logs, file, options) for file in files["promptfoo"])
    yield from (partial(_tables, file, path, options) for file in files["table"])


def _with_samples(file: Path) -> Sequence[Path]:
    """The files to read for one that the user named: a run's results file stands for the whole run."""
    if file.name in _HELM_SCORES and file.with_name(helm.STATE).is_file():
        return [file.with_name(helm.STATE)]
    if kind_of(file) != "results":
        return [file]
    stamp = "".join(re.findall(STAMP, file.name)[-1:])
    near = [path for path in file.parent.glob(f"*{stamp}.jsonl*") if stamp or not re.search(STAMP, path.name)]
    samples = [path for path in sorted(near) if kind_of(path) == "lm-eval"]
    for top in (top for top in file.absolute().parents if stamp and top.name == "results"):
        folder = top.parent / "details" / file.absolute().parent.relative_to(top) / stamp
        samples += sorted(folder.glob("details_*.parquet"))
    return [file, *samples]


def _results_readers(file: Path, options: LogOptions) -> Iterator[Reader]:
    """Readers for a results file that no samples beside it belong to. It may hold its own."""

    def refuse() -> Log:
        raise AggregatesOnly.at(file, _FOR_ITEMS)

    with expecting_layout("lm-eval", file):
        written = read_json(file, options.encoding)
        run = lm_eval.whole_run(file, written) if written.get("samples") else None
    if run:
        yield from lm_eval.run_readers(run, options)
    elif "versions" not in written and any(record_paths(written)):  # no harness's, but with results for items
        yield partial(column_logs, Columns.of(str(file), [Row("the file", written)]), options)
    else:
        yield refuse


def _tables(file: Path, path: Path, options: LogOptions) -> list[Log]:
    """A table's logs. In a folder, a table that names no model is called after its file."""
    logs = table_logs(file, options, alone=file == path)
    if file == path:
        return logs
    name = file.relative_to(path).with_name(Path(file.name.removesuffix(".gz")).stem).as_posix()
    note = "The table names no model, so the model is called after the file."
    return [log if log.model else replace(log, model=name, notes=(*log.notes, note)) for log in logs]
