"""Undoable edits to the open document."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from stockmap.gui.state.workspace import Workspace
from stockmap.model.constraints import RebalanceConstraints
from stockmap.model.default_names import BASKET_NAME, EQUAL_WEIGHTS_SUFFIX
from stockmap.model.money import FxRate, Money
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import Position
from stockmap.model.reference_data import FundHoldings
from stockmap.model.settings import SuggestionOptions
from stockmap.model.universe import ListingEdits, merge_listing_edits
from stockmap.portfolio.valuation import Valuation
from stockmap.rebalancing.plan import Plan
from stockmap.services import holding_edits
from stockmap.services.load_state import LoadKind, PendingLoad
from stockmap.services.portfolio_service import get_default_constraints
from stockmap.services.position_edits import (
    AmbiguousEditError,
    EditableColumn,
    add_cash,
    apply_cell_edit,
    apply_total_edit,
)
from stockmap.storage.document import PortfolioCollection
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr, tr_noop

APPLY_ORDERS_UNDO_TEXT = tr_noop("Place Orders")  # The undo text of `DocumentEditor.apply_plan`.
_CELL_UNDO_TEXTS = {
    "shares": tr_noop("Change Shares"),
    "price": tr_noop("Change Price"),
    "value": tr_noop("Change Value"),
    "weight": tr_noop("Change Weight"),
}


class DocumentEditor(QObject):
    """Applies the user's edits to the workspace's document. GUI thread only.

    Each edit that changes a value pushes one command onto `undo_stack`. `edit_position`,
    `edit_total`, `add_holdings`, `add_suggestion` and `rematch_position` report invalid input
    through `Workspace.error_occurred`. The other methods let an `InputError` propagate.

    Attributes:
        changed: Emitted after an edit is applied, undone or redone.
        edit_ambiguous: Emitted with an `AmbiguousEditError`, instead of reporting it as an error.
        portfolio_loaded: Emitted after a whole portfolio or a fund's holdings have been loaded.
        undo_stack: The edit history, which is cleared when another document is opened.
    """

    changed = Signal()
    edit_ambiguous = Signal(object)
    portfolio_loaded = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._universe_token = object()  # Replaced whenever another list or document is opened.
        self.undo_stack = QUndoStack(self, undoLimit=200)
        workspace.load_committed.connect(self._on_load_committed)

    @property
    def portfolios(self) -> PortfolioCollection:
        return self._workspace.document.portfolios

    @property
    def portfolio(self) -> Portfolio:
        """The current portfolio."""
        return self.portfolios.current

    @property
    def constraints(self) -> RebalanceConstraints:
        """The current portfolio's constraints, or the defaults if it has none."""
        return self.portfolio.constraints or get_default_constraints(self._workspace.valuation)

    @property
    def _suggestion_options(self) -> SuggestionOptions:
        return self._workspace.document.suggestion_options

    def load_portfolio(
        self,
        portfolio: Portfolio,
        undo_text: str = "",
        update_existing: bool = False,
    ) -> None:
        """Add `portfolio` to the document and make it the current portfolio.

        Args:
            portfolio: The portfolio to add.
            undo_text: The name of the edit in the Undo and Redo menu items, if not an import.
            update_existing: Whether it updates the portfolio of the same account, if there is one.
        """
        portfolios = self.portfolios.with_imported(portfolio, update_existing)
        self._push_edit(undo_text or tr("Import Holdings"), portfolios=portfolios)
        self.portfolio_loaded.emit()

    def rematch_position(self, position: Position, ticker: str | None) -> None:
        """Change the ticker of `position` to `ticker`.

        An empty string removes the position, and None confirms its current ticker. A ticker that
        another position already has is reported through `Workspace.error_occurred`.
        """
        self._try_portfolio_edit(
            tr("Change Stock"),
            lambda _: holding_edits.correct_ticker(self.portfolio, position, ticker),
        )

    def select_portfolio(self, index: int) -> None:
        """Make the portfolio at `index` the current one, without pushing an undo command."""
        portfolios = replace(self.portfolios, current_index=index)
        self._set_document_field(self._universe_token, "portfolios", portfolios)

    def select_account(self, name: str) -> None:
        """Limit the figures to the account `name`, or to none if it is "". It cannot be undone."""
        portfolios = self.portfolios.with_current(replace(self.portfolio, selected_account=name))
        self._set_document_field(self._universe_token, "portfolios", portfolios)

    def rename_portfolio(self, name: str) -> None:
        """Rename the current portfolio.

        Raises:
            InputError: If `name` is blank.
        """
        self._push_edit(
            tr("Rename Portfolio"), portfolios=self.portfolios.with_current_renamed(name)
        )

    def delete_portfolio(self) -> None:
        """Delete the current portfolio."""
        self._push_edit(tr("Delete Portfolio"), portfolios=self.portfolios.without_current())

    def clear_example(self) -> None:
        """Remove the example holdings from every portfolio."""
        self._push_edit(tr("Clear the Example"), portfolios=self.portfolios.without_example())

    def copy_with_equal_weights(self) -> None:
        """Add an equally weighted portfolio of the current portfolio's tickers."""
        original = self.portfolio
        equal_weighted = Portfolio.from_tickers(original.in_selected_account().tickers)
        equal_weighted = equal_weighted.with_example_status_of(original)
        self.load_portfolio(
            replace(equal_weighted, name=original.name + EQUAL_WEIGHTS_SUFFIX), tr("Equal Weights")
        )

    def add_holdings(self, tickers: list[str]) -> None:
        """Add a position without a size for each of `tickers` that is not already held."""
        self._try_portfolio_edit(
            tr("Add Holdings"), partial(holding_edits.add_holdings, tickers=tickers)
        )

    def remove_holdings(self, keys: list[str]) -> None:
        """Remove positions by key, in either the portfolio's or the universe's ticker spelling."""
        self.edit_portfolio(
            tr("Remove Holdings"), partial(holding_edits.remove_holdings, keys=keys)
        )

    def toggle_holding(self, ticker: str) -> None:
        """Remove `ticker` from the current portfolio if it is held, and otherwise add it."""
        if ticker in self._workspace.valuation.held_tickers:
            self.remove_holdings([ticker])
        else:
            self.add_holdings([ticker])

    def edit_position(self, key: str, column: EditableColumn, text: str) -> None:
        """Apply `text`, as typed in `column` of the holdings table, to the position `key`."""
        self._try_portfolio_edit(
            tr(_CELL_UNDO_TEXTS[column]),
            partial(apply_cell_edit, key=key, column=column, text=text),
        )

    def edit_total(self, text: str) -> None:
        """Set the current portfolio's total value to the amount in `text`."""
        self._try_portfolio_edit(tr("Change Total"), partial(apply_total_edit, text=text))

    def add_cash(self, cash: Money, account: str = "") -> None:
        """Add `cash` to the balance of `account`, or of the default account, in that currency."""
        self._push_portfolio_edit(tr("Add Cash"), add_cash(self.portfolio, cash, account))

    def set_currency(self, currency: str) -> None:
        """Set the currency in which the current portfolio is valued."""
        self._push_portfolio_edit(tr("Change Currency"), self.portfolio.in_currency(currency))

    def set_fx_rates(self, rates: list[FxRate]) -> None:
        """Store exchange rates that the user entered in the current portfolio."""
        portfolio = self.portfolio
        for rate in rates:
            portfolio = portfolio.with_rate(rate.source, rate.target, rate.factor)
        self._push_portfolio_edit(tr("Enter Rate"), portfolio)

    def add_suggestion(self, ticker: str) -> None:
        """Add `ticker` to the current portfolio at the weight set in the suggestion options."""
        if dataset := self._workspace.dataset:
            weight = self._workspace.document.suggestion_options.weight
            add_position = partial(
                holding_edits.add_position_at_weight,
                universe=dataset.universe,
                ticker=ticker,
                weight=weight,
            )
            self._try_portfolio_edit(tr("Add Suggestion"), add_position)

    def set_constraints(self, constraints: RebalanceConstraints) -> None:
        """Set the current portfolio's rebalancing constraints."""
        self._push_portfolio_edit(
            tr("Change Plan"), replace(self.portfolio, constraints=constraints)
        )

    def apply_plan(self, plan: Plan) -> None:
        """Replace the current portfolio with the holdings that result from `plan`.

        This does nothing if the portfolio has changed since the plan was computed.
        """
        if plan.valuation.portfolio == self.portfolio:
            rebalanced = plan.holdings.with_example_status_of(self.portfolio)
            rebalanced = replace(rebalanced, constraints=plan.constraints.without_trades())
            self._push_portfolio_edit(tr(APPLY_ORDERS_UNDO_TEXT), rebalanced)

    def set_fund_holdings(self, fund_ticker: str, fund_holdings: FundHoldings) -> None:
        """Store the constituents of a fund, as read from a user's file."""
        holdings_by_fund = self._workspace.document.user_fund_holdings
        self._push_edit(
            tr("Load Fund's Holdings"),
            user_fund_holdings=holdings_by_fund | {fund_ticker: fund_holdings},
        )
        self.portfolio_loaded.emit()

    def hold_basket(self, tickers: list[str]) -> None:
        """Make `tickers` the current portfolio, with equal weights, and keep them as the picks."""
        self.undo_stack.beginMacro(tr("Hold Basket"))
        # Otherwise the picks would become other stocks, which diversify the basket.
        self._push_options_edit("", replace(self._suggestion_options, ignores_holdings=True))
        if self.portfolio.all_positions:
            basket = replace(Portfolio.from_tickers(tickers), name=BASKET_NAME)
            self._push_edit("", portfolios=self.portfolios.with_added(basket))
        else:
            self.add_holdings(tickers)
        self.undo_stack.endMacro()

    def lock_ticker(self, ticker: str) -> None:
        """Include `ticker` in the picks, even if it was rejected or fails a screen."""
        self._push_options_edit(tr("Lock Stock"), self._suggestion_options.with_locked([ticker]))

    def exclude_ticker(self, ticker: str) -> None:
        """Exclude `ticker` from the picks and from plans' purchases, even if it was locked."""
        options = self._suggestion_options.with_excluded([ticker])
        self._push_options_edit(tr("Reject Stock"), options)

    def restore_ticker(self, ticker: str) -> None:
        """Reverse `lock_ticker` or `exclude_ticker`."""
        options = self._suggestion_options
        undo_text = tr("Unlock Stock") if ticker in options.locked_tickers else tr("Restore Stock")
        self._push_options_edit(undo_text, options.without_overrides([ticker]))

    def toggle_locked_ticker(self, ticker: str) -> None:
        """Lock `ticker`, or unlock it if it is locked."""
        is_locked = ticker in self._suggestion_options.locked_tickers
        (self.restore_ticker if is_locked else self.lock_ticker)(ticker)

    def toggle_excluded_ticker(self, ticker: str) -> None:
        """Exclude `ticker`, or allow it again if it is excluded."""
        is_excluded = ticker in self._suggestion_options.excluded_tickers
        (self.restore_ticker if is_excluded else self.exclude_ticker)(ticker)

    def edit_security_details(self, ticker: str, values: dict[str, str | float]) -> None:
        """Override listing fields of `ticker`, such as its name or sector, with `values`."""
        self.edit_listing({ticker: values})

    def edit_listing(self, changes: ListingEdits) -> None:
        """Override listing fields of several tickers, as one step of the undo history."""
        edits = merge_listing_edits(self._workspace.document.listing_edits, changes)
        self._push_edit(tr("Edit Details"), listing_edits=edits)

    def remove_from_universe(self, ticker: str) -> None:
        """Remove `ticker` from the map."""
        removed_tickers = self._workspace.document.removed_tickers
        self._push_edit(tr("Remove from Map"), removed_tickers=(*removed_tickers, ticker))

    def restrict_universe(self, tickers: list[str]) -> None:
        """Remove every stock of the document's universe from the map, except for `tickers`."""
        universe = self._workspace.document.universe
        assert universe
        removed_tickers = tuple(universe.listing.index.difference(tickers, sort=False))
        self._push_edit(tr("Open List"), removed_tickers=removed_tickers)

    def restore_to_universe(self, tickers: list[str]) -> None:
        """Reverse `remove_from_universe` for `tickers`."""
        removed_tickers = self._workspace.document.removed_tickers
        still_removed = tuple(ticker for ticker in removed_tickers if ticker not in tickers)
        self._push_edit(tr("Restore Stocks"), removed_tickers=still_removed)

    def edit_portfolio(
        self, undo_text: str, build_portfolio: Callable[[Valuation], Portfolio]
    ) -> None:
        """Replace the current portfolio with the result of `build_portfolio` for its valuation."""
        self._push_portfolio_edit(undo_text, build_portfolio(self._workspace.valuation))

    def _try_portfolio_edit(
        self, undo_text: str, build_portfolio: Callable[[Valuation], Portfolio]
    ) -> None:
        """Push the result of `build_portfolio`, or report the `InputError` that it raises."""
        try:
            self.edit_portfolio(undo_text, build_portfolio)
        except AmbiguousEditError as error:
            self.edit_ambiguous.emit(error)
        except InputError as error:
            self._workspace.error_occurred.emit(error)

    def _push_portfolio_edit(self, undo_text: str, portfolio: Portfolio) -> None:
        self._push_edit(undo_text, portfolios=self.portfolios.with_current(portfolio))

    def _push_edit(self, undo_text: str, **change: Any) -> None:
        """Push a command that sets one field, unless the field already has that value.

        Args:
            undo_text: The name of the edit in the Undo and Redo menu items.
            **change: Exactly one `Document` field.
        """
        ((field_name, new_value),) = change.items()
        old_value = getattr(self._workspace.document, field_name)
        if new_value != old_value:
            set_value = partial(self._set_document_field, self._universe_token, field_name)
            self.undo_stack.push(_SetValueCommand(undo_text, set_value, old_value, new_value))

    def _push_options_edit(self, undo_text: str, options: SuggestionOptions) -> None:
        """Push a command that sets only the changed options, since others are not undoable."""
        old_values = vars(self._suggestion_options)
        changes = {
            name: value for name, value in vars(options).items() if value != old_values[name]
        }
        if changes:
            previous = {name: old_values[name] for name in changes}
            self.undo_stack.push(_SetValueCommand(undo_text, self._set_options, previous, changes))

    def _set_options(self, values: dict[str, Any]) -> None:
        self._workspace.update_suggestion_options(**values)
        self.changed.emit()

    def _set_document_field(self, universe_token: object, field_name: str, value: Any) -> None:
        if field_name == "removed_tickers" and universe_token is not self._universe_token:
            return  # The command removed tickers from a list that has since been replaced.
        self._workspace.edit_document(**{field_name: value})
        self.changed.emit()

    def _on_load_committed(self, load: PendingLoad) -> None:
        if load.kind is not LoadKind.UPDATE:
            self._universe_token = object()
        if load.kind is LoadKind.NEW_DOCUMENT:
            self.undo_stack.clear()


class _SetValueCommand(QUndoCommand):
    """An undo command that calls `set_value` with the new value on redo and the old on undo."""

    def __init__(
        self, text: str, set_value: Callable[[Any], None], old_value: Any, new_value: Any
    ) -> None:
        super().__init__(text)
        self._set_value = set_value
        self._old_value = old_value
        self._new_value = new_value

    def redo(self) -> None:
        self._set_value(self._new_value)

    def undo(self) -> None:
        self._set_value(self._old_value)
