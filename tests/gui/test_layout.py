"""Tests that no text is clipped on a screen of 1366 x 768."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QLabel, QLineEdit, QPushButton, QScrollArea, QWidget

from stockmap.gui.widgets.metric_grid import MetricGrid
from stockmap.gui.widgets.row_list import ListRow, RowList
from tests.gui.clipping import find_clipped_text, find_clipped_text_by_panel

LONG_TEXT = "A text that is too long for its widget"


def test_first_screen_has_no_clipped_text(launch_window):
    assert find_clipped_text_by_panel(launch_window().wait_until_idle()) == {}


def test_example_portfolio_with_plan_and_diagnostics_has_no_clipped_text(launch_window):
    driver = launch_window().wait_until_idle()
    driver.window.start_links.example_button.click()
    driver.window.plan_panel.allow_sales()
    driver.view_state.select_ticker("JPM")
    driver.trigger_action("view.diagnostics").trigger_action("view.playback_controls")
    assert find_clipped_text_by_panel(driver) == {}


@pytest.mark.parametrize("kind", ["label", "wrapped", "button", "combo", "edit", "rows", "scroll"])
def test_clipped_text_is_detected_only_if_space_is_insufficient(driver, qtbot, kind):
    root = QWidget()
    qtbot.addWidget(root)
    match kind:
        case "label" | "wrapped":
            widget = QLabel(LONG_TEXT, root, wordWrap=kind == "wrapped")
        case "button":
            widget = QPushButton(LONG_TEXT, root)
        case "combo":
            widget = QComboBox(root)
            widget.addItem(LONG_TEXT)
        case "edit":
            widget = QLineEdit(root, placeholderText=LONG_TEXT)
        case "rows":
            widget = RowList(driver.view_state, "Rows")
            widget.setParent(root)
            widget.show_rows([ListRow("key", LONG_TEXT)])
        case "scroll":
            widget = QScrollArea(root, widgetResizable=True)
            widget.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
            widget.setWidget(QLabel(LONG_TEXT))
    root.resize(600, 100)
    root.show()
    for width, expected_texts in ((500, []), (90, [LONG_TEXT])):
        widget.resize(width, 30)
        assert find_clipped_text(root) == expected_texts


def test_metric_names_are_over_three_spaces_apart(qtbot):
    names = ["Mean similarity", "Independent bets"]
    grid = MetricGrid(dict.fromkeys(names, ""))
    qtbot.addWidget(grid)
    grid.show()
    first, second = (label for label in grid.findChildren(QLabel) if label.text() in names)
    assert second.x() - first.geometry().right() > 3 * grid.fontMetrics().horizontalAdvance(" ")
