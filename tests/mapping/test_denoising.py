"""Tests of the denoised layout, and of everything that it must leave unchanged."""

import subprocess
import sys
from collections import deque
from dataclasses import replace
from threading import Event

import numpy as np
import pandas as pd
import pytest

from stockmap import build_map, tsne
from stockmap.mapping.embedding import MIN_DENOISED_DAYS, MIN_DENOISED_STOCKS
from stockmap.mapping.neighbour_search import (
    build_neighbour_graph,
    estimate_recall,
    find_true_neighbours,
    get_true_neighbours,
)
from stockmap.stats import arrays
from stockmap.stats.denoising import denoise_returns
from stockmap.stats.neighbours import find_nearest_points
from stockmap.stats.similarity import ALL_ROWS, SimilarityMatrix
from stockmap.utils import threads
from tests.factories.markets import build_test_dataset, make_market

STOCK_COUNT = MIN_DENOISED_STOCKS + 20
SECTORS = [f"Sector {index}" for index in range(20)]
PRICES, LISTING = make_market(STOCK_COUNT, 700, sectors=SECTORS)


@pytest.fixture(scope="module")
def denoised_map():
    return build_map(PRICES, LISTING)


@pytest.fixture(scope="module")
def plain_map():
    return build_map(PRICES, LISTING, denoise=False)


def find_nearest_dots(stock_map):
    return find_nearest_points(stock_map.coordinates, 11)[1][:, 1:]


def compute_sector_purity(stock_map, rows=ALL_ROWS):
    sectors = stock_map.dataset.sector_codes
    return (sectors[find_nearest_dots(stock_map)] == sectors[:, None])[rows].mean()


def denoise_array(log_returns):
    return denoise_returns(SimilarityMatrix(log_returns), map(str, range(len(log_returns))))


def test_denoising_separates_sectors_that_volatile_days_obscure():
    rng = np.random.default_rng(1)
    noise = 0.01 * rng.normal(size=PRICES.shape)
    noise[::35] *= 12
    prices = PRICES * np.exp(noise.cumsum(axis=0))
    assert compute_sector_purity(build_map(prices, LISTING, denoise=False)) < 0.8
    assert compute_sector_purity(build_map(prices, LISTING)) > 0.95


def test_denoising_changes_only_the_positions(denoised_map, plain_map):
    assert not np.allclose(denoised_map.coordinates, plain_map.coordinates)
    np.testing.assert_array_equal(denoised_map.neighbour_indices, plain_map.neighbour_indices)
    holdings = ["AAX", "AUX", "ABX"]
    for compute_table in (
        lambda stock_map: stock_map.similarities(),
        lambda stock_map: stock_map.similar("AAX"),
        lambda stock_map: stock_map.strays(),
        lambda stock_map: stock_map.clusters().members.to_frame(),
        lambda stock_map: stock_map.suggest(5, holdings),
        lambda stock_map: stock_map.plan(holdings, sell=0.2).trades,
    ):
        pd.testing.assert_frame_equal(
            compute_table(denoised_map), compute_table(plain_map), check_exact=True
        )


def test_plain_layout_is_tsne_of_the_plain_cosines(plain_map):
    dataset = plain_map.dataset
    start = tsne.pca_start(dataset.vectors)
    graph = build_neighbour_graph(dataset, start, tsne.neighbour_count(STOCK_COUNT, 30))
    expected = deque(tsne.unfold(graph, start), maxlen=1)[0].positions
    # The map is also rotated, which preserves distances.
    np.testing.assert_allclose(
        find_nearest_points(plain_map.coordinates, 30)[0],
        find_nearest_points(expected, 30)[0],
        atol=1e-9,
    )


@pytest.mark.parametrize(
    ("prices", "settings"),
    [
        (PRICES.iloc[:, : MIN_DENOISED_STOCKS - 1], {}),
        (PRICES.iloc[-MIN_DENOISED_DAYS:], {}),
        (PRICES, {"metric": "euclidean"}),
        (PRICES, {"layout": "pca"}),
    ],
)
def test_short_lists_short_periods_and_other_methods_stay_plain(prices, settings):
    expected = build_map(prices, denoise=False, **settings).coordinates
    np.testing.assert_array_equal(build_map(prices, **settings).coordinates, expected)


@pytest.mark.parametrize(
    "settings", [{"falling_days": True}, {"remove_market": True}, {"frequency": "weekly"}]
)
def test_every_dataset_mode_is_denoised(settings):
    stock_map = build_map(PRICES, LISTING, **settings)
    assert get_true_neighbours(stock_map.dataset) is None
    assert compute_sector_purity(stock_map) > 0.95


def test_fidelity_counts_the_neighbours_by_plain_cosine(denoised_map):
    true_neighbours = np.argsort(-denoised_map.similarities().to_numpy())[:, 1:11]
    is_kept = true_neighbours[:, :, None] == find_nearest_dots(denoised_map)[:, None]
    expected = is_kept.sum() / true_neighbours.size
    assert denoised_map.fidelity == pytest.approx(expected)
    # The sample holds every stock of a list this short.
    assert estimate_recall(denoised_map.dataset, denoised_map.coordinates) == pytest.approx(
        expected
    )


def test_young_stocks_join_their_sectors_and_not_each_other():
    is_young = np.arange(STOCK_COUNT) < 60
    prices = PRICES.copy()
    prices.iloc[:-100, is_young] = np.nan
    stock_map = build_map(prices, LISTING)
    assert compute_sector_purity(stock_map, is_young) > 0.95
    assert is_young[find_nearest_dots(stock_map)][is_young].mean() < 0.25


def test_map_is_stable_after_a_month_and_after_new_tickers(denoised_map):
    for earlier_prices in (PRICES.iloc[:-21], PRICES.iloc[:, 10:]):
        earlier_map = build_map(earlier_prices, years=2)
        offsets = build_map(PRICES, years=2, previous=earlier_map).positions - earlier_map.positions
        radius = np.sqrt(earlier_map.positions.var().sum())
        assert np.linalg.norm(offsets.dropna(), axis=1).mean() < 0.01 * radius


def test_distances_do_not_depend_on_the_order_of_stocks_or_days():
    dataset = build_test_dataset(PRICES)
    expected = denoise_returns(dataset.view_similarity, dataset.tickers)
    reversed_similarity = SimilarityMatrix(dataset.returns.daily[::-1, ::-1])
    actual = denoise_returns(reversed_similarity, dataset.tickers[::-1])
    np.testing.assert_allclose(
        actual.compute_distances(ALL_ROWS, ALL_ROWS)[::-1, ::-1],
        expected.compute_distances(ALL_ROWS, ALL_ROWS),
        atol=1e-3,
    )


def test_vectors_do_not_depend_on_the_thread_count(monkeypatch):
    monkeypatch.setattr(arrays, "CELLS_PER_BLOCK", 20_000)
    log_returns = build_test_dataset(PRICES).returns.daily.copy()
    log_returns[:100, :300] = np.nan
    expected = denoise_array(log_returns).vectors
    monkeypatch.setattr(threads, "MAX_WORKER_THREADS", 1)
    np.testing.assert_array_equal(denoise_array(log_returns).vectors, expected)


@pytest.mark.parametrize("distinct_count", [1, 3, 55])
def test_duplicate_constant_and_disjoint_rows_have_finite_distances(distinct_count):
    distinct_returns = np.random.default_rng(0).normal(size=(distinct_count, 200))
    log_returns = distinct_returns[np.arange(STOCK_COUNT) % distinct_count].astype(np.float32)
    log_returns[-1] = 0
    log_returns[-2, :100] = log_returns[-3, 100:] = log_returns[:, 7] = np.nan
    distances = denoise_array(log_returns).compute_distances(ALL_ROWS, ALL_ROWS)
    assert np.isfinite(distances).all()
    assert distances[0, distinct_count] == pytest.approx(0, abs=1e-5)


def test_cancelled_search_caches_nothing(plain_map):
    dataset = replace(plain_map.dataset)
    cancel_event = Event()
    cancel_event.set()
    assert find_true_neighbours(dataset, cancel_event) is None
    np.testing.assert_array_equal(find_true_neighbours(dataset), plain_map.neighbour_indices)


def test_denoising_imports_no_compiled_library():
    script = """
import sys, stockmap
from stockmap.mapping.embedding import is_denoised
from tests.factories.markets import make_market
stock_map = stockmap.build_map(make_market(699, 200)[0])
assert is_denoised(stock_map.dataset) and stock_map.fidelity
assert not {"numba", "scipy", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
