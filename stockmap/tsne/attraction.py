"""Attractive t-SNE forces: on point i, Σⱼ pᵢⱼ (yⱼ - yᵢ) / (1 + distance²)."""

import numpy as np

from stockmap.tsne.sparse_affinities import SIMD_WIDTH, SparseAffinities, UInt32Array
from stockmap.tsne.types import ComplexArray, Float32Array, to_complex_view
from stockmap.utils.jit import ONE, ZERO, compile_kernel


def compute_attraction(edges: SparseAffinities, positions: Float32Array) -> Float32Array:
    """Return the attractive forces at `positions`, summed over `edges`; both have shape (n, 2)."""
    forces = np.empty_like(positions)
    scratch = np.empty((len(positions) + SIMD_WIDTH, 2), np.float32)
    _sum_attraction(
        *edges, to_complex_view(positions), to_complex_view(scratch), scratch.ravel(), forces
    )
    return forces


@compile_kernel
def _sum_attraction(
    row_starts: UInt32Array,
    column_indices: UInt32Array,
    p: Float32Array,
    points: ComplexArray,
    gathered: ComplexArray,
    coordinates: Float32Array,
    forces: Float32Array,
) -> None:
    for i in range(len(points)):
        row = column_indices[row_starts[i] : row_starts[i + 1]]
        weights = p[row_starts[i] : row_starts[i + 1]]
        # Copying the neighbours to a contiguous buffer is three times faster than the gather
        # instructions that LLVM would emit. `coordinates` is a float view of `gathered`.
        for j in range(len(row)):
            gathered[j] = points[row[j]]
        x, y = points[i].real, points[i].imag
        force_x = force_y = ZERO
        for j in range(len(row)):
            dx, dy = coordinates[2 * j] - x, coordinates[2 * j + 1] - y
            w = weights[j] / (ONE + dx * dx + dy * dy)
            force_x += w * dx
            force_y += w * dy
        forces[i, 0], forces[i, 1] = force_x, force_y
