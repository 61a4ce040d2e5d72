"""Tests for the exponentially weighted covariance estimator."""

import numpy as np
import pytest

from stockmap.stats.covariance import CovarianceEstimator, compute_decay_weights
from tests.factories.returns import build_dataset_from_returns, make_sector_returns


def compute_pair_similarities(log_returns, first_ticker, second_ticker):
    """Return a pair's unweighted similarity and its `CovarianceEstimator` estimate."""
    dataset = build_dataset_from_returns(log_returns)
    a, b = dataset.get_rows([first_ticker, second_ticker])
    estimated = CovarianceEstimator(dataset.returns, weekly=False).compute_sample_similarity(
        np.array([b])
    )[a, 0]
    return dataset.raw_similarity.compute_block()[a, b], estimated


def test_decay_weights_are_positive_increasing_and_normalized():
    weights = compute_decay_weights(1260)
    assert weights.sum() == pytest.approx(1)
    assert (np.diff(weights) > 0).all()
    assert weights[0] > 1 / 3 / 1260


def test_recent_sector_change_raises_estimated_similarity():
    log_returns = make_sector_returns(1200)
    log_returns["X"] = np.where(np.arange(1200) < 600, log_returns["A1"], log_returns["B1"])
    unweighted, estimated = compute_pair_similarities(log_returns, "X", "B0")
    assert estimated > unweighted + 0.08


def test_crash_is_winsorized_in_similarity_but_not_volatility():
    log_returns = make_sector_returns()
    log_returns.iloc[250, 0] = -0.3
    unweighted, estimated = compute_pair_similarities(log_returns, "A0", "A1")
    volatilities = CovarianceEstimator(
        build_dataset_from_returns(log_returns).returns, weekly=False
    ).volatilities
    assert estimated > unweighted + 0.08
    assert volatilities[0] > 1.1 * volatilities[1]


def test_shrinkage_reduces_dispersion_and_fills_nan_with_one():
    returns = build_dataset_from_returns(make_sector_returns()).returns
    estimator = CovarianceEstimator(returns, weekly=False)
    columns = np.array([0])
    sample_similarity = estimator.compute_sample_similarity(columns)
    assert (
        estimator.shrink_similarity(sample_similarity, columns).std()
        < 0.8 * sample_similarity.std()
    )
    assert (estimator.shrink_similarity(sample_similarity * np.nan, columns) == 1).all()
