"""Read a file's tables of positions into one statement for each account."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import pairwise

import numpy as np

from stockmap.broker_import import context
from stockmap.broker_import.currency_columns import find_heading_currencies
from stockmap.broker_import.home_market import infer_home_market
from stockmap.broker_import.positions.columns import PositionsTable
from stockmap.broker_import.positions.costs import compute_cost_basis
from stockmap.broker_import.positions.lots import resolve_lots
from stockmap.broker_import.positions.products import check_products, confirm_products
from stockmap.broker_import.positions.rows import Row, parse_rows
from stockmap.broker_import.positions.sheet_text import SheetText
from stockmap.broker_import.positions.tables import (
    Section,
    assign_accounts,
    ignore_combined_accounts,
    ignore_restated_sections,
    reject_time_series,
)
from stockmap.broker_import.positions.totals import GroupSums, resolve_totals
from stockmap.broker_import.row_log import RowLog
from stockmap.broker_import.statement import Statement, StatementHolding, build_quote_ledger
from stockmap.model.asset_class import AssetClass
from stockmap.model.ledger import Ledger
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message
from stockmap.model.messages.positions_codes import PositionsCode
from stockmap.model.reconciliation import RowStatus
from stockmap.tabular.currency_symbols import is_plausible_rate, parse_currency
from stockmap.tabular.grid import Grid
from stockmap.tabular.parse_options import ParseOptions
from stockmap.tabular.table_detection import Table
from stockmap.tabular.ticker_detection import has_total_word
from stockmap.utils.errors import InputError

_MIN_TOTAL_FRACTION = 0.2  # of the positions' value; a smaller total is that of fees or gains


class PositionsReader:
    """Reads the positions of one file, recording each row's outcome in a `RowLog`.

    Attributes:
        checks: The arithmetic that held.
    """

    def __init__(
        self,
        selected: Sequence[PositionsTable],
        all_tables: Sequence[Table],
        row_log: RowLog,
        parse_options: ParseOptions,
    ) -> None:
        """`all_tables` are all of the file's tables, with one for each repetition of a header."""
        self._tables = [candidate.table for candidate in selected]
        self._all_tables = all_tables
        self._row_log = row_log
        self._parse_options = parse_options
        self._notes = [note for candidate in selected for note in candidate.notes]
        self._texts: dict[Grid, SheetText] = {}
        self.checks = [check for candidate in selected for check in candidate.checks]

    @np.errstate(all="ignore")  # Absent numbers are NaN, and propagate.
    def read_statements(self) -> list[Statement]:
        """Return a statement for each account. Raises InputError if the tables are ambiguous."""
        rows_by_table = self._parse_tables()
        sections = self._split_sections(rows_by_table)
        assign_accounts(sections, {grid: text.rows for grid, text in self._texts.items()})
        ignore_combined_accounts([row for section in sections for row in section.rows])
        unmatched_totals = []
        for section in sections:
            self.checks += resolve_lots(section.rows)
            unmatched, has_total = resolve_totals(section.rows)
            unmatched_totals += unmatched
            self.checks += [PositionsCode.CHECK_POSITION_TOTAL()] * has_total
        for table_rows in rows_by_table.values() if not self._parse_options.kind else ():
            reject_time_series(table_rows)
        self._notes += ignore_restated_sections(sections)
        rows = [row for section in sections for row in section.rows]
        sized = [row for row in rows if row.is_counted and row.has_size]
        cash_rows = [row for text in self._texts.values() for row in text.iter_cash_rows(sized)]
        rows += cash_rows
        sums = GroupSums(sized + cash_rows)
        if excess := sums.find_excess_row(unmatched_totals, sized):
            excess.ignore(PositionsCode.ROW_IS_TOTAL())
            sized.remove(excess)
            sums = GroupSums(sized + cash_rows)
        for row in unmatched_totals:
            if sums.matches(row):
                self.checks.append(PositionsCode.CHECK_POSITION_TOTAL())
            elif row.is_total:
                sums.reject_total(row)
        for table_rows in rows_by_table.values():
            _reject_missing_quantities(table_rows)
            checks, notes = check_products(table_rows)
            self.checks[:0] = checks
            self._notes += notes + _note_incomplete_rows(table_rows)

        rows_by_account = defaultdict(list)
        ids_by_grid = {
            grid: self._row_log.get_row_ids(grid, np.arange(len(grid))).tolist()
            for grid in self._texts
        }
        row_ids = [ids_by_grid[row.table.grid][row.index] for row in rows]
        self._row_log.mark(row_ids, RowStatus.COUNTED)
        for row, row_id in zip(rows, row_ids, strict=True):
            if row.is_counted or row.reason == ImportCode.POSITION_CLOSED():
                rows_by_account[row.account].append((row, row_id))
            if row.is_counted and sized and not row.has_size:
                self._row_log.mark(row_id, RowStatus.IGNORED, PositionsCode.ROW_HAS_NO_SIZE())
            elif row.reason:
                self._row_log.mark(row_id, row.status, row.reason)
        self._check_outside_totals(sums)
        dates = {row: section.date for section in sections for row in section.rows}
        rates = _extract_rates_to_base(self._tables)
        return [
            self._build_statement(items, dates.get(items[0][0]), rates, len(rows_by_account) == 1)
            for items in rows_by_account.values()
        ]

    def _parse_tables(self) -> dict[Table, list[Row]]:
        headers = {tuple(table.header) for table in self._tables}
        details = context.collect_security_details(
            table for table in self._all_tables if tuple(table.header) not in headers
        )
        rows_by_table = {}
        for table in self._tables:
            rows_by_table[table] = parse_rows(table, details, self._parse_purchase_dates(table))
            confirm_products(rows_by_table[table])
        for grid in dict.fromkeys(table.grid for table in self._tables):
            tables = [table for table in self._tables if table.grid is grid]
            rows = context.find_context_rows(grid, self._all_tables, tables)
            rows += [row.index for table in tables for row in rows_by_table[table] if row.is_note]
            self._texts[grid] = SheetText(grid, sorted(rows), self._all_tables)
        return rows_by_table

    def _parse_purchase_dates(self, table: Table) -> list[date | None]:
        if not table.has_any_role("bought"):
            return [None] * len(table.rows)
        texts = [re.sub(r"[,;] ?\d\d:?\d\d:?\d\d$", "", text) for text in table.get_texts("bought")]
        try:
            return context.parse_dates(table.grid, texts, self._parse_options.day_first)
        except InputError:
            self._notes.append(PositionsCode.PURCHASE_DATES_AMBIGUOUS())
            return [None] * len(table.rows)

    def _split_sections(self, rows_by_table: Mapping[Table, list[Row]]) -> list[Section]:
        """Split the tables at each repeated header, and return the parts in file order."""
        day_first = self._parse_options.day_first
        starts = {(table.grid, table.header_row + 1) for table in self._all_tables}
        sections = []
        for table, rows in rows_by_table.items():
            grid, lines = table.grid, self._texts[table.grid].lines
            day = context.find_column_date(table, day_first) or context.find_title_date(
                grid, [*lines[1:21], *lines[21:][-5:], lines[0]], day_first
            )
            for row in rows:
                if row is rows[0] or (grid, row.index) in starts:
                    title = [context.get_line(grid, row.index - 2)] if row is not rows[0] else []
                    sections.append(
                        Section([], context.find_title_date(grid, title, day_first) or day)
                    )
                sections[-1].rows.append(row)
        grids = list(self._texts)
        return sorted(sections, key=lambda item: (grids.index(item.table.grid), item.rows[0].index))

    def _check_outside_totals(self, sums: GroupSums) -> None:
        """Check the totals that are stated above or below the tables."""
        check = PositionsCode.CHECK_POSITION_TOTAL()
        mismatches = []
        for grid, text in self._texts.items():
            for row, size, is_cash, is_total in text.amounts:
                row_id = self._row_log.get_row_ids(grid, row)
                # A round amount without a label may equal a sum by chance.
                if not is_cash and sums.contains(size.value) and (is_total or size.value % 10):
                    self.checks.append(check)
                    self._row_log.mark(row_id, RowStatus.IGNORED, PositionsCode.ROW_IS_TOTAL())
                elif is_total and size.value > max(sums.total_value, 0) * _MIN_TOTAL_FRACTION:
                    mismatches.append((row_id, sums.describe_mismatch(size.value, size.currency)))
        # If another total matches, this one includes assets that the file does not list.
        for row_id, reason in mismatches[:1] if check not in self.checks else ():
            if reason:
                self._row_log.mark(row_id, RowStatus.UNRESOLVED, reason)

    def _build_statement(
        self,
        rows: Sequence[tuple[Row, int]],
        day: date | None,
        rates: dict[str, float],
        is_only: bool,
    ) -> Statement:
        table, account = rows[0][0].table, rows[0][0].account
        text = self._texts[table.grid]
        lines = dict.fromkeys([*account.context_lines, *(text.lines if is_only else ())])
        stocks = [row for row, _ in rows if row.is_counted and row.asset_class is AssetClass.STOCK]
        notes = [
            ImportCode.CASH_AS_TICKER(ticker=row.label)
            for row in stocks
            if row.label in ("CASH", "USD") and row.has_size and "name" not in table.columns
        ]
        indices = np.array([row.index for row in stocks if row.table is table], np.intp)
        headings = [cell for item in {row.table for row in stocks} for cell in item.header]
        currencies = [text.base_currency, *find_heading_currencies(headings)]
        if not any(row.position.currency for row in stocks):
            currencies += [row.position.currency for row, _ in rows if row.is_cash]
        return Statement(
            holdings=tuple(_build_holding(row, row_id, day) for row, row_id in rows),
            home_market=infer_home_market(
                replace(table, rows=indices),
                [row.security for row in stocks],
                {*currencies, *(row.position.currency for row in stocks)},
            ),
            currency=text.base_currency,
            rates_to_base=rates,
            notes=tuple(dict.fromkeys([*self._notes, *notes])),
            account_text=replace(
                account,
                context_lines=tuple(filter(None, lines)),
                header=tuple(self._tables[0].header),
            ),
            statement_date=day,
        )


def _reject_missing_quantities(rows: Sequence[Row]) -> None:
    """Mark as unresolved each stock of one table that lacks the quantity which others have.

    A blank quantity is valid without a price or a value, as in a list that is sized by value.
    """
    stocks = [row for row in rows if row.is_counted and row.asset_class is AssetClass.STOCK]
    missing = [row for row in stocks if math.isnan(row.position.quantity)]
    for row in missing if len(missing) < len(stocks) else ():
        is_valued = row.position.price > 0 and abs(row.position.value) > 0
        has_marker = re.search(r"[\w#?]", row.get_text("quantity"))  # such as NaN or #REF!
        if is_valued or (has_marker and (row.security.symbol or row.security.code)):
            row.reject(PositionsCode.ROW_HAS_NO_QUANTITY())


def _note_incomplete_rows(rows: Sequence[Row]) -> list[Message]:
    """Name one table's lines below its total, and the stocks that alone have no quantity."""
    reason = PositionsCode.ROW_IS_BELOW_TOTAL()
    labels = [row.label for row in rows if row.reason and row.reason == reason]
    notes = [PositionsCode.ROWS_BELOW_TOTAL(labels=labels)] if labels else []
    valued = [
        row
        for row in rows
        if row.position.value > 0 and row.is_counted and row.asset_class is AssetClass.STOCK
        if row.security.symbol or row.security.code or row.position.price > 0
    ]
    labels = [row.label for row in valued if math.isnan(row.position.quantity)]
    if 0 < len(labels) < len(valued):
        notes.append(PositionsCode.QUANTITY_MISSING(labels=labels))
    return notes


def _build_holding(row: Row, row_id: int, statement_date: date | None) -> StatementHolding:
    text, position, row_ids = row.source_text or row.label, row.position, np.array([row_id])
    if not row.is_counted:
        return StatementHolding(row.security.label, exclusion_reason=row.reason, row_ids=row_ids)
    if row.is_cash:
        return StatementHolding(text, None, position, asset_class=AssetClass.CASH, row_ids=row_ids)
    is_stock = row.asset_class is AssetClass.STOCK
    if row.asset_class not in (AssetClass.STOCK, AssetClass.CRYPTO) and math.isnan(position.value):
        position = replace(position, price=math.nan)  # Its contract size or face value is unknown.
    cost_basis, cost_currency = compute_cost_basis(row)
    return StatementHolding(
        text,
        row_ids=row_ids,
        security=row.security,
        position_row=position,
        ledger=_build_price_ledger(row, statement_date) if is_stock else None,
        asset_class=row.asset_class,
        acquired=row.acquired,
        cost_basis=cost_basis,
        cost_currency=cost_currency,
        proxy=row.get_text("proxy") or ("" if row.get_text("type") == "unlisted" else None),
    )


def _build_price_ledger(row: Row, statement_date: date | None) -> Ledger | None:
    """Return the current price, or else the purchase price, which validates the ticker."""
    currency = row.price_currency if len(row.price_currency) == 3 else ""
    price, day = row.position.price, statement_date
    is_current = row.is_confirmed or row.table.has_any_role("current price")
    quantity = row.position.quantity or math.nan
    unit_cost = row.unit_cost if row.unit_cost > 0 else row.cost / quantity
    # A list of purchases has no values. Only its purchase prices show whether it counts a split.
    if row.acquired and unit_cost > 0 and not (price > 0 and row.position.value > 0):
        price, day, is_current = unit_cost, row.acquired, False
        currency = row.cost_currency or currency
    elif not (price > 0 or row.security.symbol or row.security.isins):
        price, day, currency = row.position.value / quantity, None, row.position.currency
        currency, is_current = currency * (len(currency) == 3), True
    elif not is_current:
        day = None
    return build_quote_ledger(price, day, currency, is_cost_basis=not is_current)


def _extract_rates_to_base(tables: Sequence[Table]) -> dict[str, float]:
    """Return FX rates from a rate column, or from totals repeated in the base currency."""
    rates: dict[str, float] = {}
    for table in tables:
        currencies = list(map(parse_currency, table.get_texts("currency")))
        stated = zip(currencies, table.parse_numbers("rate to base", strict=False), strict=True)
        rates |= {code: float(rate) for code, rate in stated if code and rate > 0}
        if not table.has_any_role("detail"):
            continue
        is_total = [has_total_word(table.grid.get_cell(row, 1)) for row in table.rows]
        role = "current value" if table.has_any_role("current value") else "value"
        values = table.parse_numbers(role, strict=False).tolist()
        for local_row, base_row in pairwise(range(len(is_total))):
            if is_total[local_row] and is_total[base_row] and values[local_row]:
                rate = values[base_row] / values[local_row]
                if is_plausible_rate(rate, currencies[local_row], currencies[base_row]):
                    rates |= {currencies[local_row]: rate, currencies[base_row]: 1.0}
    return rates
