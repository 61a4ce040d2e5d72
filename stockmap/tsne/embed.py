"""Entry points of the engine: `embed` for vectors and `unfold` for a neighbour graph."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from stockmap.model.settings import DistanceMetric, InitMethod
from stockmap.tsne.gradient import ForceField
from stockmap.tsne.initialization import pca_start, random_start
from stockmap.tsne.neighbours import nearest_neighbours
from stockmap.tsne.optimizer import optimize_embedding
from stockmap.tsne.types import (
    BARNES_HUT_MIN_POINTS,
    BoolArray,
    Float32Array,
    Float64Array,
    FloatArray,
    Frame,
    NeighbourGraph,
    neighbour_count,
)
from stockmap.tsne.warm_start import initialize_new_points, run_warm_start
from stockmap.utils.errors import InputError, require_choice

_MAX_COORDINATE = 1e6  # Limit for a warm start, far above any coordinate that t-SNE produces.


def unfold(
    graph: NeighbourGraph,
    start: FloatArray | None,
    perplexity: float = 30,
    seed: int = 0,
    continued: bool = False,
) -> Iterator[Frame]:
    """Run t-SNE on a neighbour graph and yield the intermediate embeddings.

    Stop iterating to cancel the optimisation.

    Args:
        graph: Nearest-neighbour graph of n points.
        start: Initial coordinates of shape (n, 2) at any scale, or None for random ones.
        perplexity: Effective number of neighbours per point, capped by `clamp_perplexity`.
        seed: Seed of the random initialisation and of the jitter added to new points.
        continued: Whether to warm-start. `start` is then an earlier result whose layout is
            preserved, with NaN rows for new points.

    Yields:
        The initial frame, then one frame every two steps. The last frame is the result.

    Raises:
        InputError: On the first iteration, if `start`, `perplexity` or `seed` is invalid.
    """
    n = len(graph.indices)
    positions = np.full((n, 2), np.nan) if start is None else _validate_start(start, n, continued)
    has_position = ~np.isnan(positions[:, 0])
    is_anchored = has_position & continued
    if not has_position.any():
        positions = random_start(n, seed)
    elif continued:
        positions = initialize_new_points(graph, positions, seed)
    with ThreadPoolExecutor(1, thread_name_prefix="tsne") as executor:
        forces = ForceField(graph, perplexity, executor)
        if n < 2:
            yield from (Frame(step, 1, positions.copy()) for step in (0, 1))
            return
        optimize = run_warm_start if is_anchored.any() else optimize_embedding
        frames = optimize(forces, positions, is_anchored)
        first_frame = next(frames)  # Supplies the total step count for frame 0.
        yield Frame(0, first_frame.steps, positions.copy())
        yield first_frame
        yield from frames


def _validate_start(start: FloatArray, n: int, continued: bool) -> Float64Array:
    positions = np.array(start, np.float64, order="C")
    if positions.shape != (n, 2):
        raise InputError(f"The start positions must have shape {(n, 2)}, not {positions.shape}.")
    if continued:
        positions[np.isnan(positions).any(axis=1)] = np.nan
        if (np.abs(positions) > _MAX_COORDINATE).any():
            raise InputError("The earlier positions are too large to be a t-SNE layout.")
    elif not np.isfinite(positions).all():
        raise InputError("The start positions hold NaN or infinity.")
    return positions


def embed(
    vectors: ArrayLike,
    perplexity: float = 30,
    seed: int = 0,
    metric: DistanceMetric = "cosine",
    init: InitMethod = "pca",
) -> Float64Array:
    """Embed vectors in two dimensions with t-SNE.

    Args:
        vectors: Finite real array of shape (n, d). The cosine metric requires non-zero rows.
        perplexity: Effective number of neighbours per point, capped by `clamp_perplexity`.
        seed: Non-negative seed, used if `init` is "random".
        metric: "cosine" or "euclidean".
        init: Initialisation method, "pca" or "random".

    Returns:
        Coordinates of shape (n, 2).

    Raises:
        InputError: If an argument is invalid.
    """
    require_choice("metric", metric, DistanceMetric)
    require_choice("init", init, InitMethod)
    rows = _validate_vectors(vectors)
    k = neighbour_count(len(rows), perplexity)
    start = random_start(len(rows), seed)
    # Between unit vectors, squared distance is 2 (1 - cosine), so one search serves both metrics.
    points = _normalize_rows(rows) if metric == "cosine" else _rescale_rows(rows)
    if init == "pca":
        start = pca_start(points)
    frames = unfold(_build_euclidean_graph(points, k), start, perplexity, seed)
    return deque(frames, maxlen=1)[0].positions


@cache
def warm_up() -> None:
    """Compile the numba kernels, or load them from the cache, ahead of their first use.

    Only inputs of at least `BARNES_HUT_MIN_POINTS` points need them. Repeated calls do nothing.
    """
    n = BARNES_HUT_MIN_POINTS
    ring_graph = NeighbourGraph(np.roll(np.arange(n), 1)[:, None], np.ones((n, 1)))
    next(unfold(ring_graph, None))


def _validate_vectors(vectors: ArrayLike) -> FloatArray:
    try:
        rows = np.asarray(vectors)
        if rows.dtype.kind in "cmM":
            raise TypeError(rows.dtype)
        # Force row-major order, because the order of summation determines the rounding.
        rows = np.asarray(rows, np.float32 if rows.dtype == np.float32 else np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError("The vectors must be real numbers, in rows of equal length.") from error
    if rows.ndim != 2 or not rows.size:
        raise InputError(
            f"The vectors must be a non-empty (n, d) array, not of shape {rows.shape}."
        )
    _reject_invalid_rows(~np.isfinite(rows).all(axis=1), "holds NaN or infinity")
    return rows


def _reject_invalid_rows(is_invalid: BoolArray, description: str) -> None:
    if count := np.count_nonzero(is_invalid):
        count_suffix = f" In all, {count} rows do." if count > 1 else ""
        raise InputError(f"Row {is_invalid.argmax()} of the vectors {description}.{count_suffix}")


def _normalize_rows(rows: FloatArray) -> Float32Array:
    """Scale the (n, d) rows to unit length, then centre them."""
    max_magnitudes = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    _reject_invalid_rows(
        max_magnitudes == 0, "holds only zeros, so it has no cosine with any other"
    )
    # Dividing by the largest magnitude first prevents overflow and underflow of the squares.
    unit_vectors: Float32Array = np.divide(
        rows, max_magnitudes[:, None], out=np.empty(rows.shape, np.float32)
    )
    unit_vectors /= np.sqrt(np.einsum("ij,ij->i", unit_vectors, unit_vectors))[:, None]
    unit_vectors -= unit_vectors.mean(axis=0)
    return unit_vectors


def _rescale_rows(rows: FloatArray) -> Float64Array:
    """Centre the (n, d) rows and scale them to [-1, 1], in float64 as norms may differ widely."""
    points = np.divide(rows, 4, dtype=np.float64)  # Prevents overflow in the subtraction.
    points -= np.median(points, axis=0)  # Unlike the mean, the median is robust to outliers.
    points /= max(points.max(), -points.min()) or 1
    return points


def _build_euclidean_graph(points: FloatArray, k: int) -> NeighbourGraph:
    """Find the `k` nearest neighbours of (n, d) `points` using |a|² + |b|² - 2 a·b.

    `points` must be centred to avoid catastrophic cancellation.
    """
    half_squares = np.einsum("ij,ij->i", points, points) / 2

    def compute_half_distances(rows: slice, columns: slice) -> Float32Array:
        tile = points[rows] @ points[columns].T
        np.subtract(half_squares[columns], tile, out=tile)
        tile += half_squares[rows, None]
        return tile.astype(np.float32, copy=False)

    return nearest_neighbours(compute_half_distances, len(points), k)
