"""Barnes-Hut t-SNE forces: attraction over the sparse P, and repulsion through a quadtree."""

from concurrent.futures import Executor
from functools import partial

import numpy as np

from stockmap.tsne.attraction import compute_attraction
from stockmap.tsne.quadtree import build_quadtree
from stockmap.tsne.repulsion import compute_repulsion
from stockmap.tsne.sparse_affinities import build_symmetric_affinities
from stockmap.tsne.types import Float32Array, IntArray
from stockmap.utils.threads import get_core_count, submit_with_fallback

MIN_THREADED_POINTS = 1500  # Below this, waking a thread costs more time than it saves.
# Pruning threshold, relative to the affinity of an edge if all edges were equal. Dropping weaker
# edges saves time and preserves as many true neighbours.
MIN_RELATIVE_AFFINITY = 0.3


class BarnesHutForces:
    """Callable that approximates the (n, 2) forces with the Barnes-Hut algorithm.

    `neighbours` and `affinities` have shape (n, k). From `MIN_THREADED_POINTS` points, `executor`
    computes the attraction and part of the repulsion.
    """

    def __init__(self, neighbours: IntArray, affinities: Float32Array, executor: Executor) -> None:
        n, k = neighbours.shape
        min_affinity = MIN_RELATIVE_AFFINITY / (2 * n * max(k, 1))
        self._edges, self.p_row_sums = build_symmetric_affinities(
            neighbours, affinities, min_affinity
        )
        self._executor = executor if n >= MIN_THREADED_POINTS and get_core_count() > 1 else None
        self._point_order = np.arange(n, dtype=np.int32)

    def __call__(self, positions: Float32Array, exaggeration: float) -> Float32Array:
        get_attraction = submit_with_fallback(
            partial(compute_attraction, self._edges, positions), self._executor
        )
        tree = build_quadtree(positions, self._point_order)
        self._point_order = tree.order
        forces = compute_repulsion(tree, executor=self._executor)
        forces /= exaggeration
        forces += get_attraction()
        return forces
