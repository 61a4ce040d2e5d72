"""Parsing of listings: tables of security metadata, such as name and sector, by ticker."""

import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stockmap.model.instruments import LISTING_COLUMNS
from stockmap.tabular import size_limits
from stockmap.tabular.grid import Grid
from stockmap.tabular.headers import LISTING_HEADINGS
from stockmap.tabular.input_files import find_single_file
from stockmap.tabular.numbers import read_numbers
from stockmap.tabular.table_detection import Table, find_tables
from stockmap.tabular.ticker_detection import is_total_label, normalize_ticker_labels
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import fold_text
from stockmap.utils.translation import tr

_TEXT_COLUMNS = LISTING_COLUMNS[:-1]
_MISSING_MARKERS = ["-", "--", "—", "n/a", "N/A", "#N/A", "nan", "NaN", "null", "NULL", "None"]
_SECURITY_TYPE_REGEXES = {
    "fund": r"\b(et[fnpc]s?|cef)\b|fund|fonds|fondo|펀드|基金",
    "index": r"^(index|indices|indice|지수|指数)$",
    "other": r"prefer|warrant|right|\bunit|option|future",
    "stock": r"stock|equit|share|common|\b(adr|reit|cs)\b|aktie|action|accion|azion"
    "|주식|보통주|株|股",
}
_MARKET_CAP_MULTIPLIERS = {
    r"\b(m|mm|mn|mil|mio|millions?)\b": 1e6,
    r"\b(b|bn|bil|mrd|billions?)\b": 1e9,
    r"\bcr(ores?)?\b": 1e7,
    "억": 1e8,
}


def read_listing(path: str | Path) -> pd.DataFrame:
    """Read security metadata from a CSV, text, workbook or Parquet file.

    Only a ticker column is required. If the file contains several tables, those with the most
    recognised columns are used. A repeated ticker gets the first non-empty value of each field.

    Args:
        path: The file to read.

    Returns:
        A DataFrame indexed by ticker, with the text columns `name`, `sector`, `industry`, `type`,
            `market` and `currency` ("" if unknown), the float column `market_cap` (NaN if unknown),
            and `isin` and `lot` (the board lot) if the file has them. `type` is
            "stock", "fund", "index", "other" or "".

    Raises:
        InputError: `path` is not exactly one readable file, has no table with a ticker column, or
            exceeds a size limit.
    """
    input_file = find_single_file(path)
    tables = [
        table
        for grid in input_file.grids
        for table in find_tables(grid, LISTING_HEADINGS)
        if table.has_any_role("ticker") and table.rows.size
    ]
    if not tables:
        raise InputError(
            tr(
                "{file} is not a listing: it needs a header such as ticker,name,sector "
                "and a row for each stock.",
                file=input_file.name,
            )
        )
    role_counts = [len(table.columns) for table in tables]
    frames = [
        _parse_listing_table(table)
        for table, count in zip(tables, role_counts, strict=True)
        if count == max(role_counts)
    ]
    listing = normalize_listing(pd.concat(frames))
    size_limits.TICKER_LIMIT.check(len(listing), input_file.name)
    return listing


def normalize_listing(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` in the format of `read_listing`, but with its tickers' spelling unchanged."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"A listing must be a DataFrame, not {type(frame).__name__}.")
    columns = LISTING_HEADINGS.find_role_columns(list(map(str, frame.columns)))
    if "ticker" in columns:
        tickers = frame.iloc[:, columns["ticker"]]
    elif frame.index.nlevels == 1 and (len(frame) == 0 or not _is_row_number_index(frame.index)):
        tickers = frame.index.to_series()
    else:
        raise InputError("A listing needs tickers, as its index or in a column named ticker.")
    blank = pd.Series("", range(len(frame)), str)
    text_columns = {
        role: _clear_missing_markers(frame.iloc[:, columns[role]]) if role in columns else blank
        for role in _TEXT_COLUMNS
    }
    caps = frame.iloc[:, columns["market_cap"]] if "market_cap" in columns else blank
    listing = pd.DataFrame(text_columns).assign(market_cap=_parse_positive_numbers(caps))
    if "lot" in columns:
        listing["lot"] = _parse_positive_numbers(frame.iloc[:, columns["lot"]])
    if "isin" in columns:
        listing["isin"] = _clear_missing_markers(frame.iloc[:, columns["isin"]]).str.upper()
    listing.index = pd.Index(_normalize_text_column(tickers), name="ticker")
    listing["type"] = _infer_security_types(listing)
    return _merge_duplicate_tickers(listing.loc[listing.index != ""])


def _merge_duplicate_tickers(listing: pd.DataFrame) -> pd.DataFrame:
    """Merge the rows of each repeated ticker, keeping the first non-empty value per column."""
    if listing.index.is_unique:
        return listing
    merged: pd.DataFrame = listing.mask(listing == "").groupby(level=0, sort=False).first()
    return merged.fillna(dict.fromkeys([*_TEXT_COLUMNS, "isin"], ""))


def _parse_listing_table(table: Table) -> pd.DataFrame:
    roles = ("ticker", *_TEXT_COLUMNS, *filter(table.has_any_role, ["isin"]))
    # Remove the apostrophe that escapes a formula prefix for spreadsheets.
    escaped_prefixes = "'-", "'=", "'+", "'@"
    texts = {
        role: [
            text[1:] if text.startswith(escaped_prefixes) else text
            for text in table.get_texts(role)
        ]
        for role in roles
    }
    frame = pd.DataFrame(texts, dtype=str)
    for role in ("sector", "industry", "market"):
        frame[role] = _normalize_spellings(frame[role].tolist())
    tickers = frame["ticker"].tolist()
    frame["ticker"] = normalize_ticker_labels(
        tickers, " ".join([*table.header, *frame["name"][:50]])
    )
    frame["market_cap"] = table.parse_numbers(
        "market_cap", strict=False
    ) * _detect_market_cap_multiplier(table)
    if table.has_any_role("lot"):
        frame["lot"] = table.parse_numbers("lot", strict=False)
    has_no_metadata = (frame[list(_TEXT_COLUMNS)] == "").all(axis=1)
    is_comment = [
        is_total_label(text) or " " in text or text.startswith(("#", "`")) for text in tickers
    ]
    return frame.loc[~(has_no_metadata & pd.Series(is_comment))]


def _normalize_spellings(texts: list[str]) -> list[str]:
    """Replace variants such as "Energy" and "ENERGY" with the most frequent spelling."""
    keys = {text: fold_text(text).rstrip(".") for text in set(texts)}
    spelling_by_key = {keys[text]: text for text, _ in reversed(Counter(texts).most_common())}
    return [spelling_by_key[keys[text]] for text in texts]


def _detect_market_cap_multiplier(table: Table) -> float:
    heading = (
        fold_text(table.header[table.columns["market_cap"]])
        if table.has_any_role("market_cap")
        else ""
    )
    return next(
        (
            multiplier
            for regex, multiplier in _MARKET_CAP_MULTIPLIERS.items()
            if re.search(regex, heading)
        ),
        1.0,
    )


def _is_row_number_index(index: pd.Index) -> bool:
    return index.dtype.kind == "i" and index.name is None and index.min() < 2


def _normalize_text_column(column: pd.Series[Any]) -> pd.Series[str]:
    texts = column.astype(str).fillna("").reset_index(drop=True)
    needs_cleanup = texts.str.contains("[^ -~]|  |^ | $")
    if needs_cleanup.any():
        normalized = (
            unicodedata.normalize("NFC", " ".join(text.split()))
            for text in texts[needs_cleanup].tolist()
        )
        texts[needs_cleanup] = np.array(list(normalized), object)
    return texts


def _clear_missing_markers(column: pd.Series[Any]) -> pd.Series[str]:
    texts = _normalize_text_column(column)
    return texts.mask(texts.isin(_MISSING_MARKERS), "")


def _parse_positive_numbers(column: pd.Series[Any]) -> np.typing.NDArray[np.float64]:
    if column.dtype.kind in "iuf":
        numbers = column.to_numpy(np.float64, na_value=np.nan)
    else:
        grid = Grid.from_lines(
            tr("The listing"), _normalize_text_column(column).replace("", "-").tolist()
        )
        numbers = np.full(len(column), np.nan)
        numbers[grid.line_numbers - 1] = read_numbers(grid, np.arange(len(grid)), [0])[0][:, 0]
    return np.where(np.isfinite(numbers) & (numbers > 0), numbers, np.nan)


def _infer_security_types(listing: pd.DataFrame) -> pd.Series[str]:
    """Return the stated types, or those implied by a sector like ETF or a ticker like ^GSPC."""
    implied = listing["sector"].where(listing["sector"].str.fullmatch("(?i)etfs?|funds?|index"), "")
    implied = implied.mask(listing.index.str.startswith("^"), "index")
    stated = listing["type"].mask(listing["type"] == "", implied.array)
    return stated.map({text: _parse_security_type(text) for text in stated.unique()}).astype(str)


def _parse_security_type(text: str) -> str:
    security_types = (
        security_type
        for security_type, regex in _SECURITY_TYPE_REGEXES.items()
        if re.search(regex, fold_text(text))
    )
    return next(security_types, "other" if text else "")
