"""Benchmark `read_holdings` against `pandas.read_csv` on a long transaction history.

The same synthetic trades are written in several CSV layouts.
"""

import argparse
import csv
import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pytickersymbols import PyTickerSymbols
from timing import time_call

from stockmap import read_holdings

MARKET_HOURS_S = (34_200, 57_600)  # 09:30 to 16:00, in seconds since midnight


class CsvLayout(NamedTuple):
    """One broker-style layout of the trades."""

    label: str
    table: pd.DataFrame
    write_options: dict[str, Any]  # for `DataFrame.to_csv`
    read_options: dict[str, Any]  # for `pandas.read_csv`


def generate_trades(trade_count: int, stock_count: int) -> pd.DataFrame:
    """Generate ten years of random trades in S&P 500 stocks, with no position ever negative."""
    rng = np.random.default_rng(0)
    identifiers = [
        (member["symbol"], member["name"], member["isins"][0])
        for member in PyTickerSymbols().get_stocks_by_index("S&P 500")
        if len(member.get("isins", ())) == 1 and member["symbol"].isalpha()
    ]
    securities = pd.DataFrame(identifiers[:stock_count], columns=["symbol", "name", "isin"])
    trades = securities.drop_duplicates("isin").sample(trade_count, replace=True, random_state=0)
    dates = np.sort(rng.choice(pd.bdate_range("2015-01-01", "2024-12-31"), trade_count))
    # Every third trade in a stock is a sale, and is smaller than any purchase.
    is_sale = trades.groupby("symbol").cumcount().to_numpy() % 3 == 2
    shares = np.where(
        is_sale, -rng.integers(1, 50, trade_count), rng.integers(50, 500, trade_count)
    )
    prices = rng.uniform(5, 900, trade_count).round(2)
    times = dates + rng.integers(*MARKET_HOURS_S, trade_count).astype("timedelta64[s]")
    return trades.assign(time=times, shares=shares, price=prices, cash=(-shares * prices).round(2))


def format_dollars(amounts: pd.Series) -> pd.Series:
    """Format amounts as in "-$1,234.50"."""
    return amounts.map("${:,.2f}".format).str.replace("$-", "-$")


def iter_layouts(trades: pd.DataFrame) -> Iterator[CsvLayout]:
    """Yield `trades` in each layout."""
    sides = np.where(trades["shares"] > 0, "Buy", "Sell")
    quantities = trades["shares"].abs()
    times = trades["time"].dt

    columns: dict[str, Any] = {
        "Date": times.date,
        "Action": sides,
        "Symbol": trades["symbol"],
        "Quantity": quantities,
        "Price": trades["price"],
        "Amount": trades["cash"],
    }
    yield CsvLayout("plain", pd.DataFrame(columns), {}, {})

    columns = {
        "Date": times.strftime("%m/%d/%Y"),
        "Action": sides,
        "Symbol": trades["symbol"],
        "Quantity": quantities,
        "Description": trades["name"],
        "Price": format_dollars(trades["price"]),
        "Amount": format_dollars(trades["cash"]),
    }
    yield CsvLayout("quoted dollars", pd.DataFrame(columns), {"quoting": csv.QUOTE_ALL}, {})

    columns = {
        "Action": np.char.add("Market ", np.char.lower(sides)),
        "Time": trades["time"],
        "ISIN": trades["isin"],
        "Ticker": trades["symbol"],
        "Name": trades["name"],
        "No. of shares": quantities,
        "Price / share": trades["price"],
        "Currency": "USD",
        "Total": trades["cash"].abs(),
        "ID": [f"T{index:011}" for index in range(len(trades))],
    }
    yield CsvLayout("times and ISINs", pd.DataFrame(columns), {}, {})

    columns = {
        "Datum": times.strftime("%d.%m.%Y"),
        "Ticker": trades["symbol"],
        "Stück": trades["shares"],
        "Kurs": trades["price"],
        "Währung": "USD",
        "Betrag": trades["cash"],
    }
    german_options = {"sep": ";", "decimal": ","}
    yield CsvLayout("signed, commas", pd.DataFrame(columns), german_options, german_options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trades", type=int, default=200_000, help="number of trades")
    parser.add_argument("--stocks", type=int, default=300, help="number of stocks")
    parser.add_argument("--repeats", type=int, default=15, help="runs; the fastest is reported")
    arguments = parser.parse_args()
    trades = generate_trades(arguments.trades, arguments.stocks)
    expected_shares = trades.groupby("symbol")["shares"].sum().to_dict()
    print(f"{'':16}{'MB':>6}{'stockmap, s':>13}{'pandas, s':>11}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as directory:
        os.environ["STOCKMAP_HOME"] = directory
        path = Path(directory, "trades.csv")
        for layout in iter_layouts(trades):
            layout.table.to_csv(path, index=False, **layout.write_options)
            assert read_holdings(path).shares == expected_shares
            read_with_stockmap = partial(read_holdings, path)
            read_with_pandas = partial(pd.read_csv, path, **layout.read_options)
            durations = [
                (time_call(read_with_stockmap), time_call(read_with_pandas))
                for _ in range(arguments.repeats)
            ]
            stockmap_time, pandas_time = np.min(durations, axis=0)
            megabytes = path.stat().st_size / 1e6
            print(
                f"{layout.label:16}{megabytes:6.0f}{stockmap_time:13.3f}{pandas_time:11.3f}"
                f"{stockmap_time / pandas_time:8.2f}"
            )


if __name__ == "__main__":
    main()
