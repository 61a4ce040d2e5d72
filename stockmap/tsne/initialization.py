"""Initial coordinates for t-SNE, from PCA or a seeded Gaussian distribution."""

import numpy as np

from stockmap.tsne.types import Float64Array, FloatArray, compute_rms_radius
from stockmap.utils.errors import InputError
from stockmap.utils.threads import limit_blas_threads

# Small enough that all pairs start with nearly the same Student-t weight.
INITIAL_RADIUS = 0.1

_JITTER_FRACTION = 0.01  # Relative to INITIAL_RADIUS.
_PCA_SAMPLE_ROWS = 2000  # Sufficient to estimate the leading axes of a larger input.
_OVERSAMPLING_AXES = 6  # Extra axes that speed up the convergence of the requested ones.


def random_start(n: int, seed: int) -> Float64Array:
    """Draw initial coordinates from an isotropic Gaussian distribution.

    Args:
        n: Number of points.
        seed: Seed of the random number generator.

    Returns:
        Coordinates of shape (n, 2), with an RMS radius of about 0.1.

    Raises:
        InputError: If `seed` is not a non-negative integer.
    """
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be an integer >= 0, got {seed!r}.")
    return np.random.default_rng(seed).normal(scale=INITIAL_RADIUS / np.sqrt(2), size=(n, 2))


def pca_start(vectors: FloatArray) -> Float64Array:
    """Compute initial coordinates from the first two principal components.

    The axes are estimated by subspace iteration on at most 2,000 rows. The result is deterministic.

    Args:
        vectors: Array of shape (n, d).

    Returns:
        Coordinates of shape (n, 2), scaled to an RMS radius of about 0.1 and slightly jittered.
    """
    vectors = np.asarray(vectors)
    scores = np.zeros((len(vectors), 2))
    if vectors.size:
        sample = vectors[:: -(-len(vectors) // _PCA_SAMPLE_ROWS)]
        with limit_blas_threads():
            axes = compute_principal_axes(sample - sample.mean(axis=0), 2, iteration_count=3)
            scores[:, : axes.shape[1]] = vectors @ axes
        scores = _normalize_positions(scores)
        scores *= np.where((scores**3).sum(axis=0) < 0, -1, 1)  # Makes each axis's skewness >= 0.
    return scale_to_initial_radius(scores)


def scale_to_initial_radius(positions: Float64Array) -> Float64Array:
    """Centre (n, 2) `positions`, scale them to `INITIAL_RADIUS` and add jitter."""
    return add_jitter(INITIAL_RADIUS * _normalize_positions(positions), seed=0)


def add_jitter(positions: Float64Array, seed: int) -> Float64Array:
    """Add Gaussian noise to (n, 2) `positions`.

    Without it, coincident points would stay coincident and collinear points collinear.
    """
    return positions + _JITTER_FRACTION * random_start(len(positions), seed)


def _normalize_positions(positions: Float64Array) -> Float64Array:
    if not len(positions):
        return positions
    centred = np.ascontiguousarray(positions - positions.mean(axis=0))
    centred /= np.abs(centred).max() or 1  # Prevents overflow and underflow of the squares.
    return np.asarray(centred / (compute_rms_radius(centred) or 1))


def compute_principal_axes(
    centred: FloatArray, count: int, iteration_count: int, seed: int = 0
) -> FloatArray:
    """Compute the leading right singular vectors of (n, d) `centred` by subspace iteration.

    The result has shape (d, at most `count`).
    """
    centred = (centred / (max(centred.max(), -centred.min()) or 1)).astype(np.float32, copy=False)
    shape = centred.shape[1], count + _OVERSAMPLING_AXES
    basis = np.random.default_rng(seed).standard_normal(shape, np.float32)
    for _ in range(iteration_count):
        basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    scores = (centred @ basis).astype(np.float64)
    rotation = np.linalg.eigh(scores.T @ scores).eigenvectors[:, ::-1]
    return np.asarray(basis @ rotation[:, :count].astype(np.float32))
