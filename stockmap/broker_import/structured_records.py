"""Records of formats that define their fields, such as OFX, and their assembly into statements."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import pandas as pd

from stockmap.broker_import.currency_inference import PositionRow
from stockmap.broker_import.home_market import infer_home_market
from stockmap.broker_import.statement import (
    AccountText,
    Statement,
    StatementHolding,
    build_quote_ledger,
)
from stockmap.model.asset_class import AssetClass
from stockmap.model.instruments import Security
from stockmap.model.ledger import ENTRY_DTYPE, EntryType, Ledger, to_epoch_day
from stockmap.model.messages.format_codes import FormatCode
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message
from stockmap.model.reconciliation import FileReconciliation, RowStatus
from stockmap.tabular.grid import quote_cell
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr, tr_noop

_RELATIVE_TOLERANCE = 0.01  # for rounded prices and quantities
_ABSOLUTE_TOLERANCE = 0.05
_MISSING_FIELD_TEMPLATE = tr_noop("{file}, line {line}: {field} of {tag} is missing.")
_NOT_A_NUMBER_TEMPLATE = tr_noop(
    "{file}, line {line}: {field} of {tag} must be a number, not {text}."
)
_NOT_A_DATE_TEMPLATE = tr_noop("{file}, line {line}: {field} of {tag} must be a date, not {text}.")


@dataclass(frozen=True)
class Asset:
    """A security and its asset class."""

    security: Security
    asset_class: AssetClass = AssetClass.STOCK

    @property
    def source_text(self) -> str:
        security = self.security
        return "  ".join(filter(None, [security.symbol, security.name, security.code]))


@dataclass(frozen=True)
class Entry:
    """A ledger entry. `order` sorts the entries of one day."""

    day: date
    quantity: float
    type: EntryType
    price: float = 0
    amount: float = math.nan
    reference: str = ""
    order: int = 0


@dataclass(eq=False)
class Record:
    """A data row: its fields, and what a reader derives from them.

    Attributes:
        file_name: The file's name, for error messages.
        tag: The element's tag.
        line: The element's line number.
        fields: The texts of its leaf elements or attributes.
        asset: The security that it refers to.
        currency: The currency of its prices and amounts.
        holding: The position, lot or cash balance that it states.
        entries: The ledger entries that it states.
        is_short: Whether it opens or closes a short position.
        is_income: Whether it is income from `asset`.
        is_consistent: Whether quantity times price matches its amount; None if not checked.
        status: The outcome, which `set_outcome` changes.
        reason: Why it is not counted.
    """

    file_name: str
    tag: str
    line: int
    fields: Mapping[str, str]
    asset: Asset | None = None
    currency: str = ""
    holding: StatementHolding | None = None
    entries: Sequence[Entry] = ()
    is_short: bool = False
    is_income: bool = False
    is_consistent: bool | None = None
    status: RowStatus = RowStatus.COUNTED
    reason: Message | None = None

    def get_text(self, *names: str) -> str:
        """Return the first non-empty field of `names`, or ""."""
        for name in names:
            if text := self.fields.get(name):
                return text
        return ""

    def get_number(self, *names: str, default: float | None = math.nan) -> float:
        """Parse the first non-empty field of `names`. It is required if `default` is None."""
        text = self.get_text(*names)
        if default is not None and text in ("", "--", "N/A"):
            return default
        try:
            # OFX allows a decimal comma.
            number = float(text.replace(",", "" if "." in text else "."))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self._make_field_error(names[0], text, _NOT_A_NUMBER_TEMPLATE)
        return number

    def get_date(self, *names: str) -> date:
        """Parse the first non-empty field of `names`, which starts with YYYYMMDD."""
        text = self.get_text(*names)
        try:
            return date.fromisoformat(text[:8])
        except ValueError:
            raise self._make_field_error(names[0], text, _NOT_A_DATE_TEMPLATE) from None

    def get_optional_date(self, *names: str) -> date | None:
        """Like `get_date`, but return None if the fields are empty."""
        return self.get_date(*names) if self.get_text(*names) else None

    def set_outcome(self, reason: Message, status: RowStatus = RowStatus.IGNORED) -> None:
        """Exclude the record from the statement."""
        self.status, self.reason = status, reason

    def mark_unresolved(self) -> None:
        """Exclude the record because its effect on the shares is unknown."""
        self.set_outcome(FormatCode.RECORD_UNKNOWN_EFFECT(tag=self.tag), RowStatus.UNRESOLVED)

    def cancel(self, reversal: Record) -> None:
        """Ignore this record and its `reversal`.

        A trade keeps its entry, followed by one that reverses it, as an earlier file may have it.
        """
        trades = [entry for entry in self.entries if entry.type is EntryType.TRADE]
        reversals = (replace(x, quantity=-x.quantity, type=EntryType.REVERSAL) for x in trades)
        self.entries, reversal.entries = [*trades, *reversals], ()
        for record in (self, reversal):
            record.set_outcome(FormatCode.RECORD_CANCELLED())

    def check_price(
        self, quantity: float, price: float, amount: float, multipliers: Sequence[float]
    ) -> float:
        """Set `is_consistent`, and return the price of one unit, or 0 if `price` is missing.

        That is `price` times whichever of `multipliers` best reproduces `amount`.
        """
        if not price > 0:
            return 0
        if math.isnan(amount):
            return price * multipliers[0]
        prices = [price * multiplier for multiplier in multipliers]
        price = min(prices, key=lambda candidate: abs(abs(quantity * candidate) - abs(amount)))
        self.is_consistent = math.isclose(
            abs(quantity * price),
            abs(amount),
            rel_tol=_RELATIVE_TOLERANCE,
            abs_tol=_ABSOLUTE_TOLERANCE + price / 1000,  # Funds state units to three decimals.
        )
        return price

    def set_position(self, quantity: float, price: float, value: float, day: date | None) -> None:
        """Set `holding` to a position in `asset`, with its `price` on `day`."""
        assert self.asset
        if not (quantity or abs(value) > 0):
            self.set_outcome(FormatCode.RECORD_CLOSED_POSITION())
        row = PositionRow("", quantity, price or math.nan, value, currency=self.currency)
        if self.asset.asset_class is AssetClass.CASH:
            self.set_cash(row.cash_amount, self.asset.source_text)
            return
        self.holding = StatementHolding(
            self.asset.source_text,
            self.asset.security,
            row,
            build_quote_ledger(price, day, self.currency),
            asset_class=self.asset.asset_class,
        )

    def set_cash(self, amount: float, source_text: str = "Cash") -> None:
        """Set `holding` to a cash balance, which is negative for a debt."""
        row = PositionRow(value=amount, currency=self.currency, cash_currency=self.currency)
        self.holding = StatementHolding(source_text, position_row=row, asset_class=AssetClass.CASH)

    def _make_field_error(self, name: str, text: str, template: str) -> InputError:
        return InputError(
            tr(
                template if text else _MISSING_FIELD_TEMPLATE,
                file=self.file_name,
                line=self.line,
                field=name,
                tag=self.tag,
                text=quote_cell(text),
            )
        )


@dataclass(frozen=True)
class AccountReport:
    """The records of one account for one period. A file may have several for an account.

    `balances` are the positions and cash on `statement_date`. `period` holds the first and last
    date that `transactions` cover, as far as they are stated.
    """

    account_text: AccountText
    currency: str
    statement_date: date | None
    period: Sequence[date | None]
    balances: Sequence[Record]
    transactions: Sequence[Record]
    rates_to_base: dict[str, float] = field(default_factory=dict)


def build_statements(
    name: str, file_index: int, reports: Sequence[AccountReport]
) -> tuple[tuple[Statement, ...], FileReconciliation]:
    """Return a statement for each account and kind in `reports`, and the file's reconciliation."""
    reports_by_account = defaultdict(list)
    for report in sorted(reports, key=lambda report: report.statement_date or date.min):
        reports_by_account[report.account_text.number].append(report)
    records = [record for report in reports for record in (*report.transactions, *report.balances)]
    records.sort(key=lambda record: record.line)
    row_ids = {record: row_id for row_id, record in enumerate(records)}
    statements = [
        replace(statement, name=name, file_index=file_index)
        for account_reports in reports_by_account.values()
        for statement in _build_account_statements(account_reports, row_ids)
    ]
    if not statements:
        raise InputError(tr("{file} lists no positions, trades or cash.", file=name))
    checked = [record for record in _select_counted(records) if record.is_consistent is not None]
    labels = {
        record.asset.security.label: None
        for record in checked
        if record.asset and not record.is_consistent
    }
    if labels:
        note = FormatCode.RECORD_TOTALS_DIFFER(file=name, securities=labels)
        statements[0] = replace(statements[0], notes=(note,))
    rows = pd.DataFrame(
        [("", record.line, record.status, record.reason) for record in records],
        columns=["sheet", "line", "status", "reason"],
        dtype=object,
    ).astype({"line": int})
    checks = (FormatCode.RECORD_TOTALS_MATCH(),) if checked and not labels else ()
    return tuple(statements), FileReconciliation(name, rows, checks)


def _build_account_statements(
    reports: Sequence[AccountReport], row_ids: Mapping[Record, int]
) -> list[Statement]:
    """Return the positions and the history in one account's chronological `reports`."""
    latest = next((report for report in reversed(reports) if report.balances), reports[-1])
    _ignore_overlapping_records(reports, latest.statement_date)
    balances = [record for report in reports for record in report.balances]
    transactions = [record for report in reports for record in report.transactions]
    positions = [
        replace(record.holding, row_ids=np.array([row_ids[record]]))
        for record in _select_counted(balances)
        if record.holding
    ]
    excluded = [
        StatementHolding(record.asset.source_text, exclusion_reason=record.reason)
        for record in balances
        if record.asset and record.reason == FormatCode.RECORD_NOTIONAL()
    ]
    booked = [x for x in transactions if x.reason in (None, FormatCode.RECORD_CANCELLED())]
    history = _build_ledger_holdings(booked, row_ids)
    has_positions = any(record.asset for record in balances)
    if has_positions:
        # The positions determine what is held, so an unclear transaction cannot change the result.
        for record in transactions:
            if record.status is RowStatus.UNRESOLVED:
                record.status = RowStatus.IGNORED
    else:
        # Income without trades indicates a holding that was bought before the period.
        traded = {record.asset for record in transactions if record.entries}
        income = dict.fromkeys(record.asset for record in transactions if record.is_income)
        excluded += [
            StatementHolding(asset.source_text, exclusion_reason=ImportCode.NO_TRADES())
            for asset in income
            if asset and asset not in traded and asset.asset_class is AssetClass.STOCK
        ]
        if history:
            history += positions + excluded
            positions = excluded = []

    def build_statement(holdings: list[StatementHolding]) -> Statement:
        securities = [holding.security for holding in holdings if holding.security]
        currencies = {latest.currency, *(security.currency for security in securities)}
        return Statement(
            holdings=tuple(holdings),
            home_market=infer_home_market(None, securities, currencies),
            currency=latest.currency,
            rates_to_base=latest.rates_to_base,
            account_text=latest.account_text,
            statement_date=latest.statement_date,
        )

    statements = [build_statement(positions + excluded)] if positions or excluded else []
    if history:
        moves = [record for record in _select_counted(transactions) if record.entries]
        days = [day for report in reports for day in report.period if day]
        days += [record.entries[0].day for record in moves]
        date_range = to_epoch_day(min(days)), to_epoch_day(max(days))
        statements.append(
            replace(build_statement(history), date_range=date_range, transaction_count=len(moves))
        )
    return statements


def _ignore_overlapping_records(reports: Sequence[AccountReport], latest_date: date | None) -> None:
    """Ignore the balances of earlier dates, and the records that an earlier report also has."""
    if len(reports) == 1:
        return
    first_report_by_key: dict[object, AccountReport] = {}
    for report in reports:
        if report.statement_date != latest_date:
            for record in report.balances:
                record.set_outcome(FormatCode.RECORD_SUPERSEDED())
        for record in _select_counted([*report.balances, *report.transactions]):
            if first_report_by_key.setdefault(tuple(record.fields.items()), report) is not report:
                record.set_outcome(FormatCode.RECORD_REPEATED())


def _build_ledger_holdings(
    records: Iterable[Record], row_ids: Mapping[Record, int]
) -> list[StatementHolding]:
    """Return one holding for each asset that has entries, in order of first transaction."""
    pairs = [(entry, record) for record in records for entry in record.entries]
    # Brokers group a day's transactions by type, so a sale may precede the purchase that covers it.
    pairs.sort(key=lambda pair: (pair[0].day, pair[0].order, pair[0].quantity < 0))
    pairs_by_asset = defaultdict(list)
    for entry, record in pairs:
        assert record.asset
        pairs_by_asset[record.asset].append((entry, record))
    holdings = []
    for asset, pairs in pairs_by_asset.items():
        currency = pairs[-1][1].currency
        entries = [
            (
                to_epoch_day(entry.day),
                entry.quantity,
                entry.price if record.currency == currency else 0,
                abs(entry.amount) if record.currency == currency else math.nan,
                _compute_reference(entry.reference),
                entry.type,
            )
            for entry, record in pairs
        ]
        ledger = Ledger(
            np.array(entries, ENTRY_DTYPE).tobytes(),
            currency=currency,
            amount_currency=currency,
            has_short_sales=any(record.is_short for _, record in pairs),
        )
        holdings.append(
            StatementHolding(
                asset.source_text,
                asset.security,
                ledger=ledger,
                asset_class=asset.asset_class,
                row_ids=np.array([row_ids[record] for _, record in pairs]),
            )
        )
    return holdings


def _select_counted(records: Iterable[Record]) -> list[Record]:
    return [record for record in records if record.status is RowStatus.COUNTED]


def _compute_reference(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) if text else 0
