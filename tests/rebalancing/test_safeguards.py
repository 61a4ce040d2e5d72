"""Tests of the safeguards, and of the user's overrides."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from stockmap import build_map
from stockmap.broker_import.reader import parse_tickers
from tests.factories.markets import make_market

ENERGY = parse_tickers("AAX $40,000, AEX $30,000, AIX $20,000, AMX $10,000")
# The name, the loading on the stock market and the daily volatility of the rest.
FUNDS = {
    "VTI": ("Vanguard Total Stock Market ETF", 1, 0.0005),
    "VXUS": ("Vanguard Total International Stock ETF", 0.7, 0.005),
    "BND": ("Vanguard Total Bond Market ETF", 0.02, 0.003),
    "BNDX": ("Vanguard Total International Bond ETF", 0.01, 0.002),
    "XLK": ("Technology Select Sector SPDR Fund", 1.3, 0.008),
    "GLD": ("SPDR Gold Shares", -0.2, 0.008),
    "PDBC": ("Invesco Optimum Yield Diversified Commodity Strategy ETF", -0.1, 0.008),
}


@cache
def get_stock_map():
    return build_map(*make_market(day_count=900), layout="pca", offline=True)


@cache
def get_fund_map():
    prices, listing = make_market(day_count=900)
    market_returns = np.log(prices).diff().fillna(0).mean(axis=1)
    rng = np.random.default_rng(2)
    for ticker, (name, loading, volatility) in FUNDS.items():
        noise = rng.normal(0, volatility, len(prices))
        prices[ticker] = 50 * np.exp((loading * market_returns + noise - noise.mean()).cumsum())
        listing.loc[ticker, ["name", "type"]] = name, "fund"
    return build_map(prices, listing, layout="pca", offline=True)


def get_amounts(plan):
    return plan.trades["amount"]


@cache
def get_map_with_hedge():
    """Return a map in which ABX is calm and unrelated to the rest, and so attracts all money."""
    prices, listing = make_market(day_count=900)
    prices["ABX"] = 50 * np.exp(np.random.default_rng(3).normal(0, 0.004, len(prices)).cumsum())
    return build_map(prices, listing, layout="pca", offline=True)


@pytest.mark.parametrize(
    ("keywords", "expected_fraction"),
    [
        ({"invest": 9_000}, 0.35),
        ({"invest": 9_000, "max_purchase": 0.5}, 0.5),
        ({"invest": 9_000, "count": 2}, 0.525),
        ({"invest": 9_000, "count": 1}, 1),
        ({"invest": 1_500}, 1),  # under 2% of the portfolio
    ],
)
def test_one_new_stock_takes_limited_part_of_purchases(keywords, expected_fraction):
    plan = get_map_with_hedge().plan(ENERGY, goal="volatility", screens=False, **keywords)
    assert plan.cash_left < 200
    fraction = get_amounts(plan)["ABX"] / plan.total_bought
    assert 0.9 * expected_fraction < fraction <= expected_fraction


def test_similar_stocks_are_not_both_bought_unless_user_orders_them():
    prices, listing = make_market(day_count=900)
    common, first, second = np.random.default_rng(4).normal(size=(3, len(prices))).cumsum(axis=1)
    for ticker, own in {"ABX": first, "ACX": second}.items():
        prices[ticker] = 50 * np.exp(0.004 * common + 0.002 * own)
    stock_map = build_map(prices, listing, layout="pca", offline=True)

    def count_bought(**keywords):
        plan = stock_map.plan(ENERGY, invest=9_000, goal="volatility", screens=False, **keywords)
        return plan.trades.index.isin(["ABX", "ACX"]).sum()

    assert count_bought() == 1
    assert count_bought(pinned={"ABX": 5}) == 1
    assert count_bought(max_similarity=0.9) == 2
    assert count_bought(pinned={"ABX": 5, "ACX": 5}) == 2


@pytest.mark.parametrize("stock_count", [8, 12])
def test_new_money_is_invested_on_short_list_of_clusters(stock_count):
    rng, clusters = np.random.default_rng(2), np.arange(stock_count) % 4
    returns = rng.normal(0, 0.007, (500, 1)) + rng.normal(0, 0.011, (500, 4))[:, clusters]
    returns += rng.normal(0, 0.006, returns.shape)
    tickers = [f"S{'ABCD'[index % 4]}{'ABC'[index // 4]}" for index in range(stock_count)]
    dates = pd.bdate_range(end="2024-12-31", periods=500)
    prices = pd.DataFrame(50 * np.exp(returns.cumsum(axis=0)), dates, tickers)
    stock_map = build_map(prices, layout="pca", offline=True)
    plan = stock_map.plan(parse_tickers("SAA $30,000, SAB $30,000"), invest=10_000)
    assert plan.cash_left < 200
    assert sorted(ticker[1] for ticker in plan.trades.index) == ["B", "C", "D"]


def test_money_stays_in_cash_if_every_purchase_would_do_harm():
    portfolio = parse_tickers("ABX $100,000")
    plan = get_map_with_hedge().plan(portfolio, invest=300_000, largest=0.5)
    assert plan.after.volatility <= plan.before.volatility
    assert "would raise the volatility shown" in plan.notes[0]
    assert (
        get_map_with_hedge().plan(portfolio, invest=300_000, largest=0.5, allow_harm=True).cash_left
        < 500
    )


def test_fixed_order_overrides_no_harm_with_warning():
    portfolio = parse_tickers("ABX $100,000")
    plan = get_map_with_hedge().plan(portfolio, sell=0.6, largest=0.9, pinned={"AAX": 900})
    assert plan.trades["shares"]["AAX"] == 900
    assert plan.after.volatility > plan.before.volatility
    assert any("Your own orders make this plan riskier" in text for text in plan.warnings)


@pytest.mark.parametrize("goal", ["similarity", "volatility"])
def test_well_spread_portfolio_gets_no_trades(goal):
    tickers = get_stock_map().dataset.tickers[:24]
    portfolio = parse_tickers(", ".join(f"{ticker} $10,000" for ticker in tickers))
    plan = get_stock_map().plan(portfolio, sell=0.1, goal=goal)
    assert plan.orders.empty
    assert plan.notes[0].startswith(
        "No trades are worth making: the portfolio is about as diversified"
    )
    assert not get_stock_map().plan(portfolio, sell=0.1, goal=goal, safeguards=False).orders.empty


def test_new_money_alone_sells_nothing():
    assert (get_stock_map().plan(ENERGY, invest=1_000).orders["shares"] > 0).all()


def test_fees_reduce_the_number_of_orders_and_can_rule_out_all():
    free, costly, prohibitive = (
        get_stock_map().plan(ENERGY, sell=0.1, fee=fee) for fee in (0, 15, 500)
    )
    assert 0 < len(costly.orders) < len(free.orders)
    assert costly.total_fees == 15 * len(costly.orders)
    assert costly.total_sold - costly.total_bought - costly.total_fees == pytest.approx(
        costly.cash_left
    )
    assert prohibitive.notes == ("No trades are worth making: the fees would outweigh the gain.",)


def test_broad_index_fund_is_sold_only_if_released_or_ordered():
    portfolio = parse_tickers("VTI $100,000")
    plan = get_fund_map().plan(portfolio, sell=0.1)
    assert plan.orders.empty
    assert "(VTI) are not sold unless you release them" in plan.notes[0]
    assert get_amounts(get_fund_map().plan(portfolio, sell=0.1, release="vti"))["VTI"] < 0
    assert (
        get_fund_map().plan(portfolio, sell=0.1, pinned={"VTI": -50}).trades["shares"]["VTI"] == -50
    )


def test_narrow_fund_is_sold_for_missing_asset_class():
    plan = get_fund_map().plan(parse_tickers("VTI $70,000, XLK $30,000"), sell=0.1)
    assert np.sign(get_amounts(plan)).to_dict() == {"XLK": -1, "BND": 1}


def test_new_money_goes_to_missing_asset_classes():
    plan = get_fund_map().plan(parse_tickers("VTI $100,000"), invest=50_000)
    assert set(plan.trades.index) == {"BND", "VXUS"}
    assert get_amounts(plan).min() > 19_000
    assert "no bonds" in plan.trades["why"]["BND"]


def test_new_money_keeps_mix_unless_largest_weight_is_stated():
    portfolio = parse_tickers("VTI $60,000, VXUS $20,000, BND $20,000")
    amounts = get_amounts(get_fund_map().plan(portfolio, invest=10_000))
    expected = pd.Series({"VTI": 6_000, "VXUS": 2_000, "BND": 2_000})
    assert (amounts[expected.index] > 0.75 * expected).all()
    limited = get_fund_map().plan(portfolio, invest=10_000, largest=0.1)
    assert limited.trades["weight_after"].max() <= 0.1


@pytest.mark.parametrize(("held", "limit"), [(0, 0.05), (3_000, 0.05), (0, 0.12)])
def test_commodities_and_gold_together_stay_within_limit(held, limit):
    portfolio = parse_tickers("AAX $50,000, AEX $50,000" + f", GLD ${held}" * bool(held))
    keywords = {"funds": True, "niche": True, "screens": False, "max_commodities": limit}
    plan = get_fund_map().plan(portfolio, sell=0.4, **keywords)
    weights = get_fund_map().portfolio(plan.holdings).weights
    assert limit - 0.005 < weights.reindex(["GLD", "PDBC"]).sum() <= limit
