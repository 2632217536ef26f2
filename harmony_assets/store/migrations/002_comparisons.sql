-- A frozen set holds its own copy of the memberships, so it outlives the model that it was taken from.
CREATE TABLE internal.frozen (
    name VARCHAR,
    benchmark VARCHAR,
    id VARCHAR,
    source_model VARCHAR NOT NULL,
    n INTEGER NOT NULL,
    k INTEGER NOT NULL,
    private BOOLEAN NOT NULL, -- when it was frozen
    frozen_at TIMESTAMP NOT NULL, -- UTC
    division VARCHAR NOT NULL, -- JSON
    PRIMARY KEY (name, benchmark, id)
);

-- A review's result on its run's frozen set is in `pairs`, under the role `reference`.
CREATE TABLE internal.reviews (
    model VARCHAR,
    benchmark VARCHAR,
    series VARCHAR NOT NULL,
    basis VARCHAR NOT NULL, -- a hash of all that it was made from
    outcome VARCHAR NOT NULL,
    summary VARCHAR NOT NULL,
    comparisons VARCHAR NOT NULL, -- JSON
    problems VARCHAR[] NOT NULL,
    announced BOOLEAN NOT NULL, -- Dagster has recorded this review
    PRIMARY KEY (model, benchmark)
);
