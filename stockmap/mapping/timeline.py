"""Similarity over time, for a whole universe and for a pair of stocks."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from stockmap.dataset.currency_conversion import convert_returns_best_effort
from stockmap.dataset.returns_dataset import (
    ReturnsDataset,
    compute_comparable_returns,
    compute_instrument_returns,
)
from stockmap.model.progress import Progress
from stockmap.model.settings import Settings
from stockmap.stats.similarity import compute_mean_similarity, compute_rolling_similarity
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

SIMILARITY_SAMPLE_SIZE = 600  # Stocks; their 180,000 pairs give a stable mean.
PAIR_WINDOW_DAYS = 63  # Three months of trading days.


def compute_similarity_history(
    dataset: ReturnsDataset, months: int = 6
) -> Iterator[Progress | pd.Series]:
    """Yield progress, then the mean similarity over the trailing `months` at each month end.

    Raises:
        InputError: If the history is too short for two windows.
    """
    universe = dataset.universe
    shuffled_columns = np.random.default_rng(0).permutation(universe.prices.shape[1])
    sample_columns = shuffled_columns[:SIMILARITY_SAMPLE_SIZE]
    returns, _ = compute_instrument_returns(
        universe.prices.iloc[:, sample_columns], universe.instrument_array[sample_columns]
    )
    instruments = [universe.instruments[ticker] for ticker in returns.tickers.tolist()]
    currency = dataset.settings.currency or ""
    returns, _ = convert_returns_best_effort(returns, instruments, currency, dataset.rates)
    log_returns = compute_comparable_returns(returns, dataset.weekly)
    dates = returns.dates
    window = pd.DateOffset(months=months)
    end_dates = dates[~dates.to_period("M").duplicated(keep="last")]
    end_dates = end_dates[end_dates - window >= universe.prices.index[0]]
    if len(end_dates) < 2:
        raise InputError(
            tr(
                "The price history is too short to slide a {months}-month window along.",
                months=months,
            )
        )
    means = []
    for end in end_dates:
        means.append(
            compute_mean_similarity(log_returns[:, (dates > end - window) & (dates <= end)])
        )
        yield Progress(tr("Measuring similarity through time"), len(means), len(end_dates))
    yield pd.Series(means, end_dates, name="mean similarity").dropna()


def build_window_settings(settings: Settings, end: pd.Timestamp, months: int) -> Settings:
    """Return `settings` with the period set to the `months` that end at `end`."""
    return replace(settings, start=None, end=end.date(), years=months / 12)


def compare_pair(dataset: ReturnsDataset, first: str, second: str) -> pd.DataFrame:
    """Return by date both prices, rebased to 100 at first overlap, and the rolling similarity."""
    returns = dataset.returns.select_rows(dataset.get_rows([first, second]))
    is_observed = ~np.isnan(returns.realized)
    start_index = int(is_observed.argmax(axis=1).max())
    cumulative = returns.compute_cumulative_log_returns(slice(None))
    rebased = np.where(is_observed, 100 * np.exp(cumulative - cumulative[:, [start_index]]), np.nan)
    first_returns, second_returns = compute_comparable_returns(returns, dataset.weekly)
    similarity = compute_rolling_similarity(
        first_returns, second_returns, min(PAIR_WINDOW_DAYS, len(first_returns))
    )
    table = np.column_stack([*rebased, similarity])
    return pd.DataFrame(table, returns.dates, [first, second, "similarity"]).iloc[start_index:]
