"""The Portfolio panel's editable table of positions, with the total value and gain."""

import math
from functools import partial
from typing import Any

import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from stockmap.gui.dialogs.accounts import AccountsDialog
from stockmap.gui.dialogs.tax_lots import TaxLotsDialog
from stockmap.gui.panels.other_assets import OtherAssetsTable
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.dataframe_table import FrameTable, NumericCell
from stockmap.gui.widgets.factories import (
    create_button,
    create_container,
    create_hbox,
    create_label,
    create_vbox,
    escape_mnemonics,
    set_text_or_hide,
)
from stockmap.gui.widgets.line_edit import LineEdit
from stockmap.gui.widgets.money_cells import (
    PARTIAL_GAIN_MARK,
    build_gain_cell,
    build_value_cell,
    format_gain,
    format_position_header,
)
from stockmap.model.money import Money
from stockmap.model.universe import format_ticker_label
from stockmap.portfolio.gains import UnrealisedGain, compute_gain, sum_gains
from stockmap.portfolio.pricing import ValuedPosition
from stockmap.portfolio.valuation import Valuation
from stockmap.rendering.scene import to_single_line
from stockmap.services.position_edits import AmbiguousEditError
from stockmap.utils.formatting import (
    add_currency,
    format_number,
    format_price,
    format_quantity,
    join_sentences,
)
from stockmap.utils.translation import tr, tr_noop

MAX_VISIBLE_ROWS = 12
_BLANK_CELL = NumericCell(math.nan, str, is_editable=False)
_MAX_BUTTON_NAME_LENGTH = 9
_MIN_NAME_COLUMN_WIDTH_PX = 96  # fits a translation of "Cash USD"
_TOTAL_TEXT_INSET_PX = 8  # aligns the gain with the text of the total's line edit
_PARTIAL_GAIN_NOTE = tr_noop("{mark} Leaves out the lots whose cost or value is unknown.")
_EDIT_HINT = tr_noop("Double-click a figure to change it. Grey ones follow from yours.")
# A sum of weights within this distance of 1 is displayed as 100.0%.
_WEIGHT_SUM_TOLERANCE = 5e-4


class HoldingsTable(QWidget):
    """The displayed positions, other assets, total value and gain, editable in place.

    Values that the user entered have the normal text colour, and derived values are muted. If any
    cost is known, the gain column replaces the price column until the user asks for prices.
    """

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._prefers_prices = False
        self._current_key = ""  # the row whose lots the button opens
        self.table = FrameTable(
            tr("Holdings"),
            stretch_columns=0,
            format_header=format_position_header,
            min_stretch_width_px=_MIN_NAME_COLUMN_WIDTH_PX,
        )
        self.table.row_selected.connect(self._on_row_selected)
        self.table.cell_edited.connect(state.editor.edit_position)
        self.table.delete_requested.connect(state.editor.remove_holdings)
        self.other_assets = OtherAssetsTable(state)
        for table in (self.table, self.other_assets.table):
            table.row_selected.connect(partial(self._set_current_row, table))
            table.row_navigated.connect(partial(self._set_current_row, table))

        self.ambiguity_label = create_label(role="notice")
        self.ambiguity_label.hide()
        state.editor.edit_ambiguous.connect(self._on_edit_ambiguous)
        self.lots_button = create_button("", self._open_lots, "link")
        self.accounts_button = create_button(
            tr("Accounts…"), partial(AccountsDialog, self, state), "link"
        )
        self.column_button = create_button("", self._toggle_price_column, "link")

        self.total_edit = LineEdit()
        self.total_edit.setAccessibleName(tr("Total"))
        self.total_edit.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.total_edit.setFixedWidth(160)
        self.total_edit.editingFinished.connect(self._on_total_edited)
        self._price_date_label = create_label(role="muted")
        self.gain_label = create_label(wrap=False)
        self.gain_label.setContentsMargins(0, 0, _TOTAL_TEXT_INSET_PX, 0)
        self._gain_row = create_container(
            create_hbox(
                create_label(tr("Unrealised gain"), "name", wrap=False), None, self.gain_label
            )
        )
        self.note_label = create_label(role="small")
        total_layout = create_hbox(
            create_label(tr("Total"), "name", wrap=False), self._price_date_label, self.total_edit
        )
        total_layout.setStretch(1, 1)
        links = create_hbox(self.lots_button, None, self.column_button, spacing=14)
        self.setLayout(
            create_vbox(
                self.table,
                self.ambiguity_label,
                links,
                self.accounts_button,
                self.other_assets,
                total_layout,
                self._gain_row,
                self.note_label,
            )
        )

    def show_valuation(self, valuation: Valuation) -> None:
        """Show the positions and total of `valuation`, keeping a total that is being typed."""
        gains = {
            valued.row_key: compute_gain(valuation, valued)
            for valued in (*valuation.holdings, *valuation.other_assets)
            if not valued.is_cash
        }
        total_gain = sum_gains(gains.values())
        has_gain = not math.isnan(total_gain.amount)
        if not has_gain or self._prefers_prices:
            gains = {}
        self._show_holdings(valuation, gains)
        self.other_assets.show_valuation(valuation, gains)
        if not valuation.find_parts(self._current_key):  # Its row now shows another holding.
            self.table.clearSelection()
            self.other_assets.table.clearSelection()
        self._update_lots_button(valuation)
        self.ambiguity_label.hide()
        self.accounts_button.setVisible(valuation.portfolio.is_household)
        self.column_button.setVisible(has_gain)
        self.column_button.setText(tr("Show gains") if self._prefers_prices else tr("Show prices"))

        has_total = not math.isnan(valuation.total_value)
        if not self.total_edit.isModified():
            self.total_edit.setText(
                str(Money(valuation.total_value, valuation.value_currency)) if has_total else ""
            )
        self.total_edit.setPlaceholderText(
            tr("Not known") if valuation.scope.has_absolute_sizes else tr("Enter total value")
        )
        quote_dates = (part.quote.price_date for part in valuation.account_positions if part.quote)
        price_date = max(quote_dates, default=valuation.price_date)
        self._price_date_label.setText(
            tr("at prices of {day}", day=price_date) if has_total and price_date else ""
        )
        self._gain_row.setVisible(has_gain)
        if has_gain:
            mark = PARTIAL_GAIN_MARK if total_gain.is_partial else ""
            amount = format_gain(total_gain.amount)
            self.gain_label.setText(add_currency(amount, valuation.value_currency) + mark)
        notes = [
            tr(_PARTIAL_GAIN_NOTE, mark=PARTIAL_GAIN_MARK) if total_gain.is_partial else "",
            _describe_restricted_cash(valuation),
            join_sentences([tr(_EDIT_HINT), _describe_weight_basis(valuation)]),
        ]
        self.note_label.setText("\n".join(filter(None, notes)))

    def _show_holdings(self, valuation: Valuation, gains: dict[str, UnrealisedGain]) -> None:
        """Fill the table, with the gain instead of the price unless `gains` is empty."""
        holdings = valuation.holdings
        columns: dict[str, list[Any]] = {
            "holding": [self._format_holding_name(valued) for valued in holdings],
            "shares": [_build_shares_cell(valued, valuation) for valued in holdings],
        }
        if not gains:
            columns["price"] = [_build_price_cell(valued, valuation) for valued in holdings]
        columns["value"] = [build_value_cell(valued, valuation) for valued in holdings]
        columns["weight"] = [_build_weight_cell(valued) for valued in holdings]
        if gains:
            columns["gain"] = [
                _BLANK_CELL if valued.is_cash else build_gain_cell(gains[valued.row_key])
                for valued in holdings
            ]
        frame = pd.DataFrame(columns, [valued.row_key for valued in holdings])
        self.table.show_frame(frame, dict.fromkeys(list(columns)[1:], str))
        self.table.fit_height(MAX_VISIBLE_ROWS)
        self.table.setVisible(bool(holdings))

    def _update_lots_button(self, valuation: Valuation) -> None:
        """Offer the lots of the current row, or else of the first, unless all are weights."""
        parts = (*valuation.find_parts(self._current_key), *valuation.account_positions)
        candidates = (part for part in parts if not part.is_cash)
        valued = next(candidates, None) if valuation.scope.has_absolute_sizes else None
        self.lots_button.setVisible(valued is not None)
        if valued:
            self._current_key = valued.row_key
            label = format_ticker_label(valued.key, self._state.view_state.get_name(valued.key))
            name = to_single_line(label, _MAX_BUTTON_NAME_LENGTH)
            self.lots_button.setText(tr("{name} tax lots…", name=escape_mnemonics(name)))

    def _set_current_row(self, table: FrameTable, key: str) -> None:
        (self.other_assets.table if table is self.table else self.table).clearSelection()
        self._current_key = key
        self._update_lots_button(self._state.workspace.valuation)

    def _open_lots(self) -> None:
        TaxLotsDialog(self, self._state, self._current_key)

    def _toggle_price_column(self) -> None:
        self._prefers_prices = not self._prefers_prices
        self.show_valuation(self._state.workspace.valuation)

    def _on_edit_ambiguous(self, error: AmbiguousEditError) -> None:
        if not error.is_cash:
            self._current_key = error.key
            self._update_lots_button(self._state.workspace.valuation)
        advice = (
            tr("Change the cash under Accounts, or select one account above.")
            if error.is_cash
            else tr("Change its tax lots, or select one account above.")
        )
        set_text_or_hide(self.ambiguity_label, join_sentences([str(error), advice]))

    def _format_holding_name(self, valued_position: ValuedPosition) -> str:
        key = valued_position.key
        if valued_position.price_mismatch:
            return f"{key}?"
        if key[:1].isdigit():  # A name is more recognisable than a numeric ticker.
            return self._state.view_state.get_label(key)
        return valued_position.position.display_name if valued_position.is_cash else key

    def _on_row_selected(self, key: str) -> None:
        for valued in self._state.workspace.valuation.find_parts(key)[:1]:
            if not valued.is_cash:
                self._state.view_state.select_ticker(valued.key)

    def _on_total_edited(self) -> None:
        if self.total_edit.isModified():
            text = self.total_edit.text()
            self.total_edit.setModified(False)
            self.show_valuation(self._state.workspace.valuation)  # stays if the edit is rejected
            self._state.editor.edit_total(text)


def _describe_restricted_cash(valuation: Valuation) -> str:
    """State how much of the cash covers short positions, or return "" if none does."""
    amount = valuation.total_value * sum(valued.restricted_weight for valued in valuation.holdings)
    if not amount > 0:
        return ""
    return tr(
        "{amount} of the cash covers short positions.",
        amount=Money(amount, valuation.value_currency),
    )


def _describe_weight_basis(valuation: Valuation) -> str:
    """Explain how the entered weights are scaled, or return "" if they are used as entered."""
    portfolio = valuation.scope
    weight_sum = sum(
        position.weight or 0 for position in portfolio.positions if not position.has_absolute_size
    )
    if not weight_sum:
        return ""
    if portfolio.total_value and portfolio.has_absolute_sizes:
        return tr(
            "Your weights are shares of the {total} that you typed.", total=portfolio.total_value
        )
    if not valuation.fixed_weight and abs(weight_sum - 1) > _WEIGHT_SUM_TOLERANCE:
        return tr("Your weights add up to {weight:.1%} and count in proportion.", weight=weight_sum)
    return ""


def _build_shares_cell(valued: ValuedPosition, valuation: Valuation) -> NumericCell:
    if valued.is_cash:  # The column shows the amount of a foreign currency.
        cash = valued.position.amount
        is_foreign = cash and cash.currency != valuation.value_currency
        return NumericCell(cash.amount if cash and is_foreign else math.nan, format_quantity)
    if valued.position.shares is None:
        return NumericCell(valued.shares, _format_estimated_shares, is_muted=True)
    return NumericCell(valued.shares, format_quantity)


def _build_price_cell(valued: ValuedPosition, valuation: Valuation) -> NumericCell:
    if valued.is_cash:
        return _BLANK_CELL
    quote = valued.quote
    price = quote.price if quote else None
    return NumericCell(
        price.amount if price else math.nan,
        partial(format_price, price.currency if price else "", valuation.value_currency),
        is_muted=quote is not valued.position.quote,
    )


def _build_weight_cell(valued_position: ValuedPosition) -> NumericCell:
    position = valued_position.position
    if position.has_absolute_size or position.weight is None:
        return NumericCell(valued_position.weight, _format_weight, is_muted=True)
    return NumericCell(position.weight, _format_weight)


def _format_weight(weight: float) -> str:
    return format_number(weight, ".1%")


def _format_estimated_shares(shares: float) -> str:
    return format_number(shares, ",.0f" if shares >= 100 else ".3g")
