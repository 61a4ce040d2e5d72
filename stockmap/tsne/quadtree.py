"""Quadtree construction for the Barnes-Hut approximation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stockmap.tsne.types import Float32Array, Int32Array
from stockmap.utils.jit import ZERO, compile_kernel

# Much larger than the usual 1, because the vectorised pair loop is cheaper than tree traversal.
LEAF_SIZE = 48

# A cell holds the range `first:stop` in tree order, its centre of mass and its bounding box.
CELL_DTYPE = np.dtype(
    [(name, np.int32) for name in ("first", "stop", "first_child", "children")]
    + [(name, np.float32) for name in ("x", "y", "left", "right", "bottom", "top")]
)

CellArray = NDArray[np.void]


class Quadtree(NamedTuple):
    """A quadtree over n points, ordered so that each cell's points are contiguous.

    Attributes:
        cells: `CELL_DTYPE` records of shape (n_cells,), root first.
        order: Original point indices in tree order, shape (n,).
        x: Horizontal coordinates in tree order, shape (n,).
        y: Vertical coordinates in tree order, shape (n,).
    """

    cells: CellArray
    order: Int32Array
    x: Float32Array
    y: Float32Array


def build_quadtree(positions: Float32Array, order: Int32Array) -> Quadtree:
    """Build the quadtree of (n, 2) `positions`.

    `order` is the initial (n,) permutation. Passing the previous tree's order minimises swaps.
    """
    x, y = np.ascontiguousarray(positions.take(order, axis=0).T)
    order = order.copy()
    cells = np.empty(2 * len(order), CELL_DTYPE)  # Every parent has at least two children.
    return Quadtree(cells[: _build_cells(cells, order, x, y, np.empty(5, np.int32))], order, x, y)


@compile_kernel
def _build_cells(
    cells: CellArray, order: Int32Array, x: Float32Array, y: Float32Array, boundaries: Int32Array
) -> int:
    """Fill `cells` in breadth-first order and return the cell count."""
    cells[0]["first"] = 0
    cells[0]["stop"] = len(order)
    index, count = 0, 1
    while index < count:
        cell = cells[index]
        index += 1
        first, stop = cell["first"], cell["stop"]
        cell["left"], cell["x"], cell["right"] = _compute_min_mean_max(x[first:stop])
        cell["bottom"], cell["y"], cell["top"] = _compute_min_mean_max(y[first:stop])
        cell["first_child"], cell["children"] = count, 0
        if stop - first <= LEAF_SIZE:
            continue
        middle_x, middle_y = (cell["left"] + cell["right"]) / 2, (cell["bottom"] + cell["top"]) / 2
        boundaries[0], boundaries[4] = first, stop
        boundaries[2] = _partition_points(x, y, order, first, stop, middle_x)
        boundaries[1] = _partition_points(y, x, order, first, boundaries[2], middle_y)
        boundaries[3] = _partition_points(y, x, order, boundaries[2], stop, middle_y)
        for quadrant in range(4):
            # Coincident points all fall in one quadrant, so their cell remains a leaf.
            if 0 < boundaries[quadrant + 1] - boundaries[quadrant] < stop - first:
                cells[count]["first"] = boundaries[quadrant]
                cells[count]["stop"] = boundaries[quadrant + 1]
                cell["children"] += 1
                count += 1
    return count


@compile_kernel
def _compute_min_mean_max(values: Float32Array) -> tuple[float, float, float]:
    low = high = values[0]
    total = ZERO
    for i in range(len(values)):
        low, high = min(low, values[i]), max(high, values[i])
        total += values[i]
    return low, float(total) / len(values), high


@compile_kernel
def _partition_points(
    split_coordinates: Float32Array,
    other_coordinates: Float32Array,
    order: Int32Array,
    first: int,
    stop: int,
    pivot: float,
) -> int:
    """Hoare-partition `first:stop` in place and return the end index of values below `pivot`."""
    last = stop - 1
    while first <= last:
        if split_coordinates[first] < pivot:
            first += 1
        elif split_coordinates[last] >= pivot:
            last -= 1
        else:
            split_coordinates[first], split_coordinates[last] = (
                split_coordinates[last],
                split_coordinates[first],
            )
            other_coordinates[first], other_coordinates[last] = (
                other_coordinates[last],
                other_coordinates[first],
            )
            order[first], order[last] = order[last], order[first]
            first, last = first + 1, last - 1
    return first
