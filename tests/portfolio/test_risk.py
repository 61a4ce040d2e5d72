"""Tests of portfolio risk metrics, risk contributions and excluded holdings."""

import math
from dataclasses import astuple, fields

import numpy as np
import pytest

from stockmap.dataset.returns_dataset import build_dataset
from stockmap.model.settings import Settings
from stockmap.model.universe import PriceHistory, build_universe
from stockmap.portfolio.risk import METRIC_HELP, RiskMetrics, analyze_risk
from stockmap.utils.errors import InputError
from tests.factories.returns import (
    build_dataset_from_returns,
    make_noise_returns,
    make_sector_returns,
    value_holdings,
)

LOG_RETURNS = make_sector_returns()
DATASET = build_dataset_from_returns(LOG_RETURNS)
WEIGHTS = {"A0": 0.5, "B0": 0.3, "A1": 0.2}


def analyze_holdings(dataset, holdings):
    return analyze_risk(dataset, value_holdings(dataset, holdings))


def compute_expected_volatility(log_returns):
    weights = np.array(list(WEIGHTS.values()))
    return math.sqrt(weights @ log_returns[list(WEIGHTS)].iloc[1:].cov() @ weights * 252)


def test_metrics_match_covariance_formula():
    analysis = analyze_holdings(DATASET, WEIGHTS)
    assert analysis.figures.volatility == pytest.approx(
        compute_expected_volatility(LOG_RETURNS), rel=1e-5
    )
    assert 1 < analysis.figures.bets < 3
    assert analysis.risk_shares.sum() == pytest.approx(1)
    assert analysis.risk_shares.idxmax() == "A0"
    assert list(analysis.similarities.index) == list(analysis.similarities.columns)
    assert analysis.similarities.index[1] != "B0"
    assert set(METRIC_HELP) == {field.name for field in fields(RiskMetrics)}


def test_crash_affects_volatility_but_not_similarity():
    log_returns = LOG_RETURNS.copy()
    log_returns.iloc[200, 0] = math.log(0.6)
    metrics = analyze_holdings(build_dataset_from_returns(log_returns), WEIGHTS).figures
    assert metrics.volatility == pytest.approx(compute_expected_volatility(log_returns), rel=1e-5)
    assert metrics.similarity == pytest.approx(
        analyze_holdings(DATASET, WEIGHTS).figures.similarity, abs=0.005
    )


def test_view_settings_do_not_affect_metrics():
    view_dataset = build_dataset_from_returns(
        LOG_RETURNS, remove_market=True, falling_days=True, metric="euclidean"
    )
    assert (
        analyze_holdings(view_dataset, WEIGHTS).figures
        == analyze_holdings(DATASET, WEIGHTS).figures
    )


def test_asynchronous_closes_do_not_count_as_diversification():
    dataset = build_dataset_from_returns(
        LOG_RETURNS.assign(**{"0005.HK": LOG_RETURNS["A0"].shift(fill_value=0)})
    )
    metrics = analyze_holdings(dataset, ["A0", "0005.HK"]).figures
    assert metrics.similarity > 0.7
    assert metrics.volatility > 0.9 * dataset.returns.volatility[0]


def test_excluded_holdings_are_reported_with_their_weight():
    weights = {"a0": 2, "A0": 1, "B0": 3, "C0": 0, "flat": 1, "NOPE": 3}
    analysis = analyze_holdings(build_dataset_from_returns(LOG_RETURNS.assign(FLAT=0.0)), weights)
    assert analysis.weights.to_dict() == pytest.approx({"A0": 0.5, "B0": 0.5, "C0": 0})
    assert list(analysis.missing) == ["flat", "NOPE"]
    assert "never changes" in analysis.missing["flat"]
    assert analysis.missing_share == pytest.approx(0.4)


@pytest.mark.parametrize("holdings", [[], ["NOPE"], {"A0": 0}])
def test_metrics_are_nan_without_usable_holdings(holdings):
    analysis = analyze_holdings(DATASET, holdings)
    assert analysis.weights.empty
    assert analysis.similarities.empty
    assert np.isnan(astuple(analysis.figures)).all()


def test_single_holding_has_one_effective_bet():
    similarity, bets, volatility = astuple(analyze_holdings(DATASET, ["A0"]).figures)
    assert math.isnan(similarity)
    assert (bets, volatility) == pytest.approx((1, DATASET.returns.volatility[0]), rel=1e-5)


def test_near_duplicates_are_reported():
    dataset = build_dataset_from_returns(
        LOG_RETURNS.assign(TWIN=LOG_RETURNS["B0"] + make_noise_returns(LOG_RETURNS, 0.05))
    )
    [(first_ticker, second_ticker, similarity)] = analyze_holdings(
        dataset, [*WEIGHTS, "TWIN"]
    ).twins
    assert (first_ticker, second_ticker) == ("B0", "TWIN")
    assert similarity > 0.95


def test_negative_weight_raises_input_error():
    with pytest.raises(InputError, match="A0"):
        analyze_holdings(DATASET, {"A0": -1, "B0": 2})


def test_stock_excluded_by_falling_day_filter_stays_in_metrics():
    log_returns = LOG_RETURNS.assign(
        NEW=LOG_RETURNS["B0"].where(np.arange(len(LOG_RETURNS)) > len(LOG_RETURNS) - 80)
    )
    holdings = ["A0", "A1", "NEW"]
    filtered_dataset = build_dataset_from_returns(log_returns, falling_days=True)
    assert "NEW" in filtered_dataset.excluded
    assert (
        analyze_holdings(filtered_dataset, holdings).figures
        == analyze_holdings(build_dataset_from_returns(log_returns), holdings).figures
    )


def test_split_warning_is_raised_only_if_splits_are_unknown():
    log_returns = LOG_RETURNS.copy()
    log_returns.iloc[200, 0] -= math.log(2)
    assert (
        "as it would in a split"
        in analyze_holdings(build_dataset_from_returns(log_returns), WEIGHTS).warnings[0]
    )
    history = PriceHistory(100 * np.exp(log_returns.cumsum()), splits={"A0": ()})
    assert not analyze_holdings(
        build_dataset(build_universe(history), Settings()), WEIGHTS
    ).warnings
