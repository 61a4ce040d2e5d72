"""The currency of typed costs, where a listing overrides the one that the ticker implies."""

import pandas as pd
import pytest

import stockmap
from stockmap.model.fx_rates import FxRateHistory
from stockmap.model.money import Money
from stockmap.model.universe import PriceHistory, build_universe
from stockmap.portfolio.valuation import value_portfolio
from stockmap.tax.tax_model import get_tax_model

HEADER = "Account,Account Type,Ticker,Shares,Purchase Date,Cost Per Share,Currency"


def value_lot(tmp_path, ticker, listing_currency, file_currency=""):
    """Return a valuation and its universe: 100 shares that cost 50 each and are priced at 100."""
    path = tmp_path / "lots.csv"
    path.write_text(f"{HEADER}\nMain,Taxable,{ticker},100,2020-01-02,50,{file_currency}\n")
    closes = pd.DataFrame(100.0, pd.bdate_range(end="2026-07-31", periods=5), [ticker, "BBB"])
    listing = pd.DataFrame({"currency": {ticker: listing_currency}})
    universe = build_universe(PriceHistory(closes), listing)
    return value_portfolio(stockmap.read_holdings(path), universe, FxRateHistory()), universe


@pytest.mark.parametrize(
    ("ticker", "listing_currency", "file_currency", "expected"),
    [
        ("AAA", "EUR", "", Money(5000, "EUR")),
        ("AAA", "GBp", "", Money(50, "GBP")),
        ("AAA.L", "USD", "", Money(5000, "USD")),
        ("AAA.L", "GBp", "", Money(50, "GBP")),
        ("AAA", "EUR", "USD", Money(5000, "USD")),
    ],
)
def test_cost_without_a_currency_is_in_the_quote_currency(
    tmp_path, ticker, listing_currency, file_currency, expected
):
    valuation, _ = value_lot(tmp_path, ticker, listing_currency, file_currency)
    [lot] = valuation.account_positions[0].adjusted_position.lots
    assert lot.cost_basis == expected


def test_tax_is_known_without_an_exchange_rate(tmp_path):
    model = get_tax_model(*value_lot(tmp_path, "AAA", "EUR"), "DE")
    estimate = model.estimate([("Main", "AAA", -100, -10_000)])
    assert estimate.total == pytest.approx((5000 - 1000) * 0.26375)


@pytest.mark.parametrize(("file_currency", "expected_currency"), [("", "EUR"), ("USD", "USD")])
def test_history_without_a_currency_is_in_the_quote_currency(
    tmp_path, file_currency, expected_currency
):
    _, universe = value_lot(tmp_path, "AAA", "EUR")
    path = tmp_path / "trades.csv"
    path.write_text(
        f"Date,Action,Symbol,Quantity,Price,Currency\n2026-07-30,Buy,AAA,10,99,{file_currency}"
    )
    portfolio = stockmap.read_holdings(path, tickers={"AAA": "AAA"})
    valuation = value_portfolio(portfolio, universe, FxRateHistory())
    [lot] = valuation.account_positions[0].adjusted_position.lots
    assert lot.cost_basis == Money(990, expected_currency)
