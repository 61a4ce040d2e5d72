"""Tests of locale-specific number and date formats."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from stockmap.price_import.reader import read_prices
from stockmap.tabular import numbers
from stockmap.utils.errors import DateOrderError, InputError


def parse_column(write, cells, separator=";"):
    days = pd.bdate_range("2024-01-02", periods=len(cells), name="Date")
    return read_prices(write(pd.DataFrame({"A": cells}, days).to_csv(sep=separator)))["A"].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "1234.5", "1234,5", "1,234.50", "1.234,50", "1 234,5", "1\u202f234,5", "1'234.5",
        "$1,234.50", "US$ 1234.5", "1.234,50 €", "EUR 1234,5", "1,234.5p", "1.2345E+03",
        "１２３４．５", "+1234.5", '="1234.5"', "1234.5원",
    ],
)  # fmt: skip
def test_number_formats_are_parsed(text, write_file):
    assert parse_column(write_file, [text]) == [1234.5]


@pytest.mark.parametrize("text", ["-5.5", "−5.5", "(5.5)", "5.5-", "-$5.50", "$-5.5", "($5.50)"])
def test_negative_numbers(text, write_file):
    assert parse_column(write_file, [text]) == [-5.5]


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,234", "0,5"], ",", [1.234, 0.5]),
        (["1,234", "999.5"], ";", [1234, 999.5]),
        (["71,500", "72,100"], ",", [71500, 72100]),
        (["71,500", "72,100"], "\t", [71500, 72100]),
        (["1.234", "1.235"], ",", [1.234, 1.235]),
        (["1,234", "1,235"], ";", [1.234, 1.235]),
        (["998", "1.010"], ";", [998, 1010]),
        (["1.234.567", "1.234"], ";", [1234567, 1234]),
        (["12,34,567.5"], ",", [1234567.5]),
    ],
)
def test_decimal_mark_is_inferred_from_column(cells, separator, expected, write_file):
    assert parse_column(write_file, cells, separator) == expected


@pytest.mark.parametrize("cells", [["998", "1.234"], ["96.715", "95.398"]])
def test_ambiguous_decimal_mark_raises(cells, write_file):
    with pytest.raises(InputError, match="could be"):
        parse_column(write_file, cells)


def test_chunked_parsing_gives_same_prices(price_table, write_file, monkeypatch):
    monkeypatch.setattr(numbers, "_CHUNK_CELL_COUNT", len(price_table))
    assert_frame_equal(
        read_prices(write_file(price_table.map("{:,.2f}".format).to_csv())), price_table
    )


def test_pound_sign_is_parsed_in_cp1252(write_file):
    assert (
        read_prices(write_file("Date,A\n2024-01-02,£1.25\n", encoding="cp1252")).iloc[0, 0] == 1.25
    )


def test_decimal_mark_may_differ_by_column(write_file):
    text = "Date;A;B\n2024-01-02;1,5;1.5\n2024-01-03;1,234;1,234\n"
    assert read_prices(write_file(text)).iloc[1].tolist() == [1.234, 1234]


@pytest.mark.parametrize(
    "date_format",
    [
        "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%y/%m/%d", "%Y%m%d", "%Y.%m.%d.",
        "%d-%b-%y", "%b %d, %Y", "%A, %B %d, %Y", "%d%b%Y", "%Y년 %m월 %d일", "%Y年%m月%d日",
        "%m/%d/%Y 4:00:00 PM", "%Y-%m-%dT00:00:00.000Z", "%Y-%m-%dT21:00:00Z", "%Y%m%d 16:00:00",
        "%Y-%m-%d 00:00:00+09:00", "%Y-%m-%d 16:00 EST", "%Y. %m. %d 오후 3:30:00",
    ],
)  # fmt: skip
def test_date_formats_are_parsed(date_format, price_table, write_file):
    text = price_table.set_axis([day.strftime(date_format) for day in price_table.index]).to_csv()
    assert_frame_equal(read_prices(write_file(text)), price_table)


@pytest.mark.parametrize(
    "text", ["2. März 2024", "2 mars 2024", "2 de marzo de 2024", "March 2nd, 2024"]
)
def test_month_names(text, write_file):
    assert read_prices(write_file(f"Date;A\n{text};1")).index[0] == pd.Timestamp("2024-03-02")


@pytest.mark.parametrize(
    ("origin", "unit"), [("1899-12-30", "1D"), ("1970", "1s"), ("1970", "1ms")]
)
def test_numeric_dates_are_parsed(origin, unit, price_table, write_file):
    numeric_dates = price_table.set_axis(
        (price_table.index - pd.Timestamp(origin)) // pd.Timedelta(unit)
    )
    assert_frame_equal(read_prices(write_file(numeric_dates.to_csv())), price_table)


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_zone_shifted_midnights_keep_local_date(zone, price_table, write_file):
    shifted = price_table.tz_localize("Asia/Seoul").tz_convert(zone)
    assert_frame_equal(read_prices(write_file(shifted.to_csv())), price_table)


def test_sunday_trading_dates_are_preserved(price_table, write_file):
    sundays = price_table.shift(-1, "D")
    text = sundays.shift(15, "h").tz_localize("Asia/Riyadh").to_csv()
    assert_frame_equal(read_prices(write_file(text)), sundays)


def test_ambiguous_date_order_requires_day_first(write_file):
    path = write_file("Date,A\n01/02/2024,1\n02/02/2024,2\n")
    with pytest.raises(DateOrderError, match="01/02/2024") as error:
        read_prices(path)
    assert error.value.path == path
    assert read_prices(path, day_first=True).index[0] == pd.Timestamp("2024-02-01")
    assert read_prices(path, day_first=False).index[0] == pd.Timestamp("2024-01-02")


def test_day_first_is_ignored_for_unambiguous_dates(price_table, write_file):
    path = write_file(price_table.to_csv(date_format="%m/%d/%Y"))
    assert_frame_equal(read_prices(path, day_first=True), price_table)


@pytest.mark.parametrize(
    ("dates", "cause"),
    [
        (["13/01/2024", "01/14/2024"], "mixes orders"),
        (["2024-11-01", "2024-12-01", "15/01/2024"], "may be swapped"),
        (pd.date_range("2020", periods=30, freq="MS").strftime("%d/%m/%Y"), "monthly"),
        (["2024-01", "2024-02", "2024-03"], "monthly"),
        (["Jan 2024", "Feb 2024", "Mar 2024"], "monthly"),
    ],
)
def test_inconsistent_or_monthly_dates_raise(dates, cause, write_file):
    with pytest.raises(InputError, match=cause):
        read_prices(write_file("Date,A\n" + "".join(f"{day},1\n" for day in dates)))
