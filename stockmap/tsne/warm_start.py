"""Warm start: adaptation of an earlier embedding to new data, preserving its layout."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stockmap.tsne.gradient import ForceField
from stockmap.tsne.initialization import add_jitter
from stockmap.tsne.optimizer import MIN_RADIUS, optimize_embedding, refine_embedding
from stockmap.tsne.types import (
    BoolArray,
    Float64Array,
    Frame,
    IntArray,
    NeighbourGraph,
    compute_rms_radius,
    to_complex_view,
)

# Threshold on the mean force on existing points. On five years of S&P 500 returns, a one-month
# shift gives at most 0.032 (March 2020), and a three-year shift at least 0.039.
MAX_MEAN_GRADIENT_NORM = 0.035
_INIT_NEIGHBOUR_COUNT = 8  # Positioned neighbours considered when initialising a new point.


def initialize_new_points(
    graph: NeighbourGraph, previous_positions: Float64Array, seed: int
) -> Float64Array:
    """Return (n, 2) coordinates with each NaN row set to the jittered medoid of its neighbours.

    Rows are filled breadth-first from the existing points. Unreachable rows start at the centroid.
    """
    positions = previous_positions.copy()
    is_new = np.isnan(previous_positions[:, 0])
    is_pending = is_new.copy()
    while True:
        rows = np.flatnonzero(is_pending)
        is_usable = ~is_pending[graph.indices[rows]] & np.isfinite(graph.distances[rows])
        has_neighbour = is_usable.any(axis=1)
        if not has_neighbour.any():
            break
        rows = rows[has_neighbour]
        positions[rows] = _find_medoids(positions, graph.indices[rows], is_usable[has_neighbour])
        is_pending[rows] = False
    positions[is_pending] = previous_positions[~is_new].mean(axis=0)
    positions[is_new] = add_jitter(positions[is_new], seed)
    return positions


def _find_medoids(
    positions: Float64Array, neighbours: IntArray, is_usable: BoolArray
) -> Float64Array:
    """Return rank-weighted medoids, shape (n_rows, 2); a mean could lie between clusters."""
    ranks = np.argsort(~is_usable, axis=1, kind="stable")[:, :_INIT_NEIGHBOUR_COUNT]
    is_usable = np.take_along_axis(is_usable, ranks, axis=1)
    candidates = np.nan_to_num(positions[np.take_along_axis(neighbours, ranks, axis=1)])
    squared_distances = ((candidates[:, :, None] - candidates[:, None]) ** 2).sum(axis=3)
    costs = (np.log1p(squared_distances) * (is_usable / (ranks + 1))[:, None]).sum(axis=2)
    medoid_indices = np.where(is_usable, costs, np.inf).argmin(axis=1)
    return np.asarray(candidates[np.arange(len(candidates)), medoid_indices])


def run_warm_start(
    forces: ForceField, start: Float64Array, is_existing: BoolArray
) -> Iterator[Frame]:
    """Refine (n, 2) `start` if it still fits the data; otherwise re-optimise with exaggeration.

    `is_existing` is the (n,) mask of points that have earlier coordinates.
    """
    mean_gradient_norm = float(
        np.hypot(*forces.compute_forces(start.astype(np.float32))[is_existing].T).mean()
    )
    if (
        mean_gradient_norm <= MAX_MEAN_GRADIENT_NORM
        and is_existing.mean() >= 0.5
        and compute_rms_radius(start) > MIN_RADIUS / 2
    ):
        return refine_embedding(forces, start, is_existing)
    # At full scale, points stay in local minima behind former neighbours, so scale down first.
    return (
        _align_frame(frame, start, is_existing)
        for frame in optimize_embedding(forces, start, is_existing)
    )


def _align_frame(frame: Frame, start: Float64Array, is_existing: BoolArray) -> Frame:
    """Rotate and translate `frame` onto `start` (Procrustes), easing from that scale to its own."""
    points = to_complex_view(frame.positions)
    targets = to_complex_view(start)[is_existing]
    points = points - points[is_existing].mean()
    rotation_angle = np.angle(np.sum(points[is_existing].conj() * (targets - targets.mean())))
    radius_ratio = max(compute_rms_radius(start), MIN_RADIUS) / compute_rms_radius(frame.positions)
    scale = radius_ratio ** (1 - (frame.step / frame.steps) ** 2)
    points = points * scale * np.exp(1j * rotation_angle) + targets.mean()
    return replace(frame, positions=np.column_stack([points.real, points.imag]))
