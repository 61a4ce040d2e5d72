"""Font creation, text drawing, and a cache of sprites that recur between frames."""

import math
import re
from collections.abc import Callable, Hashable
from functools import lru_cache, partial

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetricsF,
    QPaintEngine,
    QPainter,
    QPainterPath,
    QPixmap,
    QStaticText,
    QTextLayout,
    QTextOption,
)

from stockmap.rendering.scene import replace_control_codes

_MAX_SPRITE_COUNT = 2_000

TEXT_PADDING_PX = 2  # On each side of a label's text.
_HALO_WIDTH_PX = 2  # Around each glyph.
_SPRITE_MARGIN_PX = 2 * _HALO_WIDTH_PX
_HALO_OFFSETS = [
    (x, y) for x in range(-2, 3) for y in range(-2, 3) if abs(x) + abs(y) == _HALO_WIDTH_PX
]
_ALIGNMENT_FACTORS = {Qt.AlignmentFlag.AlignRight: 1, Qt.AlignmentFlag.AlignHCenter: 0.5}
_WORD_JOINER = "\u2060"
# A position next to a Hangul syllable and between two characters of one word.
_INSIDE_KOREAN_WORD_PATTERN = re.compile(r"(?<=[가-힣])(?=\S)|(?<=\S)(?=[가-힣])")


class SpriteCache:
    """A pixmap cache that is cleared when full. GUI thread only."""

    def __init__(self) -> None:
        self._pixmaps: dict[Hashable, QPixmap] = {}

    def get(self, key: Hashable) -> QPixmap | None:
        return self._pixmaps.get(key)

    def render_sprite(
        self,
        key: Hashable,
        size: tuple[float, float],
        ratio: float,
        draw: Callable[[QPainter], None],
    ) -> QPixmap:
        """Render `draw` into a transparent pixmap of logical `size`, and cache it under `key`."""
        if len(self._pixmaps) >= _MAX_SPRITE_COUNT:
            self._pixmaps.clear()
        sprite = self._pixmaps[key] = QPixmap(*(math.ceil(side * ratio) for side in size))
        sprite.setDevicePixelRatio(ratio)
        sprite.fill(Qt.GlobalColor.transparent)
        with QPainter(sprite) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            draw(painter)
        return sprite


def create_font(pixels: int, weight: QFont.Weight = QFont.Weight.Normal) -> QFont:
    """Return the application font without horizontal hinting, so that widths scale linearly."""
    font = QFont()
    font.setPixelSize(pixels)
    font.setWeight(weight)
    font.setHintingPreference(QFont.HintingPreference.PreferVerticalHinting)
    # Qt maps a PDF's glyphs to Unicode through the font's character map. That lacks ligatures,
    # contextual alternates and localized forms, so they could not be searched for or copied.
    for feature in ("liga", "calt", "locl"):
        font.setFeature(QFont.Tag(feature), 0)
    return font


def with_alpha(colour: str, alpha: float) -> QColor:
    """Return `colour` with opacity `alpha`, from 0 to 1."""
    translucent = QColor(colour)
    translucent.setAlphaF(alpha)
    return translucent


def elide_text(text: str, font: QFont, max_width: float) -> str:
    """Return `text` on one line, shortened with an ellipsis if it exceeds `max_width` pixels."""
    single_line = replace_control_codes(text)
    return QFontMetricsF(font).elidedText(single_line, Qt.TextElideMode.ElideRight, max_width)


def wrap_text(text: str, font: QFont, max_width: float) -> list[str]:
    """Break `text` into lines of at most `max_width` pixels.

    Japanese breaks between characters, but never before closing punctuation. Korean breaks at
    spaces, although Qt would by default break it after any syllable.
    """
    text = replace_control_codes(text)
    if QFontMetricsF(font).horizontalAdvance(text) <= max_width:
        return [text]
    text = _INSIDE_KOREAN_WORD_PATTERN.sub(_WORD_JOINER, text)
    layout = QTextLayout(text, font)
    option = QTextOption()
    option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    layout.setTextOption(option)
    layout.beginLayout()
    utf16 = text.encode("utf-16-le")  # Qt's offsets are in UTF-16 code units.
    lines = []
    while (line := layout.createLine()).isValid():
        line.setLineWidth(max_width)
        start = 2 * line.textStart()
        line_text = utf16[start : start + 2 * line.textLength()].decode("utf-16-le")
        lines.append(line_text.replace(_WORD_JOINER, "").rstrip())
    layout.endLayout()
    return lines


def draw_text_line(
    painter: QPainter,
    area: QRectF,
    text: str,
    font: QFont,
    colour: str,
    alignment: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft,
) -> float:
    """Draw one line of text, elided to fit `area`, and return its width."""
    metrics = QFontMetricsF(font)
    elided = elide_text(text, font, area.width() + 1)
    width = metrics.horizontalAdvance(elided)
    x_offset = (area.width() - width) * _ALIGNMENT_FACTORS.get(alignment, 0)
    painter.setFont(font)
    painter.setPen(QColor(colour))
    # An explicit baseline keeps a fallback font, as for Korean, from shifting the line.
    painter.drawText(
        QPointF(area.left() + x_offset, area.center().y() + metrics.capHeight() / 2), elided
    )
    return width


class TextRenderer:
    """Draws text in one font, and caches widths and layouts."""

    def __init__(self, font: QFont, on_screen: bool) -> None:
        self.font = font
        metrics = QFontMetricsF(font)
        self.height = font.pixelSize() + 1
        self._baseline = round((self.height + metrics.capHeight()) / 2)
        self._top = round(self._baseline - metrics.ascent())
        self._on_screen = on_screen
        # The lambda keeps lru_cache from inspecting a Qt method, which makes PySide load the
        # signatures of all its methods.
        self._measure_character = lru_cache(None)(
            lambda character: metrics.horizontalAdvance(character)
        )
        self.measure_width = lru_cache(20_000)(self._compute_width)
        self._get_static_text = lru_cache(20_000)(_create_static_text)
        self._sprite_cache = SpriteCache()

    def _compute_width(self, text: str) -> float:
        """Sum character widths: fast for many labels, and slightly wide as it ignores kerning."""
        return sum(map(self._measure_character, text)) + 2 * TEXT_PADDING_PX

    def draw(self, painter: QPainter, x: int, y: int, text: str) -> None:
        """Draw `text` with the painter's current pen and font."""
        if self._on_screen:
            painter.drawStaticText(x + TEXT_PADDING_PX, y + self._top, self._get_static_text(text))
        else:
            painter.drawText(QPointF(x + TEXT_PADDING_PX, y + self._baseline), text)

    def draw_with_halo(
        self, painter: QPainter, x: int, y: int, text: str, colour: str, halo: str, ratio: float
    ) -> None:
        """Draw `text` with a halo for legibility over markers.

        `halo` is the halo's colour, and `ratio` is the device pixel ratio.
        """
        if not self._on_screen and painter.paintEngine().type() == QPaintEngine.Type.Raster:
            self._paint_halo_text(text, colour, halo, painter, x, y)
            return
        if not self._on_screen:  # Vector text must occur once, to be searchable and copyable.
            # Use a background rectangle: compressing glyph outlines would block the GUI.
            metrics = QFontMetricsF(self.font)
            background = QPainterPath()
            text_rect = metrics.tightBoundingRect(text).translated(
                x + TEXT_PADDING_PX, y + self._baseline
            )
            background.addRoundedRect(
                text_rect.adjusted(
                    -_HALO_WIDTH_PX, -_HALO_WIDTH_PX, _HALO_WIDTH_PX, _HALO_WIDTH_PX
                ),
                3,
                3,
            )
            painter.fillPath(background, with_alpha(halo, 0.85))
            painter.setFont(self.font)
            painter.setPen(QColor(colour))
            self.draw(painter, x, y, text)
            return
        key = (text, colour, halo, ratio)
        sprite = self._sprite_cache.get(key)
        if sprite is None:
            size = (
                self.measure_width(text) + 2 * _SPRITE_MARGIN_PX,
                self.height + 2 * _SPRITE_MARGIN_PX,
            )
            sprite = self._sprite_cache.render_sprite(
                key, size, ratio, partial(self._paint_halo_text, text, colour, halo)
            )
        painter.drawPixmap(x - _SPRITE_MARGIN_PX, y - _SPRITE_MARGIN_PX, sprite)

    def _paint_halo_text(
        self,
        text: str,
        colour: str,
        halo: str,
        painter: QPainter,
        x: int = _SPRITE_MARGIN_PX,
        y: int = _SPRITE_MARGIN_PX,
    ) -> None:
        """Approximate a stroked outline with shifted copies, which is much faster."""
        painter.setFont(self.font)
        painter.setPen(with_alpha(halo, 0.7))
        for dx, dy in _HALO_OFFSETS:
            self.draw(painter, x + dx, y + dy, text)
        painter.setPen(QColor(colour))
        self.draw(painter, x, y, text)


def _create_static_text(text: str) -> QStaticText:
    static_text = QStaticText(text)
    static_text.setTextFormat(Qt.TextFormat.PlainText)
    return static_text
