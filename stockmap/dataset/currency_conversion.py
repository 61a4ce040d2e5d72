"""Conversion of returns to another currency, which adds the returns of the exchange rate."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from stockmap.model.fx_rates import FxRateHistory
from stockmap.model.instruments import Instrument
from stockmap.model.money import get_major_currency
from stockmap.stats.arrays import FloatArray, IndexArray
from stockmap.stats.returns import Returns
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import join_sentences, join_truncated
from stockmap.utils.translation import tr, tr_noop

# Fraction of the dates that need a rate for the currency risk of the period to be measurable.
_MIN_RATE_COVERAGE = 0.9


def convert_returns_strict(
    returns: Returns, instruments: list[Instrument], currency: str, rates: FxRateHistory
) -> Returns:
    """Convert `returns` to `currency`. A date without a rate becomes a gap.

    Args:
        returns: Returns in each instrument's local currency.
        instruments: One instrument per row of `returns`.
        currency: The target currency.
        rates: The exchange rate history.

    Raises:
        InputError: If an instrument's currency is unknown, or has no rate on the last date.
    """
    lacks_currency = [not instrument.currency for instrument in instruments]
    if tickers := returns.tickers[lacks_currency].tolist():
        raise InputError(
            tr(
                "Cannot convert to {currency}: the currency of {tickers} is not known.",
                currency=currency,
                tickers=join_truncated(tickers),
            )
        )
    groups = []
    for source, rows, daily_rates in _iter_foreign_currency_groups(
        returns, instruments, currency, rates
    ):
        if np.isnan(daily_rates[-1]):
            causes = dict.fromkeys(
                rates.failures.get(code) for code in (source, get_major_currency(currency))
            )
            template = (
                tr_noop("Cannot convert {source} to {target}: no daily exchange rates are known.")
                if np.isnan(daily_rates).all()
                else tr_noop("No rate between {source} and {target} on {day:numeric}.")
            )
            message = tr(template, source=source, target=currency, day=returns.dates[-1])
            raise InputError(join_sentences([message, *map(str, filter(None, causes))]))
        groups.append((rows, daily_rates))
    return returns.convert_currency(groups)


def convert_returns_best_effort(
    returns: Returns, instruments: list[Instrument], currency: str, rates: FxRateHistory
) -> tuple[Returns, list[str]]:
    """Convert `returns` to `currency`, filling missing rates forward and then backward.

    Rows whose currency is unknown or has no rates stay unconverted. The arguments are those of
    `convert_returns_strict`.

    Returns:
        The converted returns, and the currencies whose rates cover under 90% of the dates.
    """
    groups = []
    missing_currencies = []
    for source, rows, daily_rates in _iter_foreign_currency_groups(
        returns, instruments, currency, rates
    ):
        has_rate = ~np.isnan(daily_rates)
        if has_rate.mean() < _MIN_RATE_COVERAGE:
            missing_currencies.append(source)
        if has_rate.any():
            groups.append((rows, pd.Series(daily_rates).ffill().bfill().to_numpy()))
    return returns.convert_currency(groups), list(dict.fromkeys(missing_currencies))


def _iter_foreign_currency_groups(
    returns: Returns, instruments: list[Instrument], currency: str, rates: FxRateHistory
) -> Iterator[tuple[str, IndexArray, FloatArray]]:
    """Yield `(source currency, rows, rate on each date)` per foreign currency and closing time."""
    if not currency:
        return
    rows_by_group = defaultdict(list)
    for row, instrument in enumerate(instruments):
        if instrument.currency != currency:
            group = get_major_currency(instrument.currency), instrument.exchange.closes_late
            rows_by_group[group].append(row)
    for (source, closes_late), rows in rows_by_group.items():
        if source and source != get_major_currency(currency):
            daily_rates = rates.compute_rates_at_close(
                source, currency, returns.price_dates, closes_late
            )
            yield source, np.array(rows), daily_rates
