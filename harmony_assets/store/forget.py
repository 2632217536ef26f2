"""Work out which rows go when models, benchmarks or pairs are forgotten, and remove them."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from duckdb import DuckDBPyConnection as Connection

from harmony_assets.store.database import Store
from harmony_assets.store.rows import append, fetch
from harmony_assets.store.spots import TABLES as SPOT_TABLES

# Every table is in one of these five. A test fails when one is not.
BY_PAIR = (
    "pairs",
    "imports",
    "deliveries",
    "uses",
    "reviews",
    "former_reviews",
    "findings",
    "finding_rows",
    *SPOT_TABLES,
)
BY_MODEL = {"models": "name", "series_members": "model", "model_facts": "name"}
BY_BENCHMARK = {
    "benchmarks": "name",
    "corrections": "benchmark",
    "given_names": "benchmark",
    "item_tags": "benchmark",
    "tag_sets": "benchmark",
}
BY_ID = {
    "item_sets": "id",
    "items": "item_set_id",
    "passes": "id",
    "item_outputs": "pass_id",
    "item_scores": "pass_id",
    "item_samples": "pass_id",
    "unmarked": "pass_id",
    "affinities": "id",
    "neighbours": "affinity_id",
    "subdomain_sets": "id",
    "subdomains": "subdomain_set_id",
    "memberships": "subdomain_set_id",
    "results": "id",
    "subdomain_results": "result_id",
}
# Data that comes back is still private, and a forgotten checkpoint is not scored again.
# A frozen set stays too, unless a watched run made it for itself on a benchmark that goes.
LEFT = ("format", "private_datasets", "watched", "frozen", "stated_facts", "sightings")

_SET_OF_A_RUN = "regexp_full_match(name, 'run-.*-[0-9a-f]{6}')"
_ON_BENCHMARKS = "list_contains(?::VARCHAR[], benchmark)"
_OF_ITS_OWN = "(name IN ('label_errors_part', 'corrections_part'))"  # they name nothing of another benchmark

_USED_BY_PAIRS = """
    SELECT model, benchmark, id FROM internal.uses
    UNION SELECT model, benchmark, result_id FROM internal.pairs
    UNION SELECT model, benchmark, pass_id FROM internal.imports"""
_NEEDS = """
    SELECT id, unnest([pass_id, subdomain_set_id]) FROM internal.results
    UNION SELECT id, unnest([item_set_id, affinity_id]) FROM internal.subdomain_sets
    UNION SELECT id, unnest([item_set_id, written_id]) FROM internal.passes"""
# A graph goes with its pass, unless something that stays needs the graph.
_MADE_FROM = "SELECT id, pass_id FROM internal.affinities"


def record_uses(store: Store, model: str, benchmark: str, ids: Collection[str]) -> None:
    """Note that these passes, graphs and results were made for a pair, so that they go with it."""
    with store.write() as db:
        known = fetch(db, "SELECT id FROM internal.uses WHERE model = ? AND benchmark = ?", model, benchmark)
        new = sorted(set(ids) - {row["id"] for row in known})
        append(db, "uses", {"id": new}, model=model, benchmark=benchmark)


def claim_name(*, model: str = "", benchmark: str = "") -> str:
    """The name that a process holds while it works on a model, a benchmark or a pair."""
    return f"{benchmark}|{model}"


@dataclass(frozen=True)
class Selection:
    """What the user asked to forget. With both models and benchmarks, only the pairs of the two."""

    models: frozenset[str]
    benchmarks: frozenset[str]

    def covers(self, model: str, benchmark: str) -> bool:
        return bool(self.models or self.benchmarks) and (
            (not self.models or model in self.models)
            and (not self.benchmarks or benchmark in self.benchmarks)
        )


@dataclass(frozen=True)
class Removal:
    """What goes, and what one might expect to go but stays."""

    pairs: list[tuple[str, str]]  # model and benchmark
    models: list[str]
    benchmarks: list[str]
    ids: frozenset[str]
    results: int  # current and superseded
    items: int
    donors: dict[str, list[str]]  # selected models that stay, and the benchmarks that take their subdomains
    kept_items: int  # of the benchmarks that go: something else has the same item set
    siblings: list[str]  # benchmarks that stay, on the same data as one that goes
    frozen: list[str]  # named sets that stay, with words from a benchmark that goes


def plan_removal(store: Store, selection: Selection) -> Removal:
    with store.read() as db:
        return _plan(db, selection)


def watched_runs(store: Store) -> list[str]:
    with store.read() as db:
        return [
            name
            for (name,) in db.sql("SELECT DISTINCT series FROM internal.series_members ORDER BY 1").fetchall()
        ]


def remove(store: Store, removal: Removal) -> None:
    """Delete the rows in one transaction, and then write the file anew so that no trace of them is left."""
    for journal in store.journals.glob("*"):
        if journal.name in removal.ids:
            journal.unlink(missing_ok=True)
    with store.erase() as db:
        for table in BY_PAIR:
            db.execute(
                f"DELETE FROM internal.{table} WHERE (model, benchmark) IN "
                "(SELECT unnest(?::VARCHAR[]), unnest(?::VARCHAR[]))",
                [[model for model, _ in removal.pairs], [benchmark for _, benchmark in removal.pairs]],
            )
        for table in ("findings", "finding_rows"):  # a study is made again from what is left
            db.execute(
                f"DELETE FROM internal.{table} WHERE model = '' AND ({_ON_BENCHMARKS} OR NOT {_OF_ITS_OWN})",
                [[*removal.benchmarks, *(benchmark for _, benchmark in removal.pairs)]],
            )
        parts = "benchmark = '' AND list_contains(?::VARCHAR[], model)"  # of the report
        db.execute(f"DELETE FROM internal.findings WHERE {parts}", [[model for model, _ in removal.pairs]])
        _delete(db, BY_MODEL, removal.models)
        _delete(db, BY_BENCHMARK, removal.benchmarks)
        _delete(db, BY_ID, removal.ids)
        db.execute(
            f"DELETE FROM internal.frozen WHERE {_SET_OF_A_RUN} AND {_ON_BENCHMARKS}", [removal.benchmarks]
        )
    store.publish()


def _delete(db: Connection, columns: Mapping[str, str], values: Collection[str]) -> None:
    for table, column in columns.items():
        db.execute(
            f"DELETE FROM internal.{table} WHERE {column} IN (SELECT unnest(?::VARCHAR[]))", [list(values)]
        )


def _plan(db: Connection, selection: Selection) -> Removal:
    used = db.sql(_USED_BY_PAIRS).fetchall()
    pairs = {(model, benchmark) for model, benchmark, _ in used}
    going = {pair for pair in pairs if selection.covers(*pair)}
    rows = db.sql("SELECT name, spec, item_set_id FROM internal.benchmarks ORDER BY name").fetchall()
    specs, item_sets = {name: json.loads(spec) for name, spec, _ in rows}, {row[0]: row[2] for row in rows}
    donor_of = {name: spec.get("subdomains_from") for name, spec in specs.items()}
    models, benchmarks = _names(selection, pairs - going, donor_of)
    donors = {
        model: takers
        for model in sorted(models)
        if (takers := [name for name, donor in donor_of.items() if donor == model and name not in benchmarks])
    }
    staying = {identity for model, benchmark, identity in used if (model, benchmark) not in going}
    staying |= {identity for name, identity in item_sets.items() if name not in benchmarks}
    sizes = dict(db.sql("SELECT id, size FROM internal.item_sets").fetchall())
    ids = _unneeded(db, {row[2] for row in used if row[:2] in going} | set(sizes), staying)
    datasets = {specs[name]["dataset"] for name in benchmarks if name in specs}
    kept_sets = {item_sets[name] for name in benchmarks & set(specs)} - ids
    named_sets = f"SELECT DISTINCT name FROM internal.frozen WHERE NOT {_SET_OF_A_RUN} AND {_ON_BENCHMARKS}"
    return Removal(
        pairs=sorted(going),
        models=sorted(models - set(donors)),
        benchmarks=sorted(benchmarks),
        ids=frozenset(ids),
        results=sum(identity in ids for (identity,) in db.sql("SELECT id FROM internal.results").fetchall()),
        items=sum(size for identity, size in sizes.items() if identity in ids),
        donors=donors,
        frozen=sorted(name for (name,) in db.execute(named_sets, [list(benchmarks)]).fetchall()),
        kept_items=sum(sizes[identity] for identity in kept_sets),
        siblings=[
            name for name, spec in specs.items() if name not in benchmarks and spec["dataset"] in datasets
        ],
    )


def _names(
    selection: Selection, staying: set[tuple[str, str]], donor_of: Mapping[str, str | None]
) -> tuple[set[str], set[str]]:
    """The models and the benchmarks that go.

    They are the selected ones that are left with no pair, and unused benchmarks on such a model's subdomains.
    """
    models = set(selection.models) - {model for model, _ in staying}
    benchmarks = set(selection.benchmarks) | {name for name, donor in donor_of.items() if donor in models}
    return models, benchmarks - {benchmark for _, benchmark in staying}


def _unneeded(db: Connection, going: set[str], staying: set[str]) -> set[str]:
    """The ids that only `going` needs, and whatever else was made from them."""
    needs, origins = db.sql(_NEEDS).fetchall(), db.sql(_MADE_FROM).fetchall()
    kept = _reach(staying, needs)
    products = [(source, product) for product, source in (*needs, *origins)]
    return _reach(going - kept, [edge for edge in (*needs, *products) if edge[1] not in kept])


def _reach(start: set[str], edges: Iterable[tuple[str | None, str | None]]) -> set[str]:
    """All the nodes that can be reached from `start` along the edges."""
    following = defaultdict(set)
    for source, target in edges:
        if source and target:
            following[source].add(target)
    reached, frontier = set(start), start
    while frontier:
        frontier = {target for source in frontier for target in following[source]} - reached
        reached |= frontier
    return reached
