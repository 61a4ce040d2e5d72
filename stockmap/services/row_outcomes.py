"""The outcome of every imported row, and the line that sums the outcomes up."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from stockmap.broker_import.import_result import build_report
from stockmap.broker_import.pipeline import PendingImport
from stockmap.model.instruments import Security
from stockmap.model.messages.message import Message
from stockmap.model.messages.positions_codes import PositionsCode
from stockmap.model.messages.review_codes import ReviewCode
from stockmap.model.portfolio import Portfolio
from stockmap.model.reconciliation import FileReconciliation, ImportReport, RowStatus
from stockmap.tabular.input_files import InputFile
from stockmap.utils.translation import tr, tr_noop

_MAX_CELL_COUNT = 30  # of one row's text
_STATUS_LABELS = {
    RowStatus.COUNTED: tr_noop("Counted"),
    RowStatus.IGNORED: tr_noop("Ignored"),
    RowStatus.UNRESOLVED: tr_noop("Unresolved"),
}


def summarize_reconciliation(files: Sequence[FileReconciliation]) -> Message:
    """Return a line such as "9 of 9 rows; total matches the statement"."""
    total = sum(len(file.rows) for file in files)
    unresolved_count = sum(int(_find_unresolved(file).sum()) for file in files)
    skipped_count = sum(
        int((_get_ignored_reasons(file) == PositionsCode.ROW_SKIPPED()).sum()) for file in files
    )
    checks = [_select_strongest_check(file) for file in files]
    if unresolved_count:
        check = ReviewCode.CHECK_UNRESOLVED(count=unresolved_count)
    elif skipped_count:
        check = ReviewCode.CHECK_SKIPPED(count=skipped_count)
    elif len(set(checks)) == 1:
        check = checks[0] or ReviewCode.CHECK_NOTHING()
    elif None in checks:
        check = ReviewCode.CHECK_SOME_FILES(count=checks.count(None))
    else:
        check = ReviewCode.CHECK_EACH_FILE()
    count = total - unresolved_count - skipped_count
    if len(files) == 1:
        return ReviewCode.ROWS_CHECKED(count=count, total=total, check=check)
    return ReviewCode.FILES_CHECKED(count=count, total=total, file_count=len(files), check=check)


def iter_report_messages(portfolio: Portfolio) -> Iterator[Message]:
    """Yield the result of the import that gave `portfolio`, and its changes; none for a list."""
    report: ImportReport = portfolio.import_report
    if portfolio.account_records:
        yield ReviewCode.IMPORT_RESULT(result=summarize_reconciliation(report.files))
        if report.is_update:
            yield from report.changes or [ReviewCode.NOTHING_CHANGED()]


def _select_strongest_check(file: FileReconciliation) -> Message | None:
    """Return the check of a stated total, which also shows that no row is missing, or the first."""
    total_check = PositionsCode.CHECK_POSITION_TOTAL()
    return total_check if total_check in file.checks else next(iter(file.checks), None)


def _find_unresolved(file: FileReconciliation) -> np.ndarray:
    return np.asarray(file.rows["status"] == RowStatus.UNRESOLVED)


def _get_ignored_reasons(file: FileReconciliation) -> np.ndarray:
    return np.asarray(file.rows["reason"][file.rows["status"] == RowStatus.IGNORED])


class RowOutcomes:
    """The rows of an import's files, unresolved ones first. A row is formatted when requested.

    Args:
        pending_import: The import.
        uncertain_securities: The reason for each security whose rows count as unresolved.

    Attributes:
        files: The reconciliation of each file.
        has_several_sources: Whether the rows come from several files or sheets.
        unresolved_count: The number of leading rows that are unresolved.
    """

    def __init__(
        self, pending_import: PendingImport, uncertain_securities: Mapping[Security, Message]
    ) -> None:
        parsed_files = pending_import.parsed_files
        self.files = build_report(pending_import.matched, parsed_files.reconciliations).files
        if uncertain_securities:
            self.files = tuple(
                _mark_uncertain_rows(pending_import, index, file, uncertain_securities)
                for index, file in enumerate(self.files)
            )
        self.has_several_sources = sum(file.rows["sheet"].nunique() for file in self.files) > 1
        self._input_files = [reading.file for reading in parsed_files.readings]
        self._first_indices = np.cumsum([0, *(len(file.rows) for file in self.files)])
        is_unresolved = np.concatenate([np.zeros(0, bool), *map(_find_unresolved, self.files)])
        self.unresolved_count = int(is_unresolved.sum())
        self._order = np.argsort(~is_unresolved, kind="stable")

    def __len__(self) -> int:
        return len(self._order)

    def format_checks(self) -> str:
        """Return a sentence that names all the arithmetic that confirmed any file, or ""."""
        checks = dict.fromkeys(check for file in self.files for check in file.checks)
        return str(ReviewCode.CHECKS_PASSED(checks=checks)) if checks else ""

    def format_row(self, index: int) -> tuple[str, str, str, str, str]:
        """Return the file and sheet, line, status, reason and cells of the row at `index`."""
        file_index = int(np.searchsorted(self._first_indices, self._order[index], "right")) - 1
        file = self.files[file_index]
        row = file.rows.iloc[int(self._order[index] - self._first_indices[file_index])]
        return (
            ", ".join(filter(None, [file.file_name, row["sheet"]])),
            str(row["line"]),
            tr(_STATUS_LABELS[row["status"]]),
            str(row["reason"]) if isinstance(row["reason"], Message) else "",
            _format_cells(self._input_files[file_index], row["sheet"], row["line"]),
        )


def _mark_uncertain_rows(
    pending_import: PendingImport,
    file_index: int,
    file: FileReconciliation,
    reasons: Mapping[Security, Message],
) -> FileReconciliation:
    statuses = file.rows["status"].to_numpy(object, copy=True)
    row_reasons = file.rows["reason"].to_numpy(object, copy=True)
    for statement in pending_import.matched.statements:
        for holding in statement.holdings if statement.file_index == file_index else ():
            if holding.security and holding.security in reasons:
                row_ids = holding.row_ids[holding.row_ids >= 0]
                statuses[row_ids] = RowStatus.UNRESOLVED
                row_reasons[row_ids] = reasons[holding.security]
    return replace(file, rows=file.rows.assign(status=statuses, reason=row_reasons))


def _format_cells(file: InputFile, sheet_name: str, line: int) -> str:
    """Return the filled cells of a table's row, or "" for a record of an OFX or Flex file."""
    for grid in () if file.is_markup else file.grids:
        if grid.sheet_name == sheet_name:
            cells = grid.get_row(int(np.searchsorted(grid.line_numbers, line)))
            return " · ".join(filter(None, cells[:_MAX_CELL_COUNT]))
    return ""
