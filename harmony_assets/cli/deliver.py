"""`harmony deliver`: send MLflow what it lacks."""

from harmony_assets.cli.output import line
from harmony_assets.errors import HarmonyError


def deliver() -> None:
    """Log to MLflow what is waiting, and try again what it refused for lack of rights."""
    from harmony_assets.cli.progress import showing_progress
    from harmony_assets.defs.delivery import requeue_refused
    from harmony_assets.defs.runner import Runner, refresh_report
    from harmony_assets.pipeline.session import Session

    session = Session()
    with showing_progress(session), Runner(session) as runner:
        report_is_due = requeue_refused(session)
        problems = runner.finish()
        if report_is_due:
            _, logged = refresh_report(session)
            problems = runner.finish() + (
                [] if logged else ["The report was not logged. Run `harmony report`."]
            )
    if problems:
        raise HarmonyError("\n".join(problems))
    line("MLflow has every result.")
