"""Tests that a numeric code without a suffix matches its only listing on a map."""

import pytest

from stockmap import build_map
from stockmap.broker_import.reader import parse_tickers
from tests.factories.markets import build_test_dataset, make_market


@pytest.mark.parametrize(
    ("code", "tickers", "expected"),
    [
        ("7203", ["7203.T"], "7203.T"),
        ("130a", ["130A.T"], "130A.T"),
        ("0700", ["0700.HK"], "0700.HK"),
        ("600519", ["600519.SS"], "600519.SS"),
        ("7203", ["7203.T", "7203"], "7203"),
        ("2330", ["2330.T", "2330.TW"], None),
        ("2330.TW", ["2330.T"], None),
        ("000100", ["000100.SZ"], None),
        ("SAP", ["SAP.DE"], None),
    ],
)
def test_code_matches_only_a_unique_listing(code, tickers, expected):
    prices, _ = make_market(8)
    prices.columns = [*tickers, *prices.columns[len(tickers) :]]
    dataset = build_test_dataset(prices)
    assert dataset.resolve_tickers([code]).get(code) == expected
    assert dataset.universe.resolve_tickers([code]).get(code) == expected


def test_plan_accepts_bare_codes_in_holdings_and_constraints():
    prices, _ = make_market()
    prices.columns = [f"{7201 + index}.T" for index in range(40)]
    stock_map = build_map(1_000 * prices / prices.iloc[-1], layout="pca", offline=True)
    holdings = parse_tickers("7203 1000 shares, 7204 2000 shares")
    plan = stock_map.plan(holdings, invest=100_000, keep="7203", pinned={"7210": 100})
    assert plan.valuation.total_value == pytest.approx(3_000_000)
    assert plan.trades["shares"].to_dict() == {"7210.T": 100}
