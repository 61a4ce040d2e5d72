"""The open lots and past disposals of one security, from the records of all its accounts."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
from numpy.typing import NDArray

from stockmap.model.ledger import (
    SPLIT_DATE_TOLERANCE_DAYS,
    EntryType,
    cancel_reversed_trades,
    from_epoch_day,
    to_epoch_day,
)
from stockmap.model.position import Position
from stockmap.model.share_balances import SPLIT_TYPES, compute_share_changes
from stockmap.model.tax_lot import SHARE_EPSILON, TaxLot
from stockmap.model.tax_profile import TaxProfile
from stockmap.stats.arrays import BoolArray, FloatArray
from stockmap.tax.conversion import CurrencyConverter
from stockmap.tax.lot_matching import MatchResult, OpenLot, Trade, match_trades

_SHARE_TOLERANCE = 1e-4  # relative; brokers round fractional shares


def replay_security(
    ticker: str,
    positions: Sequence[Position],
    sheltered_accounts: Collection[str],
    profile: TaxProfile,
    converter: CurrencyConverter,
) -> MatchResult:
    """Return the past disposals of `positions`, and their lots at the cost that tax rules give.

    A position's own lots have neither average costs nor deferred losses. Where those apply, they
    are replaced by the replayed lots, unless a statement or an edit supplies them.

    Args:
        ticker: The security.
        positions: Its open or closed position in each account, with splits applied.
        sheltered_accounts: The names of the sheltered accounts.
        profile: Supplies the matching rules.
        converter: Converts amounts to the tax currency.
    """
    readers = [
        _PositionReader(ticker, position, position.account in sheltered_accounts, converter)
        for position in positions
    ]
    is_average = profile.lot_method == "average"
    disposals, replayed_lots = MatchResult([], [])
    if any(reader.has_sales for reader in readers):
        trades = [trade for reader in readers for trade in reader.list_trades()]
        disposals, replayed_lots = match_trades(trades, profile)
    lots = []
    for reader in readers:
        replayed = [lot for lot in replayed_lots if lot.account == reader.position.account]
        lots += replayed if reader.accepts_replay(replayed, is_average) else reader.list_open_lots()
    return MatchResult(disposals, match_trades((), profile, lots).lots if is_average else lots)


@dataclass(frozen=True)
class _PositionReader:
    ticker: str
    position: Position
    is_sheltered: bool
    converter: CurrencyConverter

    @property
    def has_sales(self) -> bool:
        ledger = self.position.ledger
        return any(edit.order_amount and edit.removed for edit in self.position.edits) or bool(
            ledger and ledger.has_transactions and (ledger.transactions["quantity"] < 0).any()
        )

    def list_open_lots(self) -> list[OpenLot]:
        """Return the position's own lots."""
        return [
            OpenLot(
                self.position.account,
                self.is_sheltered,
                lot.acquired,
                lot.acquired,
                lot.shares,
                self._convert_cost(lot) / lot.shares,
                source=lot,
            )
            for lot in self.position.lots
            if lot.shares > SHARE_EPSILON
        ]

    def accepts_replay(self, lots: list[OpenLot], is_average: bool) -> bool:
        """Return whether the replayed `lots` are better evidence than the position's own."""
        position = self.position
        if not (is_average or any(lot.is_replacement for lot in lots)):
            return False
        shares = sum(lot.shares for lot in lots)
        if not (lots and math.isclose(shares, position.shares or 0, rel_tol=_SHARE_TOLERANCE)):
            return False
        is_order = [bool(edit.order_amount) for edit in position.edits if not edit.directs_sale]
        if not position.has_transactions:
            # The replay starts from the lots as they were before the first order.
            return any(is_order) and is_order == sorted(is_order)
        if not all(is_order):
            return False
        if position.snapshot and all(lot.cost_basis for lot in position.snapshot.lots):
            return is_average and not any(math.isnan(lot.unit_cost) for lot in lots)
        return True

    def list_trades(self) -> list[Trade]:
        """Return the opening lots, transactions and orders, in today's shares."""
        position = self.position
        trades = self._list_transactions()
        if not position.has_transactions:
            trades += self._list_opening_trades()
        for edit in position.edits:
            if not (edit.order_amount or edit.directs_sale):
                continue
            scale = self._get_split_scale(edit.day)
            sold_shares: defaultdict[date | None, float] = defaultdict(float)
            for sign, lots in ((1, edit.removed), (-1, edit.added)):
                for lot in lots:
                    sold_shares[lot.acquired] += sign * scale * lot.shares
            if not (money := edit.order_amount):
                _assign_chosen_lots(trades, edit.day, sold_shares)
                continue
            amount = self._convert(abs(money.amount), money.currency, edit.day)
            trade = self._build_trade(edit.day, edit.share_change * scale, amount)
            trades.append(trade._replace(chosen_lots=sold_shares))
        # The records may begin after the first purchases.
        shortfall = (position.shares or 0) - sum(trade.shares for trade in trades)
        if shortfall > max(_SHARE_TOLERANCE * (position.shares or 0), SHARE_EPSILON):
            trades.insert(0, self._build_trade(None, shortfall, math.nan))
        return trades

    def _list_opening_trades(self) -> list[Trade]:
        """Return the lots that the position would have without its orders, as purchases."""
        position = self.position
        order_indices = (index for index, edit in enumerate(position.edits) if edit.order_amount)
        first_order = next(order_indices, len(position.edits))
        lots: Iterable[TaxLot] = position.lots
        if first_order < len(position.edits):
            lots = replace(position.records, edits=position.edits[:first_order]).lots
        return [
            self._build_trade(lot.acquired, lot.shares, self._convert_cost(lot))
            for lot in lots
            if lot.shares > SHARE_EPSILON
        ]

    def _list_transactions(self) -> list[Trade]:
        ledger = self.position.ledger
        if not (ledger and ledger.has_transactions):
            return []
        entries = cancel_reversed_trades(ledger.transactions)
        changes = compute_share_changes(entries)
        is_split = np.isin(entries["type"], SPLIT_TYPES)
        shares = changes * self._compute_entry_scales(entries["day"], changes, is_split)
        currency = ledger.amount_currency or ledger.currency
        trades = []
        is_movement = ~is_split & (abs(shares) > SHARE_EPSILON)
        for entry, entry_shares in zip(
            entries[is_movement].tolist(), shares[is_movement].tolist(), strict=True
        ):
            epoch_day, _, _, amount, _, entry_type = entry
            day = from_epoch_day(epoch_day) if epoch_day else None
            is_trade = entry_type == EntryType.TRADE
            if entry_shares > 0 and not is_trade:
                day = None  # a transfer's date is not the purchase date
            trade = self._build_trade(day, entry_shares, self._convert(amount, currency, day))
            trades.append(trade._replace(is_transfer=not is_trade))
        return trades

    def _compute_entry_scales(
        self, days: NDArray[np.int64], changes: FloatArray, is_split: BoolArray
    ) -> FloatArray:
        """Return the number of today's shares per share of each ledger entry."""
        balances = changes.cumsum()
        is_booked = is_split & (balances > 0) & (balances > changes)
        ratios = np.divide(balances, balances - changes, np.ones(len(days)), where=is_booked)
        scales: FloatArray = np.cumprod(ratios[::-1])[::-1]
        for split in self.position.applied_splits:
            split_day = to_epoch_day(split.ex_date)
            if not (abs(days[is_booked] - split_day) <= SPLIT_DATE_TOLERANCE_DAYS).any():
                scales[days < split_day] *= split.ratio
        return scales

    def _get_split_scale(self, day: date) -> float:
        return math.prod(s.ratio for s in self.position.applied_splits if s.ex_date > day)

    def _build_trade(self, day: date | None, shares: float, amount: float) -> Trade:
        return Trade(day, shares, amount, self.position.account, self.is_sheltered)

    def _convert_cost(self, lot: TaxLot) -> float:
        cost = lot.cost_basis
        return self._convert(cost.amount, cost.currency, lot.acquired) if cost else math.nan

    def _convert(self, amount: float, currency: str, day: date | None) -> float:
        return self.converter.convert(amount, currency, day, self.ticker)


def _assign_chosen_lots(
    trades: list[Trade], after: date, shares_by_date: dict[date | None, float]
) -> None:
    """Make the first sales in `trades` later than `after` take the lots of `shares_by_date`."""
    del shares_by_date[None]  # the edit's placeholder
    for index, trade in enumerate(trades):
        if trade.shares < 0 and trade.day and trade.day > after:
            chosen = dict(trade.chosen_lots)
            for day, shares in shares_by_date.items():
                taken = min(shares, -trade.shares - sum(chosen.values()))
                chosen[day] = chosen.get(day, 0) + taken
                shares_by_date[day] -= taken
            trades[index] = trade._replace(chosen_lots=chosen)
