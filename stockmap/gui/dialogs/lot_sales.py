"""The dialog that lists the lots of a planned sale."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from stockmap.gui.widgets.dataframe_table import FrameTable
from stockmap.gui.widgets.factories import create_button, create_hbox, create_label, create_vbox
from stockmap.model.default_names import format_stored_name
from stockmap.rebalancing.allocation import AccountOrder
from stockmap.rebalancing.plan import Plan
from stockmap.rebalancing.tax_formatting import format_sale_tax
from stockmap.utils.formatting import (
    format_exact_amount,
    format_quantity,
    get_unknown_text,
    join_sentences,
)
from stockmap.utils.template_format import format_template
from stockmap.utils.translation import tr, tr_noop

CHOSEN_LOTS_HINT = tr_noop(
    "Name these lots when you place the order. Otherwise most brokers sell the oldest first, and "
    "the tax may be higher."
)
_HEADINGS = {
    "account": tr_noop("Account"),
    "purchase_date": tr_noop("Purchase date"),
    "shares": tr_noop("Shares"),
    "cost_basis": tr_noop("Cost basis"),
    "gain": tr_noop("Gain"),
    "long_term_from": tr_noop("Long term from"),
}
_MAX_VISIBLE_ROWS = 12
_WIDTH_PX = 700


class LotSalesDialog(QDialog):
    """The lots of `sales`, which sell one stock in one or more accounts, and each sale's tax."""

    def __init__(self, parent: QWidget, plan: Plan, sales: Sequence[AccountOrder]) -> None:
        super().__init__(parent.window())
        self.setWindowTitle(tr("Lots of {ticker} to Sell", ticker=sales[0].order.ticker))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(_WIDTH_PX)
        # ISO dates sort chronologically, and are formatted only for display.
        rows = [
            (
                format_stored_name(lot.account),
                str(lot.acquired or get_unknown_text()),
                lot.shares,
                lot.cost_basis,
                lot.realized_gain,
                str(lot.long_term_date or ""),
            )
            for sale in sales
            for lot in sale.lot_sales
        ]
        frame = pd.DataFrame(rows, columns=list(_HEADINGS))
        self.table = FrameTable(
            tr("Tax lots"), stretch_columns=0, format_header=lambda name: tr(_HEADINGS[name])
        )
        formatters: dict[str, Callable[[Any], str]] = {
            "shares": format_quantity,
            "purchase_date": _format_iso_date,
            "long_term_from": _format_iso_date,
            "cost_basis": partial(format_exact_amount, currency=plan.currency),
            "gain": partial(format_exact_amount, currency=plan.currency, sign="+"),
        }

        lines = (
            ": ".join(filter(None, [format_stored_name(s.account), format_sale_tax([s], plan)]))
            for s in sales
        )
        self.summary_label = create_label("\n".join(lines))
        hints = [tr("Amounts are in {currency}.", currency=plan.currency)] if plan.currency else []
        if plan.tax_profile and plan.tax_profile.lot_method == "chosen":
            hints.append(tr(CHOSEN_LOTS_HINT))
        buttons = create_hbox(None, create_button(tr("Done"), self.accept, "primary"))
        items = (
            self.summary_label,
            self.table,
            create_label(join_sentences(hints), "small"),
            buttons,
        )
        self.setLayout(create_vbox(*items, margin=18, spacing=10))
        self.ensurePolished()  # The style sheet changes the header's size.
        self.table.show_frame(frame.loc[:, (frame != "").any()], formatters)
        self.table.fit_height(_MAX_VISIBLE_ROWS)
        self.open()


def _format_iso_date(text: str) -> str:
    """Format an ISO date in the active locale, and return any other `text` unchanged."""
    return format_template("{day:date}", {"day": text})
