-- The leaderboard as it was last worked out. docs/schema.md describes the views.

CREATE OR REPLACE VIEW leaderboard AS
SELECT unnest(from_json(cells, '{
    "model": "VARCHAR", "rank": "INTEGER", "best_rank": "INTEGER", "worst_rank": "INTEGER", "tier": "INTEGER",
    "rule": "VARCHAR", "score": "DOUBLE", "low": "DOUBLE", "high": "DOUBLE", "coverage": "DOUBLE",
    "moves": "BOOLEAN", "replicates": "VARCHAR[]", "replicate_spread": "DOUBLE", "near_copy_of": "VARCHAR"
}'))
FROM internal.finding_rows WHERE shown_in = 'leaderboard';

CREATE OR REPLACE VIEW leaderboard_scores AS
SELECT unnest(from_json(cells, '{
    "model": "VARCHAR", "benchmark": "VARCHAR", "score": "DOUBLE", "low": "DOUBLE", "high": "DOUBLE",
    "normalised": "DOUBLE", "n": "BIGINT", "harmony": "DOUBLE", "filled": "BOOLEAN", "replicate_spread": "DOUBLE"
}'))
FROM internal.finding_rows WHERE shown_in = 'leaderboard_scores';

CREATE OR REPLACE VIEW leaderboard_rules AS
SELECT unnest(from_json(cells, '{
    "model": "VARCHAR", "rule": "VARCHAR", "rank": "INTEGER", "score": "DOUBLE", "low": "DOUBLE", "high": "DOUBLE"
}'))
FROM internal.finding_rows WHERE shown_in = 'leaderboard_rules';

CREATE OR REPLACE VIEW leaderboard_benchmarks AS
SELECT unnest(from_json(cells, '{
    "benchmark": "VARCHAR", "used": "BOOLEAN", "models": "INTEGER", "n": "BIGINT", "chance": "DOUBLE",
    "weight": "DOUBLE", "flags": "VARCHAR[]", "gap": "DOUBLE", "items_needed": "BIGINT", "detectable_gap": "DOUBLE"
}'))
FROM internal.finding_rows WHERE shown_in = 'leaderboard_benchmarks';

CREATE OR REPLACE VIEW leaderboard_fragility AS
SELECT unnest(from_json(cells, '{
    "change": "VARCHAR", "name": "VARCHAR", "moved": "INTEGER", "largest_move": "INTEGER",
    "largest_mover": "VARCHAR", "leaders": "VARCHAR[]", "leader_changes": "BOOLEAN"
}'))
FROM internal.finding_rows WHERE shown_in = 'leaderboard_fragility';

CREATE OR REPLACE VIEW leaderboard_left_out AS
SELECT unnest(from_json(cells, '{"model": "VARCHAR", "benchmark": "VARCHAR", "reason": "VARCHAR"}'))
FROM internal.finding_rows WHERE shown_in = 'leaderboard_left_out';
