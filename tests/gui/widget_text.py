"""Collection of the text that a widget tree presents to the user."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QComboBox,
    QGroupBox,
    QLabel,
    QLineEdit,
    QListView,
    QMenu,
    QPlainTextEdit,
    QTabBar,
    QTableView,
    QWidget,
)

_ITEM_ROLES = (
    Qt.ItemDataRole.DisplayRole,
    Qt.ItemDataRole.ToolTipRole,
    Qt.ItemDataRole.AccessibleTextRole,
)


def collect_widget_text(root):
    """Return the text of `root` and its descendants, hidden ones included, one item per line.

    It covers titles, labels, tooltips, placeholders, items, headers and accessible names.
    """
    texts = []
    for widget in (root, *root.findChildren(QWidget)):
        if not isinstance(widget.parent(), QTabBar):  # Qt names its own scroll buttons
            texts += [widget.windowTitle(), widget.toolTip(), widget.accessibleName()]
            texts += _iter_content_texts(widget)
    return "\n".join(text for text in texts if text and isinstance(text, str))


def _iter_content_texts(widget):
    match widget:
        case QLabel() | QAbstractButton() | QAbstractSpinBox():
            yield widget.text()
        case QLineEdit():
            yield from (widget.text(), widget.placeholderText())
        case QPlainTextEdit():
            yield from (widget.toPlainText(), widget.placeholderText())
        case QGroupBox():
            yield widget.title()
        case QComboBox():
            yield widget.placeholderText()
            yield from map(widget.itemText, range(widget.count()))
        case QTabBar():
            yield from map(widget.tabText, range(widget.count()))
        case QMenu():
            for action in widget.actions():
                yield from (action.text(), action.toolTip())
        case QListView() | QTableView() if widget.model():
            yield from _iter_item_texts(widget)


def _iter_item_texts(view):
    model = view.model()
    is_table = isinstance(view, QTableView)
    for column in range(model.columnCount() if is_table else 1):
        for role in _ITEM_ROLES:
            if is_table:
                yield model.headerData(column, Qt.Orientation.Horizontal, role)
            for row in range(model.rowCount()):
                yield model.index(row, column).data(role)
