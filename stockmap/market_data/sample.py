"""The bundled historical S&P 500 prices, which let the app open on a real map offline."""

from importlib.resources import files

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from stockmap.market_data.parquet import unpack_frame
from stockmap.model.universe import PriceHistory

SAMPLE_TITLE = "S&P 500 sample"


def read_sample() -> tuple[PriceHistory, pd.DataFrame]:
    """Return the sample's closes and volume, and its listing."""
    with files("stockmap.resources").joinpath("sample.parquet").open("rb") as file:
        table = pq.ParquetFile(file).read(use_threads=False)
    iso_dates = table.schema.metadata[b"dates"].decode().split()
    dates = pd.DatetimeIndex(np.array(iso_dates, "datetime64[us]"), name="Date")
    cents = unpack_frame(table, "cents", dates)
    # NumPy converts the whole matrix at once, whereas pandas would work column by column.
    closes = np.where(cents.to_numpy() > 0, cents.to_numpy() / 100, np.nan)
    history = PriceHistory(
        pd.DataFrame(closes, dates, cents.columns), unpack_frame(table, "volume", dates)
    )
    listing = table.drop_columns(["cents", "volume"]).to_pandas().set_index("ticker")
    return history, listing
