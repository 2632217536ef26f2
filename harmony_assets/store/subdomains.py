"""Neighbour graphs, subdomain sets, and the names that users gave to subdomains and spots.

Graphs and sets are stored apart from scores, so any scores can use them.

Sets, spots, frozen sets and reviews are stored under their generated names, which ids and MLflow's curves
rest on. A given name is laid over a generated one when it is read.
"""

import dataclasses
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harmony_assets.ids import content_id
from harmony_assets.records import Result
from harmony_assets.store.database import Store
from harmony_assets.store.rows import append, fetch, find, put

_PARTS = """
SELECT model, benchmark, role AS listed_in, number, generated_name, name FROM internal.current_subdomains
UNION ALL SELECT model, benchmark, kind, number, generated_name, name FROM internal.current_spots
ORDER BY ALL"""
_TOPIC = "name = ? AND model = ? AND benchmark = ?"


@dataclass(frozen=True)
class Graph:
    """A stored neighbour graph, without its edges."""

    id: str
    pass_id: str
    tau: float | None
    distinct_items: int
    components: int


@dataclass(frozen=True)
class Subdomain:
    name: str
    keywords: Sequence[str] = ()
    typical_items: Sequence[str] = ()


@dataclass(frozen=True)
class Member:
    """An item's place in a subdomain set."""

    subdomain: int
    representative: int
    refits: Sequence[int] = ()
    x: float | None = None
    y: float | None = None


@dataclass(frozen=True)
class Growth:
    """The items that a frozen set did not have, and that were placed in it."""

    placed: int
    unfamiliar: int  # of those, the ones that are unlike any frozen item
    frozen_sizes: Sequence[int]  # of the subdomains


@dataclass(frozen=True)
class SubdomainSet:
    """A division of an item set. It has no subdomains, and says why, where none could be found."""

    id: str
    item_set_id: str
    affinity_id: str | None
    settings: str
    subdomains: Sequence[Subdomain] = ()
    members: Sequence[Member] = ()  # in the items' order
    absent_reason: str | None = None
    silhouette: float | None = None
    stability: float | None = None

    @property
    def approximate(self) -> bool:
        """Whether they were found without the divergence of every two items."""
        return bool(json.loads(self.settings).get("approximate"))

    @property
    def growth(self) -> Growth | None:
        recorded = json.loads(self.settings).get("growth")
        return Growth(**recorded) if recorded else None

    @property
    def sizes(self) -> list[int]:
        sizes = [0] * len(self.subdomains)
        for member in self.members:
            sizes[member.subdomain] += 1
        return sizes


def group_set_id(item_set_id: str) -> str:
    """The id of the subdomain set that is made of the data's groups."""
    return content_id(item_set_id, "groups")


def find_graph(store: Store, affinity_id: str) -> Graph | None:
    with store.read() as db:
        row = find(db, "affinities", affinity_id)
    return Graph(**row) if row else None


def save_graph(store: Store, graph: Graph, edges: Mapping[str, Any]) -> None:
    """Store a graph. `edges` has the columns position, neighbour, affinity and divergence."""
    with store.write() as db:
        if not find(db, "affinities", graph.id):
            put(db, "affinities", dataclasses.asdict(graph))
            append(db, "neighbours", edges, affinity_id=graph.id)


def measure_edges(store: Store, affinity_id: str) -> tuple[int, float]:
    """The number of stored edges, and the largest gap between an edge's weight and its mirror's."""
    query = """WITH edges AS (FROM internal.neighbours WHERE affinity_id = ?)
               SELECT count(*), coalesce(max(abs(edge.affinity - coalesce(mirror.affinity, 0))), 0)
               FROM edges edge LEFT JOIN edges mirror
                   ON mirror.position = edge.neighbour AND mirror.neighbour = edge.position"""
    with store.read() as db:
        edges, asymmetry = db.execute(query, [affinity_id]).fetchall()[0]
    return edges, asymmetry


def has_subdomain_set(store: Store, set_id: str) -> bool:
    with store.read() as db:
        return find(db, "subdomain_sets", set_id) is not None


def load_subdomain_set(store: Store, set_id: str) -> SubdomainSet | None:
    with store.read() as db:
        if (row := find(db, "subdomain_sets", set_id)) is None:
            return None
        if isinstance(recent := store.recent.get(set_id), SubdomainSet):
            return recent
        subdomains, members = (
            fetch(db, f"SELECT * EXCLUDE (subdomain_set_id, {order}) FROM internal.{table} "
                      f"WHERE subdomain_set_id = ? ORDER BY {order}", set_id)
            for table, order in (("subdomains", "number"), ("memberships", "position"))
        )  # fmt: skip
    del row["k"]
    loaded = SubdomainSet(
        **row,
        subdomains=[Subdomain(**entry) for entry in subdomains],
        members=[Member(**entry) for entry in members],
    )
    store.keep_at_hand(set_id, loaded)
    return loaded


def save_subdomain_set(store: Store, division: SubdomainSet) -> None:
    row = {key: value for key, value in vars(division).items() if key not in ("subdomains", "members")}
    with store.write() as db:
        if find(db, "subdomain_sets", division.id):
            return
        put(db, "subdomain_sets", {**row, "k": len(division.subdomains) or None})
        subdomains = [{"number": number, **vars(entry)} for number, entry in enumerate(division.subdomains)]
        members = [{"position": position, **vars(entry)} for position, entry in enumerate(division.members)]
        append(db, "subdomains", subdomains, subdomain_set_id=division.id)
        append(db, "memberships", members, subdomain_set_id=division.id)


@dataclass(frozen=True)
class NamedPart:
    """A subdomain, group or spot of a pair's current result."""

    model: str
    benchmark: str
    listed_in: str  # a result's role, or a spot's kind
    number: int
    generated_name: str
    name: str  # as it is shown


def given_names(store: Store, benchmark: str) -> dict[str, str]:
    """The names that users gave on a benchmark, by the generated ones."""
    query = "SELECT generated, given FROM internal.names_in_force WHERE benchmark = ?"
    with store.read() as db:
        return dict(db.execute(query, [benchmark]).fetchall())


def named_parts(store: Store) -> list[NamedPart]:
    with store.read() as db:
        return [NamedPart(**row) for row in fetch(db, _PARTS)]


def save_name(
    store: Store, benchmark: str, generated: str, given: str | None, written_by: str | None = None
) -> None:
    """Store the name that a user or a model gave in place of a generated one. None takes it away."""
    with store.write() as db:
        if given is None:
            query = "DELETE FROM internal.given_names WHERE benchmark = ? AND generated = ?"
            db.execute(query, [benchmark, generated])
        else:
            put(
                db,
                "given_names",
                {"benchmark": benchmark, "generated": generated, "given": given, "written_by": written_by},
            )


def with_generated_names(store: Store, result: Result, role: str) -> Result:
    """The result in this role, with its subdomains as they were called before any renaming."""
    query = """SELECT name, generated_name FROM internal.current_subdomains
               WHERE model = ? AND benchmark = ? AND role = ? ORDER BY number"""
    with store.read() as db:
        names = db.execute(query, [result.model, result.benchmark, role]).fetchall()
    parts = zip(result.subdomains, names, strict=True)
    return dataclasses.replace(
        result,
        subdomains=tuple(dataclasses.replace(part, name=generated) for part, (_, generated) in parts),
        weakest=dict(names).get(result.weakest),
    )


def rename_in_findings(store: Store, part: NamedPart, name: str) -> None:
    """Rewrite a subdomain's name in the stored audits and studies, which then wait for MLflow again.

    Making them anew could run a model. Those of a private benchmark take no names, so they are left alone.
    """
    query = """SELECT name, model, benchmark, position, cells FROM internal.finding_rows
               WHERE model IN ($1, '') AND benchmark IN ($2, '') AND contains(cells, $3)
                   AND NOT (SELECT bool_or(private) FROM internal.current WHERE benchmark = $2)"""
    target = part.model, part.benchmark, part.number, part.name
    with store.write() as db:
        topics = set()
        for *topic, position, cells in db.execute(query, [*target[:2], json.dumps(part.name)]).fetchall():
            row = json.loads(cells)
            owner = row.get("model", row.get("subdomains_from"))
            if (owner, row.get("benchmark"), row.get("subdomain"), row.get("name")) == target:
                update = f"UPDATE internal.finding_rows SET cells = ? WHERE {_TOPIC} AND position = ?"
                db.execute(update, [json.dumps(row | {"name": name}), *topic, position])
                topics.add(tuple(topic))
        for key in topics:
            (head,) = fetch(db, f"SELECT model, sentences FROM internal.findings WHERE {_TOPIC}", *key)
            said = [_reworded(text, part.name, name) if head["model"] else text for text in head["sentences"]]
            update = f"UPDATE internal.findings SET sentences = ?, delivered_to = NULL WHERE {_TOPIC}"
            db.execute(update, [said, *key])


def _reworded(sentence: str, old: str, new: str) -> str:
    """Replace a subdomain's name where an audit puts it: after "in", quoted or before "falls" or "rises".

    >>> _reworded('Most of all in "law" (9%), and not in "lawns".', "law", "Law")
    'Most of all in "Law" (9%), and not in "lawns".'
    """
    name = re.escape(old)
    return re.sub(
        rf'(?<= in "){name}(?=")|(?<= in ){name}(?= (?:falls|rises) from )', lambda _: new, sentence
    )
