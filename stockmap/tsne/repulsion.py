"""Repulsive t-SNE forces by the Barnes-Hut approximation.

With w = 1 / (1 + distance²) and Z the sum of w over all pairs, the force on point i is Σⱼ w² (yᵢ -
yⱼ) / Z.
"""

from concurrent.futures import Executor
from functools import partial

import numpy as np

from stockmap.tsne.quadtree import CellArray, Quadtree
from stockmap.tsne.types import Float32Array, Int32Array
from stockmap.utils.jit import ONE, ZERO, compile_kernel
from stockmap.utils.threads import submit_with_fallback

# A cell is treated as a point mass if its diagonal is less than this fraction of its distance.
OPENING_ANGLE = 0.9
# w is flat near zero, so a cell much smaller than one unit can be approximated even when close.
_SOFTENING = 0.25
_WORKER_POINT_FRACTION = 0.35  # Less than half, as the worker thread also computes the attraction.
_SIMD_WIDTH = 16  # Sources are padded to a multiple of this, to avoid a scalar remainder loop.


def compute_repulsion(
    tree: Quadtree, opening_angle: float = OPENING_ANGLE, executor: Executor | None = None
) -> Float32Array:
    """Return the (n, 2) repulsive forces, treating each distant cell as a point mass."""
    n = len(tree.order)
    forces = np.empty((n, 2), np.float32)

    def compute_range(first: int, stop: int) -> float:
        stack = np.empty(len(tree.cells), np.int32)
        sources = np.empty((3, n + _SIMD_WIDTH), "f4")
        return _sum_leaf_repulsion(*tree, first, stop, opening_angle, stack, sources, forces)

    # Always two parts, so that rounding does not depend on the thread count.
    split_index = int(_WORKER_POINT_FRACTION * n)
    get_worker_sum = submit_with_fallback(partial(compute_range, 0, split_index), executor)
    weight_sum = compute_range(split_index, n) + get_worker_sum()
    forces /= max(weight_sum - len(forces), 1e-6)  # Excludes each point's self-weight of 1.
    return forces


@compile_kernel
def _sum_repulsion(
    x: Float32Array,
    y: Float32Array,
    rows: Int32Array,
    sources: Float32Array,
    source_count: int,
    forces: Float32Array,
) -> float:
    """Write the unnormalised forces at `x`, `y` to `forces[rows]` and return the sum of w.

    The three rows of `sources` hold x, y and mass; the first `source_count` columns are used.
    """
    padded_count = (source_count + _SIMD_WIDTH - 1) // _SIMD_WIDTH * _SIMD_WIDTH
    for j in range(source_count, padded_count):
        sources[0, j] = sources[1, j] = sources[2, j] = 0
    weight_sum = 0.0
    for i in range(len(x)):
        force_x = force_y = weight = ZERO
        for j in range(padded_count):
            dx, dy = x[i] - sources[0, j], y[i] - sources[1, j]
            w = ONE / (ONE + dx * dx + dy * dy)
            weight += sources[2, j] * w
            force_x += sources[2, j] * w * w * dx
            force_y += sources[2, j] * w * w * dy
        forces[rows[i], 0], forces[rows[i], 1] = force_x, force_y
        weight_sum += float(weight)
    return weight_sum


@compile_kernel
def _sum_leaf_repulsion(
    cells: CellArray,
    order: Int32Array,
    x: Float32Array,
    y: Float32Array,
    first: int,
    stop: int,
    opening_angle: float,
    stack: Int32Array,
    sources: Float32Array,
    forces: Float32Array,
) -> float:
    """Traverse the tree once per leaf starting in `first:stop`; write forces, return Σw."""
    weight_sum = 0.0
    for leaf in cells:
        if leaf["children"] or not first <= leaf["first"] < stop:
            continue
        stack[0] = 0
        stack_size, source_count = 1, 0
        while stack_size:
            stack_size -= 1
            cell = cells[stack[stack_size]]
            dx = max(leaf["left"] - cell["x"], cell["x"] - leaf["right"], ZERO)
            dy = max(leaf["bottom"] - cell["y"], cell["y"] - leaf["top"], ZERO)
            width, height = cell["right"] - cell["left"], cell["top"] - cell["bottom"]
            if width * width + height * height < opening_angle * opening_angle * (
                dx * dx + dy * dy + _SOFTENING
            ):
                sources[0, source_count], sources[1, source_count] = cell["x"], cell["y"]
                sources[2, source_count] = cell["stop"] - cell["first"]
                source_count += 1
            elif cell["children"]:
                for child in range(cell["children"]):
                    stack[stack_size] = cell["first_child"] + child
                    stack_size += 1
            else:
                for j in range(cell["first"], cell["stop"]):
                    sources[0, source_count] = x[j]
                    sources[1, source_count] = y[j]
                    sources[2, source_count] = ONE
                    source_count += 1
        leaf_rows = slice(leaf["first"], leaf["stop"])
        weight_sum += _sum_repulsion(
            x[leaf_rows], y[leaf_rows], order[leaf_rows], sources, source_count, forces
        )
    return weight_sum
