"""The answers in the import review that make it parse and match the files again.

Each function returns a new `PendingImport`, and is slow enough to need a worker thread.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from stockmap.broker_import.pipeline import PendingImport, start_import
from stockmap.broker_import.saved_mappings import SavedImportMappings
from stockmap.broker_import.statement_loader import FileReading
from stockmap.model.portfolio import Portfolio
from stockmap.model.reconciliation import RowStatus
from stockmap.tabular.input_files import InputFile, find_input_files
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils import errors

# An added file with one of these errors is kept, because the review can resolve it.
_ANSWERABLE_ERROR_TYPES = (
    errors.DateOrderError,
    errors.DecimalMarkError,
    errors.UnknownActionError,
    errors.UnresolvedRowError,
)


def change_options(pending_import: PendingImport, /, **changes: Any) -> PendingImport:
    """Apply `changes` to the fields of `ParseOptions` that concern all files."""
    return _restart_import(pending_import.with_options(**changes))


def change_layout(
    pending_import: PendingImport, file_index: int, layout_options: ParseOptions
) -> PendingImport:
    """Apply `layout_options` to the file at `file_index` and the others that have its header."""
    readings = pending_import.parsed_files.readings
    header, line = _get_header(readings[file_index])
    file_options = {}
    for index, reading in enumerate(readings):
        other_header, other_line = _get_header(reading)
        if index == file_index or (any(header) and other_header == header):
            # The header may follow a title of another length.
            is_same_line = layout_options.header_line == line
            header_line = other_line if is_same_line else layout_options.header_line
            file_options[index] = replace(layout_options, header_line=header_line)
    # Rows that were skipped under the old reading are asked about again.
    return _restart_import(pending_import.with_options(skip_lines=()), file_options)


def change_destination(pending_import: PendingImport, previous: Portfolio | None) -> PendingImport:
    """Import into the open portfolio `previous`, or into a new one if it is None."""
    cleared = pending_import.with_options(as_new=not previous, edits=None, similar_trades=None)
    return _restart_import(replace(cleared, matched=replace(cleared.matched, previous=previous)))


def assign_account(pending_import: PendingImport, file_name: str, name: str) -> PendingImport:
    """Put a file in the account `name`, or in an account of its own if `name` is empty."""
    matched = pending_import.matched
    # While the question is open, the file has a provisional account of its own.
    known_names = {a.name for a in matched.previous.account_records} if matched.previous else set()
    name = name or next(
        own_name
        for update, own_name in reversed(matched.update.account_names.items())
        if update.file_name == file_name and own_name not in known_names
    )
    return change_options(
        pending_import, accounts=matched.parse_options.accounts | {file_name: name}
    )


def skip_unresolved_rows(pending_import: PendingImport) -> PendingImport:
    """Ignore the rows of all files that could not be read."""
    lines = [
        line
        for file in pending_import.parsed_files.reconciliations
        for line in file.rows["line"][file.rows["status"] == RowStatus.UNRESOLVED].tolist()
    ]
    skip_lines = (*pending_import.matched.parse_options.skip_lines, *lines)
    return change_options(pending_import, skip_lines=skip_lines)


def add_files(pending_import: PendingImport, paths: Sequence[str]) -> PendingImport:
    """Add the files at `paths`, which get the answers about any file that has the same header.

    Raises:
        InputError: If an added file cannot be read.
    """
    parsed_files = pending_import.parsed_files
    known_paths = {file.path for file in parsed_files.original_files}
    added_files = [file for file in find_input_files(paths) if file.path not in known_paths]
    options = pending_import.matched.parse_options
    layouts = SavedImportMappings.from_layouts(
        (_get_header(reading)[0], reading.parse_options) for reading in parsed_files.readings
    )
    file_options = {
        index: layout_options
        for index, file in enumerate(added_files, len(parsed_files.original_files))
        if (layout_options := layouts.apply_saved_options(file, options)) is not options
    }
    restarted = _restart_import(pending_import, file_options, added_files)
    error = restarted.parsed_files.error
    if error and not isinstance(error, _ANSWERABLE_ERROR_TYPES):
        raise error
    return restarted


def forget_answers(pending_import: PendingImport) -> PendingImport:
    """Start again without any answer, whether saved or given in this review."""
    files = pending_import.parsed_files.original_files
    options = ParseOptions(forget=True, as_new=pending_import.matched.parse_options.as_new)
    return start_import(files, options, pending_import.context, pending_import.portfolio_to_update)


def _restart_import(
    pending_import: PendingImport,
    file_options: Mapping[int, ParseOptions] | None = None,
    added_files: Sequence[InputFile] = (),
) -> PendingImport:
    """Import again with the present answers, except for the layouts in `file_options`."""
    parsed_files = pending_import.parsed_files
    options = pending_import.matched.parse_options
    layouts = dict(enumerate(reading.parse_options for reading in parsed_files.readings))
    restarted = start_import(
        [*parsed_files.original_files, *added_files],
        options,
        pending_import.context,
        pending_import.portfolio_to_update,
        {**layouts, **(file_options or {})},
    )
    if options.account_types:  # Another reading or destination may rename the accounts.
        names = {account.name for account in restarted.matched.portfolio.account_records}
        restarted = restarted.with_options(
            account_types={key: text for key, text in options.account_types.items() if key in names}
        )
    return replace(
        restarted,
        approved_names=pending_import.approved_names,
        uses_saved_mappings=pending_import.uses_saved_mappings or restarted.uses_saved_mappings,
    )


def _get_header(reading: FileReading) -> tuple[list[str], int]:
    """Return the header of the file's main table and its line, which is 0 if it has none."""
    if not (reading.schema and (table := reading.schema.primary_table).header):
        return [], 0
    return table.header, int(table.grid.line_numbers[table.header_row])
