"""The running share balances of ledger entries, and the splits that the entries omit."""

import math

import numpy as np
from numpy.typing import NDArray

from stockmap.model.ledger import (
    SPLIT_DATE_TOLERANCE_DAYS,
    EntryType,
    LedgerEntries,
    Split,
    build_entries,
    is_simple_ratio,
    to_epoch_day,
)
from stockmap.model.tax_lot import (
    SHARE_EPSILON,
)

SPLIT_TYPES = (EntryType.SPLIT, EntryType.SPLIT_RATIO, EntryType.SPLIT_TOTAL)
_MIN_SPLIT_LOG_JUMP = math.log(1.6)


def compute_share_changes(entries: LedgerEntries) -> NDArray[np.float64]:
    """Return the change in the share count that each of `entries` causes."""
    return np.diff(compute_balances(entries), prepend=0)


def compute_balances(entries: LedgerEntries, snapshot_row: int = -1) -> NDArray[np.float64]:
    """Return the shares held after each entry. That at `snapshot_row` states them outright."""
    changes: NDArray[np.float64] = entries["quantity"].copy()
    types = entries["type"]
    is_relative = np.isin(types, (EntryType.SPLIT_RATIO, EntryType.SPLIT_TOTAL, EntryType.BALANCE))
    if snapshot_row >= 0:
        is_relative[snapshot_row] = True
    balance = 0.0
    start = 0
    for row in np.flatnonzero(is_relative).tolist():
        balance += changes[start:row].sum()
        changes[row] *= balance if types[row] == EntryType.SPLIT_RATIO else 1
        changes[row] -= balance
        start = row
    return changes.cumsum()


def compute_split_scales(entries: LedgerEntries) -> NDArray[np.float64]:
    """Return the shares that one opening share has become after each entry."""
    return np.where(entries["type"] == EntryType.SPLIT_RATIO, entries["quantity"], 1).cumprod()


def compute_split_ratios(
    entries: LedgerEntries, balances: NDArray[np.float64]
) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Return a mask of the `entries` that split a holding, and the ratio of each entry, or 1."""
    priors = balances - np.diff(balances, prepend=0)
    is_split = np.isin(entries["type"], SPLIT_TYPES) & (balances * priors > 0)
    return is_split, np.divide(balances, priors, np.ones(len(entries)), where=is_split)


@np.errstate(all="ignore")
def insert_implied_split(
    entries: LedgerEntries, closing_shares: float, closing_price: float
) -> LedgerEntries:
    """Return `entries` with an unbooked split, if only one leads to `closing_shares`.

    Its ratio must be a simple fraction, and the price must move inversely to it, by more than
    prices commonly do.
    """
    rows = np.flatnonzero(entries["price"] > 0)
    if not rows.size:
        return entries
    balances, scales = compute_balances(entries), compute_split_scales(entries)
    ratios = 1 + (closing_shares - balances[-1]) / (balances * scales[-1] / scales)[rows]
    logs = np.log(ratios)
    jumps = -np.diff(np.log(np.append(entries["price"][rows], closing_price)))
    # A booked split or a transfer between two prices may explain their difference.
    is_adjacent = np.diff(rows, append=len(entries)) == 1
    fits = is_adjacent & (abs(jumps) > _MIN_SPLIT_LOG_JUMP) & (abs(jumps - logs) < abs(logs) / 2)
    candidates = [
        index for index in np.flatnonzero(fits) if is_simple_ratio(math.exp(abs(logs[index])))
    ]
    if len(candidates) != 1:
        return entries
    row, ratio = rows[candidates[0]], ratios[candidates[0]]
    split = build_entries([entries["day"][row]], ratio, types=EntryType.SPLIT_RATIO)
    return np.insert(entries, row + 1, split)


def add_opening_shares(entries: LedgerEntries, closing_shares: float) -> LedgerEntries:
    """Prepend the shares that must have been held for `entries` to end at `closing_shares`."""
    if not entries.size:
        return entries
    shortfall = closing_shares - compute_balances(entries)[-1]
    if shortfall <= SHARE_EPSILON:
        return entries
    opening_shares = shortfall / compute_split_scales(entries)[-1]
    opening = build_entries(entries["day"][:1], opening_shares, types=EntryType.TRANSFER)
    return np.concatenate([opening, entries])


def insert_split(entries: LedgerEntries, split: Split) -> LedgerEntries:
    """Return `entries` with `split` as one entry, replacing any that book it in another form."""
    if split.ratio == 1:
        return entries
    split_day = to_epoch_day(split.ex_date)
    days = entries["day"]
    changes = compute_share_changes(entries)
    gaps = abs(days - split_day)
    for day in sorted(set(days[gaps <= 3 * SPLIT_DATE_TOLERANCE_DAYS].tolist())):
        rows = _find_non_trade_rows(entries, day)
        if not rows.size or (prior := changes[: rows[0]].sum()) <= 0:
            continue
        booked = changes[rows].sum()
        expected = prior * (split.ratio - 1)
        is_near = gaps[rows[0]] <= SPLIT_DATE_TOLERANCE_DAYS
        # The broker may round down and pay cash for the fractional share.
        if np.isclose(
            booked, [expected, math.floor(expected + 1e-9)], 0.02 if is_near else 1e-4
        ).any():
            entry = build_entries([day], booked, types=EntryType.SPLIT)
        elif is_near and (np.isclose(booked, prior * split.ratio) or 0 < booked / expected < 1):
            # It was booked as the new total without removing the old shares, or only in part.
            entry = build_entries([day], split.ratio, types=EntryType.SPLIT_RATIO)
        else:
            continue
        return np.insert(np.delete(entries, rows), rows[0], entry)
    if np.isin(entries["type"][gaps <= SPLIT_DATE_TOLERANCE_DAYS], SPLIT_TYPES).any():
        return entries
    entry = build_entries([split_day], split.ratio, types=EntryType.SPLIT_RATIO)
    return np.insert(entries, np.searchsorted(days, split_day), entry)


def _find_non_trade_rows(entries: LedgerEntries, day: int) -> NDArray[np.intp]:
    """Return the rows of `day` that have no price, or else trades whose amounts cancel."""
    rows = np.arange(*np.searchsorted(entries["day"], [day, day + 1]))
    rows = rows[entries["type"][rows] != EntryType.BALANCE]
    amounts = entries["quantity"][rows] * entries["price"][rows]
    is_swap = abs(amounts.sum()) < 0.01 * abs(amounts).sum()
    return np.asarray(rows if is_swap and amounts.all() else rows[amounts == 0])
