"""Tests for `download_prices`: results, symbol resolution, partial results and cancellation."""

import threading

import numpy as np
import pandas as pd
import pytest

from stockmap.market_data.download import download_prices
from stockmap.market_data.download_result import DownloadResult
from stockmap.model.instruments import LISTING_COLUMNS
from stockmap.model.messages.download_codes import DownloadCode
from stockmap.model.progress import Progress
from stockmap.model.sectors import FUNDS_SECTOR
from tests.mock_yahoo import make_random_closes

KOREAN_STOCK_FIELDS = {"currency": "KRW", "time_zone": "Asia/Seoul"}


def test_download_returns_adjusted_closes_and_metadata(yahoo, run_download):
    closes = yahoo.add_stock(
        "AAPL", name="Apple", sector="Technology", industry="Consumer Electronics"
    )
    yahoo.add_stock("SPY", type="ETF")
    result = run_download("SPY", "AAPL")
    assert list(result.prices) == list(result.listing.index) == ["SPY", "AAPL"]
    assert list(result.prices.index) == list(closes.index)
    assert result.prices["AAPL"].tolist() == closes.tolist()
    assert tuple(result.listing) == LISTING_COLUMNS
    assert result.listing.loc["AAPL"].tolist()[:6] == [
        "Apple",
        "Information Technology",
        "Consumer Electronics",
        "stock",
        "America/New_York",
        "USD",
    ]
    assert result.listing.loc["SPY", ["sector", "type"]].tolist() == [FUNDS_SECTOR, "fund"]
    assert (result.failures, result.notes, result.stale_reasons) == ({}, (), {})
    assert yahoo.get_requested_symbols("chart") == ["SPY", "AAPL"]
    assert yahoo.get_requested_symbols("search") == ["AAPL"]
    assert len(yahoo.get_requested_symbols("cookie")) <= 1
    *_, cached_result = download_prices(["SPY", "AAPL", "KO"], offline=True)
    pd.testing.assert_frame_equal(cached_result.listing, result.listing)


def test_history_covers_more_than_ten_years(yahoo, run_download):
    yahoo.add_stock("KO", make_random_closes(day_count=3500))
    dates = run_download("KO").prices.index
    assert dates[0] < dates[-1] - pd.DateOffset(years=10)


def test_empty_ticker_list_returns_empty_tables(run_download):
    result = run_download()
    assert result.prices.empty and isinstance(result.prices.index, pd.DatetimeIndex)
    assert tuple(result.listing) == LISTING_COLUMNS
    assert result.listing["market_cap"].dtype == np.float64


def test_aliases_of_one_symbol_share_column_and_request(yahoo, run_download):
    yahoo.add_stock("BRK-B")
    result = run_download("brk.b", "BRK-B", "BRK-B")
    assert list(result.prices) == yahoo.get_requested_symbols() == ["BRK-B"]
    assert result.symbol_by_ticker == {"brk.b": "BRK-B", "BRK-B": "BRK-B"}


@pytest.mark.parametrize("symbol", ["^GSPC", "M&M.NS", "EURUSD=X", "CON", "CON.DE", "NA", "TRUE"])
def test_special_characters_and_reserved_names_round_trip(
    yahoo, run_download, home_directory, symbol
):
    yahoo.add_stock(symbol, sector="Energy")
    assert run_download(symbol).listing.loc[symbol, "sector"] == "Energy"
    assert list(run_download(symbol.lower(), offline=True).prices) == [symbol]
    (cache_path,) = home_directory.rglob("*.parquet")
    assert cache_path.name.partition(".")[0] != "CON"


@pytest.mark.parametrize("ticker", ["../x", "..", "A?b#c", "a/b/cd", "%41", "", "삼성", "A" * 300])
def test_invalid_ticker_causes_no_request_or_file(yahoo, run_download, tmp_path, ticker):
    yahoo.add_stock("A")
    assert "not a symbol" in str(run_download(ticker).failures[ticker])
    assert yahoo.request_log == []
    assert list(tmp_path.rglob("*.*")) == []


def test_korean_code_without_suffix_resolves_to_active_exchange(yahoo, run_download):
    yahoo.add_stock("005930.KS", **KOREAN_STOCK_FIELDS)
    yahoo.add_stock("247540.KQ", **KOREAN_STOCK_FIELDS)
    yahoo.add_stock(
        "196170.KS", type="MUTUALFUND", short_name="196170.KS,0P0001,0", **KOREAN_STOCK_FIELDS
    )
    yahoo.add_stock("196170.KQ", **KOREAN_STOCK_FIELDS)
    yahoo.add_stock("0126Z0.KS", make_random_closes()[:-100], **KOREAN_STOCK_FIELDS)
    yahoo.add_stock("0126Z0.KQ", **KOREAN_STOCK_FIELDS)
    expected_symbols = ["005930.KS", "247540.KQ", "196170.KQ", "0126Z0.KQ"]
    symbol_by_code = {symbol[:6]: symbol for symbol in expected_symbols}
    result = run_download(*symbol_by_code, "999999")
    assert result.symbol_by_ticker == symbol_by_code
    assert "does not know" in str(result.failures["999999"])

    yahoo.request_log.clear()
    assert run_download(*symbol_by_code).symbol_by_ticker == symbol_by_code
    assert yahoo.request_log == []
    run_download(*symbol_by_code, refresh=True)
    assert yahoo.get_requested_symbols() == expected_symbols


def test_long_download_yields_partial_results_and_progress(yahoo, add_stocks):
    symbols = add_stocks(55, sector="Energy")[::-1]
    events = list(download_prices(symbols))
    results = [event for event in events if isinstance(event, DownloadResult)]
    assert [list(result.prices) for result in results] == [
        symbols[:count] for count in (20, 40, 55, 55)
    ]
    assert [result.prices_done for result in results] == [False, False, True, True]
    assert [result.is_complete for result in results] == [False, False, False, True]
    assert set(results[2].listing["sector"]) == {""}
    assert set(results[3].listing["sector"]) == {"Energy"}
    progress_updates = [
        event
        for event in events
        if isinstance(event, Progress) and event.message.startswith("Downloading")
    ]
    assert [(progress.completed, progress.total) for progress in progress_updates] == [
        (completed_count, 55) for completed_count in range(55)
    ]
    assert all(progress.seconds_left is not None for progress in progress_updates)


def test_stale_cached_prices_are_yielded_before_first_request(yahoo, add_stocks, run_download):
    symbols = add_stocks(20, type="ETF")
    run_download(*symbols)
    yahoo.advance_days(3)
    yahoo.request_log.clear()
    result = next(event for event in download_prices(symbols) if isinstance(event, DownloadResult))
    assert list(result.prices) == symbols and yahoo.request_log == []
    assert "Still updating" in str(result.notes[0]) and "3 days old" in str(result.notes[0])
    assert not result.prices_done and not result.stale_reasons


def test_cancelled_download_resumes_without_repeating_requests(yahoo, add_stocks, run_download):
    symbols = add_stocks(6)
    cancel = threading.Event()

    def cancel_on_third_symbol(request):
        if request.symbol == symbols[2]:
            cancel.set()

    yahoo.on_request = cancel_on_third_symbol
    initial_threads = threading.enumerate()
    result = run_download(*symbols, cancel=cancel)
    assert list(result.prices) == symbols[:3]
    assert result.failures == dict.fromkeys(symbols[3:], DownloadCode.CANCELLED())
    assert threading.enumerate() == initial_threads
    assert list(run_download(*symbols).prices) == yahoo.get_requested_symbols() == symbols
