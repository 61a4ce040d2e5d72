"""Tune the screen thresholds and the winsorizing level by leave-one-out cross-validation.

Each parameter combination selects eleven stocks three times a year in every dataset. The best one
minimizes the next year's correlation plus volatility, with all datasets weighted equally. Each row
shows the best combination on the other datasets, and its result on the held-out one. folds.py
describes the data directories; at least two are required.
"""

import argparse
from dataclasses import fields
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from evaluate_suggestions import (
    METRICS,
    SCREENED_PEER_METHOD,
    format_metrics,
    select_with_drop_correlated,
)
from folds import Fold, iter_folds

from stockmap.model.settings import SuggestionOptions
from stockmap.portfolio.valuation import Valuation
from stockmap.stats.arrays import IndexArray
from stockmap.suggestions.candidates import CandidateFilter, get_candidate_filter
from stockmap.suggestions.screens import Screens, ScreenThresholds
from stockmap.suggestions.suggest import select_suggestions

# Values of the `ScreenThresholds` fields, in order. Looser thresholds would score slightly better,
# because volatile and illiquid stocks are uncorrelated with everything. The grid therefore stops
# at the loosest values that are acceptable to an investor.
THRESHOLD_GRID = list(product((0.4, 0.45, 0.5), (1.15, 1.25), (0.02, 0.03), (2.25, 2.5)))
WINSORIZE_SIGMAS_GRID = (1, 1.5, 2, 3)
PARAMETER_NAMES = [*(field.name for field in fields(ScreenThresholds)), "winsorize_sigmas"]
SUGGESTION_OPTIONS = SuggestionOptions(count=11)
EMPTY_WEIGHTS = pd.Series(dtype=float)


def screen_candidates(fold: Fold, thresholds: tuple[float, ...]) -> IndexArray:
    """Return the rows of the fold's dataset that pass the screens with `thresholds`."""
    screens = Screens(get_candidate_filter(fold.dataset).features, ScreenThresholds(*thresholds))
    return CandidateFilter(screens).select_rows(fold.dataset, EMPTY_WEIGHTS, SUGGESTION_OPTIONS)


def evaluate_grid(fold: Fold) -> pd.DataFrame:
    """Return the `METRICS` of every parameter combination, indexed by `PARAMETER_NAMES`."""
    results = {}
    for thresholds, winsorize_sigmas in product(THRESHOLD_GRID, WINSORIZE_SIGMAS_GRID):
        selected_rows = select_suggestions(
            fold.dataset,
            Valuation(),
            EMPTY_WEIGHTS,
            screen_candidates(fold, thresholds),
            SUGGESTION_OPTIONS,
            winsorize_sigmas,
        )
        selected_tickers = fold.dataset.tickers[selected_rows]
        results[*thresholds, winsorize_sigmas] = fold.evaluate_basket(selected_tickers)
    return pd.DataFrame(results, METRICS).T.rename_axis(PARAMETER_NAMES)


def evaluate_peer(fold: Fold, thresholds: tuple[float, ...]) -> tuple[float, float]:
    """Return the `METRICS` of skfolio's selection from the stocks that pass `thresholds`."""
    candidates = fold.dataset.tickers[screen_candidates(fold, thresholds)]
    basket = select_with_drop_correlated(fold.dataset, candidates, SUGGESTION_OPTIONS.count)
    return fold.evaluate_basket(basket)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path, help="one directory per dataset")
    folds_by_dataset = {
        directory.name: list(iter_folds(directory, month_offsets=(0, 4, 8)))
        for directory in parser.parse_args().directories
    }
    metrics_by_dataset = {
        name: pd.concat(map(evaluate_grid, folds)).groupby(PARAMETER_NAMES).mean()
        for name, folds in folds_by_dataset.items()
    }
    # One row per parameter combination, and one column per dataset.
    costs = pd.DataFrame(
        {name: metrics.sum(axis=1) for name, metrics in metrics_by_dataset.items()}
    )

    headers = ["Held-out list", *PARAMETER_NAMES, "Least similar", SCREENED_PEER_METHOD]
    print(f"| {' | '.join(headers)} |")
    print("|---" * len(headers) + "|")
    for name, folds in folds_by_dataset.items():
        best_parameters = costs.drop(columns=name).mean(axis=1).idxmin()
        best_thresholds = best_parameters[:-1]
        peer_metrics = np.mean([evaluate_peer(fold, best_thresholds) for fold in folds], axis=0)
        cells = [
            name,
            *map(str, best_parameters),
            format_metrics(*metrics_by_dataset[name].loc[best_parameters]),
            format_metrics(*peer_metrics),
        ]
        print(f"| {' | '.join(cells)} |")
    overall_best_parameters = costs.mean(axis=1).idxmin()
    print(f"| none | {' | '.join(map(str, overall_best_parameters))} | | |")


if __name__ == "__main__":
    main()
