"""Run a walk-forward test of suggestions, for the table in docs/suggestions.md.

Baskets are selected at the end of each year and scored on the next calendar year, with pandas alone
and none of stockmap's data cleaning. folds.py describes the data directories.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from folds import Fold, iter_folds
from skfolio.pre_selection import DropCorrelated

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.model.settings import Objective, SuggestionOptions
from stockmap.portfolio.valuation import Valuation
from stockmap.suggestions.suggest import find_candidate_rows
from stockmap.suggestions.walk_forward import build_method_portfolios

# The objective of each column, and its key in the result of `build_method_portfolios`.
STOCKMAP_METHODS: dict[str, tuple[Objective, str]] = {
    "Least similar": ("similarity", "picks"),
    "Lowest volatility": ("volatility", "picks"),
    "Random": ("similarity", "random"),
    "One from each sector": ("similarity", "sectors"),
}
SCREENED_PEER_METHOD = "DropCorrelated, screened stocks"
UNSCREENED_PEER_METHOD = "DropCorrelated, all stocks"
METHODS = [*STOCKMAP_METHODS, SCREENED_PEER_METHOD, UNSCREENED_PEER_METHOD]
METRICS = ["correlation", "volatility"]
MAX_FILLED_DAYS = 5


def select_with_drop_correlated(dataset: ReturnsDataset, tickers: pd.Index, count: int) -> pd.Index:
    """Select `count` of `tickers` with skfolio's `DropCorrelated`.

    It accepts no missing values, so short gaps are filled and incomplete histories are dropped.
    """
    prices = dataset.universe.prices.loc[dataset.start : dataset.end, tickers]
    returns = prices.where(prices > 0).ffill(limit=MAX_FILLED_DAYS).pct_change()
    returns = returns.iloc[MAX_FILLED_DAYS + 1 :].dropna(axis=1)
    returns = returns.loc[:, returns.std() > 0]
    threshold = find_correlation_threshold(np.corrcoef(returns.to_numpy().T), count)
    return returns.columns[DropCorrelated(threshold).fit(returns).get_support()]


def find_correlation_threshold(correlations: np.ndarray, count: int) -> float:
    """Find the threshold at which `DropCorrelated` keeps `count` stocks.

    This replays its elimination: from the most correlated pair, drop the stock with the higher
    mean correlation. A search that refits the estimator would take an hour.

    Args:
        correlations: The `(n_stocks, n_stocks)` correlation matrix, which is overwritten.
        count: The number of stocks to keep.
    """
    mean_correlations = correlations.mean(axis=0)
    np.fill_diagonal(correlations, -np.inf)
    nearest_rows = correlations.argmax(axis=1)
    max_correlations = correlations.max(axis=1)
    last_dropped_correlation = 1.0
    for _ in range(len(mean_correlations) - count):
        row = max_correlations.argmax()
        last_dropped_correlation = max_correlations.max()
        dropped_row = max(row, nearest_rows[row], key=mean_correlations.__getitem__)
        correlations[:, dropped_row] = -np.inf
        max_correlations[dropped_row] = -np.inf
        # The remaining stocks whose nearest neighbour was just dropped.
        stale_rows = np.flatnonzero((nearest_rows == dropped_row) & (max_correlations > -np.inf))
        nearest_rows[stale_rows] = correlations[stale_rows].argmax(axis=1)
        max_correlations[stale_rows] = correlations[stale_rows, nearest_rows[stale_rows]]
    return float(last_dropped_correlation + max_correlations.max()) / 2


def iter_results(fold: Fold, count: int) -> Iterator[tuple[str, float, float]]:
    """Yield the method and the `METRICS` of every basket of `count` stocks in `fold`."""
    dataset = fold.dataset
    objectives: tuple[Objective, ...] = ("similarity", "volatility")
    portfolios_by_objective = {
        objective: build_method_portfolios(
            dataset, Valuation(), SuggestionOptions(objective, count)
        )
        for objective in objectives
    }
    for method, (objective, key) in STOCKMAP_METHODS.items():
        portfolios = portfolios_by_objective[objective].get(key, pd.DataFrame())
        for _, weights in portfolios.iterrows():
            yield method, *fold.evaluate_basket(weights.index[weights > 0])

    candidate_rows = find_candidate_rows(
        dataset, pd.Series(dtype=float), SuggestionOptions(count=count)
    )
    tickers_by_method = {
        SCREENED_PEER_METHOD: dataset.tickers[candidate_rows],
        UNSCREENED_PEER_METHOD: dataset.tickers,
    }
    for method, tickers in tickers_by_method.items():
        yield method, *fold.evaluate_basket(select_with_drop_correlated(dataset, tickers, count))


def format_metrics(correlation: float, volatility: float) -> str:
    """Format a table cell, which is empty for a method that produced no basket."""
    return "" if np.isnan(volatility) else f"{correlation:.3f}, {volatility:.1%}"


def evaluate_dataset(directory: Path, count: int, years: float, use_listing: bool) -> str:
    """Return the table row for `directory`, with each method's mean `METRICS`."""
    records = [
        (fold.next_year_prices.index[-1].year, *result)
        for fold in iter_folds(directory, years, use_listing)
        for result in iter_results(fold, count)
    ]
    results = pd.DataFrame(records, columns=["year", "method", *METRICS])
    means = results.groupby("method")[METRICS].mean().reindex(METHODS)
    cells = [format_metrics(*metrics) for metrics in means.to_numpy()]
    test_years = f"{results['year'].min()} to {results['year'].max()}"
    return f"| {' | '.join([directory.name, test_years, *cells])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path, help="one directory per dataset")
    parser.add_argument("--count", type=int, default=11, help="stocks per basket")
    parser.add_argument("--years", type=float, default=5, help="lookback in years")
    parser.add_argument("--no-listing", action="store_true", help="screen on prices alone")
    arguments = parser.parse_args()
    use_listing = not arguments.no_listing
    print(f"| List | Test years | {' | '.join(METHODS)} |")
    print("|---" * (len(METHODS) + 2) + "|")
    for directory in arguments.directories:
        row = evaluate_dataset(directory, arguments.count, arguments.years, use_listing)
        print(row, flush=True)


if __name__ == "__main__":
    main()
