"""Statements: what one file says about one account, before securities are matched to tickers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np

from stockmap.accounts.cash import CashMovements
from stockmap.broker_import.currency_inference import PositionRow
from stockmap.broker_import.home_market import HomeMarket
from stockmap.model.account import AccountFingerprint
from stockmap.model.asset_class import AssetClass
from stockmap.model.instruments import Security
from stockmap.model.ledger import EntryType, Ledger, build_entries, to_epoch_day
from stockmap.model.messages.message import Message
from stockmap.tabular.grid import IndexArray


@dataclass(frozen=True)
class AccountText:
    """The text by which a file describes an account, verbatim. It is never stored.

    `account_identity` derives the account's display name, tax status and fingerprint from it.

    Attributes:
        number: The cell or element that holds the account's number or ID, if any.
        name: The cell that holds its name, if any.
        type_text: The cell or element that holds its type, such as "Roth IRA" or "401K", if any.
        context_lines: The lines outside the tables that apply to this account: titles, section
            headings, the sheet's name and footers.
        header: The header of its first table, or () if there is none.
    """

    number: str = ""
    name: str = ""
    type_text: str = ""
    context_lines: tuple[str, ...] = ()
    header: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class StatementHolding:
    """One position or tax lot, one cash balance, or all transactions of one security.

    Attributes:
        source_text: The identifiers as written in the file.
        security: None for a cash balance, and for a row that has an `exclusion_reason`. A money
            market fund in a history has one, with the asset class `CASH`.
        position_row: The size in a statement of positions, which is negative for a short position
            or a debt. In a history it is used only by the closing cash balance.
        ledger: In a history, the transactions. In a statement of positions, the price that
            validates the ticker: an undated one, or a `QUOTE` entry on the statement's date or,
            for a purchase price, on the purchase date.
        exclusion_reason: Why the holding is not counted, if the user should be told.
        asset_class: The kind of asset.
        acquired: The purchase date of a tax lot, if stated.
        cost_basis: The total cost of the position or lot, or NaN if it is not stated.
        cost_currency: The currency of `cost_basis`, or "" if it is that of the row's value, or
            `LOCAL_CURRENCY` if it is the trading currency.
        proxy: If the file says that it is an unlisted fund, the ticker that stands in for it or "".
        row_ids: The rows of the file's `FileReconciliation` that it came from. In a history there
            is one for each ledger entry, which is -1 for an entry that has no row.
    """

    source_text: str
    security: Security | None = None
    position_row: PositionRow = field(default_factory=PositionRow)
    ledger: Ledger | None = None
    exclusion_reason: Message | None = None
    asset_class: AssetClass = AssetClass.STOCK
    acquired: date | None = None
    cost_basis: float = math.nan
    cost_currency: str = ""
    proxy: str | None = None
    row_ids: IndexArray = field(default_factory=lambda: np.arange(0))

    def with_masked_text(self, mask: Callable[[str], str]) -> StatementHolding:
        """Return a copy with `mask` applied to the free text, which may hold an account number."""
        security = self.security
        if security and (name := mask(security.name)) != security.name:
            security = replace(security, name=name)
        source_text = mask(self.source_text)
        if security is self.security and source_text == self.source_text:
            return self
        return replace(self, source_text=source_text, security=security)


@dataclass(frozen=True, eq=False)
class Statement:
    """The positions or the transactions of one account in one file.

    Attributes:
        name: The file's name.
        holdings: The positions, or the transactions by security.
        home_market: The evidence of where its bare symbols are listed.
        account: The fingerprint of the file.
        currency: The account's base currency, if the file declares it.
        rates_to_base: Units of `currency` per unit of each other currency.
        notes: Warnings about the reading.
        date_range: For a history, the first and last epoch day that it covers, counting rows that
            move no shares. None for a statement of positions.
        transaction_count: The number of rows of a history that change a share count.
        cash_movements: A history's receipts and payments other than those of its trades. Their
            currency is "" where the file does not state it.
        account_text: The file's description of the account.
        statement_date: The date of the positions, if the file's contents give it.
        file_index: The index of its file among those imported together.
    """

    name: str = ""
    holdings: tuple[StatementHolding, ...] = ()
    home_market: HomeMarket = field(default_factory=HomeMarket)
    account: AccountFingerprint = field(default_factory=AccountFingerprint)
    currency: str = ""
    rates_to_base: dict[str, float] = field(default_factory=dict)
    notes: tuple[Message, ...] = ()
    date_range: tuple[int, int] | None = None
    transaction_count: int = 0
    cash_movements: CashMovements = field(default_factory=dict)
    account_text: AccountText = field(default_factory=AccountText)
    statement_date: date | None = None
    file_index: int = 0


def build_quote_ledger(
    price: float, day: date | None, currency: str, *, is_cost_basis: bool = False
) -> Ledger | None:
    """Return the ledger of a position that states only a `price`, or None if that is missing."""
    if not price > 0:
        return None
    if day is None:
        return Ledger(price=price, currency=currency, is_cost_basis=is_cost_basis)
    entries = build_entries([to_epoch_day(day)], 0, price, types=EntryType.QUOTE)
    return Ledger(entries.tobytes(), currency=currency, is_cost_basis=is_cost_basis)
