"""Resolution of a user's ticker to a Yahoo symbol and its price record."""

import re
from collections.abc import Container, Iterable

import numpy as np

from stockmap.market_data import cache
from stockmap.market_data.cache import PriceRecord
from stockmap.market_data.errors import SymbolError, UnknownSymbolError
from stockmap.market_data.yahoo.client import RequestGenerator, YahooClient
from stockmap.model.instruments import FX_SYMBOL_PATTERN
from stockmap.model.messages.download_codes import DownloadCode
from stockmap.model.symbols import KOREAN_CODE_PATTERN, to_yahoo_symbol

UNKNOWN_SYMBOL_TTL_DAYS = 7  # before a symbol that is unknown to Yahoo is requested again

# yfinance inserts a symbol into the URL unescaped, so only these characters may reach it.
_VALID_SYMBOL_PATTERN = re.compile(r"[A-Z0-9^][A-Z0-9^.=&_+-]{0,39}")
_MAX_ACTIVE_PRICE_AGE = np.timedelta64(14, "D")  # an older last price suggests a delisting
_SECONDS_PER_DAY = 86400


def get_candidate_symbols(ticker: str) -> list[str]:
    """Return the Yahoo symbols that `ticker` may refer to.

    There are none for an invalid ticker, two for a Korean code without a suffix, and otherwise one.
    """
    symbol = to_yahoo_symbol(ticker)
    if KOREAN_CODE_PATTERN.fullmatch(symbol):
        return [f"{symbol}.KS", f"{symbol}.KQ"]
    return [symbol] if _VALID_SYMBOL_PATTERN.fullmatch(symbol) else []


def read_cached_record(ticker: str) -> PriceRecord | None:
    """Return the cached record with the latest price among the candidate symbols of `ticker`."""
    return select_latest_record(map(cache.read_record, get_candidate_symbols(ticker)))


def select_latest_record(records: Iterable[PriceRecord | None]) -> PriceRecord | None:
    """Return the record with the latest price date, or None if there is no record."""
    return max(filter(None, records), key=_get_last_date, default=None)


def is_cached_as_unknown(ticker: str, had_prices: bool) -> bool:
    """Return whether every candidate symbol of `ticker` has an unexpired unknown-symbol marker.

    If the ticker `had_prices`, the failure may have been transient, so its markers expire at the
    end of the day instead of after `UNKNOWN_SYMBOL_TTL_DAYS` days.
    """

    def has_unexpired_marker(symbol: str) -> bool:
        marked_at = cache.read_unknown_marker(symbol)
        if marked_at is None:
            return False
        if had_prices:
            return cache.is_from_today(marked_at)
        age_s = cache.get_utc_now().timestamp() - marked_at
        return 0 <= age_s < UNKNOWN_SYMBOL_TTL_DAYS * _SECONDS_PER_DAY

    symbols = get_candidate_symbols(ticker)
    return bool(symbols) and all(map(has_unexpired_marker, symbols))


def fetch_record(
    ticker: str, client: YahooClient, likely_symbols: Container[str]
) -> RequestGenerator[PriceRecord]:
    """Fetch the candidate symbols of `ticker` until one has recent prices.

    Candidates in `likely_symbols` are tried first. The unknown-symbol markers are updated.

    Returns:
        The fetched record with the latest price date.

    Raises:
        SymbolError: If `ticker` is invalid or no candidate has prices.
        YahooError: After a fatal error.
    """
    symbols = sorted(get_candidate_symbols(ticker), key=lambda symbol: symbol not in likely_symbols)
    if not symbols:
        raise SymbolError(DownloadCode.INVALID_SYMBOL())
    records = []
    failure: SymbolError = UnknownSymbolError()
    for symbol in symbols:
        try:
            record = yield from client.fetch_chart(symbol)
        except UnknownSymbolError:
            continue
        except SymbolError as error:
            failure = error
            continue
        records.append(record)
        # A company that moved between the Korean exchanges keeps a stale history on the old one.
        price_age = cache.get_utc_now().to_datetime64() - _get_last_date(record)
        if price_age < _MAX_ACTIVE_PRICE_AGE:
            break
    for record in records:
        cache.delete_unknown_marker(record.symbol)
    if not records:
        # A missing exchange rate blocks all portfolio metrics, so it is never marked as unknown.
        if isinstance(failure, UnknownSymbolError) and not FX_SYMBOL_PATTERN.fullmatch(symbols[0]):
            for symbol in symbols:
                cache.write_unknown_marker(symbol)
        raise failure
    return max(records, key=_get_last_date)


def _get_last_date(record: PriceRecord) -> np.datetime64:
    return np.datetime64(record.dates[-1])
