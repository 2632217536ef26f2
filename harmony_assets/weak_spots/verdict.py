"""One verdict from the weak spots, the subdomains and the data's groups, with 5% of false alarms in all."""

from collections.abc import Sequence
from dataclasses import dataclass

from harmony_assets.records import Partition

SPOTS_ALPHA = 0.03
PARTITIONS_ALPHA = 0.02  # divided between the subdomains and the groups
# A weak field that no tag names is only partly found from its words. To be seen, it must be so many times as
# weak as a named one.
UNNAMED_FACTOR = 3
_LARGEST_MISSABLE = 0.5  # an all-clear that could miss more says nothing

# In a stored reason, these stand for the names of the weakest spot and group, which can be changed or hidden.
SPOT, GROUP = '"{spot}"', '"{group}"'


@dataclass(frozen=True)
class SpotEvidence:
    """What the search for weak spots found."""

    scores: Sequence[float]  # of the confirmed spots, the lowest first
    suspected: bool  # the items with low expected scores fall short
    missable_gap: float | None  # None if there was no search
    skip_reason: str | None = None


def conclude(
    spots: SpotEvidence, partitions: Sequence[Partition], mean: float, material: float
) -> tuple[str, str]:
    """The verdict and its reason. Any evidence can give `uneven`; `even` takes all of it."""
    tested = [division for division in partitions if division.p_value is not None]
    uneven = [
        division for division in tested if _holds_at(division, PARTITIONS_ALPHA / len(tested), material)
    ]
    if spots.scores or uneven:
        return "uneven", " ".join([*_about_spots(spots.scores, mean), *_about_partitions(uneven)])
    if hinting := [division for division in tested if division.verdict == "uneven"]:
        return "inconclusive", (
            f"The {hinting[0].kind} seem to differ, but that could be luck. More items would settle it."
        )
    if spots.suspected:
        return "inconclusive", (
            "Some kinds of item seem to score lower, but no weak spot could be confirmed. "
            "More items would settle it."
        )
    if undecided := [division for division in partitions if division.verdict != "even"]:
        first = undecided[0]
        searched = "" if spots.missable_gap is None else "No weak spot was found. "
        where = "" if first is partitions[0] else "On the data's groups: "
        return "inconclusive", searched + where + first.reason
    if spots.missable_gap is None:
        return (
            "inconclusive",
            f"The {partitions[0].kind} score alike, but that is not enough. {spots.skip_reason}",
        )
    if spots.missable_gap > min(mean, _LARGEST_MISSABLE):
        return "inconclusive", (
            "No weak spot was found, but with so few items even a large one could have been missed."
        )
    kinds = " and the ".join(division.kind for division in tested)
    points, grouped = 100 * spots.missable_gap, any(division.kind == "groups" for division in tested)
    named = f" (under {points / UNNAMED_FACTOR:.0f} if it is a group)" if grouped else ""
    return "even", (
        f"No weak spot was found, and the {kinds} score alike. On a tenth of the items, a weakness of under "
        f"{points:.0f} points could have been missed{named}, as could any that the items' words and tags do "
        "not set apart."
    )


def _holds_at(partition: Partition, alpha: float, material: float) -> bool:
    """Whether a partition's `uneven` stands at the stricter level `alpha`.

    Where one weak part decided it, it already does.
    """
    from harmony_assets.method.verdict import ALPHA, LONE_ALPHA

    p_value, spread = partition.p_value or 1.0, partition.spread or 0.0
    by_spread = p_value <= ALPHA and spread >= material
    return partition.verdict == "uneven" and (not by_spread or p_value <= alpha - LONE_ALPHA + 1e-12)


def _about_spots(scores: Sequence[float], mean: float) -> list[str]:
    if not scores:
        return []
    which = f"The weak spot {SPOT}" if len(scores) == 1 else f"The worst of {len(scores)} weak spots, {SPOT},"
    return [f"{which} scores about {scores[0]:.0%}, against {mean:.0%} overall."]


def _about_partitions(uneven: Sequence[Partition]) -> list[str]:
    kinds = [partition.kind for partition in uneven]
    weakest = f"; the lowest group is {GROUP}" if "groups" in kinds else ""
    return [f"The {' and the '.join(kinds)} differ by more than luck explains{weakest}."] if kinds else []
