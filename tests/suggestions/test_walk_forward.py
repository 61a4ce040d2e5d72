"""Tests of the walk-forward evaluation of suggestions."""

import re

import numpy as np
import pandas as pd
import pytest

from stockmap.model.progress import Progress, run_to_completion
from stockmap.model.settings import SuggestionOptions
from stockmap.portfolio.valuation import Valuation
from stockmap.suggestions.suggest import suggest_securities
from stockmap.suggestions.walk_forward import (
    WalkForwardResult,
    build_dataset_as_of,
    build_method_portfolios,
    compute_fold_dates,
    run_walk_forward,
)
from stockmap.utils.errors import InputError
from tests.factories.returns import (
    build_dataset_from_returns,
    make_noise_returns,
    make_sector_listing,
    make_sector_returns,
    value_holdings,
)

DAYS_PER_YEAR = 261
RETURNS = make_sector_returns(4 * DAYS_PER_YEAR)
LISTING = make_sector_listing(RETURNS)
DATASET = build_dataset_from_returns(RETURNS, LISTING)
OPTIONS = SuggestionOptions(count=4)


def get_suggestion_table(dataset, holdings, options):
    return suggest_securities(dataset, value_holdings(dataset, holdings), options)


def get_walk_forward_result(dataset, holdings=None, options=OPTIONS):
    return run_to_completion(
        run_walk_forward(dataset, value_holdings(dataset, holdings), options), WalkForwardResult
    )


def test_progress_precedes_result_and_selection_beats_random():
    *steps, result = run_walk_forward(DATASET, Valuation(), OPTIONS)
    assert [type(step) for step in steps] == [Progress] * 3
    assert result.results.index.year.tolist() == [2021, 2022, 2023]
    assert result.results.columns.tolist() == [
        (measure, method)
        for measure in ("similarity", "volatility")
        for method in ("picks", "random", "sectors")
    ]
    means = result.results["similarity"].mean()
    assert max(means["picks"], means["sectors"]) < means["random"] - 0.05
    assert "12 months" in result.summary


@pytest.mark.parametrize("holdings", [None, ["A0"]])
def test_result_matches_next_year_volatility(holdings):
    selected = get_suggestion_table(
        build_dataset_from_returns(RETURNS[:"2023"], years=1), holdings, OPTIONS
    ).index
    following = RETURNS.loc["2024"]
    retained_weight = 0.95**4 if holdings else 0
    portfolio_returns = retained_weight * following["A0"] + (1 - retained_weight) * following[
        selected
    ].mean(axis=1)
    actual = get_walk_forward_result(DATASET, holdings).results["volatility", "picks"].iloc[-1]
    assert actual == pytest.approx(portfolio_returns.std() * 252**0.5, rel=1e-4)


def test_future_data_does_not_affect_selection():
    day = pd.Timestamp("2022-12-30")
    past = RETURNS.copy()
    past.loc[day, "B0"] = 0.15  # a spike only if the next day reverses it
    other = past.copy()
    other.loc["2023":] = make_sector_returns(len(other.loc["2023":]), seed=9).to_numpy() * 3
    other.loc["2023-01-02", "B0"] = -0.15
    other.loc["2023":, ["A0", "C1"]] = np.nan
    listing_with_caps = LISTING.assign(market_cap=np.where(RETURNS.columns < "B", 1e6, 1e10))
    original, modified = (
        build_method_portfolios(build_dataset_as_of(dataset, day, 12), Valuation(), OPTIONS)
        for dataset in (
            build_dataset_from_returns(past, LISTING),
            build_dataset_from_returns(other, listing_with_caps, years=1),
        )
    )
    for method in ("picks", "random", "sectors"):
        pd.testing.assert_frame_equal(original[method], modified[method])


def test_sector_baseline_draws_one_stock_per_sector():
    draws = build_method_portfolios(DATASET, Valuation(), OPTIONS)["sectors"]
    assert (draws.T.groupby(lambda ticker: ticker[0]).sum() == 0.25).all(axis=None)


def test_draws_depend_on_seed_and_sector_column_is_optional():
    first, repeated, other = (
        get_walk_forward_result(build_dataset_from_returns(RETURNS, seed=seed)).results
        for seed in (0, 0, 1)
    )
    assert first.equals(repeated)
    assert not first.equals(other)
    assert first["similarity"].columns.tolist() == ["picks", "random"]


@pytest.mark.parametrize(("years", "months", "dates"), [(2, 12, 1), (5, 24, 3), (10, 60, 5)])
def test_lookback_shrinks_to_fit_history(years, months, dates):
    actual, days = compute_fold_dates(
        build_dataset_from_returns(make_sector_returns(years * DAYS_PER_YEAR, sector_size=1))
    )
    assert (actual, len(days)) == (months, dates)


def test_short_history_raises_input_error():
    with pytest.raises(InputError, match="too short"):
        get_walk_forward_result(build_dataset_from_returns(make_sector_returns(400)))


def test_dates_before_holdings_history_are_skipped():
    def build_dataset_with_new_stock(start_date):
        return build_dataset_from_returns(
            RETURNS.assign(NEW=make_noise_returns(RETURNS, 0.3).where(RETURNS.index > start_date))
        )

    result = get_walk_forward_result(build_dataset_with_new_stock("2023-01-01"), ["NEW"])
    assert len(result.results) == 1
    assert "left out" in result.summary
    with pytest.raises(InputError, match="NEW"):
        get_walk_forward_result(build_dataset_with_new_stock("2024-01-01"), ["NEW"])


def test_single_selection_has_volatility_and_no_similarity():
    result = get_walk_forward_result(DATASET, options=SuggestionOptions(count=1))
    assert result.results["volatility"].notna().all(axis=None)
    assert "nan" not in result.summary
    assert re.fullmatch(
        "The picks stayed calmer than random ones in [0-3] of 3 years", result.verdict
    )


def test_no_candidates_raises_input_error():
    with pytest.raises(InputError, match="No stock qualifies") as error:
        get_walk_forward_result(
            DATASET, options=SuggestionOptions(excluded_tickers=frozenset(RETURNS))
        )
    assert "short" not in str(error.value)


def test_evaluated_portfolio_includes_cash():
    without_cash, half_cash = (
        get_walk_forward_result(DATASET, holdings).results["volatility", "picks"]
        for holdings in (["A0"], {"A0": 1, "": 1})
    )
    assert (half_cash < 0.7 * without_cash).all()
