"""Tests for sector lookup through the screener and the search endpoint."""

import numpy as np
import pandas as pd
import pytest


def test_long_list_gets_sectors_from_screener(yahoo, add_stocks, run_download, monkeypatch):
    monkeypatch.setattr("stockmap.market_data.yahoo.endpoints.SCREENER_PAGE_SIZE", 20)
    symbols = add_stocks(30, sector="Healthcare")
    yahoo.add_stock("XOM", sector="Energy", exchange="NYQ")
    yahoo.add_stock("SPAC")
    listing = run_download(*symbols, "XOM", "SPAC").listing
    assert listing["sector"].tolist() == [*["Health Care"] * 30, "Energy", ""]
    assert listing.loc[symbols, "market_cap"].eq(1e9).all()
    assert len(yahoo.get_requested_symbols("screener")) == 12
    assert yahoo.get_requested_symbols("search") == ["XOM", "SPAC"]


def test_screener_outage_falls_back_to_search(yahoo, add_stocks, run_download):
    symbols = add_stocks(25, sector="Energy")
    yahoo.inject_outage(kinds=("screener",))
    result = run_download(*symbols)
    assert set(result.listing["sector"]) == {"Energy"} and not result.notes


def test_sector_search_requires_exact_symbol_match(yahoo, run_download):
    yahoo.add_stock("A")
    yahoo.add_stock("AAPL", sector="Technology")
    assert run_download("A").listing.loc["A", "sector"] == ""


def test_empty_sector_is_looked_up_again_after_30_days(yahoo, run_download):
    yahoo.add_stock("SPAC")
    for elapsed_days, expected_search_count in [(0, 1), (1, 1), (30, 2)]:
        yahoo.advance_days(elapsed_days)
        run_download("SPAC")
        assert len(yahoo.get_requested_symbols("search")) == expected_search_count


def test_user_listing_overrides_name_and_sector_without_lookup(yahoo, run_download):
    yahoo.add_stock("005930.KS", name="Samsung", sector="Technology", time_zone="Asia/Seoul")
    yahoo.add_stock("KO", name="Coca-Cola", sector="Consumer Defensive")
    user_listing = pd.DataFrame(
        {"name": ["삼성전자", ""], "sector": ["반도체", np.nan], "market": ["KOSPI", ""]},
        index=["005930", "KO"],
    )
    listing = run_download("005930", "KO", user_listing=user_listing).listing
    assert listing["name"].tolist() == ["삼성전자", "Coca-Cola"]
    assert listing["sector"].tolist() == ["반도체", "Consumer Staples"]
    assert listing.loc["005930.KS", "market"] == "Asia/Seoul"
    assert yahoo.get_requested_symbols("search") == ["KO"]
    assert run_download("005930", offline=True).listing["name"].tolist() == ["Samsung"]


@pytest.mark.parametrize(
    "response", [(429, "Too Many Requests"), (503, "down"), (401, {"error": 1})]
)
def test_failed_sector_lookup_adds_note_and_is_retried_by_next_download(
    yahoo, add_stocks, run_download, response
):
    symbols = add_stocks(6, sector="Energy")
    yahoo.set_retry_delays(3600)
    yahoo.inject_fault(*response, kinds=("search",))
    result = run_download(*symbols)
    assert list(result.prices) == symbols and not result.failures
    assert str(result.notes[0]).startswith("No sector yet for S000")
    assert symbols[-1] not in yahoo.get_requested_symbols("search")
    yahoo.clear_faults()
    assert set(run_download(*symbols).listing["sector"]) == {"Energy"}
