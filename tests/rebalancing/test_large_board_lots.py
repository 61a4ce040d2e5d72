"""Tests of plans for small portfolios, in which one board lot is a large fraction of the value."""

import numpy as np
import pytest

from stockmap import build_map
from stockmap.broker_import.reader import parse_tickers
from tests.factories.markets import make_market

# At 3,000 JPY a share, a board lot costs 300,000 JPY.
SMALL_PORTFOLIO = "7000.T 300 shares, 7004.T 100 shares, 7008.T 100 shares"
MEDIUM_PORTFOLIO = ", ".join(f"{code}.T 300 shares" for code in (7000, 7004, 7008, 7012))


def create_plan(holdings, price_by_ticker=None, stock_count=40, **keywords):
    """Plan on a Tokyo map whose last prices are 3,000 JPY, except for `price_by_ticker`."""
    prices, _ = make_market(stock_count)
    prices.columns = [f"{7000 + index}.T" for index in range(stock_count)]
    last_prices = np.array([(price_by_ticker or {}).get(ticker, 3_000) for ticker in prices])
    stock_map = build_map(prices / prices.iloc[-1] * last_prices, layout="pca", offline=True)
    return stock_map.plan(parse_tickers(holdings), allow_harm=True, **keywords)


@pytest.mark.parametrize(
    ("keywords", "expected_note"),
    [
        (
            {"sell": 0.1},
            "No board lot fits the 150,000 JPY that may be sold: the smallest possible sale, of "
            "7004.T, is 299,000 JPY. Allow at least 20% to be sold, or add money.",
        ),
        (
            {"invest": 100_000},
            "No board lot fits the 100,000 JPY available: the cheapest, of 7001.T, costs "
            "250,000 JPY. Add money, or allow more to be sold.",
        ),
        (
            {"sell": 0.5},
            "No board lot fits the maximum weight of 10%: even one lot of 7001.T would bring it "
            "to 16.7% of the portfolio. Raise that limit.",
        ),
    ],
)
def test_plan_without_orders_names_the_limit_that_a_lot_exceeds(keywords, expected_note):
    prices = {"7001.T": 2_500, "7004.T": 2_990, "7008.T": 3_010}
    plan = create_plan(SMALL_PORTFOLIO, prices, goal="volatility", **keywords)
    assert plan.trades.empty
    assert plan.notes == (expected_note,)


def test_max_weight_is_named_if_only_a_useless_lot_is_within_it():
    plan = create_plan(SMALL_PORTFOLIO, {"7012.T": 100}, goal="volatility", sell=0.2)
    assert plan.notes == (
        "The board lots that are worth buying exceed the maximum weight of 10%. Raise that limit.",
    )


def test_raising_the_named_limits_gives_orders():
    plan = create_plan(SMALL_PORTFOLIO, sell=0.2, largest=0.2)
    assert plan.trades["shares"].tolist() == [-100, 100]


@pytest.mark.parametrize(
    ("keywords", "expected_shares"),
    [
        ({"invest": 300_000}, [100]),
        ({"invest": 650_000}, [100, 100]),
        ({"sell": 0.1}, [-100, 100]),
    ],
)
def test_single_lot_may_exceed_the_purchase_cap(keywords, expected_shares):
    plan = create_plan(MEDIUM_PORTFOLIO, **keywords)
    assert plan.trades["shares"].tolist() == expected_shares
    assert "share of the purchases is lifted for 70" in plan.notes[0]


def test_purchase_cap_applies_if_the_money_buys_three_lots():
    plan = create_plan(MEDIUM_PORTFOLIO, invest=900_000)
    assert plan.trades["shares"].tolist() == [100, 100, 100]
    assert plan.notes == ()


def test_affordable_lots_are_found_among_many_unaffordable_ones():
    # These are in the holdings' sector, so they rank last and are more similar than the median.
    prices = dict.fromkeys(["7016.T", "7020.T", "7024.T"], 1_000)
    plan = create_plan(MEDIUM_PORTFOLIO, prices, 200, invest=300_000, goal="volatility")
    assert plan.trades["shares"].to_dict() == dict.fromkeys(prices, 100)
    plan = create_plan(MEDIUM_PORTFOLIO, prices, 200, invest=100_000)
    assert plan.trades["shares"].tolist() == [100]
