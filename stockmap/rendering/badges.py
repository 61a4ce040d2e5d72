"""Rings and badges that highlight stocks on the map and in legends."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from stockmap.rendering.colour_mapping import LegendEntry
from stockmap.rendering.markers import draw_marker
from stockmap.rendering.palette import Theme, get_direction_colour
from stockmap.rendering.projection import RING_GAP_PX, Projection
from stockmap.rendering.scene import PortfolioOverlay, Scene
from stockmap.rendering.text import SpriteCache, with_alpha
from stockmap.stats.arrays import FloatArray
from stockmap.utils.translation import tr, tr_noop

SymbolPainter = Callable[[QPainter, QPointF, float, Theme], None]
BADGE_RADIUS_PX = 6
MAX_COORDINATE_PX = 1e5  # Far off-screen points are clamped to this before they are drawn.
_RING_WIDTH_PX = 1.6
_HOLDING_TITLES = {
    "weight": tr_noop("My holdings, by weight"),
    "risk": tr_noop("My holdings, by risk"),
}
_SIZE_TITLES = {  # By `SizeRanking.basis`.
    "market value": tr_noop("Size: market value"),
    "traded value": tr_noop("Size: traded value"),
    "index membership": tr_noop("Size: index membership"),
}


def draw_holding_ring(painter: QPainter, centre: QPointF, radius: float, theme: Theme) -> None:
    """Draw the solid ring that marks a holding."""
    painter.setPen(QPen(QColor(theme.text), _RING_WIDTH_PX))
    painter.setBrush(with_alpha(theme.canvas, 0.35))
    painter.drawEllipse(centre, radius, radius)


def draw_comparison_ring(painter: QPainter, centre: QPointF, radius: float, theme: Theme) -> None:
    """Draw the dotted ring that marks a holding of the comparison portfolio."""
    pen = QPen(QColor(theme.text), _RING_WIDTH_PX, Qt.PenStyle.DotLine, Qt.PenCapStyle.RoundCap)
    painter.setPen(pen)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawEllipse(centre, radius, radius)


def draw_accent_ring(
    painter: QPainter, centre: QPointF, radius: float, theme: Theme, colour: str = ""
) -> None:
    """Draw the ring of a suggested, selected or hovered stock, by default in the accent colour."""
    painter.setPen(QPen(QColor(colour or theme.accent), _RING_WIDTH_PX))
    painter.setBrush(with_alpha(colour or theme.accent, 0.2))
    painter.drawEllipse(centre, radius, radius)


def draw_order_badge(
    painter: QPainter, centre: QPointF, radius: float, theme: Theme, is_buy: bool
) -> None:
    """Draw a disc with a plus sign if `is_buy`, else a minus sign."""
    painter.setPen(QPen(QColor(theme.canvas), 1))
    painter.setBrush(QColor(get_direction_colour(is_buy, theme)))
    painter.drawEllipse(centre, radius, radius)
    painter.setPen(QPen(QColor(theme.canvas), 1.6, c=Qt.PenCapStyle.FlatCap))
    arms = [QPointF(0.55 * radius, 0)]
    if is_buy:
        arms.append(QPointF(0, 0.55 * radius))
    for arm in arms:
        painter.drawLine(centre - arm, centre + arm)


def _draw_size_symbol(painter: QPainter, centre: QPointF, radius: float, theme: Theme) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(theme.unknown))
    painter.drawEllipse(centre + QPointF(0.35 * radius, 0), 0.7 * radius, 0.7 * radius)
    painter.drawEllipse(centre - QPointF(0.8 * radius, 0), 0.3 * radius, 0.3 * radius)


def get_legend_symbols(overlay: PortfolioOverlay, sized_by: str) -> list[tuple[str, SymbolPainter]]:
    """Return the name and painter of each non-colour legend symbol that is in use."""
    symbols: list[tuple[object, str, SymbolPainter]] = [
        (overlay.weights, tr(_HOLDING_TITLES[overlay.size_by]), draw_holding_ring),
        (overlay.comparison_weights, overlay.comparison_name, draw_comparison_ring),
        (overlay.suggested_rows, tr("Picks"), draw_accent_ring),
        (overlay.buy_rows, tr("To buy"), partial(draw_order_badge, is_buy=True)),
        (overlay.sell_rows, tr("To sell"), partial(draw_order_badge, is_buy=False)),
        (sized_by, tr(_SIZE_TITLES.get(sized_by, "")), _draw_size_symbol),
    ]
    return [(name, symbol) for content, name, symbol in symbols if content]


def compute_badge_offset(ring_radius: float) -> tuple[float, float]:
    """Return the pixel offset from a ring's centre to the badge at its upper right."""
    offset = 0.71 * (ring_radius + 2)  # 0.71 is cos(45°).
    return offset, -offset


class _RingedMarker(NamedTuple):
    """A marker and its rings. A radius of 0 omits the ring."""

    legend_entry: LegendEntry
    radius: float
    accent_radius: float
    accent_colour: str
    holding_radius: float
    comparison_radius: float
    theme: Theme

    @property
    def outer_radius(self) -> float:
        return max(
            1.5 * self.radius, self.accent_radius, self.holding_radius, self.comparison_radius
        )

    def draw(self, centre: QPointF, painter: QPainter) -> None:
        rings: tuple[tuple[SymbolPainter, float], ...] = (
            (partial(draw_accent_ring, colour=self.accent_colour), self.accent_radius),
            (draw_holding_ring, self.holding_radius),
            (draw_comparison_ring, self.comparison_radius),
        )
        for draw_ring, radius in rings:
            if radius:
                draw_ring(painter, centre, radius, self.theme)
        draw_marker(
            painter,
            centre,
            self.radius + 0.5,
            self.legend_entry,
            QPen(QColor(self.theme.canvas), 1),
        )


class _OrderBadge(NamedTuple):
    is_buy: bool
    theme: Theme
    outer_radius: float = BADGE_RADIUS_PX

    def draw(self, centre: QPointF, painter: QPainter) -> None:
        draw_order_badge(painter, centre, self.outer_radius, self.theme, self.is_buy)


def compute_highlight_circles(scene: Scene, projection: Projection, rows: list[int]) -> FloatArray:
    """Return circles (x, y, radius) that enclose the rings of `rows` and all order badges.

    They allow for the focus ring, so they do not depend on which stock is hovered.
    """
    plain_radii = projection.radii[rows] + RING_GAP_PX + 0.25  # A ring of weight 0, rounded up.
    ring_radii = np.maximum(projection.outer_radii[rows], plain_radii) + RING_GAP_PX
    order_rows = [*scene.overlay.buy_rows, *scene.overlay.sell_rows]
    badge_circles = [
        (*(projection.pixels[row] + compute_badge_offset(radius)), BADGE_RADIUS_PX + RING_GAP_PX)
        for row, radius in zip(order_rows, projection.outer_radii[order_rows], strict=True)
    ]
    ring_circles = np.column_stack([projection.pixels[rows], ring_radii + _RING_WIDTH_PX / 2])
    return np.vstack([ring_circles, np.reshape(badge_circles, (-1, 3))])


def draw_neighbour_links(
    painter: QPainter, scene: Scene, projection: Projection, theme: Theme
) -> None:
    """Draw a line from the selected stock to each of its neighbours."""
    if scene.selected_row is None:
        return
    rows = [scene.selected_row, *scene.neighbour_rows]
    start, *ends = np.clip(projection.pixels[rows], -MAX_COORDINATE_PX, MAX_COORDINATE_PX).tolist()
    painter.setPen(QPen(with_alpha(theme.text, 0.55), 1.2))
    for end in ends:
        painter.drawLine(QLineF(*start, *end))


def draw_highlights(
    painter: QPainter,
    scene: Scene,
    projection: Projection,
    marked_rows: list[int],
    theme: Theme,
    sprites: SpriteCache | None,
) -> None:
    """Draw rings and order badges, cached in `sprites` unless it is None."""
    overlay = scene.overlay
    pixels = projection.pixels
    colour_mapping = scene.colour_mapping
    holding_rows = set(scene.held_rows)
    focused_rows = {scene.selected_row, scene.hovered_row, *scene.search_match_rows}
    is_buy_by_row = dict.fromkeys(overlay.buy_rows, True) | dict.fromkeys(overlay.sell_rows, False)
    recommended_rows = {*overlay.suggested_rows, *is_buy_by_row} - holding_rows
    buy_colour = get_direction_colour(True, theme)
    pixel_ratio = painter.device().devicePixelRatioF()
    rows = marked_rows[::-1]  # The highest-priority marker is drawn on top.
    marks: list[tuple[_RingedMarker | _OrderBadge, float, float]] = []
    badges: list[tuple[_OrderBadge, float, float]] = []
    marker_columns = (
        pixels[rows].tolist(),
        projection.radii[rows].tolist(),
        colour_mapping.entry_indices[rows].tolist(),
    )
    for row, (x, y), radius, entry_index in zip(rows, *marker_columns, strict=True):
        holding_radius = (
            projection.compute_ring_radius(radius, overlay.weights.get(row, 0))
            if row in holding_rows
            else 0
        )
        comparison_radius = (
            projection.compute_ring_radius(radius, overlay.comparison_weights[row])
            if row in overlay.comparison_weights
            else 0
        )
        if abs(comparison_radius - holding_radius) < 2 and comparison_radius > 0:
            comparison_radius += RING_GAP_PX  # Otherwise one ring would hide the other.
        accent_radius = max(holding_radius, projection.compute_ring_radius(radius, 0))
        if row in focused_rows:
            accent_radius += RING_GAP_PX
        elif row not in recommended_rows:
            accent_radius = 0.0
        entry = colour_mapping.entries[entry_index]
        if is_buy_by_row.get(row):
            accent_colour = buy_colour
        elif overlay.suggested_rows and row not in recommended_rows:
            accent_colour = theme.muted  # The legend assigns the accent colour to the picks.
        else:
            accent_colour = theme.accent
        marker = _RingedMarker(
            entry, radius, accent_radius, accent_colour, holding_radius, comparison_radius, theme
        )
        marks.append((marker, x, y))
        if row in is_buy_by_row:
            dx, dy = compute_badge_offset(holding_radius or accent_radius)
            badges.append((_OrderBadge(is_buy_by_row[row], theme), x + dx, y + dy))
    marks.extend(badges)  # Badges are drawn last, so that no ring hides one.
    for mark, x, y in marks:
        if sprites is None:
            mark.draw(QPointF(x, y), painter)
            continue
        half_side = int(mark.outer_radius) + 3
        sprite = sprites.get((mark, pixel_ratio))
        if sprite is None:
            draw = partial(mark.draw, QPointF(half_side, half_side))
            sprite = sprites.render_sprite(
                (mark, pixel_ratio), (2 * half_side, 2 * half_side), pixel_ratio, draw
            )
        painter.drawPixmap(round(x) - half_side, round(y) - half_side, sprite)


def draw_trail(painter: QPainter, trail: FloatArray, theme: Theme) -> None:
    """Draw the pixel path `trail`, with opacity increasing towards its end."""
    for step in range(1, len(trail)):
        colour = with_alpha(theme.text, 0.25 + 0.7 * step / len(trail))
        painter.setPen(QPen(colour, 2))
        painter.setBrush(QColor(theme.canvas))
        painter.drawLine(QLineF(*trail[step - 1], *trail[step]))
        painter.drawEllipse(QPointF(*trail[step - 1]), 2.5, 2.5)
