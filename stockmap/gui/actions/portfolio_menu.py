"""The Portfolio menu: importing, editing, managing and testing portfolios."""

from functools import partial

from PySide6.QtWidgets import QMenu

from stockmap.gui.actions.dependencies import MenuDependencies
from stockmap.gui.actions.registry import ActionRegistry
from stockmap.gui.dialogs.accounts import AccountsDialog
from stockmap.gui.dialogs.constraints import prompt_for_constraints
from stockmap.gui.dialogs.settings import (
    prompt_for_cash,
    prompt_for_currency,
    prompt_for_fx_rates,
    prompt_for_portfolio_name,
)
from stockmap.gui.dialogs.tax_profile import TaxProfileDialog
from stockmap.gui.views.backtest import BacktestView
from stockmap.gui.views.journal import JournalView
from stockmap.gui.views.walk_forward import WalkForwardView
from stockmap.storage.document import PortfolioCollection
from stockmap.utils.errors import MissingRateError
from stockmap.utils.translation import tr


def populate_portfolio_menu(
    menu: QMenu, registry: ActionRegistry, dependencies: MenuDependencies
) -> None:
    """Fill the Portfolio menu."""
    window = dependencies.window
    state = dependencies.state
    editor = state.editor
    canvas = dependencies.canvas
    open_controller = dependencies.open_controller
    add_action = partial(registry.add_action, menu)
    # These actions are enabled only while the current portfolio has positions.
    add_holdings_action = partial(
        registry.add_action, menu, is_enabled=lambda: not editor.portfolio.is_empty
    )

    add_action(
        "portfolio.import", tr("Import Holdings…"), open_controller.choose_holdings, "Ctrl+Shift+O"
    )
    add_action(
        "portfolio.paste",
        tr("Paste Holdings…"),
        open_controller.prompt_for_holdings,
        "Ctrl+Shift+V",
    )
    add_action(
        "portfolio.lasso",
        tr("Add Holdings by Lasso"),
        canvas.toggle_lasso,
        "Ctrl+L",
        is_checked=lambda: canvas.is_lasso_mode,
    )
    menu.addSeparator()

    add_action(
        "portfolio.accounts",
        tr("Accounts…"),
        partial(AccountsDialog, window, state),
        is_enabled=lambda: editor.portfolio.is_household or editor.portfolio.has_absolute_sizes,
    )
    add_action("portfolio.add_cash", tr("Add Cash…"), partial(prompt_for_cash, window, state))
    add_holdings_action(
        "portfolio.currency",
        tr("Base Currency…"),
        partial(prompt_for_currency, window, state),
    )
    add_action(
        "portfolio.exchange_rates",
        tr("Exchange Rates…"),
        partial(prompt_for_fx_rates, window, state),
        is_enabled=lambda: (
            editor.portfolio.rates or isinstance(state.workspace.valuation.error, MissingRateError)
        ),
    )
    add_holdings_action(
        "portfolio.import_fund_holdings",
        tr("Import Fund Holdings…"),
        open_controller.fund_importer.choose_file,
    )
    add_holdings_action(
        "portfolio.fetch_missing",
        tr("Download Missing Prices"),
        open_controller.fetch_missing_holdings,
    )
    menu.addSeparator()

    add_action(
        "portfolio.new",
        tr("New Portfolio…"),
        partial(prompt_for_portfolio_name, window, state, is_new=True),
    )
    add_holdings_action(
        "portfolio.copy_equal_weights",
        tr("Copy with Equal Weights"),
        editor.copy_with_equal_weights,
    )
    add_action(
        "portfolio.rename",
        tr("Rename Portfolio…"),
        partial(prompt_for_portfolio_name, window, state, is_new=False),
    )
    add_holdings_action(
        "portfolio.save", tr("Save Holdings…"), dependencies.save_controller.save_holdings
    )
    add_action(
        "portfolio.delete",
        tr("Delete Portfolio"),
        editor.delete_portfolio,
        is_enabled=lambda: editor.portfolios != PortfolioCollection(),
    )
    menu.addSeparator()

    add_action(
        "portfolio.constraints", tr("Limits…"), partial(prompt_for_constraints, window, state)
    )
    add_action("portfolio.tax", tr("Tax…"), partial(TaxProfileDialog, window, state))
    add_action(
        "portfolio.journal",
        tr("Journal"),
        partial(dependencies.show_view, JournalView),
        is_enabled=lambda: editor.portfolio.journal,
    )
    add_action(
        "portfolio.backtest",
        tr("Backtest and Stress Test"),
        partial(dependencies.show_view, BacktestView),
        "Ctrl+R",
    )
    add_action(
        "portfolio.walk_forward",
        tr("Walk-Forward Test"),
        partial(dependencies.show_view, WalkForwardView),
    )
