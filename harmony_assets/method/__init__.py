"""The mathematics: arrays in, frozen dataclasses out. Nothing here reads a file or the store.

Subdomains come from `divergence` (or `textual`), then `affinity`, `spectral` and `clustering`, and get their
names from `keywords` and `naming`. `among` reads the n × n matrix for them, and `large` takes the same steps
without one.

Harmony is the formula in `entropy`. `assessment` reports it with its intervals and the `verdict`, both worked
out from a `sample`. `paired` compares two models, and `stats` has the statistics that all parts share.
"""
