"""The queries by which the report reads the store, in bulk."""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from harmony_assets.findings import Findings
from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.store.bulk import items_of
from harmony_assets.store.database import Store
from harmony_assets.store.findings import Topic
from harmony_assets.store.results import ScoredPair
from harmony_assets.store.rows import Row, fetch

UNKNOWN, TIED = -1, -2  # in place of a choice


@dataclass(frozen=True, eq=False)
class PairOutputs:
    """A pair's stored scores and outputs, in the items' order."""

    scores: Floats  # those that Harmony is measured on
    accuracy: Floats
    picks: Ints
    log_likelihoods: Floats  # (n, the most choices), and -inf where an item has fewer or none
    responses: list[str | None] | None
    parsed: list[str | None] | None
    rationales: list[str | None] | None
    cut_off: Ints


@dataclass(frozen=True, eq=False)
class SubdomainMembers:
    """Each item's subdomain, near-duplicate and place on the map, in the items' order."""

    labels: Ints
    representatives: Ints
    places: Floats  # (n, 2), and NaN without a map


def pair_records(store: Store, benchmark: str) -> dict[tuple[str, str], Row]:
    """The ids, method version and device of each current result on a benchmark, by model and role."""
    query = """SELECT model, role, subdomain_set_id, affinity_id, method_version, device
               FROM internal.current JOIN (SELECT id, device FROM internal.passes) ON id = pass_id
               WHERE benchmark = ?"""
    with store.read() as db:
        return {(row["model"], row["role"]): row for row in fetch(db, query, benchmark)}


def load_outputs(store: Store, pair: ScoredPair) -> PairOutputs:
    marks = f"value, if(tied, {TIED}, coalesce(prediction, {UNKNOWN})) AS pick"
    by_metric = {
        metric: items_of(store, "item_scores", marks, pair.n, pass_id=pair.pass_id, metric=metric)
        for metric in {pair.metric, pair.accuracy_metric}
    }
    counted = by_metric[pair.accuracy_metric]
    outputs = "log_likelihoods, response, parsed, rationale, coalesce(cut_off, false)::TINYINT AS cut_off"
    given = items_of(store, "item_outputs", outputs, pair.n, pass_id=pair.pass_id)
    lists = given["log_likelihoods"].combine_chunks()
    counts = lists.value_lengths().fill_null(0).to_numpy()
    values = np.full((pair.n, counts.max()), -np.inf)
    values[np.arange(counts.max()) < counts[:, None]] = lists.flatten().to_numpy()
    responses, parsed, rationales = (
        given[name].to_pylist() if given[name].null_count < pair.n else None
        for name in ("response", "parsed", "rationale")
    )
    scores, accuracy = by_metric[pair.metric]["value"].to_numpy(), counted["value"].to_numpy()
    picks, cut_off = counted["pick"].to_numpy(), given["cut_off"].to_numpy()
    return PairOutputs(scores, accuracy, picks, values, responses, parsed, rationales, cut_off)


def load_members(store: Store, set_id: str, n: int) -> SubdomainMembers | None:
    """The members of a subdomain set of `n` items. None if it has no subdomains."""
    table = items_of(store, "memberships", "subdomain, representative, x, y", n, subdomain_set_id=set_id)
    if not table.num_rows:
        return None
    places = np.column_stack([table[axis].to_numpy() for axis in "xy"])
    return SubdomainMembers(table["subdomain"].to_numpy(), table["representative"].to_numpy(), places)


def findings_on(store: Store, benchmark: str, names: Collection[str]) -> dict[Topic, Findings]:
    """The stored findings with these names, of the benchmark itself and of each of its pairs."""
    where = "WHERE benchmark = ? AND list_contains(?, name)"
    cells = f"""SELECT name, model, shown_in, string_agg(cells, ',' ORDER BY position)
                FROM internal.finding_rows {where} GROUP BY ALL"""
    with store.read() as db:
        heads = fetch(db, f"FROM internal.findings {where}", benchmark, list(names))
        tables = db.execute(cells, [benchmark, list(names)]).fetchall()
    rows = defaultdict(
        list, {(name, model, view): json.loads(f"[{text}]") for name, model, view, text in tables}
    )
    return {
        Topic(head["name"], head["model"], benchmark): Findings(
            tuple(head["sentences"]),
            {view: rows[head["name"], head["model"], view] for view in head["views"]},
            json.loads(head["metrics"]),
        )
        for head in heads
    }


def review_summaries(store: Store, benchmark: str) -> dict[str, Row]:
    """Each model's review. A summary names subdomains, so it must not leave with a private benchmark."""
    query = """SELECT model, outcome, summary, comparisons ->> '$.*.baseline' AS against
               FROM internal.reviews WHERE benchmark = ?"""
    with store.read() as db:
        return {row.pop("model"): row for row in fetch(db, query, benchmark)}


def change_stamps(store: Store, names: Collection[str]) -> dict[str, list[tuple[object, ...]]]:
    """Values that change with a model's results, spots, given names, reviews or findings, for cache keys.

    They are listed by model. Those that belong to no one model are under "".
    """
    query = """SELECT model, benchmark, role, result_id || private FROM internal.current
               UNION ALL SELECT model, benchmark, 'spots', cache_key || md5(other_passes::VARCHAR)
                         FROM internal.spot_searches
               UNION ALL SELECT DISTINCT model, benchmark, generated, given
                         FROM internal.pairs JOIN internal.names_in_force USING (benchmark)
               UNION ALL SELECT model, benchmark, 'review', basis FROM internal.reviews
               UNION ALL SELECT model, benchmark, name, basis FROM internal.findings
                         WHERE list_contains(?, name)
               ORDER BY ALL"""
    by_model = defaultdict(list)
    with store.read() as db:
        for model, *stamp in db.execute(query, [list(names)]).fetchall():
            by_model[model].append(tuple(stamp))
    return dict(by_model)
