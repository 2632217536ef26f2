-- Every id that a pair has ever been planned with: its item set, passes, graph, subdomain sets and results.
-- Written before the work starts, so that `harmony forget` knows whose unfinished and superseded rows are.
CREATE TABLE internal.uses (model VARCHAR NOT NULL, benchmark VARCHAR NOT NULL, id VARCHAR NOT NULL);
