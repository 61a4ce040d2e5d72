"""Parsing of HTML tables, which some brokers export with the extension .xls."""

import re
from collections.abc import Iterable
from dataclasses import replace
from html.parser import HTMLParser

from stockmap.tabular import size_limits
from stockmap.tabular.grid import Grid

_MAX_SPAN = 1000  # HTML's own limit for colspan


def parse_html_tables(name: str, lines: Iterable[str]) -> Grid:
    """Return the rows of all tables as one grid. A merged cell is blank except at its top left."""
    parser = _TableParser(name)
    for line in lines:
        parser.feed(line)
    parser.close()
    rows = ([" ".join(cell.split()) for cell in row] for row in parser.rows)
    return replace(Grid.from_rows(name, rows, "\t"), line_label="row")


class _TableParser(HTMLParser):
    """A collector of table cells, which does not require their end tags."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.rows: list[list[str]] = []
        self._name = name
        self._cell_count = 0
        self._open_column: int | None = None  # receives character data
        self._last_row_by_column: dict[int, int] = {}  # of the cells that span rows

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th") and self.rows:
            self._add_cell(*(_parse_span(dict(attrs).get(key)) for key in ("rowspan", "colspan")))
        elif tag in ("tr", "script", "style"):
            self._open_column = None
        elif tag in ("br", "p", "div"):
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th", "tr", "table"):
            self._open_column = None
        if tag == "table":
            self._last_row_by_column.clear()

    def handle_data(self, data: str) -> None:
        if self._open_column is not None:
            self.rows[-1][self._open_column] += data

    def _add_cell(self, row_span: int, column_span: int) -> None:
        row, row_number = self.rows[-1], len(self.rows)
        column = len(row)
        while self._last_row_by_column.get(column, 0) >= row_number:
            column += 1
        end = column + column_span
        self._cell_count += end - len(row)
        size_limits.SHEET_CELL_LIMIT.check(self._cell_count, self._name)
        row += [""] * (end - len(row))
        self._last_row_by_column |= dict.fromkeys(range(column, end), row_number + row_span - 1)
        self._open_column = column


def _parse_span(text: str | None) -> int:
    return min(int(text), _MAX_SPAN) if text and re.fullmatch("[1-9][0-9]{0,5}", text) else 1
