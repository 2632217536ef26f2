"""Harmony's definitions beside a team's own, and beside those of another workspace."""

import dagster as dg
import pytest

from harmony_assets import HarmonyError, dagster_definitions, results
from harmony_assets.defs import location
from harmony_assets.pipeline.session import Session
from tests.planted import exam, plant
from tests.quizzes import quiz_rows

DAYS = dg.DailyPartitionsDefinition("2025-01-01")


def team(partitions=None, selection=None, **more):
    @dg.asset(partitions_def=partitions)
    def orders():
        return 1

    return dg.Definitions(assets=[orders], jobs=[dg.define_asset_job("all", selection)], **more)


def materialized(run):
    return [event.asset_key.to_user_string() for event in run.get_asset_materialization_events()]


@pytest.mark.parametrize(("partitions", "key"), [(None, None), (DAYS, "2025-01-02")])
@pytest.mark.parametrize("way", ["external", "subtracted"])
def test_a_teams_job_of_all_assets_makes_only_its_own(partitions, key, way):
    selection = dg.AssetSelection.all() - dg.AssetSelection.key_prefixes("evals")
    defs = dg.Definitions.merge(
        team(partitions, selection if way == "subtracted" else None),
        dagster_definitions("evals", **({"external": True} if way == "external" else {})),
    )
    dg.Definitions.validate_loadable(defs)
    job = defs.resolve_job_def("all")
    assert job.partitions_def == partitions
    assert materialized(job.execute_in_process(partition_key=key)) == ["orders"]


def test_by_default_the_assets_can_be_materialized_so_a_job_of_all_assets_takes_them():
    job = dg.Definitions.merge(team(), dagster_definitions("evals")).resolve_job_def("all")
    assert isinstance(job.partitions_def, dg.MultiPartitionsDefinition)
    with pytest.raises(dg.DagsterInvalidDefinitionError, match="Failed to resolve asset job all"):
        dg.Definitions.merge(team(DAYS), dagster_definitions("evals")).resolve_job_def("all")


def test_external_assets_keep_their_keys_lineage_checks_jobs_and_sensors():
    def shape(defs):
        graph = defs.resolve_asset_graph()
        nodes = {node.key: (node.parent_keys, node.partitions_def) for node in graph.asset_nodes}
        return nodes, graph.asset_check_keys, {one.name for one in (*defs.jobs, *defs.sensors)}

    assert shape(dagster_definitions("evals", external=True)) == shape(dagster_definitions("evals"))


def test_an_external_assets_check_cannot_pass_without_a_scoring():
    checks = dg.Definitions(jobs=[dg.define_asset_job("checks", dg.AssetSelection.all_asset_checks())])
    job = dg.Definitions.merge(dagster_definitions("evals", external=True), checks).resolve_job_def("checks")
    with pytest.raises(dg.Failure, match="runs with its asset"):
        job.execute_in_process()


def score_config(prefix, model, benchmark, **settings):
    config = {"models": [model], "benchmarks": [benchmark]}
    return {"ops": {f"{prefix}_score_pairs": {"config": config}}, "resources": settings}


@pytest.mark.parametrize("second", [{}, pytest.param({"namespace": "blue"}, marks=pytest.mark.slow)])
def test_two_workspaces_score_and_forget_apart(tmp_path, tiny, team_instance, cli, monkeypatch, second):
    instance, file = team_instance(), str(exam(tmp_path, rows=quiz_rows(12)))
    defs = dg.Definitions.merge(
        dagster_definitions("a", home=tmp_path / "a"), dagster_definitions("b", home=tmp_path / "b", **second)
    )
    dg.Definitions.validate_loadable(defs)
    name = second.get("namespace", "harmony")
    for prefix, settings in [("a", {}), ("b", {name: {"config": {"bandwidth": 0.3}}})]:
        job = defs.resolve_job_def(f"{prefix}_score")
        assert job.execute_in_process(score_config(prefix, str(tiny), file, **settings), instance).success
    bandwidths = [
        [one.settings["statistics"]["bandwidth"] for one in results(home=tmp_path / home)] for home in "ab"
    ]
    assert bandwidths == [[0.1], [0.3]]
    assert not (tmp_path / "home").exists()

    def cells():
        keys = [dg.AssetKey([prefix, "harmony_scores"]) for prefix in "ab"]
        grids = [instance.get_dynamic_partitions(f"{one}_models") for one in ("harmony", name)]
        return [len(instance.get_materialized_partitions(key)) for key in keys], grids

    assert cells() == ([1, 1], [["tiny"], ["tiny"]])
    for home, left in [("b", ([1, 0], [["tiny"], [] if second else ["tiny"]])), ("a", ([0, 0], [[], []]))]:
        monkeypatch.setenv("HARMONY_HOME", str(tmp_path / home))
        assert cli("forget", "-m", "tiny", "--yes").code == 0
        assert cells() == left


def test_each_workspaces_sensors_and_inputs_read_that_workspace(tmp_path):
    file = exam(tmp_path, rows=quiz_rows(12))
    plant(Session(tmp_path / "b"), "net", file, [1] * 12)
    defs = dg.Definitions.merge(*(dagster_definitions(name, home=tmp_path / name) for name in "ab"))

    def tick(name):
        context = dg.build_sensor_context(definitions=defs, resources=defs.resources)
        return defs.resolve_sensor_def(f"{name}_refresh_studies").evaluate_tick(context).skip_message

    assert [tick("a"), tick("b")] == ["The studies are up to date.", "Results are still arriving."]
    assert defs.load_asset_value(["b", "harmony_scores"])["exam|net"].accuracy == 1
    with pytest.raises(dg.Failure, match="has no harmony_scores of any pair"):
        defs.load_asset_value(["a", "harmony_scores"])


def test_a_namespace_frees_the_resources_key_and_gives_a_grid_and_groups_of_its_own():
    own = {"harmony": dg.ResourceDefinition.hardcoded_resource("ours"), "io_manager": dg.InMemoryIOManager()}
    defs = dg.Definitions.merge(
        dg.Definitions(resources=own), dagster_definitions("evals", namespace="blue", external=True)
    )
    dg.Definitions.validate_loadable(defs)
    assert all(defs.resources[key] is resource for key, resource in own.items())
    specs = defs.resolve_all_asset_specs()
    assert {spec.group_name for spec in specs} == {"blue", "blue_audits", "blue_studies"}
    grids = {spec.partitions_def for spec in specs} - {None}
    names = {one.partitions_def.name for grid in grids for one in grid.partitions_defs}
    assert names == {"blue_models", "blue_benchmarks"}


def test_the_released_names_hold_under_a_prefix():
    defs = dagster_definitions("evals")
    grid = defs.resolve_asset_graph().get(dg.AssetKey(["evals", "harmony_scores"])).partitions_def
    assert {one.partitions_def.name for one in grid.partitions_defs} == {
        "harmony_models",
        "harmony_benchmarks",
    }
    config = score_config("evals", "m", "b", harmony={"config": {"home": "/x", "audits": ["robustness"]}})
    assert dg.validate_run_config(defs.resolve_job_def("evals_score"), config)


@pytest.mark.parametrize("namespace", ["", "my-evals", "2", "io_manager", "class"])
def test_a_namespace_that_cannot_name_a_resource_is_refused(namespace):
    with pytest.raises(HarmonyError, match="namespace"):
        dagster_definitions(namespace=namespace)


def test_each_sensor_can_be_called_as_well_as_evaluated():
    defs = dagster_definitions("evals")
    context = dg.build_sensor_context(dg.DagsterInstance.ephemeral(), resources=defs.resources)
    assert all(sensor(context) and sensor.evaluate_tick(context).skip_message for sensor in defs.sensors)


def test_the_sensors_run_unless_they_are_switched_off():
    def statuses(defs):
        return [sensor.default_status.value for sensor in defs.sensors]

    assert statuses(dagster_definitions("evals", start_sensors=False)) == ["STOPPED"] * 5
    assert statuses(dagster_definitions("evals")) == statuses(location.defs) == ["RUNNING"] * 5
