"""Cleaned returns of one universe over one period: the input of maps and portfolio analyses."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter

import numpy as np
import pandas as pd

from stockmap.dataset.currency_conversion import convert_returns_strict
from stockmap.model.exchanges import has_asynchronous_closes
from stockmap.model.fx_rates import FxRateHistory
from stockmap.model.instruments import InstrumentArray
from stockmap.model.messages.causes import summarize_messages
from stockmap.model.messages.message import Message
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.settings import Settings
from stockmap.model.symbols import TickerResolver
from stockmap.model.universe import Universe
from stockmap.stats.anomalies import PriceAnomaly, detect_thin_days
from stockmap.stats.arrays import (
    BoolArray,
    FloatArray,
    IndexArray,
    RowSelector,
    count_by_day,
    count_by_row,
)
from stockmap.stats.returns import MAX_HOLIDAY_GAP, Returns, compute_clean_returns
from stockmap.stats.similarity import (
    ALL_ROWS,
    SimilarityMatrix,
    compute_market_returns,
    compute_min_overlap,
    remove_market_factor,
)
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import join_sentences
from stockmap.utils.memo import Memo
from stockmap.utils.translation import tr, tr_plural

MIN_PERIOD_DAYS = 12
# Number of trailing dates in which to search for the last real trading day.
_END_SEARCH_DAYS = 60
_MAX_MEDIAN_SPACING_DAYS = 4
# Number of tickers sampled to detect a table of returns passed as prices.
_SAMPLE_TICKER_COUNT = 200


@dataclass(frozen=True, eq=False)
class ReturnsDataset:
    """Cleaned returns and similarities of the usable stocks of a universe in one period.

    A dataset is immutable, so any thread may read it. The rows of all arrays follow `tickers`.
    Create one with `build_dataset`.

    Attributes:
        universe: The source prices and listing, including the excluded stocks.
        settings: The period, currency and similarity options.
        rates: The exchange rate history, needed only if `settings.currency` is set.
        start: The first price date of the period.
        local_returns: Log returns, each in its stock's local currency.
        excluded: The reason why each other ticker of `universe` is excluded.
        weekly: Whether overlapping five-day returns are compared instead of daily ones.
        before_falling_day_filter: The dataset that includes the stocks with too few falling days,
            or None if none was excluded for that reason.
        before_provisional_merge: The dataset without the stocks that have provisional prices, or
            None if there are none.
        memo: Cache of derived results. `dataclasses.replace` creates an empty one.
    """

    universe: Universe
    settings: Settings
    rates: FxRateHistory
    start: pd.Timestamp
    local_returns: Returns
    excluded: dict[str, Message]
    weekly: bool
    before_falling_day_filter: ReturnsDataset | None = None
    before_provisional_merge: ReturnsDataset | None = None
    memo: Memo = field(default_factory=Memo, init=False, repr=False)

    @property
    def tickers(self) -> pd.Index:
        return self.local_returns.tickers

    @property
    def end(self) -> pd.Timestamp:
        """The last date of the period."""
        return self.local_returns.dates[-1]

    @property
    def unfiltered(self) -> ReturnsDataset:
        """The dataset for portfolio analyses: no provisional prices and no falling-day filter."""
        return self.without_provisional.before_falling_day_filter or self.without_provisional

    @property
    def without_provisional(self) -> ReturnsDataset:
        """The dataset for exports, which does not depend on any provisional price."""
        return self.before_provisional_merge or self

    @cached_property
    def is_provisional(self) -> BoolArray:
        """Mask of the rows whose prices are provisional."""
        return self.without_provisional.universe.prices.columns.get_indexer(self.tickers) < 0

    @cached_property
    def returns(self) -> Returns:
        """The returns in `settings.currency`, or `local_returns` if that is not set."""
        currency = self.settings.currency
        if not currency:
            return self.local_returns
        instruments = [self.universe.instruments[ticker] for ticker in self.tickers.tolist()]
        return convert_returns_strict(self.local_returns, instruments, currency, self.rates)

    @cached_property
    def universe_indices(self) -> IndexArray:
        """The index of each of `tickers` among the universe's tickers."""
        return self.universe.listing.index.get_indexer(self.tickers)

    @cached_property
    def listing(self) -> pd.DataFrame:
        """The universe's listing, restricted to `tickers`."""
        return self.universe.listing.iloc[self.universe_indices]

    @cached_property
    def raw_similarity(self) -> SimilarityMatrix:
        """Similarity over all days, without removing the market factor."""
        return SimilarityMatrix(self._compute_comparable_returns())

    @cached_property
    def view_similarity(self) -> SimilarityMatrix:
        """The similarity that the map shows, with `remove_market` and `falling_days` applied."""
        if not (self.settings.remove_market or self.settings.falling_days):
            return self.raw_similarity
        raw_returns = self._compute_comparable_returns()
        returns = remove_market_factor(raw_returns) if self.settings.remove_market else raw_returns
        if self.settings.falling_days:
            returns = returns[:, compute_market_returns(raw_returns) < 0]
        return SimilarityMatrix(returns)

    def compute_distances(self, rows: RowSelector, columns: RowSelector) -> FloatArray:
        """Compute a block of the distance matrix that the layout preserves, per the metric."""
        if self.settings.metric == "euclidean":
            return self.view_similarity.compute_euclidean_distances(rows, columns)
        return self.view_similarity.compute_cosine_distances(rows, columns)

    @cached_property
    def vectors(self) -> FloatArray:
        """Imputed vectors, one per row, whose Euclidean distances follow `settings.metric`."""
        if self.settings.metric == "euclidean":
            return self.view_similarity.imputed_vectors * self.view_similarity.rms_returns[:, None]
        return self.view_similarity.imputed_vectors

    @cached_property
    def sector_codes(self) -> IndexArray:
        """An integer code for each row's sector, or -1 if it has none."""
        sectors = self.listing["sector"]
        return pd.factorize(sectors.where(sectors != ""))[0]

    def get_rows(self, tickers: list[str]) -> IndexArray:
        """Return the row of each of `tickers`, which are resolved as by `resolve_tickers`.

        Raises:
            InputError: If a ticker is not in the dataset. The message gives the reason.
        """
        resolved = self.resolve_tickers(tickers)
        for requested in tickers:
            ticker = resolved.get(requested, requested)
            if ticker not in self._row_by_ticker:
                reason = self.get_exclusion_reason(ticker)
                raise InputError(
                    tr("{ticker} is not on the map. {reason}", ticker=ticker, reason=str(reason))
                )
        return np.array([self._row_by_ticker[resolved[ticker]] for ticker in tickers], np.intp)

    def get_exclusion_reason(self, ticker: str) -> Message:
        """Return the reason why `ticker` is not in the dataset."""
        return self.excluded.get(ticker) or PriceCode.NOT_IN_UNIVERSE()

    def rank_by_similarity(
        self, row: int, ascending: bool = False
    ) -> tuple[IndexArray, FloatArray]:
        """Rank the other stocks by their similarity to `row`, highest first unless `ascending`.

        Few shared days produce extreme estimates, so the error margin counts against a stock in
        either direction.

        Returns:
            The ranked rows and their similarities, omitting unknown similarities.
        """
        similarities, margins = self._get_similarity_row(int(row))
        order = np.argsort(margins + (similarities if ascending else -similarities))
        order = order[: np.count_nonzero(~np.isnan(similarities))]
        return order, similarities[order]

    def find_similar(self, row: int, count: int, ascending: bool = False) -> pd.DataFrame:
        """Return the first `count` stocks of `rank_by_similarity` as a table indexed by ticker.

        The columns are `name`, `sector`, `similarity` and `days`, the number of shared days.
        """
        ranked_rows, similarities = self.rank_by_similarity(row, ascending)
        top_rows = ranked_rows[:count]
        day_counts = self.view_similarity.count_shared_days(np.array([row]), top_rows)[0]
        table = self.listing.iloc[top_rows][["name", "sector"]].rename_axis("ticker")
        return table.assign(
            similarity=similarities[:count].astype(float), days=day_counts.astype(int)
        )

    def get_present_rows(self, tickers: list[str]) -> list[int]:
        """Return the rows of those `tickers` that are in the dataset, matched exactly."""
        return [self._row_by_ticker[ticker] for ticker in tickers if ticker in self._row_by_ticker]

    def resolve_tickers(self, tickers: list[str]) -> dict[str, str]:
        """Map `tickers` to their form among the included and excluded tickers, omitting others."""
        if all(ticker in self._row_by_ticker for ticker in tickers):
            return {ticker: ticker for ticker in tickers}
        available = [*self._row_by_ticker, *self.excluded]
        return TickerResolver(available, accepts_bare_codes=True).resolve(tickers)

    def _get_similarity_row(self, row: int) -> tuple[FloatArray, FloatArray]:
        """Return the similarities to `row` and their error margins.

        The latest result is cached, because selecting a stock requests it three times.
        """
        result = self._similarity_row_cache.get(row)
        if result is None:
            similarities, margins = self.view_similarity.compute_block_with_margin(
                slice(row, row + 1), ALL_ROWS
            )
            similarities[0, row] = np.nan
            result = similarities[0], margins[0]
            self._similarity_row_cache.clear()
            self._similarity_row_cache[row] = result
        return result

    @cached_property
    def _similarity_row_cache(self) -> dict[int, tuple[FloatArray, FloatArray]]:
        return {}

    @cached_property
    def _row_by_ticker(self) -> dict[str, int]:
        return {ticker: row for row, ticker in enumerate(self.tickers.tolist())}

    def _compute_comparable_returns(self) -> FloatArray:
        return compute_comparable_returns(self.returns, self.weekly)


def build_dataset(
    universe: Universe, settings: Settings, rates: FxRateHistory | None = None
) -> ReturnsDataset:
    """Select the period, compute cleaned returns, and exclude the stocks that cannot be compared.

    Args:
        universe: The prices and the listing.
        settings: The period, frequency, currency and similarity options. Frequency "auto" is weekly
            if the stocks' exchanges close hours apart.
        rates: The exchange rate history, needed only to convert to `settings.currency`.

    Raises:
        InputError: If the period is too short, the data is not daily prices, fewer than two stocks
            are usable, or the currency conversion is impossible.
    """
    prices = _slice_period(universe.prices, settings)
    returns, is_asynchronous = compute_instrument_returns(prices, universe.instrument_array)
    weekly = settings.frequency == "weekly" or (settings.frequency == "auto" and is_asynchronous)
    rates = rates or FxRateHistory()
    reasons = _find_unusable_rows(returns, compute_comparable_returns(returns, weekly), prices)
    kept_rows, excluded = _apply_exclusions(returns, universe.failures, reasons)
    if len(kept_rows) < len(returns.tickers):
        returns = returns.select_rows_in_place(kept_rows)
    dataset = ReturnsDataset(universe, settings, rates, prices.index[0], returns, excluded, weekly)
    _ = dataset.returns  # Convert eagerly, so that a missing rate raises here.
    if not settings.falling_days:
        return dataset
    reasons = _find_rows_missing_falling_days(dataset)
    if not reasons:
        return dataset
    kept_rows, excluded = _apply_exclusions(returns, excluded, reasons)
    return replace(
        dataset,
        local_returns=returns.select_rows(kept_rows),
        excluded=excluded,
        before_falling_day_filter=dataset,
    )


def compute_instrument_returns(
    prices: pd.DataFrame, instruments: InstrumentArray
) -> tuple[Returns, bool]:
    """Compute cleaned returns of `prices`, which has one column for each of `instruments`.

    Returns:
        The returns, and whether the exchanges of the instruments with data close hours apart.
    """
    has_subunit = instruments.map_values(attrgetter("has_subunit"))
    returns = compute_clean_returns(prices, instruments.calendar_codes, has_subunit)
    active_instruments = instruments[returns.observation_counts > 0].unique
    exchanges = (instrument.exchange for instrument in active_instruments)
    return returns, has_asynchronous_closes(exchanges)


def compute_comparable_returns(returns: Returns, weekly: bool) -> FloatArray:
    """Return the log returns that similarity uses: daily, or five-day sums if `weekly`."""
    return returns.sum_five_day_windows(returns.daily) if weekly else returns.daily


def _slice_period(prices: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Return the rows of `prices` in the period, after checking that they are daily prices."""
    if prices.empty:
        raise InputError(tr("There are no prices to map."))
    period = prices.loc[: pd.Timestamp(settings.end)] if settings.end else prices
    if len(period) > 1:
        # An outlying last date, such as a mistyped year, must not shift the period.
        recent = period.iloc[-_END_SEARCH_DAYS:]
        has_price = recent.to_numpy().T > 0
        is_trading_day = ~detect_thin_days(has_price) & has_price.any(axis=0)
        is_trading_day[-1] &= recent.index[-1] - recent.index[-2] < MAX_HOLIDAY_GAP
        end = recent.index[is_trading_day][-1] if is_trading_day.any() else recent.index[-1]
        start = settings.start or end - pd.DateOffset(months=round(12 * settings.years))
        period = period.loc[pd.Timestamp(start) : end + MAX_HOLIDAY_GAP]
    if len(period) < MIN_PERIOD_DAYS:
        raise InputError(
            tr_plural(
                "The period holds {count} day of prices, and a map needs {needed}. "
                "The prices run from {start:numeric} to {end:numeric}.",
                "The period holds {count} days of prices, and a map needs {needed}. "
                "The prices run from {start:numeric} to {end:numeric}.",
                len(period),
                needed=MIN_PERIOD_DAYS,
                start=prices.index[0],
                end=prices.index[-1],
            )
        )
    spacing_days = np.median(np.diff(period.index.to_numpy())) / np.timedelta64(1, "D")
    if spacing_days > _MAX_MEDIAN_SPACING_DAYS:
        raise InputError(
            tr("These prices are about {days:.0f} days apart. Use daily prices.", days=spacing_days)
        )
    sample = period.iloc[:, :_SAMPLE_TICKER_COUNT].to_numpy()
    if np.median((sample < 0).mean(axis=0)) > 0.25 and (np.abs(sample) > 1).mean() < 0.8:
        raise InputError(tr("These look like returns, not prices: many are negative."))
    return period


def _apply_exclusions(
    returns: Returns, excluded: dict[str, Message], reason_by_row: dict[int, Message]
) -> tuple[IndexArray, dict[str, Message]]:
    """Return the rows not in `reason_by_row`, and `excluded` extended with the other rows."""
    excluded_tickers = returns.tickers[list(reason_by_row)].tolist()
    excluded = excluded | dict(zip(excluded_tickers, reason_by_row.values(), strict=True))
    kept_rows = np.delete(np.arange(len(returns.tickers)), list(reason_by_row))
    if len(kept_rows) < 2:
        text = tr(
            "A map needs at least two stocks with usable prices, and this has {count}.",
            count=len(kept_rows),
        )
        raise InputError(join_sentences([text, summarize_messages(excluded)]))
    return kept_rows, excluded


def _find_unusable_rows(
    returns: Returns, comparable_returns: FloatArray, prices: pd.DataFrame
) -> dict[int, Message]:
    """Return the exclusion reason of each row with too little data, variation or overlap."""
    is_observed: BoolArray = ~np.isnan(comparable_returns)
    min_day_count = compute_min_overlap(comparable_returns.shape[1])
    day_counts = count_by_row(is_observed)
    has_variation = day_counts - count_by_row(comparable_returns == 0) > 1
    is_usable = has_variation & (day_counts >= min_day_count)
    is_unshared_day = count_by_day(is_observed[is_usable]) < 2
    has_overlap = day_counts - is_observed[:, is_unshared_day].sum(axis=1) >= min_day_count

    price_rows = prices.to_numpy().T

    def diagnose_row(row: int) -> Message:
        closes = price_rows[row][~np.isnan(price_rows[row])]
        was_halted = (returns.anomalies[row] == np.uint8(PriceAnomaly.HALT)).any()
        if not (closes > 0).any():
            return PriceCode.NO_POSITIVE_PRICE()
        if len(closes) > 1 and (closes == closes[0]).all():
            return PriceCode.CONSTANT_PRICE()
        price_change_count = np.count_nonzero(np.abs(returns.realized[row]) > 0)
        if price_change_count > max(2 * day_counts[row], MIN_PERIOD_DAYS):
            return PriceCode.SPARSE_PRICES()
        if not has_variation[row] and (day_counts[row] >= min_day_count or was_halted):
            return PriceCode.NEARLY_CONSTANT_PRICE()
        if is_usable[row]:
            return PriceCode.INSUFFICIENT_OVERLAP()
        code = PriceCode.TOO_FEW_UNHALTED_DAYS if was_halted else PriceCode.TOO_FEW_DAYS
        return code(days=day_counts[row], needed=min_day_count)

    excluded_rows = np.flatnonzero(~is_usable | (~has_overlap & (is_usable.sum() > 1)))
    empty_mask = np.isnan(price_rows[excluded_rows]).all(axis=1).tolist()
    no_prices_message = PriceCode.NO_PRICES_IN_PERIOD()
    return {
        row: no_prices_message if is_empty else diagnose_row(row)
        for row, is_empty in zip(excluded_rows.tolist(), empty_mask, strict=True)
    }


def _find_rows_missing_falling_days(dataset: ReturnsDataset) -> dict[int, Message]:
    """Return the exclusion reason of each row with too few returns on days when the market fell."""
    returns = compute_comparable_returns(dataset.returns, dataset.weekly)
    returns = returns[:, compute_market_returns(returns) < 0]
    falling_day_count = returns.shape[1]
    if falling_day_count < MIN_PERIOD_DAYS:
        raise InputError(
            tr_plural(
                "The period has {count} falling day, and a map needs {needed}.",
                "The period has {count} falling days, and a map needs {needed}.",
                falling_day_count,
                needed=MIN_PERIOD_DAYS,
            )
        )
    day_counts = count_by_row(np.abs(returns) > 0)
    min_day_count = compute_min_overlap(falling_day_count)
    return {
        row: PriceCode.TOO_FEW_FALLING_DAYS(days=day_counts[row], needed=min_day_count)
        for row in np.flatnonzero(day_counts < min_day_count).tolist()
    }
