"""Reading of price and volume files: ticker assignment and merging of several files."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from stockmap.catalog.security_index import load_index_members
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.symbols import is_ticker_like, to_yahoo_symbol
from stockmap.price_import.dataframes import parse_wide_frame, split_frame_by_field
from stockmap.price_import.frame_attributes import attach_attributes
from stockmap.price_import.layout_detection import (
    NoPricesError,
    PriceLayout,
    detect_price_layout,
    is_snapshot,
)
from stockmap.price_import.merging import (
    PriceBlock,
    PriceReadResult,
    add_unadjusted_closes,
    aggregate_by_date,
    merge_price_blocks,
)
from stockmap.price_import.price_fields import NON_CLOSE_ROLES
from stockmap.price_import.table_parser import read_price_blocks
from stockmap.price_import.validation import (
    collect_price_warnings,
    reject_unlabelled_ohlc,
    validate_prices,
    validate_volume,
)
from stockmap.tabular.currency_symbols import APPROXIMATE_USD_RATES
from stockmap.tabular.grid import quote_cell
from stockmap.tabular.headers import PRICE_HEADINGS, collect_encoding_warnings
from stockmap.tabular.input_files import InputFile, Paths, find_input_files
from stockmap.tabular.parse_options import ParseOptions
from stockmap.tabular.ticker_detection import (
    LEADING_CODE_PATTERN,
    extract_bracketed_ticker,
    extract_company_from_name,
    extract_ticker_from_name,
    is_unambiguous_ticker,
    normalize_ticker_labels,
    resolve_numeric_code,
)
from stockmap.utils.errors import DateOrderError, InputError, MissingTickerError
from stockmap.utils.locales import SOURCE_LANGUAGE, use_locale
from stockmap.utils.translation import tr


def read_prices(
    path: Paths,
    *,
    ticker: str | None = None,
    tickers: Mapping[str, str] | None = None,
    day_first: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read closing prices from CSV, text, workbook or Parquet files.

    The layout (wide, long, transposed or one file per stock) is detected. Adjusted closes are
    preferred, and splits that a file lists are applied if its prices are unadjusted.

    Args:
        path: A file, directory or zip archive, or a sequence of them.
        ticker: Ticker of the stock in a single one-stock file.
        tickers: Tickers of one-stock files, keyed by file name (the relative path for a file in a
            directory or archive).
        day_first: Whether 01/02/2024 means 1 February. Used only if the dates are ambiguous.
        decimal: Decimal mark, "." or ",". Inferred if None.
        encoding: Text encoding, such as "cp1252". Detected if None.

    Returns:
        A float DataFrame with an ascending DatetimeIndex named "Date" and one column per ticker.
            Missing prices are NaN. Its `attrs` hold the listed splits and any unadjusted last
            closes that differ, which `build_map` uses for holdings and orders.

    Raises:
        MissingTickerError: A one-stock file has no ticker; pass `ticker` or `tickers`.
        DateOrderError: The order of day and month is ambiguous; pass `day_first`.
        DecimalMarkError: The decimal mark is ambiguous; pass `decimal`.
        EncodingError: The text cannot be decoded; pass `encoding`.
        InputError: A file is unreadable, too large or not a valid price table, files conflict, or
            `ticker` is passed with several files. Base class of the errors above.
    """
    input_files = find_input_files(path)
    if ticker and len(input_files) > 1:
        raise InputError(f"One ticker cannot name {len(input_files)} files.")
    ticker_by_file = dict(tickers or {})
    if ticker:
        ticker_by_file[input_files[0].name] = ticker
    parse_options = ParseOptions(ticker_by_file, day_first, decimal=decimal, encoding=encoding)
    result = parse_price_files(input_files, parse_options, include_volume_tables=False)
    return attach_attributes(result.history)


def read_volume(
    path: Paths, *, tickers: Mapping[str, str] | None = None, day_first: bool | None = None
) -> pd.DataFrame:
    """Read the number of shares traded per day, from a wide table or from Volume columns.

    If any files are named "volume" or "volumes", only those are read.

    Args:
        path: A file, directory or zip archive, or a sequence of them.
        tickers: Tickers of one-stock files, keyed by file name, as in `read_prices`.
        day_first: Whether 01/02/2024 means 1 February. Used only if the dates are ambiguous.

    Returns:
        A float DataFrame with an ascending DatetimeIndex named "Date" and one column per ticker.
            Missing values are NaN.

    Raises:
        MissingTickerError: A one-stock file has no ticker; pass `tickers`.
        DateOrderError: The order of day and month is ambiguous; pass `day_first`.
        InputError: A file is unreadable or too large, or the files contain no volume.
    """
    return _parse_volume_files(find_input_files(path), ParseOptions(dict(tickers or {}), day_first))


def _parse_volume_files(input_files: list[InputFile], parse_options: ParseOptions) -> pd.DataFrame:
    input_files = [
        input_file for input_file in input_files if input_file.is_volume_table
    ] or input_files
    try:
        blocks = _collect_price_blocks(input_files, parse_options, allow_snapshots=True)[0]
    except NoPricesError as error:
        raise InputError(PriceCode.NOT_A_VOLUME_TABLE(file=input_files[0].name)) from error
    history, notes = merge_price_blocks(
        [block for block in blocks if not block.is_volume] or blocks
    )
    if volume_blocks := [block for block in blocks if block.is_volume]:
        return merge_price_blocks(volume_blocks).history.closes
    if history.volume is not None:
        return history.volume
    if not all(block.is_adjusted for block in blocks) or len(input_files) > 1:
        causes = [note for note in notes if note.code == PriceCode.VOLUME_IGNORED.code]
        raise InputError(
            causes[0] if causes else PriceCode.NO_VOLUME_COLUMN(file=input_files[0].name)
        )
    validate_volume(input_files[0].name, history.closes)
    return history.closes


def read_price_history(paths: Paths, parse_options: ParseOptions) -> PriceReadResult:
    """Read prices like `read_prices`, together with volume, splits and warnings."""
    return parse_price_files(find_input_files(paths), parse_options)


def with_volume_table(
    result: PriceReadResult, volume_files: list[InputFile], parse_options: ParseOptions
) -> PriceReadResult:
    """Add the volume in `volume_files` to `result`. It is optional, so errors become warnings."""
    try:
        with use_locale(SOURCE_LANGUAGE):  # a saved map stores the cause
            volume = _parse_volume_files(volume_files, parse_options)
    except InputError as error:
        return result._replace(notes=(*result.notes, PriceCode.VOLUME_IGNORED(cause=error.args[0])))
    return result._replace(history=result.history.with_volume(volume))


def parse_price_files(
    input_files: list[InputFile],
    parse_options: ParseOptions,
    *,
    allow_snapshots: bool = True,
    include_volume_tables: bool = True,
) -> PriceReadResult:
    """Parse and merge `input_files` into one price history.

    Args:
        input_files: Price files and any accompanying volume tables.
        parse_options: User overrides.
        allow_snapshots: Accept tables with one date per stock, which may be watchlists.
        include_volume_tables: Also read the volume tables.
    """
    volume_files = [input_file for input_file in input_files if input_file.is_volume_table]
    if len(volume_files) == len(input_files):
        raise InputError(
            tr(
                "{file} holds volume, not prices. Open the prices beside it.",
                file=input_files[0].name,
            )
        )
    all_blocks, skipped = _collect_price_blocks(
        [input_file for input_file in input_files if not input_file.is_volume_table],
        parse_options,
        allow_snapshots,
    )
    blocks = [block for block in all_blocks if not block.is_volume]
    history, notes = merge_price_blocks(blocks)
    if volume_blocks := [block for block in all_blocks if block.is_volume]:
        history = history.with_volume(merge_price_blocks(volume_blocks).history.closes)
    skip_notes = [PriceCode.FILES_WITHOUT_PRICES(files=skipped)] if skipped else []
    result = PriceReadResult(history, (*collect_price_warnings(blocks), *skip_notes, *notes))
    if volume_files and include_volume_tables:
        return with_volume_table(result, volume_files, parse_options)
    return result


def _collect_price_blocks(
    input_files: list[InputFile], parse_options: ParseOptions, allow_snapshots: bool
) -> tuple[list[PriceBlock], list[str]]:
    """Return all price blocks, and the names of the files in directories that have no prices."""
    blocks: list[PriceBlock] = []
    skipped: dict[str, NoPricesError] = {}
    for input_file in input_files:
        # Read from a copy, so that each file's cached cells are freed before the next is read.
        input_file = (
            replace(input_file) if len(input_files) > 1 else input_file
        ).with_parse_options(parse_options)
        try:
            blocks += _read_file_blocks(input_file, parse_options, allow_snapshots)
        except DateOrderError as error:
            raise DateOrderError(str(error), input_file.path) from None
        except NoPricesError as error:
            if not input_file.in_directory or _is_failed_download(input_file):
                raise
            skipped[input_file.name] = error.with_traceback(None)
    if not blocks:
        raise next(iter(skipped.values()))
    if unnamed := tuple(dict.fromkeys(block.name for block in blocks if "" in block.tickers)):
        raise MissingTickerError(
            tr(
                "There is no ticker in {files}. Say which stock it is, "
                "or rename the file after it, as in AAPL.csv.",
                files=unnamed,
            ),
            unnamed,
        )
    return blocks, list(skipped)


def _is_failed_download(input_file: InputFile) -> bool:
    """Return whether a file named after a ticker has content other than prices.

    Empty files do not count, because they are common in bulk archives.
    """
    has_rows = any(len(grid) > 1 or grid.width < 3 for grid in input_file.grids)
    is_other_data = re.search(r"\.txt$|dividend|split", input_file.path.name.lower())
    return (
        has_rows
        and not is_other_data
        and is_unambiguous_ticker(extract_ticker_from_name(input_file.path.stem))
    )


def _read_file_blocks(
    input_file: InputFile, parse_options: ParseOptions, allow_snapshots: bool
) -> list[PriceBlock]:
    if input_file.is_markup:
        raise NoPricesError(
            tr("{file} is a broker's statement, not a history of prices.", file=input_file.name)
        )
    block = None
    unadjusted_blocks = []
    if input_file.parquet_frame is not None:
        frame, auxiliary = split_frame_by_field(input_file.name, input_file.parquet_frame)
        block = parse_wide_frame(input_file.name, frame, parse_options.day_first, auxiliary)
    if block:
        blocks = [replace(block, tickers=normalize_ticker_labels(block.tickers))]
    else:
        layouts = _detect_sheet_layouts(input_file, allow_snapshots)
        if "adjusted" in map(_get_sheet_role, layouts):
            unadjusted_blocks = [
                aggregate_by_date(block)
                for layout in layouts
                if _get_sheet_role(layout) == "close"
                for block in read_price_blocks(layout, parse_options.day_first)
            ]
            layouts = [layout for layout in layouts if _get_sheet_role(layout) != "close"]
        price_layouts = [
            layout for layout in layouts if _get_sheet_role(layout) != "volume"
        ] or layouts
        blocks = [
            replace(
                block,
                is_volume=layout not in price_layouts,
                notes=(*block.notes, *collect_encoding_warnings(layout.grid, PRICE_HEADINGS)),
            )
            for layout in layouts
            for block in _read_labelled_blocks(
                input_file, layout, parse_options, is_only_sheet=len(price_layouts) == 1
            )
        ]
    if all(np.isnan(block.values).all() for block in blocks):
        raise NoPricesError(tr("{file} has dates but no prices.", file=input_file.name))
    blocks = [aggregate_by_date(block) for block in blocks]
    for block in blocks:
        validate_prices(block)
    if unadjusted_blocks:
        blocks = [add_unadjusted_closes(block, unadjusted_blocks[0]) for block in blocks]
    return blocks


def _detect_sheet_layouts(input_file: InputFile, allow_snapshots: bool) -> list[PriceLayout]:
    """Return the layouts of price sheets; of sheets named after fields, volume and closes."""
    layouts, errors = [], []
    for grid in input_file.grids:
        try:
            layouts.append(detect_price_layout(grid))
        except NoPricesError as error:
            errors.append(error)
    if not allow_snapshots or len(input_file.grids) > 1:
        layouts = [layout for layout in layouts if not is_snapshot(layout)]
    if not layouts:
        if not input_file.grids:
            raise NoPricesError(tr("{file} is empty.", file=input_file.name))
        raise (
            errors[0]
            if errors
            else NoPricesError(tr("{file} holds no history of prices.", file=input_file.name))
        )
    roles = list(map(_get_sheet_role, layouts))
    excluded_roles = NON_CLOSE_ROLES - {"volume"} | ({"price"} if "adjusted" in roles else set())
    selected_layouts = [
        layout for layout, role in zip(layouts, roles, strict=True) if role not in excluded_roles
    ]
    return selected_layouts or layouts


def _get_sheet_role(layout: PriceLayout) -> str:
    return PRICE_HEADINGS.get_role(layout.grid.sheet_name) if layout.is_wide else ""


def _read_labelled_blocks(
    input_file: InputFile, layout: PriceLayout, parse_options: ParseOptions, is_only_sheet: bool
) -> list[PriceBlock]:
    blocks = read_price_blocks(layout, parse_options.day_first)
    if layout.is_wide:
        for block in blocks:
            reject_unlabelled_ohlc(
                block,
                [price_column.label for price_column in layout.price_columns if price_column.label],
            )
    if len(blocks) != 1 or len(blocks[0].tickers) != 1:
        return blocks
    block = blocks[0]
    label = block.tickers[0]
    ticker_override = parse_options.tickers.get(block.name)
    if not ticker_override and is_only_sheet:
        ticker_override = parse_options.tickers.get(input_file.name)
    if ticker_override:
        if not is_ticker_like(ticker_override):
            raise InputError(
                tr(
                    "{text}, given for {name}, is not a ticker.",
                    text=quote_cell(ticker_override),
                    name=block.name,
                )
            )
        return [replace(block, tickers=[to_yahoo_symbol(ticker_override)])]
    if is_ticker_like(label) and label == label.upper():
        return blocks
    if detected_ticker := next(
        filter(None, _iter_ticker_candidates(input_file, layout, is_only_sheet)), None
    ):
        return [
            replace(
                block,
                tickers=normalize_ticker_labels(
                    [detected_ticker], " ".join(_get_header_cells(layout))
                ),
            )
        ]
    if company := label or extract_company_from_name(input_file.path.stem):
        note = PriceCode.COMPANY_NAME_AS_TICKER(file=block.name, company=company)
        return [replace(block, tickers=[company], notes=(*block.notes, note))]
    return blocks


def _iter_ticker_candidates(
    input_file: InputFile, layout: PriceLayout, is_only_sheet: bool
) -> Iterator[str]:
    """Yield possible tickers of a one-stock table, the most reliable first."""
    title_rows = [
        [part for cell in cells for part in re.split(r":\s+", cell) if part]
        for row, cells in layout.header.items()
        if row != layout.heading_row
    ]
    for cells in title_rows:
        role, value = (PRICE_HEADINGS.get_role(cells[0]), cells[1]) if len(cells) > 1 else ("", "")
        if (role == "ticker" and is_ticker_like(value)) or (
            role == "name" and is_unambiguous_ticker(value)
        ):
            yield value
    stem = input_file.path.stem if input_file.path.suffix[1:].isalpha() else input_file.path.name
    names = [
        extract_ticker_from_name(stem) if is_only_sheet else "",
        extract_ticker_from_name(layout.grid.sheet_name),
    ]
    names = [name for name in names if _is_likely_ticker(name, input_file.in_directory)]
    yield from filter(is_unambiguous_ticker, names)
    for cells in title_rows:
        # A title that consists of a ticker, or contains one in brackets.
        title = extract_bracketed_ticker(cells[0]) if len(set(cells)) == 1 else ""
        if code_match := re.match(
            rf"({LEADING_CODE_PATTERN.pattern})", title
        ):  # 7203 東証1部 トヨタ
            yield resolve_numeric_code(
                code_match[1].strip(), " ".join([title, *_get_header_cells(layout)])
            )
        if (
            is_unambiguous_ticker(title)
            and title not in APPROXIMATE_USD_RATES
            and not title.isdecimal()
        ):
            yield title
    yield from names


def _is_likely_ticker(name: str, in_directory: bool) -> bool:
    """Return whether `name` is probably a ticker: True for "aapl", False for "ford" or "NVIDIA"."""
    if not name.isalpha() or (name.isupper() and len(name) < 5) or len(name) < 4:
        return True
    if any(member.ticker == name.upper() for member in load_index_members().find_by_symbol(name)):
        return True
    if name.isupper():
        return not load_index_members().find_by_name(name)
    return not re.search("[aeiou]", name[:-1].lower()) or (
        in_directory and name.islower() and len(name) < 5
    )


def _get_header_cells(layout: PriceLayout) -> list[str]:
    return layout.header.get(layout.heading_row, [])
