"""Tests for pairwise-complete cosine similarity and the distances derived from it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stockmap.price_import.dataframes import normalize_prices
from stockmap.stats.similarity import (
    SimilarityMatrix,
    compute_rolling_similarity,
    remove_market_factor,
)
from tests.factories.markets import (
    build_test_dataset,
    compute_cosine,
    compute_similarities,
    make_market,
)

seeds = st.integers(0, 1000)


def make_prices_with_gaps(seed, stock_count=8):
    prices, _ = make_market(stock_count, 300, seed)
    rng = np.random.default_rng(seed)
    prices.iloc[: rng.integers(150), 0] = np.nan
    prices.iloc[rng.integers(200, 300) :, 1] = np.nan
    prices.iloc[rng.integers(300, size=12), 2] = np.nan
    return prices


@given(seeds)
def test_similarity_equals_cosine_on_shared_days(seed):
    prices = make_prices_with_gaps(seed)
    actual = compute_similarities(prices)
    for a, b in [(0, 2), (1, 2), (0, 5), (2, 6), (6, 7)]:
        expected = compute_cosine(prices.iloc[:, a], prices.iloc[:, b])
        assert actual.iloc[a, b] == actual.iloc[b, a] == pytest.approx(expected, abs=1e-5)


@given(seeds)
def test_similarity_is_invariant_to_order_and_units(seed):
    prices = make_prices_with_gaps(seed)
    rng = np.random.default_rng(seed)
    transformed = prices * 10 ** rng.uniform(-4, 6, 8)
    transformed = transformed.iloc[rng.permutation(300), rng.permutation(8)]
    expected = compute_similarities(prices)
    actual = compute_similarities(normalize_prices(transformed)).loc[
        expected.index, expected.columns
    ]
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@given(seeds)
def test_block_matches_full_matrix(seed):
    similarity = build_test_dataset(make_prices_with_gaps(seed)).raw_similarity
    rows = np.random.default_rng(seed).permutation(8)[:3]
    np.testing.assert_allclose(
        similarity.compute_block(rows, slice(1, 6)),
        similarity.compute_block()[rows, 1:6],
        atol=1e-6,
    )


def test_insufficient_overlap_gives_nan():
    prices, _ = make_market(6)
    prices.iloc[310:, 0] = np.nan
    prices.iloc[:290, 1] = np.nan
    actual = compute_similarities(prices)
    assert np.isnan(actual.iloc[0, 1])
    assert actual.isna().sum().sum() == 2


def test_short_history_does_not_affect_other_pairs():
    prices, _ = make_market(6)
    with_new_listing = prices.assign(NEW=prices.iloc[-100:, 0] * 2)
    np.testing.assert_allclose(
        compute_similarities(with_new_listing).iloc[:6, :6], compute_similarities(prices), atol=1e-6
    )


def test_euclidean_distance_is_mean_squared_difference_plus_margin():
    log_returns = np.log(make_market(6)[0]).diff().to_numpy(copy=True).T
    log_returns[0, :500] = np.nan
    actual = SimilarityMatrix(log_returns).compute_euclidean_distances(slice(None), slice(None))
    mean_squared_differences = np.nanmean((log_returns[:, None] - log_returns) ** 2, axis=2)
    np.testing.assert_allclose(actual[1:, 1:], mean_squared_differences[1:, 1:], atol=1e-8)
    assert (actual[0, 1:] > mean_squared_differences[0, 1:]).all()


@given(st.integers(0, 100))
def test_margin_depends_on_shared_days_and_preserves_similarity(seed):
    similarity = SimilarityMatrix(np.log(make_prices_with_gaps(seed)).diff().to_numpy().T)
    similarities, margins = similarity.compute_block_with_margin(slice(None), slice(None))
    np.testing.assert_array_equal(similarities, similarity.compute_block())
    days = similarity.count_shared_days(slice(None), slice(None))
    expected = (
        3 * (1 - similarities**2) * (np.maximum(days, 1) ** -0.5 - similarity.day_count**-0.5)
    )
    np.testing.assert_allclose(margins, expected, atol=1e-6)


def test_market_removal_gives_least_squares_residuals():
    log_returns = np.log(make_market(12)[0]).diff().to_numpy()[1:]
    market_returns = log_returns.mean(axis=1, keepdims=True)
    expected = log_returns - market_returns @ np.linalg.lstsq(market_returns, log_returns)[0]
    np.testing.assert_allclose(remove_market_factor(log_returns.T), expected.T, atol=1e-6)


def test_falling_days_uses_negative_market_returns():
    prices, _ = make_market(12)
    log_returns = np.log(prices).diff().dropna()
    a, b = log_returns[log_returns.mean(axis=1) < 0].to_numpy().T[:2]
    expected = a @ b / np.sqrt((a @ a) * (b @ b))
    assert compute_similarities(prices, falling_days=True).iloc[0, 1] == pytest.approx(
        expected, abs=1e-5
    )


def test_weekly_frequency_uses_overlapping_five_day_returns():
    prices, _ = make_market(4)
    a, b = np.log(prices).diff(5).dropna().to_numpy().T[:2]
    expected = a @ b / np.sqrt((a @ a) * (b @ b))
    assert compute_similarities(prices, frequency="weekly").iloc[0, 1] == pytest.approx(
        expected, abs=1e-5
    )


def test_asynchronous_exchanges_are_compared_weekly_across_holidays():
    rng = np.random.default_rng(0)
    value = pd.Series(np.exp(rng.normal(0, 0.007, 2400).cumsum()))  # Two samples per day.
    dates = pd.bdate_range("2020-01-01", periods=1200)
    prices = pd.DataFrame(
        {"0005.HK": value[::2].to_numpy(), "HSBA.L": value[1::2].to_numpy()}, dates
    )
    prices.iloc[10::25, 0] = prices.iloc[20::40, 1] = np.nan
    assert build_test_dataset(prices).weekly
    assert (
        build_test_dataset(prices).raw_similarity.count_shared_days(slice(0, 1), slice(1, 2))[0, 0]
        > 1100
    )
    assert compute_similarities(prices).iloc[0, 1] > 0.85
    assert compute_similarities(prices, frequency="daily").iloc[0, 1] < 0.6


@pytest.mark.parametrize(
    "tickers", [["SAP.DE", "BP.L"], ["AAPL", "RY.TO"], ["005930", "000660.KS"]]
)
def test_synchronous_exchanges_are_compared_daily(tickers):
    assert not build_test_dataset(make_market(2)[0].set_axis(tickers, axis=1)).weekly


def test_rolling_similarity_equals_window_cosine():
    prices, _ = make_market(2)
    first, second = np.log(prices).diff().to_numpy()[1:].T
    actual = compute_rolling_similarity(first, second, 63)
    assert np.isnan(actual[:62]).all()
    assert actual[-1] == pytest.approx(compute_cosine(prices.iloc[-64:, 0], prices.iloc[-64:, 1]))
