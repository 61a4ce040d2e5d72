"""Input and output types of the t-SNE engine, and helpers that its stages share."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stockmap.utils.errors import InputError

FloatArray = NDArray[np.floating[Any]]
Float32Array = NDArray[np.float32]
Float64Array = NDArray[np.float64]
ComplexArray = NDArray[np.complexfloating[Any, Any]]
IntArray = NDArray[np.integer[Any]]
Int32Array = NDArray[np.int32]
BoolArray = NDArray[np.bool_]

NEIGHBOURS_PER_PERPLEXITY = 3
BARNES_HUT_MIN_POINTS = 700  # Below this, an exact run takes less time than importing numba.


@dataclass(frozen=True)
class NeighbourGraph:
    """A k-nearest-neighbour graph of n points.

    Attributes:
        indices: Each point's neighbours, nearest first and excluding itself, shape (n, k).
        distances: The corresponding distances, shape (n, k). They are not squared again, so use 1 -
            cosine or squared Euclidean. Infinity marks an unknown pair, which gets no affinity.

    Raises:
        InputError: If the shapes are invalid or an index is not an integer in [0, n).
    """

    indices: IntArray
    distances: FloatArray

    def __post_init__(self) -> None:
        # The numba kernels do no bounds checking.
        indices = self.indices
        if indices.ndim != 2 or indices.shape != self.distances.shape:
            raise InputError(
                "indices and distances must have the same shape (n, k), "
                f"got {indices.shape} and {self.distances.shape}."
            )
        if indices.dtype.kind not in "iu" or ((indices < 0) | (indices >= len(indices))).any():
            raise InputError(f"indices must be integers in the range [0, {len(indices)}).")


@dataclass(frozen=True)
class Frame:
    """A snapshot of the embedding during optimisation.

    Attributes:
        step: Number of completed steps.
        steps: Total number of steps in the run.
        positions: Coordinates of shape (n, 2). The caller may modify them.
    """

    step: int
    steps: int
    positions: Float64Array


def clamp_perplexity(n: int, perplexity: float) -> float:
    """Cap the perplexity to suit the number of points.

    A perplexity near `n` would make P uniform and the embedding uninformative.

    Args:
        n: Number of points.
        perplexity: Requested perplexity.

    Returns:
        The smaller of `perplexity` and max((n - 1) / 3, 1.5).

    Raises:
        InputError: If `perplexity` is less than 1 or not finite.
    """
    if not 1 <= perplexity < math.inf:
        raise InputError(f"perplexity must be a finite number >= 1, got {perplexity}.")
    return float(min(perplexity, max((n - 1) / NEIGHBOURS_PER_PERPLEXITY, 1.5)))


def neighbour_count(n: int, perplexity: float) -> int:
    """Return the number of neighbours that hold nearly all of a point's affinity.

    Args:
        n: Number of points.
        perplexity: Requested perplexity, capped by `clamp_perplexity`.

    Returns:
        Three times the perplexity (twice from `BARNES_HUT_MIN_POINTS` points), rounded up and
            capped at n - 1.

    Raises:
        InputError: If `perplexity` is less than 1 or not finite.
    """
    # Barnes-Hut prunes the weakest edges, which include most of the farthest third.
    neighbours_per_perplexity = NEIGHBOURS_PER_PERPLEXITY if n < BARNES_HUT_MIN_POINTS else 2
    requested_count = math.ceil(neighbours_per_perplexity * clamp_perplexity(n, perplexity))
    return max(min(requested_count, n - 1), 0)


def to_complex_view(positions: FloatArray) -> ComplexArray:
    """Return a view of row-major (n, 2) `positions` as n complex numbers x + iy."""
    points: ComplexArray = positions.view("c8" if positions.itemsize == 4 else "c16")[:, 0]
    return points


def compute_rms_radius(positions: FloatArray) -> float:
    """Return the RMS distance of row-major (n, 2) `positions` from their centroid."""
    points = to_complex_view(positions)
    offsets = np.abs(points - points.sum() / len(points))
    return math.sqrt((offsets * offsets).sum() / len(points))
