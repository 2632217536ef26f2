"""The commands that get results: `harmony score` and `harmony import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from harmony_assets.benchmarks.catalog import PACKAGED
from harmony_assets.benchmarks.options import BenchmarkOptions
from harmony_assets.cli import options, served
from harmony_assets.cli.options import with_benchmark_options, with_options
from harmony_assets.cli.output import line, print_json, say
from harmony_assets.cli.summary import print_overview, print_result, say_what_next
from harmony_assets.importers.options import LogOptions
from harmony_assets.presentation.tables import source_phrase

if TYPE_CHECKING:
    from harmony_assets.defs.runner import ScoreOutcome
    from harmony_assets.pipeline.session import Session

_MOST_IN_FULL = 3
_SAMPLE = "Which items of a known benchmark"


def _run_option(words: str, *names: str) -> Any:
    """An option that the help lists under "How the model is run"."""
    return Option(*names, help=words, rich_help_panel=options.RUNNING)


@with_benchmark_options
def score(
    models: Annotated[
        list[str],
        Option(
            "--model",
            "-m",
            help="A hub id (org/name@revision), a folder, a models:/ URI, or a served model: "
            "openai:NAME, or its name in harmony.toml. Repeatable.",
        ),
    ],
    benchmarks: Annotated[
        list[str], Option("--benchmark", "-b", help="A name such as arc_easy, or a file. Repeatable.")
    ],
    subdomains_from: Annotated[
        str | None,
        Option(
            metavar="MODEL", help="Use this model's subdomains for all.", rich_help_panel=options.DIVIDING
        ),
    ] = None,
    subdomains: options.Subdomains = None,
    similarity: options.Similarity = None,
    settings: options.Settings = None,
    private: Annotated[
        bool, Option("--private", help="Keep these benchmarks' text out of MLflow and Dagster from now on.")
    ] = False,
    bandwidth: Annotated[
        float | None, Option(help="b in Harmony's formula. 0.1 by default.", rich_help_panel=options.DIVIDING)
    ] = None,
    tokenizer: Annotated[
        str | None, _run_option("A hub id or a folder, for checkpoints that have no tokenizer.")
    ] = None,
    device: options.Device = None,
    device_map: Annotated[
        str | None, _run_option("Spread the model over all GPUs: auto, balanced or sequential.")
    ] = None,
    precision: options.Precision = None,
    batch_tokens: Annotated[int | None, _run_option("Tokens in one forward pass.")] = None,
    max_length: Annotated[int | None, _run_option("Cut prompts to this many tokens.")] = None,
    trust_remote_code: Annotated[
        bool, _run_option("Run code that ships with a model.", "--trust-remote-code")
    ] = False,
    allow_pickle: Annotated[
        bool, _run_option("Load weights that are not safetensors.", "--allow-pickle")
    ] = False,
    restore_arrays: Annotated[
        bool, _run_option("Run it again for distributions that have left the cache.", "--restore-arrays")
    ] = False,
    base_url: served.BaseUrl = None,
    revision: served.Revision = None,
    concurrency: served.Concurrency = None,
    input_price: served.InputPrice = None,
    output_price: served.OutputPrice = None,
    budget: served.Budget = None,
    allow_private: served.AllowPrivate = False,
    dry_run: served.DryRun = False,
    titles_by: options.TitlesBy = None,
    stats: options.Stats = False,
    as_json: options.Json = False,
    *,
    benchmark_options: BenchmarkOptions,
) -> None:
    """Score models on benchmarks: accuracy, the weak spots, a verdict and Harmony."""
    from harmony_assets.cli.progress import showing_progress
    from harmony_assets.defs.runner import score_pairs
    from harmony_assets.pipeline.dry_run import work_left
    from harmony_assets.pipeline.request import check_similarity, register
    from harmony_assets.pipeline.served.naming import server_overrides
    from harmony_assets.pipeline.session import Session

    flags: dict[str, object] = {
        "statistics.bandwidth": bandwidth,
        "graph.similarity": similarity,
        "model.tokenizer": tokenizer,
        "model.device": device,
        "model.device_map": device_map,
        "model.precision": precision,
        "model.batch_tokens": batch_tokens,
        "model.max_length": max_length,
        "model.trust_remote_code": trust_remote_code or None,
        "model.allow_pickle": allow_pickle or None,
        "server.concurrency": concurrency,
        "server.budget": budget,
        "titles.model": titles_by,
    }
    own = {"base_url": base_url, "revision": revision, "allow_private": allow_private or None}
    flags |= server_overrides(models, **own, input_price=input_price, output_price=output_price)
    overrides = options.overrides(flags, settings)
    check_similarity(overrides.get("graph.similarity"), subdomains_from or subdomains)
    session = Session(overrides=overrides, restore_arrays=restore_arrays)
    with showing_progress(session):
        pairs = register(
            session,
            models,
            benchmarks,
            subdomains_from,
            subdomains,
            private=private or None,
            **benchmark_options.given(),
        )
        _say_how_files_were_read(session)
        outcome = work_left(session, pairs) if dry_run else score_pairs(session, pairs)
    served.say_what_was_spent(session.meter)
    if isinstance(outcome, list):
        served.print_work(outcome, as_json=as_json)
    else:
        _print_scored(outcome, as_json=as_json, stats=stats)


@with_options("log_options", LogOptions, {LogOptions: "How the results are read"})
def import_results(
    path: Annotated[
        Path, Argument(help="A log of lm-eval, Inspect, lighteval or HELM, a folder of them, or a table.")
    ],
    benchmark: Annotated[
        str | None,
        Option("--benchmark", "-b", help="A known benchmark to join the rows to, or a name for a new one."),
    ] = None,
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            "-m",
            help="The log's model: a name, a folder or a models:/ URI. Among several, those to import.",
        ),
    ] = None,
    subdomains_from: Annotated[
        str | None,
        Option(
            metavar="MODEL",
            help="Run this stand-in once, and use its subdomains for all.",
            rich_help_panel=options.DIVIDING,
        ),
    ] = None,
    subdomains: options.Subdomains = None,
    similarity: options.Similarity = None,
    settings: options.Settings = None,
    private: Annotated[
        bool, Option("--private", help="Keep this benchmark's text out of MLflow and Dagster from now on.")
    ] = False,
    limit: Annotated[
        int | None,
        Option(metavar="N", help="A seeded random sample of this many items.", rich_help_panel=_SAMPLE),
    ] = None,
    seed: Annotated[
        int | None,
        Option(metavar="N", help="Which sample --limit draws. 0 by default.", rich_help_panel=_SAMPLE),
    ] = None,
    subjects: Annotated[
        list[str] | None,
        Option(help="Only these groups. Repeatable, or with commas.", rich_help_panel=_SAMPLE),
    ] = None,
    titles_by: options.TitlesBy = None,
    stats: options.Stats = False,
    as_json: options.Json = False,
    *,
    log_options: LogOptions,
) -> None:
    """Import per-item results from another harness or a table, and measure their Harmony."""
    from harmony_assets.audits.registry import check_audit_names
    from harmony_assets.cli.progress import showing_progress
    from harmony_assets.defs.runner import score_imported
    from harmony_assets.importers.importing import ImportRequest, import_logs
    from harmony_assets.importers.reading import read_logs
    from harmony_assets.pipeline.request import check_similarity
    from harmony_assets.pipeline.session import Progress, Session

    request = ImportRequest(
        models=models or (),
        benchmark=benchmark,
        subdomains_from=subdomains_from,
        subdomains=subdomains,
        private=private,
        limit=limit,
        seed=seed,
        subjects=tuple(subjects) if subjects else None,
        options=log_options,
    )
    overrides = options.overrides({"graph.similarity": similarity, "titles.model": titles_by}, settings)
    check_similarity(overrides.get("graph.similarity"), subdomains_from or subdomains)
    session = Session(overrides=overrides)
    check_audit_names(session.config.audit)
    with showing_progress(session):
        session.report(Progress("reading the logs"))
        logs = read_logs(path.expanduser(), log_options)
        imported = import_logs(session, logs, request)
        for note in imported.readings:
            say(note, "dim")
        for note in imported.notes:
            say(note, "yellow")
        scored = score_imported(session, imported)
    if as_json or stats or len(scored.results) <= _MOST_IN_FULL:
        _print_scored(scored, as_json=as_json, stats=stats)
    else:
        _print_briefly(scored)


def _say_how_files_were_read(session: "Session") -> None:
    from harmony_assets.store.names import is_private

    for name, benchmark in session.benchmarks.items():
        dataset = benchmark.spec.dataset
        if benchmark.notes and dataset not in PACKAGED and not is_private(session.store, dataset):
            say(f"{name}: {' '.join(benchmark.notes)}", "dim")


def _print_scored(scored: "ScoreOutcome", *, as_json: bool, stats: bool) -> None:
    """Print the pairs that finished, and then raise the failures of any others."""
    if as_json:
        print_json([result.to_dict() for result in scored.results])
    else:
        for result in scored.results:
            line()
            print_result(result, tables=stats, stats=stats)
        if len(scored.results) > 1:
            line()
            print_overview(scored.results)
        say_what_next(scored.results)
    for problem in scored.undelivered:
        say(f"Warning: {problem}", "yellow")
    scored.raise_failures()


def _print_briefly(scored: "ScoreOutcome") -> None:
    """Print many imported results as one table, with each remark once."""
    results = scored.results
    line()
    print_overview(results)
    line()
    for slug, source in dict.fromkeys((r.benchmark, r.subdomain_source) for r in results if r.subdomains):
        line(f"Subdomains of {slug}: {source_phrase(source)}.")
    remarks: dict[str, list[str]] = {}
    for result in results:
        for sentence in (*result.flags.values(), *([] if result.subdomains else [result.reason])):
            remarks.setdefault(sentence, []).append(result.model)
    for sentence, named in remarks.items():
        line(
            f"{'All' if len(named) == len(results) else ', '.join(dict.fromkeys(named))}: {sentence}",
            "yellow",
        )
    say_what_next(results)
    for problem in scored.undelivered:
        say(f"Warning: {problem}", "yellow")
    scored.raise_failures()
