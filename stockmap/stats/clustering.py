"""K-means and Ward clustering of stocks, from their returns rather than their map coordinates.

Both are implemented here. Importing scikit-learn takes longer than a typical command, and SciPy's
Ward linkage stores all pairwise distances and holds the GIL, which blocks the GUI.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from stockmap.stats.arrays import FloatArray, IndexArray
from stockmap.stats.embeddings import compute_principal_components
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

_KMEANS_MAX_ITERATIONS = 100
_KMEANS_TOLERANCE = 0.002  # Converged when at most this fraction of points changes cluster.
_KMEANS_SAMPLE_SIZE = 2_000  # Number of points on which the restarts are compared.

ClusteringMethod = Literal["kmeans", "hierarchical"]

MAX_CLUSTER_COUNT = 40
MAX_TRIAL_CLUSTER_COUNT = 20
MAX_HIERARCHICAL_POINTS = 10_000


def run_kmeans(points: FloatArray, cluster_count: int, restart_count: int, seed: int) -> IndexArray:
    """Cluster (n, d) `points` with Lloyd's algorithm and return labels of shape (n,).

    The initial centres are the best of `restart_count` k-means++ runs on a sample.
    """
    rng = np.random.default_rng(seed)
    points = points.astype(np.float32)
    sample = points[rng.permutation(len(points))[:_KMEANS_SAMPLE_SIZE]]
    centres, _, costs = _run_lloyd(
        sample, _init_kmeans_plus_plus(sample, cluster_count, restart_count, rng)
    )
    labels: IndexArray = _run_lloyd(points, centres[[costs.argmin()]])[1][0]
    return labels


def compute_silhouette(distances: FloatArray, labels: IndexArray) -> float:
    """Return the mean silhouette coefficient, in [-1, 1], from (n, n) distances and (n,) labels."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return 0.0
    membership = labels[:, None] == np.arange(len(sizes))
    sums = distances @ membership.astype(distances.dtype)
    intra_distances = sums[membership] / np.maximum(sizes[labels] - 1, 1)
    nearest_distances = np.where(membership, np.inf, sums / sizes).min(axis=1)
    scores = (nearest_distances - intra_distances) / np.maximum(
        np.maximum(intra_distances, nearest_distances), 1e-12
    )
    return float(np.mean(scores * (sizes[labels] > 1)))


def compute_squared_distances(centres: FloatArray, points: FloatArray) -> FloatArray:
    """Return squared Euclidean distances (..., n) from (..., d) `centres` to (n, d) `points`."""
    flat = centres.reshape(-1, points.shape[1])
    squared_distances = (-2 * flat) @ points.T
    squared_distances += np.einsum("ij,ij->i", flat, flat)[:, None]
    squared_distances += np.einsum("ij,ij->i", points, points)
    result: FloatArray = np.maximum(squared_distances, 0, out=squared_distances).reshape(
        *centres.shape[:-1], -1
    )
    return result


def _init_kmeans_plus_plus(
    points: FloatArray, cluster_count: int, restart_count: int, rng: np.random.Generator
) -> FloatArray:
    """Return greedy k-means++ centres of shape (restart_count, cluster_count, d)."""
    restart_indices = np.arange(restart_count)
    candidate_count = 2 + int(np.log(cluster_count))
    centre_indices = [rng.integers(len(points), size=restart_count)]
    min_distances = compute_squared_distances(points[centre_indices[0]], points)
    for _ in range(cluster_count - 1):
        cumulative_weights = min_distances.cumsum(axis=1)[:, None]
        candidates = (
            cumulative_weights
            < rng.random((restart_count, candidate_count, 1), np.float32)
            * cumulative_weights[..., -1:]
        ).sum(2)
        candidate_distances = np.minimum(
            compute_squared_distances(points[candidates], points), min_distances[:, None]
        )
        best = candidate_distances.sum(axis=2).argmin(axis=1)
        centre_indices.append(candidates[restart_indices, best])
        min_distances = candidate_distances[restart_indices, best]
    return points[np.transpose(centre_indices)]


def _run_lloyd(
    points: FloatArray, centres: FloatArray
) -> tuple[FloatArray, IndexArray, FloatArray]:
    """Run Lloyd's algorithm on (n, d) `points` from each set of (n_runs, k, d) `centres`.

    Returns:
        Final centres (n_runs, k, d), labels (n_runs, n) and inertias (n_runs,).
    """
    labels = np.full((len(centres), len(points)), -1)
    clusters = np.arange(centres.shape[1])
    for _ in range(_KMEANS_MAX_ITERATIONS):
        squared_distances = compute_squared_distances(centres, points)
        previous_labels = labels
        labels = squared_distances.argmin(axis=1)
        if np.mean(labels != previous_labels) <= _KMEANS_TOLERANCE:
            break
        membership = (labels[:, None] == clusters[:, None]).astype(np.float32)
        sizes = membership.sum(axis=2, keepdims=True)
        centres = np.where(sizes, membership @ points / np.maximum(sizes, 1), centres)
    return centres, labels, squared_distances.min(axis=1).sum(axis=1)


def compute_ward_linkage(points: FloatArray) -> FloatArray:
    """Compute the Ward linkage of (n, d) `points` with the nearest-neighbour chain algorithm.

    The result is a SciPy linkage matrix of shape (n - 1, 4).
    """
    n = len(points)
    centres = np.array(points, float)
    sizes = np.ones(n)
    heights = np.zeros(n)
    squared_norms = np.square(centres).sum(axis=1)
    nodes = np.arange(n)
    merges = np.empty((n - 1, 4))
    chain: list[int] = []
    for last in range(n - 1, 0, -1):  # Active clusters occupy indices 0 to `last`.
        active = slice(last + 1)
        chain = chain or [0]
        while True:
            tip = chain[-1]
            costs = (
                squared_norms[active] + squared_norms[tip] - centres[active] @ (2 * centres[tip])
            )
            costs *= sizes[active] / (sizes[active] + sizes[tip])
            predecessor_cost = costs[chain[-2]] if len(chain) > 1 else np.inf
            costs[chain] = np.inf  # Prevents cycles caused by rounding.
            nearest = int(costs.argmin())
            if predecessor_cost <= costs[nearest]:
                break
            chain.append(nearest)
        target, source = pair = sorted((chain.pop(), chain.pop()))
        size = sizes[pair].sum()
        centre_distance = np.linalg.norm(centres[target] - centres[source])
        heights[target] = max(
            centre_distance * np.sqrt(2 * sizes[pair].prod() / size), *heights[pair]
        )
        merges[n - 1 - last] = *nodes[pair], heights[target], size
        centres[target] = centre = sizes[pair] @ centres[pair] / size
        squared_norms[target] = centre @ centre
        sizes[target] = size
        nodes[target] = 2 * n - 1 - last
        for array in (centres, sizes, heights, squared_norms, nodes):
            array[source] = array[last]
        chain = [source if index == last else index for index in chain]
    return _sort_merges_by_height(merges)


def _sort_merges_by_height(merges: FloatArray) -> FloatArray:
    """Sort a linkage matrix by ascending height and renumber its clusters accordingly."""
    n = len(merges) + 1
    order = merges[:, 2].argsort(kind="stable")
    node_ids = np.concatenate([np.arange(n), n + order.argsort()])
    merges[:, :2] = np.sort(node_ids[merges[:, :2].astype(int)], axis=1)
    return merges[order]


@dataclass(frozen=True)
class ClusteringTrial:
    """Goodness of fit for one cluster count."""

    count: int
    within_cluster_variance_fraction: float  # Within-cluster fraction of the total variance.
    silhouette: float


class Clusterer:
    """Clusters (n_stocks, n_days) return vectors on 20 normalised principal components."""

    def __init__(self, vectors: FloatArray, method: ClusteringMethod, seed: int) -> None:
        if method == "hierarchical" and len(vectors) > MAX_HIERARCHICAL_POINTS:
            raise InputError(
                tr(
                    "Hierarchical clustering takes at most {limit:,} stocks. Use k-means.",
                    limit=MAX_HIERARCHICAL_POINTS,
                )
            )
        # Components beyond the leading ones are idiosyncratic noise, which would make all
        # pairwise distances nearly equal.
        reduced = compute_principal_components(vectors, 20, seed).astype(float)
        self.points = reduced / np.maximum(np.linalg.norm(reduced, axis=1, keepdims=True), 1e-12)
        self.distinct_point_count = len(np.unique(self.points.round(4), axis=0))
        self.seed = seed
        self.linkage = compute_ward_linkage(self.points) if method == "hierarchical" else None

    def compute_labels(self, count: int, restart_count: int = 10) -> IndexArray:
        """Return (n_stocks,) labels for `count` clusters, numbered by descending size."""
        if self.linkage is None:
            raw_labels = run_kmeans(self.points, count, restart_count, self.seed)
        else:
            from scipy.cluster.hierarchy import fcluster

            raw_labels = fcluster(self.linkage, count, "maxclust")
        _, labels, sizes = np.unique(raw_labels, return_inverse=True, return_counts=True)
        return np.argsort(np.argsort(-sizes, kind="stable"))[labels]

    def iter_trials(self) -> Iterator[ClusteringTrial]:
        """Yield a trial per cluster count from 2 upwards, for the elbow and silhouette charts."""
        sample = np.random.default_rng(self.seed).permutation(len(self.points))[:1_000]
        distances = np.sqrt(compute_squared_distances(self.points[sample], self.points[sample]))
        total = np.square(self.points - self.points.mean(axis=0)).sum()
        for count in range(
            2,
            min(MAX_TRIAL_CLUSTER_COUNT, self.distinct_point_count - 1, len(self.points) // 2) + 1,
        ):
            labels = self.compute_labels(count, restart_count=3)
            variance_fraction = np.square(self.compute_centroid_offsets(labels)).sum() / total
            yield ClusteringTrial(
                count, float(variance_fraction), compute_silhouette(distances, labels[sample])
            )

    def compute_centroid_offsets(self, labels: IndexArray) -> FloatArray:
        """Return each point minus its cluster's centroid, shape (n_stocks, n_components)."""
        centres = np.array([self.points[labels == k].mean(axis=0) for k in range(labels.max() + 1)])
        offsets: FloatArray = self.points - centres[labels]
        return offsets


def choose_cluster_count(trials: list[ClusteringTrial]) -> int:
    """Return the smallest count from the elbow onwards with a silhouette within 10% of the best.

    Smaller counts are skipped, because a split into two large clusters often scores highest.
    """
    if not trials:
        return 1
    variance_fraction = np.array([1, *(trial.within_cluster_variance_fraction for trial in trials)])
    elbow = int(
        np.argmax(
            np.linspace(variance_fraction[0], variance_fraction[-1], len(variance_fraction))
            - variance_fraction
        )
    )
    candidate_trials = trials[max(elbow - 1, 0) :]
    best_silhouette = max(trial.silhouette for trial in candidate_trials)
    return next(
        trial.count
        for trial in candidate_trials
        if trial.silhouette >= best_silhouette - 0.1 * abs(best_silhouette)
    )
