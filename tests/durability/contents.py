"""What a workspace holds, read with DuckDB and SQLite alone, and without what differs from run to run."""

import sqlite3
from collections import Counter
from contextlib import closing

import duckdb

_MLFLOW = {
    "runs": "SELECT name, status FROM runs",
    "logged models": "SELECT name, status FROM logged_models",
    "points": "SELECT name, key, step, value FROM metrics JOIN runs USING (run_uuid)",
    "points of models": """SELECT name, metric_name, metric_step, metric_value
                           FROM logged_model_metrics JOIN logged_models USING (model_id)""",
    "links": "SELECT source_type, destination_type FROM inputs",
}
_VARYING = {"seconds", "target", "ticket", "link"}


def store_rows(home):
    """Each table's rows, with how often each is there."""
    query = """SELECT table_name, list(column_name ORDER BY column_index) FROM duckdb_columns()
               JOIN duckdb_tables() USING (table_name, schema_name, database_name)
               WHERE schema_name = 'internal' AND NOT starts_with(data_type, 'TIMESTAMP') GROUP BY ALL"""
    tables = {}
    with duckdb.connect(home / "store" / "live.duckdb", read_only=True) as db:
        for table, columns in db.sql(query).fetchall():
            steady = ", ".join(f'"{column}"' for column in columns if column not in _VARYING)
            tables[table] = Counter(map(repr, db.sql(f"SELECT {steady} FROM internal.{table}").fetchall()))
    del tables["format"]  # its hash of the views holds the workspace's path
    tables.pop("watched", None)  # it counts the tries
    return tables


def mlflow_rows(home):
    with closing(sqlite3.connect(home / "mlflow" / "mlflow.db")) as db:
        return {name: Counter(db.execute(query)) for name, query in _MLFLOW.items()}


def published_scores(home):
    with duckdb.connect(home / "harmony.duckdb", read_only=True) as db:
        return db.sql("SELECT * EXCLUDE (scored_at) FROM scores ORDER BY model, benchmark").fetchall()


def duplicates(tables):
    return {name: twice for name, rows in tables.items() if (twice := [row for row in rows if rows[row] > 1])}
