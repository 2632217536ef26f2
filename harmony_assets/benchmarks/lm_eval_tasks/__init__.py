"""lm-eval's tasks as benchmarks: lm-eval words and marks the items, and Harmony's pass answers them.

    name --finding--> tasks --asking--> items, each with its prompt --assembling--> a protocol for them all

`marking` hands the model's outputs back to lm-eval, which is imported only where it is used.
"""
