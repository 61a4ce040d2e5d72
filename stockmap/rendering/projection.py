"""Pixel positions and radii of a scene's markers, shared by painting and hit testing."""

import math
from functools import lru_cache

import numpy as np

from stockmap.mapping.label_regions import GOLDEN_ANGLE, resolve_overlaps
from stockmap.rendering.scene import Camera, Scene
from stockmap.stats.arrays import FloatArray, IndexArray

RING_GAP_PX = 3  # Between a marker and its smallest ring, and between concentric rings.
_SHADING_BLUR = 0.025  # Scene units by which rasterizing can extend the shading.
_MAX_ASPECT_STRETCH = 1.5  # Only proximity is meaningful, and this stretch preserves it.
_REFERENCE_SIDE_PX = 900  # A smaller view shows less detail, as if it were zoomed out.
_MAX_MARKER_RADIUS_PX = 7.0
_MAX_SEPARATED_RINGS = 150  # More rings leave no space to separate them.
# Ring radius of a 100% holding, as a fraction of the view's side.
_FULL_WEIGHT_RADIUS_RATIO = 0.05
# Marker size classes: the default, the largest 25% of stocks, and the largest 4%.
_RADIUS_MULTIPLIERS = (0.95, 1.3, 1.7)
_SIZE_PERCENTILES = (0.25, 0.04)


class Projection:
    """A scene projected through a camera into a view of `size` pixels."""

    def __init__(self, scene: Scene, camera: Camera, size: tuple[float, float]) -> None:
        self.size = size
        self.zoom = camera.zoom
        self.view_scale: float = (size[0] * size[1]) ** 0.5 / _REFERENCE_SIDE_PX
        self.scale = compute_scale(scene, camera, size)
        self.origin = np.divide(size, 2) - self.scale * (camera.x, camera.y)
        self.pixels = self.to_pixels(scene.points)
        marker_count = len(scene.points)
        self.base_radius = _compute_marker_radius(marker_count, float(self.scale.prod() ** 0.5))
        self.class_radii = [self.base_radius]
        self.size_classes = np.zeros(marker_count, np.intp)
        if scene.size_ranking and scene.marker_size_basis:
            self.class_radii = [
                round(4 * self.base_radius * multiplier) / 4 for multiplier in _RADIUS_MULTIPLIERS
            ]
            self.size_classes = self.size_classes + sum(
                scene.size_ranking.percentile <= threshold for threshold in _SIZE_PERCENTILES
            )
        self.radii = np.array(self.class_radii)[self.size_classes]
        self.outer_radii = self.radii.copy()  # Radii including any rings.
        if ringed_rows := scene.highlighted_rows:
            weights = scene.overlay.weights
            comparison_weights = scene.overlay.comparison_weights
            self.outer_radii[ringed_rows] = [
                self.compute_ring_radius(
                    radius, max(weights.get(row, 0), comparison_weights.get(row, 0))
                )
                for row, radius in zip(ringed_rows, self.radii[ringed_rows].tolist(), strict=True)
            ]
            if 1 < len(ringed_rows) <= _MAX_SEPARATED_RINGS:
                self._separate_rings(ringed_rows)

    def to_pixels(self, points: FloatArray) -> FloatArray:
        """Convert scene coordinates of shape (..., 2) to pixels."""
        pixels = np.empty(points.shape)
        for axis in (0, 1):  # Much faster than broadcasting over an axis of length 2.
            pixels[..., axis] = points[..., axis] * self.scale[axis] + self.origin[axis]
        return pixels

    def compute_ring_radius(self, radius: float, weight: float) -> float:
        """Return the ring radius for a marker of `radius`; ring area is linear in `weight`."""
        full_weight_area = _FULL_WEIGHT_RADIUS_RATIO**2 * self.size[0] * self.size[1]
        ring_radius = math.sqrt(
            (radius + RING_GAP_PX) ** 2 + full_weight_area * min(max(weight, 0), 1)
        )
        return round(2 * ring_radius) / 2  # Half-pixel steps limit the number of sprites.

    def _separate_rings(self, rows: list[int]) -> None:
        """Move ringed markers apart, so that no ring covers another marker."""
        first, second = _get_pair_indices(len(rows))
        outer_radii = self.outer_radii[rows]
        angles = GOLDEN_ANGLE * np.arange(len(rows))
        gaps = np.maximum(outer_radii[first], outer_radii[second]) + 2 * self.base_radius + 2
        jittered = self.pixels[rows] + 1e-3 * np.column_stack([np.cos(angles), np.sin(angles)])
        is_near = np.hypot(*(jittered[first] - jittered[second]).T) < 3 * gaps
        self.pixels[rows] = resolve_overlaps(
            jittered, first[is_near], second[is_near], gaps[is_near], iteration_count=5
        )


@lru_cache(4)
def _get_pair_indices(count: int) -> tuple[IndexArray, ...]:
    return np.triu_indices(count, 1)


def compute_shading_radius(marker_count: int) -> float:
    """Return the distance in scene units beyond which a marker adds no region shading."""
    return float(min(1.9 / marker_count**0.5 + 0.025, 0.22))


def compute_scale(scene: Scene, camera: Camera, size: tuple[float, float]) -> FloatArray:
    """Return pixels per unit in x and y. At zoom 1 the map fits, with its shading and labels."""
    points = scene.points
    width, height = size
    extent = np.maximum([np.abs(points[:, 0]).max(), np.abs(points[:, 1]).max()], 1e-3)
    margin_factor = 1 if len(points) > 40 else 1.8
    half_size = np.maximum(
        [width / 2 - 44 * margin_factor, height / 2 - 32 * margin_factor], [width / 3, height / 3]
    )
    shaded_extent = extent + compute_shading_radius(len(points)) + _SHADING_BLUR
    max_scale = np.minimum(half_size / extent, np.divide(size, 2) / shaded_extent)
    scale: FloatArray = np.minimum(max_scale, _MAX_ASPECT_STRETCH * max_scale.min())
    return scale * camera.zoom


def _compute_marker_radius(marker_count: int, scale: float) -> float:
    """Grow with the available space, in half-pixel steps to limit the number of sprites."""
    radius = round(2 * 0.38 * scale**0.7 / marker_count**0.3) / 2
    min_radius = 2.5 if marker_count < 4_000 else 2.0
    return min(max(radius, min_radius), _MAX_MARKER_RADIUS_PX)
