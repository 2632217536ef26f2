import importlib
from pathlib import Path

import dagster as dg
import pytest

from harmony_assets import results
from harmony_assets.comparisons.review import stale_reviews
from harmony_assets.defs import location
from harmony_assets.defs.assets import pair_assets
from harmony_assets.defs.instance import open_instance
from harmony_assets.defs.placement import OWN, partition_key
from harmony_assets.defs.runner import PAIR_ASSETS
from harmony_assets.models.base import PASS_VERSION
from harmony_assets.pipeline.plan import Pair, plan_pair
from harmony_assets.pipeline.session import Session
from harmony_assets.settings.workspace import Workspace
from harmony_assets.store.database import Store
from harmony_assets.store.names import set_private
from tests.planted import BEFORE, SHIFTED, exam, plant, watch
from tests.quizzes import quiz_rows

ASSETS = {
    "predictive_distributions",
    "item_scores",
    "affinity_matrices",
    "cluster_partitions",
    "harmony_scores",
}


@pytest.fixture
def instance(home):
    with open_instance(Workspace.find()) as opened:
        yield opened


def launch(instance, model, benchmark, only=None):
    """As the UI does it: keys in the grid, and a run of the location's own job."""
    OWN.add_to_grid(instance, [Pair(model, benchmark)])
    return location.defs.resolve_implicit_global_asset_job_def().execute_in_process(
        instance=instance,
        partition_key=partition_key(Pair(model, benchmark)),
        asset_selection=only and [dg.AssetKey(name) for name in only],
        raise_on_error=False,
    )


def checks(run):
    return {check.check_name: check.passed for check in run.get_asset_check_evaluations()}


def metadata(run):
    return {
        event.asset_key.path[-1]: event.materialization.metadata
        for event in run.get_asset_materialization_events()
    }


@pytest.mark.parametrize("module", ["definitions", "harmony_assets.defs.location"])
def test_the_definitions_load_and_every_asset_is_described(module):
    defs = importlib.import_module(module).defs
    dg.Definitions.validate_loadable(defs)
    assert {spec.key.path[-1] for spec in defs.resolve_all_asset_specs() if spec.description} >= ASSETS


def test_the_checkouts_dagster_settings_are_the_packages():
    packaged = Path(location.__file__).with_name("dagster.yaml")
    assert (packaged.parents[2] / "dagster_home" / "dagster.yaml").read_text() == packaged.read_text()


@pytest.mark.slow
def test_a_pair_that_is_up_to_date_is_described_again_and_not_computed(instance, loads):
    run = launch(instance, "tiny", "quiz")
    described = metadata(run)
    assert {described[name]["status"].value[:10] for name in ASSETS} == {"Up to date"}
    assert described["harmony_scores"]["harmony"].value == results()[0].harmony
    assert described["harmony_scores"]["subdomains"].records[0].data["name"] == results()[0].weakest
    row, part = described["harmony_scores"]["subdomains"].records[0].data, results()[0].weakest_first[0]
    assert [row["score"], row["low"], row["high"]] == pytest.approx([part.score, *part.interval], abs=1e-4)
    assert checks(run).items() >= {"sums_to_one": True, "is_symmetric": True, "none_degenerate": True}.items()
    assert loads == []
    assert "not in a watched run" in described["regressions"]["status"].value


def test_the_checks_fail_on_what_they_look_for(home, instance):
    with Store(home).write() as db:
        db.execute("UPDATE internal.item_outputs SET probability_sum = 0.9 WHERE position = 3")
        db.execute("UPDATE internal.neighbours SET affinity = affinity / 2 WHERE position = 3")
        db.execute("UPDATE internal.memberships SET subdomain = least(position, 2)")
    found = checks(launch(instance, "tiny", "quiz"))
    assert found.items() >= {"sums_to_one": False, "is_symmetric": False, "none_degenerate": False}.items()


@pytest.mark.slow
def test_keys_typed_into_the_ui_are_scored(instance, other):
    assert launch(instance, str(other), "quiz.n40").success
    assert results(other)[0].n == 40


@pytest.mark.parametrize(
    ("model", "benchmark", "only", "message"),
    [
        ("/no/such/folder", "quiz", None, "no folder"),
        ("tiny", "arc-easy", None, "Did you mean arc_easy"),
        ("tiny", "quiz.n33", ["harmony_scores"], "Materialize the assets above"),
    ],
)
def test_a_red_cell_says_why(instance, model, benchmark, only, message):
    (failure,) = launch(instance, model, benchmark, only).get_step_failure_events()
    assert message in failure.step_failure_data.user_failure_data.description


def test_the_score_job_adds_to_the_grid(instance, other):
    config = {"models": [str(other)], "benchmarks": ["quiz"], "limit": 12}
    job = location.defs.resolve_job_def("score")
    outer = job.execute_in_process({"ops": {"score_pairs": {"config": config}}}, instance=instance)
    assert outer.success
    assert instance.get_dynamic_partitions(OWN.models) == ["tiny", "other"]
    assert instance.get_dynamic_partitions(OWN.benchmarks) == ["quiz", "quiz.n12"]
    assert "quiz.n12|other" in instance.get_materialized_partitions(dg.AssetKey("harmony_scores"))
    (inner,) = instance.get_runs(dg.RunsFilter(tags={"harmony/outer_run": outer.run_id}))
    assert inner.tags["dagster/partition"] == "quiz.n12|other"


def test_a_materialization_has_the_stores_id_as_its_data_version(instance):
    def tags(asset):
        (record,) = instance.fetch_materializations(dg.AssetKey(asset), limit=1).records
        return record.asset_materialization.tags

    plan = plan_pair(Session(), Pair("tiny", "quiz"))
    assert {asset: tags(asset)["dagster/data_version"] for asset in ASSETS} == {
        "predictive_distributions": plan.scores.id,
        "item_scores": plan.scores.id,
        "affinity_matrices": plan.affinity_id,
        "cluster_partitions": plan.subdomain_set_id,
        "harmony_scores": results()[0].result_id,
    }
    assert tags("item_scores")["dagster/code_version"] == str(PASS_VERSION)


def test_the_runner_knows_every_asset_of_a_pair():
    assert set(PAIR_ASSETS) == {key.path[-1] for assets in pair_assets() for key in assets.keys}


def test_whatever_can_load_a_model_is_in_the_models_pool():
    pooled = {key.path[-1] for assets in location.defs.assets if assets.op.pool for key in assets.keys}
    assert pooled >= (ASSETS - {"harmony_scores"}) | {"prompt_format", "validation"}
    assert not pooled & {"harmony_scores", "leaderboard", "report"}


def test_a_regression_fails_the_check_and_the_review_is_then_current(instance, tmp_path):
    session = Session()
    file = exam(tmp_path)
    for rank, (model, scores) in enumerate([("first", BEFORE), ("second", SHIFTED)]):
        watch(session, model, rank)
        plant(session, model, file, scores)
    file.unlink()
    run = launch(instance, "second", "exam", ["regressions"])
    (check,) = run.get_asset_check_evaluations()
    assert run.success
    assert (check.passed, check.severity) == (False, dg.AssetCheckSeverity.ERROR)
    assert '"lower" of exam fell 20.0 points' in check.metadata["summary"].value
    assert metadata(run)["regressions"]["changes from predecessor"].records[1].data["lost"] == 20
    assert stale_reviews(session, "run") == [Pair("first", "exam")]


def test_no_word_of_a_private_benchmark_reaches_dagster(home, instance, quiz, monkeypatch):
    from harmony_assets.presentation import plots

    session, labels = Session(), []
    watch(session, "tiny", 1)
    watch(session, "perfect", 0)
    plant(session, "perfect", quiz, [1] * 90)
    with session.store.write() as db:  # as if it had been run the same way
        db.execute(
            """UPDATE internal.passes SET protocol = run.protocol, fingerprint = run.fingerprint,
               settings = run.settings, precision = run.precision
               FROM (FROM internal.passes WHERE protocol != 'imported') run"""
        )
    monkeypatch.setattr(plots, "png", lambda figure: labels.extend(figure.axes[0].get_yticklabels()) or b"")
    (result,) = results("tiny")
    secrets = {part.name for part in (*result.subdomains, *result.by_group.subdomains)} - {"other"}
    secrets |= {word for row in quiz_rows(90) for word in (f"'{row['id']}'", row["question"])}

    def leaked():
        labels.clear()
        run = launch(instance, "tiny", "quiz")
        assert checks(run)["no_regression"] is False
        shown = repr((metadata(run), run.get_asset_check_evaluations(), labels))
        return {secret for secret in secrets if repr(secret)[1:-1] in shown or secret in shown}

    assert leaked() >= {result.weakest, "upper"}
    set_private(session.store, str(quiz), True)
    assert leaked() == set()
