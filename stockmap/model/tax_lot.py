"""Tax lots, and operations on a holding's lots, which are ordered from oldest to newest."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated

from stockmap.model.money import Money
from stockmap.utils.errors import InputError
from stockmap.utils.serialization import Stored
from stockmap.utils.translation import tr

SHARE_DECIMALS = 8
SHARE_EPSILON = 1e-7
_COST_TOLERANCE = 0.005  # relative; covers rounded unit costs
_MAX_COST_ADJUSTMENT = 0.25  # relative; more suggests a sale and a new purchase


@dataclass(frozen=True)
class TaxLot:
    """Shares that were acquired together. None means unknown.

    Attributes:
        shares: The number of shares, which is negative in a short position.
        acquired: The purchase date.
        cost_basis: The total cost, fees included. For a short position, minus the proceeds.
    """

    shares: Annotated[float, Stored("shares")]
    acquired: Annotated[date | None, Stored("acquired")] = None
    cost_basis: Annotated[Money | None, Stored("cost_basis")] = None

    def __post_init__(self) -> None:
        if not math.isfinite(self.shares):
            raise InputError(
                tr("The shares of a tax lot must be a number, not {shares}.", shares=self.shares)
            )

    def resize(self, shares: float) -> TaxLot:
        """Return a lot of `shares` with the same date and cost per share."""
        cost = self.cost_basis
        if cost and shares != self.shares:
            cost = Money(cost.amount * shares / self.shares, cost.currency)
        return TaxLot(round(shares, SHARE_DECIMALS), self.acquired, cost)

    def reduce_cost(self, per_share: float, currency: str) -> TaxLot:
        """Return the lot after a return of capital, which takes its cost to zero at most."""
        cost = self.cost_basis
        if not (per_share and cost and cost.currency == currency and self.shares > 0):
            return self
        amount = max(cost.amount - per_share * self.shares, 0)
        return replace(self, cost_basis=Money(amount, currency))


type TaxLots = tuple[TaxLot, ...]


def sum_shares(lots: Iterable[TaxLot]) -> float:
    """Return the total number of shares in `lots`."""
    return round(math.fsum(lot.shares for lot in lots), SHARE_DECIMALS)


def sum_cost_basis(lots: Sequence[TaxLot]) -> Money | None:
    """Return the total cost of `lots`, or None unless all costs are known in one currency."""
    costs = [lot.cost_basis for lot in lots if lot.cost_basis]
    if len(costs) < len(lots) or len({cost.currency for cost in costs}) != 1:
        return None
    return Money(math.fsum(cost.amount for cost in costs), costs[0].currency)


def sort_lots(lots: Iterable[TaxLot]) -> TaxLots:
    """Sort `lots` by date. Undated lots come first, as they predate the known transactions."""
    return tuple(sorted(lots, key=lambda lot: lot.acquired or date.min))


def split_lots(lots: Iterable[TaxLot], ratio: float) -> TaxLots:
    """Return `lots` with `ratio` times their shares, at the same total cost."""
    return tuple(replace(lot, shares=round(lot.shares * ratio, SHARE_DECIMALS)) for lot in lots)


def fit_lots(lots: Sequence[TaxLot], shares: float) -> TaxLots:
    """Return lots that total `shares`, by selling the oldest first or adding an unknown lot."""
    fitted = []
    remaining = shares
    for lot in reversed(lots):
        if abs(remaining) > SHARE_EPSILON and lot.shares * shares > 0:
            is_whole = abs(lot.shares) < abs(remaining) + SHARE_EPSILON
            fitted.append(lot if is_whole else lot.resize(remaining))
            remaining -= fitted[-1].shares
    if abs(remaining) > SHARE_EPSILON:
        fitted.append(TaxLot(round(remaining, SHARE_DECIMALS)))
    return tuple(reversed(fitted))


def remove_lots(lots: Sequence[TaxLot], removed: Iterable[TaxLot]) -> TaxLots:
    """Subtract each of `removed` from an equal lot, or else from the lots of its date."""
    remaining = list(lots)
    for removed_lot in removed:
        if removed_lot in remaining:
            remaining.remove(removed_lot)
            continue
        shares = removed_lot.shares
        for index, lot in enumerate(remaining):
            if lot.acquired == removed_lot.acquired and lot.shares * shares > 0:
                taken = min(shares, lot.shares, key=abs)
                remaining[index] = lot.resize(lot.shares - taken)
                shares -= taken
    return tuple(lot for lot in remaining if abs(lot.shares) > SHARE_EPSILON)


def subtract_equal_lots(lots: Iterable[TaxLot], other: Iterable[TaxLot]) -> TaxLots:
    """Return the multiset difference of `lots` and `other`."""
    return tuple((Counter(lots) - Counter(other)).elements())


def refine_lots(
    stated: Sequence[TaxLot], known: Sequence[TaxLot], has_assumed_sales: bool = False
) -> TaxLots:
    """Return the lots of a statement, with the details that it lacks taken from `known`.

    A statement often gives only a holding's total shares and cost. Its totals always prevail, and
    known lots replace its undated shares only if they are consistent with those totals.
    `has_assumed_sales` is whether `known` depends on which lots a sale took.
    """
    known_by_date = {(lot.acquired, lot.shares): lot for lot in known}
    dated = [
        lot if lot.cost_basis else known_by_date.get((lot.acquired, lot.shares), lot)
        for lot in stated
        if lot.acquired
    ]
    undated = [lot for lot in stated if not lot.acquired]
    stated_dates = {lot.acquired for lot in dated}
    details = tuple(lot for lot in known if lot.acquired not in stated_dates)
    costed = [lot for lot in details if lot.cost_basis]
    stated_cost, known_cost = sum_cost_basis(undated), sum_cost_basis(costed)
    if (
        stated_cost
        and known_cost
        and 0 < round(known_cost.amount, 2) == round(stated_cost.amount, 2)
    ):
        # Only a split changes the shares and not their cost.
        details = split_lots(costed, sum_shares(undated) / sum_shares(costed))
    fitted = fit_lots(details, sum_shares(undated))
    informative = [lot for lot in fitted if lot.acquired or lot.cost_basis]
    if informative and not any(lot.cost_basis for lot in undated):
        undated = list(fitted)
    elif stated_cost and any(lot.acquired for lot in fitted):
        # Without a sale, a moderate difference is a fee or a tax adjustment.
        has_sales = has_assumed_sales or not math.isclose(sum_shares(details), sum_shares(fitted))
        tolerance = _COST_TOLERANCE if has_sales else _MAX_COST_ADJUSTMENT
        undated = _allocate_cost(fitted, stated_cost, tolerance) or undated
    return sort_lots([*undated, *dated])


def _allocate_cost(lots: TaxLots, total: Money, tolerance: float) -> list[TaxLot] | None:
    """Return `lots` with costs that add up to `total`, or None if they contradict it."""
    costed = [lot for lot in lots if lot.cost_basis]
    uncosted = [lot for lot in lots if not lot.cost_basis]
    known_cost = sum_cost_basis(costed) if costed else Money(0, total.currency)
    if not known_cost or known_cost.currency != total.currency:
        return list(lots)  # costs in different currencies cannot be compared
    remainder = total.amount - known_cost.amount
    if not uncosted:
        if not known_cost.amount or abs(remainder) > tolerance * abs(total.amount):
            return None
        scale = total.amount / known_cost.amount
        return [
            replace(lot, cost_basis=Money(lot.cost_basis.amount * scale, total.currency))
            for lot in lots
            if lot.cost_basis
        ]
    if len(uncosted) > 1 or remainder * total.amount <= 0:
        return None
    return [replace(uncosted[0], cost_basis=Money(remainder, total.currency)), *costed]
