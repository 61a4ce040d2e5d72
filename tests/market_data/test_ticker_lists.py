"""Tests for the named ticker lists: indices, funds and the largest stocks of an exchange."""

import re
import subprocess
import sys
import threading

import pandas as pd
import pytest

from stockmap.catalog.index_members import MEMBERS_AS_OF_MONTH, RENAMED_TICKERS
from stockmap.catalog.security_index import load_index_members
from stockmap.market_data.download import download_prices
from stockmap.market_data.ticker_lists import (
    BUILT_IN_LIST_TITLES,
    EXCHANGE_LIST_TITLES,
    INDEX_LIST_TITLES,
    compute_membership_scores,
    get_list_title,
    load_list_members,
)
from stockmap.model.instruments import LISTING_COLUMNS, Security, resolve_instrument
from stockmap.model.sectors import GICS_SECTORS
from stockmap.model.security_type import SecurityType, classify_security, is_niche_fund
from stockmap.utils.errors import InputError

CURRENCY_BY_FUND_LIST = {"us-funds": "USD", "eu-funds": "EUR"}
# The other indices have their size in their key.
SIZE_BY_INDEX = {"dow": 30, "dax": 40, "mdax": 47, "tecdax": 30, "aex": 25, "smi": 20}


def load_listing(name):
    listing, _ = load_list_members(name)
    return listing


@pytest.mark.parametrize(
    "key", [key for key in BUILT_IN_LIST_TITLES if key not in CURRENCY_BY_FUND_LIST]
)
def test_index_has_expected_size_and_yahoo_symbols(key):
    listing = load_listing(key)
    expected_size = SIZE_BY_INDEX.get(key) or int(re.search(r"\d+", key)[0])
    # A few companies have two share classes.
    assert expected_size <= len(listing) <= expected_size * 1.01 + 1
    assert listing.index.name == "ticker" and listing.index.is_unique
    assert tuple(listing) == LISTING_COLUMNS and listing["name"].ne("").all()
    assert listing.index.str.fullmatch(r"[A-Z0-9]+(-[A-Z]+)?(\.([A-Z]{2}|L|T))?").all()


@pytest.mark.parametrize(("key", "currency"), CURRENCY_BY_FUND_LIST.items())
def test_fund_list_covers_asset_classes_in_one_currency(key, currency):
    listing = load_listing(key.upper())
    assert "funds" in get_list_title(key) and tuple(listing) == LISTING_COLUMNS
    for ticker, name in listing["name"].items():
        assert classify_security(ticker, name, "", "", "fund") is SecurityType.FUND
        assert not is_niche_fund(name, "")
        assert resolve_instrument(ticker).currency == currency
    for keyword in ["World", "Emerging", "Treasury", "Aggregate", "Gold", "Commodity"]:
        assert listing["name"].str.contains(keyword).any()


def test_known_errors_in_index_data_are_corrected():
    assert "AIR.DE" in load_listing("DAX").index
    assert "BT-A.L" in load_listing("ftse100").index
    sp500 = load_listing("sp500")
    assert sp500.loc["BRK-B", "sector"] == "Financials"
    assert sp500.loc["DUK", "sector"] in ("", "Utilities")  # its tags also include Energy
    assert sp500["sector"].isin(GICS_SECTORS).mean() > 0.9


def test_large_cap_and_smaller_cap_indices_are_disjoint():
    for large_cap_key, smaller_cap_key in [("dax", "mdax"), ("sp500", "sp600")]:
        large_cap_symbols = load_listing(large_cap_key).index
        assert large_cap_symbols.intersection(load_listing(smaller_cap_key).index).empty


def test_index_note_reports_month_of_library_data():
    from pytickersymbols.indices_data import INDICES

    _, index_notes = load_list_members("dow")
    _, fund_notes = load_list_members("us-funds")
    assert f"as of {pd.Timestamp(MEMBERS_AS_OF_MONTH):%B %Y};" in str(index_notes[0])
    assert fund_notes == ()
    # The library's entries quote Wikipedia text such as "founded 34 years ago (1991-09-21)", so the
    # latest anniversary dates the data.
    matches = re.findall(r"; (\d+) years ago \( (\d{4})-(\d\d)-\d\d \)", str(INDICES))
    year, month = max((int(age) + int(year), month) for age, year, month in matches)
    assert pd.Timestamp(f"{year}-{month}") == pd.Timestamp(MEMBERS_AS_OF_MONTH)


def test_indices_use_new_ticker_for_every_rename():
    members = {symbol for key in INDEX_LIST_TITLES for symbol in load_listing(key).index}
    assert members >= set(RENAMED_TICKERS.values()) and not members & RENAMED_TICKERS.keys()
    assert load_listing("sp500").loc["BNY", "sector"] == "Financials"
    assert compute_membership_scores()["BK"] == compute_membership_scores()["BNY"]


def test_isin_and_name_resolve_to_new_ticker_and_old_ticker_to_itself():
    security_index = load_index_members()
    isin_matches = security_index.find_by_code(Security(code="US0640581007"))
    assert [match.ticker for match in isin_matches] == ["BNY"]
    assert [match.ticker for match in security_index.find_by_name("Phoenix Group")] == ["SDLF.L"]
    assert [match.ticker for match in security_index.find_by_symbol("PHNX")] == ["PHNX.L"]


def test_renamed_ticker_from_user_is_not_substituted(yahoo):
    yahoo.add_stock("BNY")
    *_, result = download_prices(["BK"], list_listing=load_listing("sp500"))
    assert result.prices.empty and yahoo.get_requested_symbols() == ["BK"]
    assert "now trades as BNY" in str(result.failures["BK"])


def test_get_list_title_recognises_only_list_names():
    assert get_list_title(" SP500 ") == "S&P 500"
    assert get_list_title("DOW") == "Dow Jones"
    assert get_list_title("kospi") == "KOSPI, largest 200"
    assert get_list_title("KOSDAQ:50") == "KOSDAQ, largest 50"
    for name in ["AAPL", "", "sp500:10", "kospi:", "NYSE:KO", "KOSPI:005930", "KOSDAQ:247540"]:
        assert get_list_title(name) is None


@pytest.mark.parametrize("name", ["sdax", "kospi:0", "kospi:10001"])
def test_invalid_list_name_is_rejected(name):
    with pytest.raises(InputError, match="Choose"):
        load_list_members(name)


def test_import_does_not_load_slow_dependencies():
    slow_modules = "{'pandas', 'yfinance', 'pytickersymbols'}"
    script = (
        "import sys, stockmap.market_data.ticker_lists\n"
        f"assert not {slow_modules} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.fixture
def kospi_symbols(yahoo):
    """The symbols of 600 mock KOSPI stocks, in descending order of market cap."""
    symbols = [f"{index:06}.KS" for index in range(600)]
    for market_cap, symbol in enumerate(symbols, 1):
        yahoo.add_stock(symbol, pd.Series(), exchange="KSC", currency="KRW", market_cap=market_cap)
    yahoo.add_stock("247540.KQ", exchange="KOE")
    return symbols[::-1]


def test_exchange_list_is_paginated_and_cached(yahoo, kospi_symbols):
    listing = load_listing("kospi:300")
    assert list(listing.index) == kospi_symbols[:300]
    assert listing.iloc[0][["currency", "market_cap"]].tolist() == ["KRW", 600]
    pd.testing.assert_frame_equal(load_listing("kospi"), listing[:200])
    assert len(yahoo.get_requested_symbols("screener")) == 2
    for _ in range(2):
        assert list(load_listing("kospi:5000").index) == kospi_symbols
    assert len(yahoo.get_requested_symbols("screener")) == 5


@pytest.mark.parametrize("key", EXCHANGE_LIST_TITLES)
def test_yfinance_accepts_every_exchange_code(yahoo, key):
    with pytest.raises(InputError, match="listed no stocks"):
        load_list_members(key)


def test_nasdaq_includes_all_tiers_and_secondary_symbols_are_excluded(yahoo):
    exchanges = {"A": "NMS", "B": "NGM", "C": "NCM", "A-PB": "NMS", "BP.L": "LSE", "0R2V.L": "LSE"}
    for symbol, exchange in exchanges.items():
        yahoo.add_stock(symbol, exchange=exchange)
    assert list(load_listing("nasdaq").index) == ["A", "B", "C"]
    assert list(load_listing("lse").index) == ["BP.L"]


def make_quote(symbol, name, currency, reporting_currency, turnover, **overrides):
    """Return a screener quote whose daily volume is `turnover` times its shares outstanding."""
    return {
        "symbol": symbol,
        "longName": name,
        "sharesOutstanding": 10**9,
        "averageDailyVolume3Month": turnover * 10**9,
        "currency": currency,
        "financialCurrency": reporting_currency,
        "regularMarketPrice": 50,
    } | overrides


# Each case is (is_primary_listing, quote).
SCREENER_CASES = [
    (False, make_quote("4338.HK", "Microsoft", "HKD", "USD", 0)),
    (False, make_quote("GNE.PA", "GE Aerospace", "EUR", "USD", 2e-6)),
    (False, make_quote("DEAD.PA", "From next door", "EUR", "EUR", 1e-8)),
    (
        False,
        make_quote("LULU.TO", "lululemon", "CAD", "USD", 1e-3, shortName="LULULEMON CDR (CAD HE"),
    ),
    (False, make_quote("GOOG", "Alphabet", "USD", "USD", 4e-3)),
    (True, make_quote("GOOGL", "Alphabet", "USD", "USD", 6e-3)),
    (True, make_quote("BRK-A", "Dear shares", "USD", "USD", 1e-5, regularMarketPrice=700_000)),
    (False, make_quote("BRK-B", "Dear shares", "USD", "USD", 1e-3)),
    (True, make_quote("0700.HK", "Tencent", "HKD", "CNY", 2e-3)),
    (False, make_quote("80700.HK", "Tencent", "CNY", "CNY", 1e-5)),
    (True, make_quote("SHEL.L", "Shell", "GBp", "USD", 2e-3)),
    (True, make_quote("CDI.PA", "Mostly one family's", "EUR", "EUR", 2e-5)),
    (True, make_quote("FEW.L", "Mostly another family's", "GBp", "GBP", 2e-5)),
    (True, {"symbol": "NEW"}),
    (True, {"symbol": "NEWER"}),
]


def test_exchange_list_contains_only_primary_listings(yahoo):
    quotes = [quote for _, quote in SCREENER_CASES]
    yahoo.inject_fault(200, {"finance": {"result": [{"total": len(quotes), "quotes": quotes}]}})
    expected_symbols = [quote["symbol"] for is_primary, quote in SCREENER_CASES if is_primary]
    assert list(load_listing("paris").index) == expected_symbols


def test_excluded_listings_are_replaced_from_later_pages(yahoo, kospi_symbols):
    for symbol in kospi_symbols[1:200]:
        yahoo.stocks[symbol].name = yahoo.stocks[kospi_symbols[0]].name
    assert list(load_listing("kospi").index) == [kospi_symbols[0], *kospi_symbols[200:399]]


def test_pagination_stops_on_repeated_page(yahoo):
    yahoo.inject_fault(
        200, {"finance": {"result": [{"total": 10**6, "quotes": [{"symbol": "KO"}]}]}}
    )
    assert list(load_listing("nyse").index) == ["KO"]
    assert len(yahoo.get_requested_symbols("screener")) == 2


def test_screener_rate_limit_is_retried_after_backoff(yahoo, kospi_symbols):
    yahoo.inject_rate_limit(after=1, times=4)
    assert list(load_listing("kospi:300").index) == kospi_symbols[:300]


def test_offline_falls_back_to_stale_list_with_note(yahoo, kospi_symbols):
    with pytest.raises(InputError, match=r"KOSPI.*offline"):
        load_list_members("kospi", offline=True)
    _, notes = load_list_members("kospi")
    assert notes == ()
    yahoo.advance_days(2)
    yahoo.go_offline()
    listing, notes = load_list_members("kospi:400")
    assert list(listing.index) == kospi_symbols[:250]
    assert re.search("offline.*only 250.*2 days old", str(notes[0]))


def test_cancel_interrupts_backoff(yahoo):
    yahoo.inject_rate_limit()
    yahoo.set_retry_delays(3600)
    cancel = threading.Event()

    def cancel_on_backoff(progress):
        if progress.seconds_left:
            cancel.set()

    with pytest.raises(InputError, match="cancelled"):
        load_list_members("kospi", cancel=cancel, on_progress=cancel_on_backoff)
    assert len(yahoo.get_requested_symbols("screener")) == 2


def test_list_entry_keeps_yahoo_name_and_is_ignored_for_different_company(yahoo):
    yahoo.add_stock("MHK", name="Mohawk Industries, Inc.", sector="Consumer Cyclical")
    yahoo.add_stock("KO", name="The Coca-Cola Company", sector="Technology")
    entries = {"MHK": ["Globe Life", "Financials"], "KO": ["Coca-Cola", "Consumer Staples"]}
    listing = pd.DataFrame(entries, ["name", "sector"]).T
    *_, list_result = download_prices(entries, list_listing=listing)
    assert list_result.listing[["name", "sector"]].to_numpy().tolist() == [
        ["Mohawk Industries, Inc.", "Consumer Discretionary"],
        ["The Coca-Cola Company", "Consumer Staples"],
    ]
    *_, user_result = download_prices(entries, user_listing=listing)
    assert user_result.listing.loc["MHK", "name"] == "Globe Life"


def test_reit_has_real_estate_sector_and_is_classified_as_stock():
    row = load_listing("sp500").loc["FRT"]
    assert row["sector"] == "Real Estate"
    assert classify_security("FRT", row["name"], "", "", "stock") is SecurityType.STOCK
