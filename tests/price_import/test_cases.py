"""Tests of sample files in real sites' and brokers' formats against expected results."""

import json
from pathlib import Path

import pandas as pd
import pytest

from stockmap.broker_import.reader import read_holdings
from stockmap.price_import.reader import read_prices
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils.errors import InputError, MissingTickerError
from tests.file_readers import read_prices_or_holdings

CASES = Path(__file__).parent / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text("utf-8"))


def get_case_names(kind):
    return [name for name, case in EXPECTED.items() if case["kind"] == kind]


@pytest.mark.parametrize(
    "read", [read_prices, lambda path: read_prices_or_holdings(path).history.closes]
)
@pytest.mark.parametrize("name", get_case_names("prices"))
def test_price_files_match_expected(name, read):
    expected = pd.read_csv(CASES / "expected" / EXPECTED[name]["expect"], index_col=0)
    expected.index = pd.to_datetime(expected.index)
    prices = read(CASES / name)
    pd.testing.assert_frame_equal(
        prices, expected.astype(float), check_like=True, atol=1e-3, rtol=0
    )
    assert prices.index.is_monotonic_increasing
    assert bool(read_prices_or_holdings(CASES / name).notes) == (
        name in ("nse_india", "Apple Stock Price History.csv")
    )


@pytest.mark.parametrize("read", [read_holdings, read_prices_or_holdings])
@pytest.mark.parametrize("name", get_case_names("holdings"))
def test_holdings_files_match_expected(name, read):
    portfolio = read(CASES / name)
    weights = EXPECTED[name]["weights"]
    assert portfolio.tickers == EXPECTED[name]["tickers"]
    assert portfolio.weights == (pytest.approx(weights, abs=1e-6) if weights else weights)
    assert bool(portfolio.notes) == (name == "IVV_holdings.csv")


@pytest.mark.parametrize("name", get_case_names("holdings"))
def test_holdings_are_not_prices(name):
    with pytest.raises(InputError, match=name):
        read_prices(CASES / name)


@pytest.mark.parametrize("name", get_case_names("prices"))
def test_prices_are_not_holdings(name):
    with pytest.raises(InputError):
        read_holdings(CASES / name)


def test_file_without_ticker_raises_missing_ticker_error():
    path = CASES / "HistoricalData_1715342400000.csv"
    with pytest.raises(MissingTickerError, match="ticker") as error:
        read_prices_or_holdings(path)
    assert error.value.unnamed == (path.name,)
    assert list(
        read_prices_or_holdings(path, ParseOptions({path.name: "brk.b"})).history.closes
    ) == ["BRK-B"]
    assert read_prices(path, ticker="aapl")["AAPL"].iloc[-1] == 40.2


def test_known_isins_resolve_without_override():
    portfolio = read_prices_or_holdings(CASES / "degiro")
    assert portfolio.weights == pytest.approx(
        {"AAPL": 953.25 / 2636.45, "ALV.DE": 1683.2 / 2636.45}
    )
    assert read_holdings(CASES / "degiro", {"APPLE INC": "apc.de"}).tickers == ["APC.DE", "ALV.DE"]


def test_holding_with_empty_override_is_excluded():
    portfolio = read_holdings(CASES / "degiro", tickers={"APPLE INC": "AAPL", "ALLIANZ SE": ""})
    assert portfolio.tickers == ["AAPL"]
    assert "ALLIANZ SE" in portfolio.notes[0]


@pytest.mark.parametrize(
    ("name", "shares", "cash"),
    [
        ("Portfolio_Positions_May-09-2024.csv", 160.125, 2500 + 310.55 - 45.10),
        ("Individual-Positions-2024-05-09-170500.csv", 75, 4650.37),
        ("U0000000_20240102_20240509.csv", 150, 820.5),
    ],
)
def test_broker_quantities_and_cash_are_preserved(name, shares, cash):
    portfolio = read_holdings(CASES / name)
    assert portfolio.shares["AAPL"] == shares
    assert portfolio.cash == {"USD": pytest.approx(cash)}
    assert portfolio.account_currency == "USD"
