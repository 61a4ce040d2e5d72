"""The t-SNE cost function and its gradient.

The force on a point is -1/4 of the gradient of the KL divergence. Small inputs use exact, dense
matrix products, which need no compilation; large inputs use the Barnes-Hut approximation.
"""

from concurrent.futures import Executor
from contextlib import nullcontext
from typing import TYPE_CHECKING

import numpy as np

from stockmap.tsne.affinities import compute_affinities, joint_probabilities
from stockmap.tsne.types import (
    BARNES_HUT_MIN_POINTS,
    Float32Array,
    Float64Array,
    FloatArray,
    NeighbourGraph,
)
from stockmap.utils.threads import limit_blas_threads

if TYPE_CHECKING:
    from stockmap.tsne.barnes_hut import BarnesHutForces

_MAX_UNTHREADED_POINTS = 64  # Up to this, limiting BLAS threads takes longer than the products.
# Squared distance from the origin up to which the float32 sums are accurate to 1%.
_MAX_STABLE_SQUARED_NORM = 1e4


class ExactForces:
    """Callable that computes the exact (n, 2) forces from a dense (n, n) matrix P.

    With w = 1 / (1 + distance²), the force on point i is Σⱼ (pᵢⱼ - w / Σw) w (yⱼ - yᵢ).
    """

    def __init__(self, p: Float64Array) -> None:
        self._p = p.astype(np.float32)
        self.p_row_sums = self._p.sum(axis=1)
        self._origin_index = self.p_row_sums.argmax()
        self._student_weights = np.empty_like(self._p)
        self._force_coefficients = np.empty_like(self._p)
        self._left_factors, self._right_factors = np.ones((2, 4, len(p)), np.float32)

    def __call__(self, positions: Float32Array, exaggeration: float) -> Float32Array:
        w = self._student_weights
        coefficients = self._force_coefficients
        left, right = self._left_factors, self._right_factors
        # (x, y, 1, |y|² + ½) · (-2x, -2y, |y|² + ½, 1) = 1 + distance². To limit cancellation,
        # the origin is moved to one of the points, and at large norms the result is clamped to 1.
        np.subtract(positions.T, positions[self._origin_index, :, None], out=left[:2])
        np.multiply(left[:2], -2, out=right[:2])
        left[3] = right[2] = left[0] * left[0] + left[1] * left[1] + 0.5
        with limit_blas_threads() if len(w) > _MAX_UNTHREADED_POINTS else nullcontext():
            np.matmul(left.T, right, out=w)
            if left[3].max() > _MAX_STABLE_SQUARED_NORM:
                np.maximum(w, left[2], out=w)
            np.divide(1, w, out=w)
            w.ravel()[:: len(w) + 1] = 0
            np.multiply(w, -1 / (exaggeration * max((w @ left[2]).sum(), 1e-6)), out=coefficients)
            coefficients += self._p
            coefficients *= w
            sums = np.vecmat(left[:3], coefficients)  # `@` would copy `coefficients` first.
        return np.ascontiguousarray((sums[:2] - sums[2] * left[:2]).T)


def student_q(positions: FloatArray) -> Float64Array:
    """Compute the dense matrix Q of output affinities with the Student-t kernel.

    Args:
        positions: Coordinates of shape (n, 2).

    Returns:
        Array of shape (n, n) proportional to 1 / (1 + distance²), with a zero diagonal. It sums to
            1 if n > 1.
    """
    x, y = np.asarray(positions, dtype=np.float64).T
    weights: Float64Array = 1 / (1 + np.subtract.outer(x, x) ** 2 + np.subtract.outer(y, y) ** 2)
    np.fill_diagonal(weights, 0)
    return weights / (float(weights.sum()) or 1)


def kl_divergence(p: FloatArray, positions: FloatArray) -> float:
    """Compute the Kullback-Leibler divergence KL(P ‖ Q), the cost that t-SNE minimises.

    Args:
        p: Input affinities of shape (n, n), as from `joint_probabilities`.
        positions: Coordinates of shape (n, 2), from which Q is computed.

    Returns:
        The divergence in nats.
    """
    is_positive = p > 0
    return float(
        np.sum(p[is_positive] * np.log(p[is_positive] / student_q(positions)[is_positive]))
    )


class ForceField:
    """Preconditioned forces for one run: exact for small inputs, Barnes-Hut for large ones."""

    def __init__(self, graph: NeighbourGraph, perplexity: float, executor: Executor) -> None:
        n = len(graph.indices)
        self._backend: ExactForces | BarnesHutForces
        if n < BARNES_HUT_MIN_POINTS:
            self._backend = ExactForces(joint_probabilities(graph, perplexity))
        else:
            from stockmap.tsne import barnes_hut

            affinities = compute_affinities(graph, perplexity)
            self._backend = barnes_hut.BarnesHutForces(graph.indices, affinities, executor)
        p_row_sums = self._backend.p_row_sums
        self.is_isolated = p_row_sums == 0  # Points with no known neighbour.
        # Diagonal preconditioning by the row sums of P lets hubs and weakly connected points
        # use the same learning rate.
        self._preconditioner = np.repeat(np.maximum(p_row_sums, 0.5 / n)[:, None], 2, axis=1)

    def compute_forces(self, positions: Float32Array, exaggeration: float = 1) -> Float32Array:
        """Return the preconditioned forces at `positions`; both have shape (n, 2).

        The repulsion is divided by `exaggeration`, which is equivalent to multiplying P by it and
        dividing the learning rate by it.
        """
        forces = self._backend(positions, exaggeration)
        forces /= self._preconditioner
        return forces

    def compute_scale_gradient(self, positions: Float32Array, forces: Float32Array) -> float:
        """Return -1/4 of the derivative of the cost with respect to the embedding's log scale."""
        radial_terms = forces * self._preconditioner * positions
        radial_terms[self.is_isolated] = 0  # No attraction balances these points' repulsion.
        return float(radial_terms.sum())
