"""Tests of opening price files together with a ticker list or a broker's file."""

import pytest
from PySide6.QtWidgets import QDialog

from stockmap.model.progress import JobContext
from stockmap.services.open_request import OpenRequest

TICKERS = ["AAX", "ABX", "ACX", "ADX", "AEX", "AFX"]
HOLDINGS_CSV = "Ticker,Shares,Cost Basis,Currency\nAAX,10,500,USD\nABX,20,900,USD\n"


@pytest.fixture
def list_path(tmp_path):
    (path := tmp_path / "watchlist.txt").write_text("\n".join(TICKERS))
    return path


@pytest.fixture
def holdings_path(tmp_path):
    (path := tmp_path / "broker.csv").write_text(HOLDINGS_CSV)
    return path


def assert_list_is_mapped(driver, prices_path):
    assert not any(dialog.isVisible() for dialog in driver.window.findChildren(QDialog))
    assert driver.workspace.dataset.tickers.tolist() == TICKERS
    assert driver.workspace.document.source.files == (str(prices_path),)
    assert not driver.error_message


@pytest.mark.parametrize("is_list_first", [False, True])
def test_dropped_list_is_mapped_from_the_dropped_prices(
    launch_window, prices_path, list_path, is_list_first
):
    paths = (list_path, prices_path) if is_list_first else (prices_path, list_path)
    driver = launch_window().wait_until_idle().drop_files(*paths).wait_until_idle()
    assert_list_is_mapped(driver, prices_path)


def test_window_starts_with_prices_and_list(launch_window, prices_path, list_path):
    assert_list_is_mapped(launch_window(prices_path, list_path).wait_until_idle(), prices_path)


def test_dropped_holdings_are_imported_into_the_dropped_prices(
    launch_window, prices_path, holdings_path
):
    driver = launch_window().wait_until_idle().drop_files(holdings_path, prices_path)
    driver.accept_import()
    assert len(driver.workspace.dataset.tickers) == 40
    assert {p.ticker: p.shares for p in driver.portfolio.positions} == {"AAX": 10, "ABX": 20}


def test_command_maps_the_list_and_reports_tickers_without_prices(prices_path, list_path):
    list_path.write_text("\n".join([*TICKERS, "KO"]))
    messages = []
    job_context = JobContext(offline=True, on_message=messages.append)
    request = OpenRequest((str(prices_path), str(list_path)), offline=True)
    _, dataset = request.build_dataset(request.build_document(job_context), job_context, False)
    assert dataset.tickers.tolist() == TICKERS
    assert list(map(str, messages)) == ["The price files have no prices for KO."]


def test_command_imports_holdings_that_are_given_with_prices(prices_path, holdings_path):
    request = OpenRequest((str(prices_path), str(holdings_path)), offline=True)
    document = request.build_document(JobContext(offline=True))
    assert document.source.files == (str(prices_path),)
    assert document.portfolio.tickers == ["AAX", "ABX"]
