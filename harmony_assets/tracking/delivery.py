"""The outbox's drain: the one way by which results, findings and reports reach MLflow.

This module imports MLflow only once there is something to send.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from harmony_assets.errors import TransientError
from harmony_assets.findings import Findings
from harmony_assets.settings.workspace import Workspace
from harmony_assets.store import names, outbox, results, watched
from harmony_assets.store.database import Store
from harmony_assets.store.findings import Topic, load_findings, settle, undelivered
from harmony_assets.store.scorecards import load_scorecard, to_bytes
from harmony_assets.store.subdomains import load_subdomain_set, with_generated_names
from harmony_assets.tracking.links import delivery_target
from harmony_assets.tracking.refusals import experiment_place

if TYPE_CHECKING:
    from harmony_assets.tracking.runs import Tracker

Renderers = Mapping[str, Callable[[Findings], dict[str, bytes]]]  # what draws each analysis's figures

_RESULTS_KEPT = "The results are stored. The next scoring logs them, and so does `harmony deliver`."
_FINDINGS_KEPT = "The findings are stored, and will be logged with the next ones."


@dataclass(frozen=True)
class Message:
    """One thing that MLflow lacks. Sending it twice must add nothing, since a delivery can be cut off."""

    send: Callable[["Tracker"], None]
    # Records the try: its error if it is to be repeated, or else the places that refused it, a line each.
    settle: Callable[[str | None, str | None], None] = lambda error, refusal: None
    reassurance: str = ""  # follows the error, for a person


@dataclass(frozen=True)
class Outbox:
    """What a workspace still has to send to its MLflow."""

    store: Store
    workspace: Workspace
    experiment: str
    refused: list[str] = field(default_factory=list)  # gathers the places that refuse something

    def drain(self, messages: Iterable[Message]) -> list[str]:
        """Send the messages in turn. Returns why any still wait; if MLflow is out of reach, the rest do.

        What MLflow refuses for lack of rights does not wait: trying again would not help.
        """
        problems: dict[str, str] = {}
        tracker: Tracker | None = None
        with self.store.lock("mlflow"):
            for message in messages:
                try:
                    tracker = tracker or self._connect()
                    message.send(tracker)
                except TransientError as error:
                    message.settle(str(error), None)
                    problems.setdefault(str(error), f"{error}\n{message.reassurance}".strip())
                    if tracker is None:
                        break
                    tracker = None  # connecting again tells a refusal from a server that has gone
                else:
                    message.settle(None, "\n".join(dict.fromkeys(tracker.refused)) or None)
                    self.refused.extend(tracker.refused)
                    tracker.refused.clear()
        return list(problems.values())

    def is_empty(self) -> bool:
        target = delivery_target(self.workspace)
        with self.store.reading():
            return not (outbox.pending(self.store, target) or undelivered(self.store, target))

    def waiting(self, audits: Renderers, studies: Renderers) -> Iterator[Message]:
        """The waiting results, and then the findings. `drain` reads them once it has its lock."""
        store, target = self.store, delivery_target(self.workspace)
        for delivery in outbox.pending(store, target):
            record_try = partial(outbox.settle, store, delivery)
            yield Message(partial(self._send_result, delivery), record_try, _RESULTS_KEPT)
        cache_keys = undelivered(store, target)
        for (model, benchmark), group in groupby(cache_keys, lambda topic: (topic.model, topic.benchmark)):
            keys = {topic: cache_keys[topic] for topic in group}
            renderers = audits if model else {} if benchmark else studies
            record_try = partial(self._settle_findings, keys, target)
            # Any other topic is a cached part of an audit or a study, and is not sent.
            if topics := [topic for topic in keys if topic.name in renderers]:
                yield Message(partial(self._send_findings, topics, renderers), record_try, _FINDINGS_KEPT)
            else:
                record_try(None, None)

    def _connect(self) -> "Tracker":
        from harmony_assets.tracking.runs import Tracker

        return Tracker(self.workspace, self.experiment)

    def _send_result(self, delivery: outbox.Delivery, tracker: "Tracker") -> None:
        store, name = self.store, delivery.model
        with store.reading():
            model = names.models(store).get(name)
            stored = results.load_results(store, [name], [delivery.benchmark])
            if not (model and stored):  # it was forgotten meanwhile
                return
            review = watched.load_review(store, name, delivery.benchmark)
            reference = review.reference if review else None
            on_curves = reference and with_generated_names(store, reference, results.REFERENCE)
            member = watched.membership(store, name)
            conditions = outbox.conditions(store, stored[0].result_id)
            on_frozen = results.current_rows(store, name, delivery.benchmark).get(results.REFERENCE)
            frozen = (
                load_subdomain_set(store, on_frozen["subdomain_set_id"]) if reference and on_frozen else None
            )
            (pair,) = (
                pair for pair in results.scored_pairs(store, [name]) if pair.benchmark == delivery.benchmark
            )
            scorecard = load_scorecard(store, pair)
        tracker.log(
            model,
            stored[0],
            review=review,
            on_curves=on_curves,
            member=member,
            conditions=conditions,
            growth=frozen.growth if frozen else None,
            scorecard=to_bytes(scorecard),
            data_version=pair.item_set_id,
        )

    def _send_findings(self, topics: Sequence[Topic], renderers: Renderers, tracker: "Tracker") -> None:
        """One pair's audits go to its checkpoint's run, and each study to a run of its own."""
        from harmony_assets.tracking.studies import log_studies

        store, name, slug = self.store, topics[0].model, topics[0].benchmark
        with store.reading():
            stored = {topic.name: findings for topic in topics if (findings := load_findings(store, topic))}
            model = names.models(store).get(name)
            checkpoint = results.scored_checkpoint(store, name, slug)
        rendered = {key: (findings, renderers[key](findings)) for key, findings in stored.items()}
        if rendered and not name:
            with tracker.writing_to(experiment_place(f"{self.experiment}-studies")):
                log_studies(self.workspace, self.experiment, rendered)
        elif rendered and model and checkpoint:  # or the pair was forgotten meanwhile
            tracker.log_audits(model, checkpoint, slug, rendered)

    def _settle_findings(
        self, cache_keys: Mapping[Topic, str], target: str, error: str | None, refusal: str | None
    ) -> None:
        if error is None:
            settle(self.store, cache_keys, target, refusal)
