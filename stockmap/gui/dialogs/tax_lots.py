"""The dialog that lists and edits one holding's tax lots."""

import math
from datetime import date
from functools import partial
from typing import cast

import pandas as pd
from PySide6.QtWidgets import QLineEdit, QWidget

from stockmap.gui.dialogs.table_dialog import TableDialog
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.dataframe_table import ChoiceDelegate, NumericCell, TextCell
from stockmap.gui.widgets.dialogs import FormDialog
from stockmap.gui.widgets.factories import create_combo_box, set_combo_value, set_text_or_hide
from stockmap.gui.widgets.money_cells import build_gain_cell, format_gain
from stockmap.model.default_names import format_stored_name, format_stored_names
from stockmap.model.universe import add_ticker_names
from stockmap.portfolio.gains import UnrealisedGain, compute_gain, compute_lot_gain, sum_gains
from stockmap.portfolio.valuation import Valuation
from stockmap.services.lot_edits import (
    AccountLot,
    LotColumn,
    add_lot,
    apply_lot_edit,
    list_lots,
    remove_lots,
)
from stockmap.services.typed_input import format_typed_date
from stockmap.utils.formatting import (
    add_currency,
    format_exact_amount,
    format_quantity,
    get_unknown_text,
)
from stockmap.utils.translation import tr, tr_noop

_COLUMNS = ["account", "purchase_date", "shares", "cost_basis", "gain"]
_MIN_COLUMN_WIDTH_PX = 100


class TaxLotsDialog(TableDialog):
    """The lots of the row `key` in the displayed accounts."""

    def __init__(self, parent: QWidget, state: AppState, key: str) -> None:
        hint = tr(
            "Double-click a cell to change it. The cost basis is the lot's total, fees included, "
            "and follows a change of shares. Clear a date or a cost that you do not know."
        )
        labels = tr("Account"), tr("Purchase date"), tr("Shares"), tr("Cost basis"), tr("Gain")
        headers = dict(zip(_COLUMNS, labels, strict=True))
        button_labels = tr("Add Lot…"), tr("Remove Lot")
        super().__init__(parent, state, tr("Tax Lots"), hint, headers, *button_labels)
        self._key = key
        self.table.setItemDelegateForColumn(0, ChoiceDelegate(self))
        self.table.horizontalHeader().setMinimumSectionSize(_MIN_COLUMN_WIDTH_PX)
        self.start()

    def show_rows(self) -> None:
        valuation = self.state.workspace.valuation
        accounts = tuple(self._get_account_labels().values())
        lots = list_lots(valuation, self._key)
        rows = [_build_cells(valuation, row, accounts) for row in lots]
        self.table.show_frame(
            pd.DataFrame(rows, columns=_COLUMNS), dict.fromkeys(_COLUMNS[1:], str)
        )

        parts = valuation.find_parts(self._key)
        self.add_button.setEnabled(bool(parts))
        share_count = sum(row.lot.shares for row in lots)
        gain = sum_gains(compute_gain(valuation, part) for part in parts)
        (name,) = add_ticker_names([self._key], valuation.imported_names)
        heading = _format_heading(name, share_count, gain, valuation.value_currency)
        set_text_or_hide(self.heading_label, heading)

    def edit_cell(self, key: object, column: str, text: str) -> None:
        if column == "account":
            name_by_label = {label: name for name, label in self._get_account_labels().items()}
            text = name_by_label.get(text, text)
        cell = cast(int, key), cast(LotColumn, column)
        self.try_edit(
            tr("Change Lot"), lambda current: apply_lot_edit(current, self._key, *cell, text)
        )

    def prompt_for_row(self) -> None:
        valuation = self.state.workspace.valuation
        account_combo = create_combo_box(self._get_account_labels())
        set_combo_value(account_combo, valuation.find_parts(self._key)[0].position.account)
        edits = {
            tr("Shares"): QLineEdit(),
            tr("Purchase date"): QLineEdit(placeholderText=format_typed_date(date(2024, 3, 15))),
            tr("Cost basis"): QLineEdit(
                placeholderText=tr("Total in {currency}", currency=valuation.value_currency)
            ),
        }

        def add_typed_lot() -> None:
            texts = account_combo.currentData() or "", *(edit.text() for edit in edits.values())
            self.state.editor.edit_portfolio(
                tr("Add Lot"), lambda current: add_lot(current, self._key, *texts)
            )

        fields = ({tr("Account"): account_combo} if valuation.scope.is_household else {}) | edits
        text = tr("Leave out a date or a cost that you do not know. The cash does not change.")
        FormDialog(self, tr("Add Lot"), text, fields, add_typed_lot, tr("Add"))

    def remove_selected(self) -> None:
        indices = self.table.get_selected_keys()
        self.try_edit(tr("Remove Lots"), partial(remove_lots, key=self._key, indices=indices))

    def _get_account_labels(self) -> dict[str, str]:
        accounts = self.state.workspace.valuation.scope.account_records
        return format_stored_names(account.name for account in accounts)


def _format_heading(ticker: str, share_count: float, gain: UnrealisedGain, currency: str) -> str:
    if math.isnan(gain.amount):
        return tr("{ticker}: {shares:quantity} shares", ticker=ticker, shares=share_count)
    template = (
        tr_noop(
            "{ticker}: {shares:quantity} shares, unrealised gain {gain} where the cost is known"
        )
        if gain.is_partial
        else tr_noop("{ticker}: {shares:quantity} shares, unrealised gain {gain}")
    )
    gain_text = add_currency(format_gain(gain.amount), currency)
    return tr(template, ticker=ticker, shares=share_count, gain=gain_text)


def _build_cells(
    valuation: Valuation, row: AccountLot, accounts: tuple[str, ...]
) -> list[NumericCell | TextCell]:
    """Build the cells of a lot in the order of `_COLUMNS`."""
    lot, cost = row.lot, row.lot.cost_basis
    account = format_stored_name(row.part.position.account or valuation.portfolio.name)
    cost_currency = cost.currency if cost and cost.currency else valuation.value_currency
    currency = "" if cost_currency == valuation.value_currency else cost_currency
    return [
        TextCell(account, accounts, is_editable=len(accounts) > 1),
        NumericCell(
            lot.acquired.toordinal() if lot.acquired else math.nan,
            lambda ordinal: format_typed_date(date.fromordinal(int(ordinal))),
            is_muted=not lot.acquired,
            placeholder=get_unknown_text(),
        ),
        NumericCell(lot.shares, format_quantity),
        NumericCell(
            cost.amount if cost else math.nan,
            lambda amount: add_currency(format_exact_amount(amount, cost_currency), currency),
            is_muted=not cost,
            placeholder=get_unknown_text(),
        ),
        build_gain_cell(UnrealisedGain(compute_lot_gain(valuation, row.part, lot), False)),
    ]
