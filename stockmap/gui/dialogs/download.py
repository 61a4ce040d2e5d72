"""The form that selects a built-in list or typed tickers to download."""

from collections.abc import Callable

import pandas as pd
from PySide6.QtWidgets import QPlainTextEdit, QSpinBox, QWidget

from stockmap.catalog.index_members import MEMBERS_AS_OF_MONTH
from stockmap.gui.widgets.dialogs import FormDialog
from stockmap.gui.widgets.factories import create_combo_box, set_combo_value, with_properties
from stockmap.market_data.ticker_lists import (
    BUILT_IN_LIST_TITLES,
    DEFAULT_STOCK_COUNT,
    EXCHANGE_LIST_TITLES,
    MAX_STOCK_COUNT,
)
from stockmap.utils.translation import tr


def prompt_for_download(parent: QWidget, on_submitted: Callable[[str, str], object]) -> None:
    """Open the download form.

    Args:
        parent: Any widget of the parent window.
        on_submitted: Called with the list's name and the typed text, either of which may be empty.
    """
    list_labels = {name: tr(title) for name, title in BUILT_IN_LIST_TITLES.items()}
    exchange_labels = {
        name: tr("Largest on {exchange:term}", exchange=title)
        for name, title in EXCHANGE_LIST_TITLES.items()
    }
    list_combo = create_combo_box(
        {**list_labels, **exchange_labels, "": tr("Only the tickers below")}
    )
    count_spin_box = with_properties(
        QSpinBox(), minimum=2, maximum=MAX_STOCK_COUNT, value=DEFAULT_STOCK_COUNT, enabled=False
    )
    list_combo.currentIndexChanged.connect(
        lambda: count_spin_box.setEnabled(list_combo.currentData() in EXCHANGE_LIST_TITLES)
    )
    ticker_edit = create_ticker_edit("AAPL, MSFT, SAP.DE, 005930")

    # Typing tickers deselects the default list, unless the user has chosen a list explicitly.
    list_combo.activated.connect(lambda: ticker_edit.blockSignals(True))
    ticker_edit.textChanged.connect(lambda: set_combo_value(list_combo, ""))

    def on_accepted() -> None:
        list_name = list_combo.currentData()
        if list_name in EXCHANGE_LIST_TITLES:
            list_name = f"{list_name}:{count_spin_box.value()}"
        on_submitted(list_name, ticker_edit.toPlainText())

    description = tr(
        "Daily prices come from Yahoo Finance and are kept on this computer. "
        "Your holdings are downloaded too. Index members are as of {month:yMMMM}.",
        month=pd.Timestamp(MEMBERS_AS_OF_MONTH),
    )
    FormDialog(
        parent,
        tr("Download Prices"),
        description,
        {tr("List"): list_combo, tr("How many"): count_spin_box, tr("Tickers"): ticker_edit},
        on_accepted,
        tr("Download"),
    )


def create_ticker_edit(placeholder_text: str) -> QPlainTextEdit:
    """Create a multi-line field for typed or pasted tickers."""
    return with_properties(
        QPlainTextEdit(), placeholderText=placeholder_text, tabChangesFocus=True, maximumHeight=120
    )
