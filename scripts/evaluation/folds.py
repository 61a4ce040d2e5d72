"""Walk-forward folds over directories of historical prices, shared by the evaluation scripts.

A directory contains prices.parquet, and optionally listing.csv, volume.parquet and membership.csv
(columns: ticker, start_date, end_date). With membership.csv, each fold has only the index members
at its date, and the listing is ignored: a missing name would leak a later delisting.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset, build_dataset
from stockmap.model.settings import Settings
from stockmap.model.universe import PriceHistory, build_universe
from stockmap.price_import.reader import read_prices
from stockmap.price_import.security_metadata import read_listing
from stockmap.suggestions.walk_forward import build_dataset_as_of, compute_fold_dates

MIN_LOOKBACK_YEARS = 3  # applies to directories with membership.csv
TRADING_DAYS_PER_YEAR = 252
# A period counts as complete if the prices stop at most this long before its end.
END_DATE_TOLERANCE = pd.Timedelta(days=7)


@dataclass(frozen=True, eq=False)
class Fold:
    """The data available on a past date, and the prices of the following year."""

    dataset: ReturnsDataset
    next_year_prices: pd.DataFrame

    @property
    def return_period_days(self) -> int:
        """The number of trading days that each test return spans."""
        return 5 if self.dataset.weekly else 1

    def evaluate_basket(self, tickers: Sequence[str] | pd.Index) -> tuple[float, float]:
        """Score an equal-weight basket on the following year, without stockmap's data cleaning.

        Returns:
            The mean pairwise Pearson correlation and the annualized volatility.
        """
        prices = self.next_year_prices[list(tickers)]
        log_prices = pd.DataFrame(np.log(prices.where(prices > 0).ffill()))
        returns = log_prices.diff(self.return_period_days)
        correlations = returns.corr().to_numpy()[np.triu_indices(prices.shape[1], 1)]
        return np.nanmean(correlations), self.compute_volatility(returns.mean(axis=1))

    def compute_volatility(self, returns: pd.Series) -> float:
        """Compute the annualized volatility of `returns` over `return_period_days`."""
        return returns.std() * np.sqrt(TRADING_DAYS_PER_YEAR / self.return_period_days)


def iter_folds(
    directory: Path, years: float = 5, use_listing: bool = True, month_offsets: Sequence[int] = (0,)
) -> Iterator[Fold]:
    """Yield the folds that have a complete test year, in date order.

    Args:
        directory: The dataset, as described in the module docstring.
        years: The requested lookback, which is shortened if the history is too short.
        use_listing: Whether to read listing.csv.
        month_offsets: The dates of each year's folds, in months after 31 December.
    """
    prices = read_prices(directory / "prices.parquet")
    history = PriceHistory(prices)
    volume_path = directory / "volume.parquet"
    if volume_path.exists():
        history = history.with_volume(pd.read_parquet(volume_path))

    membership = listing = None
    membership_path = directory / "membership.csv"
    if membership_path.exists():
        membership = pd.read_csv(membership_path, parse_dates=["start_date", "end_date"])
    elif use_listing:
        listing = read_listing(directory / "listing.csv")

    max_test_end = prices.index[-1] + END_DATE_TOLERANCE
    last_full_year = max_test_end.year - 1
    settings = Settings(end=date(last_full_year, 12, 31), years=years)
    dataset = build_dataset(build_universe(history, listing), settings)
    lookback_months, fold_dates = compute_fold_dates(dataset)
    if membership is None:
        first_year = fold_dates[0].year
    else:
        first_year = prices.index[0].year + MIN_LOOKBACK_YEARS - 1

    for year in range(first_year, last_full_year):
        for month_offset in month_offsets:
            fold_date = pd.Timestamp(year, 12, 31) + pd.DateOffset(months=month_offset)
            test_end = fold_date + pd.DateOffset(years=1)
            if test_end <= max_test_end:
                member_dataset = _select_members(dataset, membership, fold_date)
                training_dataset = build_dataset_as_of(member_dataset, fold_date, lookback_months)
                yield Fold(training_dataset, prices.loc[training_dataset.end : test_end])


def _select_members(
    dataset: ReturnsDataset, membership: pd.DataFrame | None, as_of: pd.Timestamp
) -> ReturnsDataset:
    """Restrict the universe of `dataset` to the index members on `as_of`."""
    if membership is None:
        return dataset
    # The negation keeps current members, whose end date is NaT.
    is_member = (membership["start_date"] <= as_of) & ~(membership["end_date"] <= as_of)
    tickers = dataset.universe.prices.columns
    member_tickers = tickers[tickers.isin(membership["ticker"][is_member])].tolist()
    return replace(dataset, universe=dataset.universe.select_tickers(member_tickers))
