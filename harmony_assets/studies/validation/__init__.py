"""The validation: how well similarities find what is known, and how far the method's choices move H."""

from harmony_assets.analysis.base import Analysis, late
from harmony_assets.pipeline.session import Session
from harmony_assets.studies.validation.parts import stored_parts


def _cache_key(session: Session) -> object:
    """The settings and the stored parts. With named pairs, also what decides if they can be validated."""
    config = session.config
    key = config.validation.model_dump(), list(stored_parts(session.store).items())
    if not config.study.validations:
        return key
    named = [wanted.model_dump() for wanted in config.study.validations]
    return key, named, config.model.precision or "fp32", config.graph, config.clustering, config.statistics


VALIDATION = Analysis[Session](
    name="validation",
    description="How far each H moves with the method's choices, and how well similarities find groups. "
    "It validates the scored pairs that `study.validations` names, which can run their models, "
    "and adds those that `harmony validate` has done.",
    cache_key=_cache_key,
    compute=late(__name__, "compute:whole_study"),
    render_figures=late(__name__, "plot:plot_validation"),
    runs_models=True,
)
