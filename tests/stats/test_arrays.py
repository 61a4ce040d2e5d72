"""Tests that block-wise array computations match their direct equivalents."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stockmap.stats import anomalies, arrays, features
from stockmap.stats.returns import compute_clean_returns
from stockmap.stats.similarity import SimilarityMatrix


def make_anomalous_prices(seed, stock_count=23, days=160):
    rng = np.random.default_rng(seed)
    prices = np.exp(rng.normal(0, 0.02, (days, stock_count)).cumsum(axis=0))
    for factor in (np.nan, 0, 3, 100):
        prices[rng.random(prices.shape) < 0.004] *= factor
    prices[40:70, 3] = prices[40, 3]
    prices[:50, 5] = np.nan
    return pd.DataFrame(prices, pd.bdate_range("2024-01-01", periods=days))


def compute_blockwise_results(prices):
    returns = compute_clean_returns(prices)
    return [
        *(
            returns.realized,
            returns.daily,
            returns.anomalies,
            returns.is_single_session,
            returns.volatility,
        ),
        *features.count_unchanged_days(returns),
        features.compute_current_drawdown(returns),
        features.compute_recent_abs_return_ratio(returns, windows=[5, 20]),
    ]


@given(seed=st.integers(0, 99), cells_per_block=st.integers(1, 2000))
def test_results_are_independent_of_block_size(seed, cells_per_block):
    prices = make_anomalous_prices(seed)
    single_block_results = compute_blockwise_results(prices)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arrays, "CELLS_PER_BLOCK", cells_per_block)
        for actual, expected in zip(
            compute_blockwise_results(prices), single_block_results, strict=True
        ):
            np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-6)


@given(seed=st.integers(0, 99), block_rows=st.integers(1, 50))
def test_blockwise_peers_match_full_matrix(seed, block_rows):
    rng = np.random.default_rng(seed)
    log_returns = rng.normal(size=(40, 60)).astype(np.float32)
    log_returns[30:] = log_returns[:10] * rng.choice([-1, 2], (10, 1)) + rng.normal(
        0, 0.2, (10, 60)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(features, "PEER_BLOCK_ROWS", block_rows)
        peers = features.find_peers(log_returns, np.ones(40, bool))
    similarities = SimilarityMatrix(log_returns).compute_block() * ~np.eye(40, dtype=bool)
    assert peers.closest_rows.tolist() == similarities.argmax(axis=1).tolist()
    market = features.compute_market_similarity(SimilarityMatrix(log_returns).imputed_vectors)
    is_inverse = market < np.minimum(market[similarities.argmin(axis=1)], 0)
    expected = np.minimum(market, similarities.min(axis=1) * is_inverse)
    assert peers.inverse_similarity == pytest.approx(expected, abs=1e-5)
    assert sorted(zip(*peers.near_duplicates, strict=True)) == list(
        zip(*np.nonzero(similarities >= features.NEAR_DUPLICATE_SIMILARITY), strict=True)
    )


@given(seed=st.integers(0, 99), days=st.integers(80, 200))
def test_current_drawdown_matches_cumulative_sum(seed, days):
    returns = compute_clean_returns(make_anomalous_prices(seed, days=days))
    cumulative_returns = np.pad(np.nancumsum(returns.daily, axis=1, dtype=float), ((0, 0), (1, 0)))
    expected = -np.expm1(cumulative_returns[:, -1] - cumulative_returns.max(axis=1))
    assert features.compute_current_drawdown(returns) == pytest.approx(expected, abs=1e-5)


@given(start=st.integers(0, 40), length=st.integers(10, 20))
def test_halt_is_detected_at_any_offset(start, length):
    log_returns = np.full((1, 60), 0.01, np.float32)
    log_returns[0, start : start + length] = 0
    expected = length if length >= anomalies.MIN_HALT_DAYS else 0
    assert anomalies.detect_halts(log_returns).sum() == expected
