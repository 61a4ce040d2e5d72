"""Evaluate the similarities and the map on historical prices, for the tables in docs/method.md.

DATA has the directories sp500, krx and world, each with a prices.parquet and a listing.csv. The
studies "denoising" and "constants" also need us-wide, etfs and taiwan.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from denoising_study import evaluate_denoising, select_constants
from scipy.spatial import KDTree

from stockmap import StockMap, build_map, read_listing, read_prices

MAX_ABS_LOG_RETURN = 0.3567  # -log(0.7), a 30% loss
COSINE_TOLERANCE = 0.001
NEIGHBOUR_COUNT = 10
MIN_HISTORY_FRACTION = 0.4  # a stock with returns on fewer of the days has a short history
# The affected day or days of each error, and the factor that multiplies their prices.
PRICE_ERRORS = {
    "3:2 split": (slice(600), 1.5),
    "4:1 split": (slice(600), 4),
    "1:10 split": (slice(600), 0.1),
    "pence to pounds": (slice(600), 100),
    "zero price": (600, 0),
    "negative price": (600, -1),
    "bad tick of 25%": (600, 1.25),
    "bad tick of 10x": (600, 10),
}


def print_row(measure: str, value: object) -> None:
    print(f"| {measure} | {value} |")


def compute_displacement(old_map: StockMap, new_map: StockMap) -> float:
    """Compute the mean distance that points moved, relative to the RMS radius of `old_map`."""
    offsets = (new_map.positions - old_map.positions).dropna()
    radius = np.sqrt(old_map.positions.var(ddof=0).sum())
    return np.linalg.norm(offsets, axis=1).mean() / radius


def compute_sector_purity(stock_map: StockMap) -> float:
    """Compute the fraction of each point's nearest map neighbours that share its sector."""
    sectors = stock_map.dataset.listing["sector"].to_numpy()
    _, neighbours = KDTree(stock_map.coordinates).query(stock_map.coordinates, NEIGHBOUR_COUNT + 1)
    return (sectors[neighbours[:, 1:]] == sectors[:, None]).mean()  # column 0 is the point itself


def evaluate_cosine_agreement(dataset_name: str, prices: pd.DataFrame) -> None:
    """Compare the similarities with the cosine of the raw returns, for stocks with clean data."""
    stock_map = build_map(prices)
    log_returns = np.log(prices.loc[stock_map.dataset.start :]).diff().iloc[1:].dropna(axis=1)
    has_no_jump = log_returns.abs().max() < MAX_ABS_LOG_RETURN
    is_mapped = log_returns.columns.isin(stock_map.positions.index)
    log_returns = log_returns.loc[:, has_no_jump & is_mapped]
    unit_vectors = log_returns / np.linalg.norm(log_returns, axis=0)
    errors = (stock_map.similarities(log_returns.columns) - unit_vectors.T @ unit_vectors).abs()
    # A majority suffices, since even a clean stock differs in its pairs with cleaned stocks.
    is_match = (errors < COSINE_TOLERANCE).mean() > 0.5
    reasons = stock_map.report().set_index("ticker").loc[is_match.index[~is_match], "reason"]
    print_row(
        f"{dataset_name}: stocks with no gap and no return beyond 30% that match the raw cosine",
        f"{is_match.sum():,} of {len(is_match):,}",
    )
    print_row(
        f"{dataset_name}: mismatches with a halt, stale quotes or a spike",
        reasons[reasons.str.contains("halt|spike|seldom")].index.nunique(),
    )


def evaluate_error_robustness(prices: pd.DataFrame) -> None:
    """Inject each of `PRICE_ERRORS` into every tenth stock, and report the worst effect."""
    prices = prices.iloc[-1250:].dropna(axis=1)
    clean_similarities = build_map(prices).similarities()
    stock_indices = np.arange(0, prices.shape[1], 10)
    max_change = 0.0
    for days, factor in PRICE_ERRORS.values():
        corrupted_prices = prices.copy()
        corrupted_prices.iloc[days, stock_indices] *= factor
        changes = (build_map(corrupted_prices).similarities() - clean_similarities).abs()
        max_change = max(max_change, changes.iloc[stock_indices].median(axis=1).max())
    print_row(
        "sp500: largest median change in a stock's similarities, "
        f"{len(PRICE_ERRORS)} price errors x {len(stock_indices)} stocks",
        f"{max_change:.3f}",
    )


def evaluate_short_histories(prices: pd.DataFrame, listing: pd.DataFrame) -> None:
    """Measure whether stocks with short histories are overrepresented in similarity rankings."""
    stock_map = build_map(prices, listing, start="2017-03-24", end="2022-04-26")
    returns = stock_map.dataset.returns
    is_short = pd.Series(
        returns.observation_counts < MIN_HISTORY_FRACTION * len(returns.dates), returns.tickers
    )

    def compute_short_fraction(count: int, ascending: bool) -> float:
        fractions = [
            is_short[stock_map.similar(ticker, count, least=ascending).index].mean()
            for ticker in is_short.index[~is_short]
        ]
        return float(np.mean(fractions))

    top_fraction = compute_short_fraction(10, ascending=False)
    bottom_fraction = compute_short_fraction(5, ascending=True)
    print_row(
        "krx to April 2022: short histories in the universe, and among the other stocks' "
        "most and least similar",
        f"{is_short.mean():.0%}, {top_fraction:.0%}, {bottom_fraction:.0%}",
    )
    print_row(
        "krx to April 2022: ten nearest map neighbours in the same sector",
        f"{compute_sector_purity(stock_map):.1%}",
    )


def evaluate_time_zones(prices: pd.DataFrame) -> None:
    """Report the similarity of related securities that trade in different time zones."""
    similarities = build_map(prices).similarities()
    for first, second in (("HSBA.L", "0005.HK"), ("^GSPC", "^N225")):
        similarity = similarities.loc[first, second]
        print_row(f"world: similarity of {first} and {second}", f"{similarity:.2f}")


def evaluate_layout_quality(prices: pd.DataFrame, listing: pd.DataFrame) -> None:
    """Report how well the map preserves sectors and nearest neighbours."""
    stock_map = build_map(prices, listing)
    print_row(
        "sp500: ten nearest map neighbours in the same sector",
        f"{compute_sector_purity(stock_map):.0%}",
    )
    print_row("sp500: nearest-neighbour recall", f"{stock_map.fidelity:.0%}")
    print_row("sp500: most similar to KO", stock_map.similarities()["KO"].drop("KO").idxmax())


def evaluate_warm_starts(prices: pd.DataFrame) -> None:
    """Report the stability and the recall of maps that continue from a previous map."""
    month_displacements, insertion_displacements, recall_losses = [], [], []
    for seed, end in enumerate(pd.date_range(end=prices.index[-1], periods=8, freq="11MS")):
        cold_start_map = build_map(prices, end=end)

        month_old_map = build_map(prices, end=end - pd.DateOffset(months=1))
        continued_map = build_map(prices, end=end, previous=month_old_map)
        month_displacements.append(compute_displacement(month_old_map, continued_map))

        omitted_tickers = cold_start_map.positions.sample(10, random_state=seed).index
        partial_map = build_map(prices.drop(columns=omitted_tickers), end=end)
        continued_map = build_map(prices, end=end, previous=partial_map)
        insertion_displacements.append(compute_displacement(partial_map, continued_map))

        three_year_old_map = build_map(prices, end=end - pd.DateOffset(years=3))
        continued_map = build_map(prices, end=end, previous=three_year_old_map)
        recall_losses.append(cold_start_map.fidelity - continued_map.fidelity)
    print_row(
        "sp500: displacement after one month, mean and worst of 8 dates",
        f"{np.mean(month_displacements):.1%}, {max(month_displacements):.1%}",
    )
    print_row(
        "sp500: displacement after adding ten tickers, mean and worst",
        f"{np.mean(insertion_displacements):.1%}, {max(insertion_displacements):.1%}",
    )
    print_row(
        "sp500: recall lost by a warm start from a three-year-old map, mean and worst",
        f"{np.mean(recall_losses):.3f}, {max(recall_losses):.3f}",
    )


def evaluate_map(data_directory: Path) -> None:
    """Print the table of the similarities' accuracy and the map's quality and stability."""
    sp500_prices, krx_prices, world_prices = (
        read_prices(data_directory / name / "prices.parquet") for name in ("sp500", "krx", "world")
    )
    print("| Measure | Result |\n|---|---|")
    evaluate_cosine_agreement("sp500", sp500_prices)
    evaluate_cosine_agreement("krx", krx_prices)
    evaluate_error_robustness(sp500_prices)
    evaluate_short_histories(krx_prices, read_listing(data_directory / "krx" / "listing.csv"))
    evaluate_time_zones(world_prices)
    evaluate_layout_quality(sp500_prices, read_listing(data_directory / "sp500" / "listing.csv"))
    evaluate_warm_starts(sp500_prices)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", metavar="DATA", type=Path, help="directory of datasets")
    parser.add_argument("--study", choices=["map", "denoising", "constants"], default="map")
    arguments = parser.parse_args()
    studies = {"map": evaluate_map, "denoising": evaluate_denoising, "constants": select_constants}
    studies[arguments.study](arguments.data_directory)


if __name__ == "__main__":
    main()
