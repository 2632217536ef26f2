CREATE OR REPLACE VIEW costs AS
SELECT unnest(from_json(cells, '{
    "model": "VARCHAR", "benchmark": "VARCHAR", "items": "INTEGER", "device": "VARCHAR", "precision": "VARCHAR",
    "tokens": "BIGINT", "seconds": "DOUBLE", "tokens_per_second": "DOUBLE",
    "peak_bytes": "BIGINT", "peak_device_bytes": "BIGINT", "written_tokens": "BIGINT", "cost": "DOUBLE"
}'))
FROM internal.finding_rows WHERE shown_in = 'costs';

CREATE OR REPLACE VIEW subdomain_costs AS
SELECT unnest(from_json(cells, '{
    "model": "VARCHAR", "benchmark": "VARCHAR", "subdomain": "INTEGER", "name": "VARCHAR", "share": "DOUBLE",
    "tokens": "BIGINT", "seconds": "DOUBLE"
}'))
FROM internal.finding_rows WHERE shown_in = 'subdomain_costs';
