"""Nearest-neighbour searches over a dataset, for the layout and for the true neighbours."""

from collections.abc import Callable
from threading import Event
from typing import Any

import numpy as np

from stockmap import tsne
from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.stats.arrays import FloatArray, IndexArray
from stockmap.stats.neighbours import RECALL_NEIGHBOUR_COUNT, find_nearest_points
from stockmap.stats.similarity import ALL_ROWS
from stockmap.utils.memo import MemoKey
from stockmap.utils.threads import limit_blas_threads, parallel_map, split_evenly

type DistanceFunction = Callable[[IndexArray, IndexArray], FloatArray]

RECALL_SAMPLE_SIZE = 1000  # Stocks; the standard error is then under one percentage point.

_SAMPLE_BLOCK_COUNT = 4
_TRUE_NEIGHBOURS_KEY = MemoKey[IndexArray]()


def build_neighbour_graph(
    dataset: ReturnsDataset,
    coordinates: FloatArray,
    count: int,
    cancel_event: Event | None = None,
    compute_distances: DistanceFunction | None = None,
) -> tsne.NeighbourGraph:
    """Find each stock's `count` nearest neighbours, and at least `RECALL_NEIGHBOUR_COUNT`.

    Args:
        dataset: The stocks to search.
        coordinates: Shape (n_stocks, 2). They affect only speed: the tiled search ends sooner if
            each tile is an angular sector of the map and most tiles have no missing returns.
        count: The number of neighbours.
        cancel_event: If set, distances are skipped and the result must be discarded.
        compute_distances: Returns a block of distances. The default is the dataset's own, in which
            case the search also caches the result of `find_true_neighbours`.
    """
    x, y = (coordinates - np.nanmean(coordinates, axis=0)).T
    order = np.lexsort((np.arctan2(y, x), ~dataset.view_similarity.has_gaps))

    def is_cancelled() -> bool:
        return bool(cancel_event and cancel_event.is_set())

    def compute_tile_distances(rows: slice, columns: slice) -> Any:
        if is_cancelled():
            return np.full((len(order[rows]), len(order[columns])), np.nan, "f4")
        tile_rows = order[rows]
        tile_columns = tile_rows if rows == columns else order[columns]
        return (compute_distances or dataset.compute_distances)(tile_rows, tile_columns)

    stock_count = len(order)
    inverse_order = order.argsort()
    graph = tsne.nearest_neighbours(
        compute_tile_distances,
        stock_count,
        min(max(count, RECALL_NEIGHBOUR_COUNT), stock_count - 1),
    )
    graph = tsne.NeighbourGraph(order[graph.indices[inverse_order]], graph.distances[inverse_order])
    if not (compute_distances or is_cancelled()):
        # In a small dataset ten neighbours are all the stocks, so any layout would keep them all.
        true_count = min(RECALL_NEIGHBOUR_COUNT, stock_count // 2)
        is_known = np.isfinite(graph.distances[:, :true_count])
        dataset.memo.set(
            _TRUE_NEIGHBOURS_KEY, np.where(is_known, graph.indices[:, :true_count], -1)
        )
    return graph


def get_true_neighbours(dataset: ReturnsDataset) -> IndexArray | None:
    """Return the result of `find_true_neighbours` if it is cached, and otherwise None."""
    return dataset.memo.get(_TRUE_NEIGHBOURS_KEY)


def find_true_neighbours(
    dataset: ReturnsDataset, cancel_event: Event | None = None
) -> IndexArray | None:
    """Return the rows of each stock's nearest neighbours by returns, or None if cancelled.

    The first call compares all pairs, which takes seconds for tens of thousands of stocks.

    Returns:
        Shape (n_stocks, k), nearest first and padded with -1, where k is 10, or half of n_stocks
            if that is smaller.
    """
    if get_true_neighbours(dataset) is None:
        # The tile order of a new plain layout, so that rounding breaks ties in the same way.
        build_neighbour_graph(dataset, tsne.pca_start(dataset.vectors), 0, cancel_event)
    return get_true_neighbours(dataset)


def estimate_recall(dataset: ReturnsDataset, coordinates: FloatArray) -> float:
    """Estimate from a random sample the fraction of true neighbours that `coordinates` preserve.

    The dataset must have more than `RECALL_NEIGHBOUR_COUNT` stocks.
    """
    sample_rows = np.random.default_rng(0).permutation(len(coordinates))[:RECALL_SAMPLE_SIZE]
    _, map_neighbours = find_nearest_points(coordinates, RECALL_NEIGHBOUR_COUNT + 1)

    def count_neighbours(block: slice) -> tuple[int, int]:
        rows = sample_rows[block]
        distances = dataset.compute_distances(rows, ALL_ROWS)
        distances[np.arange(len(rows)), rows] = np.nan
        nearest = distances.argpartition(RECALL_NEIGHBOUR_COUNT)[:, :RECALL_NEIGHBOUR_COUNT]
        is_known = np.isfinite(np.take_along_axis(distances, nearest, axis=1))
        is_preserved = (nearest[:, :, None] == map_neighbours[rows, None]).any(axis=2)
        return int((is_preserved & is_known).sum()), int(is_known.sum())

    with limit_blas_threads():
        counts = parallel_map(count_neighbours, split_evenly(len(sample_rows), _SAMPLE_BLOCK_COUNT))
    preserved_count, known_count = np.sum(counts, axis=0)
    return float(preserved_count / max(known_count, 1))
