-- The sensors' queue: where each watched checkpoint stands on each of its benchmarks.
CREATE TABLE internal.watched (
    source VARCHAR NOT NULL,
    benchmark VARCHAR NOT NULL, -- as harmony.toml names it
    series VARCHAR NOT NULL,
    stamp VARCHAR NOT NULL, -- changes when other weights stand at the source
    state VARCHAR NOT NULL,
    reason VARCHAR,
    failures INTEGER NOT NULL,
    starts INTEGER NOT NULL,
    retry_at DOUBLE,
    settings VARCHAR -- a hash of those that it failed under
);
