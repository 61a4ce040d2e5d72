"""Detection of clipped or elided text in a widget tree, in any language and font."""

from unittest.mock import patch

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractScrollArea,
    QComboBox,
    QLabel,
    QLineEdit,
    QMenuBar,
    QStyle,
    QStyleOptionComboBox,
    QStyleOptionFrame,
    QTabBar,
    QTableView,
    QWidget,
)

PANEL_NAMES = ("stock", "portfolio", "suggestions", "plan", "clusters")


def find_clipped_text(root, data=()):
    """Return the visible texts under `root` that are not displayed in full.

    Args:
        root: A visible widget whose layout is complete.
        data: Strings that may be elided because their length is unbounded, such as company names.
    """
    texts = _find_elided_text(root)
    for widget in root.findChildren(QWidget):
        if widget.isVisible() and widget.window() is root.window():
            for text, is_clipped in _measure_texts(widget):
                if text and (is_clipped or _is_cut_by_ancestor(widget)):
                    texts.append(text)
    return sorted({text for text in texts if not any(value.startswith(text) for value in data)})


def find_clipped_text_by_panel(driver, data=()):
    """Open each tab at 1366 x 740, and return the window's clipped texts by panel name.

    Panels without clipped text are omitted. The names of the open map's stocks may be elided.
    """
    data = [*data, *driver.workspace.dataset.listing["name"]]
    texts_by_panel = {}
    for panel_name in PANEL_NAMES:
        driver.open_panel(panel_name)
        driver.wait_for_layout()
        # A window grows if its content's minimum size does not fit.
        assert driver.window.size().toTuple() == (1366, 740), panel_name
        if texts := find_clipped_text(driver.window, data):
            texts_by_panel[panel_name] = texts
    return texts_by_panel


def _find_elided_text(root):
    """Repaint `root` and return the texts that its custom painting code elides."""
    elide_text = QFontMetrics.elidedText
    texts = []

    def record_elision(metrics, text, *arguments):
        elided_text = elide_text(metrics, text, *arguments)
        if elided_text != text:
            texts.append(text)
        return elided_text

    with patch.object(QFontMetrics, "elidedText", record_elision):
        root.grab()
    return texts


def _measure_texts(widget):
    """Yield each text of `widget`, and whether it needs more space than it has."""
    measure_width = widget.fontMetrics().horizontalAdvance
    is_narrow = widget.sizeHint().width() > widget.width()
    match widget:
        case QLabel() if widget.wordWrap():
            longest_word_width = widget.minimumSizeHint().width()
            is_short = widget.heightForWidth(widget.width()) > widget.height()
            yield widget.text(), is_short or longest_word_width > widget.width()
        case QLabel():
            yield widget.text(), is_narrow
        case QAbstractButton() if widget.icon().isNull():
            yield widget.text(), is_narrow
        case QComboBox():
            option = QStyleOptionComboBox()
            widget.initStyleOption(option)
            field_rect = widget.style().subControlRect(
                QStyle.ComplexControl.CC_ComboBox,
                option,
                QStyle.SubControl.SC_ComboBoxEditField,
                widget,
            )
            yield widget.currentText(), measure_width(widget.currentText()) > field_rect.width()
        case QLineEdit():
            option = QStyleOptionFrame()
            widget.initStyleOption(option)
            element = QStyle.SubElement.SE_LineEditContents
            field_rect = widget.style().subElementRect(element, option, widget)
            text = widget.text() or widget.placeholderText()
            yield text, measure_width(text) > field_rect.width()
        case QTabBar():
            yield widget.tabText(widget.count() - 1), is_narrow
        case QMenuBar():
            yield widget.actions()[-1].text(), is_narrow
        case QTableView():
            yield from _measure_table_texts(widget)


def _measure_table_texts(table):
    model = table.model()
    header = table.horizontalHeader()
    for column in range(model.columnCount()):
        if table.isColumnHidden(column):
            continue
        width = table.columnWidth(column)
        if header.isVisible():
            heading = model.headerData(column, Qt.Orientation.Horizontal)
            yield heading, header.sectionSizeHint(column) > width
        for row in range(model.rowCount()):
            index = model.index(row, column)
            yield index.data(), table.sizeHintForIndex(index).width() > width


def _is_cut_by_ancestor(widget):
    """Return whether part of `widget` lies outside an ancestor that cannot scroll it into view."""
    can_scroll_x = can_scroll_y = False
    ancestor = widget
    while not ancestor.isWindow():
        ancestor = ancestor.parentWidget()
        area = ancestor.parentWidget()
        if isinstance(area, QAbstractScrollArea) and area.viewport() is ancestor:
            can_scroll_x |= area.horizontalScrollBar().isVisible()
            can_scroll_y |= area.verticalScrollBar().isVisible()
        rect = QRect(widget.mapTo(ancestor, QPoint()), widget.size())
        if not can_scroll_x and (rect.left() < 0 or rect.right() >= ancestor.width()):
            return True
        if not can_scroll_y and (rect.top() < 0 or rect.bottom() >= ancestor.height()):
            return True
    return False
