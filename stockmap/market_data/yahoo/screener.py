"""Cached downloads of the largest stocks of an exchange from Yahoo's screener."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import cast

import pandas as pd

from stockmap.market_data import cache
from stockmap.market_data.cache import SecurityInfo, build_listing
from stockmap.market_data.errors import CancelledError, SymbolError, YahooError
from stockmap.market_data.yahoo import endpoints
from stockmap.market_data.yahoo.client import RequestGenerator, YahooClient
from stockmap.market_data.yahoo.primary_listing import ScreenerRow, select_primary_listings
from stockmap.model.messages.download_codes import DownloadCode
from stockmap.model.messages.message import Message
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.progress import Progress
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr


def fetch_largest_stocks(
    exchange_codes: Sequence[str],
    stock_count: int,
    client: YahooClient,
    on_progress: Callable[[Progress], object],
) -> tuple[pd.DataFrame, tuple[Message, ...]]:
    """Fetch the `stock_count` largest primary listings on the exchanges with these Yahoo codes.

    Returns:
        The listing in descending order of market cap, and a note if the download failed and a
        stale cached list is used instead.

    Raises:
        YahooError: If the download is cancelled, or fails and there is no cached list.
    """
    list_name = "-".join(exchange_codes)
    info_by_symbol, header = cache.read_exchange_list(list_name) or ({}, {})
    has_enough_cached = len(info_by_symbol) >= stock_count or header.get("whole")
    notes = []
    if not (has_enough_cached and cache.is_from_today(header["fetched"])):
        try:
            info_by_symbol, is_exhaustive = _run_with_progress(
                _fetch_screener_pages(exchange_codes, stock_count, client), on_progress
            )
        except YahooError as error:
            if not info_by_symbol or isinstance(error, CancelledError):
                raise
            day, age = cache.describe_age(header["fetched"])
            if has_enough_cached:
                note = PriceCode.CACHED_LIST_USED(cause=error.reason, day=day, age=age)
            else:
                note = PriceCode.SHORT_CACHED_LIST_USED(
                    count=len(info_by_symbol), cause=error.reason, day=day, age=age
                )
            notes.append(note)
        else:
            header = {"fetched": cache.get_utc_now().timestamp(), "whole": is_exhaustive}
            with suppress(InputError):  # the price download reports an unwritable cache
                cache.write_exchange_list(list_name, info_by_symbol, header)
    return build_listing(info_by_symbol).head(stock_count), tuple(notes)


def _fetch_screener_pages(
    exchange_codes: Sequence[str], stock_count: int, client: YahooClient
) -> RequestGenerator[tuple[dict[str, SecurityInfo], bool]]:
    """Fetch pages until they contain at least `stock_count` primary listings or none remain.

    Returns:
        The metadata by symbol, and whether the last page was reached.
    """
    info_by_symbol: dict[str, SecurityInfo] = {}
    row_by_symbol: dict[str, ScreenerRow] = {}
    offset = 0
    has_next_page = True
    while has_next_page and len(info_by_symbol) < stock_count:
        yield Progress(tr("Listing the largest stocks"), len(info_by_symbol), stock_count)
        page, has_next_page = yield from client.send_request(
            partial(endpoints.fetch_screener_page, exchange_codes, offset)
        )
        if page.keys() <= row_by_symbol.keys():  # Yahoo repeats its pages at large offsets
            has_next_page = False
        row_by_symbol |= page
        info_by_symbol = select_primary_listings(row_by_symbol)
        offset += endpoints.SCREENER_PAGE_SIZE
    if not info_by_symbol:
        raise SymbolError(DownloadCode.EMPTY_SCREENER())
    return info_by_symbol, not has_next_page


def _run_with_progress[T](
    generator: RequestGenerator[T], on_progress: Callable[[Progress], object]
) -> T:
    """Pass each item of `generator` to `on_progress`, and return the generator's return value."""
    while True:
        try:
            on_progress(next(generator))
        except StopIteration as stop:
            return cast(T, stop.value)
