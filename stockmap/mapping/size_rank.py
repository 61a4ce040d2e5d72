"""Ranking of stocks by market value, else traded value, else index membership."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.market_data.ticker_lists import compute_membership_scores
from stockmap.model.money import get_major_currency, get_units_per_major
from stockmap.stats.arrays import TRADING_DAYS_PER_YEAR, FloatArray, IndexArray
from stockmap.tabular.currency_symbols import APPROXIMATE_USD_RATES
from stockmap.utils.memo import memoize


@dataclass(frozen=True, eq=False)
class SizeRanking:
    """The stocks of a dataset, ranked by size."""

    order: IndexArray  # All rows, largest first.
    ranked_count: int  # Number of rows with at least one size measure.
    basis: str  # Name of the primary measure; "" if there is none.
    percentile: FloatArray  # Fraction of stocks at least as large by the primary measure.


@memoize
def get_size_ranking(dataset: ReturnsDataset) -> SizeRanking:
    """Return the memoized size ranking of `dataset`."""
    tickers = dataset.tickers.tolist()
    currencies = [dataset.universe.instruments[ticker].currency for ticker in tickers]
    usd_rates = np.array(
        [APPROXIMATE_USD_RATES.get(get_major_currency(currency), 1) for currency in currencies]
    )
    weekly_over_last_year = slice(-TRADING_DAYS_PER_YEAR, None, 5)
    traded_values = compute_traded_values(dataset, dataset.tickers, weekly_over_last_year)
    median_traded_value = traded_values.median().to_numpy(dtype=float)
    units_per_major = np.array(list(map(get_units_per_major, currencies)))
    measures = {
        "market value": dataset.listing["market_cap"].to_numpy(dtype=float) * usd_rates,
        "traded value": median_traded_value * usd_rates / units_per_major,
    }
    measures = {name: np.nan_to_num(values) for name, values in measures.items()}
    # Index membership lists are slow to load, so they are used only if both measures are sparse.
    if all(np.mean(values > 0) <= 0.5 for values in measures.values()):
        membership_scores = compute_membership_scores()
        measures["index membership"] = np.array(
            [membership_scores.get(ticker, 0) for ticker in tickers]
        )
    # Measures that cover most stocks sort first, so that a sparse measure cannot dominate.
    measure_names = sorted(measures, key=lambda name: np.mean(measures[name] > 0) <= 0.5)
    # Tie-breaker: large companies tend to have long histories and low volatility.
    fallback_scores = dataset.returns.observation_counts**2 / np.fmax(
        dataset.returns.volatility, 0.2
    )
    order = np.lexsort([-fallback_scores, *(-measures[name] for name in reversed(measure_names))])
    counts = {name: np.count_nonzero(measures[name]) for name in measure_names}
    basis = next((name for name in measure_names if 2 * counts[name] > max(counts.values())), "")
    values = measures.get(basis, np.zeros(len(tickers)))
    percentiles = 1 - np.searchsorted(np.sort(values), values) / len(values)
    ranked_count = int(np.any([*measures.values()], axis=0).sum())
    return SizeRanking(order, ranked_count, basis, percentiles)


def compute_traded_values(
    dataset: ReturnsDataset, tickers: pd.Index, window: slice, dtype: DTypeLike = np.float64
) -> pd.DataFrame:
    """Compute the daily traded value, close times volume, in the unit of each ticker's prices.

    Args:
        dataset: The source of the price history and of the last date.
        tickers: The columns to compute.
        window: Selects rows by position among the dates up to `dataset.end`.
        dtype: The floating-point type in which to multiply.

    Returns:
        A frame of shape (dates, tickers), with NaN where the volume is unknown. If the history
        has no volume, it has a single row of NaN.
    """
    history = dataset.universe.history
    if history.volume is None:
        return pd.DataFrame(np.full((1, len(tickers)), np.nan), columns=tickers)
    closes, volume = (
        table.loc[: dataset.end].iloc[window].reindex(columns=tickers).to_numpy(dtype)
        for table in (history.closes, history.volume)
    )
    return pd.DataFrame(closes * volume, columns=tickers, copy=False)
