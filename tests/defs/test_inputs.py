"""Harmony's assets as the inputs of a team's own."""

import dagster as dg
import pytest

from harmony_assets import Result, dagster_definitions, results
from harmony_assets.audits.registry import AUDITS
from harmony_assets.defs.placement import OWN
from harmony_assets.defs.runner import PAIR_ASSETS
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.session import Session
from harmony_assets.studies.registry import STUDIES
from tests.planted import exam, plant
from tests.quizzes import quiz_rows

MODELS = dg.DynamicPartitionsDefinition(name="harmony_models")
GRID = dg.MultiPartitionsDefinition(
    {"model": MODELS, "benchmark": dg.DynamicPartitionsDefinition(name="harmony_benchmarks")}
)


class Untouchable(dg.IOManager):
    """A team's own default."""

    def handle_output(self, context, obj):
        assert context.asset_key.path == ["theirs"]

    def load_input(self, context):
        raise AssertionError(context.asset_key)


@pytest.fixture
def instance():
    with dg.instance_for_test() as made:
        yield made


@pytest.fixture
def take(instance):
    """Materializes a team's asset that takes one of Harmony's, and returns what it was given."""

    def run(name="harmony_scores", partitions=None, key=None, mapping=None, along=(), **options):
        @dg.asset(
            ins={"given": dg.AssetIn(["evals", name], partition_mapping=mapping)}, partitions_def=partitions
        )
        def theirs(given):
            return given

        defs = dg.Definitions.merge(
            dg.Definitions(assets=[theirs], resources={"io_manager": Untouchable()}),
            dagster_definitions("evals", **options),
        )
        selection = [theirs.key, *(dg.AssetKey(["evals", one]) for one in along)]
        job = defs.resolve_implicit_global_asset_job_def()
        ran = job.execute_in_process(instance=instance, partition_key=key, asset_selection=selection)
        return ran.output_for_node("theirs")

    return run


@pytest.mark.parametrize("external", [False, True])
def test_an_unpartitioned_asset_gets_every_result_though_a_command_scored_it(home, take, external):
    assert take(external=external) == {"quiz|tiny": results()[0]}


def test_an_asset_on_the_grid_gets_its_pairs_result_in_the_same_run_or_a_later_one(home, take, instance):
    OWN.add_to_grid(instance, [Pair("tiny", "quiz")])
    later = take(partitions=GRID, key="quiz|tiny")
    assert isinstance(later, Result)
    assert later == take(partitions=GRID, key="quiz|tiny", along=PAIR_ASSETS) == results()[0]


def test_a_row_of_the_grid_has_the_scored_pairs_and_a_named_pair_is_never_left_out(take, instance, tmp_path):
    files = [exam(tmp_path, name, quiz_rows(12)) for name in ("one", "two")]
    cells = [("a", files[0], 1), ("a", files[1], 0), ("b", files[0], 1)]
    pairs = [plant(Session(), model, file, [mark] * 12) for model, file, mark in cells]
    OWN.add_to_grid(instance, [*pairs, Pair("c", "one")])

    def accuracies(**how):
        return {key: result.accuracy for key, result in take(**how).items()}

    assert accuracies(partitions=MODELS, key="a") == {"one|a": 1, "two|a": 0}
    assert accuracies(partitions=MODELS, key="b") == {"one|b": 1}
    assert accuracies(mapping=dg.SpecificPartitionsPartitionMapping(["two|a"])) == {"two|a": 0}
    for how, message in [
        ({"partitions": GRID, "key": "two|b"}, "has no harmony_scores of b on two"),
        ({"mapping": dg.SpecificPartitionsPartitionMapping(["one|b", "two|b"])}, "of b on two"),
        ({"partitions": MODELS, "key": "c"}, "has no harmony_scores of c on one, c on two"),
    ]:
        with pytest.raises(dg.Failure, match=message):
            take(**how)


def test_an_asset_with_partitions_of_its_own_can_ask_for_every_result(home, take):
    days = dg.DailyPartitionsDefinition("2025-01-01")
    assert list(take(partitions=days, key="2025-01-02", mapping=dg.AllPartitionMapping())) == ["quiz|tiny"]
    with pytest.raises(dg.DagsterInvariantViolationError, match="invalid partitions"):
        take(partitions=days, key="2025-01-02")


def test_an_empty_workspace_is_a_failure_and_not_an_empty_mapping_that_passes_any_gate(take):
    with pytest.raises(dg.Failure, match="has no harmony_scores"):
        take()


def test_every_other_asset_gives_its_value_or_says_where_to_find_it(home, sql, instance):
    OWN.add_to_grid(instance, [Pair("tiny", "quiz")])
    defs, (result,) = dagster_definitions("evals"), results()
    with defs.get_asset_value_loader(instance) as loader:

        def value(name, key="quiz|tiny"):
            return loader.load_asset_value(["evals", name], partition_key=key)

        assert value("weak_spots") == result.weak_spots
        assert value("cluster_partitions") == result.subdomains
        scores = [{"item_id": row["item_id"], "score": row["score"]} for row in value("item_scores")]
        assert scores == sql("SELECT item_id, score FROM item_results ORDER BY position")
        assert (
            value("calibration")["conclusion"]
            == sql("FROM findings WHERE name = 'calibration'")[0]["conclusion"]
        )
        for name, view in {
            "predictive_distributions": "distributions",
            "affinity_matrices": "affinities",
        }.items():
            with pytest.raises(dg.Failure, match=f"`deps`.*`{view}`"):
                value(name)
        for name, key in [
            ("regressions", "quiz|tiny"),
            ("robustness", "quiz|tiny"),
            ("trends", None),
            ("report", None),
        ]:
            with pytest.raises(dg.Failure, match=f"has no {name}"):
                value(name, key)
    keys = {spec.key.path[-1] for spec in defs.resolve_all_asset_specs()}
    assert keys == {*PAIR_ASSETS, *AUDITS, *STUDIES, "report"}
