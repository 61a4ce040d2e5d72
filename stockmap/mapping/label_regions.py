"""Detection of map regions in which a label has a majority, and separation of close points."""

from collections.abc import Iterator, Sequence

import numpy as np

from stockmap.stats.arrays import FloatArray, IndexArray
from stockmap.stats.neighbours import (
    find_connected_components,
    find_nearest_points,
    find_pairs_within,
)

MAJORITY_FRACTION = 0.5  # A label must apply to more than this fraction of a group.
GOLDEN_ANGLE = 2.4  # Radians. Its multiples give well-spread jitter directions.
_LINK_NEIGHBOUR_COUNT = 12  # With fewer links per point, one group fragments.
# Multiple of the median neighbour distance. Longer links would span empty space.
_MAX_LINK_DISTANCE_RATIO = 3.5


def find_label_regions(
    points: FloatArray, labelled: Sequence[IndexArray], min_size: int
) -> Iterator[tuple[int, IndexArray]]:
    """Yield (label index, rows) for the largest region of each label that has one.

    A region is a connected component in which most of each point's neighbours have the label. It
    includes interspersed points without the label, so that it is a contiguous area.

    Args:
        points: Coordinates of shape (n_points, 2).
        labelled: For each label, the rows that have it.
        min_size: The minimum number of labelled points in a region.
    """
    point_count = len(points)
    distances, neighbours = find_nearest_points(points, min(point_count, _LINK_NEIGHBOUR_COUNT))
    voter_count = int(np.clip(point_count**0.33, min(4, point_count), _LINK_NEIGHBOUR_COUNT))
    in_range = distances <= _MAX_LINK_DISTANCE_RATIO * np.median(distances[:, voter_count - 1])
    voter_rows = neighbours[:, :voter_count]
    voter_in_range = in_range[:, :voter_count]
    vote_thresholds = MAJORITY_FRACTION * voter_in_range.sum(axis=1)
    # Group the edges by target, so that each label visits only the edges of its own rows.
    sources = np.nonzero(voter_in_range)[0]
    targets = voter_rows[voter_in_range]
    sources_by_target = np.split(
        sources[targets.argsort()], np.bincount(targets, minlength=point_count).cumsum()
    )

    for label, members in enumerate(labelled):
        votes = np.bincount(
            np.concatenate([sources_by_target[row] for row in members]), minlength=point_count
        )
        rows = np.flatnonzero(votes > vote_thresholds)
        if len(rows) < min_size:
            continue
        has_label = np.zeros(point_count, bool)
        has_label[members] = True
        local_index = np.full(point_count, -1)
        local_index[rows] = np.arange(len(rows))
        local_neighbours = local_index[neighbours[rows]]
        is_linked = in_range[rows] & (local_neighbours >= 0)
        components = find_connected_components(
            len(rows), np.nonzero(is_linked)[0], local_neighbours[is_linked]
        )
        rows = rows[components == np.bincount(components, has_label[rows]).argmax()]
        # An unlabelled point is included only if it is a neighbour of a labelled one.
        labelled_rows = rows[has_label[rows]]
        labelled_neighbours = voter_rows[labelled_rows][voter_in_range[labelled_rows]]
        rows = np.union1d(
            np.intersect1d(rows, labelled_neighbours),
            labelled_neighbours[has_label[labelled_neighbours]],
        )
        if has_label[rows].sum() >= min_size and has_label[rows].mean() > MAJORITY_FRACTION:
            yield label, rows


def compute_separation_offsets(
    points: FloatArray, gap: float, iteration_count: int = 8
) -> FloatArray:
    """Return offsets of shape (n_points, 2) that leave few pairs closer than `gap`."""
    angles = GOLDEN_ANGLE * np.arange(len(points))  # Jitter separates coincident points.
    jittered = points + 1e-3 * gap * np.column_stack([np.cos(angles), np.sin(angles)])
    first, second = find_pairs_within(jittered, 1.5 * gap)
    return resolve_overlaps(jittered, first, second, gap, iteration_count) - points


def resolve_overlaps(
    points: FloatArray,
    first: IndexArray,
    second: IndexArray,
    gaps: FloatArray | float,
    iteration_count: int,
) -> FloatArray:
    """Return `points` after iteratively pushing each pair (`first`, `second`) towards `gaps`."""
    positions = points[:, 0] + 1j * points[:, 1]
    endpoints = np.concatenate([first, second])
    for _ in range(iteration_count):
        differences = positions[first] - positions[second]
        lengths = np.maximum(np.abs(differences), 1e-12)
        overlaps = np.maximum(gaps - lengths, 0)
        if not overlaps.any():
            break
        corrections = differences * (overlaps / lengths / 2)
        displacements = np.zeros(len(positions), complex)
        np.add.at(displacements, endpoints, np.concatenate([corrections, -corrections]))
        overlap_counts = np.bincount(
            endpoints, np.concatenate([overlaps, overlaps]) > 0, len(positions)
        )
        positions = positions + displacements / np.sqrt(np.maximum(overlap_counts, 1))
    return np.column_stack([positions.real, positions.imag])
