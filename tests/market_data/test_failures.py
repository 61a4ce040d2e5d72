"""Tests for throttling, retries and error reporting when Yahoo, the network or the host fails."""

import errno
import os
import subprocess
import sys
import threading

import pytest
from curl_cffi import CurlECode, requests

from stockmap.cli import main
from stockmap.market_data.download import download_prices
from stockmap.market_data.ticker_lists import load_list_members
from stockmap.market_data.yahoo import client, connection
from stockmap.model.progress import Progress
from stockmap.utils import error_log
from stockmap.utils.errors import InputError
from tests.mock_yahoo import OUTAGE_PAGE, Route, make_random_closes

SERVER_ERROR_BODY = {
    "chart": {"result": None, "error": {"code": "Internal", "description": "Oops"}}
}
INVALID_CRUMB_BODY = {"finance": {"result": None, "error": {"description": "Invalid Crumb"}}}
BAD_RESPONSES = [
    (503, OUTAGE_PAGE),
    (200, OUTAGE_PAGE),
    (404, "<html>Not found on this server</html>"),
    (500, SERVER_ERROR_BODY),
    (200, {"chart": {"result": [{"meta": {}}], "error": None}}),
    (200, '{"chart": {"resu'),
]


@pytest.fixture
def inject_curl_error(yahoo, monkeypatch):
    """A function that makes every request raise an error, and returns a log of request URLs."""

    def patch_request(error):
        requested_urls = []

        def fail_request(session, method, url, **options):
            requested_urls.append(url)
            raise error

        monkeypatch.setattr(requests.Session, "request", fail_request)
        return requested_urls

    return patch_request


@pytest.fixture
def without_cookie(yahoo, run_download):
    """Clear yfinance's cookie and crumb, as at the start of a process."""
    from yfinance import cache
    from yfinance.data import YfData

    run_download("WARM-UP")
    cache.get_cookie_cache().store("curlCffi", None)
    with connection.open_connection():
        YfData()._cookie = YfData()._crumb = None
    yahoo.request_log.clear()


@pytest.fixture
def uncached_connection(monkeypatch):
    """Repeat the connection's setup for every request, so that its errors can be tested."""
    monkeypatch.setattr(connection, "_create_connection", connection._create_connection.__wrapped__)


def get_local_failure_message(yahoo, run_download):
    """Return the common error of two tickers, asserting that neither request reached Yahoo."""
    yahoo.add_stock("KO")
    (message,) = set(map(str, run_download("KO", "PEP").failures.values()))
    assert (
        "outage" not in message and "offline" not in message and not yahoo.get_requested_symbols()
    )
    return message


def test_retry_requests_only_the_unknown_symbol(yahoo, run_download):
    yahoo.add_stock("KO")
    result = run_download("NOPE", "KO")
    assert list(result.prices) == ["KO"]
    assert "does not know this symbol" in str(result.failures["NOPE"])
    yahoo.add_stock("NOPE")
    assert run_download("NOPE", "KO", retry_unknown=True).failures == {}
    assert yahoo.get_requested_symbols() == ["NOPE", "KO", "NOPE"]


@pytest.mark.parametrize("closes", [make_random_closes()[:0], make_random_closes() * float("nan")])
def test_symbol_without_prices_is_reported(yahoo, run_download, closes):
    yahoo.add_stock("NEW", closes)
    assert "knows this symbol but has no prices" in str(run_download("NEW").failures["NEW"])


def test_rate_limit_is_retried_after_backoff(yahoo, add_stocks, run_download):
    symbols = add_stocks(5)
    yahoo.inject_rate_limit(after=2, times=6)
    result = run_download(*symbols)
    assert list(result.prices) == symbols and not result.failures
    assert yahoo.get_requested_symbols() == [*symbols[:2], *[symbols[2]] * 7, *symbols[3:]]


def test_persistent_rate_limit_stops_download_and_allows_resume(yahoo, add_stocks, run_download):
    symbols = add_stocks(5)
    yahoo.inject_rate_limit(after=2)
    result = run_download(*symbols)
    assert list(result.failures) == symbols[2:]
    assert all("rate limit" in str(reason) for reason in result.failures.values())
    assert set(yahoo.get_requested_symbols()) == set(
        symbols[:3]
    ) and not yahoo.get_requested_symbols("search")
    yahoo.clear_faults()
    yahoo.request_log.clear()
    assert not run_download(*symbols).failures
    assert yahoo.get_requested_symbols() == symbols[2:]


def test_backoff_reports_progress_blocks_other_downloads_and_is_cancellable(yahoo, add_stocks):
    symbols = add_stocks(2)
    yahoo.inject_rate_limit(times=2)
    yahoo.set_retry_delays(3600)
    for symbol in symbols:
        cancel = threading.Event()
        for event in download_prices([symbol], cancel=cancel):
            if isinstance(event, Progress) and "rate limit" in event.message:
                assert event.seconds_left > 60 and event.total == 1
                cancel.set()
        assert event.is_complete and "cancelled" in str(event.failures[symbol])
    assert symbols[1] not in yahoo.get_requested_symbols()


def test_requests_are_throttled(yahoo, monkeypatch):
    class FakeClock(threading.Event):
        """Replaces both the `time` module and the cancel event, so that waits advance the clock."""

        elapsed_s = 0.0

        def monotonic(self):
            return self.elapsed_s

        def wait(self, timeout):
            self.elapsed_s += timeout

    clock = FakeClock()
    monkeypatch.setattr(client, "time", clock)
    monkeypatch.setattr(client, "REQUEST_INTERVAL_S", 0.5)
    request_times = []

    def record_request_time(request):
        if request.kind == "chart":
            request_times.append(clock.elapsed_s)

    yahoo.on_request = record_request_time
    events = list(download_prices("ABCD", cancel=clock))
    assert request_times == [0, 0.5, 1, 1.5]
    assert events[-2].seconds_left == 0.5


@pytest.mark.parametrize(
    ("exception_name", "curl_code", "curl_message", "expected_text"),
    [
        ("DNSError", CurlECode.COULDNT_RESOLVE_HOST, "Could not resolve host", "offline"),
        ("ConnectionError", CurlECode.COULDNT_CONNECT, "Failed to connect", "offline"),
        ("Timeout", CurlECode.OPERATION_TIMEDOUT, "Connection timed out after 5001", "offline"),
        ("ProxyError", CurlECode.COULDNT_RESOLVE_PROXY, "Could not resolve proxy", "proxy"),
        ("SSLError", CurlECode.PEER_FAILED_VERIFICATION, "unknown issuer", "curl error 60"),
    ],
)
def test_network_error_fails_all_tickers_after_one_request(
    inject_curl_error, run_download, capfd, exception_name, curl_code, curl_message, expected_text
):
    exception_type = getattr(requests.exceptions, exception_name)
    requested_urls = inject_curl_error(exception_type(curl_message, curl_code))
    result = run_download(*(f"S{index}" for index in range(500)))
    assert len(result.failures) == 500 and result.prices.empty
    assert all(expected_text in str(reason) for reason in result.failures.values())
    assert len([url for url in requested_urls if "/chart/" in url]) == 1
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("use_offline_flag", [True, False])
def test_offline_download_uses_cache_and_reports_its_age(yahoo, run_download, use_offline_flag):
    yahoo.add_stock("KO")
    cached_prices = run_download("KO").prices
    yahoo.advance_days(3)
    yahoo.request_log.clear()
    if not use_offline_flag:
        yahoo.go_offline()
    result = run_download("KO", "PEP", offline=use_offline_flag)
    assert result.prices.equals(cached_prices) and yahoo.request_log == []
    assert tuple(result.stale_reasons) == ("KO",) and "offline" in str(result.failures["PEP"])
    (note,) = map(str, result.notes)
    assert "offline" in note and "3 days old" in note and "KO" in note


@pytest.mark.parametrize("response", BAD_RESPONSES)
def test_outage_is_reported_and_stops_download(yahoo, add_stocks, run_download, response):
    symbols = add_stocks(4)
    yahoo.inject_fault(*response, after=1)
    result = run_download(*symbols)
    assert list(result.failures) == symbols[1:]
    assert all("outage" in str(reason) for reason in result.failures.values())
    assert symbols[2] not in yahoo.get_requested_symbols()
    yahoo.clear_faults()
    assert not run_download(*symbols).failures


@pytest.mark.parametrize("response", BAD_RESPONSES)
def test_symbol_specific_error_does_not_stop_download(yahoo, add_stocks, run_download, response):
    *failing_symbols, valid_symbol = add_stocks(5)
    for symbol in failing_symbols:
        yahoo.inject_fault(*response, symbol=symbol)
    result = run_download(*failing_symbols, valid_symbol)
    assert list(result.prices) == [valid_symbol]
    for symbol in failing_symbols:
        assert "failed on this request" in str(result.failures[symbol])


def test_transient_server_error_is_retried(yahoo, run_download):
    yahoo.add_stock("KO")
    yahoo.inject_outage(times=1)
    assert list(run_download("KO").prices) == ["KO"]


def test_read_timeout_is_reported_as_outage(yahoo, run_download, monkeypatch):
    run_download("WARM-UP")
    monkeypatch.setattr("stockmap.market_data.yahoo.session.REQUEST_TIMEOUT_S", (0.1, 0.1))
    server_unblocked = threading.Event()
    yahoo.on_request = lambda request: server_unblocked.wait()
    try:
        assert "outage (no answer in time)" in str(run_download("KO").failures["KO"])
    finally:
        server_unblocked.set()


def test_prices_download_when_cookie_host_is_blocked(
    yahoo, run_download, without_cookie, monkeypatch
):
    monkeypatch.setattr(Route, "blocked_hosts", ("fc.yahoo.com",))
    yahoo.add_stock("KO")
    assert list(run_download("KO").prices) == ["KO"]
    assert not any("crumb" in request.query for request in yahoo.request_log)


@pytest.mark.parametrize(
    ("blocked_hosts", "expected_pattern"),
    [(("fc.yahoo.com",), "fc.yahoo.com.*ad blocker"), ((), r"this request \(HTTP 401\).*update")],
)
def test_screener_401_mentions_cookie_host_only_if_blocked(
    yahoo, without_cookie, monkeypatch, blocked_hosts, expected_pattern
):
    monkeypatch.setattr(Route, "blocked_hosts", blocked_hosts)
    yahoo.inject_fault(401, INVALID_CRUMB_BODY, kinds=("screener",))
    with pytest.raises(InputError, match=expected_pattern):
        load_list_members("kospi")


@pytest.mark.parametrize(
    ("status", "body", "expected_text"),
    [
        (401, INVALID_CRUMB_BODY, "no longer accepts"),
        (401, {"chart": {"result": None, "error": {"description": "No"}}}, "no longer accepts"),
        (403, "<html>Forbidden</html>", "a filter on your network"),
        (429, "Too Many Requests", "even the first request"),
        (200, {"graph": []}, "cannot be read"),
        (400, "Bad Request", "cannot be read"),
    ],
)
def test_rejection_of_all_requests_suggests_update(
    yahoo, add_stocks, run_download, status, body, expected_text
):
    symbols = add_stocks(3)
    yahoo.inject_fault(status, body)
    (message,) = set(map(str, run_download(*symbols).failures.values()))
    assert expected_text in message and "an update may help" in message
    assert set(yahoo.get_requested_symbols()) <= {symbols[0], "^GSPC"}


def test_fetch_command_reports_rejected_requests(yahoo, capsys):
    yahoo.inject_fault(401, INVALID_CRUMB_BODY)
    with pytest.raises(SystemExit, match="1"):
        main(["fetch", "KO"])
    assert "no longer accepts stockmap's requests (HTTP 401)" in capsys.readouterr().err


def test_rate_limit_on_first_request_backs_off_once_and_suggests_update(yahoo, monkeypatch):
    delays = []
    monkeypatch.setattr(client, "delay_requests", delays.append)
    monkeypatch.setattr(client, "wait_for_request_slot", lambda cancel: delays)
    yahoo.set_retry_delays(30, 60, 120)
    yahoo.inject_rate_limit()
    *progress_updates, _ = download_prices(["KO"])
    assert delays == [30] and "an update may help" in progress_updates[-1].message


def test_rate_limit_after_any_response_does_not_suggest_update(yahoo, run_download):
    yahoo.inject_rate_limit(after=1)
    message = str(run_download("UNKNOWN", "KO").failures["KO"])
    assert "rate limit" in message and "update" not in message


def test_isin_is_not_resolved_by_search(yahoo, run_download):
    yahoo.add_stock("GOOGLCL.SN", isin="US02079K3059")
    assert run_download("US02079K3059").prices.empty and not yahoo.get_requested_symbols("search")


def test_unwritable_temp_directory_is_reported(
    yahoo, run_download, uncached_connection, monkeypatch, tmp_path
):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    message = get_local_failure_message(yahoo, run_download)
    assert "temporary folder, which is full or cannot be written" in message


def test_missing_ca_bundle_is_reported(
    yahoo, run_download, uncached_connection, monkeypatch, tmp_path
):
    bundle_path = tmp_path / "gone.pem"
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(bundle_path))
    assert f"certificate file {bundle_path}" in get_local_failure_message(yahoo, run_download)


def test_corrupt_ca_bundle_is_reported(yahoo, run_download, inject_curl_error):
    error = requests.exceptions.SSLError("no trust anchors", CurlECode.SSL_CACERT_BADFILE)
    inject_curl_error(error)
    assert "certificate file is damaged" in get_local_failure_message(yahoo, run_download)


def test_full_disk_is_reported_as_local_failure(yahoo, run_download, monkeypatch):
    disk_full_error = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def raise_disk_full(*args, **options):
        raise disk_full_error

    monkeypatch.setattr("yfinance.Ticker", raise_disk_full)
    message = get_local_failure_message(yahoo, run_download)
    assert f"on this computer, not at Yahoo: {disk_full_error.strerror}" in message


def test_corrupt_cookie_database_is_reported(yahoo):
    script = """
from pathlib import Path
from stockmap.market_data.yahoo.connection import open_connection
from stockmap.market_data.download import download_prices
with open_connection() as connection:
    Path(connection.cache_directory, "cookies.db").write_text("no database" * 100)
print(list(download_prices(["KO"]))[-1].failures["KO"])
"""
    stdout = subprocess.run(
        yahoo.build_python_command(script), capture_output=True, text=True
    ).stdout
    assert "cookie could not be kept" in stdout and "not a database" in stdout


def test_process_exits_without_warnings_and_removes_temp_directory(yahoo, tmp_path):
    yahoo.add_stock("KO")
    temp_directory = tmp_path / "temporary"
    temp_directory.mkdir()
    script = f"""
import tempfile
tempfile.tempdir = {str(temp_directory)!a}
from stockmap.market_data.download import download_prices
print(*list(download_prices(["KO"]))[-1].prices)
"""
    process = subprocess.run(yahoo.build_python_command(script), capture_output=True, text=True)
    assert (process.stdout, process.stderr) == ("KO\n", "")
    assert not list(temp_directory.iterdir())


@pytest.mark.parametrize("module_name", ["yfinance", "stockmap.market_data.yahoo.session"])
def test_import_error_is_reported_and_logged(
    yahoo, run_download, uncached_connection, monkeypatch, module_name
):
    monkeypatch.setitem(sys.modules, module_name, None)
    assert "Install the newest stockmap" in get_local_failure_message(yahoo, run_download)
    assert f"ModuleNotFoundError: {module_name}" in error_log.read_log()


def test_changed_yfinance_internals_add_note_and_still_return_prices(
    yahoo, run_download, monkeypatch
):
    yahoo.add_stock("KO")
    monkeypatch.setattr("stockmap.market_data.yahoo.internals.YfData", object)
    result = run_download("KO")
    assert list(result.prices) == ["KO"]
    assert "does not fit this stockmap (AttributeError)" in str(result.notes[0])


@pytest.mark.parametrize(
    ("status", "expected_text"), [(407, "asks for a password"), (403, "would not connect")]
)
def test_proxy_rejection_is_reported_as_proxy_error(
    yahoo, run_download, inject_curl_error, status, expected_text
):
    # test_http.py verifies that curl produces this message.
    curl_message = f"CONNECT tunnel failed, response {status}"
    inject_curl_error(requests.exceptions.ProxyError(curl_message, CurlECode.RECV_ERROR))
    assert expected_text in get_local_failure_message(yahoo, run_download)
