"""The watched versions in MLflow's model registry."""

from harmony_assets.pipeline.session import Session
from harmony_assets.settings.watch import WatchedModel
from harmony_assets.watch.candidates import REGISTRY_PREFIX, Candidate, Scope, Survey


def survey_registry(session: Session, scope: Scope) -> Survey:
    """Versions cannot be asked for by time, and their numbers restart, so every one is listed."""
    watched = {model.name: model for model in session.config.watch.models}
    survey = Survey()
    if not watched and not scope.every_model:
        return survey
    from harmony_assets.tracking.registry import list_versions

    versions = list_versions(session.workspace, None if scope.every_model else list(watched))
    found = {version.name for version in versions}
    survey.series = {REGISTRY_PREFIX + name for name in (*found, *watched)}
    survey.notes = [
        f'MLflow has no version of a model called "{name}" yet.' for name in watched if name not in found
    ]
    watched = {name: WatchedModel(name=name) for name in found} | watched
    for version in versions:
        model, series = watched[version.name], REGISTRY_PREFIX + version.name
        step = version.number if version.step is None else version.step
        survey.present.add(source := f"{series}/{version.number}")
        if model.admits(step, version.created / 1000):
            candidate = Candidate(
                source,
                stamp=str(version.created),
                series=series,
                rank=version.created,
                step=step,
                changed=version.created / 1000,
                benchmarks=scope.benchmarks_for(model, series, session.config),
                baseline=_baseline(model.baseline, series),
                subdomains=model.subdomains,
                hold=None if version.ready else "MLflow has not finished registering it.",
                has_step=version.step is not None,
            )
            survey.candidates.append(candidate)
    return survey


def _baseline(text: str | None, series: str) -> str | None:
    """`@champion` and `3` mean an alias and a version of the watched model itself."""
    if text and text.startswith("@"):
        return series + text
    return f"{series}/{text}" if text and text.isdigit() else text
