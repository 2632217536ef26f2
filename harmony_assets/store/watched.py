"""What is stored of watched runs: the sensors' queue, each run's models, and each pair's review."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import TypeAdapter

from harmony_assets.comparison_records import Comparison, Review
from harmony_assets.records import Membership
from harmony_assets.store.database import Store
from harmony_assets.store.results import REFERENCE, Pointer, load_results
from harmony_assets.store.rows import Row, append, fetch, put
from harmony_assets.store.subdomains import given_names

State = Literal["waiting", "queued", "running", "done", "failed"]

_COMPARISONS = TypeAdapter(dict[str, Comparison])
_PAIR = "model = ? AND benchmark = ?"


@dataclass(frozen=True)
class Entry:
    """Where one watched checkpoint stands on one benchmark."""

    source: str
    benchmark: str
    series: str
    stamp: str
    state: State = "queued"
    reason: str | None = None
    failures: int = 0
    starts: int = 0  # since it last came to an end: they add up when its process keeps dying
    retry_at: float | None = None
    settings: str | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.source, self.benchmark


def entries(store: Store, source: str | None = None) -> dict[tuple[str, str], Entry]:
    """The queue, or one checkpoint's part of it, by source and benchmark."""
    with store.read() as db:
        rows = fetch(db, "FROM internal.watched WHERE source = coalesce(?, source)", source)
    return {entry.key: entry for entry in (Entry(**row) for row in rows)}


def save(store: Store, changed: Sequence[Entry], dropped: Sequence[Entry] = ()) -> None:
    """Write the `changed` entries to the queue, and delete the `dropped` ones."""
    if not changed and not dropped:
        return
    sources, benchmarks = zip(*(entry.key for entry in (*changed, *dropped)), strict=True)
    with store.write() as db:
        db.execute(
            """DELETE FROM internal.watched old USING (SELECT unnest(?) AS source, unnest(?) AS benchmark) new
               WHERE old.source = new.source AND old.benchmark = new.benchmark""",
            [sources, benchmarks],
        )
        append(db, "watched", [vars(entry) for entry in changed])


def membership(store: Store, model: str) -> Membership | None:
    """A model's place in a watched run, if it is in one."""
    with store.read() as db:
        rows = fetch(db, "FROM internal.series_members WHERE model = ?", model)
    return Membership(**rows[0]) if rows else None


def members(store: Store, series: str) -> list[Membership]:
    """The models of a watched run, the earliest first."""
    with store.read() as db:
        rows = fetch(db, "FROM internal.series_members WHERE series = ? ORDER BY rank, model", series)
    return [Membership(**row) for row in rows]


def save_membership(store: Store, member: Membership) -> None:
    with store.write() as db:
        put(db, "series_members", vars(member))


def drop_later_members(store: Store, series: str, rank: int) -> None:
    """Take checkpoints out of a run whose training has gone back to an earlier one. Their results stay."""
    with store.write() as db:
        db.execute("DELETE FROM internal.series_members WHERE series = ? AND rank > ?", [series, rank])


def load_review(store: Store, model: str, benchmark: str) -> Review | None:
    """A pair's review, with given names. It is deleted when the pair moves to another result."""
    with store.read() as db:
        rows = fetch(db, f"FROM internal.reviews WHERE {_PAIR}", model, benchmark)
        marks = fetch(db, f"SELECT private FROM internal.current WHERE {_PAIR}", model, benchmark)
    if not rows or not marks:
        return None
    private = marks[0]["private"]  # as it is now: the mark may have come after the review
    comparisons = {
        role: replace(
            compared, benchmarks=tuple(replace(part, private=private) for part in compared.benchmarks)
        )
        for role, compared in _as_shown(store, benchmark, rows[0]["comparisons"]).items()
    }
    reference = next(iter(load_results(store, [model], [benchmark], role=REFERENCE)), None)
    remarks = tuple(rows[0]["problems"]), tuple(rows[0]["notes"])
    return Review(model, benchmark, rows[0]["series"], reference, comparisons, *remarks)


def recorded(store: Store, model: str, benchmark: str) -> tuple[dict[str, Comparison], tuple[str, ...]]:
    """The comparisons and notes of the latest review of these weights, even if it was of another result."""
    former = f"""FROM internal.former_reviews
                 SEMI JOIN internal.current USING (model, benchmark, checkpoint_id) WHERE {_PAIR}"""
    with store.read() as db:
        rows = fetch(db, f"FROM internal.reviews WHERE {_PAIR}", model, benchmark)
        rows = rows or fetch(db, former, model, benchmark)
    return (_COMPARISONS.validate_json(rows[0]["comparisons"]), tuple(rows[0]["notes"])) if rows else ({}, ())


def _as_shown(store: Store, benchmark: str, stored: str) -> dict[str, Comparison]:
    """Parse a review's stored comparisons, and lay the user's names over the generated ones."""
    given = given_names(store, benchmark)
    return {
        role: replace(compared, benchmarks=tuple(part.renamed(given) for part in compared.benchmarks))
        for role, compared in _COMPARISONS.validate_json(stored).items()
    }


def summarise_again(store: Store, benchmark: str, name: str) -> list[str]:
    """Bring given names into the summaries of the reviews with this generated name. Returns their models."""
    query = "FROM internal.reviews WHERE benchmark = ? AND list_contains(comparisons ->> '$..name', ?)"
    with store.transaction(), store.write() as db:
        rows = fetch(db, query, benchmark, name)
        for row in rows:
            update = f"UPDATE internal.reviews SET summary = ? WHERE {_PAIR}"
            db.execute(update, [_summary(store, row), row["model"], benchmark])
    return [row["model"] for row in rows]


def _summary(store: Store, row: Row) -> str:
    shown = _as_shown(store, row["benchmark"], row["comparisons"])
    remarks = tuple(row["problems"]), tuple(row["notes"])
    return Review(row["model"], row["benchmark"], row["series"], None, shown, *remarks).summary


def reviewed_on(store: Store, baseline: str, model: str, benchmark: str) -> tuple[str, str] | None:
    """The id and the source of the subdomain set on which the model's review compared it with `baseline`."""
    query = f"""SELECT subdomain_set_id, subdomain_source
                FROM internal.reviews JOIN internal.current USING (model, benchmark)
                WHERE {_PAIR} AND role = ? AND list_contains(comparisons ->> '$.*.baseline', ?)"""
    with store.read() as db:
        rows = db.execute(query, [model, benchmark, REFERENCE, baseline]).fetchall()
    return (rows[0][0], rows[0][1]) if rows else None


def save_review(
    store: Store, review: Review, reference: Pointer | None, cache_key: str, result_id: str
) -> None:
    """Store a pair's review, unless the pair has meanwhile moved on from `result_id`."""
    pair = {"model": review.model, "benchmark": review.benchmark}
    row = {
        "series": review.series,
        "basis": cache_key,
        "outcome": review.outcome,
        "comparisons": _COMPARISONS.dump_json(review.comparisons).decode(),
        "problems": list(review.problems),
        "notes": list(review.notes),
        "announced": False,
    }
    with store.transaction(), store.write() as db:
        main = f"FROM internal.pairs WHERE {_PAIR} AND role = 'main' AND result_id = ?"
        if not fetch(db, main, *pair.values(), result_id):
            return
        if reference:
            put(db, "pairs", {**pair, "role": REFERENCE, **vars(reference), "announced": True})
        else:
            db.execute(f"DELETE FROM internal.pairs WHERE {_PAIR} AND role = ?", [*pair.values(), REFERENCE])
        # The summary comes last: the reference's frozen set may bring given names with it.
        put(db, "reviews", pair | row | {"summary": _summary(store, pair | row)})


def announce_review(store: Store, model: str, benchmark: str, cache_key: str) -> None:
    """Note that Dagster has recorded a review. Until then it is stale, so a run cut off is made again."""
    with store.write() as db:
        db.execute(
            f"UPDATE internal.reviews SET announced = true WHERE {_PAIR} AND basis = ?",
            [model, benchmark, cache_key],
        )


def outcomes(store: Store, series: str) -> dict[tuple[str, str], str]:
    """The outcomes of a run's reviews, by model and benchmark."""
    query = "SELECT model, benchmark, outcome FROM internal.reviews WHERE series = ?"
    with store.read() as db:
        return {(model, slug): outcome for model, slug, outcome in db.execute(query, [series]).fetchall()}


def announced_cache_keys(store: Store, series: str) -> dict[tuple[str, str], str]:
    """The cache keys of a run's announced reviews, by model and benchmark."""
    query = "SELECT model, benchmark, basis FROM internal.reviews WHERE series = ? AND announced"
    with store.read() as db:
        return {(model, slug): key for model, slug, key in db.execute(query, [series]).fetchall()}
