"""Tests for the price cache: reuse, corruption, interrupted writes and concurrent processes."""

import subprocess
import threading

import numpy as np
import pytest

from stockmap.market_data import cache
from tests.mock_yahoo import make_random_closes

DOWNLOAD_SCRIPT = """
from stockmap.market_data.download import download_prices
*_, result = download_prices({symbols}, refresh={refresh})
assert list(result.prices) == {symbols} and not result.stale_reasons, result
"""


def test_same_day_download_sends_no_request_and_does_not_import_yfinance(
    yahoo, add_stocks, run_download
):
    symbols = add_stocks(3)
    run_download(*symbols)
    yahoo.request_log.clear()
    script = DOWNLOAD_SCRIPT.format(symbols=symbols, refresh=False)
    script += "assert 'yfinance' not in sys.modules"
    subprocess.run(yahoo.build_python_command(script), check=True)
    assert yahoo.request_log == []


def test_download_after_split_replaces_history_and_keeps_sector(yahoo, run_download):
    closes = make_random_closes()
    yahoo.add_stock("NVDA", closes[:-10], sector="Technology")
    run_download("NVDA")
    yahoo.add_stock("NVDA", closes[5:] / 10)
    yahoo.advance_days(1)
    result = run_download("NVDA")
    assert result.prices["NVDA"].tolist() == (closes[5:] / 10).tolist()
    assert result.listing.loc["NVDA", "sector"] == "Information Technology"
    assert yahoo.get_requested_symbols("search") == ["NVDA"]


@pytest.mark.parametrize(
    "inject_failure",
    [
        lambda yahoo: yahoo.inject_rate_limit(),
        lambda yahoo: yahoo.inject_outage(),
        lambda yahoo: yahoo.go_offline(),
        lambda yahoo: yahoo.stocks.clear(),
        lambda yahoo: yahoo.add_stock("KO", make_random_closes() * np.nan),
        lambda yahoo: yahoo.add_stock("KO", make_random_closes()[-1:]),
    ],
    ids=["rate_limit", "outage", "offline", "unknown_symbol", "no_prices", "truncated_history"],
)
def test_failed_download_keeps_cached_prices(yahoo, run_download, inject_failure):
    yahoo.add_stock("KO")
    cached_prices = run_download("KO").prices
    inject_failure(yahoo)
    result = run_download("KO", refresh=True)
    assert result.prices.equals(cached_prices)
    assert tuple(result.stale_reasons) == ("KO",)
    assert not result.failures
    assert "Using prices cached" in str(result.notes[0])
    assert run_download("KO", offline=True).prices.equals(cached_prices)


@pytest.mark.parametrize("retained_fraction", [0, 0.5])
def test_truncated_file_is_downloaded_again(yahoo, run_download, retained_fraction):
    closes = yahoo.add_stock("KO")
    run_download("KO")
    path = cache.get_cache_path("prices", "KO")
    path.write_bytes(path.read_bytes()[: int(retained_fraction * path.stat().st_size)])
    assert run_download("KO").prices["KO"].tolist() == closes.tolist()
    assert yahoo.get_requested_symbols() == ["KO", "KO"]


def test_bit_flip_in_any_byte_is_detected_or_harmless(yahoo, run_download):
    yahoo.add_stock("KO", make_random_closes(day_count=10))
    run_download("KO")
    expected_record = cache.read_record("KO")
    path = cache.get_cache_path("prices", "KO")
    original_bytes = path.read_bytes()
    rng = np.random.default_rng(0)
    for offset in range(len(original_bytes)):
        corrupt_bytes = bytearray(original_bytes)
        corrupt_bytes[offset] ^= 1 << rng.integers(8)
        path.write_bytes(corrupt_bytes)
        if record := cache.read_record("KO"):
            np.testing.assert_equal(vars(record), vars(expected_record))


def test_unwritable_cache_only_adds_note(yahoo, run_download, home_directory):
    home_directory.write_text("a file where the folder should be")
    yahoo.add_stock("KO", sector="Energy")
    result = run_download("KO")
    assert result.listing["sector"].to_dict() == {"KO": "Energy"}
    assert "could not be kept" in str(result.notes[0])


def test_killed_download_keeps_all_cached_records(yahoo, add_stocks, run_download):
    symbols = add_stocks(6, type="ETF")
    run_download(*symbols[3:])
    request_received = threading.Event()
    process_killed = threading.Event()

    def block_fourth_symbol(request):
        if request.symbol == symbols[3]:
            request_received.set()
            process_killed.wait()

    yahoo.on_request = block_fourth_symbol
    command = yahoo.build_python_command(DOWNLOAD_SCRIPT.format(symbols=symbols, refresh=True))
    with subprocess.Popen(command) as process:
        request_received.wait(120)
        process.kill()
    process_killed.set()
    assert request_received.is_set()
    yahoo.request_log.clear()
    prices = run_download(*symbols).prices
    for symbol in symbols:
        assert prices[symbol].tolist() == yahoo.stocks[symbol].closes.tolist()
    assert yahoo.request_log == []


def test_crash_during_write_keeps_old_file(yahoo, run_download):
    yahoo.add_stock("KO")
    cached_prices = run_download("KO").prices
    crash_prelude = """
import os, pyarrow.parquet
def write_partially_and_exit(table, file, **options):
    file.write(b"PAR1")
    file.flush()
    os._exit(9)
pyarrow.parquet.write_table = write_partially_and_exit
"""
    script = crash_prelude + DOWNLOAD_SCRIPT.format(symbols=["KO"], refresh=True)
    assert subprocess.run(yahoo.build_python_command(script)).returncode == 9
    assert run_download("KO", offline=True).prices.equals(cached_prices)


def test_concurrent_processes_share_cache_and_ignore_yfinance_cache(
    yahoo, add_stocks, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    yfinance_directory = tmp_path / "py-yfinance"
    yfinance_directory.mkdir()
    for file_name in ("tkr-tz.db", "cookies.db"):
        (yfinance_directory / file_name).write_text("not a database, " * 100)
    symbols = add_stocks(15)
    command = yahoo.build_python_command(DOWNLOAD_SCRIPT.format(symbols=symbols, refresh=True))
    processes = [subprocess.Popen(command) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    for symbol in symbols:
        assert cache.read_record(symbol).closes.tolist() == yahoo.stocks[symbol].closes.tolist()
    prices_directory = cache.get_cache_path("prices", "").parent
    assert len(list(prices_directory.iterdir())) == len(symbols)
