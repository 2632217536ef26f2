-- Changes whenever a delivery is queued, so that a try that began earlier cannot settle it.
ALTER TABLE internal.deliveries ADD COLUMN ticket VARCHAR;
