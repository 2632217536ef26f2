"""From a pair's weak spots to other text: where that text falls, and which of it to train on.

landmarks: a pair's items, subdomains and spots.   place: new items and documents.
pool: training examples, streamed.                 overlap: those that hold a benchmark's item.
choose: the examples nearest to some spots.        mix: how a training mix divides.
"""
