"""Non-overlapping label placement, next to each marker or joined to it by a leader line.

The view is a grid of cells. Each grid row is an integer bitmask of occupied cells, so a
collision test takes a few ANDs. Candidate positions are precomputed with NumPy.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stockmap.stats.arrays import BoolArray, FloatArray, IndexArray

CELL_SIZE_PX = 4
# Anchor directions: right, left, above, below, then the four corners.
_ANCHOR_OFFSETS = np.array([(1, 0), (-1, 0), (0, -1), (0, 1), (1, -1), (-1, 1), (-1, -1), (1, 1)])
_ANCHOR_UNIT_VECTORS = _ANCHOR_OFFSETS / np.linalg.norm(_ANCHOR_OFFSETS, axis=1, keepdims=True)
_LEADER_LENGTHS_PX = (8, 18, 30)
_NAME_GAP_CELLS = 2  # Minimum horizontal distance between region names.
_MAX_LEADER_ATTEMPTS = 12  # Cheapest leader line positions that are tried per label.
# Twelve directions in steps of 150°, so that consecutive attempts are far apart.
_RING_DIRECTIONS = [(np.cos(angle), np.sin(angle)) for angle in np.arange(12) * 5 * np.pi / 6]
# Points along a leader line that are tested against names, closer together than a name is high.
_LEADER_SAMPLE_FRACTIONS = np.array([0.3, 0.6, 0.9])


class LabelBox(NamedTuple):
    """The pixel rectangle of the label for dataset row `row`."""

    row: int
    x: int  # `x` and `y` are the top left corner.
    y: int
    width: int
    height: int
    has_leader_line: bool = False  # Only a label with a leader line may cover other markers.


class _Candidates(NamedTuple):
    """Candidate boxes in cell units, as arrays of shape (n_markers, n_positions)."""

    left: IndexArray
    top: IndexArray
    is_in_view: BoolArray
    conflict_counts: IndexArray  # Other markers under the box or as near as the labelled one.


class LabelPlacer:
    """Greedy label placement for one frame. Place labels in descending priority."""

    def __init__(
        self, centres: FloatArray, width: float, height: float, origin: FloatArray
    ) -> None:
        # The grid moves with the map, so that panning does not reshuffle the labels.
        self._grid_offset: list[int] = (origin % CELL_SIZE_PX - CELL_SIZE_PX).astype(int).tolist()
        self._column_count = max(int((width - self._grid_offset[0]) // CELL_SIZE_PX), 1)
        self._row_count = max(int((height - self._grid_offset[1]) // CELL_SIZE_PX), 1)
        self._occupancy_bits = [0] * self._row_count
        self.name_boxes: list[LabelBox] = []
        self._name_mask = np.zeros((self._row_count, self._column_count), bool)
        # Markers just outside the view are clamped to its edge.
        x, y = np.clip(
            (centres - self._grid_offset) // CELL_SIZE_PX,
            0,
            (self._column_count - 1, self._row_count - 1),
        ).T
        sums = np.zeros((self._row_count + 1, self._column_count + 1), np.int32)
        np.add.at(sums, (y.astype(np.intp) + 1, x.astype(np.intp) + 1), 1)
        self._summed_area_table = sums.cumsum(axis=1, out=sums).cumsum(axis=0, out=sums).ravel()

    def reserve_rect(self, x: float, y: float, width: float, height: float) -> None:
        """Exclude a pixel rectangle from label placement."""
        left, right = (
            max(round((edge - self._grid_offset[0]) / CELL_SIZE_PX), 0) for edge in (x, x + width)
        )
        top, bottom = (
            max(round((edge - self._grid_offset[1]) / CELL_SIZE_PX), 0) for edge in (y, y + height)
        )
        bits = (1 << min(right, self._column_count)) - (1 << min(left, self._column_count))
        for grid_row in range(top, min(bottom, self._row_count)):
            self._occupancy_bits[grid_row] |= bits

    def reserve_circle(self, centre: FloatArray, radius: float) -> None:
        """Exclude the bounding square of a circle from label placement."""
        x, y = centre.tolist()
        self.reserve_rect(x - radius, y - radius, 2 * radius, 2 * radius)

    @staticmethod
    def round_up_size(width: float, height: float) -> tuple[int, int]:
        """Return a size in pixels, rounded up to whole cells."""
        return _to_cell_count(width) * CELL_SIZE_PX, _to_cell_count(height) * CELL_SIZE_PX

    def snap_to_grid(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the pixel coordinates of the cell edges that are nearest to `x` and `y`."""
        x_offset, y_offset = self._grid_offset
        return (
            np.rint((x - x_offset) / CELL_SIZE_PX) * CELL_SIZE_PX + x_offset,
            np.rint((y - y_offset) / CELL_SIZE_PX) * CELL_SIZE_PX + y_offset,
        )

    def count_markers_near(
        self, lefts: FloatArray, tops: FloatArray, width: int, height: int, margin: float
    ) -> IndexArray:
        """Count the markers within `margin` pixels of each box, in shape (n_lefts, n_tops)."""
        x, y = (
            np.rint(
                (np.array([starts - margin, starts + length + margin]) - offset) / CELL_SIZE_PX
            ).astype(np.intp)
            for starts, length, offset in zip(
                (lefts, tops), (width, height), self._grid_offset, strict=True
            )
        )
        return self._count_markers_in(x[0, :, None], y[:1], x[1, :, None], y[1:])

    def try_occupy_name(self, box: LabelBox) -> bool:
        """Occupy the grid-aligned `box` if it is free and in view. Leader lines then avoid it."""
        left = (box.x - self._grid_offset[0]) // CELL_SIZE_PX
        top = (box.y - self._grid_offset[1]) // CELL_SIZE_PX
        width_cells, height_cells = box.width // CELL_SIZE_PX, box.height // CELL_SIZE_PX
        # A gap keeps two names from reading as one.
        margin_cells = self._name_mask[
            max(top - 1, 0) : top + height_cells + 1,
            max(left - _NAME_GAP_CELLS, 0) : left + width_cells + _NAME_GAP_CELLS,
        ]
        is_free = not margin_cells.any() and self._try_occupy(left, top, width_cells, height_cells)
        if is_free:
            self.name_boxes.append(box)
            self._name_mask[top : top + height_cells, left : left + width_cells] = True
        return is_free

    def place_required_labels(
        self,
        rows: IndexArray,
        centres: FloatArray,
        radii: FloatArray,
        widths: FloatArray,
        height: int,
    ) -> list[LabelBox]:
        """Place high-priority labels, with longer leader lines where necessary."""
        boxes = self.place_optional_labels(rows, centres, radii, widths, height, len(rows))
        placed_rows = {label.row for label in boxes}
        # With thousands of holdings most cannot fit, and searching far for each would stall.
        rings = range(3, min(2_500 // len(rows), 24))
        for row, point, width in zip(rows.tolist(), centres, widths.tolist(), strict=True):
            if row in placed_rows:
                continue
            size = _to_cell_count(width), _to_cell_count(height)
            for corner in self._iter_ring_positions(point, *size, rings):
                if self._try_occupy(*corner, *size):
                    boxes.append(self._to_label_box(row, *corner, *size, has_leader=True))
                    break
        return boxes

    def place_optional_labels(
        self,
        rows: IndexArray,
        centres: FloatArray,
        radii: FloatArray,
        widths: FloatArray,
        height: int,
        leader_count: int,
    ) -> list[LabelBox]:
        """Place the labels that fit, in order; the first `leader_count` may use leader lines."""
        width_cells = np.ceil(widths / CELL_SIZE_PX).astype(np.intp)
        height_cells = _to_cell_count(height)
        adjacent = self._compute_candidates(centres, radii, width_cells, height_cells, (0,))
        distant = self._compute_candidates(
            centres[:leader_count],
            radii[:leader_count],
            width_cells[:leader_count],
            height_cells,
            _LEADER_LENGTHS_PX,
        )
        # Prefer a short leader line, even if its label covers a marker or two.
        costs = (
            distant.conflict_counts
            + np.repeat(np.arange(len(_LEADER_LENGTHS_PX)), len(_ANCHOR_OFFSETS)) * 1.5
        )
        is_allowed = distant.is_in_view & ~self._find_name_crossings(
            centres[:leader_count], distant, width_cells[:leader_count], height_cells
        )
        # For each label, the (left, top, has_leader) positions to try, in order.
        attempts: list[list[tuple[int, int, bool]]] = [[] for _ in rows]
        unambiguous = np.nonzero(adjacent.is_in_view & (adjacent.conflict_counts == 0))
        for index, left, top in zip(
            unambiguous[0].tolist(),
            adjacent.left[unambiguous].tolist(),
            adjacent.top[unambiguous].tolist(),
            strict=True,
        ):
            attempts[index].append((left, top, False))
        cost_order = np.argsort(np.where(is_allowed, costs, np.inf), axis=1, kind="stable")
        cheapest = cost_order[:, :_MAX_LEADER_ATTEMPTS]
        lefts = np.take_along_axis(distant.left, cheapest, axis=1).tolist()
        tops = np.take_along_axis(distant.top, cheapest, axis=1).tolist()
        allowed_counts = is_allowed.sum(axis=1).tolist()
        for row_attempts, left, top, count in zip(
            attempts, lefts, tops, allowed_counts, strict=False
        ):
            row_attempts += zip(left, top, [True] * count, strict=False)

        boxes = []
        for row, label_width_cells, row_attempts in zip(
            rows.tolist(), width_cells.tolist(), attempts, strict=True
        ):
            for left, top, has_leader in row_attempts:
                if self._try_occupy(left, top, label_width_cells, height_cells):
                    boxes.append(
                        self._to_label_box(
                            row, left, top, label_width_cells, height_cells, has_leader
                        )
                    )
                    break
        return boxes

    def _find_name_crossings(
        self, centres: FloatArray, boxes: _Candidates, width_cells: IndexArray, height_cells: int
    ) -> BoolArray:
        """Return a mask of the `boxes` whose leader line would cross a region's name."""
        x, y = ((centres - self._grid_offset) / CELL_SIZE_PX).T[:, :, None]
        dx = np.clip(x, boxes.left, boxes.left + width_cells[:, None]) - x
        dy = np.clip(y, boxes.top, boxes.top + height_cells) - y
        fractions = _LEADER_SAMPLE_FRACTIONS[:, None, None]
        columns = np.clip((x + fractions * dx).astype(np.intp), 0, self._column_count - 1)
        rows = np.clip((y + fractions * dy).astype(np.intp), 0, self._row_count - 1)
        return np.asarray(self._name_mask[rows, columns].any(axis=0))

    def _compute_candidates(
        self,
        centres: FloatArray,
        radii: FloatArray,
        width_cells: IndexArray,
        height_cells: int,
        leader_lengths: tuple[int, ...],
    ) -> _Candidates:
        sides = np.tile(_ANCHOR_OFFSETS, (len(leader_lengths), 1)).T
        directions = np.tile(_ANCHOR_UNIT_VECTORS, (len(leader_lengths), 1)).T
        distances = (
            radii[:, None] + 1 + np.repeat(leader_lengths, len(_ANCHOR_OFFSETS))
        ) / CELL_SIZE_PX
        x, y = ((centres - self._grid_offset) / CELL_SIZE_PX).T[:, :, None]
        half_widths = width_cells[:, None] / 2
        left = np.rint(x + directions[0] * distances + (sides[0] - 1) * half_widths).astype(np.intp)
        top = np.rint(y + directions[1] * distances + (sides[1] - 1) * height_cells / 2).astype(
            np.intp
        )
        right, bottom = left + width_cells[:, None], top + height_cells
        is_in_view = (
            (left > 0) & (top > 0) & (right <= self._column_count) & (bottom <= self._row_count)
        )
        margin = np.intp(0)
        self_count = 0
        if leader_lengths == (0,):  # Without a leader line, any equally near marker is ambiguous.
            dx, dy = np.maximum(left - x, x - right), np.maximum(top - y, y - bottom)
            margin = np.hypot(np.maximum(dx, 0), np.maximum(dy, 0)).astype(np.intp) + 1
            self_count = 1
        conflict_counts = (
            self._count_markers_in(left - margin, top - margin, right + margin, bottom + margin)
            - self_count
        )
        return _Candidates(left, top, is_in_view, conflict_counts)

    def _count_markers_in(
        self, left: IndexArray, top: IndexArray, right: IndexArray, bottom: IndexArray
    ) -> IndexArray:
        x = np.minimum(np.maximum([right, left, left, right], 0), self._column_count)
        y = np.minimum(np.maximum([bottom, top, bottom, top], 0), self._row_count)
        sums = self._summed_area_table[y * (self._column_count + 1) + x]
        count: IndexArray = sums[0] + sums[1] - sums[2] - sums[3]
        return count

    def _iter_ring_positions(
        self, point: FloatArray, width_cells: int, height_cells: int, rings: range
    ) -> Iterator[tuple[int, int]]:
        x, y = ((point - self._grid_offset) / CELL_SIZE_PX).tolist()
        for ring in rings:
            for dx, dy in _RING_DIRECTIONS:
                yield (
                    int(x + dx * (3 * ring + width_cells / 2) - width_cells / 2),
                    int(y + dy * 3 * ring - height_cells / 2),
                )

    def _try_occupy(self, left: int, top: int, width_cells: int, height_cells: int) -> bool:
        if (
            left < 1
            or top < 1
            or left + width_cells > self._column_count
            or top + height_cells > self._row_count
        ):
            return False
        occupancy = self._occupancy_bits
        bits = ((1 << width_cells) - 1) << left
        grid_rows = range(top, top + height_cells)
        for grid_row in grid_rows:
            if occupancy[grid_row] & bits:
                return False
        for grid_row in grid_rows:
            occupancy[grid_row] |= bits
        return True

    def _to_label_box(
        self, row: int, left: int, top: int, width_cells: int, height_cells: int, has_leader: bool
    ) -> LabelBox:
        x = left * CELL_SIZE_PX + self._grid_offset[0]
        y = top * CELL_SIZE_PX + self._grid_offset[1]
        return LabelBox(
            row, x, y, width_cells * CELL_SIZE_PX, height_cells * CELL_SIZE_PX, has_leader
        )


def _to_cell_count(length: float) -> int:
    return math.ceil(length / CELL_SIZE_PX)
