"""Tests of buy-and-hold backtests, benchmarks and stress tests."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stockmap import InputError, build_map
from stockmap.broker_import.reader import parse_tickers
from stockmap.portfolio.benchmark import fill_from_proxy
from stockmap.rebalancing.formatting import format_loss_table
from tests.factories.markets import make_market
from tests.mock_yahoo import make_random_closes

PRICES, LISTING = make_market(day_count=1500)
CRASH_DATES = PRICES.loc["2020-02-20":"2020-03-23"].index
PRICES = PRICES.mul(np.exp(-0.03 * PRICES.index.isin(CRASH_DATES).cumsum()), axis=0)


@pytest.fixture(scope="module")
def stock_map():
    return build_map(PRICES, LISTING, years=1, offline=True)


def compute_buy_and_hold_values(prices, weights):
    return (prices / prices.iloc[0])[list(weights)] @ pd.Series(weights)


@given(
    start_index=st.integers(0, 1400), day_count=st.integers(2, 900), weight=st.floats(0.01, 0.99)
)
def test_backtest_matches_buy_and_hold_for_any_period(stock_map, start_index, day_count, weight):
    prices = PRICES.iloc[start_index : start_index + day_count]
    weights = {"AAX": weight, "ABX": 1 - weight}
    values = stock_map.replay(weights, prices.index[0], prices.index[-1])
    assert values.index.equals(prices.index)
    np.testing.assert_allclose(values, compute_buy_and_hold_values(prices, weights), rtol=1e-5)


def test_base_currency_cash_is_constant_and_foreign_holdings_follow_fx_rate():
    cad_rates = pd.Series(np.linspace(0.8, 1, len(PRICES)), PRICES.index)
    prices = PRICES.rename(columns={"ABX": "ABX.TO"}).assign(**{"CAD=X": cad_rates})
    stock_map = build_map(prices, offline=True, currency="USD")
    values = stock_map.replay({"ABX.TO": 0.5, "Cash": 0.5}, "2021", "2021")
    usd_prices = (PRICES["ABX"] / cad_rates.shift(-1)).loc["2021"]
    np.testing.assert_allclose(values, 0.5 + 0.5 * usd_prices / usd_prices.iloc[0], rtol=1e-5)


def test_short_history_is_backfilled_from_reported_proxy():
    new_prices = PRICES["AAX"] * np.exp(np.random.default_rng(0).normal(0, 0.004, 1500).cumsum())
    stock_map = build_map(PRICES.assign(NEW=new_prices.loc["2022-03-01":]), LISTING, offline=True)
    with pytest.warns(UserWarning, match="AAX for NEW until Mar 2022"):
        values = stock_map.replay(["NEW"], "2020-02-19", "2022-12-30")
    proxy_prices = PRICES["AAX"].loc["2020-02-19":"2022-03-01"]
    np.testing.assert_allclose(
        values[proxy_prices.index], proxy_prices / proxy_prices.iloc[0], rtol=1e-5
    )
    expected_growth = new_prices["2022-12-30"] / new_prices["2022-03-01"]
    assert values.iloc[-1] / values["2022-03-01"] == pytest.approx(expected_growth, 1e-5)


def test_excluded_holding_is_backfilled_from_universe_average():
    stock_map = build_map(PRICES.assign(NEW=PRICES["AAX"].iloc[-5:]), LISTING, offline=True)
    with pytest.warns(UserWarning, match="the list's average for NEW"):
        values = stock_map.replay(["NEW"], "2020-02-19", "2020-03-23")
    assert values.iloc[-1] == pytest.approx(
        (1 + PRICES.pct_change().mean(axis=1))[CRASH_DATES].prod(), 1e-4
    )


def test_period_or_holdings_without_prices_raise_input_error(stock_map):
    with pytest.raises(InputError, match="prices run from 2019"):
        stock_map.replay(["AAX"], "2001", "2002")
    with pytest.raises(InputError, match="nothing to backtest"):
        stock_map.replay(["NOPE"])


def test_stress_test_tables_match_pandas(stock_map):
    portfolio = parse_tickers("AAX $60,000, AEX $40,000")
    plan = stock_map.plan(portfolio, invest=10_000, sell=0.2)
    result = stock_map.look_back(plan, other=["ABX"])
    assert result.values.columns.tolist() == [
        "What you hold",
        "The plan",
        "“My portfolio”",
        "List's average",
    ]
    name = result.losses.iloc[:, -1].idxmin()
    peak, trough = result.falls.loc[name]
    assert peak <= CRASH_DATES[1] and trough >= CRASH_DATES[-1]
    expected_return = (
        compute_buy_and_hold_values(PRICES[peak:trough], {"AAX": 0.6, "AEX": 0.4}).iloc[-1] - 1
    )
    assert result.losses.loc[name, "What you hold"] == pytest.approx(expected_return, 1e-4)
    assert result.money.loc[name, "What you hold"] == pytest.approx(100_000 * expected_return, 1e-4)
    assert result.current_values["The plan"] == 110_000
    average = (1 + PRICES.pct_change().mean(axis=1).fillna(0)).cumprod()
    np.testing.assert_allclose(result.values["List's average"], average, rtol=1e-4)
    assert result.worst["List's average"] == pytest.approx(
        (average / average.cummax()).min() - 1, 1e-4
    )


def test_index_fund_in_universe_is_benchmark_and_drawdowns_are_named():
    log_returns = np.where(PRICES.index.isin(CRASH_DATES), -0.02, 0.002) + 0.003 * (
        np.arange(1500) % 2 - 0.5
    )
    fund_prices = pd.Series(100 * np.exp(log_returns.cumsum()), PRICES.index)
    result = build_map(PRICES.assign(SPY=fund_prices), LISTING, offline=True).look_back(["AAX"])
    assert str(result.benchmark.full_name) == "the S&P 500 (SPY)"
    assert result.falls.index.tolist() == ["Covid crash"]
    assert result.falls.iloc[0].tolist() == [pd.Timestamp("2020-02-19"), CRASH_DATES[-1]]
    assert (
        format_loss_table(result).iloc[0, -1]
        == f"−{1 - fund_prices[CRASH_DATES[-1]] / fund_prices['2020-02-19']:.1%}"
    )


def test_unpriced_holding_is_excluded_from_losses_but_counts_in_total_weight(stock_map):
    priced_portfolio = parse_tickers("AAX $60,000, AEX $40,000")
    full_portfolio = parse_tickers("AAX $60,000, AEX $40,000, GONE $900,000")
    pd.testing.assert_frame_equal(
        stock_map.look_back(full_portfolio).money, stock_map.look_back(priced_portfolio).money
    )
    assert (
        format_loss_table(stock_map.look_back(full_portfolio)).columns[0]
        == "What you hold\non 100,000 USD"
    )
    assert stock_map.summary(full_portfolio).sentences[0].startswith("AAX is 6% of your money")
    assert (
        not stock_map.plan(full_portfolio, sell=0.03).trades["why"].str.contains("your money").any()
    )


def test_reverse_split_is_excluded_and_notes_are_deduplicated():
    prices = PRICES.assign(NEW=PRICES["ABX"].loc["2022":] * 1.0)
    prices.loc["2023-06-01":, "AAX"] *= 20
    stock_map = build_map(prices, LISTING, offline=True)
    with pytest.warns(UserWarning, match="reverse splits are excluded: AAX on 1 Jun 2023"):
        values = stock_map.replay(["AAX"], "2023-05-01", "2023-06-30")
    assert values.iloc[-1] == pytest.approx(
        PRICES["AAX"]["2023-06-30"] / PRICES["AAX"]["2023-05-01"], 0.05
    )
    notes = stock_map.look_back(
        stock_map.plan(["NEW", "AEX"], sell=0.1), other=["NEW", "AAX"]
    ).notes
    assert " ".join(notes).count("for NEW") == 1


def test_benchmark_is_downloaded_for_whole_history(yahoo):
    dates = make_random_closes(day_count=15 * 261).index
    prices = make_market(stock_count=4, day_count=len(dates))[0].set_axis(dates)
    fund_prices = yahoo.add_stock("SPY", prices.mean(axis=1), type="ETF")
    stock_map = build_map(prices)
    stock_map.summary(["AAX"], ask_yahoo=True)
    result = stock_map.look_back(["AAX"])
    np.testing.assert_allclose(
        result.values["S&P 500"], fund_prices / fund_prices.iloc[0], rtol=1e-4
    )
    assert not result.notes


def test_daily_drawdowns_keep_the_weights_constant():
    prices, listing = make_market()
    weights = pd.Series({"AAX": 0.7, "ABX": 0.3})
    stock_map = build_map(prices, listing, layout="pca", offline=True)
    drawdowns = stock_map.look_back(weights.to_dict()).daily_drawdowns["What you hold"]
    values = (1 + prices[weights.index].pct_change().fillna(0) @ weights).cumprod()
    assert drawdowns.tolist() == pytest.approx((values / values.cummax() - 1).tolist(), abs=1e-5)


def test_columns_are_backfilled_to_meet_their_first_value():
    table = np.array([[np.nan, 0, np.nan], [0, 1, np.nan], [1, 2, np.nan]])
    filled = fill_from_proxy(table, np.array([[0.0], [5], [7]]))
    assert filled.T.tolist() == [[-5, 0, 1], [0, 1, 2], [0, 5, 7]]
