"""The list widget of the panels, whose rows have a marker, a name, a value and detail lines."""

from dataclasses import dataclass

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPointF, QRect, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetrics,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QListWidget, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from stockmap.gui.state.view_state import ViewState
from stockmap.gui.widgets.factories import format_tooltip, with_properties
from stockmap.rendering.colour_mapping import LegendEntry
from stockmap.rendering.markers import draw_marker
from stockmap.rendering.palette import Theme
from stockmap.rendering.scene import to_single_line
from stockmap.rendering.text import create_font, with_alpha, wrap_text

ModelIndex = QModelIndex | QPersistentModelIndex
ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft
ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight
DETAIL_HEIGHT_PX = 30  # Height of one detail line.
_TEXT_MARGINS_PX = 36  # A row's width beside its text and value: margins, a marker and a gap.


@dataclass(frozen=True)
class ListRow:
    """The content of one row of a `RowList`.

    Attributes:
        key: Identifier that the list's signals emit.
        text: Primary text.
        secondary_text: Muted text after `text`.
        value: Right-aligned text.
        legend_entry: Style of the marker before `text`, or None for no marker.
        details: Detail lines, each of which maps captions to the values shown below them.
        expanded_details: Additional detail lines that a click toggles.
        action_text: Label of a button at the right edge, or "" for no button.
        is_dimmed: Whether the row is drawn with reduced opacity.
        tooltip: Plain-text tooltip.
    """

    key: str
    text: str
    secondary_text: str = ""
    value: str = ""
    legend_entry: LegendEntry | None = None
    details: tuple[dict[str, str], ...] = ()
    expanded_details: tuple[dict[str, str], ...] = ()
    action_text: str = ""
    is_dimmed: bool = False
    tooltip: str = ""


class RowList(QListWidget):
    """A list of `ListRow` items whose signals emit row keys.

    Unless it is `scrollable`, its height is fixed to the total height of its rows. With
    `wraps_text`, a row's long `text` takes several lines instead of being elided.

    Attributes:
        padding_px: The space above and below the text of a row without details.
        trailing_width_px: The space that is left empty at the end of each row's first line.
    """

    padding_px = 4
    trailing_width_px = 0

    row_selected = Signal(str)  # A click, Space, or Enter on a row without a button.
    row_double_clicked = Signal(str)
    row_navigated = Signal(str)  # Keyboard navigation.
    action_triggered = Signal(str)  # A click on the row's button, or Enter.

    def __init__(
        self,
        view_state: ViewState,
        accessible_name: str,
        scrollable: bool = False,
        wraps_text: bool = False,
    ) -> None:
        super().__init__()
        with_properties(self, mouseTracking=True)
        self.rows: list[ListRow] = []
        self.is_stale = False
        self.expanded_key = ""  # Key of the row that shows its `expanded_details`.
        self._is_scrollable = scrollable
        self._wraps_text = wraps_text
        self._is_double_click = False
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setAccessibleName(accessible_name)
        self.setItemDelegate(_RowDelegate(self, view_state))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        if not scrollable:
            self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
            self.setFixedHeight(0)
        self.row_selected.connect(self._toggle_expanded)

    def show_rows(self, rows: list[ListRow]) -> None:
        """Replace the rows, preserving the current row index and the scroll position."""
        current_index = self.currentRow()
        scroll_position = self.verticalScrollBar().value()
        self.clear()
        self.rows = rows
        self.is_stale = False
        self.addItems([f"{row.text} {row.secondary_text} {row.value}" for row in rows])
        for index, row in enumerate(rows):
            self.item(index).setToolTip(format_tooltip(row.tooltip))
        self.setCurrentRow(min(current_index, len(rows) - 1))
        self.verticalScrollBar().setValue(scroll_position)
        self._fit_height()

    def _toggle_expanded(self, key: str) -> None:
        if any(row.expanded_details for row in self.rows):
            self.expanded_key = "" if key == self.expanded_key else key
            self.doItemsLayout()
            self._fit_height()

    def _fit_height(self) -> None:
        if not self._is_scrollable:
            self.setFixedHeight(sum(map(self.get_row_height, self.rows)) + 2)

    def get_details(self, row: ListRow) -> tuple[dict[str, str], ...]:
        """Return the visible detail lines of `row`."""
        return row.details + row.expanded_details if row.key == self.expanded_key else row.details

    def mark_stale(self) -> None:
        """Dim the rows and ignore clicks until the next call to `show_rows`."""
        self.is_stale = True
        self.viewport().update()

    def get_row_height(self, row: ListRow) -> int:
        """Return the height of `row` in pixels, including its visible detail lines."""
        line_height = self.fontMetrics().height()
        details_height = len(self.get_details(row)) * DETAIL_HEIGHT_PX
        text_height = line_height * len(self.get_text_lines(row))
        return text_height + (details_height + 20 if details_height else 2 * self.padding_px)

    def get_text_lines(self, row: ListRow) -> list[str]:
        """Return the lines of the text of `row` at the current width."""
        if not self._wraps_text:
            return [row.text]
        value_width = self.fontMetrics().horizontalAdvance(row.value)
        text_width = self.viewport().width() - _TEXT_MARGINS_PX - value_width
        return wrap_text(to_single_line(row.text), self.font(), text_width)

    def compute_unwrapped_width(self) -> int:
        """Return the width at which every row's text fits on one line, even with a scroll bar."""
        measure_width = self.fontMetrics().horizontalAdvance
        widths = (measure_width(row.text) + measure_width(row.value) for row in self.rows)
        frame_width = 2 * self.frameWidth() + self.verticalScrollBar().sizeHint().width()
        return max(widths, default=0) + _TEXT_MARGINS_PX + frame_width

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._wraps_text:
            self._fit_height()

    def get_current_row(self) -> ListRow | None:
        """Return the current row, or None if there is none or the list is stale."""
        if self.currentRow() < 0 or self.is_stale:
            return None
        return self.rows[self.currentRow()]

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        position = event.position().toPoint()
        index = self.indexAt(position)
        is_double_click = self._is_double_click
        self._is_double_click = False
        if index.isValid() and event.button() == Qt.MouseButton.LeftButton and not self.is_stale:
            row = self.rows[index.row()]
            is_over_button = self.get_action_rect(self.visualRect(index), row).contains(position)
            if is_double_click:
                self.row_double_clicked.emit(row.key)
            elif row.action_text and is_over_button:
                self.action_triggered.emit(row.key)
            else:
                self.row_selected.emit(row.key)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._is_double_click = True

    def keyPressEvent(self, event: QKeyEvent) -> None:
        row = self.get_current_row()
        if row and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            signal = self.action_triggered if row.action_text else self.row_selected
            signal.emit(row.key)
        elif row and event.key() == Qt.Key.Key_Space:
            self.row_selected.emit(row.key)
        else:
            super().keyPressEvent(event)
            new_row = self.get_current_row()
            if new_row and new_row is not row:
                self.row_navigated.emit(new_row.key)

    def get_action_rect(self, row_rect: QRect, row: ListRow) -> QRect:
        """Return the rectangle of the action button of `row` within `row_rect`."""
        metrics = self.fontMetrics()
        width = metrics.horizontalAdvance(row.action_text) + 20
        left = row_rect.right() - self.trailing_width_px - width - 4
        return QRect(left, row_rect.top() + self.padding_px - 3, width, metrics.height() + 6)

    def get_inset(self, row: ListRow) -> int:
        """Return the width in pixels that the buttons of `row` take from its first line."""
        action_width = self.get_action_rect(QRect(), row).width() + 8 if row.action_text else 0
        return self.trailing_width_px + action_width


class _RowDelegate(QStyledItemDelegate):
    def __init__(self, row_list: RowList, view_state: ViewState) -> None:
        super().__init__(row_list)
        self._row_list = row_list
        self._view_state = view_state

    def sizeHint(self, option: QStyleOptionViewItem, index: ModelIndex) -> QSize:
        return QSize(0, self._row_list.get_row_height(self._row_list.rows[index.row()]))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        row = self._row_list.rows[index.row()]
        theme = self._view_state.theme
        row_rect = option.rect
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        has_focus = option.state & QStyle.StateFlag.State_HasFocus
        if has_focus or option.state & QStyle.StateFlag.State_MouseOver:
            painter.setBrush(
                with_alpha(theme.accent, 0.14) if has_focus else with_alpha(theme.text, 0.06)
            )
            painter.drawRoundedRect(row_rect, 6, 6)
        if (row.details or row.expanded_details) and index.row() > 0:
            separator_rect = row_rect.adjusted(6, 0, -6, 1 - row_rect.height())
            painter.fillRect(separator_rect, QColor(theme.line))
        is_dimmed = row.is_dimmed or self._row_list.is_stale or not self._row_list.isEnabled()
        painter.setOpacity(0.38 if is_dimmed else 1)

        # `text_rect` is the unused part of the first line, and shrinks as elements are drawn.
        line_height = option.fontMetrics.height()
        top = row_rect.top() + (7 if row.details else self._row_list.padding_px)
        text_rect = QRect(row_rect.left() + 6, top, row_rect.width() - 12, line_height)
        if row.legend_entry:
            marker_centre = QPointF(text_rect.left() + 5, text_rect.top() + line_height / 2)
            draw_marker(painter, marker_centre, 4.5, row.legend_entry, QPen(Qt.PenStyle.NoPen))
            text_rect.setLeft(text_rect.left() + 17)
        details_rect = text_rect.adjusted(0, line_height + 5, 0, 0)
        _draw_details(painter, details_rect, self._row_list.get_details(row), theme)
        painter.setFont(option.font)
        if row.action_text:
            button_rect = self._row_list.get_action_rect(row_rect, row)
            painter.setPen(QColor(theme.accent))
            painter.setBrush(with_alpha(theme.accent, 0.08))
            painter.drawRoundedRect(button_rect.toRectF().adjusted(0.5, 0.5, -0.5, -0.5), 5, 5)
            painter.drawText(button_rect, Qt.AlignmentFlag.AlignCenter, row.action_text)
        text_rect.setRight(text_rect.right() - self._row_list.get_inset(row))
        value_colour = theme.text if row.secondary_text else theme.muted
        value_width = _draw_elided_text(painter, text_rect, row.value, value_colour, ALIGN_RIGHT)
        text_rect.setRight(text_rect.right() - value_width - 6)

        font = QFont(option.font)
        font.setWeight(
            QFont.Weight.DemiBold if row.secondary_text or row.details else QFont.Weight.Normal
        )
        painter.setFont(font)
        for line_index, line in enumerate(self._row_list.get_text_lines(row)):
            line_rect = text_rect.translated(0, line_index * line_height)
            text_width = _draw_elided_text(painter, line_rect, line, theme.text, ALIGN_LEFT)
        text_rect.setLeft(text_rect.left() + text_width + 7)
        painter.setFont(option.font)
        _draw_elided_text(painter, text_rect, row.secondary_text.strip(), theme.muted, ALIGN_LEFT)
        painter.restore()


def _draw_details(
    painter: QPainter, rect: QRect, details: tuple[dict[str, str], ...], theme: Theme
) -> None:
    for line_index, value_by_caption in enumerate(details):
        column_width = rect.width() // max(map(len, details))
        top = rect.top() + line_index * DETAIL_HEIGHT_PX
        for column, (caption, value) in enumerate(value_by_caption.items()):
            cell = QRect(rect.left() + column * column_width, top, column_width - 2, 13)
            painter.setFont(create_font(10))
            _draw_elided_text(painter, cell, caption, theme.muted, ALIGN_LEFT)
            painter.setFont(create_font(12))
            _draw_elided_text(painter, cell.adjusted(0, 12, 0, 15), value, theme.text, ALIGN_LEFT)


def _draw_elided_text(
    painter: QPainter, rect: QRect, text: str, colour: str, alignment: Qt.AlignmentFlag
) -> int:
    """Draw `text`, elided to fit `rect`, and return its drawn width in pixels."""
    metrics = QFontMetrics(painter.font())
    elided_text = metrics.elidedText(
        to_single_line(text), Qt.TextElideMode.ElideRight, rect.width()
    )
    painter.setPen(QColor(colour))
    painter.drawText(rect, alignment | Qt.AlignmentFlag.AlignVCenter, elided_text)
    return metrics.horizontalAdvance(elided_text)
