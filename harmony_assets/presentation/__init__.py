"""Tables and figures of results, shared by the terminal, Dagster and MLflow."""
