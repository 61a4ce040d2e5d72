"""Factory functions for common widgets and layouts. User text is never interpreted as markup."""

import html
from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

LayoutItem = QWidget | QLayout | None  # None adds a stretch.


def with_properties[W: QWidget](widget: W, **properties: object) -> W:
    """Set Qt properties on `widget` in argument order, and return it.

    Raises:
        AttributeError: If a property does not exist or cannot be set.
    """
    for name, value in properties.items():
        if not widget.setProperty(name, value):
            raise AttributeError(f"{type(widget).__name__} has no property {name!r}")
    return widget


def create_label(text: str = "", role: str = "", wrap: bool = True) -> QLabel:
    """Create a plain-text label. `role` selects a style in style.qss."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    label.setProperty("role", role)
    return label


def set_text_or_hide(label: QLabel, text: str) -> None:
    """Set the text of `label`, and show it only if `text` is not empty."""
    label.setText(text)
    label.setVisible(bool(text))


def create_button(text: str, on_clicked: Callable[[], object], role: str = "") -> QPushButton:
    """Create a push button. `role` selects a style in style.qss."""
    button = QPushButton(text, autoDefault=False)
    button.setProperty("role", role)
    button.clicked.connect(lambda: on_clicked())  # The lambda drops the `checked` argument.
    if role == "link":
        button.setCursor(Qt.CursorShape.PointingHandCursor)
    return button


def create_menu_button(text: str, menu: QMenu) -> QPushButton:
    """Create a push button that opens `menu`."""
    button = QPushButton(text, autoDefault=False)
    button.setProperty("role", "menu")
    button.setMenu(menu)
    return button


def create_combo_box(
    options: Mapping[Any, str], on_selected: Callable[[Any], object] = lambda _: None
) -> QComboBox:
    """Create a combo box.

    Args:
        options: Displayed text by item value.
        on_selected: Called with the value that the user selects. `set_combo_value` does not
            trigger it.
    """
    combo = QComboBox()
    for value, text in options.items():
        combo.addItem(text, value)
    combo.activated.connect(lambda: on_selected(combo.currentData()))
    return combo


def set_combo_value(combo: QComboBox, value: object) -> None:
    """Select the item with `value`, or clear the selection if there is no such item."""
    combo.setCurrentIndex(combo.findData(value))


def create_hbox(*items: LayoutItem, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    """Create a horizontal layout of `items`, in which None adds a stretch."""
    return _populate_layout(QHBoxLayout(), items, margin, spacing)


def create_vbox(*items: LayoutItem, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    """Create a vertical layout of `items`, in which None adds a stretch."""
    return _populate_layout(QVBoxLayout(), items, margin, spacing)


def create_container(layout: QLayout, object_name: str = "") -> QWidget:
    """Wrap `layout` in a widget, which style.qss can select by `object_name`."""
    widget = QWidget()
    widget.setObjectName(object_name)
    widget.setLayout(layout)
    return widget


def format_tooltip(text: str) -> str:
    """Return `text` as escaped rich text, so that Qt wraps it and shows any markup literally."""
    return f"<qt>{html.escape(text)}</qt>" if text else ""


def escape_mnemonics(text: str) -> str:
    """Escape ampersands, which would otherwise mark a mnemonic in a menu or on a button."""
    return text.replace("&", "&&")


def _populate_layout(
    layout: QBoxLayout, items: tuple[LayoutItem, ...], margin: int, spacing: int
) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    return layout
