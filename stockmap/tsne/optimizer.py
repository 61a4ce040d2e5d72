"""Gradient descent for t-SNE, with momentum and adaptive gains."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stockmap.tsne.gradient import ForceField
from stockmap.tsne.initialization import INITIAL_RADIUS, scale_to_initial_radius
from stockmap.tsne.types import (
    BoolArray,
    Float32Array,
    Float64Array,
    FloatArray,
    Frame,
    compute_rms_radius,
    to_complex_view,
)

STEPS_PER_FRAME = 2
MOMENTUM = 0.9
GAIN_INCREMENT = 0.2  # Added while a coordinate keeps its direction.
GAIN_DECAY = 0.9  # Applied when a coordinate reverses direction.
MIN_GAIN = 0.01
MAX_STEP_LENGTH = 5.0
MIN_RADIUS = 0.5  # Minimum RMS radius of a finished embedding.

EXAGGERATION = 12.0
REFINEMENT_STEPS = 30
# Per-point updates need hundreds of steps to reach the final size, so the scale is optimised too.
SCALE_LEARNING_RATE = 0.25  # A higher rate lowers the cost further, but over-compacts clusters.

# An anchor attracts a point to its initial position, relative to the total neighbour attraction.
SHAPE_ANCHOR_STRENGTH = 0.5
MIN_ANCHOR_STRENGTH, MAX_ANCHOR_STRENGTH = 0.01, 1.0
MAX_DRIFT_FRACTION = 0.022  # Mean displacement of anchored points, relative to the RMS radius.


class Schedule(NamedTuple):
    """Step counts of the optimisation phases."""

    total_steps: int
    exaggeration_steps: int  # At the start of the run.
    final_steps: int  # At the end of the run, without scale updates.


COLD_START_SCHEDULE = Schedule(200, 80, 30)
WARM_START_SCHEDULE = Schedule(100, 30, 14)  # Most clusters have already formed.


def optimize_embedding(
    forces: ForceField, start: Float64Array, is_anchored: BoolArray
) -> Iterator[Frame]:
    """Optimise from (n, 2) `start`, scaled down, with decaying early exaggeration.

    During exaggeration, points in the (n,) mask `is_anchored` are attracted to the shape of
    `start`. Gradual decay lets clusters separate one at a time, which saves most of the steps.
    """
    optimizer = _MomentumOptimizer(forces, scale_to_initial_radius(start))
    total_steps, exaggeration_steps, final_steps = (
        WARM_START_SCHEDULE if is_anchored.any() else COLD_START_SCHEDULE
    )
    for step in _get_frame_steps(total_steps):
        exaggeration_exponent = max(1 - step / exaggeration_steps, 0)
        scale_learning_rate = (
            SCALE_LEARNING_RATE if exaggeration_steps < step < total_steps - final_steps else 0
        )
        optimizer.advance_frame(
            EXAGGERATION**exaggeration_exponent,
            exaggeration_exponent * SHAPE_ANCHOR_STRENGTH * is_anchored,
            scale_learning_rate,
        )
        min_radius = INITIAL_RADIUS * (MIN_RADIUS / INITIAL_RADIUS) ** (step / total_steps)
        radius = _enforce_min_radius(optimizer.positions, min_radius)
        if exaggeration_exponent:
            optimizer.anchors *= radius / compute_rms_radius(optimizer.anchors)
        yield Frame(step, total_steps, optimizer.positions.astype(np.float64))


def refine_embedding(
    forces: ForceField, start: Float64Array, is_anchored: BoolArray
) -> Iterator[Frame]:
    """Adapt the (n, 2) embedding `start` to slightly changed affinities, without exaggeration.

    Points in the (n,) mask `is_anchored` are anchored as weakly as `MAX_DRIFT_FRACTION` allows.
    Stronger anchors would make the embedding lag further behind the data at every refresh.
    """
    optimizer = _MomentumOptimizer(forces, start)
    max_drift = MAX_DRIFT_FRACTION * compute_rms_radius(start[is_anchored]) or MIN_RADIUS
    anchor_strength = MIN_ANCHOR_STRENGTH
    for step in _get_frame_steps(REFINEMENT_STEPS):
        optimizer.advance_frame(1, anchor_strength * is_anchored)
        drift = float(
            np.abs(to_complex_view(optimizer.positions - optimizer.anchors)[is_anchored]).mean()
        )
        anchor_strength = min(
            max(anchor_strength * drift / max_drift, 0.9 * anchor_strength, MIN_ANCHOR_STRENGTH),
            MAX_ANCHOR_STRENGTH,
        )
        yield Frame(step, REFINEMENT_STEPS, optimizer.positions.astype(np.float64))


def _get_frame_steps(total_steps: int) -> range:
    return range(STEPS_PER_FRAME, total_steps + 1, STEPS_PER_FRAME)


class _MomentumOptimizer:
    """Optimiser state: positions, anchors, velocities and gains, each of shape (n, 2)."""

    def __init__(self, forces: ForceField, start: Float64Array) -> None:
        self.positions = start.astype(np.float32)
        self.anchors = self.positions.copy()
        self._forces = forces
        self._velocities = np.zeros_like(self.positions)
        self._gains = np.ones_like(self.positions)

    def advance_frame(
        self, exaggeration: float, anchor_strengths: FloatArray, scale_learning_rate: float = 0
    ) -> None:
        """Run `STEPS_PER_FRAME` gradient steps. `anchor_strengths` has shape (n,)."""
        has_anchors = anchor_strengths.any()
        for _ in range(STEPS_PER_FRAME):
            forces = self._forces.compute_forces(self.positions, exaggeration)
            if scale_learning_rate:
                scale_gradient = self._forces.compute_scale_gradient(self.positions, forces)
                self.positions *= math.exp(scale_learning_rate * scale_gradient)
            if has_anchors:
                # Anchors use the Student-t kernel too, so their force decays with distance.
                anchor_offsets = to_complex_view(self.anchors - self.positions)
                to_complex_view(forces)[:] += (
                    anchor_strengths * anchor_offsets / (1 + np.abs(anchor_offsets) ** 2)
                )
            self._apply_step(forces)
        _clamp_isolated_points(self.positions, self._forces.is_isolated)

    def _apply_step(self, forces: Float32Array) -> None:
        gains, velocities = self._gains, self._velocities
        # Masks and np.where are several times slower because of branch misprediction.
        same_direction = (forces * velocities > 0).astype(np.float32)
        gains += same_direction * GAIN_INCREMENT - (1 - same_direction) * (1 - GAIN_DECAY) * gains
        np.maximum(gains, MIN_GAIN, out=gains)
        velocities *= MOMENTUM
        velocities += gains * forces
        complex_velocities = to_complex_view(velocities)
        if (lengths := np.abs(complex_velocities)).max() > MAX_STEP_LENGTH:
            complex_velocities *= MAX_STEP_LENGTH / np.maximum(lengths, MAX_STEP_LENGTH)
        self.positions += velocities


def _enforce_min_radius(positions: Float32Array, min_radius: float) -> float:
    """Centre `positions` in place, expand them to at least `min_radius` and return the radius.

    Exaggeration or a uniform P would otherwise collapse the embedding.
    """
    points = to_complex_view(positions)
    points -= points.sum() / len(points)
    radius = compute_rms_radius(positions)
    if 0 < radius < min_radius:
        positions *= min_radius / radius
    return max(radius, min_radius)


def _clamp_isolated_points(positions: Float32Array, is_isolated: BoolArray) -> None:
    """Clamp isolated points, which repulsion would push arbitrarily far, to the boundary."""
    if 0 < np.count_nonzero(is_isolated) < len(is_isolated):
        points = to_complex_view(positions)
        centre = points[~is_isolated].mean()
        max_radius = 1.1 * np.abs(points[~is_isolated] - centre).max() + MIN_RADIUS
        offsets = points[is_isolated] - centre
        points[is_isolated] = centre + offsets * max_radius / np.maximum(
            np.abs(offsets), max_radius
        )
