"""Create the store's tables and views, or bring a store of an earlier format up to this one."""

from collections.abc import Sequence
from pathlib import Path

from duckdb import DuckDBPyConnection as Connection

from harmony_assets.benchmarks.answers import MARKING_VERSION
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id

_HERE = Path(__file__).parent

# Format n is the first n of these. A released migration is never edited: add another.
MIGRATIONS: Sequence[str] = [path.read_text("utf-8") for path in sorted(_HERE.glob("migrations/*.sql"))]


def views_sql(distributions: str) -> str:
    """The SQL of the core views, then of each feature's. `distributions` globs the cached arrays."""
    literal = "'" + distributions.replace("'", "''") + "'"
    files = [_HERE / "views.sql", *sorted(_HERE.parent.glob("*/*/views.sql"))]
    views = "\n".join(path.read_text("utf-8") for path in files)
    return views.replace("{marking_version}", str(MARKING_VERSION)).replace("{distributions}", literal)


def stored_format(db: Connection) -> tuple[int, str | None]:
    """The store's format version, and the hash of the views that it holds."""
    if not db.sql("FROM duckdb_tables() WHERE schema_name = 'internal' AND table_name = 'format'").fetchall():
        return 0, None
    version, views = db.sql("SELECT version, views FROM internal.format").fetchall()[0]
    if version > len(MIGRATIONS):
        raise HarmonyError(
            f"This workspace's store has format {version}, and this Harmony reads up to {len(MIGRATIONS)}.\n"
            "Upgrade harmony-assets. Nothing was changed."
        )
    return version, views


def is_current(db: Connection, views: str) -> bool:
    return stored_format(db) == (len(MIGRATIONS), content_id(views))


def upgrade(db: Connection, views: str) -> None:
    """Run the missing migrations and remake the views. In a transaction, a failure leaves all as it was."""
    version, _ = stored_format(db)
    db.execute("CREATE SCHEMA IF NOT EXISTS internal")
    for migration in MIGRATIONS[version:]:
        db.execute(migration)
    db.execute(views)
    db.execute("CREATE OR REPLACE TABLE internal.format (version INTEGER, views VARCHAR)")
    db.execute("INSERT INTO internal.format VALUES (?, ?)", [len(MIGRATIONS), content_id(views)])
