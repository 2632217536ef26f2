"""Both UIs, served by `harmony up` and used in a real browser."""

import signal

import psutil

from harmony_assets import results
from tests.servers import alive, harmony_up, wait_for


def launch_from_the_lineage(page, dagster, benchmark, model):
    page.goto(f"{dagster}/asset-groups")
    page.get_by_role("button", name="Materialize all").click()
    for dimension, key in enumerate([benchmark, model]):
        page.get_by_role("button", name="Add a partition").nth(dimension).click()
        page.get_by_placeholder("name").fill(key)
        page.get_by_role("button", name="Save").click()
        page.get_by_placeholder("name").wait_for(state="detached")
    for key in (benchmark, model):
        page.get_by_text("Select a partition or create one").first.click()
        page.get_by_role("menuitem").filter(has_text=key).locator("label").click()
        page.get_by_text("Launch runs to materialize").click()
    page.get_by_role("button", name="Launch").click()


def compare_all_runs(page, mlflow, count):
    page.goto(mlflow)
    page.locator(".ag-row a[href*='/runs/']").nth(count - 1).wait_for()
    page.locator(".ag-header input[type=checkbox]").first.check()
    page.get_by_role("button", name="Compare").click()


def test_a_pair_is_launched_in_dagster_and_compared_in_mlflow(home, other, page):
    with harmony_up(home) as (process, dagster, mlflow):
        launch_from_the_lineage(page, dagster, "quiz.n45", str(other))
        page.goto(f"{dagster}/runs")
        wait_for(lambda: len(results()) == 2 and page.get_by_text("Success", exact=True).count() == 2)

        compare_all_runs(page, mlflow, 2)
        page.get_by_role("row").filter(has_text="harmony/quiz.n45").first.wait_for()

        family = process.children(recursive=True)
        sockets = [socket for member in alive(family) for socket in member.net_connections()]
        assert {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        wait_for(lambda: not alive(family), 10)
