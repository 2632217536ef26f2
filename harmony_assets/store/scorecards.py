"""Scorecards: all of a pair that a comparison needs, from the store or from a file in MLflow.

The file holds no item's text. Hashes stand in its place, so two results can still be matched item by item.
"""

import gzip
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from harmony_assets.benchmarks.answers import BITS
from harmony_assets.benchmarks.items import Item
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import canonical_json, content_id
from harmony_assets.records import anonymous_name, anonymous_spot
from harmony_assets.store.database import Store
from harmony_assets.store.names import load_item_set
from harmony_assets.store.results import ScoredPair
from harmony_assets.store.rows import fetch
from harmony_assets.store.spots import item_values
from harmony_assets.store.subdomains import Member, Subdomain, SubdomainSet, given_names, load_subdomain_set

FORMAT, VERSION = "harmony-scorecard", 1
_SPOTS = """SELECT number, generated_name AS name, score - observed AS bad_luck, positions
            FROM internal.current_spots WHERE model = ? AND benchmark = ? AND kind = 'weak' ORDER BY number"""


@dataclass(frozen=True)
class SpotItems:
    """A weak spot, as a comparison tests it."""

    number: int
    name: str
    bad_luck: float  # how far under its true score the model is thought to lie
    positions: Sequence[int]


@dataclass(frozen=True)
class Scorecard:
    """A pair's items, scores, subdomains and weak spots. The parts have their generated names."""

    pair: ScoredPair
    items: Sequence[Item]
    scores: Mapping[str, Sequence[float]]  # by metric
    subdomains: SubdomainSet
    spots: Sequence[SpotItems]
    given_names: Mapping[str, str]  # the user's, by the generated ones


class _HashedItem(Item):
    """An item whose question is the hash of its wording."""

    @property
    def key(self) -> str:
        return self.question or super().key

    @property
    def is_wordless(self) -> bool:
        return True


def load_scorecard(store: Store, pair: ScoredPair) -> Scorecard:
    with store.reading(), store.read() as db:
        if not isinstance(items := store.recent.get(pair.item_set_id), tuple):
            store.keep_at_hand(pair.item_set_id, items := tuple(load_item_set(store, pair.item_set_id)))
        metrics = dict.fromkeys((pair.metric, pair.accuracy_metric, BITS))
        values = {metric: item_values(store, pair.pass_id, metric).tolist() for metric in metrics}
        subdomains = load_subdomain_set(store, pair.subdomain_set_id)
        spots = [SpotItems(**row) for row in fetch(db, _SPOTS, pair.model, pair.benchmark)]
        given = given_names(store, pair.benchmark)
    assert subdomains, "a result's subdomain set is stored before it"
    return Scorecard(pair, items, {key: own for key, own in values.items() if own}, subdomains, spots, given)


def to_bytes(card: Scorecard) -> bytes:
    """The scorecard's file. A private benchmark's has no names and no ids either."""
    pair, private, members = card.pair, card.pair.private, card.subdomains.members
    settings = json.loads(pair.pass_settings)
    if marking := settings.get("marking"):  # it may quote a pattern
        settings["marking"] = {"version": marking.get("version", 1), "id": content_id(marking)}
    document = {
        "format": FORMAT,
        "version": VERSION,
        "pair": vars(replace(pair, pass_settings=canonical_json(settings))),
        "items": _item_columns(tuple(card.items), private=private),
        "scores": card.scores,
        "subdomains": {
            "names": [
                anonymous_name(number) if private else part.name
                for number, part in enumerate(card.subdomains.subdomains)
            ],
            "labels": [member.subdomain for member in members],
            "representatives": [member.representative for member in members],
        },
        "spots": [
            vars(replace(spot, name=anonymous_spot(spot.number)) if private else spot) for spot in card.spots
        ],
        "given_names": {} if private else card.given_names,
    }
    return gzip.compress(json.dumps(document).encode(), compresslevel=1, mtime=0)


@lru_cache(maxsize=1)  # the models on one benchmark are delivered in turn
def _item_columns(items: tuple[Item, ...], *, private: bool) -> dict[str, list[str]]:
    groups = sorted({item.group for item in items if item.group})
    shown = {group: f"{number:05}" if private else group for number, group in enumerate(groups)}
    return {
        "id": [content_id(item.id) if private else item.id for item in items],
        "wording": [item.key if item.text else "" for item in items],
        # With the text in it, since a hash of the answer alone would give the answer away.
        "answer": [_answer_hash(item) for item in items],
        "group": [shown.get(item.group or "", "") for item in items],
        "family": [content_id(family) if (family := item.sampled_with) else "" for item in items],
    }


def _answer_hash(item: Item) -> str:
    keyed = item.question and (item.answer is not None or item.accepted)
    return content_id(item.text, item.answer, item.accepted) if keyed else ""


def from_bytes(data: bytes, source: str) -> Scorecard:
    """Read a scorecard's file. `source` names it in an error."""
    try:
        document = json.loads(gzip.decompress(data))
        if (document["format"], document["version"]) != (FORMAT, VERSION):
            raise HarmonyError(f"{source} was logged by a later Harmony.\nUpgrade harmony-assets.")
        return _scorecard(document)
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError) as error:
        raise HarmonyError(f"{source} is damaged.\nScore that model again, to log it anew.") from error


def _scorecard(document: dict[str, Any]) -> Scorecard:
    pair, parts = ScoredPair(**document["pair"]), document["subdomains"]
    columns = (document["items"][name] for name in ("id", "wording", "answer", "group", "family"))
    items = [
        _HashedItem(
            item_id,
            wording,
            (),
            None,
            group=group or None,
            family=family or None,
            accepted=(answer,) * bool(answer),
        )
        for item_id, wording, answer, group, family in zip(*columns, strict=True)
    ]
    members = [Member(*member) for member in zip(parts["labels"], parts["representatives"], strict=True)]
    subdomains = SubdomainSet(
        pair.subdomain_set_id, pair.item_set_id, None, "{}", list(map(Subdomain, parts["names"])), members
    )
    spots = [SpotItems(**spot) for spot in document["spots"]]
    return Scorecard(pair, items, document["scores"], subdomains, spots, document["given_names"])
