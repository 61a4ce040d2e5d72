"""Tests for provisional prices, download priority and the caching of unknown symbols."""

import threading

import numpy as np
import pandas as pd
import pytest

from stockmap.cli import main
from stockmap.market_data import cache
from stockmap.market_data.download import DownloadPriority, download_prices
from stockmap.market_data.download_result import DownloadResult
from stockmap.market_data.errors import YahooError
from stockmap.market_data.yahoo import client
from stockmap.market_data.yahoo.connection import fetch_json
from stockmap.model.messages.download_codes import DownloadCode
from tests.mock_yahoo import OUTAGE_PAGE, make_random_closes

KOREAN_STOCK_FIELDS = {"currency": "KRW", "time_zone": "Asia/Seoul"}


def collect_results(tickers, priority=None, **options):
    """Run a download with provisional prices enabled, and return all of its results."""
    events = download_prices(
        tickers, priority=priority or DownloadPriority(), include_sectors=False, **options
    )
    return [event for event in events if isinstance(event, DownloadResult)]


def get_provisional_closes(result):
    return result.provisional[0].closes if result.provisional else pd.DataFrame()


def test_request_order_is_required_then_provisional_then_preferred(yahoo, add_stocks):
    symbols = add_stocks(56)
    required_symbols = symbols[-6:]
    preferred_symbols = symbols[30:20:-1]
    priority = DownloadPriority(
        required_tickers=tuple(required_symbols), preferred_tickers=preferred_symbols
    )
    results = collect_results(symbols, priority)
    request_kinds = [
        request.kind for request in yahoo.request_log if request.kind in ("chart", "spark")
    ]
    assert request_kinds == ["chart"] * 6 + ["spark"] * 3 + ["chart"] * 50
    assert yahoo.get_requested_symbols()[:16] == required_symbols + preferred_symbols
    assert sorted(",".join(yahoo.get_requested_symbols("spark")).split(",")) == symbols[:50]
    column_counts = [
        (result.prices.shape[1], get_provisional_closes(result).shape[1]) for result in results
    ]
    assert column_counts == [(6, 0), (6, 50), (20, 36), (40, 16), (56, 0)]
    adjusted_closes = yahoo.stocks["S000"].closes
    # The mock's unadjusted closes are the adjusted closes plus 1.
    assert get_provisional_closes(results[1])["S000"].tolist() == (adjusted_closes + 1).tolist()
    assert results[-1].prices["S000"].tolist() == adjusted_closes.tolist()


def test_no_spark_request_without_priority_or_for_few_unpriced_tickers(
    yahoo, add_stocks, run_download
):
    symbols = add_stocks(45, type="ETF")
    run_download(*symbols[:30])
    yahoo.advance_days(2)
    assert not any(result.provisional for result in collect_results(symbols))
    assert yahoo.get_requested_symbols("spark") == []


def test_provisional_prices_are_not_cached_and_do_not_replace_cached_prices(
    yahoo, add_stocks, run_download
):
    symbols = add_stocks(45, type="ETF")
    run_download(*symbols[:6])
    yahoo.advance_days(2)
    cancel = threading.Event()

    def cancel_on_second_spark_request(request):
        if len(yahoo.get_requested_symbols("spark")) == 2:
            cancel.set()

    yahoo.on_request = cancel_on_second_spark_request
    final_result = collect_results(symbols, cancel=cancel)[-1]
    assert list(final_result.prices) == symbols[:6]
    assert list(get_provisional_closes(final_result)) == symbols[6:]
    assert [symbol for symbol in symbols if cache.read_record(symbol)] == symbols[:6]


def test_provisional_bars_use_exchange_dates_and_exclude_invalid_and_current_bars(
    yahoo, add_stocks
):
    symbols = add_stocks(25)
    today = pd.Timestamp.now("Asia/Seoul").tz_localize(None).normalize()
    spark_closes = pd.Series([5, np.nan, 0, 6, 7], pd.date_range(end=today, periods=5))
    yahoo.add_stock("247540.KQ", spark_closes=spark_closes, **KOREAN_STOCK_FIELDS)
    yahoo.add_stock("247540.KS", type="MUTUALFUND", **KOREAN_STOCK_FIELDS)
    first_result = collect_results([*symbols, "247540", "NOPE", "a/b"])[0]
    history, listing = first_result.provisional
    assert history.closes["247540.KQ"].dropna().to_dict() == spark_closes.iloc[[0, 3]].to_dict()
    assert listing.loc["247540.KQ", "currency"] == "KRW"
    assert list(history.closes) == [*symbols[5:], "247540.KQ"]


def test_batch_of_unknown_symbols_does_not_stop_later_batches(yahoo, add_stocks):
    symbols = add_stocks(30)
    unknown_symbols = [f"NOPE{index}" for index in range(20)]
    first_result = collect_results([*symbols[:25], *unknown_symbols, *symbols[25:]])[0]
    assert list(get_provisional_closes(first_result)) == symbols[5:]


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (429, "Too Many Requests"),
        (503, OUTAGE_PAGE),
        (401, {"finance": {"result": None, "error": {"code": "Unauthorized"}}}),
        (404, {"spark": {"result": None, "error": {"code": "Not Found"}}}),
        (200, OUTAGE_PAGE),
        (200, {"spark": {"result": None}}),
        (200, {"spark": {"result": [{"symbol": "S005", "response": [{"meta": None}]}, 7]}}),
        (200, {"S005": {"timestamp": [1788375900], "close": [1.5], "dataGranularity": 300}}),
        (200, "weekly"),
    ],
)
def test_spark_failure_stops_provisional_requests_only(yahoo, add_stocks, status, body):
    symbols = add_stocks(30, type="ETF")
    if body == "weekly":
        yahoo.granularity = "1wk"
    else:
        yahoo.inject_fault(status, body, kinds=("spark",))
    results = collect_results(symbols)
    assert [result.prices.shape[1] for result in results] == [20, 30]
    assert not any(result.provisional or result.failures for result in results)
    assert len(set(yahoo.get_requested_symbols("spark"))) == 1


def test_provisional_prices_are_dropped_on_symbol_error_and_kept_on_fatal_error(yahoo, add_stocks):
    symbols = add_stocks(30)
    yahoo.inject_fault(404, {"chart": {"result": None}}, symbol="S006", kinds=("chart",))
    yahoo.inject_rate_limit(after=8, kinds=("chart",))
    final_result = collect_results(symbols)[-1]
    provisional_symbols = list(get_provisional_closes(final_result))
    assert provisional_symbols == list(final_result.pending_tickers) == symbols[9:]
    assert final_result.failures["S006"] == DownloadCode.UNKNOWN_SYMBOL()


def test_prioritized_ticker_is_fetched_next_and_yielded_immediately(yahoo, add_stocks):
    symbols = add_stocks(30)
    priority = DownloadPriority()

    def prioritize_during_download(request):
        if request.symbol == "S007":
            priority.prioritize(["S025"])

    yahoo.on_request = prioritize_during_download
    assert list(collect_results(symbols, priority)[1].prices) == [*symbols[:8], "S025"]


def test_mock_spark_serves_v8_format_and_rejects_oversized_batch(yahoo, add_stocks):
    def fetch_spark(version, symbols):
        params = {"symbols": ",".join(symbols), "range": "5y", "interval": "1d"}
        return fetch_json(f"https://query1.finance.yahoo.com/{version}/finance/spark", params)

    symbols = add_stocks(21)
    assert list(fetch_spark("v8", symbols[:20])) == symbols[:20]
    with pytest.raises(YahooError):
        fetch_spark("v7", symbols)


def test_request_slots_are_granted_in_fifo_order(monkeypatch):
    monkeypatch.setattr(client, "REQUEST_INTERVAL_S", 0.0)
    monkeypatch.setattr(client, "_next_request_time", 0.0)
    monkeypatch.setattr(client, "_request_queue", ["earlier ticket"])
    thread = threading.Thread(target=list, args=(client.wait_for_request_slot(threading.Event()),))
    thread.start()
    thread.join(0.05)
    was_blocked = thread.is_alive()
    del client._request_queue[:1]
    thread.join()
    assert was_blocked


def test_unknown_symbol_is_cached_for_seven_days(yahoo, run_download):
    failures = {"NOPE": DownloadCode.UNKNOWN_SYMBOL(), "999999": DownloadCode.UNKNOWN_SYMBOL()}
    steps = [(0, {}, 3), (6, {}, 0), (0, {"refresh": True}, 3), (8, {}, 3)]
    for elapsed_days, options, expected_request_count in steps:
        yahoo.advance_days(elapsed_days)
        yahoo.request_log.clear()
        assert run_download(*failures, **options).failures == failures
        assert len(yahoo.get_requested_symbols()) == expected_request_count
    yahoo.add_stock("NOPE", type="ETF")
    assert list(run_download("NOPE", retry_unknown=True).prices) == ["NOPE"]
    assert cache.read_unknown_marker("NOPE") is None


def test_empty_history_outage_and_unknown_fx_symbol_are_not_cached(yahoo, run_download):
    yahoo.add_stock("EMPTY", make_random_closes()[:0])
    yahoo.add_stock("247540.KQ", **KOREAN_STOCK_FIELDS)
    yahoo.inject_outage(symbol="247540.KQ")
    tickers = "EMPTY", "247540", "XXX=X"
    assert len(run_download(*tickers).failures) == 3
    yahoo.clear_faults()
    yahoo.add_stock("EMPTY")
    yahoo.add_fx_rate("XXX", make_random_closes())
    assert run_download(*tickers).failures == {}


def test_unknown_symbol_with_cached_prices_is_requested_once_per_day(yahoo, run_download):
    yahoo.add_stock("GONE", type="ETF")
    run_download("GONE")
    del yahoo.stocks["GONE"]
    for elapsed_days in (2, 0, 2):
        yahoo.advance_days(elapsed_days)
        assert run_download("GONE").stale_reasons == {"GONE": DownloadCode.UNKNOWN_SYMBOL()}
    assert yahoo.get_requested_symbols() == ["GONE"] * 3


def test_renamed_ticker_is_explained_when_cached_as_unknown(yahoo, run_download):
    for _ in range(2):
        assert "BNY" in str(run_download("BK").failures["BK"])
    assert yahoo.get_requested_symbols() == ["BK"]


def test_refreshing_cached_required_tickers_yields_no_extra_result(yahoo, add_stocks, run_download):
    symbols = add_stocks(32, type="ETF")
    run_download(*symbols)
    yahoo.request_log.clear()
    priority = DownloadPriority(required_tickers=("S030", "S031"))
    request_counts = [
        len(yahoo.get_requested_symbols())
        for event in download_prices(symbols, priority=priority, refresh=True)
        if isinstance(event, DownloadResult)
    ]
    assert request_counts == [0, 20, 32]


def test_fetch_command_skips_provisional_prices_and_refetches_only_on_refresh(yahoo, add_stocks):
    arguments = ["fetch", *add_stocks(30, type="ETF"), "NOPE"]
    for flags, expected_request_count in [([], 31), ([], 31), (["--refresh"], 62)]:
        with pytest.raises(SystemExit, match="0"):
            main([*arguments, *flags])
        assert len(yahoo.get_requested_symbols()) == expected_request_count
        assert yahoo.get_requested_symbols("spark") == []
