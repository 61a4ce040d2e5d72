"""Rebuild resources/sample.parquet from Quandl's WIKI prices of the S&P 500.

    python scripts/packaging/make_sample.py DATA/sp500-wiki

The directory contains prices.parquet, volume.parquet and listing.csv. That listing describes
current companies, so sample_names.csv adds the delisted ones and corrects those that have changed.
resources/sample-credit.txt describes how they were verified.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from stockmap.market_data.parquet import pack_frames

LISTING_OVERRIDES_PATH = Path(__file__).with_name("sample_names.csv")
OUTPUT_PATH = Path(__file__).resolve().parents[2] / "resources" / "sample.parquet"
MIN_PRICE_COUNT = 756  # three years of trading days
EXCLUDED_TICKERS = {
    "AGN": "the prices before June 2015 are Actavis's",
    "JCI": "the prices before September 2016 are Tyco's",
    "WLP": "the same company as ANTM",
}
LAST_VALID_DATES = {"DLPH": "2017-12-04"}  # the ticker was then reassigned to a spin-off


def read_complete_rows(path: Path) -> pd.DataFrame:
    """Read a listing indexed by ticker, dropping rows that have an empty cell."""
    return pd.read_csv(path, index_col="ticker", keep_default_na=False, na_values=[""]).dropna()


def round_to_two_digits(values: pd.DataFrame) -> pd.DataFrame:
    """Round `values` to two significant digits, or to integers below 10."""
    unit = 10 ** (np.floor(np.log10(values.clip(lower=10))) - 1)
    return (values / unit).round() * unit


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("directory", type=Path, help="the WIKI dataset")
    directory = parser.parse_args().directory
    current_listing = read_complete_rows(directory / "listing.csv")
    listing = read_complete_rows(LISTING_OVERRIDES_PATH).combine_first(current_listing)

    closes = pd.read_parquet(directory / "prices.parquet").astype(float)
    for ticker, last_date in LAST_VALID_DATES.items():
        closes.loc[closes.index > last_date, ticker] = np.nan
    closes = closes[closes.notna().mean(axis=1) > 0.5]  # drops holidays and gaps in the source
    has_enough_prices = closes.count() >= MIN_PRICE_COUNT
    eligible_tickers = closes.columns[has_enough_prices].difference(list(EXCLUDED_TICKERS))
    closes = closes[eligible_tickers.intersection(listing.index)]
    volume = pd.read_parquet(directory / "volume.parquet").astype(float).reindex_like(closes)

    # Delta-encoded integer cents need a third of the space of floats.
    cents = (100 * closes).round().fillna(0).astype("int32")
    table = pack_frames({"cents": cents, "volume": round_to_two_digits(volume.where(cents > 0))})
    for column in ("name", "sector", "industry"):
        table = table.append_column(column, pa.array(listing.loc[closes.columns, column].tolist()))
    pq.write_table(
        table.replace_schema_metadata({"dates": " ".join(closes.index.strftime("%Y-%m-%d"))}),
        OUTPUT_PATH,
        compression="zstd",
        compression_level=19,
        use_dictionary=["volume.list.element"],
        column_encoding={"cents.list.element": "DELTA_BINARY_PACKED"},
    )
    print(f"{closes.shape[1]} stocks, {len(closes)} days")
    print("Excluded because they have no name:", *eligible_tickers.difference(listing.index))


if __name__ == "__main__":
    main()
