"""Builds a synthetic workspace of 36 models × 19 benchmarks, and times the commands on it.

python -m measurements.large_workspace build FOLDER [--scale 0.1]
python -m measurements.large_workspace uis FOLDER
python -m measurements.large_workspace time FOLDER
python -m measurements.large_workspace open FOLDER   # the report that `time` wrote, in Chromium
python -m measurements.large_workspace look FOLDER   # Dagster's and MLflow's UIs, after `uis`, with pictures

No model runs. Log-likelihoods, graphs and subdomains are made up (see synthetic.py) and written in bulk.
Results and audits are computed from them by Harmony, with 199 permutations. The cache is empty, as after
eviction. Dagster and MLflow are filled only by `uis`: Dagster with a materialization for each cell but no
runs, and MLflow with all metrics and tags but the files of only one benchmark.
"""

import argparse
import gc
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from harmony_assets.analysis.base import run_analysis
from harmony_assets.analysis.model_facts import show_facts
from harmony_assets.analysis.subject import Subject, subject_of
from harmony_assets.audits.label_errors import LABEL_ERRORS
from harmony_assets.audits.registry import enabled_audits
from harmony_assets.ids import canonical_json
from harmony_assets.pipeline.benchmarks import add_benchmark
from harmony_assets.pipeline.given_sets import group_set
from harmony_assets.pipeline.plan import Pair, Plan, plan_pair
from harmony_assets.pipeline.session import Session
from harmony_assets.store import names, subdomains
from harmony_assets.store.findings import Topic, load_findings
from harmony_assets.store.forget import record_uses
from harmony_assets.store.results import load_results
from harmony_assets.store.rows import append, now, put
from harmony_assets.tracking.links import delivery_target
from harmony_assets.weak_spots.stage import assess_pair
from measurements import synthetic
from measurements.synthetic import Exam, Learner

_ONE, _OTHER = "synthetic/birch-7b", "synthetic/birch-14b"
_TIMED = [
    ["show"],
    ["show", "--json"],
    ["show", "-m", _ONE],
    ["show", "-m", _ONE, "-b", "exams"],
    ["show", "-m", _ONE, "-b", "exams", "--item", "7"],
    ["score", "-m", _ONE, "-b", "exams"],
    ["status"],
    ["sql", "SELECT benchmark, avg(harmony) FROM scores GROUP BY ALL"],
    ["sql", "SELECT model, avg(score) FROM item_results GROUP BY ALL"],
    ["compare", _ONE, _OTHER],
    ["leaderboard"],
    ["leaderboard"],
    ["report", "-m", "*"],  # a selection works its studies out, whatever is stored
    ["landscape"],
    ["trends"],
    ["report"],
    ["report"],
]
_WHEN_PAINTED = """(function look() {
    if (document.querySelector("h1")) setTimeout(() => (window.painted = performance.now()));
    else requestAnimationFrame(look);
})()"""
_OPENED = [
    "overview",
    f"pair?m={_ONE}&b=exams",
    f"items?m={_ONE}&b=exams&s=0",
    f"compare?from={_ONE}&to={_OTHER}",
    "run",
]


def build(home: Path, scale: float) -> None:
    home.mkdir(parents=True)
    exams = [synthetic.exam(name, scale) for name in synthetic.BENCHMARKS]
    learners, session = synthetic.learners(home / "checkpoints"), _session(home, exams)
    for learner in learners:
        names.save_model(session.store, learner.model)
    for paper in reversed(exams):  # the small ones first, while the tables are quick to search
        add_benchmark(session, paper.name)
        _score(session, learners, paper)
        _lap(f"{paper.name}: {len(paper.rows):,} items")
    _finish(session)


def fill_uis(home: Path) -> None:
    session = Session(home)
    _fill_mlflow(session)
    _lap("MLflow")
    _fill_dagster(session)
    _lap("Dagster")


def _finish(session: Session) -> None:
    """As if Dagster and MLflow had everything, so that no later command catches up on it."""
    with session.store.write() as db:
        db.execute("UPDATE internal.pairs SET announced = true")
        db.execute("UPDATE internal.deliveries SET delivered_at = ?", [now()])
        target = delivery_target(session.workspace)
        db.execute("UPDATE internal.findings SET announced = true, delivered_to = ?", [target])
    show_facts(session)
    _lap(f"published {session.store.publish().stat().st_size / 1e6:,.0f} MB")


def _lap(done: str) -> None:
    print(f"{time.process_time():6.1f} s of CPU  {done}", flush=True)


def _session(home: Path, exams: list[Exam]) -> Session:
    (home / "data").mkdir()
    settings = "[statistics]\npermutations = 199\n"
    for paper in exams:
        lines = (json.dumps(row) + "\n" for row in paper.rows)
        (home / "data" / f"{paper.name}.jsonl").write_text("".join(lines))
        settings += f'\n[benchmarks.{paper.name}]\npath = "data/{paper.name}.jsonl"\n'
    (home / "harmony.toml").write_text(settings)
    return Session(home)


def _score(session: Session, learners: list[Learner], paper: Exam) -> None:
    store, benchmark = session.store, session.benchmarks[paper.name]
    lengths = np.array([list(map(len, benchmark.protocol.answers(item))) for item in benchmark.items])
    tokens = sum(len(item.text) for item in benchmark.items) // 5
    with store.transaction():
        plans = [plan_pair(session, Pair(learner.model.name, paper.name)) for learner in learners]
        if "groups" in plans[0].sets:
            subdomains.save_subdomain_set(store, group_set(benchmark.items, benchmark.item_set_id))
        for learner, plan in zip(learners, plans, strict=True):
            _store_pass(session, plan, learner, paper, lengths, tokens)
            _store_subdomains(session, plan, paper)
            ids = [plan.item_set_id, plan.scores.id, plan.affinity_id, *plan.sets.values()]
            results = [pointer.result_id for pointer in plan.pointers.values()]
            record_uses(store, plan.pair.model, paper.name, [*ids, *results])
    with store.transaction():
        _assess(session, plans)


def _store_pass(
    session: Session, plan: Plan, learner: Learner, paper: Exam, lengths: np.ndarray, tokens: int
) -> None:
    rng, parameters = synthetic.seeded(plan.pair), learner.model.parameters
    likelihoods = synthetic.log_likelihoods(learner, paper, rng)
    cost = {"tokens": tokens, "seconds": tokens * (parameters / 2e13 + 1e-5), "peak_bytes": 3 * 2**30}
    record = replace(
        plan.scores.record, device="cuda", items_done=len(lengths), peak_device_bytes=5 * parameters, **cost
    )
    with session.store.write() as db:
        append(db, "item_outputs", synthetic.outputs(likelihoods, paper, rng), pass_id=record.id)
        append(db, "item_scores", synthetic.scores(likelihoods, paper, lengths), pass_id=record.id)
        put(db, "passes", asdict(record))


def _store_subdomains(session: Session, plan: Plan, paper: Exam) -> None:
    rng, set_id = synthetic.seeded(plan.pair, "subdomains"), plan.subdomain_set_id
    places = synthetic.view(paper, rng)
    labels = synthetic.divided(paper, places, rng)
    graph = subdomains.Graph(plan.affinity_id, plan.scores.id, 2.0, len(places), 1)
    subdomains.save_graph(session.store, graph, synthetic.edges(places))
    parts = [
        {"number": number, "name": ", ".join(words[:3]), "keywords": words}
        | {"typical_items": [plan.items[at].id for at in np.flatnonzero(labels == number)[:3]]}
        for number, words in enumerate(synthetic.keywords(paper, labels, rng))
    ]
    head = {"id": set_id, "item_set_id": plan.item_set_id, "affinity_id": plan.affinity_id, "k": len(parts)}
    head |= {"settings": canonical_json({"graph": plan.graph, "clustering": plan.config.clustering})}
    head |= {"silhouette": rng.uniform(0.02, 0.2), "stability": rng.uniform(0.55, 0.97)}
    with session.store.write() as db:
        put(db, "subdomain_sets", head)
        append(db, "subdomains", parts, subdomain_set_id=set_id)
        append(db, "memberships", synthetic.memberships(labels, places, rng), subdomain_set_id=set_id)


def _assess(session: Session, plans: list[Plan]) -> None:
    """Label errors come last: they are made from all the models' answers."""
    subjects = []
    for plan in plans:
        assess_pair(session, plan)
        subject = subject_of(session, plan.pair)
        vars(subject)["items"] = plan.items  # or it would read them back
        for audit in enabled_audits(session.config.audit):
            if audit is not LABEL_ERRORS:
                run_analysis(audit, subject)
        subjects.append(Subject(session, subject.pair))
    for subject in subjects:
        run_analysis(LABEL_ERRORS, subject)


def _findings(session: Session, model: str, benchmark: str) -> dict:
    audits = [audit.name for audit in enabled_audits(session.config.audit)]
    stored = {name: load_findings(session.store, Topic(name, model, benchmark)) for name in audits}
    return {name: findings for name, findings in stored.items() if findings}


def _fill_mlflow(session: Session) -> None:
    from mlflow.entities import Metric, RunTag

    from harmony_assets.tracking import content
    from harmony_assets.tracking.client import connect
    from harmony_assets.tracking.runs import Tracker

    tracker, client = Tracker(session.workspace, "harmony"), connect(session.workspace)
    for name, model in names.models(session.store).items():
        results, values, tags = load_results(session.store, [name]), {}, {}
        tracker.log(model, results[0])
        with session.store.reading():
            for result in results:
                values |= content.metrics(result) if result is not results[0] else {}
                tags |= content.tags(result, None)
                for audit, findings in _findings(session, name, result.benchmark).items():
                    values |= {f"{audit}.{key}/{result.benchmark}": v for key, v in findings.metrics.items()}
                    tags[f"{audit}/{result.benchmark}"] = findings.sentences[0]
        (run,) = client.search_runs([tracker.experiment_id], f"params.model = '{name}'")
        logged = client.get_run(run.info.run_id).inputs.model_inputs[0].model_id
        stamp = int(time.time() * 1000)
        metrics = [Metric(key, value, stamp, 0, model_id=logged) for key, value in values.items()]
        client.log_batch(run.info.run_id, metrics, tags=[RunTag(*tag) for tag in tags.items()])


def _fill_dagster(session: Session) -> None:
    import dagster as dg

    from harmony_assets.defs import metadata
    from harmony_assets.defs.assets import pair_assets
    from harmony_assets.defs.instance import open_instance
    from harmony_assets.defs.placement import OWN, partition_key
    from harmony_assets.presentation.tables import subdomain_rows

    keys = [key.path[-1] for asset in pair_assets() for key in asset.keys]
    keys += [audit.name for audit in enabled_audits(session.config.audit)]
    results = {Pair(result.model, result.benchmark): result for result in load_results(session.store)}
    with (
        open_instance(session.workspace) as instance,
    ):
        OWN.add_to_grid(instance, list(results))
        for pair, result in results.items():
            figures = {
                name: getattr(result, name) for name in ("accuracy", "harmony", "k", "verdict", "reason")
            }
            figures["subdomains"] = metadata.table(subdomain_rows(result))
            for key in keys:
                described = metadata.status(True) | (figures if key == "harmony_scores" else {})
                event = dg.AssetMaterialization(key, partition=partition_key(pair), metadata=described)
                instance.report_runless_asset_event(event)


def time_commands(home: Path) -> None:
    for arguments in _TIMED:
        began, before = time.monotonic(), os.times()
        ran = subprocess.run(
            [sys.executable, "-m", "harmony_assets", *arguments],
            env=os.environ | {"HARMONY_HOME": str(home)},
            cwd=home,
            capture_output=True,
            text=True,
        )
        wall, cpu = time.monotonic() - began, sum(os.times()[2:4]) - sum(before[2:4])
        print(f"{wall:5.1f} s  {cpu:5.1f} s of CPU  exit {ran.returncode}  harmony {' '.join(arguments)}")


def time_opening(home: Path) -> None:
    """Each view is the first that a new browser opens."""
    from playwright.sync_api import sync_playwright

    file = home / "harmony-report.html"
    print(f"{file.stat().st_size / 1e6:.1f} MB")
    for view in _OPENED:
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.add_init_script(_WHEN_PAINTED)
            began = time.monotonic()
            page.goto(f"{file.as_uri()}#/{view}")
            page.locator("h1").wait_for()
            page.locator("[aria-busy=true]:visible").last.wait_for(state="hidden")
            readable = page.evaluate("new Promise(done => setTimeout(() => done(window.painted), 20))") / 1000
            print(f"{readable:4.1f} s to read, {time.monotonic() - began:4.1f} s with figures  {view}")


def time_uis(home: Path) -> None:
    """Each page of `harmony up` is the first that a new browser opens, and is timed until it has its data."""
    from playwright.sync_api import sync_playwright

    from tests.servers import harmony_up

    with harmony_up(home) as (_, dagster, mlflow), sync_playwright() as playwright:
        pages = {
            "dagster-lineage": (f"{dagster}/asset-groups", "text=harmony_studies"),
            "dagster-grid": (f"{dagster}/assets/harmony_scores?view=partitions", "text=Materialized"),
            "mlflow-runs": (mlflow, ".ag-row a[href*='/runs/']"),
        }
        for name, (address, ready) in pages.items():
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page, began = browser.new_page(viewport={"width": 1600, "height": 1000}), time.monotonic()
            try:
                page.goto(address)
                page.locator(ready).first.wait_for(timeout=90_000)
                print(f"{time.monotonic() - began:4.1f} s  {name}")
            finally:
                page.screenshot(path=home / f"{name}.png")
                browser.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["build", "uis", "time", "open", "look"])
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--scale", type=float, default=1.0, help="the share of each benchmark's items")
    asked = parser.parse_args()
    for variable in ("DAGSTER_HOME", "MLFLOW_TRACKING_URI"):  # made-up results must not reach a team's
        os.environ.pop(variable, None)
    gc.set_threshold(200_000, 20, 100)
    if asked.action != "build":
        if not (asked.folder / "data" / "exams.jsonl").exists():
            parser.error(f"{asked.folder} was not made by `build`.")
        actions = {"uis": fill_uis, "time": time_commands, "open": time_opening, "look": time_uis}
        actions[asked.action](asked.folder)
    elif asked.folder.exists():
        parser.error(f"{asked.folder} exists. Name a new folder.")
    else:
        build(asked.folder, asked.scale)
