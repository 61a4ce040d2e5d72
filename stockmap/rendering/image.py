"""Rendering of a map with its title, period and legend as PNG or SVG."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PySide6.QtCore import QBuffer, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QImage, QImageWriter, QPainter, QPen
from PySide6.QtSvg import QSvgGenerator

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.mapping.data_report import format_headline
from stockmap.market_data.ticker_lists import translate_list_title
from stockmap.rendering.badges import get_legend_symbols
from stockmap.rendering.image_size import validate_image_size
from stockmap.rendering.map_painter import MapPainter
from stockmap.rendering.markers import draw_marker
from stockmap.rendering.palette import Theme
from stockmap.rendering.scene import Camera, Scene, to_single_line
from stockmap.rendering.text import create_font, elide_text
from stockmap.utils.errors import InputError
from stockmap.utils.filesystem import write_bytes_atomically
from stockmap.utils.formatting import format_number
from stockmap.utils.translation import tr, tr_noop

# Every size is laid out on a page of this area and scaled, so the text keeps its proportion.
PAGE_AREA_PX2 = 1_350 * 900
MARGIN_PX = 32
HEADER_HEIGHT_PX = 92
FOOTER_HEIGHT_PX = 40
LINE_HEIGHT_PX = 22
MAP_EXPLANATION = tr_noop(
    "Stocks that move together sit together. Directions and long distances mean nothing."
)
_PNG_QUALITY = 80  # Qt maps this to zlib level 1, the fastest that compresses


@dataclass(frozen=True, eq=False)
class MapImage:
    """Everything needed to render a map image at any size."""

    scene: Scene
    title: str
    subtitle: str
    theme: Theme
    camera: Camera


def build_map_image(
    dataset: ReturnsDataset,
    scene: Scene,
    theme: Theme,
    title: str | None,
    camera: Camera | None = None,
) -> MapImage:
    """Build a `MapImage`. `title` defaults to the universe's title."""
    return MapImage(
        scene,
        title or translate_list_title(dataset.universe.title),
        format_headline(dataset),
        theme,
        camera or Camera(),
    )


def write_image(map_image: MapImage, size: tuple[int, int], path: Path) -> None:
    """Write SVG if `path` ends in .svg, else PNG.

    Any thread may call this, because it uses no widget or pixmap.
    """
    if path.suffix.lower() == ".svg":
        write_bytes_atomically(render_svg(map_image, size), path)
    else:
        write_bytes_atomically(_encode_png(render_image(map_image, size)), path)


def render_image(map_image: MapImage, size: tuple[int, int]) -> QImage:
    """Render to a raster image of `size` (width, height) pixels."""
    validate_image_size(size)
    image = QImage(*size, QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        _paint_image(painter, map_image, size)
    return image


def _encode_png(image: QImage) -> bytes:
    """Encode `image` as an 8-bit RGB PNG that declares no physical resolution.

    Raises:
        InputError: If Qt cannot encode the image, for example for lack of memory.
    """
    # Qt writes the screen's resolution unless it is negative; it ignores a value of 0.
    image.setDotsPerMeterX(-1)
    image.setDotsPerMeterY(-1)
    buffer = QBuffer()
    writer = QImageWriter(buffer, b"png")
    writer.setQuality(_PNG_QUALITY)
    if not writer.write(image):
        raise InputError(
            tr("Could not encode the picture as PNG: {reason}.", reason=writer.errorString())
        )
    return bytes(buffer.data().data())


def render_svg(map_image: MapImage, size: tuple[int, int]) -> bytes:
    """Render to an SVG document of `size` (width, height) pixels."""
    validate_image_size(size)
    buffer = QBuffer()
    generator = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # SVG Tiny cannot clip.
    generator.setOutputDevice(buffer)
    generator.setResolution(96)
    generator.setSize(QSize(*size))
    generator.setViewBox(QRectF(0, 0, *size))
    generator.setTitle(to_single_line(map_image.title))
    generator.setDescription(to_single_line(map_image.subtitle))
    with QPainter(generator) as painter:
        _paint_image(painter, map_image, size)
    # Without a fallback, a viewer that lacks the font would use a serif.
    return re.sub(rb'(font-family="[^"]+)"', rb'\1, sans-serif"', bytes(buffer.data().data()))


def _paint_image(painter: QPainter, map_image: MapImage, size: tuple[int, int]) -> None:
    theme = map_image.theme
    painter.fillRect(0, 0, *size, QColor(theme.canvas))
    scale = math.sqrt(size[0] * size[1] / PAGE_AREA_PX2)
    width, height = size[0] / scale, size[1] / scale
    painter.scale(scale, scale)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    body = QRectF(
        MARGIN_PX,
        HEADER_HEIGHT_PX,
        width - 2 * MARGIN_PX,
        height - HEADER_HEIGHT_PX - FOOTER_HEIGHT_PX,
    )
    legend_width = _paint_legend(painter, map_image, body)
    map_area = body.adjusted(0, 0, -legend_width, 0)
    painter.save()
    painter.translate(map_area.topLeft())
    painter.setClipRect(QRectF(0, 0, map_area.width(), map_area.height()))
    MapPainter(on_screen=False).paint(
        painter, map_image.scene, map_image.camera, (map_area.width(), map_area.height()), theme
    )
    painter.restore()

    max_width = body.width()
    _draw_elided_text(
        painter,
        MARGIN_PX,
        50,
        map_image.title,
        max_width,
        create_font(26, QFont.Weight.Bold),
        theme.text,
    )
    _draw_elided_text(
        painter, MARGIN_PX, 74, map_image.subtitle, max_width, create_font(14), theme.muted
    )
    _draw_elided_text(
        painter,
        MARGIN_PX,
        height - 20,
        tr(MAP_EXPLANATION),
        max_width,
        create_font(12),
        theme.muted,
    )


def _paint_legend(painter: QPainter, map_image: MapImage, body: QRectF) -> float:
    """Paint the legend along the right edge of `body`, and return its width."""
    scene = map_image.scene
    theme = map_image.theme
    font = create_font(13)
    visible_indices = np.unique(scene.colour_mapping.entry_indices[scene.visible_mask])
    entries = [scene.colour_mapping.entries[index] for index in visible_indices]
    symbols = get_legend_symbols(scene.overlay, scene.marker_size_basis)
    available_height = body.height() - (2.5 + len(symbols)) * LINE_HEIGHT_PX
    max_count = max(int(available_height // (LINE_HEIGHT_PX * 0.75)), 0)
    omitted_entries = entries[max_count:]
    entries = entries[:max_count]
    line_height = min(LINE_HEIGHT_PX, available_height / max(len(entries), 1))
    names = [scene.colour_mapping.title, *(entry.display_name for entry in entries), *dict(symbols)]
    max_name_width = max(map(QFontMetricsF(font).horizontalAdvance, names))
    count_width = QFontMetricsF(font).horizontalAdvance(format_number(len(scene.points), ",.0f"))
    width = min(max_name_width + count_width + 40, body.width() / 3)
    left = body.right() - width
    y = body.top() + LINE_HEIGHT_PX
    _draw_elided_text(
        painter, left, y, names[0], width, create_font(13, QFont.Weight.Bold), theme.text
    )

    for entry in entries:
        y += line_height
        draw_marker(painter, QPointF(left + 6, y - 4.5), 5.5, entry, QPen(Qt.PenStyle.NoPen))
        _draw_elided_text(
            painter, left + 20, y, entry.display_name, width - count_width - 28, font, theme.text
        )
        count_text = format_number(entry.count, ",.0f")
        count_x = body.right() - QFontMetricsF(font).horizontalAdvance(count_text)
        _draw_elided_text(painter, count_x, y, count_text, width, font, theme.muted)
    if omitted_entries:
        y += line_height
        _draw_elided_text(
            painter,
            left + 20,
            y,
            tr("and {count} more", count=len(omitted_entries)),
            width,
            font,
            theme.muted,
        )
    for symbol_index, (name, draw_symbol) in enumerate(symbols):
        symbol_y = y + LINE_HEIGHT_PX * (symbol_index + 1.5)
        draw_symbol(painter, QPointF(left + 6, symbol_y - 4.5), 6.5, theme)
        _draw_elided_text(painter, left + 20, symbol_y, name, width - 20, font, theme.text)
    return width + 16


def _draw_elided_text(
    painter: QPainter, x: float, y: float, text: str, max_width: float, font: QFont, colour: str
) -> None:
    painter.setFont(font)
    painter.setPen(QColor(colour))
    painter.drawText(QPointF(x, y), elide_text(text, font, max_width))
