"""Load broker files: read each into statements, and reconcile its rows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from stockmap.broker_import import context
from stockmap.broker_import.histories.reader import History, read_history
from stockmap.broker_import.home_market import infer_home_market
from stockmap.broker_import.positions.reader import PositionsReader
from stockmap.broker_import.positions.tables import lists_positions, select_tables
from stockmap.broker_import.row_log import RowLog, skip_unresolved_records
from stockmap.broker_import.saved_mappings import SavedImportMappings, distribute_columns
from stockmap.broker_import.schema import NoHoldingsError, TableSchema
from stockmap.broker_import.statement import AccountText, Statement, StatementHolding
from stockmap.broker_import.structured_reader import read_structured_statements
from stockmap.broker_import.table_detection import discover_tables, find_fallback_table
from stockmap.model.instruments import Security
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message
from stockmap.model.messages.positions_codes import PositionsCode
from stockmap.model.reconciliation import FileReconciliation, RowStatus
from stockmap.tabular.headers import HOLDING_HEADINGS, collect_encoding_warnings, propose_role
from stockmap.tabular.input_files import InputFile, check_row_limit
from stockmap.tabular.parse_options import ParseOptions
from stockmap.tabular.table_detection import Table
from stockmap.utils.errors import InputError, UnresolvedRowError
from stockmap.utils.translation import tr

_MAX_TITLE_ROW_COUNT = 3  # above the header of a history that follows another table


class FileReading(NamedTuple):
    """How one file was read."""

    file: InputFile  # with the effective encoding and decimal mark
    parse_options: ParseOptions  # including those saved for its header
    schema: TableSchema | None  # None for OFX, Flex XML and a file that could not be decoded
    uses_saved_options: bool


@dataclass(frozen=True)
class ParsedFiles:
    """The parse result. An error is kept with its schema so that the user can correct it."""

    original_files: Sequence[InputFile]
    readings: tuple[FileReading, ...] = ()  # one for each file, unless they exceed the row limit
    statements: tuple[Statement, ...] = ()  # one for each file, account and kind
    reconciliations: tuple[FileReconciliation, ...] = ()  # by `Statement.file_index`
    error: InputError | None = None
    error_index: int | None = None  # of the file that `error` is about


def parse_holdings_files(
    files: Sequence[InputFile],
    parse_options: ParseOptions,
    saved_mappings: SavedImportMappings,
    file_options: Mapping[int, ParseOptions],
) -> ParsedFiles:
    """Parse any mix of positions files and histories, each by itself.

    The layout options in `file_options`, which are keyed by file index, replace both those of
    `parse_options` and the saved ones. The first InputError is returned in `ParsedFiles.error`
    instead of being raised. The statements and reconciliations are kept only if it is about
    unresolved rows.
    """
    try:
        check_row_limit(files)
    except InputError as error:
        return ParsedFiles(files, error=error.with_traceback(None))
    readers = []
    readings = []
    for index, columns in enumerate(distribute_columns(files, parse_options)):
        options = replace(parse_options, columns=columns)
        options = options.with_layout_of(file_options.get(index, options))
        reader = _FileReader(files[index], index, options)
        reader.read(SavedImportMappings() if index in file_options else saved_mappings)
        readers.append(reader)
        is_saved = reader.parse_options != options
        readings.append(FileReading(reader.file, reader.parse_options, reader.schema, is_saved))
    _drop_closed_statements(readers)
    failed = [reader for reader in readers if reader.error]
    fatal = [reader for reader in failed if not isinstance(reader.error, UnresolvedRowError)]
    first_failed = next(iter(fatal or failed), None)
    return ParsedFiles(
        files,
        tuple(readings),
        () if fatal else tuple(item for reader in readers for item in reader.statements),
        () if fatal else tuple(filter(None, (reader.reconciliation for reader in readers))),
        first_failed.error if first_failed else None,
        first_failed.index if first_failed else None,
    )


@dataclass
class _FileReader:
    """The state of reading one file, which is kept as far as it got if there is an error."""

    file: InputFile
    index: int
    parse_options: ParseOptions
    schema: TableSchema | None = None
    statements: Sequence[Statement] = ()
    reconciliation: FileReconciliation | None = None
    error: InputError | None = None
    checks: list[Message] = field(default_factory=list)

    def read(self, saved_mappings: SavedImportMappings) -> None:
        try:
            if not self.file.is_markup:
                self.parse_options = saved_mappings.apply_saved_options(
                    self.file, self.parse_options
                )
            self.file = self.file.with_parse_options(self.parse_options)
            if self.file.is_markup:
                self.statements, reconciliation = read_structured_statements(
                    self.file, self.index, self.parse_options.day_first
                )
                self.reconciliation, self.error = skip_unresolved_records(
                    reconciliation, self.parse_options.skip_lines
                )
            else:
                self._read_tables()
        except InputError as error:
            self.error = error.with_traceback(None)
            with suppress(InputError):
                if not self.schema and self.file.grids:
                    self.schema = TableSchema([find_fallback_table(self.file, self.parse_options)])

    def _read_tables(self) -> None:
        options = self.parse_options
        found = discover_tables(self.file, options)
        row_log = RowLog(self.file.name, self.file.grids, found.tables)
        statements = []
        candidates = [
            candidate
            for candidate in found.positions
            if not found.histories or lists_positions(candidate.table)
        ]
        if candidates:
            selected = select_tables(candidates)
            self.schema = TableSchema(
                [item.table for item in selected], day_first=options.day_first
            )
            for error in filter(None, (candidate.error for candidate in selected)):
                raise error
            reader = PositionsReader(selected, found.tables, row_log, options)
            statements = reader.read_statements()
            self.checks += reader.checks
        for account, tables in _group_histories(list(found.histories)).items():
            row_ids = [row_log.get_row_ids(table.grid, table.rows) for table in tables]
            user_roles = [found.histories[table] for table in tables]
            history = read_history(tables, row_ids, user_roles, options)
            is_unresolved = (history.rows["status"] == RowStatus.UNRESOLVED).any()
            # A table with market values may list further holdings, so it must not be dropped.
            has_values = "current value" in map(propose_role, tables[0].header)
            if candidates and (history.error or is_unresolved) and not has_values:
                reason = PositionsCode.HISTORY_NOT_RECONCILED()
                row_log.mark(np.concatenate(row_ids), RowStatus.IGNORED, reason)
                continue
            if not self.schema or history.error:
                self.schema = TableSchema(
                    history.tables, True, history.transaction_types, options.day_first
                )
            if history.error and not isinstance(history.error, UnresolvedRowError):
                raise history.error
            row_log.mark(history.rows.index, *history.rows[["status", "reason"]].to_numpy().T)
            statements += _build_history_statements(history, account, found.tables)
            self.checks += history.checks
        statements = _join_statement_and_history(statements)
        warnings = collect_encoding_warnings(self.file.grids[0], HOLDING_HEADINGS)
        self.statements = [
            replace(
                statement,
                name=self.file.name,
                notes=(*statement.notes, *warnings),
                file_index=self.index,
            )
            for statement in statements
        ]
        self.reconciliation, self.error = row_log.finish(self.checks, options.skip_lines)
        if not (statements or self.error):
            raise NoHoldingsError(
                tr("{file_name} holds no stocks or funds.", file_name=self.file.name)
            )


def _drop_closed_statements(readers: Sequence[_FileReader]) -> None:
    """Leave out each file of only closed lots, which must not replace its account's holdings."""
    closed = [
        reader
        for reader in readers
        if {holding.exclusion_reason for item in reader.statements for holding in item.holdings}
        == {ImportCode.POSITION_CLOSED()}
    ]
    for reader in closed:
        reader.statements = ()
        if len(closed) == len(readers):
            message = tr("Everything in {file_name} has been sold.", file_name=reader.file.name)
            reader.error = InputError(message)


def _join_statement_and_history(statements: list[Statement]) -> list[Statement]:
    """Give a file's only history the account of its only positions, unless a column names one."""
    if [bool(item.date_range) for item in statements] != [False, True]:
        return statements
    positions, history = statements
    if history.account_text.number:
        return statements
    account_text = replace(positions.account_text, header=history.account_text.header)
    return [positions, replace(history, account_text=account_text)]


def _group_histories(tables: Sequence[Table]) -> dict[AccountText, list[Table]]:
    """Group `tables`, largest first, by the account that the last title above each one names."""
    groups: dict[AccountText, list[Table]] = {}
    account = AccountText()
    for table in tables:
        grid, header_row = table.grid, table.header_row
        rows = range(max(header_row - _MAX_TITLE_ROW_COUNT, 0), header_row)
        title_rows = [row for row in rows if sum(map(bool, grid.get_row(row))) < 3]
        titles = context.find_title_accounts(grid, title_rows, [header_row], ())
        account = titles.get(header_row, account)
        groups.setdefault(account, []).append(table)
    return {key: sorted(group, key=lambda table: -len(table.rows)) for key, group in groups.items()}


def _build_history_statements(
    history: History, title_account: AccountText, all_tables: Sequence[Table]
) -> list[Statement]:
    table = history.tables[0]
    grid = table.grid
    context_rows = context.limit_rows(context.find_context_rows(grid, all_tables, history.tables))
    lines = title_account.context_lines + tuple(
        context.get_line(grid, row) for row in context_rows if len(history.accounts) == 1
    )
    base_currency = context.find_base_currency(grid, context_rows)
    details = context.collect_security_details(all_tables)
    statements = []
    for key, account in history.accounts.items():
        cells = key.split("\n")[:-1]
        holdings = tuple(_with_security_details(holding, details) for holding in account.holdings)
        securities = [holding.security for holding in holdings if holding.security]
        currency = base_currency or account.currency
        account_text = context.build_account_text(*cells) if any(cells) else title_account
        statements.append(
            Statement(
                holdings=holdings,
                home_market=infer_home_market(
                    table, securities, {currency, *(security.currency for security in securities)}
                ),
                currency=currency if len(currency) == 3 else "",
                date_range=account.date_range,
                transaction_count=account.transaction_count,
                cash_movements=account.cash_movements,
                account_text=replace(account_text, context_lines=lines, header=tuple(table.header)),
            )
        )
    return statements


def _with_security_details(
    holding: StatementHolding, details_by_symbol: Mapping[str, Security]
) -> StatementHolding:
    if not (holding.security and (details := details_by_symbol.get(holding.security.symbol))):
        return holding
    overrides = {name: value for name, value in vars(details).items() if value}
    return replace(holding, security=replace(holding.security, **overrides))
