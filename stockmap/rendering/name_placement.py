"""Choice of the position of a region's name: clear of rings, and over as few markers as possible.

Candidates form a grid around the region, so every distance separates into an x and a y term.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stockmap.rendering.label_placement import LabelBox, LabelPlacer
from stockmap.stats.arrays import BoolArray, FloatArray

# Candidate offsets from the region's centre, as fractions of the search range.
_X_FRACTIONS = np.linspace(-1, 1, 21)
_Y_FRACTIONS = np.linspace(-1, 1, 41)
_SEARCH_RANGE_SPREADS = 2.2  # In standard deviations of the region's markers.
_SEARCH_MARGIN_PX = 20
_MAX_SAMPLE_SIZE = 48  # Members that represent the region's outline.
_NEIGHBOURHOOD_PX = 14  # A reader associates a name with the markers within this distance.
# Cost weights. Marker counts enter as log(1 + n), so that a name in a uniformly dense area stays
# central.
_COVERAGE_COST = 1.7
_LANDMARK_COST = 4
_FOREIGN_MARKER_COST = 0.7
_MEMBER_REWARD = 0.3  # Attaches a name to the bulk of its region, and not to one outlier.
_OFFSET_COST = 1.5
_FAR_OFFSET_PX = 170  # The offset that costs 1, which keeps a large region's name off its tips.
_BELOW_COST = 0.25  # A name reads as a heading, so above is better than below.

type GridIndex = tuple[int, int]


class Obstacles(NamedTuple):
    """Circles that names avoid, as arrays of shape (n_circles, 3): x, y and radius in pixels."""

    rings: FloatArray  # Never covered.
    landmarks: FloatArray  # Markers that lose their label if they are covered.
    marker_radius: float  # Of an ordinary marker.


def place_name(
    placer: LabelPlacer,
    obstacles: Obstacles,
    members: FloatArray,
    size: tuple[int, int],
    kept_index: GridIndex | None,
) -> tuple[LabelBox, GridIndex] | None:
    """Occupy the best free box for a name, and return it with its index among the candidates.

    Args:
        placer: Supplies the marker counts and the boxes that are already occupied.
        obstacles: The rings and landmarks to avoid.
        members: Pixel positions of the region's visible markers, of shape (n_members, 2).
        size: The name's width and height in pixels.
        kept_index: An earlier result to keep at any cost, provided that its box is free. Without
            one the result depends on the scene alone, so a map reopens and exports as it looked.

    Returns:
        None if no candidate is free.
    """
    width, height = placer.round_up_size(*size)
    axes = np.ascontiguousarray(members.T)  # NumPy is slow along an axis of length 2.
    centre = axes.sum(axis=1, keepdims=True) / len(members)
    spreads = np.sqrt(np.square(axes - centre).sum(axis=1) / len(members))
    x_range, y_range = (_SEARCH_RANGE_SPREADS * spreads + _SEARCH_MARGIN_PX).tolist()
    lefts, tops = placer.snap_to_grid(
        centre[0] - width / 2 + _X_FRACTIONS * (x_range + width / 2),
        centre[1] - height / 2 + _Y_FRACTIONS * (y_range + height / 2),
    )
    grid = _CandidateGrid(lefts, tops, width, height)

    def get_box(column: int, row: int) -> LabelBox:
        return LabelBox(0, int(lefts[column]), int(tops[row]), width, height)

    def iter_indices() -> Iterator[GridIndex]:
        if kept_index and not is_covered(obstacles.rings, [get_box(*kept_index)]).any():
            yield kept_index
        costs = _compute_costs(grid, placer, obstacles, members)
        order = costs.argsort(axis=None, kind="stable")
        is_allowed = grid.count_circles(obstacles.rings) == 0
        for flat_index in order[is_allowed.ravel()[order]].tolist():
            yield divmod(flat_index, len(tops))

    for column, row in iter_indices():
        box = get_box(column, row)
        if placer.try_occupy_name(box):
            return box, (column, row)
    return None


def is_covered(circles: FloatArray, boxes: list[LabelBox]) -> BoolArray:
    """Return a mask of the `circles`, of shape (n_circles, 3), that intersect any of `boxes`."""
    _, lefts, tops, widths, heights, _ = np.array(boxes, float).reshape(-1, 6).T
    x, y, radii = circles.T
    squared_gaps = _compute_gaps(lefts, widths, x) ** 2 + _compute_gaps(tops, heights, y) ** 2
    return np.asarray((squared_gaps < radii**2).any(axis=0))


class _CandidateGrid(NamedTuple):
    """Boxes of one size at each combination of `lefts` and `tops`, in pixels."""

    lefts: FloatArray
    tops: FloatArray
    width: int
    height: int

    def compute_squared_gaps(self, points: FloatArray) -> FloatArray:
        """Return squared distances to `points`, of shape (n_points, n_lefts, n_tops)."""
        x_gaps = _compute_gaps(self.lefts, self.width, points[:, 0]).T.astype(np.float32)
        y_gaps = _compute_gaps(self.tops, self.height, points[:, 1]).T.astype(np.float32)
        return np.square(x_gaps, order="C")[:, :, None] + np.square(y_gaps, order="C")[:, None]

    def count_circles(self, circles: FloatArray) -> FloatArray:
        """Return how many `circles` each box intersects, of shape (n_lefts, n_tops)."""
        x, y, radii = circles.T
        nearby = circles[
            (x + radii > self.lefts[0])
            & (x - radii < self.lefts[-1] + self.width)
            & (y + radii > self.tops[0])
            & (y - radii < self.tops[-1] + self.height)
        ]
        if not len(nearby):
            return np.zeros((len(self.lefts), len(self.tops)))
        return np.asarray((self.compute_squared_gaps(nearby) < nearby[:, 2:, None] ** 2).sum(0))


def _compute_costs(
    grid: _CandidateGrid, placer: LabelPlacer, obstacles: Obstacles, members: FloatArray
) -> FloatArray:
    """Return the cost of each box of `grid`, of shape (n_lefts, n_tops)."""
    covered_counts = placer.count_markers_near(*grid, obstacles.marker_radius + 1)
    near_x = _compute_gaps(grid.lefts, grid.width, members[:, 0]) <= _NEIGHBOURHOOD_PX
    near_y = _compute_gaps(grid.tops, grid.height, members[:, 1]) <= _NEIGHBOURHOOD_PX
    member_counts = near_x.astype(np.float32) @ near_y.T.astype(np.float32)
    nearby_counts = placer.count_markers_near(*grid, _NEIGHBOURHOOD_PX)
    foreign_counts = np.maximum(nearby_counts - member_counts, 0)
    sample = members[:: len(members) // _MAX_SAMPLE_SIZE + 1]
    squared_gaps = grid.compute_squared_gaps(sample).min(axis=0)
    x_offsets = (grid.lefts - grid.lefts[len(grid.lefts) // 2]) / _FAR_OFFSET_PX
    y_offsets = (grid.tops - grid.tops[len(grid.tops) // 2]) / _FAR_OFFSET_PX
    x_costs = 1.5 * _OFFSET_COST * _X_FRACTIONS**2 + x_offsets**2
    y_costs = _OFFSET_COST * _Y_FRACTIONS**2 + y_offsets**2 + _BELOW_COST * _Y_FRACTIONS
    costs: FloatArray = (
        _COVERAGE_COST * np.log1p(covered_counts)
        + _LANDMARK_COST * grid.count_circles(obstacles.landmarks)
        + _FOREIGN_MARKER_COST * np.log1p(4 * foreign_counts / (member_counts + 1))
        - _MEMBER_REWARD * np.log1p(member_counts)
        + squared_gaps / (2 * _NEIGHBOURHOOD_PX**2)
        + x_costs[:, None]
        + y_costs
    )
    return costs


def _compute_gaps(
    starts: FloatArray, lengths: FloatArray | int, positions: FloatArray
) -> FloatArray:
    """Return distances from intervals to `positions`, of shape (n_intervals, n_positions)."""
    ends = starts + lengths
    return np.maximum(np.maximum(starts[:, None] - positions, positions - ends[:, None]), 0)
