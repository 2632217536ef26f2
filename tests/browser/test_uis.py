"""Both UIs, served by `harmony up` and used in a real browser."""

import signal
import subprocess
import sys
from pathlib import Path

import psutil
from mlflow import MlflowClient

from harmony_assets import results
from tests.servers import alive, harmony_up, wait_for

EXAMPLES = Path(__file__).parents[2] / "examples"


def launch_from_the_lineage(page, dagster, benchmark, model):
    page.goto(f"{dagster}/asset-groups")
    page.get_by_role("button", name="Materialize all").click()
    for dimension, key in enumerate([benchmark, model]):
        page.get_by_role("button", name="Add a partition").nth(dimension).click()
        page.get_by_placeholder("name").fill(key)
        page.get_by_role("button", name="Save").click()
        page.get_by_placeholder("name").wait_for(state="detached")
    # Adding a key sometimes selects it too, so start again with nothing selected.
    page.reload()
    page.get_by_role("button", name="Materialize all").click()
    for key in (benchmark, model):
        page.get_by_text("Select a partition or create one").first.click()
        page.get_by_role("menuitem").filter(has_text=key).locator("label").click()
        page.get_by_text("Launch runs to materialize").click()
    page.get_by_role("button", name="Launch").click()
    page.get_by_text("Launch runs to materialize").wait_for(state="detached")


def compare_all_runs(page, mlflow, count):
    page.goto(mlflow)
    page.locator(".ag-row a[href*='/runs/']").nth(count - 1).wait_for()
    for column in ("Dataset", "accuracy/quiz", "harmony/quiz"):
        page.get_by_role("columnheader").get_by_text(column, exact=True).wait_for()
    page.locator(".ag-row [col-id*=Dataset]", has_text="quiz").first.wait_for()
    page.locator(".ag-header input[type=checkbox]").first.check()
    page.get_by_role("button", name="Compare", exact=True).click()
    page.get_by_text(f"Comparing {count} Runs").first.wait_for()


def test_a_training_run_is_scored_unattended_and_shows_in_both_uis(home, tiny, other, page):
    (home / "harmony.toml").write_text((EXAMPLES / "harmony.toml").read_text().replace('"quartet"', '"quiz"'))
    client = MlflowClient(f"sqlite:///{home}/mlflow/mlflow.db")
    with harmony_up(home) as (process, dagster, mlflow):
        training = ["--model", tiny, "--steps", "2", "--save-steps", "1"]
        subprocess.run([sys.executable, EXAMPLES / "finetune.py", *training], check=True, cwd=home)
        launch_from_the_lineage(page, dagster, "quiz.n45", str(other))

        def reviewed():
            return client.get_model_version("quartet-tuned", "2").tags.get("regression/quiz") in (
                "ok",
                "regressed",
            )

        wait_for(lambda: reviewed() and len(results()) == 4, 420)

        page.goto(f"{dagster}/automation")
        page.get_by_role("link", name="watch_registry").first.click()
        page.get_by_text("Scores each new version of the registered models").first.wait_for()
        page.goto(f"{dagster}/runs?q[0]=tag:dagster/sensor_name=watch_registry")
        page.get_by_text("Success", exact=True).nth(1).wait_for()

        compare_all_runs(page, mlflow, 4)
        page.get_by_role("link", name="accuracy/quiz.n45").wait_for()

        run = client.get_run(client.get_model_version("quartet-tuned", "1").run_id).info
        assert sorted(point.step for point in client.get_metric_history(run.run_id, "harmony/quiz")) == [1, 2]
        page.goto(f"{mlflow.split('#')[0]}#/experiments/{run.experiment_id}/runs/{run.run_id}/model-metrics")
        page.get_by_placeholder("Search metric charts").fill("reference_harmony")
        page.locator(".js-plotly-plot .scatterlayer .trace").first.wait_for(state="attached")

        family = process.children(recursive=True)
        sockets = [socket for member in alive(family) for socket in member.net_connections()]
        assert {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        wait_for(lambda: not alive(family), 10)
