"""Tests of importing volume and splits together with closing prices."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from stockmap import InputError, build_map, read_holdings, read_prices, read_volume
from stockmap.model.ledger import Split
from tests.file_readers import read_prices_or_holdings


@pytest.fixture
def volume(price_table):
    traded = np.random.default_rng(1).integers(1_000, 9_000_000, price_table.shape).astype(float)
    return pd.DataFrame(traded, price_table.index, price_table.columns)


def to_field_frame(closes, volume):
    return pd.concat({"Close": closes, "Volume": volume}, axis=1, names=["Price", "Ticker"])


SHAPES = {
    "long": lambda frame: frame.stack().sample(frac=1, random_state=0),
    "by field": lambda frame: frame,
    "by ticker": lambda frame: frame.swaplevel(axis=1).sort_index(axis=1),
    "joined": lambda frame: frame.set_axis(
        [f"{ticker}.{field}" for field, ticker in frame], axis=1
    ),
}


@pytest.mark.parametrize("file_format", ["csv", "parquet"])
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_volume_is_read_from_price_file_columns(shape, file_format, price_table, volume, tmp_path):
    path = tmp_path / f"all.{file_format}"
    getattr(shape(to_field_frame(price_table, volume)), f"to_{file_format}")(path)
    assert_frame_equal(read_volume(path), volume, check_like=True)
    assert_frame_equal(read_prices(path), price_table, check_like=True)


def test_file_without_volume_gives_nan_column(price_table, volume, tmp_path):
    for ticker in price_table:
        columns = {"Close": price_table[ticker], "Vol.": volume[ticker].map("{:,.0f}".format)}
        pd.DataFrame(columns).iloc[:, : 1 if ticker == "NA" else 2].to_csv(
            tmp_path / f"{ticker}.csv"
        )
    assert_frame_equal(read_volume(tmp_path), volume.assign(NA=np.nan))


@pytest.mark.parametrize("file_format", ["csv", "parquet"])
def test_volume_table_is_not_read_as_prices(file_format, price_table, volume, tmp_path):
    price_table.to_parquet(tmp_path / "prices.parquet")
    path = tmp_path / f"volume.{file_format}"
    getattr(volume, f"to_{file_format}")(path)
    assert_frame_equal(read_prices(tmp_path), price_table)
    for actual in (
        read_prices_or_holdings(tmp_path).history.volume,
        read_volume(tmp_path),
        read_volume(path),
    ):
        assert_frame_equal(actual, volume)
    with pytest.raises(InputError, match="holds volume"):
        read_prices(path)
    with pytest.raises(InputError, match="no Volume column"):
        read_volume(tmp_path / "prices.parquet")


def test_volume_is_read_from_workbook_sheet(price_table, volume, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        price_table.to_excel(book, sheet_name="Close")
        volume.to_excel(book, sheet_name="Volume")
    assert_frame_equal(read_prices_or_holdings(path).history.volume, volume)
    assert_frame_equal(read_volume(path), volume)
    assert_frame_equal(read_prices(path), price_table)


def test_invalid_volume_warns_and_keeps_prices(price_table, write_file):
    result = read_prices_or_holdings(
        write_file(
            price_table[["NA"]].assign(Volume="lots").to_csv(header=["Close", "Volume"]), "NA.csv"
        )
    )
    assert_frame_equal(result.history.closes, price_table[["NA"]])
    assert "'lots' is not a number" in str(result.notes[0])


def test_build_map_aligns_volume_without_changing_coordinates(price_table, volume):
    baseline = build_map(price_table, layout="pca")
    unaligned_volume = volume.rename(columns={"BRK-B": "brk.b"}).assign(OTHER=1.0)
    for stock_map in (
        build_map(price_table, volume=unaligned_volume, layout="pca"),
        build_map(to_field_frame(price_table, volume), layout="pca"),
    ):
        assert_frame_equal(stock_map.volume, volume)
        assert_frame_equal(stock_map.positions, baseline.positions)
    assert baseline.volume is None


@pytest.mark.parametrize(("no_split", "split"), [(0, 2), (1.0, 2.0), ("", "2:1")])
@pytest.mark.parametrize("adjusted", [False, True])
def test_listed_split_is_applied_exactly_once(no_split, split, adjusted, price_table, write_file):
    closes = price_table["AAPL"]
    before = np.arange(len(price_table)) < 20
    quoted = closes.mask(before & (not adjusted), closes * 2)
    splits = [split if row == 20 else no_split for row in range(len(price_table))]
    path = write_file(pd.DataFrame({"Close": quoted, "Stock Splits": splits}).to_csv(), "AAPL.csv")
    history, notes = read_prices_or_holdings(path)
    assert_frame_equal(history.closes, price_table[["AAPL"]])
    assert history.splits == {"AAPL": (Split(price_table.index[20].date(), 2),)}
    assert len(notes) == (0 if adjusted else 1)


def test_listed_split_reaches_the_map_and_its_lots(price_table, write_file):
    day = price_table.index[20].date()
    table = price_table.stack().rename("Close").rename_axis(["Date", "Ticker"]).reset_index()
    table["Stock Splits"] = 4 * (table["Ticker"].eq("AAPL") & table["Date"].dt.date.eq(day))
    prices = read_prices(write_file(table.to_csv(index=False), "prices.csv"))
    bought = price_table.index[5].date()
    price = 4 * price_table["AAPL"].iloc[5]
    trades = f"Date,Action,Symbol,Quantity,Price\n{bought},Buy,AAPL,10,{price:.2f}\n"
    trades += f"{price_table.index[-1].date()},Buy,BRK-B,10,{price_table['BRK-B'].iloc[-1]:.2f}\n"
    weights = build_map(prices).portfolio(read_holdings(write_file(trades, "trades.csv"))).weights
    closes = price_table.iloc[-1]
    assert weights["AAPL"] / weights["BRK-B"] == pytest.approx(4 * closes["AAPL"] / closes["BRK-B"])


def test_long_volume_table_error_describes_expected_layout(write_file):
    with pytest.raises(InputError, match="dates down and tickers across"):
        read_volume(
            write_file("Date,Ticker,Volume\n2024-01-02,KO,5\n2024-01-03,KO,6", "volume.csv")
        )
