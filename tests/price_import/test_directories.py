"""Tests of reading multiple files, directories and archives, and of size limits."""

import os
import zipfile

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from stockmap.broker_import.reader import read_holdings
from stockmap.model.messages.price_codes import PriceCode
from stockmap.price_import.reader import read_prices
from stockmap.tabular import size_limits
from stockmap.utils.errors import InputError, MissingTickerError
from tests.file_readers import read_prices_or_holdings


@pytest.fixture
def price_directory(price_table, write_file):
    for ticker in price_table:
        path = write_file(price_table[ticker].rename("Close").to_csv(), f"prices/{ticker}.csv")
    return path.parent


def test_non_data_files_are_ignored(price_directory, price_table, write_file):
    for name in ("listing.csv", "README.txt", "._AAPL.csv", "~$a.xlsx", "map.png", ".git/A.csv"):
        write_file(b"\x00\x05\xff", f"prices/{name}")
    for paths in (
        price_directory,
        str(price_directory),
        [price_directory / "listing.csv", *sorted(price_directory.glob("[ABN]*"))],
    ):
        history, notes = read_prices_or_holdings(paths)
        assert_frame_equal(history.closes, price_table)
        assert notes == ()


def test_files_without_prices_are_reported(price_directory, price_table, write_file):
    write_file("ticker,weight\nAAPL,1\n", "prices/portfolio.csv")
    write_file("", "prices/MSFT.csv")
    prices = read_prices(price_directory)
    assert_frame_equal(prices, price_table)
    assert read_prices_or_holdings(price_directory).notes == (
        PriceCode.FILES_WITHOUT_PRICES(files=["MSFT.csv", "portfolio.csv"]),
    )


@pytest.mark.parametrize(
    "content",
    [
        "Too Many Requests",
        "<html>",
        "Date,Close\n2024-01-02,x1\n2024-01-03,2\n",
        "Date,Close\nx,1\n",
    ],
)
def test_corrupt_price_file_raises(content, price_directory, write_file):
    write_file(content, "prices/MSFT.csv")
    with pytest.raises(InputError, match="MSFT"):
        read_prices(price_directory)


def test_missing_ticker_error_lists_all_files(price_table, write_file):
    for name, ticker in (("a/data.csv", "AAPL"), ("b/data.csv", "NA")):
        directory = write_file(price_table[ticker].rename("Close").to_csv(), name).parent.parent
    with pytest.raises(MissingTickerError) as error:
        read_prices(directory)
    ticker_by_file = dict(zip(error.value.unnamed, ["AAPL", "NA"], strict=True))
    assert_frame_equal(read_prices(directory, tickers=ticker_by_file), price_table[["AAPL", "NA"]])
    with pytest.raises(InputError, match="One ticker"):
        read_prices(directory, ticker="AAPL")


def test_per_period_files_are_merged(price_table, write_file):
    paths = [
        write_file(price_table[15:].to_csv(), "late.csv"),
        write_file(price_table[:20].to_csv(), "early.csv"),
    ]
    assert_frame_equal(read_prices(paths), price_table)


def test_per_day_files_are_merged(price_table, write_file):
    for day, prices in price_table.iterrows():
        frame = pd.DataFrame({"Date": day, "Close": prices}).rename_axis("Symbol")
        path = write_file(frame.to_csv(), f"{day:%Y%m%d}.csv")
    assert_frame_equal(read_prices_or_holdings(path.parent).history.closes, price_table)
    assert read_prices_or_holdings(path).tickers == list(price_table)


def test_conflicting_adjustments_raise(price_table, write_file):
    paths = [
        write_file(price_table[:20].to_csv(), "old.csv"),
        write_file((price_table[15:] / 4).to_csv(), "new.csv"),
    ]
    with pytest.raises(InputError, match=r"AAPL appears in old\.csv and in new\.csv"):
        read_prices(paths)


def test_local_midnights_align_by_date(price_table, write_file):
    zones = {"AAPL": "America/New_York", "BRK-B": "Asia/Seoul", "NA": "Europe/London"}
    for ticker, zone in zones.items():
        path = write_file(price_table[[ticker]].tz_localize(zone).to_csv(), f"{ticker}.csv")
    assert_frame_equal(read_prices(path.parent), price_table)


def test_missing_or_empty_paths_raise(tmp_path):
    for path, cause in (
        (tmp_path / "no.csv", "does not exist"),
        (tmp_path, "no CSV"),
        ([], "no CSV"),
        ("", "no CSV"),
        ("~$draft.csv", "does not exist"),
    ):
        with pytest.raises(InputError, match=cause):
            read_prices_or_holdings(path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_named_pipe_is_rejected_without_blocking(tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    for path in (tmp_path, tmp_path / "pipe.csv"):
        with pytest.raises(InputError, match="not a file"):
            read_prices(path)


def test_multiple_portfolio_files_are_combined(write_file):
    paths = [write_file("AAPL", "a.txt"), write_file("MSFT", "b.txt")]
    assert read_prices_or_holdings(paths).tickers == ["AAPL", "MSFT"]


@pytest.mark.parametrize("limit", ["BYTE_LIMIT", "FILE_LIMIT", "TICKER_LIMIT", "CELL_LIMIT"])
def test_limits_apply_to_entire_directory(limit, price_directory, monkeypatch):
    maximum = {"BYTE_LIMIT": 1000, "CELL_LIMIT": 100}.get(limit, 2)
    monkeypatch.setattr(size_limits, limit, getattr(size_limits, limit)._replace(maximum=maximum))
    with pytest.raises(InputError, match="too large"):
        read_prices(price_directory)


def test_ticker_limit_is_enforced(write_file):
    tickers = [f"T{number}" for number in range(50_002)]
    text = f"Date,{','.join(tickers)}\n2024-01-02{',1' * len(tickers)}\n"
    with pytest.raises(InputError, match="50,000 tickers"):
        read_prices(write_file(text))


def test_list_row_limit_is_enforced(write_file):
    with pytest.raises(InputError, match="1,000,000 rows"):
        read_holdings(write_file("A\n" * 1_000_001))


def test_sheet_cell_limit_is_enforced(write_workbook):
    path = write_workbook({"Data": [["Date"], *[[]] * 5000, {"XFD": 1}]})
    with pytest.raises(InputError, match="cells in a sheet"):
        read_prices(path)


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_zip_is_read_like_directory(price_table, tmp_path):
    members = {
        f"data/{ticker.lower()}.us.txt": price_table[ticker].rename("Close").to_csv()
        for ticker in price_table
    }
    members |= {"README.txt": "Hello", "__MACOSX/data/._na.us.txt": "\0", "logo.png": "\0"}
    pd.testing.assert_frame_equal(
        read_prices(write_zip(tmp_path / "d_us.zip", members)), price_table
    )


def test_oversized_or_truncated_zip_is_rejected(price_table, tmp_path, monkeypatch):
    path = write_zip(tmp_path / "big.zip", {"A.csv": "0" * 100_000})
    monkeypatch.setattr(size_limits, "BYTE_LIMIT", size_limits.SizeLimit(50_000, "{count:,} bytes"))
    with pytest.raises(InputError, match="50,000 bytes"):
        read_prices(path)
    path.write_bytes(write_zip(path, {"prices.csv": price_table.to_csv()}).read_bytes()[:-30])
    with pytest.raises(InputError, match="does not unpack"):
        read_prices(path)
