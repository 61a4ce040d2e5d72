"""Marker drawing: vector shapes for export, and a pixmap atlas for the screen."""

import math
from functools import lru_cache

import numpy as np
import shiboken6
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPaintEngine, QPainter, QPen, QPixmap, QPolygonF

from stockmap.rendering.colour_mapping import LegendEntry
from stockmap.rendering.palette import Theme
from stockmap.stats.arrays import FloatArray, IndexArray
from stockmap.utils.threads import yield_to_gui

# Per non-circular shape: vertex count, start angle in degrees, and scale for equal visual size.
_POLYGON_SPECS = [(4, 45, 1.25), (4, 0, 1.3), (3, -90, 1.45), (3, 90, 1.45)]
# By shape, the radius of a marker's enclosing circle as a multiple of its nominal radius.
SHAPE_SCALES = np.array([1, *(scale for *_, scale in _POLYGON_SPECS)])
_MAX_RIMLESS_RADIUS_PX = 2.6  # Up to this radius an outline is barely visible.
_ATLAS_COLUMN_COUNT = 64


def draw_marker(
    painter: QPainter, centre: QPointF, radius: float, entry: LegendEntry, outline_pen: QPen
) -> None:
    """Draw one marker in the shape and colour of a legend entry."""
    painter.setPen(outline_pen)
    painter.setBrush(QColor(entry.colour))
    if entry.shape == 0:
        painter.drawEllipse(centre, radius, radius)
        return
    painter.drawPolygon(_build_polygon(entry.shape, radius).translated(centre))


@lru_cache(200)
def _build_polygon(shape: int, radius: float) -> QPolygonF:
    vertex_count, start_angle, scale = _POLYGON_SPECS[shape - 1]
    angles = (
        math.radians(start_angle + 360 * vertex / vertex_count) for vertex in range(vertex_count)
    )
    return QPolygonF(
        [QPointF(math.cos(angle), math.sin(angle)) * (radius * scale) for angle in angles]
    )


def create_outline_pen(radius: float, theme: Theme) -> QPen:
    """Return a thin pen in the canvas colour, which separates adjacent markers."""
    return QPen(QColor(theme.canvas), min(radius / 5, 0.8))


def draw_markers(
    painter: QPainter,
    centres_px: FloatArray,
    entry_indices: IndexArray,
    entries: list[LegendEntry],
    radius: float,
    theme: Theme,
) -> None:
    """Draw a vector marker at each of `centres_px`, of shape (n_markers, 2)."""
    outline_pen = create_outline_pen(radius, theme)
    if radius <= _MAX_RIMLESS_RADIUS_PX and painter.paintEngine().type() == QPaintEngine.Type.Pdf:
        # Use round points: thousands of outlined curves are slow to write and to display.
        is_circle = np.array([entry.shape == 0 for entry in entries])[entry_indices]
        for entry_index in np.unique(entry_indices[is_circle]).tolist():
            pen = QPen(QColor(entries[entry_index].colour), 2 * radius - outline_pen.widthF())
            pen.setCapStyle(Qt.PenCapStyle.RoundCap)
            painter.setPen(pen)
            painter.drawPoints(
                [QPointF(x, y) for x, y in centres_px[entry_indices == entry_index].tolist()]
            )
        centres_px, entry_indices = centres_px[~is_circle], entry_indices[~is_circle]
    for (x, y), entry_index in zip(
        yield_to_gui(centres_px.tolist()), entry_indices.tolist(), strict=True
    ):
        draw_marker(painter, QPointF(x, y), radius, entries[entry_index], outline_pen)


class MarkerAtlas:
    """The on-screen equivalent of `draw_markers`, with a single Qt call for all markers."""

    def __init__(self) -> None:
        self._cache_key: object = None
        self._pixmaps_by_radius: dict[float, QPixmap] = {}

    def __call__(
        self,
        painter: QPainter,
        centres_px: FloatArray,
        entry_indices: IndexArray,
        entries: list[LegendEntry],
        radius: float,
        theme: Theme,
    ) -> None:
        if not len(centres_px):
            return
        pixel_ratio = painter.device().devicePixelRatioF()
        # An atlas cell must fit the largest shape: a triangle, or else a circle with its outline.
        shape_scale = 1.45 if any(entry.shape for entry in entries) else 1.1
        cell_size = 2 * math.ceil(shape_scale * radius * pixel_ratio)
        cache_key = (entries, pixel_ratio, theme)
        if self._cache_key != cache_key:
            self._cache_key = cache_key
            self._pixmaps_by_radius = {}
        if radius not in self._pixmaps_by_radius:
            self._pixmaps_by_radius[radius] = _render_atlas(
                entries, radius, pixel_ratio, cell_size, theme
            )

        # The ten doubles of QPainter::PixmapFragment: centre, source box, scale, rotation, opacity.
        fragments = np.empty((len(centres_px), 10))
        fragments[:] = 0, 0, 0, 0, cell_size, cell_size, 1 / pixel_ratio, 1 / pixel_ratio, 0, 1
        fragments[:, 0], fragments[:, 1] = (np.rint(centres_px * pixel_ratio) / pixel_ratio).T
        fragments[:, 2] = entry_indices % _ATLAS_COLUMN_COUNT * cell_size
        fragments[:, 3] = entry_indices // _ATLAS_COLUMN_COUNT * cell_size
        first_fragment = shiboken6.wrapInstance(fragments.ctypes.data, QPainter.PixmapFragment)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        atlas = self._pixmaps_by_radius[radius]
        painter.drawPixmapFragments(first_fragment, len(centres_px), atlas)  # type: ignore[arg-type]
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)


def _render_atlas(
    entries: list[LegendEntry], radius: float, pixel_ratio: float, cell_size: int, theme: Theme
) -> QPixmap:
    column_count = min(len(entries), _ATLAS_COLUMN_COUNT)
    row_count = len(entries) // _ATLAS_COLUMN_COUNT + 1
    atlas = QPixmap(cell_size * column_count, cell_size * row_count)
    atlas.fill(Qt.GlobalColor.transparent)
    entry_indices = np.arange(len(entries))
    cells = np.column_stack(
        [entry_indices % _ATLAS_COLUMN_COUNT, entry_indices // _ATLAS_COLUMN_COUNT]
    )
    centres = (cells + 0.5) * cell_size / pixel_ratio
    with QPainter(atlas) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(pixel_ratio, pixel_ratio)
        draw_markers(painter, centres, entry_indices, entries, radius, theme)
    return atlas
