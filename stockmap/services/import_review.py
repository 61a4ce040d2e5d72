"""Everything that the import review shows, derived from a `PendingImport` on a worker thread."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from stockmap.broker_import.online_lookup import find_names_to_search, needs_split_lookup
from stockmap.broker_import.pipeline import PendingImport
from stockmap.broker_import.reader import TYPED_LIST_NAME
from stockmap.model.account import TaxStatus
from stockmap.model.default_names import format_stored_name
from stockmap.model.ledger import from_epoch_day
from stockmap.model.messages.account_codes import AccountCode
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message, format_sentences
from stockmap.model.messages.review_codes import ReviewCode
from stockmap.model.portfolio import Portfolio
from stockmap.services.review_rows import (
    ReviewRow,
    RowKind,
    build_review_rows,
    find_uncertain_securities,
)
from stockmap.services.row_outcomes import RowOutcomes, summarize_reconciliation
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import join_truncated
from stockmap.utils.translation import tr, tr_plural

# The portfolio's notes that the table does not convey.
_SHOWN_NOTE_CODES = AccountCode.SHORT_SALES_COVERED.code, ImportCode.INCOMPLETE_TRANSACTIONS.code


@dataclass(frozen=True, eq=False)
class ImportReview:
    """One state of the review.

    Attributes:
        pending_import: The import, including its uncertain matches.
        portfolio: What accepting imports, which omits those matches. None if it cannot be accepted.
        question: The error that must be resolved first, if any.
        title: The result of the reconciliation, or the number of holdings in a plain list.
        summary: The files, and what could not be checked in them.
        rows: The table.
        outcomes: The outcome of each row of the files. None for a plain list, or if none was read.
        changes: The differences from the portfolio that is updated, if there is one.
        notes: Warnings about the reading.
        uncertain_count: The number of matches that are omitted unless the user resolves them.
        unsearched_names: The free texts that could resolve them if the user let them be searched.
        tax_questions: The present status of each new account whose files do not give one.
        recognised_portfolio: The open portfolio that has one of the files' accounts, if any.
        needs_splits: Whether splits that are yet to be fetched may change the result.
    """

    pending_import: PendingImport
    portfolio: Portfolio | None
    question: InputError | None
    title: str
    summary: str = ""
    rows: Sequence[ReviewRow] = ()
    outcomes: RowOutcomes | None = None
    changes: Sequence[str] = ()
    notes: Sequence[str] = ()
    uncertain_count: int = 0
    unsearched_names: Sequence[str] = ()
    tax_questions: Mapping[str, TaxStatus] = field(default_factory=dict)
    recognised_portfolio: Portfolio | None = None
    needs_splits: bool = False

    def has_same_holdings(self, other: ImportReview) -> bool:
        """Return whether accepting `other` would import the same holdings as accepting this."""
        own_sizes, other_sizes = (
            [(p.account, p.key, p.shares, p.amount, p.proxy) for p in portfolio.all_positions]
            for portfolio in (self.portfolio or Portfolio(), other.portfolio or Portfolio())
        )
        return own_sizes == other_sizes


def build_review(pending_import: PendingImport) -> ImportReview:
    """Build the review of `pending_import`, which takes time in proportion to its files."""
    matched = pending_import.matched
    file_names = join_truncated(
        tr(file.name) if file.name == TYPED_LIST_NAME else file.name
        for file in pending_import.parsed_files.original_files
    )
    if not matched.statements:
        error = pending_import.result
        assert isinstance(error, InputError)
        return ImportReview(pending_import, None, error, file_names)

    uncertain_securities = find_uncertain_securities(pending_import)
    final_import = pending_import
    for security in uncertain_securities:
        final_import = final_import.with_user_ticker(security, "")
    result = final_import.result
    portfolio, question = (result, None) if isinstance(result, Portfolio) else (None, result)
    if uncertain_securities and type(question) is InputError:
        question = None  # Nothing is left to import until the user resolves a match.
    shown_portfolio = portfolio or final_import.matched.portfolio
    rows = build_review_rows(pending_import, final_import, shown_portfolio)
    notes = [note for statement in matched.statements for note in statement.notes]
    notes += [note for note in shown_portfolio.import_warnings if note.code in _SHOWN_NOTE_CODES]
    holding_count = sum(row.kind is not RowKind.EXCLUDED and bool(row.securities) for row in rows)
    review = ImportReview(
        pending_import,
        portfolio,
        question,
        tr_plural(
            "{count:,} holding in {file_names}",
            "{count:,} holdings in {file_names}",
            holding_count,
            file_names=file_names,
        ),
        str(ReviewCode.CLICK_TO_MATCH()),
        rows,
        notes=list(dict.fromkeys(map(str, notes))),
        uncertain_count=len(uncertain_securities),
        unsearched_names=find_names_to_search(pending_import, include_warnings=True),
        needs_splits=needs_split_lookup(pending_import),
    )
    if _is_plain_list(pending_import, portfolio):
        return review
    outcomes = RowOutcomes(pending_import, uncertain_securities)
    sentences = [_describe_trade_period(pending_import) or ReviewCode.CLICK_TO_MATCH()]
    if unchecked_names := [file.file_name for file in outcomes.files if not file.checks]:
        sentences = [ReviewCode.FILES_UNCHECKED(files=unchecked_names)]
    elif len(outcomes.files) == 1:
        sentences.insert(0, ReviewCode.FILE_READ(file=file_names))
    return replace(
        review,
        title=str(summarize_reconciliation(outcomes.files)),
        summary=format_sentences(sentences),
        outcomes=outcomes,
        changes=_format_changes(final_import),
        tax_questions=_find_tax_questions(final_import, shown_portfolio),
        recognised_portfolio=pending_import.previous_portfolio,
    )


def _is_plain_list(pending_import: PendingImport, portfolio: Portfolio | None) -> bool:
    """Return whether the files describe no account, as typed holdings or bare tickers do."""
    if portfolio:
        return not portfolio.account_records
    return not pending_import.parsed_files.error and not any(
        statement.date_range or any(holding.position_row.has_size for holding in statement.holdings)
        for statement in pending_import.matched.statements
    )


def _describe_trade_period(pending_import: PendingImport) -> Message | None:
    """Return the period of the trades, if the holdings come from dated trades alone."""
    statements = pending_import.matched.statements
    days = [day for statement in statements for day in statement.date_range or (0,)]
    if not all(days):  # An undated history has day 0.
        return None
    first, last = (from_epoch_day(day).replace(day=1) for day in (min(days), max(days)))
    if first == last:
        return ReviewCode.HISTORY_MONTH(month=first)
    return ReviewCode.HISTORY_PERIOD(first=first, last=last)


def _format_changes(final_import: PendingImport) -> list[str]:
    if not final_import.portfolio_to_update:
        return []
    update = final_import.matched.update
    first_account, *other_accounts = update.portfolio.account_records
    prefix = "" if other_accounts else f"{format_stored_name(first_account.name)}: "
    # Removals come first, because the table of holdings does not show them.
    changes = sorted(update.changes, key=lambda c: c.code != AccountCode.HOLDING_REMOVED.code)
    texts = [str(c).removeprefix(prefix) for c in changes or [ReviewCode.NOTHING_CHANGED()]]
    return [text[:1].upper() + text[1:] for text in texts]


def _find_tax_questions(final_import: PendingImport, portfolio: Portfolio) -> dict[str, TaxStatus]:
    previous = final_import.portfolio_to_update or Portfolio()
    names = {position.account for position in portfolio.positions if position.has_absolute_size}
    names -= {account.name for account in previous.account_records}
    answers = {account.name: account.tax_status for account in portfolio.account_records}
    return {
        account.name: answers[account.name]
        for account in final_import.matched.portfolio.account_records
        if account.name in names and account.tax_status is TaxStatus.UNKNOWN
    }
