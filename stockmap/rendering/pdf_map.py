"""The map in the PDF report, with its legend."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFontMetricsF, QPainter, QPen

from stockmap.mapping.embedding import StockEmbedding
from stockmap.mapping.regions import Region
from stockmap.rebalancing.plan import Plan
from stockmap.rendering.badges import get_legend_symbols
from stockmap.rendering.colour_mapping import LegendEntry, build_colour_mapping
from stockmap.rendering.map_painter import MapPainter
from stockmap.rendering.markers import draw_marker
from stockmap.rendering.palette import LIGHT_THEME
from stockmap.rendering.scene import (
    Camera,
    Scene,
    build_overlay,
    build_static_scene,
    to_single_line,
)
from stockmap.rendering.text import create_font, draw_text_line

_MAX_LEGEND_ENTRIES = 14
_LABEL_ALL_MAX_COUNT = 60
_MAX_NAME_LENGTH = 40
_MAP_SCALE = 0.8


def build_report_scene(
    stock_map: StockEmbedding, plan: Plan, regions: Sequence[Region] | None
) -> Scene:
    """Build the map by sector, with the holdings and the orders of `plan` marked."""
    dataset = stock_map.dataset
    overlay = build_overlay(dataset, plan.valuation).with_recommendations(
        dataset, orders=plan.ticker_orders
    )
    scene = build_static_scene(
        stock_map,
        build_colour_mapping("sector", dataset, LIGHT_THEME),
        "auto",
        overlay,
        regions,
        holding_names=plan.valuation.get_holding_names(dataset.universe),
    )
    return replace(scene, label_all=len(scene.labels) <= _LABEL_ALL_MAX_COUNT)


def paint_report_map(scene: Scene, painter: QPainter, area: QRectF) -> None:
    """Paint `scene` and its legend into `area`."""
    legend_height = _draw_legend(painter, area, scene)
    area.setBottom(area.bottom() - legend_height)
    painter.setClipRect(area)
    painter.translate(area.topLeft())
    painter.scale(_MAP_SCALE, _MAP_SCALE)
    size = area.width() / _MAP_SCALE, area.height() / _MAP_SCALE
    MapPainter(on_screen=False).paint(painter, scene, Camera(), size, LIGHT_THEME)


def _draw_legend(painter: QPainter, area: QRectF, scene: Scene) -> float:
    """Draw the legend along the bottom of `area`, and return its height."""
    symbols = get_legend_symbols(scene.overlay, scene.marker_size_basis)
    # A symbol is laid out as a legend entry whose `count` holds its index into `symbols`.
    symbol_entries = [LegendEntry(name, "", index) for index, (name, _) in enumerate(symbols)]
    entries = sorted(scene.colour_mapping.entries, key=lambda entry: -entry.count)
    font = create_font(10)
    placements = []
    x = 0.0
    row = 0
    for entry in symbol_entries + entries[:_MAX_LEGEND_ENTRIES]:
        width = (
            QFontMetricsF(font).horizontalAdvance(
                to_single_line(entry.display_name, _MAX_NAME_LENGTH)
            )
            + 30
        )
        if x + width > area.width():
            x = 0
            row += 1
        placements.append((entry, x, row, width))
        x += width
    height = 17 * (row + 1)
    for entry, x, row, width in placements:
        centre = QPointF(area.left() + x + 6, area.bottom() - height + 17 * row + 9)
        if entry in symbol_entries:
            _, draw_symbol = symbols[entry.count]
            draw_symbol(painter, centre, 5.5, LIGHT_THEME)
        else:
            draw_marker(painter, centre, 4, entry, QPen(Qt.PenStyle.NoPen))
        box = QRectF(centre.x() + 10, centre.y() - 8, width - 16, 16)
        draw_text_line(
            painter,
            box,
            to_single_line(entry.display_name, _MAX_NAME_LENGTH),
            font,
            LIGHT_THEME.text,
        )
    return height + 6
