"""The list of picks, in which each row has a lock button and a reject button."""

from collections.abc import Collection
from functools import partial

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QToolButton

from stockmap.gui.state.view_state import ViewState
from stockmap.gui.style import get_icon
from stockmap.gui.widgets.factories import format_tooltip, with_properties
from stockmap.gui.widgets.row_list import ListRow, RowList
from stockmap.utils.translation import tr

_BUTTON_SIZE_PX = 28


class PickList(RowList):
    """A `RowList` whose rows can be locked and rejected by button, context menu or shortcut.

    Attributes:
        lock_buttons: The lock button of each row. Those beyond the last row are hidden.
        reject_buttons: The reject button of each row, likewise.
    """

    lock_toggled = Signal(str)
    row_rejected = Signal(str)

    padding_px = 7
    trailing_width_px = 2 * _BUTTON_SIZE_PX + 4

    def __init__(self, view_state: ViewState) -> None:
        self.lock_buttons: list[QToolButton] = []
        self.reject_buttons: list[QToolButton] = []
        super().__init__(view_state, tr("Picks"))
        self._view_state = view_state
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        for text, shortcuts, request in (
            (tr("Lock or Unlock"), ["L"], self._request_lock),
            (tr("Reject"), ["Del", "Backspace"], self._request_rejection),
        ):
            action = QAction(text, self)
            action.setShortcuts([QKeySequence(shortcut) for shortcut in shortcuts])
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            action.triggered.connect(lambda _=False, request=request: request(self.currentRow()))
            self.addAction(action)

    def show_picks(self, rows: list[ListRow], locked_tickers: Collection[str]) -> None:
        """Replace the rows, and show those whose key is in `locked_tickers` as locked."""
        self.show_rows(rows)
        for index in range(len(self.lock_buttons), len(rows)):
            self._create_buttons(index)
        theme = self._view_state.theme
        for index, (lock_button, reject_button) in enumerate(self._get_button_pairs()):
            lock_button.setVisible(index < len(rows))
            reject_button.setVisible(index < len(rows))
            if index < len(rows):
                ticker = rows[index].key
                is_locked = ticker in locked_tickers
                lock_button.setChecked(is_locked)
                lock_button.setIcon(get_icon("lock" if is_locked else "unlock", theme))
                lock_button.setAccessibleName(tr("Lock {ticker}", ticker=ticker))
                reject_button.setIcon(get_icon("close", theme))
                reject_button.setAccessibleName(tr("Reject {ticker}", ticker=ticker))
        self.updateGeometries()

    def updateGeometries(self) -> None:
        super().updateGeometries()
        top = 0
        right = self.viewport().width()
        first_line_height = self.fontMetrics().height() + 2 * self.padding_px
        for row, buttons in zip(self.rows, self._get_button_pairs(), strict=False):
            y = top + (first_line_height - _BUTTON_SIZE_PX) // 2
            for column, button in enumerate(buttons):
                button.move(QPoint(right - (len(buttons) - column) * _BUTTON_SIZE_PX, y))
            top += self.get_row_height(row)

    def _get_button_pairs(self) -> list[tuple[QToolButton, QToolButton]]:
        return list(zip(self.lock_buttons, self.reject_buttons, strict=True))

    def _create_buttons(self, index: int) -> None:
        for buttons, request, tooltip in (
            (self.lock_buttons, self._request_lock, tr("Lock: always keep this stock (L)")),
            (
                self.reject_buttons,
                self._request_rejection,
                tr("Reject: never suggest this stock (Delete)"),
            ),
        ):
            button = with_properties(
                QToolButton(self.viewport()),
                checkable=buttons is self.lock_buttons,
                toolTip=format_tooltip(tooltip),
            )
            button.setFixedSize(_BUTTON_SIZE_PX, _BUTTON_SIZE_PX)
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # The list has the shortcuts.
            button.clicked.connect(partial(request, index))
            buttons.append(button)

    # A stale row is still accepted: it names the stock that the user sees.
    def _request_lock(self, index: int, _is_checked: bool = False) -> None:
        if index >= 0:
            self.lock_toggled.emit(self.rows[index].key)

    def _request_rejection(self, index: int, _is_checked: bool = False) -> None:
        if index >= 0:
            self.row_rejected.emit(self.rows[index].key)
