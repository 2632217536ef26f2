"""Several models' scores on the same areas of a benchmark, for the report and for `harmony show`.

An area is a group, a weak spot or a subdomain.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from harmony_assets.analysis.conditions import mismatch
from harmony_assets.benchmarks.common_items import item_numbers
from harmony_assets.method.arrays import Ints
from harmony_assets.presentation.tables import score_name
from harmony_assets.records import Result, anonymous_name, anonymous_spot
from harmony_assets.store import bulk, spots
from harmony_assets.store.database import Store
from harmony_assets.store.names import load_item_set
from harmony_assets.store.results import ScoredPair

_SAME_SPOT = 0.5  # the share of two spots' items that lie in both


@dataclass(frozen=True)
class Area:
    """A column of a heat map. Its lists are in the order of the map's models."""

    name: str
    size: int
    owner: str  # the model whose result has it
    number: int  # in that result
    scores: list[float | None]  # None: the model has none of its items
    weak: list[bool]  # confirmed by that model's own result


@dataclass(frozen=True)
class HeatMap:
    benchmark: str
    kind: Literal["groups", "weak spots", "subdomains"]
    score_name: str
    models: list[str]  # the best first
    overall: list[float]
    areas: list[Area]  # those with a confirmed weakness first, and the deepest first
    unlike: list[str]  # models that were not scored as most were

    def nameless(self) -> "HeatMap":
        """Without anything that was made from the items' text, for a private benchmark."""
        names = [
            f"{anonymous_spot(area.number)} of {area.owner}"
            if self.kind == "weak spots"
            else anonymous_name(area.number)
            for area in self.areas
        ]
        return replace(
            self, areas=[replace(area, name=name) for area, name in zip(self.areas, names, strict=True)]
        )


def shared_numbers(store: Store, pairs: Sequence[ScoredPair]) -> dict[str, Ints]:
    """By item set, a number for each item. An item in several sets of one benchmark has one number."""
    sizes = {pair.item_set_id: pair.n for pair in sorted(pairs, key=lambda pair: (-pair.n, pair.item_set_id))}
    if len(sizes) == 1:
        return {name: np.arange(n) for name, n in sizes.items()}
    logged = any(pair.precision is None for pair in pairs)
    numbers = item_numbers([load_item_set(store, name) for name in sizes], logged=logged)
    return dict(zip(sizes, map(np.array, numbers), strict=True))


def heat_maps(
    store: Store, pairs: Sequence[ScoredPair], results: Mapping[str, Result], numbers: Mapping[str, Ints]
) -> list[HeatMap]:
    """One benchmark's maps, by each kind of area that it has. `results` are by model."""
    if len(pairs) < 2:
        return []
    means = {model: result.metrics[result.metric] for model, result in results.items()}
    pairs = sorted(pairs, key=lambda pair: -means[pair.model])
    ranked, overall = [results[pair.model] for pair in pairs], [means[pair.model] for pair in pairs]
    with store.reading():
        grid = _Grid(store, pairs, numbers)
        by_kind: dict[Literal["groups", "weak spots", "subdomains"], list[Area]] = {
            "groups": _groups(ranked),
            "weak spots": grid.spots(),
            "subdomains": grid.subdomains(ranked),
        }

    def depth(area: Area) -> tuple[bool, float]:
        gaps = [score - mean for score, mean in zip(area.scores, overall, strict=True) if score is not None]
        return not any(area.weak), min(gaps)

    models, unlike = [pair.model for pair in pairs], _unlike(pairs)
    return [
        HeatMap(
            pairs[0].benchmark, kind, score_name(ranked[0]), models, overall, sorted(areas, key=depth), unlike
        )
        for kind, areas in by_kind.items()
        if areas
    ]


def _unlike(pairs: Sequence[ScoredPair]) -> list[str]:
    """The models that were scored under other conditions than most. Their items may differ."""
    same_items = [replace(pair, item_set_id="") for pair in pairs]
    return min(
        ([other.model for other in same_items if mismatch(pair, other)] for pair in same_items), key=len
    )


def _groups(results: Sequence[Result]) -> list[Area]:
    """The data's groups, which are known by their names."""
    grouped = [result if result.subdomain_source == "groups" else result.by_group for result in results]
    by_name = [{part.name: part for part in result.subdomains} if result else {} for result in grouped]
    areas: dict[str, Area] = {}
    for result, own in zip(results, by_name, strict=True):
        for name in (name for name in own if name not in areas):
            parts = [parts.get(name) for parts in by_name]
            weak = [
                any(spot.name == name for spot in whole.weak_spots)
                or (part is not None and part.weak and whole.verdict == "uneven")
                for part, whole in zip(parts, results, strict=True)
            ]
            scores = [part.score if part else None for part in parts]
            areas[name] = Area(name, own[name].size, result.model, own[name].number, scores, weak)
    return list(areas.values())


class _Grid:
    """Every model's score on every item, for the areas that one model's result lays over the others."""

    def __init__(self, store: Store, pairs: Sequence[ScoredPair], numbers: Mapping[str, Ints]) -> None:
        self._store, self._pairs = store, pairs
        self._numbers = [numbers[pair.item_set_id] for pair in pairs]
        self._scores = np.full((len(pairs), 1 + max(own.max() for own in self._numbers)), np.nan)
        for row, pair in enumerate(pairs):
            own = bulk.items_of(
                store, "item_scores", "value", pair.n, pass_id=pair.pass_id, metric=pair.metric
            )
            self._scores[row, self._numbers[row]] = own["value"].to_numpy()

    def spots(self) -> list[Area]:
        """All the models' weak spots. Those with much the same items count as one, the best model's."""
        areas: list[Area] = []
        kept: list[set[int]] = []
        for row, pair in enumerate(self._pairs):
            for spot, positions in spots.load_spot_positions(self._store, pair.model, pair.benchmark):
                members = self._numbers[row][positions]
                own = set(members.tolist())
                shares = [(both := len(own & other)) / (len(own) + len(other) - both) for other in kept]
                if max(shares, default=0) >= _SAME_SPOT:
                    areas[int(np.argmax(shares))].weak[row] = True
                else:
                    weak = [other is pair for other in self._pairs]
                    areas.append(
                        Area(spot.name, spot.size, pair.model, spot.number, self._means(members), weak)
                    )
                    kept.append(own)
        return areas

    def subdomains(self, results: Sequence[Result]) -> list[Area]:
        """The subdomains that most models share, or else the best model's."""
        rows = [at for at, one in enumerate(results) if one.subdomains and one.subdomain_source != "groups"]
        if not rows:
            return []
        uses = Counter(self._pairs[row].subdomain_set_id for row in rows)
        row = max(rows, key=lambda row: uses[self._pairs[row].subdomain_set_id])
        owner = self._pairs[row]
        labels = bulk.subdomain_labels(self._store, owner.subdomain_set_id)
        weak = [
            {part.number for part in result.subdomains if part.weak}
            if pair.subdomain_set_id == owner.subdomain_set_id and result.verdict == "uneven"
            else set()
            for pair, result in zip(self._pairs, results, strict=True)
        ]
        return [
            Area(
                part.name,
                part.size,
                owner.model,
                part.number,
                self._means(self._numbers[row][labels == part.number]),
                [part.number in own for own in weak],
            )
            for part in results[row].subdomains
        ]

    def _means(self, members: Ints) -> list[float | None]:
        known = (scores[~np.isnan(scores)] for scores in self._scores[:, members])
        return [float(scores.mean()) if len(scores) else None for scores in known]
