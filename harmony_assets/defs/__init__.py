"""Assets, checks, partitions, jobs and resources. The only importer of dagster."""
