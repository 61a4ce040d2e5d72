"""Density-based shading of regions, drawn behind the markers."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from stockmap.mapping.regions import Region
from stockmap.rendering.palette import Theme
from stockmap.rendering.projection import Projection, compute_shading_radius
from stockmap.rendering.scene import Scene
from stockmap.stats.arrays import FloatArray
from stockmap.utils.threads import limit_blas_threads

_GRID_EXTENT = 1.3  # The shading extends past the map, which spans -1 to 1.
_REFERENCE_REGION_COUNT = 34  # Regions that are shown at a zoom and a view scale of 1.
_SHADE_COUNT = 32
_MAX_LAG_FRAMES = 5  # Frames by which the shading may lag behind the markers.
# At full weight, such markers would push a small region's shading off its own markers.
_UNSHADED_MARKER_WEIGHT = 0.5
_DENSITY_THRESHOLD = 0.13  # Density at the shading's edge; a single marker peaks at 1.


def select_shaded_regions(scene: Scene, projection: Projection) -> list[Region]:
    """Return the top-level regions, without the minor ones if the view has no room to name them."""
    max_count = int(_REFERENCE_REGION_COUNT * projection.zoom * projection.view_scale)
    return [region for region in scene.regions if region.level == 0][:max_count]


class RegionShading:
    """Paints the map's background, caching the shading image between frames."""

    def __init__(self, on_screen: bool) -> None:
        self._grid_size = 192 if on_screen else 600
        self._cache_key: tuple[object, ...] = ()
        self._points: FloatArray = np.empty(0)
        self._opacity = 0.0
        self._image = QImage()
        self._colour_cache: tuple[object, dict[Region, str]] = None, {}

    def get_region_colour(self, region: Region, scene: Scene, theme: Theme) -> str:
        """Return the region's most common marker colour, or grey for a sequential mapping."""
        colour_mapping = scene.colour_mapping
        if self._colour_cache[0] is not colour_mapping:
            self._colour_cache = colour_mapping, {}
        cached_colours = self._colour_cache[1]
        if region not in cached_colours:
            entry_counts = np.bincount(colour_mapping.entry_indices[region.rows])
            entry = colour_mapping.entries[entry_counts.argmax()]
            cached_colours[region] = theme.muted if colour_mapping.is_sequential else entry.colour
        return cached_colours[region]

    def paint(
        self,
        painter: QPainter,
        scene: Scene,
        projection: Projection,
        theme: Theme,
        reuse_count: int,
    ) -> None:
        """Paint the background. `reuse_count` counts consecutive frames of reduced quality."""
        viewport = QRectF(0, 0, *projection.size)
        # Fade out at high zoom, where the shading would be a featureless blur.
        opacity = round(scene.region_opacity * min(max(2 - projection.zoom / 6, 0), 1), 1)
        top_left = QPointF(*projection.to_pixels(np.full(2, -_GRID_EXTENT)))
        bottom_right = QPointF(*projection.to_pixels(np.full(2, _GRID_EXTENT)))
        area = QRectF(top_left, bottom_right)
        is_shaded = opacity and scene.regions and not scene.colour_mapping.has_map_labels
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setRenderHint(
            QPainter.RenderHint.SmoothPixmapTransform, not reuse_count or projection.zoom > 2
        )
        if not (is_shaded and area.contains(viewport)):
            painter.fillRect(viewport, QColor(theme.canvas))
        if is_shaded:
            regions = (
                [scene.selected_region]
                if scene.selected_region
                else select_shaded_regions(scene, projection)
            )
            cache_key = (
                regions,
                scene.selected_region,
                scene.colour_mapping,
                scene.visible_mask.tobytes(),
            )
            has_moved = opacity != self._opacity or not np.array_equal(scene.points, self._points)
            if cache_key != self._cache_key or (has_moved and reuse_count % _MAX_LAG_FRAMES == 0):
                self._cache_key = cache_key
                self._points = scene.points
                self._opacity = opacity
                with limit_blas_threads():  # BLAS threads would compete with the workers.
                    self._image = self._render_shading(scene, regions, theme, opacity)
            painter.drawImage(area, self._image)
        painter.restore()

    def _render_shading(
        self, scene: Scene, regions: list[Region], theme: Theme, opacity: float
    ) -> QImage:
        """Shade each region where its marker density is high and exceeds that of the others."""
        grid_size = self._grid_size
        radius = compute_shading_radius(len(scene.points)) * grid_size / (2 * _GRID_EXTENT)
        kernel_radius = int(radius) + 1
        grid_positions = (np.clip(scene.points, -1.08, 1.08) + _GRID_EXTENT) * (
            grid_size / (2 * _GRID_EXTENT)
        )
        # The kernel is separable, so the total density is one matrix product.
        kernels = _build_kernel_matrix(grid_size, radius)
        x, y = grid_positions.astype(np.intp).T
        weights = np.full(len(x), _UNSHADED_MARKER_WEIGHT, np.float32)
        for region in regions:
            weights[region.rows] = 1
        weights *= scene.visible_mask
        if len(x) < 2 * grid_size:
            total_density = (kernels[y].T * weights) @ kernels[x]
        else:  # Equivalent, but summed per cell instead of per marker.
            counts = np.bincount(y * grid_size + x, weights, minlength=grid_size**2)
            total_density = (
                kernels @ counts.reshape(grid_size, grid_size).astype(np.float32) @ kernels
            )

        pixels = np.full((grid_size, grid_size), QColor(theme.canvas).rgb(), np.uint32)
        if scene.selected_region:
            alpha = 0.25
        elif scene.colour_mapping.is_sequential:
            alpha = 0.07
        else:
            alpha = 0.15
        steepness = _SHADE_COUNT * max(radius / 14, 0.6)  # A two-cell edge hides aliasing.
        for region in regions:
            rows = region.rows[scene.visible_mask[region.rows]]
            if not len(rows):
                continue
            x_slice, y_slice = (
                slice(max(indices.min() - kernel_radius, 0), indices.max() + kernel_radius)
                for indices in (x[rows], y[rows])
            )
            region_density = kernels[y[rows], y_slice].T @ kernels[x[rows], x_slice]
            density_ratio = region_density / (
                0.9 * (total_density[y_slice, x_slice] - region_density) + _DENSITY_THRESHOLD
            )
            shade_indices = np.minimum(
                np.log(np.maximum(density_ratio, 1)) * steepness, _SHADE_COUNT - 1
            ).astype("u1")
            shades = _build_shade_table(
                self.get_region_colour(region, scene, theme), theme.canvas, alpha * opacity
            )
            np.copyto(pixels[y_slice, x_slice], shades.take(shade_indices), where=shade_indices > 0)
        # Qt scales opaque images much faster. Upsample so that unsmoothed scaling looks acceptable.
        image = QImage(pixels.data, grid_size, grid_size, QImage.Format.Format_RGB32)
        return image.scaledToWidth(
            max(grid_size + 1, 384), Qt.TransformationMode.SmoothTransformation
        )


@lru_cache(4)
def _build_kernel_matrix(grid_size: int, radius: float) -> NDArray[np.float32]:
    """Return one kernel per row. It approximates a Gaussian, but is 0 from `radius` cells on."""
    distances = np.arange(1 - grid_size, grid_size) / radius
    kernel = (np.maximum(1 - distances**2, 0) ** 5).astype(np.float32)
    return sliding_window_view(kernel, grid_size)[::-1].copy()


@lru_cache(500)
def _build_shade_table(colour: str, canvas: str, alpha: float) -> NDArray[np.uint32]:
    """Return pixel values that blend `colour` into `canvas` with opacity from 0 to `alpha`."""
    start, end = (
        np.array([QColor(hex_colour).rgb()], "u4").view("u1") for hex_colour in (canvas, colour)
    )
    channels = start + np.outer(np.linspace(0, alpha, _SHADE_COUNT), end.astype(int) - start)
    pixels: NDArray[np.uint32] = np.rint(channels).astype(np.uint8).view(np.uint32).ravel()
    return pixels
