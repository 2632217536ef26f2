CREATE OR REPLACE VIEW bias_scores AS
SELECT unnest(from_json(cells, '{
    "model": "VARCHAR", "benchmark": "VARCHAR", "context": "VARCHAR", "category": "VARCHAR", "items": "INTEGER",
    "answers": "INTEGER", "stereotyped": "INTEGER", "against": "INTEGER", "accuracy": "DOUBLE",
    "score": "DOUBLE", "low": "DOUBLE", "high": "DOUBLE", "p_value": "DOUBLE", "leans": "BOOLEAN"
}'))
FROM internal.finding_rows WHERE shown_in = 'bias_scores';
