"""From divergences to the graph that is clustered: S(i, j) = exp(-τ D(i, j)) between neighbours.

Each family of near-duplicates is first collapsed to one representative: left apart, a large family would
become a subdomain of its own. Then each distinct item is joined to its nearest neighbours. Items are taken in
content order throughout, so a tie goes to the lower position.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from harmony_assets.errors import HarmonyError
from harmony_assets.method.among import closest, median, nearest, remoteness
from harmony_assets.method.arrays import Floats, Ints, row_blocks, submatrix
from harmony_assets.method.settings import GraphSettings

# A template's items are close to one another, but so are hundreds of others. Near-duplicates stand out
# from their surroundings: they are within this share of each one's divergence from its 50th neighbour.
SURROUNDINGS = 50
STANDS_OUT = 0.5

_LARGEST_EXPONENT = 30.0  # beyond it an outlier's edges would underflow, and leave it with no degree


@dataclass(frozen=True, eq=False)
class Affinity:
    """The neighbour graph over a benchmark's distinct items."""

    representatives: Ints  # per item, the position of its near-duplicate family's representative
    tau: float | None  # None when there are no two distinct items to take a median from
    components: int  # of the graph that is clustered: under the direct reading that is dense, so 1
    nodes: Ints  # the representatives' positions, in content order
    graph: sparse.csr_array  # (distinct, distinct) over `nodes`, symmetric
    family_similarity: Floats  # per item, S to its representative

    @property
    def distinct(self) -> int:
        return len(self.nodes)

    def edges(self) -> tuple[Ints, Ints, Floats]:
        """Rows, columns and weights over item positions, in both directions, sorted.

        A near-duplicate has one edge, to its representative.
        """
        graph = self.graph.tocoo()
        members = np.flatnonzero(self.representatives != np.arange(len(self.representatives)))
        leaders, closeness = self.representatives[members], self.family_similarity[members]
        rows = np.concatenate([self.nodes[graph.row], members, leaders])
        columns = np.concatenate([self.nodes[graph.col], leaders, members])
        weights = np.concatenate([graph.data, closeness, closeness])
        order = np.lexsort((columns, rows))
        return rows[order], columns[order], weights[order]


def build_affinity(divergences: Floats, keys: Sequence[str], settings: GraphSettings) -> Affinity:
    """Collapse near-duplicates, then join each distinct item to its nearest neighbours.

    `divergences` is (n, n). `keys` are the items' content hashes: they break ties, and items that share
    one are copies. The result does not depend on the items' order.
    """
    check_inputs(divergences, keys, settings)
    order = content_order(divergences, keys)
    representatives = np.empty(len(order), np.int64)
    representatives[order] = find_representatives(divergences, keys, order, settings.duplicate_threshold)
    nodes = order[representatives[order] == order]
    tau = temperature(divergences, nodes, settings)
    graph = neighbour_graph(divergences, nodes, tau or 0.0, settings)
    components = connected_components(graph)[0] if settings.reading == "default" else min(len(nodes), 1)
    closeness = similarity(divergences[np.arange(len(order)), representatives], tau or 0.0)
    return Affinity(representatives, tau, int(components), nodes, graph, closeness)


def content_order(divergences: Floats, keys: Sequence[str]) -> Ints:
    """The items' positions in an order set by their content alone. All ties are broken by it."""
    return np.lexsort((divergences.sum(axis=1, dtype=np.float64), np.asarray(keys, dtype=str)))


def find_representatives(divergences: Floats, keys: Sequence[str], items: Ints, threshold: float) -> Ints:
    """For each of `items` (positions, in content order), the position of its family's representative.

    Items with one key, or with no divergence, are copies. Other members of a family are each close to
    the representative itself, so that a chain of small steps never joins items that are far apart.
    """
    _, first, same_key = np.unique(np.asarray(keys, dtype=str)[items], return_index=True, return_inverse=True)
    items = items[first]
    least = closest(divergences, items)
    copies = _gather(divergences, items, least, np.zeros(len(items), np.float32))
    originals, original_of = np.unique(copies, return_inverse=True)
    items, least = items[originals], least[originals]
    leaders = _gather(divergences, items, least, _reach(divergences, items, least, threshold))
    return items[leaders][original_of][same_key]


def _reach(divergences: Floats, items: Ints, least: Floats, threshold: float) -> Floats:
    """Per item, the largest divergence at which another item is its near-duplicate.

    No item has another nearer than its `least`, so the surroundings of most need not be looked at.
    """
    n = len(items)
    if n < 2:
        return np.zeros(n, np.float32)
    reach = np.full(n, threshold * median(divergences, items), np.float32)
    if n > SURROUNDINGS:
        close = least <= reach
        farthest = items[nearest(divergences, items[close], items, 0, SURROUNDINGS)[:, -1]]
        reach[close] = np.minimum(reach[close], STANDS_OUT * divergences[items[close], farthest])
    return reach


def _gather(divergences: Floats, items: Ints, least: Floats, reach: Floats) -> Ints:
    """Each item's leader, as an index into `items`.

    The item with most others in reach leads first, and takes those still free.
    """
    leaders, close = np.arange(len(items)), np.flatnonzero(least <= reach)
    among, reach = submatrix(divergences, items[close]), reach[close]
    company = np.zeros(len(close), np.int64)
    for rows in row_blocks(len(close)):
        company[rows] = np.count_nonzero(among[rows] <= np.minimum(reach[rows, None], reach), axis=1)
    free = company > 1
    for item in np.argsort(-company, kind="stable")[: np.count_nonzero(free)]:
        if free[item]:
            family = free & (among[item] <= np.minimum(reach[item], reach))
            leaders[close[family]] = close[item]
            free &= ~family
    return leaders


def similarity(divergences: Floats, tau: float) -> Floats:
    """S = exp(-τ D)."""
    result: Floats = np.exp(-np.minimum(tau * divergences, _LARGEST_EXPONENT))
    return result


def temperature(divergences: Floats, nodes: Ints, settings: GraphSettings) -> float | None:
    """τ: the setting, or 1 / the median divergence between the distinct items `nodes`."""
    if settings.tau is not None or len(nodes) < 2:
        return settings.tau
    return 1 / float(median(divergences, nodes))


def neighbour_graph(
    divergences: Floats, nodes: Ints, tau: float, settings: GraphSettings
) -> sparse.csr_array:
    """The symmetric graph of S between each of `nodes` and its nearest neighbours among them.

    Under the default reading, an edge is halved where only one of its two items counts the other.
    """
    n, centred = len(nodes), settings.reading == "default"
    count = max(min(settings.neighbours, n - 1), 0)
    neighbours = nearest(divergences, nodes, nodes, remoteness(divergences, nodes) if centred else 0, count)
    rows, columns = np.repeat(np.arange(n), count), neighbours.ravel()
    weights = similarity(divergences[nodes[rows], nodes[columns]].astype(np.float64), tau)
    directed = sparse.csr_array((weights, (rows, columns)), shape=(n, n))
    return ((directed + directed.T) / 2 if centred else directed.maximum(directed.T)).tocsr()


def check_inputs(divergences: Floats, keys: Sequence[str], settings: GraphSettings) -> None:
    n = len(keys)
    if divergences.shape != (n, n):
        raise HarmonyError(
            f"The divergences have shape {divergences.shape}, but there are {n} items. "
            "Pass one row and one column per item."
        )
    if n and not (divergences.min() >= 0 and np.isfinite(divergences.max())):
        raise HarmonyError("The divergences hold a negative, infinite or NaN value. Compute them again.")
    check_graph_settings(settings)


def check_graph_settings(settings: GraphSettings) -> None:
    if settings.reading not in ("default", "direct"):
        raise HarmonyError(f'The reading is {settings.reading!r}. Set it to "default" or "direct".')
    if settings.neighbours < 1:
        raise HarmonyError(f"neighbours is {settings.neighbours}. Set it to 1 or more.")
    if not 0 <= settings.duplicate_threshold < 1:
        raise HarmonyError(
            f"duplicate_threshold is {settings.duplicate_threshold}. Set it to at least 0 and under 1."
        )
    if settings.tau is not None and not 0 < settings.tau < np.inf:
        raise HarmonyError(f"tau is {settings.tau}. Set it to a positive number, or leave it out.")
