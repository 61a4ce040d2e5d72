"""The Edit menu: undo, search and the actions on the selected stock."""

from functools import partial

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QMenu

from stockmap.gui.actions.dependencies import MenuDependencies
from stockmap.gui.actions.registry import ActionRegistry
from stockmap.gui.dialogs.settings import prompt_for_security_details
from stockmap.gui.views.pair import PairView
from stockmap.utils.translation import tr


def populate_edit_menu(
    menu: QMenu, stock_menu: QMenu, registry: ActionRegistry, dependencies: MenuDependencies
) -> None:
    """Fill the Edit menu and `stock_menu`, whose actions the Edit menu also shows."""
    workspace = dependencies.state.workspace
    editor = dependencies.state.editor
    undo_stack = editor.undo_stack
    add_action = partial(registry.add_action, menu)

    add_action(
        "edit.undo",
        tr("Undo"),
        undo_stack.undo,
        QKeySequence.StandardKey.Undo,
        is_enabled=undo_stack.canUndo,
    )
    add_action(
        "edit.redo",
        tr("Redo"),
        undo_stack.redo,
        QKeySequence.StandardKey.Redo,
        is_enabled=undo_stack.canRedo,
    )
    menu.addSeparator()

    add_action("edit.find", tr("Find"), dependencies.focus_search, QKeySequence.StandardKey.Find)
    menu.addSeparator()

    _populate_stock_menu(stock_menu, registry, dependencies)
    menu.addActions(stock_menu.actions())
    add_action(
        "edit.restore_removed",
        tr("Restore Removed Stocks"),
        lambda: editor.restore_to_universe(list(workspace.document.removed_tickers)),
        is_enabled=lambda: workspace.document.removed_tickers,
    )

    undo_stack.undoTextChanged.connect(
        lambda text: registry["edit.undo"].setText(tr("&Undo {edit}", edit=text))
    )
    undo_stack.redoTextChanged.connect(
        lambda text: registry["edit.redo"].setText(tr("&Redo {edit}", edit=text))
    )


def _populate_stock_menu(
    menu: QMenu, registry: ActionRegistry, dependencies: MenuDependencies
) -> None:
    state = dependencies.state
    workspace = state.workspace
    editor = state.editor
    view_state = state.view_state
    add_stock_action = partial(
        registry.add_action, menu, is_enabled=lambda: view_state.selected_row is not None
    )

    def get_selected_ticker() -> str:
        return view_state.options.selected or ""

    add_stock_action(
        "stock.toggle_holding",
        tr("In My Portfolio"),
        lambda: editor.toggle_holding(get_selected_ticker()),
        "Ctrl+B",
        is_checked=lambda: get_selected_ticker() in workspace.valuation.held_tickers,
    )
    add_stock_action(
        "stock.toggle_locked",
        tr("Lock in the Picks"),
        lambda: editor.toggle_locked_ticker(get_selected_ticker()),
        is_checked=lambda: (
            get_selected_ticker() in workspace.document.suggestion_options.locked_tickers
        ),
    )
    add_stock_action(
        "stock.toggle_excluded",
        tr("Exclude from Picks and Plans"),
        lambda: editor.toggle_excluded_ticker(get_selected_ticker()),
        is_checked=lambda: (
            get_selected_ticker() in workspace.document.suggestion_options.excluded_tickers
        ),
    )
    add_stock_action(
        "stock.compare",
        tr("Compare with Another Stock…"),
        partial(dependencies.show_view, PairView),
        "Ctrl+K",
    )
    add_stock_action(
        "stock.edit_metadata",
        tr("Edit Details…"),
        partial(prompt_for_security_details, dependencies.window, state),
        "Ctrl+I",
    )
    add_stock_action(
        "stock.remove",
        tr("Remove from Map"),
        lambda: editor.remove_from_universe(get_selected_ticker()),
    )
