"""Benchmark selection: an index of the portfolio's home market, else the universe average."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.model.benchmarks import WORLD_MARKET, MarketIndex, get_market_indices
from stockmap.model.instruments import Instrument, resolve_instrument
from stockmap.model.messages.backtest_codes import BacktestCode
from stockmap.model.messages.message import Message
from stockmap.model.reference_data import ReferenceData
from stockmap.portfolio.cumulative_returns import (
    UNIVERSE_COLUMN,
    compute_cumulative_returns,
    get_history_start,
    get_sector_averages,
)
from stockmap.portfolio.valuation import Valuation
from stockmap.stats.arrays import FloatArray
from stockmap.utils.translation import tr

# Fraction of the stock weight that one market needs to be the portfolio's home market.
_MIN_HOME_MARKET_WEIGHT = 2 / 3
# How far an index's prices may fall short of either end of the required period.
_COVERAGE_TOLERANCE = timedelta(days=12)


@dataclass(frozen=True, eq=False)
class Benchmark:
    """The return series that a portfolio is compared with.

    Attributes:
        index: The market index, or None for the equal-weighted universe average.
        ticker: The fund or index whose prices are used; "" for the universe average.
        cumulative_log_returns: By date, in the portfolio's currency.
        messages: Limitations of the series, such as missing dividends or a backfilled start.
    """

    index: MarketIndex | None
    ticker: str
    cumulative_log_returns: pd.Series
    messages: tuple[Message, ...] = ()

    @property
    def label(self) -> str:
        """The benchmark's column name in result tables, such as "S&P 500"."""
        name = tr(self.index.name) if self.index else str(BacktestCode.UNIVERSE_AVERAGE())
        name = name.removeprefix("the ")
        return name[0].upper() + name[1:]

    @property
    def full_name(self) -> Message:
        """The name to use within a sentence, such as "the S&P 500 (SPY)"."""
        if self.index is None:
            return BacktestCode.UNIVERSE_AVERAGE()
        return BacktestCode.INDEX_BENCHMARK(index=self.index.name, ticker=self.ticker)


def select_market_indices(dataset: ReturnsDataset, valuation: Valuation) -> list[MarketIndex]:
    """Return the indices of the portfolio's home market, the benchmark first.

    If no market dominates, or it has no index, return the world indices. For a portfolio without
    weighted stocks, the universe's instruments determine the market. If most tickers are
    unrecognised, no index applies.
    """
    market_weights: Counter[str] = Counter()
    for valued in valuation.valued_positions:
        if valued.position.ticker and valued.weight > 0:
            market = _get_home_market(valued.instrument or resolve_instrument(valued.key))
            market_weights[market] += valued.weight  # type: ignore[assignment]
    if not market_weights:
        market_weights = Counter(map(_get_home_market, dataset.universe.instruments.values()))
    top_market, top_weight = market_weights.most_common(1)[0]
    is_dominant = top_weight >= _MIN_HOME_MARKET_WEIGHT * market_weights.total()
    market = top_market if is_dominant else WORLD_MARKET
    return get_market_indices(market) if market else []


def _get_home_market(instrument: Instrument) -> str:
    # An unrecognised ticker has no currency and defaults to New York, which is not evidence.
    return instrument.exchange.calendar if instrument.currency else ""


def find_index_prices(
    index: MarketIndex, dataset: ReturnsDataset, reference_data: ReferenceData
) -> pd.Series | None:
    """Return the prices of the first of `index.tickers` that covers the dataset's period.

    The prices must also extend to the universe's last date. Those in the universe take precedence
    over those in `reference_data`.

    Returns:
        A series named after the ticker, or None if no ticker qualifies.
    """
    universe = dataset.universe
    resolved = universe.resolve_tickers(index.tickers)
    for ticker in index.tickers:
        universe_prices = universe.prices[resolved[ticker]] if ticker in resolved else None
        for prices in (universe_prices, reference_data.index_prices.get(ticker)):
            if prices is None:
                continue
            dates = prices.index[prices > 0]
            if dates.empty:
                continue
            required_start = max(dataset.start, get_history_start(universe))
            covers_start = dates[0] <= required_start + _COVERAGE_TOLERANCE
            if covers_start and dates[-1].date() >= universe.last_date - _COVERAGE_TOLERANCE:
                return prices.rename(resolved.get(ticker, ticker))
    return None


def select_benchmark(
    dataset: ReturnsDataset, valuation: Valuation, reference_data: ReferenceData
) -> Benchmark:
    """Return the home market's main index if it has prices, else the universe average."""
    indices = select_market_indices(dataset, valuation)[:1]
    if benchmark := next(iter_benchmarks(indices, dataset, valuation, reference_data), None):
        return benchmark
    return Benchmark(None, "", get_sector_averages(dataset, valuation)[UNIVERSE_COLUMN])


def iter_benchmarks(
    indices: list[MarketIndex],
    dataset: ReturnsDataset,
    valuation: Valuation,
    reference_data: ReferenceData,
) -> Iterator[Benchmark]:
    """Yield a benchmark for each of `indices` that has prices and the required exchange rates.

    An index that starts later than the universe's history is backfilled from the universe average.
    """
    for index in indices:
        prices = find_index_prices(index, dataset, reference_data)
        if prices is None:
            continue
        ticker = str(prices.name)
        table, missing_fx_currencies, _ = compute_cumulative_returns(
            dataset, valuation, prices.to_frame(), []
        )
        if missing_fx_currencies:
            continue
        cumulative_returns = table[ticker]
        first_date = pd.DatetimeIndex(table.dropna().index)[0]
        messages = []
        if ticker.startswith("^"):
            messages.append(BacktestCode.INDEX_WITHOUT_DIVIDENDS(ticker=ticker))
        if first_date > get_history_start(dataset.universe):
            universe_average = get_sector_averages(dataset, valuation)[UNIVERSE_COLUMN]
            filled = fill_from_proxy(cumulative_returns.to_numpy(), universe_average.to_numpy())
            cumulative_returns = pd.Series(filled, table.index, name=ticker)
            messages.append(BacktestCode.BENCHMARK_BACKFILLED(day=first_date, index=index.name))
        yield Benchmark(index, ticker, cumulative_returns.bfill(), tuple(messages))


def fill_from_proxy(table: FloatArray, proxy_table: FloatArray) -> FloatArray:
    """Backfill each column of `table` from `proxy_table`, offset to meet its first value.

    Both hold cumulative log returns, with a row per date.
    """
    is_missing = np.isnan(table)
    first_rows = is_missing.argmin(axis=0)[None]
    offsets = np.take_along_axis(table - proxy_table, first_rows, axis=0)
    return np.where(is_missing, proxy_table + np.where(is_missing.all(axis=0), 0, offsets), table)
