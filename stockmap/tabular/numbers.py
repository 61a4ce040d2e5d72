"""Parsing of formatted numbers, with the decimal mark inferred per column.

A decimal vote is positive for a decimal point, negative for a comma, and 0 if undetermined.
"""

import math
import re
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from stockmap.tabular.currency_symbols import CURRENCY_SIGN_REGEX
from stockmap.tabular.grid import (
    Grid,
    IndexArray,
    StringArray,
    factorize_strings,
    from_byte_buffers,
    is_digit,
    quote_cell,
    to_byte_buffers,
    to_digit_patterns,
    to_slice_if_contiguous,
)
from stockmap.utils.errors import DecimalMarkError
from stockmap.utils.translation import tr

FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]

_MISSING_VALUE_PATTERN = re.compile(
    r"[-–—.?\s]*|n[/.]?[ad]\.?|nan|nat|null|none|nil|<na>|#.*|[-+]?inf(inity)?|k\.a\.|\\n"
    r"|loading\.*|missing|no data",
    re.IGNORECASE,
)
_SCALE_BY_SUFFIX = {
    "K": 1e3,
    "k": 1e3,
    "M": 1e6,
    "Mio": 1e6,
    "B": 1e9,
    "bn": 1e9,
    "Mrd": 1e9,
    "T": 1e12,
}
_NUMBER_PATTERN = re.compile(
    rf"(?P<lead>[-+(]?) ?(?P<before>{CURRENCY_SIGN_REGEX})? ?(?P<sign>[-+(]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]{1,3})?"
    rf" ?(?P<scale>{'|'.join(_SCALE_BY_SUFFIX)})?\)?"
    rf" ?(?P<after>{CURRENCY_SIGN_REGEX}|%)?(?P<trail>[-)]?)"
    r"(?:(?i:stk|szt)\.?|St\.|st|Stück|[Ss]hares?|[Uu]nits?|pcs|db|ks|kpl|株|주|股|\*+)?"
)
# Groups of two digits occur in Indian notation: 12,34,567.
_DECIMAL_POINT_PATTERN = re.compile(r"(\d*|[1-9]\d{0,2}([, ']\d{2,3})*[, ']\d{3})(\.\d*)?")
# 1418.15 has no digit grouping, so it is no evidence that the comma of 7,226 groups digits.
_MIXED_MARK_PATTERNS = (re.compile(r"-?\d{4,}\.\d\d?(?![\d.])"), re.compile(r"-?\d+,\d{3}$"))
_SWAP_MARKS_TABLE = str.maketrans(",.", ".,")
_CHUNK_CELL_COUNT = 500_000
_THREAD_COUNT = 2  # Arrow and numpy work without the GIL
_SAMPLE_SIDE_LENGTH = 16


class ParsedNumber(NamedTuple):
    """A cell's value with a decimal point and with a decimal comma; NaN where invalid."""

    point_value: float
    comma_value: float
    unit: str = ""  # a currency sign or code, "%" or ""

    @property
    def decimal_vote(self) -> int:
        """1 if only a decimal point is valid, -1 if only a decimal comma is, otherwise 0."""
        return int(math.isnan(self.comma_value)) - int(math.isnan(self.point_value))


_NAN_NUMBER = ParsedNumber(math.nan, math.nan)


@lru_cache(maxsize=1 << 16)
def parse_number(text: str) -> ParsedNumber | None:
    """Parse `text` with both decimal marks, or return None if it is not a number.

    Signs, accounting parentheses, digit grouping, currencies and suffixes such as "M" are accepted.
    """
    if len(text) > 50:
        return None
    if not text.isascii():
        text = re.sub("[−–]", "-", unicodedata.normalize("NFKC", text)).replace("’", "'")
    match = _NUMBER_PATTERN.fullmatch(text.lstrip("='@").strip('"'))
    if not match:
        return None
    signs = match["lead"] + match["sign"] + match["trail"]
    factor = _SCALE_BY_SUFFIX.get(match["scale"], 1.0) * (-1 if "-" in signs or "(" in signs else 1)

    def parse_digits(digits: str) -> float:
        if not _DECIMAL_POINT_PATTERN.fullmatch(digits):
            return math.nan
        number = float(re.sub("[, ']", "", digits) + (match["exponent"] or "")) * factor
        return number if math.isfinite(number) else math.nan

    point_value = parse_digits(match["digits"])
    comma_value = parse_digits(match["digits"].translate(_SWAP_MARKS_TABLE))
    if math.isnan(point_value) and math.isnan(comma_value):
        return None
    return ParsedNumber(point_value, comma_value, match["before"] or match["after"] or "")


def is_missing_value(text: str) -> bool:
    """Return whether `text` is empty or a missing-value marker such as "N/A"."""
    return bool(_MISSING_VALUE_PATTERN.fullmatch(text))


def read_numbers(grid: Grid, rows: ArrayLike, columns: ArrayLike) -> tuple[FloatArray, BoolArray]:
    """Parse the cells at `rows` and `columns` as numbers.

    Returns:
        The values (NaN where there is no number) and a mask of the cells that are neither numbers
            nor missing-value markers, both of shape `(len(rows), len(columns))`.

    Raises:
        DecimalMarkError: The decimal mark is ambiguous.
    """
    row_indices = np.asarray(rows, np.intp)
    column_indices = np.asarray(columns, np.intp)
    values = np.empty((len(row_indices), len(column_indices)))
    unreadable = np.zeros(values.shape, bool)
    if not values.size:
        return values, unreadable
    decimal_vote = {".": 1, ",": -1}.get(grid.decimal_mark) or _infer_table_decimal_vote(
        grid, row_indices, column_indices
    )
    if (
        not decimal_vote and len(row_indices) < _SAMPLE_SIDE_LENGTH
    ):  # a small selection from a longer table
        decimal_vote = _infer_table_decimal_vote(grid, np.arange(len(grid)), column_indices)
    chunk_width = max(1, _CHUNK_CELL_COUNT // len(row_indices))

    def read_chunk(start: int) -> None:
        chunk = slice(start, start + chunk_width)
        values[:, chunk], is_plain = _read_plain_numbers(
            grid, row_indices, column_indices[chunk], decimal_vote
        )
        formatted_columns = start + np.flatnonzero(~is_plain)
        if formatted_columns.size:
            # A column that increments by one contains row numbers and is no evidence.
            has_plain_integers = not decimal_vote and bool(
                (abs(np.diff(values[:, chunk][:, is_plain], axis=0)) > 1).any()
            )
            parsed = _read_formatted_numbers(
                grid,
                row_indices,
                column_indices[formatted_columns],
                decimal_vote,
                has_plain_integers,
            )
            values[:, formatted_columns], unreadable[:, formatted_columns] = parsed

    if len(column_indices) <= chunk_width:
        read_chunk(0)
    else:
        with ThreadPoolExecutor(_THREAD_COUNT) as pool:
            list(pool.map(read_chunk, range(0, len(column_indices), chunk_width)))
    return values, unreadable


def require_numbers(
    grid: Grid, rows: IndexArray, columns: ArrayLike, unreadable: BoolArray
) -> None:
    """Raise InputError for the first cell that `read_numbers` marked as `unreadable`."""
    if unreadable.any():
        row_index, column_index = np.unravel_index(unreadable.argmax(), unreadable.shape)
        column = int(np.asarray(columns)[column_index])
        raise grid.make_error(
            tr(
                "{text} is not a number.",
                text=quote_cell(grid.get_cell(rows[row_index], column)),
            ),
            rows[row_index],
        )


def _infer_table_decimal_vote(grid: Grid, rows: IndexArray, columns: IndexArray) -> int:
    """Return the vote of a sample of the table, as the default for ambiguous columns."""
    row_indices = rows[:: math.ceil(len(rows) / _SAMPLE_SIDE_LENGTH)]
    column_indices = np.union1d(
        columns[:: math.ceil(len(columns) / _SAMPLE_SIDE_LENGTH)], np.arange(_SAMPLE_SIDE_LENGTH)
    )
    cells = grid.get_cells(row_indices, column_indices).to_pylist()
    if grid.separator == ";" and all(
        any(map(regex.match, cells)) for regex in _MIXED_MARK_PATTERNS
    ):
        return 0
    return int(np.sign(sum(number.decimal_vote for number in map(parse_number, cells) if number)))


def _read_plain_numbers(
    grid: Grid, rows: IndexArray, columns: IndexArray, decimal_vote: int
) -> tuple[FloatArray, BoolArray]:
    """Parse columns that contain only digits, minus signs and the table's decimal mark.

    This fast path scans the cells' bytes as one array, which is several times faster than Arrow's
    string functions. It returns the values and a mask of the columns that it parsed.
    """
    cells = grid.get_cells(to_slice_if_contiguous(rows), columns)
    cell_offsets, byte_values = to_byte_buffers(cells)
    digits = is_digit(byte_values)
    decimal_mark = "," if decimal_vote < 0 else "."
    marks = byte_values == ord(decimal_mark) if decimal_vote else np.False_
    is_allowed = digits | marks
    is_allowed[:-1] |= (byte_values[:-1] == ord("-")) & digits[1:]
    if len(columns) == 1 and np.count_nonzero(is_allowed) < len(byte_values) - len(cells) / 4:
        return np.zeros((len(rows), 1)), np.zeros(1, bool)
    invalid_offsets = np.flatnonzero(~is_allowed)
    is_irregular = np.zeros(len(cells), bool)
    is_irregular[np.searchsorted(cell_offsets, invalid_offsets, side="right") - 1] = True
    if decimal_vote < 0:
        byte_values = byte_values + marks * np.uint8(ord(".") - ord(","))
    validity_bitmap = pa.array(~is_irregular & (np.diff(cell_offsets) > 0)).buffers()[1]
    offsets, data = pa.py_buffer(cell_offsets), pa.py_buffer(byte_values)
    try:
        numbers = pa.Array.from_buffers(cells.type, len(cells), [validity_bitmap, offsets, data])
        values = numbers.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:  # such as 1.234.567
        return np.zeros((len(rows), len(columns))), np.zeros(len(columns), bool)
    if invalid_offsets.size:
        texts, codes = factorize_strings(to_digit_patterns(cells.filter(is_irregular)))
        is_irregular[is_irregular] = np.array([not is_missing_value(text) for text in texts], bool)[
            codes
        ]
    is_plain = ~(is_irregular | np.isinf(values)).reshape(len(rows), -1)
    return values.reshape(is_plain.shape), is_plain.all(axis=0)


def _read_formatted_numbers(
    grid: Grid, rows: IndexArray, columns: IndexArray, decimal_vote: int, has_plain_integers: bool
) -> tuple[FloatArray, BoolArray]:
    """Parse numbers in any notation, returning the values and the mask of unreadable cells.

    `has_plain_integers` is True if other columns contain integers without separators.
    """
    value_pairs, unreadable = _parse_with_both_marks(
        grid.get_cells(to_slice_if_contiguous(rows), columns)
    )
    point_values, comma_values = value_pairs.T.reshape(2, len(rows), -1)
    votes = np.isnan(comma_values).sum(axis=0) - np.isnan(point_values).sum(axis=0)
    is_ambiguous = votes == 0
    is_ambiguous[is_ambiguous] = (
        abs(point_values[:, is_ambiguous] - comma_values[:, is_ambiguous]) > 0
    ).any(axis=0)
    if is_ambiguous.any():
        votes[is_ambiguous] = decimal_vote or _resolve_ambiguous_decimal_mark(
            grid, rows, columns, point_values, comma_values, has_plain_integers
        )
    # A cell that is valid with only one decimal mark overrides its column's vote.
    use_comma = np.isnan(point_values) | ((votes < 0) & ~np.isnan(comma_values))
    return np.where(use_comma, comma_values, point_values), unreadable.reshape(point_values.shape)


def _parse_with_both_marks(cells: StringArray) -> tuple[FloatArray, BoolArray]:
    """Return (point, comma) values of shape `(len(cells), 2)` and the mask of unreadable cells.

    Each digit pattern is parsed once, which gives the divisor for the digits of its cells.
    """
    patterns, codes = factorize_strings(to_digit_patterns(cells))
    numbers = [parse_number(pattern) for pattern in patterns]
    unreadable = np.array(
        [
            not (number or is_missing_value(pattern))
            for number, pattern in zip(numbers, patterns, strict=True)
        ]
    )
    divisors = np.array(list(map(_compute_divisors, patterns, numbers, strict=True)))
    byte_values = to_byte_buffers(cells)[1]
    is_regular = np.asarray((abs(divisors) > 0).any(axis=1))
    # A cell has the same number of digits as its pattern.
    digit_counts = np.array([len(re.sub("[^01]", "", pattern)) for pattern in patterns])[codes]
    digit_strings = from_byte_buffers(
        np.append(0, np.cumsum(digit_counts)), byte_values[is_digit(byte_values)]
    )
    integers = (
        pc.if_else(is_regular[codes], digit_strings, None)
        .cast(pa.float64())
        .to_numpy(zero_copy_only=False)
    )
    value_pairs = integers[:, None] / np.where(is_regular[:, None], divisors, np.nan).take(
        codes, axis=0
    )
    is_irregular = (divisors[:, 0] == 0)[codes]
    if is_irregular.any():
        texts, text_codes = factorize_strings(cells.filter(is_irregular))
        value_pairs[is_irregular] = np.array(
            [(parse_number(text) or _NAN_NUMBER)[:2] for text in texts]
        )[text_codes]
    return value_pairs, unreadable[codes]


def _compute_divisors(pattern: str, number: ParsedNumber | None) -> list[float]:
    """Return a signed power of ten per decimal mark, or zeros if division would not be exact."""
    digits = re.sub("[^01]", "", pattern)
    if not number:
        return [math.nan, math.nan]
    if "1" not in digits or len(digits) > 15 or re.search(r"\d ?[eEKkMBbT]|[０-９]", pattern):
        return [0, 0]
    return [
        math.copysign(10.0 ** round(math.log10(int(digits) / abs(value))), value)
        if not math.isnan(value)
        else math.nan
        for value in number[:2]
    ]


def _resolve_ambiguous_decimal_mark(
    grid: Grid,
    rows: IndexArray,
    columns: IndexArray,
    point_values: FloatArray,
    comma_values: FloatArray,
    has_plain_integers: bool,
) -> int:
    """Return the vote for columns in which three digits follow every mark, as in 1.234."""
    if grid.separator == ",":
        return 1
    is_ambiguous = abs(point_values - comma_values) > 0
    has_commas = bool((abs(point_values) > abs(comma_values)).any())
    if has_plain_integers or (point_values == comma_values).any():
        if (np.maximum(abs(point_values), abs(comma_values))[is_ambiguous] % 10 == 0).any():
            # A program that writes 20 without decimals would write 1.5, not 1.500.
            return 1 if has_commas else -1
    elif grid.separator != ";" or has_commas:
        return -1 if grid.separator == ";" else 1
    cell_index = np.unravel_index(is_ambiguous.argmax(), is_ambiguous.shape)
    row_index, column_index = cell_index
    text = quote_cell(grid.get_cell(rows[row_index], columns[column_index]))
    cause = tr(
        "{text} could be {first:g} or {second:g}. Say which mark is the decimal one.",
        text=text,
        first=point_values[cell_index],
        second=comma_values[cell_index],
    )
    raise DecimalMarkError(str(grid.make_error(cause, rows[row_index])))
