"""Bounds on what a file may claim, so that a damaged one fails before it costs time or memory."""

MAX_JSON_BYTES = 256 << 20
MAX_JSON_DEPTH = 100  # A flat graph is 5 deep, and each level of subgraphs adds 4.
MAX_NODES = 2_000_000  # In one graph or subgraph.

MAX_ARRAYS = 1_000_000
MAX_KEY_BYTES = 64 << 10
MAX_RANK = 32  # The most that NumPy 1.x holds.
MAX_NPY_HEADER_BYTES = 64 << 10

# These two are totals for a file: they are how a small file can stand for a large one.
MAX_DENSIFIED_BYTES = 32 << 30
MAX_INFLATED_BYTES = 64 << 30
MAX_INFLATION_RATIO = 1032  # The most that deflate can achieve; an array of zeros comes close.
