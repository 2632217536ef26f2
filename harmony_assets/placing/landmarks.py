"""What new text is placed among: a stored pair's items, with their scores, subdomains and spots."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from harmony_assets.errors import HarmonyError
from harmony_assets.method.arrays import Ints
from harmony_assets.method.placing import Boundaries, Texts, WordSpace
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.request import stored_pairs
from harmony_assets.pipeline.session import Session
from harmony_assets.store.families import load_families
from harmony_assets.store.names import load_item_set
from harmony_assets.store.results import load_results
from harmony_assets.store.spots import item_values, load_spot_positions
from harmony_assets.store.subdomains import load_subdomain_set
from harmony_assets.weak_spots.stage import ensure_spots


@dataclass(frozen=True, eq=False)
class Region:
    """One of a pair's subdomains, weak spots or lags."""

    kind: Literal["subdomain", "weak spot", "lag"]
    number: int
    name: str
    score: float  # the model's, to expect on new items
    members: Ints  # the items' positions

    def __str__(self) -> str:
        return f'{self.kind} {self.number} ("{self.name}")'


class Landmarks:
    """A model's result on a benchmark. It needs only the store: no model runs."""

    def __init__(self, session: Session, model: str, benchmark: str) -> None:
        store, (pair,) = session.store, stored_pairs(session, model, [benchmark])
        ensure_spots(session, [Pair(pair.model, pair.benchmark)])
        with store.reading():
            self.items = load_item_set(store, pair.item_set_id)
            self.scores, self.families = (
                item_values(store, pair.pass_id, pair.metric),
                load_families(store, pair),
            )
            (result,) = load_results(store, [pair.model], [pair.benchmark])
            division = load_subdomain_set(store, pair.subdomain_set_id)
            spots = load_spot_positions(store, pair.model, pair.benchmark, ("weak", "lags"))
        if wordless := sum(item.is_wordless for item in self.items):
            raise HarmonyError(
                f"Text is placed by its words, and {wordless:,} items of {pair.benchmark} have none.\n"
                "Import the results again, joined to a known benchmark with -b, or with --question-column."
            )
        self.session, self.pair = session, pair
        self.material_spread: float = result.settings["statistics"]["material_spread"]
        self.labels = np.array(
            [member.subdomain for member in division.members] if division else [], dtype=int
        )
        self.subdomains = [
            Region(
                "subdomain", part.number, part.name, part.score, np.flatnonzero(self.labels == part.number)
            )
            for part in result.subdomains
        ]
        weak = len(result.weak_spots)
        regions = [
            Region(
                "weak spot" if spot.number < weak else "lag",
                spot.number,
                spot.name,
                spot.score,
                np.array(positions),
            )
            for spot, positions in spots
        ]
        self.weak_spots, self.lags = regions[:weak], regions[weak:]

    @cached_property
    def space(self) -> WordSpace:
        return WordSpace([item.text for item in self.items], self.families)

    def subdomains_of(self, texts: Texts) -> list[int | None]:
        """Each text's subdomain by its words. None if the pair has no subdomains."""
        return self.space.labels(self.labels, texts).tolist() if self.subdomains else [None] * len(texts)

    @cached_property
    def spot_boundaries(self) -> Boundaries:
        return self.space.around([spot.members for spot in self.weak_spots])

    def targets(self, spots: Sequence[int] = (), subdomains: Sequence[int] = ()) -> list[Region]:
        """The spots, lags and subdomains with these numbers. By default, all the weak spots."""
        name, chosen = Pair(self.pair.model, self.pair.benchmark), []
        offers = ("spot", spots, [*self.weak_spots, *self.lags]), ("subdomain", subdomains, self.subdomains)
        for kind, numbers, regions in offers:
            by_number = {region.number: region for region in regions}
            if unknown := [number for number in numbers if number not in by_number]:
                raise HarmonyError(
                    f"{name} has no {kind} {unknown[0]} to aim at.\n`harmony show` lists them."
                )
            chosen += [by_number[number] for number in dict.fromkeys(numbers)]
        if not (chosen or self.weak_spots):
            raise HarmonyError(
                f"{name} has no confirmed weak spot.\nScore more items, or aim at a --subdomain."
            )
        return chosen or self.weak_spots
