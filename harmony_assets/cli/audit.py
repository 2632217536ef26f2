"""`harmony audit`"""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option, Typer
from typer.main import get_command

from harmony_assets.cli import options
from harmony_assets.cli.options import Command
from harmony_assets.cli.output import Out, line, print_json, print_table, say, write_findings
from harmony_assets.errors import HarmonyError
from harmony_assets.findings import Findings, as_plain

if TYPE_CHECKING:
    from harmony_assets.analysis.base import Analysis
    from harmony_assets.analysis.subject import Subject

_Finished = list[tuple["Analysis[Subject]", Findings]]
_PASSES, _DATA = "Audits that run the model again, on a sample", "Audits that read your data"
_CHOSEN = "harmony.audits"


class AuditCommand(Command):
    """`harmony audit`, with a flag for each audit in the registry that has one.

    The flags are made when they are first needed, so that `harmony --help` does not import the audits.
    """

    def __init__(self, name: str, **given: Any) -> None:
        super().__init__(name, **given)
        self._declared: list[Any] = self.__dict__.pop("params")

    @cached_property
    def params(self) -> list[Any]:  # type: ignore[override]
        from harmony_assets.audits.registry import AUDITS, FLAGS

        flags = [_flag(name, flag, AUDITS[name].flag) for name, flag in FLAGS.items()]
        at = [option.name for option in self._declared].index("everything")
        return [*self._declared[:at], *flags, *self._declared[at:]]


def _flag(name: str, flag: str, words: str | None) -> Any:
    """An option that adds the audit's name to `context.meta`, since `audit` has no argument for it."""

    def choose(context: Context, given: bool) -> None:
        if given:
            context.meta.setdefault(_CHOSEN, []).append(name)

    option = Option(False, flag, help=words, callback=choose, expose_value=False, rich_help_panel=_PASSES)

    def command(given: bool = option) -> None: ...

    app = Typer(add_completion=False)  # Typer makes options only from a function's signature
    app.command()(command)
    (parameter,) = get_command(app).params
    parameter.name = name
    return parameter


def _path(words: str, metavar: str = "FILE") -> Any:
    return Option(help=words, metavar=metavar, rich_help_panel=_DATA)


def audit(
    context: Context,
    model: Annotated[str, Option("--model", "-m", help="A scored or imported model, or one to score first.")],
    benchmark: Annotated[str, Option("--benchmark", "-b", help="A name such as arc_easy.n500, or a file.")],
    everything: Annotated[bool, Option("--all", help="All of these.", rich_help_panel=_PASSES)] = False,
    sample: Annotated[
        int | None,
        Option(metavar="N", help="How many items they read. 200 by default.", rich_help_panel=_PASSES),
    ] = None,
    corpus: Annotated[
        list[Path] | None, _path("Look for the items in training text, JSONL or Parquet. Repeatable.", "PATH")
    ] = None,
    gaps: Annotated[list[str] | None, _path("Compare this column's values. Repeatable.", "COLUMN")] = None,
    review_sheet: Annotated[Path | None, _path("Write the doubtful items here, as .csv or .xlsx.")] = None,
    corrections: Annotated[
        Path | None, _path("Read a review sheet or MMLU-Redux back, and score and rank again.", "PATH")
    ] = None,
    forget_corrections: Annotated[
        bool,
        Option("--forget-corrections", help="Take the benchmark's corrections back.", rich_help_panel=_DATA),
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what the audits would cost, and stop.")] = False,
    device: options.Device = None,
    precision: options.Precision = None,
    out: Out = None,
    as_json: options.Json = False,
) -> None:
    """Check a score for what Harmony cannot see: confidence, the prompt, the key, contamination."""
    from harmony_assets.analysis.base import is_due
    from harmony_assets.analysis.subject import pair_to_audit, subject_of
    from harmony_assets.audits.label_errors import LABEL_ERRORS, review
    from harmony_assets.audits.label_errors.compute import with_benchmark
    from harmony_assets.audits.registry import FLAGS, concerns, enabled_audits
    from harmony_assets.cli.progress import showing_progress
    from harmony_assets.defs.runner import audit_pair, score_pairs
    from harmony_assets.pipeline.session import Session

    session = Session(
        overrides={
            "audit.run": list(FLAGS) if everything else context.meta.get(_CHOSEN),
            "audit.sample": sample,
            "audit.corpus": [str(path.expanduser().absolute()) for path in corpus or ()] or None,
            "audit.gaps": gaps or None,
            "model.device": device,
            "model.precision": precision,
        }
    )
    audits = enabled_audits(session.config.audit)
    review_sheet, corrections = (path and path.expanduser() for path in (review_sheet, corrections))
    review.check_paths(review_sheet, corrections)
    with showing_progress(session):
        pair, ready = pair_to_audit(session, model, benchmark, precision)
        if not ready and dry_run:
            raise HarmonyError(f"{pair} has no current result to estimate from.\nRun `harmony score` first.")
        if not ready:
            score_pairs(session, [pair], audited=False).raise_failures()
        subject = subject_of(session, pair)
        due = [analysis for analysis in audits if is_due(analysis, subject)]
        costs = {analysis.name: cost for analysis in due if (cost := analysis.cost(subject))}
        for name, cost in costs.items():
            say(f"{_title(name)}: {cost}")
        if dry_run:
            say("Nothing was run." if costs else "No audit that was asked for needs the model or a corpus.")
            return
        for done in review.change_corrections(
            session, pair.benchmark, corrections, forget=forget_corrections
        ):
            say(done)
        audited = audit_pair(session, pair)
        findings = dict(audited.findings)
        if own := findings.get(LABEL_ERRORS.name):
            findings[LABEL_ERRORS.name] = with_benchmark(subject, own)
    audits = [analysis for analysis in audits if concerns(analysis, subject)]
    finished = [(analysis, findings[analysis.name]) for analysis in audits if analysis.name in findings]
    _print(finished, as_json=as_json)
    if review_sheet:
        say(review.write_review_sheet(session, pair.benchmark, review_sheet))
    if out:
        _write(finished, out)
    for problem in audited.undelivered:
        say(f"Warning: {problem}", "yellow")
    if audited.failure:
        raise audited.failure


def _print(finished: _Finished, *, as_json: bool) -> None:
    if as_json:
        print_json(
            {
                analysis.name: as_plain(findings) | findings.metrics | analysis.json_extras(findings)
                for analysis, findings in finished
            }
        )
        return
    for analysis, findings in finished:
        line()
        line(_title(analysis.name), "bold underline")
        for table in analysis.summary_tables(findings) if findings.tables else ():
            if table:
                headers = list(table[0])
                print_table(headers, [[row[name] for name in headers] for row in table], right=headers[1:])
                line()
        for note in findings.sentences[1:]:
            line(f"• {note}")
        line(findings.sentences[0], "bold")


def _write(finished: _Finished, folder: Path) -> None:
    tables = {name: rows for _, findings in finished for name, rows in findings.tables.items()}
    figures: dict[str, bytes] = {}
    for analysis, findings in finished:
        figures |= analysis.figures(findings)
    write_findings(Findings((), tables), figures, folder)


def _title(name: str) -> str:
    return name.replace("_", " ").capitalize()
