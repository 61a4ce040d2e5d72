"""Tests for ticker symbol normalization."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yfinance.const import _MIC_TO_YAHOO_SUFFIX

from stockmap.model.instruments import resolve_instrument
from stockmap.model.symbols import is_ticker_like, to_yahoo_symbol

YAHOO_SYMBOLS = (
    "A NA TRUE BRK-B BAC-PK SAP.DE BT-A.L 7203.T 0700.HK 005930 005930.KS 0126Z0.KS 600519.SS "
    "M&M.NS BAJAJ-AUTO.NS VOLV-B.ST REI-UN.TO ABC.V BMW.F 6488.TWO ^GSPC ^STOXX50E EURUSD=X GC=F "
    "BTC-USD DX-Y.NYB 0P0000XYZ1.L"
)
VARIANTS_BY_SYMBOL = {
    "BRK-B": [
        " brk.b ",
        "BRK/B",
        "BRK B",
        "BRKB",
        "BRKb",
        "NYSE:BRK.B",
        "BRK/B US Equity",
        "brk-b.us",
    ],
    "AAPL": ["$aapl", "AAPL.O", "AAPL:NASDAQ", "AAPL:xnas", "AAPL US", "ＡＡＰＬ", "AAPL."],
    "BAC-PK": ["BAC.PRK", "BAC^K", "BAC PRK"],
    "SAP.DE": ["XETR:SAP", "SAP GY Equity", "SAP.XETRA"],
    "BP.L": ["LSE:BP.", "BP/ LN Equity", "bp.uk", "BP."],
    "BT-A.L": ["BT.A.L", "LON:BT.A"],
    "REI-UN.TO": ["TSX:REI.UN", "TSE:REI.UN", "REI.UN:CA", "CA:REI.UN"],
    "7203.T": ["TSE:7203", "7203.JP", "7203 JT Equity"],
    "0700.HK": ["700.HK", "00700.HK", "HKEX:700"],
    "005930": ['="005930"', "'005930", "A005930", "KRX:005930"],
    "005930.KS": ["5930.KS", "005930 KS Equity"],
    "600519.SS": ["600519.SH", "sh600519"],
}


@pytest.mark.parametrize("symbol", YAHOO_SYMBOLS.split())
def test_yahoo_symbols_are_unchanged(symbol):
    assert to_yahoo_symbol(symbol) == to_yahoo_symbol(symbol.lower()) == symbol
    assert is_ticker_like(symbol)


@pytest.mark.parametrize("suffix", sorted(set(_MIC_TO_YAHOO_SUFFIX.values()) - {""}))
def test_every_yahoo_suffix_is_unchanged_and_has_an_exchange(suffix):
    ticker = f"ECOPETROL.{suffix}"
    instrument = resolve_instrument(ticker)
    assert (to_yahoo_symbol(ticker), instrument.exchange.suffix) == (ticker, suffix)
    assert is_ticker_like(ticker) and instrument.currency


@pytest.mark.parametrize("symbol", VARIANTS_BY_SYMBOL)
def test_variants_convert_to_yahoo_symbol(symbol):
    assert {to_yahoo_symbol(text) for text in VARIANTS_BY_SYMBOL[symbol]} == {symbol}


@pytest.mark.parametrize(
    "text",
    ["", "Apple Inc.", "US0378331005", "912828XG0", "2024-01-02", "12.5", "30%", "7", "삼성전자",
     "prices.csv", "data/AAPL", "list.txt", "MARS:AAPL"],
)  # fmt: skip
def test_non_tickers_are_rejected(text):
    assert not is_ticker_like(text)


@given(st.text("ABLTUSKab019.:-/^$ ", max_size=12) | st.text())
def test_normalization_is_idempotent(text):
    symbol = to_yahoo_symbol(text)
    if is_ticker_like(text):
        assert to_yahoo_symbol(symbol) == symbol
