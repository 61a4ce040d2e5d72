"""The base of the dialogs whose table edits the current portfolio in place."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QPushButton, QWidget

from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.dataframe_table import FrameTable
from stockmap.gui.widgets.factories import (
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    set_text_or_hide,
)
from stockmap.model.portfolio import Portfolio
from stockmap.portfolio.valuation import Valuation
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

_MAX_VISIBLE_ROWS = 14
_WIDTH_PX = 620


class TableDialog(QDialog):
    """A window-modal table whose changes apply at once, each as one step of the undo history.

    A subclass implements the four public methods, and calls `start` when it is initialised.
    """

    def __init__(
        self,
        parent: QWidget,
        state: AppState,
        title: str,
        hint: str,
        headers: Mapping[str, str],
        add_label: str,
        remove_label: str,
    ) -> None:
        super().__init__(parent.window())
        self.state = state
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(_WIDTH_PX)
        self.heading_label = create_label(role="lead")
        self.heading_label.hide()
        self.table = FrameTable(title, stretch_columns=0, format_header=headers.__getitem__)
        self.table.cell_edited.connect(self.edit_cell)
        self.table.delete_requested.connect(self._remove_selected_rows)
        self.table.selectionModel().selectionChanged.connect(self._update_remove_button)
        self.error_label = create_label(role="notice")
        self.error_label.hide()
        self.add_button: QPushButton = create_button(add_label, self.prompt_for_row)
        self.remove_button = create_button(remove_label, self._remove_selected_rows)
        buttons = create_hbox(
            self.add_button,
            self.remove_button,
            None,
            create_button(tr("Done"), self.accept, "primary"),
        )
        hint_label = create_label(hint, "small")
        items = self.heading_label, self.table, hint_label, self.error_label, None, buttons
        self.setLayout(create_vbox(*items, margin=18, spacing=10))
        # A modal dialog blocks the shortcuts of the window's menus.
        undo_stack = state.editor.undo_stack
        QShortcut(QKeySequence.StandardKey.Undo, self).activated.connect(undo_stack.undo)
        QShortcut(QKeySequence.StandardKey.Redo, self).activated.connect(undo_stack.redo)

    def start(self) -> None:
        """Show the dialog, and keep its rows current."""
        self.state.workspace.edited.connect(self._refresh)
        self.state.workspace.dataset_changed.connect(self._refresh)
        self._refresh()
        self.open()

    def show_rows(self) -> None:
        """Fill `table` from the workspace's valuation."""
        raise NotImplementedError

    def edit_cell(self, key: object, column: str, text: str) -> None:
        """Apply `text`, as typed in `column` of the row `key`."""
        raise NotImplementedError

    def prompt_for_row(self) -> None:
        """Open a form that adds a row."""
        raise NotImplementedError

    def remove_selected(self) -> None:
        """Remove the selected rows, of which there is at least one."""
        raise NotImplementedError

    def try_edit(self, undo_text: str, build_portfolio: Callable[[Valuation], Portfolio]) -> None:
        """Apply an edit, or show the `InputError` that it raises."""
        try:
            self.state.editor.edit_portfolio(undo_text, build_portfolio)
        except InputError as error:
            set_text_or_hide(self.error_label, str(error))

    def _refresh(self) -> None:
        self.error_label.hide()
        self.show_rows()
        self.table.fit_height(_MAX_VISIBLE_ROWS)
        self._update_remove_button()

    def _update_remove_button(self) -> None:
        self.remove_button.setEnabled(self.table.selectionModel().hasSelection())

    def _remove_selected_rows(self) -> None:
        if self.table.get_selected_keys():
            self.remove_selected()
