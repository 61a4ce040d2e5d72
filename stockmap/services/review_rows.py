"""The table of the import review: the resulting portfolio, and what it leaves out."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from stockmap.broker_import.online_lookup import find_securities_to_look_up
from stockmap.broker_import.pipeline import PendingImport
from stockmap.broker_import.statement import StatementHolding
from stockmap.catalog.security_index import load_index_members
from stockmap.model.account import Account, TaxStatus
from stockmap.model.asset_class import ASSET_CLASS_LABELS, AssetClass
from stockmap.model.default_names import format_stored_name
from stockmap.model.instruments import Security, resolve_instrument
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message
from stockmap.model.messages.review_codes import ReviewCode
from stockmap.model.money import Money, get_major_currency, get_units_per_major
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import CASH, Position
from stockmap.portfolio.price_validation import PriceValidation
from stockmap.utils.formatting import format_quantity, localize_number
from stockmap.utils.translation import tr, tr_noop

_TAX_STATUS_LABELS = {
    TaxStatus.TAXABLE: tr_noop("Taxable"),
    TaxStatus.SHELTERED: tr_noop("Sheltered"),
}


class RowKind(Enum):
    """The meaning of a review row. Only `INCLUDED` rows are imported."""

    NEEDS_REVIEW = auto()
    HEADING = auto()
    INCLUDED = auto()
    EXCLUDED = auto()


@dataclass(frozen=True)
class ReviewRow:
    """One row of the review's table.

    Attributes:
        kind: Its meaning.
        source_text: The holding as the file names it. In a heading, the account's tax status.
        note: The evidence for its ticker, or the reason that it is not imported.
        securities: The securities of the files that an answer about this row applies to.
        ticker: The ticker, or "" for cash, another asset or a heading.
        name: The name of the stock, the asset or the account.
        shares: The number of shares, or NaN.
        value: The value if it is known, or else any weight as a fraction.
        account: The name of the account that holds it.
    """

    kind: RowKind
    source_text: str = ""
    note: str = ""
    securities: tuple[Security, ...] = ()
    ticker: str = ""
    name: str = ""
    shares: float = math.nan
    value: Money | float | None = None
    account: str = ""

    @property
    def value_text(self) -> str:
        if isinstance(self.value, Money):
            return str(self.value)
        if self.value is None:
            return ""
        return format_quantity(100 * self.value) + localize_number("%")


def build_review_rows(
    pending_import: PendingImport, final_import: PendingImport, portfolio: Portfolio
) -> list[ReviewRow]:
    """Return the uncertain matches, the positions by account, and then the excluded holdings.

    Args:
        pending_import: The import with its uncertain matches.
        final_import: The same without them.
        portfolio: The result of `final_import`, which is provisional if that has a question.
    """
    holdings_by_position = _group_holdings(final_import, bool(portfolio.account_records))
    oversold = {(p.account, p.key) for p in final_import.matched.unacknowledged_oversold}
    rows = list(_iter_uncertain_rows(pending_import))
    excluded_rows = []
    rows_by_account: dict[str, list[ReviewRow]] = defaultdict(list)
    for position in sorted(portfolio.all_positions, key=lambda position: position.is_cash):
        holdings = holdings_by_position.pop((position.account, position.key), [])
        row, *combined_rows = _build_position_rows(final_import, position, holdings)
        if (position.account, position.key) in oversold:
            shares = format_quantity(position.records.oversold_shares)
            note = str(ImportCode.OVERSOLD(shares=shares))
            rows.append(replace(row, kind=RowKind.NEEDS_REVIEW, note=note))
        elif not position.is_closed:
            rows_by_account[position.account] += row, *combined_rows
        elif holdings and position.asset_class is not AssetClass.CASH:
            excluded_rows.append(_exclude_row(row, ImportCode.POSITION_CLOSED()))
    for holding, *_ in holdings_by_position.values():
        if holding.asset_class is not AssetClass.CASH:
            row = _build_holding_row(final_import, holding)
            excluded_rows.append(_exclude_row(row, ImportCode.NO_POSITIVE_AMOUNT()))
    excluded_rows += _iter_excluded_rows(pending_import)

    accounts = portfolio.account_records
    if len(accounts) < 2:
        return [
            *rows,
            *(row for group in rows_by_account.values() for row in group),
            *excluded_rows,
        ]
    imported_names = set(final_import.matched.update.account_names.values())
    for account in sorted(accounts, key=lambda account: account.name not in imported_names):
        account_rows = rows_by_account[account.name]
        rows += _build_account_heading(account, account_rows), *account_rows
    if excluded_rows:
        rows += ReviewRow(RowKind.HEADING, name=tr("Not imported")), *excluded_rows
    return rows


def find_uncertain_securities(pending_import: PendingImport) -> dict[Security, Message]:
    """Return why each held security that is not imported until the user answers is uncertain."""
    matched = pending_import.matched
    reasons = {s: matched.matches[s].reason for s in matched.unresolved_securities}
    for security, warning in pending_import.match_warnings.items():
        has_prices = pending_import.get_validation(security)
        reasons[security] = ImportCode.PRICE_MISMATCH() if has_prices else warning
    return reasons


def _group_holdings(
    final_import: PendingImport, has_accounts: bool
) -> dict[tuple[str, str], list[StatementHolding]]:
    """Return the files' holdings by the account and key of the position that they form."""
    matched = final_import.matched
    groups = defaultdict(list)
    for statement, converted in zip(matched.statements, matched.converted, strict=True):
        account = matched.update.account_names[converted.update] if has_accounts else ""
        for holding in statement.holdings:
            if holding.security in matched.templates and not holding.exclusion_reason:
                groups[account, matched.templates[holding.security].key].append(holding)
    return groups


def _build_position_rows(
    final_import: PendingImport, position: Position, holdings: Sequence[StatementHolding]
) -> list[ReviewRow]:
    """Return the row of `position`, then one for each other identifier that is counted in it."""
    # Files may describe one security differently, so an answer applies to all with its identifier.
    groups: dict[str, list[StatementHolding]] = defaultdict(list)
    for holding in holdings:
        assert holding.security
        security = holding.security
        groups[security.symbol or security.code or security.name].append(holding)
    rows = [_build_holding_row(final_import, *group) for group in groups.values()]
    first_row, *other_rows = rows or [ReviewRow(RowKind.INCLUDED)]
    matched = final_import.matched
    validation = matched.validations.get((position.account, position.ticker)) or next(
        map(final_import.get_validation, first_row.securities), None
    )
    first_row = replace(
        first_row,
        note=str(_get_position_note(position, first_row, validation)),
        ticker=position.ticker,
        name=first_row.name or _get_position_name(final_import, position),
        shares=position.shares or math.nan,
        value=position.amount or _estimate_value(position, validation) or position.weight,
        account=position.account,
    )
    note = str(ReviewCode.HOLDING_COMBINED())
    return [first_row, *(replace(row, note=note, account=position.account) for row in other_rows)]


def _build_holding_row(pending_import: PendingImport, *holdings: StatementHolding) -> ReviewRow:
    """Return a row without a size for `holdings`, which share an identifier."""
    matched = pending_import.matched
    all_securities = dict.fromkeys(holding.security for holding in holdings if holding.security)
    securities = tuple(security for security in all_securities if security in matched.matches)
    row = ReviewRow(RowKind.INCLUDED, holdings[0].source_text, securities=securities)
    if not securities or securities[0] in matched.proxies:
        return row
    match = matched.matches[securities[0]]
    validation = pending_import.get_validation(securities[0])
    name = match.name or (validation and validation.listing_name)
    name = name or _find_name(pending_import, match.ticker)
    return replace(row, note=str(match.reason), ticker=match.ticker, name=name)


def _get_position_name(final_import: PendingImport, position: Position) -> str:
    if position.is_cash:
        return tr(CASH)
    return _find_name(final_import, position.ticker) if position.ticker else position.key


def _get_position_note(
    position: Position, row: ReviewRow, validation: PriceValidation | None
) -> Message | str:
    if position.is_cash:
        return ""
    if position.asset_class is not AssetClass.STOCK:
        return ReviewCode.HOLDING_OTHER_ASSET(kind=ASSET_CLASS_LABELS[position.asset_class])
    if position.is_short:
        return ReviewCode.HOLDING_SHORT()
    if position.proxy:
        return ReviewCode.HOLDING_PROXIED(ticker=position.proxy)
    if not position.ticker:
        return ReviewCode.HOLDING_UNLISTED()
    if not row.securities:
        return ReviewCode.HOLDING_NOT_IN_FILES()
    if position.edits:
        return ReviewCode.HOLDING_EDITED()
    if position.applied_splits and replace(position.records, splits=()).shares != position.shares:
        return ReviewCode.HOLDING_SPLIT(reason=row.note)
    if validation and validation.is_match:
        return ReviewCode.HOLDING_PRICE_FITS(reason=row.note)
    return row.note


def _estimate_value(position: Position, validation: PriceValidation | None) -> Money | None:
    """Value a history's holding at the latest market price, or else at its last trade's price."""
    if not (position.shares and position.ledger and position.has_transactions):
        return None
    price = validation.latest_price if validation and validation.is_match is not False else None
    if not (price or position.applied_splits):
        price = Money(float(position.ledger.entries["price"][-1]), position.ledger.currency)
    if not (price and price.amount > 0):
        return None
    amount = round(position.shares * price.amount / get_units_per_major(price.currency))
    return Money(amount, get_major_currency(price.currency))


def _build_account_heading(account: Account, rows: Sequence[ReviewRow]) -> ReviewRow:
    """Return a heading, which has a total if every row has a value in the same currency."""
    sized_rows = [row for row in rows if row.value is not None or not math.isnan(row.shares)]
    values = [row.value for row in sized_rows if isinstance(row.value, Money)]
    total = None
    if len(values) == len(sized_rows) and len({value.currency for value in values}) == 1:
        total = Money(sum(value.amount for value in values), values[0].currency)
    status = tr(_TAX_STATUS_LABELS.get(account.tax_status, ""))
    return ReviewRow(
        RowKind.HEADING,
        status,
        name=format_stored_name(account.name),
        value=total,
        account=account.name,
    )


def _iter_uncertain_rows(pending_import: PendingImport) -> Iterator[ReviewRow]:
    matched = pending_import.matched
    reasons = find_uncertain_securities(pending_import)
    if not pending_import.lookup_error:
        for security in find_securities_to_look_up(pending_import):
            if security in reasons and matched.matches[security].is_unresolved:
                reasons[security] = ImportCode.LOOKUP_IN_PROGRESS()
    for holding in _iter_holdings(pending_import):
        if holding.security and (reason := reasons.pop(holding.security, None)):
            positions = matched.get_positions(holding.security)
            yield replace(
                _build_holding_row(pending_import, holding),
                kind=RowKind.NEEDS_REVIEW,
                note=str(reason),
                shares=sum(position.shares or 0 for position in positions) or math.nan,
                value=positions[0].amount if len(positions) == 1 else None,
            )


def _iter_excluded_rows(pending_import: PendingImport) -> Iterator[ReviewRow]:
    """Yield the holdings that the reader or the user excluded."""
    matched = pending_import.matched
    excluded_securities = matched.matches.keys() - matched.templates.keys()
    for holding in _iter_holdings(pending_import):
        if holding.exclusion_reason:
            yield ReviewRow(RowKind.EXCLUDED, holding.source_text, str(holding.exclusion_reason))
        elif holding.security in excluded_securities:
            excluded_securities.remove(holding.security)
            yield replace(_build_holding_row(pending_import, holding), kind=RowKind.EXCLUDED)


def _iter_holdings(pending_import: PendingImport) -> Iterator[StatementHolding]:
    for statement in pending_import.matched.statements:
        yield from statement.holdings


def _exclude_row(row: ReviewRow, reason: Message) -> ReviewRow:
    return replace(row, kind=RowKind.EXCLUDED, note=str(reason), value=None)


def _find_name(pending_import: PendingImport, ticker: str) -> str:
    if not ticker:
        return ""
    name = pending_import.context.security_index.get_name(ticker)
    name = name or load_index_members().get_name(ticker)
    if name or "." not in ticker:
        return name
    # Translators: Replaces the unknown name of a stock that is listed in that country.
    return tr("in {country}", country=resolve_instrument(ticker).exchange.display_country)
