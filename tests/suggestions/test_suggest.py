"""Tests of suggestion ranking, filters and the suggestion table."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stockmap.model.money import Money
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import Position
from stockmap.model.settings import SuggestionOptions
from stockmap.portfolio.risk import analyze_risk
from stockmap.services.holding_edits import add_position_at_weight
from stockmap.suggestions.suggest import (
    format_ranking_note,
    get_exclusion_reasons,
    suggest_securities,
)
from stockmap.utils.errors import InputError
from tests.factories.returns import (
    build_dataset_from_returns,
    make_noise_returns,
    make_sector_listing,
    make_sector_returns,
    make_weighted_portfolio,
    value_holdings,
)

RETURNS = make_sector_returns()
DATASET = build_dataset_from_returns(RETURNS, make_sector_listing(RETURNS))
HOLDINGS = {"A0": 0.7, "A1": 0.3}
objectives = st.sampled_from(["similarity", "volatility"])


def analyze_holdings(dataset, holdings):
    return analyze_risk(dataset, value_holdings(dataset, holdings))


def get_suggestion_table(dataset, holdings, options):
    return suggest_securities(dataset, value_holdings(dataset, holdings), options)


def get_suggested_tickers(dataset, holdings=HOLDINGS, **options):
    return get_suggestion_table(dataset, holdings, SuggestionOptions(**options)).index.tolist()


def buy_position(dataset, holdings, ticker, weight):
    return add_position_at_weight(
        value_holdings(dataset, holdings), dataset.universe, ticker, weight
    )


def get_sector_letters(tickers):
    return "".join(sorted(ticker[0] for ticker in tickers))


def test_selection_accounts_for_holdings_and_earlier_selections():
    assert get_sector_letters(get_suggested_tickers(DATASET, count=3, apply_screens=False)) == "BCD"


@given(objectives, st.integers(0, 100))
def test_basket_covers_all_sectors(objective, seed):
    assert (
        get_sector_letters(
            get_suggested_tickers(
                build_dataset_from_returns(make_sector_returns(seed=seed)),
                None,
                objective=objective,
                count=4,
            )
        )
        == "ABCD"
    )


def test_objectives_select_different_stocks():
    returns = RETURNS.assign(
        APART=make_noise_returns(RETURNS, 0.4),
        CALM=0.3 * RETURNS["B0"] + make_noise_returns(RETURNS, 0.11, 2),
    )
    dataset = build_dataset_from_returns(returns)
    assert get_suggested_tickers(dataset, count=1) == ["APART"]
    assert get_suggested_tickers(dataset, count=1, objective="volatility", weight=0.4) == ["CALM"]
    assert format_ranking_note("similarity") != format_ranking_note("volatility")


@given(objectives, st.floats(0.01, 0.9), st.sampled_from(["daily", "weekly"]))
def test_before_and_after_match_portfolio_metrics(objective, weight, frequency):
    returns = RETURNS.copy()
    returns.iloc[:100, ::3] = np.nan
    dataset = build_dataset_from_returns(returns, frequency=frequency)
    holdings = {"a0": 3, "B1": 2, "C1": 0, "NOPE": 2}
    for ticker, row in get_suggestion_table(
        dataset, holdings, SuggestionOptions(objective, 2, weight)
    ).iterrows():
        for when, portfolio in {
            "before": holdings,
            "after": buy_position(dataset, holdings, ticker, weight),
        }.items():
            for name, value in asdict(analyze_holdings(dataset, portfolio).figures).items():
                assert row[f"{name}_{when}"] == pytest.approx(value, abs=1e-5)


def test_row_statistics_match_pandas():
    row = get_suggestion_table(DATASET, HOLDINGS, SuggestionOptions(count=1)).iloc[0]
    returns = RETURNS.iloc[1:]
    normalized = returns / np.linalg.norm(returns, axis=0)
    similarities = normalized[row.name] @ normalized[list(HOLDINGS)]
    prices = np.exp(RETURNS[row.name].cumsum())
    span = prices.index[-1] - prices.index[0]
    expected = {
        "similarity": similarities @ [0.7, 0.3],
        "closest": similarities.idxmax(),
        "closest_similarity": similarities.max(),
        "volatility": returns[row.name].std() * 252**0.5,
        "return": prices.iloc[-1] / prices.iloc[0] - 1,
        "yearly_return": (prices.iloc[-1] / prices.iloc[0]) ** (365.25 / span.days) - 1,
        "drawdown": (prices / prices.cummax()).min() - 1,
        "days": 499,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected, abs=1e-5)


def test_basket_metrics_are_cumulative():
    table = get_suggestion_table(DATASET, None, SuggestionOptions(count=4))
    basket_metrics = analyze_holdings(DATASET, table.index.tolist()).figures
    assert table["volatility_after"].iloc[-1] == pytest.approx(basket_metrics.volatility)
    assert table["similarity"].mean() == pytest.approx(basket_metrics.similarity)
    assert table["bets_before"].tolist()[1:] == table["bets_after"].tolist()[:-1]
    assert (table["closest"] != table.index).all()
    assert get_suggestion_table(DATASET, [], SuggestionOptions(count=1))["closest"].tolist() == [""]


@given(objectives, st.permutations(RETURNS.columns.tolist()))
def test_selection_ignores_column_order_and_view_settings(objective, order):
    other = build_dataset_from_returns(RETURNS[order], remove_market=True, falling_days=True)
    assert get_suggested_tickers(other, objective=objective) == get_suggested_tickers(
        DATASET, objective=objective
    )


def test_duplicates_and_share_classes_are_not_suggested():
    returns = RETURNS.assign(
        COPY=RETURNS["A0"] + make_noise_returns(RETURNS, 0.02),
        SAME=RETURNS["B0"],
        KIN=RETURNS["A1"] + make_noise_returns(RETURNS, 0.15),
    )
    listing = pd.DataFrame({"name": {"A1": "Acme Class A", "KIN": "Acme Class B"}})
    actual = get_suggested_tickers(
        build_dataset_from_returns(returns, listing), count=99, apply_screens=False
    )
    assert len(actual) == 18
    assert not {"COPY", "KIN"} & set(actual)
    assert len({"B0", "SAME"} & set(actual)) == 1


def test_near_duplicate_is_ranked_last():
    dataset = build_dataset_from_returns(
        RETURNS.assign(NEAR=RETURNS["A1"] + make_noise_returns(RETURNS, 0.12))
    )
    assert (
        get_suggested_tickers(dataset, {"A1": 1, "B0": 99}, count=99, apply_screens=False)[-1]
        == "NEAR"
    )


def test_pair_without_overlap_is_not_preferred():
    early = np.arange(len(RETURNS)) < 250
    returns = RETURNS.assign(
        NEW=RETURNS["A0"].where(~early), GONE=make_noise_returns(RETURNS, 0.2).where(early)
    )
    assert "GONE" not in get_suggested_tickers(
        build_dataset_from_returns(returns), ["NEW"], apply_screens=False
    )


@given(objectives, st.integers(0, 100), st.sampled_from(["daily", "weekly"]))
def test_suggestions_do_not_exceed_median_similarity(objective, seed, frequency):
    dataset = build_dataset_from_returns(make_sector_returns(seed=seed), frequency=frequency)
    similarities = get_suggestion_table(
        dataset, HOLDINGS, SuggestionOptions(objective, 99, apply_screens=False)
    )["similarity"]
    table = get_suggestion_table(dataset, HOLDINGS, SuggestionOptions(objective, 99))
    assert set(table.index) == set(similarities.index[similarities <= similarities.median()])
    exclusions = get_exclusion_reasons(
        dataset, SuggestionOptions(objective), value_holdings(dataset, HOLDINGS)
    )
    assert set(exclusions) == set(similarities.index) - set(table.index)
    assert "more like your portfolio" in str(exclusions["A2"])


def test_sector_and_ticker_filters_apply():
    assert (
        get_sector_letters(get_suggested_tickers(DATASET, None, sectors=("utilities", "Finance")))
        == "BBBBCCCC"
    )
    excluded_tickers = frozenset({"b0", "B1", "NOPE"})
    assert sorted(
        get_suggested_tickers(
            DATASET, None, sectors=("Utilities",), excluded_tickers=excluded_tickers
        )
    ) == [
        "B2",
        "B3",
        "B4",
    ]
    with pytest.raises(InputError, match="Choose from Energy"):
        get_suggested_tickers(DATASET, sectors=("Toys",))


def test_funds_are_suggested_on_request_or_in_fund_universe():
    returns = RETURNS.assign(BOND=make_noise_returns(RETURNS, 0.06))
    one_fund = build_dataset_from_returns(returns, pd.DataFrame({"type": {"BOND": "fund"}}))
    all_funds = build_dataset_from_returns(returns, pd.DataFrame({"type": "fund"}, returns.columns))
    assert "BOND" not in get_suggested_tickers(one_fund) + get_suggested_tickers(
        one_fund, apply_screens=False
    )
    assert list(get_exclusion_reasons(one_fund, SuggestionOptions())) == ["BOND"]
    assert (
        get_suggested_tickers(one_fund, include_funds=True)[0]
        == get_suggested_tickers(all_funds)[0]
        == "BOND"
    )
    assert get_suggested_tickers(one_fund, sectors=("Funds",)) == ["BOND"]
    assert get_suggested_tickers(all_funds, include_funds=False) == []


def test_screens_can_be_disabled():
    dataset = build_dataset_from_returns(RETURNS.assign(WILD=make_noise_returns(RETURNS, 0.9)))
    assert "too volatile" in str(get_exclusion_reasons(dataset, SuggestionOptions())["WILD"])
    assert "WILD" not in get_suggested_tickers(dataset, count=99)
    assert get_exclusion_reasons(dataset, SuggestionOptions(apply_screens=False)) == {}
    assert get_suggested_tickers(dataset, apply_screens=False)[0] == "WILD"


def test_empty_table_keeps_columns():
    table = get_suggestion_table(DATASET, RETURNS.columns.tolist(), SuggestionOptions())
    assert table.empty
    assert table.index.name == "ticker"
    assert list(table) == list(get_suggestion_table(DATASET, HOLDINGS, SuggestionOptions()))
    assert get_suggested_tickers(DATASET, None, excluded_tickers=frozenset(RETURNS)) == []


@pytest.mark.parametrize("days", [13, 90])
def test_two_stocks_with_short_history_are_supported(days):
    assert get_suggested_tickers(
        build_dataset_from_returns(make_sector_returns(days)[["A0", "B0"]]), ["A0"]
    ) == ["B0"]


def test_unusable_holdings_raise_input_error():
    with pytest.raises(InputError, match="NOPE"):
        get_suggested_tickers(DATASET, ["NOPE"])


@pytest.mark.parametrize(
    "invalid_option",
    [{"objective": "luck"}, {"count": 0}, {"count": 2.5}, {"weight": 1}, {"weight": np.nan}],
)
def test_invalid_options_raise_input_error(invalid_option):
    with pytest.raises(InputError):
        SuggestionOptions(**invalid_option)


PORTFOLIOS = {
    "weights": make_weighted_portfolio({"A0": 0.7, "A1": 0.6}),
    "tickers": Portfolio.from_tickers(["A0", "A1"]),
    "tickers and a weight": Portfolio((Position("A0"), Position("A1", weight=0.3))),
    "amounts and cash": Portfolio((Position("A0", amount=Money(7e6)), Position(amount=Money(3e6)))),
    "shares": Portfolio((Position("A0", shares=7e6), Position("A1", shares=1e6))),
    "shares and a weight": Portfolio((Position("A0", shares=7e6), Position("A1", weight=0.3))),
}


@pytest.mark.parametrize("holdings", PORTFOLIOS.values(), ids=PORTFOLIOS)
def test_purchase_preserves_positions_and_matches_predicted_metrics(holdings):
    row = get_suggestion_table(DATASET, holdings, SuggestionOptions(count=1, weight=0.1)).iloc[0]
    after = buy_position(DATASET, holdings, row.name, 0.1)
    assert after.positions[:-1] == holdings.positions
    actual = analyze_holdings(DATASET, after)
    assert actual.weights[row.name] == pytest.approx(0.1, abs=1e-6)
    assert actual.figures.volatility == pytest.approx(row["volatility_after"], abs=1e-6)


@pytest.mark.parametrize(("share_count", "is_fractional"), [(1_000, False), (3, True)])
def test_shares_are_fractional_only_for_small_quantities(share_count, is_fractional):
    after = buy_position(DATASET, Portfolio((Position("A0", shares=share_count),)), "B0", 0.05)
    assert bool(after.shares["B0"] % 1) == is_fractional
    assert analyze_holdings(DATASET, after).weights["B0"] == pytest.approx(0.05, rel=0.05)


def test_possible_split_is_not_reported_as_loss():
    returns = RETURNS[["A0", "B0"]].copy()
    returns.iloc[200, 1] -= np.log(2)
    row = get_suggestion_table(
        build_dataset_from_returns(returns), ["A0"], SuggestionOptions(apply_screens=False)
    ).loc["B0"]
    assert row[["return", "yearly_return", "drawdown"]].isna().all()
    assert "as it would in a split" in row["caution"]
