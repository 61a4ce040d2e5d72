"""Out-of-sample comparison of denoised and plain layouts, for evaluate_map.py.

A layout is fitted on 1,000 days and scored on each stock's ten nearest dots: the fraction in its
own sector, and their mean similarity to it over the next 250 days.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from stockmap import read_listing, read_prices, tsne
from stockmap.dataset.returns_dataset import (
    ReturnsDataset,
    build_dataset,
    compute_comparable_returns,
)
from stockmap.mapping.embedding import MIN_DENOISED_STOCKS, StockEmbedding, compute_embedding
from stockmap.model.progress import run_to_completion
from stockmap.model.settings import Settings
from stockmap.services.api_inputs import ApiInputs
from stockmap.stats.denoising import DenoisingParameters, denoise_returns
from stockmap.stats.neighbours import find_nearest_points
from stockmap.stats.similarity import normalize_rows

MARKETS = ("sp500", "us-wide", "etfs", "krx", "taiwan", "world")
FIT_DAYS, TEST_DAYS = 1000, 250
FOLD_STEP_DAYS = 1000
NEIGHBOUR_COUNT = 10
MIN_TEST_COVERAGE = 0.7  # of the test days, for a stock's similarities to count
SUBSET_SIZES = (400, 600, 900)
SUBSETS_PER_SIZE = 4
MAX_SELECTION_STOCKS = 1200
# Gains in similarity are about a fifth as large as gains in the sector fraction.
SCORE_WEIGHTS = np.array([1, 5])
CANDIDATES = [
    DenoisingParameters(*values) for values in product((1.5, 2, 3), (30, 50, 80), (0.4, 0.6, 0.8))
]


@dataclass(frozen=True)
class Fold:
    """A fitting period's dataset, and its stocks' returns (n_stocks, n_days) in the test period."""

    dataset: ReturnsDataset
    test_returns: np.ndarray

    def select_rows(self, rows: np.ndarray) -> Fold:
        returns = self.dataset.local_returns.select_rows(rows)
        return Fold(replace(self.dataset, local_returns=returns), self.test_returns[rows])

    def sample_rows(self, count: int, seed: int) -> Fold:
        rows = np.random.default_rng(seed).permutation(len(self.test_returns))[:count]
        return self.select_rows(np.sort(rows))

    def score_coordinates(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the nearest dots' same-sector fraction and their similarity in the test period."""
        neighbours = find_nearest_points(coordinates, NEIGHBOUR_COUNT + 1)[1][:, 1:]
        sectors = self.dataset.sector_codes
        has_sectors = (sectors[:, None] >= 0) & (sectors[neighbours] >= 0)
        is_same_sector = sectors[:, None] == sectors[neighbours]
        vectors = normalize_rows(np.nan_to_num(self.test_returns))
        is_covered = np.isfinite(self.test_returns).mean(axis=1) > MIN_TEST_COVERAGE
        similarities = np.einsum("id,ikd->ik", vectors, vectors[neighbours])
        is_known = is_covered[:, None] & is_covered[neighbours]
        return np.array([is_same_sector[has_sectors].mean(), similarities[is_known].mean()])

    def score_layout(self, **settings: object) -> np.ndarray:
        """Score the map that stockmap computes with `settings`."""
        dataset = replace(self.dataset, settings=replace(self.dataset.settings, **settings))
        embedding = run_to_completion(compute_embedding(dataset), StockEmbedding)
        return self.score_coordinates(embedding.coordinates)

    def score_parameters(self, parameters: DenoisingParameters) -> np.ndarray:
        """Score the denoised layout with `parameters`, however short the list is."""
        denoised = denoise_returns(self.dataset.view_similarity, self.dataset.tickers, parameters)
        stock_count = len(denoised.vectors)
        graph = tsne.nearest_neighbours(
            denoised.compute_distances, stock_count, tsne.neighbour_count(stock_count, 30)
        )
        frames = tsne.unfold(graph, tsne.pca_start(denoised.vectors))
        return self.score_coordinates(deque(frames, maxlen=1)[0].positions)


def iter_folds(directory: Path) -> Iterator[Fold]:
    """Yield the folds of the prices in `directory`, latest first."""
    prices = read_prices(directory / "prices.parquet")
    listing = read_listing(directory / "listing.csv")
    universe = ApiInputs.from_frames(prices, listing, None, None).universe
    dates = prices.index.date
    for end in range(len(dates) - 1, FIT_DAYS + TEST_DAYS - 1, -FOLD_STEP_DAYS):
        split = end - TEST_DAYS
        dataset = build_dataset(universe, Settings(dates[split - FIT_DAYS], dates[split]))
        test_dataset = build_dataset(universe, Settings(dates[split], dates[end]))
        test_returns = compute_comparable_returns(test_dataset.returns, dataset.weekly)
        aligned_returns = pd.DataFrame(test_returns, test_dataset.tickers).reindex(dataset.tickers)
        yield Fold(dataset, aligned_returns.to_numpy(np.float32))


def iter_sublists(fold: Fold) -> Iterator[tuple[str, Fold]]:
    """Yield the kind and the fold of random subsets, and of each sector that is long enough."""
    for size, seed in product(SUBSET_SIZES, range(SUBSETS_PER_SIZE)):
        if size < len(fold.test_returns):
            yield "random subsets", fold.sample_rows(size, seed=size + seed)
    sectors = fold.dataset.sector_codes
    for sector in np.flatnonzero(np.bincount(sectors[sectors >= 0]) >= MIN_DENOISED_STOCKS):
        yield "single sectors", fold.select_rows(np.flatnonzero(sectors == sector))


def evaluate_denoising(data_directory: Path) -> None:
    """Print the scores of every fold, and the gains on sublists of each market's latest fold."""
    gains_by_label: dict[str, list[np.ndarray]] = {}
    print("| List | Fitted to | Same sector, plain | Denoised | Next year, plain | Denoised |")
    print("|---|---|--:|--:|--:|--:|")
    for market in MARKETS:
        for fold_index, fold in enumerate(iter_folds(data_directory / market)):
            scores = np.column_stack([fold.score_layout(denoise=False), fold.score_layout()])
            cells = " | ".join(f"{score:.3f}" for score in scores.ravel())
            print(f"| `{market}` | {fold.dataset.end:%Y-%m} | {cells} |", flush=True)
            for kind, sublist in iter_sublists(fold) if fold_index == 0 else ():
                plain_scores = sublist.score_layout(denoise=False)
                gains = sublist.score_layout() - plain_scores
                gains_by_label.setdefault(f"`{market}`, {kind}", []).append(gains)
                if market == "etfs":  # measures how much t-SNE's own result varies
                    gains = sublist.score_layout(denoise=False, init="random") - plain_scores
                    gains_by_label.setdefault("`etfs`, plain again", []).append(gains)

    print("\n| Lists | Count | Same sector, mean gain | Worst | Next year, mean gain | Worst |")
    print("|---|--:|--:|--:|--:|--:|")
    for label, gains in gains_by_label.items():
        summary = np.column_stack([np.mean(gains, axis=0), np.min(gains, axis=0)])
        cells = " | ".join(f"{gain:+.3f}" for gain in summary.ravel())
        print(f"| {label} | {len(gains)} | {cells} |")


def select_constants(data_directory: Path) -> None:
    """Print each market's gains with the `CANDIDATES` entry that is best on the other markets."""

    def compute_gains(fold: Fold) -> np.ndarray:
        sample = fold.sample_rows(MAX_SELECTION_STOCKS, seed=0)
        scores = [sample.score_parameters(parameters) for parameters in CANDIDATES]
        return np.array(scores) - sample.score_layout(denoise=False)

    # Shape (n_markets, n_candidates, 2).
    gains = np.array(
        [
            np.mean([compute_gains(fold) for fold in iter_folds(data_directory / market)], axis=0)
            for market in MARKETS
        ]
    )
    default_index = CANDIDATES.index(DenoisingParameters())
    print("| Left out | Best on the others | Its gains | Gains with the defaults |")
    print("|---|---|---|---|")
    for index, market in enumerate(MARKETS):
        best_index = (np.delete(gains, index, axis=0).mean(axis=0) @ SCORE_WEIGHTS).argmax()
        cells = " | ".join(
            "{:+.3f}, {:+.3f}".format(*gains[index, candidate])
            for candidate in (best_index, default_index)
        )
        print(f"| `{market}` | {CANDIDATES[best_index]} | {cells} |")
    print("\n| Candidate | Mean gains on all markets |\n|---|---|")
    for index in np.argsort(-gains.mean(axis=0) @ SCORE_WEIGHTS):
        print("| {} | {:+.4f}, {:+.4f} |".format(CANDIDATES[index], *gains[:, index].mean(axis=0)))
