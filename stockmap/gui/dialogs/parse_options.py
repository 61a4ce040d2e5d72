"""Forms that resolve an ambiguity in an input file."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtWidgets import QLineEdit, QWidget

from stockmap.broker_import.currency_inference import LOCAL_CURRENCY
from stockmap.gui.widgets.dialogs import FormDialog
from stockmap.gui.widgets.factories import create_combo_box
from stockmap.model.money import COMMON_CURRENCIES
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils.errors import (
    CashCurrencyError,
    DateOrderError,
    DecimalMarkError,
    InputError,
    MissingTickerError,
    ValueCurrencyError,
)
from stockmap.utils.translation import tr

MAX_TICKER_PROMPTS = 12  # Maximum number of ticker fields in one form.


def prompt_for_parse_options(
    window: QWidget,
    error: InputError,
    parse_options: ParseOptions,
    retry: Callable[[ParseOptions], object],
) -> bool:
    """Open a form for the parse option that resolves `error`, if there is one.

    Args:
        window: Parent of the form.
        error: The error that parsing raised.
        parse_options: The options with which parsing failed.
        retry: Called with the updated options when the user accepts the form.

    Returns:
        Whether a form was opened.
    """
    if isinstance(error, DateOrderError):
        order_combo = create_combo_box(
            {True: tr("Day first: 31/12/2024"), False: tr("Month first: 12/31/2024")}
        )
        FormDialog(
            window,
            tr("Which Date Order?"),
            str(error),
            {tr("Date order"): order_combo},
            lambda: retry(replace(parse_options, day_first=order_combo.currentData())),
        )
    elif isinstance(error, ValueCurrencyError):
        is_cash = isinstance(error, CashCurrencyError)
        options = {"": tr("Choose…")}
        if not is_cash:
            options[LOCAL_CURRENCY] = tr("Each in its stock's own currency")
        for code in (*error.candidate_currencies, *COMMON_CURRENCIES):
            options[code] = code if is_cash else tr("All in {currency}", currency=code)
        currency_combo = create_combo_box(options)

        def apply_currency() -> None:
            currency = currency_combo.currentData()
            if not currency:
                raise InputError(tr("Choose a currency."))
            if is_cash:
                retry(replace(parse_options, cash_in=currency))
            else:
                retry(replace(parse_options, values_in=currency))

        label = tr("Currency of the cash") if is_cash else tr("Currency of the values")
        FormDialog(
            window, tr("Which Currency?"), str(error), {label: currency_combo}, apply_currency
        )
    elif isinstance(error, DecimalMarkError):
        decimal_combo = create_combo_box(
            {".": tr("A point: 1,234.50"), ",": tr("A comma: 1.234,50")}
        )
        FormDialog(
            window,
            tr("Which Decimal Mark?"),
            str(error),
            {tr("Decimal mark"): decimal_combo},
            lambda: retry(replace(parse_options, decimal=decimal_combo.currentData())),
        )
    elif isinstance(error, MissingTickerError) and error.unnamed:
        ticker_edits = {name: QLineEdit() for name in error.unnamed[:MAX_TICKER_PROMPTS]}

        def apply_tickers() -> None:
            tickers = parse_options.tickers | _read_ticker_inputs(ticker_edits)
            retry(replace(parse_options, tickers=tickers))

        FormDialog(window, tr("Which Ticker?"), str(error), ticker_edits, apply_tickers)
    else:
        return False
    return True


def _read_ticker_inputs(ticker_edits: dict[str, QLineEdit]) -> dict[str, str]:
    ticker_by_name = {name: edit.text().strip() for name, edit in ticker_edits.items()}
    if not any(ticker_by_name.values()):
        raise InputError(tr("Type a ticker."))
    return ticker_by_name
