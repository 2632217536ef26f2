-- The views are made again whenever this file changes or the workspace moves. docs/schema.md describes them.

-- A benchmark's own given names, and those of the benchmarks that its frozen sets were frozen on.
CREATE OR REPLACE VIEW internal.names_in_force AS
SELECT benchmark, generated, first(given ORDER BY origin != benchmark, origin) AS given,
    first(written_by ORDER BY origin != benchmark, origin) AS written_by
FROM (
    SELECT benchmark, benchmark AS origin, generated, given, written_by FROM internal.given_names
    UNION ALL
    SELECT pair.benchmark, named.benchmark, generated, given, written_by
    FROM internal.given_names named
    JOIN internal.frozen ON frozen.benchmark = named.benchmark
    JOIN internal.pairs pair ON pair.subdomain_source = 'frozen:' || frozen.name
    WHERE split_part(pair.benchmark, '.', 1) = split_part(named.benchmark, '.', 1)
)
GROUP BY ALL;

CREATE OR REPLACE MACRO internal.status(accuracy, cut_off, response, parsed) AS CASE
    WHEN accuracy >= 1 THEN 'right'
    WHEN cut_off THEN 'cut off'
    WHEN accuracy > 0 THEN 'partly right'
    WHEN response IS NOT NULL AND parsed IS NULL THEN 'unparsed'
    ELSE 'wrong'
END;

CREATE OR REPLACE VIEW internal.current AS
SELECT
    pair.model, pair.benchmark, pair.role, pair.subdomain_source, pair.result_id, result.* EXCLUDE (id) REPLACE (
        if(pass.precision IS NOT NULL AND regexp_matches(pass.protocol, '^(generate|written)')
               AND coalesce(pass.settings ->> '$.marking.version', '1') != '{marking_version}',
           json_merge_patch(result.flags, json_object('old_marks',
               'An earlier Harmony marked these responses, by rules that have been corrected. '
               || 'Score the pair again: its stored responses are marked anew.'
           ))::VARCHAR, result.flags) AS flags
    ),
    coalesce(pass.written_id, pass.id) AS model_pass_id,
    pass.checkpoint_id, pass.item_set_id, pass.protocol, pass.fingerprint, pass.precision,
    subdomain_set.k, subdomain_set.stability, subdomain_set.affinity_id,
    coalesce(named.given, subdomain.name) AS weakest_name, subdomain_result.score AS weakest_score,
    pair.benchmark IN (SELECT name FROM internal.benchmarks JOIN internal.private_datasets USING (dataset)) AS private
FROM internal.pairs pair
JOIN internal.results result ON result.id = pair.result_id
JOIN internal.passes pass ON pass.id = result.pass_id
JOIN internal.subdomain_sets subdomain_set ON subdomain_set.id = result.subdomain_set_id
LEFT JOIN internal.subdomains subdomain
    ON subdomain.subdomain_set_id = result.subdomain_set_id AND subdomain.number = result.weakest
LEFT JOIN internal.names_in_force named ON named.benchmark = pair.benchmark AND named.generated = subdomain.name
LEFT JOIN internal.subdomain_results subdomain_result
    ON subdomain_result.result_id = result.id AND subdomain_result.number = result.weakest;

CREATE OR REPLACE VIEW internal.current_spots AS
SELECT spot.* REPLACE (coalesce(named.given, spot.name) AS name), spot.name AS generated_name, pass.item_set_id
FROM internal.spots spot
JOIN (FROM internal.pairs WHERE role = 'main') USING (model, benchmark, result_id)
JOIN internal.results result ON result.id = result_id
JOIN internal.passes pass ON pass.id = result.pass_id
LEFT JOIN internal.names_in_force named ON named.benchmark = spot.benchmark AND named.generated = spot.name;

-- As `current`, but a main result has the verdict from all the evidence. Without a search, it is never `even`.
CREATE OR REPLACE VIEW internal.concluded AS
WITH largest AS (SELECT result_id, max(size) AS size FROM internal.subdomain_results GROUP BY ALL),
lowest_group AS (
    SELECT model, benchmark, arg_max(weakest_name, role = 'groups') AS name
    FROM internal.current WHERE role != 'reference' GROUP BY ALL
), titled AS (
    SELECT model, benchmark, string_agg(DISTINCT written_by, ' and ' ORDER BY written_by) AS authors
    FROM (
        SELECT model, benchmark, part.name AS generated
        FROM (FROM internal.pairs WHERE role = 'main') JOIN internal.results result ON result.id = result_id
        JOIN internal.subdomains part USING (subdomain_set_id)
        UNION SELECT model, benchmark, generated_name FROM internal.current_spots
    ) JOIN internal.names_in_force USING (benchmark, generated)
    GROUP BY ALL
), joined AS (
    SELECT
        c.* REPLACE (if(titled.authors IS NULL OR c.role = 'groups', c.flags, json_merge_patch(c.flags, json_object(
            'model_written_titles', 'Titles of subdomains and spots are model-written, by ' || titled.authors || '.'
        ))::VARCHAR) AS flags),
        largest.size AS largest, search.missable_gap, search.skip_reason AS spots_skipped,
        coalesce(search.other_models, 0) AS other_models,
        c.role = 'main' AND search.verdict IS NULL AND c.verdict = 'even' AS unsearched,
        search.verdict AS whole_verdict,
        -- By way of chr(1), since a name may itself hold a placeholder.
        search.reason.replace('{spot}', chr(1)).replace('{group}', coalesce(lowest_group.name, ''))
            .replace(chr(1), coalesce(spot.name, '')) AS whole_reason
    FROM internal.current c
    LEFT JOIN largest USING (result_id)
    LEFT JOIN lowest_group USING (model, benchmark)
    LEFT JOIN titled USING (model, benchmark)
    LEFT JOIN internal.spot_searches search
        ON (search.model, search.benchmark, search.result_id) = (c.model, c.benchmark, c.result_id) AND c.role = 'main'
    LEFT JOIN (FROM internal.current_spots WHERE number = 0) spot
        ON spot.model = c.model AND spot.benchmark = c.benchmark
)
SELECT
    * EXCLUDE (largest, unsearched, whole_verdict, whole_reason) REPLACE (
        if(unsearched, 'inconclusive', coalesce(whole_verdict, verdict)) AS verdict,
        if(unsearched, 'Weak spots have not been looked for yet. `harmony show` does that, and runs no model.',
           coalesce(whole_reason, reason)) AS reason,
        if(whole_verdict = 'uneven', NULL, items_needed) AS items_needed,
        if(largest > n * greatest(0.5, 1.5 / k), json_merge_patch(flags, json_object('one_large_subdomain', format(
            'One subdomain holds {:.0f}% of the items, so H mostly reflects the sizes of the subdomains.',
            100 * largest / n
        )))::VARCHAR, flags) AS flags
    ),
    verdict AS subdomain_verdict, reason AS subdomain_reason
FROM joined;

CREATE OR REPLACE VIEW scores AS
SELECT
    c.model, c.benchmark, c.n, c.accuracy, c.stderr, c.harmony, c.k, c.balance, c.spread, c.verdict, c.reason,
    c.p_value, c.items_needed, c.harmony_interval[1] AS harmony_low, c.harmony_interval[2] AS harmony_high,
    c.chance_band[1] AS chance_band_low, c.chance_band[2] AS chance_band_high, c.stability,
    c.weakest_name AS weakest, c.weakest_score,
    grouped.harmony AS group_harmony, grouped.verdict AS group_verdict, c.group_stderr,
    json_keys(c.flags) AS flags, c.chance, c.ties, c.truncated, c.unparsed,
    c.metrics::JSON AS metrics, c.accuracy_metric, c.metric, c.subdomain_source,
    c.protocol, c.fingerprint, c.precision, c.checkpoint_id AS "checkpoint",
    c.method_version, c.settings::JSON AS settings, c.scored_at, c.private,
    c.subdomain_verdict, c.subdomain_reason, c.missable_gap, c.cut_off, c.stderr_floor
FROM internal.concluded c
LEFT JOIN internal.current grouped
    ON grouped.model = c.model AND grouped.benchmark = c.benchmark AND grouped.role = 'groups'
WHERE c.role = 'main';

CREATE OR REPLACE VIEW internal.current_subdomains AS
SELECT
    c.model, c.benchmark, c.role, s.number, coalesce(named.given, s.name) AS name, s.name AS generated_name,
    r.size, r.score, r.low, r.high, r.weak, s.keywords, s.typical_items
FROM internal.current c
JOIN internal.subdomain_results r ON r.result_id = c.result_id
JOIN internal.subdomains s ON s.subdomain_set_id = c.subdomain_set_id AND s.number = r.number
LEFT JOIN internal.names_in_force named ON named.benchmark = c.benchmark AND named.generated = s.name;

CREATE OR REPLACE VIEW subdomains AS
SELECT model, benchmark, number AS subdomain, name, size, score, low, high, weak, keywords, typical_items
FROM internal.current_subdomains WHERE role = 'main';

CREATE OR REPLACE VIEW group_scores AS
SELECT model, benchmark, generated_name AS item_group, size, score, low, high, weak
FROM internal.current_subdomains WHERE role = 'groups';

CREATE OR REPLACE VIEW item_results AS
SELECT
    c.model, c.benchmark, item.id AS item_id, item."group" AS item_group, member.subdomain, score.value AS score,
    coalesce(named.given, subdomain.name) AS subdomain_name,
    item.position, item.passage, item.question, item.choices, item.answer,
    score.prediction, score.tied, output.truncated, output.log_likelihoods, member.x, member.y,
    item.accepted, output.response, output.parsed, expected.expected_score, output.rationale,
    internal.status(accuracy.value, output.cut_off, output.response, output.parsed) AS status
FROM internal.current c
JOIN internal.items item ON item.item_set_id = c.item_set_id
JOIN internal.item_scores score ON score.pass_id = c.pass_id AND score.metric = c.metric AND score.position = item.position
JOIN internal.item_scores accuracy
    ON accuracy.pass_id = c.pass_id AND accuracy.metric = c.accuracy_metric AND accuracy.position = item.position
JOIN internal.item_outputs output ON output.pass_id = c.pass_id AND output.position = item.position
LEFT JOIN internal.memberships member ON member.subdomain_set_id = c.subdomain_set_id AND member.position = item.position
LEFT JOIN internal.subdomains subdomain ON subdomain.subdomain_set_id = c.subdomain_set_id AND subdomain.number = member.subdomain
LEFT JOIN internal.names_in_force named ON named.benchmark = c.benchmark AND named.generated = subdomain.name
LEFT JOIN internal.expected_scores expected
    ON expected.model = c.model AND expected.benchmark = c.benchmark AND expected.result_id = c.result_id
    AND expected.position = item.position
WHERE c.role = 'main';

CREATE OR REPLACE VIEW weak_spots AS
SELECT
    model, benchmark, number AS spot, name, size, score, low, high, observed, p_value, cause, others_score,
    keywords, typical_failures
FROM internal.current_spots WHERE kind = 'weak';

CREATE OR REPLACE VIEW lags_and_leads AS
SELECT
    model, benchmark, number AS spot, kind, name, size, score, low, high, observed, p_value, cause, others_score,
    keywords, typical_failures
FROM internal.current_spots WHERE kind != 'weak';

CREATE OR REPLACE VIEW weak_spot_items AS
SELECT model, benchmark, number AS spot, name, item.id AS item_id
FROM (SELECT *, unnest(positions) AS position FROM internal.current_spots WHERE kind = 'weak')
JOIN internal.items item USING (item_set_id, position);

CREATE OR REPLACE VIEW lag_and_lead_items AS
SELECT model, benchmark, number AS spot, name, item.id AS item_id
FROM (SELECT *, unnest(positions) AS position FROM internal.current_spots WHERE kind != 'weak')
JOIN internal.items item USING (item_set_id, position);

CREATE OR REPLACE VIEW item_metrics AS
SELECT c.model, c.benchmark, item.id AS item_id, score.metric, score.value, score.prediction, score.tied
FROM internal.current c
JOIN internal.items item ON item.item_set_id = c.item_set_id
JOIN internal.item_scores score ON score.pass_id = c.pass_id AND score.position = item.position
WHERE c.role = 'main';

CREATE OR REPLACE VIEW item_samples AS
SELECT
    c.model, c.benchmark, item.id AS item_id, sample, score, response, parsed, rationale,
    internal.status(score, drawn.cut_off, response, parsed) AS status
FROM internal.current c
JOIN internal.items item ON item.item_set_id = c.item_set_id
JOIN internal.item_samples drawn ON drawn.pass_id = c.pass_id AND drawn.position = item.position
WHERE c.role = 'main';

CREATE OR REPLACE VIEW failed_judgments AS
SELECT c.model, c.benchmark, item_id, sample, response, failed.reason, rationale
FROM internal.current c JOIN internal.unmarked failed USING (pass_id)
WHERE c.role = 'main' AND answered;

CREATE OR REPLACE VIEW failed_requests AS
SELECT c.model, c.benchmark, item_id, sample, failed.reason
FROM internal.current c JOIN internal.unmarked failed USING (pass_id)
WHERE c.role = 'main' AND NOT answered;

CREATE OR REPLACE VIEW served_models AS
SELECT name AS model, base_url, revision, sighting -> '$.reported' AS reported, sighting -> '$.abilities' AS abilities
FROM internal.models JOIN internal.sightings USING (source);

CREATE OR REPLACE VIEW affinities AS
SELECT c.model, c.benchmark, item.id AS item_id, other.id AS neighbour_id, edge.affinity, edge.divergence
FROM internal.current c
JOIN internal.neighbours edge ON edge.affinity_id = c.affinity_id
JOIN internal.items item ON item.item_set_id = c.item_set_id AND item.position = edge.position
JOIN internal.items other ON other.item_set_id = c.item_set_id AND other.position = edge.neighbour
WHERE c.role = 'main';

CREATE OR REPLACE VIEW internal.predicted_items AS
SELECT
    c.model, c.benchmark, pass.id AS pass_id, pass.items_done AS n, item.position, item.id AS item_id,
    output.top_tokens, output.top_probabilities
FROM internal.current c
JOIN internal.passes pass ON pass.id = c.model_pass_id
JOIN internal.items item ON item.item_set_id = pass.item_set_id
JOIN internal.item_outputs output ON output.pass_id = c.model_pass_id AND output.position = item.position
WHERE c.role = 'main' AND output.probability_sum IS NOT NULL;

CREATE OR REPLACE VIEW top_tokens AS
SELECT
    model, benchmark, item_id, generate_subscripts(top_tokens, 1) AS rank,
    unnest(top_tokens) AS token, unnest(top_probabilities) AS probability
FROM internal.predicted_items;

-- An evicted item keeps its row, and asking for its probabilities is an error: never just fewer rows.
CREATE OR REPLACE VIEW distributions AS
WITH cached AS (
    SELECT shard.owner, sum(shard.stop::INTEGER - shard.start::INTEGER) AS size
    FROM (
        SELECT regexp_extract(file, 'owner=(\w+).(\d+)-(\d+)\.parquet$', ['owner', 'start', 'stop']) AS shard
        FROM glob({distributions})
    )
    GROUP BY ALL
), wanted AS NOT MATERIALIZED (
    SELECT item.*, coalesce(cached.size = item.n, false) AS whole
    FROM internal.predicted_items item LEFT JOIN cached ON cached.owner = item.pass_id
)
SELECT model, benchmark, item_id, shard."values" AS probabilities
FROM read_parquet({distributions}, hive_partitioning = true, hive_types = {'owner': VARCHAR}) shard
JOIN wanted ON wanted.pass_id = shard.owner AND wanted.position = shard.position
WHERE whole
UNION ALL
SELECT model, benchmark, item_id, error(
    'The distributions of ' || model || ' on ' || benchmark || ' are no longer in the cache. '
    || 'Score the pair again with --restore-arrays, or query top_tokens'
)
FROM wanted WHERE NOT whole;

CREATE OR REPLACE VIEW models AS
SELECT
    name AS model, m.source, m.checkpoint_id AS "checkpoint", fact.family, m.family AS architecture,
    coalesce(fact.parameters, m.parameters) AS parameters, m.revision, fact.run,
    coalesce(fact.step, m.step) AS step, coalesce(fact.tokens_seen, m.tokens_seen) AS tokens_seen
FROM internal.models m LEFT JOIN internal.model_facts fact USING (name);

CREATE OR REPLACE VIEW item_tags AS
SELECT benchmark, item_id, name, value FROM internal.item_tags;

CREATE OR REPLACE VIEW findings AS
SELECT
    name, nullif(model, '') AS model, nullif(benchmark, '') AS benchmark,
    sentences[1] AS conclusion, sentences[2:] AS notes, metrics::JSON AS metrics, found_at
FROM internal.findings
WHERE NOT contains(name, '_part'); -- those only spare work

CREATE OR REPLACE VIEW frozen_sets AS
SELECT name, benchmark, source_model, n, k, frozen_at FROM internal.frozen;

CREATE OR REPLACE VIEW regressions AS
SELECT
    review.model, review.benchmark, review.series, coalesce(model.step, member.step) AS step,
    review.outcome, review.summary,
    review.comparisons ->> '$.predecessor.baseline' AS predecessor,
    (review.comparisons ->> '$.predecessor.benchmarks[0].overall.difference')::DOUBLE AS predecessor_difference,
    review.comparisons ->> '$.baseline.baseline' AS baseline,
    (review.comparisons ->> '$.baseline.benchmarks[0].overall.difference')::DOUBLE AS baseline_difference,
    reference.harmony AS reference_harmony, reference.subdomain_source AS reference_source
FROM internal.reviews review
LEFT JOIN internal.models model ON model.name = review.model
LEFT JOIN internal.series_members member ON member.model = review.model
LEFT JOIN internal.current reference
    ON reference.model = review.model AND reference.benchmark = review.benchmark AND reference.role = 'reference';

CREATE OR REPLACE VIEW reference_subdomains AS
SELECT model, benchmark, number AS subdomain, name, size, score, low, high, weak
FROM internal.current_subdomains WHERE role = 'reference';
