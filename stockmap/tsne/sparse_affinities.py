"""Construction of the symmetric matrix P in compressed sparse row (CSR) format."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stockmap.tsne.types import Float32Array, IntArray
from stockmap.utils.jit import ZERO, compile_kernel

UInt32Array = NDArray[np.uint32]  # Unsigned indices let numba skip the negative-index check.

SIMD_WIDTH = 8  # Rows are zero-padded to a multiple of this, to avoid a scalar remainder loop.


class SparseAffinities(NamedTuple):
    """P in CSR format: row i is `row_starts[i]:row_starts[i + 1]` of `column_indices` and `p`."""

    row_starts: UInt32Array
    column_indices: UInt32Array
    p: Float32Array


def build_symmetric_affinities(
    neighbours: IntArray, affinities: Float32Array, min_affinity: float
) -> tuple[SparseAffinities, Float32Array]:
    """Symmetrise the (n, k) `affinities`, dropping pairs whose sum is at most `min_affinity`.

    Returns:
        P, normalised to sum to 1, and its row sums of shape (n,).
    """
    n = len(neighbours)
    out_neighbours = np.array(neighbours, np.uint32, order="C")
    counts = np.bincount(out_neighbours.ravel(), minlength=n)
    in_edges = _allocate_affinities(n, neighbours.size)
    in_edges.row_starts[1:] = counts.cumsum() - counts
    _transpose_edges(out_neighbours, affinities, *in_edges)
    edges = _allocate_affinities(n, 2 * neighbours.size + SIMD_WIDTH * n)
    row_sums = np.empty(n, np.float32)
    _merge_edges(
        out_neighbours,
        affinities,
        *in_edges,
        min_affinity,
        np.zeros(n, np.float32),
        *edges,
        row_sums,
    )
    total = row_sums.sum() or 1
    edges.p[: edges.row_starts[-1]] /= total
    return edges, row_sums / total


def _allocate_affinities(point_count: int, edge_count: int) -> SparseAffinities:
    return SparseAffinities(
        np.zeros(point_count + 1, np.uint32),
        np.zeros(edge_count, np.uint32),
        np.zeros(edge_count, "f4"),
    )


@compile_kernel
def _transpose_edges(
    out_neighbours: UInt32Array,
    affinities: Float32Array,
    row_starts: UInt32Array,
    column_indices: UInt32Array,
    p: Float32Array,
) -> None:
    """Transpose by counting sort. `row_starts[j + 1]` advances from row j's start to its end."""
    for i in range(len(out_neighbours)):
        for edge_index, j in enumerate(out_neighbours[i]):
            column_indices[row_starts[j + 1]], p[row_starts[j + 1]] = i, affinities[i, edge_index]
            row_starts[j + 1] += 1


@compile_kernel
def _merge_edges(
    out_neighbours: UInt32Array,
    affinities: Float32Array,
    in_row_starts: UInt32Array,
    in_neighbours: UInt32Array,
    in_affinities: Float32Array,
    min_affinity: float,
    sums: Float32Array,
    row_starts: UInt32Array,
    column_indices: UInt32Array,
    p: Float32Array,
    row_sums: Float32Array,
) -> None:
    end = 0
    for i in range(len(out_neighbours)):
        row = slice(in_row_starts[i], in_row_starts[i + 1])
        for endpoints, weights in (
            (out_neighbours[i], affinities[i]),
            (in_neighbours[row], in_affinities[row]),
        ):
            for edge_index, j in enumerate(endpoints):
                sums[j] += weights[edge_index]
        row_sum = ZERO
        for endpoints in out_neighbours[i], in_neighbours[row]:
            for j in endpoints:
                # Always write, then advance conditionally: a branch would be mispredicted.
                is_retained = sums[j] > min_affinity
                column_indices[end], p[end], sums[j] = j, sums[j] * is_retained, 0
                row_sum += p[end]
                end += is_retained
        end += -end % SIMD_WIDTH
        row_starts[i + 1], row_sums[i] = end, row_sum
