-- Tags belong to a benchmark's name and not to its item set, so that editing one changes no id.

CREATE TABLE internal.item_tags (
    benchmark VARCHAR NOT NULL,
    item_id VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    value VARCHAR NOT NULL,
    logged BOOLEAN NOT NULL -- it came with imported results, and not from the benchmark's own data
);

CREATE TABLE internal.tag_sets (
    benchmark VARCHAR PRIMARY KEY,
    id VARCHAR, -- a hash of all its tags; NULL if it has none
    own_id VARCHAR, -- the same, of those from its own data
    disputed VARCHAR[] NOT NULL -- columns of imported results on which models disagreed
);

-- The search of a pair's result for weak spots. It is made again when the items' tags or other models change.
CREATE TABLE internal.spot_searches (
    model VARCHAR NOT NULL,
    benchmark VARCHAR NOT NULL,
    result_id VARCHAR NOT NULL,
    cache_key VARCHAR NOT NULL, -- a hash of all that it was made from, besides the other models
    other_passes VARCHAR[] NOT NULL,
    other_models INTEGER NOT NULL,
    suspected BOOLEAN NOT NULL,
    missable_gap DOUBLE,
    skip_reason VARCHAR,
    verdict VARCHAR, -- from all the evidence; NULL until the result itself is stored
    reason VARCHAR
);

CREATE TABLE internal.spots (
    model VARCHAR NOT NULL,
    benchmark VARCHAR NOT NULL,
    result_id VARCHAR NOT NULL,
    number INTEGER NOT NULL,
    kind VARCHAR NOT NULL, -- weak, lags or leads
    name VARCHAR NOT NULL,
    size INTEGER NOT NULL,
    score DOUBLE NOT NULL,
    low DOUBLE NOT NULL,
    high DOUBLE NOT NULL,
    observed DOUBLE NOT NULL,
    p_value DOUBLE NOT NULL,
    cause VARCHAR,
    others_score DOUBLE,
    keywords VARCHAR[] NOT NULL,
    typical_failures VARCHAR[] NOT NULL,
    positions INTEGER[] NOT NULL
);

CREATE TABLE internal.expected_scores (
    model VARCHAR NOT NULL,
    benchmark VARCHAR NOT NULL,
    result_id VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    expected_score FLOAT NOT NULL
);

-- Names from `harmony rename`. One stands for the generated name wherever that is read on the benchmark.
CREATE TABLE internal.given_names (
    benchmark VARCHAR NOT NULL,
    generated VARCHAR NOT NULL,
    given VARCHAR NOT NULL,
    PRIMARY KEY (benchmark, generated)
);

-- A judge's reasons for an item's score.
ALTER TABLE internal.item_outputs ADD COLUMN rationale VARCHAR;

-- What became of a regression that an earlier review had recorded.
ALTER TABLE internal.reviews ADD COLUMN notes VARCHAR[] DEFAULT [];

-- The review of a pair's last result, kept so that scoring the same weights again loses no regression.
CREATE TABLE internal.former_reviews (
    model VARCHAR,
    benchmark VARCHAR,
    checkpoint_id VARCHAR NOT NULL,
    comparisons VARCHAR NOT NULL, -- JSON
    notes VARCHAR[] NOT NULL,
    PRIMARY KEY (model, benchmark)
);

ALTER TABLE internal.findings ADD COLUMN refusal VARCHAR; -- the places in MLflow that refused them, a line each

-- Marks are a pass of their own, made from the pass in which the model wrote the responses.
ALTER TABLE internal.passes ADD COLUMN written_id VARCHAR;
ALTER TABLE internal.item_outputs ADD COLUMN cut_off BOOLEAN DEFAULT false;
ALTER TABLE internal.results ADD COLUMN cut_off INTEGER DEFAULT 0;
ALTER TABLE internal.models ADD COLUMN thinks BOOLEAN DEFAULT false;
ALTER TABLE internal.models ADD COLUMN precision VARCHAR; -- in which the checkpoint was saved

ALTER TABLE internal.items ADD COLUMN details VARCHAR DEFAULT ''; -- JSON, for the benchmark's own rules
ALTER TABLE internal.results ADD COLUMN stderr_floor DOUBLE;

-- Each response to an item that has several. Its row in item_outputs holds one of them.
CREATE TABLE internal.item_samples (
    pass_id VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    sample INTEGER NOT NULL,
    score DOUBLE NOT NULL,
    response VARCHAR,
    parsed VARCHAR,
    cut_off BOOLEAN NOT NULL,
    rationale VARCHAR
);

-- The requests that a server did not answer, and the responses that a scorer could not mark. An item that has
-- no other is not in the pass's item set.
CREATE TABLE internal.unmarked (
    pass_id VARCHAR NOT NULL,
    item_id VARCHAR NOT NULL,
    sample INTEGER NOT NULL,
    response VARCHAR,
    reason VARCHAR NOT NULL,
    rationale VARCHAR,
    answered BOOLEAN NOT NULL -- so it was the scorer that failed
);

-- What each served model's server said and did when its present weights were first seen.
CREATE TABLE internal.sightings (source VARCHAR PRIMARY KEY, base_url VARCHAR NOT NULL, sighting VARCHAR NOT NULL);
ALTER TABLE internal.item_outputs ADD COLUMN failure VARCHAR;
ALTER TABLE internal.passes ADD COLUMN written_tokens BIGINT;
ALTER TABLE internal.passes ADD COLUMN cost DOUBLE;
ALTER TABLE internal.given_names ADD COLUMN written_by VARCHAR; -- a model's name; NULL: a person gave it
