"""The price download: read the cache, fetch prices, then fetch missing sectors.

A *ticker* is an identifier as the caller wrote it, and a *symbol* is Yahoo's identifier. Several
tickers can resolve to one symbol.
"""

import errno
import math
import os
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from stockmap.catalog.index_members import explain_unknown_ticker
from stockmap.market_data import cache
from stockmap.market_data.cache import PriceRecord, SecurityInfo, build_listing, parse_listing
from stockmap.market_data.download_result import DownloadResult, build_price_history
from stockmap.market_data.errors import YahooError
from stockmap.market_data.yahoo import spark
from stockmap.market_data.yahoo.client import EtaEstimator, YahooClient
from stockmap.market_data.yahoo.profiles import fetch_sector_updates
from stockmap.market_data.yahoo.symbol_resolution import (
    fetch_record,
    get_candidate_symbols,
    is_cached_as_unknown,
    read_cached_record,
    select_latest_record,
)
from stockmap.model.messages.download_codes import DownloadCode
from stockmap.model.messages.message import Message, MessageCode, group_tickers_by_message
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.progress import Progress
from stockmap.model.universe import PriceHistory
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

# The first partial result is yielded after this many downloads, and another whenever the count
# doubles.
FIRST_RESULT_TICKER_COUNT = 20
# The interval between partial results is capped at this, or an eighth of the list if that is more.
_MAX_TICKERS_BETWEEN_RESULTS = 60
# Full records that are required before provisional prices, so that there is always a map to save.
_MIN_FULL_RECORD_COUNT = 5
_CACHE_READS_PER_PROGRESS_UPDATE = 250
_SECTOR_RETRY_INTERVAL_S = 30 * 86400  # for a stock whose last lookup returned no sector


@dataclass(eq=False)
class DownloadPriority:
    """The mutable download order of a caller that displays partial results.

    It is read before each request, so another thread may replace any field at any time.

    Attributes:
        required_tickers: Fetched first. If any had no prices, a partial result is yielded as soon
            as all of them are done.
        preferred_tickers: Fetched next, in this order.
        provisional_years: Length of history that provisional prices should cover.
        displayed_tickers: Already displayed with prices, so they need no provisional prices.
    """

    required_tickers: tuple[str, ...] = ()
    preferred_tickers: Sequence[str] = ()
    provisional_years: float = 5
    displayed_tickers: Collection[str] = ()

    def prioritize(self, tickers: Iterable[str]) -> None:
        """Move `tickers` to the front of `required_tickers`."""
        self.required_tickers = tuple(dict.fromkeys([*tickers, *self.required_tickers]))


def download_prices(
    tickers: Iterable[str],
    *,
    user_listing: pd.DataFrame | None = None,
    list_listing: pd.DataFrame | None = None,
    offline: bool = False,
    retry_on_rate_limit: bool = True,
    include_sectors: bool = True,
    refresh: bool = False,
    retry_unknown: bool = False,
    cancel: threading.Event | None = None,
    priority: DownloadPriority | None = None,
) -> Iterator[Progress | DownloadResult]:
    """Download and cache the prices of the `tickers` that were not already fetched today.

    Failed requests are reported in the results and never raised.

    Args:
        tickers: The tickers, in the default download order.
        user_listing: The user's metadata, which overrides Yahoo's.
        list_listing: A built-in list's metadata. See `SecurityInfo.with_list_entry`.
        offline: Use only the cache.
        retry_on_rate_limit: Back off and retry after a rate limit, instead of stopping.
        include_sectors: Look up missing sectors after the prices.
        refresh: Fetch every ticker, even if it was fetched today. Implies `retry_unknown`.
        retry_unknown: Also request the symbols that are cached as unknown to Yahoo.
        cancel: Stops the download when set.
        priority: Overrides the download order, and enables provisional prices for a long list.

    Yields:
        Progress updates and partial results. The last item is always a `DownloadResult` with
        `is_complete` set, even after cancellation.
    """
    client = YahooClient(offline, cancel)
    client.retry_on_rate_limit = retry_on_rate_limit
    downloader = _PriceDownloader(tickers, user_listing, list_listing, client)
    yield from downloader.read_cache(refresh, retry_unknown or refresh)
    yield from downloader.fetch_prices(priority)
    if include_sectors and not client.fatal_error:
        exchange_by_symbol = downloader.find_symbols_missing_sector(refresh)
        if exchange_by_symbol:
            yield downloader.build_result(prices_done=True)
            yield from downloader.fetch_sectors(exchange_by_symbol)
    yield downloader.build_result(prices_done=True, is_complete=True)


def load_cached_prices(
    tickers: Iterable[str], user_listing: pd.DataFrame | None, list_listing: pd.DataFrame | None
) -> DownloadResult:
    """Return the partial result that `download_prices` would have before its first request."""
    client = YahooClient(offline=True, cancel=None)
    downloader = _PriceDownloader(tickers, user_listing, list_listing, client)
    for _ in downloader.read_cache(refresh=False, retry_unknown=False):
        pass
    return downloader.build_result()


class _PriceDownloader:
    """The state and the steps of one download."""

    def __init__(
        self,
        tickers: Iterable[str],
        user_listing: pd.DataFrame | None,
        list_listing: pd.DataFrame | None,
        client: YahooClient,
    ) -> None:
        self.tickers = list(dict.fromkeys(tickers))
        self.user_info = {} if user_listing is None else parse_listing(user_listing)
        self.list_info = {} if list_listing is None else parse_listing(list_listing)
        self.client = client
        self.record_by_symbol: dict[str, PriceRecord] = {}
        self.symbol_by_ticker: dict[str, str] = {}  # only for tickers that have a record
        self.pending_tickers = dict.fromkeys(self.tickers)  # an ordered set
        self.downloaded_symbols: set[str] = set()
        self.error_by_ticker: dict[str, Message] = {}
        self.provisional_record_by_ticker: dict[str, PriceRecord] = {}
        self.note_by_code: dict[MessageCode, Message] = {}  # at most one note for each code
        self._ticker_by_alias = {
            alias: ticker
            for ticker in self.tickers
            for alias in (*get_candidate_symbols(ticker), ticker)
        }

    def read_cache(self, refresh: bool, retry_unknown: bool) -> Iterator[Progress]:
        """Load the cached records, and dequeue the tickers that need no request."""
        for index, ticker in enumerate(self.tickers):
            if self.client.cancel_event.is_set():
                return
            if index % _CACHE_READS_PER_PROGRESS_UPDATE == 0:
                yield Progress(tr("Reading stored prices"), index, len(self.tickers))
            if record := read_cached_record(ticker):
                self.symbol_by_ticker[ticker] = record.symbol
                self.record_by_symbol[record.symbol] = record
                if not refresh and record.is_fresh:
                    del self.pending_tickers[ticker]
                    continue
            if not retry_unknown and is_cached_as_unknown(ticker, had_prices=bool(record)):
                self.error_by_ticker[ticker] = DownloadCode.UNKNOWN_SYMBOL()
                del self.pending_tickers[ticker]

    def fetch_prices(
        self, priority: DownloadPriority | None
    ) -> Iterator[Progress | DownloadResult]:
        """Fetch the pending tickers in priority order, yielding progress and partial results."""
        is_interactive = priority is not None
        if priority is None:
            priority = DownloadPriority()
        eta_estimator = EtaEstimator()
        ticker_count = len(self.tickers)
        max_result_interval = max(_MAX_TICKERS_BETWEEN_RESULTS, ticker_count // 8)
        next_result_count = FIRST_RESULT_TICKER_COUNT  # downloads at the next periodic result
        should_fetch_provisional = is_interactive
        last_result_lacks_required = False
        # Stale records count, so that a list that was mapped before appears immediately.
        min_record_count = 1 if is_interactive else FIRST_RESULT_TICKER_COUNT
        is_result_due = len(self.record_by_symbol) >= min_record_count

        while self.pending_tickers and not self.client.fatal_error:
            downloaded_count = len(self.downloaded_symbols)
            pending_count = len(self.pending_tickers)
            is_nearly_done = pending_count < FIRST_RESULT_TICKER_COUNT // 2
            if is_result_due or (downloaded_count >= next_result_count and not is_nearly_done):
                is_result_due = False
                last_result_lacks_required = False
                next_result_count = max(
                    FIRST_RESULT_TICKER_COUNT,
                    downloaded_count + min(downloaded_count, max_result_interval),
                )
                yield self.build_result()

            required_ticker = self._find_first_pending(priority.required_tickers)
            if (
                should_fetch_provisional
                and required_ticker is None
                and len(self.record_by_symbol) >= _MIN_FULL_RECORD_COUNT
            ):
                should_fetch_provisional = False
                yield from self._fetch_provisional_prices(priority)
                is_result_due = bool(self.provisional_record_by_ticker)
                continue

            ticker = (
                required_ticker
                or self._find_first_pending(priority.preferred_tickers)
                or next(iter(self.pending_tickers))
            )
            # Updating a stale price does not trigger a result: a plan needs equally recent prices
            # for the preferred tickers, which are fetched next.
            if required_ticker and ticker not in self.symbol_by_ticker:
                last_result_lacks_required = True
            completed_count = ticker_count - pending_count
            seconds_left = eta_estimator.estimate_seconds_left(pending_count)
            message = tr("Downloading {ticker}", ticker=ticker)
            yield Progress(message, completed_count, ticker_count, seconds_left)
            for backoff in self._fetch_ticker(ticker):
                total_seconds_left = seconds_left + (backoff.seconds_left or 0)
                yield Progress(backoff.message, completed_count, ticker_count, total_seconds_left)
            del self.pending_tickers[ticker]
            if last_result_lacks_required:
                is_result_due = not self._find_first_pending(priority.required_tickers)

        if fatal_error := self.client.fatal_error:
            self.error_by_ticker |= dict.fromkeys(self.pending_tickers, fatal_error.reason)
            self.pending_tickers.clear()

    def _find_first_pending(self, aliases: Iterable[str]) -> str | None:
        """Return the first pending ticker among `aliases`, which may be tickers or symbols."""
        for alias in aliases:
            ticker = self._ticker_by_alias.get(alias)
            if ticker in self.pending_tickers:
                return ticker
        return None

    def _fetch_provisional_prices(self, priority: DownloadPriority) -> Iterator[Progress]:
        """Fetch provisional prices for the tickers that have no prices, unless they are few."""
        displayed_tickers = set(map(self._ticker_by_alias.get, priority.displayed_tickers))
        unpriced_tickers = [
            ticker
            for ticker in self.pending_tickers
            if ticker not in self.symbol_by_ticker and ticker not in displayed_tickers
        ]
        if len(unpriced_tickers) < FIRST_RESULT_TICKER_COUNT:
            return
        symbols = list(
            dict.fromkeys(
                symbol
                for ticker in unpriced_tickers
                for symbol in self._get_likely_symbols(ticker) or get_candidate_symbols(ticker)
            )
        )
        eta_estimator = EtaEstimator()
        batch_count = math.ceil(len(symbols) / spark.BATCH_SIZE)

        def make_progress(completed_count: int) -> Progress:
            seconds_left = eta_estimator.estimate_seconds_left(batch_count - completed_count)
            return Progress(
                tr("Getting provisional prices"), completed_count, batch_count, seconds_left
            )

        yield make_progress(0)
        record_by_symbol: dict[str, PriceRecord] = {}
        for batch_number, records in enumerate(
            spark.fetch_provisional_records(
                symbols, priority.provisional_years, self.client.cancel_event
            ),
            start=1,
        ):
            record_by_symbol |= {record.symbol: record for record in records}
            yield make_progress(batch_number)
        for ticker in unpriced_tickers:
            candidate_records = map(record_by_symbol.get, get_candidate_symbols(ticker))
            if latest_record := select_latest_record(candidate_records):
                self.provisional_record_by_ticker[ticker] = latest_record
        if record_by_symbol:
            self.client.has_response = True

    def _get_likely_symbols(self, ticker: str) -> list[str]:
        """Return the symbol that `ticker` resolved to, or else its candidates in the listings."""
        if ticker in self.symbol_by_ticker:
            return [self.symbol_by_ticker[ticker]]
        return [
            symbol
            for symbol in get_candidate_symbols(ticker)
            if symbol in self.user_info or symbol in self.list_info
        ]

    def _fetch_ticker(self, ticker: str) -> Iterator[Progress]:
        """Fetch and store the record of `ticker`, yielding progress only during a backoff."""
        symbols = get_candidate_symbols(ticker)
        if len(symbols) == 1 and symbols[0] in self.downloaded_symbols:
            self.symbol_by_ticker[ticker] = symbols[0]
            return
        try:
            record = yield from fetch_record(ticker, self.client, self._get_likely_symbols(ticker))
            if cached_record := self.record_by_symbol.get(record.symbol):
                record = record.reconcile_with_cached(cached_record)
        except YahooError as error:
            self.error_by_ticker[ticker] = error.reason
        else:
            self.symbol_by_ticker[ticker] = record.symbol
            self.downloaded_symbols.add(record.symbol)
            self._store_record(record)

    def _store_record(self, record: PriceRecord) -> None:
        self.record_by_symbol[record.symbol] = record
        try:
            cache.write_record(record)
        except InputError as error:
            # A saved map stores the note, so it cannot hold the error's translated text.
            cause = PriceCode.CACHE_UNWRITABLE(
                path=str(cache.get_cache_path("prices", record.symbol)),
                cause=getattr(error.__cause__, "strerror", None) or os.strerror(errno.EACCES),
            )
            note = PriceCode.CACHE_WRITE_FAILED(cause=cause)
            self.note_by_code[PriceCode.CACHE_WRITE_FAILED] = note

    def find_symbols_missing_sector(self, refresh: bool) -> dict[str, str]:
        """Return the exchange code, by symbol, of each stock that is due for a sector lookup."""
        retry_interval_s = 0 if refresh else _SECTOR_RETRY_INTERVAL_S
        cutoff_time = cache.get_utc_now().timestamp() - retry_interval_s
        return {
            symbol: info.exchange
            for symbol, info in self._merge_resolved_info().items()
            if info.type == "stock"
            and not info.sector
            and self.record_by_symbol[symbol].sector_checked_at <= cutoff_time
        }

    def fetch_sectors(self, exchange_by_symbol: dict[str, str]) -> Iterator[Progress]:
        """Fetch and cache sectors, and add a note about any symbols whose lookup failed."""
        self.client.retry_on_rate_limit = False  # sectors do not justify minutes of backoff
        symbol_count = len(exchange_by_symbol)
        pending_symbols = set(exchange_by_symbol)
        failure_reason = DownloadCode.REQUESTS_FAILED()
        eta_estimator = EtaEstimator()
        try:
            for update in fetch_sector_updates(exchange_by_symbol, self.client):
                if isinstance(update, Progress):
                    yield update
                    continue
                for symbol, sector_info in update.items():
                    record = self.record_by_symbol[symbol]
                    info = sector_info.with_fallback(record.info)
                    now = cache.get_utc_now().timestamp()
                    self._store_record(replace(record, info=info, sector_checked_at=now))
                pending_symbols -= update.keys()
                completed_count = symbol_count - len(pending_symbols)
                seconds_left = eta_estimator.estimate_seconds_left(len(pending_symbols))
                yield Progress(
                    tr("Looking up sectors"), completed_count, symbol_count, seconds_left
                )
        except YahooError as error:
            failure_reason = error.reason
        if pending_symbols:
            self.note_by_code[PriceCode.SECTOR_PENDING] = PriceCode.SECTOR_PENDING(
                tickers=sorted(pending_symbols), cause=failure_reason
            )

    def build_result(self, prices_done: bool = False, is_complete: bool = False) -> DownloadResult:
        """Build a snapshot of the download's current state."""
        info_by_symbol = self._merge_resolved_info()
        symbol_by_ticker = {
            ticker: self.symbol_by_ticker[ticker]
            for ticker in self.tickers
            if ticker in self.symbol_by_ticker
        }
        records = [self.record_by_symbol[symbol] for symbol in info_by_symbol]
        repairs = [repair for record in records for repair in record.repairs]

        failures: dict[str, Message] = {}
        stale_reasons: dict[str, Message] = {}
        for ticker, reason in self.error_by_ticker.items():
            if ticker in symbol_by_ticker:
                stale_reasons[ticker] = reason
            elif reason == DownloadCode.UNKNOWN_SYMBOL():
                failures[ticker] = explain_unknown_ticker(ticker)
            else:
                failures[ticker] = reason

        pending_tickers = [
            ticker for ticker in self.pending_tickers if ticker not in symbol_by_ticker
        ]
        if fatal_error := self.client.fatal_error:
            pending_tickers += [
                ticker for ticker, reason in failures.items() if reason == fatal_error.reason
            ]
        return DownloadResult(
            history=build_price_history(records),
            listing=build_listing(info_by_symbol),
            symbol_by_ticker=symbol_by_ticker,
            failures=failures,
            notes=(*self._iter_stale_price_notes(), *repairs, *self.note_by_code.values()),
            stale_reasons=stale_reasons,
            prices_done=prices_done,
            is_complete=is_complete,
            pending_tickers=tuple(pending_tickers),
            provisional=self._build_provisional_prices(pending_tickers),
        )

    def _build_provisional_prices(
        self, tickers: Iterable[str]
    ) -> tuple[PriceHistory, pd.DataFrame] | None:
        """Return the provisional prices and listing of `tickers`, or None if none has any."""
        record_by_ticker = {
            ticker: self.provisional_record_by_ticker[ticker]
            for ticker in tickers
            if ticker in self.provisional_record_by_ticker
        }
        if not record_by_ticker:
            return None
        record_by_symbol = {record.symbol: record for record in record_by_ticker.values()}
        history = build_price_history(record_by_symbol.values())
        return history, build_listing(self._merge_security_info(record_by_ticker))

    def _merge_resolved_info(self) -> dict[str, SecurityInfo]:
        """Return the merged metadata, by symbol, of the tickers that have full prices."""
        record_by_ticker = {
            ticker: self.record_by_symbol[self.symbol_by_ticker[ticker]]
            for ticker in self.tickers
            if ticker in self.symbol_by_ticker
        }
        return self._merge_security_info(record_by_ticker)

    def _merge_security_info(
        self, record_by_ticker: Mapping[str, PriceRecord]
    ) -> dict[str, SecurityInfo]:
        """Return Yahoo's metadata by symbol, with the list's and then the user's applied on top."""
        info_by_symbol: dict[str, SecurityInfo] = {}
        for ticker, record in record_by_ticker.items():
            symbol = record.symbol
            info = info_by_symbol.get(symbol, record.info)
            if list_entry := self.list_info.get(ticker) or self.list_info.get(symbol):
                info = info.with_list_entry(list_entry)
            if user_entry := self.user_info.get(ticker) or self.user_info.get(symbol):
                info = user_entry.with_fallback(info)
            info_by_symbol[symbol] = info
        return info_by_symbol

    def _iter_stale_price_notes(self) -> Iterator[Message]:
        """Yield one note per cause of stale prices, with its tickers and the oldest one's age."""
        reason_by_ticker = dict.fromkeys(self.pending_tickers, DownloadCode.UPDATE_IN_PROGRESS())
        reason_by_ticker |= self.error_by_ticker
        stale_reasons = {
            ticker: reason
            for ticker, reason in reason_by_ticker.items()
            if ticker in self.symbol_by_ticker
        }
        for reason, tickers in group_tickers_by_message(stale_reasons).items():
            oldest_fetch_time = min(
                self.record_by_symbol[self.symbol_by_ticker[ticker]].fetched_at
                for ticker in tickers
            )
            day, age = cache.describe_age(oldest_fetch_time)
            yield PriceCode.CACHED_PRICES_USED(cause=reason, day=day, age=age, tickers=tickers)
