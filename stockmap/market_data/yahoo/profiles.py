"""Sector lookup, in bulk through the screener where that saves requests and otherwise by search."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

from stockmap.market_data.cache import SecurityInfo
from stockmap.market_data.errors import SymbolError
from stockmap.market_data.yahoo import endpoints
from stockmap.market_data.yahoo.client import YahooClient
from stockmap.model.progress import Progress

# Screening an exchange takes at least eleven requests, so it is used only for this many stocks.
_MIN_SCREENER_STOCK_COUNT = 25
# After this many failed searches in a row, the search endpoint is assumed to be down.
_MAX_CONSECUTIVE_FAILURES = 3

SectorUpdates = Iterator[Progress | dict[str, SecurityInfo]]


def fetch_sector_updates(
    exchange_by_symbol: Mapping[str, str], client: YahooClient
) -> SectorUpdates:
    """Fetch the sectors of the symbols in `exchange_by_symbol`.

    Yields:
        The metadata by symbol from each response, and progress updates during a backoff.

    Raises:
        YahooError: After a fatal error, or several failed searches in a row.
    """
    pending_exchange_by_symbol = dict(exchange_by_symbol)
    screener_exchanges, sectors = endpoints.get_screener_choices()
    for exchange, stock_count in Counter(pending_exchange_by_symbol.values()).items():
        if stock_count >= _MIN_SCREENER_STOCK_COUNT and exchange in screener_exchanges:
            with suppress(SymbolError):  # the search below is the fallback
                yield from _fetch_sectors_from_screener(
                    exchange, sectors, pending_exchange_by_symbol, client
                )
    failure_count = 0
    for symbol in pending_exchange_by_symbol:
        try:
            info = yield from client.send_request(partial(endpoints.fetch_sector_info, symbol))
        except SymbolError:
            failure_count += 1
            if failure_count == _MAX_CONSECUTIVE_FAILURES:
                raise
        else:
            failure_count = 0
            yield {symbol: info}


def _fetch_sectors_from_screener(
    exchange: str,
    sectors: list[str],
    pending_exchange_by_symbol: dict[str, str],
    client: YahooClient,
) -> SectorUpdates:
    """Screen `exchange`, removing each symbol that is found from `pending_exchange_by_symbol`.

    Screener rows have no sector field, so each sector is queried separately.
    """
    for sector in sectors:
        offset = 0
        while exchange in pending_exchange_by_symbol.values():
            row_by_symbol, has_next_page = yield from client.send_request(
                partial(endpoints.fetch_screener_page, [exchange], offset, sector)
            )
            info_by_symbol = {
                symbol: row.info
                for symbol, row in row_by_symbol.items()
                if symbol in pending_exchange_by_symbol
            }
            for symbol in info_by_symbol:
                del pending_exchange_by_symbol[symbol]
            yield info_by_symbol
            # Pages are in descending order of market cap and most lists contain large companies,
            # so the pages after one without a match are skipped.
            if not has_next_page or not info_by_symbol:
                break
            offset += endpoints.SCREENER_PAGE_SIZE
