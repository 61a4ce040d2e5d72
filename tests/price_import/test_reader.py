"""Tests of supported price layouts and of the rejection of invalid tables."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from stockmap.price_import.reader import read_prices
from stockmap.utils.errors import InputError, MissingTickerError
from tests.file_readers import read_prices_or_holdings


def to_long_table(table, header=("date", "ticker", "close")):
    return table.stack().reset_index().set_axis(list(header), axis=1)


def to_field_frame(table, names=("Close", "Adj Close", "Volume")):
    return pd.concat(dict(zip(names, (table * 4, table, table * 0 + 5000), strict=True)), axis=1)


def to_compound_heading_csv(table, pattern):
    frame = to_field_frame(table)
    return frame.set_axis([pattern.format(*pair) for pair in frame.columns], axis=1).to_csv()


def insert_line(table, number, line):
    lines = table.to_csv().splitlines()
    return "\n".join([*lines[:number], line, *lines[number:]])


def to_adjacent_blocks(table):
    parts = [
        table[[ticker]].reset_index().sample(frac=1, random_state=len(ticker)) for ticker in table
    ]
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)


LAYOUTS = {
    "semicolons and decimal commas": lambda t: t.to_csv(sep=";", decimal=","),
    "tabs": lambda t: t.to_csv(sep="\t"),
    "spaces": lambda t: t.to_csv(sep=" "),
    "sep line": lambda t: "sep=|\r\n" + t.to_csv(sep="|"),
    "all quoted": lambda t: t.to_csv(quoting=1),
    "old Mac line ends": lambda t: t.to_csv(lineterminator="\r"),
    "padded cells": lambda t: t.to_csv().replace(",", " , "),
    "trailing separators": lambda t: t.to_csv().replace("\n", ",\n") + ",,,,\n",
    "markdown": lambda t: "".join(
        f"| {line} |\n"
        for line in insert_line(t, 1, "---,---,---,---").replace(",", " | ").splitlines()
    ),
    "titles": lambda t: "My prices\nExported,2024-05-09\n2024-05-09\n\n" + t.to_csv(),
    "groups above": lambda t: ",Tech,Finance,Tech\n" + t.to_csv(),
    "names above": lambda t: ",Apple,Berkshire,Nano Labs\n" + t.to_csv(),
    "units below": lambda t: insert_line(t, 1, ",USD,USD,USD"),
    "comment inside": lambda t: insert_line(t, 9, "# checked, twice"),
    "header repeated": lambda t: insert_line(t, 9, "Date,AAPL,BRK-B,NA"),
    "total below": lambda t: t.to_csv() + "Average,1,2,3\nSource: somewhere\n",
    "lower case": lambda t: t.to_csv().lower(),
    "other spellings": lambda t: t.set_axis(
        ["NASDAQ:AAPL", "BRK/B US Equity", "na.us"], axis=1
    ).to_csv(),
    "newest first": lambda t: t[::-1].to_csv(),
    "rows repeated": lambda t: pd.concat([t, t]).to_csv(),
    "row numbers": lambda t: t.reset_index().to_csv(),
    "no date heading": lambda t: t.rename_axis(None).to_csv(),
    "as R writes it": lambda t: t.to_csv(index_label=False),
    "dates last": lambda t: t.assign(Date=t.index).to_csv(index=False),
    "remarks": lambda t: t.assign(Weekday=t.index.day_name()).to_csv(),
    "transposed": lambda t: t.T.rename_axis("Ticker").to_csv(),
    "transposed with names": lambda t: t.T.set_index(
        [["Apple", "Berkshire", "Nano"]], append=True
    ).to_csv(),
    "blocks": lambda t: to_adjacent_blocks(t).to_csv(index=False),
    "long": lambda t: to_long_table(t).to_csv(index=False),
    "long, shuffled": lambda t: to_long_table(t).sample(frac=1, random_state=0).to_csv(),
    "long, German": lambda t: to_long_table(t, ["Datum", "Kürzel", "Schlusskurs (EUR)"]).to_csv(
        sep=";", decimal=","
    ),
    "long, Chinese": lambda t: to_long_table(t, ["日期", "股票代码", "收盘价"]).to_csv(index=False),
    "long, with names": lambda t: (
        to_long_table(t).assign(name="Some Inc.", shares=5).to_csv(index=False)
    ),
    "melted": lambda t: to_long_table(t, ["Date", "variable", "value"]).to_csv(index=False),
    "stacked": lambda t: to_long_table(t, ["Date", "level_1", "0"]).to_csv(index=False),
    "with volumes": lambda t: t.join(t.add_suffix(" Volume")).assign(Volume=5).to_csv(),
    "brackets": lambda t: t.set_axis(["Apple (AAPL)", "BRK-B (USD)", "NA [$]"], axis=1).to_csv(),
    "Close (AAPL)": lambda t: to_compound_heading_csv(t, "{0} ({1})"),
    "fields over tickers": lambda t: to_field_frame(t).to_csv(),
    "tickers over fields": lambda t: to_field_frame(t).swaplevel(axis=1).to_csv(),
    "AAPL.Close": lambda t: to_compound_heading_csv(t, "{1}.{0}"),
    "Close_AAPL": lambda t: to_compound_heading_csv(t, "{0}_{1}"),
    "pairs as text": lambda t: to_compound_heading_csv(t, "('{0}', '{1}')"),
    "hourly": lambda t: pd.concat([t.shift(16, "h"), (t * 1.1).shift(10, "h")]).to_csv(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_prices(layout, price_table, write_file):
    history, notes = read_prices_or_holdings(write_file(LAYOUTS[layout](price_table)))
    assert_frame_equal(history.closes, price_table, check_like=True)
    assert history.closes.index.is_monotonic_increasing
    assert notes == ()


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("utf-8-sig", "Date;Clôture"),
        ("utf-16", "날짜;종가"),
        ("utf-16-le", "Date;Close"),
        ("cp1252", "Date;Clôture"),
        ("utf-8", "Date;Close (₹)"),
        ("cp1252", "Date;Price (£)"),
        ("cp1252", "Fecha;Último"),
        ("cp949", "일자;종가"),
        ("cp932", "日付;終値"),
        ("gb18030", "日期;收盘价"),
        ("cp1251", "Дата;Цена закрытия"),
    ],
)
def test_encodings_and_languages(encoding, header, price_table, write_file):
    text = header + "\n" + price_table["AAPL"].to_csv(sep=";", header=False)
    assert_frame_equal(read_prices(write_file(text, "AAPL.csv", encoding)), price_table[["AAPL"]])


@pytest.mark.parametrize("shape", ["wide", "long", "fields", "date column", "text dates", "one"])
def test_parquet(shape, price_table, tmp_path):
    frames = {
        "wide": price_table.rename(columns={"BRK-B": "brk.b"}),
        "long": to_long_table(price_table),
        "fields": to_field_frame(price_table),
        "date column": price_table.reset_index(),
        "text dates": price_table.set_axis(price_table.index.strftime("%d %b %Y")),
        "one": pd.DataFrame({"Open": 1.0, "Close": price_table["NA"]}).tz_localize("Asia/Seoul"),
    }
    frames[shape].to_parquet(tmp_path / "NA.parquet")
    expected = price_table[["NA"]] if shape == "one" else price_table
    assert_frame_equal(read_prices_or_holdings(tmp_path / "NA.parquet").history.closes, expected)


def to_rows(frame):
    return [list(frame.reset_index().columns), *frame.reset_index().to_numpy().tolist()]


def test_workbooks(price_table, write_workbook, tmp_path):
    by_ticker = {
        ticker: to_rows(price_table[ticker].rename("Close").to_frame()) for ticker in price_table
    }
    by_field = {
        "Volume": to_rows(price_table * 9),
        "Close": to_rows(price_table * 4),
        "Adj Close": to_rows(price_table),
    }
    one_column = {"Sheet1": [[line] for line in price_table.to_csv().splitlines()]}
    for sheets in (
        {"Notes": [["Hello"]], "Data": to_rows(price_table)},
        by_ticker,
        by_field,
        one_column,
    ):
        assert_frame_equal(
            read_prices_or_holdings(write_workbook(sheets)).history.closes, price_table
        )
    to_field_frame(price_table).to_excel(tmp_path / "merged.xlsx")
    assert_frame_equal(
        read_prices_or_holdings(tmp_path / "merged.xlsx").history.closes, price_table
    )


def test_workbook_three_decimals_are_not_digit_grouping(price_table, write_workbook):
    price_table = price_table.assign(AAPL=[1.234, 2.0] * 20)[["AAPL"]]
    assert_frame_equal(read_prices(write_workbook({"Data": to_rows(price_table)})), price_table)


@pytest.mark.parametrize(
    ("header", "tickers"),
    [
        ("OPEN,LOW,AAPL", None),
        ("NAV,KO,LOW", None),
        ("DAY,TIME,PX", None),
        ("TRUE,NA,NAN", None),
        ("CODE,SYM,COST", None),
        ("^GSPC,EURUSD=X,M&M.NS", None),
        ("Microsoft,삼성전자,Berkshire Hathaway", None),
        ("AAPL,KO,VALUE", None),
        ("7203,6758,9984", None),
        ('="005930","=""000660""",035420', "005930,000660,035420"),
        ("5930,660,35420", "005930,000660,035420"),
        ("5930,660,270", "005930,000660,000270"),
    ],
)
def test_field_like_headings_are_read_as_tickers(header, tickers, price_table, write_file):
    prices = read_prices(write_file(f"Date,{header}\n" + price_table.to_csv(header=False)))
    assert list(prices) == (tickers or header).split(",")
    assert (prices.to_numpy() == price_table.to_numpy()).all()


def test_gaps_zeros_and_negative_prices_pass_through(write_file):
    text = "Date,A,B,C\n2024-01-02,0,null,\n2024-01-03,-1.5,#N/A,\n2024-01-04,inf,2,\n"
    expected = [[0, np.nan, np.nan], [-1.5, np.nan, np.nan], [np.nan, 2, np.nan]]
    np.testing.assert_array_equal(read_prices(write_file(text)), expected)


def test_empty_adjusted_column_falls_back_to_close(price_table, write_file):
    frame = pd.DataFrame({"Close": price_table["NA"], "Adj Close": np.nan})
    assert_frame_equal(read_prices(write_file(frame.to_csv(), "NA.csv")), price_table[["NA"]])


def make_ohlc_frame(table):
    close = table["AAPL"]
    return pd.DataFrame({"Avaa": close - 1, "Ylin": close + 2, "Alin": close - 2, "Loppu": close})


INVALID_FILES = {
    "monthly": lambda t: t.set_axis(pd.date_range("2020", periods=40, freq="ME")).to_csv(),
    "returns": lambda t: t.pct_change().to_csv(),
    "line 10: 'about 5' is not a number": lambda t: insert_line(t, 9, "2023-01-02,about 5,1,1"),
    "line 10: '2024-02-30' is not a date": lambda t: insert_line(t, 9, "2024-02-30,1,1,1"),
    "line 2: '2024-13-01' is not a date": lambda t: insert_line(t, 1, "2024-13-01,1,1,1"),
    "line 10: it has no date": lambda t: insert_line(t, 9, ",1,1,1"),
    "line 10: .* more cells": lambda t: insert_line(t, 9, "2023-01-02,1,1,012.40,1"),
    "line 10: .* fewer cells": lambda t: insert_line(t, 9, "2023-01-02,1,1"),
    "cut short": lambda t: t.to_csv()[:-9],
    "line 10: a quotation mark": lambda t: insert_line(t, 9, '2023-01-02,"1,1,1'),
    "'Date' is not a date": lambda t: t.to_csv() + t.add_suffix("X").shift(90, "D").to_csv(),
    "different prices on 2024-01-02": lambda t: pd.concat([t, t * 2]).to_csv(),
    "AAPL appears twice": lambda t: t.set_axis(["AAPL", "aapl", "NA"], axis=1).to_csv(),
    "column 3 has prices but no ticker": lambda t: t.to_csv().replace("BRK-B", ""),
    "no header": lambda t: t.to_csv(header=False),
    "open, high, low and close": lambda t: make_ohlc_frame(t).to_csv(),
    "no column is headed Close": lambda t: t.set_axis(["Open", "High", "Low"], axis=1).to_csv(),
    "headed Close or Price": lambda t: t["NA"].rename("Dividends").to_csv(),
    "holdings or trades": lambda t: (
        to_long_table(t, ["Date", "Symbol", "Price"]).assign(Qty=1).to_csv()
    ),
    "dates but no prices": lambda t: (t * np.nan).to_csv(),
    "no prices": lambda t: t[:0].to_csv(),
    "empty": lambda t: "\n \n",
    "web page": lambda t: "<html><body><p>Please sign in.</p></body></html>",
    "JSON": lambda t: t.to_json(date_format="iso"),
    "workbook": lambda t: b"PK\x03\x04 and no more",
    "damaged Parquet": lambda t: t.to_parquet()[:-50],
}


@pytest.mark.parametrize("cause", INVALID_FILES)
def test_errors_include_file_name_and_cause(cause, price_table, write_file):
    with pytest.raises(InputError, match=cause) as error:
        read_prices(write_file(INVALID_FILES[cause](price_table)))
    assert "file.csv" in str(error.value)


def test_weekly_data_and_duplicate_dates_warn(price_table, write_file):
    weekly = price_table.set_axis(pd.date_range("2020", periods=40, freq="W-FRI"))
    assert "weekly" in str(read_prices_or_holdings(write_file(weekly.to_csv())).notes[0])
    result = read_prices_or_holdings(
        write_file(pd.concat([price_table, price_table[-1:] * 1.01]).to_csv())
    )
    assert result.history.closes.iloc[-1, 0] == pytest.approx(price_table.iloc[-1, 0] * 1.01)
    assert "later row" in str(result.notes[0])


@pytest.mark.parametrize(
    ("name", "ticker"),
    [
        ("msft.csv", "MSFT"),
        ("MSFT (1).CSV", "MSFT"),
        ("MSFT - Copy.csv", "MSFT"),
        ("MSFT_2020-01-01_2024-05-09.csv", "MSFT"),
        ("msft-historical-prices-5y.csv", "MSFT"),
        ("HistoricalData_MSFT.csv", "MSFT"),
        ("MacroTrends_Data_Download_MSFT.csv", "MSFT"),
        ("Download Data - STOCK_US_XNAS_MSFT.csv", "MSFT"),
        ("BATS_MSFT, 1D.csv", "MSFT"),
        ("XETR_DLY_SAP, 1D.csv", "SAP.DE"),
        ("BRK_B.csv", "BRK-B"),
        ("ALL.csv", "ALL"),
        ("ALL Historical Data.csv", "ALL"),
        ("^GSPC.csv", "^GSPC"),
        ("7203.T.csv", "7203.T"),
        ("2020.HK.csv", "2020.HK"),
        ("005930_삼성전자.csv", "005930"),
        ("vod_uk_d.csv", "VOD.L"),
        ("prices.csv", None),
        ("DATA.csv", None),
        ("Book1.csv", None),
        ("prices_2024.csv", None),
        ("stock data final.csv", None),
        ("Microsoft.csv", None),
    ],
)
def test_ticker_is_extracted_from_file_name(name, ticker, price_table, write_file):
    path = write_file(price_table["NA"].rename("Close").to_csv(), name)
    if ticker:
        assert list(read_prices(path)) == [ticker]
    else:
        with pytest.raises(MissingTickerError):
            read_prices(path)


@pytest.mark.parametrize("title", ["MSFT", "Symbol: msft", "Ticker,MSFT", "Microsoft (MSFT)"])
def test_ticker_is_extracted_from_title(title, price_table, write_file):
    text = f"{title}\n" + price_table["NA"].rename("Close").to_csv()
    assert list(read_prices(write_file(text))) == ["MSFT"]


def test_unquoted_date_with_comma_is_parsed(price_table, write_file):
    lines = "".join(f"{day:%b %d, %Y},{close}\n" for day, close in price_table["NA"].items())
    assert_frame_equal(
        read_prices(write_file("Date,Close\n" + lines, "NA.csv")), price_table[["NA"]]
    )


def test_crsp_negative_midpoint_becomes_positive(write_file):
    text = "PERMNO,date,TICKER,PRC\n1,20240102,KO,60\n1,20240103,KO,-61\n1,20240104,KO,62"
    assert read_prices(write_file(text))["KO"].tolist() == [60, 61, 62]


@pytest.mark.parametrize(
    ("name", "ticker"),
    [
        ("aapl", "AAPL"),
        ("spy", "SPY"),
        ("schd", "SCHD"),
        ("Apple (AAPL)", "AAPL"),
        ("삼성 005930", "005930"),
    ]
    + [(name, None) for name in ("ford", "Tesla", "KODEX 200", "ACE Nasdaq fund")],
)
def test_ambiguous_file_name_is_not_used_as_ticker(name, ticker, price_table, write_file):
    path = write_file(price_table["NA"].rename("Close").to_csv(), f"{name}.csv")
    if ticker:
        assert list(read_prices(path)) == [ticker]
    else:
        with pytest.raises(MissingTickerError):
            read_prices(path)
