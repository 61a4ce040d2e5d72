"""A format-independent table of text cells, and helpers for Arrow string arrays."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from stockmap.tabular import size_limits
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import join_items
from stockmap.utils.threads import yield_to_gui
from stockmap.utils.translation import tr, tr_noop

IndexArray = NDArray[np.intp]
RowSelection = IndexArray | slice
StringArray = Any  # an Arrow array of strings; pyarrow ships no types

CELL_DELIMITER = "\x1f"
_PADDING_CHARS = " \t\r\n\xa0\u2009\u202f\u3000\u200b\u200e\u200f\ufeff"


@dataclass(frozen=True, eq=False)
class Grid:
    """Ragged rows of text cells, without blank rows, stored in one Arrow array.

    Arrow stores millions of cells compactly and processes them without the GIL.

    Attributes:
        name: Source name for messages.
        separator: Cell separator of the source.
        texts: All cells, followed by one empty cell.
        row_starts: Index in `texts` of each row's first cell.
        row_widths: Number of cells in each row.
        line_numbers: Source line number of each row.
        line_label: Term for a line in messages: "line", "row" or "column".
        sheet_name: Worksheet name, if the source is a workbook.
        detected_encoding: The encoding if it was detected, otherwise "".
        decimal_mark: The decimal mark if the user specified it, otherwise "".
        stride: Distance in `texts` between adjacent cells of a row; above 1 if column-major.
    """

    name: str
    separator: str
    texts: StringArray
    row_starts: IndexArray
    row_widths: IndexArray
    line_numbers: IndexArray
    line_label: str = "line"
    sheet_name: str = ""
    detected_encoding: str = ""
    decimal_mark: str = ""
    stride: int = 1

    @classmethod
    def from_lines(
        cls, name: str, lines: Iterable[str] | StringArray, separator: str = ","
    ) -> Self:
        """Build a grid from lines whose cells are joined by `CELL_DELIMITER`."""
        string_type = pa.large_string()
        # Convert in small batches, because Arrow holds the GIL during the conversion.
        is_arrow = isinstance(lines, pa.Array | pa.ChunkedArray)
        parts = [lines] if is_arrow else batched(yield_to_gui(lines), 64, strict=False)
        lines = pa.concat_arrays(
            [*(pa.array(part, string_type) for part in parts), pa.array([""], string_type)]
        )
        non_blank = np.flatnonzero(
            pc.match_substring_regex(lines, f"[^{CELL_DELIMITER}{_PADDING_CHARS}]")
        )
        rows = pc.split_pattern(lines, CELL_DELIMITER)
        offsets = rows.offsets.to_numpy().astype(np.intp)
        widths = np.diff(offsets)[non_blank]
        size_limits.COLUMN_LIMIT.check(widths.max(initial=0), name)
        return cls(name, separator, rows.values, offsets[non_blank], widths, non_blank + 1)

    @classmethod
    def from_rows(cls, name: str, rows: Iterable[Iterable[str]], separator: str = ",") -> Self:
        """Build a grid from rows of cells."""
        return cls.from_lines(name, map(CELL_DELIMITER.join, rows), separator)

    @classmethod
    def from_columns(
        cls, head: Grid, columns: list[StringArray], first_line: int, tail: Grid
    ) -> Self:
        """Build a column-major grid from chunked `columns` between ragged `head` and `tail` rows.

        `first_line` is the source line number of the first row of `columns`.
        """
        height = len(columns[0])
        chunks = []
        blank = [from_byte_buffers(np.zeros(height + 1, np.int64), np.zeros(0, np.uint8))]
        for column in range(max(head.width, len(columns), tail.width)):
            head_cells, tail_cells = (
                part.get_cells(np.arange(len(part)), [column]) for part in (head, tail)
            )
            chunks += [
                head_cells,
                *(columns[column].chunks if column < len(columns) else blank),
                tail_cells,
            ]
        widths = np.concatenate([head.row_widths, np.full(height, len(columns)), tail.row_widths])
        body_line_numbers = np.arange(first_line, first_line + height)
        line_numbers = np.concatenate(
            [head.line_numbers, body_line_numbers, tail.line_numbers + body_line_numbers[-1]]
        )
        texts = pa.concat_arrays([*chunks, blank[0][:1]])
        starts = np.arange(len(line_numbers))
        grid = cls(
            head.name, head.separator, texts, starts, widths, line_numbers, stride=len(line_numbers)
        )
        blank_rows = grid.find_rows_by_first_bytes(lambda first_bytes: first_bytes == 0)
        return grid.select_rows(np.delete(starts, blank_rows)) if blank_rows.size else grid

    @classmethod
    def from_frame(cls, name: str, frame: pd.DataFrame) -> Self:
        """Convert `frame` to text, including its index unless that is an unnamed integer index."""
        if any(frame.index.names) or frame.index.dtype.kind != "i":
            index_names = [index_name or "" for index_name in frame.index.names]
            frame = frame.rename_axis(index_names).reset_index(allow_duplicates=True)
        string_type = pa.large_string()
        columns = [_to_string_array(column).cast(string_type) for _, column in frame.items()]
        body = pc.binary_join_element_wise(
            *columns or [pa.array([], string_type)],
            pa.scalar(CELL_DELIMITER, string_type),
            null_handling="replace",
        )
        header = pa.array([CELL_DELIMITER.join(map(str, frame.columns))], string_type)
        grid = cls.from_lines(name, pa.concat_arrays([header, body]))
        return replace(grid, line_numbers=grid.line_numbers - 1, line_label="row")

    def __len__(self) -> int:
        return len(self.row_starts)

    @cached_property
    def width(self) -> int:
        return int(self.row_widths.max(initial=0))

    def get_cells(self, rows: ArrayLike | slice, columns: ArrayLike) -> StringArray:
        """Return the trimmed cells at `rows` and `columns`, row-major; "" past a row's end."""
        return pc.utf8_trim(self._get_untrimmed_cells(rows, columns), _PADDING_CHARS)

    def encode_column(self, column: int) -> tuple[StringArray, IndexArray]:
        """Return the cached dictionary encoding of `column`: its texts and each row's code."""
        if column not in self._encoded_columns:
            encoded = self._get_untrimmed_cells(slice(0, len(self)), [column]).dictionary_encode()
            self._encoded_columns[column] = (
                pc.utf8_trim(encoded.dictionary, _PADDING_CHARS),
                encoded.indices.to_numpy(),
            )
        return self._encoded_columns[column]

    def get_row(self, row: int) -> list[str]:
        """Return the trimmed cells of `row`."""
        start, width = self.row_starts[row], self.row_widths[row]
        if self.stride == 1:
            return [
                cell.strip(_PADDING_CHARS) for cell in self.texts.slice(start, width).to_pylist()
            ]
        return [self.get_cell(row, column) for column in range(width)]

    def get_cell(self, row: int, column: int) -> str:
        """Return one trimmed cell, or "" if `column` is past the end of `row`."""
        cell_index = (
            self.row_starts[row] + column * self.stride
            if column < self.row_widths[row]
            else self._empty_cell_index
        )
        return str(self.texts[cell_index].as_py().strip(_PADDING_CHARS))

    def to_transposed(self, first_row: int) -> Self:
        """Return the transpose of the rows from `first_row` onwards."""
        transposed = self._with_cell_indices(
            self._compute_all_cell_indices(np.arange(first_row, len(self))).T
        )
        return replace(transposed, line_numbers=np.arange(self.width) + 1, line_label="column")

    def to_mirrored(self) -> Self:
        """Return the grid with its columns in reverse order."""
        return self._with_cell_indices(
            self._compute_all_cell_indices(np.arange(len(self)))[:, ::-1]
        )

    def select_rows(self, rows: list[int] | IndexArray) -> Self:
        """Return a grid of `rows` that shares this grid's cells."""
        return replace(
            self,
            row_starts=self.row_starts[rows],
            row_widths=self.row_widths[rows],
            line_numbers=self.line_numbers[rows],
        )

    def find_rows_by_first_bytes(
        self, predicate: Callable[[NDArray[np.uint8]], NDArray[np.bool_]]
    ) -> IndexArray:
        """Return the rows in which every cell's first byte (0 if empty) satisfies `predicate`."""
        rows = np.flatnonzero(predicate(self.get_first_bytes(slice(0, len(self)), 0)))
        for column in range(1, self.width):
            if rows.size:
                rows = rows[predicate(self.get_first_bytes(to_slice_if_contiguous(rows), column))]
        return rows

    def get_first_bytes(self, rows: RowSelection, column: int) -> NDArray[np.uint8]:
        """Return the first byte of each untrimmed cell of `column`, or 0 for an empty cell."""
        offsets, byte_values = to_byte_buffers(self._get_untrimmed_cells(rows, [column]))
        first_bytes = (
            byte_values.take(offsets[:-1], mode="clip")
            if byte_values.size
            else np.zeros(len(offsets) - 1, np.uint8)
        )
        return np.asarray(first_bytes * (offsets[1:] > offsets[:-1]))

    def make_error(self, cause: str, row: int | None = None) -> InputError:
        """Return an InputError prefixed with the grid's name and the line number of `row`."""
        line = "" if row is None else format_line(self.line_label, self.line_numbers[row])
        location = join_items(filter(None, [self.name, line]))
        return InputError(tr("{location}: {cause}", location=location, cause=cause))

    def _get_untrimmed_cells(self, rows: ArrayLike | slice, columns: ArrayLike) -> StringArray:
        if isinstance(rows, slice):
            column, *other_columns = np.ravel(columns).tolist()
            if self.stride == len(self) > 1 and column < self.width and not other_columns:
                return self.texts.slice(column * self.stride + rows.start, rows.stop - rows.start)
            rows = np.arange(rows.start, rows.stop)
        return self.texts.take(self._compute_cell_indices(rows, columns).ravel())

    @cached_property
    def _encoded_columns(self) -> dict[int, tuple[StringArray, IndexArray]]:
        return {}

    def _compute_cell_indices(self, rows: ArrayLike, columns: ArrayLike) -> IndexArray:
        row_indices = np.asarray(rows, np.intp).reshape(-1, 1)
        column_indices = np.asarray(columns, np.intp)
        return np.where(
            column_indices < self.row_widths[row_indices],
            self.row_starts[row_indices] + column_indices * self.stride,
            self._empty_cell_index,
        )

    def _compute_all_cell_indices(self, rows: IndexArray) -> IndexArray:
        size_limits.CELL_LIMIT.check(len(rows) * self.width, self.name)
        return self._compute_cell_indices(rows, np.arange(self.width))

    def _with_cell_indices(self, cell_indices: IndexArray) -> Self:
        height, width = cell_indices.shape
        texts = self.texts.take(np.append(cell_indices.ravel(), self._empty_cell_index))
        starts = np.arange(height) * width
        return replace(
            self, texts=texts, row_starts=starts, row_widths=np.full(height, width), stride=1
        )

    @property
    def _empty_cell_index(self) -> int:
        return len(self.texts) - 1


def to_slice_if_contiguous(rows: IndexArray) -> RowSelection:
    """Convert more than 100 consecutive `rows` to a slice, which selects without copying."""
    if len(rows) > 100 and rows[-1] - rows[0] == len(rows) - 1 and (rows[1:] > rows[:-1]).all():
        return slice(int(rows[0]), int(rows[-1]) + 1)
    return rows


def factorize_strings(texts: StringArray) -> tuple[list[str], IndexArray]:
    """Return the unique texts and each cell's index into them, so that each is parsed once."""
    encoded = texts.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def to_byte_buffers(texts: StringArray) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Return the `len(texts) + 1` zero-based offsets and the UTF-8 bytes of `texts`."""
    _, offset_buffer, data = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(texts) + 1, 8 * texts.offset)
    byte_values = np.frombuffer(data or b"", np.uint8, offsets[-1])[offsets[0] :]
    return offsets - offsets[0] if offsets[0] else offsets, byte_values


def from_byte_buffers(offsets: NDArray[np.int64], byte_values: NDArray[np.uint8]) -> StringArray:
    """Build a string array from offsets and UTF-8 bytes; the inverse of `to_byte_buffers`."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(byte_values)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def is_digit(byte_values: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Return a mask of the ASCII digits in `byte_values`."""
    return byte_values - np.uint8(ord("0")) < 10


def to_digit_patterns(texts: StringArray) -> StringArray:
    """Replace every digit except a leading zero with 1, reducing many numbers to few patterns."""
    offsets, byte_values = to_byte_buffers(texts)
    digits = is_digit(byte_values)
    follows_digit = np.append(False, digits)
    follows_digit[offsets] = False
    masked = digits & (follows_digit[:-1] | (byte_values != ord("0")))
    return from_byte_buffers(offsets, np.where(masked, np.uint8(ord("1")), byte_values))


def format_line(line_label: str, number: int) -> str:
    """Return a position in a file, such as "line 3", for a `Grid.line_label`."""
    templates = {
        "line": tr_noop("line {number}"),
        "row": tr_noop("row {number}"),
        "column": tr_noop("column {number}"),
    }
    return tr(templates[line_label], number=int(number))


def quote_cell(text: str) -> str:
    """Quote `text` for a message, truncated to 40 characters."""
    return repr(text if len(text) <= 40 else text[:40] + "…")


def _to_string_array(column: pd.Series[Any]) -> StringArray:
    if column.dtype.kind in "iuf":
        cells = pa.array(column)
    else:
        codes, values = pd.factorize(column.astype(str) if column.dtype == object else column)
        cells = pa.array(list(map(str, values)), pa.string()).take(pa.array(codes, mask=codes < 0))
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
