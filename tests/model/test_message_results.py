"""Results hold message codes and arguments, and their text attributes format those."""

import pytest

from stockmap import build_map
from stockmap.model.messages.backtest_codes import BacktestCode
from stockmap.model.messages.holdings_codes import HoldingsCode
from stockmap.model.messages.order_codes import OrderCode
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.messages.suggestion_codes import SuggestionCode
from stockmap.model.messages.valuation_codes import ValuationCode
from stockmap.model.money import Money
from tests.factories.markets import make_market

PRICES, LISTING = make_market(day_count=900)
HOLDINGS = {"AAX": 0.5, "AEX": 0.3, "ABX": 0.2}


@pytest.fixture(scope="module")
def stock_map():
    return build_map(PRICES, LISTING, years=1, offline=True)


def test_plan_holds_its_binding_constraint(stock_map):
    plan = stock_map.plan(None, invest=10_000, count=2, largest=0.1, fractions=True)
    cash = Money(plan.cash_left, "USD")
    assert plan.messages == (
        OrderCode.CASH_LEFT_CAPACITY(cash=cash, max_new_positions=2, max_weight=0.1),
    )
    assert plan.notes == (
        "8,000 USD stays in cash: 2 new holdings at up to 10% each can take no more. Allow more "
        "stocks or a larger weight.",
    )


def test_plan_holds_the_excluded_fraction_and_its_causes(stock_map):
    plan = stock_map.plan({"AAX": 0.5, "AEX": 0.25, "ZZZ": 0.25})
    causes = [HoldingsCode.ASSETS_WITH_CAUSE(names=["ZZZ"], cause=PriceCode.NOT_IN_UNIVERSE())]
    assert plan.messages == (OrderCode.NO_TRADING_ALLOWED(),)
    assert plan.caveats == (ValuationCode.HOLDINGS_EXCLUDED(part=0.25, causes=causes),)
    assert plan.warnings == [
        "Nothing may be invested or sold, so there are no orders.",
        "These figures leave out 25.0% of the portfolio. ZZZ: It is not in this list.",
    ]


def test_walk_forward_result_holds_counts(stock_map):
    result = stock_map.hold_up(3, HOLDINGS)
    similarity = result.results["similarity"]
    win_count = (similarity["picks"] < similarity["random"]).sum()
    assert result.verdict_message == SuggestionCode.SIMILARITY_VERDICT(
        win_count=win_count, year_count=2
    )
    assert result.summary_messages[0] == SuggestionCode.WALK_FORWARD_PORTFOLIO(
        date_count=2, training_months=12
    )
    assert result.summary_messages[-1] == SuggestionCode.CURRENT_WEIGHTS_USED()


def test_stress_test_holds_its_proxies():
    prices = PRICES.assign(AAX=PRICES["AAX"].iloc[300:])
    result = build_map(prices, LISTING, offline=True).look_back(HOLDINGS)
    (message,) = result.messages
    (proxy,) = message.arguments["proxies"]
    assert (message.code, proxy.code) == (
        BacktestCode.PROXIES_USED.code,
        BacktestCode.STOCK_PROXY.code,
    )
    assert (proxy.arguments["name"], proxy.arguments["day"]) == ("AAX", PRICES.index[300])
    assert result.notes == (str(message),)
