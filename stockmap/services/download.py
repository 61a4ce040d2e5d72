"""Download of a document's prices.

Each ticker gets the newest prices among Yahoo's, the cache's and the document's. If a portfolio
consists mostly of funds, a built-in fund list is added so that funds can be suggested.
"""

import math
from collections import defaultdict
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace

import pandas as pd

from stockmap.catalog.funds import BROAD_FUNDS
from stockmap.market_data.download import DownloadPriority, download_prices, load_cached_prices
from stockmap.market_data.download_result import DownloadResult
from stockmap.market_data.ticker_lists import (
    BUILT_IN_LIST_TITLES,
    get_list_title,
    load_list_members,
)
from stockmap.model.exchanges import NEW_YORK, Exchange
from stockmap.model.messages.causes import summarize_messages
from stockmap.model.messages.download_codes import DownloadCode
from stockmap.model.messages.message import Message, group_tickers_by_message
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.progress import JobContext, Progress
from stockmap.model.security_type import FUND_TYPES, classify_security
from stockmap.model.universe import Universe, build_universe
from stockmap.portfolio.valuation import Valuation, value_portfolio
from stockmap.price_import.security_metadata import read_listing
from stockmap.services.inputs import apply_listing_and_volume
from stockmap.storage.document import Document
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

EUROPEAN_CLOSE_HOURS_UTC = (15, 17)  # inclusive range
_MIN_PARTIAL_STOCK_COUNT = 3  # A smaller partial download is not yielded.


def select_fund_list(valuation: Valuation, universe: Universe) -> str:
    """Return the name of the built-in fund list for the region where the held funds trade.

    Return "" if funds are at most half of the invested weight, or if no list covers the region.
    Holdings count equally if any weight is unknown.
    """
    holdings = [holding for holding in valuation.valued_positions if holding.ticker]
    has_weights = all(math.isfinite(holding.weight) for holding in holdings)
    invested_weight = 0.0
    weight_by_list = defaultdict[str, float](float)
    for holding in holdings:
        ticker = holding.ticker
        weight = holding.weight if has_weights else 1
        invested_weight += weight
        metadata = universe.listing.loc[ticker, ["name", "sector", "industry", "type"]]
        if ticker in BROAD_FUNDS or classify_security(ticker, *metadata) in FUND_TYPES:
            weight_by_list[_get_exchange_fund_list(universe.instruments[ticker].exchange)] += weight
    if sum(weight_by_list.values()) > invested_weight / 2:
        return max(weight_by_list, key=lambda name: weight_by_list[name])
    return ""


def _get_exchange_fund_list(exchange: Exchange) -> str:
    if exchange == NEW_YORK:
        return "us-funds"
    earliest_close, latest_close = EUROPEAN_CLOSE_HOURS_UTC
    return "eu-funds" if earliest_close <= exchange.close_hour_utc <= latest_close else ""


@dataclass(frozen=True, eq=False)
class PartialDownload:
    """An intermediate result of a download that is still running."""

    universe: Universe


@dataclass(frozen=True, eq=False)
class DownloadJob:
    """A download of one document's prices.

    Attributes:
        document: Supplies the source, the holdings and any previously loaded prices.
        job_context: Supplies offline mode, cancellation and the progress callback.
        refresh: Whether to download even the prices that were already fetched today.
        retry_unknown: Whether to retry symbols that Yahoo recently reported as unknown.
        priority: The download order. If set, intermediate results are yielded too.
    """

    document: Document
    job_context: JobContext
    refresh: bool = False
    retry_unknown: bool = False
    priority: DownloadPriority | None = None

    def download_universe(self) -> Iterator[Progress | PartialDownload | Universe]:
        """Download the source's lists and tickers, and the holdings.

        Yields:
            Progress, partial downloads if `priority` is set, and finally the complete universe.

        Raises:
            InputError: If a list cannot be loaded, or no ticker has prices.
        """
        yield Progress(tr("Looking up the list"))
        source = self.document.source
        user_listing = read_listing(source.listing_path) if source.listing_path else None
        if (
            self.priority
            and not self.document.universe
            and set(source.lists) - set(BUILT_IN_LIST_TITLES)
        ):
            yield from self._iter_cached_list_result(user_listing)
        tickers, list_listing, notes = self._load_members(self.job_context.offline)
        fund_job = self  # replaced once the fund lists are cached, so they are fetched only once
        for step in self._download_tickers(tickers, user_listing, list_listing, self.priority):
            if isinstance(step, Progress):
                yield step
            elif step.is_complete:
                universe = self._build_universe(step, tickers, notes)
                if not len(universe.listing):
                    causes = summarize_messages(step.failures)
                    raise InputError(tr("No prices could be had. {causes}", causes=causes))
                universe = yield from fund_job._download_fund_lists(universe)
                yield apply_listing_and_volume(universe, source)
            elif self.priority:
                universe = self._build_universe(step, tickers, notes)
                if len(universe.listing) < _MIN_PARTIAL_STOCK_COUNT:
                    continue
                yield from self._iter_partial_result(universe)
                # Funds are the likely suggestions for a fund portfolio, so fetch them early.
                if (
                    fund_job is self
                    and self._are_holdings_downloaded(step)
                    and self._select_fund_lists(universe)
                ):
                    yield from self._download_fund_lists(universe)
                    fund_job = replace(self, refresh=False, retry_unknown=False)
                    yield from self._iter_partial_result(universe)

    def download_added_tickers(self, universe: Universe) -> Iterator[Progress | Universe]:
        """Download the source's tickers that are missing from a price file's `universe`.

        Yields:
            Progress, then `universe` with those tickers added and aligned to its dates.
        """
        requested_tickers = self.document.source.tickers
        present_tickers = universe.resolve_tickers(requested_tickers)
        missing_tickers = [ticker for ticker in requested_tickers if ticker not in present_tickers]
        if not missing_tickers:
            yield universe
            return
        for step in self._download_tickers(missing_tickers):
            if isinstance(step, Progress):
                yield step
            elif step.is_complete:
                added = _merge_with_document_prices(step, self.document.universe, missing_tickers)
                notes = tuple(dict.fromkeys(universe.notes + added.notes))
                merged = universe.join_tickers(added, universe.prices.index)
                yield replace(merged, notes=notes, failures=added.failures)

    def _download_tickers(
        self,
        tickers: list[str],
        user_listing: pd.DataFrame | None = None,
        list_listing: pd.DataFrame | None = None,
        priority: DownloadPriority | None = None,
    ) -> Iterator[Progress | DownloadResult]:
        return download_prices(
            tickers,
            user_listing=user_listing,
            list_listing=list_listing,
            offline=self.job_context.offline,
            refresh=self.refresh,
            retry_unknown=self.retry_unknown,
            cancel=self.job_context.cancel_event,
            priority=priority,
        )

    def _load_members(
        self, offline: bool
    ) -> tuple[list[str], pd.DataFrame | None, tuple[Message, ...]]:
        """Return the tickers to download (holdings first), the lists' metadata and their notes."""
        source = self.document.source
        loaded_lists = [
            load_list_members(
                name,
                offline=offline,
                cancel=self.job_context.cancel_event,
                on_progress=self.job_context.on_progress,
            )
            for name in source.lists
        ]
        list_listing = pd.concat([listing for listing, _ in loaded_lists]) if loaded_lists else None
        members = [] if list_listing is None else list_listing.index.tolist()
        tickers = dict.fromkeys([*self.document.portfolios.tickers, *source.tickers, *members])
        notes = tuple(note for _, list_notes in loaded_lists for note in list_notes)
        return list(tickers), list_listing, notes

    def _iter_cached_list_result(
        self, user_listing: pd.DataFrame | None
    ) -> Iterator[PartialDownload]:
        """Yield an exchange's cached prices without waiting for the screener to renew its list."""
        try:
            tickers, list_listing, notes = self._load_members(offline=True)
        except InputError:
            return
        if any(note.arguments.get("cause") == DownloadCode.WORKING_OFFLINE() for note in notes):
            cached = load_cached_prices(tickers, user_listing, list_listing)
            universe = self._build_universe(cached, tickers, ())
            if len(universe.listing) >= _MIN_PARTIAL_STOCK_COUNT:
                yield from self._iter_partial_result(universe)

    def _build_universe(
        self, result: DownloadResult, tickers: list[str], notes: tuple[Message, ...]
    ) -> Universe:
        """Build the universe for a partial or complete `result`, with its title and notes."""
        source = self.document.source
        previous = self.document.universe
        universe = _merge_with_document_prices(result, previous, tickers)
        present_tickers = universe.resolve_tickers(result.pending_tickers)
        pending_tickers = [
            ticker for ticker in result.pending_tickers if ticker not in present_tickers
        ]
        provisional = _build_provisional_universe(result, previous, pending_tickers, universe)
        if provisional or (pending_tickers and not result.prices_done):
            stock_count = len(universe.listing)
            total_count = stock_count + len(pending_tickers)
            notes = (PriceCode.PARTIAL_DOWNLOAD(count=stock_count, total=total_count), *notes)
        title = (
            source.title or " + ".join(filter(None, map(get_list_title, source.lists))) or "My list"
        )
        return replace(universe, title=title, notes=notes + universe.notes, provisional=provisional)

    def _iter_partial_result(self, universe: Universe) -> Iterator[PartialDownload]:
        """Yield `universe` with the cached fund lists and the user's listing, but not volume."""
        for name, listing in self._select_fund_lists(universe).items():
            cached = load_cached_prices(listing.index, None, listing)
            universe = self._merge_fund_list(universe, name, listing, cached)
        source = replace(self.document.source, volume_path=None)
        yield PartialDownload(apply_listing_and_volume(universe, source))

    def _are_holdings_downloaded(self, result: DownloadResult) -> bool:
        return set(self.document.portfolios.tickers).isdisjoint(result.pending_tickers)

    def _select_fund_lists(self, universe: Universe) -> dict[str, pd.DataFrame]:
        """Return the listings of the funds to add to `universe`, keyed by list name.

        The choice depends on the holdings' weights, so it can be made only once they have prices.
        """
        document = self.document
        portfolios = document.portfolios.items if document.source.lists else ()
        names = {
            select_fund_list(value_portfolio(portfolio, universe, document.rates), universe)
            for portfolio in portfolios
        }
        requested_tickers = [*universe.listing.index, *universe.failures]
        listings = {
            name: load_list_members(name)[0].drop(requested_tickers, errors="ignore")
            for name in sorted(names - {""})
        }
        return {name: listing for name, listing in listings.items() if len(listing)}

    def _download_fund_lists(self, universe: Universe) -> Generator[Progress, None, Universe]:
        for name, listing in self._select_fund_lists(universe).items():
            for step in self._download_tickers(listing.index.tolist(), list_listing=listing):
                if isinstance(step, Progress):
                    yield step
                elif step.is_complete:
                    universe = self._merge_fund_list(universe, name, listing, step)
        return universe

    def _merge_fund_list(
        self, universe: Universe, name: str, listing: pd.DataFrame, result: DownloadResult
    ) -> Universe:
        # The user did not request these funds, so their download failures are not reported.
        funds = _merge_with_document_prices(result, self.document.universe, listing.index.tolist())
        if not len(funds.listing):
            return universe
        notes = (*universe.notes, *funds.notes, PriceCode.FUNDS_ADDED(title=get_list_title(name)))
        return replace(universe.join_tickers(funds, universe.prices.index), notes=notes)


def _build_provisional_universe(
    result: DownloadResult, previous: Universe | None, pending_tickers: list[str], final: Universe
) -> Universe | None:
    """Collect provisional prices for the `pending_tickers` that have none in `final`.

    Those of `result` take precedence over those of `previous`. Return None if there are none.
    """
    candidates = (
        build_universe(*result.provisional) if result.provisional else None,
        previous.provisional if previous else None,
    )
    merged: Universe | None = None
    for candidate in candidates:
        if candidate is None:
            continue
        covered_tickers = {*final.prices, *(merged.prices if merged else ())}
        available_tickers = dict.fromkeys(candidate.resolve_tickers(pending_tickers).values())
        new_tickers = [ticker for ticker in available_tickers if ticker not in covered_tickers]
        if not new_tickers:
            continue
        subset = candidate.select_tickers(new_tickers)
        if merged:
            merged = merged.join_tickers(subset, merged.prices.index.union(subset.prices.index))
        else:
            merged = subset
    return merged


def _merge_with_document_prices(
    result: DownloadResult, previous: Universe | None, tickers: list[str]
) -> Universe:
    """Build a universe from `result`, using `previous` for tickers that are missing or older."""
    downloaded = build_universe(
        result.history, result.listing, notes=result.notes, failures=result.failures
    )
    if previous is None:
        return downloaded
    symbol_by_ticker = result.symbol_by_ticker
    possibly_stale_tickers = [
        ticker
        for ticker in tickers
        if ticker not in symbol_by_ticker
        or ticker in result.stale_reasons
        or not result.prices_done
    ]
    previous_end_dates = _find_last_price_dates(previous)
    downloaded_end_dates = _find_last_price_dates(downloaded)
    # Maps each requested ticker whose previous prices are newer to its symbol in `previous`.
    retained = {
        ticker: symbol
        for ticker, symbol in previous.resolve_tickers(possibly_stale_tickers).items()
        if symbol in previous_end_dates
        and previous_end_dates[symbol]
        > downloaded_end_dates.get(symbol_by_ticker.get(ticker, ""), pd.Timestamp.min)
    }
    if not retained:
        return downloaded

    stale_symbols = {symbol_by_ticker.get(ticker) for ticker in retained} | set(retained.values())
    current_symbols = [
        symbol for symbol in downloaded.listing.index.tolist() if symbol not in stale_symbols
    ]
    dates = downloaded.prices.index.union(previous.prices.index)
    merged = downloaded.select_tickers(current_symbols).join_tickers(
        previous.select_tickers(list(dict.fromkeys(retained.values()))), dates
    )
    notes = _build_merge_notes(result, retained, previous_end_dates)
    failures = {
        ticker: reason for ticker, reason in result.failures.items() if ticker not in retained
    }
    return replace(merged, notes=notes, failures=failures)


def _build_merge_notes(
    result: DownloadResult, retained: dict[str, str], end_dates: dict[str, pd.Timestamp]
) -> tuple[Message, ...]:
    """Return notes that explain the `retained` prices, then those of `result` that still apply."""
    reasons = result.failures | result.stale_reasons
    cause_by_symbol = {
        symbol: reasons.get(ticker, DownloadCode.UPDATE_IN_PROGRESS())
        for ticker, symbol in retained.items()
    }
    notes = []
    for cause, symbols in group_tickers_by_message(cause_by_symbol).items():
        oldest_date = min(end_dates[symbol] for symbol in symbols)
        day = f"{oldest_date:%Y-%m-%d}"
        notes.append(PriceCode.USING_SAVED_PRICES(cause=cause, day=day, tickers=symbols))
    uses_stale_cache = not set(result.stale_reasons) <= set(retained)
    notes += [
        note
        for note in result.notes
        if uses_stale_cache or note.code != PriceCode.CACHED_PRICES_USED.code
    ]
    return tuple(notes)


def _find_last_price_dates(universe: Universe) -> dict[str, pd.Timestamp]:
    """Return the date of each ticker's last price. Tickers without prices are omitted."""
    has_price = universe.prices.notna().to_numpy()
    if not has_price.size:
        return {}
    last_dates = universe.prices.index[len(has_price) - 1 - has_price[::-1].argmax(axis=0)]
    entries = zip(universe.listing.index.tolist(), last_dates, has_price.sum(axis=0), strict=True)
    return {ticker: last_date for ticker, last_date, price_count in entries if price_count}
