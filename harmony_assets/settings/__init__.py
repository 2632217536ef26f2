"""The workspace and its settings. The only reader of harmony.toml and the environment."""
