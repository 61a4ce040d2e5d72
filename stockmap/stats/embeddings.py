"""Alternatives to t-SNE (PCA, MDS, Isomap, LLE and LDA), and Procrustes alignment."""

from collections.abc import Callable

import numpy as np

from stockmap.model.settings import LayoutMethod
from stockmap.stats.arrays import FloatArray, IndexArray
from stockmap.tsne.initialization import compute_principal_axes
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr, tr_noop

LAYOUT_LABELS: dict[LayoutMethod, str] = {
    "tsne": "t-SNE",
    "pca": "PCA",
    "mds": "MDS",
    "isomap": "Isomap",
    "lle": "LLE",
    "lda": tr_noop("LDA (uses the sectors)"),
}
# Minimum and maximum point counts. The maxima limit methods with an (n, n) matrix to seconds.
_POINT_COUNT_LIMITS: dict[LayoutMethod, tuple[int, int | None]] = {
    "pca": (3, None),
    "mds": (3, 2_500),
    "isomap": (5, 3_000),
    "lle": (6, 3_000),
    "lda": (6, None),
}


def compute_alternative_embedding(
    layout: LayoutMethod,
    vectors: FloatArray,
    distances: Callable[[], FloatArray],
    sectors: IndexArray,
    seed: int,
) -> FloatArray:
    """Compute (n, 2) coordinates with a method other than t-SNE.

    Args:
        layout: The embedding method.
        vectors: Input vectors of shape (n, d).
        distances: Returns the (n, n) squared distances; called only for MDS and Isomap.
        sectors: Sector codes of shape (n,) for LDA, with -1 for unknown.
        seed: Random seed.

    Raises:
        InputError: If the method does not support the number of stocks or sectors.
    """
    count = len(vectors)
    min_count, max_count = _POINT_COUNT_LIMITS[layout]
    if count < min_count or count > (max_count or count):
        template = (
            tr_noop("{method} needs at least {limit:,} stocks, and this list has {count:,}.")
            if count < min_count
            else tr_noop("{method} takes at most {limit:,} stocks, and this list has {count:,}.")
        )
        limit = min_count if count < min_count else max_count
        raise InputError(tr(template, method=layout.upper(), limit=limit, count=count))
    if layout == "pca":
        return compute_principal_components(vectors, 2, seed)
    if layout == "lda":
        return _compute_lda_embedding(vectors, sectors, seed)

    from sklearn.manifold import MDS, Isomap, LocallyLinearEmbedding

    neighbour_count = min(12, count - 2)
    positions: FloatArray
    if layout == "lle":
        # ARPACK fails on the singular matrix caused by duplicates or disconnected groups.
        lle = LocallyLinearEmbedding(n_neighbors=neighbour_count, eigen_solver="dense", reg=0.01)
        positions = lle.fit_transform(compute_principal_components(vectors, 50, seed).astype(float))
    elif layout == "mds":
        start = compute_principal_components(vectors, 2, seed).astype(float)
        mds = MDS(metric="precomputed", init="classical_mds", n_init=1, max_iter=60)
        positions = mds.fit_transform(_fill_unknown_distances(distances()), init=start)
    else:
        distance_matrix = _fill_unknown_distances(distances())
        isomap = Isomap(
            n_neighbors=_find_connected_neighbour_count(distance_matrix, neighbour_count),
            metric="precomputed",
        )
        positions = isomap.fit_transform(distance_matrix)
    return positions


def compute_principal_components(vectors: FloatArray, count: int, seed: int) -> FloatArray:
    """Return PCA scores (n, at most `count`) of (n, d) `vectors`, by subspace iteration."""
    centred = vectors - vectors.mean(axis=0)
    axes = compute_principal_axes(centred, count, iteration_count=7, seed=seed)
    reduced: FloatArray = centred @ axes
    # The sign of a component is arbitrary, so choose the one with non-negative skewness.
    return np.where((reduced**3).sum(axis=0) < 0, -reduced, reduced)


def compute_procrustes_rotation(positions: FloatArray, target: FloatArray) -> FloatArray:
    """Return the (2, 2) orthogonal Procrustes matrix that aligns `positions` with `target`.

    Both have shape (n, 2). NaN rows of `target` are ignored; with fewer than three other rows, the
    result is the identity.
    """
    shared = ~np.isnan(target[:, 0])
    if shared.sum() < 3:
        return np.eye(2)
    source_points, target_points = positions[shared], target[shared]
    left, _, right = np.linalg.svd(
        (source_points - source_points.mean(0)).T @ (target_points - target_points.mean(0))
    )
    rotation: FloatArray = left @ right
    return rotation


def _fill_unknown_distances(squared: FloatArray) -> FloatArray:
    """Convert (n, n) squared distances to distances, imputing NaN with the larger row mean."""
    np.fill_diagonal(squared, 0)
    mean_distances = np.nanmean(squared, axis=1)
    filled = np.where(
        np.isnan(squared), np.maximum.outer(mean_distances, mean_distances), squared
    ).astype(float)
    distance_matrix: FloatArray = np.sqrt(filled + filled.T)
    return distance_matrix


def _find_connected_neighbour_count(distance_matrix: FloatArray, neighbour_count: int) -> int:
    """Double `neighbour_count` until the neighbour graph is connected, as Isomap requires."""
    from scipy.sparse.csgraph import connected_components
    from sklearn.neighbors import kneighbors_graph

    while (
        connected_components(
            kneighbors_graph(distance_matrix, neighbour_count, metric="precomputed")
        )[0]
        > 1
    ):
        neighbour_count = min(2 * neighbour_count, len(distance_matrix) - 1)
    return neighbour_count


def _compute_lda_embedding(vectors: FloatArray, sectors: IndexArray, seed: int) -> FloatArray:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    has_sector = sectors >= 0
    sector_count = len(np.unique(sectors[has_sector]))
    if sector_count < 3 or has_sector.sum() < sector_count + 2:
        raise InputError(
            tr(
                "LDA needs at least three sectors, and two more stocks than sectors. "
                "This list has {stock_count:,} stocks in {sector_count} known sectors.",
                stock_count=int(has_sector.sum()),
                sector_count=sector_count,
            )
        )
    # Reduce the dimension: with more days than stocks, LDA could separate any labelling.
    reduced = compute_principal_components(
        vectors, int(np.clip((has_sector.sum() - sector_count) // 4, 2, 40)), seed
    )
    # The default solver holds the GIL too long; "eigen" needs jitter to separate duplicates.
    reduced = reduced + np.random.default_rng(seed).normal(scale=1e-6, size=reduced.shape)
    # Repeating every row leaves the fit unchanged and avoids a warning for single-stock sectors.
    rows = np.flatnonzero(has_sector).repeat(2)
    lda = LinearDiscriminantAnalysis("eigen", n_components=2).fit(reduced[rows], sectors[rows])
    positions: FloatArray = lda.transform(reduced)
    return np.pad(positions, ((0, 0), (0, 2 - positions.shape[1])))
