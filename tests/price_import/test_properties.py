"""Property tests: any input gives a valid result or an InputError, and prices round-trip."""

import contextlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stockmap.broker_import.reader import parse_tickers, read_holdings
from stockmap.model.instruments import LISTING_COLUMNS
from stockmap.model.portfolio import Portfolio
from stockmap.price_import.merging import PriceReadResult
from stockmap.price_import.reader import read_prices
from stockmap.price_import.security_metadata import read_listing
from stockmap.tabular.grid import Grid
from stockmap.tabular.numbers import parse_number, read_numbers
from stockmap.utils.errors import InputError
from tests.file_readers import read_prices_or_holdings

SAMPLES = [
    path for path in sorted((Path(__file__).parent / "cases").glob("*.*")) if path.suffix != ".md"
]
WORDS = [
    "", "Date", "Close", "Adj Close", "Ticker", "Name", "Weight", "Shares", "Value", "Currency",
    "Price", "FX Rate", "Header", "Total", "AAPL", "NA", "5930", "EUR", "USD", "Cash", "Sell",
    "2024-01-02", "2024-01-03", "01/02/2024", "13.01.24", "45300", "1", "0", "-2.5", "1,234",
    "1.234", "1e308", "30%", "$5", '"', "#", "-",
]  # fmt: skip
cells = st.sampled_from(WORDS) | st.text(max_size=4)
tables = st.builds(
    lambda rows, separator: "\n".join(map(separator.join, rows)),
    st.lists(st.lists(cells, max_size=5), max_size=6),
    st.sampled_from(",;\t "),
)


def assert_valid_result(read, source):
    with contextlib.suppress(InputError):
        result = read(source)
        result = result.history.closes if isinstance(result, PriceReadResult) else result
        if isinstance(result, Portfolio):
            keys = [position.key for position in result.positions]
            assert len(set(keys)) == len(keys) > 0
            assert sum((result.weights or {"": 1}).values()) == pytest.approx(1)
        elif read is read_listing:
            assert tuple(result.columns) == LISTING_COLUMNS
            assert result.index.is_unique
        else:
            assert result.index.is_monotonic_increasing
            assert result.index.is_unique
            assert result.columns.is_unique
            assert (result.index == result.index.normalize()).all()
            assert not np.isinf(result.to_numpy()).any()


def assert_valid_for_all_readers(path):
    for read in (read_prices_or_holdings, read_prices, read_holdings, read_listing):
        assert_valid_result(read, path)


@given(content=st.binary() | tables.map(str.encode))
def test_arbitrary_file_parses_or_raises_input_error(write_file, content):
    assert_valid_for_all_readers(write_file(content, "AAPL.csv"))


@given(text=st.text() | tables)
def test_arbitrary_text_parses_or_raises_input_error(text):
    assert_valid_result(parse_tickers, text)


@given(
    sample=st.sampled_from(SAMPLES),
    position=st.floats(0, 1),
    deleted_count=st.integers(0, 60),
    inserted=cells,
)
def test_corrupted_sample_parses_or_raises_input_error(
    write_file, sample, position, deleted_count, inserted
):
    data = sample.read_bytes()
    cut = int(position * len(data))
    assert_valid_for_all_readers(
        write_file(data[:cut] + inserted.encode() + data[cut + deleted_count :], sample.name)
    )


@given(
    cents=st.lists(st.integers(1, 10**9), min_size=2, max_size=20),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from(
        [(",", "."), (".", ","), ("", "."), ("", ","), ("\xa0", ","), ("'", ".")]
    ),
    date_format=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_prices_round_trip(write_file, cents, separator, marks, date_format, encoding):
    prices = pd.Series(cents, pd.bdate_range("2024-01-15", periods=len(cents)), name="NA") / 100
    formatted = prices.map("{:,.2f}".format).str.translate(dict(zip(b",.", marks, strict=True)))
    text = formatted.to_csv(sep=separator, date_format=date_format)
    read = read_prices(write_file(text, encoding=encoding))["NA"]
    assert read.to_dict() == prices.to_dict()


@given(
    st.lists(st.floats(-1e12, 1e12), min_size=1),
    st.sampled_from(["${:,.2f}", "{:.9f} €", "{:.3e}", "{:,.0f}"]),
)
def test_vectorized_parsing_equals_scalar_parsing(numbers, number_format):
    texts = [number_format.format(number) for number in numbers]
    grid = replace(Grid.from_lines("", texts), decimal_mark=".")
    read = read_numbers(grid, np.arange(len(texts)), [0])[0][:, 0]
    assert read.tolist() == [parse_number(text).point_value for text in texts]
