"""The final step of an import: its open questions, or else its portfolio, notes and report."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from stockmap.broker_import.account_identity import derive_display_name, mask_long_numbers
from stockmap.broker_import.matched_import import MatchedImport
from stockmap.model.account import Account, compute_digest, compute_number_digest, parse_tax_status
from stockmap.model.default_names import HOUSEHOLD_NAME
from stockmap.model.messages.account_codes import AccountCode
from stockmap.model.messages.general_codes import GeneralCode
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import Position
from stockmap.model.reconciliation import FileReconciliation, ImportReport, RowStatus
from stockmap.tabular.grid import IndexArray
from stockmap.utils.errors import IncompleteHistoryError, InputError, MissingTickerError
from stockmap.utils.formatting import fold_text, join_items, join_sentences, join_truncated
from stockmap.utils.translation import tr, tr_context, tr_noop

# Maps the code of a row's exclusion reason to the message that summarises all such rows.
_SUMMARY_CODE_BY_ROW_CODE = {
    ImportCode.UNSUPPORTED_ASSET_CLASS.code: ImportCode.ASSETS_EXCLUDED,
    ImportCode.NO_SECURITY.code: ImportCode.NO_TICKER,
    ImportCode.POSITION_CLOSED.code: ImportCode.CLOSED_POSITIONS_EXCLUDED,
    ImportCode.EXCLUDED_BY_USER.code: ImportCode.ROWS_EXCLUDED_BY_USER,
    ImportCode.NO_TRADES.code: ImportCode.INCOME_WITHOUT_TRADES,
}


def build_portfolio(
    matched: MatchedImport, reconciliations: Sequence[FileReconciliation]
) -> Portfolio:
    """Build the portfolio that the import gives.

    Raises:
        InputError: For the first problem that the user must resolve.
    """
    _require_complete_histories(matched)
    _require_tickers(matched)
    # Lists without sizes have no accounts, so their tickers are simply combined.
    questions = matched.update.log.questions if _has_sizes(matched) else []
    errors = [*(converted.error for converted in matched.converted), *questions]
    if error := next(filter(None, errors), None):
        raise error

    notes = tuple(dict.fromkeys(_iter_notes(matched)))
    portfolio = _select_portfolio(matched, notes)
    first_statement = matched.statements[0]
    if matched.previous:
        portfolio = replace(portfolio.with_journal_of(matched.previous), name=matched.previous.name)
    elif portfolio.is_household:
        portfolio = replace(portfolio, name=HOUSEHOLD_NAME)
    elif first_statement.account.file_name_digest:
        portfolio = replace(portfolio, name=derive_display_name(first_statement.name))
    rates = tuple(rate for converted in matched.converted for rate in converted.rates)
    pairs = [{rate.source, rate.target} for rate in rates]
    currencies = {account.currency for account in portfolio.account_records} - {""}
    return replace(
        portfolio,
        account_records=_apply_account_types(
            portfolio.account_records, matched.parse_options.account_types
        ),
        account_currency=currencies.pop() if len(currencies) == 1 else portfolio.account_currency,
        rates=(*rates, *(r for r in portfolio.rates if {r.source, r.target} not in pairs)),
        import_warnings=notes,
        import_report=build_report(matched, reconciliations),
    )


def _select_portfolio(matched: MatchedImport, notes: Sequence[Message]) -> Portfolio:
    """Return the accounts, or a portfolio without any if the import is only a list.

    Raises:
        InputError: If nothing is held, or a list without sizes would replace sized holdings.
    """
    portfolio, previous = matched.portfolio, matched.previous
    file_name = matched.statements[0].name
    listed_tickers = [template.ticker for template in matched.templates.values() if template.ticker]
    if listed_tickers and not _has_sizes(matched):
        if previous and previous.has_sizes:
            raise InputError(
                tr(
                    "{file_name} has no shares, values or weights, so it cannot update "
                    "{portfolio_name}. Import it as a new portfolio.",
                    file_name=file_name,
                    portfolio_name=previous.name,
                )
            )
        return Portfolio.from_tickers(listed_tickers)
    if portfolio.has_sizes and _is_typed_list(matched):
        positions = (
            Position(p.ticker, p.shares, p.amount, p.weight, currency=p.currency)
            for p in portfolio.positions
        )
        return Portfolio(tuple(positions), account_currency=portfolio.account_records[0].currency)
    if portfolio.has_sizes or previous:
        return portfolio
    cause = tr("{file_name} holds no stocks or funds.", file_name=file_name)
    if portfolio.closed_positions:
        cause = tr("Everything in {file_name} has been sold.", file_name=file_name)
    elif listed_tickers:
        cause = tr("{file_name} has no holding with an amount above zero.", file_name=file_name)
    raise InputError(join_sentences([cause, *map(str, notes)]))


def _has_sizes(matched: MatchedImport) -> bool:
    """Return whether any security has transactions, shares, a value or a weight."""
    # `has_size` treats a row without a ticker as cash, hence the placeholder.
    return any(
        statement.date_range or replace(holding.position_row, ticker="?").has_size
        for statement in matched.statements
        for holding in statement.holdings
        if holding.security
    )


def _is_typed_list(matched: MatchedImport) -> bool:
    """Return whether the import is one list without a header, which describes no account."""
    (account, *other_accounts) = matched.accounts
    is_account = account.fingerprints[0].header_digest or account.number_digest
    return not (
        is_account
        or other_accounts
        or matched.previous
        or matched.portfolio.other_positions
        or account.history_range
    )


def _require_complete_histories(matched: MatchedImport) -> None:
    stocks = tuple(
        f"{position.key} ({security.name})"
        if (security := position.security)
        and security.name not in ("", position.key)
        and not security.symbol
        else position.key
        for position in matched.unacknowledged_oversold
    )
    if stocks:
        name = next(statement.name for statement in matched.statements if statement.date_range)
        raise IncompleteHistoryError(
            tr(
                "{file_name} sells more than it buys of {stocks}, so earlier trades or a "
                "split are missing, or they were sold short. Add the earlier files, go on "
                "with what is known, or read them as short sales.",
                file_name=name,
                stocks=join_truncated(stocks, 12),
            ),
            stocks,
        )


def _require_tickers(matched: MatchedImport) -> None:
    if not (securities := matched.unresolved_securities):
        return
    label_counts = Counter(security.label for security in securities)
    keys = [
        security.label if label_counts[security.label] == 1 else security.code or security.label
        for security in securities
    ]
    descriptions = (
        f"{security.label} ({security.code})" if security.name and security.code else security.label
        for security in securities
    )
    if all(security.symbol for security in securities):
        template = tr_noop(
            "{file_name} does not show which exchange's stock it means by {labels}. Give the "
            "ticker of each."
        )
    else:
        template = tr_noop(
            "{file_name} gives names or ISINs but no tickers for {labels}. Give the ticker of each."
        )
    file_name = matched.sources[securities[0]].name
    message = tr(template, file_name=file_name, labels=join_truncated(descriptions))
    raise MissingTickerError(message, tuple(dict.fromkeys(keys)))


def _apply_account_types(
    accounts: Sequence[Account], account_types: dict[str, str]
) -> tuple[Account, ...]:
    """Return `accounts` with the user's tax statuses, which are keyed by name or by number."""
    by_name = {account.name: account for account in accounts}
    for key, text in account_types.items():
        key_digest = compute_number_digest(key)
        named = [account for account in accounts if fold_text(account.name) == fold_text(key)] or [
            account
            for account in accounts
            if compute_digest([key]) == account.name_digest or key_digest == account.number_digest
        ]
        if not (key and named):
            raise InputError(
                tr(
                    "There is no account {name}. The accounts are: {names}.",
                    name=repr(key),
                    names=join_items(by_name) or tr_context("no accounts", "none"),
                )
            )
        for account in named:
            by_name[account.name] = replace(account, tax_status=parse_tax_status(text))
    return tuple(by_name.values())


def _iter_notes(matched: MatchedImport) -> Iterator[Message]:
    """Yield the warnings about what the files contain that is not counted as a stock or fund."""
    held_labels = {
        key
        for position in matched.portfolio.all_positions
        for key in (position.key, *(position.security.lookup_keys if position.security else ()))
    }
    labels_by_reason = defaultdict(list)
    for statement, converted in zip(matched.statements, matched.converted, strict=True):
        yield from map(_mask_note, statement.notes)
        if converted.update.positions:
            yield from converted.notes
        for holding in statement.holdings:
            reason = holding.exclusion_reason
            if reason and not (
                reason == ImportCode.NO_TRADES() and holding.source_text in held_labels
            ):
                labels_by_reason[reason].append(holding.source_text)
            elif holding.security and holding.security not in matched.templates:
                labels_by_reason[ImportCode.EXCLUDED_BY_USER()].append(holding.security.label)
            elif (
                holding.security in matched.proxies
                and not holding.position_row.has_size
                and not statement.date_range
            ):
                labels_by_reason[ImportCode.NO_SECURITY()].append(holding.security.label)
    for reason, names in labels_by_reason.items():
        if code := _SUMMARY_CODE_BY_ROW_CODE.get(reason.code):
            yield code(names=names, **reason.arguments)
        else:
            yield GeneralCode.TICKERS_WITH_CAUSE(tickers=names, cause=reason)
    if matched.oversold_positions:
        yield ImportCode.INCOMPLETE_TRANSACTIONS(names=[p.key for p in matched.oversold_positions])
    if other_positions := matched.portfolio.other_positions:
        yield AccountCode.OTHER_ASSETS_HELD(
            names=[
                f"{position.key} (short)" if position.is_short else position.key
                for position in other_positions
            ]
        )
    plain_sales = {
        p.key for p in matched.update.portfolio.all_positions if p.records.oversold_shares
    }
    covered_keys = [
        position.key
        for position in matched.portfolio.all_positions
        if position.key in plain_sales and position.records.ledger.has_short_sales
    ]
    if covered_keys and not matched.parse_options.short_sales:
        yield AccountCode.SHORT_SALES_COVERED(names=covered_keys)


def _mask_note(note: Message) -> Message:
    """Return `note`, which is stored and may quote a file's name or cells, without long numbers."""
    arguments = dict(note.arguments)
    for name, value in arguments.items():
        if isinstance(value, str):
            arguments[name] = mask_long_numbers(value)
        elif isinstance(value, tuple):
            arguments[name] = tuple(mask_long_numbers(str(item)) for item in value)
    return replace(note, arguments=arguments)


def build_report(
    matched: MatchedImport, reconciliations: Sequence[FileReconciliation]
) -> ImportReport:
    """Build the report, in which the rows that were read but add nothing are ignored."""
    tables = [reconciliation.rows.copy() for reconciliation in reconciliations]
    for file_index, row_ids, reason in _iter_unused_rows(matched) if tables else ():
        table = tables[file_index]
        is_unused = np.isin(table.index, row_ids) & (table["status"] == RowStatus.COUNTED)
        table["reason"] = np.where(is_unused, np.array(reason, object), table["reason"])
        table.loc[is_unused, "status"] = RowStatus.IGNORED
    files = (replace(file, rows=rows) for file, rows in zip(reconciliations, tables, strict=True))
    return ImportReport(tuple(files), matched.update.changes, is_update=bool(matched.previous))


def _iter_unused_rows(matched: MatchedImport) -> Iterator[tuple[int, IndexArray, Message]]:
    """Yield the file index, row IDs and reason of each group of rows that the import omits."""
    log = matched.update.log
    for statement, converted in zip(matched.statements, matched.converted, strict=True):
        update, row_ids = converted.update, converted.row_ids
        groups = defaultdict(list)
        for holding in statement.holdings:
            if holding.security and holding.security not in matched.templates:
                groups[ImportCode.EXCLUDED_BY_USER()].append(holding.row_ids)
        if row_ids:
            groups[ImportCode.NO_POSITIVE_AMOUNT()].append(converted.unused_row_ids)
        if update in log.superseded:
            groups[AccountCode.ROW_SUPERSEDED()].extend(row_ids.values())
        duplicate_ids = groups[AccountCode.ROW_ALREADY_IMPORTED()]
        for key, ids in row_ids.items():
            is_duplicate = log.duplicate_masks.get((update, key))
            if is_duplicate is not None and len(is_duplicate) == len(ids):
                duplicate_ids.append(ids[is_duplicate])
        for reason, arrays in groups.items():
            if any(map(len, arrays)):
                yield statement.file_index, np.concatenate(arrays), reason
