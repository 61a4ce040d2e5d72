"""Library calls leave the settings of the host process unchanged."""

import logging
import subprocess
import sys

import yfinance
from yfinance.data import YfData

from stockmap.market_data.download import download_prices
from stockmap.utils.threads import limit_blas_threads
from tests.factories.markets import write_market_files

API_SCRIPT = """
import gc, locale, logging, os, signal, sys, threading, warnings
import numpy as np, pandas as pd, pyarrow as pa
from threadpoolctl import threadpool_info
import stockmap.api

def get_settings():
    return {
        "switch interval": sys.getswitchinterval(),
        "gc": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "environment": hash(frozenset(os.environ.items())),
        "hooks": (sys.excepthook, threading.excepthook, signal.getsignal(signal.SIGINT)),
        "locale": locale.setlocale(locale.LC_ALL),
        "logging": (logging.root.level, list(logging.root.handlers)),
        "numpy": (np.geterr(), np.get_printoptions()),
        "arrow": (pa.cpu_count(), pa.io_thread_count()),
        "blas": [pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]],
    }

expected = get_settings()
stock_map = stockmap.build_map(stockmap.read_prices(sys.argv[1]), offline=True)
stock_map.picture(sys.argv[2])
actual = get_settings()
assert actual == expected, (expected, actual)
"""

REPORT_SCRIPT = """
import sys
from concurrent.futures import ThreadPoolExecutor
import PySide6, pypdfium2, pyqtgraph
import stockmap
from stockmap.broker_import.reader import parse_tickers

pyqtgraph.setConfigOptions(background="r", foreground="g", useOpenGL=True, leftButtonPan=False)
expected = dict(pyqtgraph.CONFIG_OPTIONS)
stock_map = stockmap.build_map(stockmap.read_prices(sys.argv[1]), offline=True)
plan = stock_map.plan(parse_tickers("AAX 900 shares, AEX 300 shares"), sell=0.2)
paths = [f"{sys.argv[2]}/{index}.pdf" for index in range(3)]
stock_map.export(plan, paths[0])
with ThreadPoolExecutor() as pool:  # The main thread runs no event loop.
    list(pool.map(lambda path: stock_map.export(plan, path), paths[1:]))
texts = {
    "".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(path))
    for path in paths
}
assert len(texts) == 1
assert pyqtgraph.CONFIG_OPTIONS == expected
"""


def test_reports_from_any_thread_leave_the_configuration_of_pyqtgraph_unchanged(tmp_path):
    paths = [str(write_market_files(tmp_path)), str(tmp_path)]
    subprocess.run([sys.executable, "-c", REPORT_SCRIPT, *paths], check=True, timeout=300)


def test_mapping_and_exporting_leave_the_process_settings_unchanged(tmp_path):
    paths = [str(write_market_files(tmp_path)), str(tmp_path / "map.png")]
    subprocess.run([sys.executable, "-c", API_SCRIPT, *paths], check=True)
    assert (tmp_path / "map.png").exists()


def test_the_switch_interval_is_unchanged_while_the_engine_runs():
    original_interval = sys.getswitchinterval()
    sys.setswitchinterval(0.005)
    try:
        with limit_blas_threads():
            assert sys.getswitchinterval() == 0.005
    finally:
        sys.setswitchinterval(original_interval)


def test_a_download_restores_the_settings_and_session_of_yfinance(yahoo, monkeypatch):
    monkeypatch.setitem(yfinance.config.debug.data, "hide_exceptions", True)
    logger = logging.getLogger("yfinance")
    expected_handlers = list(logger.handlers)
    expected_session = YfData()._session
    yahoo.add_stock("KO")
    assert list(list(download_prices(["KO"]))[-1].prices) == ["KO"]
    assert yfinance.config.debug.hide_exceptions is True
    assert logger.handlers == expected_handlers
    assert YfData()._session is expected_session
