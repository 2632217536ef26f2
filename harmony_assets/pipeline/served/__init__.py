"""Served models in a workspace: finding them, fitting a benchmark to them, and sending them its items."""
