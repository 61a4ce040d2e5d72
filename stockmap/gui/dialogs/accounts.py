"""The dialog that lists and edits the current portfolio's accounts."""

import math
from collections.abc import Callable
from functools import partial, reduce

import pandas as pd
from PySide6.QtWidgets import QLineEdit, QWidget

from stockmap.gui.dialogs.table_dialog import TableDialog
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.dataframe_table import ChoiceDelegate, NumericCell, TextCell
from stockmap.gui.widgets.dialogs import FormDialog
from stockmap.gui.widgets.factories import create_combo_box
from stockmap.model.account import TaxStatus, parse_tax_status
from stockmap.model.default_names import format_stored_name
from stockmap.model.money import Money, compute_fx_factor
from stockmap.model.portfolio import Portfolio
from stockmap.portfolio.valuation import Valuation
from stockmap.services import account_edits
from stockmap.utils.formatting import (
    add_currency,
    format_exact_amount,
    format_number,
    get_unknown_text,
)
from stockmap.utils.translation import tr

_MIN_COLUMN_WIDTH_PX = 130


class AccountsDialog(TableDialog):
    """The name, tax status and cash of each account. A portfolio without accounts is one."""

    def __init__(self, parent: QWidget, state: AppState) -> None:
        hint = tr(
            "Double-click a cell to change it. A sheltered account, such as an IRA or an ISA, pays "
            "no tax on a sale. Separate cash in several currencies with semicolons."
        )
        headers = {"account": tr("Account"), "tax_status": tr("Tax status"), "cash": tr("Cash")}
        button_labels = tr("Add Account…"), tr("Remove Account")
        super().__init__(parent, state, tr("Accounts"), hint, headers, *button_labels)
        self._status_labels = {
            TaxStatus.TAXABLE: tr("Taxable"),
            TaxStatus.SHELTERED: tr("Sheltered"),
            TaxStatus.UNKNOWN: tr("Unknown"),
        }
        self.table.setItemDelegateForColumn(1, ChoiceDelegate(self))
        self.table.horizontalHeader().setMinimumSectionSize(_MIN_COLUMN_WIDTH_PX)
        self.start()

    def show_rows(self) -> None:
        portfolio = account_edits.with_named_account(self.state.editor.portfolio)
        valuation = self.state.workspace.valuation
        rows = {}
        for account in portfolio.account_records:
            balances = account_edits.get_cash_balances(portfolio, account.name)
            rows[account.name] = [
                TextCell(format_stored_name(account.name)),
                TextCell(
                    self._status_labels[account.tax_status],
                    tuple(self._status_labels.values()),
                    is_muted=account.tax_status is TaxStatus.UNKNOWN,
                ),
                _build_cash_cell(balances, account.has_stated_cash, valuation),
            ]
        frame = pd.DataFrame.from_dict(rows, "index", columns=["account", "tax_status", "cash"])
        self.table.show_frame(frame, {"cash": str})

    def edit_cell(self, key: object, column: str, text: str) -> None:
        name = str(key)
        if column == "account":
            if text == format_stored_name(name):
                return
            edit = partial(account_edits.rename_account, name=name, new_name=text)
        elif column == "tax_status":
            status = next(key for key, label in self._status_labels.items() if label == text)
            edit = partial(account_edits.set_tax_status, name=name, tax_status=status)
        else:
            currency = self.state.workspace.valuation.value_currency
            edit = partial(account_edits.set_cash, name=name, text=text, default_currency=currency)
        self.try_edit(tr("Change Account"), partial(_apply_account_edit, edit))

    def prompt_for_row(self) -> None:
        name_edit = QLineEdit()
        status_combo = create_combo_box(
            {key.value: text for key, text in self._status_labels.items()}
        )

        def add_account() -> None:
            status = parse_tax_status(status_combo.currentData())
            edit = partial(account_edits.add_account, name=name_edit.text(), tax_status=status)
            self.state.editor.edit_portfolio(tr("Add Account"), partial(_apply_account_edit, edit))

        text = tr("To fill the account, select it in the Portfolio tab and add holdings.")
        fields = {tr("Name"): name_edit, tr("Tax status"): status_combo}
        FormDialog(self, tr("Add Account"), text, fields, add_account, tr("Add"))

    def remove_selected(self) -> None:
        edit = partial(reduce, account_edits.remove_account, self.table.get_selected_keys())
        self.try_edit(tr("Remove Account"), partial(_apply_account_edit, edit))


def _build_cash_cell(
    balances: list[Money], has_stated_cash: bool, valuation: Valuation
) -> NumericCell:
    """Build a cell that lists `balances` and sorts by their total in `valuation.value_currency`.

    A balance without an exchange rate counts at its nominal amount.
    """
    if not balances:
        amount = 0 if has_stated_cash else math.nan
        return NumericCell(amount, format_number, is_muted=True, placeholder=get_unknown_text())
    total, texts = 0.0, []
    for balance in balances:
        amount, currency = balance.amount, balance.currency
        factor = compute_fx_factor(currency, valuation.value_currency, valuation.rates)
        total += amount if math.isnan(factor) else amount * factor
        texts.append(add_currency(format_exact_amount(amount, currency), currency))
    return NumericCell(total, lambda _total: "; ".join(texts))


def _apply_account_edit(edit: Callable[[Portfolio], Portfolio], valuation: Valuation) -> Portfolio:
    return edit(account_edits.with_named_account(valuation.portfolio))
