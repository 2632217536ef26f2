"""How a training mix divides over a pair's subdomains and weak spots."""

from dataclasses import dataclass

import numpy as np

from harmony_assets.pipeline.session import Progress
from harmony_assets.placing.landmarks import Landmarks
from harmony_assets.placing.overlap import Overlap, all_items
from harmony_assets.placing.pool import Pool


@dataclass(frozen=True)
class Share:
    """How much of a mix falls in one subdomain or weak spot."""

    kind: str
    number: int
    name: str
    score: float  # the model's
    examples: int
    share: float  # of the mix's examples
    text_share: float  # of its characters
    benchmark_share: float  # of the benchmark's items


@dataclass(frozen=True)
class Mix:
    examples: int
    unfamiliar: int  # unlike anything in the benchmark, and so in none of the parts
    overlapping: int  # they hold one of the benchmark's items. They are counted in the parts too
    parts: list[Share]  # the weak spots, which may overlap, and then the subdomains, the weakest first


def divide_mix(landmarks: Landmarks, pool: Pool) -> Mix:
    space, overlap = landmarks.space, Overlap(all_items(landmarks))
    regions = [*landmarks.weak_spots, *landmarks.subdomains]
    inside, totals, unfamiliar, overlapping = np.zeros((2, len(regions))), np.zeros(2), 0, 0
    for batch in pool.batches():
        texts = space.read([example.text for example in batch])
        resemblance = space.resemblance(texts)
        strange = resemblance.unfamiliar
        in_subdomains = np.array(landmarks.subdomains_of(texts))[:, None] == np.arange(
            len(landmarks.subdomains)
        )
        members = np.hstack([landmarks.spot_boundaries.depths(texts) >= 0, in_subdomains]) & ~strange[:, None]
        weights = np.array([[1] * len(batch), [len(example.text) for example in batch]])
        inside, totals = inside + weights @ members, totals + weights.sum(axis=1)
        unfamiliar += int(strange.sum())
        overlapping += int(overlap.find([example.whole for example in batch], resemblance.nearest).sum())
        landmarks.session.report(Progress("placing examples", int(totals[0])))
    parts = [
        Share(
            region.kind,
            region.number,
            region.name,
            region.score,
            examples=int(count),
            share=float(count / totals[0]),
            text_share=float(characters / max(totals[1], 1)),
            benchmark_share=len(region.members) / len(landmarks.items),
        )
        for region, (count, characters) in zip(regions, inside.T, strict=True)
    ]
    parts.sort(key=lambda part: (part.kind == "subdomain", part.score))
    return Mix(int(totals[0]), unfamiliar, overlapping, parts)
