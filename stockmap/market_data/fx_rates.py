"""Retrieval of exchange rates from a universe's own price columns, the cache or Yahoo."""

from collections.abc import Collection

import pandas as pd

from stockmap.model.fx_rates import FxRateHistory
from stockmap.model.messages.download_codes import DownloadCode
from stockmap.model.progress import JobContext
from stockmap.model.universe import Universe

_BAD_TICK_RATIO = 1.15  # maximum ratio, in either direction, of a rate to the rolling median
_MEDIAN_WINDOW_DAYS = 5
# These messages refer to "this symbol", but the user never sees the symbol of an exchange rate.
_UNLISTED_SYMBOL_CODES = {
    DownloadCode.UNKNOWN_SYMBOL.code,
    DownloadCode.INVALID_SYMBOL.code,
    DownloadCode.EMPTY_HISTORY.code,
    DownloadCode.HISTORY_REJECTED.code,
}


def fetch_missing_rates(
    rates: FxRateHistory, currencies: Collection[str], universe: Universe, job_context: JobContext
) -> FxRateHistory:
    """Return `rates`, extended where possible to cover `currencies` up to the last price date.

    All rates are fetched against the US dollar, because Yahoo lacks many cross rates. Only
    currency codes are sent. Download errors are reported in the result's `failures`.
    """
    missing_currencies = rates.find_missing_currencies(currencies, universe.prices.index[-1])
    if not missing_currencies:
        return rates
    from stockmap.market_data.download import download_prices
    from stockmap.market_data.download_result import DownloadResult

    if rates.base_currency == "USD":
        required_currencies = missing_currencies
    else:  # series with different base currencies cannot be merged, so all are replaced
        required_currencies = {*currencies, *rates.series_by_currency, rates.base_currency}
    usd_rates = _extract_usd_rates(universe.prices, required_currencies)
    currency_by_symbol = {
        f"{currency}=X": currency
        for currency in sorted(required_currencies)
        if currency != "USD" and currency not in usd_rates
    }
    for event in download_prices(
        currency_by_symbol,
        offline=job_context.offline,
        cancel=job_context.cancel_event,
        retry_on_rate_limit=False,
    ):
        if isinstance(event, DownloadResult):
            result = event
        else:
            job_context.on_progress(event)
    usd_rates |= _extract_usd_rates(result.prices, currency_by_symbol.values())
    reason_by_symbol = result.failures | result.stale_reasons
    failures = {}
    for symbol, reason in reason_by_symbol.items():
        currency = currency_by_symbol[symbol]
        is_unlisted = reason.code in _UNLISTED_SYMBOL_CODES
        failures[currency] = DownloadCode.NO_FX_RATES(currency=currency) if is_unlisted else reason
    return rates.merge_newer(FxRateHistory(usd_rates, failures=failures))


def _extract_usd_rates(prices: pd.DataFrame, currencies: Collection[str]) -> dict[str, pd.Series]:
    """Return units of each currency per US dollar, from the columns named by Yahoo's FX symbols."""
    usd_rates = {}
    for currency in currencies:
        exponent_by_symbol = {f"{currency}=X": 1, f"USD{currency}=X": 1, f"{currency}USD=X": -1}
        for symbol, exponent in exponent_by_symbol.items():
            if symbol not in prices:
                continue
            quoted_rates = prices[symbol][prices[symbol] > 0]
            if not quoted_rates.empty:
                usd_rates[currency] = _drop_bad_ticks(quoted_rates**exponent)
    return usd_rates


def _drop_bad_ticks(rates: pd.Series) -> pd.Series:
    """Drop outliers, each of which would add a common jump to all stocks in the currency.

    A devaluation shifts the centred rolling median too, so it is kept.
    """
    ratios = rates / rates.rolling(_MEDIAN_WINDOW_DAYS, center=True).median()
    is_bad_tick = (ratios > _BAD_TICK_RATIO) | (ratios < 1 / _BAD_TICK_RATIO)
    valid_rates = rates[~is_bad_tick]
    return valid_rates.set_axis(pd.DatetimeIndex(valid_rates.index).as_unit("us"))
