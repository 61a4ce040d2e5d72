"""A hint that shows how an ambiguous number is understood, while it is being typed."""

import html
from collections.abc import Callable

from PySide6.QtCore import QObject, QPoint
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QAbstractSpinBox, QApplication, QLineEdit, QToolTip, QWidget

from stockmap.services.typed_numbers import describe_reading

_DESCRIBE_PROPERTY = "describeReading"
_TOOLTIP_PADDING_PX = 40  # horizontal, including Qt's offset from the position


def set_reading_describer(line_edit: QLineEdit, describe: Callable[[str], str]) -> None:
    """Use `describe` instead of `describe_reading`, for a field that has a parser of its own."""
    line_edit.setProperty(_DESCRIBE_PROPERTY, describe)


class NumberHint(QObject):
    """Follows the keyboard focus, so that it covers every line edit and table cell."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._is_shown = False
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._on_focus_changed)

    def _on_focus_changed(self, _: QWidget | None, widget: QWidget | None) -> None:
        if (
            isinstance(widget, QLineEdit)
            and not isinstance(widget.parent(), QAbstractSpinBox)
            and not widget.property("hasNumberHint")
        ):
            widget.setProperty("hasNumberHint", True)
            widget.textEdited.connect(self._show_hint)

    def _show_hint(self, text: str) -> None:
        line_edit = self.sender()
        assert isinstance(line_edit, QLineEdit)
        hint = (line_edit.property(_DESCRIBE_PROPERTY) or describe_reading)(text)
        if hint or self._is_shown:
            position = line_edit.mapToGlobal(QPoint(0, line_edit.height() // 2))
            # Qt would move a tooltip that crosses the screen's edge to the left of `line_edit`.
            width = QFontMetrics(QToolTip.font()).horizontalAdvance(hint) + _TOOLTIP_PADDING_PX
            position.setX(min(position.x(), line_edit.screen().geometry().right() - width))
            rich_text = f"<nobr>{html.escape(hint)}</nobr>" if hint else ""
            QToolTip.showText(position, rich_text, line_edit)
        self._is_shown = bool(hint)
