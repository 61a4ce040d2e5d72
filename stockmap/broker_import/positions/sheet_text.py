"""The cash balances and totals that a sheet states outside its rows of positions."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from stockmap.broker_import import context
from stockmap.broker_import.currency_inference import PositionRow
from stockmap.broker_import.positions.rows import Row
from stockmap.model.asset_class import AssetClass
from stockmap.model.instruments import Security
from stockmap.tabular.currency_symbols import parse_currency
from stockmap.tabular.grid import Grid
from stockmap.tabular.headers import propose_role
from stockmap.tabular.numbers import parse_number, read_numbers
from stockmap.tabular.table_detection import Table
from stockmap.tabular.ticker_detection import is_total_label
from stockmap.utils.formatting import fold_text

_CASH_LABEL_PATTERN = re.compile(
    r"(total |ending |trade )?cash( balance| total)?|efectivo|liquidites|especes|barmittel"
    r"|barbestand|solde especes|saldo (disponivel|em conta)|nakit|liquidita"
    r"|资金余额|예수금|現金|现金|預り金"
)
_MAX_TOTAL_COLUMN = 3  # A total further to the right may be that of another measure.


class StatedAmount(NamedTuple):
    """A line with a label and one amount, or one in a current value column."""

    row: int
    size: PositionRow
    is_cash: bool
    is_total: bool


class SheetText:
    """The rows of one sheet that are no positions, such as titles, summaries and footers."""

    def __init__(self, grid: Grid, rows: list[int], tables: Sequence[Table]) -> None:
        """`rows` are sorted, and `tables` are all of the file's tables."""
        self.grid = grid
        self.rows = rows
        outer_rows = context.limit_rows(rows)
        self.lines = [grid.sheet_name, *(context.get_line(grid, row) for row in outer_rows)]
        self.base_currency = context.find_base_currency(grid, outer_rows)
        self.amounts = list(self._iter_amounts(outer_rows, tables))

    def _iter_amounts(self, rows: list[int], tables: Sequence[Table]) -> Iterator[StatedAmount]:
        tables = [table for table in tables if table.grid is self.grid]
        for row, label, cells in context.iter_labelled_rows(self.grid, rows):
            numbers = {index: item for index, item in enumerate(map(parse_number, cells)) if item}
            columns = [index for index in numbers if numbers[index].unit != "%"] or [*numbers]
            end = bisect(tables, row, key=lambda table: table.header_row)
            header = tables[end - 1].header if end else []
            # A summary may have a row for each currency and a column of cash.
            cash_columns = [index for index in numbers if _is_cash_heading(header, index)]
            if cash_columns and (code := parse_currency(label)):
                label, columns, cells = "cash", cash_columns, [code]
            elif len(columns) > 1 and _is_cash_pair(label, cells, columns):
                columns = columns[:1]
            elif len(columns) > 1:
                columns = [tables[end - 1].columns.get("current value", -1)] if end else []
            if columns and (number := numbers.get(columns[0])):
                amount = float(read_numbers(self.grid, [row], columns)[0][0, 0])
                currency = next(filter(None, map(parse_currency, [number.unit, *cells])), "")
                size = PositionRow(currency=currency or self.base_currency)
                size = (
                    replace(size, weight=amount)
                    if number.unit == "%"
                    else replace(size, value=amount)
                )
                is_value = propose_role(label) == "current value" or is_total_label(label)
                is_cash = bool(_CASH_LABEL_PATTERN.fullmatch(label))
                yield StatedAmount(row, size, is_cash, is_value and columns[0] <= _MAX_TOTAL_COLUMN)

    def iter_cash_rows(self, rows: Sequence[Row]) -> Iterator[Row]:
        """Yield the first cash lines of each account that has no cash among the file's `rows`."""
        accounts = {row.account for row in rows if row.is_cash}
        has_amounts = any(row.position.quantity > 0 or row.position.value > 0 for row in rows)
        weight_scale = 1 if any(abs(row.position.weight) > 1 for row in rows) else 0.01
        rows = [row for row in rows if row.table.grid is self.grid]
        previous_index, currencies = -2, set()
        for index, size, is_cash, _ in self.amounts:
            if not (is_cash and rows and (has_amounts or size.weight > 0)):
                continue
            # The line belongs to the positions above it, unless another account's title is between.
            end = bisect(rows, index, key=lambda row: row.index)
            between = range(rows[end - 1].index + 1, index) if end else ()
            has_title = any(
                context.is_account_title(context.get_line(self.grid, row)) for row in between
            )
            owner = rows[min(end, len(rows) - 1) if has_title or not end else end - 1]
            is_next_currency = index == previous_index + 1 and size.currency not in currencies
            if owner.account not in accounts or is_next_currency:
                accounts.add(owner.account)
                previous_index = index
                currencies |= {size.currency, ""}
                position = replace(size, weight=size.weight * weight_scale)
                cash = Row(
                    owner.table, index, "Cash", "", Security(), AssetClass.CASH, "", position
                )
                yield replace(cash, account=owner.account)


def _is_cash_pair(label: str, cells: Sequence[str], columns: Sequence[int]) -> bool:
    """Return whether a line alternates labels and the amounts in `columns`, with cash first."""
    has_second_label = any(len(cell) > 3 for cell in cells[columns[0] + 1 : columns[1]])
    return has_second_label and bool(_CASH_LABEL_PATTERN.fullmatch(label))


def _is_cash_heading(header: Sequence[str], column: int) -> bool:
    return column < len(header) and bool(_CASH_LABEL_PATTERN.fullmatch(fold_text(header[column])))
