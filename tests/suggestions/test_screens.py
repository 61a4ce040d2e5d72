"""Tests of the screens that exclude unsuitable securities."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stockmap.model.settings import SuggestionOptions
from stockmap.portfolio.valuation import Valuation
from stockmap.suggestions.suggest import get_exclusion_reasons, suggest_securities
from tests.factories.returns import (
    build_dataset_from_returns,
    make_noise_returns,
    make_sector_returns,
    value_holdings,
)


def get_reason_texts(returns, listing=None, traded_values=None, **options):
    reasons = get_exclusion_reasons(
        build_dataset_from_returns(returns, listing, traded_values), SuggestionOptions(**options)
    )
    return {ticker: str(reason) for ticker, reason in reasons.items()}


def get_day_indices(returns):
    return np.arange(len(returns))


def make_recent_low_volatility_returns(returns, days):
    return make_noise_returns(returns, 0.3) * np.where(
        get_day_indices(returns) < len(returns) - days, 1, 0.05
    )


ANOMALY_FACTORIES = {
    "has not moved": lambda returns: make_noise_returns(returns, 0.3).where(
        get_day_indices(returns) < len(returns) - 20
    ),
    "too young": lambda returns: make_noise_returns(returns, 0.3).where(
        get_day_indices(returns) > 0.45 * len(returns)
    ),
    "halted": lambda returns: make_noise_returns(returns, 0.3).where(
        abs(get_day_indices(returns) - len(returns) / 2) > len(returns) / 8, 0
    ),
    "like cash": lambda returns: make_noise_returns(returns, 0.01),
    "too volatile": lambda returns: make_noise_returns(returns, 0.9),
    "against the market": lambda returns: -returns.mean(axis=1) * 1.3,
    "stale": lambda returns: make_noise_returns(returns, 0.3).where(
        get_day_indices(returns) % 4 > 0, 0
    ),
    "pinned": lambda returns: make_recent_low_volatility_returns(returns, 20),
    "leapt": lambda returns: make_noise_returns(returns, 0.1).where(
        get_day_indices(returns) != len(returns) - 2, 0.2
    ),
}


@pytest.mark.parametrize("days", [90, 500])
@pytest.mark.parametrize("fragment", ANOMALY_FACTORIES)
def test_only_anomalous_series_is_excluded_from_prices_alone(fragment, days):
    returns = make_sector_returns(days)
    returns["X"] = ANOMALY_FACTORIES[fragment](returns)
    reasons = get_reason_texts(returns)
    assert list(reasons) == ["X"]
    assert fragment in reasons["X"]
    assert any(letter.isdigit() for letter in reasons["X"])


@pytest.mark.parametrize("days", [5, 15, 60])
def test_takeover_is_detected_from_first_week(days):
    returns = make_sector_returns()
    assert (
        "pinned"
        in get_reason_texts(returns.assign(X=make_recent_low_volatility_returns(returns, days)))[
            "X"
        ]
    )


def test_market_wide_volatility_drop_excludes_nothing():
    returns = make_sector_returns()
    returns.iloc[-60:] *= 0.25
    assert not get_reason_texts(returns)


def test_deep_drawdown_is_excluded():
    returns = make_sector_returns()
    assert (
        "collapsed"
        in get_reason_texts(returns.assign(X=make_noise_returns(returns, 0.3) - 0.005))["X"]
    )


def test_high_last_year_volatility_is_excluded():
    returns = make_sector_returns(1250)
    returns["X"] = make_noise_returns(returns, 0.2) * np.where(
        get_day_indices(returns) < 1000, 1, 3.5
    )
    assert returns["X"].std() * 252**0.5 < 0.4
    assert "too volatile" in get_reason_texts(returns)["X"]


@pytest.mark.parametrize(("times", "fragment"), [(2, "leveraged"), (-2, "inverse")])
def test_leveraged_copy_is_excluded_and_underlying_is_not(times, fragment):
    returns = make_sector_returns()
    gold = make_noise_returns(returns, 0.15) + 0.1 * returns.mean(axis=1)
    reasons = get_reason_texts(returns.assign(GOLD=gold, X=times * gold))
    assert list(reasons) == ["X"]
    assert fragment in reasons["X"]


@pytest.mark.parametrize("scale", [0.4, 2.5])
def test_thresholds_scale_with_universe_volatility(scale):
    assert not get_reason_texts(make_sector_returns(250) * scale)


def test_bond_volatility_passes_only_for_fund():
    returns = make_sector_returns()
    returns["X"] = make_noise_returns(returns, 0.06)
    assert "may be a fund" in get_reason_texts(returns)["X"]
    assert not get_reason_texts(returns, include_funds=True)
    assert (
        "like cash"
        in get_reason_texts(returns, pd.DataFrame({"type": {"X": "stock"}}), include_funds=True)[
            "X"
        ]
    )


def test_coarse_tick_size_on_one_exchange_is_not_stale():
    returns = make_sector_returns()
    foreign_tickers = returns.columns[returns.columns.str.startswith("A")]
    returns[foreign_tickers] = (returns[foreign_tickers] / 0.004).round() * 0.004
    assert list(get_reason_texts(returns)) == foreign_tickers.tolist()
    assert not get_reason_texts(returns, pd.DataFrame({"market": "Tokyo"}, foreign_tickers))


def test_liquid_universe_excludes_only_illiquid_outlier():
    returns = make_sector_returns()
    traded_values = pd.Series(np.geomspace(1e7, 1e10, 20), returns.columns)
    usd_listing = pd.DataFrame({"currency": "USD"}, returns.columns)
    assert not get_reason_texts(returns, usd_listing, traded_values)
    assert (
        "little traded: 20,000"
        in get_reason_texts(returns, usd_listing, {**traded_values, "B0": 2e4})["B0"]
    )


def test_small_market_keeps_most_liquid_stocks():
    returns = make_sector_returns()
    traded_values = pd.Series(np.geomspace(1e3, 1e6, 20), returns.columns)
    assert (
        list(get_reason_texts(returns, traded_values=traded_values))
        == returns.columns[:12].tolist()
    )


def test_traded_value_converts_currencies_and_pence():
    returns = make_sector_returns()
    currency = pd.Series({"A0": "GBp", "A1": "GBP", "A2": "KRW"}).reindex(returns.columns)
    listing = currency.fillna("USD").to_frame("currency")
    reasons = get_reason_texts(returns, listing, dict.fromkeys(returns, 1e8))
    assert list(reasons) == ["A0", "A2"]
    assert "1,000,000" in reasons["A0"]


def test_staleness_screen_applies_only_without_volume():
    returns = make_sector_returns()
    for seed, ticker in enumerate(["BUSY", "UNKNOWN", "ZEROS"]):
        returns[ticker] = make_noise_returns(returns, 0.3, seed + 1).where(
            get_day_indices(returns) % 8 > 0, 0
        )
    reasons = get_reason_texts(returns, traded_values={"BUSY": 1e8, "ZEROS": 0, "A0": 0})
    assert list(reasons) == ["UNKNOWN", "ZEROS"]
    assert all("stale" in reason for reason in reasons.values())


def test_majority_security_type_is_eligible():
    returns = make_sector_returns()
    assert (
        "SPAC"
        in get_reason_texts(returns, pd.DataFrame({"name": {"A0": "Ares Acquisition Corp"}}))["A0"]
    )
    assert not get_reason_texts(returns, pd.DataFrame({"name": "Royalty Trust"}, returns.columns))
    assert len(get_reason_texts(returns, pd.DataFrame({"name": "Daily 3X"}, returns.columns))) == 20


def add_jumps(returns):
    jumps = np.random.default_rng(2).choice([-0.1, 0, 0.1], returns.shape, p=[0.01, 0.98, 0.01])
    return returns + jumps


def test_funds_and_preferred_shares_are_inferred_without_listing():
    stocks = add_jumps(make_sector_returns(sector_size=25))
    index = stocks.mean(axis=1) * 1.5
    fund_returns = {f"INDEX{n}": index + make_noise_returns(stocks, 0.02, n) for n in range(10)}
    crops = make_noise_returns(stocks, 0.2, 54)
    fund_returns |= {
        name: crops + make_noise_returns(stocks, 0.15, seed)
        for name, seed in [("CORN", 55), ("OAT", 56)]
    }
    reasons = get_reason_texts(
        stocks.assign(**fund_returns, ABCDP=make_noise_returns(stocks, 0.25, 57))
    )
    assert "preferred share" in reasons.pop("ABCDP")
    assert set(reasons) == set(fund_returns)
    assert all("may be a fund" in reason for reason in reasons.values())
    dataset = build_dataset_from_returns(stocks.assign(**fund_returns))
    for held_ticker, holds_funds in [("INDEX0", True), ("CORN", False)]:
        exclusions = get_exclusion_reasons(
            dataset, SuggestionOptions(count=1), value_holdings(dataset, [held_ticker])
        )
        assert (
            any("mostly hold funds" in str(reason) for reason in exclusions.values()) == holds_funds
        )


def make_varied_returns(count):
    """Make returns of varied volatility and staleness, which expose any threshold shift."""
    returns = make_sector_returns(300, sector_size=-(-count // 4))
    rng = np.random.default_rng(3)
    returns *= rng.lognormal(0.2, 0.4, returns.shape[1])
    returns = returns.mask(rng.random(returns.shape) < rng.exponential(0.015, returns.shape[1]), 0)
    return returns.iloc[:, rng.permutation(returns.shape[1])]


VARIED_RETURNS = make_varied_returns(1_004)


def count_changes(returns, listings):
    """Return how many exclusions and how many suggestions differ between two universes."""
    datasets = [
        build_dataset_from_returns(universe_returns, listing)
        for universe_returns, listing in zip(returns, listings, strict=True)
    ]
    exclusions = [set(get_exclusion_reasons(dataset, SuggestionOptions())) for dataset in datasets]
    selections = [
        set(suggest_securities(dataset, Valuation(), SuggestionOptions()).index)
        for dataset in datasets
    ]
    return len(exclusions[0] ^ exclusions[1]), len(selections[0] - selections[1])


def test_thousandth_stock_changes_no_suggestion():
    returns = VARIED_RETURNS.iloc[:, :999]
    longer = returns.assign(WILD=make_noise_returns(returns, 0.9))
    changed, lost = count_changes([returns, longer], [None, None])
    assert changed <= 3 and lost == 0


@settings(max_examples=15)
@given(st.integers(20, 1_000))
def test_exclusions_change_gradually_with_universe_size(size):
    assert (
        count_changes(
            [VARIED_RETURNS.iloc[:, :size], VARIED_RETURNS.iloc[:, : size + 1]], [None, None]
        )[0]
        <= 4
    )


@pytest.mark.parametrize("security_type", ["fund", "other", ""])
def test_exclusions_change_gradually_with_type_fraction(security_type):
    returns = make_sector_returns(300, sector_size=10)
    listings = [
        pd.DataFrame({"type": [security_type] * count + ["stock"] * (40 - count)}, returns.columns)
        for count in range(41)
    ]
    exclusions = [set(get_reason_texts(returns, listing, count=20)) for listing in listings]
    assert not exclusions[0] and not exclusions[-1]
    assert max(len(a ^ b) for a, b in pairwise(exclusions)) <= 3
