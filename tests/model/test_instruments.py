"""Tests for exchange and currency inference and company name matching."""

import pytest

from stockmap.model.exchanges import EXCHANGE_BY_SUFFIX, has_asynchronous_closes
from stockmap.model.instruments import is_same_company, resolve_instrument
from stockmap.model.symbols import to_yahoo_symbol


def test_currency_is_inferred_from_suffix_market_or_pattern():
    expected = {"AAPL": "USD", "BRK.B": "USD", "005930": "KRW", "247540.KQ": "KRW", "BP.L": "GBp"}
    expected |= {"sap.de": "EUR", "7203.T": "JPY", "BTC-EUR": "EUR", "EURGBP=X": "GBP"}
    expected |= {"^N225": "JPY", "OTE.AT": "EUR", "0126Z0": "KRW", "VOD LN": "GBp"}
    expected |= dict.fromkeys(["^XYZ", "X.ZZ", "7203", "My portfolio", ""], "")
    assert {ticker: resolve_instrument(ticker).currency for ticker in expected} == expected
    assert resolve_instrument("7203", "Tokyo").currency == "JPY"
    assert resolve_instrument("CSPX.L", "", "usd").currency == "USD"


@pytest.mark.parametrize("suffix", ["PS", "CA", "IC", "RO", "TL"])
def test_small_markets_do_not_default_to_new_york(suffix):
    assert has_asynchronous_closes(
        resolve_instrument(ticker).exchange for ticker in ("KO", f"X.{suffix}")
    )


@pytest.mark.parametrize("exchange", EXCHANGE_BY_SUFFIX.values(), ids=EXCHANGE_BY_SUFFIX)
def test_suffix_aliases_and_codes_resolve_to_exchange(exchange):
    assert resolve_instrument(f"X.{exchange.suffix}".strip(".")).exchange is exchange
    assert all(resolve_instrument("X", alias).exchange is exchange for alias in exchange.aliases)
    for code in set(exchange.codes) - {"XKRX"}:  # which covers both Korean markets
        assert resolve_instrument(to_yahoo_symbol("X", code)).exchange.calendar == exchange.calendar


@pytest.mark.parametrize(
    ("name", "other", "expected"),
    [
        ("NVIDIA CORP", "NVIDIA Corporation Common Stock", True),
        ("APPLE INC", "Apple", True),
        ("Merck KGaA", "Merck & Co., Inc.", False),
        ("Apple", "Apple Hospitality", False),
    ],
)
def test_company_match_requires_compatible_legal_form(name, other, expected):
    assert is_same_company(name, other) == is_same_company(other, name) == expected
