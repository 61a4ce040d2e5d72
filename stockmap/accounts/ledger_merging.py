"""Merging of two files' transactions in one security, so that each transaction counts once."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stockmap.model.ledger import EntryType, Ledger, LedgerEntries
from stockmap.model.money import compute_fx_factor
from stockmap.model.share_balances import compute_share_changes

_MAX_SETTLEMENT_DAYS = 5  # calendar days from a trade to its settlement
_ROUNDING_TOLERANCE = 1e-3  # relative; one export may round prices and fractional shares
_FRACTION_ROUNDING = 5.1e-4  # shares; some exports give three decimals
_REREAD_VALUE_TOLERANCE = 0.03  # relative; between a limit and the execution price
_MIN_RESTATEMENT_RATIO = 1.04  # the smallest common split is 21 for 20


class LedgerMerge(NamedTuple):
    """The result of `merge_ledgers`.

    Attributes:
        ledger: The merged ledger.
        is_duplicate: A mask of the imported entries that the current ledger already had.
        corrected_days: The epoch days of the trades whose price one export corrects.
        doubtful_days: Those of trades that count twice, but could be such corrections.
    """

    ledger: Ledger
    is_duplicate: NDArray[np.bool_]
    corrected_days: Sequence[int] = ()
    doubtful_days: Sequence[int] = ()


class EntryPairs(NamedTuple):
    """Masks of the entries that two ledgers share.

    `restatement` is the imported ledger's shares per current share, which is 1 unless one of them
    was restated for a split.
    """

    is_current_shared: NDArray[np.bool_]
    is_imported_shared: NDArray[np.bool_]
    restatement: float = 1


def merge_ledgers(
    current: Ledger,
    imported: Ledger,
    has_same_layout: bool,
    is_older: bool,
    seam_day: int | None,
    overlap: range,
) -> LedgerMerge:
    """Merge the transactions of `imported` into `current`.

    Args:
        current: The account's ledger.
        imported: A file's ledger. Equal entries within it are separate transactions.
        has_same_layout: Whether both come from one kind of export.
        is_older: Whether the file ends before the account's transactions do.
        seam_day: The epoch day on which one export ends and the other begins, if any. Each may
            have only some of that day's trades.
        overlap: The epoch days that both exports cover.
    """
    ledger = replace(imported, splits=imported.splits or current.splits)
    if not current.has_transactions:
        return LedgerMerge(ledger, np.zeros(len(imported.entries), bool))
    old_entries, new_entries = current.transactions.copy(), imported.entries.copy()
    pairs = pair_entries(old_entries, new_entries, has_same_layout)
    is_old_shared, is_duplicate, restatement = pairs
    corrected_days, doubtful_days = [], []
    for old_row, new_row in find_repriced_trades(old_entries, new_entries, pairs):
        if (day := int(new_entries["day"][new_row])) == seam_day:
            doubtful_days.append(day)
        else:  # An export that has the whole day would list both trades if there were two.
            corrected_days.append(day)
            is_old_shared[old_row] = is_duplicate[new_row] = True
    if restatement == 1 and seam_day is None:
        _pair_reread_entries(old_entries, new_entries, pairs, overlap)
    if restatement != 1:  # the later export is the restated one
        last_day = int(old_entries["day"][is_old_shared].max())
        if is_older:
            _restate_entries(new_entries, last_day, 1 / restatement)
        else:
            _restate_entries(old_entries, last_day, restatement)
    if current.currency != imported.currency:
        old_entries["price"] = 0  # it could not validate the ticker
    # A ledger has amounts in one currency, so those in another one become unknown.
    old_count, new_count = (
        np.isfinite(entries["amount"][entries["quantity"] != 0]).sum()
        for entries in (old_entries, new_entries)
    )
    old_currency, new_currency = (x.amount_currency or x.currency for x in (current, imported))
    amount_currency = old_currency if old_count > new_count else new_currency
    old_entries["amount"] *= compute_fx_factor(old_currency, amount_currency)
    new_entries["amount"] *= compute_fx_factor(new_currency, amount_currency)

    # The later export's copy of a shared entry is kept, unless only the other has an amount.
    old_unknown_count = np.isnan(old_entries["amount"][is_old_shared]).sum()
    new_unknown_count = np.isnan(new_entries["amount"][is_duplicate]).sum()
    if (new_unknown_count, is_older and has_same_layout) > (old_unknown_count, False):
        entries = np.concatenate([old_entries, new_entries[~is_duplicate]])
    else:
        entries = np.concatenate([old_entries[~is_old_shared], new_entries])
    ledger = replace(
        ledger,
        packed_entries=entries[np.argsort(entries["day"], kind="stable")].tobytes(),
        amount_currency=amount_currency,
        has_short_sales=current.has_short_sales or imported.has_short_sales,
    )
    return LedgerMerge(ledger, is_duplicate, corrected_days, doubtful_days)


def _pair_reread_entries(
    current: LedgerEntries, imported: LedgerEntries, pairs: EntryPairs, overlap: range
) -> None:
    """Add to `pairs` the other entries in `overlap`, if they are two readings of the same rows.

    Such readings change the shares equally, as a transfer out and in does and a split. Trades must
    also have the same value or, as an order's limit and its execution do, similar values and dates.
    """
    masks, changes, values, days = [], [], [], []
    for entries, is_shared in zip((current, imported), pairs[:2], strict=True):
        mask = ~is_shared & (entries["day"] >= overlap.start) & (entries["day"] < overlap.stop)
        mask &= entries["type"] != EntryType.CAPITAL_RETURN
        if not mask.any():
            return
        masks.append(mask)
        changes.append(compute_share_changes(entries)[mask].sum())
        is_traded = (entries["type"][mask] == EntryType.TRADE).all()
        values.append((abs(entries["quantity"]) * entries["price"])[mask].sum() * is_traded)
        days.append(entries["day"][mask].max())
    is_near = abs(days[0] - days[1]) <= _MAX_SETTLEMENT_DAYS
    tolerance = _REREAD_VALUE_TOLERANCE if is_near else _ROUNDING_TOLERANCE / 10
    is_same = math.isclose(*values, rel_tol=tolerance) if all(values) else is_near
    if is_same and math.isclose(*changes, abs_tol=_FRACTION_ROUNDING):
        pairs.is_current_shared[masks[0]] = pairs.is_imported_shared[masks[1]] = True


def _restate_entries(entries: LedgerEntries, last_day: int, ratio: float) -> None:
    """Restate in place the entries up to a split after `last_day`, and cancel that split."""
    is_split = np.isin(
        entries["type"], (EntryType.SPLIT, EntryType.SPLIT_RATIO, EntryType.SPLIT_TOTAL)
    )
    later_splits = np.flatnonzero(is_split & (entries["day"] >= last_day))
    is_earlier = entries["day"] <= last_day
    if later_splits.size:
        is_earlier = np.arange(len(entries)) < later_splits[0]
        entries["type"][later_splits[0]] = EntryType.SPLIT
        entries["quantity"][later_splits[0]] = 0
    is_earlier &= entries["type"] != EntryType.SPLIT_RATIO
    entries["quantity"][is_earlier] *= ratio
    entries["price"][is_earlier] /= ratio


def pair_entries(
    current: LedgerEntries, imported: LedgerEntries, has_same_layout: bool
) -> EntryPairs:
    """Find the transactions that occur in both `current` and `imported`.

    Within one layout, prices and the broker's IDs must agree. Between layouts they cannot be
    compared: a price may include fees, an ID may be the order's or the fill's, and one export may
    sum the fills of a day or date them by their settlement.
    """
    if current.tobytes() == imported.tobytes():
        return EntryPairs(np.ones(len(current), bool), np.ones(len(imported), bool))
    is_current_shared = np.zeros(len(current), bool)
    is_imported_shared = np.zeros(len(imported), bool)
    restatement = 1.0
    current_groups = _group_by_day_and_side(current, imported["day"])
    for key, imported_group in _group_by_day_and_side(imported, current["day"]).items():
        current_group = current_groups.get(key, [])
        ratio = _compare_totals(current_group, imported_group, has_same_layout)
        if ratio:
            is_current_shared[[entry.row for entry in current_group]] = True
            is_imported_shared[[entry.row for entry in imported_group]] = True
            restatement = restatement if ratio == 1 else ratio
            continue
        candidates = defaultdict(list)
        for entry in reversed(current_group):
            candidates[f"{entry.quantity:.4g}"].append(entry)
        for entry in imported_group:
            similar = candidates[f"{entry.quantity:.4g}"]
            for index in reversed(range(len(similar))):
                if _is_same_transaction(similar[index], entry, has_same_layout):
                    is_current_shared[similar.pop(index).row] = True
                    is_imported_shared[entry.row] = True
                    break
    pairs = EntryPairs(is_current_shared, is_imported_shared, restatement)
    if not has_same_layout:
        _pair_settled_trades(current, imported, pairs)
    return pairs


def find_repriced_trades(
    current: LedgerEntries, imported: LedgerEntries, pairs: EntryPairs
) -> list[tuple[int, int]]:
    """Return the rows of unpaired trades without an ID that have the same day and quantity."""

    def group_rows(
        entries: LedgerEntries, is_shared: NDArray[np.bool_]
    ) -> dict[tuple[int, float], list[int]]:
        is_candidate = ~is_shared & (entries["type"] == EntryType.TRADE)
        rows = np.flatnonzero(is_candidate & (entries["reference"] == 0))
        groups = defaultdict(list)
        for row, key in zip(
            rows.tolist(), entries[["day", "quantity"]][rows].tolist(), strict=True
        ):
            groups[key].append(row)
        return groups

    current_rows = group_rows(current, pairs.is_current_shared)
    return [
        pair
        for key, rows in group_rows(imported, pairs.is_imported_shared).items()
        for pair in zip(current_rows[key], rows, strict=False)
    ]


def _pair_settled_trades(
    current: LedgerEntries, imported: LedgerEntries, pairs: EntryPairs
) -> None:
    """Add to `pairs` the trades and returns of capital that one export dates by settlement."""
    days_by_trade: dict[tuple[float, float], list[tuple[int, ...]]] = defaultdict(list)
    is_paid = (current["price"] > 0) | (current["type"] == EntryType.CAPITAL_RETURN)
    for row in np.flatnonzero(~pairs.is_current_shared & is_paid).tolist():
        day, quantity, price, *_ = current[row].item()
        days_by_trade[quantity, round(price, 2)].append((day, row))
    for row in np.flatnonzero(~pairs.is_imported_shared).tolist():
        day, quantity, price, *_ = imported[row].item()
        candidates = days_by_trade[quantity, round(price, 2)]
        index = bisect_left(candidates, (day - _MAX_SETTLEMENT_DAYS,))
        if index < len(candidates) and candidates[index][0] <= day + _MAX_SETTLEMENT_DAYS:
            pairs.is_current_shared[candidates.pop(index)[1]] = True
            pairs.is_imported_shared[row] = True


class _Entry(NamedTuple):
    row: int
    quantity: float
    price: float
    reference: int


def _group_by_day_and_side(
    entries: LedgerEntries, days: NDArray[np.int64]
) -> dict[tuple[int, bool, int], list[_Entry]]:
    """Group the `entries` on any of `days` by day, sign, and type unless it is a share change."""
    rows = np.flatnonzero(np.isin(entries["day"], days))
    groups = defaultdict(list)
    for row, values in zip(rows.tolist(), entries[rows].tolist(), strict=True):
        day, quantity, price, _, reference, entry_type = values
        is_change = entry_type <= EntryType.SPLIT or entry_type == EntryType.REVERSAL
        key = day, quantity > 0, EntryType.SPLIT if is_change else entry_type
        groups[key].append(_Entry(row, quantity, price, reference))
    return groups


def _compare_totals(current: list[_Entry], imported: list[_Entry], has_same_layout: bool) -> float:
    """Return 1 if two groups are the same fills, their share ratio if one is restated, else 0."""
    shares = [sum(entry.quantity for entry in group) for group in (current, imported)]
    amounts = [sum(e.quantity * e.price for e in group) for group in (current, imported)]
    if not all(shares):
        return 0
    ratio = shares[1] / shares[0]
    rounding = _FRACTION_ROUNDING * len(imported)
    if math.isclose(*shares, rel_tol=_ROUNDING_TOLERANCE / 10, abs_tol=rounding):
        return 0 if has_same_layout else 1
    is_restated = (
        max(ratio, 1 / ratio) > _MIN_RESTATEMENT_RATIO
        and all(amounts)
        and math.isclose(*amounts, rel_tol=2 * _ROUNDING_TOLERANCE)
    )
    return ratio if is_restated else 0


def _is_same_transaction(entry: _Entry, other: _Entry, has_same_layout: bool) -> bool:
    if not math.isclose(entry.quantity, other.quantity, rel_tol=_ROUNDING_TOLERANCE / 10):
        return False
    if not has_same_layout:
        return True
    if entry.reference and other.reference:
        return entry.reference == other.reference
    return not (entry.price and other.price) or math.isclose(
        entry.price, other.price, rel_tol=_ROUNDING_TOLERANCE / 10, abs_tol=0.005
    )
