"""Neighbour queries on 2-D embeddings, and measures of neighbourhood preservation."""

import numpy as np

from stockmap.stats.arrays import FloatArray, IndexArray

_KD_TREE_MIN_POINTS = 700  # Below this, brute force takes less time than importing SciPy.

RECALL_NEIGHBOUR_COUNT = 10


def find_nearest_points(points: FloatArray, count: int) -> tuple[FloatArray, IndexArray]:
    """Return the distances and indices, each (n, count), of the nearest of (n, 2) `points`.

    Rows are sorted by distance and include the point itself. Large inputs use a k-d tree.
    """
    if len(points) >= _KD_TREE_MIN_POINTS:
        from scipy.spatial import KDTree

        result: tuple[FloatArray, IndexArray] = KDTree(points).query(points, range(1, count + 1))
        return result
    squared_distances = _compute_squared_distances(points)
    rows = squared_distances.argpartition(count - 1, axis=1)[:, :count]
    rows = np.take_along_axis(
        rows, np.take_along_axis(squared_distances, rows, 1).argsort(axis=1), 1
    )
    return np.sqrt(np.take_along_axis(squared_distances, rows, 1)), rows


def find_pairs_within(points: FloatArray, radius: float) -> tuple[IndexArray, IndexArray]:
    """Return the indices (i, j), i < j, of all pairs of (n, 2) `points` within `radius`."""
    if len(points) >= _KD_TREE_MIN_POINTS:
        from scipy.spatial import KDTree

        first, second = KDTree(points).query_pairs(radius, output_type="ndarray").T
    else:
        first, second = np.nonzero(np.triu(_compute_squared_distances(points) <= radius**2, 1))
    return first, second


def find_connected_components(count: int, first: IndexArray, second: IndexArray) -> IndexArray:
    """Label `count` nodes with the lowest index in their component, by hooking and shortcutting.

    `first` and `second` hold the endpoints of the edges, shape (n_edges,).
    """
    labels = np.arange(count)
    while True:
        first_labels, second_labels = labels[first], labels[second]
        if np.array_equal(first_labels, second_labels):
            return labels
        np.minimum.at(
            labels, np.maximum(first_labels, second_labels), np.minimum(first_labels, second_labels)
        )
        parent_labels = labels[labels]
        while not np.array_equal(labels, parent_labels):
            labels = parent_labels
            parent_labels = labels[labels]


def _compute_squared_distances(points: FloatArray) -> FloatArray:
    x, y = points.T
    squared_distances: FloatArray = np.subtract.outer(x, x) ** 2 + np.subtract.outer(y, y) ** 2
    return squared_distances


def count_preserved_neighbours(positions: FloatArray, true_neighbours: IndexArray) -> IndexArray:
    """Count each point's true neighbours that are among its k nearest in (n, 2) `positions`.

    `true_neighbours` has shape (n, k), with -1 for no neighbour. The result has shape (n,).
    """
    # Request one extra, because each point is its own nearest neighbour.
    _, map_neighbours = find_nearest_points(positions, true_neighbours.shape[1] + 1)
    preserved_counts: IndexArray = (
        (true_neighbours[:, :, None] == map_neighbours[:, None, :]).any(axis=2).sum(axis=1)
    )
    return preserved_counts


def find_group_outliers(
    groups: IndexArray, true_neighbours: IndexArray
) -> tuple[IndexArray, IndexArray]:
    """Find points with most neighbours in one other group and few in their own.

    `groups` has shape (n,) and `true_neighbours` (n, k); -1 marks a missing value in both.

    Returns:
        The outliers' row indices and the majority group of each one's neighbours.
    """
    neighbour_groups = np.where(true_neighbours >= 0, groups[true_neighbours], -1)
    votes = (
        (neighbour_groups[:, :, None] == neighbour_groups[:, None, :])
        & (neighbour_groups >= 0)[:, :, None]
    ).sum(axis=2)
    majority_groups = neighbour_groups[np.arange(len(groups)), votes.argmax(axis=1)]
    same_group_counts = (neighbour_groups == groups[:, None]).sum(axis=1)
    # Cap the threshold by the group size, as a small group cannot fill a neighbourhood.
    peer_counts = np.bincount(groups + 1)[groups + 1] - 1
    is_outlier = (groups >= 0) & (2 * votes.max(axis=1) > true_neighbours.shape[1])
    is_outlier &= (5 * same_group_counts <= np.minimum(peer_counts, true_neighbours.shape[1])) & (
        peer_counts > 0
    )
    return np.flatnonzero(is_outlier), majority_groups[is_outlier]
