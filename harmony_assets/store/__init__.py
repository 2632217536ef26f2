"""The DuckDB store and the cache of bulk arrays. The only importer of duckdb."""
