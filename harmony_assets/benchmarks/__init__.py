"""Items, the catalog, and the protocols that turn items into prompts."""
