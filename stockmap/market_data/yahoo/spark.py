"""Provisional prices from Yahoo's spark endpoint, which accepts 20 symbols per request.

They are closes without dividend adjustments, volume or splits. They are suitable only for a
preview, so they are never cached.
"""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd

from stockmap.market_data import cache
from stockmap.market_data.cache import PriceRecord
from stockmap.market_data.errors import SymbolError, UnknownSymbolError, YahooError
from stockmap.market_data.yahoo import client
from stockmap.market_data.yahoo.bars import mask_completed_dates
from stockmap.market_data.yahoo.connection import fetch_json
from stockmap.market_data.yahoo.endpoints import parse_chart_metadata

BATCH_SIZE = 20  # Yahoo rejects larger batches
# Version 8 of the endpoint omits the currency and the time zone.
_SPARK_URL = "https://query1.finance.yahoo.com/v7/finance/spark"
# Responses are large, so requests overlap to keep a slow one from wasting the next request slot.
_MAX_CONCURRENT_REQUESTS = 3
_MALFORMED_RESPONSE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, OverflowError)


def fetch_provisional_records(
    symbols: Sequence[str], years: float, cancel: threading.Event
) -> Iterator[list[PriceRecord]]:
    """Fetch provisional prices in batches. After a failed request, no more are sent.

    Args:
        symbols: Yahoo's symbols.
        years: The length of history required. Five years are requested if that suffices, else ten.
        cancel: Stops the requests when set.

    Yields:
        The valid records of each batch, in order.
    """
    batches = list(batched(symbols, BATCH_SIZE, strict=False))
    if not batches:
        return
    stop = threading.Event()
    period = "5y" if years <= 5 else "10y"
    fetch_batch = partial(_fetch_batch, period=period, stop=stop, cancel=cancel)
    # The first batch is sent alone, to check that the endpoint works.
    first_records = fetch_batch(batches[0])
    if not first_records:
        return
    yield first_records
    with ThreadPoolExecutor(_MAX_CONCURRENT_REQUESTS, "stockmap spark") as executor:
        try:
            yield from executor.map(fetch_batch, batches[1:])
        finally:
            stop.set()


def _fetch_batch(
    symbols: Sequence[str], period: str, stop: threading.Event, cancel: threading.Event
) -> list[PriceRecord]:
    """Fetch one batch unless `stop` is set, and set `stop` if the request fails."""
    if stop.is_set():
        return []
    params = {"symbols": ",".join(symbols), "range": period, "interval": "1d"}
    records: list[PriceRecord] = []
    try:
        # The generator yields only during a rate limit backoff, which only full prices wait for.
        is_backing_off = any(client.wait_for_request_slot(cancel))
        if is_backing_off or stop.is_set():
            return []
        for result in fetch_json(_SPARK_URL, params)["spark"]["result"]:
            with suppress(SymbolError, *_MALFORMED_RESPONSE_ERRORS):
                records.append(_parse_spark_response(result["symbol"], result["response"][0]))
    except UnknownSymbolError:  # every symbol in this batch is unknown; other batches may succeed
        return []
    except (YahooError, *_MALFORMED_RESPONSE_ERRORS):
        stop.set()
    return records


def _parse_spark_response(symbol: str, response: Any) -> PriceRecord:
    info = parse_chart_metadata(symbol, response["meta"])
    now = cache.get_utc_now()
    utc_times = pd.to_datetime(np.array(response["timestamp"], np.int64), unit="s", utc=True)
    dates = utc_times.tz_convert(info.market).tz_localize(None).to_numpy().astype("datetime64[D]")
    closes = np.array(response["indicators"]["quote"][0]["close"], float)
    is_valid = np.isfinite(closes) & (closes > 0) & mask_completed_dates(dates, info, now)
    # Yahoo can return coarser bars than requested, which only this field reveals.
    if response["meta"]["dataGranularity"] != "1d" or not is_valid.any():
        raise ValueError(f"The spark response for {symbol} has no valid daily bars.")
    unique_dates, first_indices = np.unique(dates[is_valid], return_index=True)
    return PriceRecord(symbol, unique_dates, closes[is_valid][first_indices], now.timestamp(), info)
