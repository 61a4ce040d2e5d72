"""A position as the user entered or imported it. Market values are never written back to it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Annotated

from stockmap.model.asset_class import AssetClass
from stockmap.model.instruments import Security
from stockmap.model.ledger import Ledger, Split, from_epoch_day
from stockmap.model.money import Money
from stockmap.model.position_records import Edit, PositionRecords, ReceivedLots, Snapshot
from stockmap.model.tax_lot import (
    TaxLot,
    TaxLots,
    fit_lots,
    subtract_equal_lots,
    sum_shares,
)
from stockmap.utils.errors import InputError
from stockmap.utils.serialization import Stored
from stockmap.utils.translation import tr, tr_noop

CASH = tr_noop("Cash")
INVALID_SHARES_TEXT = tr_noop("The shares of {name} must be zero or more, not {size:g}.")
INVALID_VALUE_TEXT = tr_noop("The value of {name} must be zero or more, not {size:g}.")
_INVALID_WEIGHT_TEXT = tr_noop("The weight of {name} must be zero or more, not {size:g}.")


@dataclass(frozen=True)
class Quote:
    """A price per share on a date."""

    price: Annotated[Money, Stored("price")]
    price_date: Annotated[date, Stored("day")]


@dataclass(frozen=True)
class SplitAnswer:
    """Whether the ambiguous splits up to `until` were stock dividends instead of spin-offs."""

    until: Annotated[date, Stored("until")]
    adds_shares: Annotated[bool, Stored("adds_shares")]


@dataclass(frozen=True)
class Position:
    """A holding or cash balance, sized by the first of `shares`, `amount` and `weight` that is set.

    If it has records, `shares` is derived from them, and only `with_lots` should change it.

    Attributes:
        ticker: The ticker, or "" for cash and for an asset that has only a `security`.
        shares: Number of shares.
        amount: Value of the position.
        weight: Relative size in the portfolio.
        shares_as_of: Date of a share count that has no records. Later splits multiply `shares`.
        quote: A user-entered price, which applies until there is a later market price.
        currency: Currency of a cash weight or of a price, if `amount` does not specify it.
        security: The identifiers in the imported file. Used to validate `ticker`.
        ledger: The imported transactions or price.
        is_ticker_confirmed: Whether the user confirmed `ticker`, overriding that validation.
        account: The name of its account, or "" in a portfolio without accounts.
        asset_class: The class of `security`.
        proxy: The ticker whose returns stand in for those of an unlisted fund.
        snapshot: The broker's latest statement of the position.
        edits: The user's changes and orders that no statement has replaced.
        applied_splits: The market's splits that `shares` includes although the records do not.
        split_answers: The user's answers about ambiguous splits. The first that applies counts.
        received_lots: The lots of the shares that `ledger` received from other accounts.

    Raises:
        InputError: If a size is not finite, or is negative for a ticker that was not imported.
    """

    ticker: Annotated[str, Stored("ticker")] = ""
    shares: Annotated[float | None, Stored("shares")] = None
    amount: Annotated[Money | None, Stored("amount")] = None
    weight: Annotated[float | None, Stored("weight")] = None
    shares_as_of: Annotated[date | None, Stored("counted_on")] = None
    quote: Annotated[Quote | None, Stored("quote")] = None
    currency: Annotated[str, Stored("currency")] = ""
    security: Annotated[Security | None, Stored("security")] = None
    ledger: Annotated[Ledger | None, Stored("ledger")] = None
    is_ticker_confirmed: Annotated[bool, Stored("confirmed")] = False
    account: Annotated[str, Stored("account")] = ""
    asset_class: Annotated[AssetClass, Stored("asset_class")] = AssetClass.STOCK
    proxy: Annotated[str, Stored("proxy")] = ""
    snapshot: Annotated[Snapshot | None, Stored("snapshot")] = None
    edits: Annotated[tuple[Edit, ...], Stored("edits")] = ()
    applied_splits: Annotated[tuple[Split, ...], Stored("applied_splits")] = ()
    split_answers: Annotated[tuple[SplitAnswer, ...], Stored("split_answers")] = ()
    received_lots: Annotated[tuple[ReceivedLots, ...], Stored("received_lots")] = ()

    def __post_init__(self) -> None:
        may_be_negative = not self.ticker or self.security
        amount = self.amount.amount if self.amount else None
        for size, error_text in (
            (self.shares, INVALID_SHARES_TEXT),
            (amount, INVALID_VALUE_TEXT),
            (self.weight, _INVALID_WEIGHT_TEXT),
        ):
            if size is not None and not (math.isfinite(size) and (size >= 0 or may_be_negative)):
                raise InputError(tr(error_text, name=self.key, size=size))

    @property
    def key(self) -> str:
        """The identifier within an account: the ticker, the file's label, or "Cash EUR"."""
        if self.ticker or self.security:
            return self.ticker or (self.security.label if self.security else "")
        return f"{CASH} {self.amount.currency if self.amount else self.currency}".strip()

    @property
    def display_name(self) -> str:
        """`key` for display, which differs only for cash."""
        return tr(CASH) + self.key.removeprefix(CASH) if self.is_cash else self.key

    @property
    def identity(self) -> tuple[str, str]:
        """The account and the key, which identify the position in a portfolio."""
        return self.account, self.key

    @property
    def is_cash(self) -> bool:
        return not (self.ticker or self.security)

    @property
    def is_short(self) -> bool:
        """Whether it is a security with a negative size."""
        sizes = self.shares, self.amount.amount if self.amount else None, self.weight
        return not self.is_cash and bool(next(filter(None, sizes), 0) < 0)

    @property
    def is_other_asset(self) -> bool:
        """Whether it is neither cash nor a long position in a listed stock or fund."""
        return not self.is_cash and (not self.ticker or self.is_short)

    @property
    def is_closed(self) -> bool:
        """Whether it is kept only for its records. A money market fund's shares count as cash."""
        return self.has_records and (self.shares == 0 or self.asset_class is AssetClass.CASH)

    @property
    def has_absolute_size(self) -> bool:
        """Whether the size is a share count or an amount."""
        return self.shares is not None or self.amount is not None

    @property
    def has_transactions(self) -> bool:
        return bool(self.ledger and self.ledger.has_transactions)

    @property
    def has_records(self) -> bool:
        """Whether transactions, a statement or edits determine `shares`."""
        return self.shares is not None and bool(
            self.snapshot or self.edits or self.has_transactions
        )

    @cached_property
    def records(self) -> PositionRecords:
        return PositionRecords(
            self.ledger or Ledger(),
            self.snapshot,
            self.edits,
            self.applied_splits,
            self.received_lots,
        )

    @property
    def lots(self) -> TaxLots:
        """The tax lots, which total `shares`. Empty if the size is not a share count."""
        return fit_lots(self.records.lots if self.has_records else (), self.shares or 0)

    def with_records(self, **changes: object) -> Position:
        """Return a copy with `changes` to its fields, and with `shares` and `amount` rederived."""
        position = replace(self, **changes)  # type: ignore[arg-type]
        shares = position.records.shares
        amount = position.amount
        # The stated value is rescaled, as it is the only price of a holding outside the universe.
        if amount and self.shares and changes.get("applied_splits") in (None, self.applied_splits):
            scale = shares / self.shares
            if self.snapshot and position.snapshot == self.snapshot and "ledger" in changes:
                old_ratio, new_ratio = (
                    math.prod(split.ratio for split in records.find_splits_after(self.snapshot.day))
                    for records in (self.records, position.records)
                )
                scale *= old_ratio / new_ratio
            amount = Money(amount.amount * scale, amount.currency)
        derived = replace(position, shares=shares, amount=amount, shares_as_of=None)
        vars(derived)["records"] = position.records  # saves a second replay
        return derived

    def with_splits(self, splits: Sequence[Split]) -> Position:
        """Return a copy whose shares and lots reflect `splits`, which must all add shares."""
        if self.has_records:
            is_current = tuple(splits) == self.applied_splits
            return self if is_current else self.with_records(applied_splits=tuple(splits))
        later_splits = [s for s in splits if s.ex_date > (self.shares_as_of or date.max)]
        if self.shares is None or not later_splits:
            return self
        shares = self.shares * math.prod(split.ratio for split in later_splits)
        return replace(self, shares=shares, shares_as_of=max(s.ex_date for s in later_splits))

    def with_lots(
        self, lots: Iterable[TaxLot], day: date, order_amount: Money | None = None
    ) -> Position:
        """Return a copy that holds `lots`, with the difference recorded as an edit.

        Call `with_splits` first, so that the lots are compared in today's shares.

        Args:
            lots: All of the position's lots after the change.
            day: The date of the change, or of the order's price.
            order_amount: If the change is an order, the cash paid, or received if negative.
        """
        position = self.with_typed_shares_recorded(day)
        lots = tuple(lots)
        edits = position.edits
        if not order_amount and edits and not edits[-1].order_amount and edits[-1].day >= day:
            edits = edits[:-1]  # changes typed on one day form one edit
        previous_lots = replace(position.records, edits=edits).lots
        known_dates = [
            *(record.day for record in (position.snapshot, *edits) if record),
            *(split.ex_date for split in position.applied_splits),
            *map(from_epoch_day, position.records.ledger.transactions["day"][-1:].tolist()),
        ]
        edit = Edit(
            max([day, *known_dates]),
            subtract_equal_lots(lots, previous_lots),
            subtract_equal_lots(previous_lots, lots),
            order_amount,
        )
        return position.with_records(edits=(*edits, edit) if edit.added or edit.removed else edits)

    def with_shares(self, shares: float, day: date) -> Position:
        """Return a copy with a typed share count, which adds an unknown lot or sells the oldest."""
        lots = self.lots
        added_shares = shares - sum_shares(lots)
        if lots and added_shares * lots[0].shares > 0:
            return self.with_lots([TaxLot(added_shares), *lots], day)
        return self.with_lots(fit_lots(lots, shares), day)

    def with_typed_shares_recorded(self, day: date) -> Position:
        """Return a copy in which a share count without records is an edit, by default of `day`."""
        if self.has_records or not self.shares:
            return self
        return self.with_records(edits=(Edit(self.shares_as_of or day, self.lots),))
