"""The transactions that brokers' files record for one security in one account."""

import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from enum import IntEnum
from fractions import Fraction
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stockmap.utils.serialization import Stored

# Maximum difference between the broker's date for a split and the exchange's.
SPLIT_DATE_TOLERANCE_DAYS = 14
_MAX_SPLIT_DENOMINATOR = 20  # as in 21 for 20
_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()

LedgerEntries = NDArray[np.void]
# Saved maps hold these records as bytes, so changing a field takes a migration.
ENTRY_DTYPE = np.dtype(
    [
        ("day", "<i8"),  # days since 1970-01-01
        ("quantity", "<f8"),  # its meaning depends on `type`
        ("price", "<f8"),  # the market price per share, or 0 if the entry has none
        ("amount", "<f8"),  # paid, fees included, or received, net of fees; >= 0, or NaN
        ("reference", "<u8"),  # a digest of the broker's ID, or 0 if there is none
        ("type", "u1"),  # an `EntryType`
    ]
)


class EntryType(IntEnum):
    """The meaning of a ledger entry's `quantity`. The values are stored."""

    TRADE = 0  # shares bought, or sold if negative
    TRANSFER = 1  # shares received or delivered without a trade; `amount` is their cost, if stated
    SPLIT = 2  # shares that a split or stock dividend adds, or removes if negative
    SPLIT_RATIO = 3  # new shares per old share
    SPLIT_TOTAL = 4  # shares held after a split
    BALANCE = 5  # shares held at this point, such as an opening balance
    QUOTE = 6  # always 0: the entry records only a price, which validates the ticker
    REVERSAL = 7  # minus the quantity of the trade at the same price that it cancels
    CAPITAL_RETURN = 8  # always 0: `amount` reduces the cost of the shares held


def to_epoch_day(day: date) -> int:
    """Return the number of days from 1970-01-01 to `day`."""
    return day.toordinal() - _EPOCH_ORDINAL


def from_epoch_day(epoch_day: int) -> date:
    """Return the date that is `epoch_day` days after 1970-01-01."""
    return date.fromordinal(epoch_day + _EPOCH_ORDINAL)


def build_entries(
    days: ArrayLike,
    quantities: ArrayLike,
    prices: ArrayLike = 0,
    *,
    amounts: ArrayLike = math.nan,
    references: ArrayLike = 0,
    types: ArrayLike = EntryType.TRADE,
) -> LedgerEntries:
    """Build an array of `ENTRY_DTYPE` with one element per day, broadcasting the other fields."""
    entries = np.empty(np.size(days), ENTRY_DTYPE)
    columns = (days, quantities, prices, amounts, references, types)
    for name, values in zip(ENTRY_DTYPE.names or (), columns, strict=True):
        entries[name] = values
    return entries


def cancel_reversed_trades(entries: LedgerEntries, statement_day: int = 0) -> LedgerEntries:
    """Return `entries` without each reversal and the trade that it cancels.

    A reversal becomes an opposite trade if `entries` lack that trade, or if the statement of the
    epoch `statement_day` includes only the trade.
    """
    is_reversal = entries["type"] == EntryType.REVERSAL
    if not is_reversal.any():
        return entries
    entries, is_kept = entries.copy(), np.ones(len(entries), bool)
    rows_by_trade = defaultdict(list)
    rows = np.flatnonzero(is_reversal | (entries["type"] == EntryType.TRADE))
    for row in rows[np.lexsort((is_reversal[rows], entries["day"][rows]))].tolist():
        day, quantity, price, *_ = entries[row].item()
        if not is_reversal[row]:
            rows_by_trade[quantity, price].append(row)
        elif trade_rows := rows_by_trade[-quantity, price]:
            trade_row = trade_rows.pop()
            is_kept[[row, trade_row]] = entries["day"][trade_row] <= statement_day < day
    entries["type"][is_reversal] = EntryType.TRADE
    return entries[is_kept]


def is_simple_ratio(ratio: float) -> bool:
    """Return whether `ratio` is a fraction with a small denominator, as that of a split is."""
    fraction = Fraction(ratio).limit_denominator(_MAX_SPLIT_DENOMINATOR)
    return math.isclose(ratio, fraction, rel_tol=1e-6)


@dataclass(frozen=True)
class Split:
    """A stock split. `ratio` is the number of new shares per old share."""

    ex_date: Annotated[date, Stored("day")]
    ratio: Annotated[float, Stored("ratio")]

    @property
    def changes_share_count(self) -> bool:
        """Whether the ratio alone shows that the number of shares changed.

        Yahoo also lists spin-offs, which change only the price. Their ratios are above 1, and are
        arbitrary numbers such as 1.324, whereas a split's is a simple fraction.
        """
        return self.ratio < 1 or is_simple_ratio(self.ratio)


@dataclass(frozen=True)
class Ledger:
    """The transactions and prices that files record for one security in one account.

    Attributes:
        packed_entries: The bytes of chronological `ENTRY_DTYPE` records. They are packed because
            there may be a million.
        price: The undated price of a file that has no entries.
        currency: Currency of the prices, if the file states it.
        amount_currency: Currency of the entries' amounts, if the file shows it.
        is_cost_basis: Whether `price` or the quotes are purchase prices instead of recent ones.
        has_short_sales: Whether the share count may become negative.
        splits: The splits that Yahoo listed at import time.
    """

    packed_entries: Annotated[bytes, Stored("entries")] = b""
    price: Annotated[float, Stored("price")] = 0
    currency: Annotated[str, Stored("currency")] = ""
    amount_currency: Annotated[str, Stored("amount_currency")] = ""
    is_cost_basis: Annotated[bool, Stored("paid")] = False
    has_short_sales: Annotated[bool, Stored("sold_short")] = False
    splits: Annotated[tuple[Split, ...], Stored("splits")] = ()

    def __post_init__(self) -> None:
        if len(self.packed_entries) % ENTRY_DTYPE.itemsize:
            raise ValueError(
                f"len(packed_entries) must be a multiple of {ENTRY_DTYPE.itemsize}, "
                f"got {len(self.packed_entries)}."
            )

    @property
    def entries(self) -> LedgerEntries:
        """A read-only view of `packed_entries`."""
        return np.frombuffer(self.packed_entries, ENTRY_DTYPE)

    @cached_property
    def transactions(self) -> LedgerEntries:
        """The entries other than quotes."""
        is_quote = self.entries["type"] == EntryType.QUOTE
        return self.entries[~is_quote] if is_quote.any() else self.entries

    @property
    def has_transactions(self) -> bool:
        return bool(self.transactions.size)
