"""Tests of rebalancing plans through the public API."""

from dataclasses import replace
from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stockmap import InputError, build_map, read_holdings
from stockmap.broker_import.reader import parse_tickers
from stockmap.model.fx_rates import FxRateHistory
from stockmap.model.ledger import Split
from stockmap.model.money import Money
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import Position
from stockmap.portfolio.valuation import value_portfolio
from tests.factories.markets import make_market

ENERGY = ["AAX", "AEX", "AIX", "AMX"]
PORTFOLIO = parse_tickers(
    "AAX 900 shares, AEX 300 shares, AIX 200.5 shares, AMX 100 shares, Cash $900"
)


@cache
def get_stock_map(days=900):
    return build_map(*make_market(day_count=days), offline=True)


def get_last_prices():
    return get_stock_map().dataset.universe.prices.iloc[-1]


def compute_total_value(portfolio):
    shares = pd.Series(portfolio.shares)
    return shares @ get_last_prices()[shares.index] + sum(portfolio.cash.values())


@settings(max_examples=250)
@given(
    shares=st.dictionaries(
        st.sampled_from([*ENERGY, "ABX", "ACX"]),
        st.integers(1, 8000).map(lambda n: n / 4),
        min_size=1,
    ),
    invest=st.sampled_from([0, 40, 900, 20_000, 3e6]),
    sell=st.sampled_from([0, 0.003, 0.2, 1]),
    count=st.integers(0, 7),
    goal=st.sampled_from(["similarity", "volatility"]),
    largest=st.sampled_from([0.02, 0.1, 0.4, 1]),
    smallest=st.sampled_from([None, 0, 500, 9_000]),
    lot=st.sampled_from([0.0001, 1, 100]),
    has_no_sell=st.booleans(),
    fixed_lots=st.dictionaries(
        st.sampled_from(["AAX", "AEX", "ADX"]), st.integers(-6, 3), max_size=2
    ),
)
def test_plan_satisfies_all_constraints(shares, has_no_sell, fixed_lots, **constraints):
    portfolio = Portfolio(tuple(Position(ticker, count) for ticker, count in shares.items()))
    no_sell = list(shares)[:1] if has_no_sell else []
    fixed_orders = {
        ticker: lots * max(constraints["lot"], 10) for ticker, lots in fixed_lots.items()
    }
    try:
        plan = get_stock_map().plan(portfolio, keep=no_sell, pinned=fixed_orders, **constraints)
    except InputError:
        assert any(fixed_orders.values())
        return
    trades = plan.trades
    before = compute_total_value(portfolio)
    amounts = trades["shares"] * get_last_prices()[trades.index]
    after = pd.Series(shares).add(trades["shares"], fill_value=0)

    np.testing.assert_allclose(trades["amount"], amounts)
    assert plan.cash_left == pytest.approx(constraints["invest"] - amounts.sum(), abs=0.01)
    assert plan.cash_left >= 0
    assert trades["shares"].reindex(list(fixed_orders)).fillna(0).to_dict() == fixed_orders
    assert -amounts[amounts < 0].sum() <= constraints["sell"] * before + 1e-4
    assert (after >= 0).all()
    assert (trades["shares"].reindex(no_sell).fillna(0) >= 0).all()
    assert len(trades.index.difference(list(shares))) <= constraints["count"]
    assert (
        amounts.drop(list(fixed_orders), errors="ignore").abs()
        >= (constraints["smallest"] or 0) - 1e-4
    ).all()
    lots = trades["shares"][after[trades.index] > 0] / constraints["lot"]
    np.testing.assert_allclose(lots, lots.round())
    weights = after * get_last_prices()[after.index] / (before + constraints["invest"])
    np.testing.assert_allclose(trades["weight_after"], weights[trades.index], atol=1e-9)
    assert (weights[amounts.index[amounts > 0]] <= constraints["largest"] + 1e-9).all()
    assert plan.holdings.shares == pytest.approx(after[after > 1e-9].to_dict())
    assert compute_total_value(plan.holdings) == pytest.approx(
        before + constraints["invest"], abs=0.02
    )
    assert len(trades) or plan.notes


def test_plan_sells_largest_risk_contributor_and_buys_other_sectors():
    plan = get_stock_map().plan(PORTFOLIO, invest=5_000, sell=0.2)
    sold, bought = plan.trades.query("shares < 0"), plan.trades.query("shares > 0")
    assert sold.index[0] == "AAX"
    assert (
        f"{get_stock_map().portfolio(PORTFOLIO).risk_shares['AAX']:.0%} of" in sold["why"].iloc[0]
    )
    assert not get_stock_map().dataset.listing["sector"][bought.index].eq("Energy").any()
    sectors = get_stock_map().dataset.listing["sector"][bought.index]
    is_only_in_sector = ~sectors.duplicated(keep=False)
    assert bought["why"].str.contains("you have nothing in").tolist() == is_only_in_sector.tolist()
    assert plan.total_sold > 0.19 * compute_total_value(PORTFOLIO)
    assert plan.cash_left < bought["price"].min()
    assert plan.after.bets > 1.3 * plan.before.bets


def test_each_objective_optimizes_its_metric():
    prices, listing = make_market(day_count=900)
    prices = prices ** np.linspace(0.7, 1.5, prices.shape[1])
    stock_map = build_map(prices, listing, offline=True)
    similarity_metrics, volatility_metrics = (
        stock_map.plan(ENERGY, sell=0.4, goal=objective).after
        for objective in ("similarity", "volatility")
    )
    assert similarity_metrics.bets > volatility_metrics.bets
    assert volatility_metrics.volatility < similarity_metrics.volatility


def test_metrics_match_pandas_and_resulting_portfolio():
    plan = get_stock_map().plan(PORTFOLIO, invest=5_000, sell=0.2)
    covariances = np.log(get_stock_map().dataset.universe.prices).diff().cov() * 252
    sales = plan.trades["shares"].clip(upper=0)
    for metrics, shares in (
        (plan.after, pd.Series(plan.holdings.shares)),
        (plan.in_cash, pd.Series(PORTFOLIO.shares).add(sales, fill_value=0)),
    ):
        weights = (shares * get_last_prices()).fillna(0)[covariances.index] / (
            compute_total_value(PORTFOLIO) + 5_000
        )
        assert metrics.volatility == pytest.approx((weights @ covariances @ weights) ** 0.5, 1e-4)
    assert vars(get_stock_map().portfolio(plan.holdings).figures) == pytest.approx(
        vars(plan.after), 1e-5
    )
    assert vars(get_stock_map().portfolio(PORTFOLIO).figures) == pytest.approx(
        vars(plan.before), 1e-5
    )


def test_weight_portfolio_gets_plan_in_weights():
    plan = get_stock_map().plan({"AAX": 0.5, "AEX": 0.3, "AIX": 0.2}, invest=0.1, sell=0.2)
    assert plan.trades["shares"].isna().all()
    assert plan.trades["amount"].sum() == pytest.approx(0.1)
    assert plan.total_sold == pytest.approx(0.2)
    assert plan.holdings.shares is None
    after = pd.Series(plan.holdings.weights)
    np.testing.assert_allclose(after[plan.trades.index], plan.trades["weight_after"])
    with pytest.raises(InputError, match="weights with no total"):
        get_stock_map().plan(ENERGY, invest=20_000)


def test_amounts_are_preserved_and_total_value_increases():
    plan = get_stock_map().plan(parse_tickers("AAX $60,000, AEX $40,000"), sell=0.2)
    remaining_amount = plan.holdings.positions[0].amount.amount
    assert remaining_amount == pytest.approx(60_000 + plan.trades["amount"]["AAX"], abs=0.01)
    sized = replace(parse_tickers("AAX 60%, AEX 40%"), total_value=Money(100_000, "USD"))
    plan = get_stock_map().plan(sized, invest=10_000, sell=0.1)
    assert (plan.trades["shares"] % 1 == 0).all()
    assert plan.holdings.total_value == Money(110_000, "USD")
    assert sum(position.weight for position in plan.holdings.positions) == pytest.approx(1)


def test_plan_adapts_to_exclusions_and_fixed_orders():
    first = get_stock_map().plan(PORTFOLIO, sell=0.2)
    top = first.trades["amount"].idxmax()
    plan_with_exclusions = get_stock_map().plan(PORTFOLIO, sell=0.2, pinned={top: 0, "AAX": 0})
    assert not {top, "AAX"} & set(plan_with_exclusions.trades.index)
    assert plan_with_exclusions.after.bets > plan_with_exclusions.before.bets
    # A fixed order may be for a stock that the optimizer would never select.
    plan_with_fixed_orders = get_stock_map().plan(
        PORTFOLIO, sell=0.2, pinned={"aqx": 30, "AAX": -7}
    )
    assert plan_with_fixed_orders.trades["shares"][["AQX", "AAX"]].tolist() == [30, -7]
    assert plan_with_fixed_orders.trades["why"]["AQX"].startswith("You set")
    assert get_stock_map().plan(PORTFOLIO, sell=0.2).trades.equals(first.trades)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sell": 1, "pinned": {"AMX": -101}}, "more AMX than the 100"),
        ({"sell": 0.01, "pinned": {"AAX": -500}}, "will sell at most"),
        ({"sell": 1, "keep": "AAX", "pinned": {"AAX": -1}}, "never to be sold"),
        ({"invest": 10, "pinned": {"ABX": 20}}, "more than the new money"),
        ({"invest": 1e5, "pinned": {"ABX": 5_000}}, "above the maximum weight of 10%"),
        (
            {"invest": 1e4, "count": 1, "pinned": {"ABX": 1, "ACX": 1}},
            "number of new holdings is 1",
        ),
        ({"invest": 1e4, "pinned": {"NOPE": 1}}, "NOPE is not on the map"),
        ({"invest": 901, "from_cash": True}, "holds 900 USD in cash"),
        ({"sell": 0.1, "keep": ["APPL"]}, "Cannot keep APPL"),
        ({"sell": 20}, "from 0% to 100%, not 2000%"),
        ({"invest": -1}, "zero or more"),
        ({"invest": float("nan")}, "zero or more"),
        ({"largest": 0}, "above 0%"),
        ({"count": 1.5}, "count must be an integer >= 0, got 1.5"),
        ({"colour": 1}, "Unexpected keyword argument 'colour'"),
    ],
)
def test_invalid_constraints_raise_descriptive_error(arguments, message):
    with pytest.raises(InputError, match=message):
        get_stock_map().plan(PORTFOLIO, **arguments)


@pytest.mark.parametrize(
    ("arguments", "note"),
    [
        ({}, "Nothing may be invested or sold"),
        ({"invest": 1e6, "count": 2}, "2 new holdings at up to 10% each can take no more"),
        ({"invest": 3}, "3 USD stays in cash: no more fits in whole lots"),
        ({"sell": 0.2, "keep": ENERGY}, "no holding may be sold"),
    ],
)
def test_notes_name_binding_constraint(arguments, note):
    assert note in " ".join(get_stock_map().plan(PORTFOLIO, **arguments).notes)


def test_existing_cash_is_spent_only_with_from_cash():
    assert get_stock_map().plan(PORTFOLIO, invest=800).holdings.cash["USD"] >= 900
    plan = get_stock_map().plan(PORTFOLIO, invest=800, from_cash=True)
    assert plan.holdings.cash["USD"] == pytest.approx(100 + plan.cash_left, abs=0.01)
    assert compute_total_value(plan.holdings) == pytest.approx(
        compute_total_value(PORTFOLIO), abs=0.01
    )


def test_new_cash_creates_initial_portfolio():
    plan = get_stock_map().plan(None, invest=10_000, count=4, largest=0.3)
    assert get_stock_map().dataset.listing["sector"][plan.trades.index].nunique() == 4
    assert compute_total_value(plan.holdings) == pytest.approx(10_000, abs=0.01)


def test_filters_apply_and_duplicate_of_holding_is_not_bought():
    prices, listing = make_market(day_count=900)
    noise = np.random.default_rng(1).normal(0, 0.0005, len(prices)).cumsum()
    stock_map = build_map(prices.assign(TWIN=prices["ABX"] * np.exp(noise)), listing, offline=True)
    portfolio = {"AAX": 0.85, "ABX": 0.15}
    assert (
        "TWIN"
        not in stock_map.plan(
            portfolio, sell=0.8, count=40, largest=0.03, screens=False
        ).trades.index
    )
    bought = stock_map.plan(ENERGY, sell=0.3, sectors="Utilities", never="ADX").trades.query(
        "amount > 0"
    )
    assert set(listing["sector"][bought.index]) == {"Utilities"}
    assert "ADX" not in bought.index


def test_delisted_and_unpriced_holdings_are_not_traded():
    prices, listing = make_market(day_count=900)
    prices.loc["2024-10-01":, "AAX"] = np.nan
    portfolio = PORTFOLIO.with_positions(Position("GONE", amount=Money(7_000, "USD")))
    plan = build_map(prices, listing, offline=True).plan(portfolio, sell=0.2)
    assert plan.total_sold > 0
    assert not {"AAX", "GONE"} & set(plan.trades.index)
    assert plan.holdings.positions[0] == portfolio.positions[0]
    assert portfolio.positions[-1] in plan.holdings.positions
    assert "No recent price for AAX" in plan.warnings[0]
    assert "GONE" in " ".join(plan.warnings)


def test_foreign_orders_are_quoted_locally_and_settled_in_base_currency():
    prices, listing = make_market(day_count=900)
    london = {ticker: f"{ticker}.L" for ticker in prices if ticker not in ENERGY}
    prices, listing = prices.rename(columns=london), listing.rename(index=london)
    stock_map = build_map(prices, listing, offline=True)
    assert "cannot be priced in USD" in stock_map.plan(PORTFOLIO, invest=9_000).notes[0]
    plan = stock_map.plan(PORTFOLIO.with_rate("GBP", "USD", 1.25), invest=9_000)
    bought = plan.trades.query("currency == 'GBp'")
    assert len(bought) == len(plan.ticker_orders) > 2
    np.testing.assert_allclose(bought["amount"], bought["shares"] * bought["price"] / 100 * 1.25)
    assert list(plan.holdings.cash) == ["USD"]
    assert stock_map.portfolio(plan.holdings).currency == "USD"


def test_risk_curve_contains_plan():
    plan = get_stock_map().plan(PORTFOLIO, invest=2_000, sell=0.2, goal="volatility")
    curve = get_stock_map().risk_curve(plan)
    assert curve.iloc[4].tolist() == pytest.approx([plan.after.volatility, plan.in_cash.volatility])
    assert curve["plan"].is_monotonic_decreasing


def test_walk_forward_trains_on_past_and_evaluates_next_year():
    stock_map = get_stock_map(1100)
    prices = stock_map.dataset.universe.prices
    result = stock_map.plan_hold_up(stock_map.plan(ENERGY, sell=0.3, goal="volatility"))
    day = result.results.index[-1]
    past_map = build_map(
        prices.loc[:day], stock_map.dataset.universe.listing, years=1, offline=True
    )
    planned_weights = past_map.plan(ENERGY, sell=0.3, goal="volatility").holdings.weights
    year = prices.loc[past_map.dataset.end : past_map.dataset.end + pd.DateOffset(years=1)]
    for method, weights in {
        "plan": planned_weights,
        "nothing": dict.fromkeys(ENERGY, 0.25),
    }.items():
        values = (year / year.iloc[0])[list(weights)] @ pd.Series(weights)
        actual = result.results.xs(method, axis=1, level="method").iloc[-1]
        assert actual["volatility"] == pytest.approx(values.pct_change().std() * 252**0.5, 1e-4)
        assert actual["return"] == pytest.approx(values.iloc[-1] / values.iloc[0] - 1, abs=1e-5)
        assert actual["worst_fall"] == pytest.approx((values / values.cummax()).min() - 1, 1e-4)
    assert result.verdict.startswith(
        "The plan had lower volatility than doing nothing in 3 of 3 years"
    )
    assert (
        len(stock_map.plan_hold_up(stock_map.plan(PORTFOLIO, invest=9_000, sell=0.1)).results) == 3
    )


def test_small_fixed_purchase_is_funded_by_sale():
    plan = get_stock_map().plan(PORTFOLIO, sell=0.5, count=1, pinned={"ABX": 3})
    assert plan.trades["shares"]["ABX"] == 3
    assert plan.total_sold >= 0.5 / 20 * compute_total_value(PORTFOLIO)
    assert plan.cash_left == pytest.approx(plan.total_sold - plan.total_bought)


def test_later_split_applies_to_planned_shares():
    plan = get_stock_map().plan(PORTFOLIO.with_shares_as_of(date(2024, 1, 2)), sell=0.2)
    universe = get_stock_map().dataset.universe
    splits = dict.fromkeys(plan.trades.index, (Split(date(2025, 1, 15), 10),))
    universe_after_split = replace(universe, history=replace(universe.history, splits=splits))
    positions_by_key = {
        valued_position.key: valued_position
        for valued_position in value_portfolio(
            plan.holdings, universe_after_split, FxRateHistory()
        ).valued_positions
    }
    for ticker in plan.trades.index:
        assert positions_by_key[ticker].shares == 10 * plan.holdings.shares[ticker]


def test_reimport_does_not_restore_sold_position(tmp_path):
    rows = (f"2024-12-31,Buy,{t},100,{get_last_prices()[t]:.2f}" for t in ENERGY)
    path = tmp_path / "trades.csv"
    path.write_text("Date,Action,Symbol,Quantity,Price\n" + "\n".join(rows))
    holdings_after = (
        get_stock_map().plan(read_holdings(path), sell=0.9, pinned={"AAX": -100}).holdings
    )
    reimported = read_holdings(path, previous=holdings_after)
    assert "AAX" not in holdings_after.shares
    assert reimported.shares == holdings_after.shares


def test_walk_forward_accepts_large_investment_and_excludes_unpriced_stocks():
    prices, listing = make_market(day_count=1100)
    foreign_tickers = {t: f"{t}.TO" for t in prices if listing["sector"][t] != "Energy"}
    mixed_map = build_map(
        prices.rename(columns=foreign_tickers), listing.rename(index=foreign_tickers), offline=True
    )
    portfolio = parse_tickers("AAX 10 shares, AEX 10 shares")
    domestic_map = build_map(prices.drop(columns=list(foreign_tickers)), listing, offline=True)
    plans = [
        (stock_map, stock_map.plan(portfolio, invest=1e5, largest=0.5, goal="volatility"))
        for stock_map in (mixed_map, domestic_map)
    ]
    mixed, domestic = (
        # The two lists' averages have different crashes, so that safeguard is lifted.
        stock_map.plan_hold_up(
            replace(plan, constraints=plan.constraints.without_safeguards())
        ).results["volatility", "plan"]
        for stock_map, plan in plans
    )
    np.testing.assert_allclose(mixed, domestic, rtol=0.02)


def test_weight_plan_has_no_order_for_delisted_stock():
    prices, listing = make_market(day_count=900)
    prices.loc["2024-10-01":, "AAX"] = np.nan
    plan = build_map(prices, listing, offline=True).plan(
        {"AAX": 0.8, "AEX": 0.2}, sell=0.3, allow_harm=True
    )
    assert plan.trades.query("amount < 0").index.tolist() == ["AEX"]
