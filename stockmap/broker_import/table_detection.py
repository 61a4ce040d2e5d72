"""Find the tables of a broker file, and tell those of positions from those of transactions."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from stockmap.broker_import.action_words import propose_meaning
from stockmap.broker_import.context import add_account_columns, get_line
from stockmap.broker_import.histories.detection import detect_history
from stockmap.broker_import.histories.roles import RoleInferrer, infer_history_roles
from stockmap.broker_import.positions.columns import (
    PositionsTable,
    infer_position_roles,
    lists_quoted_lots,
)
from stockmap.broker_import.schema import NoHoldingsError, resolve_user_roles
from stockmap.broker_import.ticker_list_parser import parse_headerless_table
from stockmap.tabular.dates import is_date
from stockmap.tabular.grid import Grid, format_line
from stockmap.tabular.headers import (
    HOLDING_HEADINGS,
    IDENTIFIER_ROLES,
    PRICE_HEADINGS,
    propose_role,
)
from stockmap.tabular.input_files import InputFile
from stockmap.tabular.numbers import parse_number
from stockmap.tabular.parse_options import ParseOptions
from stockmap.tabular.shapes import normalize_shapes
from stockmap.tabular.table_detection import Table, build_table_from_header_row, find_tables
from stockmap.tabular.ticker_detection import is_unambiguous_ticker
from stockmap.utils.errors import ColumnDetectionError, InputError
from stockmap.utils.formatting import fold_text
from stockmap.utils.translation import tr

_NO_HEADER_ROW = -1
# Matches the start of a folded title.
_UNHELD_TITLE_PATTERN = re.compile(
    r"(closed|sold|opening|beginning) (position|holding|lot)|reali[sz]ed (gain|p\W*l)(?!.*unreal)"
    r"|(open|pending|working) orders|posi\w+ (cerradas|fechadas|chiuse|fermees)|\w+ vendidas"
    r"|(geschlossene|gesloten) posit|verkaufte |anfangsbestand|期初|期首"
)
_TRADE_ROLES = ("side", "described", "quantity", "sold quantity")


@dataclass
class FileTables:
    """The tables of one file.

    Attributes:
        tables: Every table, with the roles inferred for it.
        positions: The tables of securities that are not transactions. Those of one sheet that
            repeat a header are joined.
        histories: The tables of transactions, each with the user's roles by column.
    """

    tables: list[Table] = field(default_factory=list)
    positions: list[PositionsTable] = field(default_factory=list)
    histories: dict[Table, dict[int, str]] = field(default_factory=dict)


def discover_tables(file: InputFile, parse_options: ParseOptions) -> FileTables:
    """Return the tables of `file`, of which at least one lists positions or transactions.

    Raises NoHoldingsError if the file is empty or holds prices, and another InputError if no table
    identifies securities.
    """
    if not (grids := file.grids):
        raise NoHoldingsError(tr("{file_name} is empty.", file_name=file.name))
    user_roles = _apply_user_roles(find_file_tables(grids, parse_options), parse_options.columns)
    if not parse_options.columns and any(map(_is_price_table, user_roles)):
        raise NoHoldingsError(tr("{file_name} holds prices, not a portfolio.", file_name=file.name))
    result = FileTables(list(user_roles))
    # Tables that repeat a header share their roles, so their rows are evidence together.
    groups = defaultdict(list)
    unheld = set(filter(_has_unheld_title, result.tables))
    for index, table in enumerate(result.tables):
        is_needed = table not in unheld or len(unheld) == len(result.tables)
        if table.rows.size and is_needed and not _is_title_only_header(table):
            groups[table.grid, *table.header].append(index)
    merged_tables = []
    for indices in groups.values():
        tables = [result.tables[index] for index in indices]
        merged = replace(tables[0], rows=np.concatenate([table.rows for table in tables]))
        roles = user_roles[tables[0]]
        is_history = parse_options.kind != "positions" and _lists_transactions(merged, roles)
        merged_tables.append((indices, tables, merged, roles, is_history))
    has_history = any(is_history for *_, is_history in merged_tables)
    for indices, tables, merged, roles, is_history in merged_tables:
        if is_history or (has_history and _lists_movements(merged)):
            result.histories |= dict.fromkeys(tables, roles)
        elif _identifies_securities(merged, candidate := infer_position_roles(merged, roles)):
            for index, table in zip(indices, tables, strict=True):
                result.tables[index] = replace(table, columns=candidate.table.columns)
            result.positions.append(candidate)
    if parse_options.kind == "trades":
        largest = max(user_roles, key=lambda table: len(table.rows), default=None)
        if largest and largest.rows.size and not result.histories:
            result.histories = {largest: user_roles[largest]}
        result.positions = []
    if result.positions or result.histories:
        return result
    if parse_options.columns or parse_options.header_line:
        raise ColumnDetectionError(
            tr(
                "{file_name}: say which column holds the tickers, names or ISINs.",
                file_name=file.name,
            )
        )
    if not result.tables and _is_headerless_history(
        table := build_table_from_header_row(grids[0], _NO_HEADER_ROW, HOLDING_HEADINGS)
    ):
        return FileTables([table], [], {table: {}})
    titled = [table for table in result.tables if table.has_any_role(*IDENTIFIER_ROLES)]
    table, notes = parse_headerless_table(_extract_list_rows(grids[0], titled))
    return FileTables(titled, [PositionsTable(table, [], notes, None)])


def find_fallback_table(file: InputFile, parse_options: ParseOptions) -> Table:
    """Return the largest table, for manual role assignment when inference fails."""
    with suppress(ColumnDetectionError):
        tables = find_file_tables(file.grids, parse_options)
        if tables := list(_apply_user_roles(tables, parse_options.columns)):
            return max(tables, key=lambda table: len(table.rows))
    grid = max(file.grids, key=len)
    widest_row = int(grid.row_widths[:50].argmax())
    is_header = not any(
        parse_number(cell) or is_unambiguous_ticker(cell) for cell in grid.get_row(widest_row)
    )
    header_row = widest_row if is_header else _NO_HEADER_ROW
    return build_table_from_header_row(grid, header_row, HOLDING_HEADINGS)


def is_transactions_file(file: InputFile) -> bool:
    """Return whether `file` clearly lists transactions or lots, which can resemble prices."""
    grids = [
        grid.select_rows(np.arange(min(len(grid), 200))) for grid in file.grids if grid.width < 100
    ]
    for table in find_file_tables(grids, ParseOptions()):
        if table.rows.size and "high" not in PRICE_HEADINGS.find_role_columns(table.header):
            if {"isin", "quantity"} <= table.columns.keys():
                return True
            if detect_history(table, {}):
                return infer_history_roles(table, {}).has_any_role(*_TRADE_ROLES)
    return False


def find_file_tables(grids: list[Grid], parse_options: ParseOptions) -> list[Table]:
    """Return the tables of the normalised `grids`, or those with the header that the user chose."""
    tables: list[Table] = []
    for grid in grids:
        found = find_tables(grid, HOLDING_HEADINGS, allows_unknown_headers=True)
        if (normalized := normalize_shapes(grid, found)) is not grid:
            found = find_tables(normalized, HOLDING_HEADINGS, allows_unknown_headers=True)
        tables += map(add_account_columns, found)
    if (line := parse_options.header_line) is not None:
        grid = tables[0].grid if tables else grids[0]
        if line > grid.line_numbers[-1]:
            raise ColumnDetectionError(
                tr(
                    "{file_name} has no {line} to be a header.",
                    file_name=grid.name,
                    line=format_line(grid.line_label, line),
                )
            )
        row = int(np.searchsorted(grid.line_numbers, line)) if line else _NO_HEADER_ROW
        user_table = build_table_from_header_row(grid, row, HOLDING_HEADINGS)
        # The same header may be repeated for another account or on another sheet.
        return [table for table in tables if table.header == user_table.header] or [user_table]
    if parse_options.columns and not tables:
        has_numbered_labels = all(label.startswith("column ") for label in parse_options.columns)
        has_numbers = any(map(parse_number, grids[0].get_row(0)))
        header_row = _NO_HEADER_ROW if has_numbered_labels and has_numbers else 0
        return [build_table_from_header_row(grids[0], header_row, HOLDING_HEADINGS)]
    return tables


def _apply_user_roles(tables: list[Table], columns: dict[str, str]) -> dict[Table, dict[int, str]]:
    """Return each table with the user's roles applied, and those roles; raise if none has them."""
    roles_by_table = {}
    errors = []
    for table in tables:
        try:
            user_roles = resolve_user_roles(table, columns)
        except ColumnDetectionError as error:
            user_roles = {}
            errors.append(error)
        roles = {role: column for role, column in table.columns.items() if column not in user_roles}
        roles |= {role: column for column, role in user_roles.items() if role != "ignore"}
        roles_by_table[replace(table, columns=roles)] = user_roles
    if errors and len(errors) == len(tables):
        raise errors[0]
    return roles_by_table


def _lists_transactions(table: Table, user_roles: dict[int, str]) -> bool:
    """Return whether `table` is a history. Tax lots also have dates, prices and amounts."""
    if "current price" in table.columns and _get_title(table).startswith("open position"):
        return False
    if "side" in table.columns:
        return detect_history(table, user_roles)
    if {"bought", "current value"} <= {*map(propose_role, table.header)}:
        return False
    return detect_history(table, user_roles) and not lists_quoted_lots(table, user_roles)


def _is_headerless_history(table: Table) -> bool:
    """Return whether a table without a header has dates, actions and trades that multiply out."""
    if not (4 < table.grid.width < 100 and detect_history(table, {})):
        return False
    inferrer = RoleInferrer(table, {})
    return inferrer.sizes.is_confirmed and "date" in inferrer.table.columns


def _lists_movements(table: Table) -> bool:
    """Return whether a table beside a history adds to it, as transfers and splits do."""
    roles = {*map(propose_role, table.header)}
    meanings = list(map(propose_meaning, table.select_rows(slice(50)).get_texts("name")))
    has_actions = "side" in roles or any(item.is_split or item.is_merger for item in meanings)
    return {"date", "quantity"} <= roles and has_actions and "current price" not in roles


def _identifies_securities(table: Table, candidate: PositionsTable) -> bool:
    """Return whether `table` lists securities. Names found by content count only with shares."""
    inferred = candidate.table
    return (
        table.has_any_role(*IDENTIFIER_ROLES)
        or inferred.has_any_role("ticker", "isin")
        or (inferred.has_any_role("name") and inferred.has_any_role("quantity"))
    )


def _is_price_table(table: Table) -> bool:
    """Return whether a row of tickers is above or below the price fields of the header."""
    first_row = table.grid.get_row(table.rows[0]) if table.rows.size else []
    is_joined = is_date(table.grid.get_cell(table.rows[-1], 0)) if table.rows.size else False
    words = (
        " ".join(table.header[:100]).split()
        if is_joined and "quantity" not in table.columns
        else []
    )
    return {"close", "high"} <= set(map(PRICE_HEADINGS.get_role, [*first_row[:100], *words]))


def _get_title(table: Table) -> str:
    """Return the folded line above the header."""
    return fold_text(get_line(table.grid, table.header_row - 1)) if table.header_row > 0 else ""


def _has_unheld_title(table: Table) -> bool:
    """Return whether the line above `table` says that it lists securities which are not held."""
    texts = _get_title(table), fold_text(table.grid.sheet_name)
    return any(map(_UNHELD_TITLE_PATTERN.match, texts))


def _is_title_only_header(table: Table) -> bool:
    """Return whether the header is a single title, such as "Tickers", above a plain list."""
    if sum(map(bool, table.header)) != 1 or table.has_any_role("isin"):
        return False
    if table.has_any_role("ticker"):
        return any(len(" ".join(table.grid.get_row(row)).split()) > 1 for row in table.rows)
    return table.grid.width > 1


def _extract_list_rows(grid: Grid, tables: list[Table]) -> Grid:
    """Return the rows of a plain list, raising for prices or a header without rows."""
    grid_tables = [table for table in tables if table.grid.sheet_name == grid.sheet_name]
    if grid_tables and not grid_tables[-1].rows.size:
        raise InputError(tr("{file_name} has a header but no rows.", file_name=grid.name))
    for row in range(min(len(grid), 20)):
        cells = [cell for cell in grid.get_row(row)[:50] if cell]
        # Short cells and TIME are skipped because they may be tickers.
        headings = [cell for cell in cells if len(cell) > 3 or not cell.isascii()]
        roles = {
            PRICE_HEADINGS.get_role(heading) for heading in headings if heading.upper() != "TIME"
        }
        if len(cells) > 1 and (roles & {"date", "close", "adjusted"} or is_date(cells[0])):
            raise NoHoldingsError(
                tr(
                    "{file_name} has dates or prices, but no column of tickers.",
                    file_name=grid.name,
                )
            )
        if len(cells) > 2 and all(map(parse_number, cells)) and not all(map(str.isdecimal, cells)):
            raise NoHoldingsError(
                tr(
                    "{file_name} has rows of numbers, but no column of tickers.",
                    file_name=grid.name,
                )
            )
    return grid_tables[-1].grid.select_rows(grid_tables[-1].rows) if grid_tables else grid
