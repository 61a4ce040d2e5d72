"""Flowing page layout of text, tables and drawings in a PDF. Units are 1/96 inch.

Text is always plain. It wraps and continues on the next page, and is never truncated.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetricsF,
    QPainter,
    QPdfWriter,
    QPen,
)

from stockmap.model.messages.journal_codes import JournalCode
from stockmap.rendering.palette import LIGHT_THEME
from stockmap.rendering.text import create_font, draw_text_line, with_alpha, wrap_text

MARGIN_PX = 62
FOOTER_HEIGHT_PX = 64
BOLD_WEIGHT = QFont.Weight.DemiBold
_LINE_SPACING = 1.45
_CELL_PADDING_PX = 4
_COLUMN_GAP_PX = 20
_MIN_COLUMN_WIDTH_PX = 58
_TAG_GAP_PX = 10
_MAX_NUMERIC_WIDTH_FRACTION = 0.7
_MAX_UNBROKEN_HEIGHT_PX = 200  # A taller block of text or rows may break across pages.


@dataclass(frozen=True)
class TextStyle:
    size: int = 12
    colour: str = LIGHT_THEME.text
    weight: QFont.Weight = QFont.Weight.Normal

    @property
    def font(self) -> QFont:
        return create_font(self.size, self.weight)


BODY_STYLE = TextStyle()
BOLD_STYLE = TextStyle(12, weight=BOLD_WEIGHT)
NOTE_STYLE = TextStyle(10, LIGHT_THEME.muted)
_HEADING_STYLE = TextStyle(16, weight=BOLD_WEIGHT)
_CELL_STYLE = TextStyle(11)
_BOLD_CELL_STYLE = TextStyle(11, weight=BOLD_WEIGHT)
_HEADER_STYLE = TextStyle(10, LIGHT_THEME.muted, BOLD_WEIGHT)


@dataclass(frozen=True)
class TableRow:
    """A row of a table. The first cell is left-aligned, and the others are right-aligned.

    Attributes:
        cells: The text of each column. A line break starts a muted second line.
        is_bold: Whether the cells are bold.
        is_group: Whether it is a shaded heading, which is repeated after a page break.
        note: Muted text across the whole width, at the bottom.
        details: Rows of smaller cells, below `cells`.
        tag: A short bold word to the left of the first cell, such as an order's side.
        tag_colour: The colour of `tag`.
    """

    cells: Sequence[str]
    is_bold: bool = False
    is_group: bool = False
    note: str = ""
    details: Sequence[Sequence[str]] = ()
    tag: str = ""
    tag_colour: str = LIGHT_THEME.text


class _Span(NamedTuple):
    """One line of text, which starts at `x`, or ends there if it is right-aligned."""

    text: str
    style: TextStyle
    x: float
    is_right_aligned: bool = False


type _Line = Sequence[_Span]


def _get_height(*lines: _Line) -> float:
    return sum(max(span.style.size for span in line) * _LINE_SPACING for line in lines)


class PdfPageLayout:
    """Appends content from top to bottom, adding pages and footers as needed.

    Attributes:
        characters: Those that were written, for checking font coverage.
    """

    def __init__(self, writer: QPdfWriter, painter: QPainter, footer: str) -> None:
        self.characters: set[str] = set()
        self._painter = painter
        self._writer = writer
        self._footer_text = footer
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        scale = writer.resolution() / 96
        painter.scale(scale, scale)
        self._content_bottom = writer.height() / scale - FOOTER_HEIGHT_PX
        self._content_width = writer.width() / scale - 2 * MARGIN_PX
        self._page_number = 1
        self._cursor_y = float(MARGIN_PX)
        self._draw_footer()

    @property
    def remaining_height(self) -> float:
        return self._content_bottom - self._cursor_y

    def ensure_space(self, height: float) -> bool:
        """Start a new page unless `height` fits or the page is empty. Return whether it did."""
        if height <= self.remaining_height or self._cursor_y == MARGIN_PX:
            return False
        self._writer.newPage()
        self._page_number += 1
        self._cursor_y = MARGIN_PX
        self._draw_footer()
        return True

    def add_heading(self, text: str, keep_with_next_px: float = 90) -> None:
        """Add a heading, on a new page unless `keep_with_next_px` fits below it."""
        self.ensure_space(keep_with_next_px + 46)
        if self._cursor_y > MARGIN_PX:
            self._cursor_y += 16
        self.add_paragraph(text, _HEADING_STYLE, space_after=4)

    def add_paragraph(
        self, text: str, style: TextStyle = BODY_STYLE, space_after: float = 6
    ) -> None:
        """Add word-wrapped text with its line breaks, or nothing if it is empty."""
        if not text:
            return
        lines = [
            [_Span(line, style, MARGIN_PX)]
            for part in text.splitlines()
            for line in wrap_text(part, style.font, self._content_width)
        ]
        self.ensure_space(_get_height(*lines[:3]))
        self._add_lines(lines)
        self._cursor_y += space_after

    def add_rule(self, colour: str, width: float = 0.7, space: float = 0) -> None:
        """Add a horizontal line, with `space` above and below it."""
        y = self._cursor_y + space
        self._painter.setPen(QPen(QColor(colour), width))
        self._painter.drawLine(QLineF(MARGIN_PX, y, MARGIN_PX + self._content_width, y))
        self._cursor_y = y + space

    def add_drawing(self, height: float, paint: Callable[[QPainter, QRectF], object]) -> None:
        """Call `paint` with the painter and a rectangle of `height`."""
        self.ensure_space(height)
        self._painter.save()
        paint(self._painter, QRectF(MARGIN_PX, self._cursor_y, self._content_width, height))
        self._painter.restore()
        self._cursor_y += height + 8

    def add_table(self, headers: Sequence[str], rows: Sequence[TableRow]) -> None:
        """Add a table with its header on each page. A column without any text is omitted."""
        columns = self._fit_columns(headers, rows)
        header_lines = self._lay_out_cells(headers, columns, _HEADER_STYLE)
        measure = QFontMetricsF(_BOLD_CELL_STYLE.font).horizontalAdvance
        tag_width = max((measure(row.tag) for row in rows), default=0) + _TAG_GAP_PX
        row_lines = [self._lay_out_row(row, columns, tag_width) for row in rows]
        heights = [_get_height(*lines) + 2 * _CELL_PADDING_PX for lines in row_lines]
        group = None
        for index, row in enumerate(rows):
            # A heading stays with the next row, a total with the previous one, and a short table on
            # one page.
            last_index = index + row.is_group
            is_before_total = last_index == len(rows) - 2 and rows[-1].is_bold
            height = sum(heights[index : last_index + 1 + is_before_total])
            if index == 0:
                height = sum(heights) if sum(heights) < _MAX_UNBROKEN_HEIGHT_PX else height
            header_height = 0 if index else _get_height(*header_lines) + 2 * _CELL_PADDING_PX
            is_new_page = self.ensure_space(min(height, _MAX_UNBROKEN_HEIGHT_PX) + header_height)
            if is_new_page or index == 0:
                self._add_row(header_lines, LIGHT_THEME.text)
            if row.is_group:
                group = row
            elif is_new_page and group and not row.is_bold:
                name = JournalCode.REPORT_CONTINUED(name=group.cells[0].partition("\n")[0])
                self._add_row(
                    self._lay_out_row(TableRow([str(name)], is_group=True), columns), None
                )
            self._add_row(row_lines[index], None if row.is_group else LIGHT_THEME.line)
        self._cursor_y += 8

    def _fit_columns(
        self, headers: Sequence[str], rows: Sequence[TableRow]
    ) -> dict[int, tuple[float, float]]:
        """Return the left and right edge of each used column. The first gets the spare width."""
        measure = QFontMetricsF(_BOLD_CELL_STYLE.font).horizontalAdvance
        cell_rows = [cells for row in rows for cells in (row.cells, *row.details)]
        widths = {}
        for index, (header, *texts) in enumerate(zip_longest(headers, *cell_rows, fillvalue="")):
            if index and any(texts):
                lines = (line for text in (header, *texts) for line in text.splitlines())
                widths[index] = max(*map(measure, lines), _MIN_COLUMN_WIDTH_PX - _COLUMN_GAP_PX)
                widths[index] += _COLUMN_GAP_PX
        max_width = _MAX_NUMERIC_WIDTH_FRACTION * self._content_width
        scale = min(max_width / (sum(widths.values()) or 1), 1)
        right = MARGIN_PX + self._content_width - _CELL_PADDING_PX
        columns = {}
        for index, width in reversed(widths.items()):
            columns[index] = right - width * scale + _CELL_PADDING_PX, right
            right -= width * scale
        return dict(sorted({0: (MARGIN_PX + _CELL_PADDING_PX, right), **columns}.items()))

    def _lay_out_row(
        self, row: TableRow, columns: dict[int, tuple[float, float]], tag_width: float = 0
    ) -> list[_Line]:
        style = _BOLD_CELL_STYLE if row.is_bold or row.is_group else _CELL_STYLE
        left, right = columns[0]
        if row.tag:
            columns = columns | {0: (left + tag_width, right)}
        lines = self._lay_out_cells(row.cells, columns, style)
        if row.tag:
            tag_style = replace(_BOLD_CELL_STYLE, colour=row.tag_colour)
            lines[0] = [_Span(row.tag, tag_style, left), *lines[0]]
        for cells in row.details:
            lines += self._lay_out_cells(cells, columns, replace(_CELL_STYLE, size=10))
        full_width = {0: (columns[0][0], MARGIN_PX + self._content_width)}
        return lines + self._lay_out_cells([row.note], full_width, NOTE_STYLE)

    @staticmethod
    def _lay_out_cells(
        cells: Sequence[str], columns: dict[int, tuple[float, float]], style: TextStyle
    ) -> list[_Line]:
        spans_by_column = [
            [
                _Span(line, part_style, right if index else left, bool(index))
                for part, part_style in zip(
                    cells[index].split("\n", 1), (style, NOTE_STYLE), strict=False
                )
                if part
                for line in wrap_text(part, part_style.font, right - left)
            ]
            for index, (left, right) in columns.items()
            if index < len(cells)
        ]
        return [list(filter(None, spans)) for spans in zip_longest(*spans_by_column)]

    def _add_row(self, lines: list[_Line], rule_colour: str | None) -> None:
        """Add a table row with a rule below it, or shaded if `rule_colour` is None."""
        if rule_colour is None:
            height = min(_get_height(*lines) + 2 * _CELL_PADDING_PX, self.remaining_height)
            area = QRectF(MARGIN_PX, self._cursor_y + 0.4, self._content_width, height)
            self._painter.fillRect(area, with_alpha(LIGHT_THEME.text, 0.07))
        self._cursor_y += _CELL_PADDING_PX
        self._add_lines(lines)
        self._cursor_y += _CELL_PADDING_PX
        if rule_colour:
            self.add_rule(rule_colour)

    def _add_lines(self, lines: Sequence[_Line]) -> None:
        for line in lines:
            height = _get_height(line)
            self.ensure_space(height)
            # An explicit baseline keeps a fallback font, as for Korean, from shifting the line.
            baseline = self._cursor_y + 0.75 * height
            for text, style, x, is_right_aligned in line:
                font = style.font
                offset = QFontMetricsF(font).horizontalAdvance(text) if is_right_aligned else 0
                self._painter.setFont(font)
                self._painter.setPen(QColor(style.colour))
                self._painter.drawText(QPointF(x - offset, baseline), text)
                self.characters.update(text)
            self._cursor_y += height

    def _draw_footer(self) -> None:
        box = QRectF(MARGIN_PX, self._content_bottom + 20, self._content_width, 14)
        font, colour = NOTE_STYLE.font, NOTE_STYLE.colour
        draw_text_line(self._painter, box.adjusted(0, 0, -40, 0), self._footer_text, font, colour)
        draw_text_line(
            self._painter, box, str(self._page_number), font, colour, Qt.AlignmentFlag.AlignRight
        )
