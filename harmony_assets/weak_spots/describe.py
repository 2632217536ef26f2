"""From a pair's items and scores to its named weak spots.

Other models' scores on the same items show where the model lags or leads, and why a spot is weak.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtri

from harmony_assets.benchmarks.items import Item
from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.method.naming import Namer, Naming
from harmony_assets.method.settings import StatisticsSettings
from harmony_assets.method.stats import numbered
from harmony_assets.records import Cause, FoundSpots, SpotKind, WeakSpot
from harmony_assets.weak_spots.features import Features, Tag
from harmony_assets.weak_spots.search import Noise, Search, Spot, as_sets

Mask = NDArray[np.bool_]

_MOST = 0.5  # of a spot's gap, for one cause to account for it
_NEARLY_ALL = 0.8  # of the other models, and of the items that they must have answered

FEWEST_ITEMS, FEWEST_FAMILIES = 30, 10
GROUP_COLUMN = ""  # the data's group is the tag that has no column's name
_TYPICAL = 3


@dataclass(frozen=True, eq=False)
class Peers:
    """Other models' scores, with shape (models, items). NaN where a model lacks an item."""

    scores: Floats

    @cached_property
    def known(self) -> Mask:
        """The items that any of them has."""
        return np.asarray(np.isfinite(self.scores).any(axis=0))

    @cached_property
    def ease(self) -> Floats:
        """Each item's mean score among them, allowing for which of them have it. NaN if none has."""
        present = np.isfinite(self.scores)
        means = np.nanmean(self.scores, axis=1, keepdims=True)
        above = np.nansum(self.scores - means, axis=0) / np.maximum(present.sum(axis=0), 1)
        return np.where(self.known, means.mean() + above, np.nan)

    def score_on(self, members: Ints) -> float | None:
        """Their mean score on some items. None unless they have nearly all of those."""
        if self.known[members].mean() < _NEARLY_ALL:
            return None
        return float(np.clip(np.nanmean(self.ease[members]), 0, 1))

    def differences(self, scores: Floats) -> Floats:
        """A model's scores less theirs, centred. 0 on the items that they lack."""
        differences = scores - self.ease
        return np.nan_to_num(differences - np.nanmean(differences))


def lags_and_leads(
    search: Search, scores: Floats, peers: Peers, material: float, seed: int
) -> tuple[list[Spot], list[Spot]]:
    """Where the model is behind the others, and where ahead, by more than it is elsewhere.

    The search is on each score less what this model gets on items of the same ease. A few models measure
    ease poorly, which leaves hard items looking like lags, so a spot must hold on plain differences too.
    """
    ease, known = np.nan_to_num(peers.ease - np.nanmean(peers.ease)), peers.known
    centred = np.where(known, scores - scores[known].mean(), 0)
    residuals = centred - ease * (ease @ centred) / max(ease @ ease, 1e-12)
    differences = peers.differences(scores)
    if min(residuals.std(), differences.std()) < 1e-6:
        return [], []
    expected, noise = search.expected(residuals), Noise(differences, search.families)

    def confirmed(sign: int) -> list[Spot]:
        result = search.run(sign * residuals, material, seed, sign * expected)
        spots = [
            replace(spot, gap=sign * spot.gap, shrunk_gap=sign * spot.shrunk_gap) for spot in result.spots
        ]
        return [
            spot
            for spot in spots
            if (theirs := peers.score_on(spot.members)) is not None
            and sign * (theirs - spot.fresh_score(scores)) >= material
            and sign * _z(noise, spot.members) <= result.threshold
        ]

    return confirmed(1), confirmed(-1)


def likely_cause(spot: Spot, noise: Noise, faults: dict[Cause, Mask], peers: Peers | None) -> Cause | None:
    """What accounts for most of a weak spot's gap. None if the data do not show it.

    `faults` marks the items that are unparsed, cut off or doubtfully keyed, and is tried first.
    """
    members, scores = spot.members, noise.scores
    for cause, marked in faults.items():
        if cause == "cut-off replies" and marked.mean() > _NEARLY_ALL:
            continue  # that sets no spot apart, and a continuation of fixed length is meant to be cut
        clean = members[~marked[members]]
        # Unless the fault is commoner in the spot, and its items score lower, it explains nothing.
        if marked[members].mean() > marked.mean() and (
            not len(clean)
            or scores[clean].mean() - scores[~marked].mean()
            > scores[members].mean() - noise.mean - _MOST * spot.gap
        ):
            return cause
    if peers is None or (theirs := peers.score_on(members)) is None:
        return None
    own, differences = spot.fresh_score(scores), peers.differences(scores)
    if own < noise.mean and theirs - np.nanmean(peers.ease) <= _MOST * (own - noise.mean):
        inside = peers.scores[:, members]
        answering = np.isfinite(inside).any(axis=1)
        falls = np.nanmean(inside[answering], axis=1) < np.nanmean(peers.scores[answering], axis=1)
        return "hard for every model" if falls.mean() >= _NEARLY_ALL else None
    if theirs > own and differences.std() and _z(Noise(differences, noise.families), members) <= ndtri(0.025):
        return "particular to this model"
    return None


def _z(noise: Noise, members: Ints) -> float:
    """A set's gap in its own standard errors. Differences between models vary more on hard items."""
    sets = as_sets([members], noise.n)
    return float((noise.gaps(sets) / noise.errors(sets))[0])


class SpotFinder:
    """Finds spots on one set of items, for any model's scores. The items' order makes no difference."""

    def __init__(self, items: Sequence[Item], tags: Mapping[str, Sequence[Tag]]) -> None:
        self._order = np.array(sorted(range(len(items)), key=lambda at: (items[at].key, items[at].id)))
        self._items = [items[at] for at in self._order]
        self._tags = [
            [*tags.get(item.id, ()), *([(GROUP_COLUMN, item.group)] if item.group else [])]
            for item in self._items
        ]
        self._last: tuple[tuple[bytes, bytes], Search] | None = None

    def find(
        self,
        scores: Floats,
        families: Ints,
        settings: StatisticsSettings,
        *,
        graph: sparse.csr_array | None = None,
        faults: Mapping[Cause, Mask] | None = None,
        others: Floats | None = None,
    ) -> FoundSpots:
        """Find and name one model's weak spots, lags and leads.

        Arrays follow the items as they were given. `others` is (models, items), with NaN for gaps.
        """
        if reason := self._skip_reason(families):
            return FoundSpots(skip_reason=reason)
        order, n = self._order, len(scores)
        scores, search = scores[order], self._search(families, graph)
        if scores.min() == scores.max():  # by the rule of three, on a tenth of the independent items
            return FoundSpots(expected=scores.tolist(), missable_gap=min(30 / len(set(families)), 1.0))
        material, seed = settings.material_spread, settings.seed
        result = search.run(scores, material, seed)
        peers = None if others is None else Peers(others[:, order])
        lags, leads = lags_and_leads(search, scores, peers, material, seed) if peers else ([], [])
        marked = {cause: mask[order] for cause, mask in (faults or {}).items()}
        noise = Noise(scores, search.families)
        kinds: dict[SpotKind, list[Spot]] = {"weak": result.spots, "lags": lags, "leads": leads}
        spots: list[tuple[SpotKind, WeakSpot, list[int]]] = []
        for kind, of_kind in kinds.items():
            records = [
                self._record(spot, naming, noise, peers, None if kind == "leads" else marked)
                for spot, naming in zip(of_kind, self._names(of_kind), strict=True)
            ]
            for at in np.argsort([_rank(kind, record) for record in records], kind="stable"):
                positions = np.sort(order[of_kind[at].members]).tolist()
                spots.append((kind, replace(records[at], number=len(spots)), positions))
        expected = np.empty(n)
        expected[order] = result.expected.clip(0, 1)
        missable, compared = min(result.missable_gap, 1.0), 0 if others is None else len(others)
        return FoundSpots(spots, expected.tolist(), result.suspected, missable, compared)

    @cached_property
    def _features(self) -> Features:
        return Features([item.text for item in self._items], self._tags)

    @cached_property
    def _namer(self) -> Namer:
        return Namer([item.text for item in self._items], [item.group for item in self._items])

    def _skip_reason(self, families: Ints) -> str | None:
        if len(families) < FEWEST_ITEMS:
            return f"Finding weak spots takes {FEWEST_ITEMS} items, and there are {len(families)}."
        if (count := len(np.unique(families))) < FEWEST_FAMILIES:
            return (
                f"Finding weak spots takes {FEWEST_FAMILIES} independent items. These are copies or "
                f"relatives of one another, and count as {count}."
            )
        if self._features.topics is None and not self._features.tags:
            return "Weak spots are found from the items' text, groups or tags, and these have none in common."
        return None

    def _search(self, families: Ints, graph: sparse.csr_array | None) -> Search:
        """The search for these families and this graph.

        The last one is kept, because models that share their subdomains share it too.
        """
        families = numbered(families[self._order].tolist())
        graph = None if graph is None else graph[self._order][:, self._order]
        key = families.tobytes(), b"" if graph is None else graph.indices.tobytes() + graph.data.tobytes()
        if self._last is None or self._last[0] != key:
            self._last = key, Search(self._features, families, graph)
        return self._last[1]

    def _names(self, spots: Sequence[Spot]) -> list[Naming]:
        """Name the spots. One that is simply a group or a tag goes by that name."""
        topical = [spot.members for spot in spots if spot.tag is None]
        namings = iter(self._namer.name(topical) if topical else ())
        return [Naming(_tag_name(spot.tag), ()) if spot.tag else next(namings) for spot in spots]

    def _record(
        self, spot: Spot, naming: Naming, noise: Noise, peers: Peers | None, faults: dict[Cause, Mask] | None
    ) -> WeakSpot:
        """A spot as it is stored. Without `faults` it is a lead, with no cause and no typical failures."""
        score = spot.fresh_score(noise.scores)
        low, high = noise.interval(spot.members, score)
        return WeakSpot(
            number=0,
            name=naming.name,
            size=len(spot.members),
            score=score,
            low=low,
            high=high,
            observed=float(noise.scores[spot.members].mean()),
            p_value=spot.p_value,
            cause=None if faults is None else likely_cause(spot, noise, faults, peers),
            others_score=peers.score_on(spot.members) if peers else None,
            keywords=naming.keywords,
            typical_failures=() if faults is None else self._typical_failures(spot, noise.scores),
        )

    def _typical_failures(self, spot: Spot, scores: Floats) -> tuple[str, ...]:
        """The ids of its lowest-scoring items, those nearest to its centre first."""
        failed, topics = spot.members[scores[spot.members] < scores.mean()], self._features.topics
        nearness = (
            np.zeros(len(failed)) if topics is None else topics[failed] @ topics[spot.members].mean(axis=0)
        )
        return tuple(self._items[at].id for at in failed[np.lexsort((-nearness, scores[failed]))][:_TYPICAL])


def _rank(kind: SpotKind, spot: WeakSpot) -> float:
    """A sort key that puts the weakest spot, the longest lag or the longest lead first."""
    return spot.score if kind == "weak" else -abs(spot.score - (spot.others_score or 0.0))


def _tag_name(tag: Tag) -> str:
    """A tag as people would say it.

    >>> _tag_name(("level", "5")), _tag_name(("level", "Level 5")), _tag_name(("", "history"))
    ('level: 5', 'Level 5', 'history')
    """
    column, value = tag
    return value if value.casefold().startswith(column.casefold()) else f"{column}: {value}"
