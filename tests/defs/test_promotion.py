"""examples/promotion.py, with a tiny model, in a team's Dagster whose pool has one slot."""

import runpy
from pathlib import Path

import dagster as dg

from harmony_assets import results
from harmony_assets.pipeline.models import add_model
from harmony_assets.pipeline.session import Session

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_better_checkpoint_is_promoted_and_one_that_is_worse_or_not_compared_is_not(
    tiny, tmp_path, team_instance
):
    header, *rows = (EXAMPLES / "basics.csv").read_text().splitlines(keepends=True)
    (quiz := tmp_path / "quiz.csv").write_text("".join([header, *rows[60:92]]))
    job = runpy.run_path(str(EXAMPLES / "promotion.py"))["defs"].resolve_job_def("train_and_promote")
    instance, record = team_instance(), tmp_path / "runs" / "champion.txt"
    project = {
        "project": {"config": {"base": str(tiny), "benchmark": str(quiz), "folder": str(record.parent)}}
    }

    def run(*only, **training):
        ops = (
            {"checkpoint": {"config": {"steps": 150, "learning_rate": 0.01, **training}}} if training else {}
        )
        return job.execute_in_process(
            {"resources": project, "ops": ops},
            instance,
            asset_selection=[dg.AssetKey(name) for name in only] or None,
            raise_on_error=False,
        )

    def refusal(ran):
        (failure,) = ran.get_step_failure_events()
        assert (failure.step_key, record.read_text()) == ("champion", good)
        return failure.step_failure_data

    promoted = run(spoil=False)
    assert promoted.success
    assert record.read_text() == (good := promoted.output_for_node("checkpoint"))
    assert results(good)[0].accuracy > results(tiny)[0].accuracy
    scored = instance.get_materialized_partitions(dg.AssetKey(["evals", "harmony_scores"]))
    assert scored == {"quiz|tiny", f"quiz|{Path(good).name}"}

    assert refusal(run(spoil=True)).user_failure_data.description == "Not promoted: regressed."

    unscored = run("checkpoint", steps=0).output_for_node("checkpoint")  # as good as the champion
    assert "has no model" in refusal(run("champion")).error.to_string()
    add_model(Session(), unscored)  # as after a scoring that was cut off
    assert refusal(run("champion")).user_failure_data.description == "Not promoted: not compared."
