import pytest

from harmony_assets.records import Partition
from harmony_assets.weak_spots.verdict import SpotEvidence, conclude

NONE, ONE = SpotEvidence([], False, 0.12), SpotEvidence([0.21], True, 0.12)
SUSPECTED, SKIPPED = SpotEvidence([], True, 0.12), SpotEvidence([], False, None, "There are 12 items.")


def said(kind, verdict, p_value=0.5, spread=0.0):
    return Partition(kind, verdict, f"Reason of the {kind}.", p_value, spread)


EVEN, EVEN_GROUPS = said("subdomains", "even"), said("groups", "even")


@pytest.mark.parametrize(
    ("spots", "partitions", "verdict", "evidence"),
    [
        (
            NONE,
            [EVEN, EVEN_GROUPS],
            "even",
            "under 12 points could have been missed (under 4 if it is a group)",
        ),
        (ONE, [EVEN, EVEN_GROUPS], "uneven", 'weak spot "{spot}" scores about 21%, against 80%'),
        (NONE, [EVEN, said("groups", "uneven", 0.001, 0.1)], "uneven", "The groups differ"),
        (NONE, [said("subdomains", "uneven", 0.2, 0.03), EVEN_GROUPS], "uneven", "The subdomains differ"),
        (NONE, [said("subdomains", "uneven", 0.01, 0.1)], "uneven", "The subdomains differ"),
        (
            NONE,
            [said("subdomains", "uneven", 0.01, 0.1), EVEN_GROUPS],
            "inconclusive",
            "seem to differ, but that could be luck",
        ),
        (NONE, [EVEN, said("groups", "inconclusive")], "inconclusive", "Reason of the groups."),
        (NONE, [said("groups", "inconclusive", None, None)], "inconclusive", "Reason of the groups."),
        (SUSPECTED, [EVEN], "inconclusive", "no weak spot could be confirmed"),
        (SpotEvidence([], False, 0.6), [EVEN], "inconclusive", "even a large one"),
        (SKIPPED, [EVEN], "inconclusive", "There are 12 items."),
    ],
)
def test_any_evidence_makes_it_uneven_and_even_takes_all(spots, partitions, verdict, evidence):
    found, reason = conclude(spots, partitions, 0.8, 0.05)
    assert found == verdict
    assert evidence in reason
