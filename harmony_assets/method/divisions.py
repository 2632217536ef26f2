"""Which divisions of the items can be tested. It needs no SciPy, since planning a pair asks."""

from collections.abc import Collection

# In a small sample of many subjects, so many items may be alone in their groups: most of them, or all.
MOSTLY_ALONE, ALL_ALONE = 100, 20
MOST_PARTS = 5000  # the test holds several arrays of shuffles × parts: 0.4 GB for these, by default


def why_too_fine(sizes: Collection[int]) -> str | None:
    """Why groups of these sizes are no division at all, if they are not: ids or titles, say.

    >>> why_too_fine([1] * 300 + [100]), why_too_fine([1] * 30 + [10])
    ('Of the 400 items, 300 are alone in their group, so the groups cannot be compared.', None)
    """
    n, alone = int(sum(sizes)), sum(size == 1 for size in sizes)
    if alone > max(MOSTLY_ALONE, n / 2) or alone == n > ALL_ALONE:
        return f"Of the {n:,} items, {alone:,} are alone in their group, so the groups cannot be compared."
    return None


def why_untested(sizes: Collection[int]) -> str | None:
    """Why parts of these sizes get no H and no test, if they do not."""
    if len(sizes) > MOST_PARTS and not why_too_fine(sizes):
        return f"There are {len(sizes):,} groups, and at most {MOST_PARTS:,} can be tested."
    return why_too_fine(sizes)
