"""Tests of price DataFrame normalisation."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from stockmap.price_import.dataframes import normalize_prices
from stockmap.utils.errors import InputError


def to_yfinance_frame(table):
    fields = {
        "Adj Close": table.assign(NA=np.nan),
        "Close": table.assign(AAPL=1.0),
        "Open": table * 2,
    }
    return pd.concat(fields, axis=1, names=["Price", "Ticker"])


def to_local_midnights(table):
    zones = {"AAPL": "America/New_York", "BRK-B": "Asia/Seoul", "NA": "UTC"}
    parts = [table[ticker].tz_localize(zone).tz_convert("UTC") for ticker, zone in zones.items()]
    return pd.concat(parts, axis=1, sort=True)


FRAME_VARIANTS = {
    "time zone": lambda t: t.tz_localize("Asia/Seoul"),
    "several midnights": to_local_midnights,
    "closing times": lambda t: t.shift(16, "h").tz_localize("America/New_York"),
    "nanoseconds": lambda t: t.set_axis(t.index.as_unit("ns").rename(None)),
    "text dates": lambda t: t.set_axis(t.index.strftime("%m/%d/%Y")),
    "date objects": lambda t: t.set_axis(t.index.date),
    "periods": lambda t: t.to_period("D"),
    "date column": lambda t: t.reset_index(),
    "shuffled": lambda t: t.sample(frac=1, random_state=0),
    "repeated rows": lambda t: pd.concat([t, t[:5]]),
    "repeated columns": lambda t: pd.concat([t, t["NA"]], axis=1),
    "objects": lambda t: t.astype(object),
    "text": lambda t: t.map("${:,.2f}".format),
    "nullable": lambda t: t.astype("Float64"),
    "arrow": lambda t: t.astype("float64[pyarrow]"),
    "yfinance": to_yfinance_frame,
    "yfinance by ticker": lambda t: to_yfinance_frame(t).swaplevel(axis=1),
    "yfinance with a date column": lambda t: to_yfinance_frame(t).reset_index(),
    "long": lambda t: t.rename_axis(columns="Ticker").stack().to_frame("Close"),
}


@pytest.mark.parametrize("variant", FRAME_VARIANTS)
def test_frame_variants_are_normalized(variant, price_table):
    frame = FRAME_VARIANTS[variant](price_table)
    before = frame.copy()
    assert_frame_equal(normalize_prices(frame), price_table, check_like=True)
    assert_frame_equal(frame, before)


def test_normalized_frame_is_not_copied(price_table):
    normalized = normalize_prices(price_table)
    assert np.shares_memory(normalized.to_numpy(), price_table.to_numpy())
    normalized.iloc[0, 0] = -1
    assert price_table.iloc[0, 0] > 0


@pytest.mark.parametrize("dtype", [float, object])
@pytest.mark.parametrize("labels", [["brk.b", 660, "Apple Inc."], [0, 1, 2], ["a", "index", "id"]])
def test_labels_keep_their_spelling(labels, dtype, price_table):
    assert list(normalize_prices(price_table.set_axis(labels, axis=1).astype(dtype))) == list(
        map(str, labels)
    )


def test_na_and_infinity_become_nan(price_table):
    frame = price_table.astype("Float64")
    frame.iloc[0] = [pd.NA, np.inf, 0]
    np.testing.assert_array_equal(normalize_prices(frame).iloc[0], [np.nan, np.nan, 0])


@pytest.mark.parametrize(
    "make_invalid",
    [
        lambda t: t.to_numpy(),
        lambda t: t[:0],
        lambda t: t.reset_index(drop=True),
        lambda t: t.assign(NA="n0t a price"),
        lambda t: t.set_axis(["Open", "Close", "Volume"], axis=1),
        lambda t: t.set_axis(["A", "A", "B"], axis=1),
        lambda t: t.set_axis([pd.NaT, *t.index[1:]]),
        lambda t: pd.concat({"one": t, "two": t}, axis=1),
    ],
)
def test_invalid_input_raises_input_error(make_invalid, price_table):
    with pytest.raises(InputError):
        normalize_prices(make_invalid(price_table))
