"""The precision of a model's pass, where the settings leave it open.

What is stored decides first, so that no pass is run again and no watched run mixes precisions. Only for a new
pair is the device asked, which imports torch or reaches the cluster.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

from harmony_assets.models.base import IN_MEMORY, PRECISIONS, Precision
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Model
from harmony_assets.store.passes import Pass
from harmony_assets.store.rows import fetch

# The passes of the model, and of the models that a watched run compares it with.
_STORED = """
WITH runs AS (SELECT series FROM internal.series_members WHERE model = $1 OR baseline = $1),
members AS (FROM internal.series_members SEMI JOIN runs USING (series)),
related AS (
    SELECT name, checkpoint_id, rank FROM internal.models LEFT JOIN members ON members.model = name
    WHERE name != $1 AND (rank IS NOT NULL OR name IN (SELECT baseline FROM members))
    UNION ALL SELECT $1, $2, (SELECT rank FROM members WHERE model = $1)
),
shown AS (
    SELECT model, coalesce(written_id, passes.id) AS pass_id
    FROM internal.pairs JOIN internal.results ON results.id = result_id
    JOIN internal.passes ON passes.id = results.pass_id
    WHERE model IN (SELECT name FROM related)
)
SELECT name AS model, id, item_set_id, "precision", rank IS NOT NULL AS member,
    device IS DISTINCT FROM 'cpu' OR peak_device_bytes IS NOT NULL AS on_gpu,
    EXISTS (FROM shown WHERE shown.model = name AND pass_id = id) AS current
FROM related JOIN internal.passes USING (checkpoint_id)
WHERE written_id IS NULL AND list_contains($3, "precision")
ORDER BY rank, name, list_position($3, "precision")
"""


@dataclass(frozen=True)
class _Stored:
    """A pass that has at least begun."""

    model: str
    id: str
    item_set_id: str
    precision: Precision
    member: bool  # its model is one of a watched run's checkpoints, and not only its baseline
    on_gpu: bool  # at least in part
    current: bool  # a pair's result is made from it


def pass_precision(session: Session, model: Model, records: Callable[[str], Sequence[Pass]]) -> Precision:
    """The precision to run a model at. `records` gives the passes that would serve at a precision."""
    if model.precision and (model.source or "").startswith(IN_MEMORY):  # another would take a copy
        return cast(Precision, model.precision)
    asked = session.config.model.precision
    if asked and asked != "auto":
        return asked
    wanted = {record.id: record for precision in PRECISIONS for record in records(precision)}
    with session.store.read() as db:
        stored = [_Stored(**row) for row in fetch(db, _STORED, model.name, model.checkpoint_id, PRECISIONS)]
    own = [one for one in stored if one.model == model.name and one.id in wanted]
    items = next(iter(wanted.values())).item_set_id
    beside = [one for one in stored if one.model != model.name and one.item_set_id == items]
    if any(one.member for one in beside):  # the run decides, also for its baseline
        voting = {*own, *beside}
        return _commonest([one for one in stored if one.member and one in voting])

    def lasts(one: _Stored) -> bool:
        if asked:
            return one.precision == (model.precision or "fp32")
        return one.precision == "fp32" or one.on_gpu  # on the CPU, half precision is only by request

    elsewhere = [one for one in stored if one.model != model.name or (one.member and lasts(one))]
    votes = list(filter(lasts, own)) or beside or elsewhere  # a run's new benchmark follows its others
    return _commonest(votes) if votes else _on_device(session, model)


def _commonest(passes: list[_Stored]) -> Precision:
    """The precision that most models have a pass in; then that of most results; then the earliest's."""
    models = Counter(
        precision for _, precision in dict.fromkeys((one.model, one.precision) for one in passes)
    )
    results = Counter(one.precision for one in passes if one.current)
    return max(models, key=lambda precision: (models[precision], results[precision]))


def _on_device(session: Session, model: Model) -> Precision:
    """The checkpoint's own precision if the device that will run it has that, and otherwise fp32."""
    settings = session.config.model
    if model.source is None or model.precision in (None, "fp32"):
        return "fp32"
    if session.cluster:
        offered = session.cluster.precisions(model.source, settings)
    else:
        offered = session.backend(model.source).precisions()
    return next((precision for precision in offered if precision == model.precision), "fp32")
