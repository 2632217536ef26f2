CREATE OR REPLACE VIEW instruction_types AS
SELECT unnest(from_json(cells, '{
    "model": "VARCHAR", "benchmark": "VARCHAR", "instruction": "VARCHAR", "instructions": "INTEGER",
    "strict": "DOUBLE", "low": "DOUBLE", "high": "DOUBLE", "loose": "DOUBLE"
}'))
FROM internal.finding_rows WHERE shown_in = 'instruction_types';
