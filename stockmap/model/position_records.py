"""The records of one holding in one account, and the share count and tax lots that they imply.

A holding has up to three kinds of record: the broker's transactions, the broker's latest statement
of the position, and the user's edits. They are replayed in date order as one array of entries.
"""

import math
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from stockmap.model.ledger import (
    EntryType,
    Ledger,
    LedgerEntries,
    Split,
    build_entries,
    cancel_reversed_trades,
    from_epoch_day,
    to_epoch_day,
)
from stockmap.model.money import Money, compute_fx_factor, get_major_currency, get_units_per_major
from stockmap.model.share_balances import (
    SPLIT_TYPES,
    add_opening_shares,
    compute_balances,
    compute_split_ratios,
    compute_split_scales,
    insert_implied_split,
    insert_split,
)
from stockmap.model.tax_lot import (
    SHARE_DECIMALS,
    SHARE_EPSILON,
    TaxLot,
    TaxLots,
    fit_lots,
    refine_lots,
    remove_lots,
    sort_lots,
    split_lots,
    sum_shares,
)
from stockmap.utils.serialization import Stored

# Relative to the peak holding, capped at 100 shares. Brokers round fractional shares differently.
_SHARE_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Snapshot:
    """A position as the broker's latest statement gives it, with the lot details known by then.

    Attributes:
        day: The last day whose transactions the statement includes.
        lots: The tax lots, or () if the statement does not list the security.
        value: The stated value.
    """

    day: Annotated[date, Stored("day")]
    lots: Annotated[tuple[TaxLot, ...], Stored("lots")] = ()
    value: Annotated[Money | None, Stored("value")] = None


@dataclass(frozen=True)
class Edit:
    """A change that the user typed or an order that they placed, until a statement replaces it.

    Attributes:
        day: The date of the change. Later splits apply to its lots.
        added: The lots that it adds.
        removed: The lots that it removes.
        order_amount: For an order, the cash paid, or received if negative.
    """

    day: Annotated[date, Stored("day")]
    added: Annotated[tuple[TaxLot, ...], Stored("added")] = ()
    removed: Annotated[tuple[TaxLot, ...], Stored("removed")] = ()
    order_amount: Annotated[Money | None, Stored("order_amount")] = None

    @property
    def share_change(self) -> float:
        return round(sum_shares(self.added) - sum_shares(self.removed), SHARE_DECIMALS)

    @property
    def directs_sale(self) -> bool:
        """Whether it exchanges dated lots for undated shares, which the next sale takes first."""
        has_placeholder = any(lot == TaxLot(lot.shares) for lot in self.added[:1])
        is_dated = all(lot.acquired and lot.cost_basis for lot in self.removed)
        return has_placeholder and is_dated and not (self.share_change or self.order_amount)


@dataclass(frozen=True)
class ReceivedLots:
    """The lots that another account delivered for a ledger's transfer of `shares` on `day`."""

    day: Annotated[date, Stored("day")]
    shares: Annotated[float, Stored("shares")]
    lots: Annotated[tuple[TaxLot, ...], Stored("lots")]

    @property
    def key(self) -> tuple[int, float]:
        """The `day` and `quantity` of its ledger entry."""
        return to_epoch_day(self.day), self.shares


@dataclass(frozen=True)
class PositionRecords:
    """A holding's records, and the market's splits that they may omit.

    Attributes:
        ledger: The broker's transactions.
        snapshot: The broker's latest statement of the position.
        edits: The user's changes in date order, none of them before `snapshot`.
        splits: Splits for which the broker has not restated the earlier records. Each is applied
            unless the ledger books it.
        received_lots: The lots of the ledger's transfers from other accounts.
    """

    ledger: Ledger
    snapshot: Snapshot | None = None
    edits: tuple[Edit, ...] = ()
    splits: tuple[Split, ...] = ()
    received_lots: tuple[ReceivedLots, ...] = ()

    @property
    def shares(self) -> float:
        """The number of shares held after the last record."""
        if self._is_snapshot_only and self.snapshot:
            return sum_shares(self.snapshot.lots)
        balances = self._replay[1]
        if not balances.size or abs(balances[-1]) <= _get_tolerance(balances, self.ledger):
            return 0.0
        return round(float(balances[-1]), SHARE_DECIMALS)

    @property
    def oversold_shares(self) -> float:
        """The shares that were sold or split with no record of their purchase."""
        return self._replay[2] if self.ledger.has_transactions else 0

    @property
    def _is_snapshot_only(self) -> bool:
        """Whether there is nothing to replay, as in most holdings of a large portfolio."""
        return not (self.edits or self.splits or self.ledger.has_transactions)

    @cached_property
    def lots(self) -> TaxLots:
        """The tax lots that remain when sales take the oldest shares first."""
        if self._is_snapshot_only:
            return self.snapshot.lots if self.snapshot else ()
        return self._compute_lots(len(self._replay[0]), self.shares)

    def find_splits_after(self, day: date) -> list[Split]:
        """Return the splits and stock dividends that change the shares after `day`."""
        later_types = self.ledger.entries["type"][self.ledger.entries["day"] > to_epoch_day(day)]
        if not (self.splits or np.isin(later_types, SPLIT_TYPES).any()):
            return []
        entries, balances, _ = self._replay
        is_split, ratios = compute_split_ratios(entries, balances)
        return [
            Split(from_epoch_day(int(entries["day"][row])), float(ratios[row]))
            for row in np.flatnonzero(is_split & (entries["day"] > to_epoch_day(day)))
        ]

    def find_delivered_lots(self, day: int, shares: float) -> TaxLots:
        """Return the lots that the transfer of `shares` on the epoch `day` removed, if any did."""
        balances = self._replay[1]
        for row in self._find_transfer_rows(day, -shares):
            lots = self._compute_lots(row, balances[row] + shares)
            return fit_lots(lots[::-1], shares)[::-1]
        return ()

    def _find_transfer_rows(self, day: int, quantity: float) -> list[int]:
        entries = self._replay[0]
        is_match = (entries["day"] == day) & (entries["quantity"] == quantity)
        return [*map(int, np.flatnonzero(is_match & (entries["type"] == EntryType.TRANSFER)))]

    def _compute_lots(self, row_count: int, closing_shares: float) -> TaxLots:
        """Return the lots after the first `row_count` entries, which leave `closing_shares`."""
        entries, balances, _ = self._replay
        changes = np.diff(balances, prepend=0)
        is_split, ratios = compute_split_ratios(entries, balances)
        scales = np.cumprod(ratios)
        is_acquisition = ~is_split & (entries["type"] != _RECORD_TYPE) & (changes != 0)
        # The capital returned before each entry, per share as it was before any split.
        currency = self.ledger.amount_currency or self.ledger.currency
        is_return = (entries["type"] == EntryType.CAPITAL_RETURN) & (balances > 0)
        amounts = np.nan_to_num(entries["amount"]) * scales / get_units_per_major(currency)
        returned = np.divide(amounts, balances, np.zeros(len(entries)), where=is_return)
        returned = np.append(0, returned.cumsum())

        def advance(lots: TaxLots, start: int, stop: int, shares: float) -> TaxLots:
            """Return `lots` after the entries from `start` to `stop`, which leave `shares`."""
            if start == stop:
                return lots
            if (ratio := ratios[start:stop].prod()) != 1:
                lots = split_lots(lots, ratio)
            rows = start + np.flatnonzero(
                is_acquisition[start:stop] & (changes[start:stop] * shares > 0)
            )
            sizes = changes[rows] * scales[stop - 1] / scales[rows]
            is_held = abs(sizes[::-1].cumsum()[::-1] - sizes) < abs(shares)
            new_lots = map(
                self._make_lot,
                entries[rows[is_held]].tolist(),
                sizes[is_held].tolist(),
                strict=True,
            )
            first_rows = np.append(np.full(len(lots), start), rows[is_held])
            reductions = (returned[stop] - returned[first_rows]) / scales[stop - 1]
            pairs = zip([*lots, *new_lots], reductions.tolist(), strict=True)
            major_currency = get_major_currency(currency)
            return fit_lots([lot.reduce_cost(x, major_currency) for lot, x in pairs], shares)

        lots: TaxLots = ()
        start = 0
        records: list[Snapshot | Edit] = [*filter(None, [self.snapshot]), *self.edits]
        record_rows = np.flatnonzero(entries["type"] == _RECORD_TYPE).tolist()
        records_by_row: dict[int, Snapshot | Edit | ReceivedLots] = {
            row: received
            for received in self.received_lots
            for row in self._find_transfer_rows(*received.key)
        }
        records_by_row.update(zip(record_rows, records, strict=True))
        for row in sorted(row for row in records_by_row if row < row_count):
            lots = advance(lots, start, row, balances[row] - changes[row])
            match record := records_by_row[row]:
                case Snapshot():
                    has_choice = (is_acquisition & (changes > 0))[:row].cumsum() > 1
                    is_partial = (is_acquisition & (changes < 0) & (balances > 0))[:row]
                    lots = refine_lots(self._stated_lots, lots, (has_choice & is_partial).any())
                case Edit():
                    lots = _apply_edit(lots, record, float(balances[row]))
                case ReceivedLots():
                    stated = self._make_lot(entries[row].item(), record.shares)
                    lots = sort_lots([*lots, *refine_lots([stated], record.lots)])
                    lots = fit_lots(lots, float(balances[row]))
            start = row + 1
        return sort_lots(advance(lots, start, row_count, closing_shares))

    def _make_lot(self, entry: tuple[float, ...], shares: float) -> TaxLot:
        day, _, _, amount, _, entry_type = entry
        currency = self.ledger.amount_currency or self.ledger.currency
        cost = math.copysign(amount, shares) / get_units_per_major(currency)
        return TaxLot(
            round(shares, SHARE_DECIMALS),
            from_epoch_day(int(day)) if entry_type == EntryType.TRADE and day else None,
            None if math.isnan(cost) else Money(cost, get_major_currency(currency)),
        )

    @cached_property
    def _stated_lots(self) -> TaxLots:
        """The snapshot's lots, adjusted for splits if they are listed as they were bought."""
        assert self.snapshot
        lots = self.snapshot.lots
        for split in self.splits if self.ledger.is_cost_basis else ():
            lots = tuple(
                split_lots([lot], split.ratio)[0]
                if lot.acquired and lot.acquired < split.ex_date <= self.snapshot.day
                else lot
                for lot in lots
            )
        return lots

    @property
    def _stated_price(self) -> float:
        """The snapshot's value per share in the unit of the ledger's prices, or NaN."""
        assert self.snapshot
        value, shares = self.snapshot.value, sum_shares(self.snapshot.lots)
        if not (value and shares):
            return math.nan
        currency = self.ledger.currency or value.currency
        return value.amount / shares * compute_fx_factor(value.currency or currency, currency)

    @cached_property
    def _replay(self) -> tuple[LedgerEntries, NDArray[np.float64], float]:
        """All records as entries, the balance after each, and the oversold shares."""
        day = to_epoch_day(self.snapshot.day) if self.snapshot else 0
        entries = cancel_reversed_trades(self.ledger.transactions, day)
        for split in sorted(self.splits, key=lambda split: split.ex_date):
            entries = insert_split(entries, split)
        snapshot_row = -1
        if self.snapshot:
            stated_shares = sum_shares(self._stated_lots)
            row = int(np.searchsorted(entries["day"], day, "right"))
            earlier = insert_implied_split(entries[:row], stated_shares, self._stated_price)
            earlier = add_opening_shares(earlier, stated_shares)
            marker = build_entries([day], stated_shares, types=_RECORD_TYPE)
            entries = np.concatenate([earlier, marker, entries[row:]])
            snapshot_row = len(earlier)
        entries, oversold_shares = self._cover_deficit(entries, snapshot_row)
        for edit in self.edits:
            day = to_epoch_day(edit.day)
            row = max(int(np.searchsorted(entries["day"], day, "right")), snapshot_row + 1)
            marker = build_entries([day], edit.share_change, types=_RECORD_TYPE)
            entries = np.insert(entries, row, marker)
        return entries, compute_balances(entries, snapshot_row), oversold_shares

    def _cover_deficit(
        self, entries: LedgerEntries, snapshot_row: int
    ) -> tuple[LedgerEntries, float]:
        """Add the shares that keep each day's closing balance from being negative."""
        balances = compute_balances(entries, snapshot_row)
        balance_rows = np.flatnonzero(entries["type"] == EntryType.BALANCE)
        start = max(snapshot_row, int(balance_rows.max(initial=-1))) + 1
        is_short = self.ledger.has_short_sales or (start and balances[start - 1] < 0)
        if is_short or start == len(entries):
            return entries, 0
        days = entries["day"][start:]
        scales = compute_split_scales(entries[start:])
        deficit = -(balances[start:] / scales)[np.append(days[1:] != days[:-1], True)].min()
        if deficit <= _get_tolerance(balances, self.ledger):
            # A split of no shares shows that earlier ones are missing, though not how many.
            quantities = entries["quantity"][start:]
            is_unfounded = (entries["type"][start:] == EntryType.SPLIT) & (
                balances[start:] == quantities
            )
            return entries, float(quantities[is_unfounded].sum())
        opening = build_entries([days[0]], deficit, types=EntryType.TRANSFER)
        return np.insert(entries, start, opening), round(deficit * scales[-1], SHARE_DECIMALS)


_RECORD_TYPE = max(EntryType) + 1  # marks the position of a snapshot or an edit among the entries


def _apply_edit(lots: TaxLots, edit: Edit, shares: float) -> TaxLots:
    """Return `lots` after `edit`, which leaves `shares`."""
    kept = remove_lots(lots, edit.removed)
    added = edit.added
    # If later files changed the lots that it describes, it applies only to what remains of them.
    if abs(missing_shares := shares - sum_shares(kept)) < abs(sum_shares(added)):
        added = fit_lots(added, missing_shares) if missing_shares * shares > 0 else ()
    return fit_lots(sort_lots([*kept, *added]), shares)


def _get_tolerance(balances: NDArray[np.float64], ledger: Ledger) -> float:
    peak = min(abs(balances).max(), 100) if ledger.has_transactions else 0
    return max(_SHARE_TOLERANCE * peak, SHARE_EPSILON / 10)
