"""Benchmark `read_prices` against pandas on one price table, as Parquet and in CSV dialects."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import time_call

from stockmap.price_import.dataframes import normalize_prices
from stockmap.price_import.reader import read_prices


def iter_csv_dialects(csv_text: str) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each dialect's label, `csv_text` in that dialect, and its `pandas.read_csv` options."""
    yield "plain", csv_text, {}
    yield "title rows", "Closing prices\n\n" + csv_text, {"skiprows": 2}
    header, body = csv_text.replace(",", ";").split("\n", 1)
    yield "semicolons", f"{header}\n{body}", {"sep": ";"}
    yield "decimal commas", f"{header}\n{body.replace('.', ',')}", {"sep": ";", "decimal": ","}
    quoted_text = "".join('"' + line.replace(",", '","') + '"\n' for line in csv_text.splitlines())
    yield "all quoted", quoted_text, {}


def compare_readers(
    label: str, path: Path, read_with_pandas: Callable[[], object], repeat_count: int
) -> None:
    """Print each reader's fastest time. Runs are interleaved, so system load affects both."""
    durations = [
        (time_call(partial(read_prices, path)), time_call(read_with_pandas))
        for _ in range(repeat_count)
    ]
    stockmap_time, pandas_time = np.min(durations, axis=0)
    megabytes = path.stat().st_size / 1e6
    print(
        f"{label:16}{megabytes:6.0f}{stockmap_time:13.2f}{pandas_time:11.2f}"
        f"{stockmap_time / pandas_time:8.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="contains prices.parquet")
    parser.add_argument("--repeats", type=int, default=3, help="runs; the fastest is reported")
    arguments = parser.parse_args()
    parquet_path = arguments.directory / "prices.parquet"
    prices = read_prices(parquet_path)
    print(f"{prices.shape[1]:,} tickers, {len(prices):,} days; best of {arguments.repeats}")
    normalize_time = time_call(partial(normalize_prices, prices))
    print(f"normalize_prices on a normalized table: {normalize_time:.3f} s")
    print(f"{'':16}{'MB':>6}{'stockmap, s':>13}{'pandas, s':>11}{'ratio':>8}")
    compare_readers(
        "Parquet", parquet_path, partial(pd.read_parquet, parquet_path), arguments.repeats
    )
    csv_text = prices.astype("float32").to_csv(lineterminator="\n")
    with tempfile.TemporaryDirectory() as directory:
        csv_path = Path(directory, "prices.csv")
        for label, text, read_options in iter_csv_dialects(csv_text):
            csv_path.write_text(text, "utf-8")
            pd.testing.assert_index_equal(read_prices(csv_path).columns, prices.columns)
            read_with_pandas = partial(pd.read_csv, csv_path, **read_options)
            compare_readers(label, csv_path, read_with_pandas, arguments.repeats)


if __name__ == "__main__":
    main()
