"""Fixtures for tests that read price files and broker files."""

import numpy as np
import openpyxl
import pandas as pd
import pytest


@pytest.fixture
def price_table():
    """Return 40 days of closing prices for three tickers.

    The ticker NA looks like a missing value, and BRK-B crosses 1,000, where thousands separators
    appear.
    """
    dates = pd.DatetimeIndex(pd.bdate_range("2024-01-02", periods=40).to_numpy(), name="Date")
    log_returns = np.random.default_rng(0).normal(0.002, 0.01, (40, 3))
    prices = ([180, 990, 8] * np.exp(log_returns.cumsum(axis=0))).round(2)
    return pd.DataFrame(prices, dates.as_unit("us"), ["AAPL", "BRK-B", "NA"])


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text or bytes under `tmp_path` and returns the file's path."""

    def write_content(content, name="file.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write_content


@pytest.fixture
def write_workbook(tmp_path):
    """Return a function that writes `{sheet title: rows}` as an Excel file and returns its path."""

    def write_sheets(sheets, name="book.xlsx"):
        excel_workbook = openpyxl.Workbook()
        excel_workbook.remove(excel_workbook.active)
        for title, rows in sheets.items():
            sheet = excel_workbook.create_sheet(title)
            for row in rows:
                sheet.append(row)
        path = tmp_path / name
        excel_workbook.save(path)
        return path

    return write_sheets
