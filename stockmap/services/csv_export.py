"""Atomic export of tables, prices and orders, in CSV that is safe for spreadsheets."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.model.progress import Progress
from stockmap.stats.arrays import IndexArray
from stockmap.utils.errors import InputError
from stockmap.utils.filesystem import atomic_write
from stockmap.utils.locales import SOURCE_LANGUAGE, use_locale
from stockmap.utils.translation import tr

if TYPE_CHECKING:
    from stockmap.rebalancing.plan import Plan

# Without the byte-order mark, Excel reads the file in the local code page.
CSV_ENCODING = "utf-8-sig"
MAX_EXCEL_COLUMNS = 16_384
_FORMULA_PATTERN = re.compile(r"\s*[=+\-@]|[\t\r]")
_LEADING_ZERO_PATTERN = re.compile(r"0\d+")
_SIMILARITY_SCALE = 10_000  # four decimal places
_SIMILARITY_BLOCK_ROWS = 256


def escape_cell(cell: Any, excel_codes: bool = False) -> Any:
    """Escape text that a spreadsheet would evaluate as a formula. Other types are unchanged.

    If `excel_codes` is true, a code such as 005930 becomes `="005930"`, so that Excel keeps its
    leading zeros.
    """
    if not isinstance(cell, str):
        return cell
    if excel_codes and _LEADING_ZERO_PATTERN.fullmatch(cell):
        return f'="{cell}"'
    return f"'{cell}" if _FORMULA_PATTERN.match(cell) else cell


def write_csv(
    table: pd.DataFrame, path: Path, excel_codes: bool = False, significant_digits: int | None = 8
) -> None:
    """Write `table` as CSV, with text cells and headings escaped.

    Args:
        table: The data. Its index is written only if it has a name.
        path: The output file.
        excel_codes: Whether to protect leading zeros, as in `escape_cell`.
        significant_digits: The precision of floats, or None for no rounding.
    """
    table = table.reset_index(drop=table.index.name is None)
    for column in table.select_dtypes(exclude=["number", "datetime"]):
        table[column] = [escape_cell(cell, excel_codes) for cell in table[column].tolist()]
    table = table.rename(columns=lambda name: escape_cell(name, excel_codes))
    with atomic_write(path) as temp_path:
        table.to_csv(
            temp_path,
            index=False,
            encoding=CSV_ENCODING,
            float_format=f"%.{significant_digits}g" if significant_digits else None,
            lineterminator="\r\n",
        )


def write_prices(prices: pd.DataFrame, path: Path) -> None:
    """Write a date-by-ticker price table as Parquet or CSV, according to the extension."""
    if path.suffix.lower() == ".parquet":
        with atomic_write(path) as temp_path:
            prices.to_parquet(temp_path)
    else:
        write_csv(prices.rename_axis("Date"), path)


def write_ticker_list(tickers: list[str], path: Path) -> None:
    """Write one ticker per line."""
    with atomic_write(path) as temp_path:
        temp_path.write_text("".join(f"{ticker}\n" for ticker in tickers), encoding="utf-8")


def write_similarities(
    dataset: ReturnsDataset, path: Path, excel_codes: bool = False, rows: IndexArray | None = None
) -> Iterator[Progress]:
    """Write the similarity matrix to four decimal places, with empty cells for unknown pairs.

    The file is complete only once the generator is exhausted. `rows` selects the stocks, which
    by default are all those of `dataset`.

    Yields:
        Progress after each block of rows.

    Raises:
        InputError: If the matrix has more columns than Excel supports.
    """
    rows = np.arange(len(dataset.tickers)) if rows is None else rows
    tickers = dataset.tickers[rows]
    stock_count = len(tickers)
    if stock_count >= MAX_EXCEL_COLUMNS:
        raise InputError(
            tr(
                "A similarity table of {count:,} stocks is wider than a spreadsheet can open. "
                "The limit is {max_count:,}.",
                count=stock_count,
                max_count=MAX_EXCEL_COLUMNS - 1,
            )
        )
    labels = [_encode_csv_cell(escape_cell(ticker, excel_codes)) for ticker in tickers.tolist()]
    # A lookup table is much faster than formatting millions of numbers. Its entries are padded
    # with NUL bytes, and the last one is the empty cell for NaN.
    levels = range(-_SIMILARITY_SCALE, _SIMILARITY_SCALE + 1)
    cell_table = np.array([f",{level / _SIMILARITY_SCALE:.4f}" for level in levels] + [","], "S8")
    with atomic_write(path) as temp_path, temp_path.open("wb") as file:
        byte_order_mark = "".encode(CSV_ENCODING)
        file.write(byte_order_mark + b",".join([b"ticker", *labels]) + b"\r\n")
        for start in range(0, stock_count, _SIMILARITY_BLOCK_ROWS):
            block_rows = rows[start : start + _SIMILARITY_BLOCK_ROWS]
            block = dataset.view_similarity.compute_block(block_rows).take(rows, axis=1)
            quantized = np.rint(block * _SIMILARITY_SCALE) + _SIMILARITY_SCALE
            cell_indices = np.nan_to_num(quantized, nan=len(cell_table) - 1).astype(np.intp)
            for label, cells in zip(labels[start:], cell_table[cell_indices], strict=False):
                file.write(label + cells.tobytes().translate(None, b"\0") + b"\r\n")
            yield Progress(tr("Writing {file_name}", file_name=path.name), start, stock_count)


def _encode_csv_cell(cell: object) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer).writerow([cell])
    return buffer.getvalue().removesuffix("\r\n").encode()


@use_locale(SOURCE_LANGUAGE)
def write_orders(plan: Plan, path: Path, excel_codes: bool = False) -> None:
    """Write the orders by account as CSV, with numbers rounded. An unknown tax is an empty cell."""
    from stockmap.rebalancing.order_sheet import build_order_sheet  # `stockmap map` needs no plan

    amount_decimals = 2 if plan.budget.currency is not None else 6
    orders = build_order_sheet(plan).round(
        dict.fromkeys(["amount", "realized_gain", "tax", "fee"], amount_decimals)
    )
    # Prices often have only seven significant digits, beyond which 242.04 prints as 242.039993.
    orders["price"] = [float(f"{price:.7g}") for price in orders["price"]]
    orders = orders.round({"weight_before": 6, "weight_after": 6})
    write_csv(orders, path, excel_codes, significant_digits=15)
