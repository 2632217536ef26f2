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
