"""Finding new checkpoints, and keeping the queue of what is to be scored. No Dagster."""
