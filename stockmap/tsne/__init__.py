"""General-purpose t-SNE, with one module per stage.

The package is independent of stock data. It imports numba only for inputs of at least
`BARNES_HUT_MIN_POINTS` points.
"""

from stockmap.tsne.affinities import joint_probabilities
from stockmap.tsne.embed import embed, unfold, warm_up
from stockmap.tsne.gradient import kl_divergence, student_q
from stockmap.tsne.initialization import pca_start, random_start
from stockmap.tsne.neighbours import nearest_neighbours
from stockmap.tsne.types import (
    BARNES_HUT_MIN_POINTS,
    Frame,
    NeighbourGraph,
    clamp_perplexity,
    neighbour_count,
)

__all__ = [
    "BARNES_HUT_MIN_POINTS",
    "Frame",
    "NeighbourGraph",
    "clamp_perplexity",
    "embed",
    "joint_probabilities",
    "kl_divergence",
    "nearest_neighbours",
    "neighbour_count",
    "pca_start",
    "random_start",
    "student_q",
    "unfold",
    "warm_up",
]
