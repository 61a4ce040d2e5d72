"""Parsing of delimited text, such as CSV, with separator detection."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from stockmap.tabular.aligned_text import find_aligned_columns, split_aligned_line
from stockmap.tabular.encodings import (
    detect_encoding,
    iter_text_chunks,
    make_encoding_error,
    open_text_stream,
)
from stockmap.tabular.grid import CELL_DELIMITER, Grid
from stockmap.tabular.html_tables import parse_html_tables
from stockmap.utils.errors import InputError
from stockmap.utils.threads import yield_to_gui
from stockmap.utils.translation import tr

_UNQUOTED_DATE_COMMA_PATTERN = re.compile(r"((?:^|,)[^\W\d]{3,9}\.? \d\d?),(?= (?:19|20)\d\d\b)")
# A leading tag alone does not indicate markup, because some price files have headings like <DATE>.
_NON_TABLE_PATTERN = re.compile(
    r"""\s*(<(!|\?xml|html|table|meta|head)|<\w.*?(</|/>|=["'])|\{|\[\s*[\[{]|%PDF)""",
    re.IGNORECASE | re.DOTALL,
)
_SEPARATORS = "\t;|,"  # The comma is last, because it also occurs in numbers and names.
_SAMPLE_LINE_COUNT = 100
_DATE_SEARCH_CHARS = 2_000  # length of the line prefix that is searched for a date
_MIN_ARROW_FILE_BYTES = 500_000
_EDGE_BYTES = 16_000  # size of a file's head and tail, which may contain titles and notices
_MAX_ARROW_COLUMN_COUNT = 100  # Wider tables are parsed row by row.


def read_delimited_text(name: str, data: bytes, encoding: str | None = None) -> Grid:
    """Decode and parse `data`, detecting the encoding if `encoding` is None.

    Raises:
        EncodingError: The encoding is unknown or cannot be detected.
        InputError: The text is not a table.
    """
    is_explicit = bool(encoding)
    encoding = encoding or detect_encoding(name, data)
    try:
        encoding = codecs.lookup(encoding).name
        grid = _try_read_with_arrow(name, data, encoding) or parse_delimited_lines(
            name, open_text_stream(data, encoding)
        )
    except (LookupError, UnicodeError) as error:
        raise make_encoding_error(name, encoding, error) from error
    return grid if is_explicit else replace(grid, detected_encoding=encoding)


def _try_read_with_arrow(name: str, data: bytes, encoding: str) -> Grid | None:
    """Parse a large file with Arrow's CSV reader, which is about ten times faster.

    Return None if the file is small, or its rows between the head and the tail are irregular.
    """
    if len(data) < _MIN_ARROW_FILE_BYTES:
        return None
    if encoding not in ("ascii", "utf-8"):
        texts = iter_text_chunks(name, data, encoding)
        data = b"".join(text.encode(errors="replace") for text in texts)
    start = data.find(b"\n", _EDGE_BYTES) + 1
    end = data.rfind(b"\n", 0, -_EDGE_BYTES) + 1
    head_bytes, tail_bytes = data[:start], data[end:]
    if (
        not 0 < start < end
        or head_bytes.count(b'"') % 2
        or tail_bytes.count(b'"') % 2
        or b"\0" in data
    ):
        return None
    head_grid = parse_delimited_lines(name, open_text_stream(head_bytes, "utf-8"))
    separator = head_grid.separator
    last_head_line = head_bytes[:-1].rpartition(b"\n")[2].decode(errors="replace")
    is_irregular = (
        separator == " "
        or (separator not in last_head_line and head_grid.width > 1)
        or f'{separator} "' in last_head_line
        or _UNQUOTED_DATE_COMMA_PATTERN.search(last_head_line)
    )
    if (
        is_irregular
        or len(head_grid) < _SAMPLE_LINE_COUNT // 4
        or head_grid.width > _MAX_ARROW_COLUMN_COUNT
    ):
        return None
    column_names = list(map(str, range(head_grid.row_widths[-1])))
    try:
        body = pyarrow.csv.read_csv(
            pa.py_buffer(data)[start:end],
            pyarrow.csv.ReadOptions(column_names=column_names),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(column_names, pa.large_string())),
        )
        tail_grid = Grid.from_lines(
            name,
            _mark_cell_boundaries(name, iter(open_text_stream(tail_bytes, "utf-8")), separator),
        )
    except pa.ArrowInvalid, InputError:
        return None
    body_bytes = np.frombuffer(data, np.uint8)[start:end]
    if b'"' in data and np.count_nonzero(body_bytes == ord("\n")) != body.num_rows:
        return None  # A multiline cell would offset the following line numbers.
    return Grid.from_columns(head_grid, body.columns, head_bytes.count(b"\n") + 1, tail_grid)


def parse_delimited_lines(name: str, lines: Iterable[str]) -> Grid:
    """Parse `lines` into a grid, with the separator of a `sep=` line or else a detected one.

    The tables of an HTML document are parsed too.

    Raises:
        InputError: The text is other markup, JSON or PDF, or has an unclosed quote.
    """
    lines = (line.replace("\0", "").lstrip("\ufeff") for line in yield_to_gui(lines))
    head = list(islice(lines, _SAMPLE_LINE_COUNT))
    if _NON_TABLE_PATTERN.match("".join(line[:_DATE_SEARCH_CHARS] for line in head)):
        if len(grid := parse_html_tables(name, chain(head, lines))):
            return grid
        raise InputError(
            tr(
                "{file_name} is XML, a web page, JSON or PDF, not a table. Save it as CSV or xlsx.",
                file_name=name,
            )
        )
    if head and (declared := re.match(r'"?sep=(\S|\t)', head[0], re.I)) and declared[1] != '"':
        separator = declared[1]
        head[0] = ""
    elif spans := find_aligned_columns(head):
        rows = (split_aligned_line(line, spans) for line in chain(head, lines))
        return Grid.from_rows(name, rows, "\t")
    else:
        separator = _detect_separator(head)
    body: Iterator[str] = chain(head, lines)
    has_date_comma = (
        bool(_UNQUOTED_DATE_COMMA_PATTERN.search(line[:_DATE_SEARCH_CHARS])) for line in head
    )
    if separator == "," and sum(has_date_comma) > len(head) / 3:
        # Remove the comma from unquoted dates such as Jan 19, 2018.
        body = (_UNQUOTED_DATE_COMMA_PATTERN.sub(r"\1", line) for line in body)
    return Grid.from_lines(name, _mark_cell_boundaries(name, body, separator), separator)


def _detect_separator(lines: list[str]) -> str:
    """Return the separator that splits the most lines into the same number of cells."""
    unquoted_lines = [
        "x".join(line.split('"')[::2]) for line in yield_to_gui(lines) if line.strip()
    ]

    def count_consistent_lines(separator: str) -> int:
        counts = Counter(line.count(separator) for line in unquoted_lines if separator in line)
        return max(counts.values(), default=0)

    best_separator = max(_SEPARATORS, key=count_consistent_lines)
    if count_consistent_lines(best_separator):
        return best_separator
    word_counts = {len(line.split()) for line in unquoted_lines}
    return " " if len(unquoted_lines) > 1 and len(word_counts) == 1 and word_counts != {1} else ","


def _mark_cell_boundaries(name: str, lines: Iterator[str], separator: str) -> Iterator[str]:
    """Yield each line with `CELL_DELIMITER` between cells, using `csv` only where necessary."""
    line_number = 0
    for line in lines:
        line_number += 1
        text = line.rstrip("\r\n")
        if '"' not in line and separator != " ":
            yield text.replace(separator, CELL_DELIMITER)
            continue
        inner = text[1:-1].replace(f'"{separator}"', CELL_DELIMITER)
        if len(text) > 1 and text[0] == text[-1] == '"' and '"' not in inner:
            yield inner  # Every cell is quoted and none contains a quote.
            continue
        # The reader consumes this empty line only if a quote is still open.
        sentinel = iter([""])
        reader = csv.reader(
            chain([line], lines, sentinel), delimiter=separator, skipinitialspace=True
        )
        try:
            cells = next(reader)
        except csv.Error:
            cells = None
        if cells is None or next(sentinel, None) is None:
            raise InputError(
                tr(
                    "{file_name}, line {line_number}: a quotation mark is never closed.",
                    file_name=name,
                    line_number=line_number,
                )
            )
        yield CELL_DELIMITER.join(cells)
        yield from [""] * (reader.line_num - 1)  # Preserves the following line numbers.
        line_number += reader.line_num - 1
